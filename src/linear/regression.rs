//! Gaussian linear regression with a variance for each coefficient and a precision for each row.

use super::Table;
use super::cholesky::{Factored, Line, RESOLUTION};
use super::flat::{Flat, set_apart};
use super::inverse::{Inverse, is_live};
use crate::beliefs::Beliefs;
use crate::numeric::vector::{add_scaled, product};
use crate::operator::{Side, products};

/// Gaussian stand-ins for the channel and for the prior.
#[derive(Clone, Debug)]
pub(crate) struct Sites {
    /// The rows' targets, and the coefficients' prior means.
    pub means: [Vec<f64>; 2],
    /// The rows' precisions, and the coefficients' variances. Either may be zero.
    pub weights: [Vec<f64>; 2],
}

/// The posterior under some [`Sites`], by the Cholesky form.
pub(crate) struct Regression<'a> {
    sites: Sites,
    factored: Factored<&'a Table>,
    flat: Flat,
}

impl<'a> Regression<'a> {
    /// A variance may be huge or infinite.
    pub fn new(table: &'a Table, sites: Sites) -> Self {
        if table.short == Side::Columns {
            return Self::bounded(table, sites);
        }
        let (columns, held) = set_apart(table.matrix(), &sites.weights);
        let (factored, [precisions, variances]) = (Factored::new(table, held), &sites.weights);
        let flat = Flat::new(columns, &factored, table.matrix(), [precisions, variances]);
        Self { sites, factored, flat }
    }

    /// For a caller that bounds its variances, which saves the search for flat ones.
    pub fn bounded(table: &'a Table, sites: Sites) -> Self {
        Self { factored: Factored::new(table, sites.weights.clone()), sites, flat: Flat::default() }
    }

    /// The precision with which each row measures its projection.
    pub fn row_precisions(&self) -> &[f64] {
        &self.sites.weights[Side::Rows]
    }

    /// The posterior covariance of the coefficients, times `vector`.
    pub fn covariance_times(&self, vector: &[f64]) -> Vec<f64> {
        self.flat.complete(Side::Columns, vector, self.factored.solve(vector))
    }

    /// What everything but its own site says of each projection and each coefficient.
    ///
    /// Without `each_row`, the rows of a tall matrix share their mean leverage, which saves a pass
    /// and suits equal precisions.
    pub fn cavities(&self, each_row: bool) -> [Beliefs; 2] {
        let Sites { means: [targets, centres], weights: [precisions, variances] } = &self.sites;
        let matrix = self.factored.table().matrix();
        let mut misfits = targets.clone();
        add_scaled(&mut misfits, -1.0, &products(matrix, Side::Rows, centres));
        let shift = self.factored.fit(&misfits);
        let shift = self.flat.complete(Side::Rows, &product(precisions, &misfits), shift);
        add_scaled(&mut misfits, -1.0, &products(matrix, Side::Rows, &shift));
        // A coefficient that is held does not shift, so its evidence is in the misfits.
        let scores = if variances.iter().all(|&variance| is_live(variance)) {
            Vec::new()
        } else {
            products(matrix, Side::Columns, &product(precisions, &misfits))
        };

        let [rows, columns] = self.lines(each_row);
        // A line of zeros has no leverage, but a denoiser needs a variance that is positive and finite.
        let row = |(at, line): (usize, Line)| {
            let is_blank = line.variance <= 0.0 && is_live(precisions[at]);
            let variance = if is_blank { RESOLUTION / precisions[at] } else { line.variance };
            (targets[at] - misfits[at] / line.rest, variance / line.rest)
        };
        let column = |(at, line): (usize, Line)| {
            if !is_live(variances[at]) {
                let variance = line.slope.max(f64::MIN_POSITIVE).recip();
                return (centres[at] + scores[at] * variance, variance);
            }
            let leverage = if line.leverage > 0.0 { line.leverage } else { RESOLUTION };
            (centres[at] + shift[at] / leverage, line.variance / leverage)
        };
        let sides: [(Vec<f64>, Vec<f64>); 2] = [
            rows.into_iter().enumerate().map(row).unzip(),
            columns.into_iter().enumerate().map(column).unzip(),
        ];
        sides.map(|(mean, variance)| Beliefs { mean, variance })
    }

    fn lines(&self, each_row: bool) -> [Vec<Line>; 2] {
        let (table, precisions) = (self.factored.table(), self.row_precisions());
        let mut columns = self.factored.lines(Side::Columns);
        if !each_row && table.short == Side::Columns {
            // The leverages of the two sides have the same sum.
            let total: f64 = columns.iter().map(|line| line.leverage).sum();
            let leverage = total / precisions.len() as f64;
            let shared = |precision: &f64| {
                let (rest, slope) = ((1.0 - leverage).max(RESOLUTION), leverage / precision);
                Line { leverage, rest, slope, variance: slope }
            };
            return [precisions.iter().map(shared).collect(), columns];
        }
        let mut rows = self.factored.lines(Side::Rows);
        self.flat.complete_rows(&mut rows, precisions);
        self.flat.complete_columns(&mut columns, table.matrix(), &self.sites.weights);
        [rows, columns]
    }
}
