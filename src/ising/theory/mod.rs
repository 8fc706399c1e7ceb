//! The error of learning a network with no penalty, from `alpha N` samples of `N` spins, as `N`
//! grows. It follows section 1.3 of Abbara's thesis (2020), whose equation numbers it cites.

mod descent;
mod existence;
mod margin;
mod neighbourhood;
mod prediction;
mod saddle;
mod teacher;

pub use prediction::{Prediction, SpinError, Truncation};

use rayon::prelude::*;

use super::{Graph, Signs};
use crate::debug::debug_fields;
use crate::error::require;
use crate::loss::Loss;
use crate::{Error, Result};
use existence::least_alpha;
use saddle::{Equations, Saddle};
use teacher::{Kind, Teacher};

/// The theory of learning one teacher, which has no fields, by the cost `loss.value(1, s z)`.
///
/// ```
/// use onsager::ising::{Graph, PseudoLikelihood, Signs, theory::Learning};
///
/// let theory = Learning::new(Graph::Regular { degree: 3 }, 0.4, Signs::Random, &PseudoLikelihood)?;
/// assert!((theory.at(5.0)?.rss - 1.260660).abs() < 1e-6);
/// assert!(theory.at(0.99 * theory.least_alpha()).is_err());
/// # Ok::<(), onsager::Error>(())
/// ```
pub struct Learning<'a> {
    teacher: Teacher,
    loss: &'a dyn Loss,
    least_alpha: f64,
}

debug_fields!(Learning<'_> { least_alpha });

impl<'a> Learning<'a> {
    /// The largest `alpha` that [`at`](Self::at) takes.
    pub const MOST_ALPHA: f64 = 1e12;

    /// The theory for the networks that [`Graph::draw`] gives, which must be paramagnetic. The
    /// `signs` decide only that.
    ///
    /// The square lattice is treated as a regular graph of degree 4, which is an approximation.
    pub fn new(graph: Graph, coupling: f64, signs: Signs, loss: &'a dyn Loss) -> Result<Self> {
        Self::of(Teacher::on(graph, coupling, signs)?, loss)
    }

    /// The theory for one spin with these `couplings`, in a network that the caller knows to be
    /// tree-like and paramagnetic.
    ///
    /// `precision` is the mean diagonal entry of the network's inverse correlation matrix: one plus
    /// the mean over the spins of `sum_j sinh^2 J_ij`. Only the `rss` depends on it.
    pub fn around_spin(couplings: &[f64], precision: f64, loss: &'a dyn Loss) -> Result<Self> {
        Self::of(Teacher::spin(couplings, precision)?, loss)
    }

    fn of(teacher: Teacher, loss: &'a dyn Loss) -> Result<Self> {
        let is_cost = loss.validate(1.0).is_ok()
            && loss.domain(1.0) == (f64::NEG_INFINITY, f64::INFINITY)
            && loss.proximal(1.0, 0.0, 1.0).point > 0.0;
        if !is_cost {
            let reason =
                "a spin's cost must be finite, and fall as its field starts to agree with it";
            return Err(Error::NoTheory { reason });
        }
        let least_alpha = least_alpha(&teacher.kinds[0].neighbourhood, loss)?;
        Ok(Self { teacher, loss, least_alpha })
    }

    /// An estimate exists only above this `alpha`. Where the degrees differ it is that of the
    /// lowest, and the others follow one by one: see [`Prediction::truncation`].
    pub fn least_alpha(&self) -> f64 {
        self.least_alpha
    }

    /// Whether the graph has short loops, which the theory ignores.
    pub fn is_approximate(&self) -> bool {
        self.teacher.has_loops
    }

    /// The errors with `alpha` samples for each spin.
    pub fn at(&self, alpha: f64) -> Result<Prediction> {
        require(
            "alpha",
            alpha,
            alpha > 0.0 && alpha <= Self::MOST_ALPHA,
            "positive, and at most 1e12",
        )?;
        if alpha <= self.least_alpha {
            return Err(Error::TooFewSamples { alpha, least: self.least_alpha });
        }
        let (kinds, mut thresholds) = (&self.teacher.kinds, vec![self.least_alpha]);
        for kind in &kinds[1..] {
            match least_alpha(&kind.neighbourhood, self.loss)? {
                least if least < alpha => thresholds.push(least),
                _ => break,
            }
        }
        let left_out = &kinds[thresholds.len()..];
        let truncation = left_out.first().map(|first| Truncation {
            degree: first.neighbourhood.members.len(),
            weight: left_out.iter().map(|kind| kind.share).sum(),
        });
        let spins =
            kinds.par_iter().zip(thresholds).map(|(kind, least)| self.spin(kind, alpha, least));
        Ok(Prediction::new(spins.collect::<Result<_>>()?, truncation))
    }

    /// The errors at one kind of spin: (1.121), or (1.99) with (1.72).
    fn spin(&self, kind: &Kind, alpha: f64, least: f64) -> Result<SpinError> {
        let neighbourhood = &kind.neighbourhood;
        let Saddle { biases, noise, susceptibility } =
            Equations { neighbourhood, loss: self.loss, alpha }.solve(least)?;
        let groups = neighbourhood.groups.iter().zip(&biases);
        let biased: f64 = groups.map(|(group, bias)| group.power * (1.0 - bias).powi(2)).sum();
        Ok(SpinError {
            share: kind.share,
            rss: biased + noise * self.teacher.precision,
            noise,
            susceptibility,
            biases: neighbourhood.members.iter().map(|&group| biases[group]).collect(),
        })
    }
}
