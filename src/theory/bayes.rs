//! The Bayes-optimal theory of one model.

use std::fmt;

use super::curve::Curve;
use super::errors::{Alignment, Errors};
use super::scalar::{Point, Scalar};
use super::{StateEvolution, Thresholds, check_alpha};
use crate::error::{non_negative, require};
use crate::{Error, Model, Result};

/// The replica theory of a student who knows the teacher's model.
///
/// Making one traces the model's whole curve of fixed points, which then serves every `alpha`.
#[derive(Clone)]
pub struct Bayes<'a> {
    curve: Curve<'a>,
}

/// A fixed point of state evolution, which is a stationary point of the potential.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FixedPoint {
    /// The mean squared error.
    pub mse: f64,
    /// The overlap `q` of the estimate with `x`, which is the prior's power less `mse`.
    pub overlap: f64,
    /// The precision `r` with which each coefficient is seen. It is infinite at exact recovery.
    pub precision: f64,
    /// The potential here. It is infinite at exact recovery from exact, continuous observations.
    pub free_entropy: f64,
    /// Whether state evolution comes back after a small push.
    pub is_stable: bool,
}

/// What can be learnt at one `alpha`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// No method does better than the prior.
    NonInformative,
    /// Message passing stops short of the optimum.
    Hard,
    /// Message passing reaches the optimum, which has some error.
    Easy,
    /// Message passing finds `x` exactly.
    ExactRecovery,
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NonInformative => "non-informative",
            Self::Hard => "hard",
            Self::Easy => "easy",
            Self::ExactRecovery => "exact recovery",
        })
    }
}

/// All that the theory says at one `alpha`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Asymptotics {
    /// The errors that message passing reaches.
    pub algorithm: Errors,
    /// The least errors of any method. Its `mse` is the MMSE.
    pub optimum: Errors,
    /// The least error in `x x^T`, for each entry, which no global sign affects.
    pub matrix_mmse: f64,
    /// The free entropy for each unknown, which may be infinite.
    pub free_entropy: f64,
    /// The mutual information of `x` and `y` for each unknown, in nats, which may be infinite.
    pub mutual_information: f64,
    /// How the algorithm and the optimum compare.
    pub phase: Phase,
    /// Every fixed point, from the greatest error to the least.
    pub fixed_points: Vec<FixedPoint>,
}

impl<'a> Bayes<'a> {
    /// The theory of this model.
    pub fn new(model: Model<'a>) -> Result<Self> {
        let scalar = Scalar::new(model)?;
        Ok(Self { curve: scalar.run(|| Curve::trace(scalar.clone()))? })
    }

    fn scalar(&self) -> &Scalar<'a> {
        &self.curve.scalar
    }

    /// The phase transitions.
    pub fn thresholds(&self) -> Result<Thresholds> {
        self.scalar().run(|| Thresholds::of(self.curve.clone()))
    }

    /// The errors, the information and the phase with `alpha` observations for each unknown.
    pub fn at(&self, alpha: f64) -> Result<Asymptotics> {
        self.scalar().run(|| {
            let solutions = self.solve(alpha)?;
            let (reached, best) = reached_and_best(&solutions, alpha)?;
            let algorithm = self.errors(&reached.0)?;
            let is_optimal = reached.1 == best.1;
            Ok(Asymptotics {
                algorithm,
                optimum: if is_optimal { algorithm } else { self.errors(&best.0)? },
                matrix_mmse: best.1.mse * (self.scalar().power() + best.1.overlap),
                free_entropy: best.1.free_entropy,
                mutual_information: self.mutual_information(&best.0, alpha)?,
                phase: match best.1.precision {
                    _ if !is_optimal => Phase::Hard,
                    0.0 => Phase::NonInformative,
                    f64::INFINITY => Phase::ExactRecovery,
                    _ => Phase::Easy,
                },
                fixed_points: solutions.iter().map(|solution| solution.1).collect(),
            })
        })
    }

    /// The error that message passing reaches. This is quicker than [`at`](Self::at).
    pub fn algorithm_mse(&self, alpha: f64) -> Result<f64> {
        self.scalar().run(|| Ok(reached_and_best(&self.solve(alpha)?, alpha)?.0.1.mse))
    }

    /// The error of message passing after each iteration.
    pub fn evolution(&self, alpha: f64) -> Result<StateEvolution<'a>> {
        Ok(StateEvolution::new(self.scalar().clone(), check_alpha(alpha)?))
    }

    /// The replica potential `f(q, r) = psi(r) + alpha Psi(q) - r q / 2`, for an overlap `q` from
    /// zero to the prior's power and a precision `r`. The free entropy is its `sup_q inf_r`.
    pub fn potential(&self, alpha: f64, overlap: f64, precision: f64) -> Result<f64> {
        let Scalar { input, output, .. } = self.scalar();
        require(
            "the overlap",
            overlap,
            (0.0..=output.power).contains(&overlap),
            "from zero to the prior's power",
        )?;
        let information = input.look(non_negative("the precision", precision)?)?.information;
        let error = output.power - overlap;
        Ok(0.5 * precision * error - information
            + check_alpha(alpha)? * output.gain(overlap, error)?.ln_evidence)
    }

    fn solve(&self, alpha: f64) -> Result<Vec<(Point, FixedPoint)>> {
        let (scalar, curve) = (self.scalar(), &self.curve);
        let mut points = curve.clone().crossings(check_alpha(alpha)?)?;
        if let Some(critical) = scalar.critical_alpha {
            // So near the threshold that no branch was found, the two are the same.
            let has_branch = points.first().is_some_and(|first| first.1)
                || curve.points[0].ln_alpha() < alpha.ln();
            points.insert(0, (scalar.point(0.0)?, alpha <= critical || !has_branch));
        }
        if scalar.output.is_noiseless {
            let is_only_way =
                curve.final_alpha.is_finite() && points.last().is_none_or(|last| !last.1);
            points.push((curve.exact, alpha > curve.final_alpha || is_only_way));
        }
        let describe = |(point, is_stable): (Point, bool)| {
            let free_entropy = match point.free_entropy(alpha) {
                // Infinite information meets infinite evidence, and the counts decide.
                both if both.is_nan() => f64::INFINITY * if is_stable { 1.0 } else { -1.0 },
                value => value,
            };
            let (mse, overlap) = (point.look.mmse, point.look.overlap);
            (
                point,
                FixedPoint { mse, overlap, precision: point.precision, free_entropy, is_stable },
            )
        };
        Ok(points.into_iter().map(describe).collect())
    }

    fn errors(&self, point: &Point) -> Result<Errors> {
        let (output, mse, overlap) = (&self.scalar().output, point.look.mmse, point.look.overlap);
        Errors::new(
            mse,
            mse.sqrt().atan2(overlap.sqrt()),
            output,
            output,
            Alignment::matched(overlap, mse),
        )
    }

    fn mutual_information(&self, point: &Point, alpha: f64) -> Result<f64> {
        let Scalar { input, output, .. } = self.scalar();
        if point.precision == f64::INFINITY {
            return Ok(input.entropy());
        }
        let information = alpha * self.curve.exact.gain.ln_evidence - point.free_entropy(alpha);
        if information > 1e-5 * (1.0 + alpha) {
            return Ok(information);
        }
        let of_coefficient = input.integrated_information(point.precision)?;
        Ok(of_coefficient + alpha * output.integrated_information(point.look.mmse)?
            - 0.5 * point.precision * point.look.mmse)
    }
}

type Solved = (Point, FixedPoint);

/// The first stable fixed point, where message passing stops, and the one of greatest free entropy.
fn reached_and_best(solutions: &[Solved], alpha: f64) -> Result<(Solved, Solved)> {
    let mut stable = solutions.iter().copied().filter(|solution| solution.1.is_stable);
    let first =
        stable.next().ok_or(Error::Unsolved { what: "a stable fixed point", last: alpha })?;
    Ok((
        first,
        stable.fold(
            first,
            |best, next| if next.1.free_entropy > best.1.free_entropy { next } else { best },
        ),
    ))
}

impl fmt::Debug for Bayes<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Bayes").field("peaks", &self.curve.peaks).finish_non_exhaustive()
    }
}
