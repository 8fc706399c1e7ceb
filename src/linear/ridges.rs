//! A regression's residuals and leverages at every ridge, from one factorisation.
//!
//! Let `Q T Q^T` be the Gram matrix of the shorter side, and `L D L^T` be `T` plus the ridge. The
//! lines `B` are `Q^T A^T` for a tall matrix, and `Q^T` for a wide one. Then `B^T (L D L^T)^-1 B` is
//! the hat matrix, or else the identity less that, over the ridge. `L` has two diagonals, so a
//! ridge costs one pass over `B`, and no eigenvector is needed.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::form::shorter_side;
use super::table::scaled_copy;
use crate::linalg::product::multiply;
use crate::linalg::tridiagonal::{Shifted, Tridiagonal};
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::wide::Wide;
use crate::linalg::{Stored, simd_level};
use crate::numeric::vector::{product, scaled};
use crate::operator::{Operator, Shape, Side, products};

/// A ridge below this share of the Gram matrix's trace is lost in the factorisation's rounding.
const RESOLUTION: f64 = 1e-12;

/// The rows that go through the lines together.
const BATCH: usize = 512;

pub(crate) struct Ridges {
    reduced: Tridiagonal,
    is_wide: bool,
    lines: Vec<f64>,
    /// The weighted targets, less what the unpenalised columns explain, and their product with each line.
    targets: Vec<f64>,
    overlaps: Vec<f64>,
    /// Each row's leverage on the unpenalised columns.
    leverages: Vec<f64>,
    least: f64,
}

/// The exact fit at one ridge.
pub(crate) struct RidgeFit {
    /// Each is multiplied by the root of its row's precision.
    pub residuals: Vec<f64>,
    /// One less each row's leverage.
    pub slacks: Vec<f64>,
}

impl Ridges {
    /// The regression on `targets`, with the weights of a [`System`](super::System). There is none
    /// if the matrix is zero, or cannot be copied.
    pub fn new(
        matrix: &dyn Operator,
        [precisions, variances]: [&[f64]; 2],
        targets: &[f64],
    ) -> Option<Self> {
        let (shape @ Shape { rows, columns }, side) =
            (matrix.shape(), shorter_side(matrix.shape()));
        let root = |weight: &f64| if weight.is_finite() { weight.sqrt() } else { 0.0 };
        let roots = [precisions, variances].map(|weights| Vec::from_iter(weights.iter().map(root)));
        let flat = flat_basis(matrix, &roots[Side::Rows], variances);
        let (count, length) = (shape.count(side), shape.count(side.other()));
        let mut entries = scaled_copy(matrix, side, &roots).ok()?;
        for direction in &flat {
            let weighted = product(direction, &roots[Side::Rows]);
            let shares =
                product(&products(matrix, Side::Columns, &weighted), &roots[Side::Columns]);
            let [along, across] = [side, side.other()].map(|side| [direction, &shares][side]);
            let lines = entries.par_chunks_mut(length).zip(along).with_min_len(64);
            lines.for_each(|(line, share)| add_scaled(line, -share, across));
        }
        let gram = Wide {
            entries: Stored::Double(&entries),
            rows: count,
            columns: length,
            is_row_major: true,
        }
        .gram();
        let trace = Some(gram.diagonal().sum::<f64>()).filter(|sum| sum.is_normal())?;
        let reduced = Tridiagonal::new(gram);
        let (mut lines, mut targets) = (reduced.rotation(), product(targets, &roots[Side::Rows]));
        if side == Side::Columns {
            let rotation = std::mem::replace(&mut lines, vec![0.0; entries.len()]);
            multiply(columns, columns, rows, &rotation, &entries, &mut lines);
        }
        lines.par_chunks_mut(rows).with_min_len(64).for_each(|line| remove(&flat, line));
        (0..2).for_each(|_| remove(&flat, &mut targets));
        Some(Self {
            overlaps: lines.chunks(rows).map(|line| dot(line, &targets)).collect(),
            leverages: (0..rows)
                .map(|row| flat.iter().map(|own| own[row] * own[row]).sum())
                .collect(),
            is_wide: side == Side::Rows,
            least: RESOLUTION * trace,
            reduced,
            lines,
            targets,
        })
    }

    /// The fit at this `ridge`, unless that is too weak to resolve.
    pub fn at(&self, ridge: f64) -> Option<RidgeFit> {
        (ridge >= self.least).then_some(())?;
        let Shifted { ratios, pivots } = self.reduced.shifted(ridge);
        let rows = self.targets.len();
        let [mut images, mut forms] = [(); 2].map(|()| vec![0.0; rows]);
        let batches = images.par_chunks_mut(BATCH).zip(forms.par_chunks_mut(BATCH));
        batches.enumerate().for_each(|(batch, (images, forms))| {
            let (mut white, mut overlap) = (vec![0.0; images.len()], 0.0);
            dispatch!(simd_level(), _simd => for (at, line) in self.lines.chunks(rows).enumerate() {
                let (ratio, gain) = (ratios[at], pivots[at].recip());
                overlap = self.overlaps[at] - ratio * overlap;
                let sums = images.iter_mut().zip(forms.iter_mut());
                for ((white, entry), (image, form)) in
                    white.iter_mut().zip(&line[batch * BATCH..]).zip(sums)
                {
                    *white = entry - ratio * *white;
                    *image += gain * overlap * *white;
                    *form += gain * *white * *white;
                }
            });
        });
        let each = |row: usize| match self.is_wide {
            true => (ridge * images[row], ridge * forms[row]),
            false => (self.targets[row] - images[row], 1.0 - self.leverages[row] - forms[row]),
        };
        let (residuals, slacks): (Vec<f64>, Vec<f64>) = (0..rows).map(each).unzip();
        slacks.iter().all(|&slack| slack > RESOLUTION).then_some(RidgeFit { residuals, slacks })
    }
}

/// An orthonormal basis of the weighted columns whose variances are infinite.
fn flat_basis(matrix: &dyn Operator, roots: &[f64], variances: &[f64]) -> Vec<Vec<f64>> {
    let flat = Vec::from_iter((0..variances.len()).filter(|&at| variances[at].is_infinite()));
    let (mut basis, mut entries) = (Vec::new(), vec![0.0; flat.len() * roots.len()]);
    matrix.copy_lines(Side::Columns, &flat, &mut entries);
    for column in entries.chunks(roots.len()) {
        let mut rest = product(column, roots);
        let whole = dot(&rest, &rest);
        (0..2).for_each(|_| remove(&basis, &mut rest));
        let left = dot(&rest, &rest);
        basis.extend((left > 1e-24 * whole).then(|| scaled(&rest, left.sqrt().recip())));
    }
    basis
}

/// Takes from a `line` its part along an orthonormal `basis`.
fn remove(basis: &[Vec<f64>], line: &mut [f64]) {
    basis.iter().for_each(|direction| add_scaled(line, -dot(direction, line), direction));
}
