//! Forward selection of a spin's neighbours, for samples too few or too sparse for all its couplings.

use super::alone::Neighbourhood;
use super::{Ending, Learner, Regression};
use crate::Result;
use crate::ising::pair::{Evidence, Pair};
use crate::ising::series::Series;
use crate::linalg::cholesky::Cholesky;
use crate::numeric::vector::sum_over;
use crate::penalty::ElasticNet;

/// The most neighbours that are selected, and the samples that each needs.
const MOST_NEIGHBOURS: usize = 100;
const SAMPLES_FOR_EACH: f64 = 10.0;

/// Candidates join together if their scores are this share of the best one's.
const CLOSE_SHARE: f64 = 0.8;

pub(super) fn select(
    learner: &Learner<'_>,
    series: &Series<'_>,
    spin: usize,
) -> Result<Regression> {
    let mut found = Regression { weights: vec![0.0; series.size], ending: Ending::Converged };
    let effective = series.effective_total();
    let threshold = ((2.0 * (series.size as f64).ln() + 2.0) * series.total / effective).sqrt();
    let most = MOST_NEIGHBOURS.min((effective / SAMPLES_FOR_EACH) as usize);
    let mut chosen: Vec<usize> = Vec::new();
    loop {
        let problem = Neighbourhood::new(learner, series, spin, chosen.clone())?;
        let (refitted, solution) = problem.solve(ElasticNet::ridge(1.0)?, &found.weights, 1e-11)?;
        found = refitted;
        let evidence =
            weigh(learner, series, spin, &found.weights, &problem.local_fields(&solution));
        let is_open =
            |other: &usize| !chosen.contains(other) && evidence[*other].score.abs() > threshold;
        let mut open: Vec<usize> = (0..series.size).filter(is_open).collect();
        open.sort_by(|&one, &other| {
            evidence[other].score.abs().total_cmp(&evidence[one].score.abs())
        });
        let Some(best) =
            open.first().map(|&best| evidence[best].score.abs()).filter(|_| chosen.len() < most)
        else {
            return Ok(found);
        };
        open.retain(|&other| evidence[other].score.abs() >= CLOSE_SHARE * best);
        chosen.extend(open.into_iter().take((most - chosen.len()).min(3 + chosen.len())));
    }
}

/// The evidence on each coupling of a spin, given its selected ones.
pub(in crate::ising) fn weigh(
    learner: &Learner<'_>,
    series: &Series<'_>,
    spin: usize,
    weights: &[f64],
    fields: &[f64],
) -> Vec<Evidence> {
    let (size, values) = (series.size, series.line(spin));
    let costs: Vec<_> = values
        .iter()
        .zip(fields)
        .map(|(&value, &field)| learner.cost.derivatives(value.into(), field))
        .collect();
    let sum =
        |term: &dyn Fn(usize) -> f64| sum_over(series.rows, |row| series.count(row) * term(row));
    let curvature = sum(&|row| costs[row].curvature);
    let noise = sum(&|row| costs[row].slope.powi(2)).sqrt();
    let slope = sum(&|row| costs[row].slope);
    let scores: Vec<f32> = costs
        .iter()
        .enumerate()
        .map(|(row, cost)| (-series.count(row) * cost.slope) as f32)
        .collect();
    let mut pulls: Vec<f64> = (0..size)
        .map(|other| series.overlap(other, &scores) + slope * series.centres[other])
        .collect();

    let chosen: Vec<usize> =
        (0..size).filter(|&other| other != spin && weights[other] != 0.0).collect();
    let (factor, variances) = explain(series, &chosen, curvature, &mut pulls);

    let pair = |other: usize| Pair([series.centres[spin], series.centres[other]]);
    let of_candidate = |other: usize| {
        let variance = variances[other];
        if other == spin || variance < 1e-9 {
            return Evidence::default();
        }
        // The prior keeps the step finite.
        let step = pulls[other] / (curvature * variance);
        let score = pulls[other] / (noise * variance.sqrt());
        Evidence {
            coupling: pulls[other] / (curvature * variance + 1.0),
            score: score * pair(other).skew_of_step(step),
        }
    };
    let mut evidence: Vec<Evidence> = (0..size).map(of_candidate).collect();
    let inverse = factor.inverse();
    for (place, &other) in chosen.iter().enumerate() {
        let coupling = weights[other];
        let error = noise * inverse[place * (chosen.len() + 1)].sqrt() / curvature;
        evidence[other] =
            Evidence { coupling, score: coupling / error * pair(other).skew_of_coupling(coupling) };
    }
    evidence
}

/// Takes out of each spin's pull what the `chosen` spins explain. Gives the factor of their
/// covariance, under the prior, and the variance that each spin has left.
fn explain(
    series: &Series<'_>,
    chosen: &[usize],
    curvature: f64,
    pulls: &mut [f64],
) -> (Cholesky, Vec<f64>) {
    let size = series.size;
    let block = series.covariance.restricted(chosen);
    let factor = Cholesky::new(chosen.len(), |place, row| {
        row.copy_from_slice(block.row(place));
        row[place] += curvature.recip();
    });
    let mut shared: Vec<f64> =
        chosen.iter().flat_map(|&other| series.covariance.row(other)).copied().collect();
    let mut own_pulls: Vec<f64> = chosen.iter().map(|&other| pulls[other]).collect();
    factor.whiten(&mut shared, size);
    factor.whiten(&mut own_pulls, 1);
    let mut variances: Vec<f64> =
        (0..size).map(|other| series.covariance.row(other)[other]).collect();
    for (line, own_pull) in shared.chunks(size).zip(own_pulls) {
        for ((variance, pull), entry) in variances.iter_mut().zip(&mut *pulls).zip(line) {
            (*variance, *pull) = (*variance - entry * entry, *pull - entry * own_pull);
        }
    }
    (factor, variances)
}
