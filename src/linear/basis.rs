//! The singular basis of a dense matrix.

use super::form::shorter_side;
use crate::linalg::Stored;
use crate::linalg::eigen::Eigen;
use crate::linalg::wide::Wide;
use crate::operator::{Order, Shape, Side};

/// A matrix `A` in the basis of its left singular vectors.
pub(crate) struct Basis {
    /// The squared singular values that are kept, largest first. Their number is the rank r.
    pub eigenvalues: Vec<f64>,
    /// The left singular vectors `U`, M x r, row-major.
    pub rows: Vec<f64>,
    /// `A^T U`, N x r, row-major: each column of `A` in that basis.
    pub columns: Vec<f64>,
}

impl Basis {
    /// Keeps the eigenvalues above `resolution` times the greatest.
    ///
    /// They come from the Gram matrix of the shorter side, so each is off by about 1e-15 of the
    /// greatest, and the vectors of the longer side are orthogonal to about `1e-15 / resolution`.
    pub fn new(entries: &[f64], shape: Shape, order: Order, resolution: f64) -> Self {
        assert_eq!(entries.len(), shape.rows * shape.columns, "the entries do not fill the shape");
        if entries.is_empty() {
            return Self { eigenvalues: Vec::new(), rows: Vec::new(), columns: Vec::new() };
        }
        let short = shorter_side(shape);
        let wide = Wide {
            entries: Stored::Double(entries),
            rows: shape.count(short),
            columns: shape.count(short.other()),
            is_row_major: order.major() == short,
        };
        // Inside the pool, the thousands of joins wake no sleeping thread.
        rayon::scope(|_| {
            let eigen = Eigen::new(wide.gram());
            let floor = (resolution * eigen.values[0]).max(0.0);
            let eigenvalues: Vec<f64> =
                eigen.values.iter().copied().take_while(|&value| value > floor).collect();
            let vectors = eigen.vectors(eigenvalues.len());
            drop(eigen);
            if short == Side::Rows {
                return Self { eigenvalues, columns: wide.project(&vectors), rows: vectors };
            }
            // With the right vectors `V`, `U = A V S^-1` and `A^T U = V S`.
            let roots: Vec<f64> = eigenvalues.iter().map(|value| value.sqrt()).collect();
            let pairs = || vectors.iter().zip(roots.iter().cycle());
            let shrunk: Vec<f64> = pairs().map(|(entry, root)| entry / root).collect();
            let columns = pairs().map(|(entry, root)| entry * root).collect();
            Self { eigenvalues, rows: wide.project(&shrunk), columns }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::testing::{assert_close, gaussian, on_threads};
    use crate::numeric::vector::dot;

    fn table(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect()
    }

    fn row(entries: &[f64], length: usize, index: usize) -> &[f64] {
        &entries[index * length..][..length]
    }

    #[test]
    fn the_basis_is_orthonormal_and_rebuilds_the_matrix() {
        let cases = [(1, 1, 1), (5, 9, 0), (9, 5, 0), (40, 150, 40), (150, 140, 9), (9001, 7, 5)];
        for (m, n, rank) in cases.into_iter().flat_map(|(m, n, rank)| [(m, n, rank), (n, m, rank)])
        {
            let (left, right) = (gaussian(m * rank, 1), gaussian(n * rank, 2));
            let entry = |i, j| dot(row(&left, rank, i), row(&right, rank, j));
            let (by_rows, by_columns) = (table(m, n, entry), table(n, m, |j, i| entry(i, j)));
            for (entries, order) in [(&by_rows, Order::RowMajor), (&by_columns, Order::ColumnMajor)]
            {
                let Basis { eigenvalues, rows, columns } =
                    Basis::new(entries, Shape::new(m, n), order, 1e-11);
                assert_eq!(eigenvalues.len(), rank);
                let rebuilt = table(m, n, |i, j| dot(row(&rows, rank, i), row(&columns, rank, j)));
                assert_close(&rebuilt, &by_rows, 1e-11);
                for (vectors, norms) in [(rows, vec![1.0; rank]), (columns, eigenvalues)] {
                    let overlap = |k, l| vectors.chunks(rank).map(|row| row[k] * row[l]).sum();
                    let truth = table(rank, rank, |k, l| f64::from(k == l) * norms[k]);
                    assert_close(&table(rank, rank, overlap), &truth, 1e-9);
                }
            }
        }
    }

    #[test]
    fn the_basis_does_not_depend_on_the_threads() {
        for shape in [Shape::new(400, 450), Shape::new(20_000, 12)] {
            let entries = gaussian(shape.rows * shape.columns, 3);
            let [one, three] = [1, 3].map(|threads| {
                on_threads(threads, || Basis::new(&entries, shape, Order::RowMajor, 1e-12))
            });
            assert!(one.eigenvalues == three.eigenvalues);
            assert!(one.rows == three.rows && one.columns == three.columns);
        }
    }
}
