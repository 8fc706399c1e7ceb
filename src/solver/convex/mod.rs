//! Penalised estimation, which always ends with a certificate or a reason.
//!
//! The plan lists the methods to try, of which Newton's is always the last. The driver runs them in
//! rounds, and certifies what each round gives.

mod baseline;
mod certificate;
mod compression;
mod copies;
mod design;
mod driver;
mod group;
mod methods;
mod objective;
mod path;
mod penalties;
mod regulariser;
mod setting;
mod shapes;
mod smoothed;
mod solution;
mod start;
mod strengths;
mod tally;
mod task;
mod working_set;

pub(crate) use design::Design;
pub(crate) use methods::{Point, Quadratic};
pub use objective::Objective;
pub use path::PathPoint;
pub(crate) use regulariser::Regulariser;
use shapes::Shapes;
