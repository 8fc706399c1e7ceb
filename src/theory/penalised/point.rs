//! What the fixed point says about a penalised estimate.

use std::f64::consts::FRAC_PI_2;

use super::law::Law;
use super::prediction::test_errors;
use super::side::Side;
use super::stability::{is_stable, stability};
use super::system::{INPUT, OUTPUT, State, System};
use crate::theory::Errors;
use crate::theory::errors::Alignment;
use crate::{Precisions, Result};

/// A penalised estimate, in the limit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PenalisedPoint {
    /// Its errors. For a new row it predicts the observation that its projection suits best: the
    /// label of least loss, or the `y` whose loss is least there.
    pub errors: Errors,
    /// Its overlap with the signal, `estimate . x / N`.
    pub overlap: f64,
    /// Its mean square, `|estimate|^2 / N`.
    pub square_norm: f64,
    /// The share of its coefficients that are not zero.
    pub sparsity: f64,
    /// The mean loss over the observations.
    pub training_loss: f64,
    /// The mean penalty over the coefficients, with its strength.
    pub penalty: f64,
    /// The least objective for each unknown, which is the free energy (4.5).
    pub objective: f64,
    /// The precisions of VAMP's messages, which Oracle VAMP holds fixed.
    pub precisions: Precisions,
    /// The de Almeida-Thouless parameter. Above 1, the replica-symmetric solution is unstable, and
    /// the other fields are only approximations. It is infinite if a proximal step jumps.
    ///
    /// For independent entries it is `E[f'^2] E[(1 - g')^2] / (alpha E[1 - g']^2)`, where `f` and
    /// `g` are the proximal steps of the penalty and the loss.
    #[doc(alias = "replicon")]
    pub stability: f64,
}

/// The part of the answer that needs no further integral.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub mse: f64,
    /// The estimate is `gain` times the signal, and an orthogonal part with this share of its power.
    gain: f64,
    orthogonal: f64,
}

impl Geometry {
    pub fn zero(power: f64) -> Self {
        Self { mse: power, gain: 0.0, orthogonal: 0.0 }
    }

    pub fn of(state: &State<'_>) -> Result<Self> {
        if state.is_exact() {
            return Ok(Self { mse: 0.0, gain: 1.0, orthogonal: 0.0 });
        } else if state.is_empty()? {
            return Ok(Self::zero(state.system.columns.power()));
        }
        let estimate = state.estimate;
        Ok(Self {
            mse: state.mse(),
            gain: estimate.point.overlap,
            orthogonal: estimate.orthogonal(),
        })
    }

    fn square(self) -> f64 {
        self.gain * self.gain + self.orthogonal
    }

    pub fn angle(self) -> f64 {
        if self.square() > 0.0 { self.orthogonal.sqrt().atan2(self.gain) } else { FRAC_PI_2 }
    }

    /// The same for the projection of a row that is like the matrix's own. That has the law of the
    /// message to the rows, which leaves each one's observation out.
    fn on_new_row(self, state: &State<'_>) -> Self {
        let Law { gain, noise, .. } = state.to[OUTPUT];
        if self.orthogonal == 0.0 { self } else { Self { gain, orthogonal: noise, ..self } }
    }

    /// How a new row's projections relate, when the teacher's has this mean square.
    fn alignment(self, power: f64) -> Alignment {
        let square = self.square();
        let (gain, unexplained) =
            if square > 0.0 { (self.gain / square, self.orthogonal / square) } else { (0.0, 1.0) };
        Alignment { spread: power * square, gain, residual: power * unexplained, variance: 0.0 }
    }
}

impl PenalisedPoint {
    /// Whether [`stability`](Self::stability) is at most 1, as it always is for convex costs.
    pub fn is_stable(&self) -> bool {
        is_stable(self.stability)
    }

    pub(super) fn new(state: &State<'_>) -> Result<Self> {
        let (system, geometry) = (state.system, Geometry::of(state)?);
        let System { columns, rows, spectrum, .. } = system;
        let [to_input, to_output] = [INPUT, OUTPUT].map(|side| system.felt(side, state.to[side]));
        let (test_mse, classification_error) =
            test_errors(rows, geometry.on_new_row(state).alignment(rows.power()))?;
        let (training_loss, penalty) = (rows.cost(to_output)?, columns.cost(to_input)?);
        let sparsity = if geometry.square() == 0.0 {
            0.0
        } else if state.is_exact() {
            1.0 - columns.teacher.support.mass_at_zero()
        } else {
            columns.sparsity(to_input)?
        };
        Ok(Self {
            errors: Errors {
                mse: geometry.mse,
                angle: geometry.angle(),
                test_mse,
                classification_error,
            },
            overlap: geometry.gain * columns.power(),
            square_norm: geometry.square() * columns.power(),
            sparsity,
            training_loss,
            penalty,
            objective: spectrum.alpha() * training_loss + penalty,
            precisions: Precisions {
                to_input: state.to[INPUT].step.recip(),
                to_output: state.to[OUTPUT].step.recip(),
                from_input: state.from[INPUT].step.recip(),
                from_output: state.from[OUTPUT].step.recip(),
            },
            stability: stability(state)?,
        })
    }
}
