//! Logistic labels, as the signs of hidden targets.
//!
//! Logistic noise is all but a mixture of three centred normals (Monahan and Stefanski, 1992). A
//! hidden target is the projection plus the narrowest of them, so given the targets the model is the
//! Gaussian one, in the same basis. But the targets then pin the projections far more tightly than
//! rare or separable labels do. So between their draws, with them integrated out, Hamiltonian Monte
//! Carlo moves the coefficients, and Metropolis steps rescale them together with their variances.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::chain::Chain;
use super::hyperprior::STEP;
use super::{Regression, accepts, choose};
use crate::linalg::vector::{add_scaled, dot};
use crate::numeric::exp_in_place;
use crate::numeric::vector::{mean, pick, rescale, scaled, squared_norm, sum_over};
use crate::random::{Generator, normals};

/// The mass and the inverse deviation of each normal. Their law is within 5e-5 of the logistic.
const NORMALS: [(f64, f64); 3] = [
    (0.252_201_578_098_282, 0.907_930_837_449_693),
    (0.585_225_059_235_736, 0.577_787_276_140_136),
    (0.162_573_362_665_982, 0.364_037_729_479_770),
];
pub(super) const GAUSSIAN_PART: f64 = 1.0 / (NORMALS[0].1 * NORMALS[0].1);

/// A trajectory lasts about this long in units of the posterior's width, and has at most so many steps.
const DURATION: f64 = 1.2;
const MOST_STEPS: f64 = 24.0;
const ACCEPTANCE: f64 = 0.75;

const RESCALINGS: usize = 4;

/// Rows that stay in cache between their two products.
const BLOCK: usize = 16;

pub(super) struct Latent {
    pub targets: Vec<f64>,
    /// The leapfrog step and the rows' mean curvature, which adapt ever more slowly.
    step: f64,
    curvature: f64,
    draws: f64,
}

impl Latent {
    pub fn new(labels: &[f64]) -> Self {
        let curvature = 0.25 * (1.0 - mean(labels).powi(2));
        Self { targets: labels.to_vec(), step: 0.4, curvature, draws: 0.0 }
    }
}

/// The coordinates of the background and of the fixed columns' part, followed by the large effects.
struct Point {
    position: Vec<f64>,
    /// Each row's projection, times its label.
    margins: Vec<f64>,
    /// That of the log-likelihood.
    gradient: Vec<f64>,
    curvature: f64,
}

impl Chain<'_> {
    /// Moves the coefficients given the labels alone, and then draws the hidden targets.
    pub fn draw_latent(&mut self) {
        let Some(mut latent) = self.latent.take() else { return };
        let (target, regression) = (self.target, &self.target.regression);
        let (weights, residual) = (target.weights(self.background), self.residual());
        let mut position = normals(weights.len(), &mut self.rng);
        for ((own, weight), residual) in position.iter_mut().zip(weights).zip(residual) {
            *own = (1.0 - weight) * residual + *own * (self.noise * (1.0 - weight)).sqrt();
        }
        position.extend(pick(&self.effects, &self.active));

        let start = self.point(position);
        let Point { position, mut margins, .. } = self.follow_trajectory(start, &mut latent);
        let (coordinates, effects) = position.split_at(weights.len());
        self.active.iter().zip(effects).for_each(|(&at, &effect)| self.effects[at] = effect);
        self.rescale(coordinates, &mut margins);

        let rows = latent.targets.iter_mut().zip(&regression.targets);
        for ((hidden, label), margin) in rows.zip(margins) {
            *hidden = label * (margin + gaussian_part(margin, &mut self.rng));
        }
        self.rotated.fill(0.0);
        regression.rows().add_to(&latent.targets, &mut self.rotated);
        self.latent = Some(latent);
    }

    /// Reads the rows once.
    fn point(&self, position: Vec<f64>) -> Point {
        let regression @ Regression { targets: labels, directions, .. } = &self.target.regression;
        let mut coordinates = position[..*directions].to_vec();
        for (&at, &effect) in self.active.iter().zip(&position[*directions..]) {
            add_scaled(&mut coordinates, effect, regression.column(at));
        }
        let (mut margins, mut gradient) = (vec![0.0; labels.len()], vec![0.0; *directions]);
        let block = BLOCK * (256 / directions).clamp(1, 16);
        let (mut scores, mut curvature) = (vec![0.0; block], 0.0);
        for (index, margins) in margins.chunks_mut(block).enumerate() {
            let rows = regression.rows().range(index * block, margins.len());
            let (labels, scores) = (&labels[index * block..], &mut scores[..margins.len()]);
            rows.multiply(&coordinates, margins);
            margins.iter_mut().zip(labels).for_each(|(margin, label)| *margin *= label);
            scores.copy_from_slice(margins);
            exp_in_place(scores);
            for (score, label) in scores.iter_mut().zip(labels) {
                let miss = (1.0 + *score).recip();
                (*score, curvature) = (label * miss, curvature + miss * (1.0 - miss));
            }
            rows.add_to(scores, &mut gradient);
        }
        let of_effects: Vec<f64> =
            self.active.iter().map(|&at| dot(regression.column(at), &gradient)).collect();
        gradient.extend(of_effects);
        Point { position, margins, gradient, curvature: curvature / labels.len() as f64 }
    }

    /// One step of Hamiltonian Monte Carlo, whose masses are the precisions that equal rows would give.
    fn follow_trajectory(&mut self, start: Point, latent: &mut Latent) -> Point {
        let (target, slab) = (self.target, self.noise * self.target.slab(self.slab));
        let of_direction = |weight: &f64| (self.noise * (weight.recip() - 1.0), 1.0);
        let of_effect = |&at: &usize| (slab, target.norms(0)[at].precision);
        let directions = target.weights(self.background).iter().map(of_direction);
        // Each coordinate's variance under the prior, and roughly under the posterior.
        let (priors, widths): (Vec<f64>, Vec<f64>) = directions
            .chain(self.active.iter().map(of_effect))
            .map(|(prior, norm)| (prior, (prior / (1.0 + prior * norm * latent.curvature)).sqrt()))
            .unzip();
        let pull = |point: &Point, at: usize| point.position[at] / priors[at].max(1e-300);
        let energy = |point: &Point, momenta: &[f64]| {
            let of_prior = sum_over(priors.len(), |at| point.position[at] * pull(point, at));
            log_loss(&point.margins) + 0.5 * (of_prior + squared_norm(momenta))
        };
        let kick = |momenta: &mut [f64], point: &Point, time: f64| {
            for (at, momentum) in momenta.iter_mut().enumerate() {
                *momentum += time * widths[at] * (point.gradient[at] - pull(point, at));
            }
        };

        let steps = (DURATION / latent.step).min(MOST_STEPS).ceil();
        let step = latent.step * self.rng.random_range(0.5..1.25);
        let mut momenta = normals(priors.len(), &mut self.rng);
        let (before, mut end) = (energy(&start, &momenta), None);
        for _ in 0..steps as usize {
            let from = end.as_ref().unwrap_or(&start);
            kick(&mut momenta, from, 0.5 * step);
            let moved = |at: usize| from.position[at] + step * widths[at] * momenta[at];
            let to = self.point((0..priors.len()).map(moved).collect());
            kick(&mut momenta, end.insert(to), 0.5 * step);
        }
        let ln_ratio = end.as_ref().map_or(0.0, |end| before - energy(end, &momenta));
        let point = end.filter(|_| accepts(ln_ratio, &mut self.rng)).unwrap_or(start);

        latent.draws += 1.0;
        let (gain, chance) = (
            latent.draws.powf(-0.6),
            if ln_ratio.is_nan() { 0.0 } else { ln_ratio.min(0.0).exp() },
        );
        latent.step = (latent.step * (gain * (chance - ACCEPTANCE)).exp()).min(1.0);
        latent.curvature += gain * (point.curvature - latent.curvature);
        point
    }

    /// Rescales the background, the large effects or everything, each with its variance. Separable
    /// labels leave the scale to the prior, and no other move travels along it.
    fn rescale(&mut self, coordinates: &[f64], margins: &mut Vec<f64>) {
        let (prior, regression) = (&self.target.prior, &self.target.regression);
        let (rank, rows) = (regression.rank(), margins.len());
        let part = |first: usize, coordinates: &[f64]| {
            let mut part = regression.rows().times_part(first, coordinates, rows);
            part.iter_mut().zip(&regression.targets).for_each(|(own, label)| *own *= label);
            part
        };
        let fixed = part(rank, &coordinates[rank..]);
        let background =
            if self.background == 0 { vec![0.0; rows] } else { part(0, &coordinates[..rank]) };
        let large: Vec<f64> =
            (0..rows).map(|at| margins[at] - background[at] - fixed[at]).collect();
        let cost = |(own, eigenvalue): (&f64, &f64)| own * own / (2.0 * prior.fixed * eigenvalue);
        let fixed_cost: f64 =
            coordinates[rank..].iter().zip(&regression.fixed.eigenvalues).map(cost).sum();

        // The steps that the background, the large effects and the fixed part have taken.
        let (mut taken, mut ln_density) = ([0_isize; 3], f64::MIN);
        let gain = |steps: isize| (0.5 * STEP * steps as f64).exp();
        let (first_background, first_slab) = (self.background, self.slab);
        for trial in 0..=RESCALINGS {
            let size = if trial == 0 { 0 } else { 1 << self.rng.random_range(0..3) };
            let size = if self.rng.random() { size } else { -size };
            let moves = [[1, 1, 1], [1, 0, 0], [0, 1, 0]][self.rng.random_range(0..3_usize)];
            let mut steps: [isize; 3] = std::array::from_fn(|at| taken[at] + size * moves[at]);
            steps[0] *= isize::from(first_background > 0);
            let levels = [(first_background, steps[0]), (first_slab, steps[1])]
                .map(|(level, steps)| level.wrapping_add_signed(steps));
            let masses = prior
                .backgrounds
                .ln_masses
                .get(levels[0])
                .zip(prior.slabs.ln_masses.get(levels[1]));
            let Some((of_background, of_slab)) =
                masses.filter(|_| levels[0] > 0 || first_background == 0)
            else {
                continue;
            };
            let mut moved = scaled(&background, gain(steps[0]));
            add_scaled(&mut moved, gain(steps[1]), &large);
            add_scaled(&mut moved, gain(steps[2]), &fixed);
            let of_fixed = (coordinates.len() - rank) as f64 * gain(steps[2]).ln()
                - fixed_cost * gain(steps[2]).powi(2);
            let proposed = of_background + of_slab + of_fixed - log_loss(&moved);
            if accepts(proposed - ln_density, &mut self.rng) {
                (taken, ln_density, *margins) = (steps, proposed, moved);
                [self.background, self.slab] = levels;
            }
        }
        rescale(&mut self.effects, gain(taken[1]));
    }
}

/// The sum of `ln(1 + exp(-margin))`, with one logarithm for many rows.
fn log_loss(margins: &[f64]) -> f64 {
    let of_run = |margins: &[f64]| {
        let odds = &mut [0.0; 256][..margins.len()];
        odds.iter_mut().zip(margins).for_each(|(odds, margin)| *odds = -margin.abs());
        exp_in_place(odds);
        let wrong = sum_over(margins.len(), |at| 0.5 * (margins[at].abs() - margins[at]));
        wrong + odds.iter().map(|odds| 1.0 + odds).product::<f64>().ln()
    };
    margins.chunks(256).map(of_run).sum()
}

/// The narrowest normal's share of logistic noise that leaves this `margin` positive.
fn gaussian_part(margin: f64, rng: &mut Generator) -> f64 {
    let above = (1.0 - rng.random::<f64>()) / (1.0 + (-margin).min(40.0).exp());
    let noise = (above.recip() - 1.0).max(1e-17).ln();
    let densities = NORMALS.map(|(mass, rate)| mass * rate * (-0.5 * (noise * rate).powi(2)).exp());
    let share = GAUSSIAN_PART * NORMALS[choose(&densities, rng)].1.powi(2);
    let deviation = (GAUSSIAN_PART * (1.0 - share).max(0.0)).sqrt();
    share * noise + deviation * rng.sample::<f64, _>(StandardNormal)
}
