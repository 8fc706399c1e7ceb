use rand::Rng;

use super::{Gaussian, Learn, Prior, Sparse, Support, learn, posterior_from_formula};
use crate::numeric::{Real, Tilted};
use crate::{Message, Moments, Result};

/// The spike-and-slab law of compressed sensing, `(1 - rho) delta(x) + rho N(x; mean, variance)`.
///
/// It is [`Sparse`] with a [`Gaussian`] slab, on SIMD lanes.
///
/// ```
/// use onsager::prior::{GaussBernoulli, Prior};
///
/// assert_eq!(GaussBernoulli::new(0.2)?.moments().power(), 0.2);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GaussBernoulli(Sparse<Gaussian>);

impl GaussBernoulli {
    /// A fraction `density` of standard normal coefficients.
    pub fn new(density: f64) -> Result<Self> {
        Self::with_slab(density, Gaussian::STANDARD)
    }

    /// A fraction `density` of coefficients from `slab`.
    pub fn with_slab(density: f64, slab: Gaussian) -> Result<Self> {
        Sparse::new(density, slab).map(Self)
    }

    /// The fraction of the coefficients that are not zero.
    pub fn density(&self) -> f64 {
        self.0.density()
    }

    /// The law of those.
    pub fn slab(&self) -> Gaussian {
        self.0.slab
    }

    #[inline(always)]
    fn formula<R: Real>(&self, mean: R, variance: R) -> Tilted<R> {
        let slab = self.0.slab;
        let square =
            mean * mean * (variance.recip() * slab.variance) + (mean * 2.0 - slab.mean) * slab.mean;
        let lead = square * ((variance + slab.variance).recip() * 0.5);
        self.0.add_spike(slab.formula(mean, variance), mean, variance, |_| lead)
    }
}

impl Prior for GaussBernoulli {
    posterior_from_formula!();

    fn moments(&self) -> Moments {
        self.0.moments()
    }

    fn support(&self) -> Support {
        self.0.support()
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        self.0.sample(rng)
    }
}

/// Learns the density, and the slab's mean and variance.
impl Learn for GaussBernoulli {
    fn learn(&mut self, evidence: Message<'_>) {
        let spike = Gaussian::atom(0.0).component(1.0 - self.density());
        let slab = learn::improved(&[spike, self.slab().component(self.density())], evidence)[1];
        let law = Gaussian { mean: slab.mean, variance: slab.variance };
        *self = Self::with_slab(slab.weight, law).unwrap_or(*self);
    }
}
