//! The other processes of a `fit` that `mpirun` started. Otherwise this one is alone, and leads.

#[cfg(feature = "mpi")]
mod job;
mod launch;
#[cfg(feature = "mpi")]
mod threads;

use onsager::Error;
use onsager::operator::{Distributed, Operator};

#[cfg(not(feature = "mpi"))]
pub use alone::{check_in, ranks, together};
#[cfg(feature = "mpi")]
pub use job::{check_in, ranks, together};
pub use launch::refuse_copies;

use crate::input::Table;

#[cfg(not(feature = "mpi"))]
mod alone {
    use crate::failure::Failure;

    pub fn together<T>(
        work: impl FnOnce(Option<usize>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        work(None)
    }

    pub fn ranks() -> Option<&'static dyn onsager::operator::Ranks> {
        None
    }

    pub fn check_in() -> bool {
        true
    }
}

/// Whether this process is the one that prints and writes files.
pub fn is_leader() -> bool {
    ranks().is_none_or(|ranks| ranks.rank() == 0)
}

/// The whole matrix, of which each rank's `table` holds some rows. Call it once, after all reading.
pub fn operator(table: &Table) -> onsager::Result<Box<dyn Operator + '_>> {
    let Some(ranks) = ranks() else { return table.operator() };
    let own = table.operator().map_err(|mut error| {
        if let Error::MatrixEntry { row, .. } = &mut error {
            *row += ranks.share(table.rows).start;
        }
        error
    })?;
    if !check_in() {
        return Err(Error::Unsupported { reason: "another rank could not read its input" });
    }
    Ok(Box::new(Distributed::new(own, ranks)?))
}
