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

    pub fn size(&self) -> usize {
        self.kept.len() + self.constants.len() + self.duplicates.len()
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
        // At this strength, half a sample would be expected to differ.
        let hold = 0.5 * (2.0 * series.total).ln_1p();
        for &spin in &self.constants {
            all[spin].weights[spin] = hold.copysign(series.centres[spin]);
        }
        for &Duplicate { spin, original, is_opposite } in &self.duplicates {
            let coupling = if is_opposite { -hold } else { hold };
            (all[spin].weights[original], all[original].weights[spin]) = (coupling, coupling);
        }
        all
    }

    /// Spreads a matrix over the kept spins into one over all of them.
    pub fn spread(&self, matrix: Vec<f64>, filler: f64) -> Vec<f64> {
        let (size, count) = (self.size(), self.kept.len());
        if count == size {
            return matrix;
        }
        let mut whole = vec![filler; size * size];
        for (at, entry) in matrix.into_iter().enumerate() {
            whole[self.kept[at / count] * size + self.kept[at % count]] = entry;
        }
        whole
    }
}
