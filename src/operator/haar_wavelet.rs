use std::f64::consts::FRAC_1_SQRT_2;

use super::spares::Spares;
use super::{Operator, Shape, Side};
use crate::Result;

/// The orthonormal Haar wavelet transform of a signal or an image, to full depth, in O(N) time.
///
/// Each level turns neighbours `a` and `b` into a sum `(a + b) / sqrt(2)` and a detail
/// `(a - b) / sqrt(2)`. The sums go in front of the details, and the next level works on them. In an
/// image, a level does this along both axes, so the sums gather in the top left corner.
///
/// Any size will do. An odd one out waits for a later level, where the weights allow for its
/// shorter span, so that a constant always has a single coefficient.
///
/// ```
/// use onsager::operator::{HaarWavelet, Operator};
///
/// let mut coefficients = [0.0; 4];
/// HaarWavelet::new(4)?.apply(&[3.0, 3.0, 1.0, 1.0], &mut coefficients);
/// assert_eq!(coefficients.map(f64::round), [4.0, 2.0, 0.0, 0.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Debug)]
pub struct HaarWavelet {
    height: usize,
    width: usize,
    spares: Spares,
}

impl HaarWavelet {
    /// The transform of signals of this size.
    pub fn new(size: usize) -> Result<Self> {
        Self::image(1, size)
    }

    /// The transform of images, whose pixels and coefficients are both listed row after row.
    pub fn image(height: usize, width: usize) -> Result<Self> {
        let size = height.saturating_mul(width);
        Shape::new(size, size).with_vectors(3)?;
        Ok(Self { height, width, spares: Spares::default() })
    }

    fn transform(&self, side: Side, input: &[f64], out: &mut [f64]) {
        self.shape().assert_matches(side, input, out);
        out.copy_from_slice(input);
        let Self { height, width, .. } = *self;
        let depth = height.max(width).next_power_of_two().ilog2();
        self.spares.lend(out.len(), |spare| {
            for step in 0..depth {
                let span = 1 << [step, depth - 1 - step][side];
                let [down, across] = [height, width].map(|size| Level::new(size, span, side));
                for start in (0..down.count).map(|row| row * width) {
                    across.mix(&out[start..], &mut spare[start..], 1, 1);
                }
                down.mix(spare, out, width, across.count);
            }
        });
    }
}

/// One level of the transform, along one axis.
struct Level {
    /// How many sums it starts from.
    count: usize,
    /// The weights of a pair that holds the last sum, which may span fewer points than the others.
    last_weights: [f64; 2],
    /// The rows for the transform, or the columns for its transpose.
    side: Side,
}

impl Level {
    fn new(size: usize, span: usize, side: Side) -> Self {
        let spans = [span, (size - 1) % span + 1].map(|span| span as f64);
        let last_weights = spans.map(|span| (span / (spans[0] + spans[1])).sqrt());
        Self { count: size.div_ceil(span), last_weights, side }
    }

    /// Mixes lines of this `length` that start `stride` apart. Each pair is reflected, which is its
    /// own inverse, so the transpose only swaps where pairs are read and written.
    #[inline(always)]
    fn mix(&self, from: &[f64], to: &mut [f64], stride: usize, length: usize) {
        let Self { count, last_weights, side } = *self;
        let sums = count.div_ceil(2);
        for pair in 0..count / 2 {
            let [cos, sin] = if 2 * pair + 2 == count { last_weights } else { [FRAC_1_SQRT_2; 2] };
            let places = [[2 * pair, 2 * pair + 1], [pair, sums + pair]];
            let (source, target) = (places[side], places[side.other()]);
            for at in 0..length {
                let [first, second] = source.map(|line| from[line * stride + at]);
                to[target[0] * stride + at] = cos * first + sin * second;
                to[target[1] * stride + at] = sin * first - cos * second;
            }
        }
        if count % 2 == 1 {
            let places = [count - 1, sums - 1].map(|line| line * stride);
            to[places[side.other()]..][..length].copy_from_slice(&from[places[side]..][..length]);
        }
    }
}

impl Operator for HaarWavelet {
    fn shape(&self) -> Shape {
        let size = self.height * self.width;
        Shape::new(size, size)
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.transform(Side::Rows, x, out);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.transform(Side::Columns, s, out);
    }

    fn common_singular_value(&self) -> Option<f64> {
        Some(1.0)
    }
}
