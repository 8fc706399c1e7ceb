//! A quadratic plus a penalty. Sweeps of coordinate descent find which coefficients are at rest,
//! and Newton's steps move the others together.

use super::face::Face;
use super::hessian::Hessian;
use crate::linear::conjugate_gradients;
use crate::numeric::vector::{add_scaled, pick, sum_over};
use crate::solver::convex::Regulariser;

/// Newton's step is solved to this relative residual after a sweep that changed the support, and at
/// best to the second after one that did not.
const ACCURACIES: [f64; 2] = [0.1, 1e-3];

/// Coefficients, with the quadratic's gradient there.
#[derive(Clone)]
pub(crate) struct Point {
    pub estimate: Vec<f64>,
    pub gradient: Vec<f64>,
}

pub(crate) struct Quadratic<'a, H> {
    hessian: &'a H,
    /// What multiplies the Hessian.
    gain: f64,
    regulariser: &'a Regulariser<'a>,
    /// The inverse of the Hessian's diagonal, kept finite.
    steps: Vec<f64>,
    /// The gradient at the start, and the Hessian's image of the move from there.
    first: Vec<f64>,
    image: Vec<f64>,
    pub point: Point,
    /// The sweeps and the products with the Hessian so far.
    pub work: usize,
}

impl<'a, H: Hessian> Quadratic<'a, H> {
    /// The quadratic around `start`. No entry of its diagonal is taken to be below `least(index)`.
    pub fn new(
        (hessian, gain): (&'a H, f64),
        regulariser: &'a Regulariser<'a>,
        start: Point,
        least: impl Fn(usize) -> f64,
    ) -> Self {
        let step = |at: usize| (gain * hessian.diagonal(at).max(least(at))).recip();
        let (steps, first) =
            ((0..start.estimate.len()).map(step).collect(), start.gradient.clone());
        Self {
            hessian,
            gain,
            regulariser,
            steps,
            first,
            image: hessian.rest(),
            point: start,
            work: 0,
        }
    }

    /// Descends until `excess`, a point's distance from the minimum over what is wanted, is at most
    /// 1. Says whether it got there within a `budget` of work.
    pub fn minimise(&mut self, budget: usize, excess: impl Fn(&Self) -> f64) -> bool {
        let mut last = f64::INFINITY;
        while self.work < budget {
            let has_changed = self.sweep();
            let left = excess(self);
            if left <= 1.0 {
                return true;
            }
            // On nearly orthogonal columns, sweeps alone are quicker.
            if left > 0.3 * last {
                let accuracy = (0.3 / left).clamp(ACCURACIES[usize::from(!has_changed)], 0.3);
                self.move_together(accuracy);
                last = 0.0;
            } else {
                last = left;
            }
        }
        false
    }

    /// The squared size of the moves that the coefficients would make, each alone.
    pub fn unrest(&self) -> f64 {
        let Point { estimate, gradient } = &self.point;
        sum_over(self.steps.len(), |at| {
            (self.best(at, gradient[at]) - estimate[at]).powi(2) / self.steps[at]
        })
    }

    #[inline]
    fn slope(&self, at: usize) -> f64 {
        self.first[at] + self.gain * self.hessian.read(&self.image, at)
    }

    #[inline]
    fn best(&self, at: usize, slope: f64) -> f64 {
        let step = self.steps[at];
        self.regulariser.proximal_alone(at, self.point.estimate[at] - step * slope, step).point
    }

    /// Minimises over each coefficient in turn, and says whether any left zero or reached it.
    fn sweep(&mut self) -> bool {
        let mut has_changed = false;
        for at in 0..self.steps.len() {
            let new = self.best(at, self.slope(at));
            let old = std::mem::replace(&mut self.point.estimate[at], new);
            if new != old {
                self.hessian.add(&mut self.image, at, new - old);
                has_changed |= new * old <= 0.0;
            }
        }
        let entries = self.hessian.entries(&self.image, &Vec::from_iter(0..self.steps.len()));
        self.point.gradient.copy_from_slice(&self.first);
        add_scaled(&mut self.point.gradient, self.gain, &entries);
        self.work += 1;
        has_changed
    }

    /// Takes Newton's step on the coefficients that are off their corners. Any that reach zero or a
    /// bound stop there. The gradient is then out of date.
    fn move_together(&mut self, accuracy: f64) {
        let (regulariser, Point { estimate, gradient }) = (self.regulariser, &self.point);
        let loose = regulariser.loose(estimate);
        if loose.is_empty() {
            return;
        }
        let (start, gradient) = (pick(estimate, &loose), pick(gradient, &loose));
        let cost = |&at: &usize| regulariser.proximal_alone(at, estimate[at], 0.0).envelope;
        let (slopes, curvatures): (Vec<f64>, Vec<f64>) =
            loose.iter().map(cost).map(|cost| (cost.slope, cost.curvature)).unzip();
        let has_corner = regulariser.is_sparse();
        let interval = |&at: &usize| match regulariser.interval(at) {
            ends if !has_corner || regulariser.factors[at] == 0.0 => ends,
            (_, upper) if estimate[at] > 0.0 => (0.0, upper),
            (lower, _) => (lower, 0.0),
        };
        let face = Face { ends: loose.iter().map(interval).collect(), loose, start, curvatures };
        let target = gradient.iter().zip(&slopes).map(|(one, other)| -one - other).collect();
        let direction = self.direction(&face, target, accuracy);

        let Face { loose, start, curvatures, .. } = &face;
        for length in [1.0, 0.5, 0.2, 0.05, 0.01, 1e-3, 1e-4, 1e-5] {
            let end: Vec<f64> =
                (0..loose.len()).map(|at| face.reach(at, length * direction[at])).collect();
            let changes = Vec::from_iter(end.iter().zip(start).map(|(end, start)| end - start));
            let image = self.hessian.image(loose, &changes);
            let bend = self.hessian.entries(&image, loose);
            self.work += 1;
            let rise = sum_over(loose.len(), |at| {
                let (column, change) = (loose[at], changes[at]);
                // The series keeps digits that a difference of values would lose.
                let own = if change.abs() < 1e-4 * start[at].abs() {
                    change * (slopes[at] + 0.5 * change * curvatures[at])
                } else {
                    regulariser.value_alone(column, end[at])
                        - regulariser.value_alone(column, start[at])
                };
                own + change * (gradient[at] + 0.5 * self.gain * bend[at])
            });
            if rise < 0.0 {
                add_scaled(&mut self.image, 1.0, &image);
                loose.iter().zip(end).for_each(|(&at, new)| self.point.estimate[at] = new);
                return;
            }
        }
    }

    /// Newton's step on a face, by conjugate gradients until they have cost as much as a factor.
    fn direction(&mut self, face: &Face, target: Vec<f64>, accuracy: f64) -> Vec<f64> {
        let (hessian, gain, Face { loose, curvatures, .. }) = (self.hessian, self.gain, face);
        let patience = hessian.factor_cost(loose.len()).saturating_sub(self.work);
        if patience == 0
            && let Some(factor) = hessian.factorise(loose, gain, curvatures)
        {
            self.work += 1;
            return face.walk(&factor, target);
        }
        let step =
            |(&at, own): (&usize, &f64)| self.steps[at] / (1.0 + self.steps[at] * own.max(0.0));
        let steps: Vec<f64> = loose.iter().zip(curvatures).map(step).collect();
        let size =
            |residual: &[f64]| sum_over(steps.len(), |at| steps[at] * residual[at] * residual[at]);
        let goal = accuracy * accuracy * size(&target);
        let (mut block, mut direction) = (hessian.block(loose), vec![0.0; loose.len()]);
        let map = &mut |input: &[f64], out: &mut [f64]| {
            block(input, out);
            let terms = out.iter_mut().zip(input.iter().zip(curvatures));
            terms.for_each(|(out, (input, own))| *out = gain * *out + own * input);
            self.work += 1;
        };
        let precondition = &mut |input: &[f64], out: &mut [f64]| {
            let terms = out.iter_mut().zip(input.iter().zip(&steps));
            terms.for_each(|(out, (input, step))| *out = step * input);
        };
        // More accuracy is wasted once the step leaves the face by as much as it is in error.
        let is_done = &mut |residual: &[f64], step: &[f64]| {
            let beyond = |at: usize| face.start[at] + step[at] - face.reach(at, step[at]);
            size(residual)
                <= goal.max(0.1 * sum_over(steps.len(), |at| beyond(at).powi(2) / steps[at]))
        };
        conjugate_gradients(
            [map, precondition],
            &mut direction,
            target,
            is_done,
            patience.clamp(1, 1000),
        );
        direction
    }
}
