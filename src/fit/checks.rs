//! The conditions under which a solver's variances are error bars.

use std::fmt;

use crate::numeric::vector::{dot, product, scaled, squared_norm};
use crate::operator::{Operator, Side};
use crate::random::stream;
use crate::solver::profile::Profile;
use crate::solver::{Method, Solution};
use crate::{Batch, Model};
use rand::RngExt;
use rand_distr::StandardNormal;

/// Why there are no error bars.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Withheld {
    /// The solver stopped short.
    NotConverged,
    /// The observations are much noisier than the model says.
    Misfit {
        /// Their squared scores, over what the model expects.
        ratio: f64,
    },
    /// The entries of the matrix are not independent, as the solvers' variances assume.
    Dependent {
        /// The mean square of its Gram matrix's eigenvalues, over what independence would give.
        spread: f64,
    },
    /// These two columns, counted from 0, are all but multiples of each other.
    Twins(usize, usize),
    /// One coefficient carries so much of the signal that a non-linear channel, which measures the
    /// signal's length less well than its direction, tells less about it than about the others.
    Dominant {
        /// Its share of the projections' power.
        share: f64,
    },
    /// The columns differ in scale, and VAMP gives them all one variance.
    UnequalColumns,
}

impl fmt::Display for Withheld {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotConverged => formatter.write_str("the solver did not converge"),
            Self::Misfit { ratio } => write!(
                formatter,
                "the observations are noisier than the channel allows (their misfit is {ratio:.1e} times its own)"
            ),
            Self::Dependent { spread } => write!(
                formatter,
                "the entries of the matrix are not independent (its spectrum's second moment is {spread:.2} times theirs)"
            ),
            Self::Twins(first, second) => write!(
                formatter,
                "columns {first} and {second} (counting from 0) are nearly the same"
            ),
            Self::Dominant { share } => write!(
                formatter,
                "one coefficient carries {:.0}% of the signal, and under this channel they hold only up to 10%",
                100.0 * share
            ),
            Self::UnequalColumns => {
                formatter.write_str("VAMP gives columns of unequal scale the same variance")
            }
        }
    }
}

/// The first reason, if any, not to trust the variances of a converged solution.
pub(super) fn objection(
    solution: &Solution,
    matrix: &dyn Operator,
    observations: &[f64],
    model: Model<'_>,
    profile: &Profile,
) -> Option<Withheld> {
    let is_unscaled = solution.method == Method::Vamp && profile.scales[Side::Columns].is_some();
    (profile.unusual_spread(matrix, 0.1).map(|spread| Withheld::Dependent { spread }))
        .or(is_unscaled.then_some(Withheld::UnequalColumns))
        .or_else(|| misfit(solution, observations, model))
        .or_else(|| dominance(solution, profile).filter(|_| !model.channel.is_additive()))
        .or_else(|| twins(matrix, profile))
}

/// Under the true model, the squared scores and the negated curvatures have the same mean.
fn misfit(solution: &Solution, observations: &[f64], model: Model<'_>) -> Option<Withheld> {
    let [mut slopes, mut curvatures] = [(); 2].map(|()| vec![0.0; observations.len()]);
    model.channel.scores(
        observations,
        solution.projections.message(),
        Batch::new(&mut slopes, &mut curvatures),
    );
    let variances = &solution.projections.variance;
    let expected: f64 = product(&curvatures, variances).iter().map(|share| share.abs()).sum();
    let ratio = dot(&product(&slopes, &slopes), variances) / expected;
    // In exact recovery, the last digits of the misfit are only where the solver stopped.
    let is_exact = squared_norm(&product(&slopes, variances))
        < 1e-17 * squared_norm(&solution.projections.mean);
    (!is_exact && ratio > 2.0 + 6.0 / (observations.len() as f64).sqrt())
        .then_some(Withheld::Misfit { ratio })
}

fn dominance(solution: &Solution, profile: &Profile) -> Option<Withheld> {
    let mut powers = product(&solution.estimate, &solution.estimate);
    if let Some(scales) = &profile.scales[Side::Columns] {
        powers = product(&powers, scales);
    }
    let total = powers.iter().sum::<f64>() + profile.scaled_sum(Side::Columns, &solution.variances);
    let share = powers.iter().copied().fold(0.0, f64::max) / total;
    (share > 0.1).then_some(Withheld::Dominant { share })
}

/// Looks for two columns whose products with a few random vectors are in proportion.
fn twins(matrix: &dyn Operator, profile: &Profile) -> Option<Withheld> {
    const PROBES: u64 = 12;
    const NEIGHBOURS: usize = 32;
    let gains = profile.gains(Side::Rows, matrix.shape().rows);
    let probe = |index| {
        let weights: Vec<f64> =
            stream(2, index).sample_iter(StandardNormal).take(gains.len()).collect();
        profile.remainder(matrix, Side::Columns, &product(&weights, &gains))
    };
    let products: Vec<Vec<f64>> = (0..PROBES).map(probe).collect();
    let sketch = |column: usize| {
        let sketch: Vec<f64> = products.iter().map(|products| products[column]).collect();
        let norm = squared_norm(&sketch).sqrt();
        (norm > 0.0).then(|| (column, scaled(&sketch, norm.recip())))
    };
    let mut sketches: Vec<_> = (0..matrix.shape().columns).filter_map(sketch).collect();
    sketches.sort_by(|left, right| left.1[0].abs().total_cmp(&right.1[0].abs()));
    sketches.iter().enumerate().find_map(|(at, (column, sketch))| {
        let twin = sketches[at + 1..]
            .iter()
            .take(NEIGHBOURS)
            .find(|other| dot(sketch, &other.1).abs() > 0.99)?;
        Some(Withheld::Twins(twin.0.min(*column), twin.0.max(*column)))
    })
}
