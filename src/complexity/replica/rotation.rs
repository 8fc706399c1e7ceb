//! How a rotationally invariant matrix ties the weights' overlaps to the patterns' fields.
//!
//! The tie acts eigenvalue by eigenvalue. If `c` belongs to the fields, `y` is the mean curvature
//! and `u = alpha c y`, then the weights have `c / transfer(u)`.
//!
//! This is the function of `theory::coupling`, on another range. A cost that is not convex takes `u`
//! below zero and above the rank, where the ridge is negative and the spectrum's resolvent is not
//! defined. So the sums here run over fixed nodes. They could not serve the Bayesian theory, which
//! needs the digits of `rank - u` as that vanishes.

use super::cascade::Term;
use super::hierarchy::Hierarchy;
use crate::ensemble::{Scope, Spectrum};
use crate::numeric::roots::find_falling_root;
use crate::{Error, Result};

pub(super) const OVERLOADED: Error =
    Error::NoTheory { reason: "weights of mean square 1 cannot give the patterns such fields" };

/// The positions at which the ridge is minus the greatest eigenvalue, and minus the least.
const EDGES: (f64, f64) = (-25.0, 150.0);

#[derive(Clone)]
pub(in crate::complexity) struct Rotation {
    alpha: f64,
    /// The masses of the positive eigenvalues, which add up to `rank`, and their values.
    nodes: Vec<(f64, f64)>,
    rank: f64,
    range: (f64, f64),
    /// `max(1, alpha)`, unless the nodes are those of a covariance that the columns sample.
    longer_side: Option<f64>,
    /// Bounds on the positive eigenvalues of `A^T A`, whatever the nodes are.
    bounds: (f64, f64),
    row_power: f64,
    /// 1 for the matrix itself, and 0 for independent entries whose rows are as long.
    strength: f64,
}

/// The tie at one leverage `u`.
#[derive(Clone, Copy)]
struct Link {
    leverage: f64,
    /// The ratio of an eigenvalue of the fields to that of the weights.
    transfer: f64,
    /// The derivative of `ln transfer` in `u`.
    rate: f64,
    /// The extra term in the free entropy, whose derivative is `u rate / 2`.
    potential: f64,
}

/// The patterns' term as the weights feel it.
pub(super) struct Tied {
    pub overlaps: Hierarchy,
    pub term: Term,
    innermost: Link,
}

impl Rotation {
    pub fn new(spectrum: &Spectrum) -> Result<Self> {
        let alpha = spectrum.alpha();
        let nodes = spectrum.nodes().filter(|_| spectrum.scope != Scope::GaussianChannel);
        let (nodes, is_sampled) = nodes.ok_or(Error::NoTheory {
            reason: "these matrices do not act as rotationally invariant on labels",
        })?;
        if spectrum.rank() < alpha.min(1.0) {
            return Err(Error::NoTheory { reason: "the matrix must have full rank" });
        }
        let values = || nodes.iter().map(|node| node.1);
        let hull = (values().fold(f64::INFINITY, f64::min), values().fold(0.0, f64::max));
        let range = if is_sampled { hull } else { spectrum.range() };
        let (rank, longer_side) =
            (nodes.iter().map(|node| node.0).sum(), (!is_sampled).then_some(alpha.max(1.0)));
        let bounds = spectrum.range();
        let rotation =
            Self { alpha, nodes, rank, range, longer_side, bounds, row_power: 1.0, strength: 1.0 };
        Ok(Self { row_power: rotation.link(0.0)?.transfer, ..rotation })
    }

    /// A tie of this `strength`, from 0 to 1.
    pub(super) fn weakened(&self, strength: f64) -> Self {
        Self { strength, ..self.clone() }
    }

    pub(super) fn greatest_eigenvalue(&self) -> f64 {
        self.bounds.1
    }

    /// Whether the rows are orthogonal and equally long, so that only its norm limits `A w`.
    pub(super) fn has_orthogonal_rows(&self) -> bool {
        self.alpha <= 1.0 && self.bounds.0 == self.bounds.1
    }

    /// The mean of a function of `lambda` and `(ridge + least) / (ridge + lambda)`. `inverse` is
    /// `1 / (ridge + least)`, which passes smoothly from positive ridges to negative ones.
    fn mean(&self, inverse: f64, function: impl Fn(f64, f64) -> f64) -> f64 {
        let term = |&(mass, lambda): &(f64, f64)| {
            mass * function(lambda, 1.0 / (1.0 + (lambda - self.range.0) * inverse))
        };
        self.nodes.iter().map(term).sum::<f64>() / self.rank
    }

    fn link(&self, leverage: f64) -> Result<Link> {
        let width = (self.range.1 - self.range.0).max(1e-6 * self.range.1);
        let inverse_at = |position: f64| position.exp_m1() / width;
        let leverage_at =
            |inverse: f64| self.rank * inverse * self.mean(inverse, |lambda, share| lambda * share);
        let lack = |position: f64| Ok(leverage - leverage_at(inverse_at(position)));
        let position = find_falling_root(0.0, 0.5, EDGES, 1e-22, lack)?;
        let edge = if leverage < 0.0 { EDGES.0 } else { EDGES.1 };
        let inverse = inverse_at(position.unwrap_or(edge));
        let mean = |function: &dyn Fn(f64, f64) -> f64| self.mean(inverse, function);
        let (plain, weighted) = (mean(&|_, share| share), mean(&|lambda, share| lambda * share));
        let loss = |lambda: f64, share: f64| (lambda - self.range.0) * share * share;
        let drift =
            mean(&loss) / plain - mean(&|lambda, share| lambda * loss(lambda, share)) / weighted;
        let mut link = Link {
            leverage,
            transfer: weighted / plain,
            rate: drift / (self.rank * mean(&|lambda, share| lambda * share * share)),
            potential: -0.5 * self.rank * mean(&|_, share| (plain / share).ln()),
        };
        if position.is_none() {
            // The ridge stays at the spectrum's edge, and the weights condense on the vectors there.
            let reached = leverage_at(inverse);
            let growth = (self.rank - leverage) / (self.rank - reached);
            link.transfer *= leverage / (reached * growth);
            link.rate = 1.0 / leverage + 1.0 / (self.rank - leverage);
            link.potential -= 0.5 * self.rank * growth.ln();
        }
        if let Some(side) = self.longer_side {
            link.transfer /= side - leverage;
            link.rate += 1.0 / (side - leverage);
            link.potential -= 0.5 * (side * (-leverage / side).ln_1p() + leverage);
        }
        link.transfer *= (link.transfer / self.row_power).powf(self.strength - 1.0);
        link.rate *= self.strength;
        link.potential *= self.strength;
        if link.potential.is_finite() { Ok(link) } else { Err(OVERLOADED) }
    }

    /// The ratio of the fields' variance to the weights' when there are no patterns to fit.
    pub(super) fn row_power(&self) -> f64 {
        self.row_power
    }

    /// The overlaps that leave these `fields`, given one pattern's `term` in them.
    pub(super) fn tie(&self, fields: &Hierarchy, term: &Term) -> Result<Tied> {
        let (eigenvalues, curvatures) = (fields.eigenvalues(), term.curvatures(fields));
        let link = |(c, y): (&f64, &f64)| self.link(self.alpha * c * y);
        let links: Vec<Link> =
            eigenvalues.iter().zip(&curvatures).map(link).collect::<Result<_>>()?;
        let of_weights = |level: usize| eigenvalues[level] / links[level].transfer;
        let felt = |level: usize| curvatures[level] * links[level].transfer;

        // The quenched level is the derivative along the eigenvector that all replicas share.
        let (outer, steps) = (links[0], fields.steps());
        let shift = self.alpha
            * (fields.variances[0] * curvatures[0] - eigenvalues[0] * term.slopes_squared[0]);
        let quenched = (fields.variances[0] - outer.rate * shift * eigenvalues[0]) / outer.transfer;
        let mut overlaps = Hierarchy {
            susceptibility: of_weights(steps),
            variances: vec![quenched],
            ..fields.clone()
        };
        let extra =
            0.5 * outer.leverage * outer.rate * shift + links[steps].potential / fields.beta;
        let mut tied = Term {
            value: term.value - extra / self.alpha,
            slopes_squared: vec![
                outer.transfer * term.slopes_squared[0] - outer.rate * shift * felt(0),
            ],
            by_exponent: Vec::new(),
            curvature: felt(0),
        };
        for (step, shift) in term.exponent_shifts(fields).into_iter().enumerate() {
            let exponent = fields.exponents[step];
            let extra =
                (links[step].potential - links[step + 1].potential) / (self.alpha * exponent);
            overlaps.variances.push((of_weights(step) - of_weights(step + 1)) / exponent);
            tied.value -= extra;
            let rise = (felt(step + 1) - felt(step)) / exponent;
            tied.slopes_squared.push(tied.slopes_squared[step] + rise);
            tied.by_exponent.push(term.by_exponent[step] - shift + extra / exponent);
        }
        Ok(Tied { term: tied.at_fixed_variances(&overlaps), overlaps, innermost: links[steps] })
    }
}

impl Tied {
    /// The determinant whose sign decides the stability of the symmetric solution, from the mean
    /// squared susceptibility of a weight and the mean squared curvature of a pattern.
    pub fn replicon(&self, alpha: f64, of_weights: f64, of_patterns: f64) -> f64 {
        let Link { leverage, transfer, rate, .. } = self.innermost;
        let susceptibility = self.overlaps.susceptibility;
        let curvature = leverage / (alpha * transfer * susceptibility);
        // The derivative of `transfer` in the product of the two is `bend / fold`. Where the fold
        // vanishes only that choice of variable fails, so the determinant is cleared of the pole.
        let (bend, fold) = (alpha * transfer * transfer * rate, 1.0 - leverage * rate);
        let (own, shared) = (alpha * curvature.powi(2) * of_weights, of_weights * of_patterns);
        let cross = fold * transfer + 2.0 * susceptibility * curvature * bend;
        fold + bend * (own + susceptibility.powi(2) * of_patterns)
            - alpha * transfer * cross * shared
    }
}
