//! How the estimate moves, which tells the damping whether it oscillates.

use crate::numeric::vector::{squared_norm, sum_over};

/// The last two moves of the estimate.
pub(super) struct Motion {
    position: Vec<f64>,
    last_move: Vec<f64>,
    last_size: f64,
}

/// How a move compares with the one before.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub cosine: f64,
    /// The ratio of their squared lengths.
    pub growth: f64,
}

impl Motion {
    pub fn new(position: &[f64]) -> Self {
        let last_move = vec![0.0; position.len()];
        Self { position: position.to_vec(), last_move, last_size: f64::INFINITY }
    }

    pub fn reset(&mut self, position: &[f64]) {
        self.position.copy_from_slice(position);
        self.last_size = f64::INFINITY;
        self.last_move.fill(0.0);
    }

    /// The squared length of the move to `position`, and how it turned.
    pub fn follow(&mut self, position: &[f64]) -> (f64, Turn) {
        let count = position.len();
        let (old, last_move) = (&mut self.position[..count], &mut self.last_move[..count]);
        let alignment = sum_over(count, |at| (position[at] - old[at]) * last_move[at]);
        for at in 0..count {
            (last_move[at], old[at]) = (position[at] - old[at], position[at]);
        }
        let size = squared_norm(last_move);
        let last_size = std::mem::replace(&mut self.last_size, size);
        (size, Turn { cosine: alignment / (size * last_size).sqrt(), growth: size / last_size })
    }
}
