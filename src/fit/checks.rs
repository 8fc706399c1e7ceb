//! The conditions under which a solver's variances are error bars.

use crate::DynModel;
use crate::numeric::vector::{dot, product, scaled, squared_norm};
use crate::operator::{Operator, Side};
use crate::random::{normals, stream};
use crate::solver::profile::Profile;
use crate::solver::{Method, Solution, plan};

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
        && plan::looks_independent(matrix, profile)
        && !has_twins(matrix, profile)
}

/// Whether nothing is left of the error but rounding.
pub(super) fn is_exact_recovery(solution: &Solution) -> bool {
    solution.variances.iter().sum::<f64>() < 1e-17 * squared_norm(&solution.estimate)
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
