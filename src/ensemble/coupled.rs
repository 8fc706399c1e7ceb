use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Ensemble;
use crate::Result;
use crate::error::{at_least_one, non_negative, positive, require};
use crate::operator::{Dense, Operator, Shape};
use crate::random::stream;

/// The theory's work grows faster than the number of blocks.
const MOST_BLOCKS: usize = 200;

/// Spatially coupled Gaussian matrices (Krzakala, Mezard, Sausset, Sun and Zdeborova, 2012), on
/// which message passing can succeed below its usual threshold.
///
/// Rows and columns come in as many blocks. A block of rows sees its own columns, those of some
/// blocks behind it, and the next block faintly. The first block has more rows, so it is solved
/// first, and the solution spreads from there. Each row has a mean squared norm of 1.
///
/// ```
/// use onsager::ensemble::{Coupled, Ensemble};
/// use onsager::operator::Shape;
///
/// // The first column is seen by its own block of rows, and the two after it.
/// let (mut unit, mut column) = ([0.0; 8], [0.0; 8]);
/// unit[0] = 1.0;
/// Coupled::new(8, 2, 0.05, 1.0)?.draw(Shape::new(8, 8), 0)?.apply(&unit, &mut column);
/// assert!(column[2] != 0.0 && column[3..] == [0.0; 5]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "banded", alias = "seeded")]
pub struct Coupled {
    blocks: usize,
    behind: usize,
    ahead: f64,
    first: f64,
}

impl Coupled {
    /// A chain of `blocks`, each of which sees so many `behind` it, and the next with the relative
    /// variance `ahead`. The `first` has that many times the rows of any other.
    pub fn new(blocks: usize, behind: usize, ahead: f64, first: f64) -> Result<Self> {
        at_least_one("the number of blocks", blocks)?;
        require("the number of blocks", blocks as f64, blocks <= MOST_BLOCKS, "at most 200")?;
        let ahead = non_negative("the variance ahead", ahead)?;
        Ok(Self { blocks, behind, ahead, first: positive("the first block's share", first)? })
    }

    pub(crate) fn blocks(&self) -> usize {
        self.blocks
    }

    /// The share of all the rows that a block has.
    pub(crate) fn row_share(&self, block: usize) -> f64 {
        (if block == 0 { self.first } else { 1.0 }) / (self.first + (self.blocks - 1) as f64)
    }

    /// The blocks of columns that a block of rows sees, each with its share of a row's squared norm.
    pub(crate) fn weights(&self, block: usize) -> impl Iterator<Item = (usize, f64)> + use<> {
        let (ahead, seen) = (
            self.ahead,
            block.saturating_sub(self.behind)
                ..self.blocks.min(block + 1 + usize::from(self.ahead > 0.0)),
        );
        let weight = move |other: usize| if other > block { ahead } else { 1.0 };
        let total: f64 = seen.clone().map(weight).sum();
        seen.map(move |other| (other, weight(other) / total))
    }

    fn columns(&self, block: usize, count: usize) -> Range<usize> {
        block * count / self.blocks..(block + 1) * count / self.blocks
    }
}

impl Ensemble for Coupled {
    fn coupling(&self) -> Option<Coupled> {
        Some(*self)
    }

    fn draw(&self, shape: Shape, seed: u64) -> Result<Box<dyn Operator>> {
        let Shape { rows, columns } = shape.non_empty()?;
        let fits = self.blocks <= rows.min(columns);
        require(
            "the number of blocks",
            self.blocks as f64,
            fits,
            "at most that of the rows, and of the columns",
        )?;
        Ok(Box::new(Dense::<f64>::from_rows(shape, |index, row| {
            let place = (index as f64 + 0.5) / rows as f64;
            let after_first = (place - self.row_share(0)) / self.row_share(1);
            let block = ((after_first + 1.0).max(0.0) as usize).min(self.blocks - 1);
            let mut rng = stream(seed, index as u64);
            row.fill(0.0);
            for (other, weight) in self.weights(block) {
                let entries = &mut row[self.columns(other, columns)];
                let size = (weight / entries.len() as f64).sqrt();
                entries.fill_with(|| size * rng.sample::<f64, _>(StandardNormal));
            }
        })?))
    }
}
