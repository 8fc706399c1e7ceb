//! Solves at one strength, or along a regularisation path.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::compression::Compression;
use super::driver::Driver;
use super::shapes::robust_start;
use super::strengths::lead_in;
use super::{Objective, Shapes};
use crate::Result;
use crate::error::positive;
use crate::loss::Loss;
use crate::operator::Operator;
use crate::penalty::Penalty;
use crate::solver::{LinearStep, Method, Observer, Progress, Solution, Solver, Stop, plan};

type Visit<'a> = &'a mut (dyn FnMut(&Found<'_, '_>) -> ControlFlow<()> + Send);

/// The coefficients at one strength of a path. The fields are those of a [`Solution`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PathPoint {
    /// What multiplied the penalty.
    pub strength: f64,
    /// The estimate of `x`.
    pub estimate: Vec<f64>,
    /// The intercept, which is zero unless the objective has one.
    pub intercept: f64,
    /// The value of the objective.
    pub objective: f64,
    /// The relative duality gap, if there is one.
    pub gap: Option<f64>,
    /// Why the solver stopped.
    pub stop: Stop,
}

/// A solve that has ended, from which a visitor takes as much as it needs.
pub(crate) struct Found<'a, 'd> {
    driver: &'a Driver<'d>,
    pub stop: Stop,
    /// The whole objective, if the driver had fewer rows.
    compressed: Option<(&'a Compression, &'a Objective<'a>)>,
}

impl Found<'_, '_> {
    pub fn point(&self) -> PathPoint {
        let Driver { setting, best, .. } = self.driver;
        let estimate = best.iterate.estimate[..setting.design.matrix.shape().columns].to_vec();
        let intercept = match self.compressed {
            Some((compression, _)) => compression.intercept(&estimate),
            None => setting.design.intercept(&best.iterate.estimate),
        };
        let (objective, gap) = (best.certificate.objective, best.certificate.gap);
        PathPoint {
            strength: setting.strength,
            estimate,
            intercept,
            objective,
            gap,
            stop: self.stop,
        }
    }

    /// Whether it converged, but rounding kept it from a relative tolerance.
    pub fn is_unresolved(&self) -> bool {
        self.stop == Stop::Converged && !self.driver.is_resolved()
    }

    pub fn is_convex(&self) -> bool {
        self.driver.setting.task().is_convex()
    }

    pub fn strength(&self) -> f64 {
        self.driver.setting.strength
    }

    pub fn solution(&self) -> Solution {
        let mut solution = self.driver.solution(self.stop);
        if let Some((compression, whole)) = self.compressed {
            compression.restore(whole, &mut solution);
        }
        solution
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
        self.follow(&objective.as_dyn(), strengths, &mut |at| visit(at.strength(), at.solution()))
    }

    /// [`follow_path`](Self::follow_path) for the coefficients alone, which spares the time and the
    /// memory of every row's score.
    pub fn follow_coefficients(
        &self,
        objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
        strengths: &[f64],
        mut visit: impl FnMut(PathPoint) -> ControlFlow<()> + Send,
    ) -> Result<()> {
        self.follow(&objective.as_dyn(), strengths, &mut |found| visit(found.point()))
    }

    pub(crate) fn follow(
        &self,
        objective: &Objective<'_>,
        strengths: &[f64],
        visit: Visit<'_>,
    ) -> Result<()> {
        let is_compressed = self.method == Method::Automatic
            && objective.costs.is_square()
            && plan::is_worth_compressing(objective.matrix, strengths.len());
        let compression = is_compressed.then(|| Compression::of(objective)).flatten();
        let smaller = compression.as_ref().and_then(|own| own.objective(objective));
        let compressed =
            compression.as_ref().filter(|_| smaller.is_some()).map(|own| (own, objective));
        let (objective, observer) = (smaller.as_ref().unwrap_or(objective), &mut ignore);
        self.solve_each(objective, strengths, None, observer, &mut |found| {
            visit(&Found { driver: found.driver, stop: found.stop, compressed })
        })
    }

    /// The minimum at the objective's own strength.
    pub(in crate::solver) fn minimise_observed(
        &self,
        objective: &Objective<'_>,
        linear: Option<&dyn LinearStep>,
        observer: Observer<'_>,
    ) -> Result<Solution> {
        let mut solution = None;
        self.solve_each(objective, &[objective.strength], linear, observer, &mut |found| {
            solution = Some(found.solution());
            ControlFlow::Continue(())
        })?;
        Ok(solution.expect("each strength is visited"))
    }

    fn solve_each(
        &self,
        objective: &Objective<'_>,
        mut strengths: &[f64],
        linear: Option<&dyn LinearStep>,
        observer: Observer<'_>,
        visit: Visit<'_>,
    ) -> Result<()> {
        for &strength in strengths {
            positive("the penalty's strength", strength)?;
        }
        // Several solves may lead to one answer, and an interruption ends them all.
        let is_interrupted = AtomicBool::new(false);
        let observer = &mut |progress: &Progress<'_>| {
            let answer = observer(progress);
            is_interrupted.fetch_or(answer.is_break(), Relaxed);
            answer
        };
        let solve_at = |objective: &Objective<'_>, driver: &mut Driver<'_>, strength: f64| {
            driver.set_strength(strength);
            if is_interrupted.load(Relaxed) {
                driver.renew();
                return Ok(Stop::Interrupted);
            } else if self.start.is_none()
                && let Some(start) = robust_start(objective, &driver.setting)
            {
                driver.offer(&start);
            }
            driver.solve()
        };
        let mut shapes = Shapes::of(objective, None);
        // It starts again from any strength at which a part turns out not to be convex.
        while let Some(&strength) = strengths.first() {
            let done =
                shapes.declare(&Objective { strength, ..objective.clone() }, |objective| {
                    Driver::scope(self, objective, linear, &mut *observer, |driver| {
                        driver.is_path = strengths.len() > 1;
                        let lead = if self.start.is_none() { lead_in(driver) } else { Vec::new() };
                        for &strength in lead.iter().take_while(|_| !is_interrupted.load(Relaxed)) {
                            solve_at(objective, driver, strength)?;
                        }
                        for (at, &strength) in strengths.iter().enumerate() {
                            let stop = solve_at(objective, driver, strength)?;
                            let seen = Shapes::of(
                                objective,
                                Some((&driver.setting, &driver.best.iterate)),
                            );
                            if shapes.learn(seen) {
                                return Ok(at);
                            } else if visit(&Found { driver, stop, compressed: None }).is_break() {
                                break;
                            }
                        }
                        Ok(strengths.len())
                    })
                })?;
            strengths = &strengths[done..];
        }
        Ok(())
    }
}

/// An observer that does nothing.
pub(super) fn ignore(_: &Progress<'_>) -> ControlFlow<()> {
    ControlFlow::Continue(())
}
