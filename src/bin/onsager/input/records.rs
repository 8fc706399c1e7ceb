//! Cuts text into lines, and lines into cells.

use std::collections::VecDeque;
use std::io::BufRead;
use std::ops::Range;

use super::error::Problem;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Without a limit, one stray quote would pull the rest of the file into memory.
const MOST_LINES_IN_A_RECORD: usize = 100;

/// The lines that are scanned together stay in cache.
const BATCH_BYTES: usize = 1 << 19;

/// A stream of lines that can be looked ahead in without seeking, so that pipes work.
pub struct Lines<R> {
    reader: R,
    terminator: u8,
    lines_read: usize,
    ahead: VecDeque<Record>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(mut reader: R) -> Result<Self, Problem> {
        if reader.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            reader.consume(BYTE_ORDER_MARK.len());
        }
        let start = reader.fill_buf()?.trim_ascii_end();
        let only_returns = start.contains(&b'\r') && !start.contains(&b'\n');
        Ok(Self {
            reader,
            terminator: if only_returns { b'\r' } else { b'\n' },
            lines_read: 0,
            ahead: VecDeque::new(),
        })
    }

    /// Makes `records` the next to be read.
    pub fn put_back(&mut self, records: Vec<Record>) {
        for record in records.into_iter().rev() {
            self.ahead.push_front(record);
        }
    }

    /// Reads a line into `record`, reusing its memory. Returns false at the end.
    pub fn read_line(&mut self, record: &mut Record) -> Result<bool, Problem> {
        if let Some(next) = self.ahead.pop_front() {
            *record = next;
            return Ok(true);
        }
        let mut bytes = std::mem::take(&mut record.text).into_bytes();
        bytes.clear();
        let length = self.reader.read_until(self.terminator, &mut bytes)?;
        self.lines_read += 1;
        let line = self.lines_read;
        record.line = line;
        record.text = String::from_utf8(bytes).map_err(|_| Problem::NotUtf8 { line })?;
        Ok(length > 0)
    }

    /// Whether any lines were put back, and are still to be read.
    pub fn is_ahead(&self) -> bool {
        !self.ahead.is_empty()
    }

    /// Replaces `batch` by the next lines, reusing its memory. After an error it holds those before.
    pub fn read_batch(&mut self, batch: &mut Vec<Record>) -> Result<(), Problem> {
        let (mut count, mut bytes, mut read) = (0, 0, Ok(true));
        while bytes < BATCH_BYTES {
            if count == batch.len() {
                batch.push(Record::default());
            }
            read = self.read_line(&mut batch[count]);
            if !matches!(read, Ok(true)) {
                break;
            }
            (count, bytes) = (count + 1, bytes + batch[count].text.len() + size_of::<Record>());
        }
        batch.truncate(count);
        read.map(|_| ())
    }

    /// Reads and splits the next record that is not blank.
    pub fn read_record(&mut self, record: &mut Record, by: Separator) -> Result<bool, Problem> {
        while self.read_line(record)? {
            self.complete(record, by)?;
            if !record.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Splits the line just read, and adds any more lines that its quoted cells span.
    pub fn complete(&mut self, record: &mut Record, by: Separator) -> Result<(), Problem> {
        let mut lines = 1;
        while !record.split(by) && !record.is_comment() {
            let mut next = Record::default();
            if lines == MOST_LINES_IN_A_RECORD || !self.read_line(&mut next)? {
                return Err(Problem::Quote { line: record.line });
            }
            record.text += &next.text;
            lines += 1;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Separator {
    Tab,
    Semicolon,
    Comma,
    /// Any run of spaces and tabs.
    Spaces,
}

impl Separator {
    /// Semicolons are chosen where the comma is the decimal mark.
    pub fn usual_mark(self) -> char {
        if self == Self::Semicolon { ',' } else { '.' }
    }

    #[inline]
    pub fn matches(self, byte: u8) -> bool {
        let (one, other) = match self {
            Self::Tab => (b'\t', b'\t'),
            Self::Semicolon => (b';', b';'),
            Self::Comma => (b',', b','),
            Self::Spaces => (b' ', b'\t'),
        };
        byte == one || byte == other
    }

    #[inline]
    pub fn skip_padding(self, text: &str, mut start: usize) -> usize {
        let is_padding = |&byte: &u8| byte == b' ' || (byte == b'\t' && self != Self::Tab);
        while text.as_bytes().get(start).is_some_and(is_padding) {
            start += 1;
        }
        start
    }

    /// The cell at `start` without its quotes, and the position of the separator after it.
    ///
    /// There is none past the end, or if a quoted cell does not end with its closing quote.
    pub fn cut(self, text: &str, start: usize) -> Option<(Range<usize>, usize)> {
        let start = self.skip_padding(text, start);
        let end_after = |at: usize| {
            text[at..].bytes().position(|byte| self.matches(byte)).map_or(text.len(), |n| at + n)
        };
        if !text.get(start..)?.starts_with('"') {
            let end = end_after(start);
            return Some((start..end, end));
        }
        let quote = closing_quote(text, start + 1)?;
        let end = end_after(quote);
        text[quote + 1..end].trim().is_empty().then_some((start + 1..quote, end))
    }
}

/// A row of the file as text.
#[derive(Clone, Default)]
pub struct Record {
    /// The line it starts on, counting from 1.
    pub line: usize,
    pub text: String,
    cells: Vec<Range<usize>>,
}

impl Record {
    /// Finds the cells. Returns false if a quoted cell does not end with its closing quote.
    pub fn split(&mut self, separator: Separator) -> bool {
        self.cells.clear();
        let (length, mut start) = (self.content().len(), 0);
        while let Some((cell, end)) = separator.cut(&self.text[..length], start) {
            self.cells.push(cell);
            if end == length {
                return true;
            }
            start = end + 1;
        }
        false
    }

    /// The text without its line end.
    pub fn content(&self) -> &str {
        self.text.trim_end_matches(['\r', '\n', ' '])
    }

    pub fn cell(&self, column: usize) -> &str {
        self.text[self.cells[column].clone()].trim()
    }

    pub fn is_quoted(&self, column: usize) -> bool {
        self.text[..self.cells[column].start].ends_with('"')
    }

    /// The cells, without the empty ones that trailing separators leave.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|column| self.cell(column))
    }

    /// The number of cells up to the last that is not empty.
    pub fn width(&self) -> usize {
        let last = (0..self.cells.len()).rfind(|&column| !self.cell(column).is_empty());
        last.map_or(0, |column| column + 1)
    }

    /// Checks that there are `expected` cells, and nothing but separators after them.
    pub fn check_width(&self, expected: usize) -> Result<(), Problem> {
        let found = self.width().max(self.cells.len().min(expected));
        if found == expected {
            return Ok(());
        }
        Err(Problem::Ragged { line: self.line, expected, found })
    }

    pub fn is_blank(&self) -> bool {
        // A lone `""` is how pandas writes a missing value in a single column.
        self.width() == 0 && self.text.trim() != "\"\""
    }

    /// The space matters: `#N/A` and `#17` start rows of data.
    pub fn is_comment(&self) -> bool {
        let text = self.text.trim();
        text == "#" || text.starts_with("# ") || text.starts_with("## ")
    }
}

/// The text of a cell, in which each quote is written twice.
pub fn unescape(cell: &str) -> String {
    cell.replace("\"\"", "\"")
}

/// Finds the quote that ends a cell, passing over doubled quotes.
fn closing_quote(text: &str, mut from: usize) -> Option<usize> {
    loop {
        let quote = from + text[from..].find('"')?;
        if !text[quote + 1..].starts_with('"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}
