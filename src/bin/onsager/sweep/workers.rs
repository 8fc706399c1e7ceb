//! Running the points in parallel.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::grid::Grid;
use super::journal::Journal;
use super::{Report, Runner, SweepError};

/// Runs the `pending` points, and records each as it finishes.
///
/// Each of the pool's threads takes one point at a time. Were the points rayon jobs, a thread that
/// waits inside one could steal another, and so on until memory ran out. A thread that finds no
/// point left goes back to the pool, and helps with the parallel parts of the last ones.
pub fn compute<'a>(
    grid: &Grid,
    pending: &[usize],
    runner: &dyn Runner,
    journal: Journal<'a>,
) -> Result<Journal<'a>, SweepError> {
    let journal = Mutex::new(journal);
    let next = AtomicUsize::new(0);
    let progress = progress_bar(pending.len());
    let work = || {
        while let Some(&point) = pending.get(next.fetch_add(1, Relaxed)) {
            let outcome = attempt(runner, &grid.arguments(point)?);
            let mut journal = journal.lock().unwrap_or_else(PoisonError::into_inner);
            journal.record(point, outcome)?;
            progress.inc(1);
        }
        Ok(())
    };
    let stop_the_others = |_: &SweepError| next.store(pending.len(), Relaxed);
    let results = rayon::broadcast(|_| work().inspect_err(stop_the_others));
    results.into_iter().collect::<Result<(), _>>()?;
    Ok(journal.into_inner().unwrap_or_else(PoisonError::into_inner))
}

fn attempt(runner: &dyn Runner, arguments: &[String]) -> Result<Report, String> {
    catch_unwind(AssertUnwindSafe(|| runner.run(arguments)))
        .unwrap_or_else(|panic| Err(format!("panicked: {}", message(&*panic))))
}

fn message(panic: &dyn Any) -> &str {
    (panic.downcast_ref::<String>().map(String::as_str))
        .or_else(|| panic.downcast_ref::<&str>().copied())
        .unwrap_or("no message")
}

/// It draws on standard error, and only if that is a terminal.
fn progress_bar(points: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} points, {eta} left");
    let bar = ProgressBar::new(points as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    bar
}
