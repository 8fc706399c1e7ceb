//! When the denoisers learn, and when they stop so that the solver can converge.

/// Learning ends after this many steps, or after a few in a row that hardly change the log-evidence.
const STEPS: usize = 100;
const QUIET_STEPS: usize = 3;
const QUIET_CHANGE: f64 = 0.01;

/// A unit of change in the log-evidence counts as this much residual.
const RESIDUAL_PER_CHANGE: f64 = 1e-3;

#[derive(Default)]
pub(super) struct Schedule {
    steps: usize,
    quiet_steps: usize,
}

impl Schedule {
    /// Calls `learn` if it is due, and returns the residual that its change amounts to.
    pub fn step(&mut self, learn: impl FnOnce() -> f64) -> f64 {
        if self.steps == STEPS || self.quiet_steps == QUIET_STEPS {
            return 0.0;
        }
        let change = learn().min(1.0);
        self.steps += 1;
        self.quiet_steps = if change < QUIET_CHANGE { self.quiet_steps + 1 } else { 0 };
        RESIDUAL_PER_CHANGE * change
    }
}
