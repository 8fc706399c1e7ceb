//! Products with the contiguous lines of a matrix, written once for every instruction set.

use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdFloatElement, dispatch};

use super::Element;

/// Lines that are read together, sharing each load of the vector.
pub(crate) const GROUP: usize = 8;
const HALF_GROUP: usize = GROUP / 2;

/// Some consecutive lines of a matrix: its rows if it is row-major, or else its columns.
#[derive(Clone, Copy)]
pub(crate) struct Lines<'a, T> {
    pub entries: &'a [T],
    pub length: usize,
}

impl<'a, T> Lines<'a, T> {
    #[inline(always)]
    pub fn range(self, first: usize, count: usize) -> Self {
        Self { entries: &self.entries[first * self.length..][..count * self.length], ..self }
    }
}

/// `R` consecutive lines, read a vector's width at a time.
#[derive(Clone, Copy)]
pub(super) struct Group<'a, T, const R: usize> {
    lines: Lines<'a, T>,
    /// The place in each line from which positions count.
    start: usize,
}

impl<'a, T: Element, const R: usize> Group<'a, T, R> {
    #[inline(always)]
    pub fn new(lines: Lines<'a, T>, first: usize) -> Self {
        let group = lines.range(first, R);
        assert_eq!(Some(group.entries.len()), group.length.checked_mul(R));
        Self { lines: group, start: 0 }
    }

    #[inline(always)]
    fn skipping(self, start: usize) -> Self {
        Self { start, ..self }
    }

    /// Every line's entries from position `at`.
    #[inline(always)]
    pub fn load<S: Simd>(self, simd: S, at: usize) -> [S::f64s; R] {
        self.load_as::<S, f64>(simd, at)
    }

    /// The same, in any arithmetic. One check serves all the lines.
    #[inline(always)]
    #[allow(unsafe_code)]
    fn load_as<S: Simd, A: Arithmetic>(self, simd: S, at: usize) -> [A::Vector<S>; R] {
        let (Lines { entries, length }, width) = (self.lines, A::Vector::<S>::LEN);
        let at = self.start + at;
        assert!(length >= width && at <= length - width);
        let mut vectors = [A::Vector::splat(simd, A::from_f64(0.0)); R];
        for (line, vector) in vectors.iter_mut().enumerate() {
            let start = line * length + at;
            // SAFETY: there are `R` lines of `length` entries, and the range lies inside one.
            *vector = A::load(simd, unsafe { entries.get_unchecked(start..start + width) }, 0);
        }
        vectors
    }

    #[inline(always)]
    fn entry(self, line: usize, at: usize) -> f64 {
        self.lines.entries[line * self.lines.length + self.start + at].into()
    }
}

/// A type in which products can be formed.
pub(crate) trait Arithmetic: Element + SimdFloatElement {
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;

    #[inline(always)]
    fn load<S: Simd, T: Element>(simd: S, values: &[T], at: usize) -> Self::Vector<S> {
        let values = &values[at..at + Self::Vector::<S>::LEN];
        Self::Vector::from_fn(
            simd,
            #[inline(always)]
            |lane| Self::from_f64(values[lane].into()),
        )
    }
}

impl Arithmetic for f32 {
    type Vector<S: Simd> = S::f32s;
}

impl Arithmetic for f64 {
    type Vector<S: Simd> = S::f64s;
}

#[inline(always)]
pub(super) fn load<S: Simd, T: Element>(simd: S, values: &[T], at: usize) -> S::f64s {
    f64::load(simd, values, at)
}

/// Runs `$body` on the lines below `$count`, in groups of `$size` that start at `$first`.
macro_rules! in_groups {
    ($count:expr, |$first:ident, $size:ident| $body:expr) => {{
        let mut $first = 0;
        in_groups!(@each $count, $first, $size, $body, GROUP HALF_GROUP 1);
    }};
    (@each $count:expr, $first:ident, $size:ident, $body:expr, $($lines:tt)*) => {$(
        while $count - $first >= $lines {
            const $size: usize = $lines;
            $body;
            $first += $lines;
        }
    )*};
}

/// Writes the product of each line with `input`.
pub(crate) fn multiply<T: Element, A: Arithmetic>(
    level: Level,
    lines: Lines<'_, T>,
    input: &[A],
    products: &mut [f64],
) {
    multiply_part(level, lines, 0, &input[..lines.length], products);
}

/// The same, for the part of each line that begins at `start` and is as long as `input`.
pub(crate) fn multiply_part<T: Element, A: Arithmetic>(
    level: Level,
    lines: Lines<'_, T>,
    start: usize,
    input: &[A],
    products: &mut [f64],
) {
    dispatch!(level, simd => in_groups!(products.len(), |first, SIZE| {
        let group = Group::<T, SIZE>::new(lines, first).skipping(start);
        products[first..first + SIZE].copy_from_slice(&multiply_group(simd, group, input))
    }));
}

#[inline(always)]
fn multiply_group<S: Simd, T: Element, A: Arithmetic, const R: usize>(
    simd: S,
    group: Group<'_, T, R>,
    input: &[A],
) -> [f64; R] {
    let (mut at, width) = (0, A::Vector::<S>::LEN);
    let mut sums = [A::Vector::splat(simd, A::from_f64(0.0)); R];
    for input in input.chunks_exact(width) {
        let (input, entries) = (A::load(simd, input, 0), group.load_as::<S, A>(simd, at));
        for line in 0..R {
            sums[line] = entries[line].mul_add(input, sums[line]);
        }
        at += width;
    }
    let mut products: [f64; R] = [0.0; R];
    for line in 0..R {
        products[line] = sums[line].reduce_sum().into();
    }
    for (at, &input) in input.iter().enumerate().skip(at) {
        for (line, product) in products.iter_mut().enumerate() {
            *product += group.entry(line, at) * input.into();
        }
    }
    products
}

/// Adds each line, times its weight, to `output`, and meanwhile fetches the start of the
/// `upcoming` entries' lines from memory.
pub(crate) fn accumulate<T: Element, A: Arithmetic>(
    level: Level,
    lines: Lines<'_, T>,
    weights: &[f64],
    output: &mut [A],
    upcoming: &[T],
) {
    accumulate_part(level, lines, 0, weights, &mut output[..lines.length], upcoming);
}

/// The same, for the part of each line that begins at `start` and is as long as `output`.
pub(crate) fn accumulate_part<T: Element, A: Arithmetic>(
    level: Level,
    lines: Lines<'_, T>,
    start: usize,
    weights: &[f64],
    output: &mut [A],
    upcoming: &[T],
) {
    dispatch!(level, simd => in_groups!(weights.len(), |first, SIZE| {
        let mut factors = [A::from_f64(0.0); SIZE];
        for (factor, &weight) in factors.iter_mut().zip(&weights[first..first + SIZE]) {
            *factor = A::from_f64(weight);
        }
        let group = Group::<T, SIZE>::new(lines, first).skipping(start);
        let upcoming = upcoming.get(first * lines.length..).unwrap_or_default();
        accumulate_group(simd, group, factors, output, upcoming)
    }));
}

#[inline(always)]
fn accumulate_group<S: Simd, T: Element, A: Arithmetic, const R: usize>(
    simd: S,
    group: Group<'_, T, R>,
    weights: [A; R],
    output: &mut [A],
    upcoming: &[T],
) {
    let (length, width) = (output.len(), A::Vector::<S>::LEN);
    let steps = length / width;
    for (at, output) in output.iter_mut().enumerate().skip(steps * width) {
        for (line, &weight) in weights.iter().enumerate() {
            *output += A::from_f64(group.entry(line, at)) * weight;
        }
    }
    // Backwards, since the ends of lines that were just multiplied are in the nearest cache.
    for step in 0..steps {
        if !upcoming.is_empty() {
            // One cache line for each half of one that is written.
            let first = step * width * size_of::<A>() / 32;
            for request in [first, first + 1] {
                let offset = request % R * length + request / R * (64 / size_of::<T>());
                prefetch(upcoming.as_ptr().wrapping_add(offset));
            }
        }
        let at = (steps - 1 - step) * width;
        let (mut total, entries) = (A::load(simd, output, at), group.load_as::<S, A>(simd, at));
        for line in 0..R {
            total = entries[line].mul_add(A::Vector::splat(simd, weights[line]), total);
        }
        total.store_slice(&mut output[at..at + width]);
    }
}

#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn prefetch<T>(_address: *const T) {
    // SAFETY: a prefetch is a hint that never faults, and every x86-64 processor has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

/// The sums and sums of squares of some lines, or of the positions across them.
pub(crate) struct Totals<'a> {
    pub sums: &'a mut [f64],
    pub squares: &'a mut [f64],
}

/// Writes the totals `along` each line, and adds to those `across` the lines, after multiplying
/// each entry by the scales of its line and of its position.
pub(crate) fn measure<T: Element>(
    level: Level,
    lines: Lines<'_, T>,
    scales @ (line_scales, _): (&[f64], &[f64]),
    mut along: Totals<'_>,
    mut across: Totals<'_>,
) {
    dispatch!(level, simd => in_groups!(line_scales.len(), |first, SIZE| {
        measure_group::<_, T, SIZE>(simd, lines, first, scales, &mut along, &mut across)
    }));
}

#[inline(always)]
fn measure_group<S: Simd, T: Element, const R: usize>(
    simd: S,
    lines: Lines<'_, T>,
    first: usize,
    (line_scales, position_scales): (&[f64], &[f64]),
    along: &mut Totals<'_>,
    across: &mut Totals<'_>,
) {
    let (group, length, width) = (Group::<T, R>::new(lines, first), lines.length, S::f64s::LEN);
    let line_scales: [f64; R] = std::array::from_fn(|line| line_scales[first + line]);
    let [mut sums, mut squares] = [[S::f64s::splat(simd, 0.0); R]; 2];
    let whole = length / width * width;
    for at in (0..whole).step_by(width) {
        let (scale, entries) = (load(simd, position_scales, at), group.load(simd, at));
        let (mut sum, mut square) = (load(simd, across.sums, at), load(simd, across.squares, at));
        for line in 0..R {
            let entry = entries[line] * scale * line_scales[line];
            (sums[line], squares[line]) = (sums[line] + entry, entry.mul_add(entry, squares[line]));
            (sum, square) = (sum + entry, entry.mul_add(entry, square));
        }
        sum.store_slice(&mut across.sums[at..at + width]);
        square.store_slice(&mut across.squares[at..at + width]);
    }
    for line in 0..R {
        let (mut sum, mut square) = (sums[line].reduce_sum(), squares[line].reduce_sum());
        for (at, scale) in position_scales[..length].iter().enumerate().skip(whole) {
            let entry = group.entry(line, at) * scale * line_scales[line];
            (sum, square) = (sum + entry, square + entry * entry);
            across.sums[at] += entry;
            across.squares[at] += entry * entry;
        }
        (along.sums[first + line], along.squares[first + line]) = (sum, square);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::instructions::every_level;

    /// Small integers, for which every order of summation is exact.
    fn integers(count: usize, salt: usize) -> Vec<f64> {
        (0..count)
            .map(|index| ((index * index * 31 + index * 7 + salt) % 19) as f64 - 9.0)
            .collect()
    }

    fn check_against_plain_loops<T: Element>(
        level: Level,
        count: usize,
        length: usize,
        store: fn(f64) -> T,
    ) {
        let matrix = integers(count * length, 0);
        let entries: Vec<T> = matrix.iter().copied().map(store).collect();
        let lines = Lines { entries: &entries, length };
        let (input, weights) = (integers(length, 1), integers(count, 2));
        let along = |term: &dyn Fn(usize, usize) -> f64| -> Vec<f64> {
            (0..count).map(|line| (0..length).map(|at| term(line, at)).sum()).collect()
        };
        let across = |term: &dyn Fn(usize, usize) -> f64| -> Vec<f64> {
            (0..length).map(|at| (0..count).map(|line| term(line, at)).sum()).collect()
        };
        let entry = |line: usize, at: usize| matrix[line * length + at];

        let (mut products, mut output) = (vec![f64::NAN; count], vec![0.0; length]);
        multiply(level, lines, &input, &mut products);
        accumulate(level, lines, &weights, &mut output, &entries[entries.len() / 2..]);
        assert_eq!(products, along(&|line, at| entry(line, at) * input[at]));
        assert_eq!(output, across(&|line, at| entry(line, at) * weights[line]));

        let single: Vec<f32> = input.iter().map(|&entry| entry as f32).collect();
        let (mut rough_products, mut rough_output) = (vec![f64::NAN; count], vec![0.0_f32; length]);
        multiply(level, lines, &single, &mut rough_products);
        accumulate(level, lines, &weights, &mut rough_output, &[]);
        assert_eq!(
            (rough_products, rough_output.into_iter().map(f64::from).collect()),
            (products, output)
        );

        let [mut sums, mut squares] = [(); 2].map(|()| vec![f64::NAN; count]);
        let [mut cross_sums, mut cross_squares] = [(); 2].map(|()| vec![0.0; length]);
        let of_lines = Totals { sums: &mut sums, squares: &mut squares };
        measure(
            level,
            lines,
            (&weights, &input),
            of_lines,
            Totals { sums: &mut cross_sums, squares: &mut cross_squares },
        );
        let scaled = |line: usize, at: usize| entry(line, at) * weights[line] * input[at];
        let square = |line, at| scaled(line, at).powi(2);
        assert_eq!([sums, squares], [along(&scaled), along(&square)]);
        assert_eq!([cross_sums, cross_squares], [across(&scaled), across(&square)]);
    }

    #[test]
    fn every_instruction_set_agrees_with_plain_loops_at_every_size() {
        for level in every_level() {
            for count in 0..=3 * GROUP + 1 {
                for length in 0..=70 {
                    check_against_plain_loops(level, count, length, |entry| entry);
                    check_against_plain_loops(level, count, length, |entry| entry as f32);
                    check_against_plain_loops(level, count, length, |entry| entry as i8);
                }
            }
        }
    }
}
