//! A quadratic plus a penalty, minimised by coordinate descent with two kinds of leap.

use super::regulariser::Regulariser;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::linalg::vector::add_scaled;
use crate::numeric::vector::{dot, pick, sum_over};

/// Sweeps that each of Anderson's extrapolations combines.
const MEMORY: usize = 6;

/// Coefficients, with the quadratic's gradient there.
#[derive(Clone)]
pub(crate) struct Point {
    pub estimate: Vec<f64>,
    pub gradient: Vec<f64>,
}

pub(crate) struct Quadratic<'a> {
    pub hessian: &'a Gram,
    pub regulariser: &'a Regulariser<'a>,
    /// The inverse of the Hessian's diagonal, kept finite.
    pub steps: &'a [f64],
}

impl Quadratic<'_> {
    /// Descends until a sweep's squared move is below `goal`, on the coefficients that are astir.
    /// Says whether it got there within the `sweeps` that are left.
    pub fn minimise(&self, point: &mut Point, goal: f64, sweeps: &mut usize) -> bool {
        while self.sweep(point) > goal {
            let is_astir = |&at: &usize| point.estimate[at] != 0.0 || self.best(point, at) != 0.0;
            let astir: Vec<usize> = (0..self.steps.len()).filter(is_astir).collect();
            // Their block of the Hessian stays in a nearer cache.
            let (hessian, regulariser) =
                (self.hessian.restricted(&astir), self.regulariser.restricted(&astir));
            let part = Quadratic {
                hessian: &hessian,
                regulariser: &regulariser,
                steps: &pick(self.steps, &astir),
            };
            let mut end = Point {
                estimate: pick(&point.estimate, &astir),
                gradient: pick(&point.gradient, &astir),
            };
            part.descend(&mut end, goal, sweeps);
            astir.iter().zip(end.estimate).for_each(|(&at, new)| self.set(point, at, new));
            if *sweeps == 0 {
                return false;
            }
        }
        true
    }

    /// The squared size of the moves that the coefficients would make, each alone.
    pub fn unrest(&self, point: &Point) -> f64 {
        sum_over(self.steps.len(), |at| {
            (self.best(point, at) - point.estimate[at]).powi(2) / self.steps[at]
        })
    }

    /// Sweeps and leaps until the moves are below `goal`, or far below the first.
    fn descend(&self, point: &mut Point, mut goal: f64, sweeps: &mut usize) {
        // A factorisation takes about as long as this many sweeps.
        let patience = 2 * MEMORY + self.steps.len() / 20;
        let mut history = Vec::new();
        for done in 1..=*sweeps {
            *sweeps -= 1;
            let moved = self.sweep(point);
            if done == 1 {
                goal = goal.max(1e-4 * moved);
            }
            if moved <= goal {
                return;
            }
            history.push(point.clone());
            if done % patience == 0 {
                self.solve_smooth_part(point);
                history.clear();
            } else if history.len() == MEMORY {
                self.accept(point, self.extrapolate(&history));
                history.clear();
            }
        }
    }

    fn best(&self, point: &Point, at: usize) -> f64 {
        let step = self.steps[at];
        self.regulariser
            .proximal_alone(at, point.estimate[at] - step * point.gradient[at], step)
            .point
    }

    fn set(&self, point: &mut Point, at: usize, new: f64) {
        let change = new - std::mem::replace(&mut point.estimate[at], new);
        if change != 0.0 {
            add_scaled(&mut point.gradient, change, self.hessian.row(at));
        }
    }

    /// Minimises over each coefficient in turn, and returns the squared size of the moves.
    fn sweep(&self, point: &mut Point) -> f64 {
        let mut moved = 0.0;
        for (at, step) in self.steps.iter().enumerate() {
            let new = self.best(point, at);
            moved += (new - point.estimate[at]).powi(2) / step;
            self.set(point, at, new);
        }
        moved
    }

    /// Moves to `leap` if the objective is lower there, and says so.
    fn accept(&self, point: &mut Point, leap: Point) -> bool {
        let term = |at: usize| {
            (leap.estimate[at] - point.estimate[at]) * (leap.gradient[at] + point.gradient[at])
        };
        let [before, after] = [&*point, &leap].map(|point| self.regulariser.value(&point.estimate));
        let is_lower = 0.5 * sum_over(self.steps.len(), term) + after < before;
        if is_lower {
            *point = leap;
        }
        is_lower
    }

    /// Takes Newton's step on the coefficients that are off their corners. Any that reach zero stop there.
    fn solve_smooth_part(&self, point: &mut Point) {
        let (lower, upper) = self.regulariser.penalty.domain();
        let loose = self.regulariser.loose(&point.estimate);
        let costs: Vec<_> = loose
            .iter()
            .map(|&at| self.regulariser.proximal_alone(at, point.estimate[at], 0.0).envelope)
            .collect();
        let mut step: Vec<f64> =
            loose.iter().zip(&costs).map(|(&at, cost)| -point.gradient[at] - cost.slope).collect();
        let factor = Cholesky::new(loose.len(), |place, row| {
            let whole = self.hessian.row(loose[place]);
            row.iter_mut().zip(&loose).skip(place).for_each(|(entry, &at)| *entry = whole[at]);
            row[place] = row[place] * (1.0 + 1e-12) + costs[place].curvature;
        });
        factor.solve(&mut step);
        for length in [1.0, 0.5, 0.2, 0.05, 0.01, 1e-3] {
            let mut leap = point.clone();
            for (&at, change) in loose.iter().zip(&step) {
                let (old, is_free) = (point.estimate[at], self.regulariser.factors[at] == 0.0);
                let new = match old + length * change {
                    new if is_free => new,
                    new if new * old < 0.0 => 0.0,
                    new => new.clamp(lower, upper),
                };
                self.set(&mut leap, at, new);
            }
            if self.accept(point, leap) {
                return;
            }
        }
    }

    /// The affine mixture of some successive points whose moves most nearly cancel.
    fn extrapolate(&self, history: &[Point]) -> Point {
        let count = self.steps.len();
        let scaled_move = |pair: &[Point]| -> Vec<f64> {
            (0..count)
                .map(|at| (pair[1].estimate[at] - pair[0].estimate[at]) / self.steps[at].sqrt())
                .collect()
        };
        let moves: Vec<_> = history.windows(2).map(scaled_move).collect();
        let mut shares = vec![1.0; moves.len()];
        let factor = Cholesky::new(moves.len(), |at, row| {
            row.iter_mut().zip(&moves).for_each(|(entry, other)| *entry = dot(&moves[at], other));
            row[at] *= 1.0 + 1e-10;
        });
        factor.solve(&mut shares);
        let (total, last) = (shares.iter().sum::<f64>(), &history[moves.len()]);
        let mix = |part: fn(&Point) -> &[f64]| {
            let change = |at: usize| {
                let terms = history[1..].iter().zip(&shares);
                terms.map(|(point, share)| share * (part(point)[at] - part(last)[at])).sum::<f64>()
            };
            (0..count).map(|at| part(last)[at] + change(at) / total).collect()
        };
        Point { estimate: mix(|point| &point.estimate), gradient: mix(|point| &point.gradient) }
    }
}
