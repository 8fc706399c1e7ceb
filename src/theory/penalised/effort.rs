//! A limit on the work of one search, since rounding can keep nested integrals refining for hours.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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

    pub fn restart(&self) {
        self.spent.store(0, Relaxed);
    }

    /// Records so many `values`, and fails once there have been too many.
    pub fn spend(&self, values: u64) -> Result<()> {
        let cost = self.cost * values;
        if self.spent.fetch_add(cost, Relaxed) + cost <= MOST_VALUES {
            return Ok(());
        }
        Err(Error::TooCostly { values: MOST_VALUES / self.cost })
    }
}
