//! The state of a minimisation, which its methods share and a path carries from one strength to the
//! next.

use std::sync::OnceLock;

use super::Objective;
use super::baseline::Baseline;
use super::certificate::{Certificate, Certifier};
use super::descent::Descent;
use super::design::Design;
use super::passing::Passing;
use super::regulariser::Regulariser;
use super::tally::Tally;
use super::task::{Columns, Iterate, Task};
use super::working_set::{WorkingSet, support};
use crate::error::require;
use crate::numeric::vector::{mean, scaled};
use crate::operator::{Operator, Side, products};
use crate::solver::{
    Beliefs, LinearStep, Method, Observer, Progress, Solution, Solver, Start, Stop,
    is_worth_threads, with_threads,
};
use crate::{Error, Proximal, Result};

pub(in crate::solver) struct Minimisation<'a> {
    pub(super) solver: &'a Solver,
    pub(super) design: &'a Design<'a>,
    pub(super) rows: &'a Baseline<'a>,
    /// The penalty at a strength of 1, and the columns at the current strength.
    unit: Regulariser<'a>,
    pub(super) columns: Columns<'a>,
    pub(super) certifier: Certifier<'a>,
    pub(super) set: WorkingSet<'a>,
    pub(super) descent: Descent,
    pub(super) passing: Passing<'a>,
    /// Whether more solves will follow, which repay a costly preparation.
    pub(super) is_path: bool,
    /// Whether the quasi-Newton method has given up, as it would again further down a path.
    pub(super) has_crawled: bool,
    pub(super) best: Best,
    pub(super) tally: Tally<'a>,
}

/// The best iterate so far, and the method that found it.
#[derive(Clone)]
pub(super) struct Best {
    pub iterate: Iterate,
    pub certificate: Certificate,
    pub method: Method,
}

impl Minimisation<'_> {
    /// Prepares the objective, and runs `job` on it. The state borrows from this call's frame, so
    /// it cannot be returned.
    pub fn scope<T: Send>(
        solver: &Solver,
        objective: &Objective<'_>,
        linear: Option<&dyn LinearStep>,
        observer: Observer<'_>,
        job: impl FnOnce(&mut Minimisation<'_>) -> Result<T> + Send,
    ) -> Result<T> {
        if let Method::Propagation | Method::Sampling | Method::Enumeration = solver.method {
            let reason = "expectation propagation and sampling are for a prior and a channel";
            return Err(Error::Unsupported { reason });
        }
        let shape = objective.matrix.shape();
        solver.check(shape)?;
        with_threads(shape, || {
            let design = Design::new(objective.matrix, objective.has_intercept);
            let (rows, unit, columns) = terms(objective, &design);

            let is_stored = objective.matrix.stored().is_some();
            let mut free = WorkingSet::<f64>::new(&design, is_stored);
            let has_gap = rows.has_unit() && unit.has_dual() && free.add(unit.free());
            let (free_matrix, free_columns) = (free.dense(), columns.restricted(&free.chosen));
            let on_free = Task { matrix: &free_matrix, rows: &rows, columns: &free_columns };
            let free = (!free.chosen.is_empty()).then_some(on_free);
            let certifier = Certifier { has_gap, free };

            let task = Task { matrix: &design, rows: &rows, columns: &columns };
            let best = first_best(task, &design, certifier, solver.start.as_ref())?;
            let centred = OnceLock::new();
            job(&mut Minimisation {
                solver,
                design: &design,
                rows: &rows,
                unit,
                columns,
                certifier,
                set: WorkingSet::new(&design, is_stored),
                descent: Descent::default(),
                passing: Passing::new(&design, linear, &centred),
                is_path: false,
                has_crawled: false,
                best,
                tally: Tally {
                    done: 0,
                    limit: solver.max_iterations,
                    coefficients: shape.columns,
                    observer: &mut |progress| observer(progress),
                },
            })
        })
    }

    /// The problem on all the columns.
    pub(super) fn task(&self) -> Task<'_> {
        Task { matrix: self.design, rows: self.rows, columns: &self.columns }
    }

    /// Moves on to another strength, from the best iterate at the last.
    pub(super) fn set_strength(&mut self, strength: f64) {
        self.columns = Columns::new(self.design, self.unit.times(strength), self.rows);
        let task = Task { matrix: self.design, rows: self.rows, columns: &self.columns };
        self.best.certificate = self.certifier.certify(task, &mut self.best.iterate);
        self.tally.done = 0;
    }

    /// Certifies an iterate on all the columns, and keeps it if it is the best. Returns both.
    pub(super) fn submit(
        &mut self,
        mut iterate: Iterate,
        method: Method,
    ) -> (Iterate, Certificate) {
        let certificate = self.certifier.certify(self.task(), &mut iterate);
        let best = &self.best.certificate;
        let is_better = certificate.distance() <= best.distance()
            || best.distance() > self.solver.tolerance && self.is_lower(&certificate, best);
        if is_better {
            self.best = Best { iterate: iterate.clone(), certificate: certificate.clone(), method };
        }
        (iterate, certificate)
    }

    /// [`submit`](Self::submit) for coordinate descent, which counts it as an iteration. Also gives
    /// the reason if that must be the last.
    pub(super) fn submit_descent(
        &mut self,
        iterate: Iterate,
    ) -> (Iterate, Certificate, Option<Stop>) {
        let (iterate, certificate) = self.submit(iterate, Method::CoordinateDescent);
        let stop = self.tally.count(Progress::of_descent(&iterate.estimate, certificate.residual));
        (iterate, certificate, if self.is_certified() { Some(Stop::Converged) } else { stop })
    }

    /// Adds the support and the most strongly pulled columns to the working set. Says how many, if
    /// they fit.
    pub(super) fn grow(&mut self, iterate: &Iterate, pulls: &[f64], least: usize) -> Option<usize> {
        let (mut wanted, before) =
            (support(&self.columns, &iterate.estimate), self.set.chosen.len());
        wanted.extend(self.set.most_pulled(&self.columns, pulls, 1.0, least.max(wanted.len() / 2)));
        self.set.add(wanted).then(|| self.set.chosen.len() - before)
    }

    /// Whether one objective is below another, where to break a constraint is worse than any.
    fn is_lower(&self, one: &Certificate, other: &Certificate) -> bool {
        let rank = |found: &Certificate| {
            (if self.rows.has_bounds { found.mismatch.max(1e-8) } else { 0.0 }, found.objective)
        };
        one.objective.is_finite() && rank(one) < rank(other)
    }

    pub(super) fn is_certified(&self) -> bool {
        self.best.certificate.distance() <= self.solver.tolerance
    }

    /// The best iterate, with the messages that GAMP would have there.
    pub(super) fn solution(&self, stop: Stop) -> Solution {
        let Best { iterate: Iterate { estimate, points, slopes }, certificate, method } =
            &self.best;
        let (step, count) =
            (self.passing.row_variance.unwrap_or(self.rows.step), self.tally.coefficients);
        let centres: Vec<f64> =
            points.iter().zip(slopes).map(|(point, slope)| point + step * slope).collect();
        let mut rows = vec![Proximal::default(); centres.len()];
        self.rows.costs.each_proximal(|row| (centres[row], step), &mut rows);
        let precision = mean(&rows.iter().map(|row| row.envelope.curvature).collect::<Vec<_>>());
        let precision = if precision > 1e-12 / step { precision } else { step.recip() };

        let mut steps: Vec<f64> =
            self.columns.norms.iter().map(|norm| 1.0 / (precision * norm * norm)).collect();
        let evidence = |at: usize| estimate[at] + steps[at] * certificate.pulls[at];
        let mut found = vec![Proximal::default(); steps.len()];
        self.columns.regulariser.proximal(evidence, &steps, &mut found);
        let variances = (0..count).map(|at| steps[at] * found[at].sensitivity).collect();
        let mean = (0..count).map(evidence).collect();
        steps.truncate(count);
        Solution {
            intercept: self.design.intercept(estimate),
            objective: Some(certificate.objective),
            gap: certificate.gap,
            residual: certificate.residual,
            evidence: Beliefs { mean, variance: steps },
            projections: Beliefs { variance: vec![step; centres.len()], mean: centres },
            method: *method,
            stop,
            iterations: self.tally.done,
            ..Solution::unreviewed(estimate[..count].to_vec(), variances, scaled(slopes, -1.0))
        }
    }
}

/// The two terms of an objective on its `design`: the loss, the penalty at a strength of 1, and the
/// columns at the objective's strength.
fn terms<'a>(
    objective: &Objective<'a>,
    design: &Design<'_>,
) -> (Baseline<'a>, Regulariser<'a>, Columns<'a>) {
    let mut rows = Baseline::new(objective.costs.clone(), objective.has_intercept);
    let mut unit = objective.regulariser.clone();
    unit.factors.resize(design.shape().columns, 0.0);
    let regulariser = unit.times(objective.strength);
    let nearest = unit.nearest_allowed(vec![0.0; unit.factors.len()]);
    if nearest.iter().any(|&x| x != 0.0) {
        rows.widen(&products(design, Side::Rows, &nearest));
    }
    rows.settle_step(design, &regulariser);
    let columns = Columns::new(design, regulariser, &rows);
    (rows, unit, columns)
}

/// The first iterate, with its certificate.
fn first_best(
    task: Task<'_>,
    design: &Design<'_>,
    certifier: Certifier<'_>,
    start: Option<&Start>,
) -> Result<Best> {
    let mut iterate = first_iterate(task, design, start);
    // Only a sparse penalty's strategy needs the pulls on a start of zero.
    let is_blind = certifier.has_gap
        && task.is_smooth()
        && start.is_none()
        && is_worth_threads(design.matrix.shape());
    let certificate = if is_blind {
        Certificate::of_baseline(task, &iterate)
    } else {
        certifier.certify(task, &mut iterate)
    };
    let requirement = "finite: the bounds or the start make the loss overflow";
    require("the objective at the start", certificate.objective, true, requirement)?;
    Ok(Best { iterate, certificate, method: Method::Newton })
}

/// The user's start, or else the baseline, moved inside the penalty's bounds.
fn first_iterate(task: Task<'_>, design: &Design<'_>, start: Option<&Start>) -> Iterate {
    let (Task { rows, columns, .. }, shape) = (task, design.matrix.shape());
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
    let step = if rows.is_smooth && is_zero { 0.0 } else { rows.step };
    let mut found = vec![Proximal::default(); shape.rows];
    let centre = |row: usize| projections[row] - scores.map_or(0.0, |scores| step * scores[row]);
    rows.costs.each_proximal(|row| (centre(row), step), &mut found);
    Iterate::new(estimate, &found)
}
