//! Which couplings are real: debiased estimates, p-values and the recovered graph.

mod bias;
mod dense;
mod exact;

use super::autocorrelation::{Autocorrelation, Inflations};
use super::learning::{selection, symmetric};
use super::series::Series;
use super::{Approach, Duplicate, Edge, Learned, Learner, Samples};
use crate::Result;
use crate::error::{open_fraction, same_length};
use crate::numeric::normal;
use crate::numeric::vector::median;

/// The median size of a standard Gaussian.
const MEDIAN_SIZE: f64 = 0.674_489_750_196_082;

/// With fewer pairs that look null, their scores are not used to check their own scale.
const LEAST_PAIRS: usize = 200;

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
    /// Tests every pair, given what this learner `learned` from the samples.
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
            // The tests need the default's estimate, whatever the penalty.
            let kept = &learned.redundancy.kept;
            let is_default = learned.approach == Approach::Selected
                || learned.approach == Approach::Unpenalised
                    && learned.converged()
                    && learned.regressed == *kept
                    && series.with_only(kept, |series| series.has_plenty());
            if is_default {
                self.test_all(&series, learned)
            } else {
                self.test_all(&series, &self.automatic().learn_from(&series, &|_| ())?)
            }
        })
    }

    /// Tests the spins that were regressed, and the tie of each duplicate to its original.
    fn test_all(&self, series: &Series<'_>, learned: &Learned) -> Result<Significance> {
        let (size, redundancy) = (series.size, &learned.redundancy);
        let mut tests = if redundancy.kept.is_empty() {
            Significance { couplings: vec![], p_values: vec![], effective_samples: series.total }
        } else {
            let is_dense = learned.approach == Approach::Unpenalised;
            series.with_only(&redundancy.kept, |kept| self.test(kept, &learned.core(), is_dense))?
        };
        tests.couplings = redundancy.spread(tests.couplings, 0.0);
        tests.p_values = redundancy.spread(tests.p_values, 1.0);
        for &Duplicate { spin, original, .. } in &redundancy.duplicates {
            let coupling = learned.one_sided(spin, original);
            let score = exact::duplicate_score(series, [spin, original], coupling.signum());
            let inflation = match series.counts {
                Some(_) => 1.0,
                None => Autocorrelation::of(series.values(spin)).own_inflation(),
            };
            for at in [spin * size + original, original * size + spin] {
                (tests.couplings[at], tests.p_values[at]) =
                    (coupling, p_value(score / inflation.sqrt()));
            }
        }
        Ok(tests)
    }

    fn test(
        &self,
        series: &Series<'_>,
        weights: &[Vec<f64>],
        is_dense: bool,
    ) -> Result<Significance> {
        let size = series.size;
        let residuals = |spin: usize, fields: &[f64]| {
            let slope = |(&value, &field): (&i8, _)| {
                self.cost.derivatives(value.into(), field).slope as f32
            };
            series.line(spin).iter().zip(fields).map(slope).collect()
        };
        let inflations = Inflations::new(&match series.counts {
            Some(_) => Vec::new(),
            None => with_fields(series, weights, residuals),
        });
        let precision = if is_dense { series.precision(0.0) } else { Vec::new() };
        let weigh = |spin: usize, fields: &[f64]| {
            let weights = &weights[spin][..];
            let mut evidence = if is_dense {
                let fit = dense::Fit { learner: self, series, spin, weights, fields };
                fit.weigh(&precision, inflations.around(spin))?
            } else {
                selection::weigh(self, series, spin, weights, fields)
            };
            exact::cap_scores(series, spin, &mut evidence);
            Ok(evidence)
        };
        let evidence: Vec<_> =
            with_fields(series, weights, weigh).into_iter().collect::<Result<_>>()?;
        let scores = symmetric(size, |spin, other| {
            inflations.discount(evidence[spin][other].score, [spin, other], series.total)
        });

        // The mean of a pair's two scores is a little narrower than either, and correlation in time
        // adds to the noise of high dimensions. The bulk of the pairs shows by how much.
        let effective_samples = series.effective_total();
        let range = (
            if is_dense { 0.8 } else { 1.0 },
            (1.05 + 3.0 * size as f64 / effective_samples).min(1.5),
        );
        let scale = null_scale(size, &scores).clamp(range.0, range.1);
        let couplings = symmetric(size, |spin, other| evidence[spin][other].coupling);
        Ok(Significance {
            couplings,
            p_values: scores.iter().map(|score| p_value(score / scale)).collect(),
            effective_samples,
        })
    }
}

/// Runs a job on each spin, with the field that its `weights` give it in each sample.
fn with_fields<T: Send>(
    series: &Series<'_>,
    weights: &[Vec<f64>],
    job: impl Fn(usize, &[f64]) -> T + Sync,
) -> Vec<T> {
    series.in_blocks(|block| {
        let mut lines = Vec::new();
        series.local_fields(block.clone().map(|spin| (spin, &weights[spin][..])), &mut lines);
        let run = |(spin, line): (usize, &[f32])| {
            let offset =
                weights[spin][spin] + series.shift(spin, &weights[spin], |at| series.base(at));
            job(spin, &line.iter().map(|&sum| f64::from(sum) + offset).collect::<Vec<_>>())
        };
        block.zip(lines.chunks(series.rows)).map(run).collect()
    })
}

fn p_value(score: f64) -> f64 {
    if score.is_finite() { 2.0 * normal::tail(score.abs()) } else { 1.0 }
}

fn pairs(size: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..size).flat_map(move |first| (first + 1..size).map(move |second| [first, second]))
}

/// The standard deviation of the scores that look null, rounded up by its own error.
fn null_scale(size: usize, scores: &[f64]) -> f64 {
    let sizes = pairs(size).map(|[first, second]| scores[first * size + second].abs());
    let sizes: Vec<f64> = sizes.filter(|size| (1e-12..5.0).contains(size)).collect();
    let count = sizes.len();
    if count < LEAST_PAIRS {
        return 1.0;
    }
    median(sizes) / MEDIAN_SIZE * (1.0 + 1.5 / (count as f64).sqrt())
}

impl Significance {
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
