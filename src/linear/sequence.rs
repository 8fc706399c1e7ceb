//! A run of nearby systems, such as Newton's, each of which needs only a rough solve.

use super::form::FACTORISED_LINES;
use super::{Spike, conjugate_gradients};
use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::{Gram, weighted_positions};
use crate::numeric::vector::{add_scaled, mean, product, sum_over};
use crate::operator::{Block, Operator, Order, Side, Stored, Sums, products};

/// The most steps of conjugate gradients with a fresh factor, and with no hope of one.
const REFINEMENTS: usize = 40;
const UNAIDED_STEPS: usize = 1000;

/// The matrix `A^T diag(weights) A + diag(diagonal)`, with the groups' spikes.
pub(crate) struct Hessian<'a> {
    /// It is factorised only if it is stored as `f64`, column by column.
    pub matrix: &'a dyn Operator,
    /// For each column, its norm, and the weight of its squared residual.
    pub norms: &'a [f64],
    pub steps: &'a [f64],
    pub weights: Vec<f64>,
    pub diagonal: Vec<f64>,
    pub spikes: &'a [Spike],
}

/// An approximate inverse of a Hessian.
enum Preconditioner {
    Diagonal(Vec<f64>),
    Columns(Cholesky),
    /// Woodbury's form, on the rows that have a weight, given with its root.
    Rows {
        factor: Cholesky,
        rows: Vec<(usize, f64)>,
        variances: Vec<f64>,
    },
}

/// Solves a run of systems by conjugate gradients, and factorises one only when the last factor
/// has wasted as much time as a new one takes.
pub(crate) struct Sequence {
    /// Whether to factorise whenever possible, so that even the flattest directions are right.
    pub is_exact: bool,
    /// Whether the weights jump from one system to the next, as they do on corners.
    is_abrupt: bool,
    factor: Option<Preconditioner>,
    /// Systems to go before an old factor is tried again.
    rest: usize,
    /// The weighted Gram matrix of the columns, and its weights.
    gram: (Gram, Vec<f64>),
}

impl Sequence {
    pub fn new(is_exact: bool, is_abrupt: bool) -> Self {
        Self { is_exact, is_abrupt, factor: None, rest: 0, gram: Default::default() }
    }

    pub fn solve(&mut self, hessian: Hessian<'_>, target: &[f64]) -> Vec<f64> {
        let live = hessian.weights.iter().filter(|&&weight| weight > 0.0).count();
        let lines = target.len().min(live);
        let entries = match hessian.matrix.stored() {
            Some((Stored::Double(entries), Order::ColumnMajor)) if lines <= FACTORISED_LINES => {
                entries
            }
            _ => return hessian.descend(&hessian.jacobi(), target, UNAIDED_STEPS).0,
        };
        // A factor takes about as long as this many products.
        let patience = lines * lines * (live.max(target.len()) + lines / 3) / (14 * entries.len());
        self.rest = self.rest.saturating_sub(1);
        if patience >= 8 && !self.is_exact && self.rest == 0 {
            let old = self.factor.take().unwrap_or_else(|| hessian.jacobi());
            if let (solution, true) = hessian.descend(&old, target, patience / 2) {
                self.factor = Some(old).filter(|old| !matches!(old, Preconditioner::Diagonal(_)));
                return solution;
            }
            self.rest = if self.is_abrupt { 8 } else { 0 };
        }
        self.factor = None;
        let is_wide = target.len() > (2 * lines).max(200) || target.len() > FACTORISED_LINES;
        let factor =
            if is_wide { hessian.by_rows(entries) } else { self.by_columns(&hessian, entries) };
        hessian.descend(self.factor.insert(factor), target, REFINEMENTS).0
    }

    fn by_columns(&mut self, hessian: &Hessian<'_>, entries: &[f64]) -> Preconditioner {
        let (gram, weights) = &mut self.gram;
        if *weights != hessian.weights {
            weights.clone_from(&hessian.weights);
            gram.clear();
            gram.extend_weighted(entries, weights);
        }
        Preconditioner::Columns(Spike::factorise(gram, &hessian.diagonal, hessian.spikes))
    }
}

impl Hessian<'_> {
    /// The diagonal of the rows' part, were their weights equal.
    fn bends(&self) -> impl Iterator<Item = f64> {
        let weight = mean(&self.weights);
        self.norms.iter().map(move |norm| weight * norm * norm)
    }

    fn jacobi(&self) -> Preconditioner {
        Preconditioner::Diagonal(
            self.bends().zip(&self.diagonal).map(|(bend, own)| 1.0 / (bend + own)).collect(),
        )
    }

    fn by_rows(&self, entries: &[f64]) -> Preconditioner {
        // A column far freer than the others would drown them. Conjugate gradients make it up.
        let variance = |(bend, own): (f64, &f64)| own.max(1e-10 * bend).recip();
        let variances: Vec<f64> = self.bends().zip(&self.diagonal).map(variance).collect();
        let deviations: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
        let (rows, height, mut gram) =
            (weighted_positions(&self.weights), self.weights.len(), Gram::default());
        gram.extend(rows.len(), variances.len(), |line, first, out| {
            let (row, root) = rows[line];
            for (out, column) in out.iter_mut().zip(first..) {
                *out = root * deviations[column] * entries[column * height + row];
            }
        });
        let factor = Cholesky::new(rows.len(), |at, row| {
            row.copy_from_slice(gram.row(at));
            row[at] = row[at] * (1.0 + 1e-14) + 1.0;
        });
        Preconditioner::Rows { factor, rows, variances }
    }

    fn apply(&self, input: &[f64]) -> Vec<f64> {
        let (mut work, mut out) = (vec![0.0; self.weights.len()], vec![0.0; input.len()]);
        let weigh = |block: Block<'_>| {
            let weights = &self.weights[block.range()];
            block.work.iter_mut().zip(weights).for_each(|(product, weight)| *product *= weight);
            Sums::default()
        };
        self.matrix.round_trip(Side::Rows, input, Block::new(&mut work), &weigh, &mut out);
        add_scaled(&mut out, 1.0, &product(&self.diagonal, input));
        self.spikes.iter().for_each(|spike| spike.add_product(input, &mut out));
        out
    }

    fn precondition(&self, preconditioner: &Preconditioner, input: &[f64]) -> Vec<f64> {
        match preconditioner {
            Preconditioner::Diagonal(variances) => product(variances, input),
            Preconditioner::Columns(factor) => {
                let mut out = input.to_vec();
                factor.solve(&mut out);
                out
            }
            Preconditioner::Rows { factor, rows, variances } => {
                let mut image = products(self.matrix, Side::Rows, &product(variances, input));
                let mut weights: Vec<f64> =
                    rows.iter().map(|&(row, root)| root * image[row]).collect();
                factor.solve(&mut weights);
                image.fill(0.0);
                rows.iter()
                    .zip(weights)
                    .for_each(|(&(row, root), weight)| image[row] = -root * weight);
                let mut out = products(self.matrix, Side::Columns, &image);
                add_scaled(&mut out, 1.0, input);
                product(variances, &out)
            }
        }
    }

    /// Up to `limit` steps of conjugate gradients, and whether they cut the residual enough.
    fn descend(
        &self,
        preconditioner: &Preconditioner,
        target: &[f64],
        limit: usize,
    ) -> (Vec<f64>, bool) {
        let size =
            |residual: &[f64]| sum_over(target.len(), |at| residual[at].powi(2) * self.steps[at]);
        let (goal, mut solution) = (1e-4 * size(target), vec![0.0; target.len()]);
        let map = &mut |input: &[f64], out: &mut [f64]| out.copy_from_slice(&self.apply(input));
        let inverse = &mut |input: &[f64], out: &mut [f64]| {
            out.copy_from_slice(&self.precondition(preconditioner, input));
        };
        let is_done = &mut |residual: &[f64], _: &[f64]| size(residual) <= goal;
        let is_solved =
            conjugate_gradients([map, inverse], &mut solution, target.to_vec(), is_done, limit);
        (solution, is_solved)
    }
}
