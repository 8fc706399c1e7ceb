//! The methods that a fit may run, with what their runs share.

use std::cell::OnceCell;

use super::standardised::Standardised;
use crate::Result;
use crate::operator::Operator;
use crate::solver::profile::Profile;
use crate::solver::propagation::Table;
use crate::solver::{LinearStep, Method, Problem, linear};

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
