use std::sync::{Mutex, PoisonError};

/// Scratch vectors, kept between products so that an iteration allocates nothing.
#[derive(Debug, Default)]
pub(super) struct Spares<T = f64>(Mutex<Vec<Vec<T>>>);

impl<T: Copy + Default> Spares<T> {
    /// Lends out a vector, which holds whatever its last user left. No lock is held meanwhile, as
    /// other products may be running.
    pub fn lend<R>(&self, length: usize, job: impl FnOnce(&mut [T]) -> R) -> R {
        let spares = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut spare = spares().pop().unwrap_or_default();
        spare.resize(spare.len().max(length), T::default());
        let result = job(&mut spare[..length]);
        spares().push(spare);
        result
    }
}
