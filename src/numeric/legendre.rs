//! A function on a panel as its values at Gauss-Legendre nodes, which serve both to integrate it
//! and to interpolate it.

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::LazyLock;

use super::vector::{add_scaled, dot};

pub(crate) const NODES: usize = 32;

/// A value at each node.
pub(crate) type Nodal = [f64; NODES];

/// Two points just inside the ends of `[-1, 1]`, where a function that jumps there has one value.
pub(crate) const ENDS: [f64; 2] = [-1.0 + 1e-7, 1.0 - 1e-7];

/// The rule on `[-1, 1]`.
pub(crate) struct Rule {
    pub nodes: Nodal,
    pub weights: Nodal,
    /// What each node's value adds to the nodes of the left and of the right half.
    halves: [[Nodal; NODES]; 2],
    /// The weights that interpolate at the [`ENDS`].
    ends: [Nodal; 2],
    /// The weights that give the last two Legendre coefficients.
    tail: [Nodal; 2],
}

pub(crate) static RULE: LazyLock<Rule> = LazyLock::new(Rule::new);

/// The Legendre polynomials at `x`, up to the degree whose roots are the nodes.
fn polynomials(x: f64) -> [f64; NODES + 1] {
    let mut values = [1.0; NODES + 1];
    values[1] = x;
    for degree in 2..=NODES {
        let n = degree as f64;
        values[degree] =
            ((2.0 * n - 1.0) * x * values[degree - 1] - (n - 1.0) * values[degree - 2]) / n;
    }
    values
}

impl Rule {
    fn new() -> Self {
        let count = NODES as f64;
        let slope = |x: f64| {
            let [.., lower, highest] = polynomials(x);
            count * (lower - x * highest) / (1.0 - x * x)
        };
        let nodes: Nodal = from_fn(|node| {
            let guess = -(PI * (node as f64 + 0.75) / (count + 0.5)).cos();
            (0..5).fold(guess, |x, _| x - polynomials(x)[NODES] / slope(x))
        });
        let weights = nodes.map(|x| 2.0 / ((1.0 - x * x) * slope(x).powi(2)));
        // The barycentric formula, which reproduces a constant to rounding error.
        let barycentric = nodes.map(|x| slope(x).recip());
        let interpolating = |x: f64| {
            let terms: Nodal = from_fn(|node| barycentric[node] / (x - nodes[node]));
            let total: f64 = terms.iter().sum();
            terms.map(|term| term / total)
        };
        let halves = [-0.5, 0.5].map(|centre| {
            let rows = nodes.map(|x| interpolating(centre + 0.5 * x));
            from_fn(|source| from_fn(|target| rows[target][source]))
        });
        let tail = [NODES - 2, NODES - 1].map(|degree| {
            from_fn(|node| (degree as f64 + 0.5) * weights[node] * polynomials(nodes[node])[degree])
        });
        Self { nodes, weights, halves, ends: ENDS.map(interpolating), tail }
    }

    /// The values at the nodes of the left half (0) or the right half (1). A constant stays exact.
    pub fn half(&self, side: usize, values: &Nodal) -> Nodal {
        let (base, mut changes) = (values[side * (NODES - 1)], [0.0; NODES]);
        for (shares, value) in self.halves[side].iter().zip(values) {
            add_scaled(&mut changes, value - base, shares);
        }
        changes.map(|change| base + change)
    }

    /// About how far the polynomial through `values` is from the function. Its true values at the
    /// [`ENDS`] reveal a change that lies beyond the outermost nodes.
    pub fn error(&self, values: &Nodal, ends: [f64; 2]) -> f64 {
        let misses = [0, 1].map(|side| 0.1 * (dot(&self.ends[side], values) - ends[side]));
        let tail = self.tail.each_ref().map(|weights| dot(weights, values));
        misses.iter().chain(&tail).map(|part| part.abs()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smooth_function_is_integrated_and_interpolated_and_a_hidden_step_is_seen() {
        let values = RULE.nodes.map(|x| (3.0 * x).exp());
        assert!((dot(&RULE.weights, &values) - 3_f64.sinh() / 1.5).abs() < 1e-13);
        for (found, x) in RULE.half(1, &values).into_iter().zip(RULE.nodes) {
            assert!((found - (1.5 * (1.0 + x)).exp()).abs() < 1e-13);
        }
        assert!(RULE.error(&values, ENDS.map(|x| (3.0 * x).exp())) < 1e-11);
        assert!(RULE.error(&[0.0; NODES], [0.0, 1.0]) > 0.01);
    }
}
