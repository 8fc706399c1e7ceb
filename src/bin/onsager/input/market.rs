//! The Matrix Market exchange format.

use std::fs::File;
use std::io::{BufRead, BufReader};

use onsager::operator::{Order, Shape, Sparse};

use super::array::set_apart;
use super::columns::{Heading, Query};
use super::error::{BadCell, Fault, MarketProblem, Problem};
use super::number::Numbers;
use super::records::{BYTE_ORDER_MARK, Lines, Record, Separator};
use super::table::{Array, Matrix, Storage, Table};
use super::{Data, Target};

const BANNER: &[u8] = b"%MatrixMarket";

/// A row and a column, counting from 0, and the value there.
type Entry = (usize, usize, f64);

pub fn has_banner(start: &[u8]) -> bool {
    let start = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start).trim_ascii_start();
    let start = if start.starts_with(b"%%") { &start[1..] } else { start };
    start.get(..BANNER.len()).is_some_and(|word| word.eq_ignore_ascii_case(BANNER))
}

pub fn read(reader: BufReader<File>, query: Query) -> Result<Data, Problem> {
    let metadata = reader.get_ref().metadata()?;
    let mut body = Body { lines: Lines::new(reader)?, record: Record::default() };
    body.lines.read_record(&mut body.record, Separator::Spaces)?;
    let banner = Banner::parse(&body.record)?;
    let (shape, count) = banner.read_size(&mut body)?;
    // A cell takes at least a digit and a separator.
    if metadata.is_file() && count > metadata.len() as usize / (2 * banner.cells()) {
        return Err(MarketProblem::TooShort { count, bytes: metadata.len() }.into());
    }
    if !banner.is_sparse {
        return set_apart(read_array(&mut body, &banner, shape, count)?, query);
    }
    let entries = read_entries(&mut body, &banner, shape, count)?;
    // A vector is dense, whichever way it was written.
    if shape.rows == 1 || shape.columns == 1 {
        return set_apart(dense(shape, entries.into_iter())?, query);
    }
    set_apart_sparse(shape, entries, query)
}

struct Banner {
    is_sparse: bool,
    has_values: bool,
    /// What turns an entry into its mirror image, if only one triangle is stored.
    mirror: Option<f64>,
}

impl Banner {
    fn parse(record: &Record) -> Result<Self, MarketProblem> {
        let choose = |at: usize, choices: &'static [&'static str]| {
            let found = record.cells().nth(at).unwrap_or_default();
            let choice = choices.iter().find(|choice| found.eq_ignore_ascii_case(choice));
            choice.copied().ok_or_else(|| MarketProblem::Banner { found: found.into(), choices })
        };
        choose(1, &["matrix"])?;
        let is_sparse = choose(2, &["coordinate", "array"])? == "coordinate";
        let fields = &["real", "double", "integer", "unsigned-integer", "pattern"];
        let has_values = choose(3, if is_sparse { fields } else { &fields[..4] })? != "pattern";
        let mirror = match choose(4, &["general", "symmetric", "skew-symmetric"])? {
            "general" => None,
            "symmetric" => Some(1.0),
            _ => Some(-1.0),
        };
        Ok(Self { is_sparse, has_values, mirror })
    }

    /// The number of cells in the line of an entry.
    fn cells(&self) -> usize {
        2 * usize::from(self.is_sparse) + usize::from(self.has_values)
    }

    /// The first row that an array stores of a column.
    fn first_row(&self, column: usize) -> usize {
        self.mirror.map_or(0, |sign| column + usize::from(sign < 0.0))
    }

    /// The shape, and the number of entries that follow.
    fn read_size(&self, body: &mut Body<impl BufRead>) -> Result<(Shape, usize), Problem> {
        if !body.advance(2 + usize::from(self.is_sparse))? {
            return Err(Problem::Empty);
        }
        let (rows, columns) = (body.whole(0, 1, usize::MAX)?, body.whole(1, 1, usize::MAX)?);
        let count = match self.mirror {
            Some(_) if rows != columns => {
                return Err(MarketProblem::NotSquare { rows, columns }.into());
            }
            _ if self.is_sparse => body.whole(2, 0, usize::MAX)?,
            Some(_) => {
                let longest = rows - self.first_row(0);
                longest.saturating_mul(longest.saturating_add(1)) / 2
            }
            None => rows.saturating_mul(columns),
        };
        if super::is_too_empty(rows.max(columns), count) {
            return Err(MarketProblem::TooEmpty { rows, columns, count }.into());
        }
        Ok((Shape::new(rows, columns), count))
    }

    /// The entry, and its mirror image if it has one.
    fn images(&self, entry @ (row, column, value): Entry) -> impl Iterator<Item = Entry> {
        let mirror = self.mirror.filter(|_| row != column);
        [entry].into_iter().chain(mirror.map(|sign| (column, row, sign * value)))
    }
}

/// The lines below the banner.
struct Body<R> {
    lines: Lines<R>,
    record: Record,
}

impl<R: BufRead> Body<R> {
    /// Moves past comments to a line of `cells` cells. Returns false at the end.
    fn advance(&mut self, cells: usize) -> Result<bool, Problem> {
        while self.lines.read_line(&mut self.record)? {
            if self.record.text.trim_start().chars().next().is_some_and(|first| first != '%') {
                if !self.record.split(Separator::Spaces) {
                    return Err(Problem::Quote { line: self.record.line });
                }
                return self.record.check_width(cells).map(|()| true);
            }
        }
        Ok(false)
    }

    /// Reads all the remaining lines, of which there must be `count`.
    fn read_all(
        &mut self,
        cells: usize,
        count: usize,
        mut read: impl FnMut(&Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let mut found = 0;
        while self.advance(cells)? {
            read(self)?;
            found += 1;
        }
        if found == count { Ok(()) } else { Err(MarketProblem::Count { count, found }.into()) }
    }

    fn whole(&self, column: usize, least: usize, most: usize) -> Result<usize, Problem> {
        let cell = self.record.cell(column);
        let number = cell.parse().ok().filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| {
            let fault = Fault::NotWhole { cell: cell.into(), least, most };
            BadCell { line: self.record.line, column, fault }.under(None)
        })
    }

    fn value(&self, column: usize, numbers: &mut Numbers) -> Result<f64, Problem> {
        numbers
            .read(self.record.cell(column), self.record.line, column)
            .map_err(|bad| bad.under(None))
    }
}

fn read_array(
    body: &mut Body<impl BufRead>,
    banner: &Banner,
    shape: Shape,
    count: usize,
) -> Result<Array, Problem> {
    let (mut values, mut numbers) = (Vec::new(), Numbers::new('.'));
    body.read_all(1, count, |body| {
        values.try_reserve(1)?;
        values.push(body.value(0, &mut numbers)?);
        Ok(())
    })?;
    if banner.mirror.is_none() {
        return Ok(Array { shape, order: Order::ColumnMajor, storage: Storage::Double(values) });
    }
    let places = (0..shape.columns)
        .flat_map(|column| (banner.first_row(column)..shape.rows).map(move |row| (row, column)));
    let entries = places.zip(values).map(|((row, column), value)| (row, column, value));
    dense(shape, entries.flat_map(|entry| banner.images(entry)))
}

fn read_entries(
    body: &mut Body<impl BufRead>,
    banner: &Banner,
    shape: Shape,
    count: usize,
) -> Result<Vec<Entry>, Problem> {
    let (mut entries, mut numbers) = (Vec::new(), Numbers::new('.'));
    let mut is_lower = None;
    body.read_all(banner.cells(), count, |body| {
        let line = body.record.line;
        let (row, column) = (body.whole(0, 1, shape.rows)?, body.whole(1, 1, shape.columns)?);
        let value = if banner.has_values { body.value(2, &mut numbers)? } else { 1.0 };
        match banner.mirror {
            Some(sign) if row == column && sign * value != value => {
                return Err(MarketProblem::Diagonal { line, value }.into());
            }
            // Mirroring both triangles would double every entry.
            Some(_) if row != column && *is_lower.get_or_insert(row > column) != (row > column) => {
                return Err(MarketProblem::BothTriangles { line }.into());
            }
            _ => entries.try_reserve(2)?,
        }
        entries.extend(banner.images((row - 1, column - 1, value)));
        Ok(())
    })?;
    Ok(entries)
}

fn dense(shape: Shape, entries: impl Iterator<Item = Entry>) -> Result<Array, Problem> {
    let mut values = super::array::with_room(shape.rows.saturating_mul(shape.columns))?;
    values.resize(shape.rows * shape.columns, 0.0);
    entries.for_each(|(row, column, value)| values[row * shape.columns + column] += value);
    Ok(Array { shape, order: Order::RowMajor, storage: Storage::Double(values) })
}

fn set_apart_sparse(shape: Shape, mut entries: Vec<Entry>, query: Query) -> Result<Data, Problem> {
    let selection = query.select(Heading::unnamed(shape.columns))?;
    let column = |wanted: usize| {
        let mut values = vec![0.0; shape.rows];
        for &(row, _, value) in entries.iter().filter(|&&(_, column, _)| column == wanted) {
            values[row] += value;
        }
        values
    };
    let target = selection.target.map(column).map(Target::Numbers);
    let weights = selection.weights.map(column);
    let features = &selection.features;
    if features.len() < shape.columns {
        entries.retain_mut(|(_, column, _)| {
            features.binary_search(column).map(|place| *column = place).is_ok()
        });
    }
    let matrix = Sparse::from_triplets(Shape::new(shape.rows, features.len()), entries)?;
    Ok(Data { table: Table::new(Matrix::Sparse(matrix), selection), target, weights })
}
