//! The matrix as the convex solvers see it. With an intercept, its columns are centred and a
//! constant one follows them.

use std::borrow::Cow;

use crate::numeric::vector::{add_scaled, dot, mean, scaled, squared_norm, sum_over};
use crate::operator::{
    Block, Operator, Order, Shape, Side, Split, Stored, Sums, Update, can_copy_columns, products,
    two_passes,
};
use crate::random::{signs, stream};
use crate::solver::profile::{Offset, Profile};

/// A column is drowned by its mean if centring leaves less than this share of its squared norm.
const DROWNED: f64 = 1e-8;

pub(crate) struct Design<'a> {
    pub matrix: &'a dyn Operator,
    /// Empty if there is no intercept.
    pub means: Vec<f64>,
    /// The entries of the constant column, which are as large as the others'.
    pub level: f64,
    /// The norm of each column. One that is zero or constant gets a harmless stand-in.
    pub norms: Vec<f64>,
    /// The norms before centring, which set the rounding errors.
    pub raw_norms: Vec<f64>,
    live: Vec<bool>,
    /// Centred copies of the columns whose means would drown their products in rounding.
    offset: Vec<(usize, Vec<f64>)>,
}

impl<'a> Design<'a> {
    pub fn new(matrix: &'a dyn Operator, has_intercept: bool) -> Self {
        let rows = matrix.shape().rows;
        let (sums, mut squares) = match matrix.margins(None) {
            Some([_, columns]) => (columns.sums, columns.squares),
            None => (products(matrix, Side::Columns, &vec![1.0; rows]), probed_squares(matrix)),
        };
        let mut raw_norms: Vec<f64> = squares.iter().map(|square| square.sqrt()).collect();
        let means = if has_intercept { scaled(&sums, 1.0 / rows as f64) } else { Vec::new() };
        let mut design = Self {
            matrix,
            means,
            level: 1.0,
            norms: Vec::new(),
            raw_norms: Vec::new(),
            live: Vec::new(),
            offset: Vec::new(),
        };
        let (mut column, mut offset) = (vec![0.0; rows], Vec::new());
        for (at, square) in squares.iter_mut().enumerate().take(design.means.len()) {
            let whole = *square;
            *square -= sums[at] * design.means[at];
            // The difference has lost its digits.
            if *square < DROWNED * whole {
                design.copy_lines(Side::Columns, &[at], &mut column);
                let shift = mean(&column);
                design.means[at] += shift;
                column.iter_mut().for_each(|entry| *entry -= shift);
                *square =
                    Some(squared_norm(&column)).filter(|&rest| rest > 1e-28 * whole).unwrap_or(0.0);
                let has_room = || {
                    matrix.split().is_none() && can_copy_columns::<f64>(matrix, offset.len() + 1)
                };
                if square.is_normal() && has_room() {
                    raw_norms[at] = square.sqrt();
                    offset.push((at, column.clone()));
                }
            }
        }
        let typical = Some(mean(&squares).sqrt()).filter(|norm| norm.is_normal()).unwrap_or(1.0);
        let norm = |(square, raw): (&f64, &f64)| {
            if square.is_normal() { square.sqrt() } else { typical.max(*raw) }
        };
        design.norms = squares.iter().zip(&raw_norms).map(norm).collect();
        if has_intercept {
            // A power of two scales the intercept without rounding.
            design.level = (typical / (rows as f64).sqrt()).log2().round().exp2();
            design.norms.push(design.level * (rows as f64).sqrt());
            raw_norms.push(design.level * (rows as f64).sqrt());
        }
        Self {
            raw_norms,
            offset,
            live: squares.iter().map(|square| square.is_normal()).collect(),
            ..design
        }
    }

    /// Whether a column of the matrix says anything that the intercept does not.
    pub fn is_live(&self, column: usize) -> bool {
        self.live[column]
    }

    /// The standard deviation of each centred column under the rows' `weights`. A constant column
    /// gets its size instead, or 1 if that is zero.
    pub fn deviations(&self, weights: Option<&[f64]>) -> Vec<f64> {
        let Shape { rows, columns } = self.matrix.shape();
        let variance = |at: usize| match self.live[at] {
            true => self.norms[at].powi(2) / rows as f64,
            false => {
                Some(self.means[at].powi(2)).filter(|square| square.is_normal()).unwrap_or(1.0)
            }
        };
        let mut variances: Vec<f64> = (0..columns).map(variance).collect();
        if let Some(weights) = weights {
            let shares = scaled(weights, weights.iter().sum::<f64>().recip());
            let roots: Vec<f64> = shares.iter().map(|share| share.sqrt()).collect();
            let margins = self.matrix.margins(Some([&roots, &vec![1.0; columns]]));
            let (shifts, mut column) = (products(self, Side::Columns, &shares), vec![0.0; rows]);
            for (at, variance) in variances.iter_mut().enumerate().filter(|own| self.live[own.0]) {
                let whole = margins.as_ref().map_or(0.0, |[_, columns]| columns.squares[at]);
                let mut found = whole - (self.means[at] + shifts[at]).powi(2);
                if margins.is_none() || whole > 0.0 && found < DROWNED * whole {
                    self.copy_lines(Side::Columns, &[at], &mut column);
                    found = sum_over(rows, |row| shares[row] * (column[row] - shifts[at]).powi(2));
                }
                if found > 1e-20 * *variance {
                    *variance = found;
                }
            }
        }
        variances.iter().map(|variance| variance.sqrt()).collect()
    }

    pub fn has_intercept(&self) -> bool {
        !self.means.is_empty()
    }

    /// The unknowns for the user's coefficients and intercept.
    pub fn unknowns(&self, mut coefficients: Vec<f64>, intercept: f64) -> Vec<f64> {
        if self.has_intercept() {
            coefficients.push((intercept + dot(&self.means, &coefficients)) / self.level);
        }
        coefficients
    }

    /// The user's intercept, given the unknowns.
    pub fn intercept(&self, unknowns: &[f64]) -> f64 {
        if !self.has_intercept() {
            return 0.0;
        }
        self.level * unknowns[self.means.len()] - dot(&self.means, unknowns)
    }

    /// The profile of the chosen columns, given the matrix's.
    pub fn profile(&self, whole: &Profile, chosen: &[usize]) -> Profile {
        let pick = |values: &[f64], last: f64| {
            chosen.iter().map(|&at| *values.get(at).unwrap_or(&last)).collect()
        };
        let [row_scales, column_scales] = &whole.scales;
        let constant = self.level * self.level / whole.mean_square;
        let ones = vec![1.0; self.means.len()];
        let column_scales = column_scales.as_ref().or(self.has_intercept().then_some(&ones));
        let offset = |[rows, columns]: &Offset| {
            let shift = if self.has_intercept() { mean(rows) } else { 0.0 };
            [rows.iter().map(|factor| factor - shift).collect(), pick(columns, 0.0)]
        };
        Profile {
            scales: [row_scales.clone(), column_scales.map(|scales| pick(scales, constant))],
            offsets: whole.offsets.iter().map(offset).collect(),
            ..Profile::plain(whole.mean_square)
        }
    }

    /// Turns the matrix's transposed product with weights of this `total` into the design's.
    fn centre_pulls(&self, total: f64, pulls: &mut [f64]) {
        add_scaled(pulls, -total, &self.means);
        pulls[self.means.len()] = self.level * total;
    }
}

/// The columns' squared norms, to within a few tens of percent.
fn probed_squares(matrix: &dyn Operator) -> Vec<f64> {
    const PROBES: u64 = 24;
    let shape = matrix.shape();
    let mut squares = vec![0.0; shape.columns];
    for probe in 0..PROBES {
        let image = products(matrix, Side::Columns, &signs(shape.rows, &mut stream(2, probe)));
        squares
            .iter_mut()
            .zip(image)
            .for_each(|(sum, entry)| *sum += entry * entry / PROBES as f64);
    }
    squares
}

impl Operator for Design<'_> {
    fn shape(&self) -> Shape {
        let Shape { rows, columns } = self.matrix.shape();
        Shape::new(rows, columns + usize::from(self.has_intercept()))
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        let mut rest = Cow::from(x);
        self.offset.iter().for_each(|(at, _)| rest.to_mut()[*at] = 0.0);
        self.matrix.apply(&rest[..self.matrix.shape().columns], out);
        let intercept = self.intercept(&rest);
        out.iter_mut().for_each(|entry| *entry += intercept);
        self.offset.iter().for_each(|(at, column)| add_scaled(out, x[*at], column));
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.matrix.apply_transpose(s, &mut out[..self.matrix.shape().columns]);
        if self.has_intercept() {
            self.centre_pulls(s.iter().sum(), out);
        }
        self.offset.iter().for_each(|(at, column)| out[*at] = dot(column, s));
    }

    fn fused_side(&self) -> Option<Side> {
        self.matrix.fused_side()
    }

    fn round_trip(
        &self,
        side: Side,
        input: &[f64],
        mut block: Block<'_>,
        update: Update<'_>,
        output: &mut [f64],
    ) -> Sums {
        if !self.has_intercept() {
            return self.matrix.round_trip(side, input, block, update, output);
        } else if !self.offset.is_empty() {
            return two_passes(self, side, input, block, update, output);
        }
        let count = self.means.len();
        if side == Side::Rows {
            let intercept = self.intercept(input);
            let shifted = |block: Block<'_>| {
                block.work.iter_mut().for_each(|product| *product += intercept);
                update(block)
            };
            let (input, pulls) = (&input[..count], &mut output[..count]);
            let sums = self.matrix.round_trip(side, input, block.reborrow(), &shifted, pulls);
            self.centre_pulls(block.work.iter().sum(), output);
            return sums;
        }
        let (total, mut last) = (input.iter().sum::<f64>(), block.split_off_back(1));
        let centred = |block: Block<'_>| {
            let means = &self.means[block.range()];
            add_scaled(block.work, -total, means);
            update(block)
        };
        last.work[0] = self.level * total;
        let sums = self.matrix.round_trip(side, input, block.reborrow(), &centred, output)
            + update(last.reborrow());
        let intercept = self.level * last.work[0] - dot(&self.means, block.work);
        output.iter_mut().for_each(|entry| *entry += intercept);
        sums
    }

    fn common_singular_value(&self) -> Option<f64> {
        self.matrix.common_singular_value().filter(|_| !self.has_intercept())
    }

    fn stored(&self) -> Option<(Stored<'_>, Order)> {
        self.matrix.stored().filter(|_| !self.has_intercept())
    }

    fn split(&self) -> Option<&Split<'_>> {
        self.matrix.split()
    }

    fn copy_lines(&self, side: Side, indices: &[usize], out: &mut [f64]) {
        let Shape { rows, columns } = self.matrix.shape();
        if side == Side::Rows {
            self.matrix.copy_lines(side, indices, &mut out[..indices.len() * columns]);
            // From the last row back, each moves up to make room for the constant column.
            for row in (0..indices.len()).rev().filter(|_| self.has_intercept()) {
                out.copy_within(row * columns..(row + 1) * columns, row * (columns + 1));
                let line = &mut out[row * (columns + 1)..][..=columns];
                add_scaled(line, -1.0, &self.means);
                line[columns] = self.level;
            }
            return;
        }
        let own: Vec<usize> = indices.iter().map(|&at| at.min(columns - 1)).collect();
        self.matrix.copy_lines(side, &own, out);
        for (&at, column) in
            indices.iter().zip(out.chunks_mut(rows)).filter(|_| self.has_intercept())
        {
            match self.means.get(at) {
                Some(mean) => column.iter_mut().for_each(|entry| *entry -= mean),
                None => column.fill(self.level),
            }
        }
    }
}
