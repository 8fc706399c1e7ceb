use std::sync::Arc;

use crate::channel::Channel;
use crate::debug::debug_fields;
use crate::ensemble::Spectrum;
use crate::loss::Loss;
use crate::operator::Operator;
use crate::penalty::Penalty;
use crate::prior::Prior;
use crate::solver::Objective;
use crate::theory::{Penalised, Spectra};
use crate::{Error, Model, Result};

/// A student who minimises `sum loss(y, A x) + strength * sum penalty(x)`.
///
/// ```
/// use onsager::experiment::{Experiment, Minimiser};
/// use onsager::{Model, channel, loss, penalty::ElasticNet, prior};
///
/// let teacher = Model::new(&prior::Gaussian::STANDARD, &channel::Probit::SIGN);
/// let ridge = ElasticNet::ridge(1.0)?;
/// let student = Minimiser::new(&loss::Logistic, &ridge).with_strength(0.1);
/// let experiment = Experiment::new(teacher, 200, 2.0)?.with_minimiser(student).with_trials(20);
/// assert!((experiment.run()?.angle().mean - experiment.predicted()?.angle).abs() < 0.03);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Minimiser<'a> {
    loss: Arc<dyn Loss + 'a>,
    penalty: Arc<dyn Penalty + 'a>,
    strength: f64,
    weights: Option<Vec<f64>>,
    groups: Option<Vec<usize>>,
}

debug_fields!(Minimiser<'_> { strength, weights, groups });

impl<'a> Minimiser<'a> {
    /// The student with this loss and this penalty, at a strength of 1.
    pub fn new(loss: impl Loss + 'a, penalty: impl Penalty + 'a) -> Self {
        let (loss, penalty) = (Arc::new(loss), Arc::new(penalty));
        Self { loss, penalty, strength: 1.0, weights: None, groups: None }
    }

    /// Multiplies the penalty by a positive `strength`, in place of any earlier one.
    pub fn with_strength(self, strength: f64) -> Self {
        Self { strength, ..self }
    }

    /// Weights each coefficient's penalty, as [`Objective::with_penalty_weights`] does.
    pub fn with_penalty_weights(self, weights: Vec<f64>) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Penalises the norms of groups, as [`Objective::with_groups`] does.
    pub fn with_groups(self, labels: Vec<usize>) -> Self {
        Self { groups: Some(labels), ..self }
    }

    /// What it minimises on these data.
    pub fn objective<'b>(
        &'b self,
        matrix: &'b dyn Operator,
        observations: &'b [f64],
    ) -> Result<Objective<'b>> {
        let mut objective =
            <Objective<'b>>::new(matrix, observations, &*self.loss, &*self.penalty)?;
        if let Some(weights) = &self.weights {
            objective = objective.with_penalty_weights(weights)?;
        }
        if let Some(labels) = &self.groups {
            objective = objective.with_groups(labels)?;
        }
        objective.with_strength(self.strength)
    }

    /// Its theory on matrices with this `spectrum`. Weights or groups give [`Error::NoTheory`].
    pub fn theory(
        &self,
        teacher: Model<impl Prior + 'a, impl Channel + 'a>,
        spectrum: impl Fn(f64) -> Result<Spectrum> + Send + Sync + 'a,
    ) -> Result<Penalised<'a>> {
        if self.weights.is_some() || self.groups.is_some() {
            return Err(Error::NoTheory {
                reason: "it needs the same penalty on each coefficient, with no weights or groups",
            });
        }
        let (loss, penalty) = (self.loss.clone(), self.penalty.clone());
        let theory = Penalised::of_shared(teacher.shared(), loss, penalty, Spectra::new(spectrum))?;
        Ok(theory.with_strength(self.strength))
    }

    /// The mean loss over the rows. A constraint, which a solver only nearly meets, counts as met.
    pub(super) fn mean_loss(&self, observations: &[f64], projections: &[f64]) -> f64 {
        let cost = |(&y, z): (&f64, &f64)| {
            let (lower, upper) = self.loss.domain(y);
            self.loss.value(y, z.max(lower).min(upper))
        };
        observations.iter().zip(projections).map(cost).sum::<f64>() / observations.len() as f64
    }
}
