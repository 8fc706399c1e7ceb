//! How the matrix ties the error in `x` to the error in `A x`, at a fixed point.
//!
//! Let `v` be the error of the coefficients, `r` the precision with which they are seen, and
//! `u = r v`. The linear step's ridge is the one whose leverage is `u`. The rows are then told `z`
//! with variance `transfer(u) v`, and the potential gains a term whose derivative is
//! `(u / 2) d ln(transfer) / du`. For independent entries the transfer is 1, and the term is zero.

use std::sync::Arc;

use super::input::Look;
use crate::ensemble::Spectrum;
use crate::{Error, Result};

/// Below this leverage the first-order expansion is more accurate than the full formula.
const FAINT: f64 = 1e-8;

/// The leverage stays this far, relatively, below the rank.
const MARGIN: f64 = 1e-13;

#[derive(Clone, Debug)]
pub(super) enum Coupling {
    /// Independent entries of variance 1/N, at any ratio.
    Independent,
    Rotational(Arc<Spectrum>),
}

/// What the rows are told at one point.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    /// The mean square of the means of their messages.
    pub overlap: f64,
    /// The variance of their messages.
    pub variance: f64,
    /// That over the error of the coefficients.
    pub transfer: f64,
    /// The extra term in the potential.
    pub potential: f64,
}

impl Coupling {
    pub fn spectrum(&self) -> Option<&Spectrum> {
        if let Self::Rotational(spectrum) = self { Some(spectrum) } else { None }
    }

    /// The mean squared norm of a row.
    pub fn row_power(&self) -> f64 {
        self.spectrum().map_or(1.0, |spectrum| spectrum.mean() / spectrum.alpha())
    }

    /// The share of the power of `z` that the rows are told, for each unit of a small leverage.
    pub fn response(&self) -> f64 {
        self.spectrum().map_or(1.0, |spectrum| {
            let spread = spectrum.mean_square() / spectrum.mean().powi(2);
            Some(spread - 1.0 / spectrum.alpha())
                .filter(|&response| response > 1e-12 * spread)
                .unwrap_or(0.0)
        })
    }

    pub fn link(&self, precision: f64, look: Look) -> Result<Link> {
        let Look { mmse, overlap, .. } = look;
        let Some(spectrum) = self.spectrum() else {
            return Ok(Link { overlap, variance: mmse, transfer: 1.0, potential: 0.0 });
        };
        let (alpha, rank, row_power) = (spectrum.alpha(), spectrum.rank(), self.row_power());
        let leverage = if mmse > 0.0 { (precision * mmse).min((1.0 - MARGIN) * rank) } else { 0.0 };
        let (transfer, loss, potential) = if leverage < FAINT * rank {
            let loss = leverage * (self.response() - 1.0);
            (row_power * (1.0 - loss), row_power * loss, -0.25 * leverage * loss)
        } else {
            let odds = leverage / (rank - leverage);
            let found = spectrum
                .find(spectrum.mean() / (rank * odds), |at| (at.leverage / at.slack / odds).ln())?;
            let found =
                found.ok_or(Error::Unsolved { what: "the linear step's ridge", last: leverage })?;
            let [of_rows, of_columns] =
                [alpha, 1.0].map(|lines| (lines - rank + found.slack) / lines);
            let transfer = found.ridge * found.leverage / (alpha * of_rows * of_columns);
            let ln = |rest: f64, lines: f64| {
                if rest < 0.5 { rest.ln() } else { (-found.leverage / lines).ln_1p() }
            };
            let sum = spectrum.ln_determinant(found.ridge)?
                + found.leverage
                + alpha * ln(of_rows, alpha)
                + ln(of_columns, 1.0);
            (transfer, row_power - transfer, -0.5 * sum)
        };
        // The power of `z` less the variance, in a form that keeps a small overlap.
        let told = transfer * overlap + loss * (overlap + mmse);
        let told = if told > 1e-13 * row_power * mmse || loss >= 0.0 { told } else { 0.0 };
        Ok(Link { overlap: told, variance: transfer * mmse, transfer, potential })
    }
}
