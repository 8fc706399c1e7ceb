//! Coordinate descent on a working set, on quadratic models of a differentiable loss.

mod dense;
mod face;
mod forecast;
mod hessian;
mod models;
mod quadratic;
mod sparse;

pub(crate) use quadratic::{Point, Quadratic};

use self::dense::DenseStore;
use self::forecast::Forecast;
use self::hessian::Hessian;
use self::models::Models;
use self::sparse::SparseStore;
use super::{Known, Minimise, Step};
use crate::Result;
use crate::numeric::vector::{pick, sum_over};
use crate::operator::{Operator, Side};
use crate::solver::convex::Design;
use crate::solver::convex::setting::{Certified, Setting};
use crate::solver::convex::tally::Tally;
use crate::solver::convex::working_set::WorkingSet;
use crate::solver::{Progress, plan};

/// The columns that a round may always add.
const NEW_COLUMNS: usize = 32;

/// Rounds without halving the distance or adding a column, after which it hands over.
const IDLE_ROUNDS: usize = 4;

/// The columns of the working set.
trait Store {
    type Hessian: Hessian;

    /// Takes in those of the `chosen` columns that are new, and says whether they fit.
    fn extend(&mut self, chosen: &[usize]) -> bool;

    fn products(&self, side: Side, input: &[f64]) -> Vec<f64>;

    /// `A^T W A`, for these `weights` or, unless it must be `exact`, for earlier ones that are close.
    fn hessian(&mut self, weights: &[f64], exact: bool) -> &Self::Hessian;
}

/// Whether the `old` weights are missing, or wrong by more than this `share` of the new ones' sum.
fn has_drifted(old: &[f64], new: &[f64], share: f64) -> bool {
    let excess = sum_over(old.len(), |row| (new[row] - old[row]).abs() - share * new[row]);
    old.is_empty() || excess > 0.0 || excess.is_nan()
}

enum Stores<'a> {
    Dense(DenseStore<'a>),
    Sparse(SparseStore<'a>),
}

pub(in crate::solver::convex) struct Descent<'a> {
    design: &'a Design<'a>,
    set: WorkingSet,
    store: Option<Stores<'a>>,
    forecast: Forecast,
    /// The least distance at this strength, and the rounds since it was halved.
    least: f64,
    idle: usize,
}

impl<'a> Descent<'a> {
    pub fn new(design: &'a Design<'a>) -> Self {
        let set = WorkingSet::new(design.shape().columns);
        Self { design, set, store: None, forecast: Forecast::default(), least: 0.0, idle: 0 }
    }
}

impl Minimise for Descent<'_> {
    fn step(
        &mut self,
        setting: &Setting<'_>,
        last: &Certified,
        round: usize,
        tally: &mut Tally<'_>,
    ) -> Result<Option<Step>> {
        let distance = last.certificate.distance();
        if round == 0 || distance < 0.5 * self.least {
            (self.least, self.idle) = (distance, 0);
        }
        let forecast = (round == 0).then(|| self.forecast.next(setting, last)).flatten();
        let (estimate, pulls) = match &forecast {
            Some([estimate, pulls]) => (estimate, pulls),
            None => (&last.iterate.estimate, &last.certificate.pulls),
        };
        let added = self.set.grow(setting.task(), estimate, pulls, NEW_COLUMNS);
        self.idle = if added > 0 { self.idle } else { self.idle + 1 };
        let chosen = &self.set.chosen;
        if self.idle > IDLE_ROUNDS || chosen.is_empty() {
            return Ok(None);
        }

        // While columns are still pouring in, precision is wasted.
        let is_early = forecast.is_none() && 8 * added > chosen.len() && chosen.len() < pulls.len();
        let columns = setting.columns.restricted(chosen);
        let models = Models {
            setting,
            columns: &columns,
            progress: if is_early { 0.1 } else { 0.0 },
            // Its own measure of the distance may differ a little from the certificate's.
            aim: setting.tolerance * 0.7 * 0.2_f64.powi(self.idle.min(round) as i32),
            excess: last.certificate.excess,
            intercept: chosen.iter().position(|&at| at == self.design.matrix.shape().columns),
        };
        let design = self.design;
        let store = self.store.get_or_insert_with(|| {
            let sparse = (plan::density(design.matrix) < 1.0).then(|| SparseStore::new(design));
            sparse.flatten().map_or_else(|| Stores::Dense(DenseStore::new(design)), Stores::Sparse)
        });
        let start = pick(estimate, chosen);
        let found = match store {
            Stores::Dense(store) => store.extend(chosen).then(|| models.descend(store, start)),
            Stores::Sparse(store) => store.extend(chosen).then(|| models.descend(store, start)),
        };
        let Some((mut iterate, distance, is_sound)) = found else { return Ok(None) };
        if !is_sound {
            (self.least, self.idle) = (0.0, IDLE_ROUNDS + 1);
        }
        iterate.estimate = self.set.expand(&iterate.estimate);
        let stop = tally.count(Progress::of_descent(&iterate.estimate, distance));
        // A coefficient outside the set may yet jump off zero.
        Ok(Some(Step {
            iterate,
            known: Known::Projections,
            is_settled: is_sound && added == 0,
            stop,
        }))
    }
}
