//! The objectives among which a penalised fit chooses.

use onsager::experiment::Minimiser;
use onsager::loss::Loss;
use onsager::operator::Operator;
use onsager::penalty::ElasticNet;
use onsager::solver::Objective;

use super::{Data, Fit};
use crate::commands::estimator::Estimator;
use crate::failure::Failure;
use crate::parts::{ChosenPenalty, LOSSES, PENALTIES, Part};

pub struct Candidates {
    pub loss: Part<Box<dyn Loss>>,
    pub penalties: Vec<Part<ChosenPenalty>>,
    pub estimators: Vec<Estimator>,
    /// What multiplies the penalty on each column.
    weights: Vec<f64>,
    has_intercept: bool,
    /// Whether there is a strength to choose.
    pub is_tuned: bool,
    pub is_standardised: bool,
}

impl Candidates {
    pub fn new(fit: &Fit, data: &Data, matrix: &dyn Operator) -> Result<Self, Failure> {
        let usual = if data.classes.is_some() { "logistic" } else { "square" };
        let loss = fit.penalised.loss.clone().unwrap_or_else(|| LOSSES.named(usual));
        let mut weights = vec![1.0; data.table.columns];
        for column in &fit.unpenalised {
            weights[data.table.find(column)?] = 0.0;
        }
        data.covariates.iter().for_each(|&column| weights[column] = 0.0);

        let penalties = match &fit.penalised.penalty {
            Some(given) if given.build()?.has_open_ratio => {
                let plain =
                    Objective::new(matrix, &data.observations, loss.build()?, ElasticNet::NONE);
                let plain = plain.map_err(|error| fit.blame(error))?;
                let plain = if fit.no_intercept { plain } else { plain.with_intercept() };
                let mixed = ElasticNet::ratios(plain.typical_projection())
                    .map(|ratio| given.with("ratio", ratio));
                mixed.into_iter().collect::<Result<_, _>>().map_err(Failure::Usage)?
            }
            Some(given) => vec![given.clone()],
            None if loss.name() == "exact" => vec![PENALTIES.named("l1")],
            None => vec![PENALTIES.named("l1"), PENALTIES.named("l2")],
        };
        let estimators = penalties.iter().map(|penalty| Estimator::new(&loss, penalty));
        let estimators: Vec<Estimator> = estimators.collect::<Result<_, _>>()?;
        // Under a constraint, every strength gives the same estimate.
        let penalty = &estimators[0].penalty;
        let is_felt = |at: usize| {
            weights[at] > 0.0 && penalty.weights.as_ref().and_then(|own| own.get(at)) != Some(&0.0)
        };
        let is_tuned =
            penalty.is_automatic && loss.name() != "exact" && (0..weights.len()).any(is_felt);
        let is_standardised = fit.standardise || is_tuned && !fit.no_standardise;
        let has_intercept = !fit.no_intercept;
        Ok(Self { loss, penalties, estimators, weights, has_intercept, is_tuned, is_standardised })
    }

    pub fn objective<'a>(
        &self,
        minimiser: &'a Minimiser<'_>,
        matrix: &'a dyn Operator,
        data: &'a Data,
    ) -> onsager::Result<Objective<'a>> {
        let mut objective =
            minimiser.objective(matrix, &data.observations)?.with_penalty_weights(&self.weights)?;
        if self.has_intercept {
            objective = objective.with_intercept();
        }
        if let Some(weights) = &data.weights {
            objective = objective.with_sample_weights(weights)?;
        }
        Ok(if self.is_standardised { objective.standardised() } else { objective })
    }

    /// The flags that give one of them at this `lambda`, with no search.
    pub fn flags(&self, place: usize, lambda: f64) -> Option<String> {
        let penalty = self.penalties[place].with("lambda", lambda).ok()?;
        let scale = if self.is_standardised { "standardise" } else { "no-standardise" };
        Some(format!("--loss {} --penalty {penalty} --{scale}", self.loss))
    }
}
