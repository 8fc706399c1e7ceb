//! `onsager fit`.

mod bayesian;
mod candidates;
mod curve;
mod each;
mod findings;
mod path;
mod penalised;

use std::path::{Path, PathBuf};

use onsager::Error;
use onsager::channel::Channel;
use onsager::prior::Prior;

use super::flags::{PenalisedFlags, PlotFlag, SolverFlags};
use crate::classes::{self, Classes, Wanted};
use crate::failure::Failure;
use crate::files::Files;
use crate::input::covariates::{Covariates, ignoring};
use crate::input::{self, Request, Table, Target};
use crate::model_file::SavedModel;
use crate::output::table_path;
use crate::parts::{CHANNELS, PRIORS, Part};
use crate::report::Report;
use crate::save::{checked_path, write_if_converged};
use findings::Findings;

/// What is left out of the model is chosen and tuned on the data.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("penalised")
    .args(["loss", "penalty", "unpenalised", "weights", "path", "path_ratio", "standardise", "no_standardise"])
    .multiple(true)
    .conflicts_with_all(["prior", "channel"]))]
pub struct Fit {
    /// The matrix, a row for each observation, as .npy, Matrix Market or delimited text; or a table with --target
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

    /// The class whose probability is modelled, against the rest [default: the last of two]
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true)]
    positive: Option<String>,

    /// Take each column of Y as a target, and solve them together under --prior and --channel
    #[arg(long, conflicts_with_all = ["target", "positive", "out", "plot", "penalised"])]
    each: bool,

    /// Fit no intercept, which a model with a prior and a channel never has
    #[arg(long)]
    no_intercept: bool,

    /// What is always in the model and never shrunk: columns of X separated by commas, or a file of more columns
    #[arg(long, value_name = "COLUMNS|FILE", conflicts_with = "each")]
    covariates: Option<String>,

    /// Run each chain of the sampler for at least this many sweeps
    #[arg(long, value_name = "N", conflicts_with_all = ["each", "penalised"])]
    sweeps: Option<usize>,

    /// Skip the error bars and the test error
    #[arg(long)]
    no_errors: bool,

    /// Save the model, for `predict`
    #[arg(long, value_name = "FILE.json", value_parser = |text: &str| checked_path(text, &["json"], "a model is saved as JSON (for a table, use --coefficients)"))]
    out: Option<PathBuf>,

    /// Write the coefficients, with their error bars in CSV
    #[arg(long, value_name = "FILE.csv|npy", value_parser = table_path)]
    coefficients: Option<PathBuf>,

    #[arg(long, value_name = "PART", value_parser = |text: &str| PRIORS.parse(text), help = PRIORS.help("The law of each coefficient"))]
    prior: Option<Part<Box<dyn Prior>>>,

    #[arg(long, value_name = "PART", value_parser = |text: &str| CHANNELS.parse(text), help = CHANNELS.help("The law of each observation"))]
    channel: Option<Part<Box<dyn Channel>>>,

    #[command(flatten)]
    penalised: PenalisedFlags,

    /// Columns that are free of the penalty, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    unpenalised: Vec<String>,

    /// What multiplies the loss of each row: a file, or else a column of X
    #[arg(long, value_name = "COLUMN|FILE")]
    weights: Option<String>,

    /// Also solve at this many strengths, from the largest that matters [default: 100]
    #[arg(long, value_name = "COUNT", num_args = 0..=1, require_equals = true, default_missing_value = "100")]
    path: Option<usize>,

    /// The path's smallest strength, as a share of its largest [default: 0.001 for a sparse penalty]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    path_ratio: Option<f64>,

    /// Penalise the coefficients of standardised columns [default with lambda=auto]
    #[arg(long, alias = "standardize", overrides_with = "no_standardise")]
    standardise: bool,

    /// Penalise the coefficients of the columns as they are [default with a given strength]
    #[arg(long, alias = "no-standardize")]
    no_standardise: bool,

    #[command(flatten)]
    solver: SolverFlags,
    #[command(flatten)]
    plot: PlotFlag,
}

/// The user's data, as the library takes them.
struct Data {
    table: Table,
    observations: Vec<f64>,
    classes: Option<Classes>,
    weights: Option<Vec<f64>>,
    covariates: Vec<usize>,
}

impl Fit {
    pub fn files(&self) -> Files {
        (self.plot.files().reading([&self.matrix]).reading(&self.observations))
            .reading([&self.weights, &self.covariates].into_iter().filter_map(file))
            .writing("--out", &self.out)
            .writing("--coefficients", &self.coefficients)
    }

    pub fn run(&self, seed: u64) -> Result<Report, Failure> {
        if self.each {
            return self.solve_each();
        }
        let PenalisedFlags { loss, penalty } = &self.penalised;
        let is_penalised = loss.is_some()
            || penalty.is_some()
            || !self.unpenalised.is_empty()
            || self.weights.is_some()
            || self.path.is_some()
            || self.path_ratio.is_some()
            || self.standardise
            || self.no_standardise;
        let (data, findings) = if is_penalised { self.minimise()? } else { self.infer(seed)? };

        let report = findings.report(&data);
        if !crate::cluster::is_leader() {
            return Ok(report);
        }
        if let Some(path) = &self.coefficients {
            findings.write_table(path, &data.table)?;
        }
        self.plot.draw_all(|| Ok(findings.charts(&data.table)))?;
        write_if_converged(&self.out, !report.stopped_short(), |path| {
            let Findings { description, saved: (response, predictor), .. } = findings;
            let (columns, classes) = (data.table.names, data.classes);
            SavedModel { description, columns, classes, response, predictor }.write(path)
        })?;
        Ok(report)
    }

    /// The file that holds the observations.
    fn target_file(&self) -> &Path {
        self.observations.as_ref().unwrap_or(&self.matrix)
    }

    fn read(&self, wanted: Wanted) -> Result<Data, Failure> {
        let weights_file = file(&self.weights);
        let weights = self.weights.as_deref().filter(|_| weights_file.is_none());
        if self.observations.is_none() && self.target.is_none() {
            return Err(Failure::Usage(
                "give the observations as a second file, or name their column with --target".into(),
            ));
        }
        let apart =
            file(&self.covariates).map(|path| Covariates::read(&path, &self.ignore)).transpose()?;
        let read = |ignore: &[String]| {
            let request = Request { target: self.target.as_deref(), weights, ignore };
            match crate::cluster::ranks() {
                Some(ranks) if ranks.count() > 1 => input::read_share(&self.matrix, request, ranks),
                _ => input::read_table(&self.matrix, request),
            }
        };
        let optional = apart.as_ref().map_or(&[][..], |own| &own.ignored);
        let (input::Data { mut table, target, mut weights }, _) =
            ignoring(&self.ignore, optional, read)?;
        let target = match target {
            Some(target) => target,
            None => input::read_target(self.target_file(), table.rows)?,
        };
        if let Some(path) = weights_file {
            let Target::Numbers(values) = input::read_target(&path, table.rows)? else {
                return Err(Failure::Usage(format!("{}: weights must be numbers", path.display())));
            };
            weights = Some(values);
        }
        let (observations, classes) = classes::encode(target, wanted, self.positive.as_deref())?;
        let covariates = self.find_covariates(&mut table, apart)?;
        Ok(Data { table, observations, classes, weights, covariates })
    }

    /// The places of the covariates in the `table`, after any that are `apart` have joined it.
    fn find_covariates(
        &self,
        table: &mut Table,
        apart: Option<Covariates>,
    ) -> Result<Vec<usize>, Failure> {
        let Some(value) = &self.covariates else { return Ok(Vec::new()) };
        let Some(apart) = apart else {
            let places = value.split(',').map(|name| table.find(name)).collect::<Result<_, _>>();
            return places.map_err(|cause| {
                Failure::Usage(format!("--covariates {value}: that is not a file, and {cause}"))
            });
        };
        let own_rows =
            crate::cluster::ranks().map_or(0..table.rows, |ranks| ranks.share(table.rows));
        let first = table.columns;
        table.append(&apart.table, own_rows).map_err(Failure::at(value))?;
        Ok((first..table.columns).collect())
    }

    /// Names the file that an error is about.
    fn blame(&self, error: Error) -> Failure {
        match error {
            Error::Element { what: "observation", .. }
            | Error::Length { what: "observations", .. } => {
                Failure::at(self.target_file().display())(error)
            }
            Error::MatrixScale { .. } | Error::MatrixEntry { .. } | Error::EmptyMatrix { .. } => {
                Failure::at(self.matrix.display())(error)
            }
            _ => error.into(),
        }
    }
}

/// The file that a flag names, unless it names columns.
fn file(value: &Option<String>) -> Option<PathBuf> {
    value.as_ref().map(PathBuf::from).filter(|path| path.is_file())
}
