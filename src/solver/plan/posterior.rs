//! The choice of method for a posterior.

use super::gram_cost;
use crate::operator::{Operator, Shape, can_copy_columns};
use crate::prior::Prior;
use crate::solver::Method;
use crate::solver::profile::Profile;
use crate::{DynModel, Error, Result};

/// Bounds on `M N min(M, N)`: for a factorisation that costs next to nothing, for one in every
/// iteration, for one that is too quick to be worth avoiding, and for any at all.
const INSTANT: f64 = 5e7;
const REPEATED: f64 = 3e8;
const QUICK: f64 = 1e9;
const AFFORDABLE: f64 = 2e11;

/// With so few columns, a factorisation costs little more than reading the matrix.
const FEW_COLUMNS: usize = 64;

/// The bounds on M and on `M min(M, N)` for labels that are sampled exactly.
const FEW_LABELS: [usize; 2] = [500, 60_000];

/// A sampler reads a dense copy thousands of times, so that has at most this many entries: of a matrix that
/// is dense already, and of any other.
const COPIED_ENTRIES: [f64; 2] = [1e8, 2e7];

/// The most columns and entries of a small system, and the most likelihoods that are enumerated.
const SMALL_COLUMNS: usize = 32;
const SMALL_ENTRIES: usize = 1 << 13;
const ENUMERATED: f64 = 5e6;

fn cost(shape: Shape) -> f64 {
    if shape.columns <= FEW_COLUMNS { 0.0 } else { gram_cost(shape) }
}

/// Whether there is time and memory to copy and factorise the matrix.
pub(crate) fn can_factorise(matrix: &dyn Operator) -> bool {
    let shape @ Shape { rows, columns } = matrix.shape();
    let most = COPIED_ENTRIES[usize::from(matrix.stored().is_none())];
    (cost(shape) == 0.0 || cost(shape) <= AFFORDABLE && rows as f64 * columns as f64 <= most)
        && can_copy_columns::<[f64; 4]>(matrix, columns)
}

/// Whether that can be done in every iteration.
pub(crate) fn can_propagate(matrix: &dyn Operator) -> bool {
    cost(matrix.shape()) <= REPEATED && can_factorise(matrix)
}

/// The iterations of expectation propagation that error bars may take.
pub(crate) fn refinements(shape: Shape) -> usize {
    ((AFFORDABLE / cost(shape)) as usize).clamp(15, 300)
}

/// Whether a factorisation takes no longer than a few sweeps of the sampler.
pub(crate) fn is_instant(matrix: &dyn Operator) -> bool {
    cost(matrix.shape()) <= INSTANT
}

/// Whether there is time to sample labels exactly, which takes ten times the sweeps. With more,
/// each row has so little say that a Gaussian stands in for it.
pub(crate) fn has_few_labels(Shape { rows, columns }: Shape) -> bool {
    rows <= FEW_LABELS[0] && rows * rows.min(columns) <= FEW_LABELS[1]
}

/// Whether the spectrum is spread like that of independent entries.
pub(crate) fn looks_independent(matrix: &dyn Operator, profile: &Profile) -> bool {
    profile.unusual_spread(matrix, 0.1).is_none()
}

/// The method for a model that is partly learned, and the one that takes over if it gives up.
pub(crate) fn for_fit(
    asked: Method,
    matrix: &dyn Operator,
    can_sample: bool,
    is_independent: impl FnOnce() -> bool,
) -> Result<(Method, Option<Method>)> {
    let is_sampled = can_sample && can_factorise(matrix);
    let general = if is_sampled { Method::Sampling } else { Method::Vamp };
    Ok(match asked {
        Method::Automatic if is_sampled && cost(matrix.shape()) <= QUICK => {
            (Method::Sampling, None)
        }
        Method::Automatic if can_propagate(matrix) => (Method::Propagation, Some(general)),
        Method::Automatic if is_independent() => (Method::Gamp, Some(general)),
        Method::Automatic => (general, None),
        Method::Sampling if !is_sampled => {
            let reason = "sampling needs the default prior, a channel with noise that can tell \
                          the two signs apart, and a matrix that can be factorised";
            return Err(Error::Unsupported { reason });
        }
        method => (method, None),
    })
}

/// The method for a given model. Message passing needs many columns, unless the posterior has one mode.
pub(crate) fn for_model(
    asked: Method,
    matrix: &dyn Operator,
    observations: &[f64],
    model: DynModel<'_>,
) -> Result<Method> {
    let Shape { rows, columns } = matrix.shape();
    let support = model.prior.support();
    let is_discrete = support.edges.is_empty();
    // No chain can move within the plane that exact values leave, and mirrored modes average to zero.
    let is_small = columns <= SMALL_COLUMNS
        && rows * columns <= SMALL_ENTRIES
        && (is_discrete || !model.has_exact_values(observations))
        && !model.is_sign_symmetric();
    let is_listed = is_small
        && is_discrete
        && (support.atoms.len() as f64).powi(columns as i32) * rows as f64 <= ENUMERATED;
    match asked {
        Method::Automatic | Method::Enumeration if is_listed => Ok(Method::Enumeration),
        Method::Automatic if is_small && !is_log_concave(model.prior) => Ok(Method::Sampling),
        Method::Automatic if is_small => Ok(Method::Propagation),
        Method::Sampling if is_small => Ok(asked),
        Method::Sampling | Method::Enumeration => {
            let reason = "a given model is sampled or enumerated only on a small system, with noise or a discrete prior";
            Err(Error::Unsupported { reason })
        }
        _ => Ok(asked),
    }
}

/// Under a log-concave prior, no posterior is wider than the noise.
fn is_log_concave(prior: &dyn Prior) -> bool {
    let (support, moments) = (prior.support(), prior.moments());
    let is_narrower = |(step, noise): (i32, f64)| {
        let seen = moments.mean + 0.125 * f64::from(step) * moments.variance.sqrt();
        prior.posterior(seen, noise).variance <= 1.001 * noise
    };
    let noises = [0.01, 0.1].map(|share| share * moments.variance);
    support.atoms.is_empty()
        && (-32..=32).flat_map(|step| noises.map(|noise| (step, noise))).all(is_narrower)
}
