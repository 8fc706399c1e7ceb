//! The test loss along a path, and when to stop following it.

use super::TuningPoint;
use super::choice::Choice;
use crate::fit::penalised::leave_one_out::{mean_loss, row_losses};
use crate::numeric::vector::{median, squared_norm, sum_over};
use crate::operator::{Side, products};
use crate::solver::Objective;
use crate::solver::convex::Design;

/// A search ends once, for so many points, the loss has been this share above its least, or the
/// rows' losses have all but stopped moving.
const POINTS_PAST: usize = 4;
const RISE: f64 = 0.03;
const STILL: f64 = 2e-3;

/// A rise that rests on fewer rows than this, in effect, is within three standard errors of none.
const FEW_ROWS: f64 = 9.0;

/// It also ends once only this share of the first loss is left.
const EXACT: f64 = 1e-12;

/// A column is in small units below this share of the largest. Noise alone keeps a search going at
/// most as often as the second.
const SMALL_UNITS: f64 = 0.2;
const FALSE_ALARMS: f64 = 0.1;

#[derive(Clone)]
pub(super) struct Curve<'a> {
    objective: &'a Objective<'a>,
    pub points: Vec<TuningPoint>,
    /// This is kept only by a search, which ends once it has passed the least loss.
    pub choice: Option<Choice>,
    /// The points of the usual grid that each of these stands for.
    stride: usize,
    /// The least loss so far, and the least that any projections could have.
    least: f64,
    floor: f64,
    /// The least for each row, which a user's loss has to search for.
    floors: Vec<f64>,
    /// The rows' losses at the best strength and at the last, and the most that they have moved in one step.
    best: Vec<f64>,
    losses: Vec<f64>,
    fastest: f64,
    /// For how many points the loss has been well above its least, and for how many it has been still.
    pub rising: usize,
    still: usize,
}

impl<'a> Curve<'a> {
    pub fn new(objective: &'a Objective<'a>, choice: Option<Choice>, stride: usize) -> Self {
        let (least, floor) = (f64::INFINITY, objective.least_mean_loss());
        let (points, best, losses) = Default::default();
        Self {
            objective,
            points,
            choice,
            stride,
            least,
            floor,
            floors: objective.costs.floors(),
            best,
            losses,
            fastest: 0.0,
            rising: 0,
            still: 0,
        }
    }

    /// Adds a strength, given each row's projection when it is left out.
    pub fn record(&mut self, strength: f64, projections: &[f64]) {
        let (costs, losses) = (&self.objective.costs, row_losses(self.objective, projections));
        let (loss, standard_error) = mean_loss(self.objective, &losses, &self.floors);
        let is_falling = self.points.last().is_some_and(|last| loss < last.loss);
        self.points.push(TuningPoint { strength, loss, standard_error });
        if let Some(choice) = &mut self.choice {
            choice.offer(projections, &losses, &self.floors);
        }

        if loss < self.least {
            (self.least, self.best) = (loss, losses.clone());
        }
        let unit = self.least - self.floor;
        let moved = sum_over(self.losses.len(), |row| (losses[row] - self.losses[row]).abs())
            / sum_over(losses.len(), |row| costs.weight(row));
        self.fastest = self.fastest.max(moved);
        // A ridge's path also starts slowly.
        let is_still = moved < (STILL * unit).min(0.1 * self.fastest)
            && self.typical_move(&losses) < 2.0 * STILL;
        self.still = if is_still { self.still + 1 } else { 0 };
        let has_risen =
            !loss.is_finite() || loss > self.least + RISE * unit && self.is_broad(&losses);
        self.rising = if has_risen { self.rising + usize::from(!is_falling) } else { 0 };
        self.losses = losses;
    }

    /// Whether the rise to these `losses` is more than a few rows' doing. Among numbers with heavy
    /// tails, the largest can make a rise that says nothing of weaker penalties.
    fn is_broad(&self, losses: &[f64]) -> bool {
        let rises = Vec::from_iter(losses.iter().zip(&self.best).map(|(now, best)| now - best));
        let [worse, better] =
            [1.0, -1.0].map(|sign| rises.iter().filter(|&rise| sign * rise > 0.0).count());
        self.objective.costs.is_for_labels()
            || 2 * worse >= better
            || rises.iter().sum::<f64>().powi(2) >= FEW_ROWS * squared_norm(&rises)
    }

    /// The median change in a row's loss, as a share of that loss, which no one row can swamp.
    fn typical_move(&self, losses: &[f64]) -> f64 {
        let share = |(row, (now, last)): (usize, (&f64, &f64))| {
            let excess = now.max(*last) - self.floors[row];
            (excess > 0.0).then(|| (now - last).abs() / excess)
        };
        median(losses.iter().zip(&self.losses).enumerate().filter_map(share).chain([0.0]).collect())
    }

    /// The fewest points after which a search could end. It is zero once it may.
    pub fn points_to_go(&self) -> usize {
        match self.choice {
            Some(_) => {
                POINTS_PAST.div_ceil(self.stride).saturating_sub(self.rising.max(self.still))
            }
            None => usize::MAX,
        }
    }

    /// Whether a search has ended, at a fit with these `scores`.
    pub fn is_over(&self, scores: &[f64]) -> bool {
        let is_exact = |first: &TuningPoint| {
            first.loss.is_finite() && self.least - self.floor <= EXACT * (first.loss - self.floor)
        };
        self.choice.is_some() && self.points.first().is_some_and(is_exact)
            || self.points_to_go() == 0 && !self.leaves_signal(scores)
    }

    /// Whether some column in small units follows the `scores` more closely than chance allows. The
    /// penalty is then still holding it back, whatever those in large units have done to the loss.
    fn leaves_signal(&self, scores: &[f64]) -> bool {
        let design = Design::new(self.objective.matrix, self.objective.has_intercept);
        let (pulls, count) =
            (products(&design, Side::Columns, scores), design.matrix.shape().columns);
        let (noise, chance) =
            (squared_norm(scores) / scores.len() as f64, 2.0 * (count as f64 / FALSE_ALARMS).ln());
        // A sparse column rests on a few rows, whose own scores measure chance.
        let own = design
            .matrix
            .sparse_entries()
            .and_then(|_| design.matrix.margins(Some([scores, &vec![1.0; count]])));
        let variance = |at: usize| {
            (noise * design.norms[at].powi(2))
                .max(own.as_ref().map_or(0.0, |[_, own]| own.squares[at]))
        };
        let scales = &self.objective.regulariser.layout.scales;
        let unit = |at: usize| f64::from(design.is_live(at)) * design.norms[at] / scales[at];
        // A penalty that levels off leaves the fit still, for as long as no column comes in.
        let regulariser = self.objective.regulariser.at(1.0, count);
        if self.still > self.rising && regulariser.is_sparse() && regulariser.is_open(1.0) {
            return (0..count).any(|at| pulls[at].powi(2) > variance(at));
        }
        let small = SMALL_UNITS * (0..count).map(unit).fold(0.0, f64::max);
        (0..count).any(|at| unit(at) < small && pulls[at].powi(2) > chance * variance(at))
    }
}
