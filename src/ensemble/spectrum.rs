//! The law of the eigenvalues of `A^T A`, which is all that the theory knows of a rotationally
//! invariant matrix.

use std::array::from_fn;
use std::f64::consts::PI;

use crate::error::{at_least_one, each_non_negative, non_negative, positive, require};
use crate::numeric::quadrature::gauss_pairs;
use crate::numeric::roots::find_falling_root;
use crate::operator::{Factorisation, Operator, Shape};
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

#[derive(Clone, Debug, PartialEq)]
struct Part {
    /// A quadrature rule for the positive eigenvalues, as `(mass, eigenvalue)`.
    nodes: Vec<(f64, f64)>,
    /// Whether those belong to a covariance instead, of which the columns of `A` are samples.
    is_sampled: bool,
    /// Bounds on the positive eigenvalues of `A^T A`, which the nodes stop short of.
    range: (f64, f64),
}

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

/// A rule for `Int f(x) dx` over panels with these edges, as `(weight, x)`.
fn panels(edges: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    edges.windows(2).flat_map(|pair| {
        let (centre, half) = (0.5 * (pair[0] + pair[1]), 0.5 * (pair[1] - pair[0]));
        gauss_pairs().flat_map(move |(node, weight)| {
            [-node, node].map(|node| (0.5 * half * weight, centre + half * node))
        })
    })
}

/// Edges from `lower` to `upper` that shrink towards zero down to `finest`, since a ridge can put
/// a pole as near to it as it likes.
fn graded(lower: f64, upper: f64, finest: f64) -> Vec<f64> {
    let finest = finest.max(lower).max(1e-16 * upper);
    let mut edges: Vec<f64> =
        std::iter::successors(Some(upper), |edge| Some(edge / 3.0).filter(|&edge| edge > finest))
            .collect();
    edges.push(lower);
    edges.reverse();
    edges
}

impl Spectrum {
    /// From a rule for the `min(M, N)` eigenvalues that can be positive, with weights in any unit.
    fn from_rule(alpha: f64, rule: impl Iterator<Item = (f64, f64)>) -> Result<Self> {
        let mut nodes: Vec<_> = rule.collect();
        let unit =
            positive("alpha", alpha)?.min(1.0) / nodes.iter().map(|node| node.0).sum::<f64>();
        nodes.retain(|node| node.1 > 0.0);
        nodes.iter_mut().for_each(|node| node.0 *= unit);
        let range = hull(nodes.iter().map(|node| (node.1, node.1)));
        let spectrum = Self {
            alpha,
            parts: vec![(1.0, Part { nodes, is_sampled: false, range })],
            scope: Scope::AnyModel,
        };
        positive("the mean eigenvalue", spectrum.mean().abs())?;
        Ok(spectrum)
    }

    /// Records the least and greatest singular values that the rule stands for.
    fn spanning(mut self, lower: f64, upper: f64) -> Self {
        self.parts[0].1.range = (lower * lower, upper * upper);
        self
    }

    /// The spectrum of independent entries of variance 1/N.
    pub fn marchenko_pastur(alpha: f64) -> Result<Self> {
        let root = positive("alpha", alpha)?.sqrt();
        let node = |(weight, angle): (f64, f64)| {
            let eigenvalue = (1.0 - root).powi(2) + 4.0 * root * (0.5 * angle).sin().powi(2);
            (weight * angle.sin().powi(2) / eigenvalue, eigenvalue)
        };
        let edges = graded(0.0, PI, 0.1 * (1.0 - root).abs().min(1.0));
        Ok(Self::from_rule(alpha, panels(&edges).map(node))?.spanning(1.0 - root, 1.0 + root))
    }

    /// Singular values that are all 1.
    pub fn row_orthogonal(alpha: f64) -> Result<Self> {
        Self::uniform(alpha, 1.0, 1.0)
    }

    /// Singular values that are uniform from `lower` to `upper`.
    pub fn uniform(alpha: f64, lower: f64, upper: f64) -> Result<Self> {
        non_negative("the least singular value", lower)?;
        require("the greatest singular value", upper, upper >= lower, "no less than the least")?;
        if lower == upper {
            return Self::from_rule(alpha, [(1.0, lower * lower)].into_iter());
        }
        let edges = graded(lower, upper, lower);
        let rule = panels(&edges).map(|(weight, value)| (weight, value * value));
        Ok(Self::from_rule(alpha, rule)?.spanning(lower, upper))
    }

    /// Singular values in geometric progression, with mean square 1 and this ratio of the extremes.
    pub fn geometric(alpha: f64, condition: f64) -> Result<Self> {
        let span = require(
            "the condition number",
            condition,
            (1.0..=1e60).contains(&condition),
            "from 1 to 1e60",
        )?
        .ln();
        let count = span as u32 + 1;
        let edges: Vec<f64> = (0..=count).map(|edge| f64::from(edge) / f64::from(count)).collect();
        let rule = || panels(&edges).map(|(weight, level)| (weight, (2.0 * span * level).exp()));
        let mean: f64 = rule().map(|(weight, eigenvalue)| weight * eigenvalue).sum();
        let rule = rule().map(|(weight, eigenvalue)| (weight, eigenvalue / mean));
        Ok(Self::from_rule(alpha, rule)?.spanning(mean.sqrt().recip(), condition / mean.sqrt()))
    }

    /// Singular values with this `quantile` function on `(0, 1)`. It is right to many digits if the
    /// function is smooth, or jumps only at multiples of 1/200.
    pub fn from_quantiles(alpha: f64, quantile: impl Fn(f64) -> f64) -> Result<Self> {
        let mut edges = graded(0.0, 0.005, 0.0);
        edges.extend((2..=200).map(|edge| f64::from(edge) / 200.0));
        let node = |(weight, level)| {
            Ok((weight, non_negative("a singular value", quantile(level))?.powi(2)))
        };
        Self::from_rule(alpha, panels(&edges).map(node).collect::<Result<Vec<_>>>()?.into_iter())
    }

    /// The `min(M, N)` eigenvalues of the smaller Gram matrix of a matrix of this shape.
    pub fn from_eigenvalues(shape: Shape, eigenvalues: &[f64]) -> Result<Self> {
        let expected = shape.non_empty()?.rows.min(shape.columns);
        crate::error::same_length(
            "eigenvalues",
            eigenvalues.len(),
            expected,
            "lines on the shorter side",
        )?;
        each_non_negative("eigenvalue", eigenvalues)?;
        Self::from_rule(shape.alpha(), eigenvalues.iter().map(|&eigenvalue| (1.0, eigenvalue)))
    }

    /// The measured spectrum of a matrix. Theory that uses it assumes rotational invariance.
    pub fn of(matrix: &dyn Operator) -> Result<Self> {
        match matrix.common_singular_value() {
            Some(value) => Self::uniform(matrix.shape().alpha(), value, value),
            None => Self::from_eigenvalues(
                matrix.shape(),
                &Factorisation::new(matrix)?.resolved_eigenvalues(),
            ),
        }
    }

    /// The mixture of some spectra at one ratio, in proportion to their weights.
    pub fn mixture(components: &[(f64, Self)]) -> Result<Self> {
        at_least_one("the number of components", components.len())?;
        let (alpha, total) =
            (components[0].1.alpha, components.iter().map(|component| component.0).sum::<f64>());
        let mut mixture = Self { alpha, parts: Vec::new(), scope: Scope::AnyModel };
        for (weight, spectrum) in components {
            let share = non_negative("a component's weight", *weight)?
                / positive("the sum of the weights", total)?;
            require(
                "a component's alpha",
                spectrum.alpha,
                spectrum.alpha == alpha,
                "that of the first",
            )?;
            mixture
                .parts
                .extend(spectrum.parts.iter().map(|(weight, part)| (share * weight, part.clone())));
            mixture.scope = mixture.scope.max(spectrum.scope);
        }
        Ok(mixture)
    }

    /// The spectrum when the columns are independent, with covariance `(linear W W^T + rest) / N`
    /// for a matrix `W` of independent entries of variance 1/N.
    pub(super) fn sampled(alpha: f64, linear: f64, rest: f64) -> Result<Self> {
        let mut spectrum = Self::marchenko_pastur(alpha)?;
        let part = &mut spectrum.parts[0].1;
        part.nodes.iter_mut().for_each(|node| node.1 = linear * node.1 + rest);
        part.nodes.push(((alpha - 1.0).max(0.0), rest));
        part.is_sampled = true;
        // The factors' ranges bound the product's.
        let (least, greatest) = part.range;
        let least_variance = if alpha > 1.0 { rest } else { linear * least + rest };
        part.range = (least_variance * least, (linear * greatest + rest) * greatest);
        Ok(spectrum)
    }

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
        self.parts.iter().try_fold(
            Resolvent { ridge, ..Resolvent::default() },
            |total, (weight, part)| {
                let (leverage, slack) =
                    part.resolve(ridge).map(|found| (found.0.leverage, found.0.slack))?;
                Ok(Resolvent {
                    ridge,
                    leverage: total.leverage + weight * leverage,
                    slack: total.slack + weight * slack,
                })
            },
        )
    }

    pub(crate) fn dispersion(&self, ridge: f64) -> Result<Dispersion> {
        self.parts.iter().try_fold(Dispersion::default(), |total, (weight, part)| {
            let Dispersion { squares, weighted } = part.dispersion(ridge)?;
            Ok(Dispersion {
                squares: from_fn(|k| total.squares[k] + weight * squares[k]),
                weighted: from_fn(|k| total.weighted[k] + weight * weighted[k]),
            })
        })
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

/// The root of a falling function of a positive variable, unless it is absurdly far from `guess`.
fn falling_root(guess: f64, function: impl Fn(f64) -> Result<f64>) -> Result<Option<f64>> {
    let at = |shift: f64| function(guess * shift.exp());
    Ok(find_falling_root(0.0, 1.0, (-255.0, 255.0), 1e-14, at)?.map(|shift| guess * shift.exp()))
}

impl Part {
    fn sum(&self, function: impl Fn(f64) -> f64) -> f64 {
        self.nodes.iter().map(|&(mass, eigenvalue)| mass * function(eigenvalue)).sum()
    }

    fn rank(&self) -> f64 {
        self.sum(|_| 1.0).min(1.0)
    }

    fn dispersion(&self, ridge: f64) -> Result<Dispersion> {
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
    fn resolve(&self, ridge: f64) -> Result<(Resolvent, f64)> {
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
