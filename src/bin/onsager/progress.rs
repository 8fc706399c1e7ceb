//! Progress bars, which show on a terminal once a job has run for a while.

use std::io::{IsTerminal, stderr};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

static HAS_OUTERMOST: AtomicBool = AtomicBool::new(false);

pub struct Progress(ProgressBar);

impl Progress {
    /// A count of `unit`s, out of `total` if that is known. It turns until it is dropped, even
    /// through work that has nothing to count.
    pub fn new(unit: &'static str, total: Option<usize>) -> Self {
        let is_wanted =
            stderr().is_terminal() && !HAS_OUTERMOST.load(Relaxed) && crate::cluster::is_leader();
        let bar = hidden_bar(unit, total);
        let weak = bar.downgrade();
        // With no thread to be had, there is just no bar.
        let _ = is_wanted.then(|| {
            thread::Builder::new().spawn(move || {
                thread::sleep(PATIENCE);
                while let Some(bar) = weak.upgrade() {
                    if bar.is_hidden() {
                        bar.set_draw_target(ProgressDrawTarget::stderr());
                    }
                    bar.tick();
                    drop(bar);
                    thread::sleep(TICK);
                }
            })
        });
        Self(bar)
    }

    /// A bar that shows at once, and keeps those of the jobs within it from showing.
    pub fn outermost(unit: &'static str, total: usize) -> Self {
        HAS_OUTERMOST.store(true, Relaxed);
        let bar = hidden_bar(unit, Some(total));
        bar.set_draw_target(ProgressDrawTarget::stderr());
        bar.tick();
        Self(bar)
    }

    /// An observer that counts a solver's iterations.
    pub fn of_solver(
        &self,
    ) -> impl FnMut(&onsager::solver::Progress<'_>) -> ControlFlow<()> + Send {
        |step| {
            self.0.set_position(step.iteration as u64);
            ControlFlow::Continue(())
        }
    }

    pub fn advance(&self, steps: u64) {
        self.0.inc(steps);
    }
}

fn hidden_bar(unit: &'static str, total: Option<usize>) -> ProgressBar {
    let template = if total.is_some() {
        "{wide_bar} {pos}/{len} {msg}, {eta} left"
    } else {
        "{spinner} {pos} {msg}, {elapsed}"
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::with_draw_target(
        total.map(|total| total as u64),
        ProgressDrawTarget::hidden(),
    );
    bar.with_style(style).with_message(unit).with_finish(ProgressFinish::AndClear)
}
