//! What the tests of the factorisations share.

use crate::random::{normals, stream};

pub(crate) fn gaussian(count: usize, seed: u64) -> Vec<f64> {
    normals(count, &mut stream(seed, count as u64))
}

/// Checks that no entry is off by more than `tolerance` times the largest true entry.
#[track_caller]
pub(crate) fn assert_close(found: &[f64], truth: &[f64], tolerance: f64) {
    assert_eq!(found.len(), truth.len());
    let size = truth.iter().fold(0.0, |size, value| value.abs().max(size));
    for (found, truth) in found.iter().zip(truth) {
        assert!(
            (found - truth).abs() <= tolerance * size,
            "{found:e} is not {truth:e} at size {size:e}"
        );
    }
}

pub(crate) fn on_threads<T: Send>(count: usize, job: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(job)
}
