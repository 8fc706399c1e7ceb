//! Teacher-student experiments: draw instances from a model, solve them, and measure the error.
//!
//! ```
//! use onsager::experiment::Experiment;
//! use onsager::{Model, channel, prior};
//!
//! let (prior, channel) = (prior::GaussBernoulli::new(0.1)?, channel::Gaussian::new(0.01)?);
//! let experiment = Experiment::new(Model::new(&prior, &channel), 500, 0.8)?.trials(20);
//! let (measured, predicted) = (experiment.run()?.mse(), experiment.predicted_mse()?);
//! assert!((measured.mean - predicted).abs() < 4.0 * measured.standard_error.unwrap());
//! # Ok::<(), onsager::Error>(())
//! ```

mod instance;
mod outcome;

pub use instance::Instance;
pub use outcome::{Average, Outcome, Trial};

use std::ops::ControlFlow;
use std::time::Instant;

use rayon::prelude::*;

use crate::ensemble::{Ensemble, Iid};
use crate::error::{at_least_one, positive, require};
use crate::operator::Shape;
use crate::random::derive_seed;
use crate::solver::{Method, Problem, Solver, is_worth_threads};
use crate::theory::{Bayes, Mismatched};
use crate::{Model, Result};

const MAX_TRIALS: usize = 10_000_000;

/// Independent trials of one model at one size.
#[derive(Clone)]
#[must_use]
pub struct Experiment<'a> {
    teacher: Model<'a>,
    student: Option<Model<'a>>,
    ensemble: &'a dyn Ensemble,
    shape: Shape,
    solver: Solver,
    trials: usize,
    seed: u64,
    is_traced: bool,
}

impl<'a> Experiment<'a> {
    /// One trial on a Gaussian matrix, with this many `unknowns` and `alpha` observations for each,
    /// to the nearest whole number. The student knows the teacher's model.
    pub fn new(teacher: Model<'a>, unknowns: usize, alpha: f64) -> Result<Self> {
        at_least_one("the number of unknowns n", unknowns)?;
        let rows = (positive("alpha", alpha)? * unknowns as f64).round();
        require("alpha", alpha, rows >= 1.0, "large enough to give one observation")?;
        Ok(Self {
            teacher,
            student: None,
            ensemble: &Iid::Gaussian,
            shape: Shape::new(rows as usize, unknowns),
            solver: Solver::new(),
            trials: 1,
            seed: 0,
            is_traced: false,
        })
    }

    /// Gives the solver this model instead of the teacher's.
    pub fn student(self, student: Model<'a>) -> Self {
        Self { student: Some(student), ..self }
    }

    /// Draws the matrices from this ensemble.
    pub fn ensemble(self, ensemble: &'a dyn Ensemble) -> Self {
        Self { ensemble, ..self }
    }

    /// Uses this solver.
    pub fn solver(self, solver: Solver) -> Self {
        Self { solver, ..self }
    }

    /// Runs this many trials.
    pub fn trials(self, trials: usize) -> Self {
        Self { trials, ..self }
    }

    /// Draws the instances from this seed, by default 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Records the error after every iteration.
    pub fn traced(self) -> Self {
        Self { is_traced: true, ..self }
    }

    /// The size of each matrix.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Runs the trials.
    pub fn run(&self) -> Result<Outcome> {
        self.run_observed(|_| ())
    }

    /// [`run`](Self::run), calling `observer` as each trial ends.
    pub fn run_observed(&self, observer: impl Fn(&Trial) + Sync) -> Result<Outcome> {
        let is_allowed = (1..=MAX_TRIALS).contains(&self.trials);
        require("the number of trials", self.trials as f64, is_allowed, "from 1 to 10,000,000")?;
        let trial = |index| self.trial(index).inspect(&observer);
        // Large trials use the threads themselves, and keep one matrix in memory at a time.
        let trials: Result<_> = if is_worth_threads(self.shape) || self.trials == 1 {
            (0..self.trials).map(trial).collect()
        } else {
            (0..self.trials).into_par_iter().map(trial).collect()
        };
        Ok(Outcome { trials: trials? })
    }

    fn trial(&self, index: usize) -> Result<Trial> {
        let mut instance = Instance::draw(
            self.teacher,
            self.ensemble,
            self.shape,
            derive_seed(self.seed, index as u64),
        )?;
        instance.is_sign_symmetric |=
            self.student.is_some_and(|student| student.is_sign_symmetric());
        let clock = Instant::now();
        let problem = Problem::bayesian(
            &*instance.matrix,
            &instance.observations,
            self.student.unwrap_or(self.teacher),
        )?;
        let mut trace = Vec::new();
        let solution = self.solver.solve_observed(&problem, |progress| {
            trace.extend(self.is_traced.then(|| instance.mse(progress.estimate)));
            ControlFlow::Continue(())
        })?;
        let seconds = clock.elapsed().as_secs_f64();
        Ok(Trial {
            mse: instance.mse(&solution.estimate),
            method: solution.method,
            stop: solution.stop,
            iterations: solution.iterations,
            seconds,
            trace,
        })
    }

    /// The error that theory predicts for the solver.
    pub fn predicted_mse(&self) -> Result<f64> {
        match self.student {
            None => {
                Bayes::for_ensemble(self.teacher, self.ensemble)?.algorithm_mse(self.shape.alpha())
            }
            Some(student) => Ok(Mismatched::for_ensemble(self.teacher, student, self.ensemble)?
                .at(self.shape.alpha())?
                .errors
                .mse),
        }
    }

    /// The error that theory predicts after each of the first `iterations`.
    pub fn predicted_trace(&self, iterations: usize) -> Result<Vec<f64>> {
        let alpha = self.shape.alpha();
        match self.student {
            // On independent entries, VAMP takes other steps to the same end.
            None if self.solver.method == Method::Vamp => {
                Bayes::rotational(self.teacher, |alpha| self.ensemble.spectrum(alpha))
                    .evolution(alpha)?
                    .take(iterations)
                    .collect()
            }
            None => Bayes::for_ensemble(self.teacher, self.ensemble)?
                .evolution(alpha)?
                .take(iterations)
                .collect(),
            Some(student) => Mismatched::for_ensemble(self.teacher, student, self.ensemble)?
                .evolution(alpha)?
                .take(iterations)
                .collect(),
        }
    }
}
