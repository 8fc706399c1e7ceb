//! The evidence in an unpenalised regression, whose couplings are inflated and noisier than Fisher's
//! information says.

use super::pair::{Evidence, Pair};
use crate::Result;
use crate::fit::inflation::{LeftOut, inflation};
use crate::ising::Learner;
use crate::ising::learning::series::Series;
use crate::numeric::roots::find_root;
use crate::numeric::vector::{add_scaled, sum_over};

/// Past this many samples for each spin, the bias is below what the samples can measure of it.
const UNBIASED_ALPHA: f64 = 500.0;

/// A coupling this many standard errors from zero is taken to be real.
const STRONG_SCORE: f64 = 4.0;

/// The evidence on each coupling of a spin, and the scores of the samples.
pub(super) fn weigh(
    learner: &Learner<'_>,
    series: &Series<'_>,
    precision: &[f64],
    spin: usize,
    weights: &[f64],
    fields: &[f64],
) -> Result<(Vec<Evidence>, Vec<f32>)> {
    let (size, values, cost) = (series.size, series.values(spin), learner.cost);
    let costs: Vec<_> =
        values.iter().zip(fields).map(|(&value, &field)| cost.derivatives(value, field)).collect();
    let sum =
        |term: &dyn Fn(usize) -> f64| sum_over(series.rows, |row| series.count(row) * term(row));
    let response = |variance: f64| {
        sum_over(series.rows, |row| {
            series.count(row) * costs[row].curvature / (1.0 + variance * costs[row].curvature)
        })
    };

    // The variance of a field without its own sample is set by the degrees of freedom.
    let freedom = (size - usize::from(!learner.has_fields)) as f64;
    let excess = |variance: f64| variance * response(variance) - freedom;
    let far = (0..60)
        .map(|doublings| freedom / response(0.0) * f64::from(doublings).exp2())
        .map(|far| (far, excess(far)))
        .find(|far| far.1 >= 0.0);
    let Some(far) = far else {
        return Ok((vec![Evidence::default(); size], vec![0.0; series.rows]));
    };
    let variance = find_root((0.0, -freedom), far, 1e-6 * far.0, |variance| Ok(excess(variance)))?;
    let (response, noise) = (response(variance), sum(&|row| costs[row].slope.powi(2)));
    let error = noise / (response * response);

    let own = &precision[spin * size..][..size];
    let plain_score = |other: usize| {
        // The inverse of a sample covariance is too large by this factor.
        let unexplained = (precision[other * (size + 1)] - own[other] * own[other] / own[spin])
            * (1.0 - freedom / series.total);
        if other == spin { 0.0 } else { weights[other] / (error * unexplained).sqrt() }
    };

    let mut bias = 1.0;
    if series.total < UNBIASED_ALPHA * size as f64 {
        let left_out: Vec<f64> =
            fields.iter().zip(&costs).map(|(field, cost)| field + variance * cost.slope).collect();
        let mut strong = vec![0.0; series.rows];
        for other in (0..size).filter(|&other| plain_score(other).abs() > STRONG_SCORE) {
            add_scaled(&mut strong, weights[other], &series.values(other));
        }
        let [rows, strong] = [&left_out, &strong].map(|projections| LeftOut {
            projections,
            labels: &values,
            weights: series.counts,
            response,
        });
        let signal = rows.spread(learner.has_fields) - freedom * error;
        let explained = strong.spread(learner.has_fields);
        // The log-odds of a spin are twice its field.
        bias = 2.0
            * if explained > 0.5 * signal.max(0.0) {
                // The field of a few neighbours is far from Gaussian, but it can be refitted with no bias.
                let weak = Some(signal - explained)
                    .filter(|&weak| weak > 4.0 * (2.0 * freedom).sqrt() * error);
                strong.inflation_beside(weak.unwrap_or(0.0))?
            } else {
                let score = |row: usize, label| {
                    -series.count(row)
                        * cost.proximal(label, left_out[row], variance).envelope.slope
                };
                inflation(&rows, score, signal)?.0
            };
    }
    let of_other = |other: usize| {
        let coupling = if other == spin { 0.0 } else { weights[other] / bias };
        let skew = Pair([series.centres[spin], series.centres[other]]).skew_of_coupling(coupling);
        Evidence { coupling, score: skew * plain_score(other) }
    };
    Ok(((0..size).map(of_other).collect(), costs.iter().map(|cost| cost.slope as f32).collect()))
}
