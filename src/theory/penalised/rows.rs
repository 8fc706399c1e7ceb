//! Averages of the loss's proximal step.

use std::sync::Arc;

use smallvec::SmallVec;

use super::law::{Law, significant};
use super::side::{Draw, Side, corner_images};
use crate::channel::{Outputs, Score};
use crate::loss::{self, Loss, sided_derivatives};
use crate::non_convex::NonConvex;
use crate::numeric::jumps::{Jump, Jumps};
use crate::numeric::normal::{self, REACH};
use crate::numeric::quadrature::Tolerance;
use crate::numeric::roots::find_root;
use crate::theory::effort::Effort;
use crate::theory::output::{Features, Output};
use crate::{Convexity, Moments, Points, Result};

/// A proximal step that has to search for the global minimum costs as much as this many others.
const COST_OF_A_SEARCH: u64 = 20;

#[derive(Clone)]
pub(super) struct Rows<'a> {
    pub teacher: Output<'a>,
    pub loss: Arc<dyn Loss + 'a>,
    /// The loss's typical slope near zero, over the size of a projection.
    pub stiffness: f64,
    /// If the proximal step mixes its centre with `y` in fixed shares, the law of `y`, with the
    /// inverse of the loss's curvature as its step.
    pub linear: Option<Law>,
    /// Whether negating both `y` and `z` changes nothing, which halves each integral.
    pub is_mirrored: bool,
    pub is_convex: bool,
    pub effort: Effort,
}

impl<'a> Rows<'a> {
    pub fn new(teacher: Output<'a>, mut loss: Arc<dyn Loss + 'a>) -> Result<Self> {
        let (examples, size) = (teacher.examples(|y| loss.validate(y))?, teacher.power.sqrt());
        let range = (-REACH * size, REACH * size);
        let is_convex = examples.iter().all(|&y| loss::looks_convex(&*loss, y, range));
        if !is_convex && loss.convexity() != Convexity::NonConvex {
            loss = Arc::new(NonConvex(loss));
        }
        let slope = |&y: &f64| {
            let (lower, upper) = loss.domain(y);
            let z = (1e-3 * size).clamp(lower, upper);
            // A loss that is not convex may be flat there.
            let fall = if is_convex { 0.0 } else { loss.value(y, z) - loss.floor(y).value };
            loss.derivatives(y, z).slope.abs().max(fall / size)
        };
        let stiffness = examples.iter().map(slope).sum::<f64>() / (examples.len() as f64 * size);
        let is_exact = examples.iter().all(|&y| loss.domain(y) == (y, y));
        let is_mirrored = examples.iter().step_by(4).all(|&y| is_mirrored(&teacher, &*loss, y));
        let effort = Effort::new(teacher.marginal().are_counts).times(if is_convex {
            1
        } else {
            COST_OF_A_SEARCH
        });
        let mut rows =
            Self { teacher, loss, stiffness, linear: None, is_mirrored, is_convex, effort };
        if is_exact || rows.loss.is_square() {
            rows.linear = Some(rows.observed(if is_exact { 0.0 } else { 1.0 })?);
        }
        Ok(rows)
    }

    /// The observations themselves, as a message.
    fn observed(&self, step: f64) -> Result<Law> {
        let power = self.power();
        if let Some(variance) = self.teacher.channel.gaussian_noise() {
            return Ok(Law { gain: 1.0, noise: variance / power, step });
        }
        let blind = Law::silent(1.0).blurred();
        // The overlap cancels to nothing under an even channel, so the square chooses the panels.
        let [overlap, square] = self.average(blind, [f64::INFINITY, 0.0], |draw| {
            [draw.y * draw.truth.mean, draw.y * draw.y]
        })?;
        let gain = significant(overlap / power, (square / power).sqrt());
        let [noise] = self.average(blind, [0.0], |Draw { y, truth, .. }| {
            [(y - gain * truth.mean).powi(2) + gain * gain * truth.variance]
        })?;
        Ok(Law { gain, noise: noise / power, step })
    }

    /// The message that goes back for `law`, with a ridge of strength `tether` added to the loss.
    pub fn reply(&self, law: Law, tether: f64) -> Result<Law> {
        if let Some(observed) = self.linear {
            return Ok(observed);
        }
        let law = self.lengthened(law);
        Ok(self.integrate_response(law)?.reply(law, tether))
    }

    /// The reply has a limit as the step shrinks, but rounding would hide a corner's image.
    fn lengthened(&self, law: Law) -> Law {
        let shortest = 1e-8 * (law.noise / law.power()).sqrt() / self.stiffness;
        Law { step: if shortest.is_finite() { law.step.max(shortest) } else { law.step }, ..law }
    }

    /// The factor by which the reply multiplies the variance of a small change in the centres.
    pub fn gain_of_perturbations(&self, law: Law) -> Result<f64> {
        if self.linear.is_some() {
            return Ok(0.0);
        }
        let [mean, square] = self.average(self.lengthened(law), [0.0; 2], |draw| {
            [draw.resistance, draw.resistance * draw.resistance]
        })?;
        Ok((square / mean / mean - 1.0).max(0.0))
    }

    /// The mean loss.
    pub fn cost(&self, law: Law) -> Result<f64> {
        let Some(observed) = self.linear else {
            let rounding = 1e-15 * self.stiffness * self.power();
            return Ok(
                self.average(law, [rounding], |draw| [self.loss.value(draw.y, draw.point)])?[0]
            );
        };
        let apart = (law.gain - observed.gain).powi(2) + law.noise + observed.noise;
        Ok(0.5 * self.power() * apart * (observed.step / (observed.step + law.step)).powi(2))
    }

    fn images(&self, y: f64, step: f64) -> SmallVec<[f64; 8]> {
        let (loss, kinks) = (&*self.loss, self.loss.kinks(y));
        corner_images(step, loss.domain(y), &kinks, |z| sided_derivatives(loss, y, &kinks, z))
    }

    fn jumps(&self, y: f64, step: f64) -> Jumps {
        if self.is_convex {
            return Jumps::new();
        }
        let minimiser = |centre: f64| self.loss.proximal(y, centre, step).point;
        loss::cost(&*self.loss, y, &self.loss.kinks(y)).jumps(step, minimiser)
    }

    fn jump_centres(&self, y: f64, step: f64) -> SmallVec<[f64; 8]> {
        self.jumps(y, step).iter().map(|jump| jump.centre).collect()
    }

    /// Whether the proximal step jumps, for a typical observation.
    fn has_jumps(&self, step: f64) -> bool {
        !self.is_convex && {
            let outputs = self.teacher.marginal();
            let jumps = |&y: &f64| !self.jumps(y, step).is_empty();
            outputs.summed().iter().chain(outputs.edges.iter()).any(jumps)
        }
    }

    /// Given the centre, `z` is `N(gain * centre, variance)`. This gives the gain and the variance.
    fn given_centre(&self, law: Law) -> (f64, f64) {
        let variance = self.teacher.power * law.noise / law.power();
        (law.gain / law.power(), variance.max(self.teacher.least_variance()))
    }
}

/// Adds the observations for which `centre` is one of their `images`.
fn cut(
    mut outputs: Outputs,
    centre: f64,
    images: impl Fn(f64) -> SmallVec<[f64; 8]>,
) -> Result<Outputs> {
    let mut cuts = Points::default();
    for pair in outputs.edges.windows(2) {
        let [lower, upper] = [pair[0], pair[1]].map(&images);
        for (corner, (left, right)) in lower.iter().zip(upper).enumerate() {
            let (left, right) = ((pair[0], left - centre), (pair[1], right - centre));
            if left.1 * right.1 < 0.0 {
                let excess = |y| Ok(images(y).get(corner).unwrap_or(&centre) - centre);
                cuts = cuts.with(&[find_root(left, right, 1e-15 * (right.0 - left.0), excess)?]);
            }
        }
    }
    outputs.edges = outputs.edges.with(&cuts);
    Ok(outputs)
}

/// Whether the channel and the loss treat `-y` at `-z` as they treat `y` at `z`.
fn is_mirrored(teacher: &Output<'_>, loss: &dyn Loss, y: f64) -> bool {
    let (channel, size) = (&*teacher.channel, teacher.power.sqrt());
    let evidence = |y: f64, z: f64| channel.score(y, z, 0.1 * teacher.power).ln_evidence;
    let mut probes = [0.013, -0.47, 0.89, -2.93, 31.0, -1e3, 1e6].map(|z| z * size).into_iter();
    channel.validate(-y).and(loss.validate(-y)).is_ok()
        && evidence(y, 0.7 * size) == evidence(-y, -0.7 * size)
        && evidence(y, -1.9 * size) == evidence(-y, 1.9 * size)
        && probes.all(|z| loss.value(y, z) == loss.value(-y, -z))
}

impl Side for Rows<'_> {
    fn power(&self) -> f64 {
        self.teacher.power
    }

    fn average<const K: usize>(
        &self,
        law: Law,
        absolute_error: [f64; K],
        quantities: impl Fn(Draw) -> [f64; K] + Sync,
    ) -> Result<[f64; K]> {
        let (teacher, step) = (&self.teacher, law.step);
        let ((gain, variance), has_jumps) = (self.given_centre(law), self.has_jumps(step));
        let features = teacher.features(variance, gain)?;
        let tolerance =
            Tolerance::new(absolute_error).resolving(teacher.power.sqrt(), variance.sqrt());
        let atoms = teacher.marginal().summed();
        let edges = atoms.iter().fold(features.edges, |edges, &y| {
            edges.with(&self.images(y, step)).with(&self.jump_centres(y, step))
        });
        // With no width, no edge is dropped.
        let features = Features { edges, width: 0.0 };
        let given_centre = |centre: f64| {
            let mean = gain * centre;
            let mut outputs =
                cut(teacher.channel.outputs(mean, variance), centre, |y| self.images(y, step))?;
            if has_jumps {
                outputs = cut(outputs, centre, |y| self.jump_centres(y, step))?;
            }
            let given_y = |y: f64, Score { slope, curvature, .. }: Score| {
                let truth = Moments {
                    mean: mean + variance * slope,
                    variance: variance * (1.0 + variance * curvature).max(0.0),
                };
                quantities(Draw::new(y, self.loss.proximal(y, centre, step), step, truth))
            };
            self.effort.average_over(&*teacher.channel, outputs, mean, variance, tolerance, given_y)
        };
        let spread = teacher.power * law.power();
        teacher.average(spread, &features, self.is_mirrored, tolerance, given_centre)
    }

    fn jump_sensitivity(&self, law: Law) -> Result<f64> {
        if !self.has_jumps(law.step) {
            return Ok(0.0);
        }
        let (teacher, (gain, variance)) = (&self.teacher, self.given_centre(law));
        let (channel, spread) = (&*teacher.channel, teacher.power * law.power());
        let given_y = |y: f64, marginal: Score| {
            // The centre's density given `y`, by Bayes' rule.
            let weighted = |&Jump { centre, size }: &Jump| {
                let ln_ratio =
                    channel.score(y, gain * centre, variance).ln_evidence - marginal.ln_evidence;
                size * normal::PEAK / spread.sqrt()
                    * (ln_ratio - 0.5 * centre * centre / spread).exp()
            };
            [self.jumps(y, law.step).iter().map(weighted).sum()]
        };
        let (outputs, tolerance) = (teacher.marginal(), Tolerance::new([1e-16]));
        Ok(self.effort.average_over(channel, outputs, 0.0, teacher.power, tolerance, given_y)?[0])
    }
}
