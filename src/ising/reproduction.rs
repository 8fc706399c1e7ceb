//! How well a network reproduces the moments of some samples.

use super::learning::symmetric;
use super::series::Series;
use super::{Learned, Network, Sampler, Samples};
use crate::Result;
use crate::error::same_length;

/// Up to this many spins, the network's moments are exact.
const ENUMERATED_SPINS: usize = 18;

/// The network is sampled about as often as the data were, within these limits.
const DRAWS: [f64; 2] = [1000.0, 50_000.0];

/// The most couplings that are read in all the sweeps of one chain.
const EFFORT: usize = 400_000_000;

/// The root mean square differences between a network's moments and those of some samples.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reproduction {
    /// In the means of the spins.
    pub means: f64,
    /// In the covariances of the pairs.
    pub covariances: f64,
    /// What `means` would be for independent samples from the network itself.
    pub means_by_chance: f64,
    /// The same for `covariances`.
    pub covariances_by_chance: f64,
}

impl Reproduction {
    /// Enumerates or samples the network, which is an error if it does not soon mix.
    pub fn of(network: &Network, samples: &Samples, seed: u64) -> Result<Self> {
        same_length("spins in the samples", samples.size(), network.size(), "in the network")?;
        samples.require_counts()?;
        Self::beside(network, &Series::new(samples, true)?, seed)
    }

    /// The same for what was learned from these samples, without the spins that it only holds in
    /// place. The tie to a duplicate would freeze the chains.
    pub fn of_learned(learned: &Learned, samples: &Samples, seed: u64) -> Result<Self> {
        let (kept, core) = (&learned.regressed, learned.core());
        if kept.is_empty() || samples.size() != learned.regressions.len() {
            return Self::of(&learned.network()?, samples, seed);
        }
        samples.require_counts()?;
        let couplings = symmetric(
            kept.len(),
            |spin, other| if spin == other { 0.0 } else { core[spin][other] },
        );
        let fields = core.iter().enumerate().map(|(spin, weights)| weights[spin]).collect();
        let network = Network::from_matrix(fields, &couplings)?;
        Series::new(samples, true)?.with_only(kept, |data| Self::beside(&network, data, seed))
    }

    fn beside(network: &Network, data: &Series<'_>, seed: u64) -> Result<Self> {
        let size = network.size();
        let (means, covariances, draws) = if size <= ENUMERATED_SPINS {
            let exact = network.enumerate()?;
            let centred = |(at, moment): (usize, &f64)| {
                moment - exact.means[at / size] * exact.means[at % size]
            };
            let covariances = exact.correlations.iter().enumerate().map(centred).collect();
            (exact.means, covariances, f64::INFINITY)
        } else {
            let sweeps = (EFFORT / (size + 2 * network.edges().len())).max(200);
            let draws = data.total.clamp(DRAWS[0], DRAWS[1]).round();
            let drawn = Sampler::new(network)
                .with_seed(seed)
                .with_max_sweeps(sweeps)
                .draw(draws as usize)?;
            let model = Series::new(&drawn, true)?;
            let covariances: Vec<f64> =
                (0..size).flat_map(|spin| model.covariance.row(spin)).copied().collect();
            (model.centres, covariances, draws)
        };

        let of_spins =
            |term: &dyn Fn(usize) -> f64| ((0..size).map(term).sum::<f64>() / size as f64).sqrt();
        let of_pairs = |term: &dyn Fn(usize, usize) -> f64| {
            of_spins(&|spin| {
                (0..size).filter(|&other| other != spin).map(|other| term(spin, other)).sum::<f64>()
                    / (size - 1).max(1) as f64
            })
        };
        let noise = data.effective_total().recip() + draws.recip();
        let variance = |spin: usize| covariances[spin * (size + 1)].max(0.0);
        Ok(Self {
            means: of_spins(&|spin| (means[spin] - data.centres[spin]).powi(2)),
            covariances: of_pairs(&|spin, other| {
                (covariances[spin * size + other] - data.covariance.row(spin)[other]).powi(2)
            }),
            means_by_chance: of_spins(&|spin| noise * variance(spin)),
            covariances_by_chance: of_pairs(&|spin, other| {
                noise * variance(spin) * variance(other)
            }),
        })
    }
}
