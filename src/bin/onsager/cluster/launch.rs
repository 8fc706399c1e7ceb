//! What a launcher tells the processes that it starts.

use crate::failure::Failure;

/// The number of tasks, as Open MPI, MPICH and `srun` give it. A batch script's `SLURM_NTASKS` is only
/// the number that it may start.
const COUNTS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// A task's own number, from 0.
const PLACES: [&str; 2] = ["PMIX_RANK", "SLURM_PROCID"];

/// Refuses to be one of several tasks, if they are not the ranks of one MPI job.
pub fn refuse_copies(can_share: bool) -> Result<(), Failure> {
    let number =
        |name: &'static str| Some((name, std::env::var(name).ok()?.parse::<usize>().ok()?));
    let is_one_of_several = match COUNTS.into_iter().find_map(number) {
        Some(count) => (count.1 > 1).then_some(count),
        None => PLACES.into_iter().find_map(number).filter(|place| place.1 > 0),
    };
    let is_alone = super::ranks().is_none_or(|ranks| ranks.count() == 1);
    let Some((name, value)) = is_one_of_several.filter(|_| is_alone) else { return Ok(()) };
    let remedy = match (can_share, cfg!(feature = "mpi")) {
        (true, true) => "To share one fit, launch with `mpirun` or `srun --mpi=pmix`",
        (true, false) => "To share one fit, build with `--features mpi`",
        (false, _) => "Run it as one task",
    };
    Err(Failure::Usage(format!(
        "this is one of several tasks ({name} is {value}) that MPI does not join, so each would do \
         all the work and write the same files. {remedy}. If each task has work of its own, set \
         {}=1 for it",
        COUNTS.into_iter().find(|&count| count == name).unwrap_or(COUNTS[2])
    )))
}
