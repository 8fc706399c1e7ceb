//! Message passing, in which whatever was not given is learned by expectation-maximisation.

use rayon::prelude::*;

use super::job::Job;
use super::posterior::{Errors, Posterior};
use crate::denoiser::{Denoiser, Learner, PriorDenoiser, PriorLearner};
use crate::linear::Table;
use crate::operator::Operator;
use crate::prior::{Learn, Prior, TwoNormals};
use crate::sampler::{SURE, reaches};
use crate::solver::{Method, Problem, Progress, Solution, plan};
use crate::{Message, Moments, Result};

/// A fixed column's prior gives the projections this many times their likely power.
const WIDE: f64 = 1e4;

/// The share of large effects from which learning starts.
const FIRST_SHARE: f64 = 0.3;

/// The rows of a column are unlike the others if they have less than this share of their precision.
const UNEVEN: f64 = 0.5;

/// GAMP and expectation propagation make way for the plan's second method after so many iterations.
const PATIENCE: usize = 400;

/// A prior other than the default.
pub(super) enum PriorPart<'a> {
    Given(&'a dyn Prior),
    Learned(&'a mut dyn Learn),
}

impl PriorPart<'_> {
    pub fn get(&self) -> &dyn Prior {
        match self {
            Self::Given(prior) => *prior,
            Self::Learned(prior) => &**prior,
        }
    }
}

impl Job<'_> {
    pub fn under(&mut self, mut prior: PriorPart<'_>) -> Result<Posterior> {
        self.follow_plan(false, |job, method| {
            let solution = job.pass(method, &mut prior)?;
            job.assess_solution(&solution, job.matrix, &job.matrix.units.profile(), prior.get())
        })
    }

    pub fn pass_under_default_prior(&mut self, method: Method) -> Result<Posterior> {
        let units = &self.matrix.units;
        let variance = self.power / units.row_power();
        let mut prior = TwoNormals {
            background: 0.1 * variance,
            slab: 0.9 * variance / FIRST_SHARE,
            share: FIRST_SHARE,
        };
        let solution = self.pass(method, &mut PriorPart::Learned(&mut prior))?;
        let mut posterior = Posterior { prior: Some(prior), ..self.estimate_of(&solution) };
        let evidence = &solution.evidence;
        let shares = self
            .weights(&solution.projections)
            .filter(|_| method != Method::Propagation)
            .map(|own| own.1);
        let is_uneven = |(at, share): (usize, &f64)| {
            *share < UNEVEN
                && prior.marginal(evidence.mean[at], evidence.variance[at]).sign.abs() > SURE
        };
        posterior.is_uneven = shares.iter().flatten().enumerate().any(is_uneven);
        if solution.converged() && !self.settings.omits_errors {
            let each = |at: usize| {
                let own = prior.marginal(evidence.mean[at], evidence.variance[at]);
                (own.sign.abs(), reaches(own.mean, own.variance, own.large))
            };
            let (inclusions, reaches) =
                (0..units.free).into_par_iter().with_min_len(256).map(each).unzip();
            let errors = Errors { reaches, ..Errors::of_solution(&solution, units, inclusions) };
            posterior.errors = self.screen(&solution, prior, errors)?;
            if let (Ok(errors), Some(shares)) = (&mut posterior.errors, &shares) {
                errors.weaken(shares, &solution.estimate);
            }
            posterior.left_out = Some(solution.projections);
        }
        Ok(posterior)
    }

    /// Runs one method, and leaves what it learned in the `prior` and the channel.
    fn pass(&mut self, method: Method, prior: &mut PriorPart<'_>) -> Result<Solution> {
        let (raw, profile) = (self.matrix.raw(), self.matrix.units.profile());
        // A stored matrix factorises many times faster than its products would.
        let is_copied = method == Method::Propagation
            || method == Method::Vamp && raw.stored().is_some() && plan::can_factorise(raw);
        let table = is_copied.then(|| self.matrix.copy()).transpose()?;
        let input: Box<dyn Denoiser> = match prior {
            PriorPart::Given(prior) => Box::new(PriorDenoiser::new(*prior)),
            PriorPart::Learned(prior) => Box::new(PriorLearner::new(&mut **prior)),
        };
        let input = self.with_fixed(input);
        let (y, mut solver) = (self.observations, self.settings.solver.clone().with_method(method));
        let output = self.channel.denoiser(y)?;
        let mut problem = Problem::unchecked(
            table.as_ref().map_or(self.matrix as &dyn Operator, Table::matrix),
            input,
            output,
        );
        problem.has_intercept = self.matrix.units.has_intercept();
        (problem.profile, problem.table) = (Some(&profile), table.as_ref());

        let (done, observer) = (self.done, &mut *self.observer);
        let has_second = self.settings.solver.method == Method::Automatic
            && method != Method::Vamp
            && solver.tolerance > 0.0;
        let patience = if has_second { PATIENCE } else { solver.max_iterations };
        solver.max_iterations = solver.limit.map_or(patience, |limit| patience.min(limit - done));
        solver.start = None;
        let solution = solver.solve_observed(&problem, |&progress| {
            observer(&Progress { iteration: done + progress.iteration, ..progress })
        })?;
        self.done += solution.iterations;
        Ok(solution)
    }

    /// Extends the denoiser of the free columns to the fixed ones.
    pub fn with_fixed<'d>(&self, free: Box<dyn Denoiser + 'd>) -> Box<dyn Denoiser + 'd> {
        let units = &self.matrix.units;
        let variances: Vec<f64> =
            units.squares[units.free..].iter().map(|square| WIDE * self.power / square).collect();
        if variances.is_empty() {
            free
        } else {
            Box::new(WithFixed { free, count: units.free, variances })
        }
    }
}

/// The denoiser of `count` free unknowns, followed by some with wide Gaussian priors.
struct WithFixed<'a> {
    free: Box<dyn Denoiser + 'a>,
    count: usize,
    variances: Vec<f64>,
}

impl Denoiser for WithFixed<'_> {
    fn denoise(&self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        let own = mean.len().min(self.count.saturating_sub(first));
        self.free.denoise(first, message.slice(0..own), &mut mean[..own], &mut variance[..own]);
        for at in own..mean.len() {
            let (prior, noise) = (self.variances[first + at - self.count], message.variance.at(at));
            let trust = prior / (prior + noise);
            (mean[at], variance[at]) = (trust * message.mean[at], trust * noise);
        }
    }

    fn start(&self) -> Moments {
        self.free.start()
    }

    fn learner(&self) -> Option<&dyn Learner> {
        self.free.learner().map(|_| self as &dyn Learner)
    }
}

impl Learner for WithFixed<'_> {
    fn learn(&self, message: Message<'_>) -> f64 {
        self.free.learner().map_or(0.0, |own| own.learn(message.slice(0..self.count)))
    }
}
