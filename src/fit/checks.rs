//! The conditions under which a solver's variances are error bars.

use std::fmt;

use crate::numeric::vector::{dot, product, scaled, squared_norm};
use crate::operator::{Operator, Side};
use crate::random::{normals, stream};
use crate::solver::profile::Profile;
use crate::solver::{Method, Solution};
use crate::{Batch, DynModel};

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
    /// The solver's shared variances do not suit the matrix, and it is too large to give each
    /// coefficient its own.
    TooLarge,
    /// Expectation propagation, which gives each coefficient its own variance, did not settle.
    Unsettled,
}

impl fmt::Display for Withheld {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotConverged => formatter.write_str("the solver did not converge"),
            Self::Misfit { ratio } => write!(
                formatter,
                "the observations are noisier than the channel allows (their misfit is {ratio:.1e} times its own)"
            ),
            Self::TooLarge => formatter.write_str(
                "the columns are not independent and alike, and the matrix is too large to refine their variances",
            ),
            Self::Unsettled => formatter.write_str(
                "the variances did not settle, as when many sets of columns explain the observations equally well",
            ),
        }
    }
}

/// Whether the spectrum is spread like that of independent entries.
pub(super) fn looks_independent(matrix: &dyn Operator, profile: &Profile) -> bool {
    profile.unusual_spread(matrix, 0.1).is_none()
}

/// Whether the variances of GAMP or VAMP are those of the posterior.
pub(super) fn can_share_variances(
    solution: &Solution,
    matrix: &dyn Operator,
    model: DynModel<'_>,
    profile: &Profile,
) -> bool {
    let is_unscaled = solution.method == Method::Vamp && profile.scales[Side::Columns].is_some();
    !is_unscaled
        && (model.channel.is_additive() || !has_dominant(solution, profile))
        && looks_independent(matrix, profile)
        && !has_twins(matrix, profile)
}

/// Whether nothing is left of the error but rounding.
pub(super) fn is_exact_recovery(solution: &Solution) -> bool {
    solution.variances.iter().sum::<f64>() < 1e-17 * squared_norm(&solution.estimate)
}

/// Under the true model, the squared scores and the negated curvatures have the same mean.
pub(super) fn misfit(
    solution: &Solution,
    observations: &[f64],
    model: DynModel<'_>,
) -> Option<Withheld> {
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

/// Whether one coefficient carries so much of the signal that a non-linear channel, which measures
/// the signal's length less well than its direction, tells less about it than about the others.
fn has_dominant(solution: &Solution, profile: &Profile) -> bool {
    let mut powers = product(&solution.estimate, &solution.estimate);
    if let Some(scales) = &profile.scales[Side::Columns] {
        powers = product(&powers, scales);
    }
    let total = powers.iter().sum::<f64>() + profile.scaled_sum(Side::Columns, &solution.variances);
    powers.iter().any(|&power| power > 0.1 * total)
}

/// Looks for two columns whose products with a few random vectors are in proportion.
fn has_twins(matrix: &dyn Operator, profile: &Profile) -> bool {
    const PROBES: u64 = 12;
    const NEIGHBOURS: usize = 32;
    let gains = profile.gains(Side::Rows, matrix.shape().rows);
    let probe = |index| {
        let weights = normals(gains.len(), &mut stream(2, index));
        profile.remainder(matrix, Side::Columns, &product(&weights, &gains))
    };
    let products: Vec<Vec<f64>> = (0..PROBES).map(probe).collect();
    let sketch = |column: usize| {
        let sketch: Vec<f64> = products.iter().map(|products| products[column]).collect();
        let norm = squared_norm(&sketch).sqrt();
        (norm > 0.0).then(|| scaled(&sketch, norm.recip()))
    };
    let mut sketches: Vec<_> = (0..matrix.shape().columns).filter_map(sketch).collect();
    sketches.sort_by(|left, right| left[0].abs().total_cmp(&right[0].abs()));
    sketches.iter().enumerate().any(|(at, sketch)| {
        sketches[at + 1..].iter().take(NEIGHBOURS).any(|other| dot(sketch, other).abs() > 0.99)
    })
}
