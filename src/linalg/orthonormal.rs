//! Matrices with orthonormal rows.

use super::lq::{self, Chain, PANEL};
use super::vector::normalise;

/// Replaces a row-major matrix with no more rows than columns by the `Q` of its LQ factorisation.
///
/// The diagonal of `L` is positive, so a Gaussian matrix becomes Haar-distributed. The result
/// does not depend on the number of threads.
pub(crate) fn orthonormalise_rows(rows: usize, columns: usize, entries: &mut [f64]) {
    assert!(rows <= columns && entries.len() == rows * columns, "the matrix has the wrong shape");
    if rows == 0 {
        return;
    }
    normalise(entries);
    let reflections = rayon::scope(|_| lq::factorise(entries, columns, 0));
    // From the last panel back, each chain meets only the rows and columns from its own on.
    for (index, reflections) in reflections.chunks(PANEL).enumerate().rev() {
        let first = index * PANEL;
        let onwards = &mut entries[first * columns..];
        let panel = &mut onwards[..reflections.len() * columns];
        let chain = Chain::new(panel, columns, first, reflections).inverse();
        panel.fill(0.0);
        for (row, reflection) in reflections.iter().enumerate() {
            panel[row * columns + first + row] = reflection.image.signum();
        }
        chain.apply(onwards);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::testing::{assert_close, gaussian, on_threads};
    use crate::numeric::vector::{dot, scaled};

    fn orthonormal(rows: usize, columns: usize, matrix: &[f64]) -> Vec<f64> {
        let mut basis = matrix.to_vec();
        orthonormalise_rows(rows, columns, &mut basis);
        for (index, row) in basis.chunks(columns).enumerate() {
            for (other, line) in basis.chunks(columns).enumerate() {
                assert!((dot(row, line) - f64::from(index == other)).abs() < 1e-14);
            }
        }
        basis
    }

    #[test]
    fn the_other_factor_is_lower_triangular_with_a_positive_diagonal() {
        for rows in (1..=75).chain([128, 129, 333]) {
            for columns in [rows, rows + 1, 2 * rows + 3] {
                let matrix = gaussian(rows * columns, 3);
                let basis = orthonormal(rows, columns, &matrix);
                for (index, row) in matrix.chunks(columns).enumerate() {
                    let mut overlaps = basis.chunks(columns).skip(index).map(|line| dot(row, line));
                    assert!(overlaps.next().unwrap() > 0.0);
                    assert!(overlaps.all(|overlap| overlap.abs() < 1e-13));
                }
            }
        }
    }

    #[test]
    fn any_scale_and_any_rank_will_do() {
        let matrix = gaussian(20 * 30, 4);
        for scale in [1e-200, 1e200] {
            let found = orthonormal(20, 30, &scaled(&matrix, scale));
            assert_close(&found, &orthonormal(20, 30, &matrix), 1e-13);
        }
        for entry in [0.0, 1.0] {
            orthonormal(70, 70, &[entry; 70 * 70]);
        }
    }

    #[test]
    fn the_result_does_not_depend_on_the_threads() {
        let matrix = gaussian(300 * 310, 5);
        let [one, three] =
            [1, 3].map(|threads| on_threads(threads, || orthonormal(300, 310, &matrix)));
        assert_eq!(one, three);
    }
}
