//! Averages of the penalty's proximal step.

use std::sync::Arc;

use super::law::Law;
use super::side::{Draw, Side, corner_images};
use crate::penalty::Penalty;
use crate::theory::input::Input;
use crate::{Moments, Result};

#[derive(Clone)]
pub(super) struct Columns<'a> {
    pub teacher: Input<'a>,
    pub penalty: Arc<dyn Penalty + 'a>,
    pub strength: f64,
}

impl Columns<'_> {
    /// The penalty's typical slope at strength 1, over the size of a coefficient.
    pub fn stiffness(&self) -> f64 {
        let (size, (lower, upper)) = (self.power().sqrt(), self.penalty.domain());
        let slope = |x: f64| self.penalty.derivatives(x.clamp(lower, upper)).slope.abs();
        slope(0.9 * size).max(slope(-0.9 * size)) / size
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
        Ok(self.strength * self.average(law, [0.0], |draw| [self.penalty.value(draw.point)])?[0])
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
        // A strength of zero still leaves the penalty's domain.
        let (penalty, step) = (&*self.penalty, law.step * self.strength.max(1e-150));
        // The centre is `gain` times a plain noisy look at the coefficient.
        let noise = (law.noise / (law.gain * law.gain)).min(1e40);
        let gain = (law.noise / noise).sqrt().copysign(law.gain);
        let edges: Vec<f64> =
            corner_images(step, penalty.domain(), penalty.kinks(), |x| penalty.derivatives(x))
                .iter()
                .map(|image| image / gain)
                .collect();
        self.teacher.average(noise * self.power(), &edges, absolute_error, |seen, posterior| {
            let truth = Moments { mean: posterior.mean, variance: posterior.variance };
            quantities(Draw::new(0.0, penalty.proximal(gain * seen, step), step, truth))
        })
    }
}
