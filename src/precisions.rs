//! The precisions of VAMP's messages, which the theory finds and Oracle VAMP takes.

use crate::Result;
use crate::error::positive;

/// In VAMP, the least ratio of the output message's variance to the input message's, relative to
/// the matrix's scale. At zero, the message to the rows would be 0 / 0.
pub(crate) const LEAST_RIDGE: f64 = 1e-10;

/// The precisions of VAMP's four messages, which Oracle VAMP holds fixed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Precisions {
    /// Of the message to the penalty's denoiser: the thesis's `Q_1x`, or `A_1`.
    pub to_input: f64,
    /// Of the message from it: `Q_2x`, or `A_2`.
    pub from_input: f64,
    /// Of the message to the loss's denoiser: `Q_1z`. The square loss does without.
    pub to_output: f64,
    /// Of the message from it: `Q_2z`. The square loss's is always 1.
    pub from_output: f64,
}

impl Precisions {
    pub(crate) fn check(&self) -> Result<()> {
        let all = [self.to_input, self.from_input, self.to_output, self.from_output];
        all.into_iter().try_for_each(|precision| positive("a fixed precision", precision).map(drop))
    }

    /// The share of an estimate's precision that its denoiser was given.
    pub(crate) fn input_share(&self) -> f64 {
        self.to_input / (self.to_input + self.from_input)
    }

    /// The share that the loss supplies.
    pub(crate) fn output_share(&self) -> f64 {
        self.from_output / (self.to_output + self.from_output)
    }
}
