use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::{Universe, threading_support};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use mpi::{Count, Threading};

use super::Ranks;
use crate::{Error, Result};

/// The ranks of `MPI_COMM_WORLD`.
#[derive(Clone, Copy, Debug)]
pub struct World {
    rank: usize,
    count: usize,
}

impl World {
    /// The ranks of a `universe`, which must not be dropped while they are in use.
    ///
    /// # Errors
    ///
    /// Unless MPI was started with at least [`Threading::Serialized`]: a solver calls it from
    /// whichever thread of the pool it runs on.
    pub fn new(universe: &Universe) -> Result<Self> {
        if threading_support() < Threading::Serialized {
            let reason =
                "MPI must allow calls from any one thread at a time (MPI_THREAD_SERIALIZED)";
            return Err(Error::Unsupported { reason });
        }
        let world = universe.world();
        Ok(Self { rank: world.rank() as usize, count: world.size() as usize })
    }
}

impl Ranks for World {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.count
    }

    fn all_reduce(&self, own: &[f64], total: &mut [f64]) {
        SimpleCommunicator::world().all_reduce_into(own, total, SystemOperation::sum());
    }

    fn all_gather(&self, own: &[f64], lengths: &[usize], all: &mut [f64]) {
        assert!(Count::try_from(all.len()).is_ok(), "MPI cannot gather {} values", all.len());
        let lengths: Vec<Count> = lengths.iter().map(|&length| length as Count).collect();
        let starts: Vec<Count> = lengths
            .iter()
            .scan(0, |end, length| Some(std::mem::replace(end, *end + length)))
            .collect();
        let mut parts = PartitionMut::new(all, lengths, starts);
        SimpleCommunicator::world().all_gather_varcount_into(own, &mut parts);
    }
}
