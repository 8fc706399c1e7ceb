//! Works out from the first lines of a text file how its table is laid out.

use std::collections::HashSet;
use std::io::BufRead;

use super::BUFFER_BYTES;
use super::columns::{Heading, Query, folded, is_unnamed};
use super::error::Problem;
use super::number::{is_missing, is_number, is_word};
use super::records::{Lines, Record, Separator, unescape};

pub struct Layout {
    pub separator: Separator,
    pub heading: Heading,
}

impl Layout {
    /// Reads the titles, comments and header, and leaves `lines` at the first row of data.
    pub fn read(lines: &mut Lines<impl BufRead>, query: Query) -> Result<Self, Problem> {
        let comment = skip_comments(lines)?;
        let mut first_lines = sample(|record| lines.read_line(record))?;
        let separator = choose_separator(&mut first_lines);
        lines.put_back(first_lines);

        let mut records = sample(|record| lines.read_record(record, separator))?;
        let columns = usual_width(&records).ok_or(Problem::Empty)?;
        let header = match find_header(&records, columns, query)? {
            Some(at) => records.drain(..=at).next_back(),
            None => comment.and_then(|comment| header_in_comment(comment, separator, columns)),
        };
        let mut names: Option<Vec<String>> =
            header.map(|header| header.cells().map(unescape).collect());
        if let Some(names) = &mut names
            && names.len() + 1 == columns
            && has_r_row_names(&records)
        {
            names.insert(0, String::new());
        }
        lines.put_back(records);

        let heading = Heading {
            columns: names.as_ref().map_or(columns, Vec::len),
            labels: names.iter().flatten().take_while(|name| is_unnamed(name)).count(),
            names,
        };
        Ok(Self { separator, heading })
    }
}

/// Passes the comments that open the file, however many, and returns the last.
fn skip_comments(lines: &mut Lines<impl BufRead>) -> Result<Option<Record>, Problem> {
    let mut last = None;
    let mut record = Record::default();
    while lines.read_line(&mut record)? {
        if record.is_comment() {
            last = Some(record.clone());
        } else if !record.text.trim().is_empty() {
            lines.put_back(vec![record]);
            break;
        }
    }
    Ok(last)
}

/// Takes the first records: fewer when they are long, so that a wide file is not held whole.
fn sample(
    mut read: impl FnMut(&mut Record) -> Result<bool, Problem>,
) -> Result<Vec<Record>, Problem> {
    const MOST_RECORDS: usize = 100;
    const MOST_LONG_RECORDS: usize = 3;
    let mut records = Vec::new();
    let mut record = Record::default();
    let mut long = 0;
    while records.len() < MOST_RECORDS && long < MOST_LONG_RECORDS && read(&mut record)? {
        long += usize::from(record.text.len() > BUFFER_BYTES);
        records.push(std::mem::take(&mut record));
    }
    Ok(records)
}

/// The first separator that cuts a number out of most lines. They are tried in this order because
/// cells often hold the later ones, as in `1,5;Room 2`.
fn choose_separator(lines: &mut [Record]) -> Separator {
    use Separator::{Comma, Semicolon, Spaces, Tab};
    let counts = [Tab, Semicolon, Comma, Spaces].map(|separator| {
        let yields_number = |line: &mut Record| {
            !line.is_comment() && line.split(separator) && line.width() > 1 && has_number(line)
        };
        let count = lines.iter_mut().map(yields_number).filter(|&it| it).count();
        (separator, count)
    });
    let lone_numbers = lines.iter().filter(|line| is_number(line.text.trim()));
    let best = (counts.iter().map(|&(_, count)| count)).fold(lone_numbers.count(), usize::max);
    let chosen = counts.into_iter().find(|&(_, count)| 2 * count > best);
    chosen.map_or(Comma, |(separator, _)| separator)
}

/// The median width of the rows, so that a title or a ragged row does not set it.
fn usual_width(records: &[Record]) -> Option<usize> {
    let rows = records.iter().filter(|record| is_row(record));
    let mut widths: Vec<_> = rows.map(Record::width).collect();
    widths.sort_unstable();
    let median = widths.get(widths.len() / 2).copied();
    median.or_else(|| Some(records.first()?.width().max(1)))
}

/// The position of the header, above which all is title. With no header every record is data.
fn find_header(records: &[Record], columns: usize, query: Query) -> Result<Option<usize>, Problem> {
    let starts_table = |record: &Record| {
        let starts_with_number = record.cells().next().is_some_and(is_number);
        !record.is_comment() && (record.width() == columns || starts_with_number)
    };
    let Some(at) = records.iter().position(starts_table) else {
        return Ok(None);
    };
    // A record of missing values has no width, but it is a row all the same.
    if records[..at].iter().any(|it| it.cells().all(is_missing)) {
        return Ok(None);
    }
    let first = &records[at];
    if is_all_names(first)
        || names_requested_column(first, query)
        || is_numbered_header(first, &records[at + 1..])?
        || lists_features(first, query.features)
    {
        return Ok(Some(at));
    }
    // A header of another width is either R's or a mistake, which the first row will then show.
    match records[..at].last() {
        Some(above) if is_all_names(above) => {
            if above.width() > 1 || has_r_row_names(&records[at..]) {
                return Ok(Some(at - 1));
            }
            let line = above.line;
            Err(Problem::LoneTitle { line, columns })
        }
        _ => Ok(None),
    }
}

fn has_number(record: &Record) -> bool {
    record.cells().any(is_number)
}

fn is_row(record: &Record) -> bool {
    !record.is_comment() && has_number(record)
}

fn is_all_names(record: &Record) -> bool {
    let filled = record.cells().filter(|cell| !is_missing(cell));
    !has_number(record) && (record.cells().any(is_word) || filled.count() > 1)
}

/// `id,2019,2020` could be a row with a bad cell, until the user speaks of the column `id`.
fn names_requested_column(record: &Record, query: Query) -> bool {
    let words: HashSet<_> = record.cells().filter(|cell| is_word(cell)).map(folded).collect();
    query.names().any(|name| words.contains(&folded(name)))
}

/// `2019,2020` is a header to a model whose columns have those names.
fn lists_features(record: &Record, features: &[String]) -> bool {
    let mut cells = record.cells();
    features.len() > 1 && features.iter().all(|name| cells.any(|cell| cell == name))
}

/// Recognises the `0,1,2` that pandas writes for unnamed columns, perhaps beside named ones.
fn is_numbered_header(record: &Record, below: &[Record]) -> Result<bool, Problem> {
    let has_index = record.cell(0).is_empty();
    let numbered: Vec<_> = (usize::from(has_index)..record.width())
        .filter(|&column| !is_word(record.cell(column)))
        .collect();
    let counts_up = (numbered.iter().enumerate()).all(|(n, &at)| record.cell(at) == n.to_string());
    let rows = || below.iter().filter(|row| row.width() == record.width());
    if !counts_up || rows().next().is_none() {
        return Ok(false);
    }
    // Three such cells are unlikely to be data by chance. One or two are not.
    let is_long = numbered.len() >= 3;
    if has_index {
        let mut seen = HashSet::new();
        return Ok(is_long || rows().all(|row| seen.insert(row.cell(0))));
    }
    let is_integer = |cell: &str| cell.parse::<i64>().is_ok();
    let above_floats = rows().all(|row| !numbered.iter().any(|&at| is_integer(row.cell(at))));
    if is_long && above_floats {
        Ok(true)
    } else if numbered.len() == record.width() && (numbered.len() > 1 || above_floats) {
        Err(Problem::CountingRow { line: record.line })
    } else {
        Ok(false)
    }
}

/// R's `write.table` has no header cell for its row names, which it quotes or counts from 1.
/// Between spaces, neither has pandas, which counts from 0.
fn has_r_row_names(rows: &[Record]) -> bool {
    let rows = || rows.iter().filter(|row| !row.is_comment());
    let start = usize::from(rows().next().is_none_or(|row| row.cell(0) != "0"));
    rows().zip(start..).all(|(row, number)| {
        let is_bare = |column| !row.is_quoted(column);
        let quoted_unlike_numbers = row.is_quoted(0) && (1..row.width()).any(is_bare);
        let counted = row.width() > 2 && row.cell(0).parse() == Ok(number);
        quoted_unlike_numbers || counted || row.cells().next().is_some_and(is_word)
    })
}

/// `numpy.savetxt` writes its header as a comment, with whichever separator the user typed.
fn header_in_comment(mut comment: Record, separator: Separator, columns: usize) -> Option<Record> {
    comment.text = comment.text.trim().trim_start_matches('#').to_owned();
    let names_columns = |separator| {
        comment.split(separator) && comment.width() == columns && is_all_names(&comment)
    };
    let separators = [Separator::Comma, separator, Separator::Spaces];
    separators.into_iter().any(names_columns).then_some(comment)
}
