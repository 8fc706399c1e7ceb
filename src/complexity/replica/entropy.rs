//! The weights' part of the free energy: the entropy of their overlaps, times minus the temperature.

use std::f64::consts::{FRAC_2_PI, LN_2};

use smallvec::smallvec;

use super::ascent::{Site, ascend};
use super::cascade::{Innermost, Term, cascade};
use super::hierarchy::Hierarchy;
use super::profile::Profile;
use crate::complexity::Weights;
use crate::{Points, Result};

#[derive(Clone, Debug, Default)]
pub(super) struct Entropy {
    pub term: Term,
    /// The mean square of a weight's own susceptibility.
    pub response: f64,
}

impl Entropy {
    /// `near` is the answer for a hierarchy close to this one, if any is known.
    pub fn new(weights: Weights, overlaps: &Hierarchy, near: &Self) -> Result<Self> {
        Ok(match weights {
            Weights::Spherical => spherical(overlaps),
            // A cold spin takes the sign of its field, and answers only where that is zero.
            Weights::Binary if overlaps.beta.is_infinite() && overlaps.steps() == 0 => {
                let Term { value, slopes_squared, .. } = spherical(overlaps).term;
                let slopes_squared = vec![FRAC_2_PI * slopes_squared[0]];
                let term = Term { value: FRAC_2_PI * value, slopes_squared, ..Term::default() };
                Self { term, response: f64::INFINITY }
            }
            Weights::Binary => binary(overlaps, &near.term.slopes_squared)?,
        })
    }
}

/// The formula of Crisanti and Sommers, for the share of the sphere that the overlaps leave.
fn spherical(overlaps: &Hierarchy) -> Entropy {
    let Hierarchy { beta, susceptibility, variances, exponents } = overlaps;
    let eigenvalues = overlaps.eigenvalues();
    let spread = overlaps.overlap(exponents.len()) * beta / susceptibility;
    let thermal = if beta.is_finite() { -spread.ln_1p() / beta } else { 0.0 };
    let mut term = Term {
        value: -0.5 * (variances[0] / eigenvalues[0] + thermal),
        slopes_squared: vec![-variances[0] / eigenvalues[0].powi(2)],
        by_exponent: Vec::new(),
        curvature: -1.0 / eigenvalues[0],
    };
    for (step, exponent) in exponents.iter().enumerate() {
        let spread = variances[step + 1] / eigenvalues[step + 1];
        let logarithm = 0.5 * (exponent * spread).ln_1p() / exponent;
        term.value -= logarithm;
        term.slopes_squared.push(term.slopes_squared[step] - spread / eigenvalues[step]);
        term.by_exponent.push(logarithm / exponent);
    }
    Entropy { term: term.at_fixed_variances(overlaps), response: susceptibility.powi(2) }
}

/// A spin's free energy in a field, `-ln cosh(beta h) / beta`.
struct Spin {
    beta: f64,
    centre: Points,
}

impl Innermost for Spin {
    fn profile(&self, (from, to): (f64, f64)) -> Result<Profile> {
        if self.beta.is_infinite() {
            let cold = |field: f64| smallvec![-field.abs(), -field.signum(), 0.0, 0.0];
            return Profile::new(&self.centre.within(from, to), |_| 0.0, cold);
        }
        let edges: Points = [-18.0, -4.0, 0.0, 4.0, 18.0].map(|x| x / self.beta).into();
        Profile::new(
            &edges.within(from, to),
            |_| 0.0,
            |field| {
                let size = (self.beta * field).abs();
                let lack = -(-size).exp_m1();
                let odds = (1.0 - lack).powi(2);
                let ln_cosh = if size < 1.0 {
                    (0.5 * lack * lack / (1.0 - lack)).ln_1p()
                } else {
                    size + odds.ln_1p() - LN_2
                };
                let mean = (lack * (2.0 - lack) / (1.0 + odds)).copysign(field);
                let variance = 4.0 * odds / (1.0 + odds).powi(2);
                smallvec![-ln_cosh / self.beta, -mean, variance, (self.beta * variance).powi(2)]
            },
        )
    }

    fn landmarks(&self) -> &Points {
        &self.centre
    }

    fn blur(&self) -> f64 {
        self.beta.powi(-2)
    }

    fn outward_slope(&self) -> f64 {
        1.0
    }
}

/// The Legendre transform of the spins' free energy in the variances of their fields. `near` is
/// minus a guess at their running sums.
fn binary(overlaps: &Hierarchy, near: &[f64]) -> Result<Entropy> {
    let (beta, steps) = (overlaps.beta, overlaps.steps());
    let spin = Spin { beta, centre: [0.0].into() };
    let visit = |logarithms: &[f64], _: &Entropy| {
        let variances = logarithms.iter().map(|logarithm| logarithm.exp()).collect();
        let fields = Hierarchy { susceptibility: 0.0, variances, ..overlaps.clone() };
        let (mut term, [variance, response]) = cascade(&spin, &fields, 0.0)?;
        let susceptibility =
            if beta.is_finite() { beta * variance } else { -term.curvatures(&fields)[steps] };
        let (mut coordinates, mut gradient) = (Vec::new(), Vec::new());
        for level in 0..=steps {
            let (overlap, power) = (overlaps.overlap(level), fields.overlap(level));
            let (freedom, rise) = overlaps.freedom_and_rise(level);
            let lack = match level == steps {
                true if overlap > 0.5 || beta.is_infinite() => susceptibility - freedom,
                true => beta * (overlap - term.slopes_squared[level]),
                false => overlap - term.slopes_squared[level],
            };
            coordinates.push(power.ln());
            gradient.push(0.5 * rise * power * lack);
            term.value +=
                0.5 * (rise * power * freedom + overlaps.exponent(level) * fields.variances[level]);
            term.slopes_squared[level] = -power;
            if let Some(step) = level.checked_sub(1) {
                term.by_exponent[step] +=
                    0.5 * (power * overlap - fields.overlap(step) * overlaps.overlap(step));
            }
        }
        let flatness = 1e-10 * overlaps.eigenvalues()[0] * fields.overlap(steps);
        let value = -term.value;
        let response = if beta.is_finite() { response } else { f64::INFINITY };
        term.value -= LN_2 / beta;
        Ok(Site { value, flatness, coordinates, gradient, state: Entropy { term, response } })
    };
    let guess = spherical(overlaps).term.slopes_squared;
    let sums = if near.len() == guess.len() { near } else { &guess };
    let logarithm =
        |level: usize| (level.checked_sub(1).map_or(0.0, |outer| sums[outer]) - sums[level]).ln();
    let start: Vec<f64> = (0..=steps).map(logarithm).collect();
    let site = visit(&start, &Entropy::default())?;
    Ok(ascend("the fields on binary weights", start, site, visit)?.state)
}
