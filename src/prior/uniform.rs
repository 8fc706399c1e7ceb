use rand::{Rng, RngExt};

use super::{Posterior, Prior, Support};
use crate::error::{finite, positive};
use crate::numeric::normal;
use crate::{Moments, Result};

/// The uniform law on an interval.
///
/// ```
/// use onsager::prior::{Prior, Uniform};
///
/// assert!(Uniform::new(0.0, 1.0)?.posterior(50.0, 1.0).mean < 1.0);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Uniform {
    lower: f64,
    upper: f64,
}

impl Uniform {
    /// The law from `lower` to `upper`.
    pub fn new(lower: f64, upper: f64) -> Result<Self> {
        let width = finite("the upper end", upper)? - finite("the lower end", lower)?;
        positive("the upper end less the lower", width)?;
        Ok(Self { lower, upper })
    }

    fn width(&self) -> f64 {
        self.upper - self.lower
    }
}

impl Prior for Uniform {
    fn posterior(&self, mean: f64, variance: f64) -> Posterior {
        // Measure inwards from the nearer end.
        let deviation = variance.sqrt();
        let (end, inwards) = if mean <= self.moments().mean {
            (self.lower, deviation)
        } else {
            (self.upper, -deviation)
        };
        let start = (end - mean) / inwards;
        let part = normal::between(start, self.width() / deviation);
        Posterior {
            ln_evidence: part.weight.ln() - self.width().ln(),
            mean: if start < -1.0 {
                mean + inwards * part.mean
            } else {
                end + inwards * part.excess
            },
            variance: variance * part.variance,
        }
    }

    fn moments(&self) -> Moments {
        Moments { mean: 0.5 * (self.lower + self.upper), variance: self.width().powi(2) / 12.0 }
    }

    fn support(&self) -> Support {
        Support::continuous([self.lower, self.upper])
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        self.lower + self.width() * rng.random::<f64>()
    }
}
