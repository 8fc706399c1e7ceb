//! Channels that learn their parameters by expectation-maximisation.

use super::{Channel, Gaussian, Probit};
use crate::numeric::vector::{mean, squared_norm};
use crate::pointer::forward;
use crate::{Batch, Message};

/// A channel with parameters that a solver can learn as it goes: see
/// [`Problem::learning`](crate::solver::Problem::learning).
pub trait Learn: Channel {
    /// Takes one step towards the parameters that best explain the observations `y`, given what the
    /// other rows say of their `projections`. Data that are of no use should leave them as they are.
    fn learn(&mut self, y: &[f64], projections: Message<'_>);
}

forward!(Learn for [&mut T, Box<T>] {
    fn learn(self: &mut Self, y: &[f64], projections: Message<'_>);
});

/// The least variance of learned additive noise, relative to the observations' mean square.
const LEAST_NOISE: f64 = 1e-14;

/// MacKay's step for the variance of Gaussian noise on the projections, which balances the squared
/// scores with the curvatures. One more unit of misfit keeps it from settling at zero, as the
/// likelihood alone would often have it when there are more columns than rows.
fn improved_noise(channel: &impl Channel, noise: f64, y: &[f64], projections: Message<'_>) -> f64 {
    let [mut slopes, mut curvatures] = [(); 2].map(|()| vec![0.0; y.len()]);
    channel.scores(y, projections, Batch::new(&mut slopes, &mut curvatures));
    (noise * squared_norm(&slopes) + 1.0) / (-mean(&curvatures) * y.len() as f64)
}

/// Learns the noise's variance.
impl Learn for Gaussian {
    fn learn(&mut self, y: &[f64], projections: Message<'_>) {
        let floor = LEAST_NOISE * squared_norm(y) / y.len() as f64;
        let noise = improved_noise(self, self.variance, y, projections);
        *self = Self::new(if noise < floor { floor } else { noise }).unwrap_or(*self);
    }
}

/// Learns the noise's variance, which only a prior of a fixed scale determines.
impl Learn for Probit {
    fn learn(&mut self, y: &[f64], projections: Message<'_>) {
        *self = Self::new(improved_noise(self, self.variance(), y, projections)).unwrap_or(*self);
    }
}
