//! The penalised estimator that `--loss` and `--penalty` describe, and its theory.

use clap::ArgGroup;
use onsager::DynModel;
use onsager::ensemble::Spectrum;
use onsager::experiment::Minimiser;
use onsager::loss::Loss;
use onsager::theory::Penalised;

use super::flags::PenalisedFlags;
use crate::failure::Failure;
use crate::parts::{ChosenPenalty, Grouping, LOSSES, PENALTIES, Part};

pub struct Estimator {
    pub loss: Box<dyn Loss>,
    pub penalty: ChosenPenalty,
    pub description: String,
}

/// Keeps a loss or a penalty apart from a Bayesian student, in a command that takes both.
pub fn penalised_or_bayesian() -> ArgGroup {
    let group = ArgGroup::new("estimator").args(["loss", "penalty"]).multiple(true);
    group.conflicts_with_all(["student_prior", "student_channel"])
}

impl PenalisedFlags {
    /// The estimator, if either flag was given. The other is then the square loss, or no penalty.
    pub fn estimator(&self) -> Result<Option<Estimator>, Failure> {
        if self.loss.is_none() && self.penalty.is_none() {
            return Ok(None);
        }
        let loss = self.loss.clone().unwrap_or_else(|| LOSSES.named("square"));
        let penalty = self.penalty.clone().unwrap_or_else(|| PENALTIES.named("none"));
        Estimator::new(&loss, &penalty).map(Some)
    }
}

impl Estimator {
    pub fn new(loss: &Part<Box<dyn Loss>>, penalty: &Part<ChosenPenalty>) -> Result<Self, Failure> {
        let description = format!("loss {loss}, penalty {penalty}");
        Ok(Self { loss: loss.build()?, penalty: penalty.build()?, description })
    }

    /// The student for this many unknowns, at the strength given, or 1 if that is automatic.
    pub fn minimiser(&self, unknowns: usize) -> Minimiser<'_> {
        let mut minimiser = Minimiser::new(&*self.loss, &*self.penalty.penalty);
        if let Some(weights) = &self.penalty.weights {
            minimiser = minimiser.with_penalty_weights(weights.clone());
        }
        match &self.penalty.grouping {
            Some(Grouping::Size(size)) => {
                minimiser.with_groups((0..unknowns).map(|at| at / size).collect())
            }
            Some(Grouping::Labels(labels)) => minimiser.with_groups(labels.clone()),
            None => minimiser,
        }
    }

    /// Its theory on matrices with this spectrum, at the strength given, or 1 if that is automatic.
    pub fn theory<'a>(
        &'a self,
        teacher: DynModel<'a>,
        spectrum: impl Fn(f64) -> onsager::Result<Spectrum> + Send + Sync + 'a,
    ) -> onsager::Result<Penalised<'a>> {
        // The theory has no size.
        self.minimiser(0).theory(teacher, spectrum)
    }

    /// Sets an automatic strength to the best at `alpha`, and gives it too.
    pub fn tune<'a>(
        &self,
        theory: Penalised<'a>,
        alpha: f64,
    ) -> onsager::Result<(Penalised<'a>, Option<f64>)> {
        let best = self.penalty.is_automatic.then(|| theory.optimal_strength(alpha)).transpose()?;
        Ok((theory.with_strength(best.unwrap_or(1.0)), best))
    }
}
