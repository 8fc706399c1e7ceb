//! Whether an objective's parts are convex, by their own word or by a probe.

use super::Objective;
use super::setting::Setting;
use super::task::Iterate;
use crate::Convexity;
use crate::denoiser::LossDenoiser;
use crate::loss::{self, Huber, Loss};
use crate::non_convex::NonConvex;
use crate::penalty::{self, Bounded};
use crate::solver::{Solver, Start};

/// The loss is probed at so many of the observations, from the least to the greatest.
const PROBED_ROWS: usize = 5;

/// The tolerance of a convex fit that only serves as a start.
const ROUGH: f64 = 1e-4;

/// Whether the loss is convex, and whether the penalty is.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shapes {
    loss: bool,
    penalty: bool,
}

impl Shapes {
    /// Probes the parts at every scale, and closely between zero and where a solve has `reached`.
    pub fn of(objective: &Objective<'_>, reached: Option<(&Setting<'_>, &Iterate)>) -> Self {
        let (loss, penalty) = (*objective.costs.loss(), objective.regulariser.penalty);
        let is_loss_convex = || {
            let mut observations = objective.costs.observations().to_vec();
            observations.sort_unstable_by(f64::total_cmp);
            observations.dedup();
            let range = span(reached.iter().flat_map(|(_, iterate)| &iterate.points).copied());
            let count = PROBED_ROWS.min(observations.len());
            let row = |at: usize| at * (observations.len() - 1) / (count - 1).max(1);
            (0..count).all(|at| loss::looks_convex(loss, observations[row(at)], range))
        };
        let is_penalty_convex = || {
            let mut sizes = Vec::new();
            if let Some((setting, iterate)) = reached {
                setting
                    .columns
                    .regulariser
                    .each_size(&iterate.estimate, |_, size| sizes.push(size));
            }
            penalty::looks_convex(penalty.unbounded().unwrap_or(penalty), span(sizes))
        };
        Self {
            loss: loss.convexity().or_probe(is_loss_convex),
            penalty: penalty.convexity().or_probe(is_penalty_convex),
        }
    }

    /// Takes in another probe's findings, and says whether a part has now failed for the first time.
    pub fn learn(&mut self, other: Self) -> bool {
        let both = Self { loss: self.loss && other.loss, penalty: self.penalty && other.penalty };
        std::mem::replace(self, both) != both
    }

    /// Runs `job` on the objective, with each part that failed its probe declared to be non-convex.
    pub fn declare<T>(self, objective: &Objective<'_>, job: impl FnOnce(&Objective<'_>) -> T) -> T {
        let (loss, penalty) = (*objective.costs.loss(), objective.regulariser.penalty);
        let (declared_loss, inner) =
            (NonConvex(loss), NonConvex(penalty.unbounded().unwrap_or(penalty)));
        let bounded = Bounded::within(&inner, penalty.domain());
        let mut objective = objective.clone();
        if !self.loss && loss.convexity() == Convexity::Unstated {
            objective.costs = objective.costs.with_loss::<&dyn Loss>(&declared_loss);
        }
        if !self.penalty && penalty.convexity() == Convexity::Unstated {
            objective.regulariser.penalty =
                if penalty.unbounded().is_some() { &bounded } else { &inner };
        }
        job(&objective)
    }
}

/// The least interval that holds zero and the values.
fn span(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values
        .into_iter()
        .fold((0.0, 0.0), |(lower, upper), value| (value.min(lower), value.max(upper)))
}

/// A start for a loss that levels off, which has no slope far from the data to follow: the fit
/// under Huber's loss with the same wells, as for an MM-estimator (Yohai, 1987).
pub(super) fn robust_start(objective: &Objective<'_>, setting: &Setting<'_>) -> Option<Start> {
    let rows = setting.rows;
    if rows.is_convex || rows.can_escape() {
        return None;
    }
    let (costs, count) = (&rows.costs, rows.costs.count());
    let bottoms: Vec<f64> = (0..count).map(|row| costs.floor(row).point).collect();
    let weights: Vec<f64> = (0..count).map(|row| costs.weight(row) / rows.step).collect();
    let huber = Huber::new(0.5 * rows.spread / (count as f64).sqrt()).ok()?;
    let costs = LossDenoiser::<&dyn Loss>::new(&huber, bottoms).ok()?;
    let (costs, strength) = (costs.with_weights(weights).ok()?, setting.strength);
    let convex = Objective { costs, strength, ..objective.clone() };
    let found = Solver::new().with_tolerance(ROUGH).minimise(&convex).ok()?;
    Some(Start::at_minimum(found.estimate, found.intercept, Vec::new()))
}
