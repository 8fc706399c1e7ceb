//! Sets of correlated columns that hold an effect, though the data cannot say on which.

use std::cmp::Reverse;

use super::regression::{Probe, Regression};
use super::tally::Draw;
use crate::linalg::vector::dot;

/// The probability with which a set holds an effect.
pub(crate) const SURE: f64 = 0.95;

/// The least correlation of a set's columns with its first.
pub(crate) const CORRELATED: f64 = 0.5;

/// A correlation above this is 1, in single precision.
const COPIED: f64 = 1.0 - 1e-5;

/// A larger set no longer says where an effect is.
const LARGEST: usize = 100;

/// Grows a set from each likely column in turn, by the neighbour that is active in the most draws
/// which the set still misses. No column is in two sets.
pub(super) fn find(regression: &Regression, draws: &[Draw]) -> Vec<Vec<usize>> {
    // For each column that is in no set yet, the draws in which it is active.
    let mut hits = vec![Vec::new(); regression.free];
    for (index, draw) in draws.iter().enumerate() {
        draw.active.iter().for_each(|&at| hits[at].push(index));
    }
    let mut leads: Vec<usize> = (0..hits.len()).filter(|&at| !hits[at].is_empty()).collect();
    leads.sort_by_key(|&at| Reverse(hits[at].len()));
    let norms: Vec<f64> =
        (0..hits.len()).map(|at| regression.column(at)).map(|own| dot(own, own).sqrt()).collect();
    let (needed, mut sets) = ((SURE * draws.len() as f64).ceil() as usize, Vec::new());

    // A lead must be far likelier than most columns.
    let typical = hits.iter().map(Vec::len).sum::<usize>() / hits.len().max(1);
    let fewest = (3 * typical).clamp(needed / LARGEST, needed / 10);
    let (mut overlaps, mut probe) = (vec![0.0; hits.len()], Probe::default());

    // A column whose neighbours have together failed leads no set of its own.
    let [mut is_tried, mut is_taken] = [(); 2].map(|()| vec![false; hits.len()]);
    for &lead in &leads {
        if is_tried[lead] || hits[lead].len() <= fewest {
            continue;
        }
        probe.set(regression.column(lead));
        regression.search(0, &probe, &mut overlaps);
        let is_near = |&at: &usize| overlaps[at].abs() > CORRELATED * norms[lead] * norms[at];
        let near: Vec<usize> = leads.iter().copied().filter(is_near).collect();
        let (mut set, mut is_hit, mut next) = (Vec::new(), vec![false; draws.len()], Some(lead));
        while let Some(chosen) = next.filter(|_| set.len() < LARGEST) {
            set.push(chosen);
            hits[chosen].iter().for_each(|&draw| is_hit[draw] = true);
            if is_hit.iter().filter(|&&hit| hit).count() >= needed {
                // Nothing but chance tells a copy of a column from it.
                let is_copy = |&at: &usize| {
                    !is_taken[at]
                        && !set.contains(&at)
                        && overlaps[at].abs() > COPIED * norms[lead] * norms[at]
                };
                set.extend((0..hits.len()).filter(is_copy).collect::<Vec<_>>());
                set.iter().for_each(|&at| (hits[at], is_taken[at]) = (Vec::new(), true));
                sets.push(std::mem::take(&mut set));
                break;
            }
            let gain = |at: usize| hits[at].iter().filter(|&&draw| !is_hit[draw]).count();
            let best = near.iter().map(|&at| (gain(at), Reverse(at))).max();
            next = best.filter(|best| best.0 > 0).map(|best| best.1.0);
        }
        set.iter().for_each(|&at| is_tried[at] = true);
    }
    sets
}
