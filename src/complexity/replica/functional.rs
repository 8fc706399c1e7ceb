//! The replica free energy as a function of a hierarchy, whose maximum is the solution.

use super::ascent::Site;
use super::cascade::Term;
use super::entropy::Entropy;
use super::hierarchy::Hierarchy;
use super::pattern::{Patterns, least_cost};
use super::rotation::{OVERLOADED, Rotation};
use crate::complexity::{Cost, Weights};
use crate::numeric::roots::find_falling_root;
use crate::{Error, Result};

/// What is missing from fields that no weights can leave.
pub(super) const RISING: &str = "overlaps that rise from step to step";

/// A perceptron at one ratio.
#[derive(Clone, Copy)]
pub(in crate::complexity) struct Functional<'a> {
    pub weights: Weights,
    pub cost: &'a dyn Cost,
    pub margin: f64,
    pub alpha: f64,
    /// The matrix, unless its entries are independent.
    pub rotation: Option<&'a Rotation>,
}

/// The free energy at one hierarchy.
#[derive(Clone, Debug)]
pub(in crate::complexity) struct State {
    /// The hierarchy of the patterns' fields. With independent entries it is the weights' too.
    pub fields: Hierarchy,
    pub overlaps: Hierarchy,
    pub free_energy: f64,
    pub energy: f64,
    /// With no steps, this is positive if the symmetric solution is stable.
    pub replicon: f64,
    patterns: Term,
    weights: Entropy,
}

impl State {
    pub fn entropy(&self) -> f64 {
        self.overlaps.beta * (self.energy - self.free_energy)
    }
}

/// Zero for a residual that is too small to matter, which ends a search for a root at once.
pub(super) fn zero_below(tolerance: f64, residual: f64) -> f64 {
    if residual.abs() < tolerance { 0.0 } else { residual }
}

impl Functional<'_> {
    /// The same with independent entries, at the margin that fields of this `power` feel.
    pub(super) fn independent_at(&self, power: f64) -> Self {
        Self { rotation: None, margin: self.margin / power.sqrt(), ..*self }
    }

    /// The energy that a bound on the norm of `A w` forces, and the susceptibility of the fields
    /// that goes with it, unless it forces none.
    pub fn norm_bound(&self) -> Result<Option<(f64, f64)>> {
        let Some(rotation) = self.rotation else { return Ok(None) };
        let least = least_cost(self.cost, self.margin, rotation.greatest_eigenvalue() / self.alpha);
        Ok(least?.map(|(cost, susceptibility)| (self.alpha * cost, susceptibility)))
    }

    /// Whether `A w` can be any vector within that bound.
    pub fn attains_norm_bound(&self) -> bool {
        self.weights == Weights::Spherical
            && self.rotation.is_some_and(Rotation::has_orthogonal_rows)
    }

    /// The fields of this `shape` that go with weights of mean square 1, if any do.
    fn scaled(&self, shape: Hierarchy, near: Option<&State>) -> Result<Option<Hierarchy>> {
        let Some(rotation) = self.rotation else { return Ok(Some(shape)) };
        let lack = |ln_scale: f64| -> Result<f64> {
            let fields = shape.scaled(ln_scale.exp());
            let term = Patterns::new(self.cost, self.margin, &fields)?.term;
            let overlaps = match rotation.tie(&fields, &term) {
                // Every pattern is pinned, so the scale is far too large.
                Err(error) if error == OVERLOADED => return Ok(-10.0),
                tied => tied?.overlaps,
            };
            // An overlap below zero is refused once there is a scale.
            Ok(-overlaps.total().max(overlaps.freedom(0)).max(1e-300).ln())
        };
        let start = near.map_or(rotation.row_power(), |near| near.fields.total()).ln();
        let gap = lack(start)?;
        let step = (1.1 * gap.abs()).clamp(1e-11, 1.0);
        let lack = |ln_scale: f64| {
            let lack = if ln_scale == start { gap } else { lack(ln_scale)? };
            Ok(zero_below(1e-12, lack))
        };
        let found = find_falling_root(start, step, (start - 35.0, start + 35.0), 1e-11, lack)?;
        Ok(found.map(|ln_scale| shape.scaled(ln_scale.exp())))
    }

    /// The state whose fields have this `shape`. Any inner search starts from the state `near` it.
    pub fn state(&self, shape: Hierarchy, near: Option<&State>) -> Result<State> {
        self.evaluate(self.scaled(shape, near)?.ok_or(OVERLOADED)?, near)
    }

    /// The state with these `fields`, whatever mean square they leave the weights.
    pub(super) fn evaluate(&self, fields: Hierarchy, near: Option<&State>) -> Result<State> {
        let Patterns { term, energy, response } = Patterns::new(self.cost, self.margin, &fields)?;
        let tied = self.rotation.map(|rotation| rotation.tie(&fields, &term)).transpose()?;
        let overlaps = tied.as_ref().map_or(&fields, |tied| &tied.overlaps).clone();
        if let Some(&last) = overlaps.variances.iter().find(|variance| !variance.is_sign_positive())
        {
            return Err(Error::Unsolved { what: RISING, last });
        }
        let unknown = Entropy::default();
        let weights =
            Entropy::new(self.weights, &overlaps, near.map_or(&unknown, |near| &near.weights))?;
        let replicon = match &tied {
            _ if (weights.response * response).is_infinite() => f64::NEG_INFINITY,
            Some(tied) => tied.replicon(self.alpha, weights.response, response),
            None => 1.0 - self.alpha * weights.response * response,
        };
        let patterns = tied.map_or(term, |tied| tied.term);
        let free_energy = self.alpha * patterns.value + weights.term.value;
        let energy = if fields.beta.is_finite() { self.alpha * energy } else { free_energy };
        Ok(State { fields, overlaps, free_energy, energy, replicon, patterns, weights })
    }

    /// For a state with no steps, the logarithm of the overlap that the patterns ask for over the
    /// one that there is. It is zero at the solution.
    pub fn pressure(&self, state: &State) -> f64 {
        let asked = self.alpha * state.patterns.slopes_squared[0];
        (asked / -state.weights.term.slopes_squared[0]).clamp(1e-300, 1e300).ln()
    }

    /// What vanishes at a solution: the logarithm of the weights' mean square, the pressure on each
    /// level's variance, and the free energy's slope in each exponent. They are scaled so that they
    /// do not fade with a step's variance.
    pub(super) fn residuals(&self, state: &State) -> Vec<f64> {
        let (overlaps, patterns, weights) = (&state.overlaps, &state.patterns, &state.weights.term);
        let rise = |term: &Term, level: usize| {
            let sums = &term.slopes_squared;
            sums[level] - level.checked_sub(1).map_or(0.0, |outer| sums[outer])
        };
        let pressure = |level| (self.alpha * rise(patterns, level) / -rise(weights, level)).ln();
        let slope = |step: usize| {
            (self.alpha * patterns.by_exponent[step] + weights.by_exponent[step])
                / (overlaps.variances[step + 1] * rise(weights, step + 1))
        };
        let (pressures, slopes) =
            ((0..=overlaps.steps()).map(pressure), (0..overlaps.steps()).map(slope));
        [overlaps.total().ln()].into_iter().chain(pressures).chain(slopes).collect()
    }

    /// A state as a site to climb from, in the logarithms of `1 - q` and of the exponents.
    pub(super) fn site(&self, state: State) -> Site<State> {
        let (overlaps, patterns, weights) = (&state.overlaps, &state.patterns, &state.weights.term);
        let (mut coordinates, mut gradient) = (Vec::new(), Vec::new());
        for level in 0..=overlaps.steps() {
            let (freedom, rise) = overlaps.freedom_and_rise(level);
            let excess =
                self.alpha * patterns.slopes_squared[level] + weights.slopes_squared[level];
            coordinates.push(freedom.ln());
            gradient.push(-0.5 * freedom * rise * excess);
        }
        for (step, exponent) in overlaps.exponents.iter().enumerate() {
            coordinates.push(exponent.ln());
            gradient.push(
                exponent * (self.alpha * patterns.by_exponent[step] + weights.by_exponent[step]),
            );
        }
        let flatness = 1e-9 * weights.value.abs() + 1e-11 * state.free_energy.abs() + 1e-14;
        Site { value: state.free_energy, flatness, coordinates, gradient, state }
    }
}
