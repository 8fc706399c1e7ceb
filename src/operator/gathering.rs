//! Lets jobs that each multiply one vector at a time share their passes over a stored matrix.
//!
//! Each job has a thread. When all are waiting for a product, the caller forms those products
//! together. So the solvers need no second form for many right-hand sides.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Margin, Operator, Order, Shape, Side, Stored, products};
use crate::linalg::{many::multiply_many, with_entries};

/// The jobs that run at once.
const JOBS: usize = 32;

/// A smaller matrix stays in cache, where waking the threads costs more than it saves.
const LEAST_ENTRIES: usize = 1 << 20;

/// The arithmetic of a shared pass takes as long as reading this many bytes for each entry.
const SHARED_PASS_BYTES: usize = 24;

struct Request {
    side: Side,
    input: Vec<f64>,
    reply: Sender<Vec<f64>>,
}

/// Says that a thread has no more to ask, however it ends.
struct Leaving(Sender<Option<Request>>);

impl Drop for Leaving {
    fn drop(&mut self) {
        let _ = self.0.send(None);
    }
}

/// A matrix whose products are gathered while [`run`](Self::run) lasts, and are its own otherwise.
pub(crate) struct Gathering<'a> {
    matrix: &'a dyn Operator,
    entries: Stored<'a>,
    /// The side whose lines are contiguous.
    major: Side,
    /// The fewest vectors for which a shared pass beats a fused pass for each.
    break_even: usize,
    /// Where requests go, while `run` lasts.
    desk: Mutex<Option<Sender<Option<Request>>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the `work` on each pool, and waits for it after doing something else `meanwhile`.
fn on_each(pools: &[rayon::ThreadPool], work: &(dyn Fn() + Sync), meanwhile: impl FnOnce()) {
    let Some((pool, rest)) = pools.split_first() else { return meanwhile() };
    pool.in_place_scope(|scope| {
        scope.spawn(|_| work());
        on_each(rest, work, meanwhile);
    });
}

impl<'a> Gathering<'a> {
    /// `None` unless the matrix is stored, and it and the number of `jobs` are large enough to gain.
    pub fn new(matrix: &'a dyn Operator, jobs: usize) -> Option<Self> {
        let Shape { rows, columns } = matrix.shape();
        let (entries, order) =
            matrix.stored().filter(|_| rows.saturating_mul(columns) >= LEAST_ENTRIES)?;
        let break_even =
            with_entries!(entries, |entries| SHARED_PASS_BYTES / size_of_val(&entries[0]));
        (jobs >= break_even).then(|| Self {
            matrix,
            entries,
            major: order.major(),
            break_even,
            desk: Mutex::default(),
        })
    }

    /// Does the `job` for each index below `count`. Jobs may wait for nothing but products.
    pub fn run<T: Send>(&self, count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
        // A job must not wait inside the pool that will serve it, so each has a pool of its own.
        let build = |_| rayon::ThreadPoolBuilder::new().num_threads(1).build().ok();
        let pools: Vec<_> = (0..count.min(JOBS)).map_while(build).collect();
        if pools.len() < 2 {
            return (0..count).map(job).collect();
        }
        let (sender, requests) = channel();
        *lock(&self.desk) = Some(sender.clone());
        let mut results: Vec<Option<T>> = (0..count).map(|_| None).collect();
        let queue = Mutex::new(results.iter_mut().enumerate());
        let work = || {
            let _leaving = Leaving(sender.clone());
            std::iter::from_fn(|| lock(&queue).next())
                .for_each(|(index, result)| *result = Some(job(index)));
        };
        on_each(&pools, &work, || self.serve(requests, pools.len()));
        *lock(&self.desk) = None;
        results.into_iter().flatten().collect()
    }

    /// Answers requests until all the `running` threads have left.
    fn serve(&self, requests: Receiver<Option<Request>>, mut running: usize) {
        let mut waiting: Vec<Request> = Vec::new();
        while running > 0 {
            match requests.recv() {
                Ok(Some(request)) => waiting.push(request),
                _ => running -= 1,
            }
            if waiting.len() == running && running > 0 {
                // The others wait a turn, and so fall into step.
                let of_rows = waiting.iter().filter(|request| request.side == Side::Rows).count();
                let side = if 2 * of_rows >= running { Side::Rows } else { Side::Columns };
                let served: Vec<_> =
                    waiting.extract_if(.., |request| request.side == side).collect();
                self.answer(side, &served);
            }
        }
    }

    /// Replies to requests that are all for one `side`.
    fn answer(&self, side: Side, requests: &[Request]) {
        let inputs: Vec<&[f64]> = requests.iter().map(|request| &*request.input).collect();
        let products = if 2 * inputs.len() < self.break_even {
            inputs.iter().map(|input| products(self.matrix, side, input)).collect()
        } else {
            let length = self.shape().count(self.major.other());
            multiply_many(self.entries, length, side != self.major, &inputs)
        };
        for (request, product) in requests.iter().zip(products) {
            let _ = request.reply.send(product);
        }
    }
}

impl Operator for Gathering<'_> {
    fn shape(&self) -> Shape {
        self.matrix.shape()
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.multiply(Side::Rows, x, out);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.multiply(Side::Columns, s, out);
    }

    fn multiply(&self, side: Side, input: &[f64], out: &mut [f64]) {
        let Some(desk) = lock(&self.desk).clone() else {
            return self.matrix.multiply(side, input, out);
        };
        self.shape().assert_matches(side, input, out);
        let (reply, product) = channel();
        let _ = desk.send(Some(Request { side, input: input.to_vec(), reply }));
        out.copy_from_slice(&product.recv().expect("every request is served"));
    }

    fn common_singular_value(&self) -> Option<f64> {
        self.matrix.common_singular_value()
    }

    fn stored(&self) -> Option<(Stored<'_>, Order)> {
        self.matrix.stored()
    }

    fn margins(&self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
        self.matrix.margins(scales)
    }
}
