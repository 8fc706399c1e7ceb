//! `onsager fit` with a loss and a penalty, given or chosen.

use std::time::Instant;

use onsager::channel;
use onsager::fit::{
    Debiased, LeaveOneOut, Link, Predictor, TestError, Tuned, TuningPoint, debias, tune_among,
};
use onsager::operator::Operator;
use onsager::solver::{Objective, Problem, Solution, Stop};

use super::candidates::Candidates;
use super::findings::{Bars, Findings, REACH, Run, describe_test_error, spreads, withhold};
use super::path::Path;
use super::{Data, Fit, curve};
use crate::classes::Wanted;
use crate::failure::Failure;
use crate::model_file::Response;
use crate::parts::Part;
use crate::progress::Progress;
use crate::report::{Report, digits, rounded};

/// The best candidate, solved at its strength.
struct Solved {
    place: usize,
    strength: f64,
    solution: Solution,
    /// These are known already if the strength was tuned.
    leave_one_out: Option<LeaveOneOut>,
    tried: Option<Vec<TuningPoint>>,
}

impl Fit {
    pub(super) fn minimise(&self) -> Result<(Data, Findings), Failure> {
        let given = self.penalised.loss.as_ref().map(Part::build).transpose()?;
        let wanted = given.map_or(Wanted::Either, |loss| {
            if loss.is_for_labels() { Wanted::Labels } else { Wanted::Numbers }
        });
        self.penalised.penalty.as_ref().map(Part::build).transpose()?;
        let data = self.read(wanted)?;

        let clock = Instant::now();
        let matrix = crate::cluster::operator(&data.table).map_err(|error| self.blame(error))?;
        let candidates = Candidates::new(self, &data, &*matrix)?;
        let findings = self.minimise_best(&candidates, &*matrix, &data, clock);
        drop(matrix);
        Ok((data, findings.map_err(|error| self.blame(error))?))
    }

    fn minimise_best(
        &self,
        candidates: &Candidates,
        matrix: &dyn Operator,
        data: &Data,
        clock: Instant,
    ) -> onsager::Result<Findings> {
        let minimisers = Vec::from_iter(
            candidates.estimators.iter().map(|own| own.minimiser(data.table.columns)),
        );
        let objectives = minimisers.iter().map(|own| candidates.objective(own, matrix, data));
        let mut objectives = objectives.collect::<onsager::Result<Vec<_>>>()?;
        let Solved { place, strength, solution, leave_one_out, tried } =
            self.solve(&objectives, candidates.is_tuned)?;
        let objective = objectives.swap_remove(place).with_strength(strength)?;
        let (estimator, loss) = (&candidates.estimators[place], candidates.loss.name());
        let (lambda, solver) = (estimator.penalty.lambda, self.solver.build());
        let count = self.path.or(self.path_ratio.map(|_| 100));
        let follow = |count| {
            Path::follow(
                &solver,
                &objective,
                count,
                self.path_ratio,
                lambda.unwrap_or(1.0),
                solution.is_convex,
            )
        };
        let mut path = count.map(follow).transpose()?;
        let Solution { method, stop, iterations, residual, .. } = solution;
        let stop = path.as_ref().filter(|_| stop == Stop::Converged).map_or(stop, Path::stop);
        let seconds = clock.elapsed().as_secs_f64();

        let mut details = Report::default();
        describe_solution(&mut details, &solution, lambda.map(|lambda| lambda * strength));
        let flags = tried.as_ref().and_then(|_| candidates.flags(place, strength));
        details
            .field("standardised", candidates.is_standardised)
            .field("repeat_with", flags.clone());
        details.field("tuning", tried.as_deref().map(curve::records));
        if candidates.is_standardised {
            details.row("the penalty acts on", "standardised columns");
        } else if lambda.is_some() {
            details.row("the penalty acts on", "the columns as given");
        }
        if let Some(flags) = flags {
            details.row("to repeat this fit", flags);
        }
        let mut response = Response { channel: None, gain: 1.0 };
        let mut bars = None;
        let clock = Instant::now();
        // A saved model needs its variances or probabilities, whether or not they are shown.
        if !self.no_errors || self.out.is_some() {
            let found = leave_one_out.map_or_else(|| LeaveOneOut::of(&objective, &solution), Ok);
            let test_error;
            (response, test_error) = respond(loss, &objective, found.as_ref().ok(), data)?;
            if !self.no_errors {
                describe_test_loss(&mut details, found.as_ref().ok());
                if let Some(reason) = found.as_ref().err().filter(|_| solution.converged()) {
                    details.reason("no_test_error", "no test error, because", reason);
                }
                path.iter_mut().for_each(|path| path.validate(&solver, &objective));
                test_error.into_iter().for_each(|error| describe_test_error(&mut details, error));
                bars = debias(&objective, &solution)
                    .map(to_bars)
                    .map_err(|reason| withhold(&mut details, reason))
                    .ok();
                details.field("error_seconds", clock.elapsed().as_secs_f64());
            }
        }
        let spreads = spreads(matrix);
        path.iter().for_each(|path| path.describe(&mut details));
        let points = path.as_ref().and_then(Path::losses).or(tried.as_deref());
        let chosen = tried.as_ref().map(|_| strength);
        Ok(Findings {
            chart: path
                .as_ref()
                .map(|path| path.chart(&estimator.description, &data.table, &spreads)),
            curve: points.map(|points| curve::chart(points, lambda.unwrap_or(1.0), chosen)),
            description: estimator.description.clone(),
            run: Run { method, stop, iterations, residual, seconds },
            saved: (response, Predictor::certain(solution.estimate.clone(), solution.intercept)),
            intercept: (!self.no_intercept).then_some(solution.intercept),
            coefficients: solution.estimate,
            spreads,
            bars,
            details,
        })
    }

    fn solve(&self, objectives: &[Objective<'_>], is_tuned: bool) -> onsager::Result<Solved> {
        let solver = self.solver.build();
        if is_tuned {
            let progress = Progress::new("strengths", None);
            let Tuned { objective: place, strength, solution, leave_one_out, tried, .. } =
                tune_among(&solver, objectives, |_| progress.advance(1))?;
            return Ok(Solved { place, strength, solution, leave_one_out, tried: Some(tried) });
        }
        let (progress, problem) =
            (Progress::new("iterations", None), Problem::convex(objectives[0].clone()));
        let solution = solver.solve_observed(&problem, progress.of_solver())?;
        Ok(Solved { place: 0, strength: 1.0, solution, leave_one_out: None, tried: None })
    }
}

fn describe_test_loss(report: &mut Report, found: Option<&LeaveOneOut>) {
    report.field("test_loss", found.map(|found| found.loss));
    report.field("test_loss_standard_error", found.map(|found| found.standard_error));
    report.field("folds", found.and_then(|found| found.folds));
    if let Some(LeaveOneOut { loss, standard_error, folds, .. }) = found {
        let way = folds.map_or("leaving one out".into(), |folds| format!("{folds} folds"));
        let text =
            format!("{} (standard error {}, by {way})", digits(*loss), rounded(*standard_error, 2));
        report.row("mean loss on new rows", text);
    }
}

fn describe_solution(report: &mut Report, solution: &Solution, lambda: Option<f64>) {
    match solution.stop {
        Stop::NoMinimiser => report.row("", "the loss falls for ever along columns that no penalty holds back; use one that does, such as --penalty l2"),
        Stop::Contradiction => report.row("", "no coefficients fit every row exactly; try --loss square"),
        _ => report.number("objective", "objective", solution.objective),
    };
    report.field("objective", solution.objective).field("gap", solution.gap);
    match solution.gap {
        Some(gap) => report.row("duality gap", digits(gap)),
        None => report.row("optimality residual", digits(solution.residual)),
    };
    report.field("convex", solution.is_convex);
    if !solution.is_convex && solution.converged() {
        report.row(
            "",
            "the objective is not convex, so this is a stationary point and may not be the minimum",
        );
    }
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
