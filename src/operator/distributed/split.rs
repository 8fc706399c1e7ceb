use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use super::Ranks;
use crate::debug::debug_fields;
use crate::operator::Block;

/// Vectors are gathered together until they hold this many values.
const GATHERED_VALUES: usize = 1 << 22;

/// Which rank holds which rows of a matrix, and how their results are brought together.
///
/// Every rank must make the same calls, in the same order.
pub struct Split<'a> {
    ranks: &'a dyn Ranks,
    /// The rows of each rank.
    shares: Vec<Range<usize>>,
    /// What is sent and what is received.
    buffers: Mutex<[Vec<f64>; 2]>,
}

impl<'a> Split<'a> {
    /// The split in which the ranks have these numbers of rows.
    pub(super) fn new(ranks: &'a dyn Ranks, heights: &[usize]) -> Self {
        let follow = |end: &mut usize, rows| Some(std::mem::replace(end, *end + rows)..*end);
        let shares = heights.iter().copied().scan(0, follow).collect();
        Self { ranks, shares, buffers: Mutex::default() }
    }

    /// This rank's rows.
    pub fn own_rows(&self) -> Range<usize> {
        self.shares[self.ranks.rank()].clone()
    }

    /// The part of a `block` of all the rows that is this rank's.
    pub fn own_part<'b>(&self, mut block: Block<'b>) -> Block<'b> {
        block.split_off_front(self.own_rows().start);
        block.split_off_front(self.own_rows().len())
    }

    pub(super) fn rows(&self) -> usize {
        self.shares.last().map_or(0, |share| share.end)
    }

    /// Replaces each of the `parts` by its sum over the ranks, in one all-reduce.
    ///
    /// # Panics
    ///
    /// If the ranks differ in what should be their `common` vector. They would go on to take
    /// different branches, and wait for each other for ever.
    pub fn sum(&self, parts: &mut [&mut [f64]], common: &[f64]) {
        let ([own, total], check) = (&mut *self.buffers(), fingerprint(common));
        own.clear();
        parts.iter().for_each(|part| own.extend_from_slice(part));
        own.push(check);
        total.resize(own.len(), 0.0);
        self.ranks.all_reduce(own, total);
        let rest = unpack(total, parts.iter_mut().map(|part| &mut **part));
        assert!(
            rest == [check * self.ranks.count() as f64],
            "the ranks no longer hold the same numbers: they need the same inputs, program, kind \
             of processor and number of threads"
        );
    }

    /// Fills in the other ranks' rows of each vector that is not empty.
    pub fn gather<'v>(&self, vectors: impl IntoIterator<Item = &'v mut [f64]>) {
        let [own, all] = &mut *self.buffers();
        let mut vectors: Vec<_> = vectors.into_iter().filter(|vector| !vector.is_empty()).collect();
        for vectors in vectors.chunks_mut(GATHERED_VALUES.div_ceil(self.rows())) {
            own.clear();
            vectors.iter().for_each(|vector| own.extend_from_slice(&vector[self.own_rows()]));
            let lengths: Vec<_> =
                self.shares.iter().map(|rows| rows.len() * vectors.len()).collect();
            all.resize(self.rows() * vectors.len(), 0.0);
            self.ranks.all_gather(own, &lengths, all);
            self.shares.iter().fold(&all[..], |rest, rows| {
                unpack(rest, vectors.iter_mut().map(|vector| &mut vector[rows.clone()]))
            });
        }
    }

    fn buffers(&self) -> MutexGuard<'_, [Vec<f64>; 2]> {
        // To wait would let the ranks serve their threads in different orders.
        self.buffers.try_lock().expect("a distributed matrix serves one thread at a time")
    }
}

/// Fills the `parts` from the front of `values`, and returns the rest.
fn unpack<'v, 'p>(values: &'v [f64], parts: impl Iterator<Item = &'p mut [f64]>) -> &'v [f64] {
    parts.fold(values, |values, part| {
        let (front, rest) = values.split_at(part.len());
        part.copy_from_slice(front);
        rest
    })
}

/// A hash that is small enough for its sum over the ranks to be exact.
fn fingerprint(values: &[f64]) -> f64 {
    let bits = |value: &f64| if value.is_nan() { 0 } else { value.to_bits() };
    let hash =
        |hash: u64, bits: u64| (hash.rotate_left(5) ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (values.iter().map(bits).fold(0, hash) >> 32) as f64
}

debug_fields!(Split<'_> { shares });
