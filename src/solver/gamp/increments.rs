//! Single-precision arithmetic with double-precision results, for a matrix stored in `f32` or `i8`.
//!
//! The products are linear, so a pass need only multiply the changes since the last one. Its
//! rounding errors then shrink as the solver converges, and an occasional exact pass clears those
//! that the larger, earlier changes left behind.

use crate::numeric::vector::{add_scaled, squared_norm};
use crate::operator::{Block, Operator, Side, Stored, Sums, Update};
use crate::solver::profile::{Offset, Profile};

/// A pass is exact once either change is this much smaller than the largest since the last exact
/// one. The errors stay below about a thousandth of the change.
const REFRESH: f64 = 1e-4;

/// The same where the matrix has means, which magnify the errors along their direction.
const REFRESH_WITH_MEANS: f64 = 1e-2;

/// The vectors of a block's state that hold the last weights, and the products so far.
const WEIGHTS: usize = 0;
const PRODUCTS: usize = 5;

/// Lines whose old weights are kept on the stack at once.
const PART: usize = 16;

pub(super) struct Increments {
    /// The input, the products and the output of the last pass.
    input: Vec<f64>,
    products: Vec<f64>,
    output: Vec<f64>,
    change: Vec<f64>,
    /// The largest changes in the input and in the output since the last exact pass.
    largest_changes: [f64; 2],
    refresh: f64,
    /// Whether the next pass must be exact.
    is_stale: bool,
}

impl Increments {
    /// `None` unless the matrix is stored narrowly, and has no means or scales so large that they
    /// would magnify its rounding errors.
    pub fn new(operator: &dyn Operator, profile: &Profile) -> Option<Self> {
        let (side, shape) = (operator.fused_side()?, operator.shape());
        let energy = |offset: &Offset| squared_norm(&offset[0]) * squared_norm(&offset[1]);
        let spread = profile.mean_square * shape.rows as f64 * shape.columns as f64;
        let is_mild = |scale: &f64| *scale == 0.0 || (1e-4..1e4).contains(scale);
        let is_plain = profile.offsets.iter().map(energy).sum::<f64>() < 30.0 * spread
            && profile.scales.iter().flatten().flatten().all(is_mild)
            && (1e-20..1e20).contains(&profile.mean_square);
        let across = vec![0.0; shape.count(side.other())];
        (is_plain && matches!(operator.stored()?, (Stored::Single(_) | Stored::Byte(_), _))).then(
            || Self {
                products: vec![0.0; shape.count(side)],
                input: across.clone(),
                output: across.clone(),
                change: across,
                largest_changes: [0.0; 2],
                refresh: if profile.offsets.is_empty() { REFRESH } else { REFRESH_WITH_MEANS },
                is_stale: true,
            },
        )
    }

    /// Makes the next pass exact, as it must be if the weights change between passes.
    pub fn forget(&mut self) {
        self.is_stale = true;
    }

    /// [`Operator::round_trip`], for a block whose state starts with the last pass's weights.
    pub fn round_trip<'a>(
        &'a mut self,
        operator: &dyn Operator,
        side: Side,
        input: &[f64],
        mut block: Block<'a>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums {
        self.change.copy_from_slice(input);
        add_scaled(&mut self.change, -1.0, &self.input);
        self.input.copy_from_slice(input);
        // Both vectors are scaled into the range of single precision.
        let [change, weight] =
            [&self.change, &*block.state[WEIGHTS]].map(|vector| squared_norm(vector).sqrt());
        block.state[PRODUCTS] = &mut self.products;

        if self.is_stale || change < self.refresh * self.largest_changes[0] || !weight.is_normal() {
            (self.largest_changes, self.is_stale) = ([0.0; 2], false);
            let remember = |block: Block<'_>| {
                block.state[PRODUCTS].copy_from_slice(block.work);
                update(block)
            };
            let sums = operator.round_trip(side, input, block, &remember, output);
            self.output.copy_from_slice(output);
            return sums;
        }

        self.change.iter_mut().for_each(|entry| *entry /= change.max(f64::MIN_POSITIVE));
        let inverse_weight = weight.recip();
        let increment = |mut block: Block<'_>| {
            let mut sums = Sums::default();
            while !block.work.is_empty() {
                let mut part = block.split_off_front(block.work.len().min(PART));
                let mut old_weights = [0.0; PART];
                old_weights[..part.work.len()].copy_from_slice(part.state[WEIGHTS]);
                add_scaled(part.state[PRODUCTS], change, part.work);
                part.work.copy_from_slice(part.state[PRODUCTS]);
                sums = sums + update(part.reborrow());
                part.work
                    .iter_mut()
                    .zip(old_weights)
                    .for_each(|(new, old)| *new = (*new - old) * inverse_weight);
            }
            sums
        };
        let sums = operator.round_trip(
            side,
            &self.change,
            Block { is_rough: true, ..block },
            &increment,
            output,
        );
        let changes = [change, weight * squared_norm(output).sqrt()];
        self.is_stale = changes[1] < self.refresh * self.largest_changes[1];
        self.largest_changes = [0, 1].map(|at| self.largest_changes[at].max(changes[at]));
        add_scaled(&mut self.output, weight, output);
        output.copy_from_slice(&self.output);
        sums
    }
}
