//! Parallel tempering: copies of a system under ever flatter powers of its likelihood, which trade
//! states and so carry each other between modes.

use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::{SmallSystem, State, Visits};
use crate::numeric::vector::{add_scaled, squared_norm};
use crate::random::{Generator, stream};
use crate::sampler::run::{CHAINS, FIT_ERROR};
use crate::sampler::tally::Spread;
use crate::sampler::{Budget, accepts};
use crate::solver::{Observer, Progress, Stop};

/// The sweeps from which the next rung's power is chosen.
const TRIAL_SWEEPS: usize = 24;

/// The most rungs, and the states of a ladder that one round keeps.
const RUNGS: usize = 100;
const KEPT: usize = 2000;

#[derive(Clone)]
struct Rung {
    power: f64,
    state: State,
    /// The length of a random move of the projections, which adapts ever more slowly.
    step: f64,
    steps: f64,
}

struct Ladder<'a> {
    system: &'a SmallSystem<'a>,
    rng: Generator,
    /// From the prior to the posterior.
    rungs: Vec<Rung>,
    trial: State,
    spare: Vec<f64>,
}

impl<'a> Ladder<'a> {
    /// Cools a draw from the prior. Each power is above the last by one over the log-likelihood's
    /// deviation there, at which about half of the trades succeed.
    fn new(system: &'a SmallSystem<'a>, mut rng: Generator) -> Self {
        let state = system
            .state((0..system.shape().columns).map(|_| system.prior.sample(&mut rng)).collect());
        let step = (system.prior.moments().variance * squared_norm(system.column(0))).sqrt();
        let (trial, spare) = (state.clone(), vec![0.0; 2 * system.observations.len()]);
        let rungs =
            vec![Rung { power: 0.0, state, step: step.max(system.doubt.sqrt()), steps: 0.0 }];
        let mut ladder = Self { system, rng, rungs, trial, spare };
        while let last = ladder.rungs.len() - 1
            && ladder.rungs[last].power < 1.0
        {
            let mut spread = Spread::new(1);
            for _ in 0..TRIAL_SWEEPS {
                ladder.sweep(last);
                spread.add(1.0, |_| ladder.rungs[last].state.ln_likelihood);
            }
            let next = ladder.rungs[last].power + spread.variance(0).sqrt().recip();
            let power = if last < RUNGS { next.min(1.0) } else { 1.0 };
            ladder.rungs.push(Rung { power, steps: 0.0, ..ladder.rungs[last].clone() });
        }
        ladder
    }

    /// Offers each coefficient a new draw from the prior and, unless it is on an atom, a small move.
    fn sweep(&mut self, rung: usize) {
        let (prior, atoms) = (self.system.prior, &self.system.atoms);
        let ln_density = |x: f64| prior.posterior(x, 1e-18 * prior.moments().variance).ln_evidence;
        for at in 0..self.trial.coefficients.len() {
            let drawn = prior.sample(&mut self.rng);
            self.offer(rung, at, drawn, 0.0);
            let (old, norm) =
                (self.rungs[rung].state.coefficients[at], squared_norm(self.system.column(at)));
            if norm > 0.0 && atoms.iter().all(|atom| atom.0 != old) {
                let length = self.rungs[rung].step * self.rng.sample::<f64, _>(StandardNormal);
                let new = old + length / norm.sqrt();
                let has_moved = self.offer(rung, at, new, ln_density(new) - ln_density(old));
                let Rung { step, steps, .. } = &mut self.rungs[rung];
                *steps += 1.0;
                *step *= ((f64::from(has_moved) - 0.44) / steps.sqrt()).exp();
            }
        }
    }

    /// Metropolis's step to a new `value`, for which the prior and the proposal have this ratio.
    fn offer(&mut self, rung: usize, at: usize, value: f64, ln_ratio: f64) -> bool {
        let (Rung { power, state, .. }, trial) = (&mut self.rungs[rung], &mut self.trial);
        if value == state.coefficients[at] {
            return true;
        }
        trial.projections.copy_from_slice(&state.projections);
        add_scaled(&mut trial.projections, value - state.coefficients[at], self.system.column(at));
        self.system.score(trial, &mut self.spare);
        let is_taken =
            accepts(*power * (trial.ln_likelihood - state.ln_likelihood) + ln_ratio, &mut self.rng);
        if is_taken {
            trial.coefficients.copy_from_slice(&state.coefficients);
            trial.coefficients[at] = value;
            std::mem::swap(state, trial);
        }
        is_taken
    }

    /// Some of the posterior's states over so many `sweeps`.
    fn run(&mut self, sweeps: usize) -> Vec<State> {
        let mut kept = Vec::new();
        for sweep in 0..sweeps {
            (0..self.rungs.len()).for_each(|rung| self.sweep(rung));
            for pair in self.rungs[sweep % 2..].chunks_exact_mut(2) {
                let [hot, cold] = pair else { continue };
                let gain = hot.state.ln_likelihood - cold.state.ln_likelihood;
                if accepts((cold.power - hot.power) * gain, &mut self.rng) {
                    std::mem::swap(&mut hot.state, &mut cold.state);
                }
            }
            if sweep.is_multiple_of(sweeps.div_ceil(KEPT)) {
                kept.push(self.rungs[self.rungs.len() - 1].state.clone());
            }
        }
        kept
    }
}

impl SmallSystem<'_> {
    /// Doubles the length of several ladders until their later halves agree. Returns those halves,
    /// why they stopped, and their sweeps and relative Monte Carlo error.
    pub fn temper(&self, budget: Budget, observer: Observer<'_>) -> (Visits, Stop, usize, f64) {
        let ladder = |index: usize| Ladder::new(self, stream(budget.seed, index as u64));
        let mut ladders: Vec<Ladder<'_>> = (0..CHAINS).into_par_iter().map(ladder).collect();
        let [least, most] =
            budget.sweeps(40.0 * (ladders[0].rungs.len() * self.columns.len()) as f64);
        let mut done = 0;
        loop {
            let sweeps = done.clamp(1, most - done);
            let states: Vec<Vec<State>> =
                ladders.par_iter_mut().map(|own| own.run(sweeps)).collect();
            done += sweeps;
            let (mut visits, mut means) =
                (Visits::new(self.shape()), Spread::new(self.shape().columns));
            for states in &states {
                states.iter().for_each(|state| visits.add(state, 0.0));
                means.add(1.0, |at| {
                    states.iter().map(|own| own.coefficients[at]).sum::<f64>() / states.len() as f64
                });
            }
            let rounding = 1e-24 * squared_norm(&visits.mean) + f64::MIN_POSITIVE;
            let variance = visits.variances().iter().sum::<f64>() + rounding;
            let error = (means.total_variance() / (CHAINS - 1) as f64 / variance).sqrt();
            let progress =
                Progress { iteration: done, ..Progress::of_descent(&visits.mean, error) };
            let stop = match observer(&progress).is_break() {
                true => Stop::Interrupted,
                false if error <= 0.5 * FIT_ERROR && done >= (4 * least).min(most) => {
                    Stop::Converged
                }
                false if done == most => Stop::IterationLimit,
                false => continue,
            };
            return (visits, stop, done, error);
        }
    }
}
