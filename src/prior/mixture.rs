use rand::{Rng, RngExt};
use rand_distr::weighted::WeightedIndex;

use super::{Gaussian, Learn, Prior, Support, learn, posterior_from_formula};
use crate::error::{at_least_one, finite, fraction, non_negative, positive, same_length};
use crate::numeric::{Real, Tilted};
use crate::{Error, Message, Moments, Points, Result};

/// One part of a [`Mixture`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Component {
    /// Its weight. The mixture divides the weights by their sum.
    pub weight: f64,
    /// Its mean.
    pub mean: f64,
    /// Its variance, which is zero for an atom.
    pub variance: f64,
}

/// A mixture of Gaussians and atoms, which includes every discrete law.
///
/// ```
/// use onsager::prior::{Mixture, Prior};
///
/// let ternary = Mixture::discrete(&[-1.0, 0.0, 1.0], &[1.0, 2.0, 1.0])?;
/// assert_eq!(ternary.moments().variance, 0.5);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture {
    parts: Vec<(f64, Gaussian)>,
    chooser: WeightedIndex<f64>,
}

impl Mixture {
    /// The mixture of these components, which must not amount to a single point.
    pub fn new(components: &[Component]) -> Result<Self> {
        at_least_one("the number of components", components.len())?;
        let mut parts: Vec<(f64, Gaussian)> = Vec::new();
        for component in components {
            let weight = non_negative("a component's weight", component.weight)?;
            let law = Gaussian {
                mean: finite("a component's mean", component.mean)?,
                variance: non_negative("a component's variance", component.variance)?,
            };
            match parts.iter_mut().find(|part| part.1 == law) {
                Some(part) => part.0 += weight,
                None => parts.extend((weight > 0.0).then_some((weight, law))),
            }
        }
        let total: f64 = parts.iter().map(|part| part.0).sum();
        parts.iter_mut().for_each(|part| part.0 /= total);
        let chooser =
            WeightedIndex::new(parts.iter().map(|part| part.0)).map_err(|_| Error::Parameter {
                name: "the sum of the weights",
                value: total.abs(),
                requirement: "positive",
            })?;
        let mixture = Self { parts, chooser };
        positive("the prior's variance", mixture.moments().variance)?;
        Ok(mixture)
    }

    /// The law in which a fraction `density` of the coefficients come from these components, and
    /// the rest are zero. Unlike the slab of a [`Sparse`](super::Sparse), they may be a single point.
    ///
    /// ```
    /// use onsager::prior::{Component, Mixture};
    ///
    /// let bernoulli = Mixture::sparse(0.25, &[Component { weight: 2.0, mean: 1.0, variance: 0.0 }])?;
    /// assert_eq!(bernoulli, Mixture::discrete(&[1.0, 0.0], &[0.25, 0.75])?);
    /// # Ok::<(), onsager::Error>(())
    /// ```
    pub fn sparse(density: f64, components: &[Component]) -> Result<Self> {
        let odds = 1.0 / fraction("the non-zero fraction rho", density)? - 1.0;
        let total: f64 = components.iter().map(|component| component.weight).sum();
        Self::new(&[components, &[Gaussian::atom(0.0).component(total * odds)]].concat())
    }

    /// The law that takes each of the `values` with a probability in proportion to its weight.
    pub fn discrete(values: &[f64], weights: &[f64]) -> Result<Self> {
        same_length("weights", weights.len(), values.len(), "values")?;
        let atom = |(&mean, &weight)| Component { weight, mean, variance: 0.0 };
        Self::new(&values.iter().zip(weights).map(atom).collect::<Vec<_>>())
    }

    /// The distinct components, whose weights sum to 1.
    pub fn components(&self) -> Vec<Component> {
        self.parts.iter().map(|&(weight, law)| law.component(weight)).collect()
    }

    #[inline(always)]
    fn formula<R: Real>(&self, mean: R, variance: R) -> Tilted<R> {
        let (weight, law) = self.parts[0];
        let mut sum = law.formula(mean, variance).scaled(weight);
        for (weight, law) in &self.parts[1..] {
            sum = sum.mix(law.formula(mean, variance).scaled(*weight));
        }
        sum
    }
}

impl Prior for Mixture {
    posterior_from_formula!();

    fn moments(&self) -> Moments {
        let mean: f64 = self.parts.iter().map(|(weight, law)| weight * law.mean).sum();
        let spreads = self
            .parts
            .iter()
            .map(|(weight, law)| weight * (law.variance + (law.mean - mean).powi(2)));
        Moments { mean, variance: spreads.sum() }
    }

    fn support(&self) -> Support {
        let mut support = Support { atoms: Vec::new(), edges: Points::default() };
        for &(weight, law) in &self.parts {
            if law.variance == 0.0 {
                support.atoms.push((law.mean, weight));
            } else {
                support.edges = support.edges.with(&law.support().edges);
            }
        }
        support
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        self.parts[rng.sample(&self.chooser)].1.sample(rng)
    }
}

/// Learns every weight, and the mean and variance of each component that is not an atom.
impl Learn for Mixture {
    fn learn(&mut self, evidence: Message<'_>) {
        if let Ok(mixture) = Self::new(&learn::improved(&self.components(), evidence)) {
            *self = mixture;
        }
    }
}
