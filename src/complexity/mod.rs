//! Rademacher complexity: how well a class of functions can fit random labels.
//!
//! For classifiers it is `1 - 2 e / alpha`, where `e` is the least number of errors for each
//! weight: a ground-state energy. [`Perceptron`] computes that by the replica method, with any
//! number of steps of symmetry breaking (Abbara, 2020, chapter 5). [`bounds`] has the classical
//! results, and [`Empirical`] measures a matrix of your own.
//!
//! ```
//! use onsager::complexity::{Perceptron, Weights, bounds};
//!
//! let perceptron = Perceptron::new(Weights::Spherical);
//! assert!((perceptron.capacity()? - 2.0).abs() < 1e-9);
//!
//! let complexity = perceptron.ground_state(5.0, 2)?.complexity();
//! assert!(bounds::hebb(Weights::Spherical, 5.0)? < complexity && complexity < 0.783);
//! # Ok::<(), onsager::Error>(())
//! ```

pub mod bounds;
mod committee;
mod cost;
mod empirical;
mod equilibrium;
mod perceptron;
mod replica;

pub use committee::{Committee, Specialisation};
pub use cost::{Cost, Shortfall, Step};
pub use empirical::{Class, Empirical, Measurement};
pub use equilibrium::Equilibrium;
pub use perceptron::Perceptron;

/// The values that a perceptron's N weights may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    /// Any, with mean square 1.
    Spherical,
    /// -1 and +1.
    Binary,
}
