//! The penalty on the whole vector, as the methods read it.

use super::group;
use crate::linear::Spike;
use crate::numeric::convex::{WHOLE_LINE, cost_within, one_sided_slope};
use crate::numeric::vector::pick;
use crate::penalty::{Bounded, Conjugate, Penalty};
use crate::{Convexity, Derivatives, Proximal};

/// Far enough out that a penalty has its final slope.
const FAR: f64 = 1e100;

/// The sum of `factor * penalty(scale * x)`, with each `x` inside the bounds.
#[derive(Clone)]
pub(crate) struct Regulariser<'a> {
    /// The user's penalty, and the same without its bounds.
    whole: &'a dyn Penalty,
    penalty: &'a dyn Penalty,
    bounds: (f64, f64),
    /// The domain of `penalty`, which scales with it.
    domain: (f64, f64),
    /// A coefficient whose factor is zero is free, even of the bounds.
    pub factors: Vec<f64>,
    pub scales: Vec<f64>,
    /// The penalised coefficients in their groups, or nothing if each stands alone.
    pub groups: Vec<Vec<usize>>,
}

impl<'a> Regulariser<'a> {
    /// So many coefficients, which are all free until they are given factors.
    pub fn new(whole: &'a dyn Penalty, count: usize) -> Self {
        let (penalty, bounds) =
            whole.unbounded().map_or((whole, WHOLE_LINE), |inner| (inner, whole.domain()));
        let (factors, scales) = (vec![0.0; count], vec![1.0; count]);
        Self {
            whole,
            penalty,
            bounds,
            domain: penalty.domain(),
            factors,
            scales,
            groups: Vec::new(),
        }
    }

    /// The penalty on some of the coefficients, which hold only whole groups.
    pub fn restricted(&self, chosen: &[usize]) -> Self {
        let mut places = vec![None; if self.groups.is_empty() { 0 } else { self.factors.len() }];
        if !places.is_empty() {
            chosen.iter().enumerate().for_each(|(place, &at)| places[at] = Some(place));
        }
        let renumber = |group: &Vec<usize>| group.iter().map(|&at| places[at]).collect();
        Self {
            factors: pick(&self.factors, chosen),
            scales: pick(&self.scales, chosen),
            groups: self.groups.iter().filter_map(renumber).collect(),
            ..*self
        }
    }

    /// The interval in which a coefficient must lie.
    #[inline]
    pub fn interval(&self, at: usize) -> (f64, f64) {
        if self.factors[at] == 0.0 {
            return WHOLE_LINE;
        } else if self.domain == WHOLE_LINE {
            return self.bounds;
        }
        let scale = self.scales[at];
        (self.bounds.0.max(self.domain.0 / scale), self.bounds.1.min(self.domain.1 / scale))
    }

    /// The penalty on a scaled coefficient, with the bounds in that unit.
    #[inline]
    fn bounded(&self, at: usize) -> Bounded<&'a dyn Penalty> {
        let ((lower, upper), scale) = (self.bounds, self.scales[at]);
        let ends = (self.domain.0.max(lower * scale), self.domain.1.min(upper * scale));
        Bounded::within(self.penalty, ends)
    }

    /// Calls `visit` with the members of each penalised group, and with its one `value` or their norm.
    #[inline]
    fn each_group(&self, value: impl Fn(usize) -> f64, mut visit: impl FnMut(&[usize], f64)) {
        if self.groups.is_empty() {
            (0..self.factors.len())
                .filter(|&at| self.factors[at] > 0.0)
                .for_each(|at| visit(&[at], value(at)));
        }
        for group in &self.groups {
            visit(group, group.iter().map(|&at| value(at).powi(2)).sum::<f64>().sqrt());
        }
    }

    /// Visits each penalised group with the argument of its penalty.
    #[inline]
    pub fn each_size(&self, estimate: &[f64], visit: impl FnMut(&[usize], f64)) {
        self.each_group(|at| estimate[at] * self.scales[at], visit);
    }

    /// Visits each penalised group with the slope that these `pulls` ask of its penalty.
    #[inline]
    pub fn each_slope(&self, pulls: &[f64], visit: impl FnMut(&[usize], f64)) {
        self.each_group(|at| pulls[at] / (self.factors[at] * self.scales[at]), visit);
    }

    pub fn value(&self, estimate: &[f64]) -> f64 {
        let (mut total, at_zero) = (0.0, self.cost(0.0));
        self.each_size(estimate, |group, size| {
            let first = group[0];
            let own = |_| if size == 0.0 { at_zero } else { self.cost(size) };
            total += self.factors[first] * cost_within(self.interval(first), estimate[first], own);
        });
        total
    }

    /// The penalty, for an argument that rounding may have left just outside its domain.
    #[inline]
    fn cost(&self, size: f64) -> f64 {
        self.penalty.value(size.clamp(self.domain.0, self.domain.1))
    }

    /// The cost of a coefficient that is in no group, and inside its interval.
    pub fn value_alone(&self, at: usize, x: f64) -> f64 {
        if self.factors[at] == 0.0 {
            0.0
        } else {
            self.factors[at] * self.cost(self.scales[at] * x)
        }
    }

    /// The proximal step of a coefficient that is in no group. A step of zero needs a smooth penalty.
    #[inline]
    pub fn proximal_alone(&self, at: usize, centre: f64, step: f64) -> Proximal {
        let (factor, scale) = (self.factors[at], self.scales[at]);
        if factor == 0.0 {
            return Proximal::smooth(centre, step, Derivatives::default());
        } else if step == 0.0 {
            let found = Proximal::smooth(0.0, 0.0, self.penalty.derivatives(scale * centre));
            return Proximal { point: centre, ..found.times(factor).stretched(scale) };
        }
        let (centre, step) = (scale * centre, step * factor * scale * scale);
        if self.bounds == WHOLE_LINE {
            return self.penalty.proximal(centre, step).times(factor).stretched(scale);
        }
        let found = self.bounded(at).proximal(centre, step).times(factor);
        // Rounding must leave a coefficient on its bound.
        let end = [self.bounds.0, self.bounds.1].into_iter().find(|end| end * scale == found.point);
        let found = found.stretched(scale);
        Proximal { point: end.unwrap_or(found.point.clamp(self.bounds.0, self.bounds.1)), ..found }
    }

    /// Writes every proximal step. The envelope's Hessian is their curvatures plus the spikes.
    pub fn proximal(
        &self,
        centre: impl Fn(usize) -> f64,
        steps: &[f64],
        found: &mut [Proximal],
    ) -> Vec<Spike> {
        for (at, found) in found.iter_mut().enumerate() {
            if self.groups.is_empty() || self.factors[at] == 0.0 {
                *found = self.proximal_alone(at, centre(at), steps[at]);
            }
        }
        let scales = &self.scales;
        let shrink = |members: &Vec<usize>| {
            let query = |at: usize| (scales[at] * centre(at), scales[at].powi(2) * steps[at]);
            let factor = self.factors[members[0]];
            let mut spike = group::proximal(self.penalty, factor, members, query, found);
            members.iter().for_each(|&at| found[at] = found[at].stretched(scales[at]));
            spike.iter_mut().flat_map(|spike| &mut spike.0).for_each(|(at, v)| *v *= scales[*at]);
            spike
        };
        self.groups.iter().filter_map(shrink).collect()
    }

    /// The curvature on each coefficient, if the penalty is a ridge.
    pub fn ridges(&self) -> Option<Vec<f64>> {
        let slope = |x| self.penalty.derivatives(x).slope;
        let unit = self.is_smooth().then(|| slope(1.0))?;
        let is_parabola = [-1e9, -30.0, 1e-3, 7.0].iter().all(|&x| slope(x) == unit * x);
        let ridge = |(factor, scale): (&f64, &f64)| unit * factor * scale * scale;
        is_parabola.then(|| self.factors.iter().zip(&self.scales).map(ridge).collect())
    }

    /// Moves the coefficients inside their intervals.
    pub fn nearest_allowed(&self, mut estimate: Vec<f64>) -> Vec<f64> {
        for (at, x) in estimate.iter_mut().enumerate() {
            let (lower, upper) = self.interval(at);
            *x = x.max(lower).min(upper);
        }
        estimate
    }

    /// The coefficients that have no penalty, in order.
    pub fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.factors.len()).filter(|&at| self.factors[at] == 0.0)
    }

    /// The coefficients that no corner or bound holds, in order.
    pub fn loose(&self, estimate: &[f64]) -> Vec<usize> {
        let (mut loose, kinks): (Vec<usize>, _) = (self.free().collect(), self.penalty.kinks());
        self.each_size(estimate, |group, size| {
            let ((lower, upper), x) = (self.interval(group[0]), estimate[group[0]]);
            if lower < x && x < upper && !kinks.contains(&size) {
                loose.extend(group);
            }
        });
        loose.sort();
        loose
    }

    pub fn is_convex(&self) -> bool {
        self.penalty.convexity() != Convexity::NonConvex
    }

    pub fn is_smooth(&self) -> bool {
        self.groups.is_empty() && self.whole.domain() == WHOLE_LINE && self.whole.kinks().is_empty()
    }

    /// Whether it can hold a coefficient at zero.
    pub fn is_sparse(&self) -> bool {
        self.holding_slopes().is_some()
    }

    /// The penalty's slopes that hold a coefficient at zero, if there is more than one.
    pub fn holding_slopes(&self) -> Option<(f64, f64)> {
        let (penalty, (lower, upper)) = (self.whole, self.whole.domain());
        let [below, above] = [-1.0, 1.0]
            .map(|side| one_sided_slope((lower, upper), 0.0, side, |x| penalty.derivatives(x)));
        // A smooth penalty's slope is not quite zero beside zero.
        let [below, above] =
            [below, above].map(|slope| if slope.abs() < 1e-90 { 0.0 } else { slope });
        let has_corner = penalty.kinks().contains(&0.0) || lower == 0.0 || upper == 0.0;
        (has_corner && (lower..=upper).contains(&0.0) && below <= 0.0 && 0.0 <= above)
            .then_some((below, above))
    }

    /// Whether a penalised coefficient can run off towards one `side` at no further cost.
    pub fn is_open(&self, side: f64) -> bool {
        is_open(self.whole, side)
    }

    /// The size of the penalty's slope where a coefficient has this size.
    pub fn grip(&self, at: usize, size: f64) -> f64 {
        let (scale, ends @ (lower, upper)) = (self.scales[at], self.bounded(at).domain());
        let slope = |side: f64| {
            let x = (side * size * scale).max(lower).min(upper);
            one_sided_slope(ends, x, -side, |x| self.penalty.derivatives(x)).abs()
        };
        let slopes = [slope(-1.0), slope(1.0)].into_iter().filter(|slope| slope.is_finite());
        self.factors[at] * scale * slopes.fold(0.0, f64::max)
    }

    /// Whether shrinking any slopes far enough makes the conjugate finite, on the penalised
    /// coefficients, of which there must be some.
    pub fn has_dual(&self) -> bool {
        let (lower, upper) = self.dual_slopes();
        lower < 0.0 && 0.0 < upper && self.factors.iter().any(|&factor| factor > 0.0)
    }

    /// The interval on which the penalty's conjugate is known to be finite.
    fn dual_slopes(&self) -> (f64, f64) {
        self.whole.conjugate().filter(|_| self.is_convex()).map_or((0.0, 0.0), Conjugate::slopes)
    }

    /// The least `ratio` for which `pulls / ratio` ask each penalised group for a slope in an interval.
    pub fn overshoot(&self, pulls: &[f64], (lower, upper): (f64, f64)) -> f64 {
        let (mut least, mut most) = (0.0_f64, 0.0_f64);
        self.each_slope(pulls, |_, slope| (least, most) = (least.min(slope), most.max(slope)));
        (least / lower).abs().max((most / upper).abs()).max(0.0)
    }

    /// The greatest share of these `pulls`, up to all, at which the conjugate is finite.
    pub fn feasible_share(&self, pulls: &[f64]) -> f64 {
        self.overshoot(pulls, self.dual_slopes()).max(1.0).recip()
    }

    /// The conjugate at `share * pulls`, with each held to where that is finite.
    pub fn conjugate(&self, pulls: &[f64], share: f64) -> f64 {
        let Some(plain) = self.penalty.conjugate() else { return f64::INFINITY };
        let (mut total, (lower, upper)) = (0.0, self.dual_slopes());
        // It is constant over the slopes that hold a coefficient at zero.
        let held = self.holding_slopes().map(|(below, above)| (below..=above, -self.cost(0.0)));
        self.each_slope(pulls, |group, slope| {
            let slope = (share * slope).max(lower).min(upper);
            total += self.factors[group[0]]
                * match &held {
                    Some((slopes, value)) if slopes.contains(&slope) => *value,
                    _ if self.bounds == WHOLE_LINE => plain.at(slope),
                    _ => self.bounded(group[0]).at(slope),
                };
        });
        total
    }
}

/// Whether a penalty has stopped rising, far out on one `side`.
pub(super) fn is_open(penalty: &dyn Penalty, side: f64) -> bool {
    side * one_sided_slope(penalty.domain(), side * FAR, side, |x| penalty.derivatives(x)) <= 0.0
}
