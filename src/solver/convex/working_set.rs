//! A growing copy of the columns that matter, so that the rest are read only to check them.

use rayon::prelude::*;

use super::task::Columns;
use crate::numeric::vector::scatter;
use crate::operator::{Dense, Element, Operator, Order, Shape, Side, can_copy_columns};

/// The most entries that are copied from a matrix that is not stored densely, or from any.
const IMPLICIT_ENTRIES: usize = 1 << 25;
const STORED_ENTRIES: usize = 1 << 29;

/// Columns are copied through a buffer of this size, which stays in cache.
const BUFFER_ENTRIES: usize = 1 << 17;

pub(super) struct WorkingSet<'a, T = f64> {
    matrix: &'a dyn Operator,
    /// The columns, in the order of their copies.
    pub chosen: Vec<usize>,
    is_chosen: Vec<bool>,
    is_stored: bool,
    /// The most columns that it can hold.
    pub capacity: usize,
    /// Room for them all, which takes memory only as it is written.
    entries: Vec<T>,
}

impl<'a, T: Element> WorkingSet<'a, T> {
    pub fn new(matrix: &'a dyn Operator, is_stored: bool) -> Self {
        let Shape { rows, columns } = matrix.shape();
        // Only a stored matrix is copied from on several threads at once.
        let is_stored = is_stored && matrix.split().is_none();
        let most = columns.min(if is_stored { STORED_ENTRIES } else { IMPLICIT_ENTRIES } / rows);
        Self {
            matrix,
            is_stored,
            chosen: Vec::new(),
            is_chosen: vec![false; columns],
            capacity: Self::room(matrix, most),
            entries: Vec::new(),
        }
    }

    /// How many columns, up to `most`, there is now room to copy.
    fn room(matrix: &dyn Operator, most: usize) -> usize {
        let fewer = |count: &usize| count.checked_sub(count.div_ceil(8).max(1));
        let mut counts = std::iter::successors(Some(most), fewer);
        counts.find(|&count| can_copy_columns::<T>(matrix, count)).unwrap_or(0)
    }

    /// Adds the columns that are new, unless they would not fit. Says whether they did.
    pub fn add(&mut self, wanted: impl IntoIterator<Item = usize>) -> bool {
        let mut new: Vec<usize> = wanted.into_iter().filter(|&at| !self.is_chosen[at]).collect();
        new.sort_unstable();
        new.dedup();
        let (rows, old) = (self.matrix.shape().rows, self.chosen.len());
        let is_first = self.entries.is_empty() && !new.is_empty();
        if is_first {
            // Another set may have taken the room since this one was made.
            self.capacity = Self::room(self.matrix, self.capacity);
        }
        if old + new.len() > self.capacity {
            return false;
        }
        if is_first {
            self.entries = vec![T::from_f64(0.0); rows * self.capacity];
        }
        let room = &mut self.entries[old * rows..][..new.len() * rows];
        let bundle = if self.is_stored { (BUFFER_ENTRIES / rows).max(8) } else { new.len().max(1) };
        let bundles = new.par_chunks(bundle).zip(room.par_chunks_mut(bundle * rows));
        bundles.with_min_len(new.len() / bundle / 4).for_each_init(
            Vec::new,
            |buffer, (columns, room)| {
                buffer.resize(room.len(), 0.0);
                self.matrix.copy_lines(Side::Columns, columns, buffer);
                room.iter_mut()
                    .zip(buffer)
                    .for_each(|(stored, entry)| *stored = T::from_f64(*entry));
            },
        );
        new.iter().for_each(|&at| self.is_chosen[at] = true);
        self.chosen.extend(new);
        true
    }

    /// The columns outside the set that `pulls`, times `margin`, would move off zero, the most
    /// strongly pulled first. It stops at the end of a group once it has `count`.
    pub fn most_pulled(
        &self,
        columns: &Columns<'_>,
        pulls: &[f64],
        margin: f64,
        count: usize,
    ) -> Vec<usize> {
        let regulariser = &columns.regulariser;
        let Some((lower, upper)) = regulariser.holding_slopes() else {
            return (0..pulls.len()).filter(|&at| !self.is_chosen[at]).collect();
        };
        let (mut members, mut ranked) = (Vec::new(), Vec::new());
        regulariser.each_group(pulls, |group, pull| {
            let (factor, pull) = (regulariser.factors[group[0]], margin * pull);
            let excess = (pull - factor * upper).max(factor * lower - pull);
            if excess > 0.0 && !self.is_chosen[group[0]] {
                let norm = group.iter().map(|&at| columns.norms[at]).fold(0.0, f64::max);
                ranked.push((excess / norm, members.len()..members.len() + group.len()));
                members.extend_from_slice(group);
            }
        });
        ranked.sort_unstable_by(|one, other| other.0.total_cmp(&one.0));
        let mut wanted = Vec::new();
        for (_, group) in ranked {
            if wanted.len() >= count {
                break;
            }
            wanted.extend_from_slice(&members[group]);
        }
        wanted
    }

    /// Whether `pulls` would move any column outside the set off zero.
    pub fn misses(&self, columns: &Columns<'_>, pulls: &[f64]) -> bool {
        !self.most_pulled(columns, pulls, 1.0, 1).is_empty()
    }

    /// The copies, column by column.
    pub fn entries(&self) -> &[T] {
        &self.entries[..self.matrix.shape().rows * self.chosen.len()]
    }

    pub fn dense(&self) -> Dense<'_, T> {
        let shape = Shape::new(self.matrix.shape().rows, self.chosen.len());
        Dense::unmeasured(self.entries(), shape, Order::ColumnMajor)
    }

    /// A value for every column, which is zero outside the set.
    pub fn expand(&self, values: &[f64]) -> Vec<f64> {
        scatter(values, &self.chosen, self.is_chosen.len())
    }
}

/// The columns that must be in any working set: those that are free or not zero, in whole groups.
pub(super) fn support(columns: &Columns<'_>, estimate: &[f64]) -> Vec<usize> {
    let regulariser = &columns.regulariser;
    let mut support: Vec<usize> = regulariser.free().collect();
    regulariser
        .each_group(estimate, |group, size| support.extend(group.iter().filter(|_| size != 0.0)));
    support
}
