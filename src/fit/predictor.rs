//! What is kept of a fit, to predict for new rows.

use crate::channel::Channel;
use crate::error::{each_element, each_non_negative, finite, non_negative, same_length};
use crate::numeric::vector::{dot, product};
use crate::operator::{Operator, Side, products};
use crate::solver::Beliefs;
use crate::{Moments, Result};

/// Entries of the new rows that are copied at once.
const BATCH_ENTRIES: usize = 1 << 20;

/// A belief about the coefficients, in the units of the user's columns. It is plain data, to be saved.
///
/// A row `a` has the projection `a . coefficients + intercept`, whose variance is
/// `(a - centre)^T covariance (a - centre) + central_variance`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Predictor {
    /// The estimate of each coefficient.
    pub coefficients: Vec<f64>,
    /// The estimate of the intercept.
    pub intercept: f64,
    /// The row at which the projection is best known.
    pub centre: Vec<f64>,
    /// The variance of the projection there.
    pub central_variance: f64,
    /// The covariance of the coefficients.
    pub covariance: Covariance,
}

/// The covariance of some coefficients.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Covariance {
    /// A variance for each, as if they were independent.
    Diagonal(Vec<f64>),
    /// The whole matrix, row by row.
    Full(Vec<f64>),
}

impl Predictor {
    /// A predictor that is sure of its coefficients.
    pub fn certain(coefficients: Vec<f64>, intercept: f64) -> Self {
        let centre = vec![0.0; coefficients.len()];
        let covariance = Covariance::Diagonal(centre.clone());
        Self { coefficients, intercept, centre, central_variance: 0.0, covariance }
    }

    /// The belief about the projection on each of some new `rows`.
    pub fn project(&self, rows: &dyn Operator) -> Result<Beliefs> {
        let (shape, count) = (rows.shape(), self.check()?);
        same_length("columns in the new rows", shape.columns, count, "coefficients")?;
        let mut mean = products(rows, Side::Rows, &self.coefficients);
        mean.iter_mut().for_each(|mean| *mean += self.intercept);
        let mut variance = match &self.covariance {
            Covariance::Diagonal(variances) if variances.iter().all(|&own| own == 0.0) => {
                vec![0.0; shape.rows]
            }
            Covariance::Diagonal(variances) if rows.stored().is_none() => {
                self.spread_by_margins(rows, variances)
            }
            _ => self.spread_by_rows(rows),
        };
        variance
            .iter_mut()
            .for_each(|spread| *spread = (*spread + self.central_variance).max(1e-200));
        Ok(Beliefs { mean, variance })
    }

    /// The mean and variance of the observation that each of some new `rows` would give. For labels
    /// of -1 and +1, the probability of +1 is `(1 + mean) / 2`.
    pub fn predict(&self, rows: &dyn Operator, channel: &dyn Channel) -> Result<Vec<Moments>> {
        self.project(rows)?.predict(channel)
    }

    /// The number of coefficients, if every part is sound and agrees on it.
    fn check(&self) -> Result<usize> {
        let count = self.coefficients.len();
        finite("the intercept", self.intercept)?;
        non_negative("the central variance", self.central_variance)?;
        each_element("coefficient", &self.coefficients, |_| Ok(()))?;
        each_element("entry of the centre", &self.centre, |_| Ok(()))?;
        same_length("entries in the centre", self.centre.len(), count, "coefficients")?;
        match &self.covariance {
            Covariance::Diagonal(variances) => {
                same_length("variances", variances.len(), count, "coefficients")?;
                each_non_negative("variance", variances)?;
            }
            Covariance::Full(entries) => {
                same_length("covariances", entries.len(), count * count, "pairs of coefficients")?;
                each_element("covariance", entries, |_| Ok(()))?;
            }
        }
        Ok(count)
    }

    /// Expands the square, which leaves a sparse matrix sparse.
    fn spread_by_margins(&self, rows: &dyn Operator, variances: &[f64]) -> Vec<f64> {
        let deviations: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
        let Some([margin, _]) = rows.margins(Some([&vec![1.0; rows.shape().rows], &deviations]))
        else {
            return self.spread_by_rows(rows);
        };
        let weighted = product(variances, &self.centre);
        let (overlaps, constant) =
            (products(rows, Side::Rows, &weighted), dot(&weighted, &self.centre));
        margin
            .squares
            .iter()
            .zip(overlaps)
            .map(|(square, overlap)| square - 2.0 * overlap + constant)
            .collect()
    }

    fn spread_by_rows(&self, rows: &dyn Operator) -> Vec<f64> {
        let count = self.coefficients.len();
        let indices: Vec<usize> = (0..rows.shape().rows).collect();
        let mut spreads = Vec::with_capacity(indices.len());
        for batch in indices.chunks(BATCH_ENTRIES.div_ceil(count)) {
            let mut offsets = vec![0.0; batch.len() * count];
            rows.copy_lines(Side::Rows, batch, &mut offsets);
            offsets
                .iter_mut()
                .zip(self.centre.iter().cycle())
                .for_each(|(entry, centre)| *entry -= centre);
            let mut images = offsets.clone();
            match &self.covariance {
                Covariance::Diagonal(variances) => {
                    images
                        .iter_mut()
                        .zip(variances.iter().cycle())
                        .for_each(|(entry, own)| *entry *= own);
                }
                Covariance::Full(entries) => {
                    crate::linalg::product::multiply(
                        batch.len(),
                        count,
                        count,
                        &offsets,
                        entries,
                        &mut images,
                    );
                }
            }
            spreads.extend(
                offsets
                    .chunks(count)
                    .zip(images.chunks(count))
                    .map(|(offset, image)| dot(offset, image)),
            );
        }
        spreads
    }
}
