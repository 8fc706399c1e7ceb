//! `onsager ising`.

mod cost;
mod flags;
mod network_file;
mod sample;
mod theory;

use super::flags::PlotFlag;
use crate::failure::Failure;
use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Ising {
    /// Draw independent states of a random or saved network
    Sample(sample::Sample),
    /// Predict the error of learning a large network with no penalty
    Theory(theory::Theory),
}

impl Ising {
    pub fn run(&self, seed: u64) -> Result<Report, Failure> {
        match self {
            Self::Sample(command) => command.run(seed),
            Self::Theory(command) => command.run(),
        }
    }

    /// Whether it writes any file but a plot.
    pub fn writes_file(&self) -> bool {
        match self {
            Self::Sample(command) => command.out.is_some() || command.network.is_some(),
            Self::Theory(_) => false,
        }
    }

    pub fn plot(&self) -> &PlotFlag {
        match self {
            Self::Sample(_) => &PlotFlag { plot: None },
            Self::Theory(command) => &command.plot,
        }
    }
}
