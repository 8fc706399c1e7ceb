//! How a stored matrix shares its lines among threads.

use super::spares::Spares;
use super::{Block, Margin, Sums};
use crate::linalg::kernel::{GROUP, Totals};
use crate::numeric::vector::add_scaled;

/// The least share of a matrix that is worth a thread.
pub(super) const STRIPE_BYTES: usize = 256 << 10;

type Job<'a> = &'a (dyn Fn(Block<'_>, &mut [f64]) -> Sums + Sync);

/// Runs jobs on stripes of consecutive lines, and adds their results in a fixed order.
#[derive(Debug)]
pub(super) struct Stripes {
    lines: usize,
    bytes: usize,
    spares: Spares,
}

impl Stripes {
    /// For a matrix with this many lines, which take up this many bytes in all.
    pub fn new(lines: usize, bytes: usize) -> Self {
        Self { lines, bytes, spares: Spares::default() }
    }

    /// Each thread runs `job` with sums of its own, of which `output` gets the total.
    pub fn run(&self, block: Block<'_>, output: &mut [f64], job: Job<'_>) -> Sums {
        assert_eq!(block.work.len(), self.lines, "a vector does not match the matrix");
        // A stripe must also outweigh the sums that it adds.
        let least_bytes = STRIPE_BYTES.max(size_of_val(output));
        let worthwhile = (self.bytes / least_bytes).min(self.lines / GROUP);
        if worthwhile < 2 {
            return run_stripes(1, block, output, &mut [], job);
        }
        let stripes = worthwhile.min(rayon::current_num_threads());
        self.spares.lend((stripes - 1) * output.len(), |spare| {
            run_stripes(stripes, block, output, spare, job)
        })
    }

    /// A number for each line, which `job(first, products)` writes for a stripe.
    pub fn multiply(&self, out: &mut [f64], job: impl Fn(usize, &mut [f64]) + Sync) {
        self.run(Block::new(out), &mut [], &|block, _| {
            job(block.first, block.work);
            Sums::default()
        });
    }

    /// The weighted sum of the lines, to which `job(first, weights, total)` adds a stripe.
    pub fn accumulate(
        &self,
        weights: &[f64],
        out: &mut [f64],
        job: impl Fn(usize, &[f64], &mut [f64]) + Sync,
    ) {
        self.spares.lend(weights.len(), |copy| {
            copy.copy_from_slice(weights);
            self.run(Block::new(copy), out, &|block, total| {
                job(block.first, block.work, total);
                Sums::default()
            })
        });
    }

    /// The margins along and across lines of this `length`, from `job(first, along, across)`.
    pub fn measure(
        &self,
        length: usize,
        job: impl Fn(usize, Totals<'_>, Totals<'_>) + Sync,
    ) -> [Margin; 2] {
        let mut along = Margin { sums: vec![0.0; self.lines], squares: vec![0.0; self.lines] };
        let mut across = vec![0.0; 2 * length];
        let mut block = Block::new(&mut along.sums);
        block.state[0] = &mut along.squares;
        self.run(block, &mut across, &|block, across| {
            let (sums, squares) = across.split_at_mut(length);
            let along = Totals { sums: block.work, squares: block.state[0] };
            job(block.first, along, Totals { sums, squares });
            Sums::default()
        });
        [along, Margin { squares: across.split_off(length), sums: across }]
    }
}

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
