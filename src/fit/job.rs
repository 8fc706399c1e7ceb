//! One fit in progress.

use super::posterior::Posterior;
use super::standardised::Standardised;
use super::{Estimator, LearnedChannel};
use crate::Result;
use crate::channel::{Channel, Gaussian, Learn, Logistic, Outliers, Probit};
use crate::denoiser::{ChannelDenoiser, ChannelLearner, Denoiser};
use crate::sampler::Budget;
use crate::solver::{Method, Observer, Stop, plan};

/// The channel, given or learned.
pub(super) enum ChannelPart<'a> {
    Given(&'a dyn Channel),
    Gaussian(Gaussian),
    Probit(Probit),
    Outliers(Outliers),
    Logistic,
}

impl ChannelPart<'_> {
    pub fn get(&self) -> &dyn Channel {
        match self {
            Self::Given(channel) => *channel,
            Self::Gaussian(channel) => channel,
            Self::Probit(channel) => channel,
            Self::Outliers(channel) => channel,
            Self::Logistic => &Logistic,
        }
    }

    /// The channel, if it has parameters to learn.
    pub fn learner(&mut self) -> Option<&mut dyn Learn> {
        match self {
            Self::Given(_) | Self::Logistic => None,
            Self::Gaussian(channel) => Some(channel),
            Self::Probit(channel) => Some(channel),
            Self::Outliers(channel) => Some(channel),
        }
    }

    /// The denoiser of the `observations`, which learns whatever the channel leaves open.
    pub fn denoiser<'d>(&'d mut self, observations: &'d [f64]) -> Result<Box<dyn Denoiser + 'd>> {
        Ok(match self {
            Self::Given(channel) => Box::new(ChannelDenoiser::new(*channel, observations)?),
            Self::Logistic => Box::new(ChannelDenoiser::new(&Logistic, observations)?),
            Self::Gaussian(channel) => Box::new(ChannelLearner::new(channel, observations)?),
            Self::Probit(channel) => Box::new(ChannelLearner::new(channel, observations)?),
            Self::Outliers(channel) => Box::new(ChannelLearner::new(channel, observations)?),
        })
    }

    pub fn learned(&self) -> Option<LearnedChannel> {
        Some(match self {
            Self::Given(_) => return None,
            Self::Gaussian(own) => LearnedChannel::Gaussian { variance: own.gaussian_noise()? },
            Self::Probit(own) => LearnedChannel::Probit { variance: own.variance() },
            Self::Outliers(own) => {
                let [variance, fraction, outlier_variance] = own.parameters();
                LearnedChannel::Outliers { variance, fraction, outlier_variance }
            }
            Self::Logistic => LearnedChannel::Logistic,
        })
    }
}

pub(super) struct Job<'a> {
    pub settings: &'a Estimator<'a>,
    pub matrix: &'a Standardised<'a>,
    /// Centred, if an intercept can take up their mean.
    pub observations: &'a [f64],
    pub channel: ChannelPart<'a>,
    /// Roughly the mean square of the projections.
    pub power: f64,
    pub observer: Observer<'a>,
    /// The iterations so far.
    pub done: usize,
}

impl Job<'_> {
    pub fn under_default_prior(&mut self) -> Result<Posterior> {
        let can_sample = self.can_sample();
        self.follow_plan(can_sample, |job, method| match method {
            Method::Sampling => job.sample(),
            _ => job.pass_under_default_prior(method),
        })
    }

    /// Runs the plan's method, and its second if the first gives up or proves unsuited.
    pub fn follow_plan(
        &mut self,
        can_sample: bool,
        mut run: impl FnMut(&mut Self, Method) -> Result<Posterior>,
    ) -> Result<Posterior> {
        let (matrix, solver) = (self.matrix, &self.settings.solver);
        let is_independent = || plan::looks_independent(matrix, &matrix.units.profile());
        let (first, second) =
            plan::for_fit(solver.method, matrix.raw(), can_sample, is_independent)?;
        let posterior = run(self, first)?;
        let can_improve = posterior.is_uneven && second == Some(Method::Sampling);
        let is_final = posterior.stop == Stop::Converged && !can_improve
            || posterior.stop == Stop::Interrupted
            || solver.limit == Some(self.done)
            || solver.tolerance == 0.0;
        second.filter(|_| !is_final).map_or(Ok(posterior), |second| run(self, second))
    }

    /// What is left for a sampler to spend.
    pub fn budget(&self) -> Budget {
        let Estimator { seed, sweeps, solver, .. } = self.settings;
        let most = solver.limit.map(|limit| limit.saturating_sub(self.done).max(1));
        Budget { seed: *seed, least: *sweeps, most, done: self.done }
    }
}
