//! How much chains remember from one snapshot to the next.
//!
//! Each correlation is taken about the mean of all the chains, so chains that are stuck in
//! different states have a correlation near 1, however quickly each moves within its own.

use super::chains::{LANES, Snapshot};

/// A spin is taken to have had this many more of its rarer value, since two of a handful can
/// follow each other by chance. A single chain that is stuck has twice as many.
const RARE_VALUES: f64 = 32.0;

/// Changes of the energy or the magnetisation with less variance than this are only rounding.
const LEAST_VARIANCE: f64 = 1e-3;

/// The autocorrelations of the chains, over some number of sweeps.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Autocorrelations {
    /// That of the energy.
    pub energy: f64,
    /// That of the magnetisation or of its size, whichever is larger.
    pub magnetisation: f64,
    /// The largest of any spin, alone or times the slowest spin that it is connected to.
    pub spin: f64,
}

impl Autocorrelations {
    /// Measures them in a history of snapshots for each set of chains.
    pub(super) fn new(histories: &[Vec<Snapshot>], components: &[Vec<usize>]) -> Self {
        let steps: Vec<&[Snapshot]> = histories.iter().flat_map(|all| all.windows(2)).collect();
        let signed = of_values(&steps, |at| at.magnetisation);
        let in_component = |(index, members): (usize, &Vec<usize>)| slowest(&steps, index, members);
        Self {
            energy: of_values(&steps, |at| at.energy),
            magnetisation: signed.max(of_values(&steps, |at| at.magnetisation.map(f32::abs))),
            spin: components.iter().enumerate().map(in_component).fold(0.0, f64::max),
        }
    }

    /// The largest of the three.
    pub fn largest(&self) -> f64 {
        self.energy.max(self.magnetisation).max(self.spin)
    }
}

/// Turning a component over hides that its spins are frozen, but not from their products.
fn slowest(steps: &[&[Snapshot]], component: usize, members: &[usize]) -> f64 {
    let changes = |&&spin: &&usize| -> u32 {
        let swept = |step: &&[Snapshot]| {
            step[0].down[spin] ^ step[1].down[spin] ^ step[1].turned[component]
        };
        steps.iter().map(|step| swept(step).count_ones()).sum()
    };
    let pivot = *members.iter().min_by_key(changes).expect("a component has a spin");
    let of_spin = |&spin: &usize| {
        of_signs(steps, |at| at.down[spin])
            .max(of_signs(steps, |at| at.down[spin] ^ at.down[pivot]))
    };
    members.iter().map(of_spin).fold(0.0, f64::max)
}

fn of_signs(steps: &[&[Snapshot]], mask: impl Fn(&Snapshot) -> u16) -> f64 {
    let (mut set, mut both) = (0, 0);
    for step in steps {
        let (before, after) = (mask(&step[0]), mask(&step[1]));
        set += before.count_ones() + after.count_ones();
        both += (before & after).count_ones();
    }
    let (set, count) = (0.5 * f64::from(set), (steps.len() * LANES) as f64);
    let by_chance = set * set / count;
    (f64::from(both) - by_chance) / (set - by_chance + RARE_VALUES)
}

fn of_values(steps: &[&[Snapshot]], values: impl Fn(&Snapshot) -> [f32; LANES]) -> f64 {
    let pairs = || {
        let lanes =
            steps.iter().flat_map(|step| values(&step[0]).into_iter().zip(values(&step[1])));
        lanes.map(|(before, after)| (f64::from(before), f64::from(after)))
    };
    let average = |term: &dyn Fn(f64, f64) -> f64| {
        pairs().map(|(before, after)| term(before, after)).sum::<f64>()
            / (steps.len() * LANES) as f64
    };
    let mean = average(&|before, after| 0.5 * (before + after));
    let variance =
        average(&|before, after| 0.5 * ((before - mean).powi(2) + (after - mean).powi(2)));
    average(&|before, after| (before - mean) * (after - mean)) / (variance + LEAST_VARIANCE)
}
