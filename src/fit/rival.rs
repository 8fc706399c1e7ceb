//! The posterior under a richer prior than was learned. The data often cannot tell many faint
//! coefficients from zeros, and the error bars must allow for both.

use super::Fit;
use super::flexible::Flexible;
use super::parts::{Parts, PriorPart};
use super::refinement::refine;
use crate::Result;
use crate::linear::Table;
use crate::numeric::mix;
use crate::prior::Prior;
use crate::solver::{Beliefs, Solution};

/// The rival's parameters need not settle to more than a few digits.
const ITERATIONS: usize = 50;

/// A rival with no better chance than this adds too little signal to change the evidence.
const SERIOUS: f64 = 2.0 / 3.0;

pub(super) struct Rival {
    /// The probability that it is the right prior.
    chance: f64,
    prior: Flexible,
    /// The mean and variance of each coefficient under it.
    posterior: Beliefs,
}

impl Rival {
    /// The rival of a `fit`'s learned prior, given this `evidence` on each unknown.
    pub fn of(fit: &Fit<'_>, evidence: &Beliefs) -> Option<Self> {
        let evidence = evidence.message().slice(0..fit.units.kept.len());
        let (chance, prior) = fit.parts.learned_prior()?.rival(evidence)?;
        let moments = |(at, &mean): (usize, &f64)| {
            let found = prior.posterior(mean, evidence.variance.at(at));
            (found.mean, found.variance)
        };
        let (mean, variance) = evidence.mean.iter().enumerate().map(moments).unzip();
        Some(Self { chance, prior, posterior: Beliefs { mean, variance } })
    }

    /// Solves again under this prior, from the `start`. A channel with no noise to learn mistakes
    /// the signal that a prior leaves out for a smaller scale, and so shrinks all of the evidence.
    pub fn settle(
        &mut self,
        parts: &Parts<'_>,
        table: &Table,
        observations: &[f64],
        start: &Solution,
        limit: usize,
    ) -> Result<()> {
        if self.chance < SERIOUS {
            return Ok(());
        }
        let mut parts = Parts { prior: PriorPart::Learned(self.prior.clone()), ..*parts };
        let mut problem = parts.learning(table.matrix(), observations)?;
        if let Some(settled) = refine(&mut problem, table, start, limit.min(ITERATIONS))? {
            self.posterior = Beliefs { mean: settled.estimate, variance: settled.variances };
        }
        Ok(())
    }

    /// Averages the `errors` of an `estimate` with those that it has under this prior.
    pub fn allow_for(&self, estimate: &[f64], errors: &mut [f64]) {
        let Beliefs { mean, variance } = &self.posterior;
        for (((error, estimate), mean), variance) in
            errors.iter_mut().zip(estimate).zip(mean).zip(variance)
        {
            *error = mix(error.powi(2), variance + (mean - estimate).powi(2), self.chance).sqrt();
        }
    }
}
