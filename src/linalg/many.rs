//! Products of a stored matrix with many vectors at once, which share each read of it.
//!
//! A vector has a SIMD lane to itself, so its product does not depend on the others. The matrix is
//! read in place: with so few vectors, packing it as a general product does would double the time.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::kernel::{Lines, load, prefetch};
use super::simd_level;
use super::{Element, Stored, aligned_zeros, with_entries};

/// The number of vectors is rounded up to a multiple of this, which suits every instruction set.
const LANES: usize = 16;

/// Outputs that are summed together in registers.
const HEIGHT: usize = 6;

/// The outputs and the inputs in a tile, when those run along the lines and when they run across.
const TILES: [(usize, usize); 2] = [(16 * HEIGHT, 1024), (64 * HEIGHT, 64)];

/// The product of each vector with each line of `length` entries or, if `is_across`, the sum of
/// the lines that each vector weights.
pub(crate) fn multiply_many(
    entries: Stored<'_>,
    length: usize,
    is_across: bool,
    vectors: &[&[f64]],
) -> Vec<Vec<f64>> {
    let width = vectors.len().next_multiple_of(LANES);
    let (mut storage, start) = aligned_zeros(width * vectors[0].len());
    let inputs = &mut storage[start..];
    inputs.par_chunks_mut(width).with_min_len(512).enumerate().for_each(|(at, lanes)| {
        lanes.iter_mut().zip(vectors).for_each(|(lane, vector)| *lane = vector[at]);
    });
    let outputs = with_entries!(entries, |entries| interleaved(
        Lines { entries, length },
        is_across,
        inputs,
        width
    ));
    (0..vectors.len())
        .into_par_iter()
        .map(|lane| outputs[lane..].iter().step_by(width).copied().collect())
        .collect()
}

/// The same, where `width` consecutive numbers hold one entry of every vector.
fn interleaved<T: Element>(
    lines: Lines<'_, T>,
    is_across: bool,
    inputs: &[f64],
    width: usize,
) -> Vec<f64> {
    let (level, depth) = (simd_level(), inputs.len() / width);
    let mut outputs = vec![0.0; lines.entries.len() / depth * width];
    let (height, step) = TILES[usize::from(is_across)];
    let strides = if is_across { [1, lines.length] } else { [lines.length, 1] };
    outputs.par_chunks_mut(height * width).enumerate().for_each(|(band, outputs)| {
        for (tile, inputs) in inputs.chunks(step * width).enumerate() {
            for (group, outputs) in outputs.chunks_mut(HEIGHT * width).enumerate() {
                let start =
                    (band * height + group * HEIGHT) * strides[0] + tile * step * strides[1];
                // What this thread needs next: the next few lines, or the same places in the next tile.
                let ahead = if is_across { step * strides[1] } else { HEIGHT * strides[0] };
                let part = Part { entries: &lines.entries[start..], strides, ahead };
                dispatch!(level, simd => part.add(simd, inputs, outputs, width));
            }
        }
    });
    outputs
}

/// The entries for a few outputs, with the distances between outputs and between inputs.
#[derive(Clone, Copy)]
struct Part<'a, T> {
    entries: &'a [T],
    strides: [usize; 2],
    ahead: usize,
}

impl<T: Element> Part<'_, T> {
    #[inline(always)]
    fn add<S: Simd>(self, simd: S, inputs: &[f64], outputs: &mut [f64], width: usize) {
        let lanes = S::f64s::LEN;
        let mut first = 0;
        // Only AVX-512 has the registers for four vectors of lanes.
        while lanes == 8 && first + 4 * lanes <= width {
            self.add_lanes::<S, 4>(simd, inputs, outputs, width, first);
            first += 4 * lanes;
        }
        for first in (first..width).step_by(2 * lanes) {
            self.add_lanes::<S, 2>(simd, inputs, outputs, width, first);
        }
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    fn add_lanes<S: Simd, const V: usize>(
        self,
        simd: S,
        inputs: &[f64],
        outputs: &mut [f64],
        width: usize,
        first: usize,
    ) {
        let (lanes, last) = (S::f64s::LEN, outputs.len() / width - 1);
        // A short group repeats its last output.
        let starts: [usize; HEIGHT] =
            std::array::from_fn(|output| output.min(last) * self.strides[0]);
        assert!(
            starts[HEIGHT - 1] + (inputs.len() / width - 1) * self.strides[1] < self.entries.len()
        );
        let mut sums = [[S::f64s::splat(simd, 0.0); V]; HEIGHT];
        for (input, values) in inputs.chunks_exact(width).enumerate() {
            let (values, offset) = (&values[first..first + V * lanes], input * self.strides[1]);
            let mut vectors = [S::f64s::splat(simd, 0.0); V];
            for (part, vector) in vectors.iter_mut().enumerate() {
                *vector = load(simd, values, part * lanes);
            }
            let wanted = if self.strides[1] == 1 {
                (input % 8).min(HEIGHT - 1) * self.strides[0]
            } else {
                0
            };
            prefetch(self.entries.as_ptr().wrapping_add(self.ahead + offset + wanted));
            for (sums, start) in sums.iter_mut().zip(starts) {
                // SAFETY: no start or offset is above the last, and their sum has been checked.
                let entry = unsafe { *self.entries.get_unchecked(start + offset) };
                let entry = S::f64s::splat(simd, entry.into());
                for (sum, vector) in sums.iter_mut().zip(vectors) {
                    *sum = entry.mul_add(vector, *sum);
                }
            }
        }
        for (sums, output) in sums.into_iter().zip(outputs.chunks_mut(width)) {
            for (sum, place) in sums.into_iter().zip(output[first..].chunks_exact_mut(lanes)) {
                (sum + load(simd, place, 0)).store_slice(place);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::testing::{assert_close, gaussian};

    #[test]
    fn each_product_is_the_plain_one_whatever_its_company() {
        for (count, length) in [(1, 1), (7, 5), (100, 1030), (30, 800)] {
            let bytes: Vec<i8> =
                gaussian(count * length, 0).iter().map(|x| (9.0 * x) as i8).collect();
            for (is_across, inputs, outputs) in [(false, length, count), (true, count, length)] {
                let entry = |output: usize, input: usize| {
                    f64::from(
                        bytes[if is_across {
                            input * length + output
                        } else {
                            output * length + input
                        }],
                    )
                };
                let values = gaussian(37 * inputs, 1);
                let vectors: Vec<&[f64]> = values.chunks(inputs).collect();
                let all = multiply_many(Stored::Byte(&bytes), length, is_across, &vectors);
                for (vector, product) in vectors.iter().zip(&all) {
                    let plain = |output| {
                        (0..inputs).map(|input| entry(output, input) * vector[input]).sum()
                    };
                    assert_close(product, &(0..outputs).map(plain).collect::<Vec<f64>>(), 1e-13);
                }
                assert_eq!(
                    multiply_many(Stored::Byte(&bytes), length, is_across, &vectors[20..21]),
                    all[20..21]
                );
            }
        }
    }
}
