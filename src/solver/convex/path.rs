//! Regularisation paths.

use std::ops::ControlFlow;

use super::Objective;
use super::minimisation::Minimisation;
use crate::error::{at_least_one, positive, require};
use crate::loss::Loss;
use crate::numeric::vector::mean;
use crate::operator::{Operator, Side, products};
use crate::penalty::Penalty;
use crate::solver::{Method, Solution, Solver};
use crate::{Error, Result};

/// The most strengths in a default grid.
const LONGEST_GRID: usize = 100_000;

impl<A: Operator, L: Loss, R: Penalty> Objective<'_, A, L, R> {
    /// The least strength at which every penalised coefficient is zero, if the penalty can hold
    /// them all there.
    pub fn largest_strength(&self) -> Result<Option<f64>> {
        self.as_dyn().inspect(|minimisation| minimisation.largest_strength())
    }

    /// `count` strengths that fall geometrically over the range in which the estimate changes: for
    /// a penalty with a corner at zero, from the [largest](Self::largest_strength) to a thousandth of it.
    pub fn strengths(&self, count: usize) -> Result<Vec<f64>> {
        let name = "the number of strengths";
        require(name, at_least_one(name, count)? as f64, count <= LONGEST_GRID, "at most 100,000")?;
        let range = self.as_dyn().inspect(|minimisation| minimisation.range_of_strengths())?;
        let reason = "a path needs a penalty whose strength is not zero";
        let (first, ratio) = range.ok_or(Error::Unsupported { reason })?;
        Ok((0..count).map(|at| first * ratio.powf(at as f64 / (count - 1).max(1) as f64)).collect())
    }
}

impl Objective<'_> {
    fn inspect<T: Send>(self, job: fn(&mut Minimisation<'_>) -> T) -> Result<T> {
        let unit = self.with_strength(1.0)?;
        Minimisation::scope(
            &Solver::new(),
            &unit,
            None,
            &mut |_| ControlFlow::Continue(()),
            |minimisation| Ok(job(minimisation)),
        )
    }
}

impl Minimisation<'_> {
    /// The first strength of a default grid, and the ratio of its last to that.
    fn range_of_strengths(&mut self) -> Option<(f64, f64)> {
        match self.largest_strength() {
            Some(largest) => Some((if largest > 0.0 { largest } else { 1.0 }, 1e-3)),
            None => self.balanced_strength().map(|balanced| (1e3 * balanced, 1e-7)),
        }
    }

    fn largest_strength(&mut self) -> Option<f64> {
        let slopes = self.columns.regulariser.holding_slopes()?;
        let free: Vec<usize> = self.columns.regulariser.free().collect();
        // The baseline is the answer, unless there are other free columns or its slopes are unsettled.
        let mut pulls = self.best.certificate.pulls.clone();
        if !self.rows.is_smooth && !free.is_empty()
            || free.len() > usize::from(self.design.has_intercept())
        {
            pulls = self.submit(self.solve_on(free)?.0, Method::Newton).1.pulls;
        } else if !self.rows.is_smooth {
            let slopes: Vec<f64> =
                (0..self.rows.costs.count()).map(|row| -self.rows.costs.slope(row, 0.0)).collect();
            pulls = products(self.design, Side::Columns, &slopes);
        }
        Some(self.columns.regulariser.overshoot(&pulls, slopes))
            .filter(|ratio| ratio.is_finite() && !self.rows.is_constraint)
    }

    /// The strength at which a typical coefficient feels the penalty as much as the loss.
    fn balanced_strength(&self) -> Option<f64> {
        let (rows, columns) = (self.rows, &self.columns);
        let ln_ratio = |(at, norm): (usize, &f64)| {
            (norm * rows.spread / rows.step / columns.regulariser.grip(at, rows.spread / norm)).ln()
        };
        let ratios: Vec<f64> = columns
            .norms
            .iter()
            .enumerate()
            .map(ln_ratio)
            .filter(|ratio| ratio.is_finite())
            .collect();
        (!ratios.is_empty()).then(|| mean(&ratios).exp())
    }
}

impl Solver {
    /// Minimises the objective at each of some `strengths`, best given in falling order. Each solve
    /// starts from the last, and all share one factorisation.
    ///
    /// ```
    /// use onsager::operator::{Dense, Order, Shape};
    /// use onsager::solver::{Objective, Solver};
    /// use onsager::{loss::Square, penalty::ElasticNet};
    ///
    /// let matrix = Dense::new(vec![1.0, 0.0, 0.0, 1.0], Shape::new(2, 2), Order::RowMajor)?;
    /// let lasso = ElasticNet::lasso(1.0)?;
    /// let objective = Objective::new(&matrix, &[1.0, 4.0], &Square, &lasso)?;
    /// let path = Solver::new().path(&objective, &objective.strengths(10)?)?;
    /// assert_eq!(path[0].estimate, [0.0, 0.0]);
    /// assert!((path[9].estimate[1] - 3.996).abs() < 1e-9);
    /// # Ok::<(), onsager::Error>(())
    /// ```
    pub fn path(
        &self,
        objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
        strengths: &[f64],
    ) -> Result<Vec<Solution>> {
        let mut solutions = Vec::new();
        self.follow_path(objective, strengths, |_, solution| {
            solutions.push(solution);
            ControlFlow::Continue(())
        })?;
        Ok(solutions)
    }

    /// [`path`](Self::path), handing each strength and its solution to `visit`, which can end it.
    pub fn follow_path(
        &self,
        objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
        strengths: &[f64],
        mut visit: impl FnMut(f64, Solution) -> ControlFlow<()> + Send,
    ) -> Result<()> {
        self.follow_dyn_path(objective.as_dyn(), strengths, &mut visit)
    }

    pub(crate) fn follow_dyn_path(
        &self,
        objective: Objective<'_>,
        strengths: &[f64],
        visit: &mut (dyn FnMut(f64, Solution) -> ControlFlow<()> + Send),
    ) -> Result<()> {
        strengths
            .iter()
            .try_for_each(|&strength| positive("the penalty's strength", strength).map(drop))?;
        let Some(&first) = strengths.first() else { return Ok(()) };
        let objective = objective.with_strength(first)?;
        Minimisation::scope(
            self,
            &objective,
            None,
            &mut |_| ControlFlow::Continue(()),
            |minimisation| {
                minimisation.is_path = strengths.len() > 3;
                for (at, &strength) in strengths.iter().enumerate() {
                    if at > 0 {
                        minimisation.set_strength(strength);
                    }
                    if visit(strength, minimisation.solve()?).is_break() {
                        break;
                    }
                }
                Ok(())
            },
        )
    }
}
