//! Each row's prediction had it been left out.

use super::Link;
use super::corners::Pinning;
use super::curvature::Curvature;
use super::folds::Folds;
use super::inflation::LeftOut;
use crate::error::same_length;
use crate::fit::TestError;
use crate::loss::Loss;
use crate::numeric::vector::{dot, squared_norm, sum_over};
use crate::operator::Operator;
use crate::penalty::Penalty;
use crate::solver::{Beliefs, Objective, Solution, Solver, plan};
use crate::{Error, Result};

/// Without a row of more leverage than this, the fit moves too far for its Hessian to hold.
const MOST_LEVERAGE: f64 = 0.8;

/// A gain of zero would lose the projections' signs, and so the predicted labels.
const LEAST_GAIN: f64 = 1e-9;

/// The predictions of a penalised estimate for rows that it has not seen, and their errors.
///
/// Each is one Newton step from the solution, which is exact for ridge regression (Rahnama Rad and
/// Maleki, 2020). They come from real folds instead if any row has a leverage above 0.8, if a part
/// is not convex, or if folds cost less.
///
/// ```
/// use onsager::fit::LeaveOneOut;
/// use onsager::operator::{Dense, Order, Shape};
/// use onsager::solver::{Objective, Solver};
/// use onsager::{loss::Square, penalty::ElasticNet};
///
/// // Without each of these observations, the estimate is the mean of the other two.
/// let ones = Dense::new(vec![1.0; 3], Shape::new(3, 1), Order::RowMajor)?;
/// let objective = Objective::new(&ones, &[0.0, 2.0, 7.0], &Square, &ElasticNet::NONE)?;
/// let found = LeaveOneOut::of(&objective, &Solver::new().minimise(&objective)?)?;
/// assert!((found.projections.mean[2] - 1.0).abs() < 1e-6);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "ALO")]
pub struct LeaveOneOut {
    /// Each row's projection, and how far a unit score on that row would move it.
    pub projections: Beliefs,
    /// The mean loss of those projections, which estimates the loss on new rows.
    pub loss: f64,
    /// Its standard error, from the spread of the rows' losses.
    pub standard_error: f64,
    /// The number of parameters that the fit has, in effect.
    pub parameters: f64,
    /// The number of folds, if it took cross-validation.
    pub folds: Option<usize>,
}

impl LeaveOneOut {
    /// The predictions for a converged `solution` of the objective.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] says why there are none.
    pub fn of(
        objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
        solution: &Solution,
    ) -> Result<Self> {
        let objective = &objective.as_dyn();
        Curvature::check(objective, solution)?;
        match Self::by_step(objective, solution) {
            Some(Beliefs { mean, variance }) => {
                Self::with_projections(objective, solution, mean, Some(variance), None)
            }
            None => Self::by_folds(objective, solution),
        }
    }

    /// The projections by Newton's step, if it can be trusted and is worth its cost.
    pub(super) fn by_step(objective: &Objective<'_>, solution: &Solution) -> Option<Beliefs> {
        let curvature = Curvature::of(objective, solution).ok()?;
        (solution.is_convex && curvature.is_cheap()).then_some(())?;
        let variances =
            Pinning::of(objective, &curvature, solution).variances(&curvature).ok()??;
        // A row on a corner has all the leverage, and yet moves the fit only a little.
        let odds = MOST_LEVERAGE / (1.0 - MOST_LEVERAGE);
        let holds =
            |row: usize| curvature.held[row] || curvature.rows[row] * variances[row] <= odds;
        (curvature.is_quadratic || (0..variances.len()).all(holds))
            .then(|| stepped(objective, solution, variances))
    }

    pub(super) fn by_folds(objective: &Objective<'_>, solution: &Solution) -> Result<Self> {
        // From a stationary point of all the rows, a fold would keep what its own had chosen.
        let solver =
            if solution.is_convex { Solver::new().with_start(solution) } else { Solver::new() };
        let mut folds =
            Folds::new(&solver, objective, plan::folds_at_one_strength(objective.matrix.shape()))?;
        let reason = "the solver did not converge with some rows left out";
        let mean =
            folds.project(&[objective.strength])?.pop().ok_or(Error::Unsupported { reason })?;
        Self::with_projections(objective, solution, mean, None, Some(folds.count()))
    }

    /// The errors of projections with this `mean`. Their `variances` are measured if not given.
    pub(super) fn with_projections(
        objective: &Objective<'_>,
        solution: &Solution,
        mean: Vec<f64>,
        variances: Option<Vec<f64>>,
        folds: Option<usize>,
    ) -> Result<Self> {
        let (loss, standard_error) =
            mean_loss(objective, &row_losses(objective, &mean), &objective.costs.floors());
        if !loss.is_finite() {
            return Err(Error::Unsupported {
                reason: "the loss on a row that is left out is infinite",
            });
        }
        let variance = variances.unwrap_or_else(|| {
            let scores = &solution.scores;
            let shift = dot(scores, &solution.project_means(objective.matrix)) - dot(scores, &mean);
            let shared =
                Some(shift / squared_norm(scores)).filter(|own| *own > 0.0 && own.is_finite());
            vec![shared.unwrap_or(0.0); mean.len()]
        });
        let parameters = dot(&Curvature::of(objective, solution)?.responses(&variance), &variance);
        Ok(Self {
            projections: Beliefs { mean, variance },
            loss,
            standard_error,
            parameters,
            folds,
        })
    }

    /// For an objective on labels, the factor that best turns a projection into the log-odds of +1.
    /// It is 1e-9 if the projections say nothing of the labels.
    pub fn log_odds_gain(
        &self,
        objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
    ) -> Result<f64> {
        same_length("observations", objective.costs.count(), self.projections.mean.len(), "rows")?;
        Ok(self.as_classifier(&objective.as_dyn(), 0.0).calibrate(false)?.gain.max(LEAST_GAIN))
    }

    /// The error to expect on a new row, if its projection is taken as certain and passed through the
    /// `link`. Each row of the objective counts by its weight.
    pub fn test_error(
        &self,
        objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
        link: Link<'_>,
    ) -> Result<TestError> {
        let (costs, mean) = (&objective.costs, &self.projections.mean);
        let inputs = link.inputs(mean, &vec![0.0; mean.len()]);
        // Leaving a row out tips an intercept against its label, which would decide every near tie.
        // So a label's error is averaged over the standard error of the intercept's log-odds.
        let blur = f64::from(objective.has_intercept) * 2.0 / (mean.len() as f64).sqrt();
        TestError::weighted(&inputs, costs.observations(), costs.weights(), link.channel, blur)
    }

    pub(super) fn as_classifier<'a>(
        &'a self,
        objective: &'a Objective<'_>,
        response: f64,
    ) -> LeftOut<'a> {
        let (labels, weights) = (objective.costs.observations(), objective.costs.weights());
        LeftOut { projections: &self.projections.mean, labels, weights, response }
    }
}

/// Each row's projection after a step of this `variance` against its score.
pub(super) fn stepped(
    objective: &Objective<'_>,
    solution: &Solution,
    variance: Vec<f64>,
) -> Beliefs {
    let mut mean = solution.project_means(objective.matrix);
    mean.iter_mut().enumerate().for_each(|(row, z)| *z -= variance[row] * solution.scores[row]);
    Beliefs { mean, variance }
}

/// The weighted loss of each row at its projection.
pub(super) fn row_losses(objective: &Objective<'_>, projections: &[f64]) -> Vec<f64> {
    let loss = |(row, &z): (usize, &f64)| objective.costs.value(row, z).min(f64::INFINITY);
    projections.iter().enumerate().map(loss).collect()
}

/// The mean of those `losses`, and its standard error, given the rows' `floors`.
pub(super) fn mean_loss(objective: &Objective<'_>, losses: &[f64], floors: &[f64]) -> (f64, f64) {
    let (costs, count) = (&objective.costs, losses.len());
    let weight = sum_over(count, |row| costs.weight(row));
    let mean = losses.iter().sum::<f64>() / weight;
    // What no prediction could change is no part of the noise.
    let excess = mean - floors.iter().sum::<f64>() / weight;
    let spread =
        sum_over(count, |row| (losses[row] - floors[row] - costs.weight(row) * excess).powi(2));
    (mean, spread.sqrt() / weight)
}
