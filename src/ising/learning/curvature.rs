//! A model of one spin's Hessian: the covariance of the spins, with a scale on each coupling.

use crate::ising::series::Series;
use crate::numeric::vector::scaled;

/// No coupling's curvature is taken to be a smaller share of the usual one.
const LEAST_SHARE: f64 = 1e-3;

pub(super) struct Curvature {
    /// The curvature in the field.
    pub field: f64,
    pub scales: Vec<f64>,
    /// The spins' means less their bases, about which the couplings do not interact with the field.
    pub leans: Vec<f64>,
}

impl Curvature {
    /// As if every sample had the `mean` curvature.
    pub fn uniform(series: &Series<'_>, mean: f64) -> Self {
        let leans = (0..series.size).map(|spin| series.lean(spin)).collect();
        Self { field: mean, scales: vec![mean.sqrt(); series.size], leans }
    }

    /// With the true diagonal, given the `products` of the samples' curvatures with each spin. The
    /// few samples in which a spin has its rare state can be far from the mean.
    ///
    /// The `ridges` are those on the true Hessian and on the covariance.
    pub fn measured(series: &Series<'_>, mean: f64, products: &[f64], ridges: [f64; 2]) -> Self {
        let leans = scaled(products, (mean * series.total).recip());
        let scale = |(spin, lean): (usize, &f64)| {
            let variance = series.covariance.row(spin)[spin];
            let weighted = (1.0 - (series.base(spin) + lean).powi(2)).max(LEAST_SHARE * variance);
            ((mean * weighted + ridges[0]) / (variance + ridges[1])).sqrt()
        };
        Self { field: mean, scales: leans.iter().enumerate().map(scale).collect(), leans }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { field: factor * self.field, scales: scaled(&self.scales, factor.sqrt()), ..self }
    }
}
