//! What a solution of the replica equations says.

use super::replica::State;

/// A perceptron's state at one ratio and temperature. Extensive quantities are for each weight.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Equilibrium {
    /// The patterns for each weight.
    pub alpha: f64,
    /// The summed cost of the patterns.
    pub energy: f64,
    /// The energy less the temperature times the entropy.
    pub free_energy: f64,
    /// In nats. It counts binary states, and measures spherical ones as a share of the sphere. In a
    /// ground state above the capacity it is minus infinity, unless the weights are frozen.
    pub entropy: f64,
    /// The overlaps that two replicas can have, rising: one more than there are steps.
    pub overlaps: Vec<f64>,
    /// Parisi's parameter of each step over the temperature, which stays finite in a ground state.
    pub exponents: Vec<f64>,
    /// One less the greatest overlap, over the temperature.
    pub susceptibility: f64,
    /// The temperature at which binary weights froze, if they have.
    pub freezing_temperature: Option<f64>,
    /// Positive if the symmetric solution is stable (de Almeida and Thouless), whichever solution
    /// this is. For frozen weights it belongs to the freezing temperature.
    pub replicon: f64,
}

impl Equilibrium {
    pub(super) fn of(alpha: f64, state: &State, replicon: f64) -> Self {
        let overlaps = &state.overlaps;
        Self {
            alpha,
            energy: state.energy,
            free_energy: state.free_energy,
            entropy: if overlaps.beta.is_finite() { state.entropy() } else { f64::NEG_INFINITY },
            overlaps: (0..=overlaps.steps())
                .map(|level| overlaps.overlap(level).min(1.0))
                .collect(),
            exponents: overlaps.exponents.clone(),
            susceptibility: overlaps.susceptibility,
            freezing_temperature: None,
            replicon,
        }
    }

    pub(super) fn symmetric(alpha: f64, state: &State) -> Self {
        Self::of(alpha, state, state.replicon)
    }

    /// The ground state below the capacity, from a symmetric state so cold that it stores every pattern.
    pub(super) fn satisfied(alpha: f64, state: &State) -> Self {
        let cold = Self::symmetric(alpha, state);
        Self { energy: 0.0, free_energy: 0.0, susceptibility: f64::INFINITY, ..cold }
    }

    /// The same where a bound on the norm of `A w` forces this `energy`.
    pub(super) fn bounded(alpha: f64, state: &State, energy: f64) -> Self {
        Self { energy, free_energy: energy, ..Self::satisfied(alpha, state) }
    }

    /// The state at any temperature below that of a symmetric one whose entropy is zero.
    pub(super) fn frozen(alpha: f64, state: &State) -> Self {
        let beta = state.overlaps.beta;
        Self {
            energy: state.free_energy,
            entropy: 0.0,
            overlaps: vec![state.overlaps.overlap(0), 1.0],
            exponents: vec![beta],
            susceptibility: 0.0,
            freezing_temperature: Some(beta.recip()),
            ..Self::symmetric(alpha, state)
        }
    }

    /// The steps of symmetry breaking. They are fewer than were allowed if more change nothing.
    pub fn steps(&self) -> usize {
        self.exponents.len()
    }

    /// Whether the [`replicon`](Self::replicon) is positive, or zero to rounding error.
    pub fn is_symmetric_stable(&self) -> bool {
        self.replicon > -1e-9
    }

    /// `1 - 2 energy / alpha`. In a ground state of the [`Step`](super::Step) cost, it is the
    /// Rademacher complexity.
    pub fn complexity(&self) -> f64 {
        1.0 - 2.0 * self.energy / self.alpha
    }
}
