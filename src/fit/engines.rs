//! The methods that a fit may run, with what their runs share.

use std::cell::OnceCell;

use super::standardised::Standardised;
use crate::Result;
use crate::linear::{self, Table};
use crate::numeric::vector::{product, scaled};
use crate::operator::{Operator, Side};
use crate::solver::profile::Profile;
use crate::solver::{LinearStep, Method, Problem};

/// In the logarithm of a scale.
const LARGE_CHANGE: f64 = 0.5;

/// Each costly part is made when a method first needs it.
pub(super) struct Engines<'a> {
    pub matrix: &'a Standardised<'a>,
    pub profile: Profile,
    table: &'a OnceCell<Result<Table>>,
    linear: OnceCell<Result<Box<dyn LinearStep + 'a>>>,
}

impl<'a> Engines<'a> {
    pub fn new(matrix: &'a Standardised<'a>, table: &'a OnceCell<Result<Table>>) -> Self {
        Self { matrix, profile: matrix.units.profile(), table, linear: OnceCell::new() }
    }

    /// Gives GAMP's columns these `shares` of their scales, if that is a large change. Says if so.
    pub fn rescale_columns(&mut self, shares: &[f64]) -> bool {
        let scales =
            scaled(&product(&self.matrix.units.squares, shares), self.profile.mean_square.recip());
        let current = &mut self.profile.scales[Side::Columns];
        let is_far = |(at, scale): (usize, &f64)| {
            (scale / current.as_ref().map_or(1.0, |current| current[at])).ln().abs() > LARGE_CHANGE
        };
        let is_due = scales.iter().enumerate().any(is_far);
        if is_due {
            *current = Some(scales);
        }
        is_due
    }

    /// The problem that `pose` makes of the matrix, with all that the `method` needs.
    pub fn problem<'b>(
        &'b self,
        method: Method,
        pose: impl FnOnce(&'b dyn Operator) -> Result<Problem<'b>>,
    ) -> Result<Problem<'b>> {
        let mut problem;
        match method {
            Method::Propagation => {
                problem = pose(self.table()?.matrix())?;
                problem.table = Some(self.table()?);
            }
            Method::Vamp => {
                // A stored matrix factorises many times faster than its products would.
                let copy = self.matrix.raw().stored().and_then(|_| self.table().ok());
                let matrix = copy.map_or(self.matrix as &dyn Operator, Table::matrix);
                let linear = self.linear.get_or_init(|| linear::choose(matrix));
                problem = pose(matrix)?;
                problem.linear = Some(&**linear.as_ref().map_err(Clone::clone)?);
            }
            _ => {
                problem = pose(self.matrix)?;
                problem.profile = Some(&self.profile);
            }
        }
        Ok(problem)
    }

    fn table(&self) -> Result<&'a Table> {
        self.table.get_or_init(|| Table::new(self.matrix)).as_ref().map_err(Clone::clone)
    }
}
