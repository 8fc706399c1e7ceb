//! The choice of method. It goes by shapes and operation counts, so runs repeat.

mod objective;
mod posterior;
mod sample;

pub(crate) use objective::*;
pub(crate) use posterior::*;
pub(crate) use sample::has_independent_columns;

use crate::linear::Form;
use crate::operator::Shape;

/// The operations in the Gram matrix of the shorter side, `M N min(M, N)`.
fn gram_cost(shape: Shape) -> f64 {
    Form::Cholesky.cost(shape).setup
}
