//! What an operator and a solver pass each other in a fused product.

use std::ops::{Add, Range};

/// What a solver does to a [`Block`] between the two products of a round trip.
pub type Update<'a> = &'a (dyn Fn(Block<'_>) -> Sums + Sync);

/// A few totals that a solver gathers over the lines of a matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums(pub [f64; 4]);

impl Add for Sums {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Self([a + e, b + f, c + g, d + h])
    }
}

/// A solver's numbers for some consecutive lines of a matrix.
#[derive(Debug)]
pub struct Block<'a> {
    /// The index of the first line.
    pub first: usize,
    /// A number for each line. The operator writes products here, and the update leaves weights.
    pub work: &'a mut [f64],
    /// The solver's own vectors, each as long as `work` or else empty. The operator only splits them.
    pub state: [&'a mut [f64]; 6],
    /// A hint to visit the lines from last to first. A solver turns at each pass, so that a pass
    /// starts on the lines that the last one left in cache.
    pub backwards: bool,
    /// Whether single-precision arithmetic is accurate enough for this pass.
    pub is_rough: bool,
}

/// Lines in a part that stays in the first-level cache while it is updated.
const PART: usize = 512;

impl<'a> Block<'a> {
    /// A block of all the lines, with no state.
    pub fn new(work: &'a mut [f64]) -> Self {
        Self { first: 0, work, state: Default::default(), backwards: false, is_rough: false }
    }

    /// The indices of the lines.
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.first..self.first + self.work.len()
    }

    /// Removes the first `count` lines, and returns them.
    #[inline]
    pub fn split_off_front(&mut self, count: usize) -> Self {
        let work = self.work.split_off_mut(..count).unwrap_or_default();
        let mut front = Self { first: self.first, work, state: Default::default(), ..*self };
        for (taken, vector) in front.state.iter_mut().zip(&mut self.state) {
            *taken = vector.split_off_mut(..count).unwrap_or_default();
        }
        self.first += count;
        front
    }

    /// Removes the last `count` lines, and returns them.
    #[inline]
    pub fn split_off_back(&mut self, count: usize) -> Self {
        let front = self.split_off_front(self.work.len() - count);
        std::mem::replace(self, front)
    }

    /// Removes up to `count` lines from the end that is to be visited first, and returns them.
    #[inline]
    pub(super) fn split_off_next(&mut self, count: usize) -> Self {
        let count = count.min(self.work.len());
        if self.backwards { self.split_off_back(count) } else { self.split_off_front(count) }
    }

    /// The same lines, for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> Block<'_> {
        let [a, b, c, d, e, f] = &mut self.state;
        Block { work: self.work, state: [a, b, c, d, e, f], ..*self }
    }

    /// Calls `update` on small parts, in parallel if this thread belongs to a pool.
    pub(crate) fn update_in_parts(mut self, update: Update<'_>) -> Sums {
        if self.work.len() <= PART {
            return update(self);
        }
        let is_parallel = self.work.len() >= 4 * PART && rayon::current_thread_index().is_some();
        let front = self.split_off_front((self.work.len() / 2).next_multiple_of(8));
        let (front, back) = (|| front.update_in_parts(update), || self.update_in_parts(update));
        let (front, back) = if is_parallel { rayon::join(front, back) } else { (front(), back()) };
        front + back
    }
}
