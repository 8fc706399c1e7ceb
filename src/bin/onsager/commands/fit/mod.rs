//! `onsager fit`.

mod penalised;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use onsager::Error;
use onsager::channel::Channel;
use onsager::fit::Uncertainty;
use onsager::plot::Chart;
use onsager::solver::{Problem, Solution, Stop};

use super::flags::{ModelFlags, PenalisedFlags, PlotFlag, SolverFlags, by_iteration};
use crate::failure::Failure;
use crate::input::{self, Table};
use crate::progress::Progress;
use crate::report::{Report, digits, rounded};

const LISTED_COEFFICIENTS: usize = 10;

#[derive(clap::Args)]
#[command(mut_arg("prior", |prior| prior.required(false)), mut_arg("channel", |channel| channel.required(false)))]
pub struct Fit {
    /// The matrix, a row for each observation, as .npy or delimited text; or a table with --target
    #[arg(value_name = "X")]
    matrix: PathBuf,

    /// The observations
    #[arg(value_name = "Y", conflicts_with = "target")]
    observations: Option<PathBuf>,

    /// The column of X that holds the observations, by name or by number from 1
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,

    /// Columns of X to leave out, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    ignore: Vec<String>,

    /// Fit no intercept, which a model with a prior and a channel never has
    #[arg(long)]
    no_intercept: bool,

    /// Skip the error bars
    #[arg(long)]
    no_errors: bool,

    #[command(flatten)]
    model: Option<ModelFlags>,
    #[command(flatten)]
    penalised: PenalisedFlags,
    #[command(flatten)]
    solver: SolverFlags,
    #[command(flatten)]
    pub plot: PlotFlag,
}

impl Fit {
    pub fn run(&self) -> Result<Report, Failure> {
        if let Some(estimator) = self.penalised.estimator()? {
            return self.minimise(&estimator);
        }
        let owned = self
            .model
            .as_ref()
            .ok_or(Failure::Usage("give --prior and --channel, or --loss and --penalty".into()))?
            .build()?;
        let model = owned.model();
        let (table, mut observations) = self.read()?;
        let mut report = Report::new(format!(
            "Fit to {} rows and {} columns: {}",
            table.rows, table.columns, owned.description
        ));
        if relabel(&mut observations, model.channel) {
            report.row("labels", "0 is read as -1");
        }

        let clock = Instant::now();
        let matrix = table.operator().map_err(Failure::at(self.matrix.display()))?;
        let problem =
            Problem::bayesian(&*matrix, &observations, model).map_err(|error| self.blame(error))?;
        let progress = Progress::new("iterations", None);
        let solution = self.solver.build().solve_observed(&problem, |step| {
            if step.iteration % 8 == 0 {
                progress.advance(8);
            }
            ControlFlow::Continue(())
        });
        let (solution, seconds) =
            (solution.map_err(|error| self.blame(error))?, clock.elapsed().as_secs_f64());
        drop(progress);
        report.field("intercept", ()).field("names", table.names.clone());
        describe_run(&mut report, &solution, seconds);

        let clock = Instant::now();
        let assessed = (!self.no_errors)
            .then(|| Uncertainty::of(&solution, &*matrix, &observations, model))
            .transpose()?;
        report.field("error_seconds", assessed.as_ref().map(|_| clock.elapsed().as_secs_f64()));
        if let Some(Err(reason)) = &assessed {
            report
                .field("no_errors", reason.to_string())
                .row("no error bars, because", reason.to_string());
        }
        let uncertainty = assessed.and_then(Result::ok);
        describe(&mut report, &table, &solution, uncertainty.as_ref());

        self.plot.draw(|| {
            let chart = Chart::new(&owned.description, "coefficient", "estimate");
            let points = by_iteration(&solution.estimate);
            Ok(match &uncertainty {
                Some(uncertainty) => {
                    let bars = points
                        .zip(&uncertainty.standard_errors)
                        .map(|((column, value), &error)| (column, value, error));
                    chart.points_with_errors("posterior mean and standard error", bars)
                }
                None => chart.points("estimate", points),
            })
        })?;
        Ok(report)
    }

    fn read(&self) -> Result<(Table, Vec<f64>), Failure> {
        let (target, ignore) = (self.target.as_deref(), &self.ignore);
        let data =
            input::read_table(&self.matrix, input::Request { target, weights: None, ignore })?;
        let target = match (&self.observations, data.target) {
            (Some(path), _) => input::read_target(path, data.table.rows)?,
            (None, Some(target)) => target,
            (None, None) => {
                return Err(Failure::Usage(
                    "give the observations as a second file, or name their column with --target"
                        .into(),
                ));
            }
        };
        match target {
            input::Target::Numbers(values) => Ok((data.table, values)),
            input::Target::Words { .. } => Err(Failure::Usage("the target must be numbers".into())),
        }
    }

    /// Names the file that an error is about.
    fn blame(&self, error: Error) -> Failure {
        match error {
            Error::Element { .. } | Error::Length { .. } => {
                Failure::at(self.observations.as_ref().unwrap_or(&self.matrix).display())(error)
            }
            Error::MatrixScale { .. } => Failure::at(self.matrix.display())(error),
            _ => error.into(),
        }
    }
}

/// Turns the labels 0 and 1 into the -1 and +1 of a two-class channel. Says if it did.
fn relabel(observations: &mut [f64], channel: &dyn Channel) -> bool {
    let has_signs = channel.outputs(0.0, 1.0).labels() == Some(&[-1.0, 1.0]);
    let is_needed = has_signs
        && observations.contains(&0.0)
        && observations.iter().all(|&y| y == 0.0 || y == 1.0);
    if is_needed {
        observations.iter_mut().for_each(|y| *y = 2.0 * *y - 1.0);
    }
    is_needed
}

fn describe(
    report: &mut Report,
    table: &Table,
    solution: &Solution,
    uncertainty: Option<&Uncertainty>,
) {
    report.field("standard_errors", uncertainty.map(|found| &found.standard_errors[..]));
    report.field(
        "inclusion_probabilities",
        uncertainty.map(|found| &found.inclusion_probabilities[..]),
    );
    report.number(
        "expected_mse",
        "error expected on these data",
        uncertainty.map(|found| found.expected_mse),
    );
    report.number(
        "predicted_mse",
        "error predicted by theory",
        uncertainty.and_then(|found| found.predicted_mse.clone().ok()),
    );

    if let Some(Err(reason)) = uncertainty.map(|found| &found.predicted_mse) {
        report.no_prediction(reason);
    }

    let estimate = &solution.estimate;
    let mut order: Vec<usize> = (0..estimate.len()).collect();
    order.sort_by(|&left, &right| estimate[right].abs().total_cmp(&estimate[left].abs()));
    let heading = if uncertainty.is_some() {
        "estimate        standard error  P(not zero)"
    } else {
        "estimate"
    };
    report.line("").row("largest coefficients", heading);
    for &column in order.iter().take(LISTED_COEFFICIENTS) {
        let name = table.names.as_ref().map_or_else(
            || format!("coefficient {}", column + 1),
            |names| names[column].escape_debug().to_string(),
        );
        let doubt = uncertainty.map_or(String::new(), |found| {
            format!(
                "{:<16}{:.3}",
                rounded(found.standard_errors[column], 3),
                found.inclusion_probabilities[column]
            )
        });
        report.row(&name, format!("{:<16}{doubt}", digits(estimate[column])).trim_end());
    }
    if estimate.len() > LISTED_COEFFICIENTS {
        report.line("").line(format!("Add --json for all {} coefficients.", estimate.len()));
    }
}

fn describe_run(report: &mut Report, solution: &Solution, seconds: f64) {
    report.field("coefficients", &solution.estimate[..]);
    report
        .converged(solution.converged())
        .field("iterations", solution.iterations)
        .field("residual", solution.residual);
    report.row(
        "the solver",
        format!("{} {} after {} iterations", solution.method, solution.stop, solution.iterations),
    );
    if solution.stop == Stop::Contradiction {
        report.row("", "choose a channel with noise, such as probit or logistic");
    }
    report.field("solver", solution.method.to_string().to_lowercase());
    report.field("solve_seconds", seconds).row("seconds in the solver", rounded(seconds, 3));
}
