//! What every method finds, in terms of the standardised columns.

use super::job::Job;
use super::sites::Sites;
use super::standardised::Units;
use super::{Covariance, Predictor, Withheld};
use crate::linear::Regression;
use crate::numeric::vector::{dot, mean, product, scaled};
use crate::operator::{Operator, Side, products};
use crate::prior::TwoNormals;
use crate::sampler::{REACH, SURE};
use crate::solver::{Beliefs, Method, Solution, Stop};
use crate::{Error, Result};

/// The most columns for which a predictor has their whole covariance.
const FULL_COVARIANCE: usize = 300;

pub(super) struct Posterior {
    pub unknowns: Vec<f64>,
    pub method: Method,
    pub stop: Stop,
    pub residual: f64,
    /// Whether the method took the rows to be alike, and some effect rests on rows that are not.
    pub is_uneven: bool,
    /// The parameters of the default prior.
    pub prior: Option<TwoNormals>,
    /// What the other rows say of each row's projection.
    pub left_out: Option<Beliefs>,
    pub errors: Result<Errors, Withheld>,
    /// All of the predictor but its coefficients and intercept.
    pub spread: Predictor,
    pub predicted_mse: Result<f64>,
}

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Errors {
    /// The expected squared error of each unknown, and of the user's intercept.
    pub squares: Vec<f64>,
    pub at_origin: f64,
    /// Of the free unknowns.
    pub inclusions: Vec<f64>,
    pub sets: Vec<Vec<usize>>,
    /// The ends of their 95% intervals in standard errors, or nothing if those are a normal law's.
    pub reaches: Vec<[f64; 2]>,
    /// What the data say of each unknown without its own prior.
    pub evidence: Beliefs,
}

impl Posterior {
    /// An estimate with no error bars yet.
    pub fn new(
        unknowns: Vec<f64>,
        method: Method,
        stop: Stop,
        residual: f64,
        spread: Predictor,
    ) -> Self {
        let reason = "it needs a given prior and channel";
        Self {
            unknowns,
            method,
            stop,
            residual,
            is_uneven: false,
            prior: None,
            left_out: None,
            errors: Err(if stop == Stop::Converged {
                Withheld::NotAsked
            } else {
                Withheld::NotConverged
            }),
            spread,
            predicted_mse: Err(Error::NoTheory { reason }),
        }
    }

    /// Gives back the doubt that the sampler's firmer sites took away. Each column truly has its entry
    /// of `shares` of their precision, and the overall scale has this much more `variance`.
    pub fn loosened(mut self, shares: &[f64], variance: f64) -> Self {
        if let Ok(errors) = &mut self.errors {
            for (at, share) in shares.iter().enumerate().take(errors.inclusions.len()) {
                let by_scale = errors.squares[at] + variance * self.unknowns[at].powi(2);
                errors.squares[at] = errors.square_with(at, share.min(1.0)).max(by_scale);
            }
        }
        self
    }
}

impl Job<'_> {
    /// The estimate of a `solution`, with no error bars yet.
    pub fn estimate_of(&self, solution: &Solution) -> Posterior {
        let Solution { method, stop, residual, .. } = *solution;
        let spread = self.diagonal_spread(&solution.variances, Some(&solution.projections));
        Posterior::new(solution.estimate.clone(), method, stop, residual, spread)
    }

    /// The precision of each row that was `left_out` and of each column's rows, over the mean.
    pub fn weights(&self, left_out: &Beliefs) -> Option<(Vec<f64>, Vec<f64>)> {
        let precisions = Sites::blurred(self.channel.get(), self.observations, left_out).precisions;
        let weights = scaled(&precisions, mean(&precisions).recip());
        if precisions.iter().all(|&own| own == precisions[0]) {
            return Some((weights, vec![1.0; self.matrix.units.kept.len()]));
        }
        self.matrix.weighted_shares(&weights).map(|shares| (weights, shares))
    }

    /// Takes the unknowns to be independent. Their `variances` are rescaled so that the projections
    /// are as doubtful as those that were `left_out`, on the rows where that matters most.
    pub fn diagonal_spread(&self, variances: &[f64], left_out: Option<&Beliefs>) -> Predictor {
        let (units, count) = (&self.matrix.units, self.matrix.units.kept.len());
        let mut parts = product(variances, &units.squares);
        let mut typical = left_out.map_or(parts.iter().sum(), |rows| mean(&rows.variance));
        if let Some((weights, shares)) = left_out.and_then(|rows| self.weights(rows)) {
            parts.iter_mut().zip(shares).for_each(|(part, share)| *part *= share);
            typical = left_out.map_or(typical, |rows| mean(&product(&weights, &rows.variance)));
        }
        let [own, central] =
            [&parts[..count], &parts[count..]].map(|parts| parts.iter().sum::<f64>());
        let central = central.min(typical);
        let gain = Some((typical - central) / own).filter(|gain| gain.is_finite()).unwrap_or(1.0);
        let variances = units.coefficients(&scaled(&product(variances, &units.gains), gain));
        units.spread(Covariance::Diagonal(variances), central)
    }
}

impl Errors {
    /// The part of one unknown's posterior precision that comes from the data, not from the prior.
    fn of_data(&self, at: usize) -> f64 {
        (self.squares[at] / self.evidence.variance[at]).min(1.0)
    }

    /// Its variance, if that part were only this `share` of what it is.
    fn square_with(&self, at: usize, share: f64) -> f64 {
        self.squares[at] / (1.0 - self.of_data(at) * (1.0 - share))
    }

    /// Leaves each of the `unknowns` only its entry of `shares` of the precision that the data gave it.
    pub fn weaken(&mut self, shares: &[f64], unknowns: &[f64]) {
        for (at, share) in shares.iter().enumerate().filter(|(_, share)| **share < 1.0) {
            self.squares[at] = self.square_with(at, *share);
            let Beliefs { mean, variance } = &mut self.evidence;
            mean[at] = unknowns[at] + (mean[at] - unknowns[at]) / share;
            variance[at] /= share;
        }
    }

    /// Multiplies the noise on each of the `unknowns` by its entry of `ratios`, and withdraws any
    /// certainty that this leaves no room for. With all the others known, each has the `least` variance.
    pub fn widen(&mut self, ratios: &[f64], unknowns: &[f64], least: f64) {
        for (at, ratio) in ratios.iter().enumerate().filter(|(_, ratio)| **ratio > 1.0) {
            self.squares[at] *= 1.0 + self.of_data(at) * (ratio - 1.0);
            self.evidence.variance[at] *= ratio;
            if let Some(chance) = self.inclusions.get_mut(at) {
                *chance =
                    chance.min(libm::erf(unknowns[at].abs() / (2.0 * self.squares[at]).sqrt()));
            }
        }
        let size = |set: &[usize]| set.iter().map(|&at| unknowns[at].abs()).sum::<f64>();
        let inclusions = &self.inclusions;
        self.sets.retain(|set| match set[..] {
            [only] => ratios[only] == 1.0 || inclusions[only] >= SURE,
            _ => size(set) > REACH * (ratios[set[0]] * least).sqrt(),
        });
    }

    /// Those of a solver's own messages, in which the unknowns are independent.
    pub fn of_solution(solution: &Solution, units: &Units, inclusions: Vec<f64>) -> Self {
        let origin = units.origin();
        Self {
            squares: solution.variances.clone(),
            at_origin: dot(&product(&origin, &origin), &solution.variances),
            inclusions,
            sets: Vec::new(),
            reaches: Vec::new(),
            evidence: solution.evidence.clone(),
        }
    }
}

impl Units {
    /// A spread with this covariance, about the mean row.
    pub fn spread(&self, covariance: Covariance, central_variance: f64) -> Predictor {
        let centre = (0..self.columns).map(|column| self.mean(column)).collect();
        Predictor { coefficients: Vec::new(), intercept: 0.0, centre, central_variance, covariance }
    }

    /// The variance of the user's intercept under a `regression`.
    pub fn variance_at_origin(&self, regression: &Regression<'_>) -> f64 {
        let origin = self.origin();
        dot(&origin, &regression.covariance_times(&origin)).max(0.0)
    }

    /// The whole covariance of a `regression` on the `matrix`, unless there are too many columns.
    pub fn full_spread(
        &self,
        matrix: &dyn Operator,
        regression: &Regression<'_>,
    ) -> Option<Predictor> {
        let mut entries =
            (self.columns <= FULL_COVARIANCE).then(|| vec![0.0; self.columns.pow(2)])?;
        for (at, (&column, &gain)) in self.kept.iter().zip(&self.gains).enumerate() {
            let mut direction = vec![0.0; self.squares.len()];
            direction[at] = gain;
            let row = self.coefficients(&regression.covariance_times(&direction));
            entries[column * self.columns..][..self.columns].copy_from_slice(&row);
        }
        let mut spread = self.spread(Covariance::Full(entries), 0.0);
        if self.has_intercept() {
            // The projection on the rows' weighted mean is independent of the coefficients.
            let weights = regression.row_precisions();
            let total: f64 = weights.iter().sum();
            let sums = products(matrix, Side::Columns, weights);
            for ((&column, gain), sum) in self.kept.iter().zip(&self.gains).zip(sums) {
                spread.centre[column] += sum / total / gain;
            }
            spread.central_variance = total.recip();
        }
        Some(spread)
    }
}
