//! Each row beside what the other rows say of it.

use rayon::prelude::*;

use super::standardised::Standardised;
use crate::Batch;
use crate::channel::Channel;
use crate::numeric::normal;
use crate::numeric::vector::{mean, rescale};
use crate::solver::Beliefs;

/// The chance that a table which follows the model has a row that is called outlying.
const FALSE_ALARM: f64 = 0.01;

/// A leverage is high if it is above this, and so many times the mean.
const HIGH_LEVERAGE: f64 = 0.2;
const TIMES_THE_MEAN: f64 = 5.0;

/// The log-evidence of each observation given its cavity, with its slope and its curvature negated.
pub(super) struct Scores {
    pub ln_evidence: Vec<f64>,
    pub slopes: Vec<f64>,
    pub precisions: Vec<f64>,
}

impl Scores {
    pub fn new(channel: &dyn Channel, observations: &[f64], cavities: &Beliefs) -> Self {
        const PART: usize = 1 << 12;
        let [mut ln_evidence, mut slopes, mut precisions] =
            [(); 3].map(|()| vec![0.0; observations.len()]);
        let parts = (
            ln_evidence.par_chunks_mut(PART),
            slopes.par_chunks_mut(PART),
            precisions.par_chunks_mut(PART),
        );
        parts.into_par_iter().enumerate().for_each(|(part, (each, first, second))| {
            let rows = part * PART..part * PART + first.len();
            let out = Batch { ln_evidence: Some(each), first, second };
            channel.scores(&observations[rows.clone()], cavities.message().slice(rows), out);
            second.iter_mut().for_each(|curvature| *curvature = -*curvature);
        });
        Self { ln_evidence, slopes, precisions }
    }

    /// The rows whose own observation has far more say in their fit than most.
    pub fn of_high_leverage(&self, cavities: &Beliefs) -> Vec<usize> {
        let pairs = self.precisions.iter().zip(&cavities.variance);
        let leverages: Vec<f64> = pairs.map(|(own, variance)| (own * variance).max(0.0)).collect();
        let high = HIGH_LEVERAGE.max(TIMES_THE_MEAN * mean(&leverages));
        (0..leverages.len()).filter(|&row| leverages[row] > high).collect()
    }

    /// The labels that the other rows all but rule out.
    pub fn outlying_labels(&self) -> Vec<usize> {
        outlying(self.slopes.len(), |row| self.ln_evidence[row].exp())
    }
}

/// The numbers that Gaussian `noise` of this variance all but rules out.
pub(super) fn outlying_numbers(observations: &[f64], cavities: &Beliefs, noise: f64) -> Vec<usize> {
    outlying(observations.len(), |row| {
        let deviations = (observations[row] - cavities.mean[row]).abs()
            / (noise + cavities.variance[row]).sqrt();
        if deviations > 2.0 { 2.0 * normal::tail(deviations) } else { 1.0 }
    })
}

/// How much noisier than the typical row are the rows on which each unknown rests, at least. That
/// is the ratio of the sandwich variance to the model's, less two of its standard errors.
pub(super) fn noise_ratios(
    matrix: &Standardised<'_>,
    observations: &[f64],
    left_out: &Beliefs,
) -> Option<Vec<f64>> {
    let mut squares: Vec<f64> =
        observations.iter().zip(&left_out.mean).map(|(y, mean)| (y - mean).powi(2)).collect();
    matrix.lone_rows.iter().for_each(|&row| squares[row] = 0.0);
    let (rows, typical) = (squares.len() as f64, mean(&squares));
    rescale(&mut squares, typical.recip());
    let ratios = matrix.weighted_shares(&squares)?;
    Some(ratios.iter().map(|ratio| (ratio - 2.0 * (4.0 / rows).sqrt()).max(1.0)).collect())
}

fn outlying(count: usize, chance: impl Fn(usize) -> f64) -> Vec<usize> {
    (0..count).filter(|&row| chance(row) * (count as f64) < FALSE_ALARM).collect()
}
