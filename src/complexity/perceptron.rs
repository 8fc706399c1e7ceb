//! A perceptron that stores random labels.

use super::cost::{Violation, has_convex_solutions, jumps};
use super::replica::{Functional, Rotation, STRICT, can_vanish};
use super::{Cost, Equilibrium, Step, Weights};
use crate::Result;
use crate::debug::debug_fields;
use crate::ensemble::{Ensemble, Spectrum};
use crate::error::require;
use crate::numeric::roots::find_falling_root;
use crate::theory::Spectra;

const MAX_STEPS: usize = 12;

/// A typical susceptibility of a ground state just above the capacity.
const NEAR_CAPACITY: f64 = 7.4;

/// The replica theory of N weights `w` and `alpha N` random patterns, each of which adds
/// `cost(y z - margin)` to the energy, where `z = A w` and the label `y` is a random sign.
#[derive(Clone)]
pub struct Perceptron<'a> {
    weights: Weights,
    cost: &'a dyn Cost,
    margin: f64,
    spectra: Option<Spectra<'a>>,
}

debug_fields!(Perceptron<'_> { weights, margin });

impl<'a> Perceptron<'a> {
    /// With the [`Step`] cost, no margin, and independent entries of variance 1/N.
    pub fn new(weights: Weights) -> Self {
        Self { weights, cost: &Step, margin: 0.0, spectra: None }
    }

    /// With another cost.
    pub fn with_cost(self, cost: &'a dyn Cost) -> Self {
        Self { cost, ..self }
    }

    /// With a margin, Gardner's `kappa`.
    pub fn with_margin(self, margin: f64) -> Result<Self> {
        require("the margin", margin, (-3.0..=10.0).contains(&margin), "from -3 to 10")?;
        Ok(Self { margin, ..self })
    }

    /// With rotationally invariant matrices of full rank. `spectrum` gives theirs at a ratio `alpha`.
    pub fn with_spectrum(
        self,
        spectrum: impl Fn(f64) -> Result<Spectrum> + Send + Sync + 'a,
    ) -> Self {
        Self { spectra: Some(Spectra::new(spectrum)), ..self }
    }

    /// With the matrices of an ensemble.
    pub fn with_ensemble(self, ensemble: &'a dyn Ensemble) -> Self {
        if ensemble.has_independent_entries() {
            Self { spectra: None, ..self }
        } else {
            self.with_spectrum(|alpha| ensemble.spectrum(alpha))
        }
    }

    fn at<T>(&self, alpha: f64, job: impl FnOnce(Functional<'_>) -> Result<T>) -> Result<T> {
        require("alpha", alpha, (1e-4..=1e6).contains(&alpha), "from 1e-4 to 1e6")?;
        let rotation = |spectra: &Spectra<'_>| Rotation::new(&spectra.at(alpha)?);
        let rotation = self.spectra.as_ref().map(rotation).transpose()?;
        let Self { weights, cost, margin, .. } = *self;
        job(Functional { weights, cost, margin, alpha, rotation: rotation.as_ref() })
    }

    /// The greatest ratio at which every pattern can be stored at no cost.
    ///
    /// It is Gardner's for spherical weights, which is an upper bound if the solutions do not
    /// form a convex set, as with a negative margin. For binary weights it is where their entropy
    /// vanishes (Krauth and Mezard). A search ends at 1e-4 with zero, and at 1e6 with infinity.
    pub fn capacity(&self) -> Result<f64> {
        if !can_vanish(self.cost)? {
            return Ok(0.0);
        }
        let spherical = Self { weights: Weights::Spherical, ..self.clone() };
        let independent = Self { spectra: None, ..spherical.clone() };
        let gardner = (-independent.at(1.0, |at| at.overload())?).exp();
        let bound = match self.spectra {
            None if gardner >= 1e-4 => Ok(gardner),
            _ => greatest_ratio(gardner, |alpha| Ok(-spherical.at(alpha, |at| at.overload())?)),
        };
        if self.weights == Weights::Spherical || bound == Ok(0.0) {
            return bound;
        }
        let violation = Violation(self.cost);
        let strict = self.clone().with_cost(&violation);
        let entropy = |at: Functional<'_>| Ok(-STRICT * at.warm(STRICT, None)?.free_energy);
        // The bound is only a guide, and may lie where the ensemble has no theory.
        greatest_ratio(0.4 * bound.unwrap_or(gardner), |alpha| strict.at(alpha, entropy))
    }

    /// The least energy, with at most this many `steps` of symmetry breaking. Each can only raise it.
    ///
    /// Binary weights have at most one step, which is the frozen solution unless another does better.
    pub fn ground_state(&self, alpha: f64, steps: usize) -> Result<Equilibrium> {
        self.at_temperature(alpha, 0.0, steps)
    }

    /// The state at a `temperature`, which is zero or from 1e-4 to 1e4.
    pub fn at_temperature(
        &self,
        alpha: f64,
        temperature: f64,
        steps: usize,
    ) -> Result<Equilibrium> {
        let is_allowed = temperature == 0.0 || (1e-4..=1e4).contains(&temperature);
        require("the temperature", temperature, is_allowed, "zero, or from 1e-4 to 1e4")?;
        // Minus zero is as cold as zero.
        let beta = temperature.abs().recip();
        let (most, requirement) = match self.weights {
            Weights::Spherical => (MAX_STEPS, "at most 12"),
            Weights::Binary => (1, "0 or 1 for binary weights"),
        };
        require("the number of steps", steps as f64, steps <= most, requirement)?;
        // This refuses a cost that is infinite, or whose least value is not zero.
        can_vanish(self.cost)?;
        self.at(alpha, |at| match self.weights {
            Weights::Binary if steps > 0 => binary(at, beta),
            _ => broken(at, beta, steps),
        })
    }
}

/// The ratio, near `guess`, at which `room` falls through zero. Out of range it is zero or infinite.
fn greatest_ratio(guess: f64, room: impl Fn(f64) -> Result<f64>) -> Result<f64> {
    let range = (1.001e-4_f64.ln(), 0.999e6_f64.ln());
    let start = guess.ln().clamp(range.0, range.1);
    match find_falling_root(start, 0.05, range, 1e-10, |at| room(at.exp()))? {
        Some(found) => Ok(found.exp()),
        None => Ok(if room(start.exp())? > 0.0 { f64::INFINITY } else { 0.0 }),
    }
}

/// The solution that is reached by breaking the symmetry one step at a time.
fn broken(at: Functional<'_>, beta: f64, steps: usize) -> Result<Equilibrium> {
    let (mut found, mut finer) = match at.symmetric(beta, None)? {
        Some(state) => {
            let found = Equilibrium::symmetric(at.alpha, &state);
            // A cold state that is stable is the solution. A warm one may hide a distant, better one.
            let is_final = steps == 0 || (found.is_symmetric_stable() && beta.is_infinite());
            (found, if is_final { None } else { at.refined(&state)? })
        }
        None => {
            let floor = at.norm_bound()?.map_or(0.0, |bound| bound.0);
            // Unless the problem is convex, Gardner's capacity is too high. A step may then reveal
            // more energy, even where the symmetric solution is stable.
            let is_convex = floor == 0.0 && has_convex_solutions(at.cost, at.margin);
            let is_final = steps == 0 || is_convex || at.attains_norm_bound();
            let found = Equilibrium::bounded(at.alpha, &at.warm(STRICT, None)?, floor);
            (found, if is_final { None } else { at.step_above(floor, beta, NEAR_CAPACITY)? })
        }
    };
    while let Some(state) = finer {
        found = Equilibrium::of(at.alpha, &state, found.replicon);
        finer = if found.steps() < steps { at.refined(&state)? } else { None };
    }
    Ok(found)
}

/// Binary weights with one step: frozen if they have run out of entropy, unless an ordinary step
/// does better.
fn binary(at: Functional<'_>, beta: f64) -> Result<Equilibrium> {
    let (state, plain) = match at.frozen(beta.min(STRICT))? {
        Some(state) => (state.clone(), Equilibrium::frozen(at.alpha, &state)),
        None if beta.is_finite() => {
            let state = at.warm(beta, None)?;
            (state.clone(), Equilibrium::symmetric(at.alpha, &state))
        }
        None => return Ok(Equilibrium::satisfied(at.alpha, &at.warm(STRICT, None)?)),
    };
    // A cost that jumps isolates each state. One that does not leaves a cluster around it.
    if plain.is_symmetric_stable() && jumps(at.cost) {
        return Ok(plain);
    }
    let susceptibility = state.fields.susceptibility / state.fields.total();
    let Some(finer) = at.step_above(plain.free_energy, beta, susceptibility)? else {
        return Ok(plain);
    };
    let replicon = if beta.is_finite() { at.warm(beta, None)?.replicon } else { f64::NEG_INFINITY };
    Ok(Equilibrium::of(at.alpha, &finer, replicon))
}
