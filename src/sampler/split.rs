//! A new split of the same coefficients into large effects and background.
//!
//! Many clear effects can be read as large ones or as a strong background, and no chain passes from
//! one reading to the other an effect at a time. Given the whole coefficients, it can in one step.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::chain::Chain;
use super::{Regression, accepts};
use crate::numeric::vector::{scaled, sum_over};
use crate::random::normals;

const PROPOSALS: usize = 8;

impl Chain<'_> {
    /// Draws the whole coefficients, then the hyperparameters given only those, and then the split.
    /// The chain must have a background.
    pub fn split_anew(&mut self) {
        let (target, prior, deviation) = (self.target, &self.target.prior, self.noise.sqrt());
        let whole = self.draw_coefficients();
        // For one coefficient: its log-density jointly with no large effect, and with one.
        let law = |[background, slab, share]: [usize; 3]| {
            let (narrow, share) = (target.background(background), prior.shares.values[share]);
            let wide = narrow + target.slab(slab);
            let ln_odds = (share / (1.0 - share)).ln() + 0.5 * (narrow / wide).ln();
            let ln_rest = (1.0 - share).ln() - 0.5 * narrow.ln();
            move |value: f64| {
                let half = 0.5 * value * value;
                [ln_rest - half / narrow, ln_rest + ln_odds - half / wide]
            }
        };
        let ln_density = |levels: [usize; 3]| {
            let law = law(levels);
            let of_coefficient = |at: usize| {
                let [small, large] = law(whole[at]);
                small.max(large) + (-(small - large).abs()).exp().ln_1p()
            };
            let grids = [&prior.backgrounds, &prior.slabs, &prior.shares];
            sum_over(3, |at| grids[at].ln_masses[levels[at]])
                + sum_over(whole.len(), of_coefficient)
        };

        // Proposals are even over the variances that are not far above every coefficient's square.
        let most = 4.0 * whole.iter().map(|own| own * own).fold(0.0, f64::max) / target.unit;
        let [backgrounds, slabs] = [&prior.backgrounds, &prior.slabs]
            .map(|grid| grid.values.partition_point(|&own| own < most));
        if self.background >= backgrounds || self.slab >= slabs {
            return;
        }
        let mut levels = [self.background, self.slab, self.share];
        let mut current = ln_density(levels);
        for _ in 0..PROPOSALS {
            let ranges = [1..backgrounds, 0..slabs, 0..prior.shares.count()];
            let proposed = ranges.map(|range| self.rng.random_range(range));
            let density = ln_density(proposed);
            if accepts(density - current, &mut self.rng) {
                (levels, current) = (proposed, density);
            }
        }

        [self.background, self.slab, self.share] = levels;
        let (law, narrow, slab) =
            (law(levels), target.background(levels[0]), target.slab(levels[1]));
        let part = slab / (narrow + slab);
        self.active.clear();
        for (at, &value) in whole.iter().enumerate() {
            let [small, large] = law(value);
            self.effects[at] = 0.0;
            if self.rng.random::<f64>() * (1.0 + (small - large).exp()) < 1.0 {
                let spread = (part * narrow).sqrt() * self.rng.sample::<f64, _>(StandardNormal);
                self.effects[at] = deviation * (part * value + spread);
                self.active.push(at);
            }
        }
    }

    /// The large effects plus a draw of the background, over the noise's deviation.
    fn draw_coefficients(&mut self) -> Vec<f64> {
        let regression @ Regression { eigenvalues, free, .. } = &self.target.regression;
        let (deviation, background) = (self.noise.sqrt(), self.target.background(self.background));
        let mut whole = scaled(&normals(*free, &mut self.rng), background.sqrt());
        let mut pulls = vec![0.0; eigenvalues.len()];
        regression.columns().add_to(&whole, &mut pulls);
        // A draw from the prior, moved by the data less its own noisy image.
        let terms = self.residual().into_iter().zip(self.target.weights(self.background));
        for (pull, (residual, weight)) in pulls.iter_mut().zip(terms) {
            let image = *pull + self.rng.sample::<f64, _>(StandardNormal);
            *pull = background * weight * (residual / deviation - image);
        }
        let moves = regression.columns().times(&pulls, *free);
        for ((own, step), effect) in whole.iter_mut().zip(moves).zip(&self.effects) {
            *own += step + effect / deviation;
        }
        whole
    }
}
