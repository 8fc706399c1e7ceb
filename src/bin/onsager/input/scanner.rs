//! Cuts an ordinary row and reads its numbers in one pass, which is what makes large files fast.

use super::columns::Selection;
use super::number::Numbers;
use super::records::{Record, Separator};

/// The cells of a row that matter besides its features.
#[derive(Default)]
pub struct Others<'a> {
    pub first: &'a str,
    pub target: &'a str,
    pub weight: &'a str,
}

pub struct Scanner {
    separator: Separator,
    /// For each column of the file, its place among the features.
    places: Vec<Option<usize>>,
    target: Option<usize>,
    weights: Option<usize>,
}

impl Scanner {
    pub fn new(selection: &Selection, separator: Separator) -> Self {
        let mut places = vec![None; selection.heading.columns];
        for (place, &column) in selection.features.iter().enumerate() {
            places[column] = Some(place);
        }
        Self { separator, places, target: selection.target, weights: selection.weights }
    }

    /// Fills `row` with the features. Gives up on anything but a whole row with no fault.
    pub fn scan<'a>(
        &self,
        record: &'a Record,
        numbers: &mut Numbers,
        row: &mut [f64],
    ) -> Option<Others<'a>> {
        let (text, separator) = (record.content(), self.separator);
        let (mut others, mut start) = (Others::default(), 0);
        for (column, &place) in self.places.iter().enumerate() {
            if let Some(place) = place
                && let Some((value, end)) = self.plain_cell(text, start, numbers)
            {
                (row[place], start) = (value, end + 1);
                continue;
            }
            let (cell, end) = separator.cut(text, start)?;
            let cell = text[cell].trim();
            match place {
                Some(place) => row[place] = numbers.read(cell, record.line, column).ok()?,
                None if Some(column) == self.target => others.target = cell,
                None if Some(column) == self.weights => others.weight = cell,
                None => {}
            }
            if column == 0 {
                others.first = cell;
            }
            start = end + 1;
        }
        let rest = text.as_bytes().get(start..).unwrap_or_default();
        rest.iter().all(|&byte| separator.matches(byte)).then_some(others)
    }

    /// The value and end of a cell that holds a number and nothing else.
    #[inline]
    fn plain_cell(&self, text: &str, start: usize, numbers: &mut Numbers) -> Option<(f64, usize)> {
        let (value, end) = numbers.read_plain(text, self.separator.skip_padding(text, start))?;
        let is_whole = text.as_bytes().get(end).is_none_or(|&byte| self.separator.matches(byte));
        is_whole.then_some((value, end))
    }
}
