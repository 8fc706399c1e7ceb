//! Penalised estimation, which always ends with a certificate or a reason.
//!
//! Message passing, or coordinate descent on a few columns, goes first where it is quick. Where it
//! is not, or falls short, Newton's method takes over.

mod baseline;
mod certificate;
mod descent;
mod design;
mod dual;
mod group;
mod hessian;
mod newton;
mod objective;
mod pace;
mod passing;
mod path;
mod quadratic;
mod regulariser;
mod sample;
mod session;
mod shrinker;
mod smoothed;
mod strategy;
mod task;
mod working_set;

pub(crate) use design::Design;
pub(crate) use group::Spike;
pub(crate) use hessian::extend_gram;
pub use objective::Objective;
pub(crate) use quadratic::{Point, Quadratic};
pub(crate) use regulariser::Regulariser;
pub(crate) use sample::looks_independent;
pub(super) use session::with_session;
