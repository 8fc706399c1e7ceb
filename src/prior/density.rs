use rand::{Rng, RngExt};

use super::{Posterior, Prior, Support};
use crate::error::{finite, positive, require};
use crate::numeric::normal::REACH;
use crate::numeric::quadrature::{Tolerance, integrate_pointwise};
use crate::numeric::tabulated::Tabulated;
use crate::numeric::tails::{landmarks, tail};
use crate::numeric::tilt::tilt;
use crate::{Moments, Points, Result};

/// A prior given only by its log-density, which need not be normalised.
///
/// Each posterior is a numerical integral, so it is about a hundred times slower than a formula.
/// Wrap it in [`Sparse`](super::Sparse) for an atom at zero.
///
/// ```
/// use onsager::prior::{Density, Prior};
///
/// let laplace = Density::new(|x: f64| -x.abs(), [f64::NEG_INFINITY, 0.0, f64::INFINITY])?;
/// assert!((laplace.moments().variance - 2.0).abs() < 1e-9);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Density<F> {
    ln_density: F,
    /// The first edge and the last, which may be infinite.
    range: [f64; 2],
    /// The finite edges, and the peak of an unbounded law.
    landmarks: Points,
    /// Those, and edges along any tails.
    edges: Points,
    ln_mass: f64,
    moments: Moments,
    table: Tabulated,
}

impl<F: Fn(f64) -> f64 + Send + Sync> Density<F> {
    /// The law with this log-density between the first of the `edges` and the last.
    ///
    /// The edges in between mark every kink, jump and narrow peak. The first and the last may be
    /// infinite, if the law has a variance: Student's needs 2.2 degrees of freedom, and Cauchy's
    /// needs finite edges.
    pub fn new(ln_density: F, edges: impl Into<Points>) -> Result<Self> {
        let edges = edges.into();
        require("the number of edges", edges.len() as f64, edges.len() >= 2, "at least 2")?;
        edges
            .iter()
            .filter(|edge| edge.is_nan())
            .try_for_each(|&edge| finite("an edge", edge).map(drop))?;
        let (range, landmarks) =
            ([edges[0], edges[edges.len() - 1]], landmarks(&edges, &ln_density));
        let mut edges = landmarks.clone();
        for (start, end) in [landmarks[0], landmarks[landmarks.len() - 1]].into_iter().zip(range) {
            if end.is_infinite() {
                edges = edges.with(&tail(start, end, &ln_density)?);
            }
        }
        let table = Tabulated::new(&edges, &ln_density);
        let top = finite("the greatest log-density", table.ln_peak())?;
        let centre = table.quantile(0.5);
        let [mass, first, second] = integrate_pointwise(&edges, Tolerance::new([0.0; 3]), |x| {
            let (height, shift) = ((ln_density(x) - top).exp(), x - centre);
            Ok([height, height * shift, height * shift * shift])
        })?;
        let variance = positive("the prior's variance", second / mass - (first / mass).powi(2))?;
        // A symmetric law must have a mean of exactly zero, or it loses its symmetry.
        let mean = centre + first / mass;
        let mean = if mean.abs() > 1e-12 * variance.sqrt() { mean } else { 0.0 };
        Ok(Self {
            ln_density,
            range,
            landmarks,
            edges,
            ln_mass: top + mass.ln(),
            moments: Moments { mean, variance },
            table,
        })
    }
}

impl<F: Fn(f64) -> f64 + Send + Sync> Prior for Density<F> {
    fn posterior(&self, mean: f64, variance: f64) -> Posterior {
        let [lower, upper] = self.range;
        let ln_density =
            |x| if lower < x && x < upper { (self.ln_density)(x) } else { f64::NEG_INFINITY };
        // Under a wide message, the mass is near the prior's own.
        let (deviation, Moments { mean: centre, variance: own }) = (variance.sqrt(), self.moments);
        let is_wide = variance > own && (mean - centre).abs() < 4.0 * REACH * deviation;
        let origin = if is_wide { centre } else { mean.clamp(lower, upper) };
        let tilted = tilt(mean, deviation, origin, &self.landmarks, ln_density);
        Posterior {
            ln_evidence: tilted.weight.ln() - self.ln_mass,
            mean: origin + deviation * tilted.first,
            variance: variance * tilted.second,
        }
    }

    fn moments(&self) -> Moments {
        self.moments
    }

    fn support(&self) -> Support {
        Support::continuous(self.edges.clone())
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        self.table.quantile(rng.random())
    }
}
