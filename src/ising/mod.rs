//! Ising networks: sampling them, learning them from samples, and the error of doing so.
//!
//! A state of spins `s`, each -1 or +1, has the weight `exp(sum_{i<j} J_ij s_i s_j + sum_i h_i s_i)`.

mod cost;
mod learning;
mod network;
mod samples;
mod significance;

pub use cost::{PseudoLikelihood, Screening};
pub use learning::{Approach, Learned, Learner};
pub use network::{Edge, Network};
pub use samples::Samples;
pub use significance::{Control, Significance};
