//! The loop that the methods share: it runs them in turn, certifies their steps and keeps the best.

use std::sync::OnceLock;

use super::Objective;
use super::baseline::Baseline;
use super::certificate::{Certificate, Certifier};
use super::copies::Copies;
use super::design::Design;
use super::methods::{
    Descent, DualAscent, Minimise, Newton, Passing, QuasiNewton, Splitting, Step,
};
use super::setting::{Certified, Setting};
use super::tally::Tally;
use super::task::{Columns, Iterate, Task};
use super::working_set::WorkingSet;
use crate::error::require;
use crate::numeric::vector::{mean, scaled};
use crate::operator::{Operator, Side, products};
use crate::solver::plan::{self, Choice, Facts};
use crate::solver::{
    Beliefs, LinearStep, Method, Observer, Solution, Solver, Start, Stop, is_worth_threads,
    with_threads,
};
use crate::{Error, Proximal, Result};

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
        let Setting { design, rows, .. } = self.setting;
        let regulariser = self.objective.regulariser.at(strength, design.shape().columns);
        self.setting.columns.weaken(regulariser, self.setting.strength / strength, rows);
        self.setting.strength = strength;
        self.best.certificate.expire();
        self.tally.done = 0;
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
    fn renew(&mut self) {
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

    /// The best iterate, with the messages that GAMP would have there.
    pub fn solution(&self, stop: Stop) -> Solution {
        let Certified { iterate: Iterate { estimate, points, slopes }, certificate } = &self.best;
        let Setting { design, rows, ref columns, .. } = self.setting;
        let (step, count) =
            (self.passing.row_variance.unwrap_or(rows.step), self.tally.coefficients);
        let centres: Vec<f64> =
            points.iter().zip(slopes).map(|(point, slope)| point + step * slope).collect();
        let mut found = vec![Proximal::default(); centres.len()];
        rows.costs.each_proximal(|row| (centres[row], step), &mut found);
        let precision = mean(&found.iter().map(|row| row.envelope.curvature).collect::<Vec<_>>());
        let precision = if precision > 1e-12 / step { precision } else { step.recip() };

        let mut steps: Vec<f64> =
            columns.norms.iter().map(|norm| 1.0 / (precision * norm * norm)).collect();
        let evidence = |at: usize| estimate[at] + steps[at] * certificate.pulls[at];
        let mut found = vec![Proximal::default(); steps.len()];
        columns.regulariser.proximal(evidence, &steps, &mut found);
        let variances = (0..count).map(|at| steps[at] * found[at].sensitivity).collect();
        let mean = (0..count).map(evidence).collect();
        steps.truncate(count);
        Solution {
            intercept: design.intercept(estimate),
            objective: Some(certificate.objective),
            gap: certificate.gap,
            is_convex: self.setting.task().is_convex(),
            residual: certificate.residual,
            evidence: Beliefs { mean, variance: steps },
            projections: Beliefs { variance: vec![step; centres.len()], mean: centres },
            method: self.method,
            stop,
            iterations: self.tally.done,
            ..Solution::unreviewed(estimate[..count].to_vec(), variances, scaled(slopes, -1.0))
        }
    }
}

/// The two terms of an objective on its `design`.
fn terms<'a>(objective: &'a Objective<'a>, design: &Design<'_>) -> (Baseline<'a>, Columns<'a>) {
    let mut rows = Baseline::new(objective.costs.as_dyn(), objective.has_intercept);
    let count = design.shape().columns;
    let regulariser = objective.regulariser.at(objective.strength, count);
    let nearest = regulariser.nearest_allowed(vec![0.0; count]);
    if nearest.iter().any(|&x| x != 0.0) {
        rows.widen(&products(design, Side::Rows, &nearest));
    }
    rows.settle_step(design, &regulariser);
    let columns = Columns::new(design, regulariser, &rows);
    (rows, columns)
}

/// The first iterate, with its certificate.
fn first_best(setting: &Setting<'_>) -> Result<Certified> {
    let (task, start) = (setting.task(), setting.solver.start.as_ref());
    let iterate = first_iterate(setting, start);
    // Only a sparse penalty's plan needs the pulls on a start of zero.
    let is_blind = setting.certifier.has_gap
        && task.is_smooth()
        && start.is_none()
        && is_worth_threads(setting.design.matrix.shape());
    let best = if is_blind {
        Certified { certificate: Certificate::of_baseline(task, &iterate), iterate }
    } else {
        setting.certify(iterate)
    };
    let requirement = "finite: the bounds or the start make the loss overflow";
    require("the objective at the start", best.certificate.objective, true, requirement)?;
    Ok(best)
}

/// The `start`, or else the baseline, moved inside the penalty's bounds.
fn first_iterate(setting: &Setting<'_>, start: Option<&Start>) -> Iterate {
    let Setting { design, rows, ref columns, .. } = *setting;
    let shape = design.matrix.shape();
    let intercept = if rows.intercept.is_finite() { rows.intercept } else { 0.0 };
    let estimate = match start {
        Some(start) => design.unknowns(start.estimate.clone(), start.intercept),
        None => design.unknowns(vec![0.0; shape.columns], intercept),
    };
    let estimate = columns.regulariser.nearest_allowed(estimate);
    let is_zero = estimate[..shape.columns].iter().all(|&x| x == 0.0);
    let projections = if is_zero {
        vec![design.intercept(&estimate); shape.rows]
    } else {
        products(design, Side::Rows, &estimate)
    };
    let scores = start.map(|start| &start.scores).filter(|scores| scores.len() == shape.rows);
    let step = if rows.is_differentiable && (is_zero || !rows.is_convex) { 0.0 } else { rows.step };
    let mut found = vec![Proximal::default(); shape.rows];
    let centre = |row: usize| projections[row] - scores.map_or(0.0, |scores| step * scores[row]);
    rows.costs.each_proximal(|row| (centre(row), step), &mut found);
    Iterate::new(estimate, &found)
}
