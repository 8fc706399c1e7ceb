//! The means of a matrix, as extra unknowns.
//!
//! An offset `u v^T` would give the matrix a singular value so large that GAMP diverges. So
//! `b = v . x` becomes an unknown of its own, which exchanges exact Gaussian messages with the rows
//! and with the coefficients (after Vila, Schniter, Rangan, Krzakala and Zdeborova, 2015).

use std::ops::Range;

use super::half_step::Vectors;
use crate::numeric::mix;
use crate::numeric::vector::{dot, sum_over};
use crate::solver::profile::Offset;

/// What one offset adds to each line on a side, for a factor `f`: `f * shift` to its product, and
/// `f^2 * spread` to its variance (a row) or its precision (a column).
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Correction {
    pub shift: f64,
    pub spread: f64,
}

/// The precision and the pull that some `rows` exert on an offset's `b`.
pub(super) fn exert([u, _]: &Offset, vectors: &Vectors, rows: Range<usize>) -> [f64; 2] {
    let [u, scores, curvatures] =
        [u, &vectors.answer, &vectors.second].map(|all| &all[rows.clone()]);
    [sum_over(u.len(), |at| -u[at] * u[at] * curvatures[at]), dot(u, scores)]
}

/// The messages about one `b`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OffsetNode {
    /// The coefficients' belief.
    mean: f64,
    variance: f64,
    /// The rows' belief, as a precision and a pull away from `anchor`.
    pub precision: f64,
    pull: f64,
    anchor: f64,
    /// What the coefficients were last told.
    score: f64,
    /// The posterior of `b`.
    estimate: f64,
    estimate_variance: f64,
}

impl OffsetNode {
    /// The node at a fixed point with this estimate and these scores.
    pub fn resting([u, v]: &Offset, estimate: &[f64], scores: &[f64], precision: f64) -> Self {
        let pull = dot(u, scores);
        Self { precision, pull, score: pull, anchor: dot(v, estimate), ..Self::default() }
    }

    /// The score of the coefficients' belief under the rows', and the share of it that survives.
    fn combine(&self) -> (f64, f64) {
        let share = 1.0 / (1.0 + self.precision * self.variance);
        ((self.precision * (self.anchor - self.mean) + self.pull) * share, share)
    }

    /// Listens to the coefficients, whose variances count as at least `floor`.
    pub fn for_rows(
        &mut self,
        [_, v]: &Offset,
        estimate: &[f64],
        variances: &[f64],
        floor: f64,
        damping: f64,
    ) -> Correction {
        let projection = dot(v, estimate);
        let variance = sum_over(v.len(), |at| v[at] * v[at] * variances[at].max(floor));
        self.variance = mix(self.variance, variance, damping);
        self.mean = projection - self.variance * self.score;
        let (score, share) = self.combine();
        self.estimate = self.mean + self.variance * score;
        self.estimate_variance = mix(self.estimate_variance, self.variance * share, damping);
        Correction { shift: self.variance * (score - self.score), spread: self.estimate_variance }
    }

    /// Listens to the rows, through the precision and the pull that they [`exert`].
    pub fn for_columns(&mut self, [precision, pull]: [f64; 2], damping: f64) -> Correction {
        if precision > 0.0 {
            self.precision = precision;
        }
        self.pull = pull;
        self.anchor = mix(self.anchor, self.estimate, damping);
        let (score, share) = self.combine();
        self.score = score;
        Correction { shift: score - self.pull, spread: self.precision * share }
    }
}
