//! What the estimator learned, as plain data.

use crate::Result;
use crate::channel::{Channel, Gaussian, Logistic, Outliers, Probit};

/// What the data say of the default prior. Variances are for the coefficient of a standardised column.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct LearnedPrior {
    /// The share of the columns that have a large effect.
    pub density: f64,
    /// The variance of a large effect.
    pub slab_variance: f64,
    /// The variance of the small effect that every column has.
    pub background_variance: f64,
}

/// The parameters of [`Outliers`]. Any that is `None` is learned.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OutlierNoise {
    /// The variance of the usual noise.
    pub variance: Option<f64>,
    /// The share of the rows that are outliers.
    pub fraction: Option<f64>,
    /// The variance of their noise.
    pub outlier_variance: Option<f64>,
}

impl OutlierNoise {
    /// The channel from which learning starts, with this usual `variance` if that is open.
    pub(super) fn start(self, variance: f64) -> Result<Outliers> {
        let outlying = self.outlier_variance.unwrap_or(40.0 * variance);
        let usual = self.variance.unwrap_or(variance.min(0.1 * outlying.abs()));
        let channel = Outliers::new(usual, self.fraction.unwrap_or(0.05), outlying)?;
        Ok(channel.with_fixed(
            [self.variance, self.fraction, self.outlier_variance].map(|own| own.is_some()),
        ))
    }
}

/// The channel that the estimator chose.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum LearnedChannel {
    /// Regression.
    Gaussian {
        /// The noise's variance.
        variance: f64,
    },
    /// Labels, under a given prior.
    Probit {
        /// The noise's variance.
        variance: f64,
    },
    /// Regression with [`Outliers`].
    Outliers {
        /// The variance of the usual noise.
        variance: f64,
        /// The share of the rows that are outliers.
        fraction: f64,
        /// The variance of their noise.
        outlier_variance: f64,
    },
    /// Labels, under the default prior, whose scale stands for the noise.
    Logistic,
}

impl LearnedChannel {
    /// The channel itself. Only a variance that is out of range is an error.
    pub fn channel(self) -> Result<Box<dyn Channel>> {
        Ok(match self {
            Self::Gaussian { variance } => Box::new(Gaussian::new(variance)?),
            Self::Probit { variance } => Box::new(Probit::new(variance)?),
            Self::Outliers { variance, fraction, outlier_variance } => {
                Box::new(Outliers::new(variance, fraction, outlier_variance)?)
            }
            Self::Logistic => Box::new(Logistic),
        })
    }
}
