//! Moments of weighted states.

use super::State;
use crate::operator::Shape;
use crate::solver::Beliefs;

/// A running total of weights that are known by their logarithms.
#[derive(Clone, Copy)]
struct Total(f64);

impl Total {
    /// Adds a weight, and returns its share of the new total.
    fn add(&mut self, ln_weight: f64) -> f64 {
        let (lead, ratio) = (ln_weight - self.0, (-(ln_weight - self.0).abs()).exp());
        self.0 = self.0.max(ln_weight) + ratio.ln_1p();
        (if lead > 0.0 { 1.0 } else { ratio }) / (1.0 + ratio)
    }
}

pub(crate) struct Visits {
    total: Total,
    pub mean: Vec<f64>,
    /// Row by row.
    pub covariance: Vec<f64>,
    /// The probability that each coefficient is not zero.
    pub inclusions: Vec<f64>,
    /// Each row's projection when its own likelihood is divided out.
    pub left_out: Beliefs,
    totals: Vec<Total>,
}

impl Visits {
    pub(super) fn new(Shape { rows, columns }: Shape) -> Self {
        Self {
            total: Total(f64::NEG_INFINITY),
            mean: vec![0.0; columns],
            covariance: vec![0.0; columns * columns],
            inclusions: vec![0.0; columns],
            left_out: Beliefs { mean: vec![0.0; rows], variance: vec![0.0; rows] },
            totals: vec![Total(f64::NEG_INFINITY); rows],
        }
    }

    pub(super) fn add(&mut self, state: &State, ln_weight: f64) {
        let share = self.total.add(ln_weight);
        if share > 0.0 {
            let pairs = state.coefficients.iter().zip(&self.mean);
            let gaps: Vec<f64> = pairs.map(|(own, mean)| own - mean).collect();
            for (at, row) in self.covariance.chunks_mut(gaps.len()).enumerate() {
                for (entry, gap) in row.iter_mut().zip(&gaps) {
                    *entry = (1.0 - share) * (*entry + share * gaps[at] * gap);
                }
                self.mean[at] += share * gaps[at];
                self.inclusions[at] +=
                    share * (f64::from(state.coefficients[at] != 0.0) - self.inclusions[at]);
            }
        }
        let Beliefs { mean, variance } = &mut self.left_out;
        for (row, total) in self.totals.iter_mut().enumerate() {
            let share = total.add(ln_weight - state.ln_likelihoods[row]);
            let gap = state.projections[row] - mean[row];
            mean[row] += share * gap;
            variance[row] = (1.0 - share) * (variance[row] + share * gap * gap);
        }
    }

    pub fn variances(&self) -> Vec<f64> {
        self.covariance.iter().step_by(self.mean.len() + 1).copied().collect()
    }
}
