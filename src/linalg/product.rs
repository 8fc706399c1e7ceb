//! Products of two matrices.

use std::ops::Range;

use rayon::prelude::*;

/// A matrix laid over a slice, with any strides.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    entries: &'a [f64],
    /// The numbers of rows and of columns.
    counts: [usize; 2],
    /// The distances from one row to the next, and from one column to the next.
    strides: [usize; 2],
}

impl<'a> View<'a> {
    /// The matrix whose rows start `stride` entries apart.
    pub fn new(entries: &'a [f64], rows: usize, columns: usize, stride: usize) -> Self {
        Self { entries, counts: [rows, columns], strides: [stride, 1] }
    }

    pub fn transposed(self) -> Self {
        let ([rows, columns], [down, across]) = (self.counts, self.strides);
        Self { counts: [columns, rows], strides: [across, down], ..self }
    }

    pub fn rows(self, range: Range<usize>) -> Self {
        let entries = self.entries.get(range.start * self.strides[0]..).unwrap_or_default();
        Self { entries, counts: [range.len(), self.counts[1]], ..self }
    }

    pub fn columns(self, range: Range<usize>) -> Self {
        self.transposed().rows(range).transposed()
    }

    fn is_in_bounds(self) -> bool {
        is_in_bounds(self.entries.len(), self.counts, self.strides)
    }
}

/// Whether every entry of a matrix lies inside a slice of this length.
fn is_in_bounds(length: usize, counts: [usize; 2], strides: [usize; 2]) -> bool {
    let reach = |axis: usize| (counts[axis] - 1).saturating_mul(strides[axis]);
    counts.contains(&0) || reach(0).saturating_add(reach(1)) < length
}

/// What becomes of a product.
#[derive(Clone, Copy)]
pub(super) enum Combine {
    Replace,
    Add,
    Subtract,
}

/// Combines `left * right` with the matrix `out`, whose rows start `stride` apart, on one thread.
#[allow(unsafe_code)]
pub(super) fn gemm(combine: Combine, left: View, right: View, out: &mut [f64], stride: usize) {
    let ([rows, inner], [right_rows, columns]) = (left.counts, right.counts);
    assert!(inner == right_rows && columns <= stride, "the matrices do not match");
    assert!(
        [left, right, View::new(out, rows, columns, stride)].map(View::is_in_bounds) == [true; 3]
    );
    let (factor, kept) = match combine {
        Combine::Replace => (1.0, 0.0),
        Combine::Add => (1.0, 1.0),
        Combine::Subtract => (-1.0, 1.0),
    };
    // SAFETY: all three matrices lie inside their slices, and `out` is borrowed exclusively and
    // has rows that do not overlap.
    unsafe {
        matrixmultiply::dgemm(
            rows,
            inner,
            columns,
            factor,
            left.entries.as_ptr(),
            left.strides[0] as isize,
            left.strides[1] as isize,
            right.entries.as_ptr(),
            right.strides[0] as isize,
            right.strides[1] as isize,
            kept,
            out.as_mut_ptr(),
            stride as isize,
            1,
        );
    }
}

/// Runs `job` in parallel on bands of rows, with their indices. The bands start at multiples of
/// 32 and depend only on the size, so rounding does not depend on the number of threads.
pub(super) fn in_bands(
    entries: &mut [f64],
    stride: usize,
    job: impl Fn(Range<usize>, &mut [f64]) + Sync,
) {
    if entries.is_empty() {
        return;
    }
    // Each band packs the right factor anew, so bands are as tall as sharing them out allows.
    let height = entries.len().div_ceil(8 * stride).next_multiple_of(32).min(256);
    entries.par_chunks_mut(height * stride).with_max_len(1).enumerate().for_each(
        |(index, band)| {
            job(index * height..index * height + band.len().div_ceil(stride), band);
        },
    );
}

/// Writes `left * right`. All three are row-major.
pub(crate) fn multiply(
    rows: usize,
    inner: usize,
    columns: usize,
    left: &[f64],
    right: &[f64],
    out: &mut [f64],
) {
    assert_eq!(
        [left.len(), right.len(), out.len()],
        [rows * inner, inner * columns, rows * columns]
    );
    let (left, right) =
        (View::new(left, rows, inner, inner), View::new(right, inner, columns, columns));
    in_bands(out, columns, |rows, band| {
        gemm(Combine::Replace, left.rows(rows), right, band, columns)
    });
}

/// Writes `left * right` in single precision, on one thread. The `counts` are of the rows, the inner
/// index and the columns. Each factor comes with its two strides, and `out` with that of its rows.
#[allow(unsafe_code)]
pub(crate) fn multiply_single(
    counts: [usize; 3],
    left: (&[f32], [usize; 2]),
    right: (&[f32], [usize; 2]),
    out: &mut [f32],
    stride: usize,
) {
    let [rows, inner, columns] = counts;
    let fits = [
        (left.0.len(), [rows, inner], left.1),
        (right.0.len(), [inner, columns], right.1),
        (out.len(), [rows, columns], [stride, 1]),
    ];
    assert!(
        columns <= stride
            && fits.iter().all(|&(length, counts, strides)| is_in_bounds(length, counts, strides))
    );
    let [[left_down, left_across], [right_down, right_across]] =
        [left.1, right.1].map(|strides| strides.map(|stride| stride as isize));
    // SAFETY: as in `gemm`.
    unsafe {
        matrixmultiply::sgemm(
            rows,
            inner,
            columns,
            1.0,
            left.0.as_ptr(),
            left_down,
            left_across,
            right.0.as_ptr(),
            right_down,
            right_across,
            0.0,
            out.as_mut_ptr(),
            stride as isize,
            1,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::testing::{assert_close, gaussian, on_threads};

    fn product(rows: usize, inner: usize, columns: usize) -> [Vec<f64>; 3] {
        let (left, right) = (gaussian(rows * inner, 1), gaussian(inner * columns, 2));
        let mut out = vec![f64::NAN; rows * columns];
        multiply(rows, inner, columns, &left, &right, &mut out);
        [left, right, out]
    }

    #[test]
    fn products_agree_with_plain_loops() {
        for rows in (0..=34).chain([300]) {
            for (inner, columns) in [(0, 3), (3, 0), (1, 1), (7, 9), (260, 17)] {
                let [left, right, out] = product(rows, inner, columns);
                let term = |at: usize, k| {
                    left[at / columns * inner + k] * right[k * columns + at % columns]
                };
                let truth: Vec<f64> =
                    (0..out.len()).map(|at| (0..inner).map(|k| term(at, k)).sum()).collect();
                assert_close(&out, &truth, 1e-14);
            }
        }
    }

    #[test]
    fn products_do_not_depend_on_the_threads() {
        let [one, three] = [1, 3].map(|threads| on_threads(threads, || product(301, 270, 45)));
        assert_eq!(one, three);
    }
}
