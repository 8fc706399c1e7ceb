//! The trial of rows that hold a wild cell.

use super::detection;
use super::trials::Trials;
use crate::fit::Fit;

/// Cells are wild only if they move their coefficient by this many of its standard errors.
const CLEAR_MOVE: f64 = 2.5;

/// An entry of the matrix that lies far from the rest of its column.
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
    /// Tries the cells that are alone in their columns, which are likely errors, and then the rest.
    pub fn allow_for_wild_cells(&mut self, mut fit: Fit<'a>) -> Fit<'a> {
        let cells = detection::in_cells(self.matrix, &fit.units);
        for are_lone in [true, false] {
            let by_column = cells.chunk_by(|left, right| left.1 == right.1);
            let alike = by_column.filter(|own| (own.len() == 1) == are_lone).flatten();
            let left: Vec<_> = alike
                .copied()
                .filter(|(row, _)| fit.wild_rows.binary_search(row).is_err())
                .collect();
            fit = self.with_cells(&fit, &left, are_lone).unwrap_or(fit);
        }
        fit
    }

    /// The fit that also leaves out the rows of these `cells` or else, if that predicts no better, the
    /// `fit` with its doubts. There is none unless the other rows contradict one of them.
    fn with_cells(
        &mut self,
        fit: &Fit<'a>,
        cells: &[(usize, usize)],
        are_lone: bool,
    ) -> Option<Fit<'a>> {
        let (suspects, count): (Vec<usize>, _) =
            (cells.iter().map(|&(row, _)| row).collect(), self.observations.len());
        if cells.is_empty() || 2 * self.kept(fit, &suspects).len() < count {
            return None;
        }
        let trial = self.without(fit, &suspects)?;
        let (doubts, variances) = (Doubts::between(fit, &trial), trial.variances());
        let is_contradicted = |&&(_, at): &&(usize, usize)| {
            doubts.coefficients[at] > CLEAR_MOVE.powi(2) * variances[at]
        };
        cells.iter().find(is_contradicted)?;

        // Once a column's only wild cell is left out, the two fits predict its row alike.
        let compared = self.kept(fit, if are_lone { &suspects } else { &[] });
        let is_better = detection::are_rare(trial.wild_rows.len(), count)
            && self.predicts_better(&trial, fit, &compared)?;
        let describe = |&(row, column): &(usize, usize)| WildCell {
            row,
            column,
            coefficient_without: trial.coefficients[column],
        };
        let mut wild_cells = fit.wild_cells.clone();
        wild_cells
            .extend(cells.iter().filter(|cell| is_better || is_contradicted(cell)).map(describe));
        let (chosen, doubts) = if is_better {
            (trial, fit.doubts.clone())
        } else {
            (fit.clone(), doubts.plus(&fit.doubts))
        };
        Some(Fit { wild_cells, doubts, ..chosen })
    }
}

impl Doubts {
    fn plus(mut self, other: &Self) -> Self {
        self.coefficients
            .iter_mut()
            .zip(&other.coefficients)
            .for_each(|(own, other)| *own += other);
        Self { intercept: self.intercept + other.intercept, ..self }
    }

    fn between(one: &Fit<'_>, other: &Fit<'_>) -> Self {
        let pairs = one.coefficients.iter().zip(&other.coefficients);
        Self {
            coefficients: pairs.map(|(one, other)| (one - other).powi(2)).collect(),
            intercept: (one.intercept.unwrap_or(0.0) - other.intercept.unwrap_or(0.0)).powi(2),
        }
    }
}
