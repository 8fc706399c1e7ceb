//! The penalty on the whole vector: its weights, its groups and its conjugate.

use std::collections::BTreeMap;

use super::group::{self, Spike};
use crate::numeric::convex::{WHOLE_LINE, cost_within, one_sided_slope};
use crate::numeric::vector::{pick, scaled};
use crate::penalty::Penalty;
use crate::{Derivatives, Error, Lent, Proximal, Result};

/// Far enough out that a penalty has its final slope.
const FAR: f64 = 1e100;

#[derive(Clone)]
pub(crate) struct Penalties<R> {
    pub penalty: R,
    /// What multiplies the penalty on each coefficient. At zero it is free.
    pub factors: Vec<f64>,
    /// The penalised coefficients in their groups, or nothing if each stands alone.
    pub groups: Vec<Vec<usize>>,
}

/// The form in which the methods read it.
pub(crate) type Regulariser<'a> = Penalties<&'a dyn Penalty>;

impl<R: Penalty> Penalties<R> {
    pub fn new(penalty: R, count: usize) -> Self {
        let is_flat = [-1.0, 1.0].iter().all(|&side| is_open(&penalty, side));
        Self { penalty, factors: vec![f64::from(!is_flat); count], groups: Vec::new() }
    }

    pub fn with_weights(mut self, weights: &[f64]) -> Result<Self> {
        self.factors.iter_mut().zip(weights).for_each(|(factor, weight)| *factor *= weight);
        self.with_checked_groups()
    }

    pub fn with_groups(mut self, labels: &[usize]) -> Result<Self> {
        let penalty = &self.penalty;
        let is_radial = penalty.domain() == WHOLE_LINE
            && penalty.kinks().iter().all(|&kink| kink == 0.0)
            && [0.3, 7.0].iter().all(|&size| penalty.value(size) == penalty.value(-size));
        if !is_radial {
            let reason = "a penalty on groups must be even, with no bounds and no kink but at zero";
            return Err(Error::Unsupported { reason });
        }
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        labels
            .iter()
            .enumerate()
            .for_each(|(at, &label)| groups.entry(label).or_default().push(at));
        self.groups = groups.into_values().collect();
        self.with_checked_groups()
    }

    fn with_checked_groups(mut self) -> Result<Self> {
        let factors = &self.factors;
        self.groups.iter_mut().for_each(|group| group.retain(|&at| factors[at] > 0.0));
        self.groups.retain(|group| !group.is_empty());
        for group in &self.groups {
            if let Some(&index) = group.iter().find(|&&at| factors[at] != factors[group[0]]) {
                let requirement =
                    format!("zero or {:?}, as in the rest of its group", factors[group[0]]);
                let value = factors[index];
                return Err(Error::Element { what: "penalty weight", index, value, requirement });
            }
        }
        Ok(self)
    }

    pub fn as_dyn(&self) -> Regulariser<'_> {
        let (factors, groups) = (self.factors.clone(), self.groups.clone());
        Penalties { penalty: &self.penalty, factors, groups }
    }

    pub fn into_dyn<'a>(self) -> Regulariser<'a>
    where
        R: Lent<'a, dyn Penalty + 'a>,
    {
        Penalties { penalty: self.penalty.into_dyn(), factors: self.factors, groups: self.groups }
    }
}

impl Regulariser<'_> {
    pub fn times(&self, strength: f64) -> Self {
        Self { factors: scaled(&self.factors, strength), ..self.clone() }
    }

    /// The penalty on some of the coefficients, which hold only whole groups.
    pub fn restricted(&self, chosen: &[usize]) -> Self {
        let mut places = vec![None; if self.groups.is_empty() { 0 } else { self.factors.len() }];
        if !places.is_empty() {
            chosen.iter().enumerate().for_each(|(place, &at)| places[at] = Some(place));
        }
        let renumber = |group: &Vec<usize>| group.iter().map(|&at| places[at]).collect();
        Self {
            penalty: self.penalty,
            factors: pick(&self.factors, chosen),
            groups: self.groups.iter().filter_map(renumber).collect(),
        }
    }

    /// Calls `visit` with the members of each penalised group, and with its one value or its norm.
    pub fn each_group(&self, values: &[f64], mut visit: impl FnMut(&[usize], f64)) {
        if self.groups.is_empty() {
            (0..values.len())
                .filter(|&at| self.factors[at] > 0.0)
                .for_each(|at| visit(&[at], values[at]));
        }
        for group in &self.groups {
            visit(group, group.iter().map(|&at| values[at] * values[at]).sum::<f64>().sqrt());
        }
    }

    pub fn value(&self, coefficients: &[f64]) -> f64 {
        let (mut total, domain) = (0.0, self.penalty.domain());
        self.each_group(coefficients, |group, size| {
            total += self.factors[group[0]] * cost_within(domain, size, |x| self.penalty.value(x));
        });
        total
    }

    /// The proximal step of a coefficient that is in no group. A step of zero needs a smooth penalty.
    #[inline]
    pub fn proximal_alone(&self, at: usize, centre: f64, step: f64) -> Proximal {
        let factor = self.factors[at];
        if factor == 0.0 {
            Proximal::smooth(centre, step, Derivatives { slope: 0.0, curvature: 0.0 })
        } else if step == 0.0 {
            Proximal::smooth(centre, 0.0, self.penalty.derivatives(centre)).times(factor)
        } else {
            self.penalty.proximal(centre, step * factor).times(factor)
        }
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
        let shrink = |members: &Vec<usize>| {
            group::proximal(self.penalty, self.factors[members[0]], members, &centre, steps, found)
        };
        self.groups.iter().filter_map(shrink).collect()
    }

    /// The ridge on each of the first `count` coefficients, if that is their penalty.
    pub fn common_ridge(&self, count: usize) -> Option<f64> {
        let (factors, slope) = (&self.factors[..count], |x| self.penalty.derivatives(x).slope);
        let is_parabola = [-30.0, 1e-3, 7.0].iter().all(|&x| slope(x) == slope(1.0) * x);
        let is_even = factors.iter().all(|&factor| factor == factors[0]);
        Some(factors[0] * slope(1.0))
            .filter(|&ridge| self.is_smooth() && is_parabola && is_even && ridge > 0.0)
    }

    /// Moves the penalised coefficients inside the bounds.
    pub fn nearest_allowed(&self, mut coefficients: Vec<f64>) -> Vec<f64> {
        let (lower, upper) = self.penalty.domain();
        let penalised = coefficients.iter_mut().zip(&self.factors).filter(|pair| *pair.1 > 0.0);
        penalised.for_each(|(x, _)| *x = x.clamp(lower, upper));
        coefficients
    }

    /// The coefficients that have no penalty, in order.
    pub fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.factors.len()).filter(|&at| self.factors[at] == 0.0)
    }

    /// The coefficients that no corner or bound holds, in order.
    pub fn loose(&self, estimate: &[f64]) -> Vec<usize> {
        let (lower, upper) = self.penalty.domain();
        let mut loose: Vec<usize> = self.free().collect();
        self.each_group(estimate, |group, size| {
            if lower < size && size < upper && !self.penalty.kinks().contains(&size) {
                loose.extend(group);
            }
        });
        loose.sort_unstable();
        loose
    }

    pub fn is_smooth(&self) -> bool {
        self.groups.is_empty()
            && self.penalty.domain() == WHOLE_LINE
            && self.penalty.kinks().is_empty()
    }

    /// Whether it can hold a coefficient at zero.
    pub fn is_sparse(&self) -> bool {
        self.holding_slopes().is_some()
    }

    /// The slopes that hold a coefficient at zero, if there is more than one.
    pub fn holding_slopes(&self) -> Option<(f64, f64)> {
        let (penalty, (lower, upper)) = (self.penalty, self.penalty.domain());
        let [below, above] = [-1.0, 1.0]
            .map(|side| one_sided_slope((lower, upper), 0.0, side, |x| penalty.derivatives(x)));
        // A smooth penalty's slope is not quite zero beside zero.
        let [below, above] =
            [below, above].map(|slope| if slope.abs() < 1e-90 { 0.0 } else { slope });
        let has_corner = penalty.kinks().contains(&0.0) || lower == 0.0 || upper == 0.0;
        (has_corner && (lower..=upper).contains(&0.0) && below <= 0.0 && 0.0 <= above)
            .then_some((below, above))
    }

    /// Whether a coefficient can run off towards one `side` at no cost.
    pub fn is_open(&self, at: usize, side: f64) -> bool {
        self.factors[at] == 0.0 || is_open(self.penalty, side)
    }

    /// The size of the penalty's slope where a coefficient has this size.
    pub fn grip(&self, at: usize, size: f64) -> f64 {
        let (lower, upper) = self.penalty.domain();
        let slope = |side: f64| {
            let x = (side * size).clamp(lower, upper);
            one_sided_slope((lower, upper), x, -side, |x| self.penalty.derivatives(x)).abs()
        };
        let slopes = [slope(-1.0), slope(1.0)].into_iter().filter(|slope| slope.is_finite());
        if self.factors[at] == 0.0 { 0.0 } else { self.factors[at] * slopes.fold(0.0, f64::max) }
    }

    /// Whether shrinking any slopes far enough makes the conjugate finite, on the penalised
    /// coefficients, of which there must be some.
    pub fn has_dual(&self) -> bool {
        let slopes = self.penalty.conjugate().map(|conjugate| conjugate.slopes());
        slopes.is_some_and(|(lower, upper)| lower < 0.0 && 0.0 < upper)
            && self.factors.iter().any(|&factor| factor > 0.0)
    }

    /// The least `ratio` for which `slopes / ratio` lie in the `interval` of each penalised group.
    pub fn overshoot(&self, slopes: &[f64], (lower, upper): (f64, f64)) -> f64 {
        let mut ratio = 0.0_f64;
        self.each_group(slopes, |group, slope| {
            ratio = ratio
                .max(slope / (self.factors[group[0]] * if slope > 0.0 { upper } else { lower }));
        });
        ratio
    }

    /// The conjugate at `share * slopes`, with each held to where that is finite.
    pub fn conjugate(&self, slopes: &[f64], share: f64) -> f64 {
        let Some(conjugate) = self.penalty.conjugate() else { return f64::INFINITY };
        let (mut total, (lower, upper)) = (0.0, conjugate.slopes());
        self.each_group(slopes, |group, slope| {
            let factor = self.factors[group[0]];
            total += factor * conjugate.at((share * slope / factor).clamp(lower, upper));
        });
        total
    }
}

fn is_open(penalty: &dyn Penalty, side: f64) -> bool {
    side * one_sided_slope(penalty.domain(), side * FAR, side, |x| penalty.derivatives(x)) <= 0.0
}
