use std::ops::Range;

/// The processes that share a matrix. Each makes the same calls in the same order, one at a time,
/// though not always from the same thread.
pub trait Ranks: Send + Sync {
    /// The number of this process, from 0.
    fn rank(&self) -> usize;

    /// How many there are.
    fn count(&self) -> usize;

    /// Writes the sum of every rank's `own` values, which must have the same bits on all of them.
    fn all_reduce(&self, own: &[f64], total: &mut [f64]);

    /// Writes every rank's `own` values, rank after rank. `lengths` says how many each has.
    fn all_gather(&self, own: &[f64], lengths: &[usize], all: &mut [f64]);

    /// This rank's part of so many `rows`, if they are shared as evenly as can be.
    fn share(&self, rows: usize) -> Range<usize> {
        let bound = |rank: usize| (rows as u128 * rank as u128 / self.count() as u128) as usize;
        bound(self.rank())..bound(self.rank() + 1)
    }

    /// Each rank's `own` number, which must be below 2^53.
    fn poll(&self, own: usize) -> Vec<usize> {
        let mut all = vec![0.0; self.count()];
        self.all_gather(&[own as f64], &vec![1; self.count()], &mut all);
        all.into_iter().map(|value| value as usize).collect()
    }
}
