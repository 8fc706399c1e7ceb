//! The size of a matrix, its two sides and its layout.

use std::ops::{Index, IndexMut};

use crate::memory::has_room;
use crate::{Error, Result};

/// The size of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The number of rows, or observations: the papers' M.
    pub rows: usize,
    /// The number of columns, or unknowns: the papers' N.
    pub columns: usize,
}

impl Shape {
    /// The shape with this many rows and columns.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, columns }
    }

    /// Rows for each column.
    pub fn alpha(self) -> f64 {
        self.rows as f64 / self.columns as f64
    }

    /// The number of lines on one side.
    pub fn count(self, side: Side) -> usize {
        [self.rows, self.columns][side]
    }

    /// The number of entries, if memory can hold that many of `T`.
    pub(crate) fn fitting<T>(self) -> Result<usize> {
        self.with_room_for::<T>(self.rows as f64 * self.columns as f64)?;
        Ok(self.rows * self.columns)
    }

    /// This shape, if memory can hold the `count` values of `T` that a matrix of it needs.
    pub(crate) fn with_room_for<T>(self, count: f64) -> Result<Self> {
        let Self { rows, columns } = self;
        let bytes = count * size_of::<T>() as f64;
        if !has_room(bytes) {
            return Err(Error::TooLarge { rows, columns, gigabytes: bytes / 1e9 });
        }
        Ok(self)
    }

    /// This shape, if it has entries and memory can hold `count` vectors of its longer side.
    pub(super) fn with_vectors(self, count: usize) -> Result<Self> {
        self.non_empty()?.with_room_for::<f64>(count as f64 * self.rows.max(self.columns) as f64)
    }

    /// Panics unless `out` has a place for each line on `side`, and `input` is as long as a line.
    #[track_caller]
    pub(crate) fn assert_matches(self, side: Side, input: &[f64], out: &[f64]) {
        let expected = [self.count(side.other()), self.count(side)];
        assert_eq!([input.len(), out.len()], expected, "the vectors do not match the matrix");
    }

    /// This shape, if it has entries.
    pub(crate) fn non_empty(self) -> Result<Self> {
        let Self { rows, columns } = self;
        if rows == 0 || columns == 0 { Err(Error::EmptyMatrix { rows, columns }) } else { Ok(self) }
    }
}

/// The rows of a matrix, or its columns. It indexes an array of two, in which the rows come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The side of the observations.
    Rows,
    /// The side of the unknowns.
    Columns,
}

impl Side {
    /// Both sides, rows first.
    pub const BOTH: [Self; 2] = [Self::Rows, Self::Columns];

    /// The opposite side.
    pub fn other(self) -> Self {
        match self {
            Self::Rows => Self::Columns,
            Self::Columns => Self::Rows,
        }
    }
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    #[inline]
    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    #[inline]
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}

/// How the entries of a matrix are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Row after row, as in C, NumPy and ndarray.
    RowMajor,
    /// Column after column, as in Fortran, MATLAB and nalgebra.
    ColumnMajor,
}

impl Order {
    /// The order in which the lines of the side `major` are contiguous.
    pub(crate) fn from_major(major: Side) -> Self {
        match major {
            Side::Rows => Self::RowMajor,
            Side::Columns => Self::ColumnMajor,
        }
    }

    /// The side whose lines are contiguous.
    pub(crate) fn major(self) -> Side {
        match self {
            Self::RowMajor => Side::Rows,
            Self::ColumnMajor => Side::Columns,
        }
    }
}
