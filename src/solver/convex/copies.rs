//! Dense copies of a growing list of a design's columns.

use rayon::prelude::*;

use super::design::Design;
use crate::operator::{Dense, Element, Operator, Order, Shape, Side};
use crate::solver::plan;

/// Columns are copied through a buffer of this size, which stays in cache.
const BUFFER_ENTRIES: usize = 1 << 17;

pub(super) struct Copies<'a, T = f64> {
    design: &'a Design<'a>,
    count: usize,
    /// Room for as many as may be copied, which takes memory only as it is written.
    entries: Vec<T>,
}

impl<'a, T: Element> Copies<'a, T> {
    pub fn new(design: &'a Design<'a>) -> Self {
        Self { design, count: 0, entries: Vec::new() }
    }

    /// Copies the `chosen` columns that it does not yet have, unless they would not fit. Says
    /// whether they did.
    pub fn extend(&mut self, chosen: &[usize]) -> bool {
        let (design, new) = (self.design, &chosen[self.count..]);
        let rows = design.shape().rows;
        if self.entries.is_empty() && !new.is_empty() {
            let room = plan::copied_columns::<T>(design.matrix, design.shape().columns);
            self.entries = vec![T::from_f64(0.0); rows * room];
        }
        let Some(room) = self.entries.get_mut(self.count * rows..chosen.len() * rows) else {
            return false;
        };
        // Only a stored matrix is copied from on several threads at once.
        let is_stored = design.matrix.stored().is_some() && design.split().is_none();
        let bundle = if is_stored { (BUFFER_ENTRIES / rows).max(8) } else { new.len().max(1) };
        let bundles = new.par_chunks(bundle).zip(room.par_chunks_mut(bundle * rows));
        bundles.with_min_len(new.len() / bundle / 4).for_each_init(
            Vec::new,
            |buffer, (columns, room)| {
                buffer.resize(room.len(), 0.0);
                design.copy_lines(Side::Columns, columns, buffer);
                room.iter_mut()
                    .zip(buffer)
                    .for_each(|(stored, entry)| *stored = T::from_f64(*entry));
            },
        );
        self.count = chosen.len();
        true
    }

    /// The copies, column by column.
    pub fn entries(&self) -> &[T] {
        &self.entries[..self.design.shape().rows * self.count]
    }

    pub fn dense(&self) -> Dense<'_, T> {
        let shape = Shape::new(self.design.shape().rows, self.count);
        Dense::unmeasured(self.entries(), shape, Order::ColumnMajor)
    }
}
