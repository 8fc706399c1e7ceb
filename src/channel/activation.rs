use std::fmt;
use std::sync::Arc;

use rand::Rng;

use super::{Channel, Gaussian, Likelihood, Outputs, Score};
use crate::error::{ensure, positive, require};
use crate::numeric::normal::{self, REACH};
use crate::numeric::pieces::{Form, Piece, cut};
use crate::numeric::quadrature::{Tolerance, integrate_pointwise};
use crate::numeric::roots::{Sample, find_root};
use crate::numeric::{Tilted, Weight};
use crate::{Moments, Points, Result};

type LnLikelihood = Box<dyn Fn(f64, f64) -> f64 + Send + Sync>;

/// The channel `y = function(z) + noise`, which [`activation`] makes.
pub struct Activation {
    function: Arc<dyn Fn(f64) -> f64 + Send + Sync>,
    noise: Gaussian,
    /// None are listed if there are too many.
    pieces: Vec<Piece>,
    kinks: Points,
    /// The integral that a curve under noise needs.
    numerical: Option<Likelihood<LnLikelihood>>,
}

/// The channel `y = function(z) + noise`, with Gaussian noise of this `variance`, which may be zero.
///
/// It finds the function's corners, jumps and extremes. One that is made of straight pieces, as a
/// clipping sensor is, gets a closed form. A curve is inverted if there is no noise, and is
/// otherwise integrated like a [`Likelihood`].
///
/// ```
/// use onsager::channel::{Channel, activation};
///
/// let clipping = activation(|z: f64| z.clamp(-1.0, 1.0), 0.0)?;
/// assert_eq!(clipping.kinks(), [-1.0, 1.0]);
/// assert!((clipping.score(1.0, 1.0, 0.01).ln_evidence.exp() - 0.5).abs() < 1e-12);
/// assert!(activation(f64::tanh, 0.01)?.predict(5.0, 0.1)?.mean < 1.0);
/// # Ok::<(), onsager::Error>(())
/// ```
#[doc(alias = "clipping", alias = "saturation")]
pub fn activation(
    function: impl Fn(f64) -> f64 + Clone + Send + Sync + 'static,
    variance: f64,
) -> Result<Activation> {
    let (noise, pieces) = (Gaussian::new(variance)?, cut(&function, &[]).unwrap_or_default());
    let requirement =
        "positive, unless the function is finite and has at most 512 monotonic pieces";
    require("the noise variance", variance, variance > 0.0 || !pieces.is_empty(), requirement)?;
    let numerical = (variance > 0.0).then(|| likelihood(function.clone(), variance)).transpose()?;
    let function = Arc::new(function);
    Ok(Activation { function, noise, pieces, kinks: Points::default(), numerical }.listed(&[]))
}

fn likelihood(
    function: impl Fn(f64) -> f64 + Clone + Send + Sync + 'static,
    variance: f64,
) -> Result<Likelihood<LnLikelihood>> {
    let (deviation, centre) = (variance.sqrt(), function.clone());
    let (ln_peak, rate) = ((normal::PEAK / deviation).ln(), 0.5 / variance);
    Likelihood::<LnLikelihood>::continuous(
        Box::new(move |y, z| ln_peak - rate * (y - function(z)).powi(2)),
        move |z| (centre(z) - REACH * deviation, centre(z) + REACH * deviation),
    )
}

impl Activation {
    /// Declares corners, jumps or extremes that the search would miss: those of a bump that is
    /// narrower than a hundredth of its distance from zero, or of a function with no end of them.
    #[must_use]
    pub fn with_kinks(mut self, kinks: impl Into<Points>) -> Self {
        let kinks = kinks.into();
        self.pieces = cut(&*self.function, &kinks).unwrap_or(self.pieces);
        self.listed(&kinks)
    }

    /// [`Likelihood::with_resolution`], for a curve under noise.
    pub fn with_resolution(mut self, resolution: f64) -> Result<Self> {
        positive("the resolution", resolution)?;
        self.numerical = self.numerical.map(|law| law.with_resolution(resolution)).transpose()?;
        Ok(self)
    }

    /// Lists the ends of the pieces as kinks, beside the `declared` ones.
    fn listed(mut self, declared: &[f64]) -> Self {
        let found = self.pieces.iter().skip(1).map(|piece| piece.from);
        self.kinks = found.chain(declared.iter().copied()).collect();
        self.numerical = self.numerical.map(|law| law.with_kinks(self.kinks.clone()));
        self
    }

    fn integral(&self) -> Option<&Likelihood<LnLikelihood>> {
        let is_line = |piece: &Piece| matches!(piece.form, Form::Line { .. });
        self.numerical
            .as_ref()
            .filter(|_| self.pieces.is_empty() || !self.pieces.iter().all(is_line))
    }

    /// The evidence that `z` lies on a piece and gave `y`, if it can have.
    fn explain(&self, piece: &Piece, y: f64, mean: f64, variance: f64) -> Option<Tilted<f64>> {
        let noise = self.noise.variance;
        match piece.form {
            Form::Line { slope, intercept } if noise > 0.0 => {
                // Given y, z is Gaussian, and it must then fall on the piece.
                let (residual, spread) =
                    (y - intercept - slope * mean, slope * slope * variance + noise);
                let (centre, kept) = (mean + slope * variance * residual / spread, noise / spread);
                let line = chained(normal::density(residual, spread), slope);
                Some(line.times(chained(piece.chance(centre, kept * variance), kept)))
            }
            Form::Line { slope: 0.0, intercept } => {
                (y == intercept).then(|| piece.chance(mean, variance))
            }
            Form::Line { slope, .. } => {
                let z = self.invert(piece, y)?;
                Some(normal::density(z - mean, variance).scaled(slope.abs().recip()))
            }
            Form::Curve(_) => {
                let z = self.invert(piece, y)?;
                // Where the curve levels off, the rounding of y hides z.
                let (slope, rounding) = (self.slope(piece, z), f64::EPSILON * y.abs() + 1e-150);
                let spread = slope * slope * variance + rounding * rounding;
                Some(chained(normal::density(slope * (z - mean), spread), slope))
            }
        }
    }

    /// The one point, if any, at which a piece has the value `y`.
    fn invert(&self, piece: &Piece, y: f64) -> Option<f64> {
        let samples = match &piece.form {
            Form::Curve(samples) => samples,
            Form::Line { slope, intercept } => {
                return Some((y - intercept) / slope)
                    .filter(|z| z.is_finite() && (piece.from..=piece.to).contains(z));
            }
        };
        let direction = (samples[samples.len() - 1].1 - samples[0].1).signum();
        let after = samples.partition_point(|sample| direction * (sample.1 - y) < 0.0);
        let excess = |(z, value): Sample| (z, value - y);
        let (right, left) = (excess(*samples.get(after)?), samples.get(after.wrapping_sub(1)));
        let Some(&left) = left else { return (right.1 == 0.0).then_some(right.0) };
        find_root(excess(left), right, 0.0, |z| Ok((self.function)(z) - y)).ok()
    }

    /// The derivative, by Richardson's extrapolation from steps over which the function is all but straight.
    fn slope(&self, piece: &Piece, z: f64) -> f64 {
        let chord = |step: f64| {
            let (lower, upper) = ((z - step).max(piece.from), (z + step).min(piece.to));
            ((self.function)(upper) - (self.function)(lower)) / (upper - lower)
        };
        let room = (z - piece.from).min(piece.to - z).max(1e-12 * z.abs() + 1e-100);
        let (mut step, size) =
            ((1e-3 * z.abs().max(1.0)).min(0.25 * room), (self.function)(z).abs());
        loop {
            let (near, far) = (chord(step), chord(2.0 * step));
            let is_bent = (near - far).abs() > 1e-5 * near.abs() + 1e-14 * (size + 1e-100) / step;
            if !is_bent || step < 1e-9 * room.min(1.0) {
                return near + (near - far) / 3.0;
            }
            step /= 8.0;
        }
    }

    /// The values that have mass of their own.
    fn levels(&self) -> impl Iterator<Item = f64> {
        self.pieces.iter().filter_map(Piece::level).filter(|_| self.noise.variance == 0.0)
    }
}

impl Piece {
    fn level(&self) -> Option<f64> {
        if let Form::Line { slope: 0.0, intercept } = self.form { Some(intercept) } else { None }
    }

    /// The chance that `N(mean, variance)` falls on it.
    fn chance(&self, mean: f64, variance: f64) -> Tilted<f64> {
        if self.from.is_infinite() && self.to.is_infinite() {
            return Tilted { weight: Weight::from_ln(0.0), first: 0.0, second: 0.0 };
        }
        normal::interval_score(self.from, self.to, mean, variance.sqrt())
    }
}

/// A score in a variable that moves at this `rate` with the belief's mean.
fn chained(score: Tilted<f64>, rate: f64) -> Tilted<f64> {
    Tilted { first: rate * score.first, second: rate * rate * score.second, ..score }
}

impl fmt::Debug for Activation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Activation");
        fields.field("noise", &self.noise).field("kinks", &self.kinks).finish_non_exhaustive()
    }
}

impl Channel for Activation {
    fn score(&self, y: f64, mean: f64, variance: f64) -> Score {
        if let Some(integral) = self.integral() {
            let peaks: Points =
                self.pieces.iter().filter_map(|piece| self.invert(piece, y)).collect();
            return integral.score_with_peaks(y, mean, variance, &peaks);
        }
        // Beside the mass of a plateau, a density counts for nothing.
        let is_atom = self.levels().any(|level| level == y);
        let pieces = self.pieces.iter().filter(|piece| !is_atom || piece.level().is_some());
        let parts = pieces.filter_map(|piece| self.explain(piece, y, mean, variance));
        let impossible = Score { ln_evidence: f64::NEG_INFINITY, slope: 0.0, curvature: 0.0 };
        parts.reduce(Tilted::mix).map_or(impossible, Score::from)
    }

    fn outputs(&self, mean: f64, variance: f64) -> Outputs {
        if let Some(integral) = self.integral() {
            return integral.outputs(mean, variance);
        }
        let (reach, deviation) = (REACH * variance.sqrt(), self.noise.variance.sqrt());
        let pieces = self.pieces.iter().filter(|piece| deviation > 0.0 || piece.level().is_none());
        let near = pieces.filter(|piece| piece.from <= mean + reach && mean - reach <= piece.to);
        let images = near.flat_map(|piece| {
            [mean - reach, mean, mean + reach].map(|z| match piece.form {
                Form::Line { slope, intercept } => {
                    intercept + slope * z.clamp(piece.from, piece.to)
                }
                Form::Curve(ref samples) => {
                    (self.function)(z.clamp(samples[0].0, samples[samples.len() - 1].0))
                }
            })
        });
        let edges = images.flat_map(|y| [y - REACH * deviation, y, y + REACH * deviation]);
        let density = Outputs::density(edges.collect::<Points>().thinned(3.0 * deviation));
        self.levels().fold(density, Outputs::with_atom)
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        self.noise.sample((self.function)(z), rng)
    }

    fn kinks(&self) -> &[f64] {
        &self.kinks
    }

    fn validate(&self, y: f64) -> Result<(), String> {
        let is_possible =
            self.noise.variance > 0.0 || self.score(y, 0.0, 1.0).ln_evidence.is_finite();
        ensure(is_possible, "a value of the function, since there is no noise")
    }

    fn predict(&self, mean: f64, variance: f64) -> Result<Moments> {
        let (deviation, centre) = (variance.sqrt(), (self.function)(mean));
        let kinks = self.kinks.iter().map(|kink| (kink - mean) / deviation);
        let edges = kinks.chain([0.0]).collect::<Points>().within(-REACH, REACH);
        let rounding = 4.0 * f64::EPSILON * centre.abs();
        let tolerance =
            Tolerance::new([rounding, rounding * rounding]).resolving(mean.abs(), deviation);
        let [first, second] = integrate_pointwise(&edges, tolerance, |step| {
            let shift = (self.function)(mean + deviation * step) - centre;
            let height = normal::PEAK * (-0.5 * step * step).exp();
            Ok([height * shift, height * shift * shift])
        })?;
        let variance = (second - first * first).max(0.0) + self.noise.variance;
        Ok(Moments { mean: centre + first, variance })
    }
}
