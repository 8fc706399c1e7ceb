//! The objective's Hessian at a solution, and one Newton step from it for each row.

use rayon::prelude::*;

use super::corners::Corners;
use super::live_rows;
use super::release::Release;
use crate::error::same_length;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::numeric::roots::find_root;
use crate::numeric::vector::{mean, sum_over};
use crate::operator::{Operator, Side, can_copy_columns};
use crate::solver::convex::{Design, Spike};
use crate::solver::{Beliefs, Objective, Solution};
use crate::{Error, Proximal, Result};

/// The most lines of a system that is factorised, and the most entries that are copied for it.
pub(super) const LARGEST_SYSTEM: usize = 8000;
pub(super) const LARGEST_COPY: usize = 1 << 29;

/// Past this many operations, independent entries are left to their law of large numbers.
const CHEAP_OPERATIONS: usize = 1 << 30;

/// A row with less than this share of the mean of one minus the leverage is followed more closely.
const LEAST_SLACK: f64 = 0.85;

/// The objective's Hessian at a solution, on the coefficients that are off their corners.
pub(super) struct Curvature<'a> {
    design: Design<'a>,
    /// The rows whose weight is not zero.
    pub live: Vec<usize>,
    /// The loss's curvature on each row, which is all but infinite on a corner.
    pub rows: Vec<f64>,
    /// Whether each row is on a corner.
    pub held: Vec<bool>,
    /// The rows' mean curvature, without the infinities of their corners.
    typical: f64,
    /// The coefficients that are off their corners.
    loose: Vec<usize>,
    /// The penalty's curvature on each of them.
    columns: Vec<f64>,
    spikes: Vec<Spike>,
    /// The value of each that the penalty would stop at zero, and zero for any other.
    stopping: Vec<f64>,
}

impl<'a> Curvature<'a> {
    pub fn of(objective: &Objective<'a>, solution: &Solution) -> Result<Self> {
        let shape = objective.matrix.shape();
        same_length(
            "coefficients",
            solution.estimate.len(),
            shape.columns,
            "columns in the matrix",
        )?;
        same_length("rows in the solution", solution.scores.len(), shape.rows, "in the matrix")?;
        if !solution.converged() {
            return Err(Error::Unsupported { reason: "the solver did not converge" });
        }
        let Beliefs { mean: centres, variance: steps } = &solution.projections;
        let mut found = vec![Proximal::default(); shape.rows];
        objective.costs.each_proximal(|row| (centres[row], steps[row]), &mut found);
        let rows =
            found.iter().map(|row| row.envelope.curvature / row.sensitivity.max(1e-7)).collect();
        let held = found.iter().map(|row| row.sensitivity == 0.0).collect();
        let finite = |row: &Proximal| {
            row.envelope.curvature / if row.sensitivity == 0.0 { 1.0 } else { row.sensitivity }
        };
        let typical = sum_over(found.len(), |row| finite(&found[row])) / found.len() as f64;

        let design = Design::new(objective.matrix, objective.has_intercept);
        let regulariser = objective.regulariser.at(objective.strength, design.shape().columns);
        let estimate = design.unknowns(solution.estimate.clone(), solution.intercept);
        let loose = regulariser.loose(&estimate);
        let mut found = vec![Proximal::default(); loose.len()];
        let spikes = regulariser.restricted(&loose).proximal(
            |at| estimate[loose[at]],
            &vec![0.0; loose.len()],
            &mut found,
        );
        let columns = found.iter().map(|column| column.envelope.curvature).collect();
        let has_corner = regulariser.holding_slopes().is_some() && regulariser.groups.is_empty();
        let stopping = loose
            .iter()
            .map(|&at| estimate[at] * f64::from(has_corner && regulariser.factors[at] > 0.0))
            .collect();
        let live = live_rows(objective);
        Ok(Self { design, live, rows, held, typical, loose, columns, spikes, stopping })
    }

    pub fn loose_count(&self) -> usize {
        self.loose.len()
    }

    /// Replaces the infinities of a loss with `corners` by curvatures that sum to `total`. The rows
    /// beside the corners stand for them all, evenly if they are few.
    pub fn smooth(&mut self, corners: &Corners, total: f64) {
        let own = (1.0 - 2.0 * self.loose.len() as f64 / corners.rows.len() as f64).max(0.0);
        for &row in &self.live {
            self.rows[row] = (1.0 - own) * total / self.live.len() as f64;
        }
        for &(row, bend) in &corners.rows {
            self.rows[row] += own * total * bend / corners.curvature;
        }
    }

    /// For each row `a`, `a^T H^-1 a` under the Hessian of the other rows.
    pub fn cavity_variances(&self, scores: &[f64]) -> Result<Vec<f64>> {
        let (rows, count) = (self.rows.len(), self.loose.len());
        let lines = if self.spikes.is_empty() { count.min(rows) } else { count };
        let matrix = self.design.matrix;
        let is_costly =
            lines.saturating_mul(rows).saturating_mul(count) > CHEAP_OPERATIONS && lines > 200;
        let can_copy = can_copy_columns::<f64>(matrix, count);
        if count == 0 {
            Ok(vec![0.0; rows])
        } else if (is_costly || !can_copy)
            && self.spikes.is_empty()
            && (matrix.stored().is_some() || matrix.split().is_some())
            && crate::solver::plan::has_independent_columns(matrix, 0.1)
            && self.has_even_rows()
        {
            Ok(vec![self.shared_variance()?; rows])
        } else if lines > LARGEST_SYSTEM || rows * count > LARGEST_COPY || !can_copy {
            Err(Error::Unsupported {
                reason: "there are too many rows and non-zero coefficients to factorise",
            })
        } else if lines < count {
            Ok(self.by_rows())
        } else {
            Ok(self.by_columns(scores))
        }
    }

    /// The variances, from the system on the columns.
    fn by_columns(&self, scores: &[f64]) -> Vec<f64> {
        let (rows, (mut entries, factor)) = (self.rows.len(), self.factorise());
        factor.whiten(&mut entries, rows);
        let forms = column_squares(&entries, rows);
        let slack: Vec<f64> = forms
            .iter()
            .zip(&self.rows)
            .map(|(form, bend)| (1.0 - bend * form).max(1e-13))
            .collect();
        let mut variances: Vec<f64> =
            forms.iter().zip(&slack).map(|(form, slack)| form / slack).collect();
        let least =
            LEAST_SLACK * mean(&self.live.iter().map(|&row| slack[row]).collect::<Vec<_>>());
        let is_lonely = |row: usize| slack[row] < least && scores[row] != 0.0 && !self.held[row];
        if (0..rows).any(is_lonely) && self.stopping.iter().any(|&value| value != 0.0) {
            drop(entries);
            let (entries, inverse) = (self.entries(), factor.inverse());
            let release = Release { inverse: &inverse, stopping: &self.stopping };
            variances.par_iter_mut().enumerate().filter(|(row, _)| is_lonely(*row)).for_each(
                |(row, variance)| {
                    let line: Vec<f64> = entries[row..].iter().step_by(rows).copied().collect();
                    *variance = release.variance(&line, -scores[row], self.rows[row]);
                },
            );
        }
        variances
    }

    fn has_even_rows(&self) -> bool {
        self.design.matrix.margins(None).is_some_and(|[rows, _]| {
            let typical = mean(&rows.squares);
            rows.squares.iter().all(|square| (0.7..1.4).contains(&(square / typical)))
        })
    }

    fn entries(&self) -> Vec<f64> {
        let mut entries = vec![0.0; self.rows.len() * self.loose.len()];
        self.design.copy_lines(Side::Columns, &self.loose, &mut entries);
        entries
    }

    /// The least curvature of a column, which keeps a singular Hessian finite.
    pub fn least_curvature(&self, place: usize) -> f64 {
        1e-12 * self.typical.max(1e-100) * self.design.norms[self.loose[place]].powi(2)
    }

    /// The loose columns, one after another, and the Hessian's factor.
    pub fn factorise(&self) -> (Vec<f64>, Cholesky) {
        let (entries, mut gram) = (self.entries(), Gram::default());
        gram.extend_weighted(&entries, &self.rows);
        let diagonal: Vec<f64> =
            (0..self.loose.len()).map(|at| self.columns[at] + self.least_curvature(at)).collect();
        (entries, Spike::factorise(&gram, &diagonal, &self.spikes))
    }

    /// The same variances, from the system on the rows.
    fn by_rows(&self) -> Vec<f64> {
        let (entries, rows, mut gram) = (self.entries(), self.rows.len(), Gram::default());
        // A free column must not drown the others.
        let norm = |at: usize| self.design.norms[self.loose[at]].powi(2);
        let gentlest = (0..self.loose.len())
            .map(|at| self.columns[at] / norm(at))
            .filter(|&bend| bend > 0.0)
            .fold(f64::INFINITY, f64::min);
        let least = |at: usize| 1e-8 * gentlest.min(self.typical).max(1e-100) * norm(at);
        let deviation = |at: usize| (self.columns[at] + least(at)).sqrt().recip();
        let deviations: Vec<f64> = (0..self.loose.len()).map(deviation).collect();
        gram.extend(rows, deviations.len(), |row, first, out| {
            out.iter_mut()
                .zip(first..)
                .for_each(|(out, at)| *out = deviations[at] * entries[at * rows + row]);
        });
        let noise = |row: usize| self.rows[row].recip().min(1e6 * gram.row(row)[row]).max(1e-100);
        let factor = Cholesky::new(rows, |row, out| {
            out.copy_from_slice(gram.row(row));
            out[row] += noise(row);
        });
        let precisions = column_squares(&factor.inverse_root(), rows);
        (0..rows).map(|row| (precisions[row].max(1e-200).recip() - noise(row)).max(0.0)).collect()
    }

    /// GAMP's one variance, at which the rows and the columns agree on the degrees of freedom.
    fn shared_variance(&self) -> Result<f64> {
        let rows = self.rows.len();
        let excess = |ln_variance: f64| {
            let variance = ln_variance.exp();
            let response = sum_over(rows, |row| self.rows[row] / (1.0 + self.rows[row] * variance));
            let freedom = |at: usize| {
                let precision = response / rows as f64 * self.design.norms[self.loose[at]].powi(2);
                precision / (precision + self.columns[at])
            };
            variance * response - sum_over(self.loose.len(), freedom)
        };
        let ends =
            [-40.0, 40.0].map(|shift| shift - mean(&self.rows).ln()).map(|end| (end, excess(end)));
        if ends[0].1 < 0.0 && ends[1].1 > 0.0 {
            return find_root(ends[0], ends[1], 1e-9, |at| Ok(excess(at))).map(f64::exp);
        }
        Err(Error::Unsupported { reason: "the fit has as many free coefficients as rows" })
    }
}

/// The squared norm of each column of a row-major matrix.
fn column_squares(entries: &[f64], width: usize) -> Vec<f64> {
    let mut squares = vec![0.0; width];
    for line in entries.chunks(width) {
        squares.iter_mut().zip(line).for_each(|(square, entry)| *square += entry * entry);
    }
    squares
}
