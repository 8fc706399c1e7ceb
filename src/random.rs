//! Seeded random streams.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

/// The generator behind every draw that this crate makes.
pub type Generator = Xoshiro256PlusPlus;

/// The seed of one part of a seeded job, such as a row of a matrix or a trial of an experiment.
/// Parts can then be drawn in any order, on any number of threads.
pub fn derive_seed(seed: u64, part: u64) -> u64 {
    let scramble = |seed| SplitMix64::seed_from_u64(seed).random::<u64>();
    scramble(scramble(seed).wrapping_add(part))
}

/// The generator for one part of a seeded job.
pub fn stream(seed: u64, part: u64) -> Generator {
    Generator::seed_from_u64(derive_seed(seed, part))
}

/// Independent standard normal numbers.
pub(crate) fn normals(count: usize, rng: &mut Generator) -> Vec<f64> {
    rng.sample_iter(StandardNormal).take(count).collect()
}

/// Random signs, with which traces are estimated.
pub(crate) fn signs(count: usize, rng: &mut Generator) -> Vec<f64> {
    (0..count).map(|_| if rng.random() { 1.0 } else { -1.0 }).collect()
}
