//! The trial of rows whose residuals are wild.

use super::association;
use super::detection::{self, Suspects};
use super::trials::Trials;
use crate::fit::Fit;
use crate::numeric::vector::{mean, pick};

/// The most refits after the first.
const REFITS: usize = 3;

impl<'a> Trials<'_, 'a> {
    /// The regression that also leaves out a `fit`'s wild residuals, if it is to be preferred.
    pub fn without_wild_residuals(&mut self, fit: &Fit<'_>) -> Option<Fit<'a>> {
        let rows = fit.is_regression().then(|| self.kept(fit, &[]))?;
        let (trial, found) = self.isolate(fit, &rows)?;
        let are_errors =
            found.are_apart && self.are_in_range(&trial, &pick(&rows, &found.positions))?;
        let is_better = are_errors || self.predicts_better(&trial, fit, &rows)?;
        (is_better && detection::are_rare(trial.wild_rows.len(), self.observations.len()))
            .then_some(trial)
    }

    /// The wild residuals among a `fit`'s `rows`, and the fit without them. Each refit is less spoiled
    /// than the last, and so shows better which they are.
    fn isolate(&mut self, fit: &Fit<'_>, rows: &[usize]) -> Option<(Fit<'a>, Suspects)> {
        let (matrix, observations) = (self.matrix, pick(self.observations, rows));
        let residuals = |guesses: &[f64]| -> Vec<f64> {
            rows.iter().zip(&observations).map(|(&row, y)| y - guesses[row]).collect()
        };
        let spoiled = residuals(&self.beliefs(fit)?.mean);
        let first = detection::in_residuals(&spoiled, &observations, &|_| false)?;
        let mut found = Suspects { positions: first.worse_half(&spoiled), are_apart: false };
        let mut trial = self.without(fit, &pick(rows, &found.positions))?;
        for _ in 0..REFITS {
            let guesses = self.beliefs(&trial)?.mean;
            let are_explained = |positions: &[usize]| {
                association::are_explained(
                    matrix,
                    &fit.wild_cells,
                    &guesses,
                    &pick(rows, positions),
                )
            };
            let clearer =
                detection::in_residuals(&residuals(&guesses), &observations, &are_explained)?;
            let is_settled = clearer.positions == found.positions;
            found = clearer;
            if is_settled {
                break;
            }
            trial = self.without(fit, &pick(rows, &found.positions))?;
        }
        Some((trial, found))
    }

    /// Whether the `suspects` are wild for their observations alone, and not for their predictions.
    fn are_in_range(&self, trial: &Fit<'_>, suspects: &[usize]) -> Option<bool> {
        let usual = pick(self.observations, &self.kept(trial, &[]));
        let centre = mean(&usual);
        let reach = |values: &[f64]| values.iter().map(|z| (z - centre).abs()).fold(0.0, f64::max);
        Some(reach(&pick(&self.beliefs(trial)?.mean, suspects)) <= 2.0 * reach(&usual))
    }
}
