//! Ising networks: sampling them, learning them from samples, and the error of doing so.
//!
//! A state of spins `s`, each -1 or +1, has the weight `exp(sum_{i<j} J_ij s_i s_j + sum_i h_i s_i)`.

mod cost;
mod enumeration;
mod graph;
mod network;
mod sampler;
mod samples;
pub mod theory;

pub use cost::{PseudoLikelihood, Screening};
pub use enumeration::Enumeration;
pub use graph::{Graph, Signs};
pub use network::{Edge, Network};
pub use sampler::{Autocorrelations, Mixing, Sampler};
pub use samples::Samples;
