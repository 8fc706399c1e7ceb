//! Estimates from a user's data, with what can honestly be said of their errors.

mod scaled;

use std::fmt;

use scaled::Scaled;

use crate::numeric::normal;
use crate::operator::{Operator, Side};
use crate::solver::profile::Profile;
use crate::solver::{Method, Solution};
use crate::theory::Bayes;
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
/// let uncertainty = Uncertainty::of(&solution, &*data.matrix, model)?.expect("independent entries");
/// assert!(uncertainty.predicted_mse.unwrap() < 0.01);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Uncertainty {
    /// The posterior standard deviation of each coefficient.
    pub standard_errors: Vec<f64>,
    /// The posterior probability that each coefficient is not zero.
    pub inclusion_probabilities: Vec<f64>,
    /// The mean posterior variance: the error to expect on these data.
    pub expected_mse: f64,
    /// The error that theory predicts for the model at this shape and scale, before any data. It
    /// needs rows and columns of equal scale.
    pub predicted_mse: Option<f64>,
}

/// Why there are no error bars.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Withheld {
    /// The solver stopped short.
    NotConverged,
    /// The columns differ in scale, and VAMP gives them all one variance.
    UnequalColumns,
    /// The entries of the matrix are not independent, as the solvers' variances assume.
    Dependent {
        /// The mean square of its Gram matrix's eigenvalues, over what independence would give.
        spread: f64,
    },
}

impl fmt::Display for Withheld {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotConverged => formatter.write_str("the solver did not converge"),
            Self::UnequalColumns => {
                formatter.write_str("VAMP gives columns of unequal scale the same variance")
            }
            Self::Dependent { spread } => write!(
                formatter,
                "the entries of the matrix are not independent (its spectrum's second moment is {spread:.2} times theirs)"
            ),
        }
    }
}

impl Uncertainty {
    /// The uncertainty of the `solution` that was found with this matrix and model, or the reason
    /// that none can be trusted.
    pub fn of(
        solution: &Solution,
        matrix: &dyn Operator,
        model: Model<'_>,
    ) -> Result<Result<Self, Withheld>> {
        if !solution.converged() {
            return Ok(Err(Withheld::NotConverged));
        }
        let profile = Profile::of(matrix)?;
        if let Some(spread) = profile.unusual_spread(matrix, 0.1) {
            return Ok(Err(Withheld::Dependent { spread }));
        } else if solution.method == Method::Vamp && profile.scales[Side::Columns].is_some() {
            return Ok(Err(Withheld::UnequalColumns));
        }
        // Means shift the projections, which only an additive channel ignores.
        let is_described = profile.scales.iter().all(Option::is_none)
            && (profile.offsets.is_empty() || model.channel.is_additive());
        let gain =
            is_described.then(|| (profile.mean_square * matrix.shape().columns as f64).sqrt());
        let predict = |gain: f64| -> Result<f64> {
            let prior = Scaled { prior: model.prior, gain };
            Ok(Bayes::new(Model::new(&prior, model.channel))?
                .algorithm_mse(matrix.shape().alpha())?
                / (gain * gain))
        };
        Ok(Ok(Self {
            standard_errors: solution.variances.iter().map(|variance| variance.sqrt()).collect(),
            inclusion_probabilities: inclusion_probabilities(solution, model),
            expected_mse: crate::numeric::vector::mean(&solution.variances),
            predicted_mse: gain.and_then(|gain| predict(gain).ok()),
        }))
    }
}

fn inclusion_probabilities(solution: &Solution, model: Model<'_>) -> Vec<f64> {
    let ln_mass = model.prior.support().mass_at_zero().ln();
    let included = |(&mean, &variance): (&f64, &f64)| {
        let ln_spike = ln_mass + normal::density(mean, variance).weight.ln();
        (ln_spike - model.prior.posterior(mean, variance).ln_evidence).min(0.0).exp_m1().abs()
    };
    solution.evidence.mean.iter().zip(&solution.evidence.variance).map(included).collect()
}
