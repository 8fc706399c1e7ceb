//! Several chains, run until they agree.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::chain::{Chain, Start};
use super::tally::{Draw, Spread, Tally};
use super::{Noise, Target, credible_sets, leave_one_out, reaches};
use crate::numeric::vector::{add_scaled, scaled};
use crate::prior::TwoNormals;
use crate::random::stream;
use crate::solver::{Beliefs, Observer, Progress, Stop};

pub(super) const CHAINS: usize = 4;

/// A chain runs in stretches, each of which makes it this much longer. The last few are kept, so
/// the first quarter of the chain is not.
const GROWTH: f64 = std::f64::consts::SQRT_2;
const KEPT_STRETCHES: usize = 4;
const DRAWS_OF_A_STRETCH: usize = 64;

/// Neighbouring sweeps of a long chain are alike, so only one in up to so many is tallied.
const MOST_THINNING: usize = 4;

/// The chains agree when the Monte Carlo error of the fitted values is this share of their posterior
/// deviation.
pub(super) const FIT_ERROR: f64 = 0.125;

/// They go on while that of any inclusion probability is above this, for one part in so many of the
/// budget.
const INCLUSION_ERROR: f64 = 0.1;
const INCLUSION_PATIENCE: usize = 8;

/// What a run may spend.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub seed: u64,
    /// The least and the most sweeps of each chain. Left open, they depend on what a sweep costs.
    pub least: Option<usize>,
    pub most: Option<usize>,
    /// The iterations that the observer has already seen.
    pub done: usize,
}

impl Budget {
    /// The same, with no more than so many `sweeps`.
    pub fn at_most(self, sweeps: usize) -> Self {
        Self { most: Some(self.most.map_or(sweeps, |most| most.min(sweeps))), ..self }
    }

    /// The least and the most sweeps, if each takes so many multiplications.
    pub(super) fn sweeps(self, cost: f64) -> [usize; 2] {
        let least = self.least.unwrap_or((1e8 / cost).clamp(90.0, 400.0) as usize);
        let most = (1e11 / cost).clamp(2000.0, 100_000.0) as usize;
        let most = self.most.unwrap_or(most.max(4 * least));
        [least.min(most), most]
    }
}

/// Where the chains start, which a run leaves where they ended.
pub(crate) struct Starts(Vec<Start>);

impl Starts {
    /// With no large effect on any of so many `columns`.
    pub fn new(columns: usize, seed: u64) -> Self {
        let start = |index: usize| Start {
            rng: stream(seed, index as u64),
            effects: vec![0.0; columns],
            is_sparse: index.is_multiple_of(2),
        };
        Self((0..CHAINS).map(start).collect())
    }
}

struct Walker<'a> {
    chain: Chain<'a>,
    stretches: VecDeque<Tally>,
}

impl Walker<'_> {
    fn open_stretch(&mut self) {
        self.stretches.truncate(KEPT_STRETCHES - 1);
        self.stretches.push_front(empty_tally(self.chain.target));
    }

    /// Runs the `sweeps`, and keeps the draws of those that are multiples of `thinning`.
    fn walk(&mut self, sweeps: std::ops::Range<usize>, thinning: usize) {
        for sweep in sweeps {
            self.chain.prepare();
            self.chain.sweep();
            if sweep.is_multiple_of(thinning.min(MOST_THINNING)) {
                self.stretches[0].add(&self.chain);
            }
            if sweep.is_multiple_of(thinning) {
                self.stretches[0].keep_draw(&self.chain);
            }
        }
    }
}

fn empty_tally(target: &Target) -> Tally {
    Tally::new(target.regression.free, target.regression.directions)
}

fn merged<'t>(target: &Target, tallies: impl IntoIterator<Item = &'t Tally>) -> Tally {
    let mut sum = empty_tally(target);
    tallies.into_iter().for_each(|tally| sum.merge(tally));
    sum
}

/// The posterior, as the chains saw it.
pub(crate) struct Sample<'a> {
    target: &'a Target,
    tally: Tally,
    draws: Vec<Draw>,
    pub stop: Stop,
    /// The sweeps of each chain.
    pub sweeps: usize,
    /// The Monte Carlo error of the fitted values, over their posterior deviation.
    pub error: f64,
    inclusion_error: f64,
}

impl<'a> Sample<'a> {
    /// Runs the chains, each on its own stream of random numbers.
    pub fn draw(
        target: &'a Target,
        starts: &mut Starts,
        budget: Budget,
        observer: Observer<'_>,
    ) -> Self {
        let walker =
            |start| Walker { chain: Chain::new(target, start), stretches: VecDeque::new() };
        let mut walkers: Vec<Walker<'_>> = starts.0.par_drain(..).map(walker).collect();
        let cost = sweep_cost(target);
        let ([least, most], mut done) = (budget.sweeps(cost), 0);
        loop {
            let end = ((done as f64 * GROWTH).ceil() as usize).clamp(1, most);
            let thinning = (end - done).div_ceil(DRAWS_OF_A_STRETCH);
            walkers.par_iter_mut().with_max_len(1).for_each(|walker| {
                walker.open_stretch();
                walker.walk(done..end, thinning);
            });
            done = end;

            let mut sample = Self::pooled(target, &walkers, done);
            let estimate = sample.coefficients();
            let progress = Progress::of_descent(&estimate, sample.error);
            let wish = observer(&Progress { iteration: budget.done + done, ..progress });
            let agrees = sample.error <= FIT_ERROR && done > 4 * KEPT_STRETCHES;
            let is_precise =
                sample.inclusion_error <= INCLUSION_ERROR || done >= most / INCLUSION_PATIENCE;
            sample.stop = if wish.is_break() {
                Stop::Interrupted
            } else if agrees && done >= least && is_precise {
                Stop::Converged
            } else if done == most {
                Stop::IterationLimit
            } else {
                continue;
            };
            for Walker { chain, stretches } in walkers {
                sample.draws.extend(stretches.into_iter().flat_map(|tally| tally.draws));
                starts.0.push(chain.end());
            }
            return sample;
        }
    }

    /// The errors are measured by how far the chains differ.
    fn pooled(target: &'a Target, walkers: &[Walker<'_>], sweeps: usize) -> Self {
        let each: Vec<Tally> = walkers.iter().map(|own| merged(target, &own.stretches)).collect();
        let tally = merged(target, &each);
        let (mut fits, mut signs) =
            (Spread::new(tally.pulls.len()), Spread::new(tally.signs.len()));
        for own in &each {
            fits.add(1.0, |at| own.fit.mean[at]);
            signs.add(1.0, |at| own.signs[at] / own.sweeps());
        }
        let error = |variance: f64| (variance / (CHAINS - 1) as f64).sqrt();
        let worst = (0..tally.signs.len()).map(|at| signs.variance(at)).fold(0.0, f64::max);
        let mut sample = Self {
            target,
            tally,
            draws: Vec::new(),
            stop: Stop::Interrupted,
            sweeps,
            error: 1.0,
            inclusion_error: error(worst),
        };
        sample.error = error(fits.total_variance() / sample.fit_variance());
        sample
    }

    /// The posterior variance of the fitted values, summed over the weighted rows.
    fn fit_variance(&self) -> f64 {
        let within = self.tally.fit_variance / self.tally.sweeps();
        (self.tally.fit.total_variance() + within).max(f64::MIN_POSITIVE)
    }

    fn averaged(&self, sums: &[f64]) -> Vec<f64> {
        scaled(sums, self.tally.sweeps().recip())
    }

    /// The posterior mean of the free coefficients, and then of the fixed ones.
    pub fn coefficients(&self) -> Vec<f64> {
        let regression = &self.target.regression;
        let mut sums = regression.columns().times(&self.tally.pulls, regression.free);
        add_scaled(&mut sums, 1.0, &self.tally.effects);
        let mut coefficients = self.averaged(&sums);
        coefficients.extend(regression.fixed_coefficients(&coefficients, &self.tally.fit.mean));
        coefficients
    }

    /// The posterior variance of each free coefficient.
    pub fn variances(&self) -> Vec<f64> {
        let within = self.averaged(&self.tally.variances);
        within.iter().enumerate().map(|(at, own)| own + self.tally.means.variance(at)).collect()
    }

    /// The ends of each free coefficient's 95% interval, in deviations from its mean.
    pub fn reaches(&self) -> Vec<[f64; 2]> {
        let (parts, variances) = (self.averaged(&self.tally.large_parts), self.variances());
        let each = |at: usize| {
            reaches(
                self.tally.means.mean[at],
                variances[at],
                [0, 1, 2].map(|own| parts[3 * at + own]),
            )
        };
        (0..variances.len()).into_par_iter().with_min_len(256).map(each).collect()
    }

    pub fn inclusion_probabilities(&self) -> Vec<f64> {
        self.averaged(&self.tally.signs).iter().map(|sign| sign.abs().min(1.0)).collect()
    }

    /// The variance of the normal prior that stands in for each free coefficient's.
    pub fn powers(&self) -> Vec<f64> {
        self.averaged(&self.tally.powers)
    }

    /// The posterior mean of the Gaussian noise's variance.
    pub fn noise(&self) -> f64 {
        self.tally.noise / self.tally.sweeps()
    }

    /// The prior that the draws have on average.
    pub fn prior(&self) -> TwoNormals {
        let Tally { background, large, large_squares, .. } = self.tally;
        let (sweeps, columns) = (self.tally.sweeps(), self.target.prior.columns.max(1) as f64);
        let slab = large_squares / large.max(1.0);
        TwoNormals { background: background / sweeps, slab, share: large / sweeps / columns }
    }

    /// Sets of correlated columns, each of which holds a large effect in 95% of the draws.
    pub fn credible_sets(&self) -> Vec<Vec<usize>> {
        credible_sets::find(&self.target.regression, &self.draws)
    }

    /// What the other rows say of each row's projection.
    pub fn leave_one_out(&self, is_rough: bool) -> Beliefs {
        leave_one_out::beliefs(self.target, &self.draws, is_rough)
    }
}

/// Roughly the multiplications that take as long as a sweep of one chain.
fn sweep_cost(target: &Target) -> f64 {
    let regression = &target.regression;
    let length = regression.directions as f64;
    let rows =
        if matches!(regression.noise, Noise::Logistic) { regression.targets.len() } else { 0 };
    1e5 + regression.free as f64 * (3.0 * length + 600.0) + rows as f64 * (10.0 * length + 1000.0)
}
