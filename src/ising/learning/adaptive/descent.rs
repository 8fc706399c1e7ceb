//! Limited-memory BFGS on a convex function of which only the gradient is known.

use crate::numeric::secants::History;
use crate::numeric::vector::{add_scaled, dot};

const MEMORY: usize = 6;

/// A spin's cost is near its quadratic model only over a step of this size in a coupling.
const LONGEST_STRIDE: f64 = 1.0;

/// A step may pass the minimum along its line until the slope is this share of what it was.
const OVERSHOOT: f64 = 0.5;
const MOST_TRIALS: usize = 30;

pub(super) struct Descent {
    pub point: Vec<f64>,
    pub gradient: Vec<f64>,
}

impl Descent {
    /// Steps until the next step `is_near` enough, and says whether it came to that.
    pub fn run(
        &mut self,
        gradient_at: impl Fn(&[f64]) -> Vec<f64>,
        rough_inverse: impl Fn(&[f64]) -> Vec<f64>,
        is_near: impl Fn(&[f64]) -> bool,
        iterations: usize,
    ) -> bool {
        let mut history = History::new(MEMORY);
        for _ in 0..iterations {
            let direction = history.direction(&self.gradient, &rough_inverse);
            if is_near(&direction) {
                return true;
            }
            let Some(next) = self.search(&direction, &gradient_at) else { break };
            history.remember([&self.point, &self.gradient], [&next.point, &next.gradient]);
            *self = next;
        }
        false
    }

    fn search(&self, direction: &[f64], gradient_at: impl Fn(&[f64]) -> Vec<f64>) -> Option<Self> {
        let fall = -dot(&self.gradient, direction);
        let stride = direction.iter().fold(LONGEST_STRIDE, |most, entry| entry.abs().max(most));
        let mut length = LONGEST_STRIDE / stride;
        for _ in (0..MOST_TRIALS).take_while(|_| fall > 0.0) {
            let mut point = self.point.clone();
            add_scaled(&mut point, length, direction);
            let gradient = gradient_at(&point);
            let rise = dot(&gradient, direction);
            if rise.is_finite() && rise <= OVERSHOOT * fall {
                return Some(Self { point, gradient });
            }
            length *= if rise.is_finite() { (fall / (fall + rise)).max(0.1) } else { 0.1 };
        }
        None
    }
}
