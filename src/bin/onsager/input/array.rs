//! Takes the requested columns out of a dense matrix that has no names.

use onsager::operator::{Order, Shape};

use super::columns::{Heading, Query};
use super::error::Problem;
use super::table::{Array, Matrix, Storage, Table, Values};
use super::{Data, Target};

/// The matrix is copied only if it loses a column.
pub fn set_apart(mut array: Array, query: Query) -> Result<Data, Problem> {
    let selection = query.select(Heading::unnamed(array.shape.columns))?;
    let column = |column| finite_column(&array, column);
    let target = selection.target.map(column).transpose()?.map(Target::Numbers);
    let weights = selection.weights.map(column).transpose()?;
    let features = &selection.features;
    if features.len() < array.shape.columns {
        array.storage = match array.values() {
            Values::Byte(values) => Storage::Byte(gather(&array, values, features)?),
            Values::Single(values) => Storage::Single(gather(&array, values, features)?),
            Values::Double(values) => Storage::Double(gather(&array, values, features)?),
        };
        array.shape = Shape::new(array.shape.rows, features.len());
    }
    Ok(Data { table: Table::new(Matrix::Dense(array), selection), target, weights })
}

pub fn finite_column(array: &Array, column: usize) -> Result<Vec<f64>, Problem> {
    let entry = |row| match array.entry(row, column) {
        value if value.is_finite() => Ok(value),
        value => Err(Problem::NotFinite { row: row + 1, column: column + 1, value }),
    };
    (0..array.shape.rows).map(entry).collect()
}

/// An empty vector with room for `count` entries of a matrix.
pub fn with_room<T>(count: usize) -> Result<Vec<T>, Problem> {
    onsager::require_room::<T>(count as f64, || format!("a matrix of {count} entries"))?;
    Ok(Vec::with_capacity(count))
}

fn gather<T: Copy>(array: &Array, values: &[T], columns: &[usize]) -> Result<Vec<T>, Problem> {
    let rows = array.shape.rows;
    let entry = |row, column| values[array.position(row, column)];
    let mut kept = with_room(rows * columns.len())?;
    if array.order == Order::ColumnMajor {
        for &column in columns {
            kept.extend((0..rows).map(|row| entry(row, column)));
        }
    } else {
        for row in 0..rows {
            kept.extend(columns.iter().map(|&column| entry(row, column)));
        }
    }
    Ok(kept)
}
