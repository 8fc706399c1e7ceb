//! The two scalar problems that the replica theory reduces a model to.

use super::input::{Input, Look};
use super::output::{Gain, Output};
use crate::{Model, Result};

#[derive(Clone)]
pub(super) struct Scalar<'a> {
    pub input: Input<'a>,
    pub output: Output<'a>,
    /// The ratio `alpha_c` at which knowing nothing stops being a stable fixed point, if it is one.
    pub critical_alpha: Option<f64>,
}

/// Both problems at one precision `r`, which is a fixed point at exactly one ratio.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub precision: f64,
    pub look: Look,
    pub gain: Gain,
}

impl<'a> Scalar<'a> {
    pub fn new(model: Model<'a>) -> Result<Self> {
        let input = Input::new(model.prior)?;
        let power = input.moments.power();
        let output = Output::new(model, power);
        let is_centred = input.moments.mean.powi(2) <= 1e-24 * power;
        let response = if is_centred { output.symmetric_response()? } else { None };
        // Equation 11 of Barbier et al.
        Ok(Self {
            critical_alpha: response.map(|response| 1.0 / (response * power * power)),
            input,
            output,
        })
    }

    pub fn power(&self) -> f64 {
        self.output.power
    }

    /// The point at a precision, which may be zero or infinite.
    pub fn point(&self, precision: f64) -> Result<Point> {
        let look = self.input.look(precision)?;
        Ok(Point { precision, look, gain: self.output.gain(look.overlap, look.mmse)? })
    }

    /// Runs a job of many integrals, inside the thread pool if they are shared among threads.
    pub fn run<T: Send>(&self, job: impl FnOnce() -> T + Send) -> T {
        if self.output.is_costly { rayon::scope(|_| job()) } else { job() }
    }
}

impl Point {
    /// The logarithm of the ratio at which this is a fixed point, kept finite.
    pub fn ln_alpha(&self) -> f64 {
        (self.precision.ln() - self.gain.fisher.ln()).clamp(-1e3, 1e3)
    }

    /// The potential is `intercept + alpha * gain.ln_evidence`.
    pub fn intercept(&self) -> f64 {
        let Look { mmse, information, .. } = self.look;
        (if mmse > 0.0 { 0.5 * self.precision * mmse } else { 0.0 }) - information
    }

    pub fn free_entropy(&self, alpha: f64) -> f64 {
        self.intercept() + alpha * self.gain.ln_evidence
    }
}
