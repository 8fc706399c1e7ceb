use super::{Faults, Property};
use crate::numeric::vector::{dot, scaled, squared_norm};
use crate::operator::{Operator, Side};
use crate::random::{normals, stream};

/// The relative error that is put down to rounding, which allows for single precision.
const ROUNDING: f64 = 1e-4;

/// Checks on random vectors that an operator's products overwrite their output, are linear and are
/// each other's transpose, and that any common singular value is the true one.
///
/// A solver trusts all of that, and can converge without it.
///
/// ```
/// use onsager::conformance::{Property, check_operator};
/// use onsager::operator::{Dct, Operator, Shape};
///
/// check_operator(&Dct::new(12)?)?;
///
/// /// A cyclic shift, whose transpose should shift the other way.
/// struct Shift;
///
/// impl Operator for Shift {
///     fn shape(&self) -> Shape {
///         Shape::new(5, 5)
///     }
///     fn apply(&self, x: &[f64], out: &mut [f64]) {
///         out.copy_from_slice(x);
///         out.rotate_left(1);
///     }
///     fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
///         self.apply(s, out);
///     }
/// }
///
/// assert!(check_operator(&Shift).unwrap_err().contains(Property::Transpose));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn check_operator(operator: &dyn Operator) -> Result<(), Faults> {
    let (shape, mut faults, mut rng) = (operator.shape(), Faults::default(), stream(0, 0));
    // Whatever is added to, or left in, the output stays NaN.
    let product = |side: Side, input: &[f64]| {
        let mut out = vec![f64::NAN; shape.count(side)];
        operator.multiply(side, input, &mut out);
        out
    };
    for side in Side::BOTH {
        let name = ["apply", "apply_transpose"][side];
        let length = shape.count(side.other());
        let (one, other) = (normals(length, &mut rng), normals(length, &mut rng));
        let image = product(side, &one);
        if !image.iter().all(|entry| entry.is_finite()) {
            let detail = || format!("{name} must overwrite all of its output with finite values");
            faults.require(Property::Range, false, detail);
            return faults.into_result();
        }

        let mix = |one: &[f64], other: &[f64]| -> Vec<f64> {
            one.iter().zip(other).map(|(one, other)| one - 3.0 * other).collect()
        };
        let mixed = mix(&image, &product(side, &other));
        let miss = distance(&product(side, &mix(&one, &other)), &mixed);
        faults.require(Property::Linearity, miss <= ROUNDING * norm(&mixed), || {
            format!("{name} of a sum of vectors is {miss:?} from the sum of its results")
        });

        // Against the image itself the inner product is large, so a wrong factor stands out.
        let back = product(side.other(), &image);
        faults.compare(
            Property::Transpose,
            (format_args!("the squared norm of the result of {name}"), squared_norm(&image)),
            ("the other product", dot(&one, &back)),
            ROUNDING * norm(&one) * norm(&back),
        );

        // On the longer side, no part of the input lies in the null space.
        let is_longer = shape.count(side) >= length;
        if let Some(value) = operator.common_singular_value().filter(|_| is_longer) {
            let expected = scaled(&one, value * value);
            let holds = distance(&back, &expected) <= ROUNDING * norm(&expected);
            faults.require(Property::Declarations, holds, || {
                format!("the singular values are not all {value:?}")
            });
        }
    }
    faults.into_result()
}

fn norm(vector: &[f64]) -> f64 {
    squared_norm(vector).sqrt()
}

fn distance(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(one, other)| (one - other).powi(2)).sum::<f64>().sqrt()
}
