//! Random networks.

use std::collections::HashSet;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

use super::{Edge, Network};
use crate::Result;
use crate::error::{at_least_one, finite, non_negative, require};
use crate::operator::Shape;
use crate::random::{Generator, stream};

/// Each exchange moves two edges, so the chance that one is never picked is `e^-20`.
const EXCHANGES_FOR_EACH_EDGE: usize = 10;

/// Which spins are coupled.
///
/// ```
/// use onsager::ising::{Graph, Signs};
///
/// let network = Graph::Regular { degree: 3 }.draw(100, 0.4, Signs::Random, 0.0, 7)?;
/// assert_eq!(network.edges().len(), 150);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Graph {
    /// A random graph in which all spins have as many neighbours.
    Regular {
        /// The number of neighbours.
        degree: usize,
    },
    /// Each pair is joined independently.
    ErdosRenyi {
        /// The mean number of neighbours.
        degree: f64,
    },
    /// A square lattice with periodic boundaries, numbered row by row.
    Square,
    /// The Sherrington-Kirkpatrick model: every pair, with Gaussian couplings of variance `K^2 / N`.
    Complete,
}

/// The signs of the couplings on a graph that is not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signs {
    /// Every coupling is `K`.
    Positive,
    /// Each is `K` or `-K`, with equal chances.
    Random,
}

impl Graph {
    /// A network of `size` spins, with couplings of strength `coupling` and one `field` on all.
    pub fn draw(
        self,
        size: usize,
        coupling: f64,
        signs: Signs,
        field: f64,
        seed: u64,
    ) -> Result<Network> {
        finite("the coupling", coupling)?;
        finite("the field", field)?;
        // The edges are copied while they are sorted.
        let edges = 0.5 * self.mean_degree(size)? * size as f64;
        Shape::new(size, size).with_room_for::<Edge>(3.0 * edges + size as f64)?;

        let rng = &mut stream(seed, 0);
        let pairs = match self {
            Self::Regular { degree } => regular(size, degree, rng),
            Self::ErdosRenyi { degree } => independent(size, degree / (size - 1) as f64, rng),
            Self::Square => square(size.isqrt()),
            Self::Complete => independent(size, 1.0, rng),
        };
        let mut factor = || match (self, signs) {
            (Self::Complete, _) => rng.sample::<f64, _>(StandardNormal) / (size as f64).sqrt(),
            (_, Signs::Random) if rng.random() => -1.0,
            _ => 1.0,
        };
        let edges = pairs.into_iter().map(|spins| Edge { spins, coupling: coupling * factor() });
        Network::new(vec![field; size], edges)
    }

    /// The expected number of a spin's neighbours, if the graph exists at this size.
    fn mean_degree(self, size: usize) -> Result<f64> {
        const SIZE: &str = "the number of spins";
        let others = (at_least_one(SIZE, size)? - 1) as f64;
        let degree = match self {
            Self::Regular { degree } => {
                let pairs_up = size.is_multiple_of(2) || degree.is_multiple_of(2);
                require(SIZE, size as f64, pairs_up, "even, as the degree is odd")?;
                degree as f64
            }
            Self::ErdosRenyi { degree } => non_negative("the degree", degree)?,
            Self::Square => {
                let is_square = size >= 9 && size.isqrt().pow(2) == size;
                require(SIZE, size as f64, is_square, "a square number, from 9")?;
                4.0
            }
            Self::Complete => others,
        };
        require("the degree", degree, degree <= others, "below the number of spins")
    }
}

/// Shuffles a ring by exchanging the ends of edges, which keeps the degrees and tends to the
/// uniform law. Unlike pairing ends at random, it cannot fail at a high degree.
fn regular(size: usize, degree: usize, rng: &mut Generator) -> Vec<[usize; 2]> {
    let sorted = |first: usize, second: usize| [first.min(second), first.max(second)];
    let mut ring: Vec<usize> = (0..size).collect();
    ring.shuffle(rng);
    let near = (0..size).flat_map(|at| (1..=degree / 2).map(move |step| (at, step)));
    let opposite = (0..degree % 2 * size / 2).map(|at| (at, size / 2));
    let mut pairs: Vec<_> =
        near.chain(opposite).map(|(at, step)| sorted(ring[at], ring[(at + step) % size])).collect();

    let mut present: HashSet<_> = pairs.iter().copied().collect();
    for _ in 0..EXCHANGES_FOR_EACH_EDGE * pairs.len() {
        let [one, other] = [(); 2].map(|()| rng.random_range(0..pairs.len()));
        let (old, end) = ([pairs[one], pairs[other]], usize::from(rng.random::<bool>()));
        let new = [sorted(old[0][0], old[1][end]), sorted(old[0][1], old[1][1 - end])];
        if new.iter().all(|pair| pair[0] != pair[1] && !present.contains(pair)) {
            old.iter().for_each(|pair| _ = present.remove(pair));
            present.extend(new);
            [pairs[one], pairs[other]] = new;
        }
    }
    pairs
}

/// Jumps over the absent pairs, whose runs have geometric lengths.
fn independent(size: usize, chance: f64, rng: &mut Generator) -> Vec<[usize; 2]> {
    let mut pairs = Vec::new();
    let mut gap = || ((1.0 - rng.random::<f64>()).ln() / (-chance).ln_1p()) as usize;
    for first in (0..size).take_while(|_| chance > 0.0) {
        let mut second = (first + 1).saturating_add(gap());
        while second < size {
            pairs.push([first, second]);
            second = (second + 1).saturating_add(gap());
        }
    }
    pairs
}

fn square(side: usize) -> Vec<[usize; 2]> {
    let right = |spin| spin - spin % side + (spin + 1) % side;
    let below = |spin| (spin + side) % (side * side);
    (0..side * side).flat_map(|spin| [[spin, right(spin)], [spin, below(spin)]]).collect()
}
