//! Reads matrices and targets from `.npy`, Matrix Market and delimited text, as `docs/files.md`
//! describes.

mod array;
mod columns;
pub mod covariates;
mod edges;
mod error;
mod layout;
mod market;
mod npy;
mod number;
mod records;
mod scanner;
mod table;
mod target;
#[cfg(test)]
mod tests;
mod text;
mod vector;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use onsager::ising::Network;
use onsager::operator::Ranks;

use columns::Query;
pub use columns::Request;
pub use error::InputError;
use error::Problem;
pub use npy::MAGIC as NPY_MAGIC;
pub use table::Table;
pub use target::Target;

const BUFFER_BYTES: usize = 1 << 16;

/// A table, and the columns that were set apart from it.
#[derive(Debug)]
pub struct Data {
    pub table: Table,
    pub target: Option<Target>,
    pub weights: Option<Vec<f64>>,
}

/// Reads the requested columns, and a matrix of those that the request does not name.
pub fn read_table(path: &Path, request: Request) -> Result<Data, InputError> {
    read(path, Query { request, features: &[] })
}

/// Reads this rank's rows, and no others. The table counts all the rows.
pub fn read_share(path: &Path, request: Request, ranks: &dyn Ranks) -> Result<Data, InputError> {
    let query = Query { request, features: &[] };
    with_file(path, |format, reader| match format {
        Format::Npy if query.names().next().is_none() => npy::read_share(reader, ranks),
        Format::Npy => Err(Problem::Unshared(
            "a column is set apart; give Y and any weights in files of their own, and ignore no columns",
        )),
        _ => Err(Problem::Unshared("this is not a .npy file; convert it with numpy.save")),
    })
}

/// Reads a matrix without the columns named in `ignore`.
pub fn read_matrix(path: &Path, ignore: &[String]) -> Result<Table, InputError> {
    read_named(path, &[], ignore)
}

/// Reads the columns `names`, in that order. With no header or no names, it reads all but `ignore`.
pub fn read_named(path: &Path, names: &[String], ignore: &[String]) -> Result<Table, InputError> {
    let request = Request { ignore, ..Request::default() };
    Ok(read(path, Query { request, features: names })?.table)
}

/// Reads a single row or column, which must hold a value for each of `rows` rows.
pub fn read_target(path: &Path, rows: usize) -> Result<Target, InputError> {
    with_file(path, |format, mut reader| match format {
        Format::Npy => npy::read_target(reader, rows),
        Format::Market => vector::from_table(&market::read(reader, Query::default())?.table, rows),
        Format::Text => {
            let mut bytes = Vec::new();
            reader.read_to_end(&mut bytes)?;
            vector::from_text(&bytes, rows)
        }
    })
}

/// Reads an edge list, and the names of its spins unless they are numbered.
pub fn read_edges(path: &Path) -> Result<(Network, Option<Vec<String>>), InputError> {
    with_file(path, |_, reader| edges::read(reader))
}

fn read(path: &Path, query: Query) -> Result<Data, InputError> {
    with_file(path, |format, reader| match format {
        Format::Npy => npy::read(reader, query),
        Format::Market => market::read(reader, query),
        Format::Text => text::read(reader, query),
    })
}

/// Solvers hold vectors as long as each side, so a few entries must not claim any length.
fn is_too_empty(length: usize, entries: usize) -> bool {
    const FREE_LENGTH: usize = 1 << 20;
    const LENGTH_FOR_AN_ENTRY: usize = 100;
    length.saturating_sub(FREE_LENGTH) / LENGTH_FOR_AN_ENTRY > entries
}

enum Format {
    Npy,
    Market,
    Text,
}

fn with_file<T>(
    path: &Path,
    read: impl FnOnce(Format, BufReader<File>) -> Result<T, Problem>,
) -> Result<T, InputError> {
    let open_and_read = || {
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
        read(format_of(reader.fill_buf()?)?, reader)
    };
    open_and_read().map_err(|problem| problem.in_file(path))
}

fn format_of(start: &[u8]) -> Result<Format, Problem> {
    match start {
        _ if start.starts_with(npy::MAGIC) => Ok(Format::Npy),
        [b'P', b'K', 3, 4, ..] => Err(Problem::Zip),
        [0x1f, 0x8b, ..] => Err(Problem::Gzip),
        _ if start.contains(&0) => Err(Problem::Binary),
        _ if market::has_banner(start) => Ok(Format::Market),
        _ => Ok(Format::Text),
    }
}
