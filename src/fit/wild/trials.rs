//! Refits without some rows, and how well they predict.

use crate::Result;
use crate::fit::subset::{all_but, rows_of};
use crate::fit::{Fit, Predictor};
use crate::numeric::vector::{pick, squared_norm};
use crate::operator::Operator;
use crate::solver::Beliefs;

/// The gain in predictions that wins a trial, in standard errors.
const CLEAR_GAIN: f64 = 1.0;

/// Fits a table, unless that fails or does not converge.
pub(in crate::fit) type Refit<'r, 'a> = &'r mut dyn FnMut(&dyn Operator, &[f64]) -> Option<Fit<'a>>;

pub(super) struct Trials<'r, 'a> {
    pub matrix: &'r dyn Operator,
    pub observations: &'r [f64],
    pub refit: Refit<'r, 'a>,
}

impl<'a> Trials<'_, 'a> {
    /// The rows that are left, without these and those that the `fit` left out.
    pub fn kept(&self, fit: &Fit<'_>, omitted: &[usize]) -> Vec<usize> {
        all_but(&[&fit.wild_rows, omitted].concat(), self.observations.len())
    }

    /// The fit that leaves out these `rows` too.
    pub fn without(&mut self, fit: &Fit<'_>, rows: &[usize]) -> Option<Fit<'a>> {
        let kept = self.kept(fit, rows);
        let trial = (self.refit)(&*rows_of(self.matrix, &kept), &pick(self.observations, &kept))?;
        let mut wild_cells = fit.wild_cells.clone();
        wild_cells.retain(|cell| fit.wild_rows.binary_search(&cell.row).is_ok());
        // What is left of a target may pass for labels.
        (trial.is_regression() == fit.is_regression()).then(|| Fit {
            wild_rows: all_but(&kept, self.observations.len()),
            wild_cells,
            ..trial
        })
    }

    /// What the other rows of a `fit` say of each row of the table, unless that overflows.
    pub fn beliefs(&self, fit: &Fit<'_>) -> Option<Beliefs> {
        let kept = fit.scaling.restore(&fit.solution.projections);
        fit.for_every_row(kept, &fit.predictor(), self.matrix).ok()
    }

    /// Whether the `trial` predicts these `rows` clearly better than the `fit`.
    pub fn predicts_better(&self, trial: &Fit<'_>, fit: &Fit<'_>, rows: &[usize]) -> Option<bool> {
        let (losses, others) = (self.losses(trial, rows)?, self.losses(fit, rows)?);
        let gains: Vec<f64> = others.iter().zip(losses).map(|(other, own)| other - own).collect();
        Some(gains.iter().sum::<f64>() > CLEAR_GAIN * squared_norm(&gains).sqrt())
    }

    /// The squared error or the log-loss on each of these `rows`, when it is left out.
    fn losses(&self, fit: &Fit<'_>, rows: &[usize]) -> Option<Vec<f64>> {
        let (Beliefs { mean, variance }, channel) = (self.beliefs(fit)?, fit.parts.model().channel);
        let loss = |&row: &usize| {
            let y = self.observations[row];
            if fit.is_regression() {
                (y - mean[row]).powi(2)
            } else {
                -channel.score(y, mean[row], variance[row]).ln_evidence
            }
        };
        Some(rows.iter().map(loss).collect())
    }
}

impl Fit<'_> {
    /// Adds the `predictor`'s beliefs about the wild rows to those about the rows that were `kept`.
    pub(in crate::fit) fn for_every_row(
        &self,
        kept: Beliefs,
        predictor: &Predictor,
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
