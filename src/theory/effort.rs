//! A limit on the work of one search, since rounding can keep nested integrals refining for hours.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::channel::{Channel, Outputs, Score, average_over};
use crate::numeric::quadrature::Tolerance;
use crate::{Error, Result};

/// The values of an integrand that a search may use, which take about fifteen seconds.
const MOST_VALUES: u64 = 600_000_000;

/// The score of a count is an integral itself, and costs as much as this many values.
const COST_OF_A_COUNT: u64 = 20;

/// Clones share one allowance, so it covers every strength that a search tries.
#[derive(Clone)]
pub(super) struct Effort {
    spent: Arc<AtomicU64>,
    cost: u64,
}

impl Effort {
    pub fn new(has_counts: bool) -> Self {
        Self { spent: Arc::default(), cost: if has_counts { COST_OF_A_COUNT } else { 1 } }
    }

    /// For values that each cost `factor` times as much.
    pub fn times(self, factor: u64) -> Self {
        Self { cost: factor * self.cost, ..self }
    }

    pub fn restart(&self) {
        self.spent.store(0, Relaxed);
    }

    /// Fails once the allowance is spent.
    pub fn check(&self) -> Result<()> {
        if self.spent.load(Relaxed) <= MOST_VALUES {
            return Ok(());
        }
        Err(Error::TooCostly { values: MOST_VALUES / self.cost })
    }

    /// [`average_over`], which is the inner integral, charged to the allowance.
    pub fn average_over<const K: usize>(
        &self,
        channel: &dyn Channel,
        outputs: Outputs,
        mean: f64,
        variance: f64,
        tolerance: Tolerance<K>,
        quantities: impl Fn(f64, Score) -> [f64; K],
    ) -> Result<[f64; K]> {
        let values = Cell::new(0);
        let average = average_over(channel, outputs, mean, variance, tolerance, |y, score| {
            values.set(values.get() + 1);
            quantities(y, score)
        });
        self.spent.fetch_add(self.cost * values.get(), Relaxed);
        self.check().and(average)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::channel::Probit;

    #[test]
    fn clones_share_an_allowance_until_it_is_restarted() {
        let (effort, sign) = (Effort::new(false), Probit::SIGN);
        let mass = || {
            let (outputs, tolerance) = (sign.outputs(0.0, 1.0), Tolerance::new([0.0]));
            effort.clone().average_over(&sign, outputs, 0.0, 1.0, tolerance, |_, _| [1.0])
        };
        // Each average takes a value for each of the two labels.
        effort.spent.store(MOST_VALUES - 3, Relaxed);
        assert!(mass().is_ok());
        assert_eq!(mass(), Err(Error::TooCostly { values: MOST_VALUES }));
        effort.restart();
        assert!(mass().is_ok());
    }
}
