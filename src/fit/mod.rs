//! Estimates from a user's data, with what can honestly be said of their errors.

mod assessment;
mod calibration;
mod checks;
mod cost;
mod engines;
mod estimator;
mod fitted;
mod flexible;

mod intercept;
mod learned;
mod left_out;
mod parts;
mod penalised;
mod predictor;
mod saturation;
mod scaled;
mod stages;
mod standardised;
mod target;
mod test_error;
mod uncertainty;
mod uneven_noise;

pub use assessment::Assessment;
pub use checks::Withheld;
pub use estimator::Estimator;
pub use fitted::Fit;
pub use learned::{LearnedChannel, LearnedPrior};
pub use penalised::{Debiased, LeaveOneOut, Tuned, TuningPoint, debias, tune};
pub use predictor::{Covariance, Predictor};
pub use test_error::TestError;
pub use uncertainty::Uncertainty;
