//! Coordinate descent on a smooth loss's quadratic model, in the space of a few columns.
//!
//! With their Gram matrix at hand, a sweep never touches the rows.

use super::minimisation::Minimisation;
use super::quadratic::{Point, Quadratic};
use super::task::{Iterate, Task};
use crate::Proximal;
use crate::linalg::gram::Gram;
use crate::numeric::vector::{mean, sum_over};
use crate::operator::{Side, products};
use crate::solver::Stop;

/// The most columns whose Gram matrix coordinate descent keeps.
const DESCENT_COLUMNS: usize = 8000;

/// Rounds without halving the gap or adding a column, after which coordinate descent gives up.
const IDLE_ROUNDS: usize = 6;

/// The Gram matrix of a growing set of columns, which is kept while its weights will do.
#[derive(Default)]
pub(super) struct Descent {
    gram: Gram,
    weights: Vec<f64>,
}

impl Descent {
    /// Minimises the model until the sweeps have shrunk by the factor `progress`, and moves towards
    /// its minimum. `entries` are the task's, column by column. Says whether that went well.
    pub fn advance(
        &mut self,
        task: Task<'_>,
        entries: &[f64],
        iterate: &mut Iterate,
        progress: f64,
    ) -> bool {
        let (costs, regulariser) = (&task.rows.costs, &task.columns.regulariser);
        let projections = products(task.matrix, Side::Rows, &iterate.estimate);
        let mut rows = vec![Proximal::default(); projections.len()];
        costs.each_proximal(|row| (projections[row], 0.0), &mut rows);
        self.weigh(task, entries, &rows);
        let Iterate { estimate, slopes, .. } = Iterate::new(iterate.estimate.clone(), &rows);
        let start = Point { estimate, gradient: products(task.matrix, Side::Columns, &slopes) };
        let (end, has_settled) = self.minimise(task, &start, progress);

        let (mut image, mut estimate) =
            (products(task.matrix, Side::Rows, &end.estimate), end.estimate);
        costs.each_proximal(|row| (image[row], 0.0), &mut rows);
        // A convex loss rises by no more than its last slopes say, which mostly spares its values.
        let rise =
            sum_over(rows.len(), |row| rows[row].envelope.slope * (image[row] - projections[row]));
        let is_downhill = rise + regulariser.value(&estimate) <= regulariser.value(&start.estimate);
        // The model of the square loss is exact.
        if !(is_downhill || costs.is_square()) {
            let objective = |estimate: &[f64], image: &[f64]| {
                costs.total(|row| image[row]) + regulariser.value(estimate)
            };
            let before = objective(&start.estimate, &projections);
            let mut halvings = 0;
            let is_lower = |after: f64| after <= before + 1e-14 * before.abs();
            while !is_lower(objective(&estimate, &image)) {
                halvings += 1;
                if halvings > 30 {
                    return false;
                }
                for (new, old) in [(&mut estimate, &start.estimate), (&mut image, &projections)] {
                    new.iter_mut().zip(old).for_each(|(new, old)| *new = 0.5 * (*new + old));
                }
            }
            if halvings > 0 {
                costs.each_proximal(|row| (image[row], 0.0), &mut rows);
            }
        }
        *iterate = Iterate::new(estimate, &rows);
        has_settled
    }

    /// Brings the Gram matrix up to date with the columns and, if they have moved much, the weights.
    fn weigh(&mut self, task: Task<'_>, entries: &[f64], rows: &[Proximal]) {
        let least = |row| 1e-6 * f64::from(task.rows.costs.weight(row) > 0.0) / task.rows.step;
        let weights: Vec<f64> = rows
            .iter()
            .enumerate()
            .map(|(row, found)| found.envelope.curvature.max(least(row)))
            .collect();
        let is_stale = self.weights.is_empty()
            || sum_over(rows.len(), |row| (weights[row] - self.weights[row]).abs())
                > 0.15 * mean(&weights) * rows.len() as f64;
        if is_stale {
            self.gram.clear();
            self.weights = weights;
        }
        self.gram.extend_weighted(entries, &self.weights);
    }

    fn minimise(&self, task: Task<'_>, start: &Point, progress: f64) -> (Point, bool) {
        let (regulariser, count) = (&task.columns.regulariser, start.estimate.len());
        // A column that the rows hardly feel still gets a finite step.
        let least_bend = |at: usize| 1e-12 * task.columns.norms[at].powi(2) / task.rows.step;
        let steps: Vec<f64> =
            (0..count).map(|at| self.gram.row(at)[at].max(least_bend(at)).recip()).collect();
        let model = Quadratic { hessian: &self.gram, regulariser, steps: &steps };
        let goal = (progress * progress * model.unrest(start)).max(1e-30 * task.rows.excess);
        // By then Newton's method would have finished.
        let mut sweeps = 300 + count + (100 * self.weights.len() / count).min(5000);
        let mut point = start.clone();
        let has_settled = model.minimise(&mut point, goal, &mut sweeps);
        (point, has_settled)
    }
}

impl Minimisation<'_> {
    pub(super) fn can_descend(&self) -> bool {
        let regulariser = &self.columns.regulariser;
        self.rows.is_smooth
            && self.certifier.has_gap
            && regulariser.groups.is_empty()
            && regulariser.is_sparse()
    }

    /// Runs coordinate descent, and gives the reason if there is nothing left for the safeguard.
    pub(super) fn descend(&mut self) -> Option<Stop> {
        let (mut iterate, mut certificate) =
            (self.best.iterate.clone(), self.best.certificate.clone());
        let (mut least, mut idle) = (f64::INFINITY, 0);
        while idle < IDLE_ROUNDS {
            let added = self.grow(&iterate, &certificate.pulls, 32)?;
            let count = self.set.chosen.len();
            if count > DESCENT_COLUMNS || count == 0 {
                return None;
            }
            let (matrix, columns) = (self.set.dense(), self.columns.restricted(&self.set.chosen));
            let task = Task { matrix: &matrix, rows: self.rows, columns: &columns };
            // While columns are still coming in, or the model is rough, precision is wasted.
            let needed = 0.1 * self.solver.tolerance / certificate.distance();
            let useful = if 8 * added > count && count < self.columns.count() {
                0.1
            } else if self.rows.costs.is_square() {
                1e-9
            } else {
                0.01
            };
            let mut part = iterate.restricted(&self.set.chosen);
            // A new model is cheaper than a look at every column.
            let models = if self.rows.costs.is_square() || needed > useful { 1 } else { 2 };
            let is_sound = (0..models).all(|_| {
                self.descent.advance(task, self.set.entries(), &mut part, needed.max(useful))
            });
            part.estimate = self.set.expand(&part.estimate);

            let stop;
            (iterate, certificate, stop) = self.submit_descent(part);
            if stop.is_some() || !is_sound {
                return stop;
            }
            idle = if added > 0 || certificate.distance() < 0.5 * least { 0 } else { idle + 1 };
            least = least.min(certificate.distance());
        }
        None
    }
}
