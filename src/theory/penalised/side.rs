//! What a proximal step makes of a Gaussian message (4.27a-f and 4.27m-r).

use smallvec::SmallVec;

use super::law::{Law, difference, significant};
use crate::numeric::convex::beside;
use crate::{Derivatives, Moments, Proximal, Result};

/// One proximal step, and what its centre and observation reveal of the truth.
pub(super) struct Draw {
    /// The observation, on the side that has one.
    pub y: f64,
    pub point: f64,
    /// The point less the centre.
    pub shift: f64,
    /// The point's derivative in the centre, and one less that.
    pub sensitivity: f64,
    pub resistance: f64,
    pub truth: Moments,
}

impl Draw {
    pub fn new(y: f64, minimum: Proximal, step: f64, truth: Moments) -> Self {
        let Proximal { point, sensitivity, envelope } = minimum;
        let (shift, resistance) = (-step * envelope.slope, step * envelope.curvature);
        Self { y, point, shift, sensitivity, resistance, truth }
    }
}

/// The mean square of a quantity and its overlap with the truth, as shares of the truth's power.
#[derive(Clone, Copy, Debug)]
pub(super) struct Projection {
    pub square: f64,
    pub overlap: f64,
}

impl Projection {
    /// The mean square of what the truth does not explain, less `known`.
    fn unexplained(self, known: f64) -> f64 {
        difference(self.square, self.overlap * self.overlap + known).max(0.0)
    }
}

/// The averages over one side. The estimate is measured from zero, from the truth and from the
/// centre, since only the smallest of the three keeps its digits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Response {
    pub sensitivity: f64,
    pub resistance: f64,
    pub point: Projection,
    pub error: Projection,
    pub shift: Projection,
}

impl Response {
    /// The mean square of the estimate's part that is orthogonal to the truth.
    pub fn orthogonal(&self) -> f64 {
        if self.point.square < self.error.square { self.point } else { self.error }.unexplained(0.0)
    }

    /// The message that goes back for `law`, with a ridge of strength `tether` added to the cost.
    pub fn reply(&self, law: Law, tether: f64) -> Law {
        let Self { sensitivity, resistance, point, error, shift } = *self;
        // The estimate less `sensitivity` times the centre.
        let (rest, base, slope) = if shift.square < point.square.min(1e3 * error.square) {
            (shift, 0.0, -resistance)
        } else if error.square < point.square {
            (error, 1.0, sensitivity)
        } else {
            (point, 0.0, sensitivity)
        };
        let scale = resistance + tether * law.step * sensitivity;
        Law {
            gain: significant(base + rest.overlap - slope * law.gain, rest.square.sqrt()) / scale,
            noise: rest.unexplained(slope * slope * law.noise) / scale / scale,
            step: law.step * sensitivity / scale,
        }
    }
}

/// The penalty on the coefficients, or the loss on the rows.
pub(super) trait Side {
    /// The mean square of the truth.
    fn power(&self) -> f64;

    /// The average of `quantities`, each to within a fixed error or nine digits. They must not
    /// change when the estimate, the truth and the observation are all negated.
    fn average<const K: usize>(
        &self,
        law: Law,
        absolute_error: [f64; K],
        quantities: impl Fn(Draw) -> [f64; K] + Sync,
    ) -> Result<[f64; K]>;

    /// What the jumps of the proximal step add to its mean derivative: the sum of their sizes, each
    /// times the centre's density there.
    fn jump_sensitivity(&self, law: Law) -> Result<f64>;

    fn integrate_response(&self, law: Law) -> Result<Response> {
        let power = self.power();
        // An overlap can cancel to nothing, so it takes the panels that the squares choose.
        let (unchecked, faint) = (f64::INFINITY, 1e-40);
        let rounding = power * (1e-26 + 1e-13 * law.noise / law.power());
        let [sensitivity, resistance, moments @ ..] = self.average(
            law,
            [faint, 0.0, 0.0, unchecked, rounding, unchecked, 0.0, unchecked],
            |Draw { point, shift, sensitivity, resistance, truth, .. }| {
                let error = point - truth.mean;
                [
                    sensitivity,
                    resistance,
                    point * point,
                    point * truth.mean,
                    error * error + truth.variance,
                    error * truth.mean - truth.variance,
                    shift * shift,
                    shift * truth.mean,
                ]
            },
        )?;
        let [point, error, shift] = [0, 2, 4]
            .map(|at| Projection { square: moments[at] / power, overlap: moments[at + 1] / power });
        let jumps = self.jump_sensitivity(law)?;
        let (sensitivity, resistance) = (sensitivity + jumps, resistance - jumps);
        Ok(Response { sensitivity, resistance, point, error, shift })
    }
}

/// The centres at which a proximal step reaches, or leaves, a kink or an end of the domain.
pub(super) fn corner_images(
    step: f64,
    (lower, upper): (f64, f64),
    kinks: &[f64],
    derivatives: impl Fn(f64) -> Derivatives,
) -> SmallVec<[f64; 8]> {
    let inside = kinks.iter().filter(move |&&kink| lower < kink && kink < upper);
    let ends = [(lower, 1.0), (upper, -1.0)];
    let ends = ends.into_iter().filter(move |end| end.0.is_finite() && lower < upper);
    let sides = inside.flat_map(|&kink| [(kink, -1.0), (kink, 1.0)]).chain(ends);
    sides
        .map(move |(corner, side)| corner + step * derivatives(beside(corner, side)).slope)
        .collect()
}
