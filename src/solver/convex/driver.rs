//! The loop that the methods share: it runs them in turn, certifies their steps and keeps the best.

use std::sync::OnceLock;

use super::Objective;
use super::certificate::{Certificate, Certifier};
use super::copies::Copies;
use super::design::Design;
use super::methods::{
    Descent, DualAscent, Minimise, Newton, Passing, QuasiNewton, Splitting, Step,
};
use super::setting::{Certified, Setting};
use super::start::{first_best, first_iterate, terms};
use super::tally::Tally;
use super::task::Task;
use super::working_set::WorkingSet;
use crate::operator::Operator;
use crate::solver::plan::{self, Choice, Facts};
use crate::solver::{LinearStep, Method, Observer, Solution, Solver, Start, Stop, with_threads};
use crate::{Error, Result};

/// Rounding leaves no more of a gap than this to resolve.
const FINEST_GAP: f64 = 1e-12;

pub(super) struct Driver<'a> {
    objective: &'a Objective<'a>,
    pub setting: Setting<'a>,
    /// The best iterate so far, and the method that found it.
    pub best: Certified,
    method: Method,
    /// Whether more solves will follow, which repay a costly preparation.
    pub is_path: bool,
    tally: Tally<'a>,
    passing: Passing<'a>,
    descent: Descent<'a>,
    dual: DualAscent<'a>,
    splitting: Splitting,
    quasi_newton: QuasiNewton,
    newton: Newton<'a>,
}

impl Driver<'_> {
    /// Prepares the objective, and runs `job` on it. The state borrows from this call's frame, so
    /// it cannot be returned.
    pub fn scope<T: Send>(
        solver: &Solver,
        objective: &Objective<'_>,
        linear: Option<&dyn LinearStep>,
        observer: Observer<'_>,
        job: impl FnOnce(&mut Driver<'_>) -> Result<T> + Send,
    ) -> Result<T> {
        if let Method::Propagation | Method::Sampling | Method::Enumeration = solver.method {
            let reason = "expectation propagation and sampling are for a prior and a channel";
            return Err(Error::Unsupported { reason });
        }
        let shape = objective.matrix.shape();
        solver.check(shape)?;
        with_threads(shape, || {
            let design = Design::new(objective.matrix, objective.has_intercept);
            let (rows, columns) = terms(objective, &design);

            let (free, mut copies) =
                (Vec::from_iter(columns.regulariser.free()), Copies::<f64>::new(&design));
            let has_gap = rows.has_unit()
                && rows.is_convex
                && columns.regulariser.has_dual()
                && copies.extend(&free);
            let (free_matrix, free_columns) = (copies.dense(), columns.restricted(&free));
            let on_free = Task { matrix: &free_matrix, rows: &rows, columns: &free_columns };
            let certifier =
                Certifier { has_gap, free: (has_gap && !free.is_empty()).then_some(on_free) };

            let (strength, tolerance) = (objective.strength, solver.tolerance);
            let setting = Setting {
                solver,
                design: &design,
                rows: &rows,
                columns,
                certifier,
                strength,
                tolerance,
            };
            let centred = OnceLock::new();
            job(&mut Driver {
                objective,
                best: first_best(&setting)?,
                setting,
                method: Method::Newton,
                is_path: false,
                tally: Tally {
                    done: 0,
                    limit: solver.max_iterations,
                    coefficients: shape.columns,
                    observer: &mut |progress| observer(progress),
                },
                passing: Passing::new(&design, linear, &centred),
                descent: Descent::new(&design),
                dual: DualAscent::new(&design, &rows),
                splitting: Splitting::default(),
                quasi_newton: QuasiNewton::default(),
                newton: Newton::new(&design),
            })
        })
    }

    /// Moves on to another strength, from the best iterate at the last.
    pub fn set_strength(&mut self, strength: f64) {
        self.tally.done = 0;
        if strength == self.setting.strength {
            return;
        }
        let Setting { design, rows, .. } = self.setting;
        let regulariser = self.objective.regulariser.at(strength, design.shape().columns);
        self.setting.columns.weaken(regulariser, self.setting.strength / strength, rows);
        self.setting.strength = strength;
        self.best.certificate.expire();
    }

    /// Starts from here instead, if the objective is lower.
    pub fn offer(&mut self, start: &Start) {
        self.renew();
        let offered = self.setting.certify(first_iterate(&self.setting, Some(start)));
        if offered.certificate.objective < self.best.certificate.objective {
            self.best = offered;
        }
    }

    /// Minimises the objective at the current strength.
    pub fn solve(&mut self) -> Result<Stop> {
        let mut stop = self.run()?;
        // A fit that leaves little of the loss needs a gap that is small beside what it leaves.
        while self.setting.solver.is_relative && stop == Stop::Converged && self.tighten() {
            stop = self.run()?;
        }
        self.renew();
        let is_done = self.setting.certifier.has_gap
            && self.best.certificate.distance() <= self.setting.solver.tolerance
            && stop != Stop::NoMinimiser;
        Ok(if is_done { Stop::Converged } else { stop })
    }

    /// Scales the tolerance to the best objective, and says whether the best is then too rough.
    fn tighten(&mut self) -> bool {
        let Setting { rows, solver, certifier, .. } = self.setting;
        if certifier.has_gap {
            let left = ((self.best.certificate.objective - rows.floor) / rows.excess).min(1.0);
            self.setting.tolerance =
                (solver.tolerance * left).max(FINEST_GAP).min(solver.tolerance);
        }
        !self.is_resolved()
    }

    /// Whether the best iterate is about as near as a relative tolerance asks.
    pub fn is_resolved(&self) -> bool {
        self.best.certificate.distance() <= 2.0 * self.setting.tolerance
    }

    fn run(&mut self) -> Result<Stop> {
        if self.setting.rows.intercept.is_infinite()
            || Newton::finds_escape(&self.setting, &self.best)
        {
            return Ok(Stop::NoMinimiser);
        }
        let has_gap = self.setting.certifier.has_gap;
        for choice in self.plan() {
            // These measure the start for themselves.
            if !matches!(choice, Choice::Descent | Choice::QuasiNewton) {
                self.renew();
            }
            let is_exact = self.best.certificate.residual == 0.0 && self.setting.task().is_convex();
            if self.is_certified() && (has_gap || is_exact) {
                return Ok(Stop::Converged);
            }
            let start = (!has_gap && choice != Choice::Newton).then(|| self.best.clone());
            if let Some(stop) = self.follow(choice)? {
                return Ok(stop);
            }
            // An iterate that has run off is a poor start, and would hide the direction in which it did.
            let estimate = &self.best.iterate.estimate;
            if let Some(start) = start.filter(|_| self.setting.may_have_run_off(estimate)) {
                self.best = start;
            }
        }
        Ok(Stop::Stalled)
    }

    /// Runs one method, and gives the reason if it does not hand over.
    fn follow(&mut self, choice: Choice) -> Result<Option<Stop>> {
        let mut last = self.best.clone();
        for round in 0.. {
            let (method, name): (&mut dyn Minimise, _) = match choice {
                Choice::Passing(name) => (self.passing.as_method(name), name),
                Choice::Descent => (&mut self.descent, Method::CoordinateDescent),
                Choice::DualAscent => (&mut self.dual, Method::CoordinateDescent),
                Choice::Splitting => (&mut self.splitting, Method::Admm),
                Choice::QuasiNewton => (&mut self.quasi_newton, Method::QuasiNewton),
                Choice::Newton => (&mut self.newton, Method::Newton),
            };
            let step = method.step(&self.setting, &last, round, &mut self.tally)?;
            let Some(Step { mut iterate, known, is_settled, stop }) = step else { break };
            let certificate =
                self.setting.certifier.certify_with(self.setting.task(), &mut iterate, known);
            last = Certified { iterate, certificate };
            if self.is_better(&last.certificate) {
                (self.best, self.method) = (last.clone(), name);
            }
            let is_sure = is_settled || self.setting.certifier.has_gap;
            if self.is_certified() && is_sure && stop != Some(Stop::NoMinimiser) {
                return Ok(Some(Stop::Converged));
            } else if stop.is_some() {
                return Ok(stop);
            }
        }
        Ok(None)
    }

    fn plan(&self) -> Vec<Choice> {
        let Setting { solver, design, rows, ref columns, certifier, .. } = self.setting;
        let (task, regulariser) = (self.setting.task(), &columns.regulariser);
        let pulls = &self.best.certificate.pulls;
        let facts = Facts {
            has_gap: certifier.has_gap,
            is_convex: task.is_convex(),
            is_smooth: task.is_smooth(),
            is_square: rows.costs.is_square(),
            is_differentiable: rows.is_differentiable,
            is_sparse: regulariser.is_sparse(),
            has_groups: !regulariser.groups.is_empty(),
            is_path: self.is_path,
            has_linear_step: self.passing.is_prepared(),
            pulled: &|| WorkingSet::new(pulls.len()).most_pulled(task, pulls, usize::MAX).len(),
            is_independent: &|| self.passing.suits_gamp(),
        };
        plan::for_objective(solver.method, design.matrix, &facts)
    }

    /// Certifies the best iterate, if its certificate is that of another strength.
    pub fn renew(&mut self) {
        if self.best.certificate.has_expired() {
            self.best = self.setting.certify(self.best.iterate.clone());
        }
    }

    fn is_better(&self, found: &Certificate) -> bool {
        let best = &self.best.certificate;
        // To break a constraint is worse than any objective.
        let rank = |found: &Certificate| {
            (
                if self.setting.rows.has_bounds { found.mismatch.max(1e-8) } else { 0.0 },
                found.objective,
            )
        };
        let is_lower = found.objective.is_finite() && rank(found) < rank(best);
        // Of two stationary points, the lower is the better.
        let is_open = !self.is_certified() || !self.setting.task().is_convex();
        found.objective.is_finite() && found.distance() <= best.distance() || is_open && is_lower
    }

    fn is_certified(&self) -> bool {
        self.best.certificate.distance() <= self.setting.tolerance
    }

    pub fn solution(&self, stop: Stop) -> Solution {
        let solution = self.setting.solution(&self.best, self.passing.row_variance);
        Solution { method: self.method, stop, iterations: self.tally.done, ..solution }
    }
}
