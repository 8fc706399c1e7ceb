//! What is kept of a stretch of a chain.

use super::chain::Chain;
use crate::numeric::vector::{add_scaled, sum_over};
use crate::prior::TwoNormals;

/// The mean of some vectors and their squared deviations from it, by Welford's stable updates.
#[derive(Clone)]
pub(super) struct Spread {
    pub count: f64,
    pub mean: Vec<f64>,
    squares: Vec<f64>,
}

impl Spread {
    pub fn new(length: usize) -> Self {
        Self { count: 0.0, mean: vec![0.0; length], squares: vec![0.0; length] }
    }

    /// Adds the vector with this `entry` at each place, `weight` times.
    pub fn add(&mut self, weight: f64, mut entry: impl FnMut(usize) -> f64) {
        let share = weight / (self.count + weight);
        for (at, (mean, square)) in self.mean.iter_mut().zip(&mut self.squares).enumerate() {
            let gap = entry(at) - *mean;
            *mean += share * gap;
            *square += self.count * share * gap * gap;
        }
        self.count += weight;
    }

    pub fn merge(&mut self, other: &Self) {
        if other.count > 0.0 {
            self.add(other.count, |at| other.mean[at]);
            add_scaled(&mut self.squares, 1.0, &other.squares);
        }
    }

    pub fn variance(&self, at: usize) -> f64 {
        self.squares[at] / self.count
    }

    pub fn total_variance(&self) -> f64 {
        self.squares.iter().sum::<f64>() / self.count
    }
}

/// A state of a chain, but for the sizes of its effects.
#[derive(Clone)]
pub(super) struct Draw {
    pub active: Vec<usize>,
    /// Those of the background and of the slab.
    pub levels: [usize; 2],
    pub noise: f64,
    /// The hidden targets of labels, and their coordinates.
    pub latent: Option<[Vec<f64>; 2]>,
}

/// Sums over sweeps. Wherever a mean given the rest of the state is known, it stands in for a draw.
#[derive(Clone)]
pub(super) struct Tally {
    /// The coordinates of the fit, and the variance that each sweep leaves in them.
    pub fit: Spread,
    pub fit_variance: f64,
    /// The large effects, and the coordinates whose product with a column is its background.
    pub effects: Vec<f64>,
    pub pulls: Vec<f64>,
    /// The parts of each coefficient's [`Marginal`](crate::prior::Marginal).
    pub means: Spread,
    pub variances: Vec<f64>,
    pub signs: Vec<f64>,
    pub powers: Vec<f64>,
    /// Three for each coefficient.
    pub large_parts: Vec<f64>,
    pub noise: f64,
    pub background: f64,
    /// The number of large effects, and their squared norm.
    pub large: f64,
    pub large_squares: f64,
    pub draws: Vec<Draw>,
}

impl Tally {
    pub fn new(free: usize, directions: usize) -> Self {
        Self {
            fit: Spread::new(directions),
            fit_variance: 0.0,
            effects: vec![0.0; free],
            pulls: vec![0.0; directions],
            means: Spread::new(free),
            variances: vec![0.0; free],
            signs: vec![0.0; free],
            powers: vec![0.0; free],
            large_parts: vec![0.0; 3 * free],
            noise: 0.0,
            background: 0.0,
            large: 0.0,
            large_squares: 0.0,
            draws: Vec::new(),
        }
    }

    pub fn sweeps(&self) -> f64 {
        self.fit.count
    }

    /// Adds a chain that has just been swept.
    pub fn add(&mut self, chain: &Chain<'_>) {
        let (target, noise) = (chain.target, chain.noise);
        let (background, weights) =
            (target.background(chain.background), target.weights(chain.background));
        self.fit.add(1.0, |at| chain.rotated[at] - chain.weighted[at]);
        self.fit_variance += noise * sum_over(weights.len(), |at| 1.0 - weights[at]);
        add_scaled(&mut self.effects, 1.0, &chain.effects);
        add_scaled(&mut self.pulls, background, &chain.weighted);

        let (slab, share) = (target.slab(chain.slab), target.prior.shares.values[chain.share]);
        let prior = TwoNormals { background: noise * background, slab: noise * slab, share };
        let norms = target.norms(chain.background);
        self.means.add(1.0, |at| {
            let marginal = prior.marginal(chain.cavities[at], noise * norms[at].cavity);
            self.variances[at] += marginal.variance;
            self.signs[at] += marginal.sign;
            self.powers[at] += marginal.power;
            add_scaled(&mut self.large_parts[3 * at..][..3], 1.0, &marginal.large);
            marginal.mean
        });
        self.noise += noise;
        self.background += prior.background;
        self.large += chain.active.len() as f64;
        self.large_squares += chain.active.iter().map(|&at| chain.effects[at].powi(2)).sum::<f64>();
    }

    pub fn keep_draw(&mut self, chain: &Chain<'_>) {
        self.draws.push(Draw {
            active: chain.active.clone(),
            levels: [chain.background, chain.slab],
            noise: chain.noise,
            latent: chain.latent.as_ref().map(|own| [own.targets.clone(), chain.rotated.clone()]),
        });
    }

    /// Adds the sums of another, but not its draws.
    pub fn merge(&mut self, other: &Self) {
        self.fit.merge(&other.fit);
        self.means.merge(&other.means);
        for (ours, theirs) in [
            (&mut self.effects, &other.effects),
            (&mut self.pulls, &other.pulls),
            (&mut self.variances, &other.variances),
            (&mut self.signs, &other.signs),
            (&mut self.powers, &other.powers),
            (&mut self.large_parts, &other.large_parts),
        ] {
            add_scaled(ours, 1.0, theirs);
        }
        self.fit_variance += other.fit_variance;
        self.noise += other.noise;
        self.background += other.background;
        self.large += other.large;
        self.large_squares += other.large_squares;
    }
}
