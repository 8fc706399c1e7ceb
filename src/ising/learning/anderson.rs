//! Anderson's acceleration of a fixed-point iteration.

use std::collections::VecDeque;

use crate::numeric::vector::{add_scaled, dot, scaled, squared_norm};

const MEMORY: usize = 10;

#[derive(Default)]
pub(super) struct Anderson {
    /// The last step, and where it led.
    last: Option<[Vec<f64>; 2]>,
    /// Orthonormal changes in the step, each with the matching change in where it led.
    changes: VecDeque<[Vec<f64>; 2]>,
}

impl Anderson {
    /// The next point, given a plain `step` and the `image` that it leads to.
    pub fn next(&mut self, step: &[f64], image: &[f64]) -> Vec<f64> {
        if let Some(mut change) = self.last.replace([step.to_vec(), image.to_vec()]) {
            add_scaled(&mut change[0], -1.0, step);
            add_scaled(&mut change[1], -1.0, image);
            if self.changes.len() == MEMORY {
                self.changes.pop_front();
            }
            let before = squared_norm(&change[0]);
            self.project_out(&mut change);
            let after = squared_norm(&change[0]);
            if after > 1e-10 * before {
                self.changes.push_back(change.map(|part| scaled(&part, after.sqrt().recip())));
            }
        }
        let mut mixed = [step.to_vec(), image.to_vec()];
        self.project_out(&mut mixed);
        let [_, next] = mixed;
        next
    }

    fn project_out(&self, pair: &mut [Vec<f64>; 2]) {
        for change in &self.changes {
            let share = dot(&pair[0], &change[0]);
            pair.iter_mut().zip(change).for_each(|(part, change)| add_scaled(part, -share, change));
        }
    }
}
