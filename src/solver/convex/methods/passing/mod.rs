//! GAMP and VAMP on a convex problem, run in rounds between which the answer is certified.

mod pace;
mod shrinker;

use std::cell::OnceCell;
use std::ops::ControlFlow;
use std::sync::OnceLock;

use self::pace::Pace;
use self::shrinker::Shrinker;
use super::{Known, Minimise, Step};
use crate::linear;
use crate::numeric::vector::{mean, pick, scaled};
use crate::operator::{Dense, Operator, Order, Side, can_copy_columns};
use crate::solver::convex::Design;
use crate::solver::convex::copies::Copies;
use crate::solver::convex::setting::{Certified, Setting};
use crate::solver::convex::tally::Tally;
use crate::solver::convex::task::Iterate;
use crate::solver::convex::working_set::{WorkingSet, support};
use crate::solver::driver::{Plan, drive};
use crate::solver::gamp::Gamp;
use crate::solver::plan::has_independent_columns;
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
pub(in crate::solver::convex) struct Passing<'a> {
    design: &'a Design<'a>,
    /// The profile of the matrix, if it has a usable scale, and whether its entries look independent.
    profile: OnceCell<Option<Profile>>,
    is_independent: OnceCell<bool>,
    /// The columns that GAMP still needs, in single precision. They are read twice as fast.
    set: WorkingSet,
    rough: Copies<'a, f32>,
    /// The user's linear step, which cannot serve a design with an intercept, or else our own.
    given: Option<&'a dyn LinearStep>,
    chosen: Option<Box<dyn LinearStep + 'a>>,
    /// A copy of a design with an intercept, for a factorisation to borrow.
    centred: &'a OnceLock<Dense<'static>>,
    /// The variance of the rows' messages at the end of the last round.
    pub row_variance: Option<f64>,
    method: Method,
    run: Option<Run>,
}

/// What one round leaves for the next, at the same strength.
struct Run {
    pace: Pace,
    /// The count of iterations at which it hands over.
    limit: usize,
    may_use_set: bool,
    uses_set: bool,
    solution: Option<Solution>,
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
            set: WorkingSet::new(design.shape().columns),
            rough: Copies::new(design),
            given: given.filter(|_| !design.has_intercept()),
            chosen: None,
            centred,
            row_variance: None,
            method: Method::Gamp,
            run: None,
        }
    }

    /// Makes it GAMP or VAMP.
    pub fn as_method(&mut self, method: Method) -> &mut Self {
        self.method = method;
        self
    }

    /// Whether VAMP's linear step costs nothing to prepare.
    pub fn is_prepared(&self) -> bool {
        self.given.is_some() || self.design.common_singular_value().is_some()
    }

    pub fn suits_gamp(&self) -> bool {
        let matrix = self.design.matrix;
        *self.is_independent.get_or_init(|| {
            if matrix.stored().is_some() {
                return has_independent_columns(matrix, SPREAD_FOR_GAMP);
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

impl Minimise for Passing<'_> {
    fn step(
        &mut self,
        setting: &Setting<'_>,
        last: &Certified,
        round: usize,
        tally: &mut Tally<'_>,
    ) -> Result<Option<Step>> {
        let earlier = self.run.take().filter(|_| round > 0);
        let Some(mut run) = earlier.or_else(|| self.begin(setting, tally)) else { return Ok(None) };
        if self.method == Method::Vamp {
            self.prepare_linear()?;
        }
        let (start, first_damping) = match run.solution.take() {
            None => (self.first_start(setting, last), 1.0),
            Some(solution) if self.goes_on(&mut run, &solution, setting, last, tally) => {
                (Start::from(&solution), solution.damping)
            }
            Some(solution) => {
                let stop = Some(if solution.converged() { Stop::Stalled } else { solution.stop });
                let step = Step {
                    iterate: last.iterate.clone(),
                    known: Known::Nothing,
                    is_settled: false,
                    stop,
                };
                return Ok(is_alone(setting).then_some(step));
            }
        };
        let plan = Plan {
            damping: setting.solver.damping,
            tolerance: run.pace.tolerance,
            exact_tolerance: run.pace.tolerance,
            first_damping,
            least_damping: LEAST_DAMPING,
            max_iterations: run.limit - tally.done,
            done: 0,
            start_power: setting.typical_power(),
        };
        let (solution, stop) = self.pass(setting, run.uses_set, &start, plan, tally)?;
        let Beliefs { mean: centres, variance } = &solution.projections;
        if solution.converged() {
            self.row_variance = Some(mean(variance));
        }
        let mut rows = vec![Proximal::default(); centres.len()];
        setting.rows.costs.each_proximal(|row| (centres[row], variance[row]), &mut rows);
        let iterate = Iterate::new(solution.estimate.clone(), &rows);
        // Only a fixed point shows that the estimate is not running off.
        let is_settled = solution.converged() && solution.residual <= 10.0 * setting.tolerance;
        self.run = Some(Run { solution: Some(solution), ..run });
        Ok(Some(Step { iterate, known: Known::Nothing, is_settled, stop }))
    }
}

/// Whether message passing is run for its own sake, and so never hands over.
fn is_alone(setting: &Setting<'_>) -> bool {
    setting.tolerance == 0.0 || setting.solver.oracle.is_some()
}

impl Passing<'_> {
    fn begin(&self, setting: &Setting<'_>, tally: &Tally<'_>) -> Option<Run> {
        let (design, rows) = (self.design, setting.rows);
        // Single precision would lose a column's spread under its mean.
        let is_centred = self.profile()?.offsets.is_empty() || design.has_intercept();
        let (is_alone, is_sparse) = (is_alone(setting), setting.columns.regulariser.is_sparse());
        let is_first_order = is_sparse || !setting.certifier.has_gap;
        Some(Run {
            pace: Pace::new(
                setting.tolerance,
                is_alone,
                is_sparse || !rows.is_smooth,
                is_first_order,
            ),
            limit: if is_alone { tally.limit } else { tally.limit.min(tally.done + ITERATIONS) },
            may_use_set: self.method == Method::Gamp
                && is_centred
                && !rows.has_bounds
                && design.matrix.stored().is_some(),
            uses_set: false,
            solution: None,
        })
    }

    /// Whether a round that ended at this `solution` is worth another, for which it prepares.
    fn goes_on(
        &mut self,
        run: &mut Run,
        solution: &Solution,
        setting: &Setting<'_>,
        last: &Certified,
        tally: &Tally<'_>,
    ) -> bool {
        let distance = last.certificate.distance();
        let has_stalled = run.pace.review(solution.residual, distance);
        // In exact recovery the messages collapse, and leave no dual variable.
        let is_spent = solution.residual < if has_stalled && !run.uses_set { 1e-7 } else { 1e-14 };
        if !solution.converged() || tally.done >= run.limit || is_spent {
            return false;
        }
        let has_missed = self.set.misses(setting.task(), &last.certificate.pulls);
        run.may_use_set &=
            distance > ROUGH_DISTANCE && (!run.uses_set || !has_stalled || has_missed);
        run.uses_set = run.may_use_set && self.screen(setting, last, run.uses_set, tally.done);
        if run.uses_set && has_missed && setting.columns.regulariser.is_sparse() {
            // The set may miss more, which only a certificate shows.
            run.pace.tolerance = run.pace.tolerance.max(0.03 * solution.residual);
        }
        true
    }

    /// Copies the columns that GAMP still needs, if that will pay. Says whether it did.
    fn screen(
        &mut self,
        setting: &Setting<'_>,
        last: &Certified,
        has_begun: bool,
        done: usize,
    ) -> bool {
        let (task, distance) = (setting.task(), last.certificate.distance());
        let mut wanted = support(task, &last.iterate.estimate);
        wanted.extend(self.set.most_pulled(
            task,
            &scaled(&last.certificate.pulls, MARGIN),
            usize::MAX,
        ));
        wanted.sort_unstable();
        wanted.dedup();
        // A copy costs about six passes.
        let to_go = done as f64 * (setting.tolerance / distance).ln() / distance.min(0.5).ln();
        let saving = 1.0 - 0.5 * wanted.len() as f64 / task.columns.count() as f64;
        (has_begun || to_go * saving > 6.0) && {
            self.set.add(wanted);
            !self.set.chosen.is_empty() && self.rough.extend(&self.set.chosen)
        }
    }

    fn first_start(&self, setting: &Setting<'_>, last: &Certified) -> Start {
        let (regulariser, rows) = (&setting.columns.regulariser, setting.rows);
        // The rows' variance sets the threshold, which must start above most of the pulls.
        let overshoot = regulariser
            .holding_slopes()
            .map(|slopes| regulariser.overshoot(&last.certificate.pulls, slopes));
        let boost = overshoot
            .filter(|ratio| ratio.is_finite() && !rows.is_constraint)
            .map_or(1.0, |ratio| (0.2 * ratio).max(1.0));
        let variances = setting.shared_variances(self.row_variance.unwrap_or(boost * rows.step));
        let is_warm = self.row_variance.is_some() || setting.solver.start.is_some();
        let scores = if is_warm { scaled(&last.iterate.slopes, -1.0) } else { Vec::new() };
        Start { variances, scores, ..Start::guess(last.iterate.estimate.clone(), 0.0) }
    }

    /// Passes messages until the `plan` is met, on all the columns or on the working set.
    fn pass(
        &self,
        setting: &Setting<'_>,
        uses_set: bool,
        start: &Start,
        plan: Plan,
        tally: &mut Tally<'_>,
    ) -> Result<(Solution, Option<Stop>)> {
        let (set, all) = (&self.set, Vec::from_iter(0..setting.columns.count()));
        let (copy, chosen) = (self.rough.dense(), if uses_set { &set.chosen } else { &all });
        let matrix: &dyn Operator = if uses_set { &copy } else { self.design };
        let regulariser = setting.columns.regulariser.restricted(chosen);
        let shrinker = Shrinker { regulariser: &regulariser, power: plan.start_power };
        let problem = Problem::new(matrix, shrinker, setting.rows.costs.clone())?;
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
        let mut solution = match (self.method, self.linear()) {
            (Method::Vamp, Some(linear)) => {
                let (row_power, oracle) =
                    (vamp::row_power(&problem, linear)?, setting.solver.oracle);
                drive(Vamp::new(&problem, linear, row_power, start, oracle), plan, &mut observer)
            }
            _ => {
                let profile = self.profile().expect("it was checked before the first round");
                let profile = self.design.profile(profile, chosen);
                drive(Gamp::new(&problem, &profile, start), plan, &mut observer)
            }
        };
        (solution.estimate, solution.variances) =
            (expand(&solution.estimate), expand(&solution.variances));
        Ok((solution, stop))
    }
}
