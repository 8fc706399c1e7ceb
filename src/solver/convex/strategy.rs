//! The choice of method, and the rounds in which the working set grows.

use super::certificate::Certifier;
use super::newton::Newton;
use super::regulariser::pick;
use super::session::Session;
use super::task::{Iterate, Task};
use super::working_set::{WorkingSet, support};
use crate::Result;
use crate::numeric::vector::squared_norm;
use crate::operator::{Operator, can_copy_columns};
use crate::solver::{Method, Progress, Solution, Stop};

/// Below this many rows or columns, a matrix is too small for message passing to pay.
const LEAST_LINES: usize = 100;

/// The most columns whose Gram matrix coordinate descent keeps.
const DESCENT_COLUMNS: usize = 8000;

/// Rounds without halving the gap or adding a column, after which coordinate descent gives up.
const IDLE_ROUNDS: usize = 6;

/// With no gap to judge it, an estimate this many times more powerful than is typical has run off.
const WILD_POWER: f64 = 1e3;

impl Session<'_> {
    /// Minimises the objective at the current strength.
    pub fn solve(&mut self) -> Result<Solution> {
        let stop = self.run()?;
        let is_done = self.certifier.has_gap && self.is_certified() && stop != Stop::NoMinimiser;
        Ok(self.solution(if is_done { Stop::Converged } else { stop }))
    }

    fn run(&mut self) -> Result<Stop> {
        if self.rows.intercept.is_infinite() || self.has_escape() {
            return Ok(Stop::NoMinimiser);
        }
        if self.is_certified() && (self.certifier.has_gap || self.best.certificate.residual == 0.0)
        {
            return Ok(Stop::Converged);
        }
        let method = match self.solver.method {
            Method::Automatic => self.choose(),
            method => method,
        };
        let mut stop = None;
        if matches!(method, Method::Gamp | Method::Vamp) {
            let start = (!self.certifier.has_gap).then(|| self.best.clone());
            stop = self.pass_messages(method)?;
            // An iterate that has run off is a poor start, and would hide the direction in which it did.
            let estimate = &self.best.iterate.estimate;
            let is_wild =
                squared_norm(estimate) > WILD_POWER * self.typical_power() * estimate.len() as f64;
            let is_suspect = is_wild || self.rows.can_escape();
            if let Some(start) = start.filter(|_| stop.is_none() && is_suspect) {
                self.best = start;
            }
        }
        if stop.is_none() && method != Method::Newton && self.can_descend() {
            stop = self.descend();
        }
        if stop.is_none() && method == Method::CoordinateDescent {
            stop = self.ascend();
        }
        Ok(stop.unwrap_or_else(|| self.safeguard()))
    }

    fn choose(&mut self) -> Method {
        let (shape, regulariser) = (self.design.shape(), &self.columns.regulariser);
        let is_stored = self.design.matrix.stored().is_some();
        let in_use =
            support(&self.columns, &self.best.iterate.estimate).len().max(self.set.chosen.len());
        let can_grow = (in_use + in_use / 2).min(shape.columns) <= self.set.capacity;
        if self.can_descend() && can_grow {
            // The Gram matrix of this many columns costs as much as a run of GAMP.
            let few = (16.0 * (shape.columns as f64).sqrt()) as usize;
            let pulled =
                self.set.most_pulled(&self.columns, &self.best.certificate.pulls, 1.0, few + 1);
            if is_stored && (self.is_path || pulled.len() <= few) {
                return Method::CoordinateDescent;
            }
        }
        let is_large = shape.rows.min(shape.columns) >= LEAST_LINES;
        let is_ridge =
            self.rows.costs.is_square() && regulariser.is_smooth() && self.certifier.has_gap;
        if self.passing.is_prepared(self.design)
            || is_large
                && is_stored
                && is_ridge
                && self.is_path
                && can_copy_columns::<f64>(self.design, shape.columns)
        {
            Method::Vamp
        } else if is_large && self.passing.suits_gamp(self.design) {
            Method::Gamp
        } else {
            Method::CoordinateDescent
        }
    }

    fn can_descend(&self) -> bool {
        let regulariser = &self.columns.regulariser;
        self.rows.is_smooth
            && self.certifier.has_gap
            && regulariser.groups.is_empty()
            && regulariser.holding_slopes().is_some()
    }

    /// Adds the support and the most strongly pulled columns. Says how many, if they fit.
    fn grow(&mut self, iterate: &Iterate, pulls: &[f64], least: usize) -> Option<usize> {
        let (mut wanted, before) =
            (support(&self.columns, &iterate.estimate), self.set.chosen.len());
        wanted.extend(self.set.most_pulled(&self.columns, pulls, 1.0, least.max(wanted.len() / 2)));
        self.set.add(wanted).then(|| self.set.chosen.len() - before)
    }

    /// Runs coordinate descent, and gives the reason if there is nothing left for the safeguard.
    fn descend(&mut self) -> Option<Stop> {
        let (mut iterate, mut certificate) =
            (self.best.iterate.clone(), self.best.certificate.clone());
        let (mut least, mut idle) = (f64::INFINITY, 0);
        while idle < IDLE_ROUNDS {
            let added = self.grow(&iterate, &certificate.pulls, 32)?;
            let count = self.set.chosen.len();
            if count > DESCENT_COLUMNS || count == 0 {
                return None;
            }
            let (matrix, columns) = (self.set.dense(), self.columns.restricted(&self.set.chosen));
            let task = Task { matrix: &matrix, rows: self.rows, columns: &columns };
            // While columns are still coming in, or the model is rough, precision is wasted.
            let needed = 0.1 * self.solver.tolerance / certificate.distance();
            let useful = if 8 * added > count && count < self.columns.count() {
                0.1
            } else if self.rows.costs.is_square() {
                1e-9
            } else {
                0.01
            };
            let mut part = iterate.restricted(&self.set.chosen);
            // A new model is cheaper than a look at every column.
            let models = if self.rows.costs.is_square() || needed > useful { 1 } else { 2 };
            let is_sound = (0..models).all(|_| {
                self.descent.advance(task, self.set.entries(), &mut part, needed.max(useful))
            });
            part.estimate = self.set.expand(&part.estimate);

            (iterate, certificate) = self.submit(part, Method::CoordinateDescent);
            let stop =
                self.tally.count(Progress::of_descent(&iterate.estimate, certificate.residual));
            if self.is_certified() || stop.is_some() || !is_sound {
                return self.is_certified().then_some(Stop::Converged).or(stop);
            }
            idle = if added > 0 || certificate.distance() < 0.5 * least { 0 } else { idle + 1 };
            least = least.min(certificate.distance());
        }
        None
    }

    /// Runs Newton's method, on a working set if that can be much smaller than the whole.
    fn safeguard(&mut self) -> Stop {
        let (mut iterate, mut certificate) =
            (self.best.iterate.clone(), self.best.certificate.clone());
        let (count, tolerance) = (self.columns.count(), self.solver.tolerance);
        // A constraint may need any column, whatever its pull.
        let is_sparse = self.columns.regulariser.holding_slopes().is_some()
            && !self.rows.has_bounds
            && count > 200;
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
            let is_complete = chosen.len() == count
                || self.set.most_pulled(&self.columns, &certificate.pulls, 1.0, 1).is_empty();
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
    fn has_escape(&mut self) -> bool {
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
        let stop = Newton { task, certifier, tolerance: 1e-8, stiffness: 1.0 }.run(
            &mut part,
            &pulls,
            &mut |_, _| None,
        );
        Some((Iterate { estimate: set.expand(&part.estimate), ..part }, stop))
    }
}
