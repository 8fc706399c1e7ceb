//! What the estimator learned, as plain data.

use crate::Result;
use crate::channel::{Channel, Gaussian, Logistic, Probit};
use crate::prior::Component;

/// A spike at zero and centred Gaussians, for the coefficients of the standardised columns.
#[derive(Clone, Debug, PartialEq)]
pub struct LearnedPrior {
    /// The share of the coefficients that are not zero. It is 1 if the fit kept to a Gaussian prior.
    pub density: f64,
    /// Each Gaussian's share of those.
    pub weights: Vec<f64>,
    /// Each Gaussian's variance.
    pub variances: Vec<f64>,
}

impl LearnedPrior {
    /// The law of `scale` times a draw from these components.
    pub(super) fn new(components: &[Component], scale: f64) -> Self {
        let slabs = || components.iter().filter(|part| part.variance > 0.0);
        let density: f64 = slabs().map(|part| part.weight).sum();
        Self {
            density,
            weights: slabs().map(|part| part.weight / density).collect(),
            variances: slabs().map(|part| part.variance * scale * scale).collect(),
        }
    }
}

/// The channel that the estimator chose.
#[derive(Clone, Copy, Debug, PartialEq)]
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
    /// Labels, under a learned prior, whose scale stands for the noise.
    Logistic,
}

impl LearnedChannel {
    /// The channel itself. Only a variance that is out of range is an error.
    pub fn channel(self) -> Result<Box<dyn Channel>> {
        Ok(match self {
            Self::Gaussian { variance } => Box::new(Gaussian::new(variance)?),
            Self::Probit { variance } => Box::new(Probit::new(variance)?),
            Self::Logistic => Box::new(Logistic),
        })
    }
}
