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

pub use sweep::is_sweeping;

use crate::failure::Failure;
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
            Self::Fit(command) => command.run(),
            Self::Predict(command) => command.run(),
            Self::Ising(command) => command.run(seed.unwrap_or(0)),
            Self::Rademacher(command) => command.run(seed.unwrap_or(0)),
            Self::Sweep(arguments) => sweep::run(arguments, seed),
        }
    }
}
