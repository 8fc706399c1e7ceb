//! What can go wrong, and the checks on parameters.

/// The result of a fallible call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Bad input, or a calculation that could not reach its accuracy.
///
/// A solver that stops short is not an error: see [`Stop`](crate::solver::Stop).
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)] // Each message explains its fields.
pub enum Error {
    /// A parameter is outside its range.
    #[error("{name} is {value:?}, but it must be {requirement}")]
    Parameter { name: &'static str, value: f64, requirement: &'static str },

    /// Two lengths that must agree do not.
    #[error("there are {found} {what}, but {expected} {reference}")]
    Length { what: &'static str, found: usize, expected: usize, reference: &'static str },

    /// The matrix has no entries.
    #[error("the matrix is empty: it has {rows} rows and {columns} columns")]
    EmptyMatrix { rows: usize, columns: usize },

    /// An entry of the matrix is not a usable number.
    #[error(
        "the matrix holds {value:?} at row {row}, column {column} (counting from 0), \
         but entries must be finite and below 1e140 in size"
    )]
    MatrixEntry { row: usize, column: usize, value: f64 },

    /// The matrix as a whole has no usable scale.
    #[error(
        "the matrix's entries have mean square {mean_square:?}, but it must be positive and finite"
    )]
    MatrixScale { mean_square: f64 },

    /// An element of a vector is not one that the model allows.
    #[error("{what} {index} (counting from 0) is {value:?}, but it must be {requirement}")]
    Element { what: &'static str, index: usize, value: f64, requirement: String },

    /// An index is out of range, or out of order.
    #[error("{what} {position} (counting from 0) is {value}, but it must be {requirement}")]
    Index { what: &'static str, position: usize, value: usize, requirement: String },

    /// A student's channel or loss cannot take what the teacher's channel gives.
    #[error(
        "the teacher's channel can give {value:?}, but for the student it must be {requirement}"
    )]
    Unexplained { value: f64, requirement: String },

    /// The matrix does not fit in memory.
    #[error("a {rows} x {columns} matrix needs {}, which cannot be allocated", size(*gigabytes))]
    TooLarge { rows: usize, columns: usize, gigabytes: f64 },

    /// A task does not fit in memory.
    #[error("{task} needs {}, which cannot be allocated", size(*gigabytes))]
    NoRoom { task: String, gigabytes: f64 },

    /// No model can be learned from the observations.
    #[error(
        "the target {problem}, so no model can be learned from it: pass other observations, or \
         both a prior and a channel"
    )]
    Target { problem: &'static str },

    /// The parts or the options do not go together.
    #[error("{reason}")]
    Unsupported { reason: &'static str },

    /// The theory does not cover this case.
    #[error("the theory does not apply: {reason}")]
    NoTheory { reason: &'static str },

    /// An Ising teacher is too strongly coupled for the theory of learning it.
    #[error(
        "the theory needs a paramagnetic teacher: the coupling is {coupling:?}, but {setting} it \
         must be below {critical:.6} in size"
    )]
    NotParamagnetic { coupling: f64, critical: f64, setting: &'static str },

    /// In the limit, so few samples leave a spin's couplings with no unpenalised estimate.
    #[error(
        "alpha is {alpha:?}, but an unpenalised estimate exists only above {least:.6}: with fewer \
         samples, the other spins predict a spin without error"
    )]
    TooFewSamples { alpha: f64, least: f64 },

    /// In the limit, a penalised problem has no minimiser, or has many.
    #[error("there is no unique minimiser: {reason}")]
    NoUniqueMinimiser { reason: &'static str },

    /// Monte Carlo chains did not forget their states within the effort allowed.
    #[error(
        "the chains did not mix in {sweeps} sweeps: their autocorrelation at a lag of {lag} is still \
         {autocorrelation:.2}; the network may be frozen or glassy, so weaken its couplings or \
         allow more sweeps"
    )]
    Unmixed { sweeps: usize, lag: usize, autocorrelation: f64 },

    /// Every state of a factor graph has weight zero.
    #[error("the factors forbid every value of variable {variable} (counting from 0)")]
    Contradiction { variable: usize },

    /// An integral missed its tolerance.
    #[error("the integral over [{from:?}, {to:?}] {}", integral_fault(*.value, *.error))]
    Integral { from: f64, to: f64, value: f64, error: f64 },

    /// The theory's integrals needed more work than is allowed.
    #[error(
        "the theory's integrals did not settle within {values} evaluations; the model's scales \
         may be too extreme"
    )]
    TooCostly { values: u64 },

    /// An equation of the theory could not be solved.
    #[error("could not find {what}: the search ended at {last:?}")]
    Unsolved { what: &'static str, last: f64 },
}

fn integral_fault(value: f64, error: f64) -> String {
    if !(value + error).is_finite() {
        return "overflows or is undefined; the model's scales may be too extreme".into();
    }
    format!(
        "missed its tolerance: it is {value:?} with an error of {error:?}; the model may be too \
         extreme, or have a kink that it does not declare"
    )
}

fn size(gigabytes: f64) -> String {
    if gigabytes < 1.0 {
        format!("{:.0} MB", (1e3 * gigabytes).ceil())
    } else {
        format!("{gigabytes:.1} GB")
    }
}

/// Passes on a finite `value` for which `holds` is true.
pub(crate) fn require(
    name: &'static str,
    value: f64,
    holds: bool,
    requirement: &'static str,
) -> Result<f64> {
    if holds && value.is_finite() {
        Ok(value)
    } else {
        Err(Error::Parameter { name, value, requirement })
    }
}

/// Parameters stay below this size, so that their squares and ratios are finite.
const LARGEST: f64 = 1e60;

pub(crate) fn finite(name: &'static str, value: f64) -> Result<f64> {
    require(name, value, value.abs() <= LARGEST, "a finite number, at most 1e60 in size")
}

pub(crate) fn positive(name: &'static str, value: f64) -> Result<f64> {
    require(
        name,
        value,
        (1.0 / LARGEST..=LARGEST).contains(&value),
        "positive (from 1e-60 to 1e60)",
    )
}

pub(crate) fn non_negative(name: &'static str, value: f64) -> Result<f64> {
    require(name, value, (0.0..=LARGEST).contains(&value), "zero or positive (at most 1e60)")
}

pub(crate) fn fraction(name: &'static str, value: f64) -> Result<f64> {
    require(name, value, value > 0.0 && value <= 1.0, "above 0 and at most 1")
}

pub(crate) fn open_fraction(name: &'static str, value: f64) -> Result<f64> {
    require(name, value, value > 0.0 && value < 1.0, "strictly between 0 and 1")
}

pub(crate) fn at_least_one(name: &'static str, count: usize) -> Result<usize> {
    require(name, count as f64, count > 0, "at least 1").map(|_| count)
}

pub(crate) fn same_length(
    what: &'static str,
    found: usize,
    expected: usize,
    reference: &'static str,
) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Error::Length { what, found, expected, reference }) }
}

/// The squares of smaller entries can be summed without overflow.
pub(crate) const LARGEST_ENTRY: f64 = 1e140;

pub(crate) fn matrix_entry(row: usize, column: usize, value: f64) -> Result<()> {
    if value.abs() < LARGEST_ENTRY {
        Ok(())
    } else {
        Err(Error::MatrixEntry { row, column, value })
    }
}

/// Checks the index at one `position` of a list.
pub(crate) fn index_below(
    what: &'static str,
    position: usize,
    value: usize,
    bound: usize,
) -> Result<()> {
    if value < bound {
        return Ok(());
    }
    Err(Error::Index { what, position, value, requirement: format!("below {bound}") })
}

/// The verdict of a `validate` method.
pub(crate) fn ensure(holds: bool, requirement: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(requirement.into()) }
}

pub(crate) fn label(y: f64) -> Result<(), String> {
    ensure(y.abs() == 1.0, "-1 or +1")
}

/// Checks that each element is finite and that `validate` has no requirement that it misses.
pub(crate) fn each_element(
    what: &'static str,
    values: &[f64],
    validate: impl Fn(f64) -> Result<(), String>,
) -> Result<()> {
    values.iter().enumerate().try_for_each(|(index, &value)| {
        let verdict = if value.is_finite() { validate(value) } else { Err("finite".into()) };
        verdict.map_err(|requirement| Error::Element { what, index, value, requirement })
    })
}

pub(crate) fn each_non_negative(what: &'static str, values: &[f64]) -> Result<()> {
    each_element(what, values, |value| ensure(value >= 0.0, "zero or positive"))
}
