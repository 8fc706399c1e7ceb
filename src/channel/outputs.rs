//! Where a channel's observations lie, and averages over them.

use std::array::from_fn;

use super::{Channel, Score};
use crate::numeric::exp_in_place;
use crate::numeric::quadrature::{NODES, Panel, Tolerance, integrate, tabulate};
use crate::{Batch, Message, Moments, Points, Result};

/// Where the mass of an observation lies, which tells the theory how to average over it.
///
/// `edges` are those of quadrature panels: the two points beyond which the mass is below 1e-16,
/// and every kink, jump and narrow peak between them. [`Points::around`] covers a Gaussian bump.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outputs {
    pub(crate) atoms: Points,
    pub(crate) edges: Points,
    pub(crate) are_counts: bool,
}

impl Outputs {
    /// A few values, such as class labels.
    pub fn atoms(values: impl Into<Points>) -> Self {
        Self { atoms: values.into(), ..Self::default() }
    }

    /// A density.
    pub fn density(edges: impl Into<Points>) -> Self {
        Self { edges: edges.into(), ..Self::default() }
    }

    /// Whole numbers from zero up. The score must extend smoothly to the numbers in between, so
    /// that a sum over millions of counts can be done as an integral.
    pub fn counts(edges: impl Into<Points>) -> Self {
        Self { are_counts: true, ..Self::density(edges) }
    }

    /// Adds a value that carries mass of its own.
    pub fn with_atom(self, value: f64) -> Self {
        Self { atoms: self.atoms.with(&[value]), ..self }
    }

    /// The possible values, if they are a finite set.
    pub fn labels(&self) -> Option<&[f64]> {
        self.edges.is_empty().then_some(&self.atoms)
    }

    /// The values over which an average is a sum, and not an integral.
    pub(crate) fn summed(&self) -> Points {
        let counts = (0..NODES).filter(|_| self.are_counts).map(|count| count as f64);
        self.atoms.iter().copied().chain(counts).collect()
    }

    /// The typical count, if counts are so large and so alike that their law is Gaussian to nine
    /// digits. Rounding would spoil an integral over them.
    pub(crate) fn sharp_count(&self) -> Option<f64> {
        let (lower, upper) = (self.edges.first()?, self.edges.last()?);
        (self.are_counts && upper - lower < 1e-3 * lower).then_some(0.5 * (lower + upper))
    }
}

/// Counts from here up are integrated.
const FIRST_SMOOTH_COUNT: usize = 27;

/// What the four counts below that border lose, and the four above it gain, in weight: the
/// Euler-Maclaurin terms of the midpoint rule, as central differences up to the seventh.
const BORDER_WEIGHTS: [f64; 4] = {
    let terms = [1.0 / 24.0, -17.0 / 5760.0, 367.0 / 967_680.0, -27_859.0 / 464_486_400.0];
    [
        terms[0] - 3.0 * terms[1] + 10.0 * terms[2] - 35.0 * terms[3],
        terms[1] - 5.0 * terms[2] + 21.0 * terms[3],
        terms[2] - 7.0 * terms[3],
        terms[3],
    ]
};

/// The average of `quantities(y, score)` over `y`, when `z` is `N(mean, variance)`.
pub(crate) fn average_over_outputs<C: Channel + ?Sized, const K: usize>(
    channel: &C,
    mean: f64,
    variance: f64,
    tolerance: Tolerance<K>,
    quantities: impl Fn(f64, Score) -> [f64; K],
) -> Result<[f64; K]> {
    average_over(channel, channel.outputs(mean, variance), mean, variance, tolerance, quantities)
}

/// The same, over `outputs` that have further edges where the quantities jump.
pub(crate) fn average_over<C: Channel + ?Sized, const K: usize>(
    channel: &C,
    Outputs { atoms, edges, are_counts }: Outputs,
    mean: f64,
    variance: f64,
    tolerance: Tolerance<K>,
    quantities: impl Fn(f64, Score) -> [f64; K],
) -> Result<[f64; K]> {
    let integrand = Integrand { channel, means: [mean; NODES], variance, quantities };
    let mut total = [0.0; K];
    for atoms in atoms.chunks(NODES) {
        total = plus(total, integrand.sum(atoms, &|_| 1.0)?);
    }
    let rest = match *edges {
        [] | [_] => return Ok(total),
        _ if are_counts => integrand.sum_over_counts(&edges, tolerance)?,
        _ => integrate(&edges, tolerance, |y| integrand.at(y, &|_| 1.0))?,
    };
    Ok(plus(total, rest))
}

fn plus<const K: usize>(left: [f64; K], right: [f64; K]) -> [f64; K] {
    from_fn(|k| left[k] + right[k])
}

/// Some quantities times the evidence, as functions of `y`.
struct Integrand<'a, C: ?Sized, Q> {
    channel: &'a C,
    /// The mean of `z`, once for each node.
    means: Panel,
    variance: f64,
    quantities: Q,
}

impl<C: Channel + ?Sized, Q: Fn(f64, Score) -> [f64; K], const K: usize> Integrand<'_, C, Q> {
    /// Their values at up to a panel of points, each times the `weight` of its index.
    fn at(&self, y: &[f64], weight: &dyn Fn(usize) -> f64) -> Result<[Panel; K]> {
        let [mut ln_evidence, mut slope, mut curvature]: [Panel; 3] = [[0.0; NODES]; 3];
        let count = y.len();
        let out = Batch {
            ln_evidence: Some(&mut ln_evidence[..count]),
            first: &mut slope[..count],
            second: &mut curvature[..count],
        };
        self.channel.scores(y, Message::shared(&self.means[..count], self.variance), out);
        let mut evidence = ln_evidence;
        exp_in_place(&mut evidence[..count]);
        tabulate(|node| {
            if node >= count || evidence[node] == 0.0 {
                return Ok([0.0; K]);
            }
            let score = Score {
                ln_evidence: ln_evidence[node],
                slope: slope[node],
                curvature: curvature[node],
            };
            let mass = evidence[node] * weight(node);
            Ok((self.quantities)(y[node], score).map(|quantity| mass * quantity))
        })
    }

    fn sum(&self, y: &[f64], weight: &dyn Fn(usize) -> f64) -> Result<[f64; K]> {
        Ok(self.at(y, weight)?.map(|terms| terms[..y.len()].iter().sum()))
    }

    /// Sums over the small counts within the `edges`, and integrates over the large ones.
    fn sum_over_counts(&self, edges: &Points, tolerance: Tolerance<K>) -> Result<[f64; K]> {
        let (lower, upper) = (edges[0], edges[edges.len() - 1]);
        let border = FIRST_SMOOTH_COUNT as f64 - 0.5;
        let mut total = [0.0; K];
        if lower < NODES as f64 {
            let counts: Panel = from_fn(|count| count as f64);
            let weight = |count: usize| match count.checked_sub(FIRST_SMOOTH_COUNT) {
                Some(past) => BORDER_WEIGHTS[past],
                None => 1.0 - BORDER_WEIGHTS.get(FIRST_SMOOTH_COUNT - 1 - count).unwrap_or(&0.0),
            };
            total = self.sum(&counts[..=(upper as usize).min(NODES - 1)], &weight)?;
        }
        if upper > border {
            // Counts can span many decades.
            let ln_edges: Points =
                edges.within(lower.max(border), upper).iter().map(|edge| edge.ln()).collect();
            let large = integrate(&ln_edges, tolerance, |ln_y| {
                let y = ln_y.map(f64::exp);
                self.at(&y, &|node| y[node])
            })?;
            total = plus(total, large);
        }
        Ok(total)
    }
}

/// The mean and variance of `y`, when `z` is `N(mean, variance)`.
pub(super) fn integrated_moments<C: Channel + ?Sized>(
    channel: &C,
    mean: f64,
    variance: f64,
) -> Result<Moments> {
    // Moments about a rough centre keep the digits of a narrow law.
    let rough = Tolerance { relative: 1e-4, absolute: [1e-250; 2] };
    let [mass, sum] = average_over_outputs(channel, mean, variance, rough, |y, _| [1.0, y])?;
    let centre = sum / mass;
    let tolerance = Tolerance::new([0.0; 3]).resolving(mean.abs(), variance.sqrt());
    let [mass, first, second] =
        average_over_outputs(channel, mean, variance, tolerance, |y, _| {
            [1.0, y - centre, (y - centre).powi(2)]
        })?;
    Ok(Moments { mean: centre + first / mass, variance: second / mass - (first / mass).powi(2) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::channel::Poisson;

    #[test]
    fn small_counts_keep_their_mass_beside_counts_too_large_for_an_integer() {
        let channel = Poisson::new(1.0).unwrap();
        assert!(channel.outputs(0.0, 36.0).edges.last().unwrap() > &(u64::MAX as f64));
        let found = average_over_outputs(&channel, 0.0, 36.0, Tolerance::new([0.0]), |_, _| [1.0]);
        let [mass] = found.unwrap();
        assert!((mass - 1.0).abs() < 1e-7, "{mass}");
    }
}
