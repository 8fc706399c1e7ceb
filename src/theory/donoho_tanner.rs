//! The phase transition of basis pursuit.

use crate::Result;
use crate::error::require;
use crate::numeric::normal::{self, PEAK};
use crate::numeric::roots::find_root;

/// What basis pursuit is told about the signs of the coefficients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signs {
    /// Nothing.
    Unknown,
    /// That none is negative, or that none is positive.
    Known,
}

/// The Donoho-Tanner line: the ratio `alpha` above which the least l1 norm that fits noiseless
/// observations is the signal, of which the share `sparsity` is not zero.
///
/// It is the same for every rotationally invariant matrix of full rank, and for any law of the
/// non-zero coefficients.
///
/// ```
/// use onsager::theory::{Signs, donoho_tanner};
///
/// assert!((donoho_tanner(0.2, Signs::Unknown)? - 0.5111296).abs() < 1e-7);
/// # Ok::<(), onsager::Error>(())
/// ```
pub fn donoho_tanner(sparsity: f64, signs: Signs) -> Result<f64> {
    let is_share = (1e-60..=1.0).contains(&sparsity);
    require("the share of non-zero coefficients", sparsity, is_share, "from 1e-60 to 1")?;
    let tails = (1.0 - sparsity) * if signs == Signs::Known { 1.0 } else { 2.0 };

    // Half the derivative of the soft threshold's worst risk.
    let slope = |threshold: f64| {
        let density = PEAK * (-0.5 * threshold * threshold).exp();
        sparsity * threshold - tails * (density - threshold * normal::tail(threshold))
    };
    let best = find_root((0.0, slope(0.0)), (20.0, slope(20.0)), 1e-14, |at| Ok(slope(at)))?;
    // At its least, that risk is the share of coefficients above the threshold.
    Ok(sparsity + tails * normal::tail(best))
}
