use crate::numeric::Average;
use crate::solver::{Method, Stop};

/// How one instance was solved.
///
/// If an objective has no minimiser, because it [falls for ever](Stop::NoMinimiser) or its
/// constraints [conflict](Stop::Contradiction), there is nothing to measure. The error and the angle
/// are then NaN, as is any mean that includes them, and the trace is empty.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// The mean squared error of the estimate.
    pub mse: f64,
    /// Its angle to the signal, in radians.
    pub angle: f64,
    /// The share of a [minimiser](super::Minimiser)'s coefficients that are not zero.
    pub sparsity: Option<f64>,
    /// A minimiser's mean loss over the observations.
    pub training_loss: Option<f64>,
    /// The method that found the estimate.
    pub method: Method,
    /// Why the solver stopped.
    pub stop: Stop,
    /// The iterations that it ran.
    pub iterations: usize,
    /// Its wall time.
    pub seconds: f64,
    /// The error after each iteration, if the experiment was [traced](super::Experiment::with_trace).
    pub trace: Vec<f64>,
}

/// The trials of an experiment.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// The trials, in the order of their seeds.
    pub trials: Vec<Trial>,
}

impl Outcome {
    /// The mean of any quantity over the trials.
    pub fn average(&self, quantity: impl Fn(&Trial) -> f64) -> Average {
        Average::of(&self.trials.iter().map(quantity).collect::<Vec<_>>())
    }

    /// The mean error.
    pub fn mse(&self) -> Average {
        self.average(|trial| trial.mse)
    }

    /// The mean angle.
    pub fn angle(&self) -> Average {
        self.average(|trial| trial.angle)
    }

    /// The mean share of non-zero coefficients, if every trial has a minimiser.
    pub fn sparsity(&self) -> Option<Average> {
        self.average_of_all(|trial| trial.sparsity)
    }

    /// The mean training loss, if every trial has a minimiser.
    pub fn training_loss(&self) -> Option<Average> {
        self.average_of_all(|trial| trial.training_loss)
    }

    fn average_of_all(&self, quantity: impl Fn(&Trial) -> Option<f64>) -> Option<Average> {
        Some(Average::of(&self.trials.iter().map(quantity).collect::<Option<Vec<_>>>()?))
    }

    /// The number of trials that converged.
    pub fn converged(&self) -> usize {
        self.trials.iter().filter(|trial| trial.stop == Stop::Converged).count()
    }

    /// The geometric mean of the error after each iteration. A trial that has stopped keeps its
    /// last error.
    pub fn typical_trace(&self) -> Vec<f64> {
        let longest = self.trials.iter().map(|trial| trial.trace.len()).max().unwrap_or(0);
        let ln_error = |trial: &Trial, at: usize| trial.trace.get(at).unwrap_or(&trial.mse).ln();
        (0..longest).map(|at| self.average(|trial| ln_error(trial, at)).mean.exp()).collect()
    }
}
