//! The Gaussian prior of each coupling, from the evidence on them all.
//!
//! The network is taken to have a few strong couplings over a background of weak ones. That law is
//! learned by empirical Bayes, and each coupling gets the Gaussian that shrinks it as the law would.

use super::WIDEST_VARIANCE;
use super::evidence::{Evidence, Pair};
use crate::ising::pairs;
use crate::numeric::vector::sum_over;
use crate::prior::{Learn, TwoNormals};
use crate::{Message, Variance};

/// The background's prior has twice the deviation that was learned. Weak couplings that act
/// together, as under a common cause, move the moments far more than independent ones of their size.
const BACKGROUND_MARGIN: f64 = 4.0;

const LEARNING_STEPS: usize = 2;

/// Sets the `precisions`, and gives the greatest change in the share of its evidence that a coupling keeps.
pub(super) fn learn(
    Evidence(evidence): &Evidence,
    size: usize,
    precisions: &mut [f64],
    is_damped: bool,
) -> f64 {
    // The variance at which each estimate has its own score. A score near zero leaves it as it is.
    let noise =
        |own: &Pair| (own.coupling.powi(2) + 0.1 * own.variance) / (own.score.powi(2) + 0.1);
    let (couplings, noises): (Vec<f64>, Vec<f64>) =
        evidence.iter().map(|own| (own.coupling, noise(own))).unzip();
    // Learning has several fixed points, and from the one of a dense network it would not come back.
    let typical = noises.len() as f64 / sum_over(noises.len(), |at| noises[at].recip());
    let mut law =
        TwoNormals { background: 0.25 * typical, slab: 1.0, share: (size as f64).max(4.0).recip() };
    for _ in 0..LEARNING_STEPS {
        law.learn(Message { mean: &couplings, variance: Variance::Each(&noises) });
    }

    let weak = BACKGROUND_MARGIN * law.background;
    let mut change = 0.0_f64;
    for (([first, second], own), noise) in pairs(size).zip(evidence).zip(noises) {
        let chance = law.chance(own.coupling, noise);
        let [of_weak, of_strong] =
            [(1.0 - chance) / (weak + own.variance), chance / (weak + law.slab + own.variance)];
        let variance = weak + law.slab * of_strong / (of_weak + of_strong);
        let (old, proposed) =
            (precisions[first * size + second], own.inflation / variance.min(WIDEST_VARIANCE));
        // Couplings that stand in for each other would otherwise close together, and open together.
        let precision = if is_damped && proposed > old {
            2.0 / (proposed.recip() + old.recip())
        } else {
            proposed
        };
        let kept = |precision: f64| (1.0 + precision * own.variance / own.inflation).recip();
        change = change.max((kept(precision) - kept(old)).abs());
        (precisions[first * size + second], precisions[second * size + first]) =
            (precision, precision);
    }
    change
}
