//! A prior and a channel together.

use std::fmt;
use std::sync::Arc;

use crate::channel::Channel;
use crate::prior::Prior;

/// A generalised linear model: `x` comes from the prior, and `y` from `A x` through the channel.
///
/// The same description drives the solvers, the theory and the experiments.
///
/// A model owns whatever it is given: values, boxes, or references, with which it is `Copy`.
///
/// ```
/// use onsager::{Model, channel::Probit, prior::GaussBernoulli, theory::Bayes};
///
/// fn perceptron(density: f64) -> onsager::Result<Model<GaussBernoulli, Probit>> {
///     Ok(Model::new(GaussBernoulli::new(density)?, Probit::SIGN))
/// }
///
/// let model = perceptron(0.2)?;
/// let lent = Bayes::new(model.as_dyn())?.algorithm_mse(1.0)?;
/// let owner: Bayes<'static> = Bayes::new(model)?;
/// assert_eq!(owner.algorithm_mse(1.0)?, lent);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Model<P, C> {
    /// The law of each coefficient.
    pub prior: P,
    /// The law of each observation, given its projection.
    pub channel: C,
}

/// A model that borrows parts of any types. Code that takes one is compiled only once.
///
/// [`Model::as_dyn`] lends one, and `DynModel::new(&prior, &channel)` makes one.
pub type DynModel<'a> = Model<&'a dyn Prior, &'a dyn Channel>;

/// What the theory and the experiments keep: it owns any parts, and is cheap to clone.
pub(crate) type SharedModel<'a> = Model<Arc<dyn Prior + 'a>, Arc<dyn Channel + 'a>>;

impl<P: Prior, C: Channel> Model<P, C> {
    /// The model with this prior and this channel.
    pub fn new(prior: P, channel: C) -> Self {
        Self { prior, channel }
    }

    /// Lends the model, without the types of its parts.
    pub fn as_dyn(&self) -> DynModel<'_> {
        Model { prior: &self.prior, channel: &self.channel }
    }

    pub(crate) fn shared<'a>(self) -> SharedModel<'a>
    where
        P: 'a,
        C: 'a,
    {
        Model { prior: Arc::new(self.prior), channel: Arc::new(self.channel) }
    }

    /// Whether the model cannot tell `x` from `-x`, so that errors are taken up to a global sign.
    ///
    /// ```
    /// use onsager::{Model, channel, prior::Rademacher};
    ///
    /// assert!(Model::new(&Rademacher::FAIR, &channel::Absolute::NOISELESS).is_sign_symmetric());
    /// assert!(!Model::new(&Rademacher::FAIR, &channel::Probit::SIGN).is_sign_symmetric());
    /// ```
    pub fn is_sign_symmetric(&self) -> bool {
        let model = self.as_dyn();
        model.has_even_prior() && model.has_even_channel()
    }
}

impl DynModel<'_> {
    fn has_even_prior(&self) -> bool {
        let scale = self.prior.moments().power().sqrt();
        let probes = self.prior.support().landmarks().with(&PROBES.map(|probe| probe * scale));
        probes.iter().all(|&mean| {
            let [up, down] =
                [mean, -mean].map(|mean| self.prior.posterior(mean, 0.01 * scale * scale));
            are_close(up.ln_evidence, down.ln_evidence)
        })
    }

    /// Whether some of these observations are their projections, with no noise.
    pub(crate) fn has_exact_values(&self, observations: &[f64]) -> bool {
        observations.iter().step_by(observations.len().div_ceil(200)).any(|&y| {
            let doubt = 1e-24 * y * y + 1e-100;
            let score = self.channel.score(y, y, doubt);
            score.curvature * doubt < -0.5 && score.slope.abs() * doubt.sqrt() < 1.0
        })
    }

    /// Whether `z` and `-z` give the same law of `y`.
    pub(crate) fn has_even_channel(&self) -> bool {
        let (scale, mut rng) = (self.prior.moments().power().sqrt(), crate::random::stream(0, 0));
        PROBES.map(|probe| probe * scale).iter().chain(self.channel.kinks()).all(|&z| {
            let y = self.channel.sample(z, &mut rng);
            let [up, down] = [z, -z].map(|mean| self.channel.score(y, mean, 0.1 * scale * scale));
            are_close(up.ln_evidence, down.ln_evidence)
                && (up.slope + down.slope).abs() <= 1e-7 * up.slope.abs() + 1e-14 / scale
        })
    }
}

/// Points at which symmetry is tested, in units of the signal's size.
const PROBES: [f64; 5] = [0.13, -0.47, 0.89, -1.61, 2.93];

fn are_close(left: f64, right: f64) -> bool {
    left == right || (left - right).abs() <= 1e-8 * (1.0 + left.abs().min(right.abs()))
}

impl<P: Prior, C> fmt::Debug for Model<P, C> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Model")
            .field("prior", &self.prior.moments())
            .finish_non_exhaustive()
    }
}
