//! The memory of limited-memory BFGS (Nocedal, 1980).

use std::collections::VecDeque;

use super::vector::{add_scaled, dot, scaled};

/// A move, the change that it made in the gradient, and their product.
pub(crate) struct Secant {
    step: Vec<f64>,
    pub change: Vec<f64>,
    pub overlap: f64,
}

/// The latest secants, newest first.
pub(crate) struct History {
    secants: VecDeque<Secant>,
    capacity: usize,
}

impl History {
    pub fn new(capacity: usize) -> Self {
        Self { secants: VecDeque::new(), capacity }
    }

    pub fn newest(&self) -> Option<&Secant> {
        self.secants.front()
    }

    /// Remembers a move between two points, each with its gradient.
    pub fn remember(&mut self, from: [&[f64]; 2], to: [&[f64]; 2]) {
        self.secants.truncate(self.capacity - 1);
        let [mut step, mut change] = to.map(<[f64]>::to_vec);
        add_scaled(&mut step, -1.0, from[0]);
        add_scaled(&mut change, -1.0, from[1]);
        let overlap = dot(&step, &change);
        if overlap > 0.0 {
            self.secants.push_front(Secant { step, change, overlap });
        }
    }

    /// The step that the secants take for Newton's, given a rough `inverse` of the Hessian.
    pub fn direction(
        &self,
        gradient: &[f64],
        inverse: impl FnOnce(&[f64]) -> Vec<f64>,
    ) -> Vec<f64> {
        let (mut direction, mut shares) = (scaled(gradient, -1.0), Vec::new());
        for Secant { step, change, overlap } in &self.secants {
            let share = dot(step, &direction) / overlap;
            add_scaled(&mut direction, -share, change);
            shares.push(share);
        }
        direction = inverse(&direction);
        for (Secant { step, change, overlap }, share) in self.secants.iter().zip(shares).rev() {
            let correction = share - dot(change, &direction) / overlap;
            add_scaled(&mut direction, correction, step);
        }
        direction
    }
}
