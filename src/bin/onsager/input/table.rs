//! A matrix read from a file.

use memmap2::Mmap;
use onsager::operator::{Dense, Operator, Order, Shape, Sparse};

use super::columns::Selection;
use super::error::InputError;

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
}

#[derive(Debug)]
pub enum Matrix {
    Dense(Array),
    Sparse(Sparse<'static>),
}

impl Table {
    pub(super) fn new(matrix: Matrix, selection: Selection) -> Self {
        let Shape { rows, columns } = match &matrix {
            Matrix::Dense(array) => array.shape,
            Matrix::Sparse(sparse) => sparse.shape(),
        };
        Self { rows, columns, names: selection.feature_names(), selection, matrix }
    }

    /// The table as a matrix, without a copy.
    pub fn operator(&self) -> onsager::Result<Box<dyn Operator + '_>> {
        Ok(match &self.matrix {
            Matrix::Sparse(sparse) => Box::new(sparse),
            Matrix::Dense(array @ Array { shape, order, .. }) => match array.values() {
                Values::Single(entries) => Box::new(Dense::new(entries, *shape, *order)?),
                Values::Double(entries) => Box::new(Dense::new(entries, *shape, *order)?),
            },
        })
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
    Single(Vec<f32>),
    Double(Vec<f64>),
    MappedSingle(Mmap),
    MappedDouble(Mmap),
}

/// The entries of an array, in the precision they are stored in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Values<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

impl Array {
    pub fn values(&self) -> Values<'_> {
        match &self.storage {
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
            Values::Single(values) => values[position].into(),
            Values::Double(values) => values[position],
        }
    }
}
