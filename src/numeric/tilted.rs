//! The algebra from which the built-in posteriors and scores are assembled.

use super::Real;

/// The positive number `scale * exp(exponent)`. It cannot underflow, and needs no logarithm.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weight<R> {
    pub scale: R,
    pub exponent: R,
}

impl<R: Real> Weight<R> {
    #[inline(always)]
    pub fn from_ln(exponent: R) -> Self {
        Self { scale: 1.0.into(), exponent }
    }

    #[inline(always)]
    pub fn ln(self) -> R {
        self.scale.ln() + self.exponent
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        Self { scale: self.scale * other.scale, exponent: self.exponent + other.exponent }
    }
}

/// A weight with its first two cumulants: a posterior's mean and variance, or a score's slope and
/// curvature. The two combine by the same rules.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tilted<R> {
    pub weight: Weight<R>,
    pub first: R,
    pub second: R,
}

impl<R: Real> Tilted<R> {
    #[inline(always)]
    pub fn scaled(mut self, factor: f64) -> Self {
        self.weight.scale = self.weight.scale * factor;
        self
    }

    /// The same for the opposite of the variable.
    #[inline(always)]
    pub fn mirrored(self) -> Self {
        Self { first: -self.first, ..self }
    }

    /// The product of two likelihoods.
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        Self {
            weight: self.weight.times(other.weight),
            first: self.first + other.first,
            second: self.second + other.second,
        }
    }

    /// The sum of two components of a mixture.
    #[inline(always)]
    pub fn mix(self, other: Self) -> Self {
        self.mix_by(other, self.weight.exponent - other.weight.exponent)
    }

    /// [`mix`](Self::mix), given the lead of our exponent in a form that does not cancel.
    #[inline(always)]
    pub fn mix_by(self, other: Self, lead: R) -> Self {
        let (one, lesser) = (R::from(1.0), lead.abs().decay());
        let ours = self.weight.scale * lead.if_positive(one, lesser);
        let theirs = other.weight.scale * lead.if_positive(lesser, one);
        let scale = ours + theirs;
        let inverse = scale.recip();
        let (ours, theirs) = (ours * inverse, theirs * inverse);
        let gap = self.first - other.first;
        let exponent = lead.if_positive(self.weight.exponent, other.weight.exponent);
        Self {
            weight: Weight { scale, exponent },
            // Anchored at the heavier part, so that a certain outcome is returned exactly.
            first: (ours - theirs).if_positive(self.first - theirs * gap, other.first + ours * gap),
            second: ours * self.second + theirs * other.second + (ours * gap) * (theirs * gap),
        }
    }

    /// `self` where `test` is positive, and `other` elsewhere.
    #[inline(always)]
    pub fn where_positive(self, test: R, other: Self) -> Self {
        Self {
            weight: Weight {
                scale: test.if_positive(self.weight.scale, other.weight.scale),
                exponent: test.if_positive(self.weight.exponent, other.weight.exponent),
            },
            first: test.if_positive(self.first, other.first),
            second: test.if_positive(self.second, other.second),
        }
    }
}
