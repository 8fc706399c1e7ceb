//! The costs of a spin `s` in the local field `z` of the others.

use crate::loss::{Floor, Logistic, Loss};
use crate::numeric::Real;
use crate::{Batch, Derivatives, Proximal};

/// Interaction screening, `exp(-s z)`.
pub use crate::loss::Exponential as Screening;

/// Minus the logarithm of a spin's probability given the others, `ln(1 + exp(-2 s z))`.
///
/// ```
/// use onsager::{ising::PseudoLikelihood, loss::Loss};
///
/// assert_eq!(PseudoLikelihood.derivatives(1.0, 0.0).slope, -1.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PseudoLikelihood;

/// The derivatives in `z` of a function of `2 z`.
fn doubled(Derivatives { slope, curvature }: Derivatives) -> Derivatives {
    Derivatives { slope: 2.0 * slope, curvature: 4.0 * curvature }
}

#[inline(always)]
fn derivatives<R: Real>(spin: R, field: R) -> [R; 2] {
    let odds = (field.abs() * 2.0).decay();
    let likelier = (odds + 1.0).recip();
    [
        spin * (spin * field).if_positive(odds * likelier, likelier) * -2.0,
        odds * likelier * likelier * 4.0,
    ]
}

impl Loss for PseudoLikelihood {
    fn value(&self, y: f64, z: f64) -> f64 {
        Logistic.value(y, 2.0 * z)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        let [slope, curvature] = derivatives(y, z);
        Derivatives { slope, curvature }
    }

    fn derivatives_of_each(&self, y: &[f64], z: &[f64], out: Batch<'_>) {
        out.fill_derivatives(y, z, derivatives);
    }

    fn validate(&self, y: f64) -> Result<(), String> {
        Logistic.validate(y)
    }

    fn proximal(&self, y: f64, centre: f64, step: f64) -> Proximal {
        let found = Logistic.proximal(y, 2.0 * centre, 4.0 * step);
        Proximal { point: 0.5 * found.point, envelope: doubled(found.envelope), ..found }
    }

    fn convexity(&self) -> crate::Convexity {
        Logistic.convexity()
    }

    fn floor(&self, y: f64) -> Floor {
        Logistic.floor(y)
    }
}

pub(super) fn has_corners(cost: &dyn Loss) -> bool {
    [-1.0, 1.0].iter().any(|&spin| !cost.kinks(spin).is_empty())
}
