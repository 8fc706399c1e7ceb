//! Reads numbers with either decimal mark, and tells them from names.

use super::error::{BadCell, Fault};

/// How other programs spell a missing value. Excel's error codes are in [`is_missing`].
const MISSING: [&str; 12] =
    ["", "na", "n/a", "n.a.", "<na>", "nat", "\\n", "null", "none", "missing", "?", "-"];

/// One for each length of number whose digits a float holds exactly.
const POWERS_OF_TEN: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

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
        let (sign, size) = cell.strip_prefix('\u{2212}').map_or(("", cell), |size| ("-", size));
        scratch.clear();
        match size.split_once(',') {
            Some((whole, fraction)) => scratch.extend([sign, whole, ".", fraction]),
            None => scratch.extend([sign, size]),
        }
        scratch.parse().ok().filter(|_| !cell.ends_with(','))
    })
}

/// Reads the numbers of one file, which must agree on their decimal mark.
#[derive(Clone)]
pub struct Numbers {
    usual_mark: char,
    mark: Option<char>,
    /// The mark, once it is beyond doubt.
    settled_mark: Option<u8>,
    /// While every number with the unusual mark looks like `1,234`: the first.
    doubt: Option<BadCell>,
    scratch: String,
}

impl Numbers {
    pub fn new(usual_mark: char) -> Self {
        Self { usual_mark, mark: None, settled_mark: None, doubt: None, scratch: String::new() }
    }

    pub fn read(&mut self, cell: &str, line: usize, column: usize) -> Result<f64, BadCell> {
        if let Some((value, end)) = self.read_plain(cell, 0)
            && end == cell.len()
        {
            return Ok(value);
        }
        let bad = |fault| BadCell { line, column, fault };
        let value = match parse(cell, &mut self.scratch) {
            Some(value) if value.is_finite() => value,
            Some(_) => return Err(bad(Fault::NotFinite(cell.to_owned()))),
            None if cell.is_empty() => return Err(bad(Fault::Missing)),
            None if is_missing(cell) => return Err(bad(Fault::MarkedMissing(cell.to_owned()))),
            None => return Err(bad(Fault::NotNumber(cell.to_owned()))),
        };
        let Some(mark) = cell.chars().find(|c| matches!(c, '.' | ',')) else {
            return Ok(value);
        };
        let doubtful = mark != self.usual_mark && could_be_thousands(cell, mark);
        match self.mark {
            Some(earlier) if earlier != mark => {
                return Err(bad(Fault::MixedMarks(cell.to_owned())));
            }
            _ if !doubtful => (self.doubt, self.settled_mark) = (None, Some(mark as u8)),
            None => self.doubt = Some(bad(Fault::AmbiguousMark(cell.to_owned()))),
            Some(_) => {}
        }
        self.mark = Some(mark);
        Ok(value)
    }

    /// The value and end of a finite number at `start`, with no mark but the one already settled.
    #[inline]
    pub fn read_plain(&mut self, text: &str, start: usize) -> Option<(f64, usize)> {
        let bytes = text.as_bytes();
        let is_negative = *bytes.get(start)? == b'-';
        let first = start + usize::from(is_negative);
        let (mut end, mut digits) = append_digits(bytes, first, 0);
        if end == first {
            return None;
        }
        let mut decimals = 0;
        if bytes.get(end).is_some_and(|&byte| Some(byte) == self.settled_mark) {
            let fraction = end + 1;
            (end, digits) = append_digits(bytes, fraction, digits);
            decimals = end - fraction;
            if decimals == 0 {
                return None;
            }
        }
        if let Some(b'e' | b'E') = bytes.get(end) {
            let has_sign = matches!(bytes.get(end + 1), Some(b'+' | b'-'));
            (end, _) = append_digits(bytes, end + 1 + usize::from(has_sign), 0);
        } else if end - first < POWERS_OF_TEN.len() {
            // Both are exact as floats, so the quotient is correctly rounded (Clinger, 1990).
            let size = digits as f64 / POWERS_OF_TEN[decimals];
            return Some((f64::from_bits(size.to_bits() | u64::from(is_negative) << 63), end));
        }
        let value = parse(&text[start..end], &mut self.scratch)?;
        value.is_finite().then_some((value, end))
    }

    /// Whether this has learnt no more of the mark than an `earlier` copy.
    pub fn agrees_with(&self, earlier: &Self) -> bool {
        (self.mark, self.settled_mark) == (earlier.mark, earlier.settled_mark)
    }

    /// A number that the rest of the file left ambiguous.
    pub fn into_doubt(self) -> Option<BadCell> {
        self.doubt
    }
}

/// The end of the digits at `at`, and `value` with them appended, which wraps if they are many.
#[inline]
fn append_digits(bytes: &[u8], mut at: usize, mut value: i64) -> (usize, i64) {
    while let Some(digit @ b'0'..=b'9') = bytes.get(at) {
        value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
        at += 1;
    }
    (at, value)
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
