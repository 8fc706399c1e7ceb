//! Adaptive Gauss-Kronrod quadrature of several integrands at once, a panel at a time.

use smallvec::SmallVec;

use crate::{Error, Result};

/// The nodes in a panel.
pub(crate) const NODES: usize = 31;

/// A value at each node of a panel.
pub(crate) type Panel = [f64; NODES];

/// Halvings allowed before an integral counts as failed.
const MAX_SPLITS: usize = 300;

// The 31-point Kronrod rule and the 15-point Gauss rule inside it, from the centre outwards.
const ABSCISSAE: [f64; 16] = [
    0.0,
    0.1011420669187175,
    0.20119409399743451,
    0.29918000715316884,
    0.3941513470775634,
    0.4850818636402397,
    0.5709721726085388,
    0.650996741297417,
    0.7244177313601701,
    0.790418501442466,
    0.8482065834104272,
    0.8972645323440819,
    0.937273392400706,
    0.9677390756791391,
    0.9879925180204854,
    0.9980022986933971,
];
const KRONROD: [f64; 16] = [
    0.10133000701479154,
    0.10076984552387559,
    0.09917359872179196,
    0.09664272698362368,
    0.09312659817082532,
    0.08856444305621176,
    0.08308050282313302,
    0.07684968075772038,
    0.06985412131872826,
    0.06200956780067064,
    0.05348152469092809,
    0.04458975132476488,
    0.03534636079137585,
    0.02546084732671532,
    0.015007947329316122,
    0.005377479872923349,
];
const GAUSS: [f64; 8] = [
    0.2025782419255613,
    0.19843148532711158,
    0.1861610000155622,
    0.16626920581699392,
    0.13957067792615432,
    0.10715922046717194,
    0.07036604748810812,
    0.03075324199611727,
];

/// The nodes on `[-1, 1]`, their Kronrod weights and their Gauss weights.
const RULE: [Panel; 3] = {
    let mut rule = [[0.0; NODES]; 3];
    let mut node = 0;
    while node < NODES {
        let rank = node.abs_diff(NODES / 2);
        rule[0][node] = if node < NODES / 2 { -ABSCISSAE[rank] } else { ABSCISSAE[rank] };
        rule[1][node] = KRONROD[rank];
        rule[2][node] = if rank % 2 == 0 { GAUSS[rank / 2] } else { 0.0 };
        node += 1;
    }
    rule
};

/// The Gauss rule on `[-1, 1]` as `(node, weight)`, each standing for a node and its mirror image.
pub(crate) fn gauss_pairs() -> impl Iterator<Item = (f64, f64)> {
    (0..GAUSS.len())
        .map(|rank| (ABSCISSAE[2 * rank], GAUSS[rank] * if rank == 0 { 1.0 } else { 2.0 }))
}

/// The error allowed in each integral: a share of the integral of its size, plus a fixed amount.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tolerance<const K: usize> {
    pub relative: f64,
    pub absolute: [f64; K],
}

impl<const K: usize> Tolerance<K> {
    /// Three digits more than the six that results promise.
    pub fn new(absolute: [f64; K]) -> Self {
        Self { relative: 1e-9, absolute: absolute.map(|error| error.max(1e-250)) }
    }

    /// Allows for the rounding of nodes of size `position` under features of size `width`.
    pub fn resolving(self, position: f64, width: f64) -> Self {
        let rounding = (4.0 * f64::EPSILON * position / width).min(1e-6);
        Self { relative: self.relative.max(rounding), ..self }
    }
}

/// What one panel contributes to one integral.
#[derive(Clone, Copy, Default)]
struct Estimate {
    value: f64,
    size: f64,
    error: f64,
}

impl Estimate {
    fn new(values: &Panel, half_width: f64) -> Self {
        let weighted = |weights: &Panel, map: &dyn Fn(f64) -> f64| {
            super::vector::sum_over(NODES, |node| weights[node] * map(values[node]))
        };
        let kronrod = weighted(&RULE[1], &|value| value);
        let gauss = weighted(&RULE[2], &|value| value);
        let spread = weighted(&RULE[1], &|value| (value - 0.5 * kronrod).abs());
        // The gap is the Gauss rule's error. Kronrod's, of higher degree, goes as its 1.5th power.
        let gap = (50.0 * (kronrod - gauss).abs() / spread).min(1.0);
        Self {
            value: half_width * kronrod,
            size: half_width * weighted(&RULE[1], &f64::abs),
            error: half_width * spread * gap * gap.sqrt(),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            size: self.size + other.size,
            error: self.error + other.error,
        }
    }
}

/// Integrates `K` functions from the first of the sorted `edges` to the last.
///
/// `integrands` gives their values at a panel's nodes. A feature far narrower than its panel can
/// go unseen, so each needs edges at its own scale.
pub(crate) fn integrate<const K: usize>(
    edges: &[f64],
    tolerance: Tolerance<K>,
    mut integrands: impl FnMut(&Panel) -> Result<[Panel; K]>,
) -> Result<[f64; K]> {
    let mut measure = |from: f64, to: f64| {
        let (centre, half_width) = (0.5 * (from + to), 0.5 * (to - from));
        let values = integrands(&RULE[0].map(|node| centre + half_width * node))?;
        Ok((from, to, values.each_ref().map(|values| Estimate::new(values, half_width))))
    };
    let mut panels = SmallVec::<[_; 12]>::new();
    for pair in edges.windows(2) {
        panels.push(measure(pair[0], pair[1])?);
    }
    loop {
        let totals: [Estimate; K] = std::array::from_fn(|k| {
            panels.iter().fold(Estimate::default(), |total, panel| total.plus(panel.2[k]))
        });
        let is_met = |k: usize| {
            let Estimate { value, size, error } = totals[k];
            value.is_finite() && error <= tolerance.relative * size + tolerance.absolute[k]
        };
        let Some(missed) = (0..K).find(|&k| !is_met(k)) else {
            return Ok(totals.map(|total| total.value));
        };
        let Estimate { value, error, .. } = totals[missed];
        if !value.is_finite() || panels.len() > edges.len() + MAX_SPLITS {
            return Err(Error::Integral {
                from: edges[0],
                to: edges[edges.len() - 1],
                value,
                error,
            });
        }
        let error_of = |index: usize| panels[index].2[missed].error;
        let worst = (1..panels.len())
            .fold(0, |worst, next| if error_of(next) > error_of(worst) { next } else { worst });
        let (from, to, _) = panels[worst];
        let middle = 0.5 * (from + to);
        panels[worst] = measure(from, middle)?;
        panels.push(measure(middle, to)?);
    }
}

/// Lays out what `integrands(node)` gives at each node as [`integrate`] takes it.
#[inline(always)]
pub(crate) fn tabulate<const K: usize>(
    mut integrands: impl FnMut(usize) -> Result<[f64; K]>,
) -> Result<[Panel; K]> {
    let mut table = [[0.0; NODES]; K];
    for node in 0..NODES {
        for (row, value) in table.iter_mut().zip(integrands(node)?) {
            row[node] = value;
        }
    }
    Ok(table)
}

/// [`integrate`], for integrands that take one point at a time.
pub(crate) fn integrate_pointwise<const K: usize>(
    edges: &[f64],
    tolerance: Tolerance<K>,
    mut integrands: impl FnMut(f64) -> Result<[f64; K]>,
) -> Result<[f64; K]> {
    integrate(edges, tolerance, |nodes| tabulate(|node| integrands(nodes[node])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn smooth_and_kinked_integrands_reach_their_tolerance() {
        let integrands = |x: f64| Ok([x.cos(), (x - 0.3).abs(), x.sqrt()]);
        let found = integrate_pointwise(&[0.0, 1.0], Tolerance::new([0.0; 3]), integrands).unwrap();
        for (found, expected) in found.into_iter().zip([1f64.sin(), 0.29, 2.0 / 3.0]) {
            assert!((found - expected).abs() < 1e-8, "{found} is not {expected}");
        }
    }

    #[test]
    fn a_divergent_or_undefined_integral_is_an_error() {
        for integrand in [|x: f64| 1.0 / x, |x: f64| (x - 0.5).ln()] {
            let found =
                integrate_pointwise(&[0.0, 1.0], Tolerance::new([0.0]), |x| Ok([integrand(x)]));
            assert!(matches!(found, Err(Error::Integral { .. })), "{found:?}");
        }
    }
}
