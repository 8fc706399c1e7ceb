//! The trial of rows that hold a wild cell.

use super::detection;
use super::trials::Trials;
use crate::fit::Fit;

/// Cells are wild only if they move their coefficient by this many of its standard errors.
const CLEAR_MOVE: f64 = 2.5;

/// An entry of the matrix that lies far from the rest of its column, and that the other rows
/// contradict.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WildCell {
    /// Its row, counted from zero.
    pub row: usize,
    /// Its column.
    pub column: usize,
    /// That column's coefficient in a fit to the rows with no wild cell.
    pub coefficient_without: f64,
}

/// The squared changes that leaving out the wild cells would make, if they were kept.
#[derive(Clone, Default)]
pub(in crate::fit) struct Doubts {
    pub coefficients: Vec<f64>,
    pub intercept: f64,
}

impl<'a> Trials<'_, 'a> {
    /// The fit that also leaves out the rows with wild cells or else, if that predicts no better, the
    /// `fit` with its doubts. There is none unless the other rows contradict such a cell.
    pub fn allowing_for_wild_cells(&mut self, fit: &Fit<'a>) -> Option<Fit<'a>> {
        let mut cells = detection::in_cells(self.matrix, &fit.units);
        cells.retain(|(row, _)| fit.wild_rows.binary_search(row).is_err());
        let suspects: Vec<usize> = cells.iter().map(|&(row, _)| row).collect();
        let count = self.observations.len();
        if cells.is_empty() || !detection::are_rare(count - self.kept(fit, &suspects).len(), count)
        {
            return None;
        }
        let trial = self.without(fit, &suspects)?;

        // Once a column's only wild cell is left out, the two fits predict its row alike.
        let by_column = cells.chunk_by(|left, right| left.1 == right.1);
        let lone: Vec<usize> = by_column.filter(|own| own.len() == 1).map(|own| own[0].0).collect();
        let (doubts, variances) = (Doubts::between(fit, &trial), trial.variances());
        cells.retain(|&(_, at)| doubts.coefficients[at] > CLEAR_MOVE.powi(2) * variances[at]);
        let describe = |(row, column): (usize, usize)| WildCell {
            row,
            column,
            coefficient_without: trial.coefficients[column],
        };
        let wild_cells: Vec<WildCell> = cells.into_iter().map(describe).collect();
        if wild_cells.is_empty() {
            None
        } else if self.predicts_better(&trial, fit, &self.kept(fit, &lone))? {
            Some(Fit { wild_cells, ..trial })
        } else {
            Some(Fit { wild_cells, doubts, ..fit.clone() })
        }
    }
}

impl Doubts {
    fn between(one: &Fit<'_>, other: &Fit<'_>) -> Self {
        let pairs = one.coefficients.iter().zip(&other.coefficients);
        Self {
            coefficients: pairs.map(|(one, other)| (one - other).powi(2)).collect(),
            intercept: (one.intercept.unwrap_or(0.0) - other.intercept.unwrap_or(0.0)).powi(2),
        }
    }
}
