//! GAMP's variances when each entry of the matrix has its own: `(A o A) var` on the rows, and the
//! precisions `(A o A)^T t` on the columns. Each takes a further pass over the matrix.

use super::half_step::Vectors;
use crate::numeric::mix;
use crate::numeric::vector::{scaled, sum_over};
use crate::operator::{Operator, Side};
use crate::solver::profile::Profile;

/// A column keeps this share of its precision, where rows that are not log-concave would take more.
const LEAST_KEPT: f64 = 0.3;

/// The damped variance of each row's message, and the damped precision of each column's.
#[derive(Clone, Debug)]
pub(super) struct Entrywise {
    pub spreads: [Vec<f64>; 2],
}

impl Entrywise {
    pub fn new(operator: &dyn Operator) -> Self {
        Self { spreads: Side::BOTH.map(|side| vec![0.0; operator.shape().count(side)]) }
    }

    /// Listens to the coefficients, whose variances count as at least `floor`.
    pub fn for_rows(
        &mut self,
        (operator, profile): (&dyn Operator, &Profile),
        input: &Vectors,
        floor: f64,
        damping: f64,
    ) {
        let variances: Vec<f64> = input.second.iter().map(|variance| variance.max(floor)).collect();
        let sums = profile.weighted_squares(operator, Side::Rows, &variances);
        let spreads = self.spreads[Side::Rows].iter_mut().zip(sums);
        spreads.for_each(|(spread, sum)| *spread = mix(*spread, sum, damping));
    }

    /// Listens to the rows. Labels go silent about a coefficient that is certain, which keeps its precision.
    pub fn for_columns(
        &mut self,
        (operator, profile): (&dyn Operator, &Profile),
        [output, input]: &[Vectors; 2],
        floor: f64,
        damping: f64,
    ) {
        let [given, taken] = [-1.0, 1.0].map(|sign| {
            profile.weighted_squares(operator, Side::Columns, &scaled(&output.second, sign))
        });
        for (at, spread) in self.spreads[Side::Columns].iter_mut().enumerate() {
            let net = given[at] - taken[at];
            let old = if *spread > 0.0 { *spread } else { net.abs() };
            let kept = if input.second[at] <= floor { 1.0 } else { LEAST_KEPT };
            *spread = mix(old, net, damping).max(kept * old);
        }
    }

    /// The mean variance of the columns' messages, times how far the scores exceed what the rows expect.
    pub fn noise(&self, profile: &Profile, output: &Vectors) -> f64 {
        let [variances, precisions] = &self.spreads;
        let over_rows =
            |term: &dyn Fn(usize) -> f64| sum_over(variances.len(), |at| variances[at] * term(at));
        let [seen, expected] =
            [over_rows(&|at| output.answer[at].powi(2)), over_rows(&|at| output.second[at].abs())];
        let widths: Vec<f64> =
            precisions.iter().map(|&own| if own > 0.0 { own.recip() } else { 0.0 }).collect();
        seen / expected.max(f64::MIN_POSITIVE) * profile.scaled_sum(Side::Columns, &widths)
            / widths.len() as f64
    }
}
