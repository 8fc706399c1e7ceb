//! Limited-memory BFGS (Nocedal, 1980), for an objective with no corners.
//!
//! The value and the gradient take one read of the matrix together, and nothing is copied.

use super::{Known, Minimise, Step};
use crate::Result;
use crate::numeric::secants::{History, Secant};
use crate::numeric::vector::{add_scaled, dot, product, scaled, sum_over};
use crate::operator::{Block, Operator, Side, Sums};
use crate::solver::convex::setting::{Certified, Setting};
use crate::solver::convex::tally::Tally;
use crate::solver::convex::task::{Iterate, Task};
use crate::solver::{Method, Progress, plan};

/// The bounds on the steps that are remembered. Between them, there is one for so many rows, so that
/// recalling them costs less than a read.
const MEMORY: [usize; 2] = [8, 40];
const ROWS_FOR_A_STEP: usize = 24;

/// The run goes on while it expects to finish within this share of Newton's cost, as its rate tends
/// to slow. It expects nothing before so many iterations.
const HOPEFUL: f64 = 0.6;
const FEWEST_TO_JUDGE: usize = 10;

/// A step must achieve this share of the fall that its slope promises.
const ENOUGH: f64 = 1e-4;

/// A fall below this share of the objective is too near the rounding of its many terms to be read
/// from two values.
const FAINT: f64 = 1e-10;

/// An iterate, with what one read of the matrix says of it.
struct Point {
    iterate: Iterate,
    value: f64,
    gradient: Vec<f64>,
    /// The loss's share of that.
    of_loss: Vec<f64>,
    /// The inverse of the Hessian's diagonal, were the rows' curvatures equal.
    softness: Vec<f64>,
    /// The duality gap under a ridge. It is a guess under any other penalty.
    gap: f64,
}

impl Point {
    fn at(task: Task<'_>, estimate: Vec<f64>, backwards: bool) -> Self {
        let (costs, regulariser) = (&task.rows.costs, &task.columns.regulariser);
        let [mut points, mut slopes] = [(); 2].map(|()| vec![0.0; costs.count()]);
        let mut gradient = vec![0.0; estimate.len()];
        let mut block = Block { backwards, ..Block::new(&mut slopes) };
        block.state[0] = &mut points;
        let update = |block: Block<'_>| {
            block.state[0].copy_from_slice(block.work);
            let mut bend = 0.0;
            for (row, entry) in (block.first..).zip(block.work) {
                let found = costs.proximal(row, *entry, 0.0).envelope;
                bend += found.curvature;
                *entry = found.slope;
            }
            Sums([bend, 0.0, 0.0, 0.0])
        };
        let Sums([bend, ..]) =
            task.matrix.round_trip(Side::Rows, &estimate, block, &update, &mut gradient);

        let of_loss = gradient.clone();
        let (mut softness, mut gap) = (Vec::with_capacity(estimate.len()), 0.0);
        for (at, (slope, norm)) in gradient.iter_mut().zip(&task.columns.norms).enumerate() {
            let own = regulariser.proximal_alone(at, estimate[at], 0.0).envelope;
            let whole = own.curvature + bend / points.len() as f64 * norm * norm;
            *slope += own.slope;
            gap += 0.5 * *slope * *slope / if own.curvature > 0.0 { own.curvature } else { whole };
            softness.push(whole.recip());
        }
        let (value, gap) =
            (task.rows.total(&points) + regulariser.value(&estimate), gap / task.rows.excess);
        Self {
            iterate: Iterate { estimate, points, slopes },
            value,
            gradient,
            of_loss,
            softness,
            gap,
        }
    }
}

/// The step that the secants take for Newton's, from the Hessian's diagonal at the scale of the newest.
fn direction(history: &History, Point { gradient, softness, .. }: &Point) -> Vec<f64> {
    let gain = history.newest().map_or(1.0, |Secant { change, overlap, .. }| {
        overlap / sum_over(change.len(), |at| softness[at] * change[at] * change[at])
    });
    history.direction(gradient, |rest| scaled(&product(rest, softness), gain))
}

#[derive(Default)]
pub(in crate::solver::convex) struct QuasiNewton {
    run: Option<Run>,
    /// Whether it has given up, as it would again further down a path.
    has_crawled: bool,
}

/// The state at one strength.
struct Run {
    point: Point,
    history: History,
    /// The reads of the matrix so far, and those that may be spent.
    reads: usize,
    budget: f64,
    /// The least gap after each iteration.
    gaps: Vec<f64>,
}

impl Run {
    fn new(setting: &Setting<'_>, start: &Iterate, tally: &Tally<'_>) -> Self {
        let (matrix, [least, most]) = (setting.design.matrix, MEMORY);
        let rows = if matrix.stored().is_some() { setting.design.shape().rows } else { 0 };
        let capacity = (rows / ROWS_FOR_A_STEP).clamp(least, most);
        let point = Point::at(setting.task(), start.estimate.clone(), false);
        // Half of the iterations are left for Newton's method.
        let mut budget = 0.5 * (tally.limit - tally.done) as f64;
        if setting.solver.method != Method::QuasiNewton {
            budget = budget.min(plan::newtons_reads(matrix, setting.rows.costs.is_square()));
        }
        let history = History::new(capacity);
        Self { gaps: vec![point.gap], point, history, reads: 1, budget }
    }

    /// Takes a step, for as long as that promises to reach the `goal` before Newton's method would.
    fn advance(&mut self, task: Task<'_>, goal: f64) -> Option<()> {
        let Self { point, history, reads, budget, gaps } = self;
        ((*reads as f64) < *budget && outlook(gaps, goal) < HOPEFUL * *budget).then_some(())?;
        let next = search(task, point, &direction(history, point), reads)?;
        history.remember(
            [&point.iterate.estimate, &point.gradient],
            [&next.iterate.estimate, &next.gradient],
        );
        gaps.push(next.gap.min(gaps[gaps.len() - 1]));
        *point = next;
        Some(())
    }
}

impl Minimise for QuasiNewton {
    fn step(
        &mut self,
        setting: &Setting<'_>,
        last: &Certified,
        round: usize,
        tally: &mut Tally<'_>,
    ) -> Result<Option<Step>> {
        if self.has_crawled {
            return Ok(None);
        }
        let earlier = self.run.take().filter(|_| round > 0);
        let goal = earlier.as_ref().map_or(0.9 * setting.tolerance, |run| 0.25 * run.point.gap);
        let run =
            self.run.insert(earlier.unwrap_or_else(|| Run::new(setting, &last.iterate, tally)));
        let stop = loop {
            if round == 0 && run.point.gap <= goal {
                break None;
            }
            if run.advance(setting.task(), goal).is_none() {
                self.has_crawled = true;
                break None;
            }
            let Point { iterate, gap, .. } = &run.point;
            let stop = tally.count(Progress::of_descent(&iterate.estimate, gap.sqrt()));
            if stop.is_some() || *gap <= goal {
                break stop;
            }
        };
        let (iterate, known) =
            (run.point.iterate.clone(), Known::Gradient(run.point.of_loss.clone()));
        Ok(Some(Step { iterate, known, is_settled: false, stop }))
    }
}

/// The iterations that the least `gaps` so far need to reach the `goal`, at their later half's rate.
fn outlook(gaps: &[f64], goal: f64) -> f64 {
    if gaps.len() <= FEWEST_TO_JUDGE {
        return 0.0;
    }
    let later = &gaps[gaps.len() / 2..];
    let (first, last) = (later[0], later[later.len() - 1]);
    (later.len() - 1) as f64 * (last / goal).ln() / (first / last).ln()
}

/// The first point along a `direction` that is low enough, if there is one.
fn search(task: Task<'_>, from: &Point, direction: &[f64], reads: &mut usize) -> Option<Point> {
    let (mut length, descent) = (1.0, -dot(&from.gradient, direction));
    // The terms may cancel, so the value alone can understate their size.
    let faint = FAINT * (from.value.abs() + task.rows.excess);
    while descent.is_finite() && descent > 0.0 && length > 1e-12 {
        let mut estimate = from.iterate.estimate.clone();
        add_scaled(&mut estimate, length, direction);
        *reads += 1;
        let next = Point::at(task, estimate, reads.is_multiple_of(2));
        let promise = length * descent;
        // Slopes keep their digits where values lose them, and so short a step is on a parabola:
        // the approximate Wolfe condition of Hager and Zhang (2005).
        let rise = if promise > faint {
            next.value - from.value
        } else {
            0.5 * (length * dot(&next.gradient, direction) - promise)
        };
        if rise <= -ENOUGH * promise && next.gap.is_finite() {
            return Some(next);
        }
        // The least of the parabola through what is known, unless that has overflowed.
        let share = 0.5 * promise / (rise + promise);
        length *= if share > 0.0 { share.clamp(0.02, 0.5) } else { 0.02 };
    }
    None
}
