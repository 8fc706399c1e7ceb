//! Expectation propagation (Minka, 2001): VAMP with a variance for each coefficient and each row.
//!
//! It assumes nothing of the matrix, at the cost of a factorisation in each iteration.

use super::driver::{Measures, Step, VARIANCE_FLOOR};
use super::query::ask;
use super::{Beliefs, Method, Problem, Solution, Start};
use crate::denoiser::Denoiser;
use crate::linear::{Regression, Sites, Table};
use crate::numeric::mix;
use crate::numeric::vector::{mean, squared_norm};
use crate::operator::{Side, products};

/// A coefficient's site is at most this much vaguer than the signal is large. Under a prior that is
/// not log-concave it would otherwise have a negative variance.
const VAGUEST: f64 = 10.0;

/// A site and its cavity differ in precision by no more than these factors, so that one can be
/// recovered from the other.
const LEAST_LEVERAGE: f64 = 1e-8;
const LEAST_REST: f64 = 1e-12;

/// Disagreements are relative to the estimate, or to this many standard deviations if that is less.
const DEVIATIONS: f64 = 100.0;

#[derive(Clone)]
struct Iterate {
    sites: Sites,
    cavities: [Beliefs; 2],
    /// The denoisers' answers to those: scores and curvatures, and means and variances.
    answers: [[Vec<f64>; 2]; 2],
}

pub(super) struct Propagation<'a> {
    problem: &'a Problem<'a>,
    table: &'a Table,
    current: Iterate,
    saved: Iterate,
}

/// The Gaussian posterior that has the mean of a `solution`, and the slopes of its denoisers.
pub(crate) fn linearise<'a>(
    problem: &'a Problem<'a>,
    table: &'a Table,
    solution: &Solution,
) -> Regression<'a> {
    let mut state = Propagation::new(problem, table, Start::resuming(solution));
    state.follow_noise();
    Regression::new(table, state.current.sites)
}

impl<'a> Propagation<'a> {
    pub fn new(problem: &'a Problem<'a>, table: &'a Table, start: Start) -> Self {
        let Start { estimate, variances, messages, .. } = start;
        let (shape, floor) =
            (table.matrix().shape(), VARIANCE_FLOOR * problem.input.start().power());
        let variances: Vec<f64> = variances.iter().map(|variance| variance.max(floor)).collect();
        let messages = messages.filter(|[rows, _]| rows.mean.len() == shape.rows);
        let is_resumed = messages.is_some();
        let cavities = messages.unwrap_or_else(|| {
            let variance = vec![table.row_power * mean(&variances); shape.rows];
            let rows = Beliefs { mean: products(table.matrix(), Side::Rows, &estimate), variance };
            [rows, Beliefs { mean: estimate.clone(), variance: variances.clone() }]
        });
        let (zeros, ones) = (vec![0.0; shape.rows], vec![1.0; shape.rows]);
        let current = Iterate {
            sites: Sites {
                means: [zeros.clone(), estimate.clone()],
                weights: [ones, variances.clone()],
            },
            cavities,
            answers: [[zeros.clone(), zeros], [estimate, variances]],
        };
        let mut state = Self { problem, table, saved: current.clone(), current };
        state.update_rows(1.0);
        if is_resumed {
            state.update_columns(1.0);
        }
        state
    }

    /// Gives the rows the sites of a Gaussian channel, which are exact. Says if it is one.
    fn follow_noise(&mut self) -> bool {
        let Some((observations, noise)) = self.problem.output.gaussian() else { return false };
        let Sites { means: [targets, _], weights: [precisions, variances] } =
            &mut self.current.sites;
        let own = &variances[..variances.len() - usize::from(self.problem.has_intercept)];
        targets.copy_from_slice(observations);
        precisions.fill(noise.max(LEAST_REST * self.table.row_power * mean(own)).recip());
        true
    }

    fn consult(&mut self, side: Side) {
        let (problem, message) = (self.problem, self.current.cavities[side].message());
        let [first, second] = &mut self.current.answers[side];
        match side {
            Side::Rows => ask(&*problem.output, Denoiser::score, message, first, second),
            Side::Columns => ask(&*problem.input, Denoiser::denoise, message, first, second),
        }
    }

    /// Moves each row's marginal towards the channel's answer. Returns their disagreement.
    fn update_rows(&mut self, damping: f64) -> f64 {
        self.consult(Side::Rows);
        if self.problem.output.gaussian().is_some() {
            return 0.0;
        }
        let Iterate { sites, cavities: [cavity, _], answers: [[scores, curvatures], _] } =
            &mut self.current;
        let (targets, weights) = (&mut sites.means[Side::Rows], &mut sites.weights[Side::Rows]);
        let mut gap = 0.0;
        for (at, (&centre, &variance)) in cavity.mean.iter().zip(&cavity.variance).enumerate() {
            let old = variance / (variance + weights[at].recip());
            let new = (-curvatures[at] * variance).clamp(LEAST_LEVERAGE, 1.0 - LEAST_REST);
            let (old_move, new_move) = (old * (targets[at] - centre), variance * scores[at]);
            gap += (new_move - old_move).powi(2) + 0.25 * variance * (new - old).powi(2);
            let leverage = mix(old, new, damping);
            targets[at] = centre + mix(old_move, new_move, damping) / leverage;
            weights[at] = leverage / (1.0 - leverage) / variance;
        }
        relative(gap, &cavity.mean, &cavity.variance)
    }

    /// Moves each coefficient's marginal towards the prior's answer. Returns their disagreement.
    fn update_columns(&mut self, damping: f64) -> f64 {
        self.consult(Side::Columns);
        let power = self.problem.input.start().power();
        let Iterate { sites, cavities: [_, cavity], answers: [_, [estimate, variances]] } =
            &mut self.current;
        let (centres, weights) =
            (&mut sites.means[Side::Columns], &mut sites.weights[Side::Columns]);
        let intercept = self.problem.has_intercept.then(|| estimate.len() - 1);
        let mut gap = 0.0;
        for (at, (&seen, &noise)) in cavity.mean.iter().zip(&cavity.variance).enumerate() {
            // A slope is the marginal's variance over the cavity's.
            let vaguest = VAGUEST * (power + estimate[at].powi(2));
            let steepest = if intercept == Some(at) { 1.0 } else { vaguest / (vaguest + noise) };
            let least = (LEAST_LEVERAGE * noise.min(power)).max(VARIANCE_FLOOR * power) / noise;
            let new = (variances[at] / noise).max(least).min(steepest).min(1.0 - LEAST_REST);
            let old = (weights[at] / (weights[at] + noise)).min(1.0 - LEAST_REST);
            let marginal = mix(centres[at], seen, old);
            gap += (estimate[at] - marginal).powi(2) + noise * (new.sqrt() - old.sqrt()).powi(2);
            let slope = mix(old.sqrt(), new.sqrt(), damping).powi(2);
            let (target, odds) = (mix(marginal, estimate[at], damping), slope / (1.0 - slope));
            (centres[at], weights[at]) = (target + odds * (target - seen), odds * noise);
        }
        relative(gap, estimate, variances)
    }
}

/// The root of a summed squared `gap`, relative to beliefs with these moments.
fn relative(gap: f64, means: &[f64], variances: &[f64]) -> f64 {
    let (square, spread) = (squared_norm(means), mean(variances) * means.len() as f64);
    let size = (square + spread).min(DEVIATIONS * DEVIATIONS * spread + 1e-8 * square);
    (gap / size.max(f64::MIN_POSITIVE)).sqrt()
}

impl Step for Propagation<'_> {
    fn advance(&mut self, damping: f64) -> Measures {
        let each_row = !self.follow_noise();
        self.current.cavities =
            Regression::bounded(self.table, self.current.sites.clone()).cavities(each_row);
        let change = self.update_rows(damping) + self.update_columns(damping);
        Measures { variance: mean(&self.current.answers[Side::Columns][1]), change, noise: change }
    }

    fn learn(&mut self) -> f64 {
        let learn = |side| self.problem.learn(side, self.current.cavities[side].message());
        Side::BOTH.map(learn).iter().sum()
    }

    fn estimate(&self) -> &[f64] {
        &self.current.answers[Side::Columns][0]
    }

    fn save(&mut self) {
        self.saved.clone_from(&self.current);
    }

    fn restore(&mut self) {
        self.current.clone_from(&self.saved);
    }

    fn into_solution(self) -> Solution {
        let Iterate { cavities: [projections, evidence], answers, .. } = self.current;
        let [[scores, _], [estimate, variances]] = answers;
        Solution {
            method: Method::Propagation,
            evidence,
            projections,
            ..Solution::unreviewed(estimate, variances, scores)
        }
    }
}
