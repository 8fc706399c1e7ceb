//! Coordinate descent on a smooth loss's quadratic model, in the space of a few columns.
//!
//! With their Gram matrix at hand, a sweep never touches the rows.

use super::hessian::extend_gram;
use super::regulariser::Regulariser;
use super::task::{Iterate, Task};
use crate::Proximal;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::linalg::reflection::add_scaled;
use crate::numeric::vector::{dot, mean, sum_over};
use crate::operator::{Side, products};

/// Sweeps that each of Anderson's extrapolations combines.
const MEMORY: usize = 6;

/// The Gram matrix of a growing set of columns, which is kept while its weights will do.
#[derive(Default)]
pub(super) struct Descent {
    gram: Gram,
    weights: Vec<f64>,
}

/// Coefficients, with the model's gradient there.
#[derive(Clone)]
struct Point {
    estimate: Vec<f64>,
    gradient: Vec<f64>,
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

        let mut image = products(task.matrix, Side::Rows, &end.estimate);
        let objective = |estimate: &[f64], image: &[f64]| {
            costs.total(|row| image[row]) + regulariser.value(estimate)
        };
        let mut estimate = end.estimate;
        // The model of the square loss is exact.
        if !costs.is_square() {
            let before = objective(&start.estimate, &projections);
            let mut halvings = 0;
            while !(objective(&estimate, &image) <= before + 1e-14 * before.abs()) {
                halvings += 1;
                if halvings > 30 {
                    return false;
                }
                for (new, old) in [(&mut estimate, &start.estimate), (&mut image, &projections)] {
                    new.iter_mut().zip(old).for_each(|(new, old)| *new = 0.5 * (*new + old));
                }
            }
        }
        costs.each_proximal(|row| (image[row], 0.0), &mut rows);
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
        extend_gram(&mut self.gram, entries, &self.weights);
    }

    fn minimise(&self, task: Task<'_>, start: &Point, progress: f64) -> (Point, bool) {
        let (regulariser, count) = (&task.columns.regulariser, start.estimate.len());
        let model = |point: &Point| {
            let term = |at: usize| {
                (point.estimate[at] - start.estimate[at])
                    * (point.gradient[at] + start.gradient[at])
            };
            0.5 * sum_over(count, term) + regulariser.value(&point.estimate)
        };
        // A column that the rows hardly feel still gets a finite step.
        let least_bend = |at: usize| 1e-12 * task.columns.norms[at].powi(2) / task.rows.step;
        let steps: Vec<f64> =
            (0..count).map(|at| self.gram.row(at)[at].max(least_bend(at)).recip()).collect();
        // By then Newton's method would have finished.
        let limit = 200 + 2 * count + (100 * self.weights.len() / count).min(5000);
        let (mut point, mut history, mut goal) = (start.clone(), Vec::new(), None);
        for _ in 0..limit {
            let moved = self.sweep(regulariser, &steps, &mut point);
            if moved
                <= *goal.get_or_insert((progress * progress * moved).max(1e-30 * task.rows.excess))
            {
                return (point, true);
            }
            history.push(point.clone());
            if history.len() == MEMORY {
                let leap = extrapolate(&history, &steps);
                if model(&leap) < model(&point) {
                    point = leap;
                }
                history.clear();
            }
        }
        (point, false)
    }

    /// Minimises over each coefficient in turn, and returns the squared size of the moves.
    fn sweep(&self, regulariser: &Regulariser<'_>, steps: &[f64], point: &mut Point) -> f64 {
        let mut moved = 0.0;
        for (at, (estimate, &step)) in point.estimate.iter_mut().zip(steps).enumerate() {
            let new =
                regulariser.proximal_alone(at, *estimate - step * point.gradient[at], step).point;
            let change = new - std::mem::replace(estimate, new);
            if change != 0.0 {
                add_scaled(&mut point.gradient, change, self.gram.row(at));
                moved += change * change / step;
            }
        }
        moved
    }
}

/// The affine mixture of some successive points whose moves most nearly cancel.
fn extrapolate(history: &[Point], steps: &[f64]) -> Point {
    let moves: Vec<Vec<f64>> = history
        .windows(2)
        .map(|pair| {
            (0..steps.len())
                .map(|at| (pair[1].estimate[at] - pair[0].estimate[at]) / steps[at].sqrt())
                .collect()
        })
        .collect();
    let mut shares = vec![1.0; moves.len()];
    Cholesky::new(moves.len(), |at, row| {
        row.iter_mut().zip(&moves).for_each(|(entry, other)| *entry = dot(&moves[at], other));
        row[at] *= 1.0 + 1e-10;
    })
    .solve(&mut shares);
    let (total, last) = (shares.iter().sum::<f64>(), &history[moves.len()]);
    let mix = |part: fn(&Point) -> &[f64]| {
        let change = |at: usize| {
            history[1..]
                .iter()
                .zip(&shares)
                .map(|(point, share)| share * (part(point)[at] - part(last)[at]))
                .sum::<f64>()
        };
        (0..steps.len()).map(|at| part(last)[at] + change(at) / total).collect()
    };
    Point { estimate: mix(|point| &point.estimate), gradient: mix(|point| &point.gradient) }
}
