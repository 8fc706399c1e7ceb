//! A pointer to an operator is one too, so that a factor can be shared or chosen at run time.

use std::sync::Arc;

use super::{Block, Margin, Operator, Order, Shape, Side, Split, Stored, Sums, Update};

macro_rules! forward {
    ($($pointer:ty),*) => {$(
        impl<O: Operator + ?Sized> Operator for $pointer {
            fn shape(&self) -> Shape {
                O::shape(self)
            }

            fn apply(&self, x: &[f64], out: &mut [f64]) {
                O::apply(self, x, out);
            }

            fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
                O::apply_transpose(self, s, out);
            }

            fn multiply(&self, side: Side, input: &[f64], out: &mut [f64]) {
                O::multiply(self, side, input, out);
            }

            fn fused_side(&self) -> Option<Side> {
                O::fused_side(self)
            }

            fn round_trip(
                &self,
                side: Side,
                input: &[f64],
                block: Block<'_>,
                update: Update<'_>,
                output: &mut [f64],
            ) -> Sums {
                O::round_trip(self, side, input, block, update, output)
            }

            fn common_singular_value(&self) -> Option<f64> {
                O::common_singular_value(self)
            }

            fn stored(&self) -> Option<(Stored<'_>, Order)> {
                O::stored(self)
            }

            fn copy_lines(&self, side: Side, indices: &[usize], out: &mut [f64]) {
                O::copy_lines(self, side, indices, out);
            }

            fn margins(&self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
                O::margins(self, scales)
            }

            fn split(&self) -> Option<&Split<'_>> {
                O::split(self)
            }
        }
    )*};
}

forward!(&O, Box<O>, Arc<O>);
