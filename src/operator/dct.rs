use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::sync::Arc;

use rustdct::{DctPlanner, TransformType2And3};

use super::spares::Spares;
use super::{Operator, Shape, Side};
use crate::Result;
use crate::debug::debug_fields;
use crate::numeric::vector::write_scaled;

/// The orthonormal discrete cosine transform (DCT-II) of any size, in O(N log N) time.
///
/// `A[k][j] = sqrt(2 / N) cos(pi k (2 j + 1) / (2 N))`, with row 0 divided by `sqrt(2)`. A power of
/// two takes the least memory, about two vectors.
///
/// ```
/// use onsager::operator::{Dct, Operator};
///
/// let mut spectrum = [0.0; 9];
/// Dct::new(9)?.apply(&[1.0; 9], &mut spectrum);
/// assert!((spectrum[0] - 3.0).abs() < 1e-14 && spectrum[1].abs() < 1e-14);
/// # Ok::<(), onsager::Error>(())
/// ```
pub struct Dct {
    shape: Shape,
    plan: Arc<dyn TransformType2And3<f64>>,
    spares: Spares,
}

impl Dct {
    /// The transform of vectors of this size.
    pub fn new(size: usize) -> Result<Self> {
        // Other sizes go through a complex FFT, which pads those with a large prime factor.
        let vectors = if size.is_power_of_two() { 4 } else { 32 };
        let shape = Shape::new(size, size).with_vectors(vectors)?;
        Ok(Self { shape, plan: DctPlanner::new().plan_dct2(size), spares: Spares::default() })
    }

    fn load(&self, input: &[f64], out: &mut [f64]) {
        self.shape.assert_matches(Side::Rows, input, out);
        write_scaled(out, (2.0 / input.len() as f64).sqrt(), input);
    }
}

impl Operator for Dct {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.load(x, out);
        self.spares.lend(self.plan.get_scratch_len(), |scratch| {
            self.plan.process_dct2_with_scratch(out, scratch);
        });
        out[0] *= FRAC_1_SQRT_2;
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.load(s, out);
        // The plain DCT-III halves its first term.
        out[0] *= SQRT_2;
        self.spares.lend(self.plan.get_scratch_len(), |scratch| {
            self.plan.process_dct3_with_scratch(out, scratch);
        });
    }

    fn common_singular_value(&self) -> Option<f64> {
        Some(1.0)
    }
}

debug_fields!(Dct { shape });
