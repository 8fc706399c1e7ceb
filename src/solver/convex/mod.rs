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
mod minimisation;
mod newton;
mod objective;
mod pace;
mod passing;
mod path;
mod quadratic;
mod quasi_newton;
mod regulariser;
mod safeguard;
mod sample;
mod shrinker;
mod smoothed;
mod strategy;
mod tally;
mod task;
mod working_set;

pub(crate) use design::Design;
pub(crate) use group::Spike;

pub(super) use minimisation::Minimisation;
pub use objective::Objective;
pub(crate) use quadratic::{Point, Quadratic};
pub(crate) use regulariser::Regulariser;
pub(crate) use sample::looks_independent;
