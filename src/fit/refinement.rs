//! Expectation propagation after a fit, which gives each coefficient and each row its own variance.

use super::assessment::Findings;
use super::rival::Rival;
use super::{Covariance, Fit, Predictor, Withheld, cost, left_out, uneven_noise};
use crate::Result;
use crate::linear::{Regression, Table};
use crate::numeric::vector::{dot, mean};
use crate::operator::{Operator, Side, products};
use crate::solver::propagation::{Changes, linearise};
use crate::solver::{Method, Problem, Solution, Solver, Start};

/// Refinement takes as many iterations as this cost allows, within these bounds.
const BUDGET: f64 = 1e11;
const FEWEST_ITERATIONS: usize = 15;
const MOST_ITERATIONS: usize = 300;

/// Refinement aims at the first residual, and is trusted within the second. In standard errors,
/// they are at most a hundred times these.
const AIM: f64 = 5e-4;
const TRUSTED: f64 = 1e-2;

/// The most columns for which a predictor has their whole covariance.
const FULL_COVARIANCE: usize = 300;

/// The posterior of a `problem` on a `table`, unless it does not settle from the `start` within the
/// `limit` on iterations.
pub(super) fn refine<'a>(
    problem: &mut Problem<'a>,
    table: &'a Table,
    start: &Solution,
    limit: usize,
) -> Result<Option<Solution>> {
    problem.table = Some(table);
    let solver = Solver::new()
        .with_method(Method::Propagation)
        .with_tolerance(AIM)
        .with_max_iterations(limit);
    let solution = solver.with_start(Start::resuming(start)).solve(problem)?;
    Ok(Some(solution).filter(|solution| solution.residual <= TRUSTED))
}

impl Fit<'_> {
    /// The findings on a standardised `matrix`.
    pub(super) fn refined(
        &self,
        matrix: &dyn Operator,
        y: &[f64],
        predicted_mse: Result<f64>,
    ) -> Result<Findings> {
        let table = Table::new(matrix)?;
        let mut problem = self.parts.fixed(table.matrix(), y)?;
        // The rows are left out of the estimate that was reported, before it is refined.
        let rows = left_out::beliefs(&self.solution, &problem, &table)?;
        if !rows.mean.iter().chain(&rows.variance).all(|value| value.is_finite()) {
            return Ok(self.withheld(Withheld::Unsettled));
        }
        let channel = self.parts.model().channel;
        let cost = cost::of_iteration(matrix.shape(), channel.gaussian_noise().is_some());
        let limit = ((BUDGET / cost) as usize).clamp(FEWEST_ITERATIONS, MOST_ITERATIONS);
        let propagated;
        let mut posterior = &self.solution;
        if self.method != Method::Propagation {
            let Some(found) = refine(&mut problem, &table, posterior, limit)? else {
                let predictor =
                    self.diagonal_predictor(&self.solution.variances, mean(&rows.variance));
                return Ok(Findings {
                    uncertainty: Err(Withheld::Unsettled),
                    rows: Some(rows),
                    predictor,
                });
            };
            propagated = found;
            posterior = &propagated;
        }
        let regression = linearise(&problem, &table, posterior, Changes::Small);
        let origin = self.units.origin();
        let at_origin = dot(&origin, &regression.covariance_times(&origin));
        let predictor = if self.units.columns <= FULL_COVARIANCE {
            self.full_predictor(table.matrix(), &regression)
        } else {
            self.diagonal_predictor(&posterior.variances, mean(&rows.variance))
        };
        let widened;
        if self.is_regression() && self.units.columns <= FULL_COVARIANCE {
            let count = self.units.kept.len();
            let factors = uneven_noise::factors(matrix, y, &rows, &regression, count);
            widened = self.with_noisier_evidence(posterior, &factors);
            posterior = &widened;
        }
        let mut rival = Rival::of(self, &posterior.evidence);
        if let Some(rival) = rival.as_mut().filter(|_| !channel.is_additive()) {
            rival.settle(&self.parts, &table, y, posterior, limit)?;
        }
        let uncertainty = self.uncertainty(posterior, rival, at_origin, predicted_mse);
        Ok(Findings { uncertainty, rows: Some(rows), predictor })
    }

    /// The `posterior`, had the variance of each coefficient's evidence been so many times larger.
    fn with_noisier_evidence(&self, posterior: &Solution, factors: &[f64]) -> Solution {
        let mut widened = posterior.clone();
        let Solution { estimate, variances, evidence, .. } = &mut widened;
        for (at, factor) in factors.iter().enumerate().filter(|(_, factor)| **factor > 1.0) {
            evidence.variance[at] *= factor;
            let found =
                self.parts.model().prior.posterior(evidence.mean[at], evidence.variance[at]);
            (estimate[at], variances[at]) = (found.mean, found.variance);
        }
        widened
    }

    fn full_predictor(&self, matrix: &dyn Operator, regression: &Regression<'_>) -> Predictor {
        let (units, square) = (&self.units, self.scaling.scale.powi(2));
        let mut entries = vec![0.0; units.columns * units.columns];
        for (at, (&column, gain)) in units.kept.iter().zip(&units.gains).enumerate() {
            let mut direction = vec![0.0; units.squares.len()];
            direction[at] = gain * square;
            let row = units.coefficients(&regression.covariance_times(&direction));
            entries[column * units.columns..][..units.columns].copy_from_slice(&row);
        }
        let mut predictor = Predictor { covariance: Covariance::Full(entries), ..self.predictor() };
        if let Some(variance) = self.parts.intercept {
            // The projection on the rows' weighted mean is independent of the coefficients.
            let weights = regression.row_precisions();
            let total = weights.iter().sum::<f64>() + (variance * units.level.powi(2)).recip();
            let sums = products(matrix, Side::Columns, weights);
            for ((&column, gain), sum) in units.kept.iter().zip(&units.gains).zip(sums) {
                predictor.centre[column] += sum / total / gain;
            }
            predictor.central_variance = square / total;
        }
        predictor
    }
}
