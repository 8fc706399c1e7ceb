//! One Markov chain over the large effects and the hyperparameters.

use std::ops::Range;

use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};

use super::labels::Latent;
use super::regression::Probe;
use super::{Noise, Target, choose, choose_by, exponentiate};
use crate::linalg::kernel::GROUP;
use crate::linalg::vector::{add_scaled, dot};
use crate::numeric::vector::{product, squared_norm};
use crate::random::{Generator, normals};

/// An effect may move within a window of this many columns, where correlated ones often lie.
const WINDOW: usize = 48;

/// In each sweep, one effect in so many may move to any column.
const SEARCHED: usize = 32;

/// A chain that starts with no background keeps to that for so many sweeps.
const SPARSE_SWEEPS: usize = 3;

pub(super) struct Chain<'a> {
    pub target: &'a Target,
    pub rng: Generator,
    /// The large effects, and those that are not zero.
    pub effects: Vec<f64>,
    pub active: Vec<usize>,
    /// Places on the hyperprior's grids.
    pub background: usize,
    pub slab: usize,
    pub share: usize,
    /// The variance of the Gaussian noise.
    pub noise: f64,
    /// The targets' coordinates, and the same less the large effects', times the weights.
    pub rotated: Vec<f64>,
    pub weighted: Vec<f64>,
    /// What the data said of each coefficient when its turn last came.
    pub cavities: Vec<f64>,
    pub latent: Option<Latent>,
    probe: Probe,
    sparse_sweeps: usize,
}

/// Where a chain starts. It first explains the data by large effects alone if it `is_sparse`, and
/// otherwise by the background, so that two chains approach the posterior from opposite sides.
pub(super) struct Start {
    pub rng: Generator,
    pub effects: Vec<f64>,
    pub is_sparse: bool,
}

impl<'a> Chain<'a> {
    pub fn new(target: &'a Target, Start { rng, effects, is_sparse }: Start) -> Self {
        let regression = &target.regression;
        let mut chain = Self {
            target,
            rng,
            active: (0..effects.len()).filter(|&at| effects[at] != 0.0).collect(),
            effects,
            background: 0,
            slab: target.prior.slabs.count() / 2,
            share: 0,
            noise: regression.variance(),
            rotated: regression.rotated.clone(),
            weighted: Vec::new(),
            cavities: vec![0.0; regression.free],
            latent: (regression.noise == Noise::Logistic).then(|| Latent::new(&regression.targets)),
            probe: Probe::default(),
            sparse_sweeps: if is_sparse { SPARSE_SWEEPS } else { 0 },
        };
        chain.draw_hyperparameters();
        chain
    }

    /// From where another chain can go on.
    pub fn end(self) -> Start {
        Start { rng: self.rng, effects: self.effects, is_sparse: false }
    }

    /// The moves that come before the chain is observed.
    pub fn prepare(&mut self) {
        self.draw_latent();
        // With more columns than rows, the coefficients say little more than their prior did.
        let is_tall = self.effects.len() < self.target.regression.targets.len();
        if is_tall && self.background > 0 && self.rng.random() {
            self.split_anew();
        }
        self.draw_hyperparameters();
        self.sparse_sweeps = self.sparse_sweeps.saturating_sub(1);
        let (free, count) = (self.effects.len(), self.active.len());
        if count == 0 {
            return;
        }
        for _ in 0..(count / SEARCHED + self.rng.random_range(0..2)) {
            self.relocate(|_| 0..free);
        }
        for _ in 0..count.min(2 + free / WINDOW / 2) {
            let shift = self.rng.random_range(0..WINDOW);
            self.relocate(|at| {
                let end = ((at + shift) / WINDOW + 1) * WINDOW - shift;
                end.saturating_sub(WINDOW)..end.min(free)
            });
        }
        // On average this takes no longer than the sweep.
        if count > 1
            && self.rng.random::<f64>() * (count * count) as f64 <= 4.0 * free as f64 + 1000.0
        {
            self.draw_together();
        }
    }

    /// Redraws each large effect in turn, given the others.
    pub fn sweep(&mut self) {
        let (target, slab) = (self.target, self.target.slab(self.slab));
        let (norms, share) =
            (target.norms(self.background), target.prior.shares.values[self.share]);
        let (odds, mut fields, mut at) = (share / (1.0 - share), [0.0; GROUP], 0);
        self.probe.set(&self.weighted);
        while at < norms.len() {
            let fields = &mut fields[..GROUP.min(norms.len() - at)];
            target.regression.search(at, &self.probe, fields);
            for field in fields {
                let (precision, old) = (norms[at].precision, self.effects[at]);
                let (field, kept) = (*field + precision * old, (1.0 + slab * precision).recip());
                self.cavities[at] = field / precision;
                let against = (-0.5 * field * field * slab * kept / self.noise).exp();
                let is_large = {
                    let support = odds * kept.sqrt();
                    self.rng.random::<f64>() * (support + against) < support
                };
                at += 1;
                if is_large || old != 0.0 {
                    let new = if is_large { self.draw_effect(field, slab * kept) } else { 0.0 };
                    self.set(at - 1, new);
                    // The later fields are out of date.
                    self.probe.set(&self.weighted);
                    break;
                }
            }
        }
        self.active = (0..norms.len()).filter(|&at| self.effects[at] != 0.0).collect();
    }

    fn draw_effect(&mut self, field: f64, variance: f64) -> f64 {
        field * variance
            + (self.noise * variance).sqrt() * self.rng.sample::<f64, _>(StandardNormal)
    }

    fn set(&mut self, at: usize, effect: f64) {
        let change = effect - std::mem::replace(&mut self.effects[at], effect);
        let terms =
            self.target.regression.column(at).iter().zip(self.target.weights(self.background));
        for (own, (entry, weight)) in self.weighted.iter_mut().zip(terms) {
            *own -= change * weight * entry;
        }
    }

    /// Takes a random effect out, and puts it back on any free column of its `window`, by an exact
    /// draw. This is what mixes among correlated columns.
    fn relocate(&mut self, window: impl Fn(usize) -> Range<usize>) {
        let slot = self.rng.random_range(0..self.active.len());
        let (target, window) = (self.target, window(self.active[slot]));
        self.set(self.active[slot], 0.0);
        let (norms, slab) =
            (&target.norms(self.background)[window.clone()], target.slab(self.slab));
        let mut fields = vec![0.0; window.len()];
        self.probe.set(&self.weighted);
        target.regression.search(window.start, &self.probe, &mut fields);
        let variances: Vec<f64> =
            norms.iter().map(|own| slab / (1.0 + slab * own.precision)).collect();
        let gain = |((field, variance), &effect): ((&f64, &f64), &f64)| {
            if effect == 0.0 { 0.5 * field * field * variance / self.noise } else { f64::MIN }
        };
        let mut weights: Vec<f64> =
            fields.iter().zip(&variances).zip(&self.effects[window.clone()]).map(gain).collect();
        exponentiate(&mut weights);
        weights.iter_mut().zip(&variances).for_each(|(own, variance)| *own *= variance.sqrt());
        let chosen = choose(&weights, &mut self.rng);
        let field = dot(target.regression.column(window.start + chosen), &self.weighted);
        let effect = self.draw_effect(field, variances[chosen]);
        self.active[slot] = window.start + chosen;
        self.set(window.start + chosen, effect);
    }

    /// Redraws the sizes of all the large effects at once, by solving a perturbed regression.
    fn draw_together(&mut self) {
        let (target, slab) = (self.target, self.target.slab(self.slab));
        let (_, factor) = target.factorise(&self.active, [self.background, self.slab]);
        let mut perturbed = normals(target.regression.rank(), &mut self.rng);
        let terms = self.weighted.iter().zip(target.weights(self.background));
        for (own, (residual, weight)) in perturbed.iter_mut().zip(terms) {
            *own = residual + *own * (self.noise * weight).sqrt();
        }
        let mut changes = normals(self.active.len(), &mut self.rng);
        for (own, &at) in changes.iter_mut().zip(&self.active) {
            let of_prior = *own * (self.noise / slab).sqrt() - self.effects[at] / slab;
            *own = dot(target.regression.column(at), &perturbed) + of_prior;
        }
        factor.solve(&mut changes);
        for (slot, change) in changes.iter().enumerate() {
            self.set(self.active[slot], self.effects[self.active[slot]] + change);
        }
    }

    /// The targets' coordinates less those of the large effects.
    pub fn residual(&self) -> Vec<f64> {
        let mut residual = self.rotated.clone();
        for &at in &self.active {
            add_scaled(&mut residual, -self.effects[at], self.target.regression.column(at));
        }
        residual
    }

    /// Draws the two variances with the noise's integrated out, then that, and the share.
    fn draw_hyperparameters(&mut self) {
        let (target, residual) = (self.target, self.residual());
        let (regression, prior, rng) = (&target.regression, &target.prior, &mut self.rng);
        let levels = if self.sparse_sweeps > 0 { 1 } else { prior.backgrounds.count() };
        let misfits = target.all_weights().times(&product(&residual, &residual), levels);
        let (count, size) = (self.active.len() as f64, squared_norm(&self.effects));
        let freedom = regression.freedom as f64 + count;
        let squares = |background: usize, slab: usize| {
            misfits[background] + regression.outside + size / target.slab(slab) + f64::MIN_POSITIVE
        };
        let is_unknown = matches!(regression.noise, Noise::Unknown);
        let ln_density = |background: usize, slab: usize| {
            let squares = squares(background, slab);
            let cost = if is_unknown { freedom * squares.ln() } else { squares / self.noise };
            let of_prior = prior.backgrounds.ln_masses[background] + prior.slabs.ln_masses[slab];
            let of_effects = count * super::hyperprior::STEP * slab as f64;
            of_prior + target.ln_volumes[background] - 0.5 * (cost + of_effects)
        };

        let mut background = choose_by(levels, rng, |level| ln_density(level, self.slab));
        let mut slab = choose_by(prior.slabs.count(), rng, |level| ln_density(background, level));
        if background > 0 && is_unknown {
            // Where the fit is nearly exact, the two can grow together as the noise shrinks.
            let down = (background - 1).min(slab);
            (background, slab) = (background - down, slab - down);
            let span = (levels - background).min(prior.slabs.count() - slab);
            let up = choose_by(span, rng, |up| ln_density(background + up, slab + up));
            (background, slab) = (background + up, slab + up);
        }
        if let Some(law) = ChiSquared::new(freedom).ok().filter(|_| is_unknown) {
            self.noise = squares(background, slab) / rng.sample(law);
        }
        let rest = prior.columns as f64 - count;
        self.share = choose_by(prior.shares.count(), rng, |level| {
            let share = prior.shares.values[level];
            prior.shares.ln_masses[level] + count * share.ln() + rest * (-share).ln_1p()
        });
        if self.sparse_sweeps > 0 && count == 0.0 {
            (slab, self.share) = prior.search();
        }
        (self.background, self.slab) = (background, slab);
        self.weighted = product(&residual, target.weights(background));
    }
}
