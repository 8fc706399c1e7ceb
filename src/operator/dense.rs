use std::borrow::Cow;

use rayon::prelude::*;

use super::spares::Spares;
use super::stripes::{STRIPE_BYTES, Stripes};
use super::{
    Block, Element, Margin, Operator, Order, Shape, Side, Stored, Sums, Update, two_passes,
};
use crate::Result;
use crate::error::{LARGEST_ENTRY, matrix_entry, same_length};
use crate::linalg::kernel::{self, Arithmetic, GROUP, Lines};
use crate::linalg::{aligned_zeros, simd_level};
use crate::numeric::vector::add_scaled;

/// Lines are fused in blocks of about this size, which fits in the first-level cache.
const BLOCK_BYTES: usize = 24 << 10;

/// A matrix above this size streams from memory, and is worth prefetching.
const CACHE_BYTES: usize = 96 << 20;

/// Lines longer than this leave the cache between their two uses. If there are few, a tile across
/// them all is fused instead.
const LONG_LINE_BYTES: usize = 1 << 20;
const FEW_LINES: usize = 512;
const TILE_BYTES: usize = 512 << 10;

/// A dense matrix of `f64`, `f32` or `i8`, owned or borrowed.
///
/// Its products use the best instruction set that the processor has, and the threads of the
/// current rayon pool if it is large. They are the same on every run with that many threads.
///
/// ```
/// use onsager::operator::{Dense, Operator, Order, Shape};
///
/// let entries = [1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0];
/// let matrix = Dense::new(&entries[..], Shape::new(2, 3), Order::RowMajor)?;
/// let mut product = [0.0; 2];
/// matrix.apply(&[1.0, 0.0, 1.0], &mut product);
/// assert_eq!(product, [4.0, 10.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Debug)]
pub struct Dense<'a, T: Element = f64> {
    storage: Cow<'a, [T]>,
    /// Where the entries start in `storage`.
    start: usize,
    shape: Shape,
    /// The side whose lines are contiguous.
    major: Side,
    margins: Option<[Margin; 2]>,
    common_singular_value: Option<f64>,
    stripes: Stripes,
    /// Those of the other side, if it is the one to fuse.
    crossing: Option<Stripes>,
    /// Scratch for round trips in single precision.
    singles: Spares<f32>,
}

impl<'a, T: Element> Dense<'a, T> {
    /// Wraps a slice or a vector, without a copy. It reads the entries once, to check them and to
    /// measure the rows and columns.
    pub fn new(entries: impl Into<Cow<'a, [T]>>, shape: Shape, order: Order) -> Result<Self> {
        let (entries, Shape { rows, columns }) = (entries.into(), shape.non_empty()?);
        same_length(
            "entries",
            entries.len(),
            rows.saturating_mul(columns),
            "places in a matrix of that shape",
        )?;
        Self::from_storage(entries, 0, shape, order)
    }

    /// The row-major matrix whose rows `fill(index, row)` writes, in parallel.
    pub fn from_rows(shape: Shape, fill: impl Fn(usize, &mut [T]) + Sync) -> Result<Self> {
        let (mut storage, start) = aligned_zeros(shape.non_empty()?.fitting::<T>()?);
        let rows = storage[start..].par_chunks_mut(shape.columns).enumerate();
        rows.with_min_len(STRIPE_BYTES.div_ceil(size_of::<T>() * shape.columns))
            .for_each(|(index, row)| fill(index, row));
        Self::from_storage(storage.into(), start, shape, Order::RowMajor)
    }

    fn from_storage(
        storage: Cow<'a, [T]>,
        start: usize,
        shape: Shape,
        order: Order,
    ) -> Result<Self> {
        let matrix = Self::wrap(storage, start, shape, order);
        let margins = matrix.measure([&vec![1.0; shape.rows], &vec![1.0; shape.columns]]);
        matrix.check_entries(&margins[matrix.major])?;
        Ok(Self { margins: Some(margins), ..matrix })
    }

    /// Wraps entries that are known to be sound, without reading them.
    pub(crate) fn unmeasured(entries: impl Into<Cow<'a, [T]>>, shape: Shape, order: Order) -> Self {
        Self::wrap(entries.into(), 0, shape, order)
    }

    fn wrap(storage: Cow<'a, [T]>, start: usize, shape: Shape, order: Order) -> Self {
        let major = order.major();
        let (count, length) = (shape.count(major), shape.count(major.other()));
        let bytes = size_of_val(&storage[start..]);
        let is_crossed = length * size_of::<T>() > LONG_LINE_BYTES && count <= FEW_LINES;
        Self {
            storage,
            start,
            shape,
            major,
            margins: None,
            common_singular_value: None,
            stripes: Stripes::new(count, bytes),
            crossing: is_crossed.then(|| Stripes::new(length, bytes)),
            singles: Spares::default(),
        }
    }

    /// Records what the maker of the entries knows of their singular values.
    pub(crate) fn with_common_singular_value(self, common_singular_value: Option<f64>) -> Self {
        Self { common_singular_value, ..self }
    }

    /// The entries, in the matrix's own order.
    pub fn entries(&self) -> &[T] {
        &self.storage[self.start..]
    }

    /// How the entries are laid out.
    pub fn order(&self) -> Order {
        Order::from_major(self.major)
    }

    fn lines(&self) -> Lines<'_, T> {
        Lines { entries: self.entries(), length: self.shape.count(self.major.other()) }
    }

    fn check_entries(&self, margin: &Margin) -> Result<()> {
        let squares = margin.squares.iter().enumerate();
        for (line, _) in
            squares.filter(|(_, square)| !(0.0..LARGEST_ENTRY * LARGEST_ENTRY).contains(*square))
        {
            for (at, &entry) in self.lines().range(line, 1).entries.iter().enumerate() {
                let (row, column) = [(line, at), (at, line)][self.major];
                matrix_entry(row, column, entry.into())?;
            }
        }
        Ok(())
    }

    fn measure(&self, scales: [&[f64]; 2]) -> [Margin; 2] {
        let lines = self.lines();
        let [along, across] = self.stripes.measure(lines.length, |first, along, across| {
            let count = along.sums.len();
            let scales = (&scales[self.major][first..][..count], scales[self.major.other()]);
            kernel::measure(simd_level(), lines.range(first, count), scales, along, across);
        });
        if self.major == Side::Rows { [along, across] } else { [across, along] }
    }

    /// A round trip over one stripe, in single precision.
    fn fuse_roughly(
        &self,
        input: &[f64],
        stripe: Block<'_>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums {
        self.singles.lend(2 * input.len(), |spare| {
            let (rough_input, total) = spare.split_at_mut(input.len());
            rough_input.iter_mut().zip(input).for_each(|(rough, &exact)| *rough = exact as f32);
            total.fill(0.0);
            let sums = fuse(self.lines(), rough_input, stripe, update, total);
            output.iter_mut().zip(total).for_each(|(output, total)| *output = f64::from(*total));
            sums
        })
    }
}

/// A round trip over one stripe, a block of lines at a time, in the arithmetic of `input`.
fn fuse<T: Element, A: Arithmetic>(
    lines: Lines<'_, T>,
    input: &[A],
    mut stripe: Block<'_>,
    update: Update<'_>,
    output: &mut [A],
) -> Sums {
    let (level, is_streamed) = (simd_level(), size_of_val(lines.entries) > CACHE_BYTES);
    let group = if is_streamed { GROUP.min(32 / size_of::<T>()) } else { GROUP };
    let block_lines =
        (BLOCK_BYTES / (lines.length * size_of::<T>() * group)).clamp(1, 256 / group) * group;
    let (mut block, mut sums) = (stripe.split_off_next(block_lines), Sums::default());
    while !block.work.is_empty() {
        let next = stripe.split_off_next(block_lines);
        let upcoming = lines.range(next.first, if is_streamed { next.work.len() } else { 0 });
        let current = lines.range(block.first, block.work.len());
        kernel::multiply(level, current, input, block.work);
        sums = sums + update(block.reborrow());
        kernel::accumulate(level, current, block.work, output, upcoming.entries);
        block = next;
    }
    sums
}

/// A round trip over a stripe of the positions across the lines, a tile at a time.
fn fuse_across<T: Element>(
    lines: Lines<'_, T>,
    input: &[f64],
    mut stripe: Block<'_>,
    update: Update<'_>,
    output: &mut [f64],
) -> Sums {
    let (level, mut sums) = (simd_level(), Sums::default());
    let width = (TILE_BYTES / (input.len() * size_of::<T>())).next_multiple_of(64).min(2048);
    let products = &mut [0.0; FEW_LINES][..input.len()];
    while !stripe.work.is_empty() {
        let mut tile = stripe.split_off_next(width);
        tile.work.fill(0.0);
        kernel::accumulate_part(level, lines, tile.first, input, tile.work, &[]);
        sums = sums + update(tile.reborrow());
        kernel::multiply_part(level, lines, tile.first, tile.work, products);
        add_scaled(output, 1.0, products);
    }
    sums
}

impl<T: Element> Operator for Dense<'_, T> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.multiply(Side::Rows, x, out);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.multiply(Side::Columns, s, out);
    }

    fn multiply(&self, side: Side, input: &[f64], out: &mut [f64]) {
        self.shape.assert_matches(side, input, out);
        let (level, lines) = (simd_level(), self.lines());
        if side == self.major {
            self.stripes.multiply(out, |first, products| {
                kernel::multiply(level, lines.range(first, products.len()), input, products);
            });
        } else {
            self.stripes.accumulate(input, out, |first, weights, total| {
                kernel::accumulate(level, lines.range(first, weights.len()), weights, total, &[]);
            });
        }
    }

    fn fused_side(&self) -> Option<Side> {
        Some(if self.crossing.is_some() { self.major.other() } else { self.major })
    }

    fn round_trip(
        &self,
        side: Side,
        input: &[f64],
        block: Block<'_>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums {
        if side != self.major {
            let Some(stripes) = &self.crossing else {
                return two_passes(self, side, input, block, update, output);
            };
            return stripes.run(block, output, &|stripe, output| {
                fuse_across(self.lines(), input, stripe, update, output)
            });
        }
        let is_rough = block.is_rough && size_of::<T>() <= size_of::<f32>();
        self.stripes.run(block, output, &|stripe, output| {
            if is_rough {
                self.fuse_roughly(input, stripe, update, output)
            } else {
                fuse(self.lines(), input, stripe, update, output)
            }
        })
    }

    fn common_singular_value(&self) -> Option<f64> {
        self.common_singular_value
    }

    fn stored(&self) -> Option<(Stored<'_>, Order)> {
        Some((T::stored(self.entries()), self.order()))
    }

    fn margins(&self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
        scales.map_or_else(|| self.margins.clone(), |scales| Some(self.measure(scales)))
    }
}
