//! The posterior that the chains share.

use std::sync::OnceLock;

use super::{Hyperprior, Noise, Regression};
use crate::linalg::cholesky::Cholesky;
use crate::linalg::kernel::Lines;
use crate::numeric::vector::product;

/// A regression under a hyperprior.
pub(crate) struct Target {
    pub(super) regression: Regression,
    pub(super) prior: Hyperprior,
    /// What a variance of the hyperprior is relative to, in units of the Gaussian noise's.
    pub(super) unit: f64,
    /// For each background: the weight of each direction, and half the logarithm of their product.
    weights: Vec<f64>,
    pub(super) ln_volumes: Vec<f64>,
    norms: Vec<OnceLock<Vec<Norm>>>,
}

/// What the data know of one coefficient under one background, for noise of variance 1.
#[derive(Clone, Copy)]
pub(super) struct Norm {
    /// The precision with which they measure its large effect.
    pub precision: f64,
    /// The variance with which they measure all of it, which is less by its own background's.
    pub cavity: f64,
}

impl Target {
    pub fn new(regression: Regression, prior: Hyperprior) -> Self {
        let unit = regression.variance().recip();
        let weight = |eigenvalue: &f64| (1.0 + unit * prior.fixed * eigenvalue).recip();
        let fixed: Vec<f64> = regression.fixed.eigenvalues.iter().map(weight).collect();
        let (mut weights, mut ln_volumes) = (Vec::new(), Vec::new());
        for background in &prior.backgrounds.values {
            let spreads = regression.eigenvalues.iter().map(|own| 1.0 + unit * background * own);
            ln_volumes.push(-0.5 * spreads.clone().map(f64::ln).sum::<f64>());
            weights.extend(spreads.map(f64::recip));
            weights.extend(&fixed);
        }
        let norms = ln_volumes.iter().map(|_| OnceLock::new()).collect();
        Self { regression, prior, unit, weights, ln_volumes, norms }
    }

    /// Replaces the targets, and the `variance` of their noise. The hyperprior moves with that.
    pub fn observe(&mut self, targets: &[f64], variance: f64) {
        self.regression.observe(targets, Noise::Known(variance));
    }

    /// The variance of the background at one `level`, relative to the Gaussian noise's.
    pub(super) fn background(&self, level: usize) -> f64 {
        self.unit * self.prior.backgrounds.values[level]
    }

    /// The same for the large effects.
    pub(super) fn slab(&self, level: usize) -> f64 {
        self.unit * self.prior.slabs.values[level]
    }

    pub(super) fn all_weights(&self) -> Lines<'_, f64> {
        Lines { entries: &self.weights, length: self.regression.directions }
    }

    /// The share of each direction that the background and the fixed columns leave unexplained.
    pub(super) fn weights(&self, level: usize) -> &[f64] {
        self.all_weights().range(level, 1).entries
    }

    pub(super) fn norms(&self, level: usize) -> &[Norm] {
        self.norms[level].get_or_init(|| {
            let Regression { eigenvalues, free, .. } = &self.regression;
            let (weights, background) = (self.weights(level), self.background(level));
            let shares: Vec<f64> = weights.iter().zip(eigenvalues).map(|(w, d)| w / d).collect();
            let norm = |at: usize| {
                let column = self.regression.column(at);
                let [precision, spanned] =
                    crate::linalg::vector::weighted_squares(column, [weights, &shares]);
                // The two forms are equal, but the first cancels under a strong background.
                let kept = 1.0 - background * precision;
                let precision = precision.max(1e-150);
                Norm { precision, cavity: if kept > 1e-6 { kept } else { spanned } / precision }
            };
            (0..*free).map(norm).collect()
        })
    }

    /// The columns of some large effects times the weights, and the factor of the effects' precision.
    pub(super) fn factorise(&self, active: &[usize], levels: [usize; 2]) -> (Vec<f64>, Cholesky) {
        let column = |&at: &usize| self.regression.column(at);
        let weighted: Vec<Vec<f64>> =
            active.iter().map(|at| product(column(at), self.weights(levels[0]))).collect();
        let entries = weighted.concat();
        let lines = Lines { entries: &entries, length: self.regression.rank() };
        let factor = Cholesky::new(active.len(), |at, row| {
            lines.range(at, active.len() - at).multiply(column(&active[at]), &mut row[at..]);
            row[at] += self.slab(levels[1]).recip();
        });
        (entries, factor)
    }
}
