//! How wrong an estimate is, and how wrong its predictions are.

use super::output::Output;
use crate::Result;

/// The errors of one estimator, in the limit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Errors {
    /// `|estimate - x|^2 / N`, up to a global sign if the model cannot tell.
    pub mse: f64,
    /// The angle between the estimate and `x`, in radians.
    pub angle: f64,
    /// The mean squared error of the predicted observation for a new row.
    pub test_mse: f64,
    /// The chance that the likeliest label for a new row is wrong, if the channel gives labels.
    pub classification_error: Option<f64>,
}

/// How the student's projection `p` for a new row relates to the teacher's, `z`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Alignment {
    /// The mean square of `p`.
    pub spread: f64,
    /// Given `p`, `z` is `N(gain * p, residual)`.
    pub gain: f64,
    pub residual: f64,
    /// The student believes that it is `N(p, variance)`.
    pub variance: f64,
}

impl Alignment {
    /// A student whose beliefs are right.
    pub fn matched(overlap: f64, variance: f64) -> Self {
        Self { spread: overlap, gain: 1.0, residual: variance, variance }
    }
}

impl Errors {
    pub(super) fn new(
        mse: f64,
        angle: f64,
        teacher: &Output<'_>,
        student: &Output<'_>,
        alignment: Alignment,
    ) -> Result<Self> {
        let least = teacher.resolved_variance();
        let at_least = |least: f64| {
            let Alignment { residual, variance, .. } = alignment;
            generalisation(
                teacher,
                student,
                Alignment {
                    residual: residual.max(least),
                    variance: variance.max(least),
                    ..alignment
                },
            )
        };
        let mut errors = at_least(least)?;
        if teacher.is_noiseless && alignment.residual < least {
            // Both errors are linear in the deviation here.
            let (further, shortfall) =
                (at_least(4.0 * least)?, 1.0 - (alignment.residual / least).sqrt());
            for (error, further) in errors.iter_mut().zip(further) {
                let limit = *error - shortfall * (further - *error);
                *error = if limit > 1e-6 * *error { limit } else { 0.0 };
            }
        }
        let has_labels = teacher.marginal().labels().is_some();
        Ok(Self {
            mse,
            angle,
            test_mse: errors[0],
            classification_error: has_labels.then_some(errors[1]),
        })
    }
}

/// The squared error and the classification error on a new row.
fn generalisation(
    teacher: &Output<'_>,
    student: &Output<'_>,
    alignment: Alignment,
) -> Result<[f64; 2]> {
    let Alignment { spread, gain, residual, variance } = alignment;
    let features = teacher.features(residual, gain)?.with(&student.features(variance, 1.0)?);
    let tolerance = teacher.tolerance(residual, &features, [1e-28 * teacher.power.min(1.0), 1e-28]);
    let outputs = teacher.marginal();
    let labels = outputs.labels().unwrap_or_default();
    teacher.average(
        spread,
        &features,
        teacher.is_even && student.is_even,
        tolerance,
        |projection| {
            let truth = teacher.channel.predict(gain * projection, residual)?;
            let guess = student.channel.predict(projection, variance)?.mean;
            let belief =
                |label: f64| student.channel.score(label, projection, variance).ln_evidence;
            let choice = labels
                .iter()
                .map(|&label| (belief(label), label))
                .max_by(|a, b| a.0.total_cmp(&b.0));
            let others =
                labels.iter().filter(|&&label| choice.is_some_and(|choice| label != choice.1));
            let wrong = others.map(|&label| {
                teacher.channel.score(label, gain * projection, residual).ln_evidence.exp()
            });
            Ok([truth.variance + (truth.mean - guess).powi(2), wrong.sum()])
        },
    )
}
