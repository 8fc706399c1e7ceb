//! Newton's method for a convex function of a few positive variables.

use crate::linalg::cholesky::Cholesky;
use crate::{Error, Result};

const MAX_EVALUATIONS: usize = 400;

/// A relative step this short ends the search. Taking it leaves about its square.
const TOLERANCE: f64 = 1e-7;

/// No variable grows or shrinks by more than this factor in a step.
const MOST_FACTOR: f64 = 4.0;

/// The derivatives at a point. The Hessian is given row by row.
pub(super) struct Expansion {
    pub gradient: Vec<f64>,
    pub hessian: Vec<f64>,
}

impl Expansion {
    fn slope_along(&self, step: &[f64]) -> f64 {
        self.gradient.iter().zip(step).map(|(slope, step)| slope * step).sum()
    }

    /// Newton's step, unless the function is flat in some direction.
    fn newton_step(&self) -> Option<Vec<f64>> {
        let size = self.gradient.len();
        let fill = |index: usize, row: &mut [f64]| {
            row.copy_from_slice(&self.hessian[index * size..][..size]);
        };
        let inverse = Cholesky::new(size, fill).inverse();
        let part = |(index, row): (usize, &[f64])| {
            Some(-self.slope_along(row)).filter(|part| row[index] > 0.0 && part.is_finite())
        };
        inverse.chunks(size).enumerate().map(part).collect()
    }
}

/// The minimiser, which is `what` an error says could not be found.
pub(super) fn minimise(
    what: &'static str,
    mut point: Vec<f64>,
    mut expansion_at: impl FnMut(&[f64]) -> Result<Expansion>,
) -> Result<Vec<f64>> {
    let (mut expansion, mut caution) = (expansion_at(&point)?, 1.0);
    for _ in 0..MAX_EVALUATIONS {
        let newton = expansion.newton_step();
        let is_short =
            |step: &Vec<f64>| step.iter().zip(&point).all(|(s, x)| s.abs() < TOLERANCE * x);
        let is_last = newton.as_ref().is_some_and(is_short);
        let step = newton.unwrap_or_else(|| {
            point.iter().zip(&expansion.gradient).map(|(x, slope)| -x.copysign(*slope)).collect()
        });
        let room = |(step, x): (&f64, &f64)| {
            (MOST_FACTOR.powf(step.signum()) - 1.0).abs() * x / step.abs()
        };
        let length = caution * step.iter().zip(&point).map(room).fold(1.0, f64::min);
        let next: Vec<f64> = point.iter().zip(&step).map(|(x, step)| x + length * step).collect();
        if is_last {
            return Ok(next);
        }
        // Slopes keep their digits near the minimum, where values do not, so they judge the step.
        let landed = expansion_at(&next)?;
        if landed.slope_along(&step) <= -0.3 * expansion.slope_along(&step) {
            (point, expansion, caution) = (next, landed, 1.0);
        } else {
            caution *= 0.5;
        }
    }
    Err(Error::Unsolved { what, last: point[point.len() - 1] })
}
