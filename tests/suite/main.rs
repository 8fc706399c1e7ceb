//! Tests of the library through its public interface.

mod adapters;
mod awkward;
mod bad_input;
mod complexity;
mod complexity_empirical;
mod conformance;
mod convex_simulation;
mod convex_theory;
mod coupled;
mod covariates;
mod distributed;
mod error_bars;
mod extremes;
mod gamp;
mod inference;
mod ising_default;
mod ising_learning;
mod ising_models;
mod ising_theory;
mod learning;
mod losses;
mod matrices;
mod models;
mod new_rows;
mod non_convex;
mod ownership;
mod penalised;
mod random_models;
mod rotational;
mod sampling;
mod selection;
mod tables;
mod theory;
mod together;
mod tuning;
mod vamp;

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance * expected.abs(),
        "{found:e} is not {expected:e}"
    );
}

/// Runs a job on a pool of this many threads.
fn on_threads<T: Send>(threads: usize, job: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(job)
}
