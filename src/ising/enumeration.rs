//! Sums over every state of a small network.
//!
//! Bit `i` of a state's number is set if spin `i` is -1, so a product of spins is a Walsh function.
//! One Hadamard transform then gives every energy, and another every moment.

use rand::RngExt;

use super::Network;
use crate::Result;
use crate::error::require;
use crate::operator::Shape;
use crate::operator::hadamard::join_parts;
use crate::random::Generator;

const MOST_SPINS: usize = 25;

/// The exact moments of a network.
#[derive(Clone, Debug, PartialEq)]
pub struct Enumeration {
    /// `E[s_i]`.
    pub means: Vec<f64>,
    /// `E[s_i s_j]`, row by row, without subtracting the means.
    pub correlations: Vec<f64>,
    /// `ln Z`, the logarithm of the sum of the weights.
    pub log_partition: f64,
}

impl Network {
    /// Sums over all states, of at most 25 spins.
    ///
    /// ```
    /// let exact = onsager::ising::Network::new(vec![0.5], [])?.enumerate()?;
    /// assert!((exact.means[0] - 0.5_f64.tanh()).abs() < 1e-15);
    /// # Ok::<(), onsager::Error>(())
    /// ```
    pub fn enumerate(&self) -> Result<Enumeration> {
        let (mut sums, log_scale) = self.weights()?;
        join_parts(&mut sums, 1);
        let bits = || (0..self.size()).map(|spin| 1 << spin);
        let moment = |at: usize| sums[at] / sums[0];
        Ok(Enumeration {
            means: bits().map(moment).collect(),
            correlations: bits()
                .flat_map(|one| bits().map(move |other| one ^ other))
                .map(moment)
                .collect(),
            log_partition: log_scale + sums[0].ln(),
        })
    }

    /// Fills `rows` with independent states.
    pub(super) fn sample_exactly(&self, rows: &mut [i8], rng: &mut Generator) -> Result<()> {
        let (mut cumulative, mut total) = (self.weights()?.0, 0.0);
        for weight in &mut cumulative {
            total += *weight;
            *weight = total;
        }
        for row in rows.chunks_mut(self.size()) {
            let level = total * (1.0 - rng.random::<f64>());
            let state = cumulative.partition_point(|&sum| sum < level);
            row.iter_mut()
                .enumerate()
                .for_each(|(spin, value)| *value = [1, -1][state >> spin & 1]);
        }
        Ok(())
    }

    /// Each state's weight over the largest, and the logarithm of that.
    fn weights(&self) -> Result<(Vec<f64>, f64)> {
        let size = self.size();
        require(
            "the number of spins",
            size as f64,
            size <= MOST_SPINS,
            "at most 25 to sum over all states",
        )?;
        self.check_strengths()?;
        let mut table = vec![0.0; Shape::new(1 << size, 1).fitting::<f64>()?];
        self.fields().iter().enumerate().for_each(|(spin, &field)| table[1 << spin] = field);
        for edge in self.edges() {
            table[1 << edge.spins[0] | 1 << edge.spins[1]] = edge.coupling;
        }
        join_parts(&mut table, 1);
        let largest = table.iter().copied().fold(f64::MIN, f64::max);
        table.iter_mut().for_each(|entry| *entry = (*entry - largest).exp());
        Ok((table, largest))
    }
}
