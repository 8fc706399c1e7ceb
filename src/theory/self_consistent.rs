//! Thresholds for a spectrum that changes with `alpha`.
//!
//! With the spectrum frozen at one ratio, the curve of fixed points is explicit and has thresholds
//! of its own. The true threshold is the ratio that is its own frozen threshold.

use crate::numeric::roots::find_root;
use crate::{Error, Result};

/// Ratios at which a transition is looked for, if independent entries have none.
const SEEDS: [f64; 7] = [0.5, 1.5, 0.15, 4.0, 0.05, 0.01, 15.0];

const LARGEST_RATIO: f64 = 1e9;
const MAX_STEPS: usize = 40;

/// The ratio that `threshold` maps to itself, searching from the first guess that it maps to any.
pub(super) fn fixed_point(
    guesses: &[Option<f64>],
    threshold: impl Fn(f64) -> Result<Option<f64>>,
) -> Result<Option<f64>> {
    let seeds = guesses
        .iter()
        .flatten()
        .filter(|&&guess| guess.ln().abs() < LARGEST_RATIO.ln())
        .chain(&SEEDS);
    let gap = |ln_alpha: f64| {
        Ok(threshold(ln_alpha.exp())?.map(|found| (found.ln() - ln_alpha).min(10.0)))
    };
    let mut starts = seeds.map(|seed| Ok(gap(seed.ln())?.map(|gap| (seed.ln(), gap))));
    let Some(mut near) = starts.find_map(Result::transpose).transpose()? else { return Ok(None) };
    let (mut shortest, mut longest) = (0.02, 2.0_f64);
    for _ in 0..MAX_STEPS {
        if near.0.abs() > LARGEST_RATIO.ln() || longest < 1e-3 {
            break;
        }
        if near.1.abs() < 1e-12 || near.1 == f64::NEG_INFINITY {
            return Ok(Some((near.0 + near.1).exp()));
        }
        let position = near.0 + (1.5 * near.1.abs()).max(shortest).min(longest).copysign(near.1);
        shortest *= 1.5;
        match gap(position)? {
            // The transition ends somewhere in between.
            None => longest = 0.5 * (position - near.0).abs(),
            Some(far) if far * near.1 > 0.0 => {
                (near, longest) =
                    ((position, far), if longest < 2.0 { 0.5 * longest } else { longest })
            }
            Some(far) => {
                let vanished =
                    |last: f64| Error::Unsolved { what: "a threshold", last: last.exp() };
                return Ok(Some(
                    find_root(near, (position, far), 1e-9, |at| gap(at)?.ok_or(vanished(at)))?
                        .exp(),
                ));
            }
        }
    }
    // A model that is past its threshold at every ratio has it at zero.
    Ok((near.0 <= -LARGEST_RATIO.ln()).then_some(0.0))
}
