//! Fits that a few wild values would spoil.
//!
//! Rows with a wild residual, and then rows with a wild cell, are left out on trial. They stay out
//! if the other rows are then predicted better, or if they are plainly errors.

mod association;
mod detection;

use self::detection::Suspects;
use super::subset::{all_but, rows_of};
use super::{Fit, LearnedChannel};
use crate::Result;
use crate::numeric::vector::{mean, pick, squared_norm};
use crate::operator::Operator;
use crate::solver::Beliefs;

/// Wilder residuals can hide others, so they are sought this many times.
const ROUNDS: usize = 3;

/// The most refits in a round, after the first.
const REFITS: usize = 3;

/// The gain in predictions that wins a trial, in standard errors.
const CLEAR_GAIN: f64 = 1.0;

/// Cells are wild only if they move their coefficient by this many of its standard errors.
const CLEAR_MOVE: f64 = 2.5;

/// An entry of the matrix that lies far from the rest of its column, and that the other rows contradict.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WildCell {
    /// Its row, counted from zero.
    pub row: usize,
    /// Its column.
    pub column: usize,
    /// That column's coefficient in a fit to the rows with no wild cell.
    pub coefficient_without: f64,
}

/// The squared changes that leaving out the wild cells would make, if they were kept.
#[derive(Clone, Default)]
pub(super) struct Doubts {
    pub coefficients: Vec<f64>,
    pub intercept: f64,
}

/// Fits a table, unless that fails or does not converge.
type Refit<'r, 'a> = &'r mut dyn FnMut(&dyn Operator, &[f64]) -> Option<Fit<'a>>;

struct Trials<'r, 'a> {
    matrix: &'r dyn Operator,
    observations: &'r [f64],
    refit: Refit<'r, 'a>,
}

/// The best of `fit`, which is to every row, and of those that leave wild rows out.
pub(super) fn resist<'r, 'a>(
    mut fit: Fit<'a>,
    matrix: &'r dyn Operator,
    observations: &'r [f64],
    refit: Refit<'r, 'a>,
) -> Result<Fit<'a>> {
    let mut trials = Trials { matrix, observations, refit };
    for _ in 0..ROUNDS {
        let Some(better) = trials.without_wild_residuals(&fit)? else { break };
        fit = better;
    }
    trials.allow_for_wild_cells(fit)
}

impl<'a> Trials<'_, 'a> {
    fn kept(&self, fit: &Fit<'_>) -> Vec<usize> {
        all_but(&fit.wild_rows, self.observations.len())
    }

    /// The fit that leaves out these `rows` too.
    fn without(&mut self, fit: &Fit<'_>, rows: &[usize]) -> Option<Fit<'a>> {
        let kept = all_but(&[&fit.wild_rows, rows].concat(), self.observations.len());
        let trial = (self.refit)(&*rows_of(self.matrix, &kept), &pick(self.observations, &kept))?;
        // What is left of a target may pass for labels.
        (is_regression(&trial) == is_regression(fit))
            .then(|| Fit { wild_rows: all_but(&kept, self.observations.len()), ..trial })
    }

    /// What the other rows of a `fit` say of each of these `rows`.
    fn beliefs(&self, fit: &Fit<'_>, rows: &[usize]) -> Result<Beliefs> {
        let kept = fit.scaling.restore(&fit.solution.projections);
        let Beliefs { mean, variance } = fit.for_every_row(kept, &fit.predictor(), self.matrix)?;
        Ok(Beliefs { mean: pick(&mean, rows), variance: pick(&variance, rows) })
    }

    fn residuals(&self, fit: &Fit<'_>, rows: &[usize]) -> Result<Vec<f64>> {
        let guesses = self.beliefs(fit, rows)?.mean;
        Ok(rows.iter().zip(guesses).map(|(&row, guess)| self.observations[row] - guess).collect())
    }

    /// The squared error or the log-loss on each of these `rows`, when it is left out.
    fn losses(&self, fit: &Fit<'_>, rows: &[usize]) -> Result<Vec<f64>> {
        if is_regression(fit) {
            return Ok(self.residuals(fit, rows)?.iter().map(|miss| miss * miss).collect());
        }
        let beliefs = self.beliefs(fit, rows)?;
        let each = rows.iter().zip(beliefs.mean).zip(beliefs.variance);
        let channel = fit.parts.model().channel;
        let loss = |((&row, mean), variance): ((&usize, f64), f64)| {
            -channel.score(self.observations[row], mean, variance).ln_evidence
        };
        Ok(each.map(loss).collect())
    }

    fn predicts_better(&self, trial: &Fit<'_>, fit: &Fit<'_>, rows: &[usize]) -> Result<bool> {
        Ok(lead(&self.losses(trial, rows)?, &self.losses(fit, rows)?) > CLEAR_GAIN)
    }

    fn without_wild_residuals(&mut self, fit: &Fit<'_>) -> Result<Option<Fit<'a>>> {
        if !is_regression(fit) {
            return Ok(None);
        }
        let rows = self.kept(fit);
        let Some((trial, found)) = self.isolate(fit, &rows)? else { return Ok(None) };
        let are_errors =
            found.are_apart && self.are_in_range(&trial, &pick(&rows, &found.positions))?;
        Ok((are_errors || self.predicts_better(&trial, fit, &rows)?).then_some(trial))
    }

    /// The wild residuals among a `fit`'s `rows`, and the fit without them. Each refit is less spoiled
    /// than the last, and so shows better which they are.
    fn isolate(&mut self, fit: &Fit<'_>, rows: &[usize]) -> Result<Option<(Fit<'a>, Suspects)>> {
        let (observations, residuals) = (pick(self.observations, rows), self.residuals(fit, rows)?);
        let Some(first) = detection::in_residuals(&residuals, &observations, &|_| false) else {
            return Ok(None);
        };
        let mut found = Suspects { positions: first.worse_half(&residuals), are_apart: false };
        for refit in 0..=REFITS {
            let Some(trial) = self.without(fit, &pick(rows, &found.positions)) else { break };
            if refit == REFITS {
                return Ok(Some((trial, found)));
            }
            let predictions = self.beliefs(&trial, &all_but(&[], self.observations.len()))?.mean;
            let are_explained = |positions: &[usize]| {
                association::are_explained(self.matrix, &predictions, &pick(rows, positions))
            };
            let residuals = self.residuals(&trial, rows)?;
            let Some(clearer) = detection::in_residuals(&residuals, &observations, &are_explained)
            else {
                break;
            };
            if clearer.positions == found.positions {
                return Ok(Some((trial, clearer)));
            }
            found = clearer;
        }
        Ok(None)
    }

    /// Whether the `suspects` are wild for their observations alone, and not for their predictions.
    fn are_in_range(&self, trial: &Fit<'_>, suspects: &[usize]) -> Result<bool> {
        let usual = pick(self.observations, &self.kept(trial));
        let centre = mean(&usual);
        let reach = |values: &[f64]| values.iter().map(|z| (z - centre).abs()).fold(0.0, f64::max);
        Ok(reach(&self.beliefs(trial, suspects)?.mean) <= 2.0 * reach(&usual))
    }

    /// Leaves out the rows with wild cells, or else puts in doubt what rests on them.
    fn allow_for_wild_cells(&mut self, mut fit: Fit<'a>) -> Result<Fit<'a>> {
        let rows = self.kept(&fit);
        let mut cells = detection::in_cells(self.matrix, &fit.units);
        cells.retain(|(row, _)| fit.wild_rows.binary_search(row).is_err());
        let suspects: Vec<usize> = cells.iter().map(|&(row, _)| row).collect();
        let remaining = all_but(&suspects, self.observations.len()).len();
        if cells.is_empty() || !detection::are_rare(self.observations.len() - remaining, rows.len())
        {
            return Ok(fit);
        }
        let Some(mut trial) = self.without(&fit, &suspects) else { return Ok(fit) };

        // Once a column's only wild cell is left out, the two fits predict its row alike.
        let by_column = cells.chunk_by(|left, right| left.1 == right.1);
        let lone = by_column.filter(|own| own.len() == 1).map(|own| own[0].0);
        let compared = all_but(
            &lone.chain(fit.wild_rows.iter().copied()).collect::<Vec<_>>(),
            self.observations.len(),
        );

        let changes = trial.coefficients.iter().zip(&fit.coefficients);
        let coefficients: Vec<f64> =
            changes.map(|(without, with)| (without - with).powi(2)).collect();
        let variances = trial.variances();
        cells.retain(|&(_, column)| coefficients[column] > CLEAR_MOVE.powi(2) * variances[column]);
        let describe = |(row, column): (usize, usize)| WildCell {
            row,
            column,
            coefficient_without: trial.coefficients[column],
        };
        let cells: Vec<WildCell> = cells.into_iter().map(describe).collect();
        if cells.is_empty() {
            return Ok(fit);
        }
        if self.predicts_better(&trial, &fit, &compared)? {
            trial.wild_cells = cells;
            return Ok(trial);
        }
        let intercept = (trial.intercept.unwrap_or(0.0) - fit.intercept.unwrap_or(0.0)).powi(2);
        (fit.wild_cells, fit.doubts) = (cells, Doubts { coefficients, intercept });
        Ok(fit)
    }
}

impl Fit<'_> {
    /// Adds the `predictor`'s beliefs about the wild rows to those about the rows that were `kept`.
    pub(super) fn for_every_row(
        &self,
        kept: Beliefs,
        predictor: &super::Predictor,
        matrix: &dyn Operator,
    ) -> Result<Beliefs> {
        if self.wild_rows.is_empty() {
            return Ok(kept);
        }
        let wild = predictor.project(&*rows_of(matrix, &self.wild_rows))?;
        let count = matrix.shape().rows;
        let mut all = Beliefs { mean: vec![0.0; count], variance: vec![0.0; count] };
        for (rows, beliefs) in [(&all_but(&self.wild_rows, count), kept), (&self.wild_rows, wild)] {
            for (at, &row) in rows.iter().enumerate() {
                (all.mean[row], all.variance[row]) = (beliefs.mean[at], beliefs.variance[at]);
            }
        }
        Ok(all)
    }
}

fn is_regression(fit: &Fit<'_>) -> bool {
    matches!(fit.channel, Some(LearnedChannel::Gaussian { .. }))
}

/// By how many standard errors these `losses` are below the `others`, row for row.
fn lead(losses: &[f64], others: &[f64]) -> f64 {
    let gains: Vec<f64> = others.iter().zip(losses).map(|(other, own)| other - own).collect();
    gains.iter().sum::<f64>() / squared_norm(&gains).sqrt()
}
