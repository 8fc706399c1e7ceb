//! One number type for scalars and SIMD lanes, so that each formula is written once.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// The numbers that a denoiser works on at once.
pub(crate) type Lanes = wide::f64x4;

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
    fn exp(self) -> Self;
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

    /// `exp(-self)`, flushed to zero before it turns subnormal, where arithmetic is slow.
    #[inline(always)]
    fn decay(self) -> Self {
        const LIMIT: f64 = 600.0;
        (self - LIMIT).if_positive(0.0.into(), (-self.at_most(LIMIT)).exp())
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
    inherent!(f64: abs, sqrt, exp, ln);

    #[inline(always)]
    fn if_positive(self, positive: Self, otherwise: Self) -> Self {
        if self > 0.0 { positive } else { otherwise }
    }
}

impl Real for Lanes {
    inherent!(Lanes: abs, sqrt, exp, ln);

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
        store((-load(values, at)).decay(), values, at);
    }
}
