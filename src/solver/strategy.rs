//! The choice of method and of start, and the fall back from GAMP to VAMP.

use std::ops::ControlFlow;

use super::driver::{Observer, Plan, Step, drive};
use super::gamp::Gamp;
use super::pattern::has_pattern;
use super::profile::Profile;
use super::propagation::Propagation;
use super::spectral::Spectral;
use super::vamp::{self, Vamp};
use super::{LinearStep, Method, Problem, Solution, Solver, Start, Stop};
use crate::linear::{self, Table};
use crate::{Error, Result};

/// Left to choose, GAMP hands over to VAMP when it needs a damping factor below this share of its
/// first, or has run for this many iterations.
const GAMP_LEAST_DAMPING: f64 = 0.3;
const GAMP_ITERATIONS: usize = 600;

/// How far the spread of a spectrum may be from that of independent entries, for GAMP to go first.
pub(super) const SPREAD_FOR_GAMP: f64 = 0.15;

/// Below this share of its first damping factor, any method gives up.
const LEAST_DAMPING: f64 = 0.005;

pub(super) struct Run<'a> {
    pub problem: &'a Problem<'a>,
    pub solver: &'a Solver,
    pub observer: Observer<'a>,
    /// The iterations so far.
    pub done: usize,
}

/// The method that goes first.
pub(super) enum Opening {
    Gamp(Profile),
    Vamp,
    Propagation,
}

impl Opening {
    pub fn of(problem: &Problem<'_>, solver: &Solver) -> Result<Self> {
        let operator = problem.matrix;
        let is_prepared = problem.linear.is_some() || operator.common_singular_value().is_some();
        match solver.method {
            Method::CoordinateDescent | Method::QuasiNewton | Method::Admm | Method::Newton => {
                let reason =
                    "coordinate descent, quasi-Newton and Newton need a loss and a penalty";
                Err(Error::Unsupported { reason })
            }
            Method::Sampling | Method::Enumeration => {
                Err(Error::Unsupported { reason: "only a fit to data samples or enumerates" })
            }
            Method::Propagation => Ok(Self::Propagation),
            Method::Vamp => Ok(Self::Vamp),
            Method::Automatic if is_prepared => Ok(Self::Vamp),
            method => {
                let profile = problem.profile.cloned().map_or_else(|| Profile::of(operator), Ok)?;
                let is_correlated = method == Method::Automatic
                    && profile.unusual_spread(operator, SPREAD_FOR_GAMP).is_some();
                if is_correlated {
                    return Ok(Self::Vamp);
                }
                Ok(Self::Gamp(Profile { has_pattern: has_pattern(operator, &profile), ..profile }))
            }
        }
    }
}

impl Run<'_> {
    pub fn solve(mut self) -> Result<Solution> {
        match Opening::of(self.problem, self.solver)? {
            Opening::Propagation => self.propagate(),
            Opening::Vamp => self.vamp(None, None),
            Opening::Gamp(profile) => match self.gamp(&profile) {
                ControlFlow::Break(solution) => Ok(solution),
                ControlFlow::Continue(attempt) => self.vamp(None, Some(attempt)),
            },
        }
    }

    /// Runs GAMP, and says whether VAMP should go on from there.
    pub fn gamp(&mut self, profile: &Profile) -> ControlFlow<Solution, Solution> {
        let solver = self.solver;
        let problem = self.problem;
        let gamp = |start| Gamp::new(problem, profile, start);
        // A tolerance of zero cannot be met, so falling short of it is no failure.
        let can_hand_over = solver.method == Method::Automatic && solver.tolerance > 0.0;
        let least_damping = if can_hand_over { GAMP_LEAST_DAMPING } else { LEAST_DAMPING };
        // A solution takes long to spread along a band, and VAMP cannot spread it at all.
        let patience =
            if can_hand_over && !profile.has_pattern { GAMP_ITERATIONS } else { usize::MAX };
        let limit = solver.max_iterations.min(patience);
        let first = self.run_from_start(gamp, Some(profile), limit, least_damping);
        if !can_hand_over
            || matches!(first.stop, Stop::Converged | Stop::Contradiction | Stop::Interrupted)
            || self.done == solver.max_iterations
        {
            return ControlFlow::Break(first);
        }
        ControlFlow::Continue(first)
    }

    /// Runs VAMP, with the problem's own linear step or else a `shared` one. GAMP's `attempt` stands
    /// if it was better.
    pub fn vamp(
        &mut self,
        shared: Option<&dyn LinearStep>,
        attempt: Option<Solution>,
    ) -> Result<Solution> {
        let (problem, oracle) = (self.problem, self.solver.oracle);
        let chosen;
        let linear = match problem.linear.or(shared) {
            Some(linear) => linear,
            None => {
                chosen = linear::choose(problem.matrix)?;
                &*chosen
            }
        };
        let row_power = vamp::row_power(problem, linear)?;
        let plain = Profile::plain(row_power / problem.matrix.shape().columns as f64);
        let profile = problem.output.gaussian().is_none().then_some(&plain);
        let limit = self.solver.max_iterations - self.done;
        let step = |start| Vamp::new(problem, linear, row_power, start, oracle);
        let second = self.run_from_start(step, profile, limit, LEAST_DAMPING);
        let is_worse = |first: &Solution| second.converged() || second.noise < first.noise;
        let best = attempt.filter(|first| !is_worse(first)).unwrap_or(second);
        Ok(Solution { iterations: self.done, ..best })
    }

    fn propagate(&mut self) -> Result<Solution> {
        let problem = self.problem;
        let copied;
        let table = match problem.table {
            Some(table) => table,
            None => {
                copied = Table::new(problem.matrix)?;
                &copied
            }
        };
        let plain = Profile::plain(table.row_power / problem.matrix.shape().columns as f64);
        Ok(self.run_from_start(
            |start| Propagation::new(problem, table, start),
            problem.output.gaussian().is_none().then_some(&plain),
            self.solver.max_iterations,
            LEAST_DAMPING,
        ))
    }

    /// Runs from the user's start, or the prior, or a spectral estimate if the problem is symmetric
    /// and there is a `profile`.
    fn run_from_start<S: Step>(
        &mut self,
        step: impl Fn(Start) -> S,
        profile: Option<&Profile>,
        limit: usize,
        least_damping: f64,
    ) -> Solution {
        let (problem, solver, prior) = (self.problem, self.solver, self.problem.input.start());
        let mut run = |start, first_damping: f64, max_iterations| {
            let plan = Plan {
                damping: solver.damping,
                tolerance: solver.tolerance,
                exact_tolerance: 1e-4 * solver.tolerance,
                first_damping,
                least_damping: least_damping * first_damping,
                max_iterations,
                done: self.done,
                start_power: prior.power(),
            };
            let solution = drive(step(start), plan, self.observer);
            self.done += solution.iterations;
            solution
        };
        if let Some(start) = &solver.start {
            return run(start.clone(), 1.0, limit);
        }
        match profile.and_then(|profile| Spectral::of(problem, profile)) {
            Some(spectral) => spectral.solve(limit, run),
            None => run(
                Start::guess(vec![prior.mean; problem.matrix.shape().columns], prior.variance),
                1.0,
                limit,
            ),
        }
    }
}
