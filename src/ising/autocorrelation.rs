//! How much correlation in time inflates the variance of a product of two series.

use rayon::prelude::*;

use crate::linalg::vector::dot;
use crate::numeric::vector::{mean, squared_norm};

const MOST_LAGS: usize = 2000;

/// The search ends after this many lags in a row that chance explains.
const QUIET_LAGS: usize = 5;

/// Pairs whose products are measured directly.
const SAMPLED_PAIRS: usize = 200;

/// The autocorrelation of a series at lags from 1, until well after it is lost in chance.
#[derive(Default)]
pub(super) struct Autocorrelation {
    lags: Vec<f64>,
    /// The last lag that stands out from chance.
    reach: usize,
}

impl Autocorrelation {
    pub fn of(mut series: Vec<f64>) -> Self {
        let (length, centre) = (series.len(), mean(&series));
        series.iter_mut().for_each(|value| *value -= centre);
        let (square, mut found, mut spread) = (dot(&series, &series), Self::default(), 1.0);
        for lag in (1..MOST_LAGS.min(length / 4)).take_while(|_| square > 1e-200) {
            let correlation = dot(&series[..length - lag], &series[lag..]) / square;
            found.lags.push(correlation);
            if correlation * correlation * length as f64 > 9.0 * spread {
                (found.reach, spread) = (lag, spread + 2.0 * correlation * correlation);
            } else if lag >= QUIET_LAGS + 2 * found.reach {
                break;
            }
        }
        found
    }

    /// The lags that can be summed or squared without adding up much noise.
    fn clear_lags(&self) -> &[f64] {
        &self.lags[..self.lags.len().min(2 * self.reach)]
    }

    /// The factor on the variance of a product with an independent series (Bartlett). The noise in
    /// their lags cancels, so all of them count.
    fn inflation(&self, other: &Self) -> f64 {
        let shared = self.lags.len().min(other.lags.len());
        (1.0 + 2.0 * dot(&self.lags[..shared], &other.lags)).max(0.1)
    }

    /// The same, if the other series is like this one.
    pub fn own_inflation(&self) -> f64 {
        1.0 + 2.0 * squared_norm(self.clear_lags())
    }
}

/// The factor for each pair of some series.
pub(super) struct Inflations {
    correlations: Vec<Autocorrelation>,
    /// Series that change at the same moments have slower products than Bartlett's formula says.
    excess: f64,
}

impl Inflations {
    pub fn new(lines: &[Vec<f32>]) -> Self {
        let widen =
            |line: &Vec<f32>| Autocorrelation::of(line.iter().map(|&value| value.into()).collect());
        let mut found = Self { correlations: lines.par_iter().map(widen).collect(), excess: 1.0 };
        let size = lines.len();
        if size > 1 && found.correlations.iter().any(|line| line.reach > 0) {
            let pairs =
                (1..size).flat_map(|gap| (0..size - gap).map(move |first| [first, first + gap]));
            let pairs: Vec<_> = pairs.step_by((size * size / 2).div_ceil(SAMPLED_PAIRS)).collect();
            let measure = |&[one, other]: &[usize; 2]| {
                let products =
                    lines[one].iter().zip(&lines[other]).map(|(one, other)| f64::from(one * other));
                let sum: f64 = Autocorrelation::of(products.collect()).clear_lags().iter().sum();
                (1.0 + 2.0 * sum) / found.at(one, other)
            };
            found.excess = mean(&pairs.par_iter().map(measure).collect::<Vec<_>>()).max(1.0);
        }
        found
    }

    pub fn at(&self, one: usize, other: usize) -> f64 {
        match &self.correlations[..] {
            [] => 1.0,
            lines => self.excess * lines[one].inflation(&lines[other]),
        }
    }

    /// What a pair's score is worth. Its variance is itself measured on few independent stretches of
    /// the `rows`, so it has Student's law, which is mapped back to a Gaussian. A stretch reaches
    /// both ways in time.
    pub fn discount(&self, score: f64, [one, other]: [usize; 2], rows: f64) -> f64 {
        let inflation = self.at(one, other);
        let (score, stretches) = (score / inflation.sqrt(), rows / (2.0 * (inflation - 1.0)));
        if inflation <= 1.0 {
            return score;
        }
        ((stretches - 0.5).max(0.0) * (score * score / stretches).ln_1p()).sqrt().copysign(score)
    }
}
