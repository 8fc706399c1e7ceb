//! Leaving out a row on which a coefficient nearly rests alone.
//!
//! Newton's step then has no bound, but the coefficient stops at the penalty's corner.

use crate::numeric::vector::{add_scaled, dot};

/// The most coefficients that are followed to zero for one row.
const MOST_STOPS: usize = 30;

pub(super) struct Release<'a> {
    /// The inverse of the Hessian, row by row.
    pub inverse: &'a [f64],
    /// The value of each coefficient that would stop at zero, and zero for any other.
    pub stopping: &'a [f64],
}

impl Release<'_> {
    /// How far a row's projection moves for each unit of its loss's `slope`, once it is left out.
    pub fn variance(&self, row: &[f64], slope: f64, curvature: f64) -> f64 {
        let (count, side) = (row.len(), 1_f64.copysign(slope));
        // Taking the row out is a force on it, which grows until it cancels the row's own.
        let mut direction: Vec<f64> =
            self.inverse.chunks(count).map(|line| side * dot(line, row)).collect();
        let (mut values, mut stopped) = (self.stopping.to_vec(), Vec::<(usize, Vec<f64>)>::new());
        let (mut force, mut shift) = (0.0, 0.0);
        loop {
            let give = side * dot(&direction, row);
            let needed =
                (slope.abs() + curvature * shift - force) / (1.0 - curvature * give).max(1e-13);
            let reaches = (0..count)
                .filter(|&at| values[at] * direction[at] < 0.0)
                .map(|at| (at, -values[at] / direction[at]));
            let first = reaches.min_by(|one, other| one.1.total_cmp(&other.1));
            let Some((at, more)) =
                first.filter(|first| first.1 < needed && stopped.len() < MOST_STOPS)
            else {
                return (shift + give * needed).max(0.0) / slope.abs();
            };
            (force, shift) = (force + more, shift + give * more);
            values
                .iter_mut()
                .zip(&direction)
                .filter(|pair| *pair.0 != 0.0)
                .for_each(|(value, rate)| *value += more * rate);
            values[at] = 0.0;
            let mut line = self.inverse[at * count..][..count].to_vec();
            for (earlier, theirs) in &stopped {
                add_scaled(&mut line, -theirs[at] / theirs[*earlier], theirs);
            }
            let share = direction[at] / line[at];
            add_scaled(&mut direction, -share, &line);
            stopped.push((at, line));
        }
    }
}
