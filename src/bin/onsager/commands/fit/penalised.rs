//! `onsager fit` with a loss and a penalty.

use std::time::Instant;

use onsager::solver::Problem;

use super::{Fit, describe_run};
use crate::commands::estimator::Estimator;
use crate::failure::Failure;
use crate::report::Report;

impl Fit {
    pub(super) fn minimise(&self, estimator: &Estimator) -> Result<Report, Failure> {
        let (table, observations) = self.read()?;
        let mut report = Report::new(&estimator.description);
        let clock = Instant::now();
        let matrix = table.operator()?;
        let mut objective = onsager::solver::Objective::new(
            &*matrix,
            &observations,
            &*estimator.loss,
            &*estimator.penalty.penalty,
        )?;
        if !self.no_intercept {
            objective = objective.with_intercept();
        }
        let solution = self.solver.build().solve(&Problem::convex(objective))?;
        describe_run(&mut report, &solution, clock.elapsed().as_secs_f64());
        report
            .field("objective", solution.objective)
            .field("gap", solution.gap)
            .field("intercept", solution.intercept);
        Ok(report)
    }
}
