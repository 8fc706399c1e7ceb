//! The equations of state of one spin, (1.97) or (1.117) and (1.120).
//!
//! They make `alpha E[M(margin)] - Q / (2 chi)` stationary, with `M` the cost's Moreau envelope at
//! the step `chi`. Its maximum over `chi` is convex in the biases and `sqrt(Q)`, so a descent finds
//! the one solution from anywhere.

use super::descent::{Expansion, minimise};
use super::margin::{Averages, Margin};
use super::neighbourhood::Neighbourhood;
use crate::loss::Loss;
use crate::numeric::roots::find_root;
use crate::{Derivatives, Error, Result};

/// Under weights above this, a smooth cost's bend is so narrow that the quadrature could miss it.
const WIDE: f64 = 8.0;

/// The margins at which its panels are then cut. None is 1, where many losses have a kink.
const BENDS: [f64; 8] = [-16.0, -4.0, -0.5, 2.0, 4.0, 8.0, 16.0, 32.0];

/// The solution.
pub(super) struct Saddle {
    /// One for each group of neighbours.
    pub biases: Vec<f64>,
    pub noise: f64,
    pub susceptibility: f64,
}

pub(super) struct Equations<'a> {
    pub neighbourhood: &'a Neighbourhood,
    pub loss: &'a dyn Loss,
    pub alpha: f64,
}

impl Equations<'_> {
    /// Solves them, given the `least` alpha at which that can be done.
    pub fn solve(&self, least: f64) -> Result<Saddle> {
        let size = self.neighbourhood.groups.len();
        let mut susceptibility = (least / (self.alpha - least)).min(4.0);
        let start = [vec![1.0; size], vec![susceptibility.sqrt()]].concat();
        let mut weights = minimise("the noise in the couplings", start, |weights| {
            susceptibility = self.susceptibility(weights, susceptibility)?;
            self.expansion(weights, susceptibility)
        })?;
        let susceptibility = self.susceptibility(&weights, susceptibility)?;
        let noise = weights.remove(size).powi(2);
        Ok(Saddle { biases: weights, noise, susceptibility })
    }

    fn envelope(
        &self,
        weights: &[f64],
        step: f64,
    ) -> Margin<'_, impl Fn(f64) -> Derivatives + Sync> {
        let sides = |&kink: &f64| [-1e-14, 1e-14].map(|gap| kink + gap * kink.abs().max(1.0));
        let is_wide = weights.iter().any(|&weight| weight > WIDE);
        let bends = BENDS.into_iter().filter(|_| is_wide);
        let margin_with_prox = |point: f64| point + step * self.loss.derivatives(1.0, point).slope;
        let kinks = self.loss.kinks(1.0);
        Margin {
            neighbourhood: self.neighbourhood,
            weights: weights.to_vec(),
            kinks: kinks.iter().flat_map(sides).chain(bends).map(margin_with_prox).collect(),
            derivatives: move |margin| self.loss.proximal(1.0, margin, step).envelope,
        }
    }

    /// The root of `Q = alpha chi^2 E[l'^2]`, whose right side grows with `chi`.
    fn susceptibility(&self, weights: &[f64], guess: f64) -> Result<f64> {
        let ln_noise = 2.0 * weights[weights.len() - 1].ln();
        let excess = |ln_step: f64| {
            let power = self.envelope(weights, ln_step.exp()).slope_power()?;
            Ok((self.alpha * power).ln() + 2.0 * ln_step - ln_noise)
        };
        let mut near = (guess.ln(), excess(guess.ln())?);
        let mut stride = -near.1.abs().clamp(1e-9, 2.0).copysign(near.1);
        while stride.abs() < 100.0 {
            let far = (near.0 + stride, excess(near.0 + stride)?);
            if near.1 * far.1 <= 0.0 {
                return find_root(near, far, 1e-14, excess).map(f64::exp);
            }
            (near, stride) = (far, 2.0 * stride);
        }
        Err(Error::Unsolved { what: "the susceptibility", last: near.0.exp() })
    }

    /// The derivatives in the weights, with `chi` following its maximum at `step`.
    fn expansion(&self, weights: &[f64], step: f64) -> Result<Expansion> {
        let Averages { mut gradient, mut hessian, bent_gradient: mut mixed, bent_power } =
            self.envelope(weights, step).averages()?;
        let (size, last) = (weights.len(), weights.len() - 1);
        // All is divided by `alpha`. The envelope's slope changes with `chi` at the rate `-M' M''`.
        let (deviation, stiffness) = (weights[last], 1.0 / (self.alpha * step));
        gradient[last] -= stiffness * deviation;
        hessian[last * size + last] -= stiffness;
        mixed[last] -= stiffness * deviation / step;
        let concavity = stiffness * (deviation / step).powi(2) - bent_power;
        for (index, entry) in hessian.iter_mut().enumerate() {
            *entry += mixed[index / size] * mixed[index % size] / concavity;
        }
        Ok(Expansion { gradient, hessian })
    }
}
