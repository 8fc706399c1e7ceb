//! The proximal Newton method: a run of quadratic models of the loss, on the working set.

use super::quadratic::{Point, Quadratic};
use super::{Hessian, Store};
use crate::numeric::vector::{mean, sum_over};
use crate::operator::Side;
use crate::solver::convex::certificate::shrinking_unit;
use crate::solver::convex::setting::Setting;
use crate::solver::convex::task::{Columns, Iterate, ROUNDING};

/// The most models in a round, whether or not their steps are taken.
const MOST_MODELS: usize = 60;

/// A model that is not exact is minimised until this share of the distance is left.
const MODEL_ACCURACY: f64 = 0.03;

/// A model that leaves this share of the distance had a Hessian that is out of date.
const SLOW: f64 = 0.3;

/// The longest step in the intercept alone, as a share of the rows' spread.
const SHORT: f64 = 0.01;

/// A stationary point is found to this share of the tolerance, as nothing bounds its error.
const STATIONARY: f64 = 1e-3;

pub(super) struct Models<'a> {
    pub setting: &'a Setting<'a>,
    /// Those of the working set.
    pub columns: &'a Columns<'a>,
    /// The distance to aim for, or this share of the first if that is more.
    pub aim: f64,
    pub progress: f64,
    /// About how far the loss is above its floor.
    pub excess: f64,
    /// The place of the intercept, if there is one.
    pub intercept: Option<usize>,
}

/// Coefficients, with each row's projection and the loss's derivatives there.
struct Position {
    iterate: Iterate,
    curvatures: Vec<f64>,
    /// What shrinking the slopes adds to the gap, over the square of their fall.
    shrinking: f64,
}

impl Models<'_> {
    /// Gives the last iterate, its distance from the minimum, and whether that is as small as was wanted.
    pub fn descend(&self, store: &mut impl Store, start: Vec<f64>) -> (Iterate, f64, bool) {
        let (Setting { rows, certifier, .. }, Columns { regulariser, norms, .. }) =
            (self.setting, self.columns);
        let mut here = self.position(store, start);
        let aim = self.aim * if certifier.has_gap { 1.0 } else { STATIONARY };
        let (mut goal, mut gain, mut distance) = (None, 1.0_f64, f64::INFINITY);
        for _ in 0..MOST_MODELS {
            let before = distance;
            let gradient = store.products(Side::Columns, &here.iterate.slopes);
            let start = Point { estimate: here.iterate.estimate.clone(), gradient };
            if certifier.has_gap {
                distance = self.gap(&start, &here);
                if distance <= *goal.get_or_insert(aim.max(self.progress * distance)) {
                    return (self.balanced(here), distance, true);
                }
            }
            // A column that the rows hardly feel still gets a finite step.
            let least = |at: usize| 1e-15 * norms[at].powi(2) / rows.step;
            let mut model = Quadratic::new(
                (store.hessian(&here.curvatures, distance > SLOW * before), gain),
                regulariser,
                start,
                least,
            );
            if !certifier.has_gap {
                distance = self.distance(&model, &here);
                if distance <= *goal.get_or_insert(aim.max(self.progress * distance)) {
                    return (self.balanced(here), distance, true);
                }
            }
            let useful = if rows.costs.is_square() { 0.0 } else { MODEL_ACCURACY * distance };
            let wanted = useful.max(0.7 * goal.unwrap_or(aim));
            // By then Newton's method would have finished.
            let budget = 1000 + 4 * norms.len();
            let has_settled = model.minimise(budget, |model| self.distance(model, &here) / wanted);

            // The model of the square loss is exact.
            let left = rows.costs.is_square().then(|| self.distance(&model, &here));
            let estimate = model.point.estimate;
            let there = self.position(store, estimate);
            if let Some(left) = left {
                return (self.balanced(there), left, has_settled);
            }
            if !self.is_lower(&there.iterate, &here.iterate) {
                gain *= 4.0;
                continue;
            }
            (here, gain) = (there, (0.5 * gain).max(1.0));
            if !has_settled {
                break;
            }
        }
        (here.iterate, distance, false)
    }

    fn position(&self, store: &impl Store, estimate: Vec<f64>) -> Position {
        let points = store.products(Side::Rows, &estimate);
        self.position_at(estimate, points)
    }

    fn position_at(&self, estimate: Vec<f64>, points: Vec<f64>) -> Position {
        let rows = self.setting.rows;
        let [slopes, mut curvatures] = rows.costs.derivatives_of_all(&points);
        let shrinking = shrinking_unit(&slopes, &curvatures);
        // Where the loss is straight or concave, its model still needs a minimum.
        let least = |row| 1e-6 * f64::from(rows.costs.weight(row) > 0.0) / rows.step;
        let flat = curvatures.iter_mut().enumerate().filter(|(_, own)| **own <= 0.0);
        flat.for_each(|(row, own)| *own = least(row));
        Position { iterate: Iterate { estimate, points, slopes }, curvatures, shrinking }
    }

    /// Takes Newton's steps in the intercept alone, until the slopes sum to zero. A certificate
    /// needs that, and would find it more slowly.
    fn balanced(&self, mut here: Position) -> Iterate {
        let Setting { rows, design, certifier, .. } = self.setting;
        let Some(place) = self.intercept.filter(|_| certifier.has_gap) else { return here.iterate };
        loop {
            let (Iterate { estimate, points, slopes }, curvatures) =
                (&here.iterate, &here.curvatures);
            let (slope, mut estimate) = (mean(slopes), estimate.clone());
            let shift = -slope / mean(curvatures);
            let size = shift.abs() * (points.len() as f64).sqrt() / rows.spread;
            if !(0.1 * ROUNDING..SHORT).contains(&size) {
                return here.iterate;
            }
            estimate[place] += shift / design.level;
            let there = self.position_at(estimate, points.iter().map(|z| z + shift).collect());
            if !(0.0..0.5 * slope.abs()).contains(&mean(&there.iterate.slopes).abs()) {
                return here.iterate;
            }
            here = there;
        }
    }

    /// How far a model's point is from its minimum, in the unit of the tolerance.
    fn distance(&self, model: &Quadratic<'_, impl Hessian>, around: &Position) -> f64 {
        let Setting { rows, certifier, .. } = self.setting;
        if certifier.has_gap {
            self.gap(&model.point, around)
        } else {
            (model.unrest() * rows.step).sqrt() / rows.spread
        }
    }

    /// Nearly the duality gap on the working set.
    fn gap(&self, Point { estimate, gradient }: &Point, around: &Position) -> f64 {
        let (rows, Columns { regulariser, norms, .. }) = (self.setting.rows, self.columns);
        let pulls: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
        let share = regulariser.feasible_share(&pulls);
        let coupling = sum_over(pulls.len(), |at| match regulariser.factors[at] {
            // The intercept takes Newton's step before it is certified.
            _ if self.intercept == Some(at) => (gradient[at] / norms[at]).powi(2) * rows.step,
            0.0 => gradient[at].abs() * rows.spread / norms[at],
            _ => share * gradient[at] * estimate[at],
        });
        let own = regulariser.value(estimate) + regulariser.conjugate(&pulls, share);
        let shrinkage = (1.0 - share) * self.excess.min((1.0 - share) * around.shrinking);
        (shrinkage + own + coupling) / rows.excess
    }

    fn is_lower(&self, new: &Iterate, old: &Iterate) -> bool {
        let (rows, regulariser) = (self.setting.rows, &self.columns.regulariser);
        let [after, before] = [new, old].map(|at| regulariser.value(&at.estimate));
        // A convex loss rises by less than its last slopes say, and more than its first. That mostly
        // spares its values.
        let slope = |row: usize| 0.75 * new.slopes[row] + 0.25 * old.slopes[row];
        let rise =
            sum_over(new.points.len(), |row| slope(row) * (new.points[row] - old.points[row]));
        if rows.is_convex && rise + after <= before {
            return true;
        }
        let [new, old] = [new, old].map(|at| rows.total(&at.points));
        new + after <= old + before + 1e-14 * (old.abs() + before.abs())
    }
}
