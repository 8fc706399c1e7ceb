//! The error bars of a Bayesian estimate.

use std::fmt;
use std::ops::ControlFlow;

use super::job::{ChannelPart, Job};
use super::rows::Scores;
use super::standardised::Standardised;
use super::{Estimator, Fit};
use crate::channel::Channel;
use crate::error::same_length;
use crate::numeric::vector::{dot, product, squared_norm};
use crate::operator::Operator;
use crate::prior::Prior;
use crate::sampler::REACH;
use crate::solver::{Beliefs, Solution};
use crate::{Model, Result};

/// How far a Bayesian estimate is likely to be from the truth, if the model is right.
///
/// ```
/// use onsager::experiment::Instance;
/// use onsager::fit::Uncertainty;
/// use onsager::solver::{Problem, Solver};
/// use onsager::{Model, channel, ensemble::Iid, operator::Shape, prior};
///
/// let (prior, channel) = (prior::GaussBernoulli::new(0.1)?, channel::Gaussian::new(0.01)?);
/// let model = Model::new(&prior, &channel);
/// let data = Instance::draw(model, &Iid::Gaussian, Shape::new(300, 400), 0)?;
/// let solution = Solver::new().solve(&Problem::bayesian(&*data.matrix, &data.observations, model)?)?;
///
/// let uncertainty = Uncertainty::of(&solution, &*data.matrix, &data.observations, model)?;
/// assert!(uncertainty.expect("a converged fit").predicted_mse.unwrap() < 0.01);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Uncertainty {
    /// The root of each coefficient's expected squared error, which for a posterior mean is its
    /// standard deviation. It is infinite for a column of which the data say nothing: one that is
    /// constant, or that the covariates explain.
    pub standard_errors: Vec<f64>,
    /// Each coefficient's 95% posterior interval, as `[lower, upper]`. Under the default prior it is
    /// lopsided if the column may or may not have a large effect.
    pub credible_intervals: Vec<[f64; 2]>,
    /// The standard error of the intercept, if there is one.
    pub intercept_standard_error: Option<f64>,
    /// Under the default prior, how sure the fit is that each column has an effect in a known
    /// direction: `|P(x > 0) - P(x < 0)|`, where a column with no large effect has even prior odds of
    /// having no small one either. Under any other prior, the probability that it is not zero. It
    /// is 1 for a covariate.
    #[doc(alias = "PIP")]
    pub inclusion_probabilities: Vec<f64>,
    /// Sets of correlated columns, counted from zero, each of which holds an effect with probability
    /// 95%. The likeliest column of a set comes first. They are found only under the default prior.
    pub credible_sets: Option<Vec<Vec<usize>>>,
    /// Each coefficient without the shrinkage of its own prior, and the variance of that estimate's
    /// error, which is nearly Gaussian even if the coefficient is zero.
    pub debiased: Beliefs,
    /// The mean squared standard error, in which a column that was left out counts as zero: the
    /// error to expect on these data.
    pub expected_mse: f64,
    /// The error that theory predicts for the model at this shape and scale, before any data, or
    /// why it predicts none.
    pub predicted_mse: Result<f64>,
}

impl Uncertainty {
    /// The uncertainty of the `solution` that was found with these data and this model, or the reason
    /// that none can be trusted.
    pub fn of(
        solution: &Solution,
        matrix: &dyn Operator,
        observations: &[f64],
        model: Model<impl Prior, impl Channel>,
    ) -> Result<Result<Self, Withheld>> {
        let shape = matrix.shape();
        same_length(
            "columns in the matrix",
            shape.columns,
            solution.estimate.len(),
            "coefficients",
        )?;
        same_length(
            "rows in the matrix",
            shape.rows,
            solution.scores.len(),
            "rows in the solution",
        )?;
        same_length("observations", observations.len(), shape.rows, "rows in the solution")?;
        let job = Job {
            settings: &Estimator::new(),
            matrix: &Standardised::new(matrix, false, false, &[])?,
            observations,
            channel: ChannelPart::Given(&model.channel),
            power: 1.0,
            observer: &mut |_| ControlFlow::Continue(()),
            done: solution.iterations,
        };
        let posterior = job.assess_given(solution, &model.prior)?;
        Ok(Fit::new(&job, posterior, 0.0)?.assess(matrix, observations)?.uncertainty)
    }

    /// The 95% interval of each coefficient that is free of its prior's shrinkage, as `[lower, upper]`.
    pub fn confidence_intervals(&self) -> Vec<[f64; 2]> {
        let Beliefs { mean, variance } = &self.debiased;
        let interval = |(mean, variance): (&f64, &f64)| {
            [-REACH, REACH].map(|reach| mean + reach * variance.sqrt())
        };
        mean.iter().zip(variance).map(interval).collect()
    }
}

/// Why there are no error bars.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Withheld {
    /// The estimator was told to do [without](Estimator::without_errors) them.
    NotAsked,
    /// The solver stopped short.
    NotConverged,
    /// The observations are much noisier than the model says.
    Misfit {
        /// Their squared scores, over what the model expects.
        ratio: f64,
    },
    /// The solver's shared variances do not suit the matrix, and it is too large to give each
    /// coefficient its own.
    TooLarge,
    /// The method that gives each coefficient its own variance did not settle.
    Unsettled,
}

impl Withheld {
    /// Under the true channel, the squared scores and the negated curvatures have the same mean.
    pub(super) fn for_misfit(
        channel: &dyn Channel,
        observations: &[f64],
        cavities: &Beliefs,
    ) -> Option<Self> {
        let Scores { slopes, precisions, .. } = Scores::new(channel, observations, cavities);
        let variances = &cavities.variance;
        let expected: f64 = product(&precisions, variances).iter().map(|share| share.abs()).sum();
        let ratio = dot(&product(&slopes, &slopes), variances) / expected;
        // In exact recovery, the last digits of the misfit are only where the solver stopped.
        let is_exact = squared_norm(&product(&slopes, variances))
            < 1e-17 * squared_norm(&cavities.mean)
            && precisions.iter().zip(variances).any(|(own, variance)| own * variance > 1e-3);
        let is_misfit = !is_exact && ratio > 2.0 + 6.0 / (observations.len() as f64).sqrt();
        is_misfit.then_some(Self::Misfit { ratio: ratio.min(f64::MAX) })
    }
}

impl fmt::Display for Withheld {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAsked => formatter.write_str("they were not asked for"),
            Self::NotConverged => formatter.write_str("the solver did not converge"),
            Self::Misfit { ratio } => write!(
                formatter,
                "the observations are noisier than the channel allows (their misfit is {ratio:.1e} times its own)"
            ),
            Self::TooLarge => formatter.write_str(
                "the columns are not independent and alike, and the matrix is too large to refine their variances",
            ),
            Self::Unsettled => formatter.write_str(
                "the variances did not settle, as when many sets of columns explain the observations equally well",
            ),
        }
    }
}
