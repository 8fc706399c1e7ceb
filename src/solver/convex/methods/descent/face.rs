//! The coefficients that are off their corners, and how far they can go before they meet one.

use crate::linalg::cholesky::Cholesky;
use crate::linalg::vector::add_scaled;

pub(super) struct Face {
    pub loose: Vec<usize>,
    /// For each, its value, the interval in which the penalty is smooth, and its curvature.
    pub start: Vec<f64>,
    pub ends: Vec<(f64, f64)>,
    pub curvatures: Vec<f64>,
}

impl Face {
    /// Where a change takes a coefficient, if it stops at the edge of the face.
    #[inline]
    pub fn reach(&self, at: usize, change: f64) -> f64 {
        let (point, (lower, upper)) = (self.start[at] + change, self.ends[at]);
        if point < lower {
            lower
        } else if point > upper {
            upper
        } else {
            point
        }
    }

    /// Newton's step for a `target`, by the active-set method: each coefficient that meets an edge
    /// on the way stays there, and the others turn towards their new minimum.
    pub fn walk(&self, factor: &Cholesky, mut target: Vec<f64>) -> Vec<f64> {
        factor.solve(&mut target);
        let (count, mut held) = (target.len(), Vec::<(usize, Vec<f64>)>::new());
        let (mut step, mut is_held) = (vec![0.0; count], vec![false; count]);
        loop {
            let meeting = |at: usize| {
                let edge = self.reach(at, target[at]);
                let share = (edge - self.start[at] - step[at]) / (target[at] - step[at]);
                (!is_held[at] && edge != self.start[at] + target[at]).then_some((at, share))
            };
            let first =
                (0..count).filter_map(meeting).min_by(|one, other| one.1.total_cmp(&other.1));
            let Some((at, share)) = first else {
                // Rounding must leave each of these on its edge.
                held.iter().for_each(|&(at, _)| target[at] *= 1.0 + 1e-9);
                return target;
            };
            step.iter_mut().zip(&target).for_each(|(own, target)| *own += share * (target - *own));
            let mut response: Vec<f64> = (0..count).map(|other| f64::from(other == at)).collect();
            factor.solve(&mut response);
            for (earlier, theirs) in &held {
                let share = response[*earlier] / theirs[*earlier];
                add_scaled(&mut response, -share, theirs);
            }
            let excess = (target[at] - step[at]) / response[at];
            add_scaled(&mut target, -excess, &response);
            held.push((at, response));
            held.iter().for_each(|&(at, _)| (target[at], is_held[at]) = (step[at], true));
        }
    }
}
