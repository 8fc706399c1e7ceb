//! GAMP's state evolution for a student whose model is not the teacher's.

use super::check_alpha;
use super::effort::Effort;
use super::errors::{Alignment, Errors};
use super::input::Input;
use super::output::{Features, Output};
use super::scalar::SEED_OVERLAP;
use crate::channel::{Channel, Score};
use crate::debug::debug_fields;
use crate::ensemble::Ensemble;
use crate::model::SharedModel;
use crate::numeric::mix;
use crate::numeric::vector::{dot, squared_norm};
use crate::prior::Prior;
use crate::{Error, Model, Result};

const MAX_ITERATIONS: usize = 20_000;

/// Few searches need more iterations than this.
const MANY_ITERATIONS: usize = 500;

/// Under a noiseless channel, an error below this share of the power is exact recovery.
const EXACT: f64 = 1e-13;

/// A student with a noiseless channel can grow ever surer of a wrong estimate. Its variance acts as
/// zero below this share of its error.
const CERTAIN: f64 = 1e-10;

/// A message this many of the prior's deviations away, with a precision to match, acts as a pure
/// field. Further out, rounding spoils the posterior.
const FARTHEST: f64 = 1e7;

/// The search keeps this share of the power as overlap, as any finite instance does.
const LEAST_OVERLAP: f64 = 1e-10;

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

debug_fields!(Mismatched<'_> {});

/// One model, ready to be integrated over.
#[derive(Clone)]
struct Party<'a> {
    input: Input<'a>,
    output: Output<'a>,
}

impl<'a> Party<'a> {
    fn new(model: &SharedModel<'a>) -> Result<Self> {
        let input = Input::new(model.prior.clone())?;
        Ok(Self { output: Output::new(model, input.moments.power()), input })
    }
}

/// Where a mismatched student's state evolution ends.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MismatchedPoint {
    /// The student's errors.
    pub errors: Errors,
    /// The student's own, mistaken, idea of its mean squared error. Under a noiseless channel it
    /// can be zero although the estimate is wrong.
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

    /// The variance that the next iteration feels.
    fn doubt(&self) -> f64 {
        self.variance.max(CERTAIN * self.mse)
    }

    fn overlap(&self) -> f64 {
        self.square - self.surplus
    }

    /// With an overlap that rounding cannot lose, for a signal of this `power`.
    fn seeded(self, power: f64) -> Self {
        let least = LEAST_OVERLAP * self.square.min(power);
        let lack = if self.overlap().abs() < least { least - self.overlap() } else { 0.0 };
        Self { mse: self.mse - 2.0 * lack, surplus: self.surplus - lack, ..self }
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
    pub fn new(
        teacher: Model<impl Prior + 'a, impl Channel + 'a>,
        student: Model<impl Prior + 'a, impl Channel + 'a>,
    ) -> Result<Self> {
        let (teacher, student) = (Party::new(&teacher.shared())?, Party::new(&student.shared())?);
        teacher.output.examples(|y| student.output.channel.validate(y))?;
        Ok(Self { teacher, student })
    }

    /// [`new`](Self::new), if the theory covers this ensemble.
    pub fn for_ensemble(
        teacher: Model<impl Prior + 'a, impl Channel + 'a>,
        student: Model<impl Prior + 'a, impl Channel + 'a>,
        ensemble: impl Ensemble,
    ) -> Result<Self> {
        if !ensemble.has_independent_entries() {
            return Err(Error::NoTheory {
                reason: "a mismatched student needs a matrix of independent entries",
            });
        }
        Self::new(teacher, student)
    }

    /// The fixed point that GAMP reaches with `alpha` observations for each unknown. An iteration
    /// that does not settle gives [`Error::Unsolved`], and integrals that need too much work give
    /// [`Error::TooCostly`].
    pub fn at(&self, alpha: f64) -> Result<MismatchedPoint> {
        let mut state = self.settle(check_alpha(alpha)?)?;
        if self.student.output.is_noiseless && state.variance < state.doubt() {
            state.variance = 0.0;
        }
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
        // With no overlap, neither an even teacher nor an even student would ever gain one.
        let is_blind = |party: &Party<'_>| party.input.moments.mean == 0.0 && party.output.is_even;
        let is_stuck = is_blind(&self.teacher) || is_blind(&self.student);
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
        for iteration in 0..MAX_ITERATIONS {
            let new = match self.advance(state, alpha, &effort) {
                // It is their number that has used up the allowance, and not the integrals.
                Err(Error::TooCostly { .. }) if iteration >= MANY_ITERATIONS => break,
                new => new?.seeded(self.teacher.output.power),
            };
            let floor = EXACT * self.teacher.output.power;
            let change = |old: f64, new: f64, floor: f64| (new - old) / (new + old + floor);
            let moves = [
                change(state.mse, new.mse, 0.0),
                change(state.square, new.square, floor),
                change(state.doubt(), new.doubt(), floor),
            ];
            let size = |moves: [f64; 3]| moves.iter().map(|step| step.abs()).sum::<f64>();
            let ratio = size(moves) / size(last_moves);
            let is_still = size(moves) < 1e-12 || size(moves) < 1e-9 * (1.0 - ratio);
            // An overlap can be growing long before it moves anything else.
            let is_escaping = new.overlap() / state.overlap() > 1.0001;
            if new.mse == 0.0 || is_still && !is_escaping {
                return Ok(new);
            }
            let turn = dot(&moves, &last_moves);
            if turn < 0.0 && ratio > 0.7 {
                damping = f64::max(0.7 * damping, 0.002);
            } else if turn > 0.9999 * (squared_norm(&moves) * squared_norm(&last_moves)).sqrt() {
                // A straight approach needs none of the damping that an early swing called for.
                damping = f64::min(1.05 * damping, 1.0);
            }
            (state, last_moves) = (state.mixed(new, damping), moves);
        }
        let what = "a fixed point of state evolution, whose error diverges, cycles or only creeps";
        Err(Error::Unsolved { what, last: state.mse })
    }

    fn advance(&self, state: State, alpha: f64, effort: &Effort) -> Result<State> {
        if state.mse == 0.0 {
            return Ok(state);
        }
        let [signal, noise, precision, curvature_square] =
            self.rows(state, effort)?.map(|mean| alpha * mean);
        let (teacher, student) = (&self.teacher.input, &self.student.input);
        // The solver's floor, which sinks towards zero for as long as the precision is negative.
        let faintest = (noise / student.moments.variance).sqrt() / FARTHEST;
        let precision = if precision > 0.0 { precision } else { faintest };
        let precision = precision.max(0.3 * noise.min(state.precision)).max(1e-100);

        // The student's message is `gain` times a plain noisy look at the coefficient.
        let look_variance = (noise / (signal * signal)).min(1e40 * teacher.moments.power());
        let gain = (noise / look_variance).sqrt().copysign(signal) / precision;
        let edges: Vec<f64> =
            student.edges(precision.recip()).iter().map(|edge| edge / gain).collect();
        let tiny = 1e-24 * teacher.moments.power();
        let unfelt = tiny + 1e-3 * CERTAIN * state.mse;
        let [mse, square, surplus, variance, variance_square] = teacher.average(
            look_variance,
            &edges,
            [0.0, tiny, 1e-12 * state.mse + 1e-15 * state.square, unfelt, f64::INFINITY],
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
    fn rows(&self, state: State, effort: &Effort) -> Result<[f64; 4]> {
        let (teacher, student) = (&self.teacher.output, &self.student.output);
        let Alignment { spread, gain, residual, .. } = state.alignment();
        let residual = residual.max(teacher.resolved_variance());
        let variance = state.doubt().max(student.resolved_variance().max(1e-26 * student.power));
        let ours = student.features(variance, 1.0)?;
        let mut features = teacher.features(residual, gain)?.with(&ours);
        // How many times the student's error exceeds what it allows for at a kink.
        let surprise = state.mse.sqrt() / ours.width;

        let tiny = teacher.slope_rounding(residual);
        // Near zero an even student's slope is mere rounding, which the teacher's does not square.
        let rounding = 1e7 * (tiny * student.slope_rounding(variance)).sqrt() * surprise.max(1.0);
        let crossed = if student.is_even { rounding.max(tiny) } else { tiny };
        let absolute = [crossed, tiny, tiny.max(crossed * gain.abs()), f64::INFINITY];
        let tolerance = teacher.tolerance(residual, &features, absolute);
        let tolerance = tolerance.resolving(teacher.power.sqrt(), residual.sqrt());

        // A surprised student's slope jumps between rival explanations of `y`. The spike in its
        // curvature is too thin to integrate, so its mean is taken by parts, in the projection.
        let has_spikes = surprise > 3.0 && ours.width * ours.width < spread;
        if has_spikes && student.is_even {
            // The squared curvature needs only a glimpse of the spike between `z` and `-z`.
            features = features.with(&Features::around(0.0, ours.width / surprise));
        }
        let given_projection = |projection: f64| {
            let (channel, mean) = (&*teacher.channel, gain * projection);
            let given_y = |y: f64, truth: Score| {
                let Score { slope, curvature, .. } = student.channel.score(y, projection, variance);
                let by_parts = slope * (gain * truth.slope - projection / spread);
                let precision = if has_spikes { by_parts } else { -curvature };
                [slope * truth.slope, slope.powi(2), precision, curvature.powi(2)]
            };
            let outputs = channel.outputs(mean, residual);
            effort.average_over(channel, outputs, mean, residual, tolerance, given_y)
        };
        let is_even = teacher.is_even && student.is_even;
        teacher.average(spread, &features, is_even, tolerance, given_projection)
    }
}
