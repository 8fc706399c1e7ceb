//! Orthogonal columns in place of free ones that are nearly dependent, such as powers of a variable.
//!
//! A Gram matrix squares their condition number, and so loses directions that the data resolve.
//! With no penalty on them, any basis of their span gives the same minimum.

use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::linalg::vector::{add_scaled, dot};
use crate::numeric::vector::rescale;
use crate::operator::{Dense, Order, Shape};
use crate::solver::convex::task::Columns;

/// A column is nearly dependent if those before it leave less than the first share of its norm,
/// and wholly if they leave less than the second.
const NEARLY: f64 = 1e-3;
const WHOLLY: f64 = 1e-13;

pub(super) struct Basis {
    entries: Vec<f64>,
    shape: Shape,
    /// The columns that were replaced, each with its coordinates in the new ones up to its own.
    replaced: Vec<(usize, Vec<f64>)>,
}

impl Basis {
    /// The basis for these `entries`, column by column, if they need one.
    pub fn of(entries: &[f64], columns: &Columns<'_>) -> Option<Self> {
        let shape = Shape::new(entries.len() / columns.count(), columns.count());
        let (rows, mut free) = (shape.rows, Vec::from_iter(columns.regulariser.free()));
        let column = |at: usize| &entries[at * rows..][..rows];
        let norm = |at: usize| dot(column(at), column(at)).sqrt();
        free.retain(|&at| norm(at) > WHOLLY * columns.raw_norms[at]);
        if !(2..=rows).contains(&free.len()) {
            return None;
        }
        let mut gram = Gram::default();
        gram.extend(free.len(), rows, |line, first, out| {
            out.copy_from_slice(&column(free[line])[first..][..out.len()]);
        });
        let factor = Cholesky::new(free.len(), |at, row| {
            row.copy_from_slice(gram.row(at));
            row[at] *= 1.0 - NEARLY * NEARLY;
        });
        if factor.is_definite() {
            return None;
        }

        let mut basis = Self { entries: entries.to_vec(), shape, replaced: Vec::new() };
        let shares: Vec<f64> = free.into_iter().map(|at| basis.replace(at, columns)).collect();
        shares.iter().any(|share| (WHOLLY..NEARLY.sqrt()).contains(share)).then_some(basis)
    }

    /// Makes a column orthogonal to those before it and keeps its norm, by Gram and Schmidt's
    /// method run twice. Returns the share that they left of it, or zero if it stays as it is.
    fn replace(&mut self, at: usize, columns: &Columns<'_>) -> f64 {
        let (rows, norms) = (self.shape.rows, &columns.norms);
        let mut rest = self.entries[at * rows..][..rows].to_vec();
        let mut coordinates = vec![0.0; self.replaced.len()];
        for _ in 0..2 {
            for (coordinate, &(other, _)) in coordinates.iter_mut().zip(&self.replaced) {
                let line = &self.entries[other * rows..][..rows];
                let share = dot(line, &rest) / norms[other].powi(2);
                add_scaled(&mut rest, -share, line);
                *coordinate += share;
            }
        }
        let left = dot(&rest, &rest).sqrt();
        if left <= WHOLLY * columns.raw_norms[at] {
            return 0.0;
        }
        rescale(&mut rest, norms[at] / left);
        self.entries[at * rows..][..rows].copy_from_slice(&rest);
        coordinates.push(left / norms[at]);
        self.replaced.push((at, coordinates));
        left / norms[at]
    }

    pub fn matrix(&self) -> Dense<'_> {
        Dense::unmeasured(&self.entries[..], self.shape, Order::ColumnMajor)
    }

    /// Turns coefficients of the given columns into those of the new ones.
    pub fn enter(&self, estimate: &mut [f64]) {
        for (at, coordinates) in &self.replaced {
            let value = std::mem::take(&mut estimate[*at]);
            let terms = self.replaced.iter().zip(coordinates);
            terms.for_each(|((other, _), coordinate)| estimate[*other] += coordinate * value);
        }
    }

    /// The reverse.
    pub fn leave(&self, estimate: &mut [f64]) {
        for (place, (at, coordinates)) in self.replaced.iter().enumerate().rev() {
            let value = estimate[*at] / coordinates[place];
            let terms = self.replaced[..place].iter().zip(coordinates);
            terms.for_each(|((other, _), coordinate)| estimate[*other] -= coordinate * value);
            estimate[*at] = value;
        }
    }
}
