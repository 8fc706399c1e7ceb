//! Teacher-student experiments: draw instances from a model, solve them, and measure the error.
//!
//! ```
//! use onsager::experiment::Experiment;
//! use onsager::{Model, channel, prior};
//!
//! let (prior, channel) = (prior::GaussBernoulli::new(0.1)?, channel::Gaussian::new(0.01)?);
//! let experiment = Experiment::new(Model::new(&prior, &channel), 500, 0.8)?.with_trials(20);
//! let (measured, predicted) = (experiment.run()?.mse(), experiment.predicted_mse()?);
//! assert!((measured.mean - predicted).abs() < 4.0 * measured.standard_error.unwrap());
//! # Ok::<(), onsager::Error>(())
//! ```

mod instance;
mod minimiser;
mod outcome;
mod prediction;

pub use instance::Instance;
pub use minimiser::Minimiser;
pub use outcome::{Outcome, Trial};
pub use prediction::Prediction;

pub use crate::numeric::Average;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use crate::channel::Channel;
use crate::debug::debug_fields;
use crate::ensemble::{Ensemble, Iid};
use crate::error::{at_least_one, positive, require};
use crate::model::SharedModel;
use crate::operator::{Shape, Side, products};
use crate::prior::Prior;
use crate::random::derive_seed;
use crate::solver::{Problem, Solver, Stop, is_worth_threads};
use crate::{Model, Result, require_room};

const MAX_TRIALS: usize = 10_000_000;

/// An instance and its solver keep at least this many numbers for each row and each column.
const VECTORS: f64 = 10.0;

#[derive(Clone)]
enum Student<'a> {
    /// One who knows the teacher's model.
    Matched,
    Mismatched(SharedModel<'a>),
    Minimiser(Minimiser<'a>),
}

/// Independent trials of one model at one size.
///
/// It keeps its parts, so it is `'static` unless they are references.
#[derive(Clone)]
#[must_use]
pub struct Experiment<'a> {
    teacher: SharedModel<'a>,
    student: Student<'a>,
    ensemble: Arc<dyn Ensemble + 'a>,
    shape: Shape,
    solver: Solver,
    trials: usize,
    seed: u64,
    is_traced: bool,
}

debug_fields!(Experiment<'_> { teacher, shape, solver, trials, seed });

impl<'a> Experiment<'a> {
    /// One trial on a Gaussian matrix, with this many `unknowns` and `alpha` observations for each,
    /// to the nearest whole number. The student knows the teacher's model.
    pub fn new(
        teacher: Model<impl Prior + 'a, impl Channel + 'a>,
        unknowns: usize,
        alpha: f64,
    ) -> Result<Self> {
        at_least_one("the number of unknowns n", unknowns)?;
        let rows = (positive("alpha", alpha)? * unknowns as f64).round();
        require("alpha", alpha, rows >= 1.0, "large enough to give one observation")?;
        require_room::<f64>(VECTORS * (rows + unknowns as f64), || {
            format!("even without its matrix, a problem of {rows} rows and {unknowns} unknowns")
        })?;
        Ok(Self {
            teacher: teacher.shared(),
            student: Student::Matched,
            ensemble: Arc::new(Iid::Gaussian),
            shape: Shape::new(rows as usize, unknowns),
            solver: Solver::new(),
            trials: 1,
            seed: 0,
            is_traced: false,
        })
    }

    /// Gives the solver this model instead of the teacher's.
    pub fn with_student(self, student: Model<impl Prior + 'a, impl Channel + 'a>) -> Self {
        Self { student: Student::Mismatched(student.shared()), ..self }
    }

    /// Has the solver minimise a loss and a penalty, instead of using any model.
    pub fn with_minimiser(self, minimiser: Minimiser<'a>) -> Self {
        Self { student: Student::Minimiser(minimiser), ..self }
    }

    /// Draws the matrices from this ensemble.
    pub fn with_ensemble(self, ensemble: impl Ensemble + 'a) -> Self {
        Self { ensemble: Arc::new(ensemble), ..self }
    }

    /// Uses this solver.
    pub fn with_solver(self, solver: Solver) -> Self {
        Self { solver, ..self }
    }

    /// Runs this many trials.
    pub fn with_trials(self, trials: usize) -> Self {
        Self { trials, ..self }
    }

    /// Draws the instances from this seed, by default 0.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Records the error after every iteration.
    pub fn with_trace(self) -> Self {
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

    /// A trial's instance, whose errors ignore a sign that this student cannot tell.
    fn instance(&self, index: usize) -> Result<Instance> {
        let seed = derive_seed(self.seed, index as u64);
        let mut instance =
            Instance::draw(self.teacher.as_dyn(), &*self.ensemble, self.shape, seed)?;
        match &self.student {
            Student::Matched => {}
            Student::Mismatched(model) => instance.is_sign_symmetric |= model.is_sign_symmetric(),
            // A convex objective has no pair of mirrored answers to choose from.
            Student::Minimiser(_) => instance.is_sign_symmetric = false,
        }
        Ok(instance)
    }

    fn trial(&self, index: usize) -> Result<Trial> {
        let instance = self.instance(index)?;
        let (matrix, observations) = (&*instance.matrix, &instance.observations);
        let clock = Instant::now();
        let problem = match &self.student {
            Student::Matched => Problem::bayesian(matrix, observations, self.teacher.as_dyn())?,
            Student::Mismatched(model) => Problem::bayesian(matrix, observations, model.as_dyn())?,
            Student::Minimiser(student) => {
                Problem::convex(student.objective(matrix, observations)?)
            }
        };
        let mut trace = Vec::new();
        let solution = self.solver.solve_observed(&problem, |progress| {
            trace.extend(self.is_traced.then(|| instance.mse(progress.estimate)));
            ControlFlow::Continue(())
        })?;
        let seconds = clock.elapsed().as_secs_f64();
        let estimate = &solution.estimate;
        let mut trial = Trial {
            mse: instance.mse(estimate),
            angle: instance.angle(estimate),
            sparsity: None,
            training_loss: None,
            method: solution.method,
            stop: solution.stop,
            iterations: solution.iterations,
            seconds,
            trace,
        };
        let Student::Minimiser(student) = &self.student else { return Ok(trial) };
        if matches!(solution.stop, Stop::NoMinimiser | Stop::Contradiction) {
            (trial.mse, trial.angle, trial.trace) = (f64::NAN, f64::NAN, Vec::new());
        } else {
            let support = estimate.iter().filter(|&&x| x != 0.0).count();
            let projections = products(matrix, Side::Rows, estimate);
            trial.sparsity = Some(support as f64 / estimate.len() as f64);
            trial.training_loss = Some(student.mean_loss(observations, &projections));
        }
        Ok(trial)
    }
}
