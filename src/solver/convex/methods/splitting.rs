//! The alternating direction method of multipliers, for a ridge penalty and a loss with corners.
//!
//! It is VAMP with frozen precisions, of which the rows have two: a high one on the corners, and a
//! low one off them. They move apart as the rows settle, so that it ends as an active-set method. Only
//! the rows that change sides are read again for the Gram matrix.

use super::{Known, Minimise, Step};
use crate::Result;
use crate::linear::SubsetGram;
use crate::numeric::vector::sum_over;
use crate::operator::{Block, Operator, Side, Sums, products};
use crate::solver::Progress;
use crate::solver::convex::setting::{Certified, Setting};
use crate::solver::convex::tally::Tally;
use crate::solver::convex::task::Iterate;

/// The iterations that share a factor, and the rounds after which it hands over.
const ITERATIONS: usize = 7;
const ROUNDS: usize = 40;

/// Each move is carried this much further.
const RELAXATION: f64 = 1.7;

/// The geometric mean of the two precisions changes by at most this factor in a round.
const MOST_CHANGE: f64 = 30.0;

#[derive(Default)]
pub(in crate::solver::convex) struct Splitting {
    /// The Gram matrices of all the rows, and of those on corners.
    grams: Option<[SubsetGram; 2]>,
    /// Whether each row ended the last round on a corner, and whether it met one in its later half.
    is_held: Vec<bool>,
    is_near: Vec<bool>,
    /// The geometric mean of the precisions for a row of weight 1, and the factor from that to each.
    precision: f64,
    spread: f64,
    /// The iterate as this method left it, before any certificate moved its dual variable.
    own: Option<Iterate>,
}

impl Splitting {
    /// Sets the precision to the ratio of a slope on a corner to a distance from one.
    fn adapt(&mut self, setting: &Setting<'_>, iterate: &Iterate) {
        let (costs, is_held) = (&setting.rows.costs, &self.is_held);
        let mean_square = |held: bool, value: &dyn Fn(usize) -> f64| {
            let weight = |row: usize| f64::from(is_held[row] == held && costs.weight(row) > 0.0);
            let term = |row: usize| if weight(row) > 0.0 { value(row).powi(2) } else { 0.0 };
            let count = sum_over(is_held.len(), weight);
            if count > 0.0 { sum_over(is_held.len(), term) / count } else { 0.0 }
        };
        let distance = |row: usize| {
            costs.nearest_corner(row, iterate.points[row]).map_or(0.0, |found| found.0)
        };
        let ratio = mean_square(true, &|row| iterate.slopes[row] / costs.weight(row))
            / mean_square(false, &distance);
        self.precision =
            ratio.sqrt().max(self.precision / MOST_CHANGE).min(self.precision * MOST_CHANGE);
    }
}

impl Minimise for Splitting {
    fn step(
        &mut self,
        setting: &Setting<'_>,
        last: &Certified,
        round: usize,
        tally: &mut Tally<'_>,
    ) -> Result<Option<Step>> {
        let Some(ridges) = setting.columns.regulariser.ridges().filter(|_| round < ROUNDS) else {
            return Ok(None);
        };
        let (design, costs) = (setting.design, &setting.rows.costs);
        let weight = |row: usize| costs.weight(row);
        let mut iterate =
            self.own.take().filter(|_| round > 0).unwrap_or_else(|| last.iterate.clone());
        if self.grams.is_none() {
            let mut grams = [(); 2].map(|()| SubsetGram::new(design));
            grams[0].select(design, weight, &vec![true; costs.count()]);
            let total = sum_over(costs.count(), weight);
            self.precision = 0.5 * costs.count() as f64 / (total * setting.rows.step);
            (self.grams, self.is_held) = (Some(grams), vec![false; costs.count()]);
        } else {
            self.adapt(setting, &iterate);
        }
        let [all, held] = self.grams.as_mut().expect("they were just made");
        let spread = if round == 0 { 1.0 } else { self.spread };
        let (low, high) = (self.precision / spread, self.precision * spread);
        if round > 0 {
            held.select(design, weight, &self.is_near);
        }
        let factor = SubsetGram::factorise([(all, low), (held, high - low)], &ridges);
        let precision =
            |row: usize| weight(row) * if round > 0 && self.is_near[row] { high } else { low };
        let precisions = Vec::from_iter((0..costs.count()).map(precision));

        let Iterate { estimate, points, slopes } = &mut iterate;
        let force = |row: usize| precisions[row] * points[row] - slopes[row];
        let (mut work, mut sides) =
            (Vec::from_iter((0..costs.count()).map(force)), vec![0.0; costs.count()]);
        let (mut target, mut stop) = (products(design, Side::Columns, &work), None);
        let update = |block: Block<'_>| {
            let [points, slopes, sides, ..] = block.state;
            for (at, entry) in block.work.iter_mut().enumerate() {
                let (row, point) = (block.first + at, points[at]);
                let step =
                    Some(precisions[row].recip()).filter(|step| step.is_finite()).unwrap_or(1.0);
                let found = costs.proximal(
                    row,
                    point + step * slopes[at] + RELAXATION * (*entry - point),
                    step,
                );
                (points[at], slopes[at], sides[at]) =
                    (found.point, found.envelope.slope, found.sensitivity);
                *entry = precisions[row] * found.point - found.envelope.slope;
            }
            Sums::default()
        };
        self.is_near = vec![false; costs.count()];
        for iteration in 0..ITERATIONS {
            estimate.copy_from_slice(&target);
            factor.solve(estimate);
            let mut block = Block::new(&mut work);
            [block.state[0], block.state[1], block.state[2]] =
                [&mut *points, &mut *slopes, &mut sides];
            design.round_trip(Side::Rows, estimate, block, &update, &mut target);
            if iteration >= ITERATIONS / 2 {
                self.is_near.iter_mut().zip(&sides).for_each(|(own, side)| *own |= *side == 0.0);
            }
            stop = tally.count(Progress::of_descent(estimate, last.certificate.residual));
            if stop.is_some() {
                break;
            }
        }
        let is_held = Vec::from_iter(sides.iter().map(|&sensitivity| sensitivity == 0.0));
        let changed = sum_over(sides.len(), |row| f64::from(is_held[row] != self.is_held[row]));
        // A wide spread would hold many rows to the wrong side.
        let settled = sum_over(sides.len(), |row| f64::from(is_held[row])) / (changed + 1.0);
        (self.spread, self.is_held) = (settled.powf(0.75).clamp(1.0, 2.0 * spread), is_held);
        Ok(Some(Step {
            iterate: self.own.insert(iterate).clone(),
            known: Known::Nothing,
            is_settled: false,
            stop,
        }))
    }
}
