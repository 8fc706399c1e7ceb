//! The count of iterations, which runs on from one method to the next.

use std::ops::ControlFlow;

use crate::solver::{Observer, Progress, Stop};

/// Counts the iterations, and shows them to the observer.
pub(super) struct Tally<'a> {
    pub done: usize,
    pub limit: usize,
    /// The number of the user's coefficients, which the intercept follows.
    pub coefficients: usize,
    pub observer: Observer<'a>,
}

impl Tally<'_> {
    /// Counts an iteration, and gives the reason if it must be the last.
    pub fn count(&mut self, progress: Progress<'_>) -> Option<Stop> {
        self.done += 1;
        let estimate = &progress.estimate[..self.coefficients];
        match (self.observer)(&Progress { iteration: self.done, estimate, ..progress }) {
            ControlFlow::Break(()) => Some(Stop::Interrupted),
            ControlFlow::Continue(()) => (self.done >= self.limit).then_some(Stop::IterationLimit),
        }
    }
}
