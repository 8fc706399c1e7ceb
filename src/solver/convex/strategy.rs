//! The choice of method, and the order in which the others take over.

use super::minimisation::Minimisation;
use super::working_set::support;
use crate::Result;
use crate::numeric::vector::squared_norm;
use crate::operator::{Operator, can_copy_columns};
use crate::solver::{Method, Solution, Stop};

/// Below this many rows or columns, a matrix is too small for message passing to pay.
const LEAST_LINES: usize = 100;

/// With no gap to judge it, an estimate this many times more powerful than is typical has run off.
const WILD_POWER: f64 = 1e3;

impl Minimisation<'_> {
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
        if stop.is_none() && self.suits_quasi_newton() {
            stop = self.follow_secants();
        }
        Ok(stop.unwrap_or_else(|| self.safeguard()))
    }

    fn choose(&self) -> Method {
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
        // A path of ridges repays one factorisation.
        let is_ridge_path = is_large && is_stored && is_ridge && self.is_path;
        if self.passing.is_prepared()
            || is_ridge_path && can_copy_columns::<f64>(self.design, shape.columns)
        {
            Method::Vamp
        } else if is_large && self.passing.suits_gamp() {
            Method::Gamp
        } else {
            Method::CoordinateDescent
        }
    }
}
