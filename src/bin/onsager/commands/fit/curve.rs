//! The test loss against the strength, as JSON and as a plot.

use onsager::fit::TuningPoint;
use onsager::plot::Chart;
use serde_json::{Value, json};

pub fn records(points: &[TuningPoint]) -> Vec<Value> {
    let record = |point: &TuningPoint| {
        json!({
            "lambda": point.strength, "test_loss": point.loss,
            "test_loss_standard_error": point.standard_error,
        })
    };
    points.iter().map(record).collect()
}

/// At a strength of 1, the penalty has this `lambda`. The strength that was `chosen` is marked.
pub fn chart(points: &[TuningPoint], lambda: f64, chosen: Option<f64>) -> Chart {
    let bars =
        points.iter().map(|point| (lambda * point.strength, point.loss, point.standard_error));
    let chart = Chart::new("Loss on rows that were left out", "lambda", "mean loss")
        .with_log_x()
        .points_with_errors("with one standard error", bars);
    chosen.into_iter().fold(chart, |chart, strength| chart.vertical("chosen", lambda * strength))
}
