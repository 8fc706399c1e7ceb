//! What a solve allocates. It has a process to itself, so that the counts are its own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use onsager::ensemble::Iid;
use onsager::operator::{Dense, Order, Shape};
use onsager::solver::{Problem, Solver};
use onsager::{Model, channel, prior};

static CALLS: AtomicUsize = AtomicUsize::new(0);
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every request goes unchanged to the system's allocator.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.fetch_add(1, Relaxed);
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn gamp_needs_a_few_vectors_and_allocates_nothing_while_it_iterates() {
    let (rows, columns) = (2100, 3000);
    let (prior, channel) =
        (prior::GaussBernoulli::new(0.2).unwrap(), channel::Gaussian::new(0.1).unwrap());
    let drawn = Iid::Gaussian.draw_dense::<f64>(Shape::new(rows, columns), 0).unwrap();
    let observations: Vec<f64> = (0..rows).map(|row| (row as f64).sin()).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    pool.broadcast(|_| rayon::join(|| (), || ()));
    for order in [Order::RowMajor, Order::ColumnMajor] {
        let (before, mut calls) = (LIVE.load(Relaxed), [0; 41]);
        PEAK.store(before, Relaxed);
        pool.install(|| {
            let matrix = Dense::new(drawn.entries(), Shape::new(rows, columns), order).unwrap();
            let problem =
                Problem::bayesian(&matrix, &observations, Model::new(&prior, &channel)).unwrap();
            let solved = Solver::new().with_tolerance(0.0).with_max_iterations(40).solve_observed(
                &problem,
                |progress| {
                    calls[progress.iteration] = CALLS.load(Relaxed);
                    ControlFlow::Continue(())
                },
            );
            assert_eq!(solved.unwrap().iterations, 40);
        });
        assert_eq!(calls[40], calls[2]);
        assert!(PEAK.load(Relaxed) - before < 24 * size_of::<f64>() * (rows + columns));
    }
}
