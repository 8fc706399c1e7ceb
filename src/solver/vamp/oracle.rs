use crate::Result;
use crate::error::positive;

/// The precisions of VAMP's four messages, which Oracle VAMP holds fixed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Precisions {
    /// Of the message to the penalty's denoiser.
    pub to_input: f64,
    /// Of the message from it.
    pub from_input: f64,
    /// Of the message to the loss's denoiser. The square loss does without.
    pub to_output: f64,
    /// Of the message from it. The square loss's is always 1.
    pub from_output: f64,
}

impl Precisions {
    pub(in crate::solver) fn check(&self) -> Result<()> {
        let all = [self.to_input, self.from_input, self.to_output, self.from_output];
        all.into_iter().try_for_each(|precision| positive("a fixed precision", precision).map(drop))
    }

    /// The share of an estimate's precision that its denoiser was given.
    pub(super) fn input_share(&self) -> f64 {
        self.to_input / (self.to_input + self.from_input)
    }

    /// The share that the loss supplies.
    pub(super) fn output_share(&self) -> f64 {
        self.from_output / (self.to_output + self.from_output)
    }
}
