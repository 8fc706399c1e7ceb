//! The model file that `fit` writes and `predict` reads, as `docs/files.md` describes.

use std::path::Path;

use onsager::fit::{Covariance, Predictor};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::classes::Classes;
use crate::failure::Failure;
use crate::save::write_file;

const FORMAT: &str = "onsager-model";
const VERSION: u64 = 1;

/// All that is needed to predict.
pub struct SavedModel {
    pub description: String,
    /// The names of the columns, if they had any.
    pub columns: Option<Vec<String>>,
    pub classes: Option<Classes>,
    pub response: Response,
    pub predictor: Predictor,
}

/// How a projection becomes an observation.
#[derive(Clone, Serialize, Deserialize)]
pub struct Response {
    /// As `--channel` would name it. With none, only the projection is known.
    pub channel: Option<String>,
    /// What multiplies the projection on its way into the channel.
    pub gain: f64,
}

#[derive(Serialize, Deserialize)]
struct Heading {
    format: String,
    version: u64,
}

/// Version 1. It is apart from the library's types, so that they can change and it cannot.
#[derive(Serialize, Deserialize)]
struct Contents {
    format: String,
    version: u64,
    description: String,
    columns: Option<Vec<String>>,
    classes: Option<Classes>,
    response: Response,
    intercept: f64,
    coefficients: Vec<f64>,
    centre: Vec<f64>,
    central_variance: f64,
    covariance: SavedCovariance,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedCovariance {
    Diagonal(Vec<f64>),
    Full(Vec<f64>),
}

impl SavedModel {
    pub fn write(self, path: &Path) -> Result<(), Failure> {
        let Self { description, columns, classes, response, predictor } = self;
        let Predictor { coefficients, intercept, centre, central_variance, covariance } = predictor;
        let covariance = match covariance {
            Covariance::Diagonal(variances) => SavedCovariance::Diagonal(variances),
            Covariance::Full(entries) => SavedCovariance::Full(entries),
        };
        let (format, version) = (FORMAT.into(), VERSION);
        let contents = Contents {
            format,
            version,
            description,
            columns,
            classes,
            response,
            intercept,
            coefficients,
            centre,
            central_variance,
            covariance,
        };
        write_file(path, || Ok(serde_json::to_vec(&contents)?))
    }

    pub fn read(path: &Path) -> Result<Self, Failure> {
        let contents = read_versioned(path, FORMAT, VERSION, "onsager fit --out")?;
        let Contents {
            description,
            columns,
            classes,
            response,
            intercept,
            coefficients,
            centre,
            central_variance,
            covariance,
            ..
        } = contents;
        let covariance = match covariance {
            SavedCovariance::Diagonal(variances) => Covariance::Diagonal(variances),
            SavedCovariance::Full(entries) => Covariance::Full(entries),
        };
        let predictor = Predictor { coefficients, intercept, centre, central_variance, covariance };
        Ok(Self { description, columns, classes, response, predictor })
    }
}

/// Reads a JSON file that the command `writer` wrote, after checking its format and version.
pub fn read_versioned<T: DeserializeOwned>(
    path: &Path,
    expected_format: &str,
    known_version: u64,
    writer: &str,
) -> Result<T, Failure> {
    let fault = |cause: String| Failure::Usage(format!("{}: {cause}", path.display()));
    let foreign =
        |cause: String| fault(format!("this is not a model that `{writer}` wrote: {cause}"));
    let bytes = std::fs::read(path).map_err(|error| fault(error.to_string()))?;
    let Heading { format, version } =
        serde_json::from_slice(&bytes).map_err(|error| foreign(error.to_string()))?;
    if format != expected_format {
        return Err(foreign(format!("its format is {format:?}")));
    } else if version != known_version {
        return Err(fault(format!(
            "the model has version {version}, but this program reads version {known_version}"
        )));
    }
    serde_json::from_slice(&bytes).map_err(|error| fault(format!("the model is damaged: {error}")))
}
