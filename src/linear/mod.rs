//! The weighted Gaussian problem: linear algebra with `A^T W A + D`, for diagonal `W` and `D`.
//!
//! A [`System`] gives solves, the diagonal of the inverse, leverages and the log-determinant, at
//! any size. Its [`Form`] says how, and at what [`Cost`]. VAMP needs less, only solves and one
//! trace with `W = I` and a scalar `D`, which a [`LinearStep`] gives more cheaply.

mod basis;
mod cholesky;
mod flat;
mod form;
mod influence;
mod inverse;
mod iterative;
mod krylov;
mod reduction;
mod regression;
mod ridges;
mod sequence;
mod spectral;
mod spike;
mod squares;
mod step;
mod subset;
mod system;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use basis::Basis;
pub use form::{Cost, Form};
pub(crate) use influence::influences;
pub(crate) use krylov::conjugate_gradients;
pub use reduction::orthogonalise;
pub(crate) use regression::{Regression, Sites};
pub(crate) use ridges::{RidgeFit, Ridges};
pub(crate) use sequence::{Hessian, Sequence};
pub(crate) use spike::Spike;
pub(crate) use step::choose;
pub use step::{ConjugateGradients, Factorisation, LinearStep, Orthogonal};
pub(crate) use subset::SubsetGram;
pub use system::System;
pub(crate) use table::Table;
