//! The errors of message passing, and of the best possible method, in the limit of a large matrix.
//!
//! [`Bayes`] is the replica theory of Barbier, Krzakala, Macris, Miolane and Zdeborova (2019), for
//! any prior and channel and a matrix of independent entries with variance 1/N, and its extension
//! to rotationally invariant matrices (Abbara, 2020, chapter 2). [`Mismatched`]
//! follows a student whose model is not the teacher's, and [`Penalised`] one who minimises a
//! convex loss and penalty (chapters 3 and 4).
//!
//! ```
//! use onsager::theory::{Bayes, Phase};
//! use onsager::{Model, channel::Probit, prior::Rademacher};
//!
//! let perceptron = Bayes::new(Model::new(&Rademacher::FAIR, &Probit::SIGN))?;
//! assert!((perceptron.thresholds()?.algorithmic.unwrap() - 1.493).abs() < 1e-3);
//! assert_eq!(perceptron.at(1.4)?.phase, Phase::Hard);
//! # Ok::<(), onsager::Error>(())
//! ```

mod asymptotics;
mod bayes;
mod chain;
mod contraction;
mod coupling;
mod curve;
mod donoho_tanner;
mod effort;
mod errors;
mod evolution;
pub(crate) mod input;
mod mismatched;
pub(crate) mod output;
mod penalised;
mod scalar;
mod self_consistent;
mod spectra;
mod thresholds;

pub use asymptotics::{Asymptotics, FixedPoint, Phase};
pub use bayes::Bayes;
pub use chain::SpatialCoupling;
pub use contraction::{Contraction, Curvature, contracting_ridge};
pub use donoho_tanner::{Signs, donoho_tanner};
pub use errors::Errors;
pub use evolution::StateEvolution;
pub use mismatched::{Mismatched, MismatchedPoint};
pub use penalised::{Penalised, PenalisedPoint};
pub(crate) use spectra::Spectra;
pub use thresholds::Thresholds;

/// Accepts a number of observations for each unknown.
fn check_alpha(alpha: f64) -> crate::Result<f64> {
    crate::error::require(
        "alpha",
        alpha,
        (1e-12..=1e12).contains(&alpha),
        "positive (from 1e-12 to 1e12)",
    )
}
