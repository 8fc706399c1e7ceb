//! The matrix as the estimator sees it, without a copy.

use crate::Result;
use crate::error::index_below;
use crate::linalg::many::multiply_many;
use crate::linear::{Basis, Table};
use crate::numeric::vector::{add_scaled, mean, product, rescale, scaled, scatter};
use crate::operator::{Block, Dense, Operator, Order, Shape, Side, Split, Sums, Update, products};
use crate::sampler::ALONE;
use crate::solver::convex::Design;
use crate::solver::profile::Profile;

/// The most columns whose neighbours one pass finds, and the most entries that they may take.
const NEIGHBOURS_AT_ONCE: usize = 64;
const NEIGHBOUR_ENTRIES: usize = 1 << 20;

/// How the unknowns of a solver stand to the user's coefficients. The free columns come first,
/// then the covariates, and then the intercept.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Units {
    /// The number of the user's columns, and those that have an unknown.
    pub columns: usize,
    pub kept: Vec<usize>,
    /// The number of those that are under the prior.
    pub free: usize,
    /// The mean of each column, or nothing if there is no intercept.
    pub means: Vec<f64>,
    /// Each kept column is multiplied by its gain.
    pub gains: Vec<f64>,
    /// The mean square of each unknown's column.
    pub squares: Vec<f64>,
    /// The entries of the constant column.
    pub level: f64,
}

impl Units {
    pub fn has_intercept(&self) -> bool {
        !self.means.is_empty()
    }

    /// The number of unknowns that are free of the prior.
    pub fn fixed(&self) -> usize {
        self.squares.len() - self.free
    }

    /// A value for each of the user's columns, from one for each unknown. The others get zero.
    pub fn scatter(&self, values: &[f64]) -> Vec<f64> {
        scatter(values, &self.kept, self.columns)
    }

    /// The `deviations` of the user's coefficients, but infinite for those with no unknown.
    pub fn unbounded_if_left_out(&self, deviations: &[f64]) -> Vec<f64> {
        let mut out = vec![f64::INFINITY; self.columns];
        self.kept.iter().for_each(|&column| out[column] = deviations[column]);
        out
    }

    /// The coefficients, or their deviations, from the unknowns'.
    pub fn coefficients(&self, unknowns: &[f64]) -> Vec<f64> {
        self.scatter(&product(unknowns, &self.gains))
    }

    /// The row that the solver sees for a user's `row`, given as the entry of each column.
    pub fn row(&self, entry: impl Fn(usize) -> f64) -> impl Iterator<Item = f64> {
        let own = self.kept.iter().zip(&self.gains);
        own.map(move |(&column, gain)| gain * (entry(column) - self.mean(column)))
            .chain(self.has_intercept().then_some(self.level))
    }

    /// The row whose projection is the intercept.
    pub fn origin(&self) -> Vec<f64> {
        self.row(|_| 0.0).collect()
    }

    pub fn mean(&self, column: usize) -> f64 {
        self.means.get(column).copied().unwrap_or(0.0)
    }

    /// The mean squared norm of a row, without its constant.
    pub fn row_power(&self) -> f64 {
        self.squares[..self.kept.len()].iter().sum()
    }

    /// The scales of the columns, as GAMP takes them.
    pub fn profile(&self) -> Profile {
        let mean_square = mean(&self.squares);
        let scales = scaled(&self.squares, mean_square.recip());
        let is_uneven = scales.iter().any(|scale| (scale - 1.0).abs() > 1e-6);
        Profile { scales: [None, is_uneven.then_some(scales)], ..Profile::plain(mean_square) }
    }
}

/// A matrix whose columns are centred, if it has an intercept, and perhaps scaled to a mean square
/// of 1. Scaling leaves out those that the intercept and the covariates wholly explain.
pub(super) struct Standardised<'a> {
    design: Design<'a>,
    pub units: Units,
    /// The rows that the covariates fit exactly, such as the only one of a batch.
    pub lone_rows: Vec<usize>,
    /// Whether the unknowns are the design's own, in order.
    is_whole: bool,
}

impl<'a> Standardised<'a> {
    pub fn new(
        matrix: &'a dyn Operator,
        has_intercept: bool,
        is_scaled: bool,
        covariates: &[usize],
    ) -> Result<Self> {
        let (mut design, shape) = (Design::new(matrix, has_intercept), matrix.shape());
        let mut is_fixed = vec![false; shape.columns];
        for (position, &column) in covariates.iter().enumerate() {
            index_below("covariate", position, column, shape.columns)?;
            is_fixed[column] = true;
        }
        let mut sizes = vec![0.0; shape.columns];
        for column in (0..shape.columns).filter(|&at| design.is_live(at)) {
            sizes[column] = design.norms[column] / (shape.rows as f64).sqrt();
        }
        let fixed: Vec<usize> =
            (0..shape.columns).filter(|&at| is_fixed[at] && sizes[at] > 0.0).collect();
        let [leverages, explained] = explained_shares(&design, &fixed);
        let of_intercept = f64::from(has_intercept) / shape.rows as f64;
        let lone_rows = (0..shape.rows)
            .filter(|&row| !fixed.is_empty() && leverages[row] + of_intercept > ALONE)
            .collect();
        let is_free =
            |&at: &usize| !is_fixed[at] && (!is_scaled || sizes[at] > 0.0 && explained[at] < ALONE);
        let mut kept: Vec<usize> = (0..shape.columns).filter(is_free).collect();
        let free = kept.len();
        kept.extend(fixed);
        let gains: Vec<f64> = kept
            .iter()
            .map(|&column| if is_scaled { sizes[column].recip() } else { 1.0 })
            .collect();
        let mut squares: Vec<f64> =
            kept.iter().zip(&gains).map(|(&column, gain)| (gain * sizes[column]).powi(2)).collect();
        let level = if is_scaled { 1.0 } else { design.level };
        squares.extend(has_intercept.then_some(level * level));
        design.level = level;
        let means = design.means.clone();
        let is_whole = kept.iter().copied().eq(0..shape.columns);
        let units = Units { columns: shape.columns, kept, free, means, gains, squares, level };
        Ok(Self { design, units, lone_rows, is_whole })
    }

    /// Copies of some columns, one after another.
    pub fn columns(&self, indices: &[usize]) -> Vec<f64> {
        let mut entries = vec![0.0; indices.len() * self.shape().rows];
        self.copy_lines(Side::Columns, indices, &mut entries);
        entries
    }

    /// A copy of every column.
    pub fn table(&self) -> Vec<f64> {
        self.columns(&Vec::from_iter(0..self.shape().columns))
    }

    /// A copy to factorise, which every rank of a distributed matrix makes for itself.
    pub fn copy(&self) -> Result<Table> {
        if self.split().is_none() {
            return Table::new(self);
        }
        Table::from_dense(Dense::unmeasured(self.table(), self.shape(), Order::ColumnMajor))
    }

    /// For each of some scaled columns, those with which it has more than this `correlation`.
    pub fn neighbours(&self, leads: &[usize], correlation: f64) -> Vec<Vec<usize>> {
        let (Shape { rows, columns }, mut found) = (self.shape(), Vec::new());
        for leads in
            leads.chunks(NEIGHBOURS_AT_ONCE.min(NEIGHBOUR_ENTRIES.div_ceil(rows + columns)))
        {
            let copies = self.columns(leads);
            let copies: Vec<&[f64]> = copies.chunks(rows).collect();
            // The copies are centred, so the other columns need not be.
            let overlaps = match self.raw().stored() {
                Some((entries, Order::RowMajor)) => {
                    multiply_many(entries, self.units.columns, true, &copies)
                }
                Some((entries, Order::ColumnMajor)) => multiply_many(entries, rows, false, &copies),
                None => {
                    copies.iter().map(|copy| products(self.raw(), Side::Columns, copy)).collect()
                }
            };
            let Units { kept, gains, .. } = &self.units;
            found.extend(overlaps.iter().map(|overlaps| {
                let is_near = |&at: &usize| {
                    (gains[at] * overlaps[kept[at]]).abs() > correlation * rows as f64
                };
                (0..kept.len()).filter(is_near).collect()
            }));
        }
        found
    }

    /// The squared norm of each kept column under the rows' `weights`, over its plain one.
    pub fn weighted_shares(&self, weights: &[f64]) -> Option<Vec<f64>> {
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let [_, margin] = self.raw().margins(Some([&roots, &vec![1.0; self.units.columns]]))?;
        let (sums, total) =
            (products(self.raw(), Side::Columns, weights), weights.iter().sum::<f64>());
        let share = |&at: &usize| {
            let (whole, centre) = (margin.squares[at], self.units.mean(at));
            let centred = whole - centre * (2.0 * sums[at] - centre * total);
            // Beside a large offset, the difference has no digits left.
            if centred > 1e-12 * whole { centred / self.design.norms[at].powi(2) } else { 1.0 }
        };
        Some(self.units.kept.iter().map(share).collect())
    }

    /// The user's matrix.
    pub fn raw(&self) -> &'a dyn Operator {
        self.design.matrix
    }

    /// The design's unknowns, from ours.
    fn expand(&self, unknowns: &[f64]) -> Vec<f64> {
        let mut out = self.units.coefficients(unknowns);
        out.extend(&unknowns[self.units.kept.len()..]);
        out
    }

    /// Our transposed product, from the design's.
    fn contract(&self, pulls: &[f64], out: &mut [f64]) {
        let Units { kept, gains, columns, .. } = &self.units;
        let own = kept.iter().zip(gains).map(|(&column, gain)| gain * pulls[column]);
        let all = own.chain(pulls[*columns..].iter().copied());
        out.iter_mut().zip(all).for_each(|(out, pull)| *out = pull);
    }
}

/// Each row's leverage on the `covariates`, and the share of each column's squared norm that they explain.
fn explained_shares(design: &Design<'_>, covariates: &[usize]) -> [Vec<f64>; 2] {
    let (Shape { rows, columns }, count) = (design.shape(), covariates.len());
    let (mut shares, mut entries) = (vec![0.0; columns], vec![0.0; rows * count]);
    let mut leverages = vec![0.0; rows];
    if count > 0 {
        design.copy_lines(Side::Columns, covariates, &mut entries);
        entries
            .chunks_mut(rows)
            .zip(covariates)
            .for_each(|(own, &at)| rescale(own, design.norms[at].recip()));
        let basis = Basis::new(&entries, Shape::new(rows, count), Order::ColumnMajor, 1e-12);
        let rank = basis.eigenvalues.len();
        for first in 0..rank {
            let direction: Vec<f64> = basis.rows[first..].iter().step_by(rank).copied().collect();
            add_scaled(&mut leverages, 1.0, &product(&direction, &direction));
            let overlaps = products(design, Side::Columns, &direction);
            for ((share, overlap), norm) in shares.iter_mut().zip(overlaps).zip(&design.norms) {
                *share += (overlap / norm).powi(2);
            }
        }
    }
    [leverages, shares]
}

impl Operator for Standardised<'_> {
    fn shape(&self) -> Shape {
        Shape::new(self.design.shape().rows, self.units.squares.len())
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.design.apply(&self.expand(x), out);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.contract(&products(&self.design, Side::Columns, s), out);
    }

    fn fused_side(&self) -> Option<Side> {
        self.design.fused_side().filter(|&side| side == Side::Rows || self.is_whole)
    }

    fn round_trip(
        &self,
        side: Side,
        input: &[f64],
        mut block: Block<'_>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums {
        if self.fused_side() != Some(side) {
            return crate::operator::two_passes(self, side, input, block, update, output);
        }
        if side == Side::Rows {
            let mut pulls = vec![0.0; self.design.shape().columns];
            let sums = self.design.round_trip(side, &self.expand(input), block, update, &mut pulls);
            self.contract(&pulls, output);
            return sums;
        }
        let gains = &self.units.gains;
        let scale = |block: &mut Block<'_>| {
            let pairs = block.work.iter_mut().zip(&gains[block.first..]);
            pairs.for_each(|(entry, gain)| *entry *= gain);
        };
        let scaled_update = |mut block: Block<'_>| {
            scale(&mut block);
            let sums = update(block.reborrow());
            scale(&mut block);
            sums
        };
        let sums = self.design.round_trip(side, input, block.reborrow(), &scaled_update, output);
        block.work.iter_mut().zip(gains).for_each(|(weight, gain)| *weight /= gain);
        sums
    }

    fn split(&self) -> Option<&Split<'_>> {
        self.design.split()
    }

    fn copy_lines(&self, side: Side, indices: &[usize], out: &mut [f64]) {
        let (units, length) = (&self.units, self.shape().count(side.other()));
        if side == Side::Rows {
            let mut raw = vec![0.0; indices.len() * units.columns];
            self.raw().copy_lines(side, indices, &mut raw);
            for (out, raw) in out.chunks_mut(length).zip(raw.chunks(units.columns)) {
                out.iter_mut().zip(units.row(|at| raw[at])).for_each(|(out, entry)| *out = entry);
            }
            return;
        }
        let place = |&at: &usize| units.kept.get(at).copied().unwrap_or(units.columns);
        self.design.copy_lines(side, &indices.iter().map(place).collect::<Vec<_>>(), out);
        for (column, &at) in out.chunks_mut(length).zip(indices) {
            rescale(column, units.gains.get(at).copied().unwrap_or(1.0));
        }
    }
}
