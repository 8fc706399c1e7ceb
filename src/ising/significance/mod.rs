//! Which couplings are real: debiased estimates, p-values and the recovered graph.

pub(super) mod autocorrelation;
mod dense;
pub(super) mod pair;

use super::learning::series::Series;
use super::learning::{selection, symmetric};
use super::{Approach, Edge, Learned, Learner, Samples};
use crate::Result;
use crate::error::{open_fraction, same_length};
use autocorrelation::Inflations;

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
        rayon::scope(|_| {
            let series = Series::new(samples, self.has_fields)?;
            // The tests need the default's estimate, whatever the penalty.
            let is_plentiful = learned.approach == Approach::Unpenalised
                && learned.converged()
                && series.has_plenty();
            if is_plentiful || learned.approach == Approach::Selected {
                self.test(&series, learned)
            } else {
                self.test(&series, &self.automatic().learn_from(&series, &|_| ())?)
            }
        })
    }

    fn test(&self, series: &Series<'_>, learned: &Learned) -> Result<Significance> {
        let (size, is_dense) = (series.size, learned.approach == Approach::Unpenalised);
        let precision = if is_dense { series.precision(0.0) } else { Vec::new() };
        let weighed = series.in_blocks(|block| {
            let (weights, mut lines) =
                (|spin: usize| &learned.regressions[spin].weights[..], Vec::new());
            series.local_fields(block.clone().map(|spin| (spin, weights(spin))), &mut lines);
            let weigh = |(spin, line): (usize, &[f32])| {
                let fields: Vec<f64> =
                    line.iter().map(|&sum| f64::from(sum) + weights(spin)[spin]).collect();
                if is_dense {
                    dense::weigh(self, series, &precision, spin, weights(spin), &fields)
                } else {
                    Ok(selection::weigh(self, series, spin, weights(spin), &fields))
                }
            };
            block.zip(lines.chunks(series.rows)).map(weigh).collect()
        });
        let (evidence, residuals): (Vec<_>, Vec<_>) = weighed.into_iter().collect::<Result<_>>()?;
        let inflations = Inflations::new(if series.counts.is_some() { &[] } else { &residuals });
        let scores = symmetric(size, |spin, other| {
            evidence[spin][other].score / inflations.at(spin, other).sqrt()
        });

        // The mean of a pair's two scores is a little narrower than either, and correlation in time
        // adds to the noise of high dimensions. The bulk of the pairs shows by how much.
        let effective_samples = series.effective_total();
        let range = (
            if is_dense { 0.8 } else { 1.0 },
            (1.05 + 3.0 * size as f64 / effective_samples).min(1.5),
        );
        let scale = null_scale(size, &scores).clamp(range.0, range.1) * std::f64::consts::SQRT_2;
        let p_value =
            |score: &f64| if score.is_finite() { libm::erfc(score.abs() / scale) } else { 1.0 };
        let couplings = symmetric(size, |spin, other| evidence[spin][other].coupling);
        Ok(Significance {
            couplings,
            p_values: scores.iter().map(p_value).collect(),
            effective_samples,
        })
    }
}

fn pairs(size: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..size).flat_map(move |first| (first + 1..size).map(move |second| [first, second]))
}

/// The standard deviation of the scores that look null, rounded up by its own error.
fn null_scale(size: usize, scores: &[f64]) -> f64 {
    let sizes = pairs(size).map(|[first, second]| scores[first * size + second].abs());
    let mut sizes: Vec<f64> = sizes.filter(|size| (1e-12..5.0).contains(size)).collect();
    let count = sizes.len();
    if count < LEAST_PAIRS {
        return 1.0;
    }
    *sizes.select_nth_unstable_by(count / 2, f64::total_cmp).1 / MEDIAN_SIZE
        * (1.0 + 1.5 / (count as f64).sqrt())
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
