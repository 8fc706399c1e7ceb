//! The law of the eigenvalues of `A^T A`, which is all that the theory knows of a rotationally
//! invariant matrix.

mod laws;
mod part;

use std::array::from_fn;

pub(super) use laws::{check_condition, check_uniform};
pub(crate) use part::{Dispersion, Resolvent};
use part::{Part, falling_root};

use crate::error::require;
use crate::{Error, Result};

/// The limiting law of the N eigenvalues of `A^T A`, zeros included, at one ratio `alpha = M / N`.
///
/// ```
/// use onsager::ensemble::Spectrum;
///
/// let spectrum = Spectrum::marchenko_pastur(0.5)?;
/// assert!((spectrum.r_transform(-3.0)? - 0.5 / (1.0 + 3.0)).abs() < 1e-12);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Spectrum {
    alpha: f64,
    /// Each with its weight.
    parts: Vec<(f64, Part)>,
    pub(crate) scope: Scope,
}

/// The models for which an ensemble behaves as if it were rotationally invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    AnyModel,
    /// A constant vector is special to the matrix, so a prior with a mean needs a Gaussian channel.
    CentredPrior,
    /// The rows are not mixed, which only a Gaussian channel ignores.
    GaussianChannel,
}

impl Spectrum {
    pub(super) fn limited_to(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// The ratio of rows to columns.
    pub fn alpha(&self) -> f64 {
        self.alpha
    }

    fn average(&self, quantity: impl Fn(&Part) -> f64) -> f64 {
        self.parts.iter().map(|(weight, part)| weight * quantity(part)).sum()
    }

    /// The share of the eigenvalues that are positive.
    pub fn rank(&self) -> f64 {
        let (rank, full) = (self.average(Part::rank), self.alpha.min(1.0));
        if rank > (1.0 - 1e-12) * full { full } else { rank }
    }

    /// Bounds on the positive eigenvalues. A finite matrix can stray a little beyond its limit's.
    pub fn range(&self) -> (f64, f64) {
        hull(self.parts.iter().filter(|part| part.0 > 0.0).map(|part| part.1.range))
    }

    /// The mean eigenvalue.
    pub fn mean(&self) -> f64 {
        self.average(|part| part.sum(|eigenvalue| eigenvalue))
    }

    /// The mean squared eigenvalue.
    pub fn mean_square(&self) -> f64 {
        let sampling = |part: &Part| {
            if part.is_sampled { part.sum(|eigenvalue| eigenvalue).powi(2) } else { 0.0 }
        };
        self.average(|part| part.sum(|eigenvalue| eigenvalue * eigenvalue) + sampling(part))
    }

    /// The Stieltjes transform, the mean of `1 / (eigenvalue - z)`, for a negative `z`.
    pub fn stieltjes(&self, z: f64) -> Result<f64> {
        let ridge = -require("the Stieltjes transform's argument", z, z < 0.0, "negative")?;
        Ok((1.0 - self.rank() + self.resolvent(ridge)?.slack) / ridge)
    }

    /// The R transform, `S^-1(-x) - 1 / x` with `S` the Stieltjes transform, from zero down to
    /// minus the mean of `1 / eigenvalue`.
    pub fn r_transform(&self, x: f64) -> Result<f64> {
        if require("the R transform's argument", x, x <= 0.0, "zero or negative")? == 0.0 {
            return Ok(self.mean());
        }
        let excess = |resolvent: Resolvent| {
            ((1.0 - self.rank() + resolvent.slack) / (-x * resolvent.ridge)).ln()
        };
        let found = self.find(-x.recip(), excess)?.ok_or(Error::Parameter {
            name: "the R transform's argument",
            value: x,
            requirement: "above minus the mean of 1 / eigenvalue",
        })?;
        Ok(found.leverage / -x)
    }

    /// The rule for the positive eigenvalues as `(mass, eigenvalue)`, and whether they are those
    /// of a covariance that the columns sample. A mixture of such spectra has none.
    pub(crate) fn nodes(&self) -> Option<(Vec<(f64, f64)>, bool)> {
        let is_sampled = self.parts.iter().any(|part| part.1.is_sampled);
        let nodes = self.parts.iter().flat_map(|(weight, part)| {
            part.nodes.iter().map(move |&(mass, eigenvalue)| (weight * mass, eigenvalue))
        });
        let nodes = nodes.filter(|node| node.0 > 0.0).collect();
        (!is_sampled || self.parts.len() == 1).then_some((nodes, is_sampled))
    }

    pub(crate) fn resolvent(&self, ridge: f64) -> Result<Resolvent> {
        let mut total = Resolvent { ridge, ..Resolvent::default() };
        for (weight, part) in &self.parts {
            let (Resolvent { leverage, slack, .. }, _) = part.resolve(ridge)?;
            total.leverage += weight * leverage;
            total.slack += weight * slack;
        }
        Ok(total)
    }

    pub(crate) fn dispersion(&self, ridge: f64) -> Result<Dispersion> {
        let mut total = Dispersion::default();
        for (weight, part) in &self.parts {
            let Dispersion { squares, weighted } = part.dispersion(ridge)?;
            total.squares = from_fn(|k| total.squares[k] + weight * squares[k]);
            total.weighted = from_fn(|k| total.weighted[k] + weight * weighted[k]);
        }
        Ok(total)
    }

    /// The mean of `ln(1 + eigenvalue / ridge)`.
    pub(crate) fn ln_determinant(&self, ridge: f64) -> Result<f64> {
        let of_part = |(weight, part): &(f64, Part)| {
            let (Resolvent { leverage, .. }, effective) = part.resolve(ridge)?;
            let sampling = if part.is_sampled { (effective / ridge).ln() - leverage } else { 0.0 };
            Ok(weight * (part.sum(|eigenvalue| (eigenvalue / effective).ln_1p()) + sampling))
        };
        self.parts.iter().map(of_part).sum()
    }

    /// Where `excess`, which falls as the ridge grows, is zero, searching outwards from `guess`.
    pub(crate) fn find(
        &self,
        guess: f64,
        excess: impl Fn(Resolvent) -> f64,
    ) -> Result<Option<Resolvent>> {
        let root = falling_root(guess, |ridge| Ok(excess(self.resolvent(ridge)?)))?;
        root.map(|ridge| self.resolvent(ridge)).transpose()
    }
}

/// The least interval that holds all of these.
fn hull(intervals: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    intervals.fold((f64::INFINITY, 0.0), |hull, next| (hull.0.min(next.0), hull.1.max(next.1)))
}
