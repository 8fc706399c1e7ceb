use rand::{Rng, RngExt};

use super::{Gaussian, Learn, Posterior, Prior, Support, learn};
use crate::error::fraction;
use crate::numeric::{Real, Tilted};
use crate::{Message, Moments, Result};

/// A sparse version of any prior: a draw from `slab` with probability `density`, and otherwise zero.
///
/// ```
/// use onsager::prior::{Laplace, Prior, Sparse};
///
/// let prior = Sparse::new(0.25, Laplace::new(1.0)?)?;
/// assert_eq!(prior.moments().variance, 0.5);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sparse<P> {
    density: f64,
    pub(super) slab: P,
}

impl<P: Prior> Sparse<P> {
    /// The law in which a fraction `density` (the papers' rho) of the coefficients come from `slab`.
    pub fn new(density: f64, slab: P) -> Result<Self> {
        Ok(Self { density: fraction("the non-zero fraction rho", density)?, slab })
    }

    /// The fraction of the coefficients that come from the slab.
    pub fn density(&self) -> f64 {
        self.density
    }

    /// Adds the atom at zero to the slab's posterior. `lead` gives the slab's exponent less the
    /// atom's, from the latter.
    #[inline(always)]
    pub(super) fn add_spike<R: Real>(
        &self,
        slab: Tilted<R>,
        mean: R,
        variance: R,
        lead: impl Fn(R) -> R,
    ) -> Tilted<R> {
        if self.density == 1.0 {
            return slab;
        }
        let spike = Gaussian::atom(0.0).formula(mean, variance).scaled(1.0 - self.density);
        slab.scaled(self.density).mix_by(spike, lead(spike.weight.exponent))
    }
}

impl<P: Prior> Prior for Sparse<P> {
    fn posterior(&self, mean: f64, variance: f64) -> Posterior {
        let slab = self.slab.posterior(mean, variance);
        self.add_spike(slab.into(), mean, variance, |spike| slab.ln_evidence - spike).into()
    }

    fn moments(&self) -> Moments {
        self.slab.moments().diluted(self.density)
    }

    fn support(&self) -> Support {
        self.slab.support().diluted(self.density)
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        if rng.random_bool(self.density) { self.slab.sample(rng) } else { 0.0 }
    }
}

/// Learns the density, and leaves the slab as it is.
impl<P: Prior> Learn for Sparse<P> {
    fn learn(&mut self, evidence: Message<'_>) {
        let from_slab = |mean, variance| {
            let [slab, whole] =
                [self.slab.posterior(mean, variance), self.posterior(mean, variance)];
            self.density * (slab.ln_evidence - whole.ln_evidence).exp()
        };
        self.density = learn::share(evidence, from_slab).unwrap_or(self.density);
    }
}
