//! A matrix read from a file.

use std::ops::Range;

use memmap2::Mmap;
use onsager::operator::{Dense, Joined, Operator, Order, Shape, Side, Sparse};
use rayon::prelude::*;

use super::columns::Selection;
use super::covariates::{NOUNS, numbered};
use super::error::InputError;

/// A smaller matrix stays in cache, where bytes are no quicker.
const COMPACTED_ENTRIES: usize = 1 << 20;

/// The feature columns of a file.
#[derive(Debug)]
pub struct Table {
    /// The rows of the file, of which one rank among several holds only its share.
    pub rows: usize,
    pub columns: usize,
    /// A name for each column, if the file has a header.
    pub names: Option<Vec<String>>,
    selection: Selection,
    pub(super) matrix: Matrix,
    /// Columns from another file, which come last.
    appended: Option<Dense<'static, f64>>,
}

#[derive(Debug)]
pub enum Matrix {
    Dense(Array),
    Sparse(Sparse<'static>),
}

impl Table {
    pub(super) fn new(mut matrix: Matrix, selection: Selection) -> Self {
        if let Matrix::Dense(array) = &mut matrix {
            array.compact();
        }
        let Shape { rows, columns } = match &matrix {
            Matrix::Dense(array) => array.shape,
            Matrix::Sparse(sparse) => sparse.shape(),
        };
        Self { rows, columns, names: selection.feature_names(), selection, matrix, appended: None }
    }

    /// The table as a matrix, without a copy.
    pub fn operator(&self) -> onsager::Result<Box<dyn Operator + '_>> {
        let own: Box<dyn Operator> = match &self.matrix {
            Matrix::Sparse(sparse) => Box::new(sparse),
            Matrix::Dense(array @ Array { shape, order, .. }) => match array.values() {
                Values::Byte(entries) => Box::new(Dense::new(entries, *shape, *order)?),
                Values::Single(entries) => Box::new(Dense::new(entries, *shape, *order)?),
                Values::Double(entries) => Box::new(Dense::new(entries, *shape, *order)?),
            },
        };
        Ok(match &self.appended {
            Some(more) => Box::new(Joined::new(own, more)?),
            None => own,
        })
    }

    /// Puts the columns of another table after these. The `rows` are those that this rank holds.
    pub fn append(&mut self, other: &Self, rows: Range<usize>) -> onsager::Result<()> {
        if other.rows != self.rows {
            let (what, reference) = ("rows of covariates", "rows in the matrix");
            return Err(onsager::Error::Length {
                what,
                found: other.rows,
                expected: self.rows,
                reference,
            });
        }
        let (shape, mut entries) =
            (Shape::new(rows.len(), other.columns), vec![0.0; rows.len() * other.columns]);
        other.operator()?.copy_lines(Side::Rows, &Vec::from_iter(rows), &mut entries);
        self.appended = Some(Dense::new(entries, shape, Order::RowMajor)?);
        if self.names.is_some() || other.names.is_some() {
            let names = self.names.get_or_insert_with(|| numbered(NOUNS[0], self.columns));
            names.extend(other.names.clone().unwrap_or_else(|| numbered(NOUNS[1], other.columns)));
        }
        self.columns += other.columns;
        Ok(())
    }

    /// The place in this table of a column of its file, named or numbered as for `--ignore`.
    pub fn find(&self, name_or_number: &str) -> Result<usize, InputError> {
        let place = self.selection.find_feature(name_or_number);
        place.map_err(|problem| InputError::Column(Box::new(problem)))
    }
}

/// A dense matrix.
#[derive(Debug)]
pub struct Array {
    pub shape: Shape,
    pub order: Order,
    pub storage: Storage,
}

#[derive(Debug)]
pub enum Storage {
    Byte(Vec<i8>),
    Single(Vec<f32>),
    Double(Vec<f64>),
    MappedByte(Mmap),
    MappedSingle(Mmap),
    MappedDouble(Mmap),
}

/// The entries of an array, in the precision they are stored in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Values<'a> {
    Byte(&'a [i8]),
    Single(&'a [f32]),
    Double(&'a [f64]),
}

impl Array {
    /// Stores a large array in bytes if it is in memory, and holds only small integers.
    fn compact(&mut self) {
        fn bytes<T: Copy + Into<f64> + Sync>(values: &[T]) -> Option<Storage> {
            let is_small = |&value: &T| f64::from(value.into() as i8) == value.into();
            let fits = values.len() >= COMPACTED_ENTRIES
                && values.par_chunks(1 << 14).all(|part| part.iter().all(is_small));
            fits.then(|| {
                Storage::Byte(values.par_iter().map(|&value| value.into() as i8).collect())
            })
        }
        let compacted = match &self.storage {
            Storage::Single(values) => bytes(values),
            Storage::Double(values) => bytes(values),
            _ => None,
        };
        if let Some(storage) = compacted {
            self.storage = storage;
        }
    }

    pub fn values(&self) -> Values<'_> {
        match &self.storage {
            Storage::Byte(values) => Values::Byte(values),
            Storage::MappedByte(bytes) => Values::Byte(bytemuck::cast_slice(bytes)),
            Storage::Single(values) => Values::Single(values),
            Storage::Double(values) => Values::Double(values),
            Storage::MappedSingle(bytes) => Values::Single(bytemuck::cast_slice(bytes)),
            Storage::MappedDouble(bytes) => Values::Double(bytemuck::cast_slice(bytes)),
        }
    }

    pub fn position(&self, row: usize, column: usize) -> usize {
        match self.order {
            Order::RowMajor => row * self.shape.columns + column,
            Order::ColumnMajor => column * self.shape.rows + row,
        }
    }

    pub fn entry(&self, row: usize, column: usize) -> f64 {
        let position = self.position(row, column);
        match self.values() {
            Values::Byte(values) => values[position].into(),
            Values::Single(values) => values[position].into(),
            Values::Double(values) => values[position],
        }
    }
}
