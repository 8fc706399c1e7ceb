//! The stability of the replica-symmetric solution, after de Almeida and Thouless.
//!
//! Two runs of VAMP that differ slightly at the fixed point must draw together. Each side multiplies
//! the variance of their difference by `Var[prox'] / E[1 - prox']^2`, and the linear step mixes the
//! two sides' variances as it mixes their noises. That 2 x 2 map must have no eigenvalue above 1.

use super::law::Law;
use super::linear::linear_step;
use super::side::Side;
use super::system::{INPUT, OUTPUT, State, System};
use crate::Result;

/// Jumps that add less than this to a mean sensitivity are where the message has no density.
const UNREACHED: f64 = 1e-14;

/// `E[prox'^2]` for the penalty, over the value at which the map's greatest eigenvalue is 1.
pub(super) fn stability(state: &State<'_>) -> Result<f64> {
    let system @ System { columns, rows, spectrum, .. } = state.system;
    let [to_input, to_output] = [INPUT, OUTPUT].map(|side| system.felt(side, state.to[side]));
    if columns.jump_sensitivity(to_input)? + rows.jump_sensitivity(to_output)? > UNREACHED {
        return Ok(f64::INFINITY);
    }
    let [square] = columns.average(to_input, [1e-40], |draw| [draw.sensitivity.powi(2)])?;
    let rows_gain = rows.gain_of_perturbations(to_output)?;

    // What the linear step sends to each side, for a unit of variance from one.
    let spread_from = |source: usize| {
        linear_step(
            spectrum,
            [INPUT, OUTPUT].map(|side| Law {
                noise: f64::from(side == source),
                ..Law::silent(state.from[side].step)
            }),
        )
    };
    let (from_input, from_output) = (spread_from(INPUT)?, spread_from(OUTPUT)?);
    // What returns to the columns is `returned / escaping`, after every round trip through the rows.
    let escaping = 1.0 - rows_gain * from_output[OUTPUT].noise;
    let returned = escaping * from_input[INPUT].noise
        + from_input[OUTPUT].noise * rows_gain * from_output[INPUT].noise;
    let steps = [state.from[INPUT].step, from_input[INPUT].step];
    let [sensitivity, resistance] = steps.map(|step| step / (steps[0] + steps[1]));
    let critical = sensitivity * sensitivity + resistance * resistance * escaping / returned;
    let stability = if returned > 0.0 && critical > 0.0 {
        square / critical
    } else if square == 0.0 {
        0.0
    } else {
        f64::INFINITY
    };
    // Convex costs are at worst marginal, so any excess is rounding error.
    Ok(if system.is_convex() { stability.min(1.0) } else { stability })
}

/// Marginal stability counts, to within the theory's six digits.
pub(super) fn is_stable(stability: f64) -> bool {
    stability <= 1.0 + 1e-6
}
