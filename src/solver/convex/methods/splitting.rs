//! The alternating direction method of multipliers, for a ridge penalty and a loss with corners.
//!
//! It is VAMP with frozen precisions, of which the rows have two: a high one on the corners, and a
//! low one off them. They move apart in each round, so that it ends as an active-set method. Only
//! the rows that change sides are read again for the Gram matrix.

use super::{Minimise, Step};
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
const ROUNDS: usize = 24;

/// Each move is carried this much further.
const RELAXATION: f64 = 1.7;

/// In each round, the two precisions move from their geometric mean by this factor, up to the second.
const SPREAD: [f64; 2] = [2.0, 1e3];

/// The mean itself changes by at most this factor.
const MOST_CHANGE: f64 = 30.0;

#[derive(Default)]
pub(in crate::solver::convex) struct Splitting {
    /// The Gram matrices of all the rows, and of those on corners.
    grams: Option<[SubsetGram; 2]>,
    is_held: Vec<bool>,
    /// The geometric mean of the precisions, for a row of weight 1.
    precision: f64,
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
        let spread = SPREAD[0].powi(round as i32).min(SPREAD[1]);
        let (low, high) = (self.precision / spread, self.precision * spread);
        if round > 0 {
            held.select(design, weight, &self.is_held);
        }
        let factor = SubsetGram::factorise([(all, low), (held, high - low)], &ridges);
        let precision = |row: usize| weight(row) * if self.is_held[row] { high } else { low };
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
        for _ in 0..ITERATIONS {
            estimate.copy_from_slice(&target);
            factor.solve(estimate);
            let mut block = Block::new(&mut work);
            [block.state[0], block.state[1], block.state[2]] =
                [&mut *points, &mut *slopes, &mut sides];
            design.round_trip(Side::Rows, estimate, block, &update, &mut target);
            stop = tally.count(Progress::of_descent(estimate, last.certificate.residual));
            if stop.is_some() {
                break;
            }
        }
        self.is_held = sides.iter().map(|&sensitivity| sensitivity == 0.0).collect();
        Ok(Some(Step { iterate: self.own.insert(iterate).clone(), is_settled: false, stop }))
    }
}
