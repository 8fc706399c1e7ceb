//! Each row's prediction had it been left out, from one Newton step away from the solution.

use super::corners::Corners;
use crate::error::same_length;
use crate::fit::inflation::LeftOut;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::numeric::roots::find_root;
use crate::numeric::vector::{mean, squared_norm, sum_over};
use crate::operator::{Operator, Shape, Side};
use crate::solver::convex::{Design, Spike, extend_gram, looks_independent};
use crate::solver::{Beliefs, Objective, Solution};
use crate::{Error, Proximal, Result};

/// The most lines of a system that is factorised, and the most entries that are copied for it.
pub(super) const LARGEST_SYSTEM: usize = 8000;
const LARGEST_COPY: usize = 1 << 29;

/// Past this many operations, independent entries are left to their law of large numbers.
const CHEAP_OPERATIONS: usize = 1 << 30;

/// The approximate leave-one-out predictions of a penalised estimate, and their errors.
///
/// ```
/// use onsager::fit::LeaveOneOut;
/// use onsager::operator::{Dense, Order, Shape};
/// use onsager::solver::{Objective, Solver};
/// use onsager::{loss::Square, penalty::ElasticNet};
///
/// // Without each of these observations, the estimate is the mean of the other two.
/// let ones = Dense::new(vec![1.0; 3], Shape::new(3, 1), Order::RowMajor)?;
/// let objective = Objective::new(&ones, &[0.0, 2.0, 7.0], &Square, &ElasticNet::NONE)?;
/// let found = LeaveOneOut::of(&objective, &Solver::new().minimise(&objective)?)?;
/// assert!((found.projections.mean[2] - 1.0).abs() < 1e-6);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LeaveOneOut {
    /// Each row's projection, and how far a unit score on that row would move it.
    pub projections: Beliefs,
    /// The mean loss of those projections, which estimates the loss on new rows.
    pub loss: f64,
    /// How fast the rows' scores fall, in all, as their projections here rise.
    pub(super) response: f64,
    /// The number of rows from which that and the noise are measured, in effect.
    pub(super) freedom: f64,
    pub(super) has_corners: bool,
}

/// The objective's Hessian at a solution, on the coefficients that are off their corners.
pub(super) struct Curvature<'a> {
    pub design: Design<'a>,
    /// The loss's curvature on each row, which is all but infinite on a corner.
    pub rows: Vec<f64>,
    held: Vec<bool>,
    loose: Vec<usize>,
    /// The penalty's curvature on each of them.
    columns: Vec<f64>,
    spikes: Vec<Spike>,
}

impl LeaveOneOut {
    /// The predictions for a converged `solution` of the objective.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] says why there are none.
    pub fn of(objective: &Objective<'_>, solution: &Solution) -> Result<Self> {
        let curvature = Curvature::of(objective, solution)?;
        let (costs, Shape { rows, .. }) = (&objective.costs, objective.matrix.shape());
        let (fitted, held) = (solution.project_means(objective.matrix), &curvature.held);
        let corners =
            Corners::of(costs, fitted.iter().copied().enumerate().filter(|&(row, _)| !held[row]));
        let held_count = held.iter().filter(|&&is_held| is_held).count();
        let shared = corners.as_ref().map(|corners| held_count.max(1) as f64 / corners.curvature);
        let local = curvature.cavity_variances();
        let is_flat = |shared: &f64| {
            let response = |local: &Vec<f64>| {
                sum_over(rows, |row| if held[row] { shared / local[row] } else { 0.0 })
            };
            !local.as_ref().is_ok_and(|local| {
                response(local) > 0.6 * held_count as f64 || curvature.loose.is_empty()
            })
        };
        let shared = shared.filter(is_flat);
        let variance = shared.map_or(local, |shared| Ok(vec![shared; rows]))?;
        let mean: Vec<f64> =
            (0..rows).map(|row| fitted[row] - variance[row] * solution.scores[row]).collect();
        let loss = sum_over(rows, |row| costs.value(row, mean[row]))
            / sum_over(rows, |row| costs.weight(row));
        let response = |row: usize| match shared {
            Some(shared) if held[row] => shared.recip(),
            _ => curvature.rows[row] / (1.0 + curvature.rows[row] * variance[row]),
        };
        let responses: Vec<f64> = (0..rows).map(response).collect();
        let total: f64 = responses.iter().sum();
        let (response, freedom) = match corners.as_ref().filter(|_| shared.is_some()) {
            Some(corners) => (total.max(corners.curvature), corners.sample as f64),
            None if held_count > 0 => (total, total * total / squared_norm(&responses)),
            None => {
                let slack = sum_over(rows, |row| 1.0 - responses[row] * variance[row]);
                (total, slack.min(total * total / squared_norm(&responses)))
            }
        };
        if !loss.is_finite() {
            return Err(Error::Unsupported {
                reason: "the loss on a row that is left out is infinite",
            });
        }
        Ok(Self {
            projections: Beliefs { mean, variance },
            loss,
            response,
            freedom,
            has_corners: corners.is_some(),
        })
    }

    /// For `labels` of -1 and +1, the factor that best turns a projection into the log-odds of +1.
    pub fn log_odds_gain(&self, labels: &[f64]) -> Result<f64> {
        same_length("labels", labels.len(), self.projections.mean.len(), "rows")?;
        Ok(self.left_out(labels, None).calibrate(false)?[0].max(0.0))
    }

    pub(super) fn left_out<'a>(
        &'a self,
        labels: &'a [f64],
        weights: Option<&'a [f64]>,
    ) -> LeftOut<'a> {
        LeftOut { projections: &self.projections.mean, labels, weights, response: self.response }
    }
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

        let design = Design::new(objective.matrix, objective.has_intercept);
        let mut regulariser = objective.regulariser.times(objective.strength);
        regulariser.factors.resize(design.shape().columns, 0.0);
        let estimate = design.unknowns(solution.estimate.clone(), solution.intercept);
        let loose = regulariser.loose(&estimate);
        let mut found = vec![Proximal::default(); loose.len()];
        let spikes = regulariser.restricted(&loose).proximal(
            |at| estimate[loose[at]],
            &vec![0.0; loose.len()],
            &mut found,
        );
        let columns = found.iter().map(|column| column.envelope.curvature).collect();
        Ok(Self { design, rows, held, loose, columns, spikes })
    }

    /// For each row `a`, `a^T H^-1 a` under the Hessian of the other rows.
    fn cavity_variances(&self) -> Result<Vec<f64>> {
        let (rows, count) = (self.rows.len(), self.loose.len());
        let lines = if self.spikes.is_empty() { count.min(rows) } else { count };
        let matrix = self.design.matrix;
        let is_costly =
            lines.saturating_mul(rows).saturating_mul(count) > CHEAP_OPERATIONS && lines > 200;
        if count == 0 {
            Ok(vec![0.0; rows])
        } else if is_costly
            && self.spikes.is_empty()
            && matrix.stored().is_some()
            && looks_independent(matrix, 0.1)
            && self.has_even_rows()
        {
            Ok(vec![self.shared_variance()?; rows])
        } else if lines > LARGEST_SYSTEM || rows * count > LARGEST_COPY {
            Err(Error::Unsupported {
                reason: "there are too many rows and non-zero coefficients to factorise",
            })
        } else if lines < count {
            Ok(self.by_rows())
        } else {
            let (mut entries, factor) = self.factorise();
            factor.whiten(&mut entries, rows);
            let forms = column_squares(&entries, rows);
            Ok(forms
                .iter()
                .zip(&self.rows)
                .map(|(form, bend)| form / (1.0 - bend * form).max(1e-13))
                .collect())
        }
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
        1e-12 * mean(&self.rows).max(1e-100) * self.design.norms[self.loose[place]].powi(2)
    }

    /// The loose columns, one after another, and the Hessian's factor.
    pub fn factorise(&self) -> (Vec<f64>, Cholesky) {
        let (entries, mut gram) = (self.entries(), Gram::default());
        extend_gram(&mut gram, &entries, &self.rows);
        let diagonal: Vec<f64> =
            (0..self.loose.len()).map(|at| self.columns[at] + self.least_curvature(at)).collect();
        (entries, Spike::factorise(&gram, &diagonal, &self.spikes))
    }

    /// The same variances, from the system on the rows.
    fn by_rows(&self) -> Vec<f64> {
        let (entries, rows, mut gram) = (self.entries(), self.rows.len(), Gram::default());
        let deviation = |at: usize| (self.columns[at] + self.least_curvature(at)).sqrt().recip();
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
