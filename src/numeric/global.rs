//! The proximal step of a cost that is not convex: the least of the objective's local minima.
//!
//! Nodes cut the line into cells on which the cost is smooth. Newton's method descends into each
//! cell from both ends, so it finds the local minimum nearest to each. A well that is far from
//! every node, and leaves no trace in the values or slopes there, can go unseen.

use super::convex::{Derivatives, Proximal, bisect};
use super::cost::Cost;

/// Values or slopes that differ by a smaller share differ only by rounding.
const ROUNDING: f64 = 1e-10;

/// The search stays where squares are finite.
const FURTHEST: f64 = 1e150;

const MOST_STEPS: usize = 300;

impl<V: Fn(f64) -> f64, D: Fn(f64) -> Derivatives> Cost<'_, V, D> {
    /// The global minimum of `cost(x) + (x - centre)^2 / (2 step)`.
    pub fn global_step(&self, centre: f64, step: f64) -> Proximal {
        let start = self.nearest_allowed(centre);
        let best = Proximal::pinned(start, centre, step);
        let mut search = Search { cost: self, centre, step, best, least: f64::INFINITY };
        // A cost that is never negative cannot pay for a longer move than this.
        let reach = (2.0 * step * (self.value)(start).abs()).sqrt().min(FURTHEST);
        let grid = [-1.0, -0.5, 0.0, 0.5, 1.0].map(|share| start + share * reach);
        let (mut last, mut behind) = (f64::NEG_INFINITY, None);
        while let Some((node, may_be_corner)) = self.node_after(last, &grid) {
            let [below, above] = search.visit(node, may_be_corner);
            match (behind, below) {
                (Some(left), Some(right)) => search.cell(left, right),
                (None, Some(first)) => search.tail(first, -1.0),
                _ => {}
            }
            (last, behind) = (node, above);
        }
        if let Some(last) = behind {
            search.tail(last, 1.0);
        }
        search.best
    }

    /// The next node in the domain, and whether it may be a corner. The others are the points of
    /// the `grid`, and those half-way between kinks.
    fn node_after(&self, last: f64, grid: &[f64]) -> Option<(f64, bool)> {
        let (lower, upper) = self.domain;
        let passed = self.kinks.partition_point(|&kink| kink <= last || kink < lower);
        let kink = self.kinks.get(passed).copied().unwrap_or(f64::INFINITY);
        let middle = self.kinks[..passed].last().map_or(kink, |before| 0.5 * (before + kink));
        let first = |points: &[f64]| {
            let ahead = points.iter().filter(|&&x| x > last && lower <= x && x <= upper);
            ahead.fold(f64::INFINITY, |first, &x| first.min(x))
        };
        let corner = first(&[lower, upper, 0.0, self.landmark, kink]);
        let node = corner.min(first(grid)).min(first(&[middle]));
        node.is_finite().then_some((node, node == corner))
    }
}

/// The cost at a point, or just to one side of it.
#[derive(Clone, Copy)]
struct Sample {
    point: f64,
    value: f64,
    cost: Derivatives,
    /// The objective's slope and curvature, times the step.
    residual: f64,
    rise: f64,
}

impl Sample {
    /// Whether the objective falls from here towards this side.
    fn falls(&self, side: f64) -> bool {
        side * self.residual < 0.0 || (self.residual == 0.0 && self.rise < 0.0)
    }

    /// Newton's move, if it leads towards a minimum.
    fn newton(&self) -> Option<f64> {
        (self.rise > 0.0 && self.rise.is_finite()).then(|| -self.residual / self.rise)
    }
}

struct Search<'a, V, D> {
    cost: &'a Cost<'a, V, D>,
    centre: f64,
    step: f64,
    best: Proximal,
    least: f64,
}

impl<V: Fn(f64) -> f64, D: Fn(f64) -> Derivatives> Search<'_, V, D> {
    /// The sample that stands for `point`, taken `offset` from it.
    fn sample(&self, point: f64, offset: f64) -> Sample {
        let at = self.cost.nearest_allowed(point + offset);
        let Derivatives { slope, curvature } = (self.cost.derivatives)(at);
        // Formulas for a flat tail overflow to infinity over infinity.
        let [slope, curvature] = [slope, curvature].map(|x| if x.is_nan() { 0.0 } else { x });
        Sample {
            point,
            value: (self.cost.value)(at),
            cost: Derivatives { slope, curvature },
            residual: point - self.centre + self.step * slope,
            rise: 1.0 + self.step * curvature,
        }
    }

    fn objective(&self, point: f64, value: f64) -> f64 {
        value + 0.5 * (point - self.centre).powi(2) / self.step
    }

    fn is_higher(&self, one: &Sample, other: &Sample) -> bool {
        let [one, other] = [one, other].map(|sample| self.objective(sample.point, sample.value));
        one > other + ROUNDING * other.abs()
    }

    /// Keeps a local minimum if it is the least so far. It is smooth if it has derivatives.
    fn offer(&mut self, point: f64, value: f64, cost: Option<Derivatives>) {
        let (objective, centre, step) = (self.objective(point, value), self.centre, self.step);
        if objective < self.least {
            self.least = objective;
            self.best = cost.map_or(Proximal::pinned(point, centre, step), |cost| {
                Proximal::searched(point, centre, step, cost.at_minimum(step))
            });
        }
    }

    /// The derivatives between two samples that all but touch, unless the slope jumps up there.
    fn across(&self, below: &Sample, above: &Sample) -> Option<Derivatives> {
        let (left, right) = (below.cost, above.cost);
        let curvature = left.curvature.max(right.curvature).max(0.0);
        let smooth = 4.0 * self.cost.resolution(below.point) * curvature
            + ROUNDING * (left.slope.abs() + right.slope.abs());
        (right.slope - left.slope <= smooth)
            .then_some(Derivatives { slope: 0.5 * (left.slope + right.slope), ..right })
    }

    /// Offers a node if it is a local minimum, and gives those of its sides that are in the domain.
    fn visit(&mut self, node: f64, may_be_corner: bool) -> [Option<Sample>; 2] {
        if !may_be_corner {
            let sample = self.sample(node, 0.0);
            if sample.residual == 0.0 && sample.rise >= 0.0 {
                self.offer(node, sample.value, Some(sample.cost));
            }
            return [Some(sample); 2];
        }
        let (margin, (lower, upper)) = (self.cost.resolution(node), self.cost.domain);
        let sides = [(-1.0, lower), (1.0, upper)]
            .map(|(side, end)| (node != end).then(|| (side, self.sample(node, side * margin))));
        // Where the value jumps, only the low side counts, and a high side is a wall.
        let jumps = |high: f64, low: f64, beside: &Sample| {
            high - low > ROUNDING * low.abs() + 16.0 * margin * beside.cost.slope.abs()
        };
        let (mut point, mut value) = (node, (self.cost.value)(node));
        for (side, sample) in sides.iter().flatten() {
            if jumps(value, sample.value, sample) {
                (point, value) = (node + side * margin, sample.value);
            }
        }
        let is_wall = |sample: &Sample| jumps(sample.value, value, sample);
        if sides.iter().flatten().all(|(side, sample)| is_wall(sample) || !sample.falls(*side)) {
            let cost = match &sides {
                [Some((_, below)), Some((_, above))] if !is_wall(below) && !is_wall(above) => {
                    self.across(below, above)
                }
                _ => None,
            };
            self.offer(point, value, cost);
        }
        sides.map(|side| side.map(|(_, sample)| sample))
    }

    fn cell(&mut self, one: Sample, other: Sample) {
        self.descend(one, other);
        self.descend(other, one);
    }

    /// Adds ever longer cells beyond the outermost node, for as long as the objective falls.
    fn tail(&mut self, mut from: Sample, side: f64) {
        let mut stride = (2.0 * from.residual.abs()).max(self.cost.resolution(from.point));
        while from.falls(side) && from.point.abs() < FURTHEST {
            let to = self.sample(from.point + side * stride.min(FURTHEST), 0.0);
            self.cell(from, to);
            (from, stride) = (to, 16.0 * stride);
        }
    }

    /// Offers the first local minimum on the way from `near` to `far`, if there is a sign of one.
    fn descend(&mut self, mut near: Sample, mut far: Sample) {
        let side = (far.point - near.point).signum();
        if !near.falls(side) {
            return;
        }
        let (mut moved_far, mut last_moves) = (false, [f64::INFINITY; 2]);
        for count in 0..MOST_STEPS {
            let [left, right] = if side > 0.0 { [near, far] } else { [far, near] };
            let is_inside = |x: f64| left.point < x && x < right.point;
            let is_bracket = side * far.residual > 0.0;
            let ends = if is_bracket && moved_far { [far, near] } else { [near, far] };
            let (mut newton, mut goes_on) = (None, is_bracket || self.is_higher(&far, &near));
            for end in &ends[..1 + usize::from(is_bracket)] {
                let Some(shift) = end.newton() else { continue };
                let size = end.point.abs() + (end.point - self.centre).abs() / end.rise;
                if shift.abs() <= 2.0 * f64::EPSILON * size {
                    let point = (end.point + shift).clamp(left.point, right.point);
                    return self.offer(point, end.value, Some(end.cost));
                }
                goes_on |= is_inside(end.point + shift);
                // With no bracket, bisection could pass over a well, so Newton's method gets longer.
                let crawls = (is_bracket || count >= 6) && shift.abs() >= 0.4 * last_moves[0];
                if is_inside(end.point + shift) && !crawls {
                    newton = Some(end.point + shift);
                    break;
                }
            }
            if !goes_on {
                return;
            }
            let halves = [bisect(left.point, right.point), 0.5 * (left.point + right.point)];
            let Some(next) = newton.or(halves.into_iter().find(|&x| is_inside(x))) else { break };
            last_moves = [last_moves[1], (next - near.point).abs().min((next - far.point).abs())];
            let sample = self.sample(next, 0.0);
            moved_far =
                side * sample.residual > 0.0 || (!is_bracket && self.is_higher(&sample, &near));
            *(if moved_far { &mut far } else { &mut near }) = sample;
        }
        // The ends have closed on an undeclared corner or jump, or on the rounding of the slope.
        let cost = if side > 0.0 { self.across(&near, &far) } else { self.across(&far, &near) };
        self.offer(near.point, near.value, cost.filter(|_| side * far.residual > 0.0));
    }
}
