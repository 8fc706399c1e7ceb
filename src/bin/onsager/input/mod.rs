//! Reads matrices and vectors from `.npy` files and delimited text, as `docs/files.md` describes.

mod columns;
mod error;
mod layout;
mod npy;
mod number;
mod records;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use memmap2::Mmap;
use onsager::operator::{Dense, Operator, Order, Shape};

use columns::Request;
pub use error::InputError;
use error::Problem;

const BUFFER_BYTES: usize = 1 << 16;

/// A dense matrix read from a file.
#[derive(Debug)]
pub struct Table {
    pub rows: usize,
    pub columns: usize,
    pub column_major: bool,
    /// A name for each column, if the file has a header.
    pub names: Option<Vec<String>>,
    storage: Storage,
}

/// The `rows * columns` entries of a table, in the precision they are stored in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Values<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

#[derive(Debug)]
enum Storage {
    Single(Vec<f32>),
    Double(Vec<f64>),
    MappedSingle(Mmap),
    MappedDouble(Mmap),
}

impl Table {
    /// The entries, in the order that `column_major` gives.
    pub fn values(&self) -> Values<'_> {
        match &self.storage {
            Storage::Single(values) => Values::Single(values),
            Storage::Double(values) => Values::Double(values),
            Storage::MappedSingle(bytes) => Values::Single(bytemuck::cast_slice(bytes)),
            Storage::MappedDouble(bytes) => Values::Double(bytemuck::cast_slice(bytes)),
        }
    }

    /// The table as a matrix, without a copy.
    pub fn operator(&self) -> onsager::Result<Box<dyn Operator + '_>> {
        let shape = Shape::new(self.rows, self.columns);
        let order = if self.column_major { Order::ColumnMajor } else { Order::RowMajor };
        Ok(match self.values() {
            Values::Single(entries) => Box::new(Dense::new(entries, shape, order)?),
            Values::Double(entries) => Box::new(Dense::new(entries, shape, order)?),
        })
    }

    fn position(&self, row: usize, column: usize) -> usize {
        if self.column_major { column * self.rows + row } else { row * self.columns + column }
    }

    fn value_at(&self, position: usize) -> f64 {
        match self.values() {
            Values::Single(values) => values[position].into(),
            Values::Double(values) => values[position],
        }
    }
}

/// Reads a matrix without the columns named in `ignore`.
pub fn read_matrix(path: &Path, ignore: &[String]) -> Result<Table, InputError> {
    let target = None;
    read(path, Request { target, ignore }).map(|(table, _)| table)
}

/// Reads a single row or a single column.
pub fn read_vector(path: &Path) -> Result<Vec<f64>, InputError> {
    let table = read_matrix(path, &[])?;
    let Table { rows, columns, .. } = table;
    if rows != 1 && columns != 1 {
        return Err(Problem::NotVector { rows, columns }.in_file(path));
    }
    Ok((0..rows * columns).map(|at| table.value_at(at)).collect())
}

/// Reads the column `target`, and a matrix of the other columns that are not in `ignore`.
pub fn read_with_target(
    path: &Path,
    target: &str,
    ignore: &[String],
) -> Result<(Table, Vec<f64>), InputError> {
    let target = Some(target);
    read(path, Request { target, ignore })
}

fn read(path: &Path, request: Request) -> Result<(Table, Vec<f64>), InputError> {
    read_by_content(path, request).map_err(|problem| problem.in_file(path))
}

fn read_by_content(path: &Path, request: Request) -> Result<(Table, Vec<f64>), Problem> {
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
    match reader.fill_buf()? {
        start if start.starts_with(npy::MAGIC) => npy::read(reader, request),
        [b'P', b'K', 3, 4, ..] => Err(Problem::Zip),
        [0x1f, 0x8b, ..] => Err(Problem::Gzip),
        start if start.contains(&0) => Err(Problem::Binary),
        _ => text::read(reader, request),
    }
}
