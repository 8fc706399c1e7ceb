use std::sync::{Mutex, PoisonError};

/// Scratch vectors, kept between products so that an iteration allocates nothing.
#[derive(Debug, Default)]
pub(super) struct Spares(Mutex<Vec<Vec<f64>>>);

impl Spares {
    /// Lends out a vector, which holds whatever its last user left. No lock is held meanwhile, as
    /// other products may be running.
    pub fn lend<R>(&self, length: usize, job: impl FnOnce(&mut [f64]) -> R) -> R {
        let spares = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut spare = spares().pop().unwrap_or_default();
        spare.resize(spare.len().max(length), 0.0);
        let result = job(&mut spare[..length]);
        spares().push(spare);
        result
    }
}
