//! The factor by which an unpenalised regression inflates a spin's couplings.

use super::dense::Fit;
use crate::Result;
use crate::inflation::LeftOut;
use crate::linalg::cholesky::Cholesky;
use crate::loss::Loss;
use crate::numeric::vector::dot;

/// Past this many independent samples for each spin, the bias is below what they can measure of it.
const UNBIASED_ALPHA: f64 = 500.0;

/// A regression as each sample would see it, had that sample been left out.
pub(super) struct Cavity {
    pub fields: Vec<f64>,
    /// How far a sample moves its own field, for each unit of the cost's slope.
    pub variance: f64,
    pub response: f64,
    pub unknowns: f64,
    /// The variance that the error of each unknown adds to the fields.
    pub noise: f64,
}

/// The factor, given the spins whose couplings are clearly real.
pub(super) fn measure(fit: Fit<'_>, cavity: &Cavity, strong: &[usize]) -> Result<f64> {
    let (learner, series) = (fit.learner, fit.series);
    let is_consistent = is_consistent(learner.cost);
    if is_consistent && cavity.variance * cavity.response * UNBIASED_ALPHA < series.total {
        return Ok(1.0);
    }
    let (shares, own_part) = project(fit, strong);
    let (labels, strong_fields) = (series.values(fit.spin), series.sparse_fields(&shares));
    let [whole, part] = [&cavity.fields, &strong_fields].map(|projections| LeftOut {
        projections,
        labels: &labels,
        weights: series.counts,
        response: cavity.response,
    });
    let signal = whole.spread(learner.has_fields) - cavity.unknowns * cavity.noise;
    let explained = part.spread(learner.has_fields);
    let over_log_odds = if explained > 0.5 * signal.max(0.0) {
        // The field of a few neighbours is far from Gaussian, but it can be refitted with no bias.
        let weak = signal - explained + strong.len() as f64 * cavity.noise;
        if weak > 4.0 * (2.0 * cavity.unknowns).sqrt() * cavity.noise {
            part.inflation_beside(weak)?
        } else {
            // The other couplings are noise, so the strong ones are to match the refit alone.
            own_part * part.inflation_beside(0.0)?
        }
    } else {
        let score = |row: usize, label| {
            let step = learner.cost.proximal(label, cavity.fields[row], cavity.variance);
            -series.count(row) * step.envelope.slope
        };
        whole.inflation(score, signal, 0.0)?.factor
    };
    // The log-odds of a spin are twice its field. Overfitting never shrinks a consistent estimate.
    Ok((2.0 * over_log_odds).max(if is_consistent { 1.0 } else { 0.0 }))
}

/// The couplings with which some spins best mimic the whole fitted field, and how much of that is
/// their own terms. The two differ, since the errors of correlated spins' couplings cancel.
fn project(Fit { series, spin, weights, .. }: Fit<'_>, onto: &[usize]) -> (Vec<f64>, f64) {
    let covariance = |other: usize| {
        let row = series.covariance.row(other);
        dot(row, weights) - row[spin] * weights[spin]
    };
    let covariances: Vec<f64> = onto.iter().map(|&other| covariance(other)).collect();
    let own: Vec<f64> = onto.iter().map(|&other| weights[other]).collect();
    let mut shares = covariances.clone();
    let block = series.covariance.restricted(onto);
    Cholesky::new(onto.len(), |place, row| row.copy_from_slice(block.row(place)))
        .solve(&mut shares);
    let mut couplings = vec![0.0; series.size];
    onto.iter().zip(&shares).for_each(|(&other, &share)| couplings[other] = share);
    (couplings, dot(&own, &covariances) / dot(&shares, &covariances))
}

/// Whether the expected cost is least at the true field.
fn is_consistent(cost: &dyn Loss) -> bool {
    [0.3, 1.5].into_iter().all(|field: f64| {
        let pull = |spin: f64| (spin * field).exp() * cost.derivatives(spin, field).slope;
        (pull(1.0) + pull(-1.0)).abs() <= 1e-9 * pull(1.0).abs()
    })
}
