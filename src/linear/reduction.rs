use super::Factorisation;
use crate::error::{each_element, same_length};
use crate::linalg::orthonormal::orthonormalise_rows;
use crate::operator::{Dense, Operator, Order, Shape, Side, Stored, products};
use crate::random::{normals, stream};
use crate::{Error, Result};

/// Rewrites the noiseless system `A x = y` as one with orthonormal rows and the same solutions
/// (Abbara, 2020, section 2.3.1).
///
/// The new matrix has as many rows as `A` has rank. All that remains of `A` is its row space, which
/// is why noiseless transitions do not depend on the spectrum. With noise, the two problems differ.
///
/// ```
/// use onsager::operator::{Dense, Order, Shape, orthogonalise};
///
/// // The second equation repeats the first.
/// let matrix = Dense::new(vec![3.0, 4.0, 6.0, 8.0], Shape::new(2, 2), Order::RowMajor)?;
/// let (rows, observations) = orthogonalise(&matrix, &[5.0, 10.0])?;
/// assert_eq!(rows.entries().len(), 2);
/// assert!((observations[0] * rows.entries()[0] - 0.6).abs() < 1e-14);
/// # Ok::<(), onsager::Error>(())
/// ```
pub fn orthogonalise(
    matrix: &dyn Operator,
    observations: &[f64],
) -> Result<(Dense<'static>, Vec<f64>)> {
    let shape = matrix.shape();
    same_length("observations", observations.len(), shape.rows, "rows in the matrix")?;
    each_element("observation", observations, |_| Ok(()))?;
    let factorisation = Factorisation::new(matrix)?;
    let reduced = Shape::new(factorisation.leverage(0.0).round() as usize, shape.columns);
    if reduced.rows == 0 {
        return Err(Error::MatrixScale { mean_square: 0.0 });
    }

    let mut entries = match matrix.stored() {
        Some((Stored::Double(entries), Order::RowMajor)) if reduced == shape => entries.to_vec(),
        // As many random mixtures of the rows as the rank span the same space.
        _ => {
            let mixtures = Dense::from_rows(reduced, |index, row| {
                let weights = normals(shape.rows, &mut stream(0, index as u64));
                matrix.apply_transpose(&weights, row);
            })?;
            mixtures.entries().to_vec()
        }
    };
    orthonormalise_rows(reduced.rows, reduced.columns, &mut entries);
    let rows = Dense::new(entries, reduced, Order::RowMajor)?.with_common_singular_value(Some(1.0));

    let mut solution = vec![0.0; shape.columns];
    factorisation.solve(observations, 0.0, &mut solution);
    let observations = products(&rows, Side::Rows, &solution);
    Ok((rows, observations))
}
