use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::{Component, Learn, Prior, Support, learn, posterior_from_formula};
use crate::error::{finite, positive};
use crate::numeric::{Real, Tilted, normal};
use crate::{Message, Moments, Points, Result};

/// The normal law `N(mean, variance)`.
///
/// ```
/// use onsager::prior::{Gaussian, Prior};
///
/// let posterior = Gaussian::new(0.0, 1.0)?.posterior(3.0, 1.0);
/// assert_eq!((posterior.mean, posterior.variance), (1.5, 0.5));
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gaussian {
    pub(super) mean: f64,
    pub(super) variance: f64,
}

impl Gaussian {
    /// `N(0, 1)`.
    pub const STANDARD: Self = Self { mean: 0.0, variance: 1.0 };

    /// The law with this mean and positive variance.
    pub fn new(mean: f64, variance: f64) -> Result<Self> {
        Ok(Self {
            mean: finite("the prior's mean", mean)?,
            variance: positive("the prior's variance", variance)?,
        })
    }

    /// A point mass, as a component of other priors.
    pub(super) const fn atom(point: f64) -> Self {
        Self { mean: point, variance: 0.0 }
    }

    pub(super) fn component(self, weight: f64) -> Component {
        Component { weight, mean: self.mean, variance: self.variance }
    }

    #[inline(always)]
    pub(super) fn formula<R: Real>(&self, mean: R, variance: R) -> Tilted<R> {
        let evidence = normal::density(mean - self.mean, variance + self.variance);
        let (trust, doubt) = (-evidence.second * self.variance, -evidence.second * variance);
        Tilted {
            weight: evidence.weight,
            first: if self.variance == 0.0 {
                self.mean.into()
            } else {
                trust * mean + doubt * self.mean
            },
            second: trust * variance,
        }
    }
}

impl Prior for Gaussian {
    posterior_from_formula!();

    fn moments(&self) -> Moments {
        Moments { mean: self.mean, variance: self.variance }
    }

    fn support(&self) -> Support {
        Support::continuous(Points::around(self.mean, self.variance.sqrt()))
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        self.mean + self.variance.sqrt() * rng.sample::<f64, _>(StandardNormal)
    }
}

/// Learns the mean and the variance.
impl Learn for Gaussian {
    fn learn(&mut self, evidence: Message<'_>) {
        let Component { mean, variance, .. } = learn::improved(&[self.component(1.0)], evidence)[0];
        *self = Self { mean, variance };
    }
}
