//! The default prior, by sampling.
//!
//! Gaussian noise is sampled exactly, and so are the logistic labels of a small table.

use super::job::{ChannelPart, Job};
use super::posterior::{Errors, Posterior};
use super::sites::Sites;
use super::{Withheld, target};
use crate::channel::Gaussian;
use crate::linear::{self, Table};
use crate::numeric::vector::{dot, mean, product};
use crate::operator::Operator;
use crate::sampler::{Hyperprior, Noise, Regression, Sample, Starts, Target};
use crate::solver::{Beliefs, Method, Stop, plan};
use crate::{DynModel, Result, prior};

/// A fixed column's coefficient has this many times the projections' likely power. That shrinks
/// nothing that the data determine, and keeps finite a covariate that separates labels.
const FIXED: f64 = 100.0;

/// In the Gaussian stand-in for the prior, a fixed column has this many times the targets' power.
const WIDE: f64 = 1e6;

impl Job<'_> {
    /// Whether Gaussian sites can stand in for the rows: they cannot for exact values, nor for a
    /// likelihood with mirrored modes.
    pub fn can_sample(&self) -> bool {
        let ChannelPart::Given(channel) = self.channel else { return true };
        let probe = DynModel::new(&prior::Gaussian::STANDARD, channel);
        !probe.has_exact_values(self.observations)
            && (channel.is_additive() || !probe.has_even_channel())
    }

    pub fn sample(&mut self) -> Result<Posterior> {
        let (y, units) = (self.observations, &self.matrix.units);
        let (noise, prior) = match self.channel {
            ChannelPart::Gaussian(_) => {
                (Noise::Unknown, Hyperprior::for_numbers(y.len(), units.free, 1.0))
            }
            ChannelPart::Logistic if plan::has_few_labels(self.matrix.shape()) => {
                (Noise::Logistic, self.hyperprior(0.25 * (1.0 - mean(y).powi(2))))
            }
            _ => return self.sample_in_rounds(),
        };
        let target =
            Target::new(Regression::new(self.matrix.table(), units.free, None, y, noise), prior);
        let starts = &mut Starts::new(units.free, self.settings.seed);
        let sample = Sample::draw(&target, starts, self.budget(), self.observer);
        self.done += sample.sweeps;
        if let ChannelPart::Gaussian(channel) = &mut self.channel {
            *channel = Gaussian::new(sample.noise())?;
        }
        let left_out = (!self.settings.omits_errors).then(|| sample.leave_one_out(false));
        self.summarise(&sample, sample.stop, left_out)
    }

    /// For rows of this mean `precision`.
    pub fn hyperprior(&self, precision: f64) -> Hyperprior {
        let (rows, free, channel) =
            (self.observations.len(), self.matrix.units.free, self.channel.get());
        if target::gives_labels(channel) {
            let unit = target::label_noise(channel);
            Hyperprior::for_labels(rows, free, precision, unit).with_fixed(FIXED * unit)
        } else {
            Hyperprior::for_numbers(rows, free, precision)
                .with_fixed(FIXED * (self.power + precision.recip()))
        }
    }

    pub fn summarise(
        &self,
        sample: &Sample<'_>,
        stop: Stop,
        left_out: Option<Beliefs>,
    ) -> Result<Posterior> {
        let (units, mut variances) = (&self.matrix.units, sample.variances());
        variances.resize(units.squares.len(), 0.0);
        let spread = self.diagonal_spread(&variances, None);
        let mut posterior =
            Posterior::new(sample.coefficients(), Method::Sampling, stop, sample.error, spread);
        posterior.prior = Some(sample.prior());
        let is_wanted = stop == Stop::Converged && !self.settings.omits_errors;
        let Some(left_out) = left_out.filter(|_| is_wanted) else { return Ok(posterior) };

        let (table, channel) = (self.matrix.copy()?, self.channel.get());
        let regression =
            stand_in(&table, Sites::new(channel, self.observations, &left_out), sample);
        let errors = Errors {
            at_origin: units.variance_at_origin(&regression),
            ..errors_of(sample, &regression)
        };
        let spread = units.full_spread(table.matrix(), &regression);
        posterior.spread =
            spread.unwrap_or_else(|| self.diagonal_spread(&errors.squares, Some(&left_out)));
        let misfit = matches!(self.channel, ChannelPart::Given(_))
            .then(|| Withheld::for_misfit(channel, self.observations, &left_out));
        posterior.errors = misfit.flatten().map_or(Ok(errors), Err);
        Ok(Posterior { left_out: Some(left_out), ..posterior })
    }
}

/// The mixed model that is nearest to a `sample`. A column's estimate in it, with the others as
/// random effects, is free of its own prior.
pub(super) fn stand_in<'t>(
    table: &'t Table,
    sites: Sites,
    sample: &Sample<'_>,
) -> linear::Regression<'t> {
    let Sites { targets, precisions } = sites;
    let (total, count) = (precisions.iter().sum::<f64>(), table.matrix().shape().columns);
    let power = (dot(&product(&targets, &targets), &precisions) + targets.len() as f64) / total;
    // An effect that the data only hint at is further from its estimate than a normal law allows.
    let spare = mean(&sample.variances()).max(1e-6 / total);
    let mut variances: Vec<f64> = sample.powers().iter().map(|own| own + spare).collect();
    variances.resize(count, WIDE * power);
    let sites =
        linear::Sites { means: [targets, vec![0.0; count]], weights: [precisions, variances] };
    linear::Regression::new(table, sites)
}

pub(super) fn errors_of(sample: &Sample<'_>, stand_in: &linear::Regression<'_>) -> Errors {
    let ([_, evidence], mut squares) = (stand_in.cavities(false), sample.variances());
    squares.extend(&evidence.variance[squares.len()..]);
    let (inclusions, sets) = (sample.inclusion_probabilities(), sample.credible_sets());
    Errors { squares, at_origin: 0.0, inclusions, sets, reaches: sample.reaches(), evidence }
}
