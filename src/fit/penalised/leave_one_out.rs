//! Each row's prediction had it been left out.

use super::corners::Corners;
use super::curvature::Curvature;
use super::{Link, live_rows};
use crate::error::same_length;
use crate::fit::TestError;
use crate::inflation::LeftOut;
use crate::loss::Loss;
use crate::numeric::vector::{squared_norm, sum_over};
use crate::operator::Operator;
use crate::penalty::Penalty;
use crate::solver::{Beliefs, Method, Objective, Solution, Solver};
use crate::{Error, Result};

/// Up to this share of the rows on corners, their neighbours' density measures the curvature.
const FEW_HELD: f64 = 0.3;

/// A row moves at most this many times as far as that curvature alone would let a typical one.
const FURTHEST: f64 = 2.0;

/// Without that curvature, it takes this many rows on corners to bound Newton's step.
const MANY_HELD: f64 = 20.0;

/// A problem of fewer entries has twice as many folds.
const FOLDS: usize = 5;
const SMALL_ENTRIES: usize = 1 << 16;

/// A gain of zero would lose the projections' signs, and so the predicted labels.
const LEAST_GAIN: f64 = 1e-9;

/// The approximate leave-one-out predictions of a penalised estimate, and their errors.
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
pub struct LeaveOneOut {
    /// Each row's projection, and how far a unit score on that row would move it.
    pub projections: Beliefs,
    /// The mean loss of those projections, which estimates the loss on new rows.
    pub loss: f64,
    /// The number of parameters that the fit has, in effect.
    pub parameters: f64,
    /// How fast the rows' scores fall, in all, as their projections here rise.
    pub(super) response: f64,
    /// The number of rows from which that and the noise are measured, in effect.
    pub(super) freedom: f64,
    pub(super) corners: Option<Corners>,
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
        Self::with_projections(&objective.as_dyn(), solution, None)
    }

    /// The same, given the projections if they are `known`.
    pub(super) fn with_projections(
        objective: &Objective<'_>,
        solution: &Solution,
        known: Option<Beliefs>,
    ) -> Result<Self> {
        let (curvature, costs) = (Curvature::of(objective, solution)?, &objective.costs);
        let fitted = solution.project_means(objective.matrix);
        let pinning = Pinning::of(objective, &curvature, &fitted);
        let projections = if let Some(exact) = known {
            exact
        } else if let Some(variance) = pinning.variances(&curvature, &solution.scores)? {
            let step = |row: usize| fitted[row] - variance[row] * solution.scores[row];
            Beliefs { mean: (0..fitted.len()).map(step).collect(), variance }
        } else {
            refit_folds(objective, solution, &fitted)?
        };

        let loss = sum_over(fitted.len(), |row| costs.value(row, projections.mean[row]))
            / sum_over(fitted.len(), |row| costs.weight(row));
        if !loss.is_finite() {
            return Err(Error::Unsupported {
                reason: "the loss on a row that is left out is infinite",
            });
        }
        let response = |(bend, variance): (&f64, &f64)| bend / (1.0 + bend * variance);
        let responses: Vec<f64> =
            curvature.rows.iter().zip(&projections.variance).map(response).collect();
        let parameters = sum_over(fitted.len(), |row| responses[row] * projections.variance[row]);
        let total: f64 = responses.iter().sum();
        let even_rows = total * total / squared_norm(&responses);
        let Pinning { held_count, is_flat, corners } = pinning;
        let (response, freedom) = match &corners {
            Some(corners) if is_flat || held_count == 0.0 => {
                (total.max(corners.curvature), corners.rows.len() as f64)
            }
            // Rows that are tied on corners, or folds, say too little of the curvature.
            None if is_flat => (total, 0.0),
            _ if held_count > 0.0 => (total, even_rows),
            _ => (total, even_rows.min(curvature.live.len() as f64 - parameters)),
        };
        Ok(Self { projections, loss, parameters, response, freedom, corners })
    }

    /// For an objective on labels, the factor that best turns a projection into the log-odds of +1.
    /// It is 1e-9 if the projections say nothing of the labels.
    pub fn log_odds_gain(
        &self,
        objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
    ) -> Result<f64> {
        same_length("observations", objective.costs.count(), self.projections.mean.len(), "rows")?;
        Ok(self.as_classifier(&objective.as_dyn()).calibrate(false)?.gain.max(LEAST_GAIN))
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
        TestError::weighted(&inputs, costs.observations(), costs.weights(), link.channel)
    }

    pub(super) fn as_classifier<'a>(&'a self, objective: &'a Objective<'_>) -> LeftOut<'a> {
        let (labels, weights) = (objective.costs.observations(), objective.costs.weights());
        LeftOut { projections: &self.projections.mean, labels, weights, response: self.response }
    }
}

/// How far rows on the loss's corners hold the estimate in place.
struct Pinning {
    /// The number of those rows.
    held_count: f64,
    /// Whether they pin nearly every coefficient. Leave one out, and no curvature stops the
    /// estimate: only the next corner that it meets.
    is_flat: bool,
    /// The rows beside the corners, if they can stand for the curvature.
    corners: Option<Corners>,
}

impl Pinning {
    fn of(objective: &Objective<'_>, curvature: &Curvature<'_>, fitted: &[f64]) -> Self {
        let held_count = curvature.held.iter().filter(|&&is_held| is_held).count() as f64;
        let is_flat = held_count > 0.8 * curvature.loose_count() as f64;
        let corners = Corners::of(&objective.costs, fitted, &curvature.held)
            .filter(|_| held_count <= FEW_HELD * curvature.live.len() as f64);
        Self { held_count, is_flat, corners }
    }

    /// How far a unit score moves each row that is left out, unless no such step can be trusted.
    fn variances(&self, curvature: &Curvature<'_>, scores: &[f64]) -> Result<Option<Vec<f64>>> {
        Ok(match &self.corners {
            Some(corners) if self.is_flat => {
                Some(vec![self.held_count / corners.curvature; scores.len()])
            }
            // A free intercept or a column in large units may still have only corners to stop it.
            Some(corners) => {
                let most = FURTHEST * curvature.loose_count() as f64 / corners.curvature;
                let variances = curvature.cavity_variances(scores)?;
                Some(variances.into_iter().map(|variance| variance.min(most)).collect())
            }
            None if self.is_flat || (1.0..MANY_HELD).contains(&self.held_count) => None,
            None => Some(curvature.cavity_variances(scores)?),
        })
    }
}

/// Cross-validation, where no step from the solution can be trusted.
fn refit_folds(objective: &Objective<'_>, solution: &Solution, fitted: &[f64]) -> Result<Beliefs> {
    let (costs, mut mean) = (&objective.costs, fitted.to_vec());
    let live = live_rows(objective);
    let folds =
        if mean.len() * solution.estimate.len() < SMALL_ENTRIES { 2 * FOLDS } else { FOLDS };
    let solver =
        Solver::new().with_method(Method::Newton).with_tolerance(1e-6).with_start(solution);
    for fold in 0..folds.min(live.len()) {
        let rows = live.iter().skip(fold).step_by(folds);
        let mut weights: Vec<f64> = (0..mean.len()).map(|row| costs.weight(row)).collect();
        rows.clone().for_each(|&row| weights[row] = 0.0);
        let reason = "the rows are too few to leave any out";
        let without = objective
            .clone()
            .with_sample_weights(&weights)
            .map_err(|_| Error::Unsupported { reason })?;
        let projections = solver.minimise(&without)?.project_means(objective.matrix);
        rows.for_each(|&row| mean[row] = projections[row]);
    }
    let shift = sum_over(mean.len(), |row| solution.scores[row] * (fitted[row] - mean[row]));
    let variance = Some(shift / squared_norm(&solution.scores))
        .filter(|variance| *variance > 0.0 && variance.is_finite());
    Ok(Beliefs { variance: vec![variance.unwrap_or(0.0); mean.len()], mean })
}
