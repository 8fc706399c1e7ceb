//! The proximal step of a penalty on a group's Euclidean norm, with a step for each member.

use crate::linear::Spike;
use crate::numeric::roots::find_root;
use crate::penalty::Penalty;
use crate::{Derivatives, Proximal};

/// Writes the members' entries of `found`, given each one's centre and step, and returns the rest
/// of the envelope's Hessian.
pub(super) fn proximal(
    penalty: &dyn Penalty,
    factor: f64,
    members: &[usize],
    query: impl Fn(usize) -> (f64, f64),
    found: &mut [Proximal],
) -> Option<Spike> {
    let (centre, step) = (|at: usize| query(at).0, |at: usize| query(at).1);
    let radial = |norm: f64| {
        let Derivatives { slope, curvature } = penalty.derivatives(norm.max(1e-200));
        (factor * slope, factor * curvature)
    };
    let sum = |term: &dyn Fn(usize) -> f64| members.iter().map(|&at| term(at)).sum::<f64>();
    // Each member is `centre * norm / (norm + step * slope)`, which fixes the norm.
    let excess = |norm: f64| {
        let slope = radial(norm).0;
        sum(&|at| (centre(at) / (norm + step(at) * slope)).powi(2)).sqrt().recip() - 1.0
    };
    let (at_zero, most) = (excess(0.0), sum(&|at| centre(at).powi(2)).sqrt());
    if at_zero >= 0.0 || most == 0.0 {
        members.iter().for_each(|&at| found[at] = Proximal::pinned(0.0, centre(at), step(at)));
        return None;
    }
    let ends = [(0.0, at_zero), (most, excess(most).max(0.0))];
    let norm =
        find_root(ends[0], ends[1], 0.0, |norm| Ok(excess(norm))).unwrap_or(most).max(1e-200);

    let (slope, along) = radial(norm);
    let across = slope / norm;
    let share = |at: usize| 1.0 / (1.0 + step(at) * across);
    for &at in members {
        let point = centre(at) * share(at);
        let cost = Derivatives { slope: across * point, curvature: across };
        found[at] = Proximal::smooth(point, step(at), cost);
    }
    // The penalty bends less along the group's direction than across it.
    let direction = |at: usize| found[at].point / norm;
    let weight = (across - along).max(0.0)
        / sum(&|at| direction(at).powi(2) * share(at) * (1.0 + step(at) * along));
    Some(Spike(members.iter().map(|&at| (at, weight.sqrt() * share(at) * direction(at))).collect()))
}
