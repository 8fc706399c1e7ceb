//! What the theory expects of an experiment.

use super::{Experiment, Student};
use crate::solver::Method;
use crate::theory::{Bayes, Errors, Mismatched, SpatialCoupling};
use crate::{Error, Result};

/// The limits of what each [`Trial`](super::Trial) measures.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The mean squared error.
    pub mse: f64,
    /// The angle to the signal, in radians.
    pub angle: f64,
    /// The share of a minimiser's coefficients that are not zero.
    pub sparsity: Option<f64>,
    /// A minimiser's mean loss over the observations.
    pub training_loss: Option<f64>,
    /// A minimiser's [de Almeida-Thouless parameter](crate::theory::PenalisedPoint::stability).
    pub stability: Option<f64>,
    /// Whether a minimiser's replica-symmetric solution is stable, as the other fields assume.
    pub is_stable: Option<bool>,
}

impl Experiment<'_> {
    /// What theory predicts for the solver.
    pub fn predicted(&self) -> Result<Prediction> {
        let (teacher, ensemble, alpha) =
            (self.teacher.as_dyn(), &*self.ensemble, self.shape.alpha());
        let plain = |mse, angle| Prediction {
            mse,
            angle,
            sparsity: None,
            training_loss: None,
            stability: None,
            is_stable: None,
        };
        if let Some(chain) = self.chain()? {
            return chain.at(alpha).map(|errors| plain(errors.mse, errors.angle));
        }
        Ok(match &self.student {
            Student::Matched => {
                let mse = Bayes::for_ensemble(teacher, ensemble)?.algorithm_mse(alpha)?;
                // A posterior mean is orthogonal to its error.
                plain(mse, (mse / teacher.prior.moments().power()).min(1.0).sqrt().asin())
            }
            Student::Mismatched(student) => {
                let Errors { mse, angle, .. } =
                    Mismatched::for_ensemble(teacher, student.as_dyn(), ensemble)?
                        .at(alpha)?
                        .errors;
                plain(mse, angle)
            }
            Student::Minimiser(student) => {
                let point = student.theory(teacher, |alpha| ensemble.spectrum(alpha))?.at(alpha)?;
                Prediction {
                    sparsity: Some(point.sparsity),
                    training_loss: Some(point.training_loss),
                    stability: Some(point.stability),
                    is_stable: Some(point.is_stable()),
                    ..plain(point.errors.mse, point.errors.angle)
                }
            }
        })
    }

    /// The theory of a coupled ensemble, which covers GAMP under the teacher's model.
    fn chain(&self) -> Result<Option<SpatialCoupling<'_>>> {
        let is_covered =
            matches!(self.student, Student::Matched) && self.solver.method != Method::Vamp;
        let coupled = self.ensemble.coupling().filter(|_| is_covered);
        coupled.map(|coupled| SpatialCoupling::new(self.teacher.as_dyn(), coupled)).transpose()
    }

    /// The error that theory predicts for the solver.
    pub fn predicted_mse(&self) -> Result<f64> {
        Ok(self.predicted()?.mse)
    }

    /// The error that theory predicts after each of the first `iterations`. A minimiser has none.
    pub fn predicted_trace(&self, iterations: usize) -> Result<Vec<f64>> {
        let (teacher, ensemble, alpha) =
            (self.teacher.as_dyn(), &*self.ensemble, self.shape.alpha());
        if let Some(chain) = self.chain()? {
            return chain.evolution(alpha)?.take(iterations).collect();
        }
        match &self.student {
            // On independent entries, VAMP takes other steps to the same end.
            Student::Matched if self.solver.method == Method::Vamp => {
                Bayes::rotational(teacher, |alpha| ensemble.spectrum(alpha))
                    .evolution(alpha)?
                    .take(iterations)
                    .collect()
            }
            Student::Matched => {
                Bayes::for_ensemble(teacher, ensemble)?.evolution(alpha)?.take(iterations).collect()
            }
            Student::Mismatched(student) => {
                Mismatched::for_ensemble(teacher, student.as_dyn(), ensemble)?
                    .evolution(alpha)?
                    .take(iterations)
                    .collect()
            }
            Student::Minimiser(_) => Err(Error::NoTheory {
                reason: "it describes the minimiser, and not the solver's steps towards it",
            }),
        }
    }
}
