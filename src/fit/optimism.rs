//! How far the leave-one-out error of a sparse regression on few rows falls short of the truth.
//!
//! Leaving a row out by linearising keeps the non-zeros and the noise that the row helped to choose.
//! Folds are refitted to see what that hides. Each is compared with its own leave-one-out error,
//! which cancels the harm of its having fewer rows (Burman, 1989).

use rayon::prelude::*;

use super::subset::{all_but, rows_of};
use super::{Fit, cost};
use crate::numeric::vector::{mean, pick, sum_over};
use crate::operator::{Operator, Side, products};

const FOLDS: usize = 10;

/// The folds are refitted only up to this cost of a factorisation. Larger tables hide less.
const BUDGET: f64 = 1e9;

/// One fold that fails to find the signal must not decide the factor.
const LARGEST: f64 = 4.0;

impl Fit<'_> {
    /// The factor, of at least 1, by which the fit's squared errors are understated.
    pub(super) fn optimism(&self, matrix: &dyn Operator, observations: &[f64]) -> f64 {
        let shape = matrix.shape();
        let is_prone = self.is_regression()
            && self.prior.as_ref().is_some_and(|prior| prior.density < 1.0)
            && cost::has_few_rows(shape);
        let can_refit = shape.rows >= 2 * FOLDS
            && cost::of_factorisation(shape) <= BUDGET
            && cost::can_copy(matrix);
        if !(is_prone && can_refit) {
            return 1.0;
        }
        let errors: Vec<[f64; 2]> = (0..FOLDS)
            .into_par_iter()
            .filter_map(|fold| self.errors_of_fold(matrix, observations, fold))
            .collect();
        let [found, claimed] = [0, 1].map(|kind| sum_over(errors.len(), |at| errors[at][kind]));
        if found > claimed { (found / claimed).min(LARGEST) } else { 1.0 }
    }

    /// The mean squared error on a fold of a fit to the other rows, and what that fit expected.
    fn errors_of_fold(&self, matrix: &dyn Operator, y: &[f64], fold: usize) -> Option<[f64; 2]> {
        let held_out: Vec<usize> = (fold..y.len()).step_by(FOLDS).collect();
        let kept = all_but(&held_out, y.len());
        let (rest, observations) = (rows_of(matrix, &kept), pick(y, &kept));
        let fit = self.estimator.fit(&*rest, &observations).ok().filter(Fit::converged)?;
        let squared_error = |y: &[f64], guesses: &[f64]| {
            mean(&y.iter().zip(guesses).map(|(y, guess)| (y - guess).powi(2)).collect::<Vec<_>>())
        };
        let mut guesses = pick(&products(matrix, Side::Rows, &fit.coefficients), &held_out);
        guesses.iter_mut().for_each(|guess| *guess += fit.intercept.unwrap_or(0.0));
        let claimed = squared_error(&observations, &fit.left_out(&*rest, &observations).ok()?.mean);
        claimed.is_finite().then(|| [squared_error(&pick(y, &held_out), &guesses), claimed])
    }
}
