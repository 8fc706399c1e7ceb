//! What the regressions found.

use super::Evidence;
use super::redundancy::{Duplicate, Redundancy};
use crate::Result;
use crate::ising::{Network, RowOrder};

/// The estimator that was used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approach {
    /// The minimum of the cost alone.
    Unpenalised,
    /// The minimum of the cost plus the penalty that was set.
    Penalised,
    /// The minimum over symmetric networks, under priors that are learned from the samples.
    Adaptive,
}

/// How one spin's regression ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ising) enum Ending {
    Converged,
    Separable,
    Unfinished,
}

/// One spin's couplings to the others, with its field in its own place.
#[derive(Clone, Debug)]
pub(in crate::ising) struct Regression {
    pub weights: Vec<f64>,
    pub ending: Ending,
}

/// A learned network.
#[derive(Clone, Debug)]
pub struct Learned {
    /// The estimator that was used.
    pub approach: Approach,
    /// What the order of the rows was taken to mean.
    pub order: RowOrder,
    /// The default estimator finds this on its way.
    pub(in crate::ising) evidence: Option<Evidence>,
    pub(in crate::ising) regressions: Vec<Regression>,
    pub(in crate::ising) redundancy: Redundancy,
    /// The spins that were regressed on each other.
    pub(in crate::ising) regressed: Vec<usize>,
}

impl Learned {
    /// Whether every spin has an estimate, to the tolerance.
    pub fn converged(&self) -> bool {
        self.regressions.iter().all(|found| found.ending == Ending::Converged)
    }

    /// Whether every spin has an estimate, or is known to have none.
    pub fn is_finished(&self) -> bool {
        self.regressions.iter().all(|found| found.ending != Ending::Unfinished)
    }

    /// The spins that have no estimate, since the others can predict them with no mistake on some
    /// samples and no loss on the rest. Their own couplings and fields count as zero.
    pub fn separable_spins(&self) -> Vec<usize> {
        (0..self.regressions.len())
            .filter(|&spin| self.regressions[spin].ending == Ending::Separable)
            .collect()
    }

    /// The spins that repeat an earlier one. By default the original takes all their couplings to
    /// the rest, and each is tied to it alone.
    pub fn duplicate_spins(&self) -> &[Duplicate] {
        &self.redundancy.duplicates
    }

    /// The coupling of `spin` to `other` in its own regression. By default the two are the same.
    pub fn one_sided(&self, spin: usize, other: usize) -> f64 {
        if spin == other { 0.0 } else { self.regressions[spin].weights[other] }
    }

    /// The symmetric matrix of couplings, each the mean of its two estimates.
    pub fn couplings(&self) -> Vec<f64> {
        symmetric(self.regressions.len(), |spin, other| self.one_sided(spin, other))
    }

    /// The field on each spin.
    pub fn fields(&self) -> Vec<f64> {
        self.regressions.iter().enumerate().map(|(spin, found)| found.weights[spin]).collect()
    }

    /// The regressions of the spins that were regressed, on each other.
    pub(in crate::ising) fn core(&self) -> Vec<Vec<f64>> {
        let weights = |&spin: &usize| {
            self.regressed.iter().map(|&other| self.regressions[spin].weights[other]).collect()
        };
        self.regressed.iter().map(weights).collect()
    }

    /// The couplings and the fields, as a network.
    pub fn network(&self) -> Result<Network> {
        Network::from_matrix(self.fields(), &self.couplings())
    }
}

/// The mean of a matrix and its transpose.
pub(in crate::ising) fn symmetric(size: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..size * size)
        .map(|at| 0.5 * (entry(at / size, at % size) + entry(at % size, at / size)))
        .collect()
}
