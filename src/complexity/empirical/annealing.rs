//! Good binary weights, by simulated annealing from the signs of Hebb's rule.

use rand::RngExt;

use super::signs::{Columns, errors, score};
use crate::numeric::vector::{add_scaled, dot};
use crate::random::Generator;

const SWEEPS: i32 = 400;

/// The temperature falls from the first of these to the second, in units of `sqrt(alpha)`. Random
/// patterns freeze at about a third.
const TEMPERATURES: [f64; 2] = [0.7, 0.12];

pub(super) fn best_score(columns: &Columns, labels: &[f64], rng: &mut Generator) -> f64 {
    let mut weights: Vec<f64> = columns.iter().map(|column| dot(column, labels).signum()).collect();
    let [hot, cold] =
        TEMPERATURES.map(|unit| unit * (columns.rows as f64 / weights.len() as f64).sqrt());
    let mut fewest = usize::MAX;
    for sweep in 0..SWEEPS {
        let temperature = hot * (cold / hot).powf(f64::from(sweep) / f64::from(SWEEPS));
        // Starting afresh keeps rounding from building up.
        let mut projections = columns.project(weights.iter().copied());
        let mut current = errors(labels, projections.iter().copied());
        for (weight, column) in weights.iter_mut().zip(columns.iter()) {
            let change = -2.0 * *weight;
            let flipped =
                errors(labels, projections.iter().zip(column).map(|(z, x)| z + change * x));
            fewest = fewest.min(current).min(flipped);
            if rng.random::<f64>() < ((current as f64 - flipped as f64) / temperature).exp() {
                add_scaled(&mut projections, change, column);
                (*weight, current) = (-*weight, flipped);
            }
        }
        if fewest == 0 {
            break;
        }
    }
    score(fewest, columns.rows)
}
