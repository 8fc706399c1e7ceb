//! The errors, the information and the phase at one ratio, read off the curve of fixed points.

use std::fmt;

use super::curve::Curve;
use super::errors::{Alignment, Errors};
use super::input::Look;
use super::scalar::{Point, Scalar};
use crate::{Error, Result};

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

/// A fixed point, with the point of the curve that it is.
#[derive(Clone, Copy)]
struct Crossing {
    point: Point,
    fixed: FixedPoint,
}

impl Crossing {
    fn new(point: Point, is_stable: bool, alpha: f64) -> Self {
        let free_entropy = match point.free_entropy(alpha) {
            // Infinite information meets infinite evidence, and the counts decide.
            both if both.is_nan() => f64::INFINITY * if is_stable { 1.0 } else { -1.0 },
            value => value,
        };
        let Point { precision, look: Look { mmse: mse, overlap, .. }, .. } = point;
        Self { point, fixed: FixedPoint { mse, overlap, precision, free_entropy, is_stable } }
    }
}

/// The first stable fixed point, where message passing stops, and the one of greatest free entropy.
fn reached_and_best(crossings: &[Crossing], alpha: f64) -> Result<(Crossing, Crossing)> {
    let mut stable = crossings.iter().copied().filter(|crossing| crossing.fixed.is_stable);
    let first =
        stable.next().ok_or(Error::Unsolved { what: "a stable fixed point", last: alpha })?;
    let better = |best: Crossing, next: Crossing| {
        if next.fixed.free_entropy > best.fixed.free_entropy { next } else { best }
    };
    Ok((first, stable.fold(first, better)))
}

impl Curve<'_> {
    pub fn asymptotics(&mut self, alpha: f64) -> Result<Asymptotics> {
        let crossings = self.fixed_points(alpha)?;
        let (reached, best) = reached_and_best(&crossings, alpha)?;
        let algorithm = self.errors(&reached.point)?;
        let is_optimal = reached.fixed == best.fixed;
        let is_singular = self.is_singular(alpha)?;
        let reported = |Crossing { fixed, .. }| {
            if is_singular { FixedPoint { free_entropy: f64::INFINITY, ..fixed } } else { fixed }
        };
        Ok(Asymptotics {
            algorithm,
            optimum: if is_optimal { algorithm } else { self.errors(&best.point)? },
            matrix_mmse: best.fixed.mse * (self.scalar.power() + best.fixed.overlap),
            free_entropy: reported(best).free_entropy,
            mutual_information: self.mutual_information(&best.point, alpha)?,
            phase: match best.fixed.precision {
                _ if !is_optimal => Phase::Hard,
                0.0 => Phase::NonInformative,
                f64::INFINITY => Phase::ExactRecovery,
                _ => Phase::Easy,
            },
            fixed_points: crossings.into_iter().map(reported).collect(),
        })
    }

    pub fn algorithm_mse(&mut self, alpha: f64) -> Result<f64> {
        let (reached, _) = reached_and_best(&self.fixed_points(alpha)?, alpha)?;
        Ok(reached.fixed.mse)
    }

    /// Those on the curve, and those at its ends: knowing nothing, and exact recovery.
    fn fixed_points(&mut self, alpha: f64) -> Result<Vec<Crossing>> {
        let mut points = self.crossings(alpha)?;
        let scalar = &self.scalar;
        if let Some(critical) = scalar.critical_alpha {
            // So near the threshold that no branch was found, the two are the same.
            let has_branch =
                points.first().is_some_and(|first| first.1) || self.points[0].ln_alpha < alpha.ln();
            points.insert(0, (scalar.point(0.0)?, alpha <= critical || !has_branch));
        }
        if scalar.output.is_noiseless {
            let is_only_way =
                self.final_alpha.is_finite() && points.last().is_none_or(|last| !last.1);
            points.push((self.exact, alpha > self.final_alpha || is_only_way));
        }
        let crossing = |(point, is_stable)| Crossing::new(point, is_stable, alpha);
        Ok(points.into_iter().map(crossing).collect())
    }

    /// Exact observations that outnumber the rank lie on a subspace, where their density is infinite.
    fn is_singular(&self, alpha: f64) -> Result<bool> {
        let exact = (alpha * self.scalar.output.exact_share()?).min(1.0);
        let spectrum = self.scalar.coupling.spectrum();
        Ok(spectrum.is_some_and(|spectrum| spectrum.rank() < exact * (1.0 - 1e-9)))
    }

    fn errors(&self, point: &Point) -> Result<Errors> {
        let (output, Look { mmse, overlap, .. }) = (&self.scalar.output, point.look);
        Errors::new(
            mmse,
            mmse.sqrt().atan2(overlap.sqrt()),
            output,
            output,
            // A row's message leaves its own observation out, so it is the prediction for a new one.
            Alignment::matched(point.link.overlap, point.link.variance),
        )
    }

    fn mutual_information(&self, point: &Point, alpha: f64) -> Result<f64> {
        let Scalar { input, output, .. } = &self.scalar;
        if point.precision == f64::INFINITY {
            return Ok(input.entropy());
        }
        let information = alpha * self.exact.gain.ln_evidence - point.free_entropy(alpha);
        if information > 1e-5 * (1.0 + alpha) {
            return Ok(information);
        }
        let of_coefficient = input.integrated_information(point.precision)?;
        Ok(of_coefficient + alpha * output.integrated_information(point.link.variance)?
            - point.link.potential
            - 0.5 * point.precision * point.look.mmse)
    }
}
