//! The choice of method. It goes by shapes and operation counts, so runs repeat.

mod objective;
mod posterior;
mod sample;

pub(crate) use objective::*;
pub(crate) use posterior::*;
pub(crate) use sample::has_independent_columns;
