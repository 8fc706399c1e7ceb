//! The two scalar problems that the replica theory reduces a model to.

use super::coupling::{Coupling, Link};
use super::input::{Input, Look};
use super::output::{Gain, Output};
use super::spectra::{check_scope, is_centred};
use crate::Result;
use crate::model::SharedModel;

#[derive(Clone)]
pub(super) struct Scalar<'a> {
    pub input: Input<'a>,
    pub coupling: Coupling,
    pub output: Output<'a>,
    /// The ratio `alpha_c` at which knowing nothing stops being a stable fixed point, if it is one.
    pub critical_alpha: Option<f64>,
}

/// Both problems at one precision `r`, which is a fixed point at exactly one ratio.
///
/// A spectrum belongs to one ratio. At any other, it is taken as frozen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub precision: f64,
    pub look: Look,
    pub link: Link,
    pub gain: Gain,
    /// The logarithm of that ratio, kept finite.
    pub ln_alpha: f64,
}

/// The share of the power from which a symmetric model starts, since from zero it would not move.
pub(super) const SEED_OVERLAP: f64 = 1e-6;

/// Stands for an infinite ratio.
const LN_UNREACHABLE: f64 = 100.0;

impl<'a> Scalar<'a> {
    pub fn new(model: &SharedModel<'a>, coupling: Coupling) -> Result<Self> {
        let input = Input::new(model.prior.clone())?;
        if let Some(spectrum) = coupling.spectrum() {
            check_scope(spectrum, input.moments, model.channel.gaussian_noise().is_some())?;
        }
        let power = input.moments.power() * coupling.row_power();
        let output = Output::new(model, power);
        let response = if is_centred(input.moments) { output.symmetric_response()? } else { None };
        // Equation 11 of Barbier et al., with a factor for the spectrum.
        let critical = |response: f64| {
            (response * power * power * coupling.response()).recip().min(LN_UNREACHABLE.exp())
        };
        Ok(Self { critical_alpha: response.map(critical), input, coupling, output })
    }

    /// The mean square of a coefficient.
    pub fn power(&self) -> f64 {
        self.input.moments.power()
    }

    /// What state evolution starts from.
    pub fn first_look(&self) -> Look {
        let moments = self.input.moments;
        let seed = self.critical_alpha.map_or(0.0, |_| SEED_OVERLAP * moments.variance);
        Look {
            mmse: moments.variance - seed,
            overlap: moments.mean.powi(2) + seed,
            information: 0.0,
        }
    }

    /// A precision, which is infinite once a noiseless channel has all but found the signal.
    pub fn resolved(&self, precision: f64) -> f64 {
        let is_exact = self.output.is_noiseless && precision * self.power() > 1e18;
        if is_exact { f64::INFINITY } else { precision }
    }

    /// The point at a precision, which may be zero or infinite.
    pub fn point(&self, precision: f64) -> Result<Point> {
        let look = self.input.look(precision)?;
        let link = self.coupling.link(precision, look)?;
        let gain = self.output.gain(link.overlap, link.variance)?;
        let is_silent = self.critical_alpha.is_some() && link.overlap == 0.0;
        let mut ln_alpha = if is_silent {
            f64::INFINITY
        } else {
            (precision / link.transfer).ln() - gain.fisher.ln()
        };
        // No ratio gives a leverage above the matrix's rank.
        if let Some(spectrum) = self.coupling.spectrum() {
            let excess = precision * look.mmse / spectrum.rank();
            if spectrum.rank() < 1.0 && look.mmse > 0.0 && excess > 1.0 {
                ln_alpha = ln_alpha.max((spectrum.alpha() * excess).ln());
            }
        }
        Ok(Point { precision, look, link, gain, ln_alpha: ln_alpha.clamp(-1e3, LN_UNREACHABLE) })
    }

    /// Runs a job of many integrals, inside the thread pool if they are shared among threads.
    pub fn run<T: Send>(&self, job: impl FnOnce() -> T + Send) -> T {
        if self.output.is_costly { rayon::scope(|_| job()) } else { job() }
    }
}

impl Point {
    /// The potential is `intercept + alpha * gain.ln_evidence`.
    pub fn intercept(&self) -> f64 {
        let Look { mmse, information, .. } = self.look;
        (if mmse > 0.0 { 0.5 * self.precision * mmse } else { 0.0 }) - information
            + self.link.potential
    }

    pub fn free_entropy(&self, alpha: f64) -> f64 {
        self.intercept() + alpha * self.gain.ln_evidence
    }
}
