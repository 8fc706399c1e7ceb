//! How much correlation in time inflates the variance of a product of two series.

use rayon::prelude::*;

use crate::linalg::reflection::dot as product;
use crate::numeric::vector::{dot, mean};

const MOST_LAGS: usize = 2000;

/// The search ends after this many lags in a row that chance explains.
const QUIET_LAGS: usize = 5;

/// Pairs whose products are measured directly.
const SAMPLED_PAIRS: usize = 200;

/// The autocorrelation of a series at lags from 1, as far as it stands out from chance.
pub(in crate::ising) fn of(mut series: Vec<f64>) -> Vec<f64> {
    let (length, centre) = (series.len(), mean(&series));
    series.iter_mut().for_each(|value| *value -= centre);
    let (square, mut correlations) = (product(&series, &series), Vec::new());
    let (mut kept, mut spread) = (0, 1.0);
    for lag in (1..MOST_LAGS.min(length / 8)).take_while(|_| square > 1e-200) {
        let correlation = product(&series[..length - lag], &series[lag..]) / square;
        correlations.push(correlation);
        if correlation * correlation * length as f64 > 9.0 * spread {
            (kept, spread) = (lag, spread + 2.0 * correlation * correlation);
        } else if lag >= QUIET_LAGS + kept + kept / 2 {
            break;
        }
    }
    // The tail goes on for a while under the noise.
    correlations.truncate(kept + kept / 2);
    correlations
}

/// The factor on the variance of a product of independent series with these autocorrelations (Bartlett).
pub(in crate::ising) fn inflation(one: &[f64], other: &[f64]) -> f64 {
    let shared = one.len().min(other.len());
    (1.0 + 2.0 * dot(&one[..shared], other)).max(0.1)
}

/// The factor for each pair of some series.
pub(super) struct Inflations {
    correlations: Vec<Vec<f64>>,
    /// Series that change at the same moments have slower products than Bartlett's formula says.
    excess: f64,
}

impl Inflations {
    pub fn new(lines: &[Vec<f32>]) -> Self {
        let widen = |line: &Vec<f32>| of(line.iter().map(|&value| value.into()).collect());
        let mut found = Self { correlations: lines.par_iter().map(widen).collect(), excess: 1.0 };
        let size = lines.len();
        if size > 1 && found.correlations.iter().any(|lags| !lags.is_empty()) {
            let pairs =
                (1..size).flat_map(|gap| (0..size - gap).map(move |first| [first, first + gap]));
            let pairs: Vec<_> = pairs.step_by((size * size / 2).div_ceil(SAMPLED_PAIRS)).collect();
            let measure = |&[one, other]: &[usize; 2]| {
                let products =
                    lines[one].iter().zip(&lines[other]).map(|(one, other)| f64::from(one * other));
                (1.0 + 2.0 * of(products.collect()).iter().sum::<f64>()) / found.at(one, other)
            };
            found.excess = mean(&pairs.par_iter().map(measure).collect::<Vec<_>>()).max(1.0);
        }
        found
    }

    pub fn at(&self, one: usize, other: usize) -> f64 {
        let correlations =
            [one, other].map(|line| self.correlations.get(line).map_or(&[][..], Vec::as_slice));
        self.excess * inflation(correlations[0], correlations[1])
    }
}
