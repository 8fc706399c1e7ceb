//! How many threads each rank gets.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::thread::available_parallelism;

use onsager::operator::Ranks;

/// Ranks that run on the same cores share them out. All then take the least share, since a sum's
/// last digits depend on the number of threads.
pub fn for_each_rank(ranks: &dyn Ranks) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let cores = status.lines().find(|line| line.starts_with("Cpus_allowed_list"));
    let mut hasher = DefaultHasher::new();
    (mpi::environment::processor_name().ok(), cores).hash(&mut hasher);
    let place = (hasher.finish() >> 12) as usize;
    let sharers = ranks.poll(place).into_iter().filter(|&other| other == place).count();
    let share = available_parallelism().map_or(1, usize::from) / sharers;
    ranks.poll(share.max(1)).into_iter().min().unwrap_or(1)
}
