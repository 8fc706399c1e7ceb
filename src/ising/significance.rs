//! Which couplings are real: debiased estimates, p-values and the recovered graph.

use super::learning::{Evidence, Redundancy, weigh};
use super::series::Series;
use super::{Duplicate, Edge, Learned, Learner, Samples, exact_test, pairs};
use crate::Result;
use crate::error::{open_fraction, same_length};
use crate::numeric::normal;

/// A test of every pair of spins.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Significance {
    /// The symmetric matrix of couplings, with no bias from high dimensions or from a penalty.
    pub couplings: Vec<f64>,
    /// The symmetric matrix of p-values, with ones on its diagonal.
    pub p_values: Vec<f64>,
    /// The number of independent samples that the rows are worth, given their correlation in time.
    pub effective_samples: f64,
}

/// The mistakes that a recovered graph may make.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Control {
    /// The chance of any false edge is at most this (Holm).
    FamilyWise(f64),
    /// The expected share of false edges is at most this (Benjamini and Hochberg).
    FalseDiscovery(f64),
}

impl Control {
    /// The rate, if it is strictly between 0 and 1.
    pub fn rate(self) -> Result<f64> {
        let (Self::FamilyWise(rate) | Self::FalseDiscovery(rate)) = self;
        open_fraction("the error rate", rate)
    }
}

impl Learner<'_> {
    /// Tests every pair, given what this learner `learned` from the samples. The tests are those of
    /// the default estimator, whatever the cost and the penalty.
    pub fn significance(&self, samples: &Samples, learned: &Learned) -> Result<Significance> {
        same_length(
            "spins in the samples",
            samples.size(),
            learned.regressions.len(),
            "in the network",
        )?;
        samples.require_counts()?;
        rayon::scope(|_| {
            let series = Series::new(samples, self.has_fields)?;
            let Learned { evidence, redundancy, .. } = learned;
            let anew = || series.with_only(&redundancy.kept, |kept| weigh(kept, self.has_fields));
            Ok(match evidence {
                Some(evidence) => Significance::of(&series, redundancy, evidence),
                None => Significance::of(&series, redundancy, &anew()),
            })
        })
    }
}

fn p_value(score: f64) -> f64 {
    if score.is_finite() { 2.0 * normal::tail(score.abs()) } else { 1.0 }
}

impl Significance {
    /// Takes the `evidence` on the spins that are kept, and tests the tie of each duplicate to its original.
    fn of(series: &Series<'_>, redundancy: &Redundancy, Evidence(evidence): &Evidence) -> Self {
        let (size, kept) = (series.size, &redundancy.kept);
        let (mut couplings, mut p_values) = (vec![0.0; size * size], vec![1.0; size * size]);
        let mut record = |[one, other]: [usize; 2], coupling: f64, score: f64| {
            let found = (coupling, p_value(score));
            for at in [one * size + other, other * size + one] {
                (couplings[at], p_values[at]) = found;
            }
        };
        for (pair, own) in pairs(kept.len()).zip(evidence) {
            record(pair.map(|place| kept[place]), own.coupling, own.score);
        }
        for duplicate @ &Duplicate { spin, original, .. } in &redundancy.duplicates {
            let coupling = duplicate.tie(series);
            let score = exact_test::duplicate_score(series, [spin, original], coupling.signum());
            record([spin, original], coupling, score / series.inflation(spin).sqrt());
        }
        let effective_samples = if kept.is_empty() {
            series.total
        } else {
            series.with_only(kept, |kept| kept.effective_total())
        };
        Self { couplings, p_values, effective_samples }
    }

    /// The significant pairs in order, with their debiased couplings.
    pub fn edges(&self, control: Control) -> Result<Vec<Edge>> {
        let size = self.p_values.len().isqrt();
        let p_value = |[first, second]: [usize; 2]| self.p_values[first * size + second];
        let level = control.rate()?;
        let mut ranked: Vec<_> = pairs(size).filter(|&pair| p_value(pair) <= level).collect();
        ranked.sort_by(|&one, &other| p_value(one).total_cmp(&p_value(other)));
        let (tests, mut ranks) = ((size * (size - 1) / 2) as f64, 0..ranked.len());
        let kept = match control {
            Control::FamilyWise(_) => ranks
                .take_while(|&rank| p_value(ranked[rank]) * (tests - rank as f64) <= level)
                .count(),
            Control::FalseDiscovery(_) => ranks
                .rfind(|&rank| p_value(ranked[rank]) * tests <= level * (rank + 1) as f64)
                .map_or(0, |rank| rank + 1),
        };
        ranked.truncate(kept);
        ranked.sort_unstable();
        Ok(ranked
            .into_iter()
            .map(|spins| Edge { spins, coupling: self.couplings[spins[0] * size + spins[1]] })
            .collect())
    }
}
