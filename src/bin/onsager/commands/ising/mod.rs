//! `onsager ising`.

mod cost;
mod fit;
mod flags;
mod learner;
mod network_file;
mod sample;
mod simulate;
mod spins;
mod theory;

use crate::failure::Failure;
use crate::files::Files;
use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Ising {
    /// Draw independent states of a random or saved network
    Sample(sample::Sample),
    /// Learn a network from your samples, and test its edges
    Fit(fit::Fit),
    /// Draw networks, sample and learn them, and show theory beside the result
    Simulate(simulate::Simulate),
    /// Predict the error of learning a large network with no penalty
    Theory(theory::Theory),
}

impl Ising {
    pub fn run(&self, seed: u64) -> Result<Report, Failure> {
        match self {
            Self::Sample(command) => command.run(seed),
            Self::Fit(command) => command.run(seed),
            Self::Simulate(command) => command.run(seed),
            Self::Theory(command) => command.run(),
        }
    }

    pub fn files(&self) -> Files {
        match self {
            Self::Sample(command) => command.files(),
            Self::Fit(command) => command.files(),
            Self::Simulate(command) => command.plot.files(),
            Self::Theory(command) => command.plot.files(),
        }
    }

    pub fn drawn_bytes(&self) -> f64 {
        match self {
            Self::Sample(command) => command.bytes(),
            Self::Simulate(command) => command.bytes(),
            Self::Fit(_) | Self::Theory(_) => 0.0,
        }
    }
}
