//! Independent states of a network.

mod chains;
mod memory;

use rayon::prelude::*;

use super::{Network, Samples};
use crate::error::{at_least_one, require};
use crate::random::{derive_seed, stream};
use crate::require_room;
use crate::{Error, Result};
use chains::{Chains, LANES, Wiring};
pub use memory::Autocorrelations;

/// Up to this many spins, listing the states takes milliseconds.
const MOST_SPINS_LISTED: usize = 20;

/// Sets of chains. Their number is fixed, so that the threads cannot change the result.
const SETS: usize = 4;

/// Steps over which a lag is tried. With 64 chains, an autocorrelation is then known to 1/64.
const STEPS: usize = 64;

/// The autocorrelation at which a lag passes. Rows are two lags apart, which about squares it.
const FORGOTTEN: f64 = 0.1;

/// Draws effectively independent states of a network.
///
/// Up to 20 spins are sampled exactly. For more, 64 heat-bath chains start from different states,
/// and a lag is doubled until they forget their energy, their magnetisation and each spin over it.
/// If they never do, the result is [`Error::Unmixed`].
///
/// ```
/// use onsager::ising::{Graph, Sampler, Signs};
///
/// let network = Graph::Square.draw(64, 0.2, Signs::Positive, 0.1, 0)?;
/// let samples = Sampler::new(&network).with_seed(1).draw(1000)?;
/// assert!(samples.means().iter().all(|&mean| mean > 0.1));
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Sampler<'a> {
    network: &'a Network,
    seed: u64,
    max_sweeps: usize,
    is_exact: bool,
}

/// What the check of the chains found. A sweep updates each spin once.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mixing {
    /// The number of chains.
    pub chains: usize,
    /// The sweeps of each chain during the check, which gave no rows.
    pub burn_in: usize,
    /// The sweeps between two rows from one chain.
    pub spacing: usize,
    /// The autocorrelations over half of that.
    pub autocorrelations: Autocorrelations,
    /// The updates of single spins, in all the chains and from the start.
    pub updates: u64,
}

impl<'a> Sampler<'a> {
    /// A sampler with seed 0.
    pub fn new(network: &'a Network) -> Self {
        // An update costs about as much as reading twelve neighbours.
        let sweep_cost = 12 * network.size() + 2 * network.edges().len();
        let max_sweeps = ((1_u64 << 32) / sweep_cost as u64).clamp(1 << 13, 1 << 21) as usize;
        Self { network, seed: 0, max_sweeps, is_exact: network.size() <= MOST_SPINS_LISTED }
    }

    /// Sets the seed. The draws are independent of those of a [`Graph`](super::Graph) with the same.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Limits the sweeps that each chain may spend on the check, which needs 128 for each sweep of
    /// the lag. The default takes some seconds, and allows at least 8192.
    pub fn with_max_sweeps(self, max_sweeps: usize) -> Self {
        Self { max_sweeps, ..self }
    }

    /// Runs the chains even if the network is small enough to be sampled exactly.
    pub fn with_monte_carlo(self) -> Self {
        Self { is_exact: false, ..self }
    }

    /// Refuses `count` states of `size` spins if memory cannot hold them. It needs no network, so
    /// it can come before one is drawn.
    pub fn check_room(size: usize, count: usize) -> Result<()> {
        let task = || format!("drawing {count} samples of {size} spins");
        require_room::<u8>(Self::bytes(size, count), task)
    }

    /// The memory that [`check_room`](Self::check_room) asks for.
    pub fn bytes(size: usize, count: usize) -> f64 {
        // A spin takes four bytes in each chain, and two bits in each snapshot at most.
        size as f64 * (count as f64 + (SETS * LANES * (4 + STEPS / 4)) as f64)
    }

    /// Draws `count` states.
    pub fn draw(&self, count: usize) -> Result<Samples> {
        Ok(self.draw_with_mixing(count)?.0)
    }

    /// Also gives what the check found, unless the states are exact and needed none.
    pub fn draw_with_mixing(&self, count: usize) -> Result<(Samples, Option<Mixing>)> {
        let (size, seed) = (self.network.size(), derive_seed(self.seed, 1));
        Self::check_room(size, at_least_one("the number of samples", count)?)?;
        let mut rows = vec![0; count * size];
        let mixing = if self.is_exact {
            self.network.sample_exactly(&mut rows, &mut stream(seed, 0))?;
            None
        } else {
            Some(self.run_chains(&mut rows, seed)?)
        };
        Ok((Samples::new(size, rows)?, mixing))
    }

    fn run_chains(&self, rows: &mut [i8], seed: u64) -> Result<Mixing> {
        let size = self.network.size();
        self.network.check_strengths()?;
        require("the number of spins", size as f64, u32::try_from(size).is_ok(), "below 2^32")?;
        let wiring = Wiring::new(self.network);
        let mut sets: Vec<_> =
            (0..SETS as u64).map(|set| Chains::new(&wiring, stream(seed, set))).collect();
        let (lag, burn_in, autocorrelations) = self.find_lag(&wiring, &mut sets)?;

        let turns = (rows.len() / size).div_ceil(SETS * LANES);
        rows.par_chunks_mut(turns * LANES * size).zip(&mut sets).for_each(|(rows, chains)| {
            for rows in rows.chunks_mut(LANES * size) {
                (0..2).for_each(|_| chains.advance(lag));
                chains.write(rows);
            }
        });
        let sweeps = SETS * burn_in + rows.len().div_ceil(LANES * size) * 2 * lag;
        let updates = sweeps as u64 * (LANES * size) as u64;
        Ok(Mixing { chains: SETS * LANES, burn_in, spacing: 2 * lag, autocorrelations, updates })
    }

    /// The first lag that passes, the sweeps that it took to find, and its autocorrelations.
    fn find_lag(
        &self,
        wiring: &Wiring,
        sets: &mut [Chains],
    ) -> Result<(usize, usize, Autocorrelations)> {
        let limit = self.max_sweeps;
        require("the limit on sweeps", limit as f64, limit >= 3 * STEPS, "at least 192")?;
        let (mut lag, mut sweeps) = (1, 0);
        loop {
            let history = |chains: &mut Chains| {
                let first = chains.snapshot();
                let later = (0..STEPS).map(|_| {
                    chains.advance(lag);
                    chains.snapshot()
                });
                std::iter::once(first).chain(later).collect()
            };
            let histories: Vec<Vec<_>> = sets.par_iter_mut().map(history).collect();
            let found = Autocorrelations::new(&histories, &wiring.components);
            sweeps += STEPS * lag;
            // The first trial holds the starting states, whose spread would mask a slow drift.
            if found.largest() < FORGOTTEN && lag > 1 {
                return Ok((lag, sweeps, found));
            } else if sweeps + 2 * STEPS * lag > limit {
                return Err(Error::Unmixed { sweeps, lag, autocorrelation: found.largest() });
            }
            lag *= 2;
        }
    }
}
