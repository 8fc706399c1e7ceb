//! Averages over one quadrature rule of eigenvalues.

use std::array::from_fn;

use crate::numeric::roots::find_falling_root;
use crate::{Error, Result};

/// Averages over the eigenvalues `l`, for one ridge `c`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Resolvent {
    pub ridge: f64,
    /// The mean of `l / (l + c)`.
    pub leverage: f64,
    /// The rank less the leverage, which a small ridge would round away.
    pub slack: f64,
}

/// Further averages over the positive eigenvalues `l`, with `h = l / (l + c)` for one ridge `c`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dispersion {
    /// The means of `h^2`, `h (1 - h)` and `(1 - h)^2`.
    pub squares: [f64; 3],
    /// The means of `l h` and `l h^2`.
    pub weighted: [f64; 2],
}

/// A spectrum that is not a mixture.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Part {
    /// A quadrature rule for the positive eigenvalues, as `(mass, eigenvalue)`.
    pub nodes: Vec<(f64, f64)>,
    /// Whether those belong to a covariance instead, of which the columns of `A` are samples.
    pub is_sampled: bool,
    /// Bounds on the positive eigenvalues of `A^T A`, which the nodes stop short of.
    pub range: (f64, f64),
}

impl Part {
    pub fn sum(&self, function: impl Fn(f64) -> f64) -> f64 {
        self.nodes.iter().map(|&(mass, eigenvalue)| mass * function(eigenvalue)).sum()
    }

    pub fn rank(&self) -> f64 {
        self.sum(|_| 1.0).min(1.0)
    }

    pub fn dispersion(&self, ridge: f64) -> Result<Dispersion> {
        let (Resolvent { leverage, .. }, effective) = self.resolve(ridge)?;
        let mut sums = [0.0; 5];
        for &(mass, eigenvalue) in &self.nodes {
            let [fit, miss] = [eigenvalue, effective].map(|part| part / (eigenvalue + effective));
            let terms =
                [fit * fit, fit * miss, miss * miss, eigenvalue * fit, eigenvalue * fit * fit];
            sums = from_fn(|k| sums[k] + mass * terms[k]);
        }
        let [fits, cross, misses, first, second] = sums;
        if !self.is_sampled {
            return Ok(Dispersion { squares: [fits, cross, misses], weighted: [first, second] });
        }
        // From the derivative of Silverstein's equation, arranged so that nothing cancels.
        let free = ridge / effective;
        let moved = cross * cross / (free + cross);
        let misses =
            if self.sum(|_| 1.0) > 1.0 { free * free / (free + cross) } else { misses + moved };
        Ok(Dispersion {
            squares: [fits + moved, cross * free / (free + cross), misses],
            weighted: [
                first + effective * leverage * leverage,
                second + effective * (fits * (2.0 * leverage + cross) + cross * moved),
            ],
        })
    }

    /// The averages at a ridge, and the ridge that the nodes feel.
    pub fn resolve(&self, ridge: f64) -> Result<(Resolvent, f64)> {
        let leverage = |ridge: f64| self.sum(|eigenvalue| eigenvalue / (eigenvalue + ridge));
        let slack = |ridge: f64| self.sum(|eigenvalue| ridge / (eigenvalue + ridge));
        if !self.is_sampled {
            return Ok((
                Resolvent { ridge, leverage: leverage(ridge), slack: slack(ridge) },
                ridge,
            ));
        }
        // Sampling divides the ridge by one less the leverage (Silverstein's equation).
        let rows = self.sum(|_| 1.0);
        let excess = |effective: f64| Ok(ridge / effective - (1.0 - rows + slack(effective)));
        let effective = falling_root(ridge, excess)?
            .ok_or(Error::Unsolved { what: "the sampled spectrum", last: ridge })?;
        let slack = if rows > 1.0 { ridge / effective } else { slack(effective) };
        Ok((Resolvent { ridge, leverage: leverage(effective), slack }, effective))
    }
}

/// The root of a falling function of a positive variable, unless it is absurdly far from `guess`.
pub(super) fn falling_root(
    guess: f64,
    function: impl Fn(f64) -> Result<f64>,
) -> Result<Option<f64>> {
    let at = |shift: f64| function(guess * shift.exp());
    Ok(find_falling_root(0.0, 1.0, (-255.0, 255.0), 1e-14, at)?.map(|shift| guess * shift.exp()))
}
