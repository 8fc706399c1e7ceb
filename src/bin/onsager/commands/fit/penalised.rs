//! `onsager fit` with a loss and a penalty, given or chosen.

use std::time::Instant;

use onsager::channel;
use onsager::experiment::Minimiser;
use onsager::fit::{Debiased, LeaveOneOut, Link, Predictor, TestError, Tuned, debias, tune};
use onsager::operator::Operator;
use onsager::solver::{Objective, Problem, Solution, Stop};

use super::findings::{Bars, Findings, REACH, Run, describe_test_error, spreads, withhold};
use super::{Data, Fit, path};
use crate::classes::Wanted;
use crate::commands::estimator::Estimator;
use crate::failure::Failure;
use crate::model_file::Response;
use crate::parts::{LOSSES, PENALTIES, Part};
use crate::progress::Progress;
use crate::report::{Report, digits};

/// An estimator, and its minimiser for the data's columns.
type Candidate<'a> = (&'a Estimator, Minimiser<'a>);

/// One estimator, solved at its strength.
struct Solved<'a> {
    estimator: &'a Estimator,
    objective: Objective<'a>,
    strength: f64,
    solution: Solution,
    /// Known already if the strength was tuned.
    leave_one_out: Option<LeaveOneOut>,
}

impl Fit {
    pub(super) fn minimise(&self) -> Result<(Data, Findings), Failure> {
        let given = self.penalised.loss.as_ref().map(Part::build).transpose()?;
        let wanted = given.map_or(Wanted::Either, |loss| {
            if loss.is_for_labels() { Wanted::Labels } else { Wanted::Numbers }
        });
        self.penalised.penalty.as_ref().map(Part::build).transpose()?;
        let data = self.read(wanted)?;

        let usual = if data.classes.is_some() { "logistic" } else { "square" };
        let loss = self.penalised.loss.clone().unwrap_or_else(|| LOSSES.named(usual));
        let penalties = match &self.penalised.penalty {
            Some(given) => vec![given.clone()],
            None if loss.name() == "exact" => vec![PENALTIES.named("l1")],
            None => vec![PENALTIES.named("l1"), PENALTIES.named("l2")],
        };
        let estimators: Vec<_> = penalties
            .iter()
            .map(|penalty| Estimator::new(&loss, penalty))
            .collect::<Result<_, _>>()?;
        let mut weights = vec![1.0; data.table.columns];
        for column in &self.unpenalised {
            weights[data.table.find(column)?] = 0.0;
        }
        data.covariates.iter().for_each(|&column| weights[column] = 0.0);
        let findings = self
            .minimise_each(&estimators, loss.name(), &weights, &data)
            .map_err(|error| self.blame(error))?;
        Ok((data, findings))
    }

    fn minimise_each(
        &self,
        estimators: &[Estimator],
        loss: &str,
        weights: &[f64],
        data: &Data,
    ) -> onsager::Result<Findings> {
        let clock = Instant::now();
        let matrix = crate::cluster::operator(&data.table)?;
        let candidates: Vec<_> =
            estimators.iter().map(|each| (each, each.minimiser(data.table.columns))).collect();
        let best = self.best_of(&candidates, loss, &*matrix, weights, data)?;
        let Solved { estimator, objective, strength, solution, leave_one_out } = best;
        let lambda = estimator.penalty.lambda;
        let path = self
            .path
            .map(|count| {
                path::follow(&self.solver.build(), &objective, count, lambda.unwrap_or(1.0))
            })
            .transpose()?;
        let Solution { method, mut stop, iterations, residual, .. } = solution;
        let seconds = clock.elapsed().as_secs_f64();

        let mut details = Report::default();
        describe_solution(&mut details, &solution, lambda.map(|lambda| lambda * strength));
        let spreads = spreads(&*matrix);
        let chart = path.map(|path| {
            stop = if stop == Stop::Converged { path.stop() } else { stop };
            path.describe(&mut details);
            path.chart(&estimator.description, &data.table, &spreads)
        });
        let mut response = Response { channel: None, gain: 1.0 };
        let mut bars = None;
        let clock = Instant::now();
        // A saved model needs its variances or probabilities, whether or not they are shown.
        if !self.no_errors || self.out.is_some() {
            let found = leave_one_out.map_or_else(|| LeaveOneOut::of(&objective, &solution), Ok);
            let test_error;
            (response, test_error) = respond(loss, &objective, found.as_ref().ok(), data)?;
            if !self.no_errors {
                details.field("test_loss", found.ok().map(|found| found.loss));
                test_error.into_iter().for_each(|error| describe_test_error(&mut details, error));
                bars = debias(&objective, &solution)
                    .map(to_bars)
                    .map_err(|reason| withhold(&mut details, reason))
                    .ok();
                details.field("error_seconds", clock.elapsed().as_secs_f64());
            }
        }
        Ok(Findings {
            description: estimator.description.clone(),
            run: Run { method, stop, iterations, residual, seconds },
            saved: (response, Predictor::certain(solution.estimate.clone(), solution.intercept)),
            intercept: (!self.no_intercept).then_some(solution.intercept),
            coefficients: solution.estimate,
            spreads,
            bars,
            details,
            chart,
        })
    }

    /// The estimator with the least leave-one-out loss. Only the first must succeed.
    fn best_of<'a>(
        &self,
        candidates: &'a [Candidate<'a>],
        loss: &str,
        matrix: &'a dyn Operator,
        weights: &[f64],
        data: &'a Data,
    ) -> onsager::Result<Solved<'a>> {
        let mut best = self.solve(&candidates[0], loss, matrix, weights, data)?;
        for candidate in &candidates[1..] {
            let rival = self.solve(candidate, loss, matrix, weights, data);
            let test_loss = |solved: &Solved<'_>| {
                solved.leave_one_out.as_ref().map_or(f64::INFINITY, |found| found.loss)
            };
            best = rival.ok().filter(|rival| test_loss(rival) < test_loss(&best)).unwrap_or(best);
        }
        Ok(best)
    }

    fn solve<'a>(
        &self,
        (estimator, minimiser): &'a Candidate<'a>,
        loss: &str,
        matrix: &'a dyn Operator,
        weights: &[f64],
        data: &'a Data,
    ) -> onsager::Result<Solved<'a>> {
        let mut objective =
            minimiser.objective(matrix, &data.observations)?.with_penalty_weights(weights)?;
        if !self.no_intercept {
            objective = objective.with_intercept();
        }
        if let Some(weights) = &data.weights {
            objective = objective.with_sample_weights(weights)?;
        }
        // Under a constraint, every strength gives the same estimate.
        if estimator.penalty.is_automatic && loss != "exact" && weights.contains(&1.0) {
            let progress = Progress::new("strengths", None);
            let tuned = tune(&self.solver.build(), &objective, |_| progress.advance(1))?;
            let Tuned { strength, solution, leave_one_out, .. } = tuned;
            let objective = objective.with_strength(strength)?;
            return Ok(Solved { estimator, objective, strength, solution, leave_one_out });
        }
        let progress = Progress::new("iterations", None);
        let solution = self
            .solver
            .build()
            .solve_observed(&Problem::convex(objective.clone()), progress.of_solver())?;
        Ok(Solved { estimator, objective, strength: 1.0, solution, leave_one_out: None })
    }
}

fn describe_solution(report: &mut Report, solution: &Solution, lambda: Option<f64>) {
    match solution.stop {
        Stop::NoMinimiser => report.row("", "the loss falls for ever along columns that have no penalty; add one, such as --penalty l2"),
        Stop::Contradiction => report.row("", "no coefficients fit every row exactly; try --loss square"),
        _ => report.number("objective", "objective", solution.objective),
    };
    report.field("objective", solution.objective).field("gap", solution.gap);
    match solution.gap {
        Some(gap) => report.row("duality gap", digits(gap)),
        None => report.row("optimality residual", digits(solution.residual)),
    };
    if lambda.is_some() {
        report.number("lambda", "lambda", lambda);
    }
    let non_zero = solution.estimate.iter().filter(|&&value| value != 0.0).count();
    report.row("non-zero coefficients", non_zero.to_string());
}

/// The channel that turns projections into predictions, and its error on the rows left out.
fn respond(
    loss: &str,
    objective: &Objective<'_>,
    found: Option<&LeaveOneOut>,
    data: &Data,
) -> onsager::Result<(Response, Option<TestError>)> {
    let gain = match found {
        Some(found) if data.classes.is_some() && loss != "logistic" => {
            found.log_odds_gain(objective)?
        }
        _ => 1.0,
    };
    let (name, channel): (_, Box<dyn channel::Channel>) = match loss {
        _ if data.classes.is_some() => (
            (loss == "logistic" || found.is_some()).then_some("logistic"),
            Box::new(channel::Logistic),
        ),
        "poisson" => (Some("poisson:rate=1"), Box::new(channel::Poisson::new(1.0)?)),
        _ => (None, Box::new(channel::Gaussian::new(1.0)?)),
    };
    let link = Link::new(&*channel, gain)?;
    let error = found.and_then(|found| found.test_error(objective, link).ok());
    let noise = error
        .filter(|_| data.classes.is_none())
        .map(|error| format!("gaussian:var={:?}", error.mse));
    Ok((Response { channel: name.map(str::to_owned).or(noise), gain }, error))
}

fn to_bars(debiased: Vec<Option<Debiased>>) -> Bars {
    let each = |part: fn(&Debiased) -> f64| {
        debiased.iter().map(|found| found.as_ref().map_or(f64::NAN, part)).collect()
    };
    let interval = |found: &Option<Debiased>| {
        found.as_ref().map_or([f64::NAN; 2], |own| {
            [-REACH, REACH].map(|reach| own.estimate + reach * own.standard_error)
        })
    };
    Bars {
        confidence_intervals: debiased.iter().map(interval).collect(),
        credible_intervals: None,
        credible_sets: None,
        explained: None,
        centres: Some(each(|found| found.estimate)),
        standard_errors: each(|found| found.standard_error),
        chances: each(Debiased::p_value),
    }
}
