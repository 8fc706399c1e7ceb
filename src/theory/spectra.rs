//! The matrices that the rotational theories take, and the models on which they hold.

use std::sync::Arc;

use super::check_alpha;
use crate::ensemble::{Scope, Spectrum};
use crate::error::require;
use crate::{Error, Moments, Result};

/// The spectrum of some matrices, at each ratio `alpha`.
#[derive(Clone)]
pub(crate) struct Spectra<'a>(Arc<dyn Fn(f64) -> Result<Spectrum> + Send + Sync + 'a>);

impl<'a> Spectra<'a> {
    pub fn new(spectrum: impl Fn(f64) -> Result<Spectrum> + Send + Sync + 'a) -> Self {
        Self(Arc::new(spectrum))
    }

    pub fn at(&self, alpha: f64) -> Result<Spectrum> {
        let spectrum = self.0(check_alpha(alpha)?)?;
        let agrees = (alpha / spectrum.alpha() - 1.0).abs() < 1e-9;
        require("alpha", alpha, agrees, "that of the spectrum").map(|_| spectrum)
    }
}

pub(super) fn is_centred(prior: Moments) -> bool {
    prior.mean.powi(2) <= 1e-24 * prior.power()
}

/// Accepts matrices that act as rotationally invariant on this prior. `is_linear` says that the
/// channel is Gaussian, and that the student's step on the rows is linear.
pub(super) fn check_scope(spectrum: &Spectrum, prior: Moments, is_linear: bool) -> Result<()> {
    let reason = match spectrum.scope {
        Scope::GaussianChannel if !is_linear => {
            "these matrices act as rotationally invariant only under a Gaussian channel \
             (and, for a penalised estimate, the square or exact loss)"
        }
        Scope::CentredPrior if !is_linear && !is_centred(prior) => {
            "under this channel or loss, these matrices act as rotationally invariant only on a \
             prior of mean zero"
        }
        _ => return Ok(()),
    };
    Err(Error::NoTheory { reason })
}
