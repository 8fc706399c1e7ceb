//! What can be said of a penalised estimate: its test error, its best strength, and intervals.

mod corners;
mod curvature;
mod debias;
mod leave_one_out;
mod link;
mod neighbours;
mod release;
mod tuning;

pub use debias::{Debiased, debias};
pub use leave_one_out::LeaveOneOut;
pub use link::Link;
pub use tuning::{Tuned, TuningPoint, tune};
