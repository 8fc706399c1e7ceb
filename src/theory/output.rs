//! Averages over a projection, and the observation that a channel makes of it.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::channel::{Channel, Outputs, Score, average_over_outputs};
use crate::error::require;
use crate::model::SharedModel;
use crate::numeric::normal::{self, REACH};
use crate::numeric::quadrature::{NODES, Tolerance, integrate, integrate_pointwise, tabulate};
use crate::random::stream;
use crate::{Error, Points, Result};

/// Below this share of the power, the variance under a noiseless channel is lost in the rounding
/// of the mean, and the integrals follow their power laws.
const RESOLVED: f64 = 1e-14;

/// A channel, with what the theory needs to integrate over it.
#[derive(Clone)]
pub(crate) struct Output<'a> {
    pub channel: Arc<dyn Channel + 'a>,
    /// The mean square of `z`.
    pub power: f64,
    pub is_even: bool,
    /// Whether some observations pin `z` down, or bound it, exactly.
    pub is_noiseless: bool,
    /// Whether each average over `y` is an integral or a long sum.
    pub is_costly: bool,
    has_huge_counts: bool,
    exact_share: OnceLock<f64>,
}

/// What an observation adds to a Gaussian belief about `z`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gain {
    /// The mean squared slope of the score: the Fisher information about the belief's mean.
    pub fisher: f64,
    /// The mean log-evidence, Barbier's Psi.
    pub ln_evidence: f64,
}

/// Where an average over the belief's mean has sharp features.
pub(crate) struct Features {
    pub edges: Points,
    /// The width of the sharpest.
    pub width: f64,
}

impl Features {
    /// One bump.
    pub fn around(centre: f64, width: f64) -> Self {
        Self { edges: Points::around(centre, width), width }
    }

    /// These features and some more.
    pub fn with(&self, more: &Self) -> Self {
        Self { edges: self.edges.with(&more.edges), width: self.width.min(more.width) }
    }
}

impl<'a> Output<'a> {
    pub fn new(model: &SharedModel<'a>, power: f64) -> Self {
        let channel = &*model.channel;
        let outputs = channel.outputs(0.0, power);
        let mut output = Self {
            channel: model.channel.clone(),
            power,
            is_even: model.as_dyn().has_even_channel(),
            is_noiseless: false,
            is_costly: !channel.is_additive()
                && outputs.labels().is_none_or(|labels| labels.len() > 8),
            has_huge_counts: outputs.are_counts
                && outputs.edges.iter().any(|edge| edge.powi(2).is_infinite()),
            exact_share: OnceLock::new(),
        };
        // With no noise, the curvature grows as one over the variance, however small that is.
        let (variance, mut rng) = (output.least_variance(), stream(0, 0));
        let probes = if channel.is_additive() {
            [0.0; 4]
        } else {
            [-1.3, -0.4, 0.4, 1.3].map(|z| z * power.sqrt())
        };
        output.is_noiseless = probes.iter().chain(channel.kinks()).any(|&z| {
            (0..8).any(|_| {
                channel.score(channel.sample(z, &mut rng), z, variance).curvature.abs() * variance
                    > 1e-3
            })
        });
        output
    }

    /// The law of an observation, when nothing is known of `z`.
    pub fn marginal(&self) -> Outputs {
        self.channel.outputs(0.0, self.power)
    }

    /// Observations from all over the range of `z`, each of which a student's `validate` must accept.
    pub fn examples(&self, validate: impl Fn(f64) -> Result<(), String>) -> Result<Vec<f64>> {
        let (scale, mut rng) = (self.power.sqrt(), stream(0, 0));
        let spread = (-64..=64).map(|step| scale * f64::from(step) / 16.0);
        let example = |z: f64| {
            let value = self.channel.sample(z, &mut rng);
            validate(value).map_err(|requirement| Error::Unexplained { value, requirement })?;
            Ok(value)
        };
        spread.chain(self.channel.kinks().repeat(32)).map(example).collect()
    }

    /// The variance that stands for zero.
    pub fn least_variance(&self) -> f64 {
        self.power * if self.channel.is_additive() { 1e-50 } else { 1e-24 }
    }

    /// The least variance at which the integrals can be done.
    pub fn resolved_variance(&self) -> f64 {
        if self.is_noiseless && !self.channel.is_additive() {
            RESOLVED * self.power
        } else {
            self.least_variance()
        }
    }

    /// The share of the observations that give `z` exactly, or one of a few values that it may be.
    pub fn exact_share(&self) -> Result<f64> {
        if let Some(&share) = self.exact_share.get().or((!self.is_noiseless).then_some(&0.0)) {
            return Ok(share);
        }
        // Bounds add a term in the square root of the variance, which two values eliminate.
        let share = |variance: f64| Ok(variance * self.resolved_gain(self.power, variance)?.fisher);
        let variance = 100.0 * self.resolved_variance();
        let share = ((2.0 * share(variance)? - share(4.0 * variance)?) * 1e8).round() / 1e8;
        Ok(*self.exact_share.get_or_init(|| share.max(0.0)))
    }

    /// The features at the channel's kinks, for a belief of this variance whose mean is `gain`
    /// times the variable of integration.
    pub fn features(&self, variance: f64, gain: f64) -> Result<Features> {
        // Every average starts here.
        let requirement = "small enough that the square of a count does not overflow";
        require("the mean square of z", self.power, !self.has_huge_counts, requirement)?;
        let (mut edges, mut sharpest) = (Vec::new(), f64::INFINITY);
        for &kink in self.channel.kinks() {
            let rough = Tolerance {
                relative: 1e-2,
                absolute: [1e-12 / self.power.powi(2) + 1e-24 / variance.powi(2)],
            };
            let [sharpness] =
                average_over_outputs(&*self.channel, kink, variance, rough, |_, score| {
                    [score.curvature.powi(2) + score.slope.powi(4)]
                })?;
            let width = sharpness.powf(-0.25).max(variance.sqrt());
            // Noise may have tails heavier than a Gaussian's.
            let far = if width * width > 2.0 * variance { 4.0 * REACH } else { REACH };
            edges.extend([-far, -REACH, 0.0, REACH, far].map(|step| (kink + step * width) / gain));
            sharpest = sharpest.min(width / gain.abs());
        }
        let edges: Points = edges.into_iter().filter(|edge| edge.is_finite()).collect();
        Ok(Features { edges: edges.thinned(3.0 * sharpest), width: sharpest })
    }

    /// The average of `quantities(mean)` over a belief's mean, which is `N(0, spread)`.
    ///
    /// With `is_even`, the quantities are the same at opposite means.
    pub fn average<const K: usize>(
        &self,
        spread: f64,
        features: &Features,
        is_even: bool,
        tolerance: Tolerance<K>,
        quantities: impl Fn(f64) -> Result<[f64; K]> + Sync,
    ) -> Result<[f64; K]> {
        if spread == 0.0 {
            return quantities(0.0);
        }
        let deviation = spread.sqrt();
        let copies = if is_even { 2.0 } else { 1.0 };
        let weighted = |mean: f64| {
            let weight = copies * normal::PEAK / deviation * (-0.5 * mean * mean / spread).exp();
            Ok(quantities(mean)?.map(|quantity| weight * quantity))
        };
        let panel = |means: &[f64; NODES]| {
            if !self.is_costly {
                return tabulate(|node| weighted(means[node]));
            }
            let values =
                means.par_iter().map(|&mean| weighted(mean)).collect::<Result<Vec<_>>>()?;
            tabulate(|node| Ok(values[node]))
        };
        let reach = REACH * deviation;
        let edges =
            if features.width < deviation { features.edges.with(&[0.0]) } else { [0.0].into() };
        let edges = edges
            .within(if is_even { 0.0 } else { -reach }, reach)
            .thinned(2.0 * features.width.min(deviation));
        let mut total = integrate(&edges, tolerance, panel)?;

        // Quantities that grow exponentially move the mass outwards.
        for side in [1.0, -1.0].into_iter().take(if is_even { 1 } else { 2 }) {
            for end in [reach, 2.0 * reach, 3.0 * reach] {
                let heights = weighted(side * end)?;
                if (0..K).all(|k| {
                    heights[k].abs() * deviation <= 1e-10 * total[k].abs() + tolerance.absolute[k]
                }) {
                    break;
                }
                let further = Tolerance {
                    absolute: total.map(|total| 1e-10 * total.abs() + 1e-250),
                    ..tolerance
                };
                let more =
                    integrate(&Points::from([side * end, side * (end + reach)]), further, panel)?;
                total.iter_mut().zip(more).for_each(|(total, more)| *total += more);
            }
        }
        Ok(total)
    }

    /// What rounding may do to a mean squared slope. A score that is a difference of terms is only
    /// accurate on the scale of one over the belief's deviation.
    pub fn slope_rounding(&self, variance: f64) -> f64 {
        1e-21
            / if self.channel.is_additive() {
                self.power
            } else {
                variance.max(RESOLVED * self.power)
            }
    }

    /// The tolerance for integrals under a belief of this variance.
    pub fn tolerance<const K: usize>(
        &self,
        variance: f64,
        features: &Features,
        absolute: [f64; K],
    ) -> Tolerance<K> {
        let width = if features.width.is_finite() { features.width } else { variance.sqrt() };
        Tolerance::new(absolute)
            .resolving(if self.channel.is_additive() { 0.0 } else { self.power.sqrt() }, width)
    }

    /// The gain over a belief of this `variance`, which may be zero, whose mean has mean square `overlap`.
    pub fn gain(&self, overlap: f64, variance: f64) -> Result<Gain> {
        let resolved = variance.max(self.resolved_variance());
        let gain = self.resolved_gain(overlap, resolved)?;
        if variance == resolved || !self.is_noiseless {
            return Ok(gain);
        }
        let (ratio, share) = (resolved / variance, self.exact_share()?);
        Ok(if share > 0.0 {
            Gain {
                fisher: gain.fisher * ratio,
                ln_evidence: gain.ln_evidence + 0.5 * share * ratio.ln(),
            }
        } else {
            let rise = gain.fisher * resolved * (1.0 - ratio.powf(-0.5));
            Gain { fisher: gain.fisher * ratio.sqrt(), ln_evidence: gain.ln_evidence + rise }
        })
    }

    fn resolved_gain(&self, overlap: f64, variance: f64) -> Result<Gain> {
        let features = self.features(variance, 1.0)?;
        let tolerance = self.tolerance(variance, &features, [self.slope_rounding(variance), 1e-13]);
        let spread = if self.channel.is_additive() { 0.0 } else { overlap };
        let [fisher, ln_evidence] =
            self.average(spread, &features, self.is_even, tolerance, |mean| {
                if let Some(count) = self.channel.outputs(mean, variance).sharp_count() {
                    // For a Gaussian law, the log-evidence averages a half below its peak.
                    let Score { ln_evidence, slope, curvature } =
                        self.channel.score(count, mean, variance);
                    return Ok([-curvature, ln_evidence - 0.5 * slope * slope / curvature - 0.5]);
                }
                // A mean of little weight needs little accuracy.
                let slack =
                    if spread > 0.0 { (0.25 * mean * mean / spread).exp().min(1e5) } else { 1.0 };
                let tolerance = Tolerance { relative: slack * tolerance.relative, ..tolerance };
                average_over_outputs(&*self.channel, mean, variance, tolerance, |_, score| {
                    [score.slope * score.slope, score.ln_evidence]
                })
            })?;
        Ok(Gain { fisher, ln_evidence })
    }

    /// How much higher the mean log-evidence is with `z` known than under a belief of this
    /// variance, as half the integral of the Fisher information. This keeps its digits when tiny.
    pub fn integrated_information(&self, variance: f64) -> Result<f64> {
        let integrand = |deviation: f64| {
            let variance = deviation * deviation;
            Ok([deviation * self.gain((self.power - variance).max(0.0), variance)?.fisher])
        };
        let tolerance = Tolerance {
            relative: 1e-8,
            absolute: [1e-250 + variance * self.slope_rounding(variance)],
        };
        Ok(if variance > 0.0 {
            integrate_pointwise(&[0.0, variance.sqrt()], tolerance, integrand)?[0]
        } else {
            0.0
        })
    }

    /// The mean squared curvature of the score under a belief with no mean, if its slope is zero.
    pub fn symmetric_response(&self) -> Result<Option<f64>> {
        let absolute = [1e-22 / self.power, 1e-22 / (self.power * self.power)];
        let [fisher, response] = average_over_outputs(
            &*self.channel,
            0.0,
            self.power,
            Tolerance::new(absolute),
            |_, score| [score.slope.powi(2), score.curvature.powi(2)],
        )?;
        Ok((fisher <= 1e-20 * response * self.power).then_some(response))
    }
}
