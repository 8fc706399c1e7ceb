//! `onsager simulate`.

use onsager::experiment::{Experiment, Outcome, Prediction};
use onsager::operator::Shape;
use onsager::plot::Chart;
use onsager::solver::Stop;

use super::estimator::penalised_or_bayesian;
use super::flags::{
    EnsembleFlag, ModelFlags, PenalisedFlags, PlotFlag, SolverFlags, StudentFlags, by_iteration,
};
use super::theory::describe_stability;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::report::{Report, digits};

/// With no flags, this is a demonstration of compressed sensing.
#[derive(clap::Args)]
#[command(
    group = penalised_or_bayesian(),
    mut_arg("prior", |prior| prior.required(false).default_value("gauss-bernoulli:rho=0.2")),
    mut_arg("channel", |channel| channel.required(false).default_value("gaussian:var=0.0001")),
)]
pub struct Simulate {
    #[command(flatten)]
    teacher: ModelFlags,

    /// Unknowns
    #[arg(long, default_value_t = 2000, allow_negative_numbers = true)]
    n: usize,

    /// Observations for each unknown
    #[arg(long, default_value_t = 0.5, allow_negative_numbers = true)]
    alpha: f64,

    /// Independent instances to average over
    #[arg(long, default_value_t = 1, allow_negative_numbers = true)]
    trials: usize,

    /// Also give the error after each iteration
    #[arg(long)]
    trace: bool,

    #[command(flatten)]
    student: StudentFlags,
    #[command(flatten)]
    penalised: PenalisedFlags,
    #[command(flatten)]
    ensemble: EnsembleFlag,
    #[command(flatten)]
    solver: SolverFlags,
    #[command(flatten)]
    pub plot: PlotFlag,
}

impl Simulate {
    pub fn run(&self, seed: u64) -> Result<Report, Failure> {
        let (teacher, student) = (self.teacher.build()?, self.student.build(&self.teacher)?);
        let ensemble = self.ensemble.ensemble.build()?;
        let estimator = self.penalised.estimator()?;
        let mut experiment = Experiment::new(teacher.as_dyn(), self.n, self.alpha)?;
        experiment = experiment
            .with_ensemble(&*ensemble)
            .with_solver(self.solver.build())
            .with_trials(self.trials)
            .with_seed(seed);
        if let Some((student, _)) = &student {
            experiment = experiment.with_student(student.as_dyn());
        }
        let (shape, mut lambda) = (experiment.shape(), None);
        if let Some(estimator) = &estimator {
            if estimator.penalty.is_automatic {
                lambda = estimator
                    .theory(teacher.as_dyn(), |alpha| ensemble.spectrum(alpha))
                    .and_then(|theory| theory.optimal_strength(shape.alpha()))
                    .map(Some)
                    .map_err(Failure::at("give --penalty a value of lambda, as auto fails"))?;
            }
            let minimiser = estimator.minimiser(shape.columns);
            experiment = experiment.with_minimiser(minimiser.with_strength(lambda.unwrap_or(1.0)));
        }
        let is_traced = self.trace || self.plot.plot.is_some();
        if is_traced {
            experiment = experiment.with_trace();
        }
        let outcome = {
            let progress = Progress::new("trials", Some(self.trials));
            experiment.run_observed(|_| progress.advance(1))?
        };

        let mut report = Report::new(format!(
            "{} on {} x {} {} matrices: {}",
            methods(&outcome),
            shape.rows,
            shape.columns,
            self.ensemble.ensemble,
            self.teacher
        ));
        if let Some((_, description)) = &student {
            report.row("student", description);
        }
        if let Some(estimator) = &estimator {
            report.row("estimator", &estimator.description).field("lambda", lambda);
        }
        if let Some(lambda) = lambda {
            report.row("best strength, by theory", digits(lambda));
        }
        // The measurement stands even where the theory does not.
        let predicted = experiment.predicted();
        let limit = predicted.as_ref().ok();
        compare(&mut report, &outcome, limit, estimator.is_some());
        if let Err(reason) = &predicted {
            report.no_prediction(reason);
        }
        describe_solves(&mut report, &outcome);
        if is_traced {
            self.show_trace(&mut report, &self.teacher.to_string(), &experiment, &outcome, limit)?;
        }
        Ok(report)
    }

    /// A generous estimate of the memory for one trial: twice its vectors, and three times its
    /// matrix, which leaves room to build that and to factorise it.
    pub fn bytes(&self) -> f64 {
        let shape = Shape::new((self.alpha * self.n as f64).round() as usize, self.n);
        // A run with a bad ensemble is refused before it draws anything.
        let matrix = self.ensemble.ensemble.build().map_or(0.0, |ensemble| ensemble.bytes(shape));
        160.0 * (shape.rows as f64 + shape.columns as f64) + 3.0 * matrix
    }

    /// Draws and lists the error after each iteration.
    fn show_trace(
        &self,
        report: &mut Report,
        title: &str,
        experiment: &Experiment<'_>,
        outcome: &Outcome,
        limit: Option<&Prediction>,
    ) -> Result<(), Failure> {
        if outcome.mse().mean.is_nan() {
            report.reason("no_trace", "no trace or plot, because", "a trial has no minimiser");
            report.nulls(if self.trace { &["trace", "predicted_trace"] } else { &[] });
            return Ok(());
        }
        let measured = outcome.typical_trace();
        let predicted = experiment.predicted_trace(measured.len());
        if let (Err(reason), Some(_)) = (&predicted, limit) {
            report.reason("no_predicted_trace", "no predicted trace, because", reason);
        }
        let predicted = predicted.unwrap_or_default();
        self.plot.draw(|| {
            let chart = Chart::new(title, "iteration", "mean squared error").with_log_y();
            let chart = match limit.filter(|_| predicted.is_empty()) {
                Some(limit) => {
                    let ends = [0.0, measured.len() as f64 + 1.0];
                    chart.dashed("limit, by theory", ends.map(|end| (end, limit.mse)))
                }
                None => chart.line("state evolution", by_iteration(&predicted)),
            };
            Ok(chart.points("simulation", by_iteration(&measured)))
        })?;
        if self.trace {
            report.line("").row("iteration", format!("{:<16}theory", "error"));
            for (at, &error) in measured.iter().enumerate() {
                let theory = predicted.get(at).map_or(String::new(), |&error| digits(error));
                report.row(&(at + 1).to_string(), format!("{:<16}{theory}", digits(error)));
            }
            report.field("trace", measured).field("predicted_trace", predicted);
        }
        Ok(())
    }
}

/// The methods that ended the trials.
fn methods(outcome: &Outcome) -> String {
    let mut methods: Vec<_> = outcome.trials.iter().map(|trial| trial.method).collect();
    methods.sort_unstable_by_key(|&method| method as u8);
    methods.dedup();
    methods.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}

/// How the solver fared.
fn describe_solves(report: &mut Report, outcome: &Outcome) {
    let (trials, converged) = (outcome.trials.len(), outcome.converged());
    let failure = outcome.trials.iter().find(|trial| trial.stop != Stop::Converged);
    let cause =
        failure.map_or(String::new(), |trial| format!(" (the first of the others {})", trial.stop));
    report
        .number("iterations", "iterations", outcome.average(|trial| trial.iterations as f64).mean)
        .field("solver", methods(outcome).to_lowercase())
        .converged(failure.is_none())
        .field("converged_trials", converged)
        .field("trials", trials)
        .row("trials that converged", format!("{converged} of {trials}{cause}"))
        .solve_seconds(outcome.trials.iter().map(|trial| trial.seconds).sum());
}

/// Gives each measurement, and its prediction.
fn compare(report: &mut Report, outcome: &Outcome, limit: Option<&Prediction>, is_penalised: bool) {
    let (mse, angle) = limit.map(|limit| (limit.mse, limit.angle)).unzip();
    report.beside_theory("mse", "mean squared error", Some(outcome.mse()), mse).beside_theory(
        "angle",
        "angle to the signal, in radians",
        Some(outcome.angle()),
        angle,
    );
    if is_penalised {
        let sparsity = limit.and_then(|limit| limit.sparsity);
        let loss = limit.and_then(|limit| limit.training_loss);
        report
            .beside_theory(
                "sparsity",
                "share of non-zero coefficients",
                outcome.sparsity(),
                sparsity,
            )
            .beside_theory(
                "training_loss",
                "mean loss on the training rows",
                outcome.training_loss(),
                loss,
            );
        describe_stability(report, limit.and_then(|limit| limit.stability.zip(limit.is_stable)));
    }
}
