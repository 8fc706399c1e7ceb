//! Learning a network, by regressing each spin on the others.

mod adaptive;
mod alone;
mod anderson;
mod costs;
mod curvature;
mod learned;
mod redundancy;
mod together;

use rayon::prelude::*;

use super::series::Series;
use super::{PseudoLikelihood, Samples};
use crate::debug::debug_fields;
use crate::error::{non_negative, positive};
use crate::loss::Loss;
use crate::{Error, Result};
pub(super) use adaptive::{Evidence, weigh};
pub(super) use learned::symmetric;
pub use learned::{Approach, Learned};
use learned::{Ending, Regression};
pub use redundancy::Duplicate;
pub(super) use redundancy::Redundancy;

/// How to learn a network. Each spin minimises its mean cost, plus any penalty on its couplings.
///
/// With no penalty set, the costs are summed over a symmetric network, and each coupling has a prior
/// that is learned from the samples: strong couplings stand out, and the rest are shrunk as far as
/// they look like noise. That gives a finite network from any samples.
///
/// ```
/// use onsager::ising::{Learner, Samples};
///
/// // Two spins that agree three times in four have `tanh J = 1 / 2`.
/// let samples = Samples::new(2, vec![1, 1, -1, -1, 1, -1, -1, 1])?.with_counts(vec![300.0, 300.0, 100.0, 100.0])?;
/// let learned = Learner::new().learn(&samples)?;
/// assert!((learned.couplings()[1].tanh() - 0.5).abs() < 0.01);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Learner<'a> {
    pub(super) cost: &'a dyn Loss,
    is_logarithmic: bool,
    pub(super) has_fields: bool,
    /// The l1 and l2 strengths, if either was set.
    penalty: Option<[f64; 2]>,
    tolerance: f64,
}

debug_fields!(Learner<'_> { has_fields, penalty, tolerance });

impl Default for Learner<'_> {
    fn default() -> Self {
        Self {
            cost: &PseudoLikelihood,
            is_logarithmic: false,
            has_fields: true,
            penalty: None,
            tolerance: 1e-6,
        }
    }
}

impl<'a> Learner<'a> {
    /// The learner that maximises the pseudo-likelihood, with fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Minimises `cost.value(s, z)` for a spin `s` in the local field `z`.
    pub fn with_cost(self, cost: &'a dyn Loss) -> Self {
        Self { cost, ..self }
    }

    /// Minimises the logarithm of the mean cost, which matters only beside a penalty.
    pub fn with_logarithm(self) -> Self {
        Self { is_logarithmic: true, ..self }
    }

    /// Holds every field at zero.
    pub fn without_fields(self) -> Self {
        Self { has_fields: false, ..self }
    }

    /// Adds `l1 |J| + l2 J^2 / 2` for each coupling to the mean cost. With both zero, it insists on
    /// the unpenalised estimate.
    pub fn with_penalty(self, l1: f64, l2: f64) -> Self {
        Self { penalty: Some([l1, l2]), ..self }
    }

    /// Finds each coupling to about this accuracy, by default 1e-6.
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Refuses to learn `size` spins from `count` samples if memory cannot hold the work. It needs
    /// no samples, so it can come before they are drawn or read.
    pub fn check_room(size: usize, count: usize) -> Result<()> {
        Series::check_room(size, count)
    }

    /// The memory that [`check_room`](Self::check_room) asks for.
    pub fn bytes(size: usize, count: usize) -> f64 {
        Series::bytes(size, count)
    }

    /// Learns the network.
    pub fn learn(&self, samples: &Samples) -> Result<Learned> {
        self.learn_observed(samples, |_| ())
    }

    /// [`learn`](Self::learn), telling `observer` each time that some more spins are done.
    pub fn learn_observed(
        &self,
        samples: &Samples,
        observer: impl Fn(usize) + Sync,
    ) -> Result<Learned> {
        let [l1, l2] = self.strengths();
        positive("the tolerance", self.tolerance)?;
        non_negative("the l1 strength", l1)?;
        non_negative("the l2 strength", l2)?;
        for spin in [-1.0, 1.0] {
            let refusal = |requirement| Error::Unexplained { value: spin, requirement };
            self.cost.validate(spin).map_err(refusal)?;
        }
        if self.penalty.is_none() {
            samples.require_counts()?;
        }
        rayon::scope(|_| self.learn_from(&Series::new(samples, self.has_fields)?, &observer))
    }

    fn learn_from(
        &self,
        series: &Series<'_>,
        observer: &(dyn Fn(usize) + Sync),
    ) -> Result<Learned> {
        let redundancy = Redundancy::of(series);
        // A set penalty is an objective to be met, and says itself how duplicates share a coupling.
        let used = match self.penalty {
            None => redundancy.clone(),
            Some(_) if self.is_penalised() => redundancy.keeping_duplicates(),
            Some(_) => Redundancy { kept: (0..series.size).collect(), ..Redundancy::default() },
        };
        observer(series.size - used.kept.len());
        let (found, evidence) = series.with_only(&used.kept, |series| match self.penalty {
            _ if series.size == 0 => Ok((Vec::new(), None)),
            Some(_) => self.regress(series, observer).map(|found| (found, None)),
            None => adaptive::estimate(self, series, observer)
                .map(|(found, evidence)| (found, Some(evidence))),
        })?;
        let approach = match self.penalty {
            None => Approach::Adaptive,
            Some(_) if self.is_penalised() => Approach::Penalised,
            Some(_) => Approach::Unpenalised,
        };
        let (regressions, order) = (used.restore(series, found), series.order);
        Ok(Learned { approach, order, evidence, regressions, redundancy, regressed: used.kept })
    }

    fn strengths(&self) -> [f64; 2] {
        self.penalty.unwrap_or_default()
    }

    fn is_penalised(&self) -> bool {
        self.strengths() != [0.0; 2]
    }

    /// Solves the spins together, and then alone any that resisted.
    fn regress(
        &self,
        series: &Series<'_>,
        observer: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Regression>> {
        let mut regressions = together::regress(self, series, observer);
        let finish = |(spin, found): (usize, &mut Regression)| {
            if found.ending == Ending::Unfinished {
                *found = alone::regress(self, series, spin, &found.weights)?;
                observer(1);
            }
            if found.ending == Ending::Separable {
                found.weights.fill(0.0);
            }
            Ok(())
        };
        // A large solve uses the threads itself, and copies the samples.
        let least_share = if series.size * series.rows < 1 << 16 { 1 } else { series.size };
        regressions.par_iter_mut().enumerate().with_min_len(least_share).try_for_each(finish)?;
        Ok(regressions)
    }
}
