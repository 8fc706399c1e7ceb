//! The choice of a model for a user's data.

use std::ops::ControlFlow;

use super::flexible::Flexible;
use super::parts::{ChannelPart, Parts, PriorPart};
use super::stages::{self, Outcome};
use super::standardised::{Standardised, Units};
use super::target::{self, Scaling};
use super::{Fit, wild};
use crate::channel::{Channel, Gaussian, Probit};
use crate::debug::debug_fields;
use crate::error::same_length;
use crate::operator::Operator;
use crate::prior::Prior;
use crate::solver::{Observer, Problem, Progress, Solver, Stop};
use crate::{Error, Model, Result};

/// The share of the observations' variance that is first put down to noise.
const FIRST_NOISE: f64 = 0.25;

/// The power of the log-odds that is first expected.
const LOGISTIC_POWER: f64 = 4.0;

/// Bayesian regression or two-class classification, with nothing to tune.
///
/// Observations that are all -1 or +1 are labels. Whatever is not given is chosen and learned: a
/// spike and Gaussian slabs for the coefficients of the standardised columns, the noise, and an
/// intercept. Unless the channel is given, a few [wild rows](Fit::wild_rows) are left out.
///
/// ```
/// use onsager::experiment::Instance;
/// use onsager::fit::Estimator;
/// use onsager::{Model, channel, ensemble::Iid, operator::Shape, prior};
///
/// let (prior, channel) = (prior::GaussBernoulli::new(0.1)?, channel::Gaussian::new(0.01)?);
/// let data = Instance::draw(Model::new(&prior, &channel), &Iid::Gaussian, Shape::new(300, 200), 0)?;
///
/// let fit = Estimator::new().fit(&*data.matrix, &data.observations)?;
/// assert!(fit.converged() && data.mse(&fit.coefficients) < 0.005);
///
/// let assessment = fit.assess(&*data.matrix, &data.observations)?;
/// assert!(assessment.uncertainty.is_ok_and(|found| found.expected_mse < 0.005));
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Estimator<'a> {
    prior: Option<&'a dyn Prior>,
    channel: Option<&'a dyn Channel>,
    omits_intercept: bool,
    keeps_wild_rows: bool,
    solver: Solver,
}

impl<'a> Estimator<'a> {
    /// The estimator that learns everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this prior as it is, for the coefficients of the columns as given. With a channel too,
    /// the model is exactly that one, and has no intercept.
    pub fn with_prior(self, prior: &'a dyn Prior) -> Self {
        Self { prior: Some(prior), ..self }
    }

    /// Uses this channel as it is.
    pub fn with_channel(self, channel: &'a dyn Channel) -> Self {
        Self { channel: Some(channel), ..self }
    }

    /// Fits no intercept, and so leaves the columns uncentred.
    pub fn without_intercept(self) -> Self {
        Self { omits_intercept: true, ..self }
    }

    /// Fits every row, however wild its values are.
    pub fn with_wild_rows(self) -> Self {
        Self { keeps_wild_rows: true, ..self }
    }

    /// Sets the method, the tolerance, the damping and the limit on all the iterations together. A
    /// start is used only if both the prior and the channel are given.
    pub fn with_solver(self, solver: Solver) -> Self {
        Self { solver, ..self }
    }

    /// Fits the model. A solver that stops short still gives its best iterate, with the reason.
    pub fn fit(&self, matrix: &dyn Operator, observations: &[f64]) -> Result<Fit<'a>> {
        self.fit_observed(matrix, observations, |_| ControlFlow::Continue(()))
    }

    /// [`fit`](Self::fit), calling `observer` after each iteration. It can break off the run. The
    /// estimates that it sees are for the standardised columns, and its count starts again with each
    /// refit that leaves out wild rows.
    pub fn fit_observed(
        &self,
        matrix: &dyn Operator,
        observations: &[f64],
        mut observer: impl FnMut(&Progress<'_>) -> ControlFlow<()> + Send,
    ) -> Result<Fit<'a>> {
        let fit = self.fit_every_row(matrix, observations, &mut observer)?;
        let is_final = self.keeps_wild_rows || self.channel.is_some() || matrix.split().is_some();
        if is_final || fit.stop == Stop::Interrupted {
            return Ok(fit);
        }
        let mut is_interrupted = false;
        let mut refit = |matrix: &dyn Operator, observations: &[f64]| {
            if is_interrupted {
                return None;
            }
            let trial = self.fit_every_row(matrix, observations, &mut observer).ok()?;
            is_interrupted = trial.stop == Stop::Interrupted;
            Some(trial).filter(Fit::converged)
        };
        let fit = wild::resist(fit, matrix, observations, &mut refit);
        let stop = if is_interrupted { Stop::Interrupted } else { fit.stop };
        Ok(Fit { stop, estimator: self.clone().with_wild_rows(), ..fit })
    }

    fn fit_every_row(
        &self,
        matrix: &dyn Operator,
        observations: &[f64],
        observer: Observer<'_>,
    ) -> Result<Fit<'a>> {
        if let (Some(prior), Some(channel)) = (self.prior, self.channel) {
            let model = Model::new(prior, channel);
            let problem = Problem::bayesian(matrix, observations, model)?;
            return Ok(Fit::exact(model, matrix, self.solver.solve_observed(&problem, observer)?));
        }
        let shape = matrix.shape().non_empty()?;
        same_length("observations", observations.len(), shape.rows, "rows in the matrix")?;
        self.solver.check(shape)?;
        target::check(observations)?;
        let standardised = Standardised::new(matrix, !self.omits_intercept, self.prior.is_none());
        if standardised.units.row_power() == 0.0 {
            let reason = "every column of the matrix is constant, so there is nothing to fit";
            return Err(Error::Unsupported { reason });
        }
        let scaling = self.scaling(observations)?;
        let scaled = scaling.apply(observations);
        let parts = self.parts(&standardised.units, &scaled, target::are_labels(observations))?;
        let Outcome { parts, solution } =
            rayon::scope(|_| stages::solve(&standardised, &scaled, parts, &self.solver, observer))?;
        Ok(Fit::new(self.clone(), parts, standardised.units, scaling, solution))
    }

    /// Only additive noise lets the observations be centred, and only a learned model be scaled.
    fn scaling(&self, observations: &[f64]) -> Result<Scaling> {
        if !self.channel.map_or(!target::are_labels(observations), Channel::is_additive) {
            return Ok(Scaling::NONE);
        }
        let is_scaled = self.prior.is_none() && self.channel.is_none();
        Scaling::new(observations, !self.omits_intercept, is_scaled)
    }

    /// The parts, with the parameters from which learning starts.
    fn parts(&self, units: &Units, observations: &[f64], are_labels: bool) -> Result<Parts<'a>> {
        let (channel, power) = match (self.channel, self.prior) {
            (Some(channel), _) => {
                (ChannelPart::Given(channel), target::likely_power(channel, observations))
            }
            _ if !are_labels => {
                let power = target::mean_square(observations);
                (ChannelPart::Gaussian(Gaussian::new(FIRST_NOISE * power)?), power)
            }
            (None, Some(prior)) => {
                let power = prior.moments().power() * units.row_power();
                (ChannelPart::Probit(Probit::new(FIRST_NOISE * power)?), power)
            }
            (None, None) => (ChannelPart::Logistic, LOGISTIC_POWER),
        };
        let prior = match self.prior {
            Some(prior) => PriorPart::Given(prior),
            None => PriorPart::Learned(Flexible::gaussian(power / units.row_power())?),
        };
        Ok(Parts { prior, channel, intercept: None }.with_intercept(units, power))
    }
}

debug_fields!(Estimator<'_> { solver });
