//! A search for evidence that a cost is not convex.

use super::convex::Derivatives;
use super::cost::Cost;

/// The error allowed in a value or a slope, as a share of itself.
const RELATIVE: f64 = 1e-7;

/// The error left by terms that cancel, as a share of their size.
const CANCELLATION: f64 = 1e-13;

/// The cells of the even grid.
const CELLS: usize = 24;

/// Distances from a landmark, from about 1e-64 to 1e64, and closest together near 1.
const LADDER: [f64; 45] = {
    let mut ladder = [0.77; 45];
    let (middle, mut rung) = (ladder.len() / 2, 1);
    while rung <= middle {
        let ratio = if rung <= 7 { 3.5 } else { 1e4 };
        ladder[middle + rung] = ladder[middle + rung - 1] * ratio;
        ladder[middle - rung] = ladder[middle - rung + 1] / ratio;
        rung += 1;
    }
    ladder
};

#[derive(Clone, Copy, Default)]
struct Sample {
    point: f64,
    value: f64,
    slope: f64,
    curvature: f64,
}

impl<V: Fn(f64) -> f64, D: Fn(f64) -> Derivatives> Cost<'_, V, D> {
    /// Whether nothing beyond rounding contradicts convexity on a grid over `range`, at the kinks,
    /// or at any distance from zero and the landmark.
    pub fn looks_convex(&self, (from, to): (f64, f64)) -> bool {
        let (noise, landmarks) = (self.noise(), [0.0, self.landmark]);
        let landmarks = &landmarks[..1 + usize::from(self.landmark != 0.0)];
        let (from, to) = (self.nearest_allowed(from), self.nearest_allowed(to));
        let cells = if from < to { CELLS } else { 0 };
        let grid = (0..=cells).map(|at| from + (to - from) * (at as f64 / CELLS as f64));
        let ladder = |landmark: f64| {
            let rungs = &LADDER[LADDER.partition_point(|&rung| rung < self.resolution(landmark))..];
            let below = rungs.iter().rev().map(move |rung| landmark - rung);
            below.chain(rungs.iter().map(move |rung| landmark + rung))
        };
        self.kinks.iter().chain(landmarks).all(|&corner| self.is_convex_at(corner, &noise))
            && self.is_convex_along(grid, &noise)
            && landmarks.iter().all(|&landmark| self.is_convex_along(ladder(landmark), &noise))
    }

    /// The cost at the nearest point that is inside the domain and off the kinks, if it is finite.
    fn finite_sample(&self, x: f64) -> Option<Sample> {
        let ((lower, upper), x) = (self.domain, self.nearest_allowed(x));
        let point = if x == upper {
            x - self.resolution(x)
        } else if x == lower || self.kinks.contains(&x) {
            x + self.resolution(x)
        } else {
            x
        };
        if !(lower < point && point < upper) {
            return None;
        }
        let (value, Derivatives { slope, curvature }) =
            ((self.value)(point), (self.derivatives)(point));
        let sample = Sample { point, value, slope, curvature };
        (value + slope + curvature).is_finite().then_some(sample)
    }

    /// What cancellation can leave in each quantity, judged by its size at ordinary arguments.
    fn noise(&self) -> Sample {
        let samples = [-0.9, 0.01, 0.9].into_iter().filter_map(|x| self.finite_sample(x));
        samples.fold(Sample::default(), |noise, sample| Sample {
            point: 0.0,
            value: noise.value.max(CANCELLATION * sample.value.abs()),
            slope: noise.slope.max(CANCELLATION * sample.slope.abs()),
            curvature: noise.curvature.max(CANCELLATION * sample.curvature.abs()),
        })
    }

    /// Whether the slope does not fall across a corner, and the value does not jump.
    fn is_convex_at(&self, corner: f64, noise: &Sample) -> bool {
        let margin = self.resolution(corner);
        if corner != self.nearest_allowed(corner) {
            return true;
        }
        let sides = [corner - margin, corner + margin].map(|x| self.finite_sample(x));
        let value = (self.value)(corner);
        sides.iter().flatten().all(|side| {
            self.curves_up(side, noise) && is_above_tangent(value, corner, side, margin, noise)
        }) && match &sides {
            [Some(below), Some(above)] => self.are_convex(below, above, 2.0 * margin, noise),
            _ => true,
        }
    }

    /// Compares each of some rising points with the one before.
    fn is_convex_along(&self, points: impl Iterator<Item = f64>, noise: &Sample) -> bool {
        let mut last: Option<Sample> = None;
        points.filter_map(|x| self.finite_sample(x)).all(|right| {
            self.curves_up(&right, noise)
                && last.replace(right).is_none_or(|left| {
                    // A value can cancel to far below its own rounding, as `sqrt(1 + x^2) - 1` does.
                    let blur = left.point.abs() + right.point.abs() + self.landmark.abs();
                    left.point >= right.point || self.are_convex(&left, &right, blur, noise)
                })
        })
    }

    fn curves_up(&self, sample: &Sample, noise: &Sample) -> bool {
        let distance = sample.point.abs().min((sample.point - self.landmark).abs());
        sample.curvature >= -noise.curvature
            || -sample.curvature * distance <= RELATIVE * sample.slope.abs() + noise.slope
    }

    /// Whether the slope does not fall between two samples, and each is above the other's tangent.
    fn are_convex(&self, left: &Sample, right: &Sample, blur: f64, noise: &Sample) -> bool {
        let doubt = |sample: &Sample| {
            RELATIVE * sample.slope.abs()
                + self.resolution(sample.point) * sample.curvature.max(0.0)
        };
        left.slope - right.slope <= doubt(left) + doubt(right) + noise.slope
            && is_above_tangent(right.value, right.point, left, blur, noise)
            && is_above_tangent(left.value, left.point, right, blur, noise)
    }
}

/// Whether a `value` at `point` is not below the tangent at a sample, even if the sample's place is
/// in doubt by a few times `blur`.
fn is_above_tangent(value: f64, point: f64, from: &Sample, blur: f64, noise: &Sample) -> bool {
    let shortfall = from.value + from.slope * (point - from.point) - value;
    let doubt = RELATIVE * (from.value.abs() + value.abs())
        + noise.value
        + 4.0 * blur * (from.slope.abs() + noise.slope);
    shortfall <= doubt || !shortfall.is_finite()
}
