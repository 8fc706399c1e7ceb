//! GAMP and VAMP on a convex problem, run in rounds between which the answer is certified.

use std::cell::OnceCell;
use std::ops::ControlFlow;
use std::sync::OnceLock;

use super::certificate::Certificate;
use super::design::Design;
use super::minimisation::Minimisation;
use super::pace::Pace;
use super::sample::looks_independent;
use super::shrinker::Shrinker;
use super::task::Iterate;
use super::working_set::{WorkingSet, support};
use crate::linear;
use crate::numeric::vector::{mean, pick, scaled};
use crate::operator::{Dense, Operator, Order, Side, can_copy_columns};
use crate::solver::driver::{Plan, drive};
use crate::solver::gamp::Gamp;
use crate::solver::profile::Profile;
use crate::solver::strategy::SPREAD_FOR_GAMP;
use crate::solver::vamp::{self, Vamp};
use crate::solver::{Beliefs, LinearStep, Method, Problem, Progress, Solution, Start, Stop};
use crate::{Proximal, Result};

/// Below this gap, single precision is too rough.
const ROUGH_DISTANCE: f64 = 3e-8;

/// A column joins the working set if this multiple of its pull would move it off zero.
const MARGIN: f64 = 1.25;

/// Message passing hands over after this many iterations, or when it needs less than this damping.
const ITERATIONS: usize = 500;
const LEAST_DAMPING: f64 = 0.2;

/// What message passing needs of the matrix, each part made once and when first needed.
pub(super) struct Passing<'a> {
    design: &'a Design<'a>,
    /// The profile of the matrix, if it has a usable scale, and whether its entries look independent.
    profile: OnceCell<Option<Profile>>,
    is_independent: OnceCell<bool>,
    /// The columns that GAMP still needs, in single precision. They are read twice as fast.
    rough: WorkingSet<'a, f32>,
    /// The user's linear step, which cannot serve a design with an intercept, or else our own.
    given: Option<&'a dyn LinearStep>,
    chosen: Option<Box<dyn LinearStep + 'a>>,
    /// A copy of a design with an intercept, for a factorisation to borrow.
    centred: &'a OnceLock<Dense<'static>>,
    /// The variance of the rows' messages at the end of the last round.
    pub row_variance: Option<f64>,
}

impl<'a> Passing<'a> {
    pub fn new(
        design: &'a Design<'a>,
        given: Option<&'a dyn LinearStep>,
        centred: &'a OnceLock<Dense<'static>>,
    ) -> Self {
        Self {
            design,
            profile: OnceCell::new(),
            is_independent: OnceCell::new(),
            rough: WorkingSet::new(design, true),
            given: given.filter(|_| !design.has_intercept()),
            chosen: None,
            centred,
            row_variance: None,
        }
    }

    /// Whether VAMP's linear step costs nothing to prepare.
    pub fn is_prepared(&self) -> bool {
        self.given.is_some() || self.design.common_singular_value().is_some()
    }

    pub fn suits_gamp(&self) -> bool {
        let matrix = self.design.matrix;
        *self.is_independent.get_or_init(|| {
            if matrix.stored().is_some() {
                return looks_independent(matrix, SPREAD_FOR_GAMP);
            }
            self.profile()
                .is_some_and(|profile| profile.unusual_spread(matrix, SPREAD_FOR_GAMP).is_none())
        })
    }

    fn profile(&self) -> Option<&Profile> {
        self.profile.get_or_init(|| Profile::of(self.design.matrix).ok()).as_ref()
    }

    fn linear(&self) -> Option<&dyn LinearStep> {
        self.given.or(self.chosen.as_deref())
    }

    fn prepare_linear(&mut self) -> Result<()> {
        if self.linear().is_some() {
            return Ok(());
        }
        let design = self.design;
        let mut matrix: &dyn Operator = design;
        let shape = design.shape();
        if design.has_intercept()
            && design.matrix.stored().is_some()
            && can_copy_columns::<f64>(design, shape.columns)
        {
            let mut entries = vec![0.0; shape.fitting::<f64>()?];
            design.copy_lines(Side::Columns, &(0..shape.columns).collect::<Vec<_>>(), &mut entries);
            matrix =
                self.centred.get_or_init(|| Dense::unmeasured(entries, shape, Order::ColumnMajor));
        }
        self.chosen = Some(linear::choose(matrix)?);
        Ok(())
    }
}

impl Minimisation<'_> {
    /// Runs GAMP or VAMP, and gives the reason if there is nothing left for the safeguard.
    pub(super) fn pass_messages(&mut self, method: Method) -> Result<Option<Stop>> {
        let Some(profile) = self.passing.profile() else { return Ok(None) };
        // Single precision would lose a column's spread under its mean.
        let is_centred = profile.offsets.is_empty() || self.design.has_intercept();
        let mut may_use_set = method == Method::Gamp
            && is_centred
            && !self.rows.has_bounds
            && self.design.matrix.stored().is_some();
        if method == Method::Vamp {
            self.passing.prepare_linear()?;
        }
        let goal = self.solver.tolerance;
        // These are run for their own sake, and not handed over.
        let is_alone = goal == 0.0 || self.solver.oracle.is_some();
        let limit =
            self.tally.limit.min(if is_alone { usize::MAX } else { self.tally.done + ITERATIONS });
        let is_sparse = self.columns.regulariser.is_sparse();
        let mut pace = Pace::new(
            goal,
            is_alone,
            is_sparse || !self.rows.is_smooth,
            is_sparse || !self.certifier.has_gap,
        );
        let (mut start, mut damping, mut uses_set) = (self.first_start(), 1.0, false);
        loop {
            let plan = self.plan(pace.tolerance, damping, limit);
            let (solution, stop) = self.round(method, uses_set, &start, plan)?;
            let (iterate, certificate) = self.submit(self.iterate_of(&solution), method);
            if solution.converged() {
                self.passing.row_variance = Some(mean(&solution.projections.variance));
            }
            // With no gap, only a fixed point shows that the estimate is not running off.
            let is_settled =
                self.certifier.has_gap || solution.converged() && solution.residual <= 10.0 * goal;
            if certificate.distance() <= goal && is_settled {
                return Ok(Some(Stop::Converged));
            }
            let has_stalled = pace.review(solution.residual, certificate.distance());
            // In exact recovery the messages collapse, and leave no dual variable.
            let is_spent = solution.residual < if has_stalled && !uses_set { 1e-7 } else { 1e-14 };
            if stop.is_some() || !solution.converged() || self.tally.done >= limit || is_spent {
                let own = if solution.converged() { Stop::Stalled } else { solution.stop };
                return Ok(stop.or(is_alone.then_some(own)));
            }

            (start, damping) = (Start::from(&solution), solution.damping);
            let has_missed = self.passing.rough.misses(&self.columns, &certificate.pulls);
            may_use_set &= certificate.distance() > ROUGH_DISTANCE
                && (!uses_set || !has_stalled || has_missed);
            uses_set = may_use_set && self.screen(&iterate, &certificate, uses_set);
            if uses_set && has_missed && is_sparse {
                // The set may miss more, which only a certificate shows.
                pace.tolerance = pace.tolerance.max(0.03 * solution.residual);
            }
        }
    }

    /// The terms of a round that ends at this `tolerance`, or when the tally reaches `limit`.
    fn plan(&self, tolerance: f64, first_damping: f64, limit: usize) -> Plan {
        Plan {
            damping: self.solver.damping,
            tolerance,
            exact_tolerance: tolerance,
            first_damping,
            least_damping: LEAST_DAMPING,
            max_iterations: limit - self.tally.done,
            done: 0,
            start_power: self.typical_power(),
        }
    }

    fn iterate_of(&self, solution: &Solution) -> Iterate {
        let Beliefs { mean, variance } = &solution.projections;
        let mut rows = vec![Proximal::default(); mean.len()];
        self.rows.costs.each_proximal(|row| (mean[row], variance[row]), &mut rows);
        Iterate::new(solution.estimate.clone(), &rows)
    }

    /// Copies the columns that GAMP still needs, if that will pay. Says whether it did.
    fn screen(&mut self, iterate: &Iterate, certificate: &Certificate, has_begun: bool) -> bool {
        let (set, distance) = (&mut self.passing.rough, certificate.distance());
        let mut wanted = support(&self.columns, &iterate.estimate);
        wanted.extend(set.most_pulled(&self.columns, &certificate.pulls, MARGIN, usize::MAX));
        wanted.sort_unstable();
        wanted.dedup();
        // A copy costs about six passes.
        let to_go = self.tally.done as f64 * (self.solver.tolerance / distance).ln()
            / distance.min(0.5).ln();
        let saving = 1.0 - 0.5 * wanted.len() as f64 / self.columns.count() as f64;
        (has_begun || to_go * saving > 6.0) && set.add(wanted) && !set.chosen.is_empty()
    }

    /// The mean square of coefficients that would make a typical change in the projections.
    pub(super) fn typical_power(&self) -> f64 {
        mean(&self.shared_variances(self.rows.spread.powi(2) / self.design.shape().rows as f64))
    }

    /// Variances of the coefficients that add up to this variance of each row.
    fn shared_variances(&self, row_variance: f64) -> Vec<f64> {
        let total = row_variance * self.design.shape().alpha();
        self.columns.norms.iter().map(|norm| total / (norm * norm)).collect()
    }

    fn first_start(&self) -> Start {
        let (regulariser, best) = (&self.columns.regulariser, &self.best);
        // The rows' variance sets the threshold, which must start above most of the pulls.
        let overshoot = regulariser
            .holding_slopes()
            .map(|slopes| regulariser.overshoot(&best.certificate.pulls, slopes));
        let boost = overshoot
            .filter(|ratio| ratio.is_finite() && !self.rows.is_constraint)
            .map_or(1.0, |ratio| (0.2 * ratio).max(1.0));
        let variances =
            self.shared_variances(self.passing.row_variance.unwrap_or(boost * self.rows.step));
        let is_warm = self.passing.row_variance.is_some() || self.solver.start.is_some();
        let scores = if is_warm { scaled(&best.iterate.slopes, -1.0) } else { Vec::new() };
        Start { variances, scores, ..Start::guess(best.iterate.estimate.clone(), 0.0) }
    }

    /// Runs the driver once, on all the columns or on the working set.
    fn round(
        &mut self,
        method: Method,
        uses_set: bool,
        start: &Start,
        plan: Plan,
    ) -> Result<(Solution, Option<Stop>)> {
        let Self { tally, passing, design, .. } = self;
        let set = &passing.rough;
        let all: Vec<usize> = (0..self.columns.count()).collect();
        let (copy, chosen) = (set.dense(), if uses_set { &set.chosen } else { &all });
        let matrix: &dyn Operator = if uses_set { &copy } else { *design };
        let regulariser = self.columns.regulariser.restricted(chosen);
        let shrinker = Shrinker { regulariser: &regulariser, power: plan.start_power };
        let problem = Problem::new(matrix, shrinker, self.rows.costs.clone())?;
        let start = Start {
            estimate: pick(&start.estimate, chosen),
            variances: pick(&start.variances, chosen),
            ..start.clone()
        };

        let mut stop = None;
        let expand = |values: &[f64]| if uses_set { set.expand(values) } else { values.to_vec() };
        let mut observer = |progress: &Progress<'_>| {
            stop = tally.count(Progress { estimate: &expand(progress.estimate), ..*progress });
            if stop == Some(Stop::Interrupted) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let mut solution = match (method, passing.linear()) {
            (Method::Vamp, Some(linear)) => {
                let row_power = vamp::row_power(&problem, linear)?;
                drive(
                    Vamp::new(&problem, linear, row_power, start, self.solver.oracle),
                    plan,
                    &mut observer,
                )
            }
            _ => {
                let profile = passing.profile().expect("it was checked before the first round");
                let profile = design.profile(profile, chosen);
                drive(Gamp::new(&problem, &profile, start), plan, &mut observer)
            }
        };
        (solution.estimate, solution.variances) =
            (expand(&solution.estimate), expand(&solution.variances));
        Ok((solution, stop))
    }
}
