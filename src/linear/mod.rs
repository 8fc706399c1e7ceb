//! The weighted Gaussian problem.

mod basis;

pub(crate) use basis::Basis;
