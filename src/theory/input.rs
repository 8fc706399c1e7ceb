//! Averages over a coefficient that is seen through Gaussian noise.

use std::f64::consts::{E, TAU};
use std::sync::Arc;

use crate::error::{finite, positive};
use crate::numeric::exp_in_place;
use crate::numeric::normal::REACH;
use crate::numeric::quadrature::{NODES, Tolerance, integrate, integrate_pointwise, tabulate};
use crate::prior::{Posterior, Prior, Support};
use crate::{Batch, Message, Moments, Points, Result};

/// Atoms this many standard deviations apart are confused less often than a float can tell.
const DISTINCT: f64 = 68.0;

/// A prior, with what the theory needs to integrate over it.
#[derive(Clone)]
pub(crate) struct Input<'a> {
    pub prior: Arc<dyn Prior + 'a>,
    pub moments: Moments,
    pub support: Support,
    atoms: Points,
    landmarks: Points,
}

/// What one look at a coefficient reveals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Look {
    /// The mean posterior variance.
    pub mmse: f64,
    /// The mean square of the posterior mean. With `mmse` it makes up the prior's power, but each
    /// is computed directly, since either can be tiny.
    pub overlap: f64,
    /// The mutual information.
    pub information: f64,
}

impl<'a> Input<'a> {
    pub fn new(prior: Arc<dyn Prior + 'a>) -> Result<Self> {
        let (moments, support) = (prior.moments(), prior.support());
        finite("the prior's mean", moments.mean)?;
        positive("the prior's variance", moments.variance)?;
        let (atoms, landmarks) =
            (support.atoms.iter().map(|atom| atom.0).collect(), support.landmarks());
        let input = Self { prior, moments, support, atoms, landmarks };
        positive("the width of the prior's support", input.width())?;
        Ok(input)
    }

    pub fn width(&self) -> f64 {
        self.landmarks.last().map_or(0.0, |last| last - self.landmarks[0])
    }

    /// The entropy, which is infinite unless the prior is discrete.
    pub fn entropy(&self) -> f64 {
        let atoms = self.support.atoms.iter().filter(|atom| atom.1 > 0.0);
        if self.support.edges.is_empty() {
            atoms.map(|(_, mass)| -mass * mass.ln()).sum()
        } else {
            f64::INFINITY
        }
    }

    /// Panel edges for what is seen through noise of this variance.
    pub fn edges(&self, variance: f64) -> Points {
        let deviation = variance.sqrt();
        let blurred = self
            .landmarks
            .iter()
            .flat_map(|&point| [-REACH, 0.0, REACH].map(|step| point + step * deviation));
        let blurred = blurred.collect::<Points>().thinned(3.0 * deviation);
        // The error between distant atoms comes from a thin layer half way.
        let distant = self.atoms.windows(2).filter(|pair| pair[1] - pair[0] > 3.0 * deviation);
        let layers = distant.flat_map(|pair| {
            let (middle, unit) = (0.5 * (pair[0] + pair[1]), variance / (pair[1] - pair[0]));
            [-72.0, -9.0, 0.0, 9.0, 72.0].map(|step| middle + step * unit)
        });
        layers
            .chain(blurred.iter().copied())
            .collect::<Points>()
            .within(blurred[0], blurred[blurred.len() - 1])
    }

    /// The average of `quantities(seen, posterior)` over what is seen through noise of this variance.
    pub fn average<const K: usize>(
        &self,
        variance: f64,
        more_edges: &[f64],
        absolute_error: [f64; K],
        quantities: impl Fn(f64, Posterior) -> [f64; K],
    ) -> Result<[f64; K]> {
        let edges = self.edges(variance);
        let edges = edges.with(more_edges).within(edges[0], edges[edges.len() - 1]);
        let farthest_atom = self.atoms.iter().fold(0.0, |farthest, atom| atom.abs().max(farthest));
        let tolerance = Tolerance::new(absolute_error).resolving(farthest_atom, variance.sqrt());
        integrate(&edges, tolerance, |seen| {
            let [mut ln_evidence, mut mean, mut spread] = [[0.0; NODES]; 3];
            let out = Batch {
                ln_evidence: Some(&mut ln_evidence),
                first: &mut mean,
                second: &mut spread,
            };
            self.prior.posteriors(Message::shared(seen, variance), out);
            let mut evidence = ln_evidence;
            exp_in_place(&mut evidence);
            tabulate(|node| {
                let posterior = Posterior {
                    ln_evidence: ln_evidence[node],
                    mean: mean[node],
                    variance: spread[node],
                };
                let weigh =
                    |quantity| if evidence[node] == 0.0 { 0.0 } else { evidence[node] * quantity };
                Ok(quantities(seen[node], posterior).map(weigh))
            })
        })
    }

    /// A look through noise of this precision, which may be zero or infinite.
    pub fn look(&self, precision: f64) -> Result<Look> {
        let Moments { mean, variance } = self.moments;
        let are_distinct =
            self.atoms.windows(2).all(|pair| (pair[1] - pair[0]) * precision.sqrt() > DISTINCT);
        if precision == 0.0 {
            return Ok(Look { mmse: variance, overlap: mean * mean, information: 0.0 });
        } else if precision == f64::INFINITY || self.support.edges.is_empty() && are_distinct {
            return Ok(Look {
                mmse: 0.0,
                overlap: self.moments.power(),
                information: self.entropy(),
            });
        }
        let noise_entropy = 0.5 * (TAU * E / precision).ln();
        let [mmse, overlap, information] =
            self.average(precision.recip(), &[], [0.0, 1e-26 * variance, 0.0], |_, posterior| {
                [posterior.variance, posterior.mean.powi(2), -posterior.ln_evidence - noise_entropy]
            })?;
        Ok(Look { mmse, overlap, information })
    }

    /// A precision at which a look reveals next to nothing: one that cannot resolve the support.
    /// Heavy tails make that vast, so the looks on the way there are tried too.
    pub fn faint_precision(&self) -> Result<f64> {
        let unresolved = 0.3 / self.width().powi(2);
        let mut precision = (30.0 * self.moments.power()).recip();
        while precision > 100.0 * unresolved {
            if self.look(precision)?.mmse > 0.99 * self.moments.variance {
                return Ok(precision);
            }
            precision /= 10.0;
        }
        Ok(precision.min(unresolved))
    }

    /// The information in a look, as half the integral of the mmse. Unlike a difference of
    /// entropies, this keeps its digits when it is tiny.
    pub fn integrated_information(&self, precision: f64) -> Result<f64> {
        let decades = std::iter::successors(Some(self.width().powi(-2)), |edge| Some(30.0 * edge));
        let edges: Points =
            decades.take_while(|&edge| edge < precision).chain([0.0, precision]).collect();
        let half_mmse = |precision| Ok([0.5 * self.look(precision)?.mmse]);
        Ok(integrate_pointwise(&edges, Tolerance::new([0.0]), half_mmse)?[0])
    }
}
