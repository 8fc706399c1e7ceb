//! The commands.

mod estimator;
mod fit;
mod flags;
mod ising;
mod predict;
mod rademacher;
mod simulate;
mod sweep;
mod theory;
mod thresholds;

use crate::failure::Failure;
use crate::files::Files;
use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Draw instances, solve them, and show theory beside the result
    Simulate(simulate::Simulate),
    /// Predict the errors of message passing, and of the best possible method
    Theory(theory::Theory),
    /// Find the phase transitions
    Thresholds(thresholds::Thresholds),
    /// Estimate the coefficients from your own matrix and observations
    Fit(fit::Fit),
    /// Predict for new rows, from a saved model
    Predict(predict::Predict),
    /// Sample Ising networks, and learn them from samples
    #[command(subcommand)]
    Ising(ising::Ising),
    /// Find how well a class of functions can fit random labels
    Rademacher(rademacher::Rademacher),
    /// Run a command over a grid, with a CSV row for each point
    Sweep(crate::sweep::SweepArgs),
}

impl Command {
    pub fn run(&self, seed: Option<u64>) -> Result<Report, Failure> {
        match self {
            Self::Simulate(command) => command.run(seed.unwrap_or(0)),
            Self::Theory(command) => command.run(),
            Self::Thresholds(command) => command.run(),
            Self::Fit(command) => command.run(seed.unwrap_or(0)),
            Self::Predict(command) => command.run(),
            Self::Ising(command) => command.run(seed.unwrap_or(0)),
            Self::Rademacher(command) => command.run(seed.unwrap_or(0)),
            Self::Sweep(arguments) => sweep::run(arguments, seed),
        }
    }

    /// Every file that it reads or writes.
    pub fn files(&self) -> Result<Files, Failure> {
        Ok(match self {
            Self::Simulate(command) => command.plot.files(),
            Self::Theory(command) => command.plot.files().reading(&command.matrix),
            Self::Thresholds(command) => command.plot.files(),
            Self::Fit(command) => command.files(),
            Self::Predict(command) => command.files(),
            Self::Ising(command) => command.files(),
            Self::Rademacher(command) => command.plot.files().reading(&command.matrix),
            Self::Sweep(arguments) => sweep::files(arguments)?,
        })
    }

    /// A generous estimate of the memory for what it draws, as against what it reads from files.
    fn drawn_bytes(&self) -> f64 {
        match self {
            Self::Simulate(command) => command.bytes(),
            Self::Ising(command) => command.drawn_bytes(),
            _ => 0.0,
        }
    }
}
