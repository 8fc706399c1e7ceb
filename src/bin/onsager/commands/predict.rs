//! `onsager predict`.

use std::path::PathBuf;

use onsager::channel::Gaussian;
use onsager::fit::Link;
use onsager::plot::Chart;
use onsager::solver::Beliefs;
use serde_json::Value;

use super::flags::{PlotFlag, by_iteration};
use crate::classes::{self, Classes};
use crate::failure::Failure;
use crate::files::Files;
use crate::input;
use crate::input::covariates::{Covariates, NOUNS, ignoring, numbered};
use crate::model_file::{Response, SavedModel};
use crate::output::{Column, table_path, write_table};
use crate::parts::CHANNELS;
use crate::report::{Report, digits};

#[derive(clap::Args)]
pub struct Predict {
    /// A file from `fit --out`
    #[arg(value_name = "MODEL")]
    model: PathBuf,

    /// The new rows. Columns are matched by name if both files have names, and otherwise by place
    #[arg(value_name = "X")]
    matrix: PathBuf,

    /// Columns of X to leave out, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    ignore: Vec<String>,

    /// The covariates of the new rows, if `fit` had them in a file of their own
    #[arg(long, value_name = "FILE")]
    covariates: Option<PathBuf>,

    /// Write the predictions, and not list them
    #[arg(long, value_name = "FILE.csv|npy", value_parser = table_path)]
    out: Option<PathBuf>,

    #[command(flatten)]
    plot: PlotFlag,
}

impl Predict {
    pub fn files(&self) -> Files {
        let files = self.plot.files().writing("--out", &self.out);
        files.reading([&self.model, &self.matrix]).reading(&self.covariates)
    }

    pub fn run(&self) -> Result<Report, Failure> {
        let model = SavedModel::read(&self.model)?;
        let table = self.read(model.columns.as_deref().unwrap_or_default())?;
        let rows = table.operator().map_err(Failure::at(self.matrix.display()))?;
        let both = format!("{} on {}", self.model.display(), self.matrix.display());
        let projections = model.predictor.project(&*rows).map_err(Failure::at(&both))?;
        let (mean, variance) = observe(&model.response, &projections)
            .map_err(|cause| Failure::Usage(format!("{both}: {cause}")))?;

        let mut report = Report::new(format!(
            "Predictions for {} rows: {}",
            table.rows,
            model.description.escape_debug()
        ));
        let (title, shown, labels) = match &model.classes {
            Some(classes) => {
                let (probability, labels) =
                    classify(&mut report, classes, &mean, variance.is_some());
                ("probability", probability, Some(labels))
            }
            None => {
                report.field("mean", &mean[..]).field("variance", variance.clone());
                report.nulls(&["label", "probability", "positive_class"]);
                ("mean", Some(mean), None)
            }
        };
        let mut columns = Vec::new();
        columns.extend(labels.as_deref().map(|labels| ("label", Column::Words(labels))));
        columns.extend(shown.as_deref().map(|shown| (title, Column::Numbers(shown))));
        columns.extend(
            variance
                .as_deref()
                .filter(|_| labels.is_none())
                .map(|variance| ("variance", Column::Numbers(variance))),
        );
        match &self.out {
            Some(path) => {
                write_table(path, None, &columns)?;
                report.row("written to", path.display().to_string());
            }
            None => list(&mut report, table.rows, &columns),
        }
        let points = by_iteration(shown.as_deref().unwrap_or_default());
        self.plot.draw(|| {
            Ok(Chart::new(&model.description, "row", title).points("prediction", points))
        })?;
        Ok(report)
    }

    /// The new rows, whose columns the model gave these `names`, if any.
    fn read(&self, names: &[String]) -> Result<input::Table, Failure> {
        let Some(path) = &self.covariates else {
            return Ok(input::read_named(&self.matrix, names, &self.ignore)?);
        };
        let Covariates { table, ignored } = Covariates::read(path, &self.ignore)?;
        let parts = names.split_at(names.len().saturating_sub(table.columns));
        let [own, of_covariates] = [(parts.0, NOUNS[0]), (parts.1, NOUNS[1])]
            .map(|(names, noun)| if names == numbered(noun, names.len()) { &[] } else { names });
        let read = |ignore: &[String]| input::read_named(&self.matrix, own, ignore);
        let (mut table, _) = ignoring(&self.ignore, &ignored, read)?;
        let covariates = input::read_named(path, of_covariates, &ignored)?;
        table.append(&covariates, 0..table.rows).map_err(Failure::at(path.display()))?;
        Ok(table)
    }
}

/// The mean of each observation and, if there is a channel, its variance.
fn observe(
    response: &Response,
    projections: &Beliefs,
) -> Result<(Vec<f64>, Option<Vec<f64>>), String> {
    let channel = match &response.channel {
        Some(name) => CHANNELS.parse(name)?.build().map_err(|failure| failure.to_string())?,
        None => Box::new(Gaussian::NOISELESS),
    };
    let moments = Link::new(&*channel, response.gain)
        .and_then(|link| link.predict(projections))
        .map_err(|error| error.to_string())?;
    let (mean, variance): (Vec<f64>, Vec<f64>) =
        moments.iter().map(|found| (found.mean, found.variance)).unzip();
    let variance = response.channel.is_some().then_some(variance);
    let is_unsound = |&row: &usize| {
        !(mean[row] + variance.as_ref().map_or(0.0, |variance| variance[row])).is_finite()
    };
    match (0..mean.len()).find(is_unsound) {
        Some(row) => Err(format!("the prediction for row {} overflows", row + 1)),
        None => Ok((mean, variance)),
    }
}

/// Reports the classes, given the mean of each sign. Returns the probabilities and the labels.
fn classify(
    report: &mut Report,
    classes: &Classes,
    signs: &[f64],
    is_calibrated: bool,
) -> (Option<Vec<f64>>, Vec<String>) {
    let label = |sign: &f64| if *sign > 0.0 { &classes.positive } else { &classes.negative };
    let probability: Option<Vec<f64>> = is_calibrated
        .then(|| signs.iter().map(|sign| (0.5 + 0.5 * sign).clamp(0.0, 1.0)).collect());
    // Words count as 0 and 1.
    let ends = classes.negative.as_f64().zip(classes.positive.as_f64());
    let (low, high) = ends.unwrap_or((0.0, 1.0));
    let each = |moment: &dyn Fn(f64) -> f64| {
        probability.as_ref().map(|all| all.iter().map(|&chance| moment(chance)).collect::<Vec<_>>())
    };
    report
        .field("mean", each(&|chance| low + chance * (high - low)))
        .field("variance", each(&|chance| chance * (1.0 - chance) * (high - low).powi(2)))
        .field("label", signs.iter().map(label).cloned().collect::<Vec<Value>>())
        .field("probability", probability.clone())
        .field("positive_class", classes.positive.clone());
    report.row(
        "the probability is of the class",
        classes::text(&classes.positive).escape_debug().to_string(),
    );
    (probability, signs.iter().map(label).map(classes::text).collect())
}

fn list(report: &mut Report, rows: usize, columns: &[(&str, Column)]) {
    report.cells("row", columns.iter().map(|column| column.0.to_owned()));
    for row in 0..rows {
        let cell = |(_, column): &(&str, Column)| match column {
            Column::Numbers(values) => digits(values[row]),
            Column::Words(words) => words[row].escape_debug().to_string(),
        };
        report.cells(&(row + 1).to_string(), columns.iter().map(cell));
    }
}
