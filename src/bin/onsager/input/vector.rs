//! Reads a target that has a file to itself.

use onsager::operator::Shape;

use super::array::finite_column;
use super::columns::{Query, folded, is_unnamed};
use super::error::{BadCell, Problem};
use super::number::{Numbers, is_label, is_number};
use super::records::{Lines, Record, Separator};
use super::table::{Matrix, Table};
use super::target::{Cells, Target};
use super::text;

/// The one row or column of a table, which may follow a column that numbers the rows.
pub fn from_table(table: &Table, expected: usize) -> Result<Target, Problem> {
    let Table { rows, columns, .. } = *table;
    let Matrix::Dense(array) = &table.matrix else {
        return Err(Problem::NotVector { rows, columns });
    };
    let column = |column| finite_column(array, column);
    let values = match array.shape {
        Shape { columns: 1, .. } => column(0)?,
        Shape { columns: 2, .. } if rows == expected && counts_rows(&column(0)?) => column(1)?,
        Shape { rows: 1, .. } => (0..columns).map(column).collect::<Result<Vec<_>, _>>()?.concat(),
        _ => return Err(Problem::NotVector { rows, columns }),
    };
    let header = table.names.as_ref().and_then(|names| names.last().cloned());
    if header.is_none() && values.len() == expected + 1 && values[0] == 0.0 {
        return Err(Problem::LeadingZero { expected });
    }
    check_length(Target::Numbers(values), expected, header)
}

pub fn check_length(
    target: Target,
    expected: usize,
    header: Option<String>,
) -> Result<Target, Problem> {
    match target.rows() {
        found if found == expected => Ok(target),
        found => Err(Problem::Length { found, expected, header }),
    }
}

pub fn from_text(bytes: &[u8], expected: usize) -> Result<Target, Problem> {
    let separator = choose_separator(bytes);
    let first = records(bytes, separator, SAMPLE_RECORDS)?;
    if is_words(&first) || is_zero_above_fractions(&first) {
        from_records(&records(bytes, separator, usize::MAX)?, expected)
    } else {
        let data = text::read(bytes, Query::default()).map_err(Problem::without_advice)?;
        from_table(&data.table, expected)
    }
}

const SAMPLE_RECORDS: usize = 100;

fn records(bytes: &[u8], separator: Separator, most: usize) -> Result<Vec<Record>, Problem> {
    let (mut lines, mut record) = (Lines::new(bytes)?, Record::default());
    let mut records = Vec::new();
    while records.len() < most && lines.read_record(&mut record, separator)? {
        if !record.is_comment() {
            records.push(std::mem::take(&mut record));
        }
    }
    Ok(records)
}

/// Labels often hold spaces, so spaces separate only a single row, or quoted or numbered rows.
fn choose_separator(bytes: &[u8]) -> Separator {
    use Separator::{Comma, Semicolon, Spaces, Tab};
    let separates = |&separator: &Separator| {
        records(bytes, separator, SAMPLE_RECORDS).is_ok_and(|first| {
            let cut = first.iter().filter(|record| record.width() > 1);
            let is_labelled = || match &first[..] {
                [_, second] => second.is_quoted(0),
                [_, rest @ ..] => {
                    rest.iter().all(|row| row.is_quoted(0))
                        || is_numbered(rest)
                        || is_numbered(&first)
                }
                [] => false,
            };
            2 * cut.count() > first.len() && (separator != Spaces || is_labelled())
        })
    };
    [Tab, Semicolon, Comma, Spaces].into_iter().find(separates).unwrap_or(Comma)
}

fn last_cell(record: &Record) -> &str {
    record.cell(record.width().saturating_sub(1))
}

fn is_words(records: &[Record]) -> bool {
    let below_header = records.get(usize::from(records.len() > 1)..).unwrap_or_default();
    let numbers = below_header.iter().filter(|record| is_number(last_cell(record)));
    let words = below_header.iter().filter(|record| is_label(last_cell(record)));
    words.count() > numbers.count()
}

/// pandas heads an unnamed series with `0`, which the number of rows can tell from a value.
fn is_zero_above_fractions(records: &[Record]) -> bool {
    let is_fraction = |record: &Record| record.width() == 1 && record.cell(0).contains(['.', 'e']);
    matches!(records, [first, rest @ ..] if first.text.trim() == "0" && rest.iter().all(is_fraction))
}

fn from_records(records: &[Record], expected: usize) -> Result<Target, Problem> {
    let (header, cells): (_, Vec<_>) = match records {
        [] => return Err(Problem::Empty),
        [row] => (None, (0..row.width()).map(|column| (row, column)).collect()),
        [first, rest @ ..] => {
            let header = is_header(first, rest, expected).then_some(first);
            let rows = if header.is_some() { rest } else { records };
            let column = value_column(header, rows)?;
            (header, rows.iter().map(|row| (row, column)).collect())
        }
    };
    let name = header.map(|header| last_cell(header).to_owned());
    let locate = |bad: BadCell| bad.under(name.as_deref());
    let (mut target, mut numbers) = (Cells::default(), Numbers::new('.'));
    for (record, column) in cells {
        target.push(record.cell(column), record.line, column, &mut numbers).map_err(locate)?;
    }
    check_length(target.finish().map_err(locate)?, expected, name)
}

/// A header is no class, so it does not recur below. It is then the one line too many, or else it
/// stands alone above classes that all recur, and the file is short of a row.
fn is_header(first: &Record, rest: &[Record], expected: usize) -> bool {
    if first.width() < rest[0].width() || (first.width() > 1 && is_unnamed(first.cell(0))) {
        return true;
    }
    let name = folded(last_cell(first));
    let mut words: Vec<_> = rest.iter().map(|record| folded(last_cell(record))).collect();
    if words.contains(&name) || !(is_label(&name) || name == "0") {
        return false;
    }
    words.sort_unstable();
    let sizes: Vec<_> = words.chunk_by(String::eq).map(<[_]>::len).collect();
    rest.len() == expected || (name != "0" && sizes.len() > 1 && !sizes.contains(&1))
}

/// The last column, if any before it only labels the rows.
fn value_column(header: Option<&Record>, rows: &[Record]) -> Result<usize, Problem> {
    let columns = rows[0].width().max(header.map_or(1, Record::width));
    rows.iter().try_for_each(|row| row.check_width(columns))?;
    let is_labelled = |header: &Record| {
        let is_r_header = header.width() + 1 == columns && rows[0].is_quoted(0);
        is_r_header || is_unnamed(header.cell(0))
    };
    if columns == 1 || (columns == 2 && (header.is_some_and(is_labelled) || is_numbered(rows))) {
        return Ok(columns - 1);
    }
    Err(Problem::NotVector { rows: rows.len(), columns })
}

fn is_numbered(rows: &[Record]) -> bool {
    let numbers: Result<Vec<f64>, _> = rows.iter().map(|row| row.cell(0).parse()).collect();
    numbers.is_ok_and(|numbers| counts_rows(&numbers))
}

/// Whether the values count up from 0, as in pandas, or from 1, as in R.
fn counts_rows(values: &[f64]) -> bool {
    let counts_from = |start: usize| (start..).zip(values).all(|(n, &value)| value == n as f64);
    counts_from(0) || counts_from(1)
}
