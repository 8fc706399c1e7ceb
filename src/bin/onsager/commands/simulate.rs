//! `onsager simulate`.

use onsager::experiment::Experiment;
use onsager::plot::Chart;
use onsager::solver::Stop;

use super::flags::{EnsembleFlag, ModelFlags, PlotFlag, SolverFlags, StudentFlags, by_iteration};
use crate::failure::Failure;
use crate::progress::Progress;
use crate::report::{Report, digits, rounded};

/// With no flags, this is a demonstration of compressed sensing.
#[derive(clap::Args)]
#[command(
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
        let mut experiment = Experiment::new(teacher.model(), self.n, self.alpha)?;
        experiment = experiment
            .ensemble(&*ensemble)
            .solver(self.solver.build())
            .trials(self.trials)
            .seed(seed);
        if let Some(student) = &student {
            experiment = experiment.student(student.model());
        }
        let is_traced = self.trace || self.plot.plot.is_some();
        if is_traced {
            experiment = experiment.traced();
        }
        let outcome = {
            let progress = Progress::new("trials", Some(self.trials));
            experiment.run_observed(|_| progress.advance(1))?
        };

        let (shape, method) = (experiment.shape(), outcome.trials[0].method);
        let is_mixed = outcome.trials.iter().any(|trial| trial.method != method);
        let method = if is_mixed { "GAMP and VAMP".into() } else { method.to_string() };
        let mut report = Report::new(format!(
            "{method} on {} x {} {} matrices: {}",
            shape.rows, shape.columns, self.ensemble.ensemble, teacher.description
        ));
        if let Some(student) = &student {
            report.row("student", &student.description);
        }
        let mse = outcome.mse();
        let doubt =
            mse.standard_error.map_or(String::new(), |error| format!(" +- {}", rounded(error, 2)));
        report.field("mse", mse.mean).field("mse_standard_error", mse.standard_error);
        report.row("mean squared error", digits(mse.mean) + &doubt);
        // The measurement stands even where the theory does not.
        let predicted = experiment.predicted_mse();
        report.number("predicted_mse", "predicted by theory", predicted.as_ref().ok().copied());
        if let Err(reason) = &predicted {
            report.no_prediction(reason);
        }
        report.number(
            "iterations",
            "iterations",
            outcome.average(|trial| trial.iterations as f64).mean,
        );

        report.field("solver", method.to_lowercase());
        let converged = outcome.converged();
        let failure = outcome.trials.iter().find(|trial| trial.stop != Stop::Converged);
        let cause = failure
            .map_or(String::new(), |trial| format!(" (the first of the others {})", trial.stop));
        report
            .converged(failure.is_none())
            .field("converged_trials", converged)
            .field("trials", self.trials);
        report.row("trials that converged", format!("{converged} of {}{cause}", self.trials));
        let seconds: f64 = outcome.trials.iter().map(|trial| trial.seconds).sum();
        report.field("solve_seconds", seconds).row("seconds in the solver", rounded(seconds, 3));

        if is_traced {
            let measured = outcome.typical_trace();
            let predicted = experiment.predicted_trace(measured.len()).unwrap_or_default();
            self.plot.draw(|| {
                let chart =
                    Chart::new(&teacher.description, "iteration", "mean squared error").log_y();
                Ok(chart
                    .line("state evolution", by_iteration(&predicted))
                    .points("simulation", by_iteration(&measured)))
            })?;
            if self.trace {
                report.line("").row("iteration", format!("{:<16}theory", "error"));
                for (at, &error) in measured.iter().enumerate() {
                    let theory = predicted.get(at).map_or(String::new(), |&error| digits(error));
                    report.row(&(at + 1).to_string(), format!("{:<16}{theory}", digits(error)));
                }
                report.field("trace", measured).field("predicted_trace", predicted);
            }
        }
        Ok(report)
    }
}
