//! The law of one of VAMP's messages, in the limit.

/// A message is never sharper than this share of its own power, so that exact recovery is a fixed
/// point like any other.
const LEAST_NOISE: f64 = 1e-20;

/// The centre is `gain` times the truth plus Gaussian `noise`, and the precision is `1 / step`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Law {
    pub gain: f64,
    /// A variance, as a share of the truth's mean square.
    pub noise: f64,
    pub step: f64,
}

/// A sum of terms of this `size`, which is zero if all that is left is the error of quadrature.
pub(super) fn significant(sum: f64, size: f64) -> f64 {
    if sum.abs() > 1e-11 * size { sum } else { 0.0 }
}

/// The significant difference of two positive numbers.
pub(super) fn difference(first: f64, second: f64) -> f64 {
    significant(first - second, second)
}

impl Law {
    /// A message whose centre is always zero.
    pub fn silent(step: f64) -> Self {
        Self { gain: 0.0, noise: 0.0, step }
    }

    /// With enough noise to integrate over.
    pub fn blurred(self) -> Self {
        Self { noise: self.noise + LEAST_NOISE * self.gain * self.gain + 1e-200, ..self }
    }

    /// The centre's mean square, as a share of the truth's.
    pub fn power(self) -> f64 {
        self.gain * self.gain + self.noise
    }

    /// The gain, 0 or 1, from which this one is best measured.
    pub fn anchor(self) -> f64 {
        if (self.gain - 1.0).abs() < 0.5 { 1.0 } else { 0.0 }
    }

    /// Variables in which state evolution is nearly linear over many decades.
    pub fn coordinates(self, anchor: f64) -> [f64; 3] {
        let deviation = self.noise.sqrt();
        [((self.gain - anchor) / deviation).asinh(), deviation.ln(), self.step.ln()]
    }

    /// Carries on from `earlier` through this law, for `share` of the way between them, if they
    /// are close.
    pub fn extrapolated(self, earlier: Self, share: f64) -> Self {
        let [from, to] = [earlier, self].map(|law| law.coordinates(self.anchor()));
        let offset = [0, 1, 2].map(|k| share * (to[k] - from[k]));
        if offset.iter().all(|part| part.abs() < 0.5) { self.moved(&offset) } else { self }
    }

    /// The law at an offset in its own coordinates.
    pub fn moved(self, offset: &[f64]) -> Self {
        if offset == [0.0; 3] {
            return self;
        }
        let (anchor, deviation) = (self.anchor(), self.noise.sqrt() * offset[1].exp());
        Self {
            gain: anchor + deviation * (self.coordinates(anchor)[0] + offset[0]).sinh(),
            noise: deviation * deviation,
            step: self.step * offset[2].exp(),
        }
    }
}
