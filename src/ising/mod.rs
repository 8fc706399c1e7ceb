//! Ising networks: sampling them, learning them from samples, and the error of doing so.
//!
//! A state of spins `s`, each -1 or +1, has the weight `exp(sum_{i<j} J_ij s_i s_j + sum_i h_i s_i)`.

mod autocorrelation;
mod belief;
mod bethe;
mod comparison;
mod cost;
mod enumeration;
mod exact_test;
mod factor_graph;
mod graph;
mod learning;
mod network;
mod order;
mod reproduction;
mod sampler;
mod samples;
mod series;
mod significance;
mod spin_glass;
pub mod theory;
mod trial;

pub use belief::{BeliefPropagation, Beliefs};
pub use comparison::{Comparison, Recovery, SpinComparison};
pub use cost::{PseudoLikelihood, Screening};
pub use enumeration::Enumeration;
pub use factor_graph::FactorGraph;
pub use graph::{Graph, Signs};
pub use learning::{Approach, Duplicate, Learned, Learner};
pub use network::{Edge, Network};
pub use order::RowOrder;
pub use reproduction::Reproduction;
pub use sampler::{Autocorrelations, Mixing, Sampler};
pub use samples::Samples;
pub use significance::{Control, Significance};
pub use spin_glass::SpinGlass;
pub use trial::Trial;

/// Every pair of so many spins, in order.
fn pairs(size: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..size).flat_map(move |first| (first + 1..size).map(move |second| [first, second]))
}
