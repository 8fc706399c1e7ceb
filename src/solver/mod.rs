//! Solvers, which estimate `x` from a matrix and observations.
//!
//! ```
//! use onsager::experiment::Instance;
//! use onsager::operator::Shape;
//! use onsager::solver::{Problem, Solver};
//! use onsager::{Model, channel, ensemble, prior};
//!
//! let (prior, channel) = (prior::GaussBernoulli::new(0.1)?, channel::Gaussian::NOISELESS);
//! let model = Model::new(&prior, &channel);
//! let instance = Instance::draw(model, &ensemble::Iid::Gaussian, Shape::new(250, 500), 0)?;
//!
//! let problem = Problem::bayesian(&*instance.matrix, &instance.observations, model)?;
//! let solution = Solver::new().solve(&problem)?;
//! assert!(solution.converged() && instance.mse(&solution.estimate) < 1e-16);
//! # Ok::<(), onsager::Error>(())
//! ```

pub(crate) mod convex;
mod damping;
mod driver;
mod gamp;
mod motion;
mod pattern;
pub(crate) mod plan;
mod problem;
pub(crate) mod profile;
pub(crate) mod propagation;
mod query;
mod schedule;
mod solution;
mod spectral;
mod stopping;
mod strategy;
mod together;
pub(crate) mod vamp;

pub use convex::{Objective, PathPoint};
pub use damping::Damping;
pub(crate) use driver::Observer;
pub use driver::Progress;
pub use problem::Problem;
pub use solution::{Solution, Start};
pub use stopping::Stop;

pub use crate::beliefs::Beliefs;
pub use crate::linear::{ConjugateGradients, LinearStep, Orthogonal};

use std::fmt;
use std::ops::ControlFlow;

use self::strategy::Run;
use crate::error::{at_least_one, fraction, non_negative};
use crate::loss::Loss;
use crate::operator::{Operator, Shape};
use crate::penalty::Penalty;
use crate::{Precisions, Result};

/// The algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Method {
    /// GAMP if the entries of the matrix look independent, and VAMP if they do not or GAMP fails.
    /// An [`Objective`] may get any method, and Newton's takes over from one that falls short.
    Automatic,
    /// Generalised approximate message passing, which reads the matrix once an iteration. It needs
    /// nearly independent entries, of any means and scales.
    Gamp,
    /// Vector approximate message passing, which also serves correlated and ill-conditioned
    /// matrices, at the cost of a [`LinearStep`].
    Vamp,
    /// Expectation propagation, which is VAMP with a variance for each coefficient and each row. It
    /// suits any matrix of modest size, as it keeps a dense copy and factorises in every iteration.
    Propagation,
    /// Coordinate descent on a working set, for an [`Objective`] with a smooth loss and a sparse
    /// minimiser; or on the dual, for a ridge penalty and a loss with a corner.
    CoordinateDescent,
    /// Limited-memory BFGS, for an [`Objective`] with no corners and a duality gap. It reads the matrix
    /// once an iteration.
    QuasiNewton,
    /// The alternating direction method of multipliers, for an [`Objective`] with a ridge penalty and
    /// a loss with a corner, on a dense matrix.
    #[doc(alias = "Douglas-Rachford")]
    Admm,
    /// Newton's method on the augmented Lagrangian, which converges on every [`Objective`].
    Newton,
    /// Markov chain Monte Carlo, which an [`Estimator`](crate::fit::Estimator) runs for its default
    /// prior, and for a given model on a small system.
    #[doc(alias = "MCMC", alias = "Gibbs")]
    Sampling,
    /// The sum over every state, which an [`Estimator`](crate::fit::Estimator) takes for a discrete
    /// prior on a few columns.
    Enumeration,
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Automatic => "automatic",
            Self::Gamp => "GAMP",
            Self::Vamp => "VAMP",
            Self::Propagation => "expectation propagation",
            Self::CoordinateDescent => "coordinate descent",
            Self::QuasiNewton => "quasi-Newton",
            Self::Admm => "ADMM",
            Self::Newton => "Newton",
            Self::Sampling => "sampling",
            Self::Enumeration => "enumeration",
        })
    }
}

/// How to solve a [`Problem`]. The defaults need no tuning.
#[derive(Clone, Debug)]
#[must_use]
pub struct Solver {
    pub(crate) method: Method,
    pub(crate) tolerance: f64,
    pub(crate) max_iterations: usize,
    /// The same, if the user set it.
    pub(crate) limit: Option<usize>,
    /// Whether the gap is held to the tolerance times the share of the loss that the fit leaves.
    pub(crate) is_relative: bool,
    damping: Damping,
    pub(crate) start: Option<Start>,
    oracle: Option<Precisions>,
}

impl Default for Solver {
    fn default() -> Self {
        Self {
            method: Method::Automatic,
            tolerance: 1e-6,
            max_iterations: 2000,
            limit: None,
            is_relative: false,
            damping: Damping::Automatic,
            start: None,
            oracle: None,
        }
    }
}

impl Solver {
    /// The default solver.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the algorithm, which is otherwise chosen to suit the matrix.
    pub fn with_method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Stops once the [residual](Progress::residual) is below `tolerance`, by default 1e-6. While
    /// the error itself is still collapsing, as in exact recovery, it goes four digits further.
    /// With zero it runs every iteration.
    ///
    /// For an [`Objective`] it bounds the [gap](Solution::gap) instead, where there is one.
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Gives up after this many iterations, by default 2000.
    pub fn with_max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, limit: Some(max_iterations), ..self }
    }

    /// Sets how each iterate is mixed with the one before.
    pub fn with_damping(self, damping: Damping) -> Self {
        Self { damping, ..self }
    }

    /// Starts from an earlier solution or a guess, instead of from the prior.
    pub fn with_start(self, start: impl Into<Start>) -> Self {
        Self { start: Some(start.into()), ..self }
    }

    /// Runs Oracle VAMP, whose precisions never change. It has no damping unless that is fixed, and
    /// no safeguard. On the square loss, equal precisions and a damping factor of one half make it
    /// Douglas-Rachford splitting, which always converges.
    pub fn with_oracle(self, precisions: Precisions) -> Self {
        let damping =
            if self.damping == Damping::Automatic { Damping::Fixed(1.0) } else { self.damping };
        Self { method: Method::Vamp, oracle: Some(precisions), damping, ..self }
    }

    /// Minimises a convex objective: [`solve`](Self::solve) on [`Problem::convex`].
    pub fn minimise(
        &self,
        objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
    ) -> Result<Solution> {
        self.solve(&Problem::convex(objective.as_dyn()))
    }

    /// Runs the solver. One that stops short still returns its best iterate, with the reason.
    pub fn solve(&self, problem: &Problem<'_>) -> Result<Solution> {
        self.solve_observed(problem, |_| ControlFlow::Continue(()))
    }

    /// [`solve`](Self::solve), calling `observer` after each iteration. It can break off the run.
    pub fn solve_observed(
        &self,
        problem: &Problem<'_>,
        mut observer: impl FnMut(&Progress<'_>) -> ControlFlow<()> + Send,
    ) -> Result<Solution> {
        if let Some(objective) = &problem.objective {
            return self.minimise_observed(objective, problem.linear, &mut observer);
        }
        let shape = problem.matrix.shape();
        self.check(shape)?;
        with_threads(shape, || {
            Run { problem, solver: self, observer: &mut observer, done: 0 }.solve()
        })
    }

    pub(crate) fn check(&self, shape: Shape) -> Result<()> {
        non_negative("the tolerance", self.tolerance)?;
        at_least_one("the limit on iterations", self.max_iterations)?;
        if let Damping::Fixed(factor) = self.damping {
            fraction("the damping factor", factor)?;
        }
        self.oracle.as_ref().map_or(Ok(()), Precisions::check)?;
        self.start.as_ref().map_or(Ok(()), |start| start.check(shape))
    }
}

/// Whether a problem of this shape is solved on several threads.
pub(crate) fn is_worth_threads(shape: Shape) -> bool {
    shape.rows.saturating_mul(shape.columns) >= 1 << 16
}

/// Runs a job on a problem of this shape, inside the pool if that is worth it. There, handing work
/// to another thread is quick and allocates nothing.
fn with_threads<T: Send>(shape: Shape, job: impl FnOnce() -> T + Send) -> T {
    if is_worth_threads(shape) { rayon::scope(|_| job()) } else { job() }
}
