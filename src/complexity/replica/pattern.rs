//! The free energy of one pattern in a field: its cost, averaged over the thermal noise.

use smallvec::smallvec;

use super::cascade::{Innermost, Term, cascade, smoothed, widened};
use super::hierarchy::Hierarchy;
use super::profile::{Averages, Profile};
use crate::complexity::Cost;
use crate::error::require;
use crate::numeric::convex::proximal_step;
use crate::numeric::normal::REACH;
use crate::numeric::roots::find_falling_root;
use crate::{Points, Proximal, Result};

/// What one pattern adds, on average.
#[derive(Clone, Debug, Default)]
pub(super) struct Patterns {
    pub term: Term,
    pub energy: f64,
    /// The mean squared curvature of the innermost free energy.
    pub response: f64,
}

impl Patterns {
    /// `fields` is the hierarchy of the field that the other patterns leave.
    pub fn new(cost: &dyn Cost, margin: f64, fields: &Hierarchy) -> Result<Self> {
        let Hierarchy { beta, susceptibility, .. } = *fields;
        let pattern = Pattern::new(cost, beta, susceptibility);
        let (term, [energy, response]) = cascade(&pattern, fields, -margin)?;
        let reach = REACH * fields.total().sqrt();
        let has_jump = beta.is_infinite() && pattern.jumps((-margin - reach, -margin + reach));
        Ok(Self { term, energy, response: if has_jump { f64::INFINITY } else { response } })
    }
}

/// Whether a cost ever reaches zero, and does not only approach it. One that is infinite, or
/// that stays away from zero, is an error.
pub(in crate::complexity) fn can_vanish(cost: &dyn Cost) -> Result<bool> {
    require("the cost of a pattern that falls short by 1", cost.value(-1.0), true, "finite")?;
    let [near, far] =
        [1e15, 1e30].map(|reach| Pattern::new(cost, f64::INFINITY, reach).minimum(0.0));
    require("the least cost of a pattern", far.cost, far.cost.abs() < 1e-9, "zero")?;
    Ok((far.proximal.point - near.proximal.point).abs() < 1.0)
}

/// The least mean cost of projections whose mean square is at most `power`, and the inverse of
/// that constraint's multiplier, unless it does not bind.
pub(super) fn least_cost(cost: &dyn Cost, margin: f64, power: f64) -> Result<Option<(f64, f64)>> {
    let minimum = |ln: f64| Pattern::new(cost, f64::INFINITY, ln.exp()).minimum(-margin);
    let room = |ln: f64| Ok(power - (minimum(ln).proximal.point + margin).powi(2));
    let found = find_falling_root(0.0, 1.0, (-30.0, 30.0), 1e-13, room)?;
    Ok(found.map(|ln| (minimum(ln).value - 0.5 * power / ln.exp(), ln.exp())))
}

struct Pattern<'a> {
    cost: &'a dyn Cost,
    kinks: Points,
    beta: f64,
    susceptibility: f64,
}

/// The least of `cost(z) + (z - field)^2 / (2 susceptibility)`.
struct Minimum {
    value: f64,
    cost: f64,
    proximal: Proximal,
    /// Counts the pieces and the kinks below the minimiser, and so never falls as the field grows.
    regime: usize,
}

impl<'a> Pattern<'a> {
    fn new(cost: &'a dyn Cost, beta: f64, susceptibility: f64) -> Self {
        Self { cost, kinks: cost.kinks().with(&[0.0]), beta, susceptibility }
    }

    fn minimum(&self, field: f64) -> Minimum {
        let on_piece = |piece: usize| {
            let from = piece.checked_sub(1).map_or(f64::NEG_INFINITY, |kink| self.kinks[kink]);
            let to = self.kinks.get(piece).copied().unwrap_or(f64::INFINITY);
            // Far enough from a kink that a cost which adds to its argument can tell the side.
            let inside = |z: f64| {
                let gap = 1e-14 * (1.0 + z.abs());
                z.max(from + gap).min(to - gap)
            };
            let proximal = proximal_step(field, self.susceptibility, (from, to), &[], |z| {
                self.cost.derivatives(inside(z))
            });
            let (point, cost) = (proximal.point, self.cost.value(inside(proximal.point)));
            let value = cost + 0.5 * (point - field).powi(2) / self.susceptibility;
            let regime = 2 * piece + usize::from(point >= to) - usize::from(point <= from);
            Minimum { value, cost, proximal, regime }
        };
        let lower =
            |best: Minimum, next: Minimum| if next.value < best.value { next } else { best };
        (1..=self.kinks.len()).map(on_piece).fold(on_piece(0), lower)
    }

    /// Close pairs of fields between which the regime changes.
    fn switches(&self, (mut from, to): (f64, f64)) -> Vec<[f64; 2]> {
        let (mut switches, last) = (Vec::new(), self.minimum(to).regime);
        loop {
            let regime = self.minimum(from).regime;
            if regime >= last {
                return switches;
            }
            let mut pair = [from, to];
            for _ in 0..64 {
                let middle = 0.5 * (pair[0] + pair[1]);
                pair[usize::from(self.minimum(middle).regime > regime)] = middle;
            }
            switches.push(pair);
            from = pair[1];
        }
    }

    /// Whether the minimiser jumps anywhere, which makes its mean squared response infinite.
    fn jumps(&self, domain: (f64, f64)) -> bool {
        let point = |field: f64| self.minimum(field).proximal.point;
        self.switches(domain).into_iter().any(|[below, above]| point(above) - point(below) > 1e-6)
    }

    fn cold_profile(&self, (from, to): (f64, f64)) -> Result<Profile> {
        let edges: Points = self.switches((from, to)).iter().map(|pair| pair[1]).collect();
        let noise = |_| 1e-14 / (1.0 + self.susceptibility);
        Profile::new(&edges.within(from, to).thinned(1e-12), noise, |field| {
            let Minimum { value, cost, proximal: Proximal { envelope, .. }, .. } =
                self.minimum(field);
            smallvec![value, envelope.slope, cost, envelope.curvature.powi(2)]
        })
    }

    fn warm_profile(&self, domain: (f64, f64)) -> Result<Profile> {
        let (variance, deviation) = (self.blur(), self.blur().sqrt());
        let (from, to) = widened(domain, &self.kinks, REACH * deviation);
        let costs = Profile::new(
            &self.kinks.within(from, to),
            |_| 1e-14,
            |z| smallvec![self.cost.value(z), 0.0],
        )?;
        // The cost may jump, so the derivatives come from those of the Gaussian.
        let read = |value, Averages { z, z_squared, readings, .. }| {
            let curvature = (1.0 - z_squared + z * z) / self.susceptibility;
            smallvec![value, -z / (self.beta * deviation), readings[0], curvature * curvature]
        };
        smoothed(costs, (variance, self.beta), (&self.kinks, variance), domain, read)
    }
}

impl Innermost for Pattern<'_> {
    fn profile(&self, domain: (f64, f64)) -> Result<Profile> {
        if self.beta.is_finite() { self.warm_profile(domain) } else { self.cold_profile(domain) }
    }

    fn landmarks(&self) -> &Points {
        &self.kinks
    }

    fn blur(&self) -> f64 {
        self.susceptibility / self.beta
    }
}
