//! Spins that tell nothing new: those that never change, and copies of others.

use super::{Ending, Regression};
use crate::ising::series::Series;

/// A spin that always equals an earlier one, or always opposes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Duplicate {
    /// The later spin.
    pub spin: usize,
    /// The first spin that it repeats.
    pub original: usize,
    /// Whether their signs differ.
    pub is_opposite: bool,
}

impl Duplicate {
    /// Its coupling to the original.
    pub(in crate::ising) fn tie(&self, series: &Series<'_>) -> f64 {
        if self.is_opposite { -hold(series) } else { hold(series) }
    }
}

/// The field or the coupling at which half a sample would be expected to differ.
fn hold(series: &Series<'_>) -> f64 {
    0.5 * (2.0 * series.total).ln_1p()
}

/// Which spins are regressed on each other, and why the rest are not.
#[derive(Clone, Debug, Default)]
pub(in crate::ising) struct Redundancy {
    pub kept: Vec<usize>,
    pub constants: Vec<usize>,
    pub duplicates: Vec<Duplicate>,
}

impl Redundancy {
    pub fn of(series: &Series<'_>) -> Self {
        let mut found = Self::default();
        for spin in 0..series.size {
            let repeats = |&&other: &&usize| series.moment(spin, other).abs() > 1.0 - 1e-13;
            if series.is_constant(spin) {
                found.constants.push(spin);
            } else if let Some(&original) = found.kept.iter().find(repeats) {
                let is_opposite = series.moment(spin, original) < 0.0;
                found.duplicates.push(Duplicate { spin, original, is_opposite });
            } else {
                found.kept.push(spin);
            }
        }
        found
    }

    /// The same, with the duplicates treated like any other spin.
    pub fn keeping_duplicates(&self) -> Self {
        let mut kept = self.kept.clone();
        kept.extend(self.duplicates.iter().map(|duplicate| duplicate.spin));
        kept.sort_unstable();
        Self { kept, constants: self.constants.clone(), duplicates: Vec::new() }
    }

    /// Puts the other spins back. A constant one is held by its field and a duplicate by a coupling
    /// to its original, which leaves the law of the kept spins as it was.
    pub(super) fn restore(&self, series: &Series<'_>, found: Vec<Regression>) -> Vec<Regression> {
        let blank = Regression { weights: vec![0.0; series.size], ending: Ending::Converged };
        let mut all = vec![blank; series.size];
        for (&spin, found) in self.kept.iter().zip(found) {
            all[spin].ending = found.ending;
            for (&other, weight) in self.kept.iter().zip(found.weights) {
                all[spin].weights[other] = weight;
            }
        }
        for &spin in &self.constants {
            all[spin].weights[spin] = hold(series).copysign(series.centres[spin]);
        }
        for duplicate @ &Duplicate { spin, original, .. } in &self.duplicates {
            let coupling = duplicate.tie(series);
            (all[spin].weights[original], all[original].weights[spin]) = (coupling, coupling);
        }
        all
    }
}
