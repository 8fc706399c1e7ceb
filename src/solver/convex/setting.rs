//! An objective at one strength, as every method sees it.

use super::baseline::Baseline;
use super::certificate::{Certificate, Certifier};
use super::design::Design;
use super::task::{Columns, Iterate, Task};
use crate::numeric::vector::{mean, squared_norm};
use crate::operator::Operator;
use crate::solver::Solver;

/// With no gap to judge it, an estimate this many times more powerful than is typical has run off.
const RUN_OFF: f64 = 1e3;

pub(super) struct Setting<'a> {
    pub solver: &'a Solver,
    pub design: &'a Design<'a>,
    pub rows: &'a Baseline<'a>,
    pub columns: Columns<'a>,
    pub certifier: Certifier<'a>,
    pub strength: f64,
    /// The distance from the minimum at which to stop.
    pub tolerance: f64,
}

/// An iterate, with how far it is from the minimum.
#[derive(Clone)]
pub(super) struct Certified {
    pub iterate: Iterate,
    pub certificate: Certificate,
}

impl Setting<'_> {
    /// The problem on all the columns.
    pub fn task(&self) -> Task<'_> {
        Task { matrix: self.design, rows: self.rows, columns: &self.columns }
    }

    pub fn certify(&self, mut iterate: Iterate) -> Certified {
        let certificate = self.certifier.certify(self.task(), &mut iterate);
        Certified { iterate, certificate }
    }

    /// Variances of the coefficients that add up to this variance of each row.
    pub fn shared_variances(&self, row_variance: f64) -> Vec<f64> {
        let total = row_variance * self.design.shape().alpha();
        self.columns.norms.iter().map(|norm| total / (norm * norm)).collect()
    }

    /// The mean square of coefficients that would make a typical change in the projections.
    pub fn typical_power(&self) -> f64 {
        mean(&self.shared_variances(self.rows.spread.powi(2) / self.design.shape().rows as f64))
    }

    /// Whether an estimate with no gap may be on its way to infinity.
    pub fn may_have_run_off(&self, estimate: &[f64]) -> bool {
        self.rows.can_escape()
            || squared_norm(estimate) > RUN_OFF * self.typical_power() * estimate.len() as f64
    }
}
