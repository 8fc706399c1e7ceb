//! The Bayes-optimal theory of one model.

use std::fmt;
use std::sync::Arc;

use super::coupling::{Coupling, Spectra, spectrum_at};
use super::curve::Curve;
use super::errors::{Alignment, Errors};
use super::input::Look;
use super::scalar::{Point, Scalar};
use super::{StateEvolution, Thresholds, check_alpha, self_consistent};
use crate::ensemble::{Ensemble, Spectrum};
use crate::error::{non_negative, require};
use crate::{Error, Model, Result};

/// The replica theory of a student who knows the teacher's model.
///
/// For independent entries, making one traces the model's whole curve of fixed points, which then
/// serves every `alpha`. A spectrum needs a curve for each.
#[derive(Clone)]
pub struct Bayes<'a> {
    model: Model<'a>,
    matrices: Matrices<'a>,
}

#[derive(Clone)]
enum Matrices<'a> {
    Independent(Box<Curve<'a>>),
    Rotational(Spectra<'a>),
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
    /// The theory for matrices of independent entries with variance 1/N, where the algorithm is GAMP.
    pub fn new(model: Model<'a>) -> Result<Self> {
        Ok(Self {
            model,
            matrices: Matrices::Independent(Box::new(trace(model, Coupling::Independent)?)),
        })
    }

    /// The theory for rotationally invariant matrices, where the algorithm is VAMP. `spectrum`
    /// gives theirs at a ratio `alpha`.
    ///
    /// ```
    /// use onsager::theory::Bayes;
    /// use onsager::{Model, channel, ensemble::Spectrum, prior};
    ///
    /// // Half of a Gaussian vector is seen at a signal-to-noise ratio of 1.
    /// let noise = channel::Gaussian::new(1.0)?;
    /// let theory = Bayes::rotational(Model::new(&prior::Gaussian::STANDARD, &noise), Spectrum::row_orthogonal);
    /// assert!((theory.at(0.5)?.optimum.mse - 0.75).abs() < 1e-9);
    /// # Ok::<(), onsager::Error>(())
    /// ```
    pub fn rotational(
        model: Model<'a>,
        spectrum: impl Fn(f64) -> Result<Spectrum> + Send + Sync + 'a,
    ) -> Self {
        Self { model, matrices: Matrices::Rotational(Arc::new(spectrum)) }
    }

    /// Whichever of the two theories suits an ensemble.
    pub fn for_ensemble(model: Model<'a>, ensemble: &'a dyn Ensemble) -> Result<Self> {
        if ensemble.has_independent_entries() {
            Self::new(model)
        } else {
            Ok(Self::rotational(model, |alpha| ensemble.spectrum(alpha)))
        }
    }

    fn coupling(&self, alpha: f64) -> Result<Coupling> {
        let Matrices::Rotational(spectra) = &self.matrices else {
            return check_alpha(alpha).map(|_| Coupling::Independent);
        };
        Ok(Coupling::Rotational(Arc::new(spectrum_at(spectra, alpha)?)))
    }

    /// Runs a job on the curve that holds at `alpha`.
    fn on_curve<T: Send>(
        &self,
        alpha: f64,
        job: impl FnOnce(Curve<'a>) -> Result<T> + Send,
    ) -> Result<T> {
        let coupling = self.coupling(alpha)?;
        let curve = match &self.matrices {
            Matrices::Independent(curve) => (**curve).clone(),
            Matrices::Rotational(_) => trace(self.model, coupling)?,
        };
        curve.scalar.clone().run(|| job(curve))
    }

    /// The phase transitions.
    pub fn thresholds(&self) -> Result<Thresholds> {
        if let Matrices::Independent(_) = self.matrices {
            return self.on_curve(1.0, |mut curve| Thresholds::by(true, |read| read(&mut curve)));
        }
        let (mut independent, mut last) = (trace(self.model, Coupling::Independent)?, None);
        Thresholds::by(independent.scalar.critical_alpha.is_some(), |read| {
            let guesses = [last, independent.scalar.clone().run(|| read(&mut independent))?];
            last = self_consistent::fixed_point(&guesses, |alpha| {
                self.on_curve(alpha, |mut curve| read(&mut curve))
            })?;
            Ok(last)
        })
    }

    /// The errors, the information and the phase with `alpha` observations for each unknown.
    pub fn at(&self, alpha: f64) -> Result<Asymptotics> {
        self.on_curve(alpha, |mut curve| {
            let solutions = curve.solve(alpha)?;
            let (reached, best) = reached_and_best(&solutions, alpha)?;
            let algorithm = curve.errors(&reached.0)?;
            let is_optimal = reached.1 == best.1;
            // Exact observations that outnumber the rank lie on a subspace, where their density is infinite.
            let exact = alpha * curve.scalar.output.exact_share()?;
            let is_singular = curve
                .scalar
                .coupling
                .spectrum()
                .is_some_and(|spectrum| spectrum.rank() < exact.min(1.0) * (1.0 - 1e-9));
            let reported = |point: FixedPoint| {
                if is_singular {
                    FixedPoint { free_entropy: f64::INFINITY, ..point }
                } else {
                    point
                }
            };
            Ok(Asymptotics {
                algorithm,
                optimum: if is_optimal { algorithm } else { curve.errors(&best.0)? },
                matrix_mmse: best.1.mse * (curve.scalar.power() + best.1.overlap),
                free_entropy: reported(best.1).free_entropy,
                mutual_information: curve.mutual_information(&best.0, alpha)?,
                phase: match best.1.precision {
                    _ if !is_optimal => Phase::Hard,
                    0.0 => Phase::NonInformative,
                    f64::INFINITY => Phase::ExactRecovery,
                    _ => Phase::Easy,
                },
                fixed_points: solutions.iter().map(|solution| reported(solution.1)).collect(),
            })
        })
    }

    /// The error that message passing reaches. This is quicker than [`at`](Self::at).
    pub fn algorithm_mse(&self, alpha: f64) -> Result<f64> {
        self.on_curve(alpha, |mut curve| Ok(reached_and_best(&curve.solve(alpha)?, alpha)?.0.1.mse))
    }

    /// The error of message passing after each iteration.
    pub fn evolution(&self, alpha: f64) -> Result<StateEvolution<'a>> {
        Ok(StateEvolution::new(Scalar::new(self.model, self.coupling(alpha)?)?, alpha))
    }

    /// The replica potential, for an overlap `q` from zero to the prior's power and a precision `r`.
    ///
    /// For independent entries it is `psi(r) + alpha Psi(q) - r q / 2`, and the free entropy is its
    /// `sup_q inf_r`. A spectrum adds a term, which makes it equation 2.52 of the thesis.
    pub fn potential(&self, alpha: f64, overlap: f64, precision: f64) -> Result<f64> {
        let scalar = Scalar::new(self.model, self.coupling(alpha)?)?;
        require(
            "the overlap",
            overlap,
            (0.0..=scalar.power()).contains(&overlap),
            "from zero to the prior's power",
        )?;
        let look = Look {
            overlap,
            mmse: scalar.power() - overlap,
            ..scalar.input.look(non_negative("the precision", precision)?)?
        };
        let link = scalar.coupling.link(precision, look)?;
        let gain = scalar.output.gain(link.overlap, link.variance)?;
        Ok(Point { precision, look, link, gain, ln_alpha: alpha.ln() }.free_entropy(alpha))
    }
}

fn trace(model: Model<'_>, coupling: Coupling) -> Result<Curve<'_>> {
    let scalar = Scalar::new(model, coupling)?;
    scalar.run(|| Curve::trace(scalar.clone()))
}

impl Curve<'_> {
    fn solve(&mut self, alpha: f64) -> Result<Vec<Solved>> {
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
        let (output, Look { mmse, overlap, .. }) = (&self.scalar.output, point.look);
        // A new row is independent of the others, and as long.
        let gain = self.scalar.coupling.row_power();
        Errors::new(
            mmse,
            mmse.sqrt().atan2(overlap.sqrt()),
            output,
            output,
            Alignment::matched(gain * overlap, gain * mmse),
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
        formatter.debug_struct("Bayes").field("model", &self.model).finish_non_exhaustive()
    }
}
