//! Starts and ends MPI, so that a failure on any rank ends them all with one message.

use std::cell::RefCell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use clap::CommandFactory;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use onsager::operator::{Ranks, World};

use super::threads;
use crate::failure::Failure;
use crate::{Arguments, BAD_INPUT};

/// Open MPI, MPICH and Slurm each set one of these for the processes that they launch.
const LAUNCH_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"];

/// How long a rank that fails during the fit waits for the others, which may be waiting for its sums.
const PATIENCE: Duration = Duration::from_secs(10);

/// How long rank 0 has to end the others, before they say why they are ending it.
const HEAD_START: Duration = Duration::from_secs(3);

static WORLD: OnceLock<World> = OnceLock::new();

thread_local! {
    /// A communicator belongs to one thread.
    static MEETINGS: RefCell<Option<Meetings>> = const { RefCell::new(None) };
}

/// The ranks meet when they have read their input, and at the end. One that fails goes straight to
/// the next meeting, which is then the last.
struct Meetings {
    /// Keeps the meetings apart from a solver's sums.
    communicator: SimpleCommunicator,
    has_checked_in: bool,
    /// The failure of the lowest rank that has one, once a meeting has found it.
    failure: Option<Failure>,
}

pub fn ranks() -> Option<&'static dyn Ranks> {
    WORLD.get().map(|world| world as _)
}

/// Runs `work`, which is told its number of threads, as one of the ranks if this is a launched `fit`.
/// A failure on any of them is the result on all.
pub fn together<T>(work: impl FnOnce(Option<usize>) -> Result<T, Failure>) -> Result<T, Failure> {
    let started =
        is_launched_fit().then(|| mpi::initialize_with_threading(mpi::Threading::Serialized));
    let Some((universe, _)) = started.flatten() else { return work(None) };
    let world = World::new(&universe)?;
    let world = WORLD.get_or_init(|| world);
    std::panic::set_hook(Box::new(|panic| abort(&panic.to_string())));
    MEETINGS.set(Some(Meetings {
        communicator: universe.world().duplicate(),
        has_checked_in: false,
        failure: None,
    }));

    let mut outcome = work(Some(threads::for_each_rank(world)));
    if let Some(mut meetings) = MEETINGS.take() {
        meetings.meet(outcome.as_ref().err());
        outcome = meetings.failure.map_or(outcome, Err);
    }
    // The launcher kills every rank as soon as one has exited, so the message must be out by then.
    let outcome = outcome.map_err(Failure::announce);
    universe.world().barrier();
    outcome
}

/// Waits until every rank has read its input, or has failed to. Says whether all is well.
pub fn check_in() -> bool {
    MEETINGS.with_borrow_mut(|meetings| {
        let meetings = meetings.as_mut().expect("ranks check in on the main thread");
        meetings.meet(None);
        meetings.has_checked_in = true;
        meetings.failure.is_none()
    })
}

/// Other commands stay apart, so that one launch can run the shards of a sweep.
fn is_launched_fit() -> bool {
    let is_fit = || {
        let lenient = Arguments::command().ignore_errors(true).try_get_matches();
        lenient.is_ok_and(|matches| matches.subcommand_name() == Some("fit"))
    };
    LAUNCH_VARIABLES.iter().any(|name| std::env::var_os(name).is_some()) && is_fit()
}

impl Meetings {
    fn meet(&mut self, own: Option<&Failure>) {
        if self.failure.is_some() {
            return;
        }
        let first = self.first_failed(own);
        if first == self.communicator.size() {
            return;
        }
        let mut message = own.map(Failure::to_string).unwrap_or_default().into_bytes();
        let (root, mut length) = (self.communicator.process_at_rank(first), message.len());
        root.broadcast_into(&mut length);
        message.resize(length, 0);
        root.broadcast_into(&mut message[..]);
        let message = String::from_utf8_lossy(&message).into_owned();
        self.failure = Some(if first == 0 {
            Failure::Usage(message)
        } else {
            Failure::OnRank { rank: first, message }
        });
    }

    /// The lowest rank that has failed, or else their number.
    fn first_failed(&self, own: Option<&Failure>) -> i32 {
        let ranks = &self.communicator;
        let (vote, mut first) = (if own.is_some() { ranks.rank() } else { ranks.size() }, 0);
        let clock = Instant::now();
        mpi::request::scope(|scope| {
            let mut request =
                ranks.immediate_all_reduce_into(scope, &vote, &mut first, SystemOperation::min());
            while let Err(pending) = request.test() {
                request = pending;
                if let Some(own) = own.filter(|_| self.has_checked_in && clock.elapsed() > PATIENCE)
                {
                    abort(&own.to_string());
                }
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        first
    }
}

/// Ends every rank, without their help.
fn abort(message: &str) -> ! {
    let rank = ranks().map_or(0, Ranks::rank);
    // Rank 0 speaks for any that have the same trouble.
    if rank > 0 {
        std::thread::sleep(HEAD_START);
    }
    crate::tell(&format!("error: on rank {rank}: {message}"));
    SimpleCommunicator::world().abort(BAD_INPUT.into())
}
