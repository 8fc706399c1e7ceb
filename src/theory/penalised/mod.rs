//! The theory of penalised estimation (chapters 3 and 4 of the thesis).

mod columns;
mod law;
mod linear;
mod point;
mod prediction;
mod rows;
mod side;
mod stability;
mod strength;
mod system;

use std::fmt;
use std::sync::Arc;

pub use point::PenalisedPoint;

use self::columns::Columns;
use self::law::Law;
use self::point::Geometry;
use self::rows::Rows;
use self::side::Side;
use self::stability::{is_stable, stability};
use self::system::{NO_FIXED_POINT, System};
use super::input::Input;
use super::output::Output;
use super::spectra::{Spectra, check_scope};
use super::{Signs, donoho_tanner};
use crate::channel::Channel;
use crate::ensemble::{Ensemble, Spectrum};
use crate::error::non_negative;
use crate::loss::Loss;
use crate::model::SharedModel;
use crate::numeric::convex::WHOLE_LINE;
use crate::penalty::Penalty;
use crate::prior::Prior;
use crate::{Error, Model, Result};

/// The theory of the estimate that minimises `sum loss(y, A x) + strength * sum penalty(x)`, on
/// data from a `teacher`.
///
/// It finds the fixed point of VAMP's state evolution, equation 4.27 of the thesis. A problem with
/// no minimiser, or with many, gives [`Error::NoUniqueMinimiser`].
///
/// If a cost is not convex, the answer holds only where it [is stable](PenalisedPoint::is_stable),
/// and a search that finds no fixed point gives [`Error::NoTheory`].
///
/// It keeps its parts, so it is `'static` unless they are references.
///
/// ```
/// use onsager::theory::Penalised;
/// use onsager::{Model, channel, loss, penalty::ElasticNet, prior};
///
/// let (noise, ridge) = (channel::Gaussian::new(0.25)?, ElasticNet::ridge(1.0)?);
/// let teacher = Model::new(&prior::Gaussian::STANDARD, &noise);
/// let theory = Penalised::new(teacher, &loss::Square, &ridge)?;
///
/// // The best ridge is the Bayesian one, and least squares has the error `noise / (alpha - 1)`.
/// assert!((theory.optimal_strength(2.0)? - 0.25).abs() < 1e-5);
/// assert!((theory.with_strength(0.0).at(2.0)?.errors.mse - 0.25).abs() < 1e-9);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone)]
pub struct Penalised<'a> {
    teacher: SharedModel<'a>,
    loss: Arc<dyn Loss + 'a>,
    columns: Columns<'a>,
    spectra: Spectra<'a>,
}

impl<'a> Penalised<'a> {
    /// The theory for matrices of independent entries with variance 1/N.
    pub fn new(
        teacher: Model<impl Prior + 'a, impl Channel + 'a>,
        loss: impl Loss + 'a,
        penalty: impl Penalty + 'a,
    ) -> Result<Self> {
        Self::rotational(teacher, loss, penalty, Spectrum::marchenko_pastur)
    }

    /// The theory for rotationally invariant matrices. `spectrum` gives theirs at a ratio `alpha`.
    pub fn rotational(
        teacher: Model<impl Prior + 'a, impl Channel + 'a>,
        loss: impl Loss + 'a,
        penalty: impl Penalty + 'a,
        spectrum: impl Fn(f64) -> Result<Spectrum> + Send + Sync + 'a,
    ) -> Result<Self> {
        Self::of_shared(teacher.shared(), Arc::new(loss), Arc::new(penalty), Spectra::new(spectrum))
    }

    pub(crate) fn of_shared(
        teacher: SharedModel<'a>,
        loss: Arc<dyn Loss + 'a>,
        penalty: Arc<dyn Penalty + 'a>,
        spectra: Spectra<'a>,
    ) -> Result<Self> {
        let columns = Columns::new(Input::new(teacher.prior.clone())?, penalty);
        Ok(Self { teacher, loss, columns, spectra })
    }

    /// Whichever of the two theories suits an ensemble.
    pub fn for_ensemble(
        teacher: Model<impl Prior + 'a, impl Channel + 'a>,
        loss: impl Loss + 'a,
        penalty: impl Penalty + 'a,
        ensemble: impl Ensemble + 'a,
    ) -> Result<Self> {
        if ensemble.has_independent_entries() {
            Self::new(teacher, loss, penalty)
        } else {
            Self::rotational(teacher, loss, penalty, move |alpha| ensemble.spectrum(alpha))
        }
    }

    /// Multiplies the penalty by `strength` in place of 1, or [widens](Penalty::widens) it. Zero
    /// leaves only its bounds.
    #[must_use]
    pub fn with_strength(mut self, strength: f64) -> Self {
        self.columns.strength = strength;
        self
    }

    /// The estimate with `alpha` observations for each unknown.
    pub fn at(&self, alpha: f64) -> Result<PenalisedPoint> {
        PenalisedPoint::new(&self.system(alpha)?.solve(&mut None)?)
    }

    /// The estimate at each ratio. This is quicker than [`at`](Self::at) if neighbours are close.
    pub fn curve(&self, alphas: &[f64]) -> Result<Vec<PenalisedPoint>> {
        let mut solved: Vec<(f64, [Law; 2])> = Vec::new();
        let point = |&alpha: &f64| {
            let mut nearby = match *solved {
                [.., (before, earlier), (last, laws)] => {
                    let share = (alpha / last).ln() / (last / before).ln();
                    Some([0, 1].map(|side| laws[side].extrapolated(earlier[side], share)))
                }
                _ => solved.first().map(|first| first.1),
            };
            let point = PenalisedPoint::new(&self.system(alpha)?.solve(&mut nearby)?);
            solved.extend(nearby.map(|laws| (alpha, laws)));
            point
        };
        alphas.iter().map(point).collect()
    }

    /// The mean squared error after each iteration of (4.27), without end. It starts from an
    /// estimate of zero and is not damped, so it need not settle.
    pub fn evolution(&self, alpha: f64) -> Result<impl Iterator<Item = Result<f64>> + use<'a>> {
        Ok(self.system(alpha)?.evolution())
    }

    /// The [`strength`](Self::with_strength) of least mean squared error or, if the teacher gives
    /// labels, of least angle. If the error falls for ever towards a strength of zero or infinity,
    /// this is one at which it has all but stopped. Only stable points count.
    pub fn optimal_strength(&self, alpha: f64) -> Result<f64> {
        let System { columns, rows, spectrum, .. } = self.system(alpha)?;
        let natural = spectrum.mean().sqrt() * rows.stiffness / columns.stiffness();
        if !natural.is_normal() {
            // A penalty that is flat, or a loss that is a constraint, leaves nothing to choose.
            return Ok(1.0);
        }
        let has_labels = rows.teacher.marginal().labels().is_some();
        let error = |geometry: Geometry| if has_labels { geometry.angle() } else { geometry.mse };
        let mut nearby = None;
        strength::least(natural, error(Geometry::zero(columns.power())), |strength| {
            let columns = Columns { strength, ..columns.clone() };
            let system = System::new(columns, rows.clone(), spectrum.clone());
            if system.is_convex() {
                return Ok(error(Geometry::of(&system.solve(&mut nearby)?)?));
            }
            // There may be several fixed points, so each search starts where that of `at` does.
            match system.solve(&mut None) {
                Ok(state) if is_stable(stability(&state)?) => Ok(error(Geometry::of(&state)?)),
                Err(failure) if failure != NO_FIXED_POINT => Err(failure),
                _ => Ok(f64::INFINITY),
            }
        })
    }

    /// The ratio above which basis pursuit recovers the signal, which is on the
    /// [Donoho-Tanner line](donoho_tanner), or `None` if it never does.
    ///
    /// The teacher must be linear and noiseless, the loss exact, and the penalty a multiple of
    /// `|x|`, perhaps bounded at zero.
    pub fn recovery_threshold(&self) -> Result<Option<f64>> {
        let Columns { teacher, penalty, .. } = &self.columns;
        let refuse = |reason| Err(Error::NoTheory { reason });
        if self.loss.domain(1.0) != (1.0, 1.0) {
            return refuse("of the losses, only the exact one has a threshold");
        } else if self.teacher.channel.gaussian_noise() != Some(0.0) {
            return refuse("exact recovery needs a Gaussian channel with no noise");
        }
        let (lower, upper) = penalty.domain();
        let signs = match (lower, upper) {
            WHOLE_LINE => Signs::Unknown,
            (0.0, f64::INFINITY) | (f64::NEG_INFINITY, 0.0) => Signs::Known,
            _ => return refuse("the Donoho-Tanner line allows a bound only at zero"),
        };
        if !self.columns.is_lasso() {
            return refuse("the Donoho-Tanner line is that of the l1 penalty");
        }
        let alpha = donoho_tanner(1.0 - teacher.support.mass_at_zero(), signs)?;
        if self.spectra.at(alpha)?.rank() < alpha {
            return refuse("the Donoho-Tanner line needs matrices of full rank");
        }
        let is_allowed = teacher.support.landmarks().iter().all(|x| (lower..=upper).contains(x));
        Ok(is_allowed.then_some(alpha))
    }

    fn system(&self, alpha: f64) -> Result<System<'a>> {
        non_negative("the penalty's strength", self.columns.strength)?;
        let spectrum = self.spectra.at(alpha)?;
        let power = self.columns.power() * spectrum.mean() / spectrum.alpha();
        let rows = Rows::new(Output::new(&self.teacher, power), self.loss.clone())?;
        let is_linear = self.teacher.channel.gaussian_noise().is_some() && rows.linear.is_some();
        check_scope(&spectrum, self.columns.teacher.moments, is_linear)?;
        Ok(System::new(self.columns.clone(), rows, spectrum))
    }
}

impl fmt::Debug for Penalised<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Penalised")
            .field("teacher", &self.teacher)
            .field("strength", &self.columns.strength)
            .finish_non_exhaustive()
    }
}
