use std::borrow::Cow;

use rayon::prelude::*;

use super::{Denoiser, denoise_by_score};
use crate::error::{each_element, each_non_negative, require, same_length};
use crate::loss::{Floor, Loss, sided_derivatives};
use crate::numeric::convex::{WHOLE_LINE, beside, cost_within, one_sided_slope};
use crate::numeric::vector::sum_over;
use crate::{Batch, Derivatives, Lent, Message, Proximal, Result};

/// Rows that are worth a thread.
const PART: usize = 2048;

/// The proximal step of a loss on each observation.
#[derive(Clone, Debug)]
pub struct LossDenoiser<'a, L> {
    loss: L,
    observations: Cow<'a, [f64]>,
    weights: Option<Cow<'a, [f64]>>,
}

impl<'a, L: Loss> LossDenoiser<'a, L> {
    /// The denoiser for these observations, for each of which the loss must be defined.
    pub fn new(loss: L, observations: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let observations = observations.into();
        each_element("observation", &observations, |y| loss.validate(y))?;
        Ok(Self { loss, observations, weights: None })
    }

    /// Multiplies the loss of each row by its weight. A row of weight zero is left out.
    pub fn with_weights(self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let weights = weights.into();
        same_length("sample weights", weights.len(), self.count(), "observations")?;
        each_non_negative("sample weight", &weights)?;
        let total: f64 = weights.iter().sum();
        require("the sum of the sample weights", total, total > 0.0, "positive")?;
        Ok(Self { weights: Some(weights), ..self })
    }

    pub(crate) fn as_dyn(&self) -> LossDenoiser<'_, &dyn Loss> {
        let (observations, weights) = (self.observations().into(), self.weights().map(Cow::from));
        LossDenoiser { loss: &self.loss, observations, weights }
    }

    /// The same rows, under a loss that is defined for them too.
    pub(crate) fn with_loss<M>(self, loss: M) -> LossDenoiser<'a, M> {
        LossDenoiser { loss, observations: self.observations, weights: self.weights }
    }

    pub(crate) fn into_dyn(self) -> LossDenoiser<'a, &'a dyn Loss>
    where
        L: Lent<'a, dyn Loss + 'a>,
    {
        let Self { loss, observations, weights } = self;
        LossDenoiser { loss: loss.into_dyn(), observations, weights }
    }
}

/// The weighted loss of each row, as the convex solvers and the error bars read it.
impl<L: Loss> LossDenoiser<'_, L> {
    pub(crate) fn loss(&self) -> &L {
        &self.loss
    }

    pub(crate) fn count(&self) -> usize {
        self.observations.len()
    }

    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights().map_or(1.0, |weights| weights[row])
    }

    pub(crate) fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// Every row's weight, whether or not any were given.
    pub(crate) fn all_weights(&self) -> Vec<f64> {
        (0..self.count()).map(|row| self.weight(row)).collect()
    }

    pub(crate) fn observations(&self) -> &[f64] {
        &self.observations
    }

    /// Whether the loss is for labels of -1 and +1.
    pub(crate) fn is_for_labels(&self) -> bool {
        self.loss.is_for_labels()
    }

    pub(crate) fn is_square(&self) -> bool {
        self.loss.is_square()
    }

    pub(crate) fn is_smooth(&self, row: usize) -> bool {
        let (loss, y) = (&self.loss, self.observations[row]);
        loss.domain(y) == WHOLE_LINE && loss.kinks(y).is_empty()
    }

    pub(crate) fn floor(&self, row: usize) -> Floor {
        let Floor { point, value } = self.loss.floor(self.observations[row]);
        Floor { point, value: self.weight(row) * value }
    }

    /// The least value of each row's weighted loss.
    pub(crate) fn floors(&self) -> Vec<f64> {
        (0..self.count()).map(|row| self.floor(row).value).collect()
    }

    pub(crate) fn nearest_allowed(&self, row: usize, z: f64) -> f64 {
        let (lower, upper) = self.loss.domain(self.observations[row]);
        z.clamp(lower, upper)
    }

    /// The weighted loss of a row, which is infinite outside its domain.
    pub(crate) fn value(&self, row: usize, z: f64) -> f64 {
        let (y, weight) = (self.observations[row], self.weight(row));
        if weight == 0.0 {
            0.0
        } else {
            weight * cost_within(self.loss.domain(y), z, |z| self.loss.value(y, z))
        }
    }

    /// The weighted loss of all the rows, each at the allowed point nearest to `z(row)`.
    pub(crate) fn total(&self, z: impl Fn(usize) -> f64) -> f64 {
        sum_over(self.count(), |row| match self.weight(row) {
            0.0 => 0.0,
            weight => {
                weight * self.loss.value(self.observations[row], self.nearest_allowed(row, z(row)))
            }
        })
    }

    /// The same at some `projections`, which must all be allowed.
    pub(crate) fn total_inside(&self, projections: &[f64]) -> f64 {
        let part = |(part, z): (usize, &[f64])| {
            let (first, values) = (part * PART, &mut [0.0; PART][..z.len()]);
            self.loss.value_of_each(&self.observations[first..][..z.len()], z, values);
            let term = |(row, value): (usize, &f64)| match self.weight(row) {
                0.0 => 0.0,
                weight => weight * value,
            };
            (first..).zip(&*values).map(term).sum()
        };
        projections.par_chunks(PART).enumerate().map(part).collect::<Vec<f64>>().iter().sum()
    }

    fn derivatives(&self, row: usize, z: f64) -> Derivatives {
        let y = self.observations[row];
        sided_derivatives(&self.loss, y, &self.loss.kinks(y), z)
    }

    /// The slope and the curvature of every row's weighted loss, which must be differentiable.
    pub(crate) fn derivatives_of_all(&self, projections: &[f64]) -> [Vec<f64>; 2] {
        let [mut slopes, mut curvatures] = [(); 2].map(|()| vec![0.0; self.count()]);
        let parts = slopes.par_chunks_mut(PART).zip(curvatures.par_chunks_mut(PART));
        parts.enumerate().for_each(|(part, (slopes, curvatures))| {
            let span = part * PART..part * PART + slopes.len();
            let (y, z) = (&self.observations[span.clone()], &projections[span.clone()]);
            self.loss.derivatives_of_each(y, z, Batch::new(slopes, curvatures));
            for values in [slopes, curvatures].into_iter().filter(|_| self.weights.is_some()) {
                let weighted = values.iter_mut().zip(span.clone().map(|row| self.weight(row)));
                // A row that is left out may overflow.
                weighted.for_each(|(value, weight)| {
                    *value = if weight > 0.0 { weight * *value } else { 0.0 }
                });
            }
        });
        [slopes, curvatures]
    }

    /// The slope of a row's weighted loss, just above `z`.
    pub(crate) fn slope(&self, row: usize, z: f64) -> f64 {
        let (loss, y) = (&self.loss, self.observations[row]);
        self.weight(row) * one_sided_slope(loss.domain(y), z, 1.0, |z| self.derivatives(row, z))
    }

    /// Its curvature there, which is zero outside the domain.
    pub(crate) fn curvature(&self, row: usize, z: f64) -> f64 {
        let z = beside(z, 1.0);
        let is_inside = self.nearest_allowed(row, z) == z;
        if is_inside { self.weight(row) * self.derivatives(row, z).curvature } else { 0.0 }
    }

    /// The distance from `z` to the nearest corner of a row's weighted loss, and the slope's jump there.
    pub(crate) fn nearest_corner(&self, row: usize, z: f64) -> Option<(f64, f64)> {
        let (loss, y) = (&self.loss, self.observations[row]);
        let corner = |&kink: &f64| {
            let [below, above] =
                [-1.0, 1.0].map(|side| self.derivatives(row, beside(kink, side)).slope);
            let jump = self.weight(row) * (above - below).abs();
            (jump > 1e-9 * self.weight(row) * (1.0 + above.abs()))
                .then_some(((z - kink).abs(), jump))
        };
        loss.kinks(y).iter().filter_map(corner).min_by(|one, other| one.0.total_cmp(&other.0))
    }

    /// The proximal step of a row's weighted loss. A step of zero needs a smooth loss.
    #[inline]
    pub(crate) fn proximal(&self, row: usize, centre: f64, step: f64) -> Proximal {
        self.proximal_for(row, self.observations[row], centre, step)
    }

    /// The same, had the row's observation been `y`.
    #[inline]
    pub(crate) fn proximal_for(&self, row: usize, y: f64, centre: f64, step: f64) -> Proximal {
        let weight = self.weight(row);
        if weight == 0.0 {
            Proximal::smooth(centre, step, Derivatives::default())
        } else if step == 0.0 {
            Proximal::smooth(centre, 0.0, self.loss.derivatives(y, centre)).times(weight)
        } else {
            self.loss.proximal(y, centre, step * weight).times(weight)
        }
    }

    /// Writes every row's proximal step, given its centre and its step.
    pub(crate) fn each_proximal(
        &self,
        query: impl Fn(usize) -> (f64, f64) + Sync,
        found: &mut [Proximal],
    ) {
        found.par_chunks_mut(PART).enumerate().for_each(|(part, found)| {
            for (row, found) in (part * PART..).zip(found) {
                let (centre, step) = query(row);
                *found = self.proximal(row, centre, step);
            }
        });
    }
}

impl<L: Loss> Denoiser for LossDenoiser<'_, L> {
    fn denoise(&self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        denoise_by_score(self, first, message, mean, variance);
    }

    fn score(&self, first: usize, message: Message<'_>, slope: &mut [f64], curvature: &mut [f64]) {
        Batch::new(slope, curvature).fill(|index| {
            let found =
                self.proximal(first + index, message.mean[index], message.variance.at(index));
            (0.0, -found.envelope.slope, -found.envelope.curvature)
        });
    }

    fn length(&self) -> Option<usize> {
        Some(self.count())
    }

    fn gaussian(&self) -> Option<(&[f64], f64)> {
        (self.is_square() && self.weights.is_none()).then_some((self.observations(), 1.0))
    }
}
