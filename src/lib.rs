//! High-dimensional inference by approximate message passing, with its replica theory.
//!
//! Given a matrix `A` and observations `y` of `A x`, the [`solver`] recovers the hidden vector `x`,
//! and the [`theory`] says how well it, or any method, can do. Describe a [`Model`] once, as a
//! [`prior`] and a [`channel`], and both follow from it, as does the [`experiment`] that compares them.
//!
//! ```
//! use onsager::experiment::Experiment;
//! use onsager::theory::Bayes;
//! use onsager::{Model, channel, prior};
//!
//! let (prior, channel) = (prior::GaussBernoulli::new(0.2)?, channel::Gaussian::NOISELESS);
//! let model = Model::new(&prior, &channel);
//!
//! let threshold = Bayes::new(model)?.thresholds()?.algorithmic.unwrap();
//! let outcome = Experiment::new(model, 1000, 1.5 * threshold)?.run()?;
//! assert!(outcome.mse().mean < 1e-16);
//! # Ok::<(), onsager::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Fit your own data, with nothing to tune | [`fit::Estimator`] |
//! | Solve under a known model | [`solver::Problem::bayesian`] |
//! | Minimise a loss plus a penalty | [`solver::Objective`] |
//! | Solve with `A^T W A + D`, or find its leverages | [`linear::System`] |
//! | Predict errors and phase transitions | [`theory::Bayes`], [`theory::Penalised`] |
//! | Learn an Ising network | [`ising::Learner`] |
//! | Find a Rademacher complexity | [`complexity::Perceptron`], [`complexity::Empirical`] |
//! | Check a prior, channel, loss, penalty or operator of your own | [`conformance`] |
//!
//! The default feature `cli` builds the program, and turns on `plot`, which draws SVG charts.
//! Everything else works with `default-features = false`.

mod beliefs;
pub mod channel;
pub mod complexity;
pub mod conformance;
mod debug;
pub mod denoiser;
pub mod ensemble;
mod error;
pub mod experiment;
pub mod fit;
pub mod ising;
mod linalg;
pub mod linear;
pub mod loss;
mod memory;
mod model;
mod non_convex;
mod numeric;
pub mod operator;
pub mod penalty;
#[cfg(feature = "plot")]
pub mod plot;
mod pointer;
mod precisions;
pub mod prior;
pub mod random;
mod sampler;
pub mod solver;
pub mod theory;

pub use error::{Error, Result};
pub use memory::require_room;
pub use model::{DynModel, Model};
pub use numeric::convex::{Derivatives, Proximal};
pub use numeric::convexity::Convexity;
pub use numeric::{Batch, Message, Moments, Points, Variance};
pub use pointer::Lent;
pub use precisions::Precisions;
// Samplers are written against these versions.
pub use {rand, rand_distr};
// `operator::World` takes a universe of this version.
#[cfg(feature = "mpi")]
pub use mpi;

/// Compiles and runs the manual's examples with the tests.
#[cfg(doctest)]
#[doc = concat!(
    include_str!("../README.md"),
    include_str!("../docs/choosing.md"),
    include_str!("../docs/extending.md"),
    include_str!("../docs/fitting.md"),
    include_str!("../docs/penalised.md"),
    include_str!("../docs/solvers.md"),
    include_str!("../docs/ising.md"),
    include_str!("../docs/ising-theory.md"),
    include_str!("../docs/complexity.md"),
    include_str!("../docs/papers.md"),
)]
struct Manual;
