//! Averages of the penalty's proximal step.

use std::sync::Arc;

use super::law::Law;
use super::side::{Draw, Side, corner_images};
use crate::non_convex::NonConvex;
use crate::numeric::convex::beside;
use crate::numeric::jumps::Jumps;
use crate::numeric::normal::REACH;
use crate::penalty::{self, Bounded, Penalty, Widened};
use crate::theory::input::Input;
use crate::{Convexity, Moments, Result};

#[derive(Clone)]
pub(super) struct Columns<'a> {
    pub teacher: Input<'a>,
    pub penalty: Arc<dyn Penalty + 'a>,
    pub strength: f64,
    pub looks_convex: bool,
}

impl<'a> Columns<'a> {
    pub fn new(teacher: Input<'a>, penalty: Arc<dyn Penalty + 'a>) -> Self {
        let reach = REACH * teacher.moments.power().sqrt();
        let looks_convex = penalty::looks_convex(&*penalty, (-reach, reach));
        Self { teacher, penalty, strength: 1.0, looks_convex }
    }

    pub fn is_convex(&self) -> bool {
        self.looks_convex || self.strength == 0.0
    }

    /// The penalty at its strength, as a cost and a factor on it.
    fn scaled(&self) -> (Box<dyn Penalty + '_>, f64) {
        let penalty = &*self.penalty;
        if !penalty.widens() || self.strength == 0.0 {
            return (self.declared(penalty), self.strength);
        }
        let widened = |penalty| Widened::new(self.declared(penalty), self.strength);
        match penalty.unbounded() {
            Some(free) => (Box::new(Bounded::within(widened(free), penalty.domain())), 1.0),
            None => (Box::new(widened(penalty)), 1.0),
        }
    }

    /// The penalty, or its part without bounds, with a failed probe taken as a declaration.
    fn declared<'p>(&self, penalty: &'p dyn Penalty) -> Box<dyn Penalty + 'p> {
        if self.looks_convex || penalty.convexity() == Convexity::NonConvex {
            Box::new(penalty)
        } else {
            Box::new(NonConvex(penalty))
        }
    }

    /// The cost whose proximal step answers a message, the step's length, and its jumps.
    fn denoiser(&self, law: Law) -> (Box<dyn Penalty + '_>, f64, Jumps) {
        let (penalty, factor) = self.scaled();
        // A strength of zero still leaves the penalty's domain.
        let step = law.step * factor.max(1e-150);
        let jumps = if self.is_convex() {
            Jumps::new()
        } else {
            penalty::cost(&*penalty).jumps(step, |centre| penalty.proximal(centre, step).point)
        };
        (penalty, step, jumps)
    }

    /// The centre is a gain times a plain noisy look at the coefficient. This gives the gain, and
    /// the variance of that noise.
    fn look(&self, law: Law) -> (f64, f64) {
        let noise = (law.noise / (law.gain * law.gain)).min(1e40);
        ((law.noise / noise).sqrt().copysign(law.gain), noise * self.power())
    }

    /// The penalty's typical slope at strength 1, over the size of a coefficient.
    pub fn stiffness(&self) -> f64 {
        let (penalty, size) = (&self.penalty, self.power().sqrt());
        let (lower, upper) = penalty.domain();
        let slope = |x: f64| penalty.derivatives(x.clamp(lower, upper)).slope.abs();
        let value = |x: f64| penalty.value(x.clamp(lower, upper));
        // A cost that is not convex may be flat at that size.
        let typical = |x: f64| match (self.looks_convex, penalty.widens()) {
            (true, _) => slope(x),
            (false, true) => slope(x).max(slope(beside(0.0, x.signum()))).max(slope(0.1 * x)),
            (false, false) => slope(x).max(((value(x) - value(0.0)) / x).abs()),
        };
        typical(0.9 * size).max(typical(-0.9 * size)) / size
    }

    /// Whether the proximal step can be exactly zero.
    pub fn is_sparse(&self) -> bool {
        let (lower, upper) = self.penalty.domain();
        self.penalty.kinks().iter().chain(&[lower, upper]).any(|&corner| corner == 0.0)
    }

    /// Whether the penalty is a positive multiple of `|x|` on its domain.
    pub fn is_lasso(&self) -> bool {
        let ((lower, upper), rate) =
            (self.penalty.domain(), self.stiffness() * self.power().sqrt());
        let probes = (-9..=9).flat_map(|decade| [-1.0, 1.0].map(|sign| sign * 10f64.powi(decade)));
        let is_straight =
            |x: f64| (self.penalty.derivatives(x).slope / rate - x.signum()).abs() < 1e-12;
        self.strength * rate > 0.0 && probes.filter(|&x| lower < x && x < upper).all(is_straight)
    }

    /// The share of the estimate that is not zero.
    pub fn sparsity(&self, law: Law) -> Result<f64> {
        if !self.is_sparse() {
            return Ok(1.0);
        }
        Ok(self.average(law, [1e-20], |draw| [f64::from(draw.point != 0.0)])?[0].min(1.0))
    }

    /// The mean penalty, with its strength.
    pub fn cost(&self, law: Law) -> Result<f64> {
        let (penalty, factor) = self.scaled();
        Ok(factor * self.average(law, [0.0], |draw| [penalty.value(draw.point)])?[0])
    }
}

impl Side for Columns<'_> {
    fn power(&self) -> f64 {
        self.teacher.moments.power()
    }

    fn average<const K: usize>(
        &self,
        law: Law,
        absolute_error: [f64; K],
        quantities: impl Fn(Draw) -> [f64; K] + Sync,
    ) -> Result<[f64; K]> {
        let ((penalty, step, jumps), (gain, noise)) = (self.denoiser(law), self.look(law));
        let mut images =
            corner_images(step, penalty.domain(), penalty.kinks(), |x| penalty.derivatives(x));
        images.extend(jumps.iter().map(|jump| jump.centre));
        let edges: Vec<f64> = images.iter().map(|image| image / gain).collect();
        self.teacher.average(noise, &edges, absolute_error, |seen, posterior| {
            let truth = Moments { mean: posterior.mean, variance: posterior.variance };
            quantities(Draw::new(0.0, penalty.proximal(gain * seen, step), step, truth))
        })
    }

    fn jump_sensitivity(&self, law: Law) -> Result<f64> {
        let ((.., jumps), (gain, noise)) = (self.denoiser(law), self.look(law));
        let density = |seen: f64| self.teacher.prior.posterior(seen, noise).ln_evidence.exp();
        Ok(jumps.iter().map(|jump| jump.size * density(jump.centre / gain) / gain.abs()).sum())
    }
}
