//! Refusing work that memory cannot hold, before it starts.

use crate::operator::room::has_memory_for;
use crate::{Error, Result};

/// Whether the system would grant this many bytes. None of them is touched.
pub(crate) fn has_room(bytes: f64) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_granted = has_memory_for(bytes) && probe.try_reserve_exact(bytes as usize).is_ok();
    // Or the optimiser drops the request, and assumes that it succeeded.
    std::hint::black_box(probe);
    is_granted
}

/// Refuses a `task` for which the system would not grant `count` values of `T`.
///
/// ```
/// let refusal = onsager::require_room::<f64>(1e17, || "keeping every sample".into());
/// assert!(refusal.unwrap_err().to_string().starts_with("keeping every sample needs 800000000.0 GB"));
/// ```
pub fn require_room<T>(count: f64, task: impl FnOnce() -> String) -> Result<()> {
    let bytes = count * size_of::<T>() as f64;
    if has_room(bytes) {
        Ok(())
    } else {
        Err(Error::NoRoom { task: task(), gigabytes: bytes / 1e9 })
    }
}
