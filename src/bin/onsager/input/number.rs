//! Reads numbers with either decimal mark, and tells them from names.

use super::error::Fault;

/// How other programs spell a missing value. Excel's error codes are in [`is_missing`].
const MISSING: [&str; 12] =
    ["", "na", "n/a", "n.a.", "<na>", "nat", "\\n", "null", "none", "missing", "?", "-"];

/// Whether the cell is written as a number, even one that is not finite.
pub fn is_number(cell: &str) -> bool {
    parse(cell, &mut String::new()).is_some()
}

pub fn is_missing(cell: &str) -> bool {
    let is_excel_error = cell == "#N/A" || (cell.starts_with('#') && cell.ends_with(['!', '?']));
    is_excel_error || MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether the cell reads as a name, and not as a mistyped number such as `1.2.3` or `$5`.
pub fn is_word(cell: &str) -> bool {
    let first = cell.chars().find(|c| c.is_alphanumeric());
    first.is_some_and(char::is_alphabetic) && !is_number(cell) && !is_missing(cell)
}

/// Whether the cell could name a class. Unlike a word it may start with a digit, as `<=50K` does.
pub fn is_label(cell: &str) -> bool {
    let is_text = |piece: &str| piece.contains(char::is_alphabetic) && !is_number(piece);
    cell.split_whitespace().any(is_text) && !is_missing(cell)
}

fn parse(cell: &str, scratch: &mut String) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        let plain = |character| match character {
            ',' => '.',
            '\u{2212}' => '-',
            other => other,
        };
        scratch.clear();
        scratch.extend(cell.chars().map(plain));
        scratch.parse().ok().filter(|_| !cell.ends_with(','))
    })
}

/// Reads the numbers of one file, which must agree on their decimal mark.
pub struct Numbers {
    usual_mark: char,
    mark: Option<char>,
    /// While every number with the unusual mark looks like `1,234`: the first, by line and column.
    doubt: Option<(usize, usize, Fault)>,
    scratch: String,
}

impl Numbers {
    pub fn new(usual_mark: char) -> Self {
        Self { usual_mark, mark: None, doubt: None, scratch: String::new() }
    }

    pub fn read(&mut self, cell: &str, line: usize, column: usize) -> Result<f64, Fault> {
        // The common case: whatever `str::parse` accepts has no decimal comma.
        if self.mark == Some('.')
            && self.doubt.is_none()
            && let Ok(value) = cell.parse::<f64>()
            && value.is_finite()
        {
            return Ok(value);
        }
        let value = match parse(cell, &mut self.scratch) {
            Some(value) if value.is_finite() => value,
            Some(_) => return Err(Fault::NotFinite(cell.to_owned())),
            None if cell.is_empty() => return Err(Fault::Missing),
            None if is_missing(cell) => return Err(Fault::MarkedMissing(cell.to_owned())),
            None => return Err(Fault::NotNumber(cell.to_owned())),
        };
        let Some(mark) = cell.chars().find(|c| matches!(c, '.' | ',')) else {
            return Ok(value);
        };
        let doubtful = mark != self.usual_mark && could_be_thousands(cell, mark);
        match self.mark.replace(mark) {
            Some(earlier) if earlier != mark => return Err(Fault::MixedMarks(cell.to_owned())),
            _ if !doubtful => self.doubt = None,
            None => self.doubt = Some((line, column, Fault::AmbiguousMark(cell.to_owned()))),
            Some(_) => {}
        }
        Ok(value)
    }

    /// The line, column and fault of a number that the rest of the file left ambiguous.
    pub fn into_doubt(self) -> Option<(usize, usize, Fault)> {
        self.doubt
    }
}

fn could_be_thousands(cell: &str, mark: char) -> bool {
    let digits = cell.trim_start_matches(['+', '-', '\u{2212}']);
    digits.split_once(mark).is_some_and(|(thousands, units)| {
        (1..=3).contains(&thousands.len())
            && !thousands.starts_with('0')
            && units.len() == 3
            && units.bytes().all(|byte| byte.is_ascii_digit())
    })
}
