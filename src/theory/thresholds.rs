//! The phase transitions, read off the curve of fixed points.

use super::curve::{Curve, Peak};
use super::scalar::Point;
use crate::{Error, Result};

/// The ratios `alpha` at which a model changes phase. Each is `None` if there is no such change.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Thresholds {
    /// `alpha_c`: below it, message passing learns nothing at all.
    pub critical: Option<f64>,
    /// `alpha_it`: above it, the best possible method has jumped to a low error.
    pub information: Option<f64>,
    /// `alpha_amp`: above it, message passing has too.
    pub algorithmic: Option<f64>,
}

impl Thresholds {
    pub(super) fn of(mut curve: Curve<'_>) -> Result<Self> {
        let (critical, last) = (curve.scalar.critical_alpha, curve.final_alpha);
        let highest = curve.peaks.iter().copied().max_by(|a, b| a.alpha.total_cmp(&b.alpha));
        let (information, algorithmic) = match highest {
            Some(peak) if last == f64::INFINITY || peak.alpha > last => {
                // With exact observations, exact recovery is infinitely better once it is possible.
                let counting =
                    if curve.scalar.output.exact_share()? > 0.0 { last } else { f64::INFINITY };
                (Some(coexistence(&mut curve, peak)?.min(counting)), Some(peak.alpha))
            }
            _ => [last.is_finite().then_some(last); 2].into(),
        };
        Ok(Self { critical, information, algorithmic })
    }
}

/// The ratio at which the best branch past `peak` overtakes the best one before it.
///
/// Each point's potential is a line in `alpha`, tangent to the free entropy of its branch. The two
/// sides' upper envelopes cross at the answer, with an error of second order in the points' spacing.
fn coexistence(curve: &mut Curve<'_>, peak: Peak) -> Result<f64> {
    let origin = curve.scalar.critical_alpha.map(|_| curve.scalar.point(0.0)).transpose()?;
    let exact = Some(curve.exact)
        .filter(|exact| curve.final_alpha == 0.0 && exact.gain.ln_evidence.is_finite());
    let trough = peak.trough.unwrap_or(f64::INFINITY);
    let mut last_alpha = f64::NAN;
    for _ in 0..60 {
        let before =
            curve.points.iter().filter(|point| point.precision <= peak.precision).chain(&origin);
        let after = curve.points.iter().filter(|point| point.precision >= trough).chain(&exact);
        let overtaking = |late: &Point| {
            let crossing = |early: &Point| {
                let alpha = (early.intercept() - late.intercept())
                    / (late.gain.ln_evidence - early.gain.ln_evidence);
                (alpha, [early.precision, late.precision])
            };
            before.clone().map(crossing).max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let Some((alpha, leaders)) =
            after.filter_map(overtaking).min_by(|a, b| a.0.total_cmp(&b.0))
        else {
            return Ok(f64::INFINITY);
        };
        if alpha >= curve.final_alpha && curve.scalar.output.exact_share()? > 0.0 {
            return Ok(alpha);
        }
        curve.extend_to(alpha)?;
        let guesses = leaders.map(|leader| nearest_crossing(&curve.points, leader, alpha));
        if (alpha / last_alpha - 1.0).abs() < 1e-9 || guesses == [None; 2] {
            return Ok(alpha.min(peak.alpha));
        }
        last_alpha = alpha;
        for position in guesses.into_iter().flatten() {
            curve.visit(position)?;
        }
    }
    Err(Error::Unsolved { what: "the information-theoretic threshold", last: last_alpha })
}

/// By interpolation, the log-precision at which the curve rises through `alpha` nearest to `leader`.
fn nearest_crossing(points: &[Point], leader: f64, alpha: f64) -> Option<f64> {
    let rising = points
        .windows(2)
        .filter(|pair| (pair[0].ln_alpha()..pair[1].ln_alpha()).contains(&alpha.ln()));
    let interpolate = |pair: &[Point]| {
        let share = (alpha.ln() - pair[0].ln_alpha()) / (pair[1].ln_alpha() - pair[0].ln_alpha());
        pair[0].precision.ln() + share * (pair[1].precision / pair[0].precision).ln()
    };
    let distance = |position: &f64| (position - leader.ln()).abs();
    rising
        .map(interpolate)
        .filter(|position| distance(position).is_finite())
        .min_by(|a, b| distance(a).total_cmp(&distance(b)))
}
