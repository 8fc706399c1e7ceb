//! The matrix as the estimator sees it, without a copy.

use crate::numeric::vector::{mean, product, rescale, scaled, scatter};
use crate::operator::{Block, Operator, Shape, Side, Split, Sums, Update, products};
use crate::solver::convex::Design;
use crate::solver::profile::Profile;

/// How the unknowns of a solver stand to the user's coefficients. The intercept comes last.
#[derive(Clone, Debug)]
pub(super) struct Units {
    /// The number of the user's columns, and those that have an unknown.
    pub columns: usize,
    pub kept: Vec<usize>,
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
/// of 1. Scaling leaves out those that are then zero.
pub(super) struct Standardised<'a> {
    design: Design<'a>,
    pub units: Units,
}

impl<'a> Standardised<'a> {
    pub fn new(matrix: &'a dyn Operator, has_intercept: bool, is_scaled: bool) -> Self {
        let (mut design, shape) = (Design::new(matrix, has_intercept), matrix.shape());
        let mut sizes = vec![0.0; shape.columns];
        let live: Vec<usize> = (0..shape.columns).filter(|&at| design.is_live(at)).collect();
        for &column in &live {
            sizes[column] = design.norms[column] / (shape.rows as f64).sqrt();
        }
        let kept = if is_scaled { live } else { (0..shape.columns).collect() };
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
        Self { design, units: Units { columns: shape.columns, kept, means, gains, squares, level } }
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
        let is_whole = self.units.kept.len() == self.units.columns;
        self.design.fused_side().filter(|&side| side == Side::Rows || is_whole)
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
