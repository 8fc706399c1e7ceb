//! How far an iterate is from the minimum: the duality gap, and the optimality residual.

use super::baseline::Baseline;
use super::smoothed::Smoothed;
use super::task::{Columns, Iterate, ROUNDING, Task};
use crate::Proximal;
use crate::numeric::vector::{squared_norm, sum_over};
use crate::operator::{Side, products};

/// Newton steps that are spent on balancing the dual variable.
const BALANCING_STEPS: usize = 12;

/// A free coefficient is taken to be within this many of the baseline's spreads of its best value.
const FURTHEST: f64 = 10.0;

/// The share of the natural step that tests a point for being stationary.
const SHORT: f64 = 1e-3;

#[derive(Clone)]
pub(super) struct Certificate {
    pub objective: f64,
    /// How far the loss alone is above its floor.
    pub excess: f64,
    /// The duality gap over the baseline's excess, if there is a usable dual.
    pub gap: Option<f64>,
    /// The distance from the optimality conditions, relative to the baseline's spread.
    pub residual: f64,
    /// The part of it by which the projections miss the dual variable's points.
    pub mismatch: f64,
    /// The slope that the rows ask of each coefficient's penalty, less its rounding error.
    pub pulls: Vec<f64>,
}

impl Certificate {
    /// What is known of the baseline without reading the matrix.
    pub fn of_baseline(task: Task<'_>, iterate: &Iterate) -> Self {
        let objective =
            task.rows.floor + task.rows.excess + task.columns.regulariser.value(&iterate.estimate);
        let gap = (objective - task.rows.floor
            + task.columns.regulariser.conjugate(&iterate.estimate, 0.0))
            / task.rows.excess;
        Self {
            objective,
            excess: task.rows.excess,
            gap: Some(gap),
            residual: 1.0,
            mismatch: 0.0,
            pulls: vec![0.0; iterate.estimate.len()],
        }
    }

    /// Forgets all but the pulls, which another strength leaves as they are.
    pub fn expire(&mut self) {
        self.objective = f64::NAN;
    }

    pub fn has_expired(&self) -> bool {
        self.objective.is_nan()
    }

    /// What the tolerance bounds.
    pub fn distance(&self) -> f64 {
        let distance = self.gap.unwrap_or(self.residual);
        if distance.is_nan() || !self.objective.is_finite() { f64::INFINITY } else { distance }
    }
}

/// The products with the matrix that a method has already taken.
pub(super) enum Known {
    Nothing,
    /// The iterate's points are its projections.
    Projections,
    /// So they are, and this is the loss's gradient there.
    Gradient(Vec<f64>),
}

/// Certifies iterates, on all the columns or on some that include the free ones.
#[derive(Clone, Copy)]
pub(super) struct Certifier<'a> {
    pub has_gap: bool,
    /// The columns with no penalty, to which a dual variable must be orthogonal.
    pub free: Option<Task<'a>>,
}

impl Certifier<'_> {
    /// Certifies an iterate, whose dual variable it may improve.
    pub fn certify(&self, task: Task<'_>, iterate: &mut Iterate) -> Certificate {
        self.certify_with(task, iterate, Known::Nothing)
    }

    /// The same, without the products that are `known`.
    pub fn certify_with(&self, task: Task<'_>, iterate: &mut Iterate, known: Known) -> Certificate {
        let projections = (!matches!(known, Known::Nothing)).then(|| iterate.points.clone());
        let has_moved = self.free.is_some_and(|free| balance(free, iterate));
        let Iterate { estimate, points, slopes } = &*iterate;
        let regulariser = &task.columns.regulariser;
        let [projections, gradient] = match (projections, known) {
            (Some(projections), Known::Gradient(gradient)) if !has_moved => [projections, gradient],
            (Some(projections), _) => [projections, products(task.matrix, Side::Columns, slopes)],
            (None, _) => task.both_products(estimate, slopes),
        };
        let rounding = task.rounding(points, slopes);
        let imbalances = imbalances(task, estimate, &gradient);
        // A pull within rounding error of what the penalty answers is taken to be just that.
        let forgiven: Vec<f64> = imbalances
            .iter()
            .zip(&rounding)
            .map(|(imbalance, &error)| imbalance.clamp(-error, error))
            .collect();
        let pulls: Vec<f64> = forgiven
            .iter()
            .zip(&gradient)
            .map(|(forgiven, gradient)| forgiven - gradient)
            .collect();

        let loss = task.rows.total(&projections);
        let penalty = regulariser.value(estimate);
        let mismatch = mismatch(task, estimate, &projections, points);
        let gap = self.has_gap.then(|| {
            let is_on_graph = task.rows.is_differentiable && mismatch == 0.0;
            let (at_points, rise) = match is_on_graph {
                true => (loss, 0.0),
                false => (
                    task.rows.total(points),
                    sum_over(points.len(), |row| slopes[row] * (projections[row] - points[row])),
                ),
            };
            let coupling = sum_over(pulls.len(), |at| {
                // A free column's pull is rounding error, which acts only over the way to the minimum.
                let reach = FURTHEST * task.rows.spread / task.columns.norms[at];
                let is_free = regulariser.factors[at] == 0.0;
                let lever = if is_free { estimate[at].clamp(-reach, reach) } else { estimate[at] };
                gradient[at] * lever + (forgiven[at] * lever).abs()
            });
            let gap = |share: f64| {
                // The loss's conjugate is convex between the slopes and zero, where it is known.
                let chord = loss - share * (at_points + rise) - (1.0 - share) * task.rows.floor;
                let unshrunk = loss - at_points - share * rise;
                cost_of_shrinking(task.rows, iterate, share, chord - unshrunk)
                    .map_or(chord, |cost| unshrunk + cost)
                    + (penalty + regulariser.conjugate(&pulls, share) + share * coupling)
            };
            let is_balanced = regulariser.free().all(|at| pulls[at] == 0.0);
            let share = if is_balanced { regulariser.feasible_share(&pulls) } else { 0.0 };
            // Far from the minimum, a dual variable of zero may be the better.
            let (own, plain) = (gap(share), loss - task.rows.floor + penalty);
            let least = if own <= plain { own } else { own.min(gap(0.0)) } / task.rows.excess;
            if least < 0.0 { 0.0 } else { least }
        });

        let Columns { steps, norms, .. } = task.columns;
        let unrest = sum_over(steps.len(), |at| {
            ((imbalances[at] - forgiven[at]) * steps[at] * norms[at]).powi(2)
        });
        Certificate {
            objective: loss + penalty,
            excess: loss - task.rows.floor,
            gap,
            residual: mismatch.hypot(unrest.sqrt()) / task.rows.spread,
            mismatch: mismatch / task.rows.spread,
            pulls,
        }
    }
}

/// A bound on what the rows add to the gap when their slopes shrink to this `share`, if one is found
/// below a `known` one. Each row adds at most its slope's fall, times the distance to any point at
/// which the slope has fallen that far. That is of second order where the loss is curved.
fn cost_of_shrinking(
    rows: &Baseline<'_>,
    iterate: &Iterate,
    share: f64,
    known: f64,
) -> Option<f64> {
    let (Iterate { points, slopes, .. }, fall) = (iterate, 1.0 - share);
    (rows.is_differentiable && share > 0.0 && fall > 0.0).then_some(())?;
    let [_, curvatures] = rows.costs.derivatives_of_all(points);
    let probe = |row: usize| {
        let rounding = (4.0 * f64::EPSILON * points[row]).copysign(slopes[row]);
        points[row] - (fall * stride(slopes[row], curvatures[row]) + rounding)
    };
    let probes = Vec::from_iter((0..points.len()).map(probe));
    let cost = fall * sum_over(points.len(), |row| slopes[row] * (points[row] - probes[row]));
    (cost < known).then_some(())?;
    let [fallen, _] = rows.costs.derivatives_of_all(&probes);
    fallen.iter().zip(slopes).all(|(new, old)| (share * old - new) * old >= 0.0).then_some(cost)
}

/// About that bound, over the squared fall of the share.
pub(super) fn shrinking_unit(slopes: &[f64], curvatures: &[f64]) -> f64 {
    sum_over(slopes.len(), |row| slopes[row] * stride(slopes[row], curvatures[row]))
}

/// Twice Newton's step towards a slope of zero, so that a share of it is likely to overshoot.
fn stride(slope: f64, curvature: f64) -> f64 {
    if slope == 0.0 { 0.0 } else { 2.0 * slope / curvature.abs() }
}

/// The distance from the projections to the dual variable's points, beyond its rounding error.
fn mismatch(task: Task<'_>, estimate: &[f64], projections: &[f64], points: &[f64]) -> f64 {
    let live = |row: usize| f64::from(task.rows.costs.weight(row) > 0.0);
    let square = sum_over(points.len(), |row| live(row) * (projections[row] - points[row]).powi(2));
    // The columns' terms may be far larger than their sum.
    let terms = sum_over(estimate.len(), |at| (estimate[at] * task.columns.norms[at]).powi(2));
    (square.sqrt() - ROUNDING * (squared_norm(points) + 1e-3 * terms).sqrt()).max(0.0)
}

/// The objective's slope in each coefficient, after a proximal gradient step.
fn imbalances(task: Task<'_>, estimate: &[f64], gradient: &[f64]) -> Vec<f64> {
    let Columns { regulariser, steps, norms, .. } = task.columns;
    // Under a penalty that is not convex, a long step could leave a stationary point.
    let short = |norm: &f64| SHORT * task.rows.step / (norm * norm);
    let short: Option<Vec<f64>> =
        (!regulariser.is_convex()).then(|| norms.iter().map(short).collect());
    let steps = short.as_ref().unwrap_or(steps);
    let imbalance = |at: usize, found: &Proximal| {
        if found.sensitivity == 0.0 {
            (estimate[at] - found.point) / steps[at]
        } else {
            found.envelope.slope + gradient[at]
        }
    };
    let centre = |at: usize| estimate[at] - steps[at] * gradient[at];
    if regulariser.groups.is_empty() {
        let (lower, upper) = regulariser.holding_slopes().unwrap_or((f64::INFINITY, 0.0));
        let alone = |at: usize| {
            // Most coefficients are held at zero.
            let unit = regulariser.factors[at] * regulariser.scales[at];
            if estimate[at] == 0.0 && (lower * unit..upper * unit).contains(&-gradient[at]) {
                return 0.0;
            }
            imbalance(at, &regulariser.proximal_alone(at, centre(at), steps[at]))
        };
        return (0..estimate.len()).map(alone).collect();
    }
    let mut found = vec![Proximal::default(); estimate.len()];
    regulariser.proximal(centre, steps, &mut found);
    found.iter().enumerate().map(|(at, found)| imbalance(at, found)).collect()
}

/// Slides the dual variable along the loss's graph until it is orthogonal to the free columns.
/// Says whether it had to.
fn balance(free: Task<'_>, iterate: &mut Iterate) -> bool {
    let pulls = products(free.matrix, Side::Columns, &iterate.slopes);
    let rounding = free.rounding(&iterate.points, &iterate.slopes);
    if pulls.iter().zip(rounding).all(|(pull, error)| pull.abs() <= 0.5 * error) {
        return false;
    }
    let mut smoothed = Smoothed::around_dual(free, iterate);
    for _ in 0..BALANCING_STEPS {
        if smoothed.unrest() == 0.0 || smoothed.advance().is_none() {
            break;
        }
    }
    let Iterate { points, slopes, .. } = smoothed.iterate();
    (iterate.points, iterate.slopes) = (points, slopes);
    true
}
