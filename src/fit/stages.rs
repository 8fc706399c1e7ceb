//! The runs of a solver that make up one fit.
//!
//! Independent columns go to GAMP. Any others start with a Gaussian prior, whose posterior has one
//! mode. That is the start for the spike and slabs, and the answer if those do not converge.

use std::cell::OnceCell;
use std::ops::ControlFlow;

use super::checks::looks_independent;
use super::cost::{self, has_few_rows};
use super::engines::Engines;
use super::flexible::Flexible;
use super::parts::{Parts, PriorPart};
use super::saturation::curvature_shares;
use super::standardised::Standardised;
use crate::operator::Operator;
use crate::solver::{Method, Observer, Progress, Solution, Solver, Start, Stop};
use crate::{Message, Result};

/// The iterations after which a run makes way for the next, unless its residual is this near. It
/// may then have half of those that are left.
const PATIENCE: usize = 250;
const NEAR: f64 = 1e-2;

/// The tolerance of a run that only gives the next its start.
const ROUGH: f64 = 1e-3;

/// The leave-one-out log-evidence of a sparse fit to few rows can be too high by this much.
const MARGIN: f64 = 4.0;

/// The most rough runs of GAMP after the first.
const REVISIONS: usize = 8;

/// A solution, with the parts that it ended on.
pub(super) struct Outcome<'a> {
    pub parts: Parts<'a>,
    pub solution: Solution,
}

/// What a run is for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Start,
    Attempt,
    LastResort,
}

struct Stages<'a> {
    engines: Engines<'a>,
    observations: &'a [f64],
    solver: &'a Solver,
    observer: Observer<'a>,
    /// The iterations so far, and why there can be no more.
    done: usize,
    end: Option<Stop>,
}

pub(super) fn solve<'p>(
    matrix: &Standardised<'_>,
    observations: &[f64],
    parts: Parts<'p>,
    solver: &Solver,
    observer: Observer<'_>,
) -> Result<Outcome<'p>> {
    let table = OnceCell::new();
    let engines = Engines::new(matrix, &table);
    let mut stages = Stages { engines, observations, solver, observer, done: 0, end: None };
    let mut outcome = match solver.method {
        Method::Automatic => stages.choose(parts)?,
        method => stages.climb(&[method], &[method], parts)?,
    };
    outcome.solution.iterations = stages.done;
    Ok(outcome)
}

impl Stages<'_> {
    fn choose<'p>(&mut self, parts: Parts<'p>) -> Result<Outcome<'p>> {
        use Method::{Propagation, Vamp};
        let matrix = self.engines.matrix;
        let shape = matrix.shape();
        let is_gaussian = parts.model().channel.gaussian_noise().is_some();
        let cost = if cost::can_copy(matrix.raw()) {
            cost::of_iteration(shape, is_gaussian)
        } else {
            f64::INFINITY
        };
        if cost <= cost::CHEAP {
            // Expectation propagation understates the leverage of a coefficient that is in doubt.
            // Where the rows are few, it would then learn too little noise.
            return if is_gaussian && has_few_rows(shape) {
                self.climb(&[Vamp, Propagation], &[Vamp], parts)
            } else {
                self.climb(&[Propagation, Vamp], &[Propagation, Vamp], parts)
            };
        }
        if looks_independent(matrix, &self.engines.profile) {
            let outcome = self.run_independent(&parts)?;
            if self.is_final(&outcome) {
                return self.enrich(outcome);
            }
        }
        let methods: &[Method] =
            if cost <= cost::AFFORDABLE { &[Vamp, Propagation] } else { &[Vamp] };
        self.climb(methods, &[Vamp], parts)
    }

    /// From the Gaussian prior to the spike and slabs, and back if need be. Each has its methods.
    fn climb<'p>(
        &mut self,
        plain: &[Method],
        spiked: &[Method],
        parts: Parts<'p>,
    ) -> Result<Outcome<'p>> {
        let Some(prior) = parts.learned_prior() else {
            return self.try_each(plain, &parts, None, Purpose::LastResort);
        };
        let is_determined = plain[0] == Method::Propagation
            && parts.model().channel.gaussian_noise().is_some()
            && !has_few_rows(self.engines.matrix.shape());
        let prior = PriorPart::Learned(if is_determined { prior.vague()? } else { prior.clone() });
        let mut ridge = self.try_each(plain, &Parts { prior, ..parts }, None, Purpose::Start)?;
        let start = Some(&ridge.solution).filter(|solution| solution.converged());
        let parts = if start.is_some() { &ridge.parts } else { &parts };
        if self.end.is_none() {
            let outcome = self.try_each(spiked, &parts.with_spike()?, start, Purpose::Attempt)?;
            let is_worse = start.is_some() && self.is_no_better(&outcome, &ridge);
            if self.end.is_some() || self.is_final(&outcome) && !is_worse {
                return self.enrich(outcome);
            }
        }
        if let Some(stop) = self.end {
            ridge.solution.stop = stop;
            return Ok(ridge);
        }
        let first = plain.iter().position(|&method| method == ridge.solution.method).unwrap_or(0);
        self.try_each(&plain[first..], parts, start, Purpose::LastResort)
    }

    /// Whether labels that are too few to settle the prior gain nothing from its spike.
    fn is_no_better(&self, spiked: &Outcome<'_>, ridge: &Outcome<'_>) -> bool {
        let merit = |Outcome { parts, solution }: &Outcome<'_>| -> f64 {
            let (channel, rows) = (parts.model().channel, &solution.projections);
            let each = self.observations.iter().zip(&rows.mean).zip(&rows.variance);
            each.map(|((&y, &mean), &variance)| channel.score(y, mean, variance).ln_evidence).sum()
        };
        has_few_rows(self.engines.matrix.shape())
            && ridge.parts.model().channel.gaussian_noise().is_none()
            && merit(spiked) < merit(ridge) + MARGIN
    }

    /// Adds slabs to the prior for as long as the evidence calls for them and the solver converges.
    fn enrich<'p>(&mut self, mut outcome: Outcome<'p>) -> Result<Outcome<'p>> {
        while let Some(parts) = self.revised(&outcome, Flexible::with_another_slab) {
            let start = &outcome.solution;
            let next = self.run(start.method, parts, Some(start), Purpose::Attempt)?;
            let has_merged = next.parts.learned_prior().is_some_and(Flexible::has_merged_slabs);
            if !next.solution.converged() || has_merged {
                break;
            }
            outcome = next;
        }
        Ok(outcome)
    }

    /// Rough runs of GAMP, between which the prior and the columns' scales are revised, then a last.
    fn run_independent<'p>(&mut self, parts: &Parts<'p>) -> Result<Outcome<'p>> {
        let mut outcome = self.run(Method::Gamp, parts.with_spike()?, None, Purpose::Start)?;
        let mut revisions = 0..REVISIONS;
        while outcome.solution.converged() {
            if let Some(stop) = self.end {
                outcome.solution.stop = stop;
                break;
            }
            let (channel, rows) = (outcome.parts.model().channel, &outcome.solution.projections);
            let is_rescaled =
                curvature_shares(self.engines.matrix, channel, self.observations, rows)
                    .is_some_and(|shares| self.engines.rescale_columns(&shares));
            let leap = self.revised(&outcome, Flexible::after_leap);
            let start = Some(&outcome.solution);
            if revisions.next().is_none() || leap.is_none() && !is_rescaled {
                return self.run(Method::Gamp, outcome.parts, start, Purpose::Attempt);
            }
            outcome =
                self.run(Method::Gamp, leap.unwrap_or(outcome.parts), start, Purpose::Start)?;
        }
        Ok(outcome)
    }

    /// The parts after a learned prior's `revision`, if there is one and it can still be run.
    fn revised<'p>(
        &self,
        Outcome { parts, solution }: &Outcome<'p>,
        revision: fn(&Flexible, Message<'_>) -> Option<Flexible>,
    ) -> Option<Parts<'p>> {
        let evidence = solution.evidence.message().slice(0..self.engines.matrix.units.kept.len());
        let prior = revision(parts.learned_prior().filter(|_| self.end.is_none())?, evidence)?;
        Some(Parts { prior: PriorPart::Learned(prior), ..*parts })
    }

    /// Tries each of the `methods` until one converges.
    fn try_each<'p>(
        &mut self,
        methods: &[Method],
        parts: &Parts<'p>,
        start: Option<&Solution>,
        purpose: Purpose,
    ) -> Result<Outcome<'p>> {
        let has_next = methods.len() > 1;
        let own =
            if has_next && purpose == Purpose::LastResort { Purpose::Attempt } else { purpose };
        let outcome = self.run(methods[0], parts.clone(), start, own)?;
        if self.is_final(&outcome) || !has_next {
            return Ok(outcome);
        }
        self.try_each(&methods[1..], parts, start, purpose)
    }

    /// A tolerance of zero cannot be met, so falling short of it is no failure.
    fn is_final(&self, outcome: &Outcome<'_>) -> bool {
        outcome.solution.converged() || self.end.is_some() || self.solver.tolerance == 0.0
    }

    fn run<'p>(
        &mut self,
        method: Method,
        mut parts: Parts<'p>,
        start: Option<&Solution>,
        purpose: Purpose,
    ) -> Result<Outcome<'p>> {
        let problem =
            self.engines.problem(method, |matrix| parts.learning(matrix, self.observations))?;
        let (done, mut solver) = (self.done, self.solver.clone().with_method(method));
        solver.start = start.map(Start::resuming);
        solver.max_iterations -= done;
        if purpose != Purpose::LastResort {
            solver.max_iterations =
                solver.max_iterations.min(PATIENCE.max(solver.max_iterations / 2));
        }
        if purpose == Purpose::Start {
            solver.tolerance = solver.tolerance.max(ROUGH);
        }
        let (observer, end) = (&mut *self.observer, &mut self.end);
        let mut solution = solver.solve_observed(&problem, |&progress| {
            let wish = observer(&Progress { iteration: done + progress.iteration, ..progress });
            *end = wish.is_break().then_some(Stop::Interrupted);
            let is_lost = progress.iteration >= PATIENCE && progress.residual > NEAR;
            if is_lost && purpose != Purpose::LastResort { ControlFlow::Break(()) } else { wish }
        })?;
        drop(problem);
        self.done += solution.iterations;
        if solution.stop == Stop::Interrupted {
            solution.stop = self.end.unwrap_or(Stop::IterationLimit);
        }
        if self.done == self.solver.max_iterations {
            self.end = self.end.or(Some(Stop::IterationLimit));
        }
        Ok(Outcome { parts, solution })
    }
}
