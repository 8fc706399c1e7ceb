//! How a classifier's projections relate to the log-odds of a logistic model.

use super::LeaveOneOut;
use crate::loss::Logistic;
use crate::numeric::vector::{mean, sum_over};
use crate::operator::{Dense, Order, Shape};
use crate::penalty::ElasticNet;
use crate::solver::{Objective, Solver};
use crate::{Error, Result};

/// A logistic function averaged over a variance `v` is flatter by about `sqrt(1 + BLUR v)`.
const BLUR: f64 = 0.35;

/// The log-odds `gain * projection + shift`.
pub(super) struct Calibration {
    pub gain: f64,
    shift: f64,
}

impl Calibration {
    /// Logistic regression of the labels on the projections, with a faint ridge that keeps it finite.
    pub fn fit(projections: &[f64], labels: &[f64], has_shift: bool) -> Result<Self> {
        let column = Dense::new(projections, Shape::new(labels.len(), 1), Order::ColumnMajor)?;
        let ridge = ElasticNet::ridge(
            1e-3 * sum_over(labels.len(), |row| projections[row].powi(2)) / labels.len() as f64
                + 1e-50,
        )?;
        let objective = Objective::new(&column, labels, &Logistic, &ridge)?;
        let solution = Solver::new().minimise(&if has_shift {
            objective.with_intercept()
        } else {
            objective
        })?;
        Ok(Self { gain: solution.estimate[0], shift: solution.intercept })
    }
}

/// The factor by which debiased coefficients exceed those of a logistic model for the labels
/// (Sur and Candes, 2019), given the variance of the `signal` in their projections.
///
/// It is the ratio of how the scores answer the true log-odds to how they answer the projections.
pub(super) fn inflation(
    objective: &Objective<'_>,
    found: &LeaveOneOut,
    signal: f64,
) -> Result<f64> {
    let (costs, (projections, steps)) =
        (&objective.costs, (&found.projections.mean, &found.projections.variance));
    let (rows, centre) = (projections.len(), mean(projections));
    let Calibration { gain, shift } = Calibration::fit(projections, costs.observations(), true)?;
    // With no signal, a row's own absence makes its prediction lean the wrong way.
    let (gain, shift) = if gain > 0.0 { (gain, shift) } else { (0.0, shift + gain * centre) };
    let explained =
        gain * gain * sum_over(rows, |row| (projections[row] - centre).powi(2)) / rows as f64;
    let answer = |row: usize| {
        let score = |label| {
            -costs.proximal_for(row, label, projections[row], steps[row].max(1e-30)).envelope.slope
        };
        (score(1.0) - score(-1.0)) * 0.25 / (0.5 * (gain * projections[row] + shift)).cosh().powi(2)
    };
    let sharp = sum_over(rows, answer) / found.response;
    // The log-odds have an unseen part, of variance `v`, which flattens the answer. With
    // `b = 1 + BLUR v`, their whole variance is both `b explained + v` and `b signal / sharp^2`.
    let unseen = (signal / (sharp * sharp) - explained).max(0.0);
    let sharpness = 1.0 - BLUR * unseen;
    if sharpness > 0.15 && sharp.is_normal() {
        Ok(sharp * sharpness.sqrt())
    } else {
        Err(Error::Unsupported {
            reason: "the labels are too nearly noiseless to set the scale of the coefficients",
        })
    }
}
