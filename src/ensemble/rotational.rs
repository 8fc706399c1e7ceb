use std::fmt;
use std::sync::Arc;

use rand::RngExt;
use rand_distr::Open01;

use super::spectrum::{check_condition, check_uniform};
use super::{Ensemble, Iid, Spectrum};
use crate::Result;
use crate::error::non_negative;
use crate::linalg::orthonormal::orthonormalise_rows;
use crate::linalg::product::multiply;
use crate::numeric::vector::{common_size, rescale, scaled, squared_norm};
use crate::operator::{Dense, Operator, Order, Shape};
use crate::random::{derive_seed, stream};

/// Rotationally invariant matrices `U diag(s) V^T`, with independent Haar `U` and `V`, and
/// `min(M, N)` singular values `s` from a given law.
///
/// ```
/// use onsager::ensemble::{Ensemble, Quantiles, Rotational};
/// use onsager::operator::Shape;
///
/// let shape = Shape::new(20, 50);
/// assert_eq!(Rotational::ROW_ORTHOGONAL.draw(shape, 0)?.common_singular_value(), Some(1.0));
///
/// let exponential = Rotational::from_quantiles(|level| -(1.0 - level).ln(), Quantiles::Even);
/// assert_eq!(exponential.draw(shape, 0)?.shape(), shape);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rotational {
    law: Law,
}

#[derive(Clone, Debug)]
enum Law {
    Uniform { lower: f64, upper: f64 },
    Geometric { condition: f64 },
    Custom { quantile: Quantile, quantiles: Quantiles },
}

#[derive(Clone)]
struct Quantile(Arc<dyn Fn(f64) -> f64 + Send + Sync>);

impl fmt::Debug for Quantile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Quantile").finish_non_exhaustive()
    }
}

/// Where a law of singular values is sampled. Neither choice reaches 0 or 1, so a law may be
/// unbounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantiles {
    /// At independent uniform levels, which gives independent singular values.
    Random,
    /// At the middles of equal parts of `[0, 1]`, so that every draw has the same singular values.
    Even,
}

impl Quantiles {
    fn levels(self, count: usize, seed: u64) -> impl Iterator<Item = f64> {
        let mut rng = stream(seed, 0);
        (0..count).map(move |index| match self {
            Self::Random => rng.sample(Open01),
            Self::Even => (index as f64 + 0.5) / count as f64,
        })
    }
}

impl Rotational {
    /// Every singular value is 1: the rows are orthonormal, or the columns if M exceeds N.
    pub const ROW_ORTHOGONAL: Self = Self { law: Law::Uniform { lower: 1.0, upper: 1.0 } };

    /// Independent singular values, uniform from `lower` to `upper`.
    pub fn uniform(lower: f64, upper: f64) -> Result<Self> {
        check_uniform(lower, upper)?;
        Ok(Self { law: Law::Uniform { lower, upper } })
    }

    /// Singular values in geometric progression with mean square 1, of which the greatest is
    /// `condition` times the least.
    pub fn geometric(condition: f64) -> Result<Self> {
        Ok(Self { law: Law::Geometric { condition: check_condition(condition)? } })
    }

    /// Any law, given by the singular value at each level of its distribution function. A draw
    /// fails if one is negative or not finite.
    pub fn from_quantiles(
        quantile: impl Fn(f64) -> f64 + Send + Sync + 'static,
        quantiles: Quantiles,
    ) -> Self {
        Self { law: Law::Custom { quantile: Quantile(Arc::new(quantile)), quantiles } }
    }

    fn singular_values(&self, count: usize, seed: u64) -> Result<Vec<f64>> {
        match self.law {
            Law::Uniform { lower, upper } => {
                let levels = Quantiles::Random.levels(count, seed);
                Ok(levels.map(|level| lower + (upper - lower) * level).collect())
            }
            Law::Geometric { condition } => {
                let steps = (count - 1).max(1) as f64;
                let values: Vec<_> =
                    (0..count).map(|step| condition.powf(step as f64 / steps)).collect();
                Ok(scaled(&values, (count as f64 / squared_norm(&values)).sqrt()))
            }
            Law::Custom { ref quantile, quantiles } => {
                let levels = quantiles.levels(count, seed);
                levels.map(|level| non_negative("a singular value", quantile.0(level))).collect()
            }
        }
    }
}

impl Ensemble for Rotational {
    fn spectrum(&self, alpha: f64) -> Result<Spectrum> {
        match &self.law {
            &Law::Uniform { lower, upper } => Spectrum::uniform(alpha, lower, upper),
            &Law::Geometric { condition } => Spectrum::geometric(alpha, condition),
            Law::Custom { quantile, .. } => Spectrum::from_quantiles(alpha, &*quantile.0),
        }
    }

    fn draw(&self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>> {
        // A tall matrix is a wide one, read in the other order.
        let Shape { rows, columns } = shape.non_empty()?;
        let (short, long) = (rows.min(columns), rows.max(columns));
        let order = if rows <= columns { Order::RowMajor } else { Order::ColumnMajor };
        shape.with_room_for::<f64>(short as f64 * (2.0 * long as f64 + short as f64))?;

        let values = self.singular_values(short, derive_seed(seed, 0))?;
        let mut entries = haar_rows(short, long, derive_seed(seed, 1))?;
        for (row, &value) in entries.chunks_mut(long).zip(&values) {
            rescale(row, value);
        }
        // Mixing rows of one length would not change their law.
        let common = common_size(&values);
        if common.is_none() {
            let rotation = haar_rows(short, short, derive_seed(seed, 2))?;
            let unmixed = std::mem::replace(&mut entries, vec![0.0; short * long]);
            multiply(short, short, long, &rotation, &unmixed, &mut entries);
        }
        Ok(Box::new(Dense::new(entries, shape, order)?.with_common_singular_value(common)))
    }
}

/// Some rows of a uniformly random orthogonal matrix.
fn haar_rows(rows: usize, columns: usize, seed: u64) -> Result<Vec<f64>> {
    let mut entries = Iid::Gaussian.draw_dense(Shape::new(rows, columns), seed)?.entries().to_vec();
    orthonormalise_rows(rows, columns, &mut entries);
    Ok(entries)
}
