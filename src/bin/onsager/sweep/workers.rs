//! Running the points in parallel.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::grid::Grid;
use super::journal::Journal;
use super::{Fields, Job, Runner, SweepError};
use crate::progress::Progress;

/// Runs the `pending` points, and records each as it finishes.
///
/// A point that is too large to run on every thread at once waits for a later round, with half as
/// many at once. In the last round each runs alone, and the command itself refuses what cannot fit.
pub fn compute<'a>(
    grid: &Grid,
    mut pending: Vec<usize>,
    runner: &dyn Runner,
    journal: Journal<'a>,
) -> Result<Journal<'a>, SweepError> {
    let journal = Mutex::new(journal);
    let progress = Progress::outermost("points", pending.len());
    let mut at_once = rayon::current_num_threads();
    while !pending.is_empty() {
        pending = round(&pending, at_once, |point| {
            let outcome = match runner.prepare(&grid.arguments(point)?) {
                Ok(job) if at_once > 1 && !has_room(at_once as f64 * job.bytes) => {
                    return Ok(false);
                }
                job => job.and_then(attempt),
            };
            journal.lock().unwrap_or_else(PoisonError::into_inner).record(point, outcome)?;
            progress.advance(1);
            Ok(true)
        })?;
        at_once = at_once.div_ceil(2);
    }
    Ok(journal.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// Offers each point to `take`, on `at_once` threads, and returns those that it did not take.
///
/// Each of those threads has one point at a time. Were the points rayon jobs, a thread that waits
/// inside one could steal another, and so on until memory ran out. A thread with no point goes back
/// to the pool, and helps with the parallel parts of the others.
fn round(
    points: &[usize],
    at_once: usize,
    take: impl Fn(usize) -> Result<bool, SweepError> + Sync,
) -> Result<Vec<usize>, SweepError> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut left = Vec::new();
        while let Some(&point) = points.get(next.fetch_add(1, Relaxed)) {
            if !take(point)? {
                left.push(point);
            }
        }
        Ok(left)
    };
    let stop_the_others = |_: &SweepError| next.store(points.len(), Relaxed);
    let results = rayon::broadcast(|thread| {
        if thread.index() < at_once { work().inspect_err(stop_the_others) } else { Ok(Vec::new()) }
    });
    let mut left = results.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    left.sort_unstable();
    Ok(left)
}

fn has_room(bytes: f64) -> bool {
    onsager::require_room::<u8>(bytes, String::new).is_ok()
}

fn attempt(job: Job<'_>) -> Result<Fields, String> {
    catch_unwind(AssertUnwindSafe(job.run))
        .unwrap_or_else(|panic| Err(format!("panicked: {}", message(&*panic))))
}

fn message(panic: &dyn Any) -> &str {
    (panic.downcast_ref::<String>().map(String::as_str))
        .or_else(|| panic.downcast_ref::<&str>().copied())
        .unwrap_or("no message")
}
