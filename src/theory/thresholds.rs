//! The phase transitions, read off the curve of fixed points.

use super::curve::{Curve, Peak};
use super::scalar::Point;
use crate::numeric::roots::Sample;
use crate::{Error, Result};

/// The ratios `alpha` at which a model changes phase. Each is `None` if there is no such change
/// below 1e12.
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

/// A threshold beyond this ratio counts as none.
const LARGEST_RATIO: f64 = 1e12;

/// On a curve so steep that this many interpolations do not suffice, the crossings are solved for.
const INTERPOLATED_ROUNDS: usize = 10;

/// A channel that carries fewer nats than this loses them in a difference of log-evidences.
const FAINT: f64 = 1e-6;

/// How one threshold is read off a curve.
pub(super) type Reading = fn(&mut Curve<'_>) -> Result<Option<f64>>;

impl Thresholds {
    /// Each threshold, as `find` makes of its reading.
    pub(super) fn by(
        is_symmetric: bool,
        mut find: impl FnMut(Reading) -> Result<Option<f64>>,
    ) -> Result<Self> {
        let mut find =
            |reading| Ok::<_, Error>(find(reading)?.filter(|&alpha| alpha <= LARGEST_RATIO));
        let algorithmic = find(algorithmic)?;
        let information = if algorithmic.is_some() { find(information)? } else { None };
        let critical =
            if is_symmetric { find(|curve| Ok(curve.scalar.critical_alpha))? } else { None };
        Ok(Self { critical, information, algorithmic })
    }
}

/// The highest peak, unless the curve ends higher still.
fn barrier(curve: &Curve<'_>) -> Option<Peak> {
    let highest = curve.peaks.iter().copied().max_by(|a, b| a.alpha.total_cmp(&b.alpha));
    highest.filter(|peak| curve.final_alpha == f64::INFINITY || peak.alpha > curve.final_alpha)
}

fn algorithmic(curve: &mut Curve<'_>) -> Result<Option<f64>> {
    Ok(Some(barrier(curve).map_or(curve.final_alpha, |peak| peak.alpha))
        .filter(|alpha| alpha.is_finite()))
}

fn information(curve: &mut Curve<'_>) -> Result<Option<f64>> {
    let Some(peak) = barrier(curve) else { return algorithmic(curve) };
    // With exact observations, exact recovery is infinitely better once it is possible.
    let counting =
        if curve.scalar.output.exact_share()? > 0.0 { curve.final_alpha } else { f64::INFINITY };
    Ok(Some(coexistence(curve, peak)?.min(counting)))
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
    let is_faint = curve.exact.gain.ln_evidence - curve.points[0].gain.ln_evidence < FAINT;
    let mut lines: Vec<Line> = Vec::new();
    let mut last_alpha = f64::NAN;
    for round in 0..30 {
        for point in curve.points.iter().chain(&origin).chain(&exact) {
            let is_candidate = point.precision <= peak.precision || point.precision >= trough;
            if is_candidate && lines.iter().all(|line| line.precision != point.precision) {
                let slope = match is_faint {
                    true => -curve.scalar.output.integrated_information(point.link.variance)?,
                    false => point.gain.ln_evidence,
                };
                lines.push(Line {
                    precision: point.precision,
                    intercept: point.intercept(),
                    slope,
                });
            }
        }
        let alpha = overtaking(&lines, peak.precision, trough);
        if alpha == f64::INFINITY {
            return Ok(peak.alpha);
        }
        let (alpha, known) = (alpha.min(peak.alpha), curve.points.len());
        curve.extend_to(alpha)?;
        if round < INTERPOLATED_ROUNDS {
            for position in unresolved_crossings(&curve.points, alpha.ln()) {
                curve.visit(position)?;
            }
        } else {
            curve.crossings(alpha)?;
        }
        let is_settled = round > INTERPOLATED_ROUNDS && (alpha / last_alpha - 1.0).abs() < 1e-9;
        last_alpha = alpha;
        if is_settled || curve.points.len() == known {
            return Ok(alpha);
        }
    }
    Err(Error::Unsolved { what: "the information-theoretic threshold", last: peak.alpha })
}

/// The potential at one point of the curve, as a function of `alpha`.
struct Line {
    precision: f64,
    intercept: f64,
    slope: f64,
}

/// The least ratio at which a line beyond the precision `trough` is above all those up to `peak`.
fn overtaking(lines: &[Line], peak: f64, trough: f64) -> f64 {
    let overtakes = |late: &Line| {
        let before = lines.iter().filter(|early| early.precision <= peak);
        before
            .map(|early| (early.intercept - late.intercept) / (late.slope - early.slope))
            .fold(0.0, f64::max)
    };
    let after = lines.iter().filter(|late| late.precision >= trough);
    after.map(overtakes).fold(f64::INFINITY, f64::min)
}

/// By interpolation, each log-precision at which the curve rises through `ln_alpha`, unless a
/// point is already so near that its line is as good.
fn unresolved_crossings(points: &[Point], ln_alpha: f64) -> Vec<f64> {
    let gaps: Vec<Sample> =
        points.iter().map(|point| (point.precision.ln(), point.ln_alpha - ln_alpha)).collect();
    let secant = |a: Sample, b: Sample| a.0 - a.1 * (b.0 - a.0) / (b.1 - a.1);
    let estimate = |at: usize| {
        let (left, right) = (gaps[at], gaps[at + 1]);
        // On a bent curve one end of the bracket stays far off. The nearer end's other neighbour is closer.
        let (near, far, beyond) = if -left.1 < right.1 {
            (left, right, at.wrapping_sub(1))
        } else {
            (right, left, at + 2)
        };
        let share = |position: f64| (position - near.0) / (far.0 - near.0);
        let closer = gaps.get(beyond).filter(|beyond| share(beyond.0) > -0.3);
        let guess = closer
            .map(|&closer| secant(near, closer))
            .filter(|&guess| (0.0..0.7).contains(&share(guess)));
        Some(guess.unwrap_or(secant(near, far)))
            .filter(|guess| ((guess - near.0) * near.1).abs() > 1e-10)
    };
    (0..gaps.len() - 1)
        .filter(|&at| gaps[at].1 < 0.0 && gaps[at + 1].1 >= 0.0)
        .filter_map(estimate)
        .collect()
}
