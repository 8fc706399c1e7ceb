//! The spectra of the ensembles, and of given matrices.

use std::f64::consts::PI;

use super::{Part, Scope, Spectrum, hull};
use crate::Result;
use crate::error::{at_least_one, each_non_negative, non_negative, positive, require, same_length};
use crate::linear::Factorisation;
use crate::numeric::quadrature::gauss_pairs;
use crate::operator::{Operator, Shape};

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
        check_uniform(lower, upper)?;
        if lower == upper {
            return Self::from_rule(alpha, [(1.0, lower * lower)].into_iter());
        }
        let edges = graded(lower, upper, lower);
        let rule = panels(&edges).map(|(weight, value)| (weight, value * value));
        Ok(Self::from_rule(alpha, rule)?.spanning(lower, upper))
    }

    /// Singular values in geometric progression, with mean square 1 and this ratio of the extremes.
    pub fn geometric(alpha: f64, condition: f64) -> Result<Self> {
        let span = check_condition(condition)?.ln();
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
        same_length("eigenvalues", eigenvalues.len(), expected, "lines on the shorter side")?;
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
        let alpha = components[0].1.alpha;
        let total: f64 = components.iter().map(|component| component.0).sum();
        let mut mixture = Self { alpha, parts: Vec::new(), scope: Scope::AnyModel };
        for (weight, spectrum) in components {
            let share = non_negative("a component's weight", *weight)?
                / positive("the sum of the weights", total)?;
            let is_alike = spectrum.alpha == alpha;
            require("a component's alpha", spectrum.alpha, is_alike, "that of the first")?;
            let parts = spectrum.parts.iter().map(|(weight, part)| (share * weight, part.clone()));
            mixture.parts.extend(parts);
            mixture.scope = mixture.scope.max(spectrum.scope);
        }
        Ok(mixture)
    }

    /// The spectrum when the columns are independent, with covariance `(linear W W^T + rest) / N`
    /// for a matrix `W` of independent entries of variance 1/N.
    pub(in crate::ensemble) fn sampled(alpha: f64, linear: f64, rest: f64) -> Result<Self> {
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
}

/// Checks the ends of a uniform law of singular values.
pub(in crate::ensemble) fn check_uniform(lower: f64, upper: f64) -> Result<()> {
    non_negative("the least singular value", lower)?;
    let name = "the greatest singular value";
    require(name, positive(name, upper)?, upper >= lower, "no less than the least").map(drop)
}

/// Passes on a usable ratio of the greatest singular value to the least.
pub(in crate::ensemble) fn check_condition(condition: f64) -> Result<f64> {
    require("the condition number", condition, (1.0..=1e60).contains(&condition), "from 1 to 1e60")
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
