//! Where a solve begins.

use super::baseline::Baseline;
use super::certificate::Certificate;
use super::setting::{Certified, Setting};
use super::task::{Columns, Iterate};
use super::{Design, Objective};
use crate::error::require;
use crate::operator::{Operator, Side, products};
use crate::solver::{Start, is_worth_threads};
use crate::{Proximal, Result};

/// The two terms of an objective on its `design`.
pub(super) fn terms<'a>(
    objective: &'a Objective<'a>,
    design: &Design<'_>,
) -> (Baseline<'a>, Columns<'a>) {
    let mut rows = Baseline::new(objective.costs.as_dyn(), objective.has_intercept);
    let count = design.shape().columns;
    let regulariser = objective.regulariser.at(objective.strength, count);
    let nearest = regulariser.nearest_allowed(vec![0.0; count]);
    if nearest.iter().any(|&x| x != 0.0) {
        rows.widen(&products(design, Side::Rows, &nearest));
    }
    rows.settle_step(design, &regulariser);
    let columns = Columns::new(design, regulariser, &rows);
    (rows, columns)
}

/// The first iterate, with its certificate.
pub(super) fn first_best(setting: &Setting<'_>) -> Result<Certified> {
    let (task, start) = (setting.task(), setting.solver.start.as_ref());
    let iterate = first_iterate(setting, start);
    // Only a sparse penalty's plan needs the pulls on a start of zero.
    let is_blind = setting.certifier.has_gap
        && task.is_smooth()
        && start.is_none()
        && is_worth_threads(setting.design.matrix.shape());
    let best = if is_blind {
        Certified { certificate: Certificate::of_baseline(task, &iterate), iterate }
    } else {
        setting.certify(iterate)
    };
    let requirement = "finite: the bounds or the start make the loss overflow";
    require("the objective at the start", best.certificate.objective, true, requirement)?;
    Ok(best)
}

/// The `start`, or else the baseline, moved inside the penalty's bounds.
pub(super) fn first_iterate(setting: &Setting<'_>, start: Option<&Start>) -> Iterate {
    let Setting { design, rows, ref columns, .. } = *setting;
    let shape = design.matrix.shape();
    let intercept = if rows.intercept.is_finite() { rows.intercept } else { 0.0 };
    let estimate = match start {
        Some(start) => design.unknowns(start.estimate.clone(), start.intercept),
        None => design.unknowns(vec![0.0; shape.columns], intercept),
    };
    let estimate = columns.regulariser.nearest_allowed(estimate);
    let is_zero = estimate[..shape.columns].iter().all(|&x| x == 0.0);
    let projections = if is_zero {
        vec![design.intercept(&estimate); shape.rows]
    } else {
        products(design, Side::Rows, &estimate)
    };
    let scores = start.map(|start| &start.scores).filter(|scores| scores.len() == shape.rows);
    let step = if rows.is_differentiable && (is_zero || !rows.is_convex) { 0.0 } else { rows.step };
    let mut found = vec![Proximal::default(); shape.rows];
    let centre = |row: usize| projections[row] - scores.map_or(0.0, |scores| step * scores[row]);
    rows.costs.each_proximal(|row| (centre(row), step), &mut found);
    Iterate::new(estimate, &found)
}
