use rand::{Rng, RngExt};

use super::{Exponential, Prior, Support, posterior_from_formula};
use crate::numeric::{Real, Tilted};
use crate::{Moments, Points, Result};

/// The two-sided exponential law, with density `exp(-|x| / scale) / (2 scale)`.
///
/// ```
/// use onsager::prior::{Laplace, Prior};
///
/// assert_eq!(Laplace::new(0.5)?.moments().variance, 0.5);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Laplace {
    size: Exponential,
}

impl Laplace {
    /// The law whose mean absolute value is `scale`.
    pub fn new(scale: f64) -> Result<Self> {
        Ok(Self { size: Exponential::new(scale)? })
    }

    #[inline(always)]
    fn formula<R: Real>(&self, mean: R, variance: R) -> Tilted<R> {
        let negative = self.size.formula(-mean, variance).mirrored();
        self.size.formula(mean, variance).mix(negative).scaled(0.5)
    }
}

impl Prior for Laplace {
    posterior_from_formula!();

    fn moments(&self) -> Moments {
        Moments { mean: 0.0, variance: self.size.moments().power() }
    }

    fn support(&self) -> Support {
        let edges = self.size.support().edges;
        Support::continuous(edges.iter().flat_map(|&edge| [-edge, edge]).collect::<Points>())
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        let size = self.size.sample(rng);
        if rng.random() { size } else { -size }
    }
}
