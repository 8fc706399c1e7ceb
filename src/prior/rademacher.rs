use rand::{Rng, RngExt};

use super::{Gaussian, Learn, Prior, Support, learn, posterior_from_formula};
use crate::error::open_fraction;
use crate::numeric::{Real, Tilted};
use crate::{Message, Moments, Result};

/// Binary weights: +1 with a given probability, and otherwise -1.
///
/// ```
/// use onsager::prior::{Prior, Rademacher};
///
/// let posterior = Rademacher::FAIR.posterior(0.3, 0.5);
/// assert!((posterior.mean - 0.6_f64.tanh()).abs() < 1e-15);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rademacher {
    probability: f64,
}

impl Rademacher {
    /// Both signs equally likely.
    pub const FAIR: Self = Self { probability: 0.5 };

    /// The law that gives +1 this `probability`.
    pub fn new(probability: f64) -> Result<Self> {
        Ok(Self { probability: open_fraction("the probability p of +1", probability)? })
    }

    #[inline(always)]
    fn formula<R: Real>(&self, mean: R, variance: R) -> Tilted<R> {
        let up = Gaussian::atom(1.0).formula(mean, variance).scaled(self.probability);
        let down = Gaussian::atom(-1.0).formula(mean, variance).scaled(1.0 - self.probability);
        up.mix_by(down, mean * (variance.recip() * 2.0))
    }
}

impl Prior for Rademacher {
    posterior_from_formula!();

    fn moments(&self) -> Moments {
        let up = self.probability;
        Moments { mean: 2.0 * up - 1.0, variance: 4.0 * up * (1.0 - up) }
    }

    fn support(&self) -> Support {
        Support {
            atoms: vec![(-1.0, 1.0 - self.probability), (1.0, self.probability)],
            ..Support::default()
        }
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        if rng.random_bool(self.probability) { 1.0 } else { -1.0 }
    }
}

/// Learns the probability of +1.
impl Learn for Rademacher {
    fn learn(&mut self, evidence: Message<'_>) {
        let is_up = |mean, variance| 0.5 * (1.0 + self.posterior(mean, variance).mean);
        self.probability = learn::share(evidence, is_up).unwrap_or(self.probability);
    }
}
