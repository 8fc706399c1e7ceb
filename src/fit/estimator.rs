//! The choice of a model for a user's data.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::blurred::{Blurred, UNEXPLAINED};
use super::distinct::Distinct;
use super::job::{ChannelPart, Job};
use super::passing::PriorPart;
use super::standardised::Standardised;
use super::{Fit, OutlierNoise, target};
use crate::channel::{Channel, Gaussian, Logistic, Probit};
use crate::debug::debug_fields;
use crate::denoiser::ChannelDenoiser;
use crate::error::{at_least_one, same_length};
use crate::numeric::vector::{mean, pick};
use crate::operator::Operator;
use crate::prior::{Learn, Prior};
use crate::solver::{Observer, Progress, Solver};
use crate::{Error, Result};

/// The share of the observations' variance that is first put down to noise.
const FIRST_NOISE: f64 = 0.25;

/// Bayesian regression or two-class classification, with nothing to tune.
///
/// Observations that are all -1 or +1 are labels. Unless a prior is given, each standardised column
/// has a small effect and a few have a large one too. The sizes of both, the share of large ones, the
/// noise and an intercept are averaged over, by sampling, or learned by message passing where the
/// matrix is too large for that.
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
#[doc(alias = "SuSiE", alias = "BSLMM", alias = "spike and slab")]
pub struct Estimator<'a> {
    prior: Option<Arc<dyn Prior + 'a>>,
    channel: Option<Arc<dyn Channel + 'a>>,
    outliers: Option<OutlierNoise>,
    covariates: Vec<usize>,
    omits_intercept: bool,
    pub(super) omits_errors: bool,
    pub(super) solver: Solver,
    pub(super) seed: u64,
    pub(super) sweeps: Option<usize>,
}

impl<'a> Estimator<'a> {
    /// The estimator that learns everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this prior as it is, for the coefficients of the columns as given. With a channel too,
    /// the model is exactly that one, and has no intercept.
    pub fn with_prior(self, prior: impl Prior + 'a) -> Self {
        Self { prior: Some(Arc::new(prior)), ..self }
    }

    /// Uses this channel as it is.
    pub fn with_channel(self, channel: impl Channel + 'a) -> Self {
        Self { channel: Some(Arc::new(channel)), outliers: None, ..self }
    }

    /// Uses the channel [`Outliers`](crate::channel::Outliers), and learns what `noise` leaves open.
    pub fn with_outliers(self, noise: OutlierNoise) -> Self {
        Self { channel: None, outliers: Some(noise), ..self }
    }

    /// Keeps these columns, counted from zero, always in the model and free of the prior.
    pub fn with_covariates(self, columns: &[usize]) -> Self {
        Self { covariates: columns.to_vec(), ..self }
    }

    /// Fits no intercept, and so leaves the columns uncentred.
    pub fn without_intercept(self) -> Self {
        Self { omits_intercept: true, ..self }
    }

    /// Saves the work of the error bars and the test error. The estimate is the same.
    pub fn without_errors(self) -> Self {
        Self { omits_errors: true, ..self }
    }

    /// Sets the method and the limit on all the iterations together, which for sampling are the
    /// sweeps of each chain. The tolerance and the damping are those of message passing. A start is
    /// used only if both the prior and the channel are given.
    pub fn with_solver(self, solver: Solver) -> Self {
        Self { solver, ..self }
    }

    /// Seeds the sampler, by default with 0.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Runs each chain for at least this many sweeps, for a smaller Monte Carlo error.
    pub fn with_sweeps(self, sweeps: usize) -> Self {
        Self { sweeps: Some(sweeps), ..self }
    }

    /// Fits the model. A method that stops short still gives its best estimate, with the reason.
    pub fn fit(&self, matrix: &dyn Operator, observations: &[f64]) -> Result<Fit> {
        self.fit_observed(matrix, observations, |_| ControlFlow::Continue(()))
    }

    /// [`fit`](Self::fit), calling `observer` after each iteration or stretch of sweeps. It can break
    /// off the run. The estimates that it sees are for the standardised columns.
    pub fn fit_observed(
        &self,
        matrix: &dyn Operator,
        observations: &[f64],
        mut observer: impl FnMut(&Progress<'_>) -> ControlFlow<()> + Send,
    ) -> Result<Fit> {
        self.run(matrix, observations, self.prior.as_deref().map(PriorPart::Given), &mut observer)
    }

    /// [`fit`](Self::fit) under your own `prior`, for the columns as given. Its parameters start from
    /// their present values, are learned by expectation-maximisation, and are left at the last.
    pub fn fit_learning(
        &self,
        matrix: &dyn Operator,
        observations: &[f64],
        prior: &mut dyn Learn,
    ) -> Result<Fit> {
        let observer = &mut |_: &Progress<'_>| ControlFlow::Continue(());
        self.run(matrix, observations, Some(PriorPart::Learned(prior)), observer)
    }

    fn run(
        &self,
        matrix: &dyn Operator,
        observations: &[f64],
        prior: Option<PriorPart<'_>>,
        observer: Observer<'_>,
    ) -> Result<Fit> {
        let shape = matrix.shape().non_empty()?;
        same_length("observations", observations.len(), shape.rows, "rows in the matrix")?;
        self.solver.check(shape)?;
        at_least_one("the number of sweeps", self.sweeps.unwrap_or(1))?;
        let is_given = matches!(prior, Some(PriorPart::Given(_))) && self.channel.is_some();
        let has_intercept = !self.omits_intercept && !is_given;
        let matrix = Standardised::new(matrix, has_intercept, prior.is_none(), &self.covariates)?;
        if !is_given {
            target::check(observations, matrix.units.fixed())?;
            if matrix.units.row_power() == 0.0 {
                let reason = "every column of the matrix is constant, so there is nothing to fit";
                return Err(Error::Unsupported { reason });
            }
        }
        if let Some(channel) = self.channel.as_deref() {
            ChannelDenoiser::new(channel, observations)?;
        }
        if !is_given
            && let Some(rows) =
                Distinct::of(matrix.raw(), &matrix.units.scatter(&matrix.units.gains), observations)
        {
            let fit = self.run(&rows, &pick(observations, &rows.originals), prior, observer)?;
            return Ok(fit.with_copies(&rows.places));
        }
        let are_labels = target::are_labels(observations) && self.outliers.is_none();
        let is_additive = self.channel.as_deref().map_or(!are_labels, Channel::is_additive);
        let offset = if has_intercept && is_additive { mean(observations) } else { 0.0 };
        let centred: Vec<f64> = observations.iter().map(|y| y - offset).collect();

        let mut power = target::mean_square(&centred);
        let blurred = self.channel.as_deref().and_then(Blurred::of).filter(|_| prior.is_none());
        let given = blurred.as_ref().map(|own| own as &dyn Channel).or(self.channel.as_deref());
        let channel = match (given, self.outliers, &prior) {
            (Some(channel), ..) => {
                power = target::likely_power(channel, &centred);
                ChannelPart::Given(channel)
            }
            (_, Some(noise), _) => ChannelPart::Outliers(noise.start(FIRST_NOISE * power)?),
            _ if !are_labels => ChannelPart::Gaussian(Gaussian::new(FIRST_NOISE * power)?),
            (.., Some(prior)) => {
                power = prior.get().moments().power() * matrix.units.row_power();
                ChannelPart::Probit(Probit::new(FIRST_NOISE * power)?)
            }
            (.., None) => {
                power = target::label_noise(&Logistic);
                ChannelPart::Logistic
            }
        };
        let observations = &centred;
        let mut job = Job {
            settings: self,
            matrix: &matrix,
            observations,
            channel,
            power,
            observer,
            done: 0,
        };
        let posterior = rayon::scope(|_| match prior {
            Some(PriorPart::Given(prior)) if is_given && self.covariates.is_empty() => {
                job.given(prior)
            }
            Some(prior) => job.under(prior),
            None => job.under_default_prior(),
        })?;
        let fit = Fit::new(&job, posterior, offset)?;
        Ok(if blurred.is_some() { fit.with_unexplained(UNEXPLAINED) } else { fit })
    }
}

debug_fields!(Estimator<'_> { outliers, covariates, solver, seed, sweeps });
