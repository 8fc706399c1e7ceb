//! What the estimator returns.

use super::job::Job;
use super::posterior::{Errors, Posterior};
use super::rows::{Scores, noise_ratios, outlying_numbers};
use super::standardised::Units;
use super::{LearnedChannel, LearnedPrior, Predictor, TestError, Withheld, target};
use crate::debug::debug_fields;
use crate::numeric::vector::{dot, pick};
use crate::solver::{Beliefs, Method, Stop};
use crate::{Error, Result};

/// A Bayesian estimate, in the units of the user's columns and observations. All of it is finite.
///
/// It borrows nothing, and with the feature `serde` it can be saved.
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Fit {
    /// The posterior mean of each coefficient. Under the default prior, a constant column gets zero.
    pub coefficients: Vec<f64>,
    /// The posterior mean of the intercept, if there is one.
    pub intercept: Option<f64>,
    /// The method that found the estimate.
    pub method: Method,
    /// Why it stopped.
    pub stop: Stop,
    /// The iterations of message passing, or the sweeps of each chain.
    pub iterations: usize,
    /// The [residual](crate::solver::Progress::residual) of the estimate. For sampling, it is the
    /// Monte Carlo error of the fitted values, over their posterior deviation.
    pub residual: f64,
    /// What was learned of the default prior.
    pub prior: Option<LearnedPrior>,
    /// The channel, unless it was given.
    pub channel: Option<LearnedChannel>,
    pub(super) rows: usize,
    pub(super) units: Units,
    pub(super) predictor: Predictor,
    pub(super) errors: Result<Errors, Withheld>,
    pub(super) left_out: Option<LeftOut>,
    pub(super) predicted_mse: Option<f64>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) no_theory: Option<Error>,
}

/// What leaving each row out shows.
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct LeftOut {
    pub projections: Beliefs,
    pub error: TestError,
    pub outlying: Vec<usize>,
    pub high_leverage: Vec<usize>,
}

fn picked(Beliefs { mean, variance }: &Beliefs, rows: &[usize]) -> Beliefs {
    Beliefs { mean: pick(mean, rows), variance: pick(variance, rows) }
}

impl LeftOut {
    /// Also widens the `errors` of any unknown whose rows prove noisier than the rest.
    fn new(
        job: &Job<'_>,
        mut projections: Beliefs,
        offset: f64,
        unknowns: &[f64],
        errors: Option<&mut Errors>,
    ) -> Result<Self> {
        let (channel, y) = (job.channel.get(), job.observations);
        let scores = Scores::new(channel, y, &projections);
        if let (Some(errors), Some(LearnedChannel::Gaussian { variance })) =
            (errors, job.channel.learned())
            && let Some(ratios) = noise_ratios(job.matrix, y, &projections)
        {
            errors.widen(&ratios, unknowns, variance / y.len() as f64);
        }
        let usual_noise = match job.channel.learned() {
            Some(LearnedChannel::Outliers { variance, .. }) => Some(variance),
            _ => channel.gaussian_noise(),
        };
        let outlying = match usual_noise {
            Some(noise) => outlying_numbers(y, &projections, noise),
            None if target::gives_labels(channel) => scores.outlying_labels(),
            None => Vec::new(),
        };
        let is_told = |row: &usize| job.matrix.lone_rows.binary_search(row).is_err();
        let told: Vec<usize> = (0..y.len()).filter(is_told).collect();
        let error = TestError::of(&picked(&projections, &told), &pick(y, &told), channel)?;
        let high_leverage = scores.of_high_leverage(&projections);
        projections.mean.iter_mut().for_each(|mean| *mean += offset);
        Ok(Self { projections, error, outlying, high_leverage })
    }
}

impl Fit {
    /// The result of a `job` whose observations had this `offset` taken off.
    pub(super) fn new(job: &Job<'_>, posterior: Posterior, offset: f64) -> Result<Self> {
        let Posterior { unknowns, method, stop, residual, spread, .. } = posterior;
        let (units, is_sound) =
            (job.matrix.units.clone(), |values: &[f64]| values.iter().all(|own| own.is_finite()));
        let coefficients = units.coefficients(&unknowns);
        let intercept = units.has_intercept().then(|| offset + dot(&units.origin(), &unknowns));
        if !is_sound(&coefficients) {
            return Err(Error::Unsupported {
                reason: "the coefficients overflow; rescale the columns or the target",
            });
        }
        let mut errors = posterior.errors.and_then(|own| {
            let parts = [
                &own.squares[..],
                &[own.at_origin],
                &own.inclusions,
                &own.evidence.mean,
                &own.evidence.variance,
            ];
            if parts.into_iter().all(is_sound) { Ok(own) } else { Err(Withheld::Unsettled) }
        });
        let left_out =
            posterior.left_out.filter(|own| is_sound(&own.mean) && is_sound(&own.variance));
        let left_out = left_out
            .and_then(|own| LeftOut::new(job, own, offset, &unknowns, errors.as_mut().ok()).ok());
        Ok(Self {
            predictor: Predictor {
                coefficients: coefficients.clone(),
                intercept: intercept.unwrap_or(0.0),
                ..spread
            },
            coefficients,
            intercept,
            method,
            stop,
            iterations: job.done,
            residual,
            prior: posterior.prior.map(|own| LearnedPrior {
                density: own.share,
                slab_variance: own.slab,
                background_variance: own.background,
            }),
            channel: job.channel.learned(),
            rows: job.observations.len(),
            units,
            errors,
            left_out: left_out.filter(|own| own.error.mse.is_finite()),
            predicted_mse: posterior.predicted_mse.as_ref().ok().copied(),
            no_theory: posterior.predicted_mse.err(),
        })
    }

    /// The fit of a table in which each row is a copy of the fitted one at its entry of `places`.
    pub(super) fn with_copies(mut self, places: &[usize]) -> Self {
        self.rows = places.len();
        if let Some(LeftOut { projections, outlying, high_leverage, .. }) = &mut self.left_out {
            *projections = picked(projections, places);
            for rows in [outlying, high_leverage] {
                *rows = (0..places.len()).filter(|&row| rows.contains(&places[row])).collect();
            }
        }
        self
    }

    /// Adds this `variance` to the doubt about every projection.
    pub(super) fn with_unexplained(mut self, variance: f64) -> Self {
        self.predictor.central_variance += variance;
        let left_out = self.left_out.iter_mut().flat_map(|own| &mut own.projections.variance);
        left_out.for_each(|own| *own += variance);
        self
    }

    /// Whether the solver reached its tolerance, or the chains agreed.
    pub fn converged(&self) -> bool {
        self.stop == Stop::Converged
    }

    /// All that is needed to predict for new rows.
    pub fn predictor(&self) -> Predictor {
        self.predictor.clone()
    }
}

debug_fields!(Fit { coefficients, intercept, method, stop, iterations, prior, channel });
