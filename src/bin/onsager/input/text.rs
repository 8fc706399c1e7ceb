//! Streams delimited text into a row-major matrix.

use std::io::BufRead;

use onsager::operator::{Order, Shape};
use rayon::prelude::*;

use super::Data;
use super::columns::{Query, Selection};
use super::error::{BadCell, Fault, Problem};
use super::layout::Layout;
use super::number::{Numbers, is_label};
use super::records::{Lines, Record, Separator};
use super::scanner::{Others, Scanner};
use super::table::{Array, Matrix, Storage, Table};
use super::target::Cells;

pub fn read(reader: impl BufRead + Send, query: Query) -> Result<Data, Problem> {
    let mut lines = Lines::new(reader)?;
    let Layout { separator, heading } = Layout::read(&mut lines, query)?;
    let mut rows = Rows::new(query.select(heading)?, separator);
    let (mut batch, mut spare) = (Vec::new(), Vec::new());
    lines.read_batch(&mut batch)?;
    while !batch.is_empty() {
        let (taken, read) =
            rayon::join(|| rows.push_ordinary(&batch), || lines.read_batch(&mut spare));
        let taken = taken?;
        if taken < batch.len() {
            lines.put_back(batch.drain(taken..).chain(spare.drain(..)).collect());
            rows.read_ahead(&mut lines, separator)?;
            lines.read_batch(&mut spare).and(read)?;
        } else {
            read?;
        }
        std::mem::swap(&mut batch, &mut spare);
    }
    rows.finish()
}

/// The rows read so far.
struct Rows {
    selection: Selection,
    scanner: Scanner,
    /// Whether the first column is read as a feature or as the weights.
    starts_with_number: bool,
    numbers: Numbers,
    count: usize,
    /// The features, row by row.
    values: Vec<f64>,
    target: Cells,
    weights: Vec<f64>,
    /// The line of the last row, if it looks like a row of totals.
    totals_line: Option<usize>,
}

impl Rows {
    fn new(selection: Selection, separator: Separator) -> Self {
        Self {
            starts_with_number: selection.features.contains(&0) || selection.weights == Some(0),
            scanner: Scanner::new(&selection, separator),
            selection,
            numbers: Numbers::new(separator.usual_mark()),
            count: 0,
            values: Vec::new(),
            target: Cells::default(),
            weights: Vec::new(),
            totals_line: None,
        }
    }

    /// Scans lines in parallel, and takes them up to the first that is no ordinary row or that says
    /// something new of the decimal mark. Returns how many it took.
    fn push_ordinary(&mut self, batch: &[Record]) -> Result<usize, Problem> {
        let (length, features) = (self.values.len(), self.selection.features.len());
        if features == 0 {
            return Ok(0);
        }
        self.values.try_reserve(batch.len() * features)?;
        // Touching fresh memory costs as much as reading short numbers.
        self.values
            .par_extend(rayon::iter::repeat_n(0.0, batch.len() * features).with_min_len(1 << 14));
        let (scanner, known) = (&self.scanner, &self.numbers);
        let rows = batch.par_iter().zip(self.values[length..].par_chunks_mut(features));
        let scanned: Vec<_> = rows
            .with_min_len(batch.len() / 16)
            .map_init(
                || known.clone(),
                |numbers, (record, row)| {
                    scanner
                        .scan(record, numbers, row)
                        .filter(|_| !record.is_comment() && numbers.agrees_with(known))
                },
            )
            .collect();
        let mut taken = 0;
        for (others, record) in scanned.into_iter().map_while(|others| others).zip(batch) {
            self.push_others(others, record.line)?;
            taken += 1;
        }
        self.values.truncate(length + taken * features);
        Ok(taken)
    }

    /// Takes the lines that were put back, one at a time.
    fn read_ahead(
        &mut self,
        lines: &mut Lines<impl BufRead>,
        by: Separator,
    ) -> Result<(), Problem> {
        let mut record = Record::default();
        while lines.is_ahead() && lines.read_line(&mut record)? {
            if !self.try_push(&record)? {
                lines.complete(&mut record, by)?;
                if !record.is_blank() && !self.is_comment(&record) {
                    self.push(&record)?;
                }
            }
        }
        Ok(())
    }

    /// A first column of text may hold anything, even what looks like a comment.
    fn is_comment(&self, record: &Record) -> bool {
        let is_no_row = || record.check_width(self.selection.heading.columns).is_err();
        let is_no_target =
            || self.selection.target == Some(0) && (self.target.has_numbers() || is_no_row());
        record.is_comment() && (self.starts_with_number || is_no_target())
    }

    /// Takes a line that has not been split, if it is an ordinary row.
    fn try_push(&mut self, record: &Record) -> Result<bool, Problem> {
        let (length, features) = (self.values.len(), self.selection.features.len());
        if features == 0 || record.is_comment() {
            return Ok(false);
        }
        self.values.try_reserve(features)?;
        self.values.resize(length + features, 0.0);
        match self.scanner.scan(record, &mut self.numbers, &mut self.values[length..]) {
            Some(others) => self.push_others(others, record.line).map(|()| true),
            None => {
                self.values.truncate(length);
                Ok(false)
            }
        }
    }

    /// Takes any row, or says what is wrong with it.
    fn push(&mut self, record: &Record) -> Result<(), Problem> {
        let (selection, line) = (&self.selection, record.line);
        record.check_width(selection.heading.columns)?;
        self.values.try_reserve(selection.features.len())?;
        for &column in &selection.features {
            let cell = record.cell(column);
            let value = self.numbers.read(cell, line, column).map_err(|mut bad| {
                if self.count == 0 && is_label(cell) {
                    bad.fault = Fault::text(cell, selection, column);
                }
                locate(selection, bad)
            });
            self.values.push(value?);
        }
        let cell = |column: Option<usize>| column.map_or("", |column| record.cell(column));
        let (target, weight) = (cell(selection.target), cell(selection.weights));
        self.push_others(Others { first: record.cell(0), target, weight }, line)
    }

    fn push_others(&mut self, others: Others, line: usize) -> Result<(), Problem> {
        let selection = &self.selection;
        let at = |bad| locate(selection, bad);
        if let Some(column) = selection.target {
            self.target.push(others.target, line, column, &mut self.numbers).map_err(at)?;
        }
        if let Some(column) = selection.weights {
            self.weights.push(self.numbers.read(others.weight, line, column).map_err(at)?);
        }
        self.count += 1;
        self.totals_line = (!self.starts_with_number && is_totals(others.first)).then_some(line);
        Ok(())
    }

    fn finish(self) -> Result<Data, Problem> {
        let (selection, mut values) = (self.selection, self.values);
        if let Some(line) = self.totals_line {
            return Err(Problem::Totals { line });
        }
        if let Some(doubt) = self.numbers.into_doubt() {
            return Err(locate(&selection, doubt));
        }
        if self.count == 0 {
            return Err(Problem::Empty);
        }
        let target = selection.target.map(|_| self.target.finish()).transpose();
        let target = target.map_err(|stray| locate(&selection, stray))?;
        let weights = selection.weights.map(|_| self.weights);
        values.shrink_to_fit();
        let shape = Shape::new(self.count, selection.features.len());
        let array = Array { shape, order: Order::RowMajor, storage: Storage::Double(values) };
        Ok(Data { table: Table::new(Matrix::Dense(array), selection), target, weights })
    }
}

fn locate(selection: &Selection, bad: BadCell) -> Problem {
    let name = selection.heading.names.as_ref().map(|names| &*names[bad.column]);
    bad.under(name)
}

/// A spreadsheet's closing row of sums would otherwise be fitted as one huge observation.
fn is_totals(label: &str) -> bool {
    ["total", "totals", "grand total", "sum"].iter().any(|it| label.eq_ignore_ascii_case(it))
}
