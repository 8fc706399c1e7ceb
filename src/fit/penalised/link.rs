//! From the projections of a penalised estimate to predicted observations.

use crate::channel::Channel;
use crate::debug::debug_fields;
use crate::error::require;
use crate::numeric::vector::scaled;
use crate::solver::Beliefs;
use crate::{Moments, Result};

/// A channel needs a positive variance, even for a projection that is certain.
const LEAST_VARIANCE: f64 = 1e-200;

/// How a projection becomes an observation: it is multiplied by a gain, and enters a channel.
///
/// A loss such as the hinge gives no probabilities. The logistic channel does, at the
/// [gain](super::LeaveOneOut::log_odds_gain) that suits the rows left out.
///
/// ```
/// use onsager::fit::{LeaveOneOut, Link, Predictor};
/// use onsager::solver::{Objective, Solver};
/// use onsager::{Model, channel, ensemble::Iid, experiment::Instance, operator::Shape, prior};
/// use onsager::{loss::Hinge, penalty::ElasticNet};
///
/// let teacher = Model::new(&prior::Gaussian::STANDARD, &channel::Probit::SIGN);
/// let data = Instance::draw(teacher, &Iid::Gaussian, Shape::new(200, 20), 0)?;
/// let ridge = ElasticNet::ridge(1.0)?;
/// let objective = Objective::new(&*data.matrix, &data.observations, &Hinge, &ridge)?;
/// let solution = Solver::new().minimise(&objective)?;
///
/// let left_out = LeaveOneOut::of(&objective, &solution)?;
/// let link = Link::new(&channel::Logistic, left_out.log_odds_gain(&objective)?)?;
/// assert!(left_out.test_error(&objective, link)?.error_rate.unwrap() < 0.2);
///
/// let predictor = Predictor::certain(solution.estimate, solution.intercept);
/// let labels = link.predict(&predictor.project(&*data.matrix)?)?;
/// println!("the first row is +1 with probability {}", 0.5 + 0.5 * labels[0].mean);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub(super) channel: &'a dyn Channel,
    gain: f64,
}

debug_fields!(Link<'_> { gain });

impl<'a> Link<'a> {
    /// The link that gives the `channel` each projection times the `gain`.
    pub fn new(channel: &'a dyn Channel, gain: f64) -> Result<Self> {
        Ok(Self { channel, gain: require("the gain", gain, gain.is_finite(), "finite")? })
    }

    /// The mean and variance of the observation that each of the `projections` would give.
    pub fn predict(&self, projections: &Beliefs) -> Result<Vec<Moments>> {
        self.inputs(&projections.mean, &projections.variance).predict(self.channel)
    }

    /// What enters the channel.
    pub(super) fn inputs(&self, mean: &[f64], variance: &[f64]) -> Beliefs {
        let widen = |variance: &f64| (variance * self.gain * self.gain).max(LEAST_VARIANCE);
        Beliefs { mean: scaled(mean, self.gain), variance: variance.iter().map(widen).collect() }
    }
}
