//! The diagonal of `A^T W A`.

use crate::numeric::vector::{add_scaled, product};
use crate::operator::{Operator, Side, products};
use crate::random::{signs, stream};

/// These give each entry to about 25%.
const PROBES: u64 = 32;

/// The weighted sum of squares of each column.
pub(super) struct Squares {
    pub values: Vec<f64>,
    /// They are estimated if the operator has no margins.
    pub are_exact: bool,
}

impl Squares {
    pub fn new(matrix: &dyn Operator, precisions: &[f64]) -> Self {
        let roots: Vec<f64> = precisions.iter().map(|precision| precision.sqrt()).collect();
        let count = matrix.shape().columns;
        if let Some([_, columns]) = matrix.margins(Some([&roots, &vec![1.0; count]])) {
            return Self { values: columns.squares, are_exact: true };
        }
        let mut values = vec![0.0; count];
        for probe in 0..PROBES {
            let noise = product(&roots, &signs(roots.len(), &mut stream(0, probe)));
            let image = products(matrix, Side::Columns, &noise);
            add_scaled(&mut values, (PROBES as f64).recip(), &product(&image, &image));
        }
        Self { values, are_exact: false }
    }
}
