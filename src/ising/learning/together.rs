//! All the spins' regressions at once, so that the work is two matrix products an iteration.
//!
//! Each spin's Hessian is close to a multiple of the one covariance matrix. So each step minimises
//! that model, and Anderson's acceleration makes up the difference.

use std::ops::Range;

use super::anderson::Anderson;
use super::costs::{self, Means};
use super::curvature::Curvature;
use super::{Ending, Learner, Regression};
use crate::ising::cost::has_corners;
use crate::ising::series::{RARE_MEAN, Series};
use crate::linalg::product::multiply;
use crate::numeric::vector::{add_scaled, mean, product, scaled, squared_norm, sum_over};
use crate::penalty::ElasticNet;
use crate::solver::convex::{Point, Quadratic, Regulariser};

const ITERATIONS: usize = 100;

/// Below this much work, each spin's own certified solve costs nothing.
const LEAST_WORK: usize = 3_000_000;

/// Single precision resolves the couplings to about this.
const RESOLUTION: f64 = 2e-7;

/// The cost of rare coincidences is near its quadratic model only over a step of this size.
const LONGEST_STRIDE: f64 = 0.5;

struct Spin {
    index: usize,
    /// The couplings, with the field at the centre in the spin's own place.
    point: Vec<f64>,
    /// Where the shortest step so far led, and its squared length.
    best: (Vec<f64>, f64),
    /// The factor on the model's curvature, which grows at each setback.
    caution: f64,
    anderson: Anderson,
    ending: Option<Ending>,
}

struct Together<'a> {
    learner: &'a Learner<'a>,
    series: &'a Series<'a>,
    /// The inverse of the model's Hessian, or nothing under an l1 penalty.
    precision: Vec<f64>,
    /// What the model adds to the covariance's diagonal, for an l2 penalty.
    ridge: f64,
    /// Whether each coupling's curvature is measured, at the price of a third product.
    is_tailored: bool,
}

pub(super) fn regress(
    learner: &Learner<'_>,
    series: &Series<'_>,
    observer: &(dyn Fn(usize) + Sync),
) -> Vec<Regression> {
    let (size, [l1, l2]) = (series.size, learner.strengths());
    if series.rows.saturating_mul(size * size) < LEAST_WORK || has_corners(learner.cost) {
        return vec![Regression { weights: vec![0.0; size], ending: Ending::Unfinished }; size];
    }
    let variance = sum_over(size, |spin| series.covariance.row(spin)[spin]) / size as f64;
    let ridge = l2 / (variance * learner.cost.derivatives(1.0, 0.0).curvature);
    let precision = if l1 > 0.0 { Vec::new() } else { series.precision(ridge) };
    // With no penalty, such steps would run off along a separating direction and seem to settle.
    let is_tailored =
        learner.is_penalised() && series.centres.iter().any(|centre| centre.abs() > RARE_MEAN);
    let together = Together { learner, series, precision, ridge, is_tailored };
    series.in_blocks(|block| together.solve(block, observer))
}

impl Together<'_> {
    fn solve(&self, block: Range<usize>, observer: &(dyn Fn(usize) + Sync)) -> Vec<Regression> {
        let mut spins: Vec<Spin> = block.map(|index| self.start(index)).collect();
        let mut lines = Vec::new();
        for _ in 0..ITERATIONS {
            let mut open: Vec<&mut Spin> =
                spins.iter_mut().filter(|spin| spin.ending.is_none()).collect();
            if open.is_empty() {
                break;
            }
            self.iterate(&mut open, &mut lines);
            observer(
                open.iter()
                    .filter(|spin| spin.ending.is_some_and(|ending| ending != Ending::Unfinished))
                    .count(),
            );
        }
        let finish = |Spin { index, best: (mut weights, _), ending, .. }: Spin| {
            weights[index] -= self.series.shift(index, &weights, |at| self.series.centres[at]);
            Regression { weights, ending: ending.unwrap_or(Ending::Unfinished) }
        };
        spins.into_iter().map(finish).collect()
    }

    fn start(&self, index: usize) -> Spin {
        let is_separable = !self.learner.is_penalised() && self.series.is_plainly_separable(index);
        let mut point = vec![0.0; self.series.size];
        point[index] = if is_separable { 0.0 } else { self.series.centres[index].atanh() };
        let ending = is_separable.then_some(Ending::Separable);
        Spin {
            index,
            best: (point.clone(), f64::INFINITY),
            point,
            caution: 1.0,
            anderson: Anderson::default(),
            ending,
        }
    }

    fn iterate(&self, spins: &mut [&mut Spin], lines: &mut Vec<f32>) {
        let (series, size) = (self.series, self.series.size);
        series.local_fields(spins.iter().map(|spin| (spin.index, &spin.point[..])), lines);
        let mut bends = vec![0.0; if self.is_tailored { lines.len() } else { 0 }];
        let mut bend_lines = bends.chunks_mut(series.rows);
        let means: Vec<Means> = spins
            .iter()
            .zip(lines.chunks_mut(series.rows))
            .map(|(spin, line)| self.score(spin, line, bend_lines.next().unwrap_or_default()))
            .collect();
        let mut gradients = series.correlate(lines);
        let bends = if self.is_tailored { series.correlate(&bends) } else { Vec::new() };
        let mut models = Vec::new();
        for (at, gradient) in gradients.chunks_mut(size).enumerate() {
            let bends = bends.get(at * size..(at + 1) * size);
            let model = self.model(&means[at], bends).times(spins[at].caution);
            self.scale_gradient(spins[at], &means[at], &model, gradient);
            models.push(model);
        }
        let mut images = vec![0.0; gradients.len()];
        if !self.precision.is_empty() {
            multiply(spins.len(), size, size, &gradients, &self.precision, &mut images);
        }
        for (at, (spin, means)) in spins.iter_mut().zip(&means).enumerate() {
            let (gradient, image) = (&gradients[at * size..][..size], &images[at * size..][..size]);
            let model = &models[at];
            let mut step = if self.precision.is_empty() {
                self.sparse_step(spin, gradient, means.value, &model.scales)
            } else {
                self.smooth_step(spin.index, image, &model.scales)
            };
            let drift = series.shift(spin.index, &step, |at| model.leans[at] - series.lean(at));
            step[spin.index] =
                if self.learner.has_fields { -means.slope / model.field - drift } else { 0.0 };
            if means.has_mistakes || self.learner.is_penalised() {
                self.advance(spin, step);
            } else {
                spin.ending = Some(Ending::Separable);
            }
        }
    }

    /// A spin's curvature, from the products of its `bends` with each other spin if those were taken.
    fn model(&self, means: &Means, bends: Option<&[f64]>) -> Curvature {
        let [_, l2] = self.learner.strengths();
        let ridges = [l2 * means.value, self.ridge];
        match bends {
            Some(bends) => Curvature::measured(self.series, means.curvature, bends, ridges),
            None => Curvature::uniform(self.series, means.curvature),
        }
    }

    /// Turns the `products` of a spin's slopes with the others into the gradient in the model's
    /// scaled couplings.
    fn scale_gradient(&self, spin: &Spin, means: &Means, model: &Curvature, products: &mut [f64]) {
        let [_, l2] = self.learner.strengths();
        for (other, entry) in products.iter_mut().enumerate() {
            let slope = *entry / self.series.total - means.slope * model.leans[other];
            *entry = (slope + l2 * means.value * spin.point[other]) / model.scales[other];
        }
        products[spin.index] = 0.0;
    }

    fn score(&self, spin: &Spin, line: &mut [f32], bends: &mut [f32]) -> Means {
        let (series, learner) = (self.series, self.learner);
        let needs_value = learner.is_logarithmic && learner.is_penalised();
        let offset = series.offset(spin.index, &spin.point);
        costs::evaluate(series, learner.cost, spin.index, offset, line, bends, needs_value)
    }

    /// The model's minimum, given the precision's `image` of the gradient. The spin's own line is taken out.
    fn smooth_step(&self, spin: usize, image: &[f64], scales: &[f64]) -> Vec<f64> {
        let own = &self.precision[spin * image.len()..][..image.len()];
        let share = image[spin] / own[spin];
        (0..image.len()).map(|at| (share * own[at] - image[at]) / scales[at]).collect()
    }

    /// The same with an l1 penalty, which the logarithm multiplies by the cost's `value`.
    fn sparse_step(&self, spin: &Spin, gradient: &[f64], value: f64, scales: &[f64]) -> Vec<f64> {
        let (covariance, [l1, l2]) = (&self.series.covariance, self.learner.strengths());
        // In the scaled couplings, the l2 penalty's curvature is that at their mean scale.
        let l2 = l2 / mean(scales);
        let Ok(penalty) = ElasticNet::new(l1, l2) else { return vec![f64::NAN; gradient.len()] };
        let mut regulariser = Regulariser::new(&penalty, gradient.len());
        regulariser.factors = scales.iter().map(|scale| value / scale).collect();
        let mut start =
            Point { estimate: product(&spin.point, scales), gradient: gradient.to_vec() };
        start.estimate[spin.index] = 0.0;
        add_scaled(&mut start.gradient, -l2, &product(&start.estimate, &regulariser.factors));
        regulariser.factors[spin.index] = 1e200;
        let mut model = Quadratic::new((covariance, 1.0), &regulariser, start, |_| 1e-9);
        let goal = (1e-4 * model.unrest()).max(1e-30);
        model.minimise(200, |model| (model.unrest() / goal).sqrt());
        let end = model.point;
        // In this order, a coupling that the penalty removes lands on exactly zero.
        (0..scales.len()).map(|at| end.estimate[at] / scales[at] - spin.point[at]).collect()
    }

    fn advance(&self, spin: &mut Spin, mut step: Vec<f64>) {
        let stride = step.iter().fold(0.0, |most, entry| entry.abs().max(most));
        if self.is_tailored && stride > LONGEST_STRIDE {
            (step, spin.anderson) = (scaled(&step, LONGEST_STRIDE / stride), Anderson::default());
        }
        let size = squared_norm(&step);
        if size.is_nan() || size > 25.0 * spin.best.1 {
            (spin.point, spin.anderson) = (spin.best.0.clone(), Anderson::default());
            (spin.caution, spin.best.1) = (1.5 * spin.caution, 4.0 * spin.best.1);
            spin.ending = (spin.caution > 20.0).then_some(Ending::Unfinished);
            return;
        }
        let mut image = spin.point.clone();
        add_scaled(&mut image, 1.0, &step);
        let next = spin.anderson.next(&step, &image);
        // Along a direction that separates some samples the plain step vanishes, but not the leap.
        let leap =
            next.iter().zip(&spin.point).fold(0.0, |most, (new, old)| (new - old).abs().max(most));
        let tolerance = self.learner.tolerance;
        if stride.max(0.3 * leap) <= tolerance.max(RESOLUTION) {
            spin.ending =
                Some(if tolerance >= RESOLUTION { Ending::Converged } else { Ending::Unfinished });
        }
        if size < spin.best.1 || spin.ending.is_some() {
            spin.best = (image, size);
        }
        spin.point = next;
    }
}
