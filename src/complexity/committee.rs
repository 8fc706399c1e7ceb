//! The fully connected committee machine with many hidden units.

use std::f64::consts::{FRAC_2_PI, PI};

use crate::debug::debug_fields;
use crate::error::{positive, require};
use crate::numeric::roots::{find_maximum, find_root};
use crate::theory::output::{Gain, Output};
use crate::{Model, Result, channel, prior};

/// The logarithm of the least `1 - q` that is searched.
const TIGHTEST: f64 = -80.0;

/// A Bayes-optimal student of `sign(sum_k sign(w_k . x))`, with Gaussian weights and K large.
///
/// Its `load` is the samples for each weight, `alpha / K`. Until it specialises, each of its units
/// has an overlap of zero with each of the teacher's.
pub struct Committee {
    output: Output<'static>,
    /// The logarithm of `1 - q` where the specialised branch appears.
    turn: f64,
    /// The least load at which a specialised solution exists.
    pub spinodal: f64,
    /// The load from which it is the best one.
    pub transition: f64,
}

debug_fields!(Committee { spinodal, transition });

/// The best solution at one load.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Specialisation {
    /// The overlap of a hidden unit with the teacher's unit that it has become.
    pub overlap: f64,
    /// The chance that a student drawn from the posterior misclassifies a new sample.
    pub gibbs_error: f64,
    /// The same for the posterior's majority vote.
    pub bayes_error: f64,
}

/// The overlap of the summed outputs, and one less it, when the units' overlap is `1 - freedom`.
fn of_sums(freedom: f64) -> (f64, f64) {
    let lack = FRAC_2_PI * (2.0 * (0.5 * freedom).sqrt().asin() - freedom);
    (1.0 - lack, lack)
}

impl Committee {
    /// Finds the spinodal and the transition.
    pub fn new() -> Result<Self> {
        let output = Output::new(
            &Model::new(prior::Gaussian::STANDARD, channel::Probit::SIGN).shared(),
            1.0,
        );
        let mut theory = Self { output, turn: 0.0, spinodal: 0.0, transition: 0.0 };
        let lightness = |ln_freedom: f64| Ok(-theory.branch(ln_freedom)?.0);
        let [tight, middle, loose] = [-8.0, -2.0, -0.1].map(|at| Ok((at, lightness(at)?)));
        let (turn, lightest) = find_maximum([tight?, middle?, loose?], 1e-12, lightness)?;
        let lead = |ln_freedom: f64| Ok(theory.branch(ln_freedom)?.1);
        let crossing = find_root((-8.0, lead(-8.0)?), (turn, lead(turn)?), 1e-12, lead)?;
        theory.transition = theory.branch(crossing)?.0;
        Ok(Self { turn, spinodal: -lightest, ..theory })
    }

    fn gain(&self, freedom: f64) -> Result<Gain> {
        let (overlap, lack) = of_sums(freedom);
        self.output.gain(overlap, lack)
    }

    /// The load at which an overlap is stationary, and its free entropy's lead over no overlap.
    fn branch(&self, ln_freedom: f64) -> Result<(f64, f64)> {
        let (freedom, overlap) = (ln_freedom.exp(), -ln_freedom.exp_m1());
        let slope = FRAC_2_PI * ((freedom * (1.0 + overlap)).sqrt().recip() - 1.0);
        let gain = self.gain(freedom)?;
        let load = overlap / (freedom * gain.fisher * slope);
        let rise = gain.ln_evidence - self.gain(1.0)?.ln_evidence;
        Ok((load, 0.5 * (overlap + ln_freedom) + load * rise))
    }

    /// The best solution at a load.
    pub fn at(&self, load: f64) -> Result<Specialisation> {
        require(
            "the load, alpha / K,",
            load,
            load > 0.0 && load <= 1e6,
            "positive, and at most 1e6",
        )?;
        let excess = |ln_freedom: f64| Ok((self.branch(ln_freedom)?.0 / load).ln());
        let ln_freedom = if load < self.transition {
            0.0
        } else {
            find_root(
                (TIGHTEST, excess(TIGHTEST)?),
                (self.turn, excess(self.turn)?),
                1e-12,
                excess,
            )?
        };
        let lack = of_sums(ln_freedom.exp()).1;
        Ok(Specialisation {
            // Negation would give minus zero.
            overlap: 0.0 - ln_freedom.exp_m1(),
            gibbs_error: FRAC_2_PI * (0.5 * lack).sqrt().asin(),
            bayes_error: lack.sqrt().asin() / PI,
        })
    }

    /// The scaling law (5.50) for the Rademacher complexity with this many hidden `units`:
    /// `constant * sqrt(K sqrt(ln K) / alpha)`, or 1 if that is less. The `constant` is not known.
    pub fn complexity_scaling(units: usize, load: f64, constant: f64) -> Result<f64> {
        let units = require("the number of hidden units", units as f64, units >= 2, "at least 2")?;
        let law = (units.ln().sqrt() / positive("the load, alpha / K,", load)?).sqrt();
        Ok((positive("the constant", constant)? * law).min(1.0))
    }
}
