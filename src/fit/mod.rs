//! Estimates from a user's data, with what can honestly be said of their errors.

mod checks;
mod penalised;
mod predictor;
mod scaled;

pub use checks::Withheld;
pub use penalised::{Debiased, LeaveOneOut, Tuned, TuningPoint, debias, tune};
pub use predictor::{Covariance, Predictor};

use scaled::Scaled;

use crate::error::same_length;
use crate::numeric::normal;
use crate::operator::Operator;
use crate::solver::Solution;
use crate::solver::profile::Profile;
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
/// let uncertainty = Uncertainty::of(&solution, &*data.matrix, &data.observations, model)?;
/// assert!(uncertainty.expect("independent entries").predicted_mse.unwrap() < 0.01);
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

impl Uncertainty {
    /// The uncertainty of the `solution` that was found with these data and this model, or the reason
    /// that none can be trusted.
    pub fn of(
        solution: &Solution,
        matrix: &dyn Operator,
        observations: &[f64],
        model: Model<'_>,
    ) -> Result<Result<Self, Withheld>> {
        same_length(
            "columns in the matrix",
            matrix.shape().columns,
            solution.estimate.len(),
            "coefficients",
        )?;
        for (what, found) in
            [("rows in the matrix", matrix.shape().rows), ("observations", observations.len())]
        {
            same_length(what, found, solution.scores.len(), "rows in the solution")?;
        }
        if !solution.converged() {
            return Ok(Err(Withheld::NotConverged));
        }
        let profile = Profile::of(matrix)?;
        if let Some(reason) = checks::objection(solution, matrix, observations, model, &profile) {
            return Ok(Err(reason));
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
