//! The loss when every coefficient is zero, which sets the units of the rows and of the gap.

use super::design::Design;
use super::regulariser::Regulariser;
use crate::Convexity;
use crate::denoiser::LossDenoiser;
use crate::loss::Loss;
use crate::numeric::roots::find_root;
use crate::numeric::vector::{mean, median, squared_norm};

#[derive(Clone)]
pub(super) struct Baseline<'a> {
    pub costs: LossDenoiser<'a, &'a dyn Loss>,
    /// The best intercept, which is infinite if the loss falls for ever with it.
    pub intercept: f64,
    /// The least possible loss, and how far above it the baseline lies.
    pub floor: f64,
    pub excess: f64,
    /// For each row, the side towards which its loss falls for ever, or zero.
    pub escapes: Vec<f64>,
    /// The curvature of each row's loss.
    pub bends: Vec<f64>,
    /// The norm of a typical change in the projections.
    pub spread: f64,
    /// The proximal step over which the loss makes that change: 1 for the square loss.
    pub step: f64,
    /// Whether the loss has no kinks or bounds, and so needs no smoothing.
    pub is_smooth: bool,
    /// Whether it has no bounds, and no kink at which its slope jumps.
    pub is_differentiable: bool,
    pub is_convex: bool,
    pub has_bounds: bool,
    /// Whether the baseline breaks a constraint, and so says nothing of the loss's slopes.
    pub is_constraint: bool,
}

impl<'a> Baseline<'a> {
    pub fn new(costs: LossDenoiser<'a, &'a dyn Loss>, has_intercept: bool) -> Self {
        let rows = || (0..costs.count()).filter(|&row| costs.weight(row) > 0.0);
        let (mut floor, mut size, mut escapes) = (0.0, 0.0, vec![0.0; costs.count()]);
        let (mut lowest, mut highest) = (f64::INFINITY, f64::NEG_INFINITY);
        for row in rows() {
            let least = costs.floor(row);
            (floor, size) = (floor + least.value, size + least.value.abs());
            escapes[row] = if least.point.is_infinite() { least.point.signum() } else { 0.0 };
            (lowest, highest) = (lowest.min(least.point), highest.max(least.point));
        }
        let is_smooth = rows().all(|row| costs.is_smooth(row));
        let slopes_at = |z: f64| match is_smooth {
            true => costs
                .derivatives_of_all(&vec![z; costs.count()])
                .into_iter()
                .next()
                .unwrap_or_default(),
            false => rows().map(|row| costs.slope(row, z)).collect(),
        };
        let slope = |intercept| slopes_at(intercept).iter().sum::<f64>();
        let is_convex = costs.loss().convexity() != Convexity::NonConvex;
        // Far from a loss's wells, its slopes say nothing.
        let has_wells = !is_convex && lowest.is_finite() && highest.is_finite();
        let intercept = match has_intercept {
            true if has_wells => median(rows().map(|row| costs.floor(row).point).collect()),
            true if lowest < highest => best_intercept(lowest, highest, slope),
            true => lowest,
            false => 0.0,
        };

        let start = if intercept.is_finite() { intercept } else { 0.0 };
        let excess =
            rows().map(|row| costs.value(row, start) - costs.floor(row).value).sum::<f64>();
        let excess = if excess > 1e-12 * size { excess } else { 0.0 };
        let mut slopes = squared_norm(&slopes_at(start));
        if has_wells {
            let bend = |row| costs.curvature(row, costs.floor(row).point);
            slopes = slopes.max(2.0 * excess * mean(&rows().map(bend).collect::<Vec<_>>()));
        }
        let is_constraint = excess == f64::INFINITY;
        let step = Some(2.0 * excess / slopes).filter(|step| step.is_normal() && *step > 0.0);
        let distance = |row| (costs.nearest_allowed(row, start) - start).powi(2);
        let spread = step.map_or_else(|| rows().map(distance).sum(), |step| step * step * slopes);
        let is_bounded =
            |row| [f64::MIN, f64::MAX].iter().any(|&z| costs.nearest_allowed(row, z) != z);
        let has_bounds = !is_smooth && rows().any(is_bounded);
        let has_corner = |row| costs.nearest_corner(row, start).is_some();
        Self {
            intercept,
            floor,
            excess,
            escapes,
            bends: (0..costs.count()).map(|row| costs.curvature(row, start)).collect(),
            spread: if spread.is_normal() { spread.sqrt() } else { 1.0 },
            step: step.unwrap_or(1.0),
            is_smooth,
            is_differentiable: is_smooth || !has_bounds && !rows().any(has_corner),
            is_convex,
            has_bounds,
            is_constraint,
            costs,
        }
    }

    /// For each coefficient, the step over which the penalty moves it by its typical size.
    pub fn penalty_steps(
        &self,
        design: &Design<'_>,
        regulariser: &Regulariser<'_>,
    ) -> Vec<Option<f64>> {
        let share = self.spread / (design.norms.len() as f64).sqrt();
        let step = |(at, norm): (usize, &f64)| {
            Some(share / norm / regulariser.grip(at, share / norm)).filter(|step| step.is_normal())
        };
        design.norms.iter().enumerate().map(step).collect()
    }

    /// Gives a loss that is only a constraint the penalty's typical step.
    pub fn settle_step(&mut self, design: &Design<'_>, regulariser: &Regulariser<'_>) {
        if self.is_constraint {
            let steps = self.penalty_steps(design, regulariser).into_iter().zip(&design.norms);
            let ln_steps: Vec<f64> =
                steps.filter_map(|(step, norm)| Some((step? * norm * norm).ln())).collect();
            self.step = if ln_steps.is_empty() { 1.0 } else { mean(&ln_steps).exp() };
        }
    }

    /// Allows for bounds whose nearest point to zero has these projections. If they are far from
    /// the baseline, rounding errors swamp its excess, and the gap has no unit.
    pub fn widen(&mut self, projections: &[f64]) {
        let distance = squared_norm(projections).sqrt();
        if self.costs.total(|row| projections[row] + self.intercept) - self.floor
            > 1e4 * self.excess
        {
            self.excess = f64::INFINITY;
        }
        if distance > 100.0 * self.spread {
            if !self.is_smooth {
                self.step *= distance / self.spread;
            }
            (self.spread, self.excess) = (distance, f64::INFINITY);
        }
    }

    /// The loss of all the rows, each at the allowed point nearest to its projection.
    pub fn total(&self, projections: &[f64]) -> f64 {
        if self.has_bounds {
            self.costs.total(|row| projections[row])
        } else {
            self.costs.total_inside(projections)
        }
    }

    pub fn can_escape(&self) -> bool {
        self.escapes.iter().any(|&side| side != 0.0)
    }

    /// Whether the duality gap has a unit.
    pub fn has_unit(&self) -> bool {
        self.excess.is_normal() && self.excess > 0.0
    }
}

/// The root of a rising `slope` between two ends, which may be infinite.
fn best_intercept(lowest: f64, highest: f64, slope: impl Fn(f64) -> f64) -> f64 {
    let near = 0.0_f64.clamp(lowest, highest);
    let near = (near, slope(near));
    let end = if near.1 > 0.0 { lowest } else { highest };
    let reaches = (0..200).map(|doublings| near.0 + f64::from(doublings).exp2().copysign(end));
    let mut candidates = reaches.map(|reach| if end.is_finite() { end } else { reach });
    let far = candidates.find_map(|point| {
        Some((point, slope(point))).filter(|far| end.is_finite() || far.1 * near.1 <= 0.0)
    });
    match far {
        Some(far) if far.1 * near.1 < 0.0 => {
            let tolerance = 1e-10 * (far.0 - near.0).abs();
            find_root(near, far, tolerance, |point| Ok(slope(point))).unwrap_or(near.0)
        }
        Some(far) if near.1 != 0.0 && !near.1.is_nan() => far.0,
        _ => near.0,
    }
}
