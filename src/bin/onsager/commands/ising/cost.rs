//! The flag that chooses the cost of learning.

use std::fmt;

use clap::ValueEnum;
use onsager::ising::{PseudoLikelihood, Screening};
use onsager::loss::Loss;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum CostName {
    /// The mean of ln(1 + exp(-2 s z)), for a spin s in the field z of the others
    PseudoLikelihood,
    /// The mean of exp(-s z)
    Screening,
    /// The logarithm of that mean, which differs from it only beside a penalty
    LogScreening,
}

#[derive(clap::Args)]
pub struct CostFlag {
    /// What the estimate of each spin's couplings minimises
    #[arg(long, default_value = "pseudo-likelihood", ignore_case = true)]
    cost: CostName,
}

impl CostFlag {
    /// The cost of one sample.
    pub fn loss(&self) -> &'static dyn Loss {
        match self.cost {
            CostName::PseudoLikelihood => &PseudoLikelihood,
            CostName::Screening | CostName::LogScreening => &Screening,
        }
    }

    /// Whether the logarithm of the mean cost is minimised.
    pub fn is_logarithmic(&self) -> bool {
        self.cost == CostName::LogScreening
    }
}

impl fmt::Display for CostFlag {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cost.to_possible_value().map_or(Ok(()), |name| formatter.write_str(name.get_name()))
    }
}
