//! The runs of a solver that make up one fit.
//!
//! Independent columns go to GAMP. Any others start with a Gaussian prior, whose posterior has one
//! mode. That is the start for the spike and slabs, and the answer if those do not converge.

use super::checks::looks_independent;
use super::cost;
use super::parts::{Parts, PriorPart};
use super::standardised::Standardised;
use crate::operator::Operator;
use crate::solver::profile::Profile;
use crate::solver::propagation::Table;
use crate::solver::{
    LinearStep, Method, Observer, Progress, Solution, Solver, Start, Stop, linear,
};
use crate::{Error, Result};

/// Expectation propagation is chosen while an iteration costs less than this.
const PROPAGATION_COST: f64 = 3e8;

/// The iterations after which GAMP, and the spike and slabs, make way for the next stage.
const GAMP_ITERATIONS: usize = 300;
const SPIKE_ITERATIONS: usize = 600;

/// The tolerance of a run that only gives the next its start.
const ROUGH: f64 = 1e-3;

/// A solution, with the parts that it ended on.
pub(super) struct Outcome<'a> {
    pub parts: Parts<'a>,
    pub solution: Solution,
}

/// A method, with what all of its runs share.
#[derive(Clone, Copy)]
enum Engine<'a> {
    Gamp(&'a Profile),
    Vamp(&'a dyn Operator, &'a dyn LinearStep),
    Propagation(&'a Table),
}

pub(super) struct Stages<'a> {
    pub matrix: &'a Standardised<'a>,
    pub observations: &'a [f64],
    pub solver: &'a Solver,
    pub observer: Observer<'a>,
    /// The iterations so far.
    pub done: usize,
}

impl Stages<'_> {
    pub fn solve<'p>(mut self, parts: Parts<'p>) -> Result<Outcome<'p>> {
        let (matrix, profile) = (self.matrix, self.matrix.units.profile());
        let is_gaussian = parts.model().channel.gaussian_noise().is_some();
        let is_small = cost::can_copy(matrix.raw())
            && cost::of_iteration(matrix.shape(), is_gaussian) <= PROPAGATION_COST;
        let method = match self.solver.method {
            Method::Automatic if is_small => Method::Propagation,
            Method::Automatic => {
                if looks_independent(matrix, &profile) {
                    let (engine, spiked) = (Engine::Gamp(&profile), parts.with_spike()?);
                    let outcome = self.run(engine, spiked, None, GAMP_ITERATIONS, 0.0)?;
                    if self.is_last(&outcome) {
                        return Ok(outcome);
                    }
                }
                Method::Vamp
            }
            method => method,
        };
        match method {
            Method::Gamp => self.climb(Engine::Gamp(&profile), parts),
            Method::Propagation => self.climb(Engine::Propagation(&Table::new(matrix)?), parts),
            Method::Vamp => {
                // A stored matrix factorises many times faster than its products would.
                let copy = matrix.raw().stored().and_then(|_| Table::new(matrix).ok());
                let matrix = copy.as_ref().map_or(matrix as &dyn Operator, Table::matrix);
                self.climb(Engine::Vamp(matrix, &*linear::choose(matrix)?), parts)
            }
            _ => Err(Error::Unsupported {
                reason: "coordinate descent and Newton's method need a loss and a penalty",
            }),
        }
    }

    /// From the Gaussian prior to the spike and slabs, and back if need be.
    fn climb<'p>(&mut self, engine: Engine<'_>, parts: Parts<'p>) -> Result<Outcome<'p>> {
        if matches!(parts.prior, PriorPart::Given(_)) {
            return self.run(engine, parts, None, usize::MAX, 0.0);
        }
        let ridge = self.run(engine, parts, None, SPIKE_ITERATIONS, ROUGH)?;
        if self.must_end(&ridge) {
            let stop = Some(ridge.solution.stop).filter(|&stop| stop != Stop::Converged);
            let mut ridge = ridge;
            ridge.solution.stop = stop.unwrap_or(Stop::IterationLimit);
            return Ok(ridge);
        }
        let start = Some(&ridge.solution);
        let spiked = self.run(engine, ridge.parts.with_spike()?, start, SPIKE_ITERATIONS, 0.0)?;
        if self.is_last(&spiked) {
            return Ok(spiked);
        }
        self.run(engine, ridge.parts, start, usize::MAX, 0.0)
    }

    fn must_end(&self, outcome: &Outcome<'_>) -> bool {
        outcome.solution.stop == Stop::Interrupted || self.done >= self.solver.max_iterations
    }

    /// A tolerance of zero cannot be met, so falling short of it is no failure.
    fn is_last(&self, outcome: &Outcome<'_>) -> bool {
        outcome.solution.converged() || self.must_end(outcome) || self.solver.tolerance == 0.0
    }

    fn run<'p>(
        &mut self,
        engine: Engine<'_>,
        mut parts: Parts<'p>,
        start: Option<&Solution>,
        limit: usize,
        least_tolerance: f64,
    ) -> Result<Outcome<'p>> {
        let matrix = match engine {
            Engine::Gamp(_) => self.matrix,
            Engine::Vamp(matrix, _) => matrix,
            Engine::Propagation(table) => table.matrix(),
        };
        let (mut problem, mut solver) =
            (parts.learning(matrix, self.observations)?, self.solver.clone());
        match engine {
            Engine::Gamp(profile) => {
                (solver.method, problem.profile) = (Method::Gamp, Some(profile))
            }
            Engine::Vamp(_, linear) => {
                (solver.method, problem.linear) = (Method::Vamp, Some(linear))
            }
            Engine::Propagation(table) => {
                (solver.method, problem.table) = (Method::Propagation, Some(table));
            }
        }
        solver.start = start.map(Start::resuming);
        solver.tolerance = solver.tolerance.max(least_tolerance);
        solver.max_iterations = limit.min(solver.max_iterations - self.done);
        let (done, observer) = (self.done, &mut *self.observer);
        let mut solution = solver.solve_observed(&problem, |&progress| {
            observer(&Progress { iteration: done + progress.iteration, ..progress })
        })?;
        drop(problem);
        self.done += solution.iterations;
        solution.iterations = self.done;
        Ok(Outcome { parts, solution })
    }
}
