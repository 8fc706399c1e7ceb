//! A weighted regression in the basis of its singular vectors.

use rayon::prelude::*;

use super::labels::GAUSSIAN_PART;
use crate::linalg::kernel::{self, Lines};
use crate::linalg::simd_level;
use crate::linalg::vector::dot;
use crate::linear::Basis;
use crate::numeric::vector::{add_scaled, product, rescale, scaled, squared_norm};
use crate::operator::{Dense, Order, Shape, Side, products};
use crate::random::{normals, stream};

/// Eigenvalues below this share of the greatest are rounding. With fewer rows than columns, that of
/// a file's few digits must not hide that rows are dependent.
const TALL_RESOLUTION: f64 = 1e-13;
const WIDE_RESOLUTION: f64 = 1e-10;

/// What is known of the noise on the targets.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Noise {
    /// It is Gaussian, with one variance whose logarithm has a flat prior.
    Unknown,
    /// It is Gaussian, with this variance on a row of weight 1.
    Known(f64),
    /// It is logistic, and the targets are the signs that remain.
    Logistic,
}

/// A vector in single precision, times a scale.
#[derive(Default)]
pub(super) struct Probe {
    entries: Vec<f32>,
    scale: f64,
}

impl Probe {
    pub fn set(&mut self, values: &[f64]) {
        self.scale = dot(values, values).sqrt().max(f64::MIN_POSITIVE);
        let gain = self.scale.recip();
        self.entries.clear();
        self.entries.extend(values.iter().map(|value| (gain * value) as f32));
    }
}

/// Each row is multiplied by the root of its weight, and the fixed columns are projected out of
/// the free ones. The directions are the free columns' left singular vectors, then the fixed ones'.
pub(crate) struct Regression {
    pub(super) noise: Noise,
    pub(super) targets: Vec<f64>,
    pub(super) roots: Vec<f64>,
    /// The squared singular values of the free columns.
    pub(super) eigenvalues: Vec<f64>,
    /// The coordinates of each row along every direction, and of each free column along its own.
    rows: Vec<f64>,
    columns: Vec<f64>,
    /// The columns in half the memory, for searches.
    rounded: Vec<f32>,
    pub(super) free: usize,
    pub(super) directions: usize,
    /// The targets' coordinates, and the squared norm of what lies outside the directions.
    pub(super) rotated: Vec<f64>,
    pub(super) outside: f64,
    /// The noise's degrees of freedom.
    pub(super) freedom: usize,
    pub(super) fixed: Basis,
    /// The coordinates of each free column along the fixed directions.
    loadings: Vec<Vec<f64>>,
}

impl Regression {
    /// The regression of the `targets` on the column-major `table`, whose first columns are `free`.
    /// The rows' `weights`, if they differ, have a mean of 1.
    pub fn new(
        mut table: Vec<f64>,
        free: usize,
        weights: Option<&[f64]>,
        targets: &[f64],
        noise: Noise,
    ) -> Self {
        let count = targets.len();
        let roots: Vec<f64> =
            (0..count).map(|row| weights.map_or(1.0, |own| own[row].sqrt())).collect();
        if weights.is_some() {
            table.par_chunks_mut(count).for_each(|column| {
                column.iter_mut().zip(&roots).for_each(|(entry, root)| *entry *= root);
            });
        }
        let (free_columns, fixed_columns) = table.split_at_mut(free * count);
        let mut fixed = basis_of(fixed_columns, count);
        let loadings = project_out(free_columns, &fixed, count);
        let Basis { eigenvalues, rows: own_rows, columns } = basis_of(free_columns, count);

        let (rank, fixed_rank) = (eigenvalues.len(), fixed.eigenvalues.len());
        let (directions, fixed_rows) = (rank + fixed_rank, std::mem::take(&mut fixed.rows));
        let mut rows = table;
        rows.resize(count * directions, 0.0);
        rows.par_chunks_mut(directions).with_min_len(256).enumerate().for_each(|(at, row)| {
            row[..rank].copy_from_slice(&own_rows[at * rank..][..rank]);
            row[rank..].copy_from_slice(&fixed_rows[at * fixed_rank..][..fixed_rank]);
        });
        rows.shrink_to_fit();

        let rounded = columns.par_iter().map(|&entry| entry as f32).collect();
        let mut regression = Self {
            noise,
            targets: Vec::new(),
            roots,
            eigenvalues,
            rows,
            columns,
            rounded,
            free,
            directions,
            rotated: Vec::new(),
            outside: 0.0,
            freedom: 0,
            fixed,
            loadings,
        };
        regression.observe(targets, noise);
        regression
    }

    /// Replaces the targets and their noise.
    pub(super) fn observe(&mut self, targets: &[f64], noise: Noise) {
        let (count, rank) = (targets.len(), self.rank());
        let fixed_rank = self.directions - rank;
        (self.targets, self.noise) = (product(targets, &self.roots), noise);
        let basis =
            Dense::unmeasured(&self.rows[..], Shape::new(count, self.directions), Order::RowMajor);
        let (mut rotated, mut rest) = (vec![0.0; self.directions], self.targets.clone());
        // The second pass takes up what faint directions lack in orthogonality.
        for _ in 0..2 {
            let more = products(&basis, Side::Columns, &rest);
            add_scaled(&mut rest, -1.0, &products(&basis, Side::Rows, &more));
            add_scaled(&mut rotated, 1.0, &more);
        }
        // Where the columns can fit any distinct rows, a perfect fit says nothing of the noise.
        let outside = squared_norm(&rest);
        let is_saturated = noise != Noise::Logistic
            && outside <= 10.0 * WIDE_RESOLUTION * squared_norm(&rotated[..rank])
            && distinct_rows(&basis) <= self.free + fixed_rank;
        (self.outside, self.freedom) =
            if is_saturated { (0.0, rank) } else { (outside, count - fixed_rank) };
        self.rotated = rotated;
    }

    /// The variance of the Gaussian noise, or 1 if it is unknown.
    pub(super) fn variance(&self) -> f64 {
        match self.noise {
            Noise::Unknown => 1.0,
            Noise::Known(variance) => variance,
            Noise::Logistic => GAUSSIAN_PART,
        }
    }

    /// The products of a `probe` with the columns from the `first` on, to six digits of its norm.
    pub(super) fn search(&self, first: usize, probe: &Probe, fields: &mut [f64]) {
        let lines =
            Lines { entries: &self.rounded, length: self.rank() }.range(first, fields.len());
        kernel::multiply(simd_level(), lines, &probe.entries, fields);
        rescale(fields, probe.scale);
    }

    pub(super) fn rank(&self) -> usize {
        self.eigenvalues.len()
    }

    pub(super) fn rows(&self) -> Lines<'_, f64> {
        Lines { entries: &self.rows, length: self.directions }
    }

    pub(super) fn columns(&self) -> Lines<'_, f64> {
        Lines { entries: &self.columns, length: self.rank() }
    }

    pub(super) fn column(&self, at: usize) -> &[f64] {
        self.columns().range(at, 1).entries
    }

    /// The coefficients of the fixed columns, given those of the `free` ones and the coordinates of
    /// the whole `fit`. Fixed columns that depend on each other get the least that serve.
    pub(super) fn fixed_coefficients(&self, free: &[f64], fit: &[f64]) -> Vec<f64> {
        let mut own = fit[self.rank()..].to_vec();
        for (coefficient, loadings) in free.iter().zip(&self.loadings) {
            add_scaled(&mut own, -coefficient, loadings);
        }
        let inverses: Vec<f64> = self.fixed.eigenvalues.iter().map(|own| own.recip()).collect();
        let own = product(&own, &inverses);
        self.fixed.columns.chunks(own.len().max(1)).map(|column| dot(column, &own)).collect()
    }
}

/// The basis of some columns, of which there may be none.
fn basis_of(columns: &[f64], rows: usize) -> Basis {
    let shape = Shape::new(rows, columns.len() / rows);
    if shape.columns == 0 {
        return Basis { eigenvalues: Vec::new(), rows: Vec::new(), columns: Vec::new() };
    }
    let resolution = if shape.columns + 1 < rows { TALL_RESOLUTION } else { WIDE_RESOLUTION };
    Basis::new(columns, shape, Order::ColumnMajor, resolution)
}

/// Takes the `fixed` directions out of each of the `columns`, and returns what it took.
fn project_out(columns: &mut [f64], fixed: &Basis, rows: usize) -> Vec<Vec<f64>> {
    let rank = fixed.eigenvalues.len();
    let direction = |at: usize| fixed.rows[at..].iter().step_by(rank).copied();
    let entries: Vec<f64> = (0..rank).flat_map(direction).collect();
    let directions = Lines { entries: &entries, length: rows };
    let project = |column: &mut [f64]| {
        let loadings = directions.times(column, rank);
        directions.add_to(&scaled(&loadings, -1.0), column);
        loadings
    };
    columns.par_chunks_mut(rows).map(project).collect()
}

/// Counts the rows that a random projection tells apart.
fn distinct_rows(basis: &Dense<'_, f64>) -> usize {
    let count = crate::operator::Operator::shape(basis).columns;
    let mut marks = products(basis, Side::Rows, &normals(count, &mut stream(0, 0)));
    marks.sort_by(f64::total_cmp);
    let gap = 1e-9 * (marks[marks.len() - 1] - marks[0]);
    1 + marks.windows(2).filter(|pair| pair[1] - pair[0] > gap).count()
}
