use super::rows::Scores;
use super::target::gives_labels;
use crate::Result;
use crate::channel::Channel;
use crate::numeric::normal;
use crate::numeric::vector::sum_over;
use crate::solver::Beliefs;

/// The error to expect on a new row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct TestError {
    /// The mean squared error of the predicted observation.
    pub mse: f64,
    /// For labels, the mean of minus the natural logarithm of the right one's probability.
    pub log_loss: Option<f64>,
    /// For labels, how often the likelier one is wrong.
    pub error_rate: Option<f64>,
}

impl TestError {
    /// The error that these beliefs about the projections make on the `observations`.
    pub fn of(projections: &Beliefs, observations: &[f64], channel: &dyn Channel) -> Result<Self> {
        Self::weighted(projections, observations, None, channel, 0.0)
    }

    /// The same, with each row counted by its weight, if there are weights. A label counts as
    /// wrong by the chance of that, were its log-odds moved by noise whose deviation is `blur`.
    pub(super) fn weighted(
        projections: &Beliefs,
        observations: &[f64],
        weights: Option<&[f64]>,
        channel: &dyn Channel,
        blur: f64,
    ) -> Result<Self> {
        let count = observations.len();
        crate::error::same_length("observations", count, projections.mean.len(), "projections")?;
        crate::error::same_length(
            "weights",
            weights.map_or(count, <[f64]>::len),
            count,
            "observations",
        )?;
        let weight = |at: usize| weights.map_or(1.0, |weights| weights[at]);
        let average = |term: &dyn Fn(usize) -> f64| {
            sum_over(count, |at| weight(at) * term(at)) / sum_over(count, weight)
        };
        if !gives_labels(channel) {
            let guesses = projections.predict(channel)?;
            let mse = average(&|at| (observations[at] - guesses[at].mean).powi(2));
            return Ok(Self { mse, log_loss: None, error_rate: None });
        }
        let each = Scores::new(channel, observations, projections).ln_evidence;
        let wrong = |at: usize| match blur {
            0.0 => f64::from(each[at] < -std::f64::consts::LN_2),
            _ => normal::tail(
                ((each[at] - (-each[at].exp_m1()).abs().ln()) / blur).clamp(-40.0, 40.0),
            ),
        };
        Ok(Self {
            mse: average(&|at| 4.0 * each[at].exp_m1().powi(2)),
            log_loss: Some(average(&|at| -each[at])),
            error_rate: Some(average(&wrong)),
        })
    }
}
