//! The least number of samples from which a spin's couplings have an estimate.

use super::descent::{Expansion, minimise};
use super::margin::{Averages, Margin};
use super::neighbourhood::Neighbourhood;
use crate::loss::Loss;
use crate::{Derivatives, Result};

/// The estimate exists, and is unique, for `alpha` above this.
pub(super) fn least_alpha(neighbourhood: &Neighbourhood, loss: &dyn Loss) -> Result<f64> {
    let floor = loss.floor(1.0);
    let rises_again = floor.point.is_finite() && loss.value(1.0, floor.point + 1.0) > floor.value;
    if rises_again { Ok(1.0) } else { separable_until(neighbourhood) }
}

/// The data are separable up to `1 / alpha = min_b E[min(b h + Z, 0)^2]`, which is the limit of
/// the equations of state as `Q` grows.
fn separable_until(neighbourhood: &Neighbourhood) -> Result<f64> {
    let size = neighbourhood.groups.len();
    if size == 0 {
        return Ok(2.0);
    }
    let biases = minimise("the least alpha", vec![0.5; size], |biases| {
        let Averages { mut gradient, hessian, .. } = shortfall(neighbourhood, biases).averages()?;
        gradient.truncate(size);
        let rows = hessian.chunks(size + 1).take(size);
        Ok(Expansion { gradient, hessian: rows.flat_map(|row| &row[..size]).copied().collect() })
    })?;
    Ok(1.0 / shortfall(neighbourhood, &biases).slope_power()?)
}

/// Half the square of the margin's negative part, with noise of unit variance.
fn shortfall<'a>(
    neighbourhood: &'a Neighbourhood,
    biases: &[f64],
) -> Margin<'a, impl Fn(f64) -> Derivatives + Sync> {
    let derivatives = |margin: f64| Derivatives {
        slope: margin.min(0.0),
        curvature: if margin < 0.0 { 1.0 } else { 0.0 },
    };
    Margin { neighbourhood, weights: [biases, &[1.0]].concat(), kinks: vec![0.0], derivatives }
}
