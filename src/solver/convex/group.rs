//! The proximal step of a penalty on a group's Euclidean norm, with a step for each member.

use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::numeric::roots::find_root;
use crate::numeric::vector::{add_scaled, rescale, squared_norm};
use crate::penalty::Penalty;
use crate::{Derivatives, Proximal};

/// The part `-v v^T` of a Hessian, as the places and the entries of `v`.
pub(crate) struct Spike(pub Vec<(usize, f64)>);

impl Spike {
    /// Factorises a Gram matrix plus a diagonal and some spikes.
    pub fn factorise(gram: &Gram, diagonal: &[f64], spikes: &[Self]) -> Cholesky {
        let mut memberships = vec![None; diagonal.len()];
        for Self(members) in spikes {
            members.iter().for_each(|&(at, entry)| memberships[at] = Some((entry, members)));
        }
        Cholesky::new(diagonal.len(), |at, row| {
            row.copy_from_slice(gram.row(at));
            row[at] = (row[at] + diagonal[at]) * (1.0 + 1e-14);
            if let Some((entry, members)) = memberships[at] {
                members.iter().for_each(|&(other, theirs)| row[other] -= entry * theirs);
            }
        })
    }

    /// Changes the basis of its members' columns, in `entries`, to one in which this spike and the
    /// `diagonal` together are diagonal.
    pub fn diagonalise(&self, entries: &mut [f64], diagonal: &mut [f64]) {
        let rows = entries.len() / diagonal.len();
        let mut mirror = Vec::from_iter(self.0.iter().map(|&(at, entry)| entry / diagonal[at].sqrt()));
        let size = squared_norm(&mirror);
        // Householder's reflection takes the spike to the first axis.
        mirror[0] += size.sqrt().copysign(mirror[0]);
        let (gain, mut image) = (-2.0 / squared_norm(&mirror).max(f64::MIN_POSITIVE), vec![0.0; rows]);
        for (&(at, _), share) in self.0.iter().zip(&mirror) {
            let column = &mut entries[at * rows..][..rows];
            rescale(column, std::mem::replace(&mut diagonal[at], 1.0).sqrt().recip());
            add_scaled(&mut image, *share, column);
        }
        for (&(at, _), share) in self.0.iter().zip(&mirror) {
            add_scaled(&mut entries[at * rows..][..rows], gain * share, &image);
        }
        diagonal[self.0[0].0] = (1.0 - size).max(1e-14);
    }

    /// Adds this part's product with `input` to `out`.
    pub fn add_product(&self, input: &[f64], out: &mut [f64]) {
        let overlap: f64 = self.0.iter().map(|&(at, entry)| entry * input[at]).sum();
        self.0.iter().for_each(|&(at, entry)| out[at] -= overlap * entry);
    }
}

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
