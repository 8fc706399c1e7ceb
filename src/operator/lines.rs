//! Copies of chosen rows or columns.

use rayon::prelude::*;

use super::{Element, Operator, Side};
use crate::linalg::with_entries;

/// Lines that are gathered together across the grain of a stored matrix, and the cache line's
/// worth of each that is written at once.
const BUNDLE: usize = 128;
const RUN: usize = 8;

/// [`Operator::copy_lines`], from the stored entries or else by a product for each line.
pub(super) fn copy<O: Operator + ?Sized>(
    operator: &O,
    side: Side,
    indices: &[usize],
    out: &mut [f64],
) {
    let shape = operator.shape();
    let (count, length) = (shape.count(side), shape.count(side.other()));
    let Some((entries, order)) = operator.stored() else {
        let mut unit = vec![0.0; count];
        for (&index, line) in indices.iter().zip(out.chunks_mut(length)) {
            unit[index] = 1.0;
            operator.multiply(side.other(), &unit, line);
            unit[index] = 0.0;
        }
        return;
    };
    let bundles = indices.par_chunks(BUNDLE).zip(out.par_chunks_mut(BUNDLE * length));
    bundles.for_each(|(indices, out)| {
        if side == order.major() {
            with_entries!(entries, |entries| along(entries, length, indices, out));
        } else {
            with_entries!(entries, |entries| across(entries, count, indices, out));
        }
    });
}

fn along<T: Element>(entries: &[T], length: usize, indices: &[usize], out: &mut [f64]) {
    for (&index, line) in indices.iter().zip(out.chunks_mut(length)) {
        let source = &entries[index * length..][..length];
        line.iter_mut().zip(source).for_each(|(out, &entry)| *out = entry.into());
    }
}

fn across<T: Element>(entries: &[T], count: usize, indices: &[usize], out: &mut [f64]) {
    let length = entries.len() / count;
    for (run, source) in entries.chunks(RUN * count).enumerate() {
        let height = RUN.min(length - run * RUN);
        for (line, &index) in indices.iter().enumerate() {
            for (at, out) in out[line * length + run * RUN..][..height].iter_mut().enumerate() {
                *out = source[at * count + index].into();
            }
        }
    }
}
