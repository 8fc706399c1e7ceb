//! The optimal spectral start, for observations that cannot tell `x` from `-x`.
//!
//! There the prior's mean of zero is a fixed point that message passing never leaves. The start is
//! the top eigenvector of `A^T diag(T) A`, with the weights of Mondelli and Montanari (2018).

use super::profile::Profile;
use super::{Problem, Solution, Start, Stop};
use crate::numeric::vector::{add_scaled, dot, mean, product, scaled, squared_norm};
use crate::operator::Side;
use crate::random::{signs, stream};
use crate::{Message, Variance};

/// The share of the prior's power that the start claims to have found.
const CLAIMED_OVERLAP: f64 = 0.1;

const MAX_STEPS: usize = 300;

/// A problem with this symmetry.
pub(super) struct Spectral<'a> {
    problem: &'a Problem<'a>,
    profile: &'a Profile,
    /// The variance of each row's projection under the prior.
    variances: Vec<f64>,
    weights: Vec<f64>,
    /// `alpha / alpha_c`.
    criticality: f64,
}

impl<'a> Spectral<'a> {
    /// `None` if the problem has no such symmetry.
    pub fn of(problem: &'a Problem<'a>, profile: &'a Profile) -> Option<Self> {
        let (prior, variances) = (problem.input.start(), prior_variances(problem, profile));
        let excesses = excess_powers(problem, &variances)
            .filter(|_| prior.mean.powi(2) < 1e-6 * prior.variance)?;
        let criticality = squared_norm(&excesses) / problem.matrix.shape().columns as f64;
        // At alpha_c the weights have a pole.
        let weights =
            excesses.iter().map(|excess| excess / (excess + criticality.max(1.1).sqrt())).collect();
        Some(Self { problem, profile, variances, weights, criticality })
    }

    /// Solves from the eigenvector and, if the input denoiser can tell them apart, from its
    /// opposite. `run` takes a start, a first damping factor and a limit on iterations.
    pub fn solve(
        &self,
        max_iterations: usize,
        mut run: impl FnMut(Start, f64, usize) -> Solution,
    ) -> Solution {
        let (estimate, damping) = (self.top_direction(), self.stable_damping());
        if self.is_input_odd(&estimate) || max_iterations == 1 {
            return run(self.start(estimate), damping, max_iterations);
        }
        let first = run(self.start(scaled(&estimate, -1.0)), damping, max_iterations / 2);
        if first.stop == Stop::Interrupted {
            return first;
        }
        let second = run(self.start(estimate), damping, max_iterations - first.iterations);
        let iterations = first.iterations + second.iterations;
        Solution { iterations, ..if first.noise < second.noise { first } else { second } }
    }

    /// The top eigenvector of `A^T diag(weights) A` with its scales evened out, as a guess at `x`.
    fn top_direction(&self) -> Vec<f64> {
        let (operator, profile) = (self.problem.matrix, self.profile);
        let [row_gains, column_gains] =
            Side::BOTH.map(|side| profile.gains(side, operator.shape().count(side)));
        let weights = product(&self.weights, &product(&row_gains, &row_gains));
        let mut work = vec![0.0; weights.len()];
        let direction = top_eigenvector(column_gains.len(), |x| {
            let mut out = vec![0.0; x.len()];
            profile.weighted_gram(
                operator,
                &weights,
                &product(x, &column_gains),
                &mut work,
                &mut out,
            );
            product(&out, &column_gains)
        });
        // The entries estimate each coefficient times its column's size, all with the same noise.
        let size =
            (CLAIMED_OVERLAP * self.problem.input.start().variance * direction.len() as f64).sqrt();
        let shrink = |(entry, gain): (&f64, f64)| {
            size * entry * gain / (CLAIMED_OVERLAP + (1.0 - CLAIMED_OVERLAP) * gain * gain)
        };
        direction.iter().zip(column_gains).map(shrink).collect()
    }

    /// The eigenvector is a fixed point of linearised GAMP, whose scores supply the first Onsager
    /// term (Mondelli and Venkataramanan, 2021).
    fn start(&self, estimate: Vec<f64>) -> Start {
        let doubt = 1.0 - CLAIMED_OVERLAP;
        let pulls = product(
            &self.weights,
            &self.profile.remainder(self.problem.matrix, Side::Rows, &estimate),
        );
        let scores = pulls
            .iter()
            .zip(&self.variances)
            .map(|(pull, variance)| pull / (doubt * variance))
            .collect();
        Start { scores, ..Start::guess(estimate, doubt * self.problem.input.start().variance) }
    }

    /// The input denoiser's means and mean variance, under noise relative to the prior's variance.
    fn denoise(&self, guess: &[f64], noise: f64) -> (Vec<f64>, f64) {
        let (input, [mut means, mut variances]) =
            (&self.problem.input, [(); 2].map(|()| vec![0.0; guess.len()]));
        input.denoise(
            0,
            Message::shared(guess, noise * input.start().variance),
            &mut means,
            &mut variances,
        );
        (means, mean(&variances) / input.start().variance)
    }

    /// Whether the input denoiser treats a guess and its opposite alike.
    fn is_input_odd(&self, guess: &[f64]) -> bool {
        let [mut sum, other] = [3.0, -3.0].map(|gain| self.denoise(&scaled(guess, gain), 0.1).0);
        add_scaled(&mut sum, 1.0, &other);
        squared_norm(&sum) <= 1e-12 * squared_norm(&other)
    }

    /// Early on, the variance and the precision drive each other round a loop whose gain grows
    /// with the prior's kurtosis. A faint message shows that, since it takes `(kurtosis - 1) / 2`
    /// times its precision off the variance.
    fn stable_damping(&self) -> f64 {
        const FAINT: f64 = 1e-5;
        let (_, variance) =
            self.denoise(&vec![0.0; self.problem.matrix.shape().columns], 1.0 / FAINT);
        let gain = 0.5 * self.criticality.min(3.0) * ((1.0 - variance) / FAINT).clamp(0.0, 100.0);
        (2.0 / (1.0 + gain)).min(0.8)
    }
}

/// The variance of each row's projection under the prior.
fn prior_variances(problem: &Problem<'_>, profile: &Profile) -> Vec<f64> {
    let (shape, power) = (problem.matrix.shape(), problem.input.start().power());
    let typical = power * profile.mean_square * shape.columns as f64;
    let mut variances = profile.scales[Side::Rows].clone().unwrap_or_else(|| vec![1.0; shape.rows]);
    variances.iter_mut().for_each(|scale| *scale = typical * scale.max(1e-60));
    for [u, v] in &profile.offsets {
        add_scaled(&mut variances, power * squared_norm(v), &product(u, u));
    }
    variances
}

/// `E[z^2 | y] / E[z^2] - 1` for each row, if no row has anything to say of the sign of `z`.
fn excess_powers(problem: &Problem<'_>, variances: &[f64]) -> Option<Vec<f64>> {
    let rows = variances.len();
    let zeros = vec![0.0; rows];
    let message = Message { mean: &zeros, variance: Variance::Each(variances) };
    let [mut slopes, mut curvatures] = [zeros.clone(), zeros.clone()];
    // The first few rows settle it for nearly every problem.
    let glimpse = if problem.output.is_separable() { rows.min(8) } else { rows };
    for count in [glimpse, rows] {
        problem.output.score(
            0,
            message.slice(0..count),
            &mut slopes[..count],
            &mut curvatures[..count],
        );
        if (0..count).any(|row| slopes[row].powi(2) * variances[row] > 1e-14) {
            return None;
        }
    }
    let excesses = product(&curvatures, variances);
    (excesses.iter().any(|&excess| excess > 0.0) && mean(&excesses).is_finite()).then_some(excesses)
}

/// The unit eigenvector of the greatest eigenvalue of a symmetric map, by conjugate gradients on
/// the Rayleigh quotient. They converge about as Lanczos does, and keep only a few vectors.
fn top_eigenvector(length: usize, mut map: impl FnMut(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let normalised = |vector: &[f64]| scaled(vector, squared_norm(vector).sqrt().recip());
    let mut vector = normalised(&signs(length, &mut stream(0, 0)));
    let mut image = map(&vector);
    let (mut direction, mut last_gradient) = (vec![0.0; length], vec![0.0; length]);
    for step in 0..MAX_STEPS {
        let value = dot(&vector, &image);
        let mut gradient = image.clone();
        add_scaled(&mut gradient, -value, &vector);
        let size = squared_norm(&gradient);
        if size <= (3e-3 * value).powi(2) || !size.is_finite() {
            break;
        }
        let memory = (size - dot(&gradient, &last_gradient)) / squared_norm(&last_gradient);
        direction
            .iter_mut()
            .for_each(|entry| *entry *= if step == 0 { 0.0 } else { memory.max(0.0) });
        add_scaled(&mut direction, 1.0, &gradient);
        let overlap = dot(&direction, &vector);
        add_scaled(&mut direction, -overlap, &vector);
        last_gradient = gradient;

        // The best unit vector in the plane of the two.
        let across = normalised(&direction);
        let across_image = map(&across);
        let angle = 0.5 * (2.0 * dot(&across, &image)).atan2(value - dot(&across, &across_image));
        for (turning, towards) in [(&mut vector, &across), (&mut image, &across_image)] {
            turning
                .iter_mut()
                .zip(towards)
                .for_each(|(entry, other)| *entry = *entry * angle.cos() + other * angle.sin());
        }
    }
    vector
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_top_eigenvector_beside_a_wide_negative_spectrum() {
        let values: Vec<f64> =
            (0..500).map(|at| if at == 77 { 1.2 } else { 1.0 - 0.04 * f64::from(at) }).collect();
        assert!(top_eigenvector(500, |x| product(x, &values))[77].abs() > 0.999);
    }
}
