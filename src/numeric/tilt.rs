//! The posterior of a Gaussian variable under a weight that is known only by its logarithm.

use smallvec::SmallVec;

use super::normal::{PEAK, REACH};
use super::quadrature::{Tolerance, integrate, tabulate};
use super::roots::{Parabola, Sample, find_maximum};
use super::{Points, Tilted, Weight, exp_in_place};

/// The spacing of the search for peaks, in standard deviations.
const SCAN_STEP: f64 = REACH / 6.0;

/// A fall in the logarithm beyond which mass is below rounding error.
const NEGLIGIBLE: f64 = 0.5 * REACH * REACH;

/// A peak is located once its logarithm is known to within this.
const LOCATED: f64 = 4.0;

/// Panel edges, in any order.
type Edges = SmallVec<[f64; 12]>;

/// The integral of `exp(ln_weight(x)) N(x; mean, deviation^2)`, with the mean and variance of
/// `(x - origin) / deviation` under it.
///
/// An `origin` near the mass keeps its digits. `landmarks` are the sorted points where the weight
/// is not smooth. A failed integral gives NaN, which the solvers and the theory both report.
pub(crate) fn tilt(
    mean: f64,
    deviation: f64,
    origin: f64,
    landmarks: &[f64],
    ln_weight: impl Fn(f64) -> f64,
) -> Tilted<f64> {
    let lag = (origin - mean) / deviation;
    let ln_normal = |t: f64| -t * (0.5 * t + lag);
    let ln_integrand = |t: f64| ln_weight(origin + deviation * t) + ln_normal(t);
    // At a jump, take the higher side.
    let landmarks: SmallVec<[Sample; 8]> = (landmarks.iter())
        .map(|&x| ((x - origin) / deviation, ln_weight(x.next_down()).max(ln_weight(x.next_up()))))
        .map(|(t, height)| (t, height + ln_normal(t)))
        .collect();
    let Some((top, edges)) = find_mass(&landmarks, &ln_integrand) else {
        return Tilted { weight: Weight::from_ln(f64::NEG_INFINITY), first: -lag, second: 1.0 };
    };
    let width = (edges[edges.len() - 1] - edges[0]) / (2.0 * REACH);
    // No rule can beat the rounding of the integrand's own arguments.
    let rounding =
        8.0 * f64::EPSILON * top.1.abs().max((origin.abs() / deviation + top.0.abs()) / width);
    let tolerance = Tolerance { relative: rounding.max(1e-9), absolute: [1e-250; 3] };
    let moments = integrate(&edges, tolerance, |nodes| {
        let mut heights = nodes.map(|t| ln_integrand(t) - top.1);
        exp_in_place(&mut heights);
        tabulate(|node| {
            let (height, shift) = (heights[node], nodes[node] - top.0);
            Ok([height, height * shift, height * shift * shift])
        })
    });
    let [mass, first, second] = moments.unwrap_or([f64::NAN; 3]);
    let shift = first / mass;
    Tilted {
        weight: Weight { scale: PEAK * mass, exponent: top.1 - 0.5 * lag * lag },
        first: top.0 + shift,
        second: second / mass - shift * shift,
    }
}

/// The highest point of the integrand and panel edges that cover its mass, if it has any.
fn find_mass(landmarks: &[Sample], ln_integrand: &impl Fn(f64) -> f64) -> Option<(Sample, Points)> {
    let peaks = find_peaks(landmarks, ln_integrand)?;
    let top = peaks.iter().map(|peak| peak[1]).max_by(|a, b| a.1.total_cmp(&b.1))?;
    let floor = top.1 - NEGLIGIBLE;
    let mut edges = Edges::new();
    for peak in peaks.into_iter().filter(|peak| peak[1].1 > floor) {
        cover(peak, floor, ln_integrand, &mut edges);
    }
    let (lower, upper) =
        edges.iter().fold((top.0, top.0), |(lower, upper), &t| (lower.min(t), upper.max(t)));
    let edges: Points =
        edges.into_iter().chain(landmarks.iter().map(|landmark| landmark.0)).collect();
    Some((top, edges.within(lower, upper)))
}

/// Each peak of the integrand, between a sample on each side.
///
/// A peak too narrow for any node to land on still shows in the logarithm, which is what we scan.
fn find_peaks(
    landmarks: &[Sample],
    ln_integrand: &impl Fn(f64) -> f64,
) -> Option<SmallVec<[[Sample; 3]; 4]>> {
    let mut peaks = SmallVec::new();
    for triple in scan(landmarks, ln_integrand).windows(3) {
        let [left, middle, right] = [triple[0], triple[1], triple[2]];
        // Each side of a landmark can hide a peak of its own, so it counts as a wall.
        let wall = (middle.0, f64::NEG_INFINITY);
        let sides: &[_] = if landmarks.contains(&middle) {
            &[[left, wall], [wall, right]]
        } else {
            &[[left, right]]
        };
        for &[left, right] in
            sides.iter().filter(|[left, right]| middle.1 > left.1 && middle.1 >= right.1)
        {
            let top = locate([left, middle, right], ln_integrand)?;
            let beside = |side: Sample| if side == wall && top != middle { middle } else { side };
            peaks.push([beside(left), top, beside(right)]);
        }
    }
    Some(peaks)
}

/// Adds edges on each side of a peak, out to where the logarithm falls below `floor`.
fn cover(bracket: [Sample; 3], floor: f64, ln_integrand: &impl Fn(f64) -> f64, edges: &mut Edges) {
    let [left, (peak, _), right] = bracket;
    let parabola = Parabola::through(bracket);
    let reach = (1.05 * NEGLIGIBLE / parabola.bend).sqrt().min(1.1 * REACH);
    edges.push(peak);
    for (side, guess) in [(left, parabola.vertex - reach), (right, parabola.vertex + reach)] {
        let mut step = if guess * (side.0 - peak) > 0.0 { guess } else { side.0 - peak };
        if side.1 == f64::NEG_INFINITY
            && (step == 0.0 || ln_integrand(peak + 1e-6 * step) == side.1)
        {
            continue;
        }
        while step.abs() > 1e-15 * peak.abs() + 1e-100 && ln_integrand(peak + 0.25 * step) < floor {
            step *= 0.25;
        }
        edges.push(peak + step);
        while step.is_finite() && ln_integrand(peak + step) > floor {
            step *= 3.0;
            edges.push(peak + step);
        }
    }
}

/// The peak between two samples, either of which may be a wall beside the middle one.
fn locate(
    [left, middle, right]: [Sample; 3],
    ln_integrand: &impl Fn(f64) -> f64,
) -> Option<Sample> {
    // A point so near the wall that the integrand has risen, or barely fallen.
    let towards = |side: Sample| {
        let probe = |share: f64| middle.0 + share * (side.0 - middle.0);
        let mut probes = [1e-6, 1e-9, 1e-12, 1e-15]
            .into_iter()
            .map(|share| (probe(share), ln_integrand(probe(share))));
        probes.find(|probe| probe.1 > middle.1 - 1.0).unwrap_or(side)
    };
    let bracket = match [left, right].map(|side| side.1.is_finite()) {
        [true, true] => [left, middle, right],
        [true, false] => [left, towards(left), middle],
        [false, true] => [middle, towards(right), right],
        [false, false] => return Some(middle),
    };
    if bracket[1].1 < middle.1 || bracket[0] == bracket[1] || bracket[1] == bracket[2] {
        Some(middle)
    } else {
        find_maximum(bracket, LOCATED, |t| Ok(ln_integrand(t))).ok()
    }
}

/// Samples the Gaussian's bulk and the landmarks, and beyond them while the integrand rises.
fn scan(landmarks: &[Sample], ln_integrand: &impl Fn(f64) -> f64) -> SmallVec<[Sample; 32]> {
    let bulk = (-6..=6).map(|step| f64::from(step) * SCAN_STEP);
    let between = landmarks.windows(2).map(|pair| 0.5 * (pair[0].0 + pair[1].0));
    let mut scan: SmallVec<[Sample; 32]> = landmarks.into();
    scan.extend(bulk.chain(between).map(|t| (t, ln_integrand(t))));
    scan.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1)));
    scan.dedup_by_key(|sample| sample.0);
    for direction in [1.0, -1.0] {
        let mut step = direction * SCAN_STEP;
        while let [.., inner, end] = *scan.as_slice()
            && (end.1 > inner.1 || landmarks.contains(&end))
            && step.is_finite()
        {
            let further = end.0 + step + 1e-12 * step.signum() * end.0.abs();
            scan.push((further, ln_integrand(further)));
            step *= 2.0;
        }
        scan.reverse();
    }
    scan
}
