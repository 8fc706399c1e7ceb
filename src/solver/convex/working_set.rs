//! The columns that matter, so that the rest are read only to check them.

use super::task::Task;
use crate::numeric::vector::scatter;

pub(super) struct WorkingSet {
    /// The columns, in the order in which they came.
    pub chosen: Vec<usize>,
    is_chosen: Vec<bool>,
}

impl WorkingSet {
    /// None of so many columns.
    pub fn new(count: usize) -> Self {
        Self { chosen: Vec::new(), is_chosen: vec![false; count] }
    }

    /// Adds the columns that are new, and says how many were.
    pub fn add(&mut self, wanted: impl IntoIterator<Item = usize>) -> usize {
        let old = self.chosen.len();
        let is_new = |&at: &usize| !std::mem::replace(&mut self.is_chosen[at], true);
        self.chosen.extend(wanted.into_iter().filter(is_new));
        self.chosen[old..].sort_unstable();
        self.chosen.len() - old
    }

    /// Adds the support of an `estimate`, and the most strongly pulled of the other columns: up to
    /// half as many, or the `least` number if that is more. Says how many are new.
    pub fn grow(&mut self, task: Task<'_>, estimate: &[f64], pulls: &[f64], least: usize) -> usize {
        let support = support(task, estimate);
        let count = least.max(support.len() / 2);
        self.add(support) + self.add(self.most_pulled(task, pulls, count))
    }

    /// The columns outside the set that `pulls` would move off zero, the most strongly pulled
    /// first. It stops at the end of a group once it has `count`.
    pub fn most_pulled(&self, task: Task<'_>, pulls: &[f64], count: usize) -> Vec<usize> {
        let (regulariser, norms) = (&task.columns.regulariser, &task.columns.norms);
        let Some((lower, upper)) = regulariser.holding_slopes() else {
            return (0..pulls.len()).filter(|&at| !self.is_chosen[at]).collect();
        };
        let can_jump = !regulariser.is_convex() && regulariser.groups.is_empty();
        let (mut members, mut ranked) = (Vec::new(), Vec::new());
        regulariser.each_slope(pulls, |group, slope| {
            let first = group[0];
            let mut excess = (slope - upper).max(lower - slope) * regulariser.factors[first];
            if can_jump {
                let step = task.rows.step / norms[first].powi(2);
                let point = regulariser.proximal_alone(first, step * pulls[first], step).point;
                excess = point.abs() / (step * regulariser.scales[first]);
            }
            if excess > 0.0 && !self.is_chosen[first] {
                let norm = |&at: &usize| norms[at] / regulariser.scales[at];
                let rank = excess / group.iter().map(norm).fold(0.0, f64::max);
                ranked.push((rank, members.len()..members.len() + group.len()));
                members.extend_from_slice(group);
            }
        });
        if members.len() <= count {
            return members;
        }
        ranked.sort_unstable_by(|one, other| other.0.total_cmp(&one.0));
        let mut wanted = Vec::new();
        for (_, group) in ranked {
            if wanted.len() >= count {
                break;
            }
            wanted.extend_from_slice(&members[group]);
        }
        wanted
    }

    /// Whether `pulls` would move any column outside the set off zero.
    pub fn misses(&self, task: Task<'_>, pulls: &[f64]) -> bool {
        !self.most_pulled(task, pulls, usize::MAX).is_empty()
    }

    /// A value for every column, which is zero outside the set.
    pub fn expand(&self, values: &[f64]) -> Vec<f64> {
        scatter(values, &self.chosen, self.is_chosen.len())
    }
}

/// The columns that must be in any working set: those that are free or not zero, in whole groups.
pub(super) fn support(task: Task<'_>, estimate: &[f64]) -> Vec<usize> {
    let regulariser = &task.columns.regulariser;
    let mut support: Vec<usize> = regulariser.free().collect();
    regulariser
        .each_size(estimate, |group, size| support.extend(group.iter().filter(|_| size != 0.0)));
    support
}
