//! Where the proximal step of a cost that is not convex jumps.

use smallvec::SmallVec;

use super::Points;
use super::convex::Derivatives;
use super::cost::Cost;
use super::roots::find_maximum;

/// As the centre passes `centre`, the minimiser moves up by `size`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Jump {
    pub centre: f64,
    pub size: f64,
}

pub(crate) type Jumps = SmallVec<[Jump; 4]>;

impl<V: Fn(f64) -> f64, D: Fn(f64) -> Derivatives> Cost<'_, V, D> {
    /// The jumps, in order, of the `minimiser` of `cost(x) + (x - centre)^2 / (2 step)`. Each passes
    /// over a place where that is concave: a corner, or the most concave point between two.
    pub fn jumps(&self, step: f64, minimiser: impl Fn(f64) -> f64) -> Jumps {
        let corners = Points::from([0.0, self.landmark]).with(self.kinks);
        let corners = corners.within(self.domain.0, self.domain.1);
        let mut jumps = Jumps::new();
        for piece in corners.windows(2) {
            let ends = [(piece[0], 1.0), (piece[1], -1.0)].map(|(corner, inwards)| {
                let inside = corner + inwards * self.resolution(corner);
                (corner.is_finite() && self.breaks(corner, inside)).then_some(inside)
            });
            let middle = self.most_concave(piece[0], piece[1]);
            let middle = middle.filter(|&(_, concavity)| step * concavity > 1.0).map(|top| top.0);
            for skipped in [ends[0], middle, ends[1]].into_iter().flatten() {
                // A jump that is already known leads from below this point to above it.
                let is_known = jumps.last().is_some_and(|jump| minimiser(jump.after()) > skipped);
                if !is_known {
                    jumps.extend(self.jump_over(skipped, step, &minimiser));
                }
            }
        }
        jumps
    }

    /// Whether the slope falls across a corner, or the value jumps from it to the point `inside`.
    fn breaks(&self, corner: f64, inside: f64) -> bool {
        let margin = self.resolution(corner);
        let [below, above] = [corner - margin, corner + margin]
            .map(|x| (self.derivatives)(if x == self.nearest_allowed(x) { x } else { inside }));
        let slopes = below.slope.abs() + above.slope.abs();
        let curvatures = below.curvature.abs() + above.curvature.abs();
        let [own, beside] = [corner, inside].map(&self.value);
        below.slope - above.slope > 1e-9 * slopes + 4.0 * margin * curvatures
            || (beside - own).abs() > 1e-9 * own.abs() + 16.0 * margin * slopes
    }

    /// The point of least curvature between two corners, and minus that curvature.
    fn most_concave(&self, left: f64, right: f64) -> Option<(f64, f64)> {
        let concavity = |x: f64| -(self.derivatives)(x).curvature;
        let side = if left >= self.landmark { 1.0 } else { -1.0 };
        let distances = std::iter::successors(Some(1e-9), |distance| Some(2.0 * distance)).take(60);
        let points = distances
            .map(|distance| self.landmark + side * distance)
            .chain([left + self.resolution(left), right - self.resolution(right)]);
        let mut samples: SmallVec<[(f64, f64); 64]> =
            points.filter(|&x| left < x && x < right).map(|x| (x, concavity(x))).collect();
        samples.retain(|sample| !sample.1.is_nan());
        samples.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let top = (0..samples.len()).max_by(|&a, &b| samples[a].1.total_cmp(&samples[b].1))?;
        match samples.get(top.saturating_sub(1)..top + 2) {
            Some(&[left, top, right]) if top.1 > 0.0 => {
                find_maximum([left, top, right], 1e-6 * top.1, |x| Ok(concavity(x))).ok()
            }
            _ => Some(samples[top]),
        }
    }

    /// The jump over a point that is never the minimiser.
    fn jump_over(&self, skipped: f64, step: f64, minimiser: impl Fn(f64) -> f64) -> Option<Jump> {
        let sample = |centre: f64| (centre, minimiser(centre));
        let reach = (step * (self.value)(skipped).abs()).sqrt() + (skipped - self.landmark).abs();
        let outside = |side: f64| {
            let strides = std::iter::successors(Some(reach.max(1e-9)), |stride| Some(4.0 * stride));
            let mut samples = strides.take(60).map(|stride| sample(skipped + side * stride));
            samples.find(|sample| side * (sample.1 - skipped) > 0.0)
        };
        let (mut below, mut above) = (outside(-1.0)?, outside(1.0)?);
        let mut centre = skipped;
        for _ in 0..100 {
            // The centre at which the two points tie, which converges quadratically on the jump.
            let chord = ((self.value)(above.1) - (self.value)(below.1)) / (above.1 - below.1);
            centre = (0.5 * (below.1 + above.1) + step * chord).max(below.0).min(above.0);
            if centre == below.0 || centre == above.0 {
                break;
            }
            let next = sample(centre);
            *(if next.1 > skipped { &mut above } else { &mut below }) = next;
        }
        let rough = Jump { centre, size: above.1 - below.1 };
        let size = minimiser(rough.after()) - minimiser(2.0 * centre - rough.after());
        (size > 0.5 * rough.size).then_some(Jump { centre, size })
    }
}

impl Jump {
    /// A centre that is past the jump in spite of rounding.
    fn after(&self) -> f64 {
        self.centre + 1e-11 * (self.centre.abs() + self.size)
    }
}
