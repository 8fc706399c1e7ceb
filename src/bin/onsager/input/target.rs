//! What a fit predicts: numbers, or classes written as words.

use std::collections::BTreeMap;

use super::columns::folded;
use super::error::{BadCell, Fault};
use super::number::{Numbers, is_label};
use super::records::unescape;

#[derive(Debug, PartialEq)]
pub enum Target {
    Numbers(Vec<f64>),
    /// The classes are sorted without regard to case, and each row has its place among them.
    Words {
        classes: Vec<String>,
        indices: Vec<usize>,
    },
}

impl Target {
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Words { indices, .. } => indices.len(),
        }
    }
}

/// Gathers the cells of a target, whose kind is known only after the last.
#[derive(Default)]
pub struct Cells {
    numbers: Vec<f64>,
    /// For each word, the rank of its class by first appearance.
    ranks: Vec<usize>,
    /// The rank and first spelling of each class, by its folded name.
    classes: BTreeMap<String, (usize, String)>,
    /// The first cell of each kind, as it is reported if that kind is the rarer.
    first_number: Option<BadCell>,
    first_word: Option<BadCell>,
}

impl Cells {
    pub fn push(
        &mut self,
        cell: &str,
        line: usize,
        column: usize,
        numbers: &mut Numbers,
    ) -> Result<(), BadCell> {
        let bad = |fault| BadCell { line, column, fault };
        if is_label(cell) {
            let next = self.classes.len();
            let class = self.classes.entry(folded(cell));
            self.ranks.push(class.or_insert_with(|| (next, unescape(cell))).0);
            self.first_word.get_or_insert_with(|| bad(Fault::NotNumber(cell.into())));
        } else {
            self.numbers.push(numbers.read(cell, line, column)?);
            self.first_number.get_or_insert_with(|| bad(Fault::AmongWords(cell.into())));
        }
        Ok(())
    }

    pub fn has_numbers(&self) -> bool {
        !self.numbers.is_empty()
    }

    /// The target, or the first cell of the rarer kind.
    pub fn finish(self) -> Result<Target, BadCell> {
        match (self.first_number, self.first_word) {
            (_, None) => Ok(Target::Numbers(self.numbers)),
            (Some(_), Some(word)) if self.ranks.len() <= self.numbers.len() => Err(word),
            (Some(number), _) => Err(number),
            (None, Some(_)) => {
                let (ranks, classes): (Vec<_>, _) = self.classes.into_values().unzip();
                let mut places = vec![0; ranks.len()];
                for (place, rank) in ranks.into_iter().enumerate() {
                    places[rank] = place;
                }
                let indices = self.ranks.into_iter().map(|rank| places[rank]).collect();
                Ok(Target::Words { classes, indices })
            }
        }
    }
}
