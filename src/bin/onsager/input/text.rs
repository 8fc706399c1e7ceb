//! Streams delimited text into a row-major matrix.

use std::io::BufRead;

use super::columns::{Request, loosely_equal};
use super::error::{Fault, Place, Problem};
use super::layout::Layout;
use super::number::Numbers;
use super::records::{Lines, Record, Separator};
use super::{Storage, Table};

pub fn read(reader: impl BufRead, request: Request) -> Result<(Table, Vec<f64>), Problem> {
    let mut lines = Lines::new(reader)?;
    let layout = Layout::read(&mut lines, request)?;
    let names = layout.names.as_deref();
    let selection = request.select(names, layout.columns, layout.labels)?;
    let features = &selection.features;
    // A first column that is not read may hold any text, even what looks like a comment.
    let starts_with_number = features.first() == Some(&0) || selection.target == Some(0);
    let locate = |line, column: usize, fault: Fault| {
        let place =
            Place { line, column: column + 1, name: names.map(|names| names[column].clone()) };
        Problem::Cell { place, fault }
    };

    let mut numbers = Numbers::new(match layout.separator {
        Separator::Semicolon => ',',
        _ => '.',
    });
    let (mut values, mut target, mut rows) = (Vec::new(), Vec::new(), 0);
    let mut record = Record::default();
    let mut totals_line = None;
    while lines.read_record(&mut record, layout.separator)? {
        if record.is_comment() && starts_with_number {
            continue;
        }
        record.check_width(layout.columns)?;
        let mut number = |column| {
            let read = numbers.read(record.cell(column), record.line, column);
            read.map_err(|fault| locate(record.line, column, fault))
        };
        values.try_reserve(features.len())?;
        for &column in features {
            values.push(number(column)?);
        }
        target.extend(selection.target.map(number).transpose()?);
        rows += 1;
        totals_line = (!starts_with_number && is_totals(&record)).then_some(record.line);
    }
    if let Some(line) = totals_line {
        return Err(Problem::Totals { line });
    }
    if let Some((line, column, fault)) = numbers.into_doubt() {
        return Err(locate(line, column, fault));
    }
    if rows == 0 {
        return Err(Problem::Empty);
    }

    values.shrink_to_fit();
    let table = Table {
        rows,
        columns: features.len(),
        column_major: false,
        names: names.map(|names| features.iter().map(|&at| names[at].clone()).collect()),
        storage: Storage::Double(values),
    };
    Ok((table, target))
}

/// A spreadsheet's closing row of sums would otherwise be fitted as one huge observation.
fn is_totals(record: &Record) -> bool {
    let labels = ["total", "totals", "grand total", "sum"];
    labels.iter().any(|it| loosely_equal(record.cell(0), it))
}
