use super::RowOrder;
use crate::error::{at_least_one, each_non_negative, require, same_length};
use crate::{Error, Result};

/// Observed states, a row for each.
///
/// ```
/// let samples = onsager::ising::Samples::new(2, vec![1, -1, 1, 1])?.with_counts(vec![3.0, 1.0])?;
/// assert_eq!(samples.means(), [1.0, -0.5]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Samples {
    size: usize,
    spins: Vec<i8>,
    counts: Option<Vec<f64>>,
    order: Option<RowOrder>,
}

impl Samples {
    /// States of `size` spins, one after another. Each value is +1, or else -1 or 0, which means -1.
    pub fn new(size: usize, mut spins: Vec<i8>) -> Result<Self> {
        let rows = at_least_one(
            "the number of samples",
            spins.len() / at_least_one("the number of spins", size)?,
        )?;
        same_length("values", spins.len(), rows * size, "in that many whole samples")?;
        if let Some(at) = spins.iter().position(|value| !(-1..=1).contains(value)) {
            let requirement = format!("-1, 0 or +1, in sample {}", at / size);
            return Err(Error::Element {
                what: "spin",
                index: at % size,
                value: spins[at].into(),
                requirement,
            });
        }
        spins.iter_mut().for_each(|value| *value = if *value > 0 { 1 } else { -1 });
        Ok(Self { size, spins, counts: None, order: None })
    }

    /// Says how often each row was seen. Counts need not be whole.
    pub fn with_counts(self, counts: Vec<f64>) -> Result<Self> {
        same_length("counts", counts.len(), self.rows(), "rows")?;
        each_non_negative("count", &counts)?;
        let total: f64 = counts.iter().sum();
        require(
            "the sum of the counts",
            total,
            total > 0.0 && total.is_finite(),
            "positive and finite",
        )?;
        Ok(Self { counts: Some(counts), ..self })
    }

    /// Says what the order of the rows means, which is otherwise judged from the rows themselves.
    /// Rows with counts are always independent.
    #[must_use]
    pub fn with_order(self, order: RowOrder) -> Self {
        Self { order: Some(order), ..self }
    }

    /// The meaning of the order, if it is known.
    pub(super) fn order(&self) -> Option<RowOrder> {
        if self.counts.is_some() { Some(RowOrder::Independent) } else { self.order }
    }

    /// The number of spins.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.spins.len() / self.size
    }

    /// The values, row by row, each -1 or +1.
    pub fn spins(&self) -> &[i8] {
        &self.spins
    }

    /// How often each row was seen, if that was given.
    pub fn counts(&self) -> Option<&[f64]> {
        self.counts.as_deref()
    }

    /// The number of samples: the rows, each as often as it was seen.
    pub fn total(&self) -> f64 {
        self.counts().map_or(self.rows() as f64, |counts| counts.iter().sum())
    }

    /// Whether the counts are shares or percentages, which do not tell the number of samples.
    pub fn are_frequencies(&self) -> bool {
        let (counts, total) = (self.counts().unwrap_or_default(), self.total());
        counts.iter().any(|count| count.fract() != 0.0)
            && (total < 2.0 || (total - 100.0).abs() < 0.05)
    }

    /// Refuses frequencies, where the noise of sampling matters.
    pub(super) fn require_counts(&self) -> Result<()> {
        let requirement = "the number of samples: frequencies cannot show which couplings are \
                           real, so multiply them up to counts, or set the penalty (`--l1 0` \
                           fits a distribution exactly)";
        require("the sum of the counts", self.total(), !self.are_frequencies(), requirement)?;
        Ok(())
    }

    /// The mean of each spin.
    pub fn means(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.size];
        for (row, state) in self.spins.chunks(self.size).enumerate() {
            let count = self.counts().map_or(1.0, |counts| counts[row]);
            sums.iter_mut().zip(state).for_each(|(sum, &spin)| *sum += count * f64::from(spin));
        }
        let total = self.total();
        sums.iter().map(|sum| sum / total).collect()
    }
}
