//! The samples spin by spin, their second moments, and products with them.

use std::ops::Range;

use rayon::prelude::*;

use super::autocorrelation::Autocorrelation;
use super::{RowOrder, Samples, order};
use crate::Result;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::linalg::product::multiply_single;
use crate::numeric::vector::{mean, sum_over};

/// A spin with a larger mean than this has a rare state.
pub(super) const RARE_MEAN: f64 = 0.8;

/// Samples that are widened to single precision at once.
const TILE: usize = 512;

/// A block of spins has at most this many, and about this many values in all.
const BLOCK_SPINS: usize = 256;
const BLOCK_VALUES: usize = 1 << 23;

pub(super) struct Series<'a> {
    pub size: usize,
    pub rows: usize,
    pub counts: Option<&'a [f64]>,
    pub total: f64,
    spins: Vec<i8>,
    /// The means, or zeros if there are no fields to absorb them.
    pub centres: Vec<f64>,
    /// The whole numbers nearest the centres. Products in single precision are taken about them, so
    /// that a rare state is not lost in the rounding of the common one.
    bases: Vec<i8>,
    /// The second moments about the centres.
    pub covariance: Gram,
    pub order: RowOrder,
}

impl<'a> Series<'a> {
    /// The default estimator's square matrices, and a byte for each spin of each sample.
    pub fn bytes(size: usize, rows: usize) -> f64 {
        size as f64 * (300.0 * size as f64 + rows as f64)
    }

    pub fn check_room(size: usize, rows: usize) -> Result<()> {
        let task = || format!("learning {size} spins from {rows} samples");
        crate::require_room::<u8>(Self::bytes(size, rows), task)
    }

    pub fn new(samples: &'a Samples, has_fields: bool) -> Result<Self> {
        let (size, rows, total) = (samples.size(), samples.rows(), samples.total());
        Self::check_room(size, rows)?;
        let mut spins = vec![0; size * rows];
        spins.par_chunks_mut(64 * rows).enumerate().for_each(|(band, out)| {
            for (row, state) in samples.spins().chunks(size).enumerate() {
                out.chunks_mut(rows)
                    .zip(&state[64 * band..])
                    .for_each(|(line, &spin)| line[row] = spin);
            }
        });
        let centres = if has_fields { samples.means() } else { vec![0.0; size] };
        let mut series = Self {
            size,
            rows,
            counts: samples.counts(),
            total,
            spins,
            bases: centres.iter().map(|centre| centre.round() as i8).collect(),
            centres,
            covariance: Gram::default(),
            order: RowOrder::Independent,
        };
        // Products of spins are exact in single precision, but not their products with counts.
        series.covariance = if series.counts.is_some() {
            series.weighted_covariance()
        } else {
            series.plain_covariance()
        };
        series.order = samples.order().unwrap_or_else(|| order::detect(&series));
        Ok(series)
    }

    /// Runs a job on the series of some of the spins, in order.
    pub fn with_only<T>(&self, kept: &[usize], job: impl FnOnce(&Series<'_>) -> T) -> T {
        if kept.len() == self.size {
            return job(self);
        }
        job(&Self {
            size: kept.len(),
            spins: kept.iter().flat_map(|&spin| self.line(spin)).copied().collect(),
            centres: kept.iter().map(|&spin| self.centres[spin]).collect(),
            bases: kept.iter().map(|&spin| self.bases[spin]).collect(),
            covariance: self.covariance.restricted(kept),
            ..*self
        })
    }

    fn plain_covariance(&self) -> Gram {
        let moments = self.in_blocks(|block| {
            let mut lines = vec![0.0; block.len() * self.rows];
            block.zip(lines.chunks_mut(self.rows)).for_each(|(spin, out)| self.widen(spin, 0, out));
            self.correlate(&lines)
        });
        Gram::from_entries(self.size, |spin, other| {
            moments[spin * self.size + other] / self.total - self.lean(spin) * self.lean(other)
        })
    }

    fn weighted_covariance(&self) -> Gram {
        let roots: Vec<f64> =
            (0..self.rows).map(|row| (self.count(row) / self.total).sqrt()).collect();
        let mut gram = Gram::default();
        gram.extend(self.size, self.rows, |spin, first, out| {
            let values = self.line(spin)[first..].iter().zip(&roots[first..]);
            out.iter_mut().zip(values).for_each(|(out, (&value, root))| {
                *out = root * (f64::from(value) - self.centres[spin])
            });
        });
        gram
    }

    pub fn line(&self, spin: usize) -> &[i8] {
        &self.spins[spin * self.rows..][..self.rows]
    }

    pub fn values(&self, spin: usize) -> Vec<f64> {
        self.line(spin).iter().map(|&value| value.into()).collect()
    }

    pub fn base(&self, spin: usize) -> f64 {
        self.bases[spin].into()
    }

    /// How far a spin's centre is from its base.
    pub fn lean(&self, spin: usize) -> f64 {
        self.centres[spin] - self.base(spin)
    }

    /// The mean product of two spins.
    pub fn moment(&self, spin: usize, other: usize) -> f64 {
        self.covariance.row(spin)[other] + self.centres[spin] * self.centres[other]
    }

    #[inline]
    pub fn count(&self, row: usize) -> f64 {
        self.counts.map_or(1.0, |counts| counts[row])
    }

    /// The number of independent samples that these are worth, for a product of two spins.
    pub fn effective_total(&self) -> f64 {
        let inflations: Vec<f64> =
            (0..self.size).into_par_iter().map(|spin| self.inflation(spin)).collect();
        self.total / mean(&inflations)
    }

    /// The rows that are worth one sample, for the product of a spin with another like it.
    pub fn inflation(&self, spin: usize) -> f64 {
        if self.order == RowOrder::Series {
            Autocorrelation::of(self.values(spin)).own_inflation()
        } else {
            1.0
        }
    }

    /// Whether a spin never changes, where a field can follow it.
    pub fn is_constant(&self, spin: usize) -> bool {
        self.covariance.row(spin)[spin] < 1e-14
    }

    /// Whether a spin is constant, or is never seen in some state together with another.
    pub fn is_plainly_separable(&self, spin: usize) -> bool {
        let own = self.centres[spin];
        let is_forced = |other: usize| {
            let (theirs, moment) = (self.centres[other], self.moment(spin, other));
            let rarest =
                (1.0 + moment - (own + theirs).abs()).min(1.0 - moment - (own - theirs).abs());
            other != spin && !self.is_constant(other) && rarest < 1e-13
        };
        self.is_constant(spin) || (0..self.size).any(is_forced)
    }

    /// The inverse of the covariance plus a ridge.
    pub fn precision(&self, ridge: f64) -> Vec<f64> {
        let fill = |spin: usize, row: &mut [f64]| {
            row.copy_from_slice(self.covariance.row(spin));
            row[spin] += ridge + 1e-10;
        };
        Cholesky::new(self.size, fill).inverse()
    }

    /// What the couplings add to the field if each spin has some `value`. The spin's own weight is not one.
    pub fn shift(&self, spin: usize, weights: &[f64], value: impl Fn(usize) -> f64) -> f64 {
        sum_over(self.size, |other| if other == spin { 0.0 } else { weights[other] * value(other) })
    }

    /// What [`local_fields`](Self::local_fields) leaves out, if the spin's own weight is its field at the centre.
    pub fn offset(&self, spin: usize, weights: &[f64]) -> f64 {
        weights[spin] - self.shift(spin, weights, |at| self.lean(at))
    }

    /// The field that a few couplings make in each sample.
    pub fn sparse_fields(&self, couplings: &[f64]) -> Vec<f64> {
        let mut fields = vec![0.0; self.rows];
        for (other, coupling) in couplings.iter().enumerate().filter(|pair| *pair.1 != 0.0) {
            let terms = fields.iter_mut().zip(self.line(other));
            terms.for_each(|(field, &value)| *field += coupling * f64::from(value));
        }
        fields
    }

    /// How many lines, each as long as the samples, are worked on at once.
    pub fn most_lines(&self) -> usize {
        (BLOCK_VALUES / self.rows).clamp(8, BLOCK_SPINS)
    }

    /// Runs a job on blocks of spins in parallel, and joins their results in order.
    pub fn in_blocks<T: Send>(&self, job: impl Fn(Range<usize>) -> Vec<T> + Sync) -> Vec<T> {
        let threads = rayon::current_num_threads();
        let most = self.most_lines();
        let width = self.size.div_ceil(self.size.div_ceil(most).next_multiple_of(threads));
        let blocks = (0..self.size.div_ceil(width)).into_par_iter().with_max_len(1);
        blocks
            .flat_map_iter(|block| job(block * width..self.size.min((block + 1) * width)))
            .collect()
    }

    /// Writes a spin's values less its base, from the `first` sample on.
    pub fn widen(&self, spin: usize, first: usize, out: &mut [f32]) {
        let (values, base) = (&self.line(spin)[first..], self.bases[spin]);
        out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.wrapping_sub(base).into());
    }

    fn each_tile(&self, mut job: impl FnMut(usize, usize, &[f32])) {
        let mut tile = vec![0.0; self.size * TILE.min(self.rows)];
        for first in (0..self.rows).step_by(TILE) {
            let width = TILE.min(self.rows - first);
            for (spin, out) in tile.chunks_mut(width).take(self.size).enumerate() {
                self.widen(spin, first, out);
            }
            job(first, width, &tile[..self.size * width]);
        }
    }

    /// For some spins with their weights, writes what the others, less their bases, add to each
    /// one's field in each sample.
    pub fn local_fields<'w>(
        &self,
        spins: impl Iterator<Item = (usize, &'w [f64])>,
        out: &mut Vec<f32>,
    ) {
        let couplings = |(spin, weights): (usize, &'w [f64])| {
            weights
                .iter()
                .enumerate()
                .map(move |(other, &weight)| if other == spin { 0.0 } else { weight as f32 })
        };
        let weights: Vec<f32> = spins.flat_map(couplings).collect();
        let count = weights.len() / self.size;
        out.resize(count * self.rows, 0.0);
        self.each_tile(|first, width, tile| {
            multiply_single(
                [count, self.size, width],
                (&weights, [self.size, 1]),
                (tile, [width, 1]),
                &mut out[first..],
                self.rows,
            );
        });
    }

    /// The product of each of some `lines`, as long as the samples, with each spin less its base.
    pub fn correlate(&self, lines: &[f32]) -> Vec<f64> {
        let count = lines.len() / self.rows;
        let (mut totals, mut part) = (vec![0.0; count * self.size], vec![0.0; count * self.size]);
        self.each_tile(|first, width, tile| {
            multiply_single(
                [count, width, self.size],
                (&lines[first..], [self.rows, 1]),
                (tile, [1, width]),
                &mut part,
                self.size,
            );
            totals.iter_mut().zip(&part).for_each(|(total, &part)| *total += f64::from(part));
        });
        totals
    }
}
