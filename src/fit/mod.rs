//! Estimates from a user's data, with what can honestly be said of their errors.

mod design;
mod scaled;

use std::fmt;

use design::Design;
use scaled::Scaled;

use crate::numeric::normal;
use crate::operator::Operator;
use crate::solver::Solution;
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
    /// The entries of the matrix are not independent, as GAMP's variances assume.
    Dependent {
        /// The mean square of its Gram matrix's eigenvalues, over what independence would give.
        spread: f64,
    },
}

impl fmt::Display for Withheld {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotConverged => formatter.write_str("the solver did not converge"),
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
        let design = Design::of(matrix)?;
        if let Some(spread) = design.unusual_spread(matrix) {
            return Ok(Err(Withheld::Dependent { spread }));
        }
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
            predicted_mse: design.gain(matrix, model.channel).and_then(|gain| predict(gain).ok()),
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
