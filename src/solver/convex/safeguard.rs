//! Newton's method on the columns that matter, which takes over from any method that falls short.

use super::certificate::Certifier;
use super::minimisation::Minimisation;
use super::newton::Newton;
use super::task::{Iterate, Task};
use super::working_set::WorkingSet;
use crate::numeric::vector::pick;
use crate::operator::Operator;
use crate::solver::{Method, Progress, Stop};

impl Minimisation<'_> {
    /// Runs Newton's method, on a working set if that can be much smaller than the whole.
    pub(super) fn safeguard(&mut self) -> Stop {
        let (mut iterate, mut certificate) =
            (self.best.iterate.clone(), self.best.certificate.clone());
        let (count, tolerance) = (self.columns.count(), self.solver.tolerance);
        // A constraint may need any column, whatever its pull.
        let is_sparse =
            self.columns.regulariser.is_sparse() && !self.rows.has_bounds && count > 200;
        let (mut stiffness, mut is_final) = (1.0, !is_sparse);
        loop {
            let added = if is_sparse {
                self.grow(&iterate, &certificate.pulls, 100)
            } else {
                self.set.add(0..count).then_some(0)
            };
            let has_copy = added.is_some() && !self.set.chosen.is_empty();
            is_final |= !has_copy || added == Some(0) || self.set.chosen.len() == count;
            let chosen = if has_copy { self.set.chosen.clone() } else { (0..count).collect() };
            let (copy, columns) = (self.set.dense(), self.columns.restricted(&chosen));
            let matrix: &dyn Operator = if has_copy { &copy } else { self.design };
            let task = Task { matrix, rows: self.rows, columns: &columns };
            let goal = if is_final {
                0.5 * tolerance
            } else {
                (0.5 * tolerance).max(0.02 * certificate.distance().min(1.0))
            };
            let mut newton = Newton { task, certifier: self.certifier, tolerance: goal, stiffness };

            let (mut part, set, tally) = (iterate.restricted(&chosen), &self.set, &mut self.tally);
            let expand =
                |estimate: &[f64]| if has_copy { set.expand(estimate) } else { estimate.to_vec() };
            let mut report = |estimate: &[f64], residual| {
                tally.count(Progress::of_descent(&expand(estimate), residual))
            };
            let stop = newton.run(&mut part, &pick(&certificate.pulls, &chosen), &mut report);
            stiffness = (newton.stiffness / 100.0).clamp(1.0, 1e3);
            part.estimate = expand(&part.estimate);

            (iterate, certificate) = self.submit(part, Method::Newton);
            let is_complete =
                chosen.len() == count || !self.set.misses(&self.columns, &certificate.pulls);
            match stop {
                Stop::Converged | Stop::Stalled if is_final && self.is_certified() => {
                    return Stop::Converged;
                }
                Stop::Converged | Stop::Stalled if is_final && is_complete => return Stop::Stalled,
                Stop::Converged | Stop::Stalled => is_final = is_complete,
                stop => return stop,
            }
        }
    }

    /// Whether the loss falls for ever along some columns that the penalty leaves open. Where all
    /// are open, the solve itself finds out.
    pub(super) fn has_escape(&mut self) -> bool {
        let (regulariser, count) = (&self.columns.regulariser, self.columns.count());
        let is_open = |&at: &usize| regulariser.is_open(at, 1.0) || regulariser.is_open(at, -1.0);
        let open: Vec<usize> = (0..count).filter(is_open).collect();
        self.rows.can_escape()
            && open.len() > usize::from(self.design.has_intercept())
            && open.len() < count
            && self.solve_on(open).is_some_and(|(_, stop)| stop == Stop::NoMinimiser)
    }

    /// Minimises over a few columns alone, if they can be copied.
    pub(super) fn solve_on(&self, chosen: Vec<usize>) -> Option<(Iterate, Stop)> {
        let mut set = WorkingSet::<f64>::new(self.design, true);
        set.add(chosen).then_some(())?;
        let (matrix, columns) = (set.dense(), self.columns.restricted(&set.chosen));
        let task = Task { matrix: &matrix, rows: self.rows, columns: &columns };
        let certifier = Certifier { has_gap: false, free: None };
        let mut part = self.best.iterate.restricted(&set.chosen);
        let pulls = pick(&self.best.certificate.pulls, &set.chosen);
        let mut newton = Newton { task, certifier, tolerance: 1e-8, stiffness: 1.0 };
        let stop = newton.run(&mut part, &pulls, &mut |_, _| None);
        Some((Iterate { estimate: set.expand(&part.estimate), ..part }, stop))
    }
}
