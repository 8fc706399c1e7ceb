use rand::Rng;

use super::{Channel, Gaussian, Outputs, Score};
use crate::error::{at_least_one, ensure, finite, require, same_length};
use crate::numeric::normal;
use crate::{Points, Result};

/// A multi-level quantiser: `y` is the level of the bin that holds `z + noise`.
///
/// ```
/// use onsager::channel::{Channel, Quantiser};
///
/// let two_bits = Quantiser::new(&[-1.0, 0.0, 1.0], &[-1.5, -0.5, 0.5, 1.5], 0.0)?;
/// assert!(two_bits.validate(0.5).is_ok() && two_bits.validate(0.4).is_err());
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Quantiser {
    thresholds: Points,
    levels: Points,
    noise: Gaussian,
}

impl Quantiser {
    /// The quantiser with these rising `thresholds`, one more of rising `levels`, and Gaussian
    /// noise of this variance, which may be zero.
    pub fn new(thresholds: &[f64], levels: &[f64], variance: f64) -> Result<Self> {
        at_least_one("the number of thresholds", thresholds.len())?;
        same_length("levels", levels.len(), thresholds.len() + 1, "bins")?;
        Ok(Self {
            thresholds: rising("a threshold", thresholds)?,
            levels: rising("a level", levels)?,
            noise: Gaussian::new(variance)?,
        })
    }
}

fn rising(name: &'static str, values: &[f64]) -> Result<Points> {
    for pair in values.windows(2) {
        require(name, pair[1], pair[1] > pair[0], "above the one before it")?;
    }
    values.iter().map(|&value| finite(name, value)).collect()
}

impl Channel for Quantiser {
    fn score(&self, y: f64, mean: f64, variance: f64) -> Score {
        let bin = self.levels.partition_point(|&level| level < y).min(self.thresholds.len());
        let lower = bin.checked_sub(1).map_or(f64::NEG_INFINITY, |below| self.thresholds[below]);
        let upper = self.thresholds.get(bin).copied().unwrap_or(f64::INFINITY);
        normal::interval_score(lower, upper, mean, (variance + self.noise.variance).sqrt()).into()
    }

    fn outputs(&self, _mean: f64, _variance: f64) -> Outputs {
        Outputs::atoms(self.levels.clone())
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        let noisy = self.noise.sample(z, rng);
        self.levels[self.thresholds.partition_point(|&threshold| threshold <= noisy)]
    }

    fn kinks(&self) -> &[f64] {
        &self.thresholds
    }

    fn validate(&self, y: f64) -> Result<(), String> {
        ensure(self.levels.contains(&y), "one of the levels")
            .map_err(|text| format!("{text} {:?}", &*self.levels))
    }
}
