//! A file of covariates beside the matrix's own.

use std::path::Path;

use super::error::{InputError, Problem};
use super::{Table, read_matrix};

/// What stands for the name of a column that has none, where the other file has names.
pub const NOUNS: [&str; 2] = ["coefficient", "covariate"];

/// Covariates, with the columns to ignore that their file has.
pub struct Covariates {
    pub table: Table,
    pub ignored: Vec<String>,
}

impl Covariates {
    /// Reads the file. Of the columns to `ignore`, those that are numbered are the matrix's.
    pub fn read(path: &Path, ignore: &[String]) -> Result<Self, InputError> {
        let is_name = |name: &&String| name.trim().parse::<usize>().is_err();
        let names: Vec<String> = ignore.iter().filter(is_name).cloned().collect();
        let (table, ignored) = ignoring(&names, &names, |ignore| read_matrix(path, ignore))?;
        Ok(Self { table, ignored })
    }
}

/// Reads a file without the columns to `ignore`, of which it need not have the `optional` ones.
/// Those that it had come with it.
pub fn ignoring<T>(
    ignore: &[String],
    optional: &[String],
    read: impl Fn(&[String]) -> Result<T, InputError>,
) -> Result<(T, Vec<String>), InputError> {
    let mut ignore = ignore.to_vec();
    loop {
        let found = read(&ignore);
        if let Err(InputError::Invalid { problem, .. }) = &found
            && let Problem::UnknownName { name, .. } | Problem::UnknownNumber { name, .. } =
                &**problem
            && let Some(at) = ignore.iter().position(|own| own == name && optional.contains(own))
        {
            ignore.remove(at);
        } else {
            return Ok((found?, ignore));
        }
    }
}

pub fn numbered(noun: &str, count: usize) -> Vec<String> {
    (1..=count).map(|at| format!("{noun} {at}")).collect()
}
