use rayon::prelude::*;

use super::{Ensemble, Iid, Scope, Spectrum};
use crate::linalg::product::multiply;
use crate::numeric::normal::density;
use crate::numeric::quadrature::{Tolerance, integrate_pointwise};
use crate::numeric::vector::squared_norm;
use crate::operator::{Dense, Operator, Order, Shape};
use crate::random::derive_seed;
use crate::{Points, Result};

/// The output of a random layer, `f(W X / sqrt(N))`, scaled to entries of mean square 1/N.
///
/// `W` (M x N) and `X` (N x N) have independent standard normal entries, and the variant names `f`.
///
/// ```
/// use onsager::ensemble::{Ensemble, RandomFeatures};
/// use onsager::operator::Shape;
///
/// let mut column = [0.0; 3];
/// RandomFeatures::Sign.draw(Shape::new(3, 4), 0)?.apply(&[1.0, 0.0, 0.0, 0.0], &mut column);
/// assert_eq!(column.map(f64::abs), [0.5; 3]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RandomFeatures {
    /// `max(z, 0)`. The entries have a positive mean, which makes one singular value large.
    Relu,
    /// The sign of `z`.
    Sign,
    /// `tanh(z)`.
    Tanh,
}

impl RandomFeatures {
    fn activate(self, z: f64) -> f64 {
        match self {
            Self::Relu => z.max(0.0),
            Self::Sign => z.signum(),
            Self::Tanh => z.tanh(),
        }
    }
}

impl Ensemble for RandomFeatures {
    /// The activation acts as its linear part plus independent noise (Pennington and Worah, 2017).
    fn spectrum(&self, alpha: f64) -> Result<Spectrum> {
        let [mean, slope, power] =
            integrate_pointwise(&Points::around(0.0, 1.0), Tolerance::new([0.0; 3]), |z| {
                let feature = self.activate(z);
                Ok([1.0, z, feature]
                    .map(|factor| factor * feature * density(z, 1.0).weight.ln().exp()))
            })?;
        let spectrum = Spectrum::sampled(
            alpha,
            slope * slope / power,
            1.0 - (mean * mean + slope * slope) / power,
        )?;
        // ReLU's mean adds one huge eigenvalue, which shifts every projection.
        Ok(spectrum.limited_to(if *self == Self::Relu {
            Scope::GaussianChannel
        } else {
            Scope::AnyModel
        }))
    }

    /// `X` is N x N, however few the rows are.
    fn bytes(&self, shape: Shape) -> f64 {
        8.0 * (shape.rows as f64 + shape.columns as f64) * shape.columns as f64
    }

    fn draw(&self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>> {
        let Shape { rows, columns } = shape.non_empty()?;
        let (m, n) = (rows as f64, columns as f64);
        shape.with_room_for::<f64>((2.0 * m + n) * n)?;
        let factor = |part, rows| {
            Iid::Gaussian.draw_dense(Shape::new(rows, columns), derive_seed(seed, part))
        };
        let (weights, data) = (factor(0, rows)?, factor(1, columns)?);
        let mut entries = vec![0.0; rows * columns];
        multiply(rows, columns, columns, weights.entries(), data.entries(), &mut entries);
        // Both factors were drawn with variance 1/N, and so their product has it too.
        let gain = n.sqrt();
        entries.par_iter_mut().for_each(|entry| *entry = self.activate(gain * *entry));
        // A tiny ReLU matrix can be all zeros.
        let size = (squared_norm(&entries) / m).sqrt().max(f64::MIN_POSITIVE);
        entries.iter_mut().for_each(|entry| *entry /= size);
        Ok(Box::new(Dense::new(entries, shape, Order::RowMajor)?))
    }
}
