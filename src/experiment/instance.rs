use std::f64::consts::FRAC_PI_2;

use crate::channel::Channel;
use crate::debug::debug_fields;
use crate::ensemble::Ensemble;
use crate::numeric::vector::{dot, squared_norm, sum_over};
use crate::operator::{Operator, Shape, Side, products};
use crate::prior::Prior;
use crate::random::{derive_seed, stream};
use crate::{Model, Result};

/// One problem drawn from a teacher, with its hidden signal.
pub struct Instance {
    /// The matrix `A`.
    pub matrix: Box<dyn Operator>,
    /// The hidden vector `x`.
    pub signal: Vec<f64>,
    /// The observations `y`.
    pub observations: Vec<f64>,
    pub(super) is_sign_symmetric: bool,
}

debug_fields!(Instance { signal, observations });

impl Instance {
    /// Draws a matrix, a signal and observations. A seed gives the same on any number of threads.
    pub fn draw(
        teacher: Model<impl Prior, impl Channel>,
        ensemble: &dyn Ensemble,
        shape: Shape,
        seed: u64,
    ) -> Result<Self> {
        Ok(Self::on_matrix(teacher, ensemble.draw(shape, derive_seed(seed, 0))?, seed))
    }

    /// Draws a signal and observations for a given matrix.
    pub fn on_matrix(
        teacher: Model<impl Prior, impl Channel>,
        matrix: Box<dyn Operator>,
        seed: u64,
    ) -> Self {
        let mut rng = stream(seed, 1);
        let signal: Vec<f64> =
            (0..matrix.shape().columns).map(|_| teacher.prior.sample(&mut rng)).collect();
        let mut observations = products(&*matrix, Side::Rows, &signal);
        observations.iter_mut().for_each(|z| *z = teacher.channel.sample(*z, &mut rng));
        Self { matrix, signal, observations, is_sign_symmetric: teacher.is_sign_symmetric() }
    }

    /// The mean squared error of an estimate, up to a global sign if the teacher cannot tell.
    ///
    /// # Panics
    ///
    /// If the estimate is not as long as the signal.
    pub fn mse(&self, estimate: &[f64]) -> f64 {
        let count = self.matching_length(estimate);
        let error = |sign: f64| {
            sum_over(count, |at| (sign * estimate[at] - self.signal[at]).powi(2)) / count as f64
        };
        if self.is_sign_symmetric { error(1.0).min(error(-1.0)) } else { error(1.0) }
    }

    /// The angle in radians from an estimate to the signal, up to a sign as in [`mse`](Self::mse).
    /// It is a right angle if either is zero.
    ///
    /// # Panics
    ///
    /// If the estimate is not as long as the signal.
    pub fn angle(&self, estimate: &[f64]) -> f64 {
        let (count, power) = (self.matching_length(estimate), squared_norm(&self.signal));
        let gain = dot(estimate, &self.signal) / power;
        if gain == 0.0 || power == 0.0 {
            return FRAC_PI_2;
        }
        // An arc cosine would lose every digit of a small angle.
        let across = sum_over(count, |at| (estimate[at] - gain * self.signal[at]).powi(2));
        (across / power).sqrt().atan2(if self.is_sign_symmetric { gain.abs() } else { gain })
    }

    fn matching_length(&self, estimate: &[f64]) -> usize {
        assert_eq!(estimate.len(), self.signal.len(), "the estimate does not match the signal");
        estimate.len()
    }
}
