//! The part of a Hessian that a penalty on a group's norm adds to its diagonal.

use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::numeric::vector::{add_scaled, rescale, squared_norm};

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
        let mut mirror =
            Vec::from_iter(self.0.iter().map(|&(at, entry)| entry / diagonal[at].sqrt()));
        let size = squared_norm(&mirror);
        // Householder's reflection takes the spike to the first axis.
        mirror[0] += size.sqrt().copysign(mirror[0]);
        let (gain, mut image) =
            (-2.0 / squared_norm(&mirror).max(f64::MIN_POSITIVE), vec![0.0; rows]);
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
