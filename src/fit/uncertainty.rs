//! The error bars of a Bayesian estimate.

use super::rival::Rival;
use super::scaled::Scaled;
use super::wild::Doubts;
use super::{Fit, Withheld};
use crate::channel::Channel;
use crate::error::same_length;
use crate::numeric::normal;
use crate::numeric::vector::{add_scaled, dot, scaled};
use crate::operator::{Operator, Shape};
use crate::prior::Prior;
use crate::solver::profile::Profile;
use crate::solver::{Beliefs, Solution};
use crate::theory::Bayes;
use crate::{DynModel, Error, Model, Result};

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
    /// standard deviation. It is infinite for a constant column that was left out, of which the data
    /// say nothing.
    pub standard_errors: Vec<f64>,
    /// The same for the intercept, if there is one.
    pub intercept_standard_error: Option<f64>,
    /// The posterior probability that each coefficient is not zero.
    pub inclusion_probabilities: Vec<f64>,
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
        let model = model.as_dyn();
        let (columns, count) = (matrix.shape().columns, solution.estimate.len());
        same_length("columns in the matrix", columns, count, "coefficients")?;
        Ok(Fit::exact(model, matrix, solution.clone()).examine(matrix, observations)?.uncertainty)
    }

    /// Multiplies each estimate's squared error by `factor`.
    pub(super) fn rescale(&mut self, factor: f64) {
        let errors = self.standard_errors.iter_mut().chain(&mut self.intercept_standard_error);
        errors.for_each(|error| *error *= factor.sqrt());
        self.expected_mse *= factor;
    }

    /// Adds the `doubts` to the squared errors.
    pub(super) fn widen(&mut self, doubts: &Doubts) {
        self.intercept_standard_error =
            self.intercept_standard_error.map(|own| own.hypot(doubts.intercept.sqrt()));
        for (at, doubt) in doubts.coefficients.iter().enumerate() {
            self.standard_errors[at] = self.standard_errors[at].hypot(doubt.sqrt());
            self.debiased.variance[at] += doubt;
            self.expected_mse += doubt / doubts.coefficients.len() as f64;
        }
    }
}

impl Fit<'_> {
    /// The fit's errors under a `posterior` and its `rival`. The intercept has the variance `at_origin`.
    pub(super) fn uncertainty(
        &self,
        posterior: &Solution,
        rival: Option<Rival>,
        at_origin: f64,
        predicted_mse: Result<f64>,
    ) -> Result<Uncertainty, Withheld> {
        let (units, scale) = (&self.units, self.scaling.scale);
        let in_users_units = |unknowns: &[f64]| units.coefficients(&scaled(unknowns, scale));
        let mut biases = posterior.estimate.clone();
        add_scaled(&mut biases, -1.0, &self.solution.estimate);
        let error = |bias: f64, variance: f64| (bias * bias + variance).sqrt();
        let mut errors: Vec<f64> =
            biases.iter().zip(&posterior.variances).map(|(&bias, &own)| error(bias, own)).collect();
        if let Some(rival) = rival {
            rival.allow_for(&self.solution.estimate, &mut errors[..units.kept.len()]);
        }
        let standard_errors = in_users_units(&errors);
        let intercept_standard_error =
            self.intercept.map(|_| scale * error(dot(&units.origin(), &biases), at_origin));
        let Beliefs { mean, variance } = &posterior.evidence;
        let deviations: Vec<f64> = variance.iter().map(|variance| variance.sqrt()).collect();
        let debiased = Beliefs {
            mean: in_users_units(mean),
            variance: units
                .unbounded_if_left_out(&in_users_units(&deviations))
                .iter()
                .map(|own| own * own)
                .collect(),
        };
        let inclusions = inclusion_probabilities(&posterior.evidence, self.parts.model().prior);
        let expected_mse = super::target::mean_square(&standard_errors);
        if !(expected_mse + intercept_standard_error.unwrap_or(0.0)).is_finite() {
            return Err(Withheld::Unsettled);
        }
        Ok(Uncertainty {
            standard_errors: units.unbounded_if_left_out(&standard_errors),
            intercept_standard_error,
            inclusion_probabilities: units.scatter(&inclusions),
            debiased,
            expected_mse,
            predicted_mse,
        })
    }
}

/// The theory's error for a matrix of independent entries.
pub(super) fn predicted_mse(model: DynModel<'_>, shape: Shape, profile: &Profile) -> Result<f64> {
    // Means shift the projections, which only an additive channel ignores.
    if profile.scales.iter().any(Option::is_some)
        || !(profile.offsets.is_empty() || model.channel.is_additive())
    {
        let reason = "it needs rows and columns of one scale and, unless the noise is additive, of mean zero";
        return Err(Error::NoTheory { reason });
    }
    let gain = (profile.mean_square * shape.columns as f64).sqrt();
    let prior = Scaled { prior: model.prior, gain };
    Ok(Bayes::new(Model::new(&prior, model.channel))?.algorithm_mse(shape.alpha())? / (gain * gain))
}

/// Why the theory was not asked.
pub(super) fn no_theory(is_model_given: bool) -> Error {
    let reason = if is_model_given {
        "it needs independent entries, and many coefficients that matter"
    } else {
        "it needs a given prior and channel"
    };
    Error::NoTheory { reason }
}

fn inclusion_probabilities(evidence: &Beliefs, prior: &dyn Prior) -> Vec<f64> {
    let ln_mass = prior.support().mass_at_zero().ln();
    let included = |(&mean, &variance): (&f64, &f64)| {
        let ln_spike = ln_mass + normal::density(mean, variance).weight.ln();
        (ln_spike - prior.posterior(mean, variance).ln_evidence).min(0.0).exp_m1().abs()
    };
    evidence.mean.iter().zip(&evidence.variance).map(included).collect()
}
