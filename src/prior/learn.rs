//! Priors that learn their parameters by expectation-maximisation.

use super::{Component, Gaussian, Prior};
use crate::Message;
use crate::numeric::vector::sum_over;
use crate::pointer::forward;

/// A prior with parameters that a solver can learn as it goes: see
/// [`Problem::learning`](crate::solver::Problem::learning).
pub trait Learn: Prior {
    /// Takes one step towards the parameters that best explain the `evidence`, which is each
    /// coefficient plus Gaussian noise. Evidence that is of no use should leave them as they are.
    fn learn(&mut self, evidence: Message<'_>);
}

forward!(Learn for [&mut T, Box<T>] {
    fn learn(self: &mut Self, evidence: Message<'_>);
});

/// A learned probability stays this far from zero, from which it could never return.
const LEAST_SHARE: f64 = 1e-9;

/// The mean of a `probability` over the coefficients, if that is a number.
pub(super) fn share(evidence: Message<'_>, probability: impl Fn(f64, f64) -> f64) -> Option<f64> {
    let count = evidence.mean.len();
    let total = sum_over(count, |at| probability(evidence.mean[at], evidence.variance.at(at)));
    Some((total / count as f64).clamp(LEAST_SHARE, 1.0 - LEAST_SHARE)).filter(|own| !own.is_nan())
}

/// Sums over the coefficients, each weighted by the probability that it came from one component.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub count: f64,
    /// Of the evidence's slope in the component's mean, of its square, and of the square expected.
    slope: f64,
    pub square: f64,
    pub precision: f64,
}

impl Tally {
    /// The tally of each component.
    pub fn of(components: &[Component], evidence: Message<'_>) -> Vec<Self> {
        let mut tallies = vec![Self::default(); components.len()];
        let mut terms = vec![[0.0; 3]; components.len()];
        for (at, &seen) in evidence.mean.iter().enumerate() {
            let mut top = f64::NEG_INFINITY;
            for (term, part) in terms.iter_mut().zip(components) {
                let precision = (part.variance + evidence.variance.at(at)).recip();
                let slope = (seen - part.mean) * precision;
                *term = [-0.5 * slope * (seen - part.mean), slope, precision];
                top = top.max(term[0]);
            }
            let mut total = 0.0;
            for ([odds, _, precision], part) in terms.iter_mut().zip(components) {
                *odds = part.weight * precision.sqrt() * (*odds - top).exp();
                total += *odds;
            }
            for (tally, [odds, slope, precision]) in tallies.iter_mut().zip(&terms) {
                let probability = odds / total;
                tally.count += probability;
                tally.slope += probability * slope;
                tally.square += probability * slope * slope;
                tally.precision += probability * precision;
            }
        }
        tallies
    }
}

/// The components after one step, in which atoms stay where they are. The variances take MacKay's
/// step, which has the fixed points of expectation-maximisation and reaches them sooner.
pub(super) fn improved(components: &[Component], evidence: Message<'_>) -> Vec<Component> {
    let improve = |(&old, tally): (&Component, Tally)| {
        let weight = (tally.count / evidence.mean.len() as f64).clamp(LEAST_SHARE, 1.0);
        let (mean, variance) = (
            old.mean + tally.slope / tally.precision,
            old.variance * tally.square / tally.precision,
        );
        if Gaussian::new(mean, variance).is_ok() {
            Component { weight, mean, variance }
        } else {
            Component { weight, ..old }
        }
    };
    components.iter().zip(Tally::of(components, evidence)).map(improve).collect()
}
