//! The other processes of a `fit` that `mpirun` started. Otherwise this one is alone, and leads.

#[cfg(feature = "mpi")]
mod job;
#[cfg(feature = "mpi")]
mod threads;

use onsager::operator::{Distributed, Operator};

#[cfg(not(feature = "mpi"))]
pub use alone::{check_in, ranks, together};
#[cfg(feature = "mpi")]
pub use job::{check_in, ranks, together};

use crate::failure::Failure;

#[cfg(not(feature = "mpi"))]
mod alone {
    use super::Failure;

    pub fn together<T>(
        work: impl FnOnce(Option<usize>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        work(None)
    }

    pub fn ranks() -> Option<&'static dyn onsager::operator::Ranks> {
        None
    }

    pub fn check_in() -> Result<(), Failure> {
        Ok(())
    }
}

/// Whether this process is the one that prints and writes files.
pub fn is_leader() -> bool {
    ranks().is_none_or(|ranks| ranks.rank() == 0)
}

/// The whole matrix, once every rank has read and checked its `own` rows.
pub fn whole<'a>(own: Box<dyn Operator + 'a>) -> Result<Box<dyn Operator + 'a>, Failure> {
    let Some(ranks) = ranks() else { return Ok(own) };
    check_in()?;
    Ok(Box::new(Distributed::new(own, ranks)?))
}
