//! The errors of a penalised estimate on a new row.
//!
//! It predicts the observation that its projection `z` suits best: the label of least loss, or the
//! `y` whose loss is least at `z`.

use super::rows::Rows;
use crate::channel::average_over_outputs;
use crate::loss::Loss;
use crate::numeric::quadrature::Tolerance;
use crate::numeric::roots::find_root;
use crate::theory::errors::Alignment;
use crate::theory::output::Features;
use crate::{Error, Result};

/// The squared error of the predicted observation, and the chance that a label is wrong.
pub(super) fn test_errors(rows: &Rows<'_>, alignment: Alignment) -> Result<(f64, Option<f64>)> {
    let (teacher, Alignment { spread, gain, residual, .. }) = (&rows.teacher, alignment);
    let residual = residual.max(teacher.least_variance());
    let outputs = teacher.marginal();
    let labels = outputs.labels().unwrap_or_default();
    let borders: Vec<f64> = labels
        .windows(2)
        .map(|pair| border(&*rows.loss, pair[0], pair[1]))
        .collect::<Result<_>>()?;
    let edges = teacher.features(residual, gain)?.edges.with(&borders);
    let tolerance = Tolerance::new([1e-22 * teacher.power, 1e-22])
        .resolving(teacher.power.sqrt(), residual.sqrt());
    let features = Features { edges, width: 0.0 };
    let [squared, wrong] =
        teacher.average(spread, &features, rows.is_mirrored, tolerance, |z| {
            if let Some(&guess) = labels.get(borders.partition_point(|&border| border <= z)) {
                let errors = |y: f64, _| [(y - guess).powi(2), f64::from(y != guess)];
                return average_over_outputs(
                    &*teacher.channel,
                    gain * z,
                    residual,
                    tolerance,
                    errors,
                );
            }
            let truth = teacher.channel.predict(gain * z, residual)?;
            Ok([truth.variance + (truth.mean - best_observation(&*rows.loss, z)?).powi(2), 0.0])
        })?;
    // What is left at exact recovery comes from the least variance.
    let squared = if squared > 2.0 * teacher.least_variance() { squared } else { 0.0 };
    Ok((squared, outputs.labels().map(|_| wrong)))
}

/// The projection at which two neighbouring labels cost the same.
fn border(loss: &dyn Loss, lower: f64, upper: f64) -> Result<f64> {
    let (middle, reach) = (0.5 * (lower + upper), 4.0 * (1.0 + lower.abs() + upper.abs()));
    let excess = |z: f64| loss.value(lower, z) - loss.value(upper, z);
    let [left, right] = [middle - reach, middle + reach].map(|z| (z, excess(z)));
    if excess(middle) != 0.0 && left.1 * right.1 < 0.0 {
        find_root(left, right, 1e-15, |z| Ok(excess(z)))
    } else {
        Ok(middle)
    }
}

/// The observation whose loss is least at `z`.
fn best_observation(loss: &dyn Loss, z: f64) -> Result<f64> {
    let sample = |y: f64| (y, loss.proximal(y, z, 1.0).envelope.slope);
    let near = sample(if loss.validate(z).is_ok() { z } else { 0.0 });
    if near.1.abs() <= 1e-15 * near.0.abs() {
        return Ok(near.0);
    }
    let strides = std::iter::successors(Some(near.1), |stride| Some(4.0 * stride));
    let far =
        strides.take(400).map(|stride| sample(near.0 + stride)).find(|far| far.1 * near.1 <= 0.0);
    let far =
        far.ok_or(Error::Unsolved { what: "the observation that a loss predicts", last: z })?;
    find_root(near, far, 0.0, |y| Ok(sample(y).1))
}
