//! State evolution on a spatially coupled matrix, where each block has an error of its own.

use super::check_alpha;
use super::coupling::Coupling;
use super::errors::{Alignment, Errors};
use super::input::Look;
use super::scalar::Scalar;
use crate::channel::Channel;
use crate::debug::debug_fields;
use crate::ensemble::Coupled;
use crate::numeric::vector::sum_over;
use crate::prior::Prior;
use crate::{Error, Model, Result};

/// A block whose input changes by less than this share is at rest.
const AT_REST: f64 = 1e-10;

/// The search for a fixed point gives up after so many updates of a block.
const MOST_UPDATES: usize = 200_000;

/// The theory of GAMP on [`Coupled`] matrices, for a student who knows the teacher's model.
///
/// ```
/// use onsager::theory::{Bayes, SpatialCoupling};
/// use onsager::{Model, channel::Gaussian, ensemble::Coupled, prior::GaussBernoulli};
///
/// let model = Model::new(GaussBernoulli::new(0.4)?, Gaussian::NOISELESS);
/// let chain = SpatialCoupling::new(model.clone(), Coupled::new(8, 2, 0.05, 1.5)?)?;
/// assert!(chain.at(0.56)?.mse == 0.0 && Bayes::new(model)?.algorithm_mse(0.56)? > 0.05);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone)]
pub struct SpatialCoupling<'a> {
    scalar: Scalar<'a>,
    ensemble: Coupled,
}

debug_fields!(SpatialCoupling<'_> { ensemble });

/// What each block was last told, and what it made of that.
struct Blocks {
    /// The variance of the rows' messages, and the Fisher information that a row adds.
    rows: Vec<(f64, f64)>,
    /// The precision with which the columns are seen.
    columns: Vec<(f64, Look)>,
}

impl Blocks {
    fn mse(&self) -> f64 {
        sum_over(self.columns.len(), |at| self.columns[at].1.mmse) / self.columns.len() as f64
    }
}

impl<'a> SpatialCoupling<'a> {
    /// The theory of this model, on that ensemble.
    pub fn new(
        model: Model<impl Prior + 'a, impl Channel + 'a>,
        ensemble: Coupled,
    ) -> Result<Self> {
        Ok(Self { scalar: Scalar::new(&model.shared(), Coupling::Independent)?, ensemble })
    }

    /// The errors that GAMP reaches with `alpha` observations for each unknown, over all the blocks.
    pub fn at(&self, alpha: f64) -> Result<Errors> {
        let (alpha, mut blocks, mut updates) = (check_alpha(alpha)?, self.start(), 0);
        while let moved @ 1.. = self.advance(&mut blocks, alpha)? {
            updates += moved;
            if updates > MOST_UPDATES {
                return Err(Error::Unsolved {
                    what: "the end of the coupled state evolution",
                    last: blocks.mse(),
                });
            }
        }
        let (mse, output) = (blocks.mse(), &self.scalar.output);
        let angle = (mse / self.scalar.power()).min(1.0).sqrt().asin();
        let mut total = Errors { mse, angle, test_mse: 0.0, classification_error: None };
        for block in 0..self.ensemble.blocks() {
            let ([overlap, variance], share) =
                (self.told(&blocks, block), self.ensemble.row_share(block));
            let own =
                Errors::new(mse, angle, output, output, Alignment::matched(overlap, variance))?;
            total.test_mse += share * own.test_mse;
            let so_far = total.classification_error.unwrap_or(0.0);
            total.classification_error = own.classification_error.map(|own| so_far + share * own);
        }
        Ok(total)
    }

    /// The mean squared error after each iteration, without end.
    pub fn evolution(&self, alpha: f64) -> Result<impl Iterator<Item = Result<f64>>> {
        let (alpha, mut blocks) = (check_alpha(alpha)?, self.start());
        Ok(std::iter::repeat_with(move || self.advance(&mut blocks, alpha).map(|_| blocks.mse())))
    }

    fn start(&self) -> Blocks {
        let (count, look) = (self.ensemble.blocks(), self.scalar.first_look());
        Blocks { rows: vec![(f64::NAN, 0.0); count], columns: vec![(f64::NAN, look); count] }
    }

    /// The mean square and the variance of the messages to a block of rows.
    fn told(&self, blocks: &Blocks, block: usize) -> [f64; 2] {
        self.ensemble.weights(block).fold([0.0; 2], |[overlap, variance], (other, weight)| {
            let look = blocks.columns[other].1;
            [overlap + weight * look.overlap, variance + weight * look.mmse]
        })
    }

    /// Makes one iteration, and counts the blocks of columns that were not at rest.
    fn advance(&self, blocks: &mut Blocks, alpha: f64) -> Result<usize> {
        let is_at_rest = |old: f64, new: f64| old == new || (new / old - 1.0).abs() < AT_REST;
        let count = self.ensemble.blocks();
        let mut precisions = vec![0.0; count];
        for block in 0..count {
            let [overlap, variance] = self.told(blocks, block);
            if !is_at_rest(blocks.rows[block].0, variance) {
                blocks.rows[block] = (variance, self.scalar.output.gain(overlap, variance)?.fisher);
            }
            let supply =
                alpha * count as f64 * self.ensemble.row_share(block) * blocks.rows[block].1;
            self.ensemble
                .weights(block)
                .for_each(|(other, weight)| precisions[other] += weight * supply);
        }
        let mut moved = 0;
        for (column, precision) in blocks.columns.iter_mut().zip(precisions) {
            let precision = self.scalar.resolved(precision);
            if !is_at_rest(column.0, precision) {
                (*column, moved) = ((precision, self.scalar.input.look(precision)?), moved + 1);
            }
        }
        Ok(moved)
    }
}
