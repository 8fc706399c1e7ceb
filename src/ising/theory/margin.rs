//! Averages over the student's margin on a new sample, `sum_g b_g h_g + sqrt(Q) Z`.
//!
//! The margin is a sum of weights times features. The weights are the groups' biases and then
//! `sqrt(Q)`, and the features are the groups' fields and then `Z`.

use rayon::prelude::*;

use super::neighbourhood::{Neighbourhood, State};
use crate::numeric::normal::PEAK;
use crate::numeric::quadrature::{Tolerance, integrate_pointwise};
use crate::{Derivatives, Result};

/// In standard deviations. They reach far, since near-separable data are decided in the tails.
const EDGES: [f64; 4] = [-12.0, -3.5, 3.5, 12.0];

/// Averages of a convex function `f` of the margin, with `x` the features.
pub(super) struct Averages {
    /// `E[f' x]`.
    pub gradient: Vec<f64>,
    /// `E[f'' x x^T]`, row by row.
    pub hessian: Vec<f64>,
    /// `E[f' f'' x]`.
    pub bent_gradient: Vec<f64>,
    /// `E[f'^2 f'']`.
    pub bent_power: f64,
}

/// A function of the margin, whose derivatives are smooth between the `kinks`.
pub(super) struct Margin<'a, F> {
    pub neighbourhood: &'a Neighbourhood,
    pub weights: Vec<f64>,
    pub kinks: Vec<f64>,
    pub derivatives: F,
}

impl<F: Fn(f64) -> Derivatives + Sync> Margin<'_, F> {
    /// `E[f'^2]`.
    pub fn slope_power(&self) -> Result<f64> {
        Ok(self.by_state(|cost, _| [cost.slope * cost.slope])?.iter().map(|[power]| power).sum())
    }

    pub fn averages(&self) -> Result<Averages> {
        let integrals = self.by_state(|Derivatives { slope, curvature }, z| {
            let bent = slope * curvature;
            [slope, curvature, curvature * z, curvature * z * z, bent, bent * z, bent * slope]
        })?;
        let (size, spread) = (self.weights.len(), self.spread());
        let variances: Vec<f64> = self.variances().collect();
        // How each feature leans on the margin's standardised Gaussian part.
        let leans: Vec<f64> = (0..size).map(|k| variances[k] * self.weights[k] / spread).collect();
        let mut sums = Averages {
            gradient: vec![0.0; size],
            hessian: vec![0.0; size * size],
            bent_gradient: vec![0.0; size],
            bent_power: 0.0,
        };
        for (state, integrals) in self.neighbourhood.states.iter().zip(integrals) {
            let [slope, curvature, first, second, bent, bent_first, bent_power] = integrals;
            let mean = |k: usize| state.fields.get(k).copied().unwrap_or(0.0);
            sums.bent_power += bent_power;
            for (i, row) in sums.hessian.chunks_mut(size).enumerate() {
                // Stein's lemma gives `E[f' Z]` without cancellation.
                sums.gradient[i] += mean(i) * slope + leans[i] * spread * curvature;
                sums.bent_gradient[i] += mean(i) * bent + leans[i] * bent_first;
                row[i] += variances[i] * curvature;
                for (j, entry) in row.iter_mut().enumerate() {
                    *entry += mean(i) * mean(j) * curvature
                        + (mean(i) * leans[j] + leans[i] * mean(j)) * first
                        + leans[i] * leans[j] * (second - curvature);
                }
            }
        }
        Ok(sums)
    }

    /// The variance of each feature within a state.
    fn variances(&self) -> impl Iterator<Item = f64> {
        self.neighbourhood.groups.iter().map(|group| group.variance).chain([1.0])
    }

    /// The margin's standard deviation within a state.
    fn spread(&self) -> f64 {
        let parts = self.variances().zip(&self.weights);
        parts.map(|(variance, weight)| variance * weight * weight).sum::<f64>().sqrt()
    }

    /// Each state's share of the averages of `integrands`, which also see the standardised margin.
    fn by_state<const K: usize>(
        &self,
        integrands: impl Fn(Derivatives, f64) -> [f64; K] + Sync,
    ) -> Result<Vec<[f64; K]>> {
        let spread = self.spread();
        let share = |state: &State| {
            let centre: f64 = state.fields.iter().zip(&self.weights).map(|(h, b)| h * b).sum();
            let kinks = self.kinks.iter().map(|kink| (kink - centre) / spread);
            let mut edges: Vec<f64> = kinks.filter(|z| z.abs() < EDGES[3]).chain(EDGES).collect();
            edges.sort_by(f64::total_cmp);
            let tolerance = Tolerance::new([1e-60; K]);
            integrate_pointwise(&edges, tolerance, |z| {
                let weight = state.probability * PEAK * (-0.5 * z * z).exp();
                Ok(integrands((self.derivatives)(centre + spread * z), z).map(|f| weight * f))
            })
        };
        self.neighbourhood.states.par_iter().with_min_len(8).map(share).collect()
    }
}
