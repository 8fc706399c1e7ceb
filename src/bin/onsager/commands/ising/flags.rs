//! Flags that the Ising commands share.

use onsager::Error;
use onsager::ising::{Graph, Network, Signs};

use crate::failure::Failure;
use crate::parts::{GRAPHS, Part};

/// A law of networks, of any size.
#[derive(clap::Args)]
pub struct GraphFlags {
    #[arg(long, value_name = "PART", default_value = "regular:degree=3", value_parser = |text: &str| GRAPHS.parse(text), help = GRAPHS.help("Which spins are coupled"))]
    pub graph: Part<Graph>,

    /// The strength of each coupling; on the complete graph they are Gaussian, of variance K^2 / N
    #[arg(long, value_name = "K", default_value_t = 0.4, allow_negative_numbers = true)]
    pub coupling: f64,

    /// The signs of the couplings, unless the graph is complete
    #[arg(long, default_value = "random", ignore_case = true)]
    signs: SignsName,
}

impl GraphFlags {
    pub fn signs(&self) -> Signs {
        match self.signs {
            SignsName::Random => Signs::Random,
            SignsName::Positive => Signs::Positive,
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SignsName {
    /// K or -K, with equal chances
    Random,
    /// All K
    Positive,
}

/// All that is needed to draw a network.
#[derive(clap::Args)]
pub struct TeacherFlags {
    #[command(flatten)]
    pub law: GraphFlags,

    /// The field on every spin
    #[arg(long, value_name = "H", default_value_t = 0.0, allow_negative_numbers = true)]
    pub field: f64,

    /// Spins
    #[arg(long, default_value_t = 100, allow_negative_numbers = true)]
    pub n: usize,
}

impl TeacherFlags {
    /// The arguments, for a flag that replaces them.
    pub const NAMES: [&str; 5] = ["graph", "coupling", "signs", "field", "n"];

    pub fn draw(&self, seed: u64) -> Result<Network, Failure> {
        let GraphFlags { graph, coupling, .. } = &self.law;
        Ok(graph.build()?.draw(self.n, *coupling, self.law.signs(), self.field, seed)?)
    }

    pub fn description(&self) -> String {
        format!("graph {}, coupling {}, field {}", self.law.graph, self.law.coupling, self.field)
    }
}

/// The number of samples that gives `alpha` for each of `size` spins.
pub fn sample_count(alpha: f64, size: usize) -> onsager::Result<usize> {
    let count = (alpha * size as f64).round();
    if count >= 1.0 && count.is_finite() {
        return Ok(count as usize);
    }
    let requirement = "finite, and large enough to give one sample";
    Err(Error::Parameter { name: "alpha", value: alpha, requirement })
}
