//! Newton's method on the columns that matter, which takes over from any method that falls short.

mod basis;
mod multipliers;

use self::basis::Basis;
use self::multipliers::Multipliers;
use super::{Known, Minimise, Step};
use crate::Result;
use crate::numeric::vector::{pick, scatter};
use crate::operator::Operator;
use crate::solver::convex::Design;
use crate::solver::convex::certificate::Certifier;
use crate::solver::convex::copies::Copies;
use crate::solver::convex::setting::{Certified, Setting};
use crate::solver::convex::tally::Tally;
use crate::solver::convex::task::{Iterate, Task};
use crate::solver::convex::working_set::WorkingSet;
use crate::solver::{Progress, Stop};

/// A sparse penalty on more columns than this gets a working set, which grows by at least half as many.
const FEW_COLUMNS: usize = 200;

pub(in crate::solver::convex) struct Newton<'a> {
    set: WorkingSet,
    copies: Copies<'a>,
    stiffness: f64,
    /// Whether the last round was solved to the tolerance.
    was_final: bool,
}

impl<'a> Newton<'a> {
    pub fn new(design: &'a Design<'a>) -> Self {
        let set = WorkingSet::new(design.shape().columns);
        Self { set, copies: Copies::new(design), stiffness: 1.0, was_final: false }
    }

    /// Whether the loss falls for ever along some columns that the penalty leaves open. Where all
    /// are open, the solve itself finds out.
    pub fn finds_escape(setting: &Setting<'_>, start: &Certified) -> bool {
        let (regulariser, count) = (&setting.columns.regulariser, setting.columns.count());
        let is_open = || regulariser.is_open(1.0) || regulariser.is_open(-1.0);
        if !setting.rows.can_escape() || is_open() {
            return false;
        }
        let open: Vec<usize> = regulariser.free().collect();
        open.len() > usize::from(setting.design.has_intercept())
            && open.len() < count
            && Self::solve_on(setting, start, &open)
                .is_some_and(|found| found.1 == Stop::NoMinimiser)
    }

    /// Minimises over a few columns alone, if they can be copied.
    pub fn solve_on(
        setting: &Setting<'_>,
        start: &Certified,
        chosen: &[usize],
    ) -> Option<(Iterate, Stop)> {
        let mut copies = Copies::<f64>::new(setting.design);
        copies.extend(chosen).then_some(())?;
        let (matrix, columns) = (copies.dense(), setting.columns.restricted(chosen));
        let task = Task { matrix: &matrix, rows: setting.rows, columns: &columns };
        let certifier = Certifier { has_gap: false, free: None };
        let (mut part, pulls) =
            (start.iterate.restricted(chosen), pick(&start.certificate.pulls, chosen));
        let mut method = Multipliers { task, certifier, tolerance: 1e-8, stiffness: 1.0 };
        let stop = method.run(&mut part, &pulls, &mut |_, _| None);
        let estimate = scatter(&part.estimate, chosen, setting.columns.count());
        Some((Iterate { estimate, ..part }, stop))
    }
}

impl Minimise for Newton<'_> {
    fn step(
        &mut self,
        setting: &Setting<'_>,
        Certified { iterate, certificate }: &Certified,
        round: usize,
        tally: &mut Tally<'_>,
    ) -> Result<Option<Step>> {
        let (whole, count) = (setting.task(), setting.columns.count());
        // A constraint may need any column, whatever its pull.
        let is_sparse = setting.columns.regulariser.is_sparse()
            && !setting.rows.has_bounds
            && count > FEW_COLUMNS;
        let added = if is_sparse {
            self.set.grow(whole, &iterate.estimate, &certificate.pulls, FEW_COLUMNS / 2)
        } else {
            self.set.add(0..count)
        };
        if round == 0 {
            // The envelope of a cost that is not convex is smooth only for short steps.
            self.stiffness = if whole.is_convex() { 1.0 } else { 100.0 };
        } else if self.was_final && added == 0 {
            return Ok(None);
        }
        let has_copy = !self.set.chosen.is_empty() && self.copies.extend(&self.set.chosen);
        if !has_copy {
            self.set.add(0..count);
        }
        self.was_final = added == 0 || self.set.chosen.len() == count;
        let chosen = if has_copy { self.set.chosen.clone() } else { (0..count).collect() };
        let (copy, columns) = (self.copies.dense(), setting.columns.restricted(&chosen));
        let matrix: &dyn Operator = if has_copy { &copy } else { setting.design };
        let task = Task { matrix, rows: setting.rows, columns: &columns };
        let (mut part, pulls) = (iterate.restricted(&chosen), pick(&certificate.pulls, &chosen));

        let basis = has_copy.then(|| Basis::of(self.copies.entries(), &columns)).flatten();
        let turned = basis.as_ref().map(|basis| basis.matrix());
        let task = turned.as_ref().map_or(task, |matrix| Task { matrix, ..task });
        basis.iter().for_each(|basis| basis.enter(&mut part.estimate));
        let expand = |estimate: &[f64]| {
            let mut estimate = estimate.to_vec();
            basis.iter().for_each(|basis| basis.leave(&mut estimate));
            if has_copy { self.set.expand(&estimate) } else { estimate }
        };

        let rough = if self.was_final { 0.0 } else { 0.02 * certificate.distance().min(1.0) };
        let (certifier, tolerance) = (setting.certifier, rough.max(0.5 * setting.tolerance));
        let mut method = Multipliers { task, certifier, tolerance, stiffness: self.stiffness };
        let mut report = |estimate: &[f64], residual| {
            tally.count(Progress::of_descent(&expand(estimate), residual))
        };
        let stop = Some(method.run(&mut part, &pulls, &mut report))
            .filter(|stop| !matches!(stop, Stop::Converged | Stop::Stalled));
        self.stiffness = (method.stiffness / 100.0).clamp(1.0, 1e3);
        let iterate = Iterate { estimate: expand(&part.estimate), ..part };
        Ok(Some(Step {
            iterate,
            known: Known::Nothing,
            is_settled: self.was_final && stop.is_none(),
            stop,
        }))
    }
}
