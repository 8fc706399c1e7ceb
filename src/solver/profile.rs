//! How a matrix departs from zero-mean entries of one variance.
//!
//! GAMP models it as `A = B + sum_k u_k v_k^T`. The offsets `u v^T` hold the means, and the entries
//! of the remainder `B` are independent, with variance `mean_square * row_scale * column_scale`,
//! unless they have a pattern of their own.

use crate::numeric::vector::{add_scaled, dot, mean, product, scaled, squared_norm};
use crate::operator::{Block, Margin, Operator, Side, Sums, products};
use crate::random::{signs, stream};
use crate::{Error, Result};

const MAX_OFFSETS: usize = 4;
const MAX_RESCALINGS: usize = 12;
const MAX_ROUNDS: usize = 3;
const MAX_POWER_STEPS: usize = 12;

/// A rank-one part of a matrix: a factor for each row, and one for each column.
pub(crate) type Offset = [Vec<f64>; 2];

#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub mean_square: f64,
    /// The relative variance of each line, for a side on which they differ.
    pub scales: [Option<Vec<f64>>; 2],
    pub offsets: Vec<Offset>,
    /// Whether GAMP takes each entry's own square for its variance.
    pub has_pattern: bool,
}

impl Profile {
    /// The profile of zero-mean entries that all have this mean square.
    pub fn plain(mean_square: f64) -> Self {
        Self { mean_square, scales: [None, None], offsets: Vec::new(), has_pattern: false }
    }

    /// Measures a matrix. This reads a stored one only if it has means or unequal scales.
    pub fn of(operator: &dyn Operator) -> Result<Self> {
        let mut profile = Self::plain(1.0);
        let mut margins = profile.margins(operator);
        profile.even_out(operator, &mut margins);
        // Means distort the scales, and the scales decide how best to take out the means.
        for round in 0..MAX_ROUNDS {
            while let Some(side) = worst_side(|side| bias(&margins[side]))
                && profile.offsets.len() < MAX_OFFSETS
            {
                profile.deflate(operator, side, &margins[side].sums);
                margins = profile.margins(operator);
            }
            if profile.offsets.is_empty()
                || !profile.even_out(operator, &mut margins)
                || round + 1 == MAX_ROUNDS
            {
                break;
            }
            profile.offsets.clear();
            margins = profile.margins(operator);
        }
        let [rows, columns] =
            Side::BOTH.map(|side| profile.live_lines(side, &margins[side]).count() as f64);
        profile.mean_square =
            margins[Side::Rows].squares.iter().sum::<f64>() / (rows * columns).max(1.0);
        if !profile.mean_square.is_normal() {
            return Err(Error::MatrixScale { mean_square: profile.mean_square });
        }
        Ok(profile)
    }

    /// The sum of `values`, one for each line of a side, each times that line's scale.
    pub fn scaled_sum(&self, side: Side, values: &[f64]) -> f64 {
        self.scales[side]
            .as_ref()
            .map_or_else(|| mean(values) * values.len() as f64, |scales| dot(scales, values))
    }

    /// What each of the `count` lines of a side is multiplied by to even out the scales.
    pub fn gains(&self, side: Side, count: usize) -> Vec<f64> {
        let gain = |&scale: &f64| if scale > 0.0 { scale.sqrt().recip() } else { 0.0 };
        self.scales[side]
            .as_ref()
            .map_or_else(|| vec![1.0; count], |scales| scales.iter().map(gain).collect())
    }

    /// The products of `input` with the remainder's lines on one side.
    pub fn remainder(&self, operator: &dyn Operator, side: Side, input: &[f64]) -> Vec<f64> {
        let mut out = products(operator, side, input);
        self.remove_offsets(side, input, &mut out);
        out
    }

    /// Writes `B^T diag(weights) B x`, reading a row-major matrix once. `work` is as long as `weights`.
    pub fn weighted_gram(
        &self,
        operator: &dyn Operator,
        weights: &[f64],
        x: &[f64],
        work: &mut [f64],
        out: &mut [f64],
    ) {
        work.fill(0.0);
        self.remove_offsets(Side::Rows, x, work);
        let shifts = work.to_vec();
        let weigh = |block: Block<'_>| {
            let rows = block.range();
            block
                .work
                .iter_mut()
                .zip(rows)
                .for_each(|(product, row)| *product = (*product + shifts[row]) * weights[row]);
            Sums::default()
        };
        operator.round_trip(Side::Rows, x, Block::new(work), &weigh, out);
        self.remove_offsets(Side::Columns, work, out);
    }

    /// `tr(G^2)` over its value for independent entries, if the two differ by more than chance and
    /// the `allowed` share. `G` is the Gram matrix of the remainder, with its scales evened out.
    pub fn unusual_spread(&self, operator: &dyn Operator, allowed: f64) -> Option<f64> {
        let [row_gains, column_gains] =
            Side::BOTH.map(|side| self.gains(side, operator.shape().count(side)));
        let [rows, columns] = [&row_gains, &column_gains]
            .map(|gains| gains.iter().filter(|&&gain| gain > 0.0).count() as f64);
        let weights: Vec<f64> =
            row_gains.iter().map(|gain| gain * gain / self.mean_square).collect();
        let (mut work, mut image) = (vec![0.0; row_gains.len()], vec![0.0; column_gains.len()]);
        let (mut total, mut probes) = (0.0, 0.0);
        loop {
            let input =
                product(&signs(column_gains.len(), &mut stream(0, probes as u64)), &column_gains);
            self.weighted_gram(operator, &weights, &input, &mut work, &mut image);
            total += squared_norm(&product(&image, &column_gains));
            probes += 1.0;
            // Most matrices are settled by the first probe.
            let spread = total / probes / (rows * columns * (rows + columns));
            let (excess, doubt) = (
                (spread - 1.0).abs() - allowed - 4.0 / rows.max(columns),
                2.0 / (probes * rows).sqrt(),
            );
            if excess < -0.5 * doubt || excess > 4.0 * doubt * spread.min(1.0) || probes == 64.0 {
                return (excess > 0.0).then_some(spread);
            }
        }
    }

    fn remove_offsets(&self, side: Side, input: &[f64], out: &mut [f64]) {
        for offset in &self.offsets {
            add_scaled(out, -dot(&offset[side.other()], input), &offset[side]);
        }
    }

    /// The sum along each line on a side of the remainder's squares, each times the weight of the
    /// line that it crosses. Only positive `weights` count.
    pub fn weighted_squares(
        &self,
        operator: &dyn Operator,
        side: Side,
        weights: &[f64],
    ) -> Vec<f64> {
        let count = operator.shape().count(side);
        if !weights.iter().any(|&weight| weight > 0.0) {
            return vec![0.0; count];
        }
        let mut gains = [Vec::new(), Vec::new()];
        gains[side] = vec![1.0; count];
        gains[side.other()] = weights.iter().map(|weight| weight.max(0.0).sqrt()).collect();
        std::mem::take(&mut self.margins_under(operator, &gains)[side].squares)
    }

    /// The margins of the remainder, with its scales evened out.
    fn margins(&self, operator: &dyn Operator) -> [Margin; 2] {
        let gains = Side::BOTH.map(|side| self.gains(side, operator.shape().count(side)));
        self.margins_under(operator, &gains)
    }

    /// The margins of the remainder, after each line is multiplied by its gain.
    pub fn margins_under(&self, operator: &dyn Operator, gains: &[Vec<f64>; 2]) -> [Margin; 2] {
        let is_scaled = gains.iter().flatten().any(|&gain| gain != 1.0);
        let Some(mut margins) = operator.margins(is_scaled.then_some([&gains[0], &gains[1]]))
        else {
            return self.probed_margins(operator, gains);
        };
        for (side, margin) in
            Side::BOTH.into_iter().zip(&mut margins).filter(|_| !self.offsets.is_empty())
        {
            let (ours, theirs) = (&gains[side], &gains[side.other()]);
            // Expand (a - sum_k u_k v_k)^2 as a^2 - sum_k u_k v_k (a + remainder).
            let whole = margin.squares.clone();
            for offset in &self.offsets {
                let (along, across) =
                    (product(&offset[side], ours), product(&offset[side.other()], theirs));
                let weighted = product(&across, theirs);
                let mut overlap: Vec<f64> =
                    products(operator, side, &weighted).iter().map(|a| 2.0 * a).collect();
                self.remove_offsets(side, &weighted, &mut overlap);
                add_scaled(&mut margin.squares, -1.0, &product(&along, &product(&overlap, ours)));
                add_scaled(&mut margin.sums, -across.iter().sum::<f64>(), &along);
            }
            // A line that is all offset is left with rounding errors.
            margin
                .squares
                .iter_mut()
                .zip(whole)
                .for_each(|(square, whole)| *square = square.max(1e-14 * whole));
        }
        margins
    }

    /// Margins for an operator that gives only products, with the squares spread evenly.
    fn probed_margins(&self, operator: &dyn Operator, gains: &[Vec<f64>; 2]) -> [Margin; 2] {
        let shape = operator.shape();
        let probes = (20_000 / shape.rows.min(shape.columns)).clamp(2, 64);
        let probe = |index| {
            squared_norm(&self.remainder(
                operator,
                Side::Rows,
                &signs(shape.columns, &mut stream(0, index)),
            ))
        };
        let total = (0..probes as u64).map(probe).sum::<f64>() / probes as f64;
        Side::BOTH.map(|side| Margin {
            sums: self.remainder(operator, side, &gains[side.other()]),
            squares: vec![total / shape.count(side) as f64; shape.count(side)],
        })
    }

    /// The squares of the lines that are not already known to be zero.
    fn live_lines<'a>(
        &'a self,
        side: Side,
        margin: &'a Margin,
    ) -> impl Iterator<Item = f64> + Clone + 'a {
        let scales = self.scales[side].as_ref();
        let lines = margin.squares.iter().enumerate();
        lines
            .filter(move |&(line, _)| scales.is_none_or(|scales| scales[line] > 0.0))
            .map(|(_, &square)| square)
    }

    /// Above 1 if the lines of a side differ in size by more than chance would make them.
    fn unevenness(&self, side: Side, margins: &[Margin; 2]) -> f64 {
        let squares = self.live_lines(side, &margins[side]);
        let count = squares.clone().count() as f64;
        let typical = squares.clone().sum::<f64>() / count;
        let chance = 2.0 / margins[side.other()].squares.len() as f64;
        let (spread, extreme) = squares.map(|square| square / typical).fold(
            (0.0, 0.0_f64),
            |(spread, extreme), ratio| {
                (
                    spread + (ratio - 1.0).powi(2),
                    extreme.max(ratio - 1.0).max(0.5 * (1.0 / (ratio + 1e-3) - 1.0)),
                )
            },
        );
        (spread / count / (0.004 + 2.0 * chance)).max(extreme / (0.3 + 8.0 * chance.sqrt()))
    }

    /// Rescales the rows and the columns in turn until `margins` are even. Says if it had to.
    fn even_out(&mut self, operator: &dyn Operator, margins: &mut [Margin; 2]) -> bool {
        for rescalings in 0..MAX_RESCALINGS {
            let Some(side) = worst_side(|side| self.unevenness(side, margins)) else {
                return rescalings > 0;
            };
            let squares = &margins[side].squares;
            let scales = self.scales[side]
                .as_ref()
                .map_or_else(|| squares.clone(), |old| product(old, squares));
            self.scales[side] = Some(scaled(&scales, mean(&scales).recip()));
            *margins = self.margins(operator);
        }
        true
    }

    /// Moves the evened remainder's top singular pair into an offset, by power iteration from the
    /// `sums` of its lines on one side.
    fn deflate(&mut self, operator: &dyn Operator, mut side: Side, sums: &[f64]) {
        let gains = Side::BOTH.map(|side| self.gains(side, operator.shape().count(side)));
        let mut offset = Offset::default();
        offset[side] = sums.to_vec();
        let mut last_size = 0.0;
        for _ in 0..MAX_POWER_STEPS {
            offset[side] = scaled(&offset[side], squared_norm(&offset[side]).sqrt().recip());
            let image =
                self.remainder(operator, side.other(), &product(&offset[side], &gains[side]));
            side = side.other();
            offset[side] = product(&image, &gains[side]);
            let size = squared_norm(&offset[side]);
            if size - std::mem::replace(&mut last_size, size) < 1e-6 * size {
                break;
            }
        }
        let unscale = |(factor, gain): (&f64, &f64)| if *gain > 0.0 { factor / gain } else { 0.0 };
        self.offsets.push(
            Side::BOTH.map(|side| offset[side].iter().zip(&gains[side]).map(unscale).collect()),
        );
    }
}

/// The side with the greater `excess`, if that is above 1.
fn worst_side(excess: impl Fn(Side) -> f64) -> Option<Side> {
    let [rows, columns] = Side::BOTH.map(excess);
    (rows.max(columns) > 1.0).then_some(if rows > columns { Side::Rows } else { Side::Columns })
}

/// Above 1 if the lines' sums are larger than zero-mean entries would make them.
fn bias(margin: &Margin) -> f64 {
    let chance = (2.0 / margin.sums.len() as f64).sqrt();
    squared_norm(&margin.sums) / margin.squares.iter().sum::<f64>() / (1.5 + 6.0 * chance)
}
