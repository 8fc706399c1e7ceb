//! The working set as compressed columns, so that a sweep reads only their entries.
//!
//! A column is its entries less a shift, which centres it. The image of a vector is the sum of the
//! entries, row by row, then the sum of the shifts, and then the weighted total of both.

use rayon::prelude::*;

use super::hessian::Hessian;
use super::{Store, has_drifted};
use crate::numeric::vector::{add_scaled, dot, pick, sum_over};
use crate::operator::{Operator, Side};
use crate::solver::convex::Design;

/// The entries that are worth a thread.
const THREAD_ENTRIES: usize = 8192;

/// The weighted entries are kept until their weights are wrong by this share of their sum.
const DRIFT: f64 = 0.03;

pub(super) struct SparseStore<'a> {
    design: &'a Design<'a>,
    /// Every column of the matrix, and the chosen ones.
    all: Compressed,
    own: Compressed,
    shifts: Vec<f64>,
    weights: Vec<f64>,
    roots: Vec<f64>,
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
        let (shifts, weights, roots, weighted, moments) = Default::default();
        Some(Self { design, all, own, shifts, weights, roots, weighted, moments })
    }

    /// How many of some `lines` each thread takes, so that it has enough entries to repay its start.
    fn share(&self, lines: &[usize]) -> usize {
        let entries = self.own.rows.len() * lines.len() / self.shifts.len();
        let threads = entries / THREAD_ENTRIES.max(self.design.shape().rows);
        lines.len().div_ceil(threads.clamp(1, rayon::current_num_threads())).max(1)
    }

    /// The value of each of the `lines`.
    fn gather(&self, lines: &[usize], value: impl Fn(usize) -> f64 + Sync) -> Vec<f64> {
        let (mut out, share) = (vec![0.0; lines.len()], self.share(lines));
        out.par_chunks_mut(share).zip(lines.par_chunks(share)).for_each(|(out, lines)| {
            out.iter_mut().zip(lines).for_each(|(out, &at)| *out = value(at));
        });
        out
    }

    /// The image that `add` builds up from each place among the `lines`.
    fn scatter(&self, lines: &[usize], add: impl Fn(&mut [f64], usize) + Sync) -> Vec<f64> {
        let share = self.share(lines);
        let part = |part: usize| {
            let mut image = self.rest();
            (part * share..lines.len().min((part + 1) * share)).for_each(|at| add(&mut image, at));
            image
        };
        let sum = |mut one: Vec<f64>, other: Vec<f64>| {
            add_scaled(&mut one, 1.0, &other);
            one
        };
        let parts = (0..lines.len().div_ceil(share)).into_par_iter();
        parts.map(part).reduce_with(sum).unwrap_or_else(|| self.rest())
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
        let (own, all) = (&self.own, Vec::from_iter(0..self.shifts.len()));
        if side == Side::Columns {
            let total: f64 = input.iter().sum();
            return self
                .gather(&all, |at| own.dot(&own.values, at, input) - self.shifts[at] * total);
        }
        let moving = Vec::from_iter(all.into_iter().filter(|&at| input[at] != 0.0));
        let mut out = self.scatter(&moving, |out, place| {
            own.add(&own.values, moving[place], input[moving[place]], out)
        });
        out.truncate(self.design.shape().rows);
        let shift = dot(&self.shifts, input);
        out.iter_mut().for_each(|entry| *entry -= shift);
        out
    }

    fn hessian(&mut self, weights: &[f64], exact: bool) -> &Self {
        if has_drifted(&self.weights, weights, if exact { 0.0 } else { DRIFT }) {
            self.weights = weights.to_vec();
            self.roots = weights.iter().map(|weight| weight.sqrt()).collect();
            self.weighted.clear();
            self.moments.clear();
        }
        let (roots, whole) = (&self.roots, sum_over(weights.len(), |row| self.weights[row]));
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
        vec![0.0; self.design.shape().rows + 2]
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

    fn image(&self, lines: &[usize], changes: &[f64]) -> Vec<f64> {
        self.scatter(lines, |image, place| self.add(image, lines[place], changes[place]))
    }

    fn entries(&self, image: &[f64], lines: &[usize]) -> Vec<f64> {
        self.gather(lines, |at| self.read(image, at))
    }

    fn block(&self, lines: &[usize]) -> impl FnMut(&[f64], &mut [f64]) {
        // In order of length, the end of each column is no surprise to the processor. Each thread's
        // share has all lengths.
        let length = |at: usize| self.own.starts[at + 1] - self.own.starts[at];
        let mut sorted = Vec::from_iter(0..lines.len());
        sorted.sort_unstable_by_key(|&place| length(lines[place]));
        let threads = lines.len().div_ceil(self.share(lines));
        let part = |first: usize| sorted.iter().copied().skip(first).step_by(threads);
        let places = Vec::from_iter((0..threads).flat_map(part));
        let lines = pick(lines, &places);
        move |input, out| {
            let entries = self.entries(&self.image(&lines, &pick(input, &places)), &lines);
            places.iter().zip(entries).for_each(|(&place, entry)| out[place] = entry);
        }
    }
}
