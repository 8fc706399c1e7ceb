//! The working set as compressed columns, so that a sweep reads only their entries.
//!
//! A column is its entries less a shift, which centres it. The image of a vector is the sum of the
//! entries, row by row, then the sum of the shifts, and then the weighted total of both.

use rayon::prelude::*;

use super::Store;
use super::hessian::Hessian;
use crate::numeric::vector::{add_scaled, dot};
use crate::operator::{Operator, Side};
use crate::solver::convex::Design;

/// The entries that are worth a thread.
const THREAD_ENTRIES: usize = 8192;

pub(super) struct SparseStore<'a> {
    design: &'a Design<'a>,
    /// Every column of the matrix, and the chosen ones.
    all: Compressed,
    own: Compressed,
    shifts: Vec<f64>,
    weights: Vec<f64>,
    /// The chosen entries times the roots of the weights.
    weighted: Vec<f64>,
    moments: Vec<Moments>,
}

/// Weighted sums over a column.
#[derive(Clone, Copy)]
struct Moments {
    entries: f64,
    /// After its shift.
    total: f64,
    square: f64,
}

struct Compressed {
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<f64>,
}

impl Compressed {
    /// The rows of a column's entries, and those entries among these `values`.
    #[inline]
    fn column<'a>(&'a self, values: &'a [f64], at: usize) -> (&'a [u32], &'a [f64]) {
        let span = self.starts[at]..self.starts[at + 1];
        (&self.rows[span.clone()], &values[span])
    }

    #[inline]
    fn dot(&self, values: &[f64], at: usize, vector: &[f64]) -> f64 {
        let (rows, values) = self.column(values, at);
        let ((rows, last_rows), (values, last_values)) =
            (rows.as_chunks::<4>(), values.as_chunks::<4>());
        let term = |(&row, value): (&u32, &f64)| value * vector[row as usize];
        let mut sums = [last_rows.iter().zip(last_values).map(term).sum(), 0.0, 0.0, 0.0];
        for (rows, values) in rows.iter().zip(values) {
            sums.iter_mut().zip(rows.iter().zip(values)).for_each(|(sum, pair)| *sum += term(pair));
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }

    #[inline]
    fn add(&self, values: &[f64], at: usize, factor: f64, vector: &mut [f64]) {
        let (rows, values) = self.column(values, at);
        rows.iter().zip(values).for_each(|(&row, value)| vector[row as usize] += factor * value);
    }
}

impl<'a> SparseStore<'a> {
    /// There is none unless the matrix lists its entries.
    pub fn new(design: &'a Design<'a>) -> Option<Self> {
        let matrix = design.matrix;
        u32::try_from(matrix.shape().rows).ok()?;
        let mut starts = vec![0; design.shape().columns + 1];
        matrix.sparse_entries()?.for_each(|(_, column, _)| starts[column + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let (count, mut ends) = (starts[starts.len() - 1], starts.clone());
        let (mut rows, mut values) = (vec![0; count], vec![0.0; count]);
        matrix.sparse_entries()?.for_each(|(row, column, value)| {
            (rows[ends[column]], values[ends[column]]) = (row as u32, value);
            ends[column] += 1;
        });
        let (all, own) = (
            Compressed { starts, rows, values },
            Compressed { starts: vec![0], rows: Vec::new(), values: Vec::new() },
        );
        let (shifts, weights, weighted, moments) = Default::default();
        Some(Self { design, all, own, shifts, weights, weighted, moments })
    }
}

impl Store for SparseStore<'_> {
    type Hessian = Self;

    fn extend(&mut self, chosen: &[usize]) -> bool {
        let Design { matrix, means, level, .. } = self.design;
        let shape = matrix.shape();
        for &column in &chosen[self.shifts.len()..] {
            let (rows, values) = self.all.column(&self.all.values, column);
            let mean =
                if column == shape.columns { -level } else { *means.get(column).unwrap_or(&0.0) };
            // A full column is centred here, since its mean may dwarf its spread.
            let taken = if rows.len() == shape.rows { mean } else { 0.0 };
            self.own.rows.extend(rows);
            self.own.values.extend(values.iter().map(|value| value - taken));
            self.own.starts.push(self.own.rows.len());
            self.shifts.push(mean - taken);
        }
        true
    }

    fn products(&self, side: Side, input: &[f64]) -> Vec<f64> {
        let own = &self.own;
        if side == Side::Columns {
            let total: f64 = input.iter().sum();
            let product =
                |(at, shift): (usize, &f64)| own.dot(&own.values, at, input) - shift * total;
            return self.shifts.iter().enumerate().map(product).collect();
        }
        let mut out = vec![-dot(&self.shifts, input); self.design.shape().rows];
        let moving = input.iter().enumerate().filter(|pair| *pair.1 != 0.0);
        moving.for_each(|(at, &x)| own.add(&own.values, at, x, &mut out));
        out
    }

    fn hessian(&mut self, weights: &[f64], _exact: bool) -> &Self {
        if weights != self.weights {
            self.weights = weights.to_vec();
            self.weighted.clear();
            self.moments.clear();
        }
        let (roots, whole): (Vec<f64>, f64) =
            (weights.iter().map(|weight| weight.sqrt()).collect(), weights.iter().sum());
        for (at, shift) in self.shifts.iter().enumerate().skip(self.moments.len()) {
            let ((rows, values), mut entries, mut square) =
                (self.own.column(&self.own.values, at), 0.0, 0.0);
            self.weighted.extend(rows.iter().zip(values).map(|(&row, value)| {
                let root = roots[row as usize];
                entries += root * root * value;
                square += (root * value).powi(2);
                root * value
            }));
            let total = entries - shift * whole;
            self.moments.push(Moments {
                entries,
                total,
                square: square - shift * (entries + total),
            });
        }
        self
    }
}

impl Hessian for SparseStore<'_> {
    fn diagonal(&self, at: usize) -> f64 {
        self.moments[at].square
    }

    fn rest(&self) -> Vec<f64> {
        vec![0.0; self.weights.len() + 2]
    }

    #[inline]
    fn add(&self, image: &mut [f64], at: usize, change: f64) {
        let rows = self.weights.len();
        self.own.add(&self.weighted, at, change, image);
        image[rows] += change * self.shifts[at];
        image[rows + 1] += change * self.moments[at].total;
    }

    #[inline]
    fn read(&self, image: &[f64], at: usize) -> f64 {
        let rows = self.weights.len();
        self.own.dot(&self.weighted, at, image)
            - image[rows] * self.moments[at].entries
            - self.shifts[at] * image[rows + 1]
    }

    fn block(&self, lines: &[usize]) -> impl FnMut(&[f64], &mut [f64]) {
        // In order of length, the end of each column is no surprise to the processor.
        let length = |at: usize| self.own.starts[at + 1] - self.own.starts[at];
        let mut places = Vec::from_iter(0..lines.len());
        places.sort_unstable_by_key(|&place| length(lines[place]));
        let entries: usize = lines.iter().map(|&at| length(at)).sum();
        let count = (entries / THREAD_ENTRIES.max(self.weights.len()))
            .clamp(1, rayon::current_num_threads());
        let part = |first: usize| {
            (Vec::from_iter(places.iter().copied().skip(first).step_by(count)), self.rest())
        };
        let (mut parts, mut total): (Vec<_>, _) = ((0..count).map(part).collect(), self.rest());
        move |input, out| {
            parts.par_iter_mut().for_each(|(places, image)| {
                image.fill(0.0);
                places.iter().for_each(|&place| self.add(image, lines[place], input[place]));
            });
            std::mem::swap(&mut total, &mut parts[0].1);
            parts[1..].iter().for_each(|part| add_scaled(&mut total, 1.0, &part.1));
            let read = |(places, _): &(Vec<usize>, _)| {
                Vec::from_iter(places.iter().map(|&place| self.read(&total, lines[place])))
            };
            for (found, (places, _)) in
                parts.par_iter().map(read).collect::<Vec<_>>().iter().zip(&parts)
            {
                places.iter().zip(found).for_each(|(&place, entry)| out[place] = *entry);
            }
        }
    }
}
