//! GAMP's state evolution for a student whose model is not the teacher's.

use super::check_alpha;
use super::effort::Effort;
use super::errors::{Alignment, Errors};
use super::evolution::SEED_OVERLAP;
use super::input::Input;
use super::output::Output;
use crate::channel::Score;
use crate::ensemble::Ensemble;
use crate::numeric::mix;
use crate::{Error, Model, Result};

const MAX_ITERATIONS: usize = 20_000;

/// Under a noiseless channel, an error below this share of the power is exact recovery.
const EXACT: f64 = 1e-13;

/// The theory of GAMP when it is given the `student`'s model and data from the `teacher`'s.
///
/// ```
/// use onsager::theory::{Bayes, Mismatched};
/// use onsager::{Model, channel, prior};
///
/// let (sparse, noise) = (prior::GaussBernoulli::new(0.1)?, channel::Gaussian::new(0.01)?);
/// let (teacher, student) = (Model::new(&sparse, &noise), Model::new(&prior::Gaussian::STANDARD, &noise));
/// let ridge = Mismatched::new(teacher, student)?.at(0.5)?;
/// assert!(ridge.errors.mse > Bayes::new(teacher)?.at(0.5)?.optimum.mse);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone)]
pub struct Mismatched<'a> {
    teacher: Party<'a>,
    student: Party<'a>,
}

/// One model, ready to be integrated over.
#[derive(Clone)]
struct Party<'a> {
    input: Input<'a>,
    output: Output<'a>,
}

impl<'a> Party<'a> {
    fn new(model: Model<'a>) -> Result<Self> {
        let input = Input::new(model.prior)?;
        Ok(Self { output: Output::new(model, input.moments.power()), input })
    }
}

/// Where a mismatched student's state evolution ends.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MismatchedPoint {
    /// The student's errors.
    pub errors: Errors,
    /// The student's own, mistaken, idea of its mean squared error.
    pub variance: f64,
    /// Whether GAMP's iterates settle here (the condition of de Almeida and Thouless). If not,
    /// they wander for ever with these errors.
    pub is_stable: bool,
}

#[derive(Clone, Copy, Debug)]
struct State {
    mse: f64,
    /// The estimate's mean square.
    square: f64,
    /// That less its overlap with `x`.
    surplus: f64,
    variance: f64,
    /// The precision that the student gave its last message.
    precision: f64,
    /// How much an iteration multiplies the square of a small perturbation.
    amplification: f64,
}

impl State {
    fn alignment(&self) -> Alignment {
        let excess = if self.square > 0.0 { self.surplus / self.square } else { 0.0 };
        let residual = (self.mse - excess * self.surplus).max(0.0);
        Alignment { spread: self.square, gain: 1.0 - excess, residual, variance: self.variance }
    }

    fn mixed(self, new: Self, damping: f64) -> Self {
        Self {
            mse: mix(self.mse, new.mse, damping),
            square: mix(self.square, new.square, damping),
            surplus: mix(self.surplus, new.surplus, damping),
            variance: mix(self.variance, new.variance, damping),
            ..new
        }
    }
}

impl<'a> Mismatched<'a> {
    /// The theory of this pair. The student's channel must be able to produce the teacher's observations.
    pub fn new(teacher: Model<'a>, student: Model<'a>) -> Result<Self> {
        let (teacher, student) = (Party::new(teacher)?, Party::new(student)?);
        teacher.output.examples(|y| student.output.channel.validate(y))?;
        Ok(Self { teacher, student })
    }

    /// [`new`](Self::new), if the theory covers this ensemble.
    pub fn for_ensemble(
        teacher: Model<'a>,
        student: Model<'a>,
        ensemble: &dyn Ensemble,
    ) -> Result<Self> {
        if !ensemble.has_independent_entries() {
            return Err(Error::NoTheory {
                reason: "a mismatched student needs a matrix of independent entries",
            });
        }
        Self::new(teacher, student)
    }

    /// The fixed point that GAMP reaches with `alpha` observations for each unknown. A search that
    /// needs too much work gives [`Error::TooCostly`].
    pub fn at(&self, alpha: f64) -> Result<MismatchedPoint> {
        let state = self.settle(check_alpha(alpha)?)?;
        let alignment = state.alignment();
        let angle = alignment.residual.sqrt().atan2(alignment.gain * state.square.sqrt());
        let errors =
            Errors::new(state.mse, angle, &self.teacher.output, &self.student.output, alignment)?;
        Ok(MismatchedPoint {
            errors,
            variance: state.variance,
            is_stable: state.amplification < 1.0,
        })
    }

    /// The mean squared error after each iteration of undamped GAMP, without end.
    pub fn evolution(&self, alpha: f64) -> Result<impl Iterator<Item = Result<f64>>> {
        let (alpha, mut state) = (check_alpha(alpha)?, self.start());
        Ok(std::iter::repeat_with(move || {
            state = self.advance(state, alpha, &self.effort())?;
            Ok(state.mse)
        }))
    }

    fn effort(&self) -> Effort {
        let has_counts = |party: &Party<'_>| party.output.marginal().are_counts;
        Effort::new(has_counts(&self.teacher) || has_counts(&self.student))
    }

    fn start(&self) -> State {
        let (teacher, student) = (self.teacher.input.moments, self.student.input.moments);
        let is_stuck = student.mean == 0.0 && self.student.output.is_even;
        let seed = if is_stuck { SEED_OVERLAP * teacher.variance } else { 0.0 };
        let bias = student.mean - teacher.mean;
        State {
            mse: teacher.variance + bias * bias - seed,
            square: student.mean * student.mean + seed,
            surplus: student.mean * bias,
            variance: student.variance,
            precision: f64::INFINITY,
            amplification: 0.0,
        }
    }

    /// Iterates until what is left of the approach is negligible, damping if it oscillates.
    fn settle(&self, alpha: f64) -> Result<State> {
        let (mut state, mut damping) = (self.start(), 1.0);
        let (mut last_moves, effort) = ([0.0; 3], self.effort());
        for _ in 0..MAX_ITERATIONS {
            let new = self.advance(state, alpha, &effort)?;
            let floor = EXACT * self.teacher.output.power;
            let change = |old: f64, new: f64, floor: f64| (new - old) / (new + old + floor);
            let moves = [
                change(state.mse, new.mse, 0.0),
                change(state.square, new.square, floor),
                change(state.variance, new.variance, floor),
            ];
            let size = |moves: [f64; 3]| moves.iter().map(|step| step.abs()).sum::<f64>();
            let ratio = size(moves) / size(last_moves);
            if new.mse == 0.0 || size(moves) < 1e-12 || size(moves) < 1e-9 * (1.0 - ratio) {
                return Ok(new);
            }
            let turn: f64 = moves.iter().zip(last_moves).map(|(step, last)| step * last).sum();
            if turn < 0.0 && ratio > 0.7 {
                damping = f64::max(0.7 * damping, 0.02);
            }
            (state, last_moves) = (state.mixed(new, damping), moves);
        }
        Err(Error::Unsolved { what: "the fixed point of state evolution", last: state.mse })
    }

    fn advance(&self, state: State, alpha: f64, effort: &Effort) -> Result<State> {
        if state.mse == 0.0 {
            return Ok(state);
        }
        let [signal, noise, precision, curvature_square] =
            self.rows(state.alignment(), effort)?.map(|mean| alpha * mean);
        // The solver's floor on a precision that is not log-concave.
        let precision = precision.max(0.3 * noise.min(state.precision)).max(1e-100);

        // The student's message is `gain` times a plain noisy look at the coefficient.
        let (teacher, student) = (&self.teacher.input, &self.student.input);
        let look_variance = (noise / (signal * signal)).min(1e40 * teacher.moments.power());
        let gain = (noise / look_variance).sqrt().copysign(signal) / precision;
        let edges: Vec<f64> =
            student.edges(precision.recip()).iter().map(|edge| edge / gain).collect();
        let tiny = 1e-24 * teacher.moments.power();
        let [mse, square, surplus, variance, variance_square] = teacher.average(
            look_variance,
            &edges,
            [0.0, tiny, 1e-12 * state.mse + 1e-15 * state.square, tiny, f64::INFINITY],
            |seen, truth| {
                let belief = student.prior.posterior(gain * seen, precision.recip());
                let error = belief.mean - truth.mean;
                [
                    truth.variance + error * error,
                    belief.mean.powi(2),
                    belief.mean * error,
                    belief.variance,
                    belief.variance.powi(2),
                ]
            },
        )?;
        let amplification = curvature_square * variance_square;
        let new = State { mse, square, surplus, variance, precision, amplification };
        let is_exact = self.teacher.output.is_noiseless && mse < EXACT * teacher.moments.power();
        Ok(if is_exact { State { mse: 0.0, surplus: 0.0, amplification: 0.0, ..new } } else { new })
    }

    /// The means over the rows of the student's score: times the teacher's, squared, its negated
    /// curvature, and that squared.
    fn rows(&self, alignment: Alignment, effort: &Effort) -> Result<[f64; 4]> {
        let (teacher, student) = (&self.teacher.output, &self.student.output);
        let residual = alignment.residual.max(teacher.resolved_variance());
        let variance =
            alignment.variance.max(student.resolved_variance().max(1e-26 * student.power));
        let features = Alignment { residual, variance, ..alignment }.features(teacher, student)?;
        let tiny = teacher.slope_rounding(residual);
        // Near zero an even student's slope is mere rounding, which the teacher's does not square.
        let rounding = 1e7 * (tiny * student.slope_rounding(variance)).sqrt();
        let crossed = if student.is_even { rounding.max(tiny) } else { tiny };
        let tolerance =
            teacher.tolerance(residual, &features, [crossed, tiny, tiny, f64::INFINITY]);
        let tolerance = tolerance.resolving(teacher.power.sqrt(), residual.sqrt());
        let given_projection = |projection: f64| {
            let (channel, mean) = (teacher.channel, alignment.gain * projection);
            let given_y = |y: f64, truth: Score| {
                let Score { slope, curvature, .. } = student.channel.score(y, projection, variance);
                [slope * truth.slope, slope.powi(2), -curvature, curvature.powi(2)]
            };
            let outputs = channel.outputs(mean, residual);
            effort.average_over(channel, outputs, mean, residual, tolerance, given_y)
        };
        let is_even = teacher.is_even && student.is_even;
        teacher.average(alignment.spread, &features, is_even, tolerance, given_projection)
    }
}
