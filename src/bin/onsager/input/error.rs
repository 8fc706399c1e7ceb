//! What can be wrong with a file, and how to say so.

use std::io;
use std::path::{Path, PathBuf};

use thiserror::Error;

use super::columns::Selection;

/// Why a file gave no table.
#[derive(Debug, Error)]
pub enum InputError {
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{path}: {problem}")]
    Invalid { path: PathBuf, problem: Box<Problem> },
    /// A column that a table does not have.
    #[error(transparent)]
    Column(Box<Problem>),
}

/// An [`InputError`] before it is given the name of its file.
#[derive(Debug, Error)]
pub enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file holds no data")]
    Empty,
    #[error("the matrix does not fit in memory")]
    OutOfMemory(#[from] std::collections::TryReserveError),
    #[error("expected one row or one column, but found {rows} rows and {columns} columns")]
    NotVector { rows: usize, columns: usize },
    #[error("found {found} values{}, but the matrix has {expected} rows",
        .header.as_ref().map(|name| format!(" below the header {:?}", shorten(name))).unwrap_or_default())]
    Length { found: usize, expected: usize, header: Option<String> },
    #[error(
        "found {} values, but the matrix has {expected} rows; if the first, 0, is the header that \
         pandas gives to an unnamed column, delete it or replace it with a name",
        .expected + 1
    )]
    LeadingZero { expected: usize },
    #[error("row {row}, column {column}: {value} is not a finite number")]
    NotFinite { row: usize, column: usize, value: f64 },
    #[error(transparent)]
    Matrix(#[from] onsager::Error),
    #[error(transparent)]
    Market(#[from] MarketProblem),
    #[error(transparent)]
    Edges(#[from] EdgeProblem),
    #[error("this is a zip archive, such as .npz or .xlsx; save the array as .npy or CSV")]
    Zip,
    #[error("the file is compressed with gzip; decompress it first")]
    Gzip,
    #[error("this is neither a .npy file nor UTF-8 text; save it as one of those")]
    Binary,

    #[error("the .npy header is damaged")]
    NpyHeader,
    #[error("a .npy file must be a regular file, not a pipe")]
    NpyPipe,
    #[error("the array holds {0}; save it as float64 or float32")]
    NpyType(String),
    #[error("the array has shape {0:?}, but it must have one or two dimensions")]
    NpyDimensions(Vec<usize>),
    #[error("entry {entry}: {fault}")]
    NpyEntry { entry: usize, fault: Fault },
    #[error("the file is cut short: shape {shape:?} needs {needed} bytes, but it has {found}")]
    NpyTruncated { shape: Vec<usize>, needed: u128, found: u64 },

    #[error("each rank must read only its own rows, but {0}")]
    Unshared(&'static str),
    #[error("there are {ranks} ranks but only {rows} rows, and each rank needs one")]
    TooManyRanks { ranks: usize, rows: usize },

    #[error("line {line} is not UTF-8 text; save the file as UTF-8")]
    NotUtf8 { line: usize },
    #[error("line {line}: a cell opens with a quote but does not end with one")]
    Quote { line: usize },
    #[error("line {line}, column {column}: expected {expected} cells in the row, but found {found}",
        column = .found.min(.expected) + 1)]
    Ragged { line: usize, expected: usize, found: usize },
    #[error(
        "line {line} is not a header for the {columns} columns below it; if it is a title, start \
         it with \"# \", and if it names one column with decimal commas, use decimal points"
    )]
    LoneTitle { line: usize, columns: usize },
    #[error(
        "line {line} counts up from 0, so it could be data or the header that pandas gives to \
         unnamed columns; delete it if it is a header, or put a line of names above it"
    )]
    CountingRow { line: usize },
    #[error("line {line} looks like a row of totals; delete it, or relabel it if it is data")]
    Totals { line: usize },
    #[error("{place}: {fault}")]
    Cell { place: String, fault: Fault },

    #[error("no column is named {name:?}; the columns are {}", list(.names))]
    UnknownName { name: String, names: Vec<String> },
    #[error("more than one column is named {0:?}")]
    RepeatedName(String),
    #[error("the only column like {0:?} also matches another name of the model")]
    SharedColumn(String),
    #[error("there is no column {name:?}; with no header, columns are numbered 1 to {columns}")]
    UnknownNumber { name: String, columns: usize },
    #[error(
        "column {0:?} is not a feature: it is ignored, or holds the target, weights or row labels"
    )]
    NotFeature(String),
    #[error("column {0:?} cannot be both the target and the weights")]
    TargetAsWeights(String),
}

/// What is wrong with a Matrix Market file.
#[derive(Debug, Error)]
pub enum MarketProblem {
    #[error("the Matrix Market banner has {:?} where it needs one of: {}", shorten(.found), .choices.join(", "))]
    Banner { found: String, choices: &'static [&'static str] },
    #[error("the header claims a symmetry, but the matrix is {rows} x {columns}")]
    NotSquare { rows: usize, columns: usize },
    #[error("the header claims {count} entries or more, which a file of {bytes} bytes cannot hold")]
    TooShort { count: usize, bytes: u64 },
    #[error(
        "the header claims a {rows} x {columns} matrix, which is too large for its {count} \
         entries; remove the empty rows and columns"
    )]
    TooEmpty { rows: usize, columns: usize, count: usize },
    #[error("the header claims {count} entries, but the file has {found}")]
    Count { count: usize, found: usize },
    #[error("line {line}: a skew-symmetric matrix cannot have {value} on its diagonal")]
    Diagonal { line: usize, value: f64 },
    #[error(
        "line {line} is across the diagonal from the entries before it; store one triangle, or \
         call the matrix \"general\""
    )]
    BothTriangles { line: usize },
}

/// What is wrong with an edge list.
#[derive(Debug, Error)]
pub enum EdgeProblem {
    #[error("found {0} columns, but an edge list has three: two spins and their coupling")]
    Columns(usize),
    #[error("line {line}: {cell:?} is neither the name of a spin nor a whole number from 0")]
    Spin { line: usize, cell: String },
    #[error(
        "line {line} gives {value:?} to the pair to which line {earlier_line} gave {earlier:?}"
    )]
    Repeated { line: usize, value: f64, earlier_line: usize, earlier: f64 },
    #[error(
        "the numbers imply {size} spins, which is too many for {lines} lines; number the spins \
         without gaps, or give them names"
    )]
    TooEmpty { size: usize, lines: usize },
}

impl Problem {
    /// Drops the advice to ignore a column, for a file to which `--ignore` does not apply.
    pub fn without_advice(self) -> Self {
        match self {
            Self::Cell { place, fault: Fault::Text { cell, .. } } => {
                Self::Cell { place, fault: Fault::NotNumber(cell) }
            }
            other => other,
        }
    }

    pub fn in_file(self, path: &Path) -> InputError {
        let path = path.to_owned();
        match self {
            Self::Io(cause) => InputError::Unreadable { path, cause },
            other => InputError::Invalid { path, problem: Box::new(other) },
        }
    }
}

/// What is wrong with one cell.
#[derive(Clone, Debug, Error)]
pub enum Fault {
    #[error("the value is missing")]
    Missing,
    #[error("{:?} marks a missing value", shorten(.0))]
    MarkedMissing(String),
    #[error("{:?} is not a number; to leave out a column of text, pass --ignore {ignore}", shorten(.cell))]
    Text { cell: String, ignore: String },
    #[error("{:?} is a number in a column of words", shorten(.0))]
    AmongWords(String),
    #[error("{:?} is not a whole number from {least} to {most}", shorten(.cell))]
    NotWhole { cell: String, least: usize, most: usize },
    #[error("{:?} is not a number", shorten(.0))]
    NotNumber(String),
    #[error("{:?} is not a finite number", shorten(.0))]
    NotFinite(String),
    #[error("{0:?} has a different decimal mark from the numbers before it")]
    MixedMarks(String),
    #[error(
        "{0:?} could have a decimal mark or a thousands separator; remove thousands separators, \
         or save the file with decimal points and commas between cells"
    )]
    AmbiguousMark(String),
}

impl Fault {
    /// The fault of a feature that holds text from its first row.
    pub fn text(cell: &str, selection: &Selection, column: usize) -> Self {
        let ignore = match &selection.heading.names {
            Some(names) => format!("{:?}", names[column]),
            None => {
                format!("{}, or --ignore {:?} if this line is a header", column + 1, shorten(cell))
            }
        };
        Self::Text { cell: cell.to_owned(), ignore }
    }
}

/// A fault, on a line that counts from 1 and in a column that counts from 0.
#[derive(Clone, Debug)]
pub struct BadCell {
    pub line: usize,
    pub column: usize,
    pub fault: Fault,
}

impl BadCell {
    /// The problem, given the name of the column if it has one.
    pub fn under(self, name: Option<&str>) -> Problem {
        let name = name.map_or(String::new(), |name| format!(" ({:?})", shorten(name)));
        let place = format!("line {}, column {}{name}", self.line, self.column + 1);
        Problem::Cell { place, fault: self.fault }
    }
}

fn shorten(text: &str) -> String {
    const MOST_CHARACTERS: usize = 60;
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Lists names, and keeps both ends of a long list because the target is usually at one of them.
fn list(names: &[String]) -> String {
    const AT_EACH_END: usize = 20;
    let quote = |name: &String| format!("{:?}", shorten(name));
    let mut items: Vec<_> = names.iter().map(quote).collect();
    if items.len() > 2 * AT_EACH_END {
        let middle = AT_EACH_END..items.len() - AT_EACH_END;
        let summary = format!("({} more)", middle.len());
        items.splice(middle, [summary]);
    }
    items.join(", ")
}
