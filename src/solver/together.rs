//! Many problems on one matrix.

use std::ops::ControlFlow;

use rayon::prelude::*;

use super::strategy::{Opening, Run};
use super::{Problem, Progress, Solution, Solver};
use crate::linear;
use crate::operator::{Gathering, Operator};
use crate::{Error, Result};

impl Solver {
    /// Solves problems that borrow one matrix, such as many right-hand sides under one model.
    ///
    /// The matrix is measured and factorised once, and a large one is read once for up to 32 of
    /// them. Each stops on its own, with the answer that [`solve`](Self::solve) gives it, up to
    /// rounding. Convex objectives work on columns of their own, and are solved in turn, as are
    /// problems on a distributed matrix.
    ///
    /// ```
    /// use onsager::ensemble::{Ensemble, Iid};
    /// use onsager::solver::{Problem, Solver};
    /// use onsager::{Model, channel, operator::Shape, prior};
    ///
    /// let noise = channel::Gaussian::new(0.1)?;
    /// let model = Model::new(&prior::Gaussian::STANDARD, &noise);
    /// let matrix = Iid::Gaussian.draw(Shape::new(200, 100), 0)?;
    /// let targets = [vec![1.0; 200], vec![-1.0; 200]];
    ///
    /// let problems = targets.iter().map(|y| Problem::bayesian(&*matrix, y, model));
    /// let solutions = Solver::new().solve_together(problems.collect::<Result<_, _>>()?)?;
    /// assert!((solutions[0].estimate[0] + solutions[1].estimate[0]).abs() < 1e-9);
    /// # Ok::<(), onsager::Error>(())
    /// ```
    pub fn solve_together(&self, problems: Vec<Problem<'_>>) -> Result<Vec<Solution>> {
        let Some(first) = problems.first() else { return Ok(Vec::new()) };
        let matrix = first.matrix;
        let is_shared = |other: &dyn Operator| {
            std::ptr::addr_eq(other, matrix) && other.shape() == matrix.shape()
        };
        if !problems.iter().all(|problem| is_shared(problem.matrix)) {
            return Err(Error::Unsupported {
                reason: "problems that are solved together must borrow the same matrix",
            });
        }
        let in_turn = || problems.iter().map(|problem| self.solve(problem)).collect();
        let is_alone = problems.len() == 1 || matrix.split().is_some();
        if is_alone || problems.iter().any(|problem| problem.objective.is_some()) {
            return in_turn();
        }
        self.check(matrix.shape())?;
        let profile = match Opening::of(first, self)? {
            Opening::Propagation => return in_turn(),
            Opening::Gamp(profile) => Some(profile),
            Opening::Vamp => None,
        };

        let gathering = Gathering::new(matrix, problems.len());
        let operator = gathering.as_ref().map_or(matrix, |gathering| gathering);
        let problems: Vec<_> =
            problems.into_iter().map(|problem| Problem { matrix, ..problem }).collect();
        let attempts = profile.map(|profile| {
            self.run_each(gathering.as_ref(), &problems, |_, mut run| run.gamp(&profile))
        });
        let attempt = |index: usize| attempts.as_ref().map(|attempts| &attempts[index]);
        let is_needed = |index: usize| {
            problems[index].linear.is_none() && !attempt(index).is_some_and(ControlFlow::is_break)
        };
        let shared =
            (0..problems.len()).any(is_needed).then(|| linear::choose(operator)).transpose()?;
        let finish = |index: usize, mut run: Run<'_>| match attempt(index).cloned() {
            Some(ControlFlow::Break(solution)) => Ok(solution),
            attempt => {
                let attempt = attempt.and_then(ControlFlow::continue_value);
                run.done = attempt.as_ref().map_or(0, |attempt| attempt.iterations);
                run.vamp(shared.as_deref(), attempt)
            }
        };
        self.run_each(gathering.as_ref(), &problems, finish).into_iter().collect()
    }

    fn run_each<T: Send>(
        &self,
        gathering: Option<&Gathering<'_>>,
        problems: &[Problem<'_>],
        stage: impl Fn(usize, Run<'_>) -> T + Sync,
    ) -> Vec<T> {
        let job = |index: usize| {
            let mut observer = |_: &Progress<'_>| ControlFlow::Continue(());
            stage(
                index,
                Run { problem: &problems[index], solver: self, observer: &mut observer, done: 0 },
            )
        };
        match gathering {
            Some(gathering) => gathering.run(problems.len(), job),
            None => (0..problems.len()).into_par_iter().map(job).collect(),
        }
    }
}
