//! Sampling under any channel, with a Gaussian site standing in for each row.
//!
//! Each round revises the sites from what the last sample's other rows say. The chains go on from
//! round to round, and run only briefly until the sites have settled.

use std::ops::Range;

use rayon::prelude::*;

use super::job::Job;
use super::posterior::Posterior;
use super::sites::Sites;
use super::target::gives_labels;
use crate::Result;
use crate::linalg::vector::{dot, weighted_squares};
use crate::numeric::vector::{mean, scaled, sum_over};
use crate::sampler::{Noise, Regression, Sample, Starts, Target};
use crate::solver::{Beliefs, Stop, plan};

/// Sites have settled when their error would move the fit by this share of its posterior deviation,
/// and the later half of the rounds has asked for no greater growth of their precision than this.
const SETTLED: f64 = 0.45;
const DRIFT: f64 = 0.1;

/// A slow factorisation is kept while the rows' weights scatter about its own by this share, and each
/// column's precision over its own stays in this range. A greater one would make the rounds overshoot.
const ROW_SCATTER: f64 = 0.5;
const COLUMN_RATIOS: Range<f64> = 0.5..1.4;

/// A column that matters is separating its rows while its precision falls below this ratio each round.
const SEPARATING: f64 = 0.9;

/// Sites that take more than the first number of rounds wander slowly. If rounds are cheap, they are
/// averaged over the second number of reversals.
const WANDERING: (usize, f64) = (8, 30.0);

const ROUGH_SWEEPS: usize = 12;
const MOST_ROUNDS: usize = 200;

/// The growth in precision that each revision of the sites asked for. Revisions
/// that undo each other are Monte Carlo noise, and are averaged (Kesten's rule).
#[derive(Default)]
struct History {
    growths: Vec<f64>,
    /// The last rounds in a row in which some column was separating.
    separating: usize,
    /// The rounds so far, and whether each costs next to nothing.
    rounds: usize,
    is_cheap: bool,
}

impl History {
    fn add(&mut self, growth: f64, is_separating: bool) {
        self.separating = if is_separating { self.separating + 1 } else { 0 };
        // That is a drift which the total does not show, and nothing before it is worth averaging.
        if self.separating > 2 {
            self.growths.clear();
        }
        self.growths.push(growth);
        self.rounds += 1;
    }

    fn reversals(&self) -> f64 {
        self.growths.windows(2).filter(|pair| pair[0] * pair[1] < 0.0).count() as f64
    }

    /// The share of the last revision to adopt.
    fn share(&self) -> f64 {
        3.0 / (3.0 + self.reversals())
    }

    /// Whether the sites have settled, if the last revision would move the fit by this `distance`.
    fn is_settled(&self, distance: f64) -> bool {
        let drift: f64 =
            self.growths[self.growths.len().div_ceil(2).min(self.growths.len() - 1)..].iter().sum();
        let is_young = self.is_cheap
            && (WANDERING.0..MOST_ROUNDS / 2).contains(&self.rounds)
            && self.reversals() < WANDERING.1;
        !is_young
            && self.separating == 0
            && (drift.abs() / DRIFT).max(distance / SETTLED) < (1.0 + self.reversals()).sqrt()
    }
}

impl Job<'_> {
    pub fn sample_in_rounds(&mut self) -> Result<Posterior> {
        let (rows, table) = (self.observations.len(), self.matrix.table());
        // The projections of labels may all be near zero, whatever the labels are.
        let has_labels = gives_labels(self.channel.get());
        let doubt = if has_labels { 0.25 * self.power } else { self.power };
        let vague = Beliefs { mean: vec![0.0; rows], variance: vec![doubt; rows] };
        // The sites that the sampler uses only imitate the best ones.
        let mut best = self.sites(&vague);
        let (mut target, mut used) = (self.target_of(table.clone(), &best, None), best.clone());
        let mut starts = Starts::new(self.matrix.units.free, self.settings.seed);
        let mut is_rough = self.channel.get().gaussian_noise().is_none();
        let (is_additive, limit) = (self.channel.get().is_additive(), self.settings.solver.limit);
        let is_cheap = plan::is_instant(self.matrix.raw());
        let mut history = History { is_cheap, ..History::default() };
        loop {
            let budget = if is_rough { self.budget().at_most(ROUGH_SWEEPS) } else { self.budget() };
            let sample = Sample::draw(&target, &mut starts, budget, self.observer);
            self.done += sample.sweeps;
            let left_out = sample.leave_one_out(is_rough);
            let revised = self.sites(&left_out);

            let chances = sample.inclusion_probabilities();
            let is_separating = |(at, column): (usize, &[f64])| {
                chances.get(at).is_none_or(|&own| own > 0.9)
                    && ratio(column, &best.precisions, &revised.precisions) < SEPARATING
            };
            let growth = mean(&revised.precisions) / mean(&best.precisions) - 1.0;
            history.add(growth, !is_additive && table.chunks(rows).enumerate().any(is_separating));
            let is_steady = history.is_settled(used.distance(&revised, &left_out));
            best = best.towards(&revised, history.share());
            let precisions = if has_labels {
                best.firm_precisions(self.observations, &left_out)
            } else {
                best.precisions.clone()
            };
            let is_alike = are_alike(&table, &used.precisions, &precisions);
            let is_settled = is_steady && (is_alike || history.reversals() > 0.0);
            if !is_rough && (is_settled || sample.stop != Stop::Converged)
                || sample.stop == Stop::Interrupted
            {
                let share = |column| ratio(column, &used.precisions, &best.precisions);
                let shares: Vec<f64> = table.par_chunks(rows).map(share).collect();
                drop(table);
                let slack = best.doubt_of_scale(&left_out) - used.doubt_of_scale(&left_out);
                let posterior = self.summarise(&sample, sample.stop, Some(left_out))?;
                return Ok(posterior.loosened(&shares, slack));
            } else if limit.map_or(history.rounds == MOST_ROUNDS, |limit| self.done >= limit) {
                return self.summarise(&sample, Stop::IterationLimit, None);
            }
            is_rough = !is_steady;
            if is_alike && !is_cheap {
                let kept = scaled(&used.precisions, mean(&precisions) / mean(&used.precisions));
                used = used.imitating(&best, kept, &left_out);
                target.observe(&used.targets, mean(&precisions).recip());
            } else {
                used = used.imitating(&best, precisions, &left_out);
                drop(target);
                target = self.target_of(table.clone(), &used, None);
            }
        }
    }

    /// The posterior of the `sites`, on a `table` whose last columns are the fixed ones. The variance of
    /// the `background` may be known.
    pub fn target_of(&self, table: Vec<f64>, sites: &Sites, background: Option<f64>) -> Target {
        let (free, precision) = (
            table.len() / sites.targets.len() - self.matrix.units.fixed(),
            mean(&sites.precisions),
        );
        let (weights, noise) =
            (scaled(&sites.precisions, precision.recip()), Noise::Known(precision.recip()));
        let prior = self.hyperprior(precision).with_background(background);
        Target::new(Regression::new(table, free, Some(&weights), &sites.targets, noise), prior)
    }

    fn sites(&mut self, cavities: &Beliefs) -> Sites {
        if let Some(channel) = self.channel.learner() {
            channel.learn(self.observations, cavities.message());
        }
        Sites::new(self.channel.get(), self.observations, cavities)
    }
}

/// A column's precision under the `new` ones of the rows, over that under the `old`.
fn ratio(column: &[f64], old: &[f64], new: &[f64]) -> f64 {
    let squares = weighted_squares(column, [old, new]);
    // The intercept takes up the weighted mean of any other column.
    let is_constant = column.iter().all(|&entry| entry == column[0]);
    let level = |weights: &[f64]| {
        dot(column, weights).powi(2) / sum_over(weights.len(), |row| weights[row])
    };
    let [old, new] = [(squares[0], old), (squares[1], new)].map(|(square, weights)| {
        if is_constant { square } else { (square - level(weights)).max(1e-12 * square) }
    });
    new / old
}

/// Whether the `new` precisions are nearly in proportion to the `old`, for the rows at large and for
/// each column of the `table`.
fn are_alike(table: &[f64], old: &[f64], new: &[f64]) -> bool {
    let growth = mean(new) / mean(old);
    let scatter = sum_over(old.len(), |row| (new[row] / growth - old[row]).powi(2) / old[row]);
    let is_kept = |column: &[f64]| COLUMN_RATIOS.contains(&(ratio(column, old, new) / growth));
    scatter < ROW_SCATTER.powi(2) * old.iter().sum::<f64>()
        && table.par_chunks(old.len()).all(is_kept)
}
