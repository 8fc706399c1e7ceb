//! Gaussian observations that stand in for the rows, as in expectation propagation.

use super::rows::Scores;
use crate::channel::Channel;
use crate::numeric::mix;
use crate::numeric::vector::{add_scaled, dot, sum_over};
use crate::solver::Beliefs;

/// A row weighs at least this share of the mean, and leaves its cavity at least the second.
const LEAST_WEIGHT: f64 = 1e-6;
const LEAST_REST: f64 = 1e-12;

/// More than the prior can gain by dropping one fitted dimension, as twice a log-probability.
const FIRMNESS: f64 = 40.0;

#[derive(Clone)]
pub(super) struct Sites {
    pub targets: Vec<f64>,
    pub precisions: Vec<f64>,
}

impl Sites {
    /// Those that move each of the `cavities` as its own observation does.
    pub fn new(channel: &dyn Channel, observations: &[f64], cavities: &Beliefs) -> Self {
        if let Some(noise) = channel.gaussian_noise() {
            return Self {
                targets: observations.to_vec(),
                precisions: vec![noise.recip(); observations.len()],
            };
        }
        let mut sites = Self::blurred(channel, observations, cavities);
        for (precision, variance) in sites.precisions.iter_mut().zip(&cavities.variance) {
            *precision /= (1.0 - *precision * variance).max(LEAST_REST);
        }
        sites
    }

    /// The same, with each cavity's own variance counted as more noise.
    pub fn blurred(channel: &dyn Channel, observations: &[f64], cavities: &Beliefs) -> Self {
        let Scores { slopes: mut targets, mut precisions, .. } =
            Scores::new(channel, observations, cavities);
        let typical = precisions.iter().map(|own| own.abs()).sum::<f64>() / precisions.len() as f64;
        for ((target, precision), centre) in
            targets.iter_mut().zip(&mut precisions).zip(&cavities.mean)
        {
            *precision = precision.max(LEAST_WEIGHT * typical).max(1e-100);
            *target = centre + *target / *precision;
        }
        Self { targets, precisions }
    }

    /// The sites whose natural parameters lie this `share` of the way to those of `others`.
    pub fn towards(&self, others: &Self, share: f64) -> Self {
        let site = |row: usize| {
            let [own, other] =
                [self, others].map(|sites| sites.precisions[row] * sites.targets[row]);
            let precision = mix(self.precisions[row], others.precisions[row], share);
            (mix(own, other, share) / precision, precision)
        };
        let (targets, precisions) = (0..self.targets.len()).map(site).unzip();
        Self { targets, precisions }
    }

    /// The slope of one site's log-evidence at its cavity.
    fn slope(&self, row: usize, cavities: &Beliefs) -> f64 {
        (self.targets[row] - cavities.mean[row]) * self.curvature(row, cavities)
    }

    /// The precision with which one site measures its projection, given the other rows.
    fn curvature(&self, row: usize, cavities: &Beliefs) -> f64 {
        (cavities.variance[row] + self.precisions[row].recip()).recip()
    }

    /// How much harder `others` pull on each row.
    fn forces(&self, others: &Self, cavities: &Beliefs) -> Vec<f64> {
        (0..self.targets.len())
            .map(|row| others.slope(row, cavities) - self.slope(row, cavities))
            .collect()
    }

    /// The projections less their mean, and the precisions of their level and of their scale.
    fn fit(&self, cavities: &Beliefs) -> (Vec<f64>, [f64; 2]) {
        let curvatures: Vec<f64> =
            (0..self.targets.len()).map(|row| self.curvature(row, cavities)).collect();
        let total: f64 = curvatures.iter().sum();
        let centre = dot(&curvatures, &cavities.mean) / total;
        let fit: Vec<f64> = cavities.mean.iter().map(|own| own - centre).collect();
        // A fit that is no stronger than its own doubt is held by the prior.
        let power = sum_over(fit.len(), |row| {
            curvatures[row] * (fit[row] * fit[row] + cavities.variance[row])
        });
        (fit, [total, power])
    }

    /// The variance of a factor that would multiply the whole fit.
    pub fn doubt_of_scale(&self, cavities: &Beliefs) -> f64 {
        self.fit(cavities).1[1].recip()
    }

    /// Newton's step in the level and the scale of the fit under some `forces`, as a change to each
    /// row's projection.
    fn step(&self, forces: &[f64], cavities: &Beliefs) -> Vec<f64> {
        let (fit, [total, power]) = self.fit(cavities);
        let (level, scale) = (forces.iter().sum::<f64>() / total, dot(forces, &fit) / power);
        fit.iter().map(|own| level + scale * own).collect()
    }

    /// The precisions, raised evenly until it costs enough to shrink the whole fit to nothing. Labels
    /// that are all but separated have little curvature, so a Gaussian alone would let a chain do that.
    pub fn firm_precisions(&self, labels: &[f64], cavities: &Beliefs) -> Vec<f64> {
        let rows = labels.len();
        let centre = dot(&self.precisions, &cavities.mean) / self.precisions.iter().sum::<f64>();
        let square = |row: usize| (cavities.mean[row] - centre).powi(2);
        let fitted = sum_over(rows, |row| cavities.variance[row] * self.curvature(row, cavities));
        // The true cost is greater than this.
        let wrong = sum_over(rows, |row| f64::from(labels[row] * cavities.mean[row] < 0.0));
        let gained = 0.5 * (rows as f64 - labels.iter().sum::<f64>().abs()) - 2.0 * wrong;
        // Firmness also holds the chains to their effects, so there is no more than is needed.
        let lack = gained.min(0.5 * gained + FIRMNESS).min(FIRMNESS * fitted)
            - sum_over(rows, |row| self.precisions[row] * square(row));
        let floor = (lack / sum_over(rows, square)).max(0.0);
        self.precisions.iter().map(|own| own + floor).collect()
    }

    /// The successors of these sites, which have the given `precisions` and yet move the fit as the
    /// `wanted` ones would: each row's mean, and the level and the scale of the whole.
    pub fn imitating(&self, wanted: &Self, precisions: Vec<f64>, cavities: &Beliefs) -> Self {
        let target = |row: usize| {
            cavities.mean[row]
                + wanted.slope(row, cavities) * (cavities.variance[row] + precisions[row].recip())
        };
        let mut next = Self { targets: (0..precisions.len()).map(target).collect(), precisions };
        let forces = self.forces(wanted, cavities);
        let excess = next.step(&forces, cavities);
        add_scaled(&mut next.targets, -1.0, &excess);
        add_scaled(&mut next.targets, 1.0, &wanted.step(&forces, cavities));
        next
    }

    /// How far a change to `others` would move the fit, in posterior deviations: in a typical
    /// direction, or in its level and scale.
    pub fn distance(&self, others: &Self, cavities: &Beliefs) -> f64 {
        let (forces, variance) = (self.forces(others, cavities), &cavities.variance);
        let leverage = |row: usize| variance[row] * self.curvature(row, cavities);
        let moved = |row: usize| {
            forces[row].powi(2) * variance[row] * (1.0 + self.precisions[row] * variance[row])
        };
        let typical = sum_over(forces.len(), moved) / sum_over(forces.len(), leverage);
        typical.max(0.5 * dot(&forces, &others.step(&forces, cavities))).sqrt()
    }
}
