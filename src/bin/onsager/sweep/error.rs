//! Why a sweep was refused, or stopped.

use std::io;
use std::path::{Path, PathBuf};

use onsager::plot::PlotError;

use super::grid::MAX_POINTS;

/// A failure of the sweep as a whole. A point that fails is only a row with an error.
#[derive(Debug, thiserror::Error)]
pub enum SweepError {
    #[error("`{0}` is varied twice")]
    RepeatedAxis(String),
    #[error("the grid has {0} points, and the limit is {MAX_POINTS}")]
    TooManyPoints(String),
    #[error("cannot vary `{flag}.{key}`: the command has no `--{flag} PART` to put `{key}` in")]
    MissingPart { flag: String, key: String },
    #[error("cannot run `{command}`: {cause}")]
    BadCommand { command: String, cause: String },
    #[error("will not write to {}: {cause}. Choose another --out, or remove it", path.display())]
    ForeignFile { path: PathBuf, cause: String },
    #[error("cannot merge {}: {cause}", path.display())]
    ForeignShard { path: PathBuf, cause: String },
    #[error("another sweep is writing to {}. Give each shard its own --out", .0.display())]
    FileInUse(PathBuf),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot plot over {0}: --plot needs one or two axes, and one of them must be numbers")]
    UnplottableAxes(String),
    #[error(
        "the table is saved, but has no numbers to plot under {wanted}. Give --y any of: {found}"
    )]
    NothingToPlot { wanted: String, found: String },
    #[error(transparent)]
    Plot(#[from] PlotError),
}

impl SweepError {
    /// Names the file that an I/O error is about.
    pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}
