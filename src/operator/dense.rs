use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use fearless_simd::Level;
use rayon::prelude::*;

use super::{Block, Element, Margin, Operator, Shape, Side, Stored, Sums, Update, two_passes};
use crate::error::same_length;
use crate::linalg::kernel::{self, GROUP, Lines, Totals};
use crate::numeric::vector::add_scaled;
use crate::{Error, Result};

/// Lines are fused in blocks of about this size, which fits in the first-level cache.
const BLOCK_BYTES: usize = 24 << 10;

/// A matrix above this size streams from memory, and is worth prefetching.
const CACHE_BYTES: usize = 96 << 20;

/// The least share of a matrix that is worth a thread.
const STRIPE_BYTES: usize = 256 << 10;

/// The squares of smaller entries can be summed without overflow.
const LARGEST_ENTRY: f64 = 1e140;

/// How the entries of a matrix are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Row after row, as in C, NumPy and ndarray.
    RowMajor,
    /// Column after column, as in Fortran, MATLAB and nalgebra.
    ColumnMajor,
}

/// A dense matrix of `f64` or `f32`, owned or borrowed.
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
    margins: [Margin; 2],
    /// Scratch vectors, kept between products so that an iteration allocates nothing.
    spares: Mutex<Vec<Vec<f64>>>,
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
        // Vector loads are faster when they do not straddle cache lines.
        const CACHE_LINE: usize = 64;
        let count = shape.non_empty()?.fitting::<T>()?;
        let mut storage = vec![T::from_f64(0.0); count + CACHE_LINE];
        let start = storage.as_ptr().align_offset(CACHE_LINE).min(CACHE_LINE);
        storage.truncate(start + count);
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
        let major = if order == Order::RowMajor { Side::Rows } else { Side::Columns };
        let mut matrix = Self {
            storage,
            start,
            shape,
            major,
            margins: Default::default(),
            spares: Mutex::default(),
        };
        matrix.margins = matrix.measure([&vec![1.0; shape.rows], &vec![1.0; shape.columns]]);
        matrix.check_entries()?;
        Ok(matrix)
    }

    /// The entries, in the matrix's own order.
    pub fn entries(&self) -> &[T] {
        &self.storage[self.start..]
    }

    /// How the entries are laid out.
    pub fn order(&self) -> Order {
        [Order::RowMajor, Order::ColumnMajor][self.major]
    }

    fn lines(&self) -> Lines<'_, T> {
        Lines { entries: self.entries(), length: self.shape.count(self.major.other()) }
    }

    fn check_entries(&self) -> Result<()> {
        let squares = self.margins[self.major].squares.iter().enumerate();
        for (line, _) in
            squares.filter(|(_, square)| !(0.0..LARGEST_ENTRY * LARGEST_ENTRY).contains(*square))
        {
            for (at, &entry) in self.lines().range(line, 1).entries.iter().enumerate() {
                let value: f64 = entry.into();
                if value.is_nan() || value.abs() >= LARGEST_ENTRY {
                    let (row, column) = [(line, at), (at, line)][self.major];
                    return Err(Error::MatrixEntry { row, column, value });
                }
            }
        }
        Ok(())
    }

    /// Shares the lines among threads. Each runs `job` with sums of its own, of which `output`
    /// gets the total.
    fn in_stripes(&self, block: Block<'_>, output: &mut [f64], job: Job<'_>) -> Sums {
        assert_eq!(
            block.work.len(),
            self.shape.count(self.major),
            "a vector does not match the matrix"
        );
        let worthwhile = (size_of_val(self.entries()) / STRIPE_BYTES).min(block.work.len() / GROUP);
        if worthwhile < 2 {
            return run_stripes(1, block, output, &mut [], job);
        }
        let stripes = worthwhile.min(rayon::current_num_threads());
        self.with_spare((stripes - 1) * output.len(), |spare| {
            run_stripes(stripes, block, output, spare, job)
        })
    }

    /// Lends out a scratch vector. No lock is held meanwhile, as other products may be running.
    fn with_spare(&self, length: usize, job: impl FnOnce(&mut [f64]) -> Sums) -> Sums {
        let spares = || self.spares.lock().unwrap_or_else(PoisonError::into_inner);
        let mut spare = spares().pop().unwrap_or_default();
        spare.resize(spare.len().max(length), 0.0);
        let sums = job(&mut spare[..length]);
        spares().push(spare);
        sums
    }

    fn measure(&self, scales: [&[f64]; 2]) -> [Margin; 2] {
        let (lines, count) = (self.lines(), self.shape.count(self.major));
        let mut along = Margin { sums: vec![0.0; count], squares: vec![0.0; count] };
        let mut across = vec![0.0; 2 * lines.length];
        let mut block = Block::new(&mut along.sums);
        block.state[0] = &mut along.squares;
        self.in_stripes(block, &mut across, &|block, across| {
            let scales = (&scales[self.major][block.range()], scales[self.major.other()]);
            let stripe = lines.range(block.first, block.work.len());
            let (sums, squares) = across.split_at_mut(lines.length);
            let along = Totals { sums: block.work, squares: block.state[0] };
            kernel::measure(Level::new(), stripe, scales, along, Totals { sums, squares });
            Sums::default()
        });
        let across = Margin { squares: across.split_off(lines.length), sums: across };
        if self.major == Side::Rows { [along, across] } else { [across, along] }
    }
}

type Job<'a> = &'a (dyn Fn(Block<'_>, &mut [f64]) -> Sums + Sync);

fn run_stripes(
    stripes: usize,
    mut block: Block<'_>,
    output: &mut [f64],
    spare: &mut [f64],
    job: Job<'_>,
) -> Sums {
    if stripes == 1 {
        output.fill(0.0);
        return job(block, output);
    }
    let (in_front, length) = (stripes / 2, output.len());
    let front = block.split_off_front(block.work.len() * in_front / stripes / GROUP * GROUP);
    let (front_spare, rest) = spare.split_at_mut((in_front - 1) * length);
    let (back_output, back_spare) = rest.split_at_mut(length);
    let (front, back) = rayon::join(
        || run_stripes(in_front, front, output, front_spare, job),
        || run_stripes(stripes - in_front, block, back_output, back_spare, job),
    );
    add_scaled(output, 1.0, back_output);
    front + back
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
        assert_eq!(
            Side::BOTH.map(|side| self.shape.count(side)),
            [[out.len(), input.len()], [input.len(), out.len()]][side],
            "the vectors do not match the matrix"
        );
        let (level, lines) = (Level::new(), self.lines());
        if side == self.major {
            self.in_stripes(Block::new(out), &mut [], &|block, _| {
                let stripe = lines.range(block.first, block.work.len());
                kernel::multiply(level, stripe, input, block.work);
                Sums::default()
            });
        } else {
            self.with_spare(input.len(), |weights| {
                weights.copy_from_slice(input);
                self.in_stripes(Block::new(weights), out, &|block, output| {
                    let stripe = lines.range(block.first, block.work.len());
                    kernel::accumulate(level, stripe, block.work, output, &[]);
                    Sums::default()
                })
            });
        }
    }

    fn fused_side(&self) -> Option<Side> {
        Some(self.major)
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
            return two_passes(self, side, input, block, update, output);
        }
        let (level, lines) = (Level::new(), self.lines());
        let is_streamed = size_of_val(lines.entries) > CACHE_BYTES;
        let group = if is_streamed { 32 / size_of::<T>() } else { GROUP };
        let block_lines =
            (BLOCK_BYTES / (lines.length * size_of::<T>() * group)).clamp(1, 256 / group) * group;
        self.in_stripes(block, output, &|mut stripe, output| {
            let mut take_block = || {
                let count = block_lines.min(stripe.work.len());
                if stripe.backwards {
                    stripe.split_off_back(count)
                } else {
                    stripe.split_off_front(count)
                }
            };
            let (mut block, mut sums) = (take_block(), Sums::default());
            while !block.work.is_empty() {
                let next = take_block();
                let upcoming =
                    lines.range(next.first, if is_streamed { next.work.len() } else { 0 });
                let current = lines.range(block.first, block.work.len());
                kernel::multiply(level, current, input, block.work);
                sums = sums + update(block.reborrow());
                kernel::accumulate(level, current, block.work, output, upcoming.entries);
                block = next;
            }
            sums
        })
    }

    fn stored(&self) -> Option<(Stored<'_>, Order)> {
        Some((T::stored(self.entries()), self.order()))
    }

    fn margins(&self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
        Some(scales.map_or_else(|| self.margins.clone(), |scales| self.measure(scales)))
    }
}
