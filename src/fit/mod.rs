//! Estimates from a user's data, with what can honestly be said of their errors.

mod assessment;
mod blurred;
mod checks;
mod distinct;
mod estimator;
mod fitted;
mod given;
mod job;
mod learned;
mod passing;
mod penalised;
mod posterior;
mod predictor;
mod rounds;
mod rows;
mod sampling;
mod scaled;
mod screening;
mod sites;
mod standardised;
mod target;
mod test_error;
mod uncertainty;

pub use assessment::Assessment;
pub use estimator::Estimator;
pub use fitted::Fit;
pub use learned::{LearnedChannel, LearnedPrior, OutlierNoise};
pub use penalised::{
    Debiased, LeaveOneOut, Link, Tuned, TuningPoint, debias, tune, tune_among, validate,
};
pub use predictor::{Covariance, Predictor};
pub use test_error::TestError;
pub use uncertainty::{Uncertainty, Withheld};
