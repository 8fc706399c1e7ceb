//! The Bayes-optimal theory of one model.

use std::sync::Arc;

use super::coupling::Coupling;
use super::curve::Curve;
use super::input::Look;
use super::scalar::{Point, Scalar};
use super::{Asymptotics, Spectra, StateEvolution, Thresholds, check_alpha, self_consistent};
use crate::channel::Channel;
use crate::debug::debug_fields;
use crate::ensemble::{Ensemble, Spectrum};
use crate::error::{non_negative, require};
use crate::model::SharedModel;
use crate::prior::Prior;
use crate::{Model, Result};

/// The replica theory of a student who knows the teacher's model.
///
/// For independent entries, making one traces the model's whole curve of fixed points, which then
/// serves every `alpha`. A spectrum needs a curve for each.
///
/// It keeps its model, so it is `'static` if the model owns its parts.
#[derive(Clone)]
pub struct Bayes<'a> {
    model: SharedModel<'a>,
    matrices: Matrices<'a>,
}

#[derive(Clone)]
enum Matrices<'a> {
    Independent(Box<Curve<'a>>),
    Rotational(Spectra<'a>),
}

impl<'a> Bayes<'a> {
    /// The theory for matrices of independent entries with variance 1/N, where the algorithm is GAMP.
    pub fn new(model: Model<impl Prior + 'a, impl Channel + 'a>) -> Result<Self> {
        let model = model.shared();
        let curve = trace(&model, Coupling::Independent)?;
        Ok(Self { model, matrices: Matrices::Independent(Box::new(curve)) })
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
        model: Model<impl Prior + 'a, impl Channel + 'a>,
        spectrum: impl Fn(f64) -> Result<Spectrum> + Send + Sync + 'a,
    ) -> Self {
        Self { model: model.shared(), matrices: Matrices::Rotational(Spectra::new(spectrum)) }
    }

    /// Whichever of the two theories suits an ensemble.
    pub fn for_ensemble(
        model: Model<impl Prior + 'a, impl Channel + 'a>,
        ensemble: impl Ensemble + 'a,
    ) -> Result<Self> {
        if ensemble.has_independent_entries() {
            Self::new(model)
        } else {
            Ok(Self::rotational(model, move |alpha| ensemble.spectrum(alpha)))
        }
    }

    fn coupling(&self, alpha: f64) -> Result<Coupling> {
        let Matrices::Rotational(spectra) = &self.matrices else {
            return check_alpha(alpha).map(|_| Coupling::Independent);
        };
        Ok(Coupling::Rotational(Arc::new(spectra.at(alpha)?)))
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
            Matrices::Rotational(_) => trace(&self.model, coupling)?,
        };
        curve.scalar.clone().run(|| job(curve))
    }

    /// The phase transitions.
    pub fn thresholds(&self) -> Result<Thresholds> {
        if let Matrices::Independent(_) = self.matrices {
            return self.on_curve(1.0, |mut curve| Thresholds::by(true, |read| read(&mut curve)));
        }
        let (mut independent, mut last) = (trace(&self.model, Coupling::Independent)?, None);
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
        self.on_curve(alpha, |mut curve| curve.asymptotics(alpha))
    }

    /// The error that message passing reaches. This is quicker than [`at`](Self::at).
    pub fn algorithm_mse(&self, alpha: f64) -> Result<f64> {
        self.on_curve(alpha, |mut curve| curve.algorithm_mse(alpha))
    }

    /// The error of message passing after each iteration.
    pub fn evolution(&self, alpha: f64) -> Result<StateEvolution<'a>> {
        Ok(StateEvolution::new(Scalar::new(&self.model, self.coupling(alpha)?)?, alpha))
    }

    /// The replica potential, for an overlap `q` from zero to the prior's power and a precision `r`.
    ///
    /// For independent entries it is `psi(r) + alpha Psi(q) - r q / 2`, and the free entropy is its
    /// `sup_q inf_r`. A spectrum adds a term, which makes it equation 2.52 of the thesis.
    pub fn potential(&self, alpha: f64, overlap: f64, precision: f64) -> Result<f64> {
        let scalar = Scalar::new(&self.model, self.coupling(alpha)?)?;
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

fn trace<'a>(model: &SharedModel<'a>, coupling: Coupling) -> Result<Curve<'a>> {
    let scalar = Scalar::new(model, coupling)?;
    scalar.run(|| Curve::trace(scalar.clone()))
}

debug_fields!(Bayes<'_> { model });
