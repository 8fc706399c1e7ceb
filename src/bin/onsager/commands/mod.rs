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
use crate::report::Report;
use flags::PlotFlag;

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

    /// Whether it writes any file but a plot.
    fn writes_file(&self) -> bool {
        match self {
            Self::Fit(command) => command.out.is_some() || command.coefficients.is_some(),
            Self::Predict(command) => command.out.is_some(),
            Self::Ising(command) => command.writes_file(),
            Self::Sweep(_) => true,
            Self::Simulate(_) | Self::Theory(_) | Self::Thresholds(_) | Self::Rademacher(_) => {
                false
            }
        }
    }

    fn draws_plot(&self) -> bool {
        let PlotFlag { plot } = match self {
            Self::Simulate(command) => &command.plot,
            Self::Theory(command) => &command.plot,
            Self::Thresholds(command) => &command.plot,
            Self::Fit(command) => &command.plot,
            Self::Predict(command) => &command.plot,
            Self::Ising(command) => command.plot(),
            Self::Rademacher(command) => &command.plot,
            Self::Sweep(arguments) => return arguments.plot.is_some(),
        };
        plot.is_some()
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
