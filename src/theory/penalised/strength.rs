//! The search for the best strength of a penalty.

use std::collections::VecDeque;

use crate::numeric::roots::{Sample, find_maximum};
use crate::{Error, Result};

/// The scan's spacing in the strength's logarithm, its steps to each side, and their limit.
const STRIDE: f64 = 1.15;
const SCANNED: usize = 5;
const FURTHEST: usize = 30;

/// Errors that agree to this share are the same.
const TIE: f64 = 1e-8;

/// An error below this share of a zero estimate's is not worth lowering.
const NEGLIGIBLE: f64 = 1e-10;

/// Bisections that locate the edge of the allowed strengths, to about four digits.
const HALVINGS: usize = 14;

/// The strength of least `error`, searching outwards from `natural` for as long as that helps.
/// Strengths that leave the `blind` error of a zero estimate do not end the search downwards.
/// An infinite error rules a strength out.
pub(super) fn least(
    natural: f64,
    blind: f64,
    mut error: impl FnMut(f64) -> Result<f64>,
) -> Result<f64> {
    let mut merit = |shift: f64| Ok(-error(natural * shift.exp())?);
    let beats = |new: Sample, old: Sample| new.1 > old.1 * (1.0 - TIE);
    let mut best = (0.0, merit(0.0)?);
    let mut samples = VecDeque::from([best]);
    for stride in [STRIDE, -STRIDE] {
        for count in 1..=FURTHEST {
            let shift = count as f64 * stride;
            let sample = (shift, merit(shift)?);
            if stride > 0.0 {
                samples.push_back(sample)
            } else {
                samples.push_front(sample)
            }
            if sample.1 > -NEGLIGIBLE * blind {
                return Ok(natural * shift.exp());
            } else if beats(sample, best) {
                best = sample;
            } else if best.1.is_infinite() {
                continue;
            } else if sample.1.is_infinite() && stride < 0.0
                || count >= SCANNED && (stride > 0.0 || sample.1 != -blind)
            {
                break;
            }
        }
    }
    if best.1.is_infinite() {
        return Err(Error::NoTheory {
            reason: "no strength has a stable replica-symmetric solution",
        });
    }
    let mut brackets = samples.make_contiguous().windows(3);
    if let Some(&[left, _, right]) = brackets.find(|bracket| bracket[1] == best)
        && best.1 >= left.1.max(right.1)
        && beats(best, left)
    {
        let mut ends = [left, right];
        for _ in 0..HALVINGS {
            let Some(side) = ends.iter().position(|end| end.1.is_infinite()) else { break };
            let shift = 0.5 * (best.0 + ends[side].0);
            let sample = (shift, merit(shift)?);
            if sample.1 > best.1 {
                (ends[1 - side], best) = (best, sample);
            } else {
                ends[side] = sample;
            }
        }
        if ends.iter().all(|end| end.1.is_finite()) {
            best = find_maximum([ends[0], best, ends[1]], 1e-12 * best.1.abs(), merit)?;
        }
    }
    Ok(natural * best.0.exp())
}
