//! A learned network beside the true one.

use super::{Edge, Learned, Network};
use crate::Result;
use crate::error::same_length;
use crate::numeric::vector::{dot, squared_norm};

/// The errors of the regressions, as the [theory](super::theory) defines them.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// Each spin that has an estimate.
    pub spins: Vec<SpinComparison>,
}

/// One spin's own estimates of its couplings, beside the true ones.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SpinComparison {
    /// The number of its true neighbours.
    pub degree: usize,
    /// The sum of its squared errors.
    pub rss: f64,
    /// The part of that which is across the true couplings.
    pub noise: f64,
    /// The factor on the true couplings, if there are any.
    pub bias: Option<f64>,
}

impl Comparison {
    /// Compares what was learned with the truth.
    pub fn of(truth: &Network, learned: &Learned) -> Result<Self> {
        let (size, separable) = (truth.size(), learned.separable_spins());
        same_length("spins that were learned", learned.regressions.len(), size, "in the network")?;
        let compare = |(spin, truth): (usize, &[f64])| {
            let found: Vec<f64> = (0..size).map(|other| learned.one_sided(spin, other)).collect();
            let (overlap, power) = (dot(&found, truth), squared_norm(truth));
            let bias = (power > 0.0).then(|| overlap / power);
            SpinComparison {
                degree: truth.iter().filter(|&&coupling| coupling != 0.0).count(),
                rss: found.iter().zip(truth).map(|(found, truth)| (found - truth).powi(2)).sum(),
                noise: squared_norm(&found) - bias.unwrap_or(0.0) * overlap,
                bias,
            }
        };
        let matrix = truth.matrix();
        let rows = matrix.chunks(size).enumerate().filter(|(spin, _)| !separable.contains(spin));
        Ok(Self { spins: rows.map(compare).collect() })
    }

    /// The mean of a quantity over the spins that have it.
    pub fn mean(&self, quantity: impl Fn(&SpinComparison) -> Option<f64>) -> Option<f64> {
        let values: Vec<f64> = self.spins.iter().filter_map(quantity).collect();
        (!values.is_empty()).then(|| crate::numeric::vector::mean(&values))
    }
}

/// A recovered graph beside the true one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovery {
    /// The edges that were found and are real.
    pub right: usize,
    /// Those that were found and are not.
    pub wrong: usize,
    /// The real ones that were not found.
    pub missed: usize,
}

impl Recovery {
    /// Counts the edges, whose spins may come in either order.
    pub fn of(truth: &Network, found: &[Edge]) -> Self {
        let is_real = |edge: &&Edge| {
            let [one, other] = edge.spins;
            let spins = [one.min(other), one.max(other)];
            truth.edges().binary_search_by_key(&spins, |real| real.spins).is_ok()
        };
        let right = found.iter().filter(is_real).count();
        Self {
            right,
            wrong: found.len() - right,
            missed: truth.edges().len().saturating_sub(right),
        }
    }

    /// Whether the graph is the true one.
    pub fn is_exact(self) -> bool {
        self.wrong + self.missed == 0
    }

    /// The share of the edges found that are not real, or zero if none was found.
    pub fn false_share(self) -> f64 {
        self.wrong as f64 / (self.wrong + self.right).max(1) as f64
    }
}
