//! One number type for scalars and SIMD lanes, so that each formula is written once.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// The numbers that a denoiser works on at once.
pub(crate) type Lanes = wide::f64x4;

/// Adding this rounds a number to a whole one, which the low bits of the sum then hold with the
/// bias of an exponent.
const ROUNDER: f64 = (3_u64 << 51) as f64 + 1023.0;

/// The even and the odd Taylor coefficients of the exponential.
const SERIES: [[f64; 7]; 2] = {
    let (mut series, mut term, mut order) = ([[0.0; 7]; 2], 1.0, 0);
    while order < 14 {
        series[order % 2][order / 2] = term;
        order += 1;
        term /= order as f64;
    }
    series
};

/// `f64` or [`Lanes`]. Formulas over it have no branches.
pub(crate) trait Real:
    Copy
    + From<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn ln(self) -> Self;

    /// `positive` where `self` is above zero, and `otherwise` elsewhere.
    fn if_positive(self, positive: Self, otherwise: Self) -> Self;

    #[inline(always)]
    fn recip(self) -> Self {
        Self::from(1.0) / self
    }

    #[inline(always)]
    fn at_most(self, limit: f64) -> Self {
        (self - limit).if_positive(limit.into(), self)
    }

    /// `2^k`, where `self` is [`ROUNDER`] plus the whole number `k`.
    fn power_of_two(self) -> Self;

    /// `exp(-self)`, flushed to zero before it turns subnormal, where arithmetic is slow. It is
    /// several times quicker than a general exponential, and needs `self` above -700.
    #[inline(always)]
    fn decay(self) -> Self {
        const LIMIT: f64 = 600.0;
        // `ln 2` in two parts, the first of which multiplies exactly.
        const LN_2: [f64; 2] = [0.693_145_751_953_125, 1.428_606_820_309_417_3e-6];
        let rounded = self * -std::f64::consts::LOG2_E + ROUNDER;
        let doublings = rounded - ROUNDER;
        let rest = -(self + doublings * LN_2[0]) - doublings * LN_2[1];
        // The even and odd terms of the series make two shorter chains.
        let square = rest * rest;
        let (even, odd) = (square.polynomial(&SERIES[0]), square.polynomial(&SERIES[1]));
        (self - LIMIT).if_positive(0.0.into(), (even + rest * odd) * rounded.power_of_two())
    }

    /// Horner's rule, with the constant term first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: &[f64; N]) -> Self {
        let highest = Self::from(coefficients[N - 1]);
        coefficients[..N - 1].iter().rev().fold(highest, |sum, &next| sum * self + next)
    }
}

macro_rules! inherent {
    ($number:ty: $($method:ident),*) => {$(
        #[inline(always)]
        fn $method(self) -> Self {
            <$number>::$method(self)
        }
    )*};
}

impl Real for f64 {
    inherent!(f64: abs, sqrt, ln);

    #[inline(always)]
    fn power_of_two(self) -> Self {
        Self::from_bits(self.to_bits() << 52)
    }

    #[inline(always)]
    fn if_positive(self, positive: Self, otherwise: Self) -> Self {
        if self > 0.0 { positive } else { otherwise }
    }
}

impl Real for Lanes {
    inherent!(Lanes: abs, sqrt, ln);

    #[inline(always)]
    fn power_of_two(self) -> Self {
        Self::from_bits(self.to_bits() << 52)
    }

    #[inline(always)]
    fn if_positive(self, positive: Self, otherwise: Self) -> Self {
        self.simd_gt(Self::ZERO).select(positive, otherwise)
    }
}

pub(crate) const WIDTH: usize = 4;

/// The lanes that start at `at`. Past the end the last value repeats, so every lane is valid.
#[inline(always)]
pub(crate) fn load(values: &[f64], at: usize) -> Lanes {
    match values[at..].first_chunk::<WIDTH>() {
        Some(&whole) => whole.into(),
        None => {
            Lanes::from_array(std::array::from_fn(|lane| values[(at + lane).min(values.len() - 1)]))
        }
    }
}

/// Stores the lanes that fit.
#[inline(always)]
pub(crate) fn store(lanes: Lanes, values: &mut [f64], at: usize) {
    let rest = &mut values[at..];
    match rest.first_chunk_mut::<WIDTH>() {
        Some(whole) => *whole = lanes.to_array(),
        None => rest.iter_mut().zip(lanes.to_array()).for_each(|(value, lane)| *value = lane),
    }
}

/// Replaces each value by its exponential.
pub(crate) fn exp_in_place(values: &mut [f64]) {
    for at in (0..values.len()).step_by(WIDTH) {
        store((-load(values, at).at_most(700.0)).decay(), values, at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decay_is_the_exponential_to_rounding_error() {
        for x in (-7000..6000).map(|step| 0.099_97 * f64::from(step)) {
            let found = [x.decay(), Lanes::from(x).decay().to_array()[0]];
            assert!(found.iter().all(|found| (found / (-x).exp() - 1.0).abs() < 5e-16), "{x}");
        }
        assert_eq!([601.0, 1e300, f64::INFINITY].map(Real::decay), [0.0; 3]);
        assert!(f64::NAN.decay().is_nan());
    }
}
