//! The estimator's prior and channel, each given or learned, in the solver's units.

use super::flexible::Flexible;
use super::intercept::WithIntercept;
use super::learned::{LearnedChannel, LearnedPrior};
use super::standardised::Units;
use crate::channel::{Channel, Gaussian, Logistic, Probit};
use crate::denoiser::{ChannelDenoiser, ChannelLearner, Denoiser, PriorDenoiser, PriorLearner};
use crate::operator::Operator;
use crate::prior::Prior;
use crate::solver::Problem;
use crate::{DynModel, Model, Result};

#[derive(Clone)]
pub(super) enum PriorPart<'a> {
    Given(&'a dyn Prior),
    Learned(Flexible),
}

#[derive(Clone, Copy)]
pub(super) enum ChannelPart<'a> {
    Given(&'a dyn Channel),
    Gaussian(Gaussian),
    Probit(Probit),
    Logistic,
}

#[derive(Clone)]
pub(super) struct Parts<'a> {
    pub prior: PriorPart<'a>,
    pub channel: ChannelPart<'a>,
    /// The prior variance of the last unknown, if that is an intercept.
    pub intercept: Option<f64>,
}

impl<'a> Parts<'a> {
    pub fn exactly(model: DynModel<'a>) -> Self {
        let (prior, channel) = (PriorPart::Given(model.prior), ChannelPart::Given(model.channel));
        Self { prior, channel, intercept: None }
    }

    pub fn is_exact(&self) -> bool {
        matches!((&self.prior, self.channel), (PriorPart::Given(_), ChannelPart::Given(_)))
    }

    pub fn model(&self) -> DynModel<'_> {
        let prior = match &self.prior {
            PriorPart::Given(prior) => *prior,
            PriorPart::Learned(prior) => prior,
        };
        let channel: &dyn Channel = match &self.channel {
            ChannelPart::Given(channel) => *channel,
            ChannelPart::Gaussian(channel) => channel,
            ChannelPart::Probit(channel) => channel,
            ChannelPart::Logistic => &Logistic,
        };
        Model::new(prior, channel)
    }

    pub fn learned_prior(&self) -> Option<&Flexible> {
        match &self.prior {
            PriorPart::Given(_) => None,
            PriorPart::Learned(prior) => Some(prior),
        }
    }

    /// The same parts with a spike in the prior, if that is learned.
    pub fn with_spike(&self) -> Result<Self> {
        let PriorPart::Learned(prior) = &self.prior else { return Ok(self.clone()) };
        Ok(Self { prior: PriorPart::Learned(prior.with_spike()?), ..*self })
    }

    /// The problem with every parameter as it now is.
    pub fn fixed<'b>(&'b self, matrix: &'b dyn Operator, y: &'b [f64]) -> Result<Problem<'b>> {
        let Model { prior, channel } = self.model();
        let output = Box::new(ChannelDenoiser::new(channel, y)?);
        Ok(problem(matrix, Box::new(PriorDenoiser::new(prior)), output, self.intercept))
    }

    /// The problem in which whatever was not given is learned.
    pub fn learning<'b>(
        &'b mut self,
        matrix: &'b dyn Operator,
        y: &'b [f64],
    ) -> Result<Problem<'b>> {
        let input: Box<dyn Denoiser> = match &mut self.prior {
            PriorPart::Given(prior) => Box::new(PriorDenoiser::new(*prior)),
            PriorPart::Learned(prior) => Box::new(PriorLearner::new(prior)),
        };
        let output: Box<dyn Denoiser> = match &mut self.channel {
            ChannelPart::Given(channel) => Box::new(ChannelDenoiser::new(*channel, y)?),
            ChannelPart::Gaussian(channel) => Box::new(ChannelLearner::new(channel, y)?),
            ChannelPart::Probit(channel) => Box::new(ChannelLearner::new(channel, y)?),
            ChannelPart::Logistic => Box::new(ChannelDenoiser::new(&Logistic, y)?),
        };
        Ok(problem(matrix, input, output, self.intercept))
    }

    /// What was learned, for observations that are `scale` times the solver's.
    pub fn learned(&self, scale: f64) -> (Option<LearnedPrior>, Option<LearnedChannel>) {
        let prior = self.learned_prior().map(|prior| LearnedPrior::new(&prior.components(), scale));
        let channel = match self.channel {
            ChannelPart::Given(_) => None,
            ChannelPart::Gaussian(channel) => (channel.gaussian_noise())
                .map(|noise| LearnedChannel::Gaussian { variance: noise * scale * scale }),
            ChannelPart::Probit(own) => Some(LearnedChannel::Probit { variance: own.variance() }),
            ChannelPart::Logistic => Some(LearnedChannel::Logistic),
        };
        (prior, channel)
    }

    /// Adds an intercept if the `units` have one, far freer than projections of this `power`.
    pub fn with_intercept(self, units: &Units, power: f64) -> Self {
        let variance = 100.0 * power / (units.level * units.level);
        Self { intercept: units.has_intercept().then_some(variance), ..self }
    }
}

fn problem<'a>(
    matrix: &'a dyn Operator,
    coefficients: Box<dyn Denoiser + 'a>,
    output: Box<dyn Denoiser + 'a>,
    intercept: Option<f64>,
) -> Problem<'a> {
    let count = matrix.shape().columns - 1;
    let input = match intercept {
        Some(variance) => Box::new(WithIntercept { coefficients, count, variance }),
        None => coefficients,
    };
    let mut problem = Problem::unchecked(matrix, input, output);
    problem.has_intercept = intercept.is_some();
    problem
}
