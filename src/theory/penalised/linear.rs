//! The linear step of state evolution (4.27g-l and 4.27s-x).
//!
//! Each eigendirection mixes the two incoming messages by its leverage `l / (l + ridge)`. Written
//! in the leverage's mean and spread, the outgoing noises are sums of positive terms.

use super::law::{Law, difference};
use crate::Result;
use crate::ensemble::{Dispersion, Resolvent, Spectrum};

/// The messages to the penalty and to the loss, given those from them.
pub(super) fn linear_step(spectrum: &Spectrum, [input, output]: [Law; 2]) -> Result<[Law; 2]> {
    let (alpha, rank, mean) = (spectrum.alpha(), spectrum.rank(), spectrum.mean());
    let ridge = output.step / input.step;
    let Resolvent { leverage, slack, .. } = spectrum.resolvent(ridge)?;
    let Dispersion { squares: [fits, cross, misses], weighted } = spectrum.dispersion(ridge)?;

    // A spread is found from whichever of the leverage and its complement is small.
    let spread = if leverage < slack {
        difference(fits, leverage * leverage / rank)
    } else {
        difference(misses, slack * slack / rank)
    };
    let spread_over = |lines: f64| spread + leverage * leverage * (lines - rank) / (lines * rank);
    let [free_columns, free_rows] = [1.0, alpha].map(|lines| (lines - rank + slack) / lines);
    // Weighted by the eigenvalue: the shares of the two gains in the rows' message, and the spread.
    let (of_input, of_output, weighted_spread) = if leverage < slack {
        let [first, second] = weighted.map(|moment| moment / mean);
        let of_output = difference(first, leverage / alpha) / free_rows;
        (1.0 - of_output, of_output, difference(second, first * first))
    } else {
        let first = ridge * leverage / mean;
        let of_input = first / free_rows;
        (of_input, difference(1.0, of_input), difference(ridge * cross / mean, first * first))
    };

    let gap = (output.gain - input.gain).powi(2);
    let to_input = Law {
        gain: output.gain,
        noise: (gap + input.noise) * (spread_over(1.0) / leverage / leverage)
            + output.noise * (mean / alpha * cross / leverage / (ridge * leverage)),
        step: input.step * free_columns / leverage,
    };
    let to_output = Law {
        gain: of_input * input.gain + of_output * output.gain,
        noise: (output.noise * spread_over(alpha) / alpha
            + input.noise * ridge * cross / mean
            + gap * weighted_spread)
            / (free_rows * free_rows),
        step: output.step * leverage / (alpha * free_rows),
    };
    Ok([to_input, to_output].map(Law::blurred))
}
