//! The law of the teacher's field on one spin, measured along that spin.

use crate::Result;
use crate::error::{each_element, ensure, require};

/// Beyond this a neighbour so seldom disagrees that the averages lose their digits.
pub(super) const STRONGEST: f64 = 10.0;

/// Each state costs an integral in every average.
const MOST_STATES: usize = 1 << 14;

/// A state is dropped when both it and its mirror image are less likely than this.
const NEGLIGIBLE: f64 = 1e-30;

/// The neighbours whose couplings have one size, and so one bias.
#[derive(Clone, Debug)]
pub(super) struct Group {
    /// The sum of their squared couplings.
    pub power: f64,
    /// The variance of their field around its value in a state.
    pub variance: f64,
}

/// One way for the neighbours to agree or disagree with the spin.
#[derive(Clone, Debug)]
pub(super) struct State {
    pub probability: f64,
    /// Each group's part of `s_0 sum_j J_j s_j`.
    pub fields: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Neighbourhood {
    pub groups: Vec<Group>,
    pub states: Vec<State>,
    /// The group of each neighbour. A dense teacher has one entry for them all.
    pub members: Vec<usize>,
}

impl Neighbourhood {
    /// On a tree, each neighbour satisfies its coupling independently of the others (1.122).
    pub fn sparse(couplings: &[f64]) -> Result<Self> {
        each_element("coupling", couplings, |coupling| {
            ensure(
                coupling != 0.0 && coupling.abs() <= STRONGEST,
                "non-zero, and at most 10 in size",
            )
        })?;
        let mut sizes: Vec<f64> = couplings.iter().map(|coupling| coupling.abs()).collect();
        sizes.sort_by(f64::total_cmp);
        let (mut groups, mut states) = (vec![], vec![State { probability: 1.0, fields: vec![] }]);
        for equal in sizes.chunk_by(f64::eq) {
            let law = field_law(equal.len(), equal[0]);
            let requirement = "at most 16384, as with 14 couplings of different sizes";
            let count = states.len() * law.len();
            require("the number of local fields", count as f64, count <= MOST_STATES, requirement)?;
            let extend = |state: &State, &(field, probability): &(f64, f64)| State {
                probability: state.probability * probability,
                fields: [&state.fields[..], &[field]].concat(),
            };
            states = states.iter().flat_map(|old| law.iter().map(|new| extend(old, new))).collect();
            groups.push(Group { power: equal.len() as f64 * equal[0].powi(2), variance: 0.0 });
        }
        sizes.dedup();
        let group_of = |coupling: &f64| sizes.partition_point(|&size| size < coupling.abs());
        Ok(Self { groups, states, members: couplings.iter().map(group_of).collect() })
    }

    /// Many weak couplings give a Gaussian field, and the weight `e^h` moves its mean to its variance.
    pub fn dense(power: f64) -> Self {
        Self {
            groups: vec![Group { power, variance: power }],
            states: vec![State { probability: 1.0, fields: vec![power] }],
            members: vec![0],
        }
    }
}

/// The fields of `count` neighbours of one `strength`, with their probabilities (1.148, 1.149).
fn field_law(count: usize, strength: f64) -> Vec<(f64, f64)> {
    let ln_total = count as f64 * (2.0 * strength.cosh()).ln();
    let atom = |against: usize| {
        let field = strength * (count as f64 - 2.0 * against as f64);
        let ln_ways = ln_factorial(count) - ln_factorial(against) - ln_factorial(count - against);
        let probability = |field: f64| (ln_ways + field - ln_total).exp();
        (probability(field.abs()) > NEGLIGIBLE).then(|| (field, probability(field)))
    };
    (0..=count).filter_map(atom).collect()
}

pub(super) fn ln_factorial(count: usize) -> f64 {
    libm::lgamma(count as f64 + 1.0)
}
