//! Progress bars, which show on a terminal once a job has run for a while.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(500);

static HAS_OUTERMOST: AtomicBool = AtomicBool::new(false);

pub struct Progress(ProgressBar);

impl Progress {
    /// A count of `unit`s, out of `total` if that is known.
    pub fn new(unit: &'static str, total: Option<usize>) -> Self {
        let template = if total.is_some() {
            "{wide_bar} {pos}/{len} {msg}, {eta} left"
        } else {
            "{spinner} {pos} {msg}"
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(
            total.map(|total| total as u64),
            ProgressDrawTarget::hidden(),
        );
        Self(bar.with_style(style).with_message(unit).with_finish(ProgressFinish::AndClear))
    }

    /// A bar that shows at once, and keeps those of the jobs within it from showing.
    pub fn outermost(unit: &'static str, total: usize) -> Self {
        HAS_OUTERMOST.store(true, Relaxed);
        let progress = Self::new(unit, Some(total));
        progress.0.set_draw_target(ProgressDrawTarget::stderr());
        progress.0.tick();
        progress
    }

    /// An observer that counts a solver's iterations.
    pub fn of_solver(
        &self,
    ) -> impl FnMut(&onsager::solver::Progress<'_>) -> ControlFlow<()> + Send {
        |step| {
            if step.iteration % 8 == 0 {
                self.advance(8);
            }
            ControlFlow::Continue(())
        }
    }

    pub fn advance(&self, steps: u64) {
        if self.0.is_hidden()
            && self.0.elapsed() > PATIENCE
            && !HAS_OUTERMOST.load(Relaxed)
            && crate::cluster::is_leader()
        {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.inc(steps);
    }
}
