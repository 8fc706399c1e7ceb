//! The iterative form: conjugate gradients on the system scaled to a unit diagonal, and random probes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::form::PROBES;
use super::inverse::{Inverse, Weights, is_live, log_product};
use super::krylov::{Lanczos, descend};
use super::squares::Squares;
use crate::numeric::vector::{add_scaled, mean, product, squared_norm};
use crate::operator::{Block, Operator, Side, Sums, products};
use crate::random::{signs, stream};
use crate::{Error, Result};

/// The relative residuals at which a solve stops, and one for a probe.
const ACCURACY: f64 = 1e-11;
const PROBE_ACCURACY: f64 = 1e-6;

pub(super) struct Iterative<'a> {
    matrix: &'a dyn Operator,
    weights: Weights,
    squares: Squares,
    /// The diagonal of `ridge D`, and that of `H` to the power -1/2. Both are zero for a
    /// coefficient that is held.
    penalties: Vec<f64>,
    scales: Vec<f64>,
    probes: usize,
    /// The leverages and the diagonal of the inverse, which come from the same solves.
    estimates: Mutex<Option<[Vec<f64>; 2]>>,
    /// The bits of a number that is not negative, which are ordered as it is.
    shortfall: AtomicU64,
}

impl<'a> Iterative<'a> {
    pub fn new(matrix: &'a dyn Operator, weights: Weights) -> Result<Self> {
        let (squares, shape) = (Squares::new(matrix, &weights[Side::Rows]), matrix.shape());
        let mean_square = mean(&squares.values) / shape.rows as f64;
        if !mean_square.is_finite() {
            return Err(Error::MatrixScale { mean_square });
        }
        let mut form = Self {
            matrix,
            weights,
            squares,
            penalties: Vec::new(),
            scales: Vec::new(),
            probes: PROBES,
            estimates: Mutex::default(),
            shortfall: AtomicU64::default(),
        };
        form.set_ridge(1.0);
        Ok(form)
    }

    /// The product with the scaled system, in one pass over the matrix.
    fn map(&self) -> impl FnMut(&[f64], &mut [f64]) {
        let precisions = &self.weights[Side::Rows];
        let mut work = vec![0.0; precisions.len()];
        let weigh = move |block: Block<'_>| {
            let pairs = block.work.iter_mut().zip(&precisions[block.first..]);
            pairs.for_each(|(entry, precision)| *entry *= precision);
            Sums::default()
        };
        move |vector, out| {
            let vector = product(&self.scales, vector);
            self.matrix.round_trip(Side::Rows, &vector, Block::new(&mut work), &weigh, out);
            for (at, out) in out.iter_mut().enumerate() {
                *out = self.scales[at] * (*out + self.penalties[at] * vector[at]);
            }
        }
    }

    fn solve_to(&self, accuracy: f64, vector: &[f64]) -> Vec<f64> {
        let (residual, mut solution) = (product(&self.scales, vector), vec![0.0; vector.len()]);
        let size = squared_norm(&residual);
        let left = descend(&mut self.map(), &mut solution, residual, accuracy * accuracy * size);
        if left != 0.0 {
            self.shortfall.fetch_max((left / size).sqrt().abs().to_bits(), Ordering::Relaxed);
        }
        product(&self.scales, &solution)
    }

    fn kept(&self) -> MutexGuard<'_, Option<[Vec<f64>; 2]>> {
        self.estimates.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn estimate(&self, side: Side) -> Vec<f64> {
        // No lock is held during products, which may run other jobs while they wait.
        let kept = self.kept().clone();
        let estimates = kept.unwrap_or_else(|| self.sample());
        self.kept().insert(estimates)[side].clone()
    }

    /// With random signs `y` and `z`, `x = H^-1 (A^T W^1/2 y + D^1/2 z)` has the covariance `H^-1`.
    ///
    /// A row's fit `W^1/2 A x` has its leverage as variance, and what that leaves of `y` has the
    /// complement. Their ratio stays between 0 and 1, and is accurate at both ends. The same holds
    /// for `D^1/2 x` and `z`.
    fn sample(&self) -> [Vec<f64>; 2] {
        let roots = [&self.weights[Side::Rows], &self.penalties].map(|weights| roots(weights));
        let mut sums = roots.each_ref().map(|roots| vec![[0.0; 2]; roots.len()]);
        let mut coupled = vec![0.0; self.scales.len()];
        for probe in 0..self.probes {
            let rng = &mut stream(1, probe as u64);
            let noise = roots.each_ref().map(|roots| signs(roots.len(), rng));
            let weighted = |side: Side| product(&roots[side], &noise[side]);
            let mut source = products(self.matrix, Side::Columns, &weighted(Side::Rows));
            add_scaled(&mut source, 1.0, &weighted(Side::Columns));
            let draw = self.solve_to(PROBE_ACCURACY, &source);
            for (at, sum) in coupled.iter_mut().enumerate() {
                *sum += (draw[at] - source[at] * self.scales[at].powi(2)).powi(2);
            }
            let values = [products(self.matrix, Side::Rows, &draw), draw];
            for side in Side::BOTH {
                for (at, [square, left]) in sums[side].iter_mut().enumerate() {
                    *square += values[side][at].powi(2);
                    *left += (noise[side][at] - roots[side][at] * values[side][at]).powi(2);
                }
            }
        }
        let variance = |side: Side, at: usize| {
            let [square, left] = sums[side][at];
            square / (roots[side][at].powi(2) * square + left)
        };
        let leverage = |(at, precision)| precision * variance(Side::Rows, at);
        // Given the others, a coefficient's variance is known, so only their share needs probes.
        let entry = |(at, scale): (usize, &f64)| match self.squares.are_exact {
            true => scale * scale + coupled[at] / self.probes as f64,
            false => variance(Side::Columns, at),
        };
        [
            self.weights[Side::Rows].iter().enumerate().map(leverage).collect(),
            self.scales.iter().enumerate().map(entry).collect(),
        ]
    }
}

fn roots(weights: &[f64]) -> Vec<f64> {
    weights.iter().map(|weight| weight.sqrt()).collect()
}

impl Inverse for Iterative<'_> {
    fn set_ridge(&mut self, ridge: f64) {
        let entry = |(&variance, &square): (&f64, &f64)| {
            let (penalty, total) = (ridge / variance, square + ridge / variance);
            if total.is_finite() && is_live(total) {
                (penalty, total.sqrt().recip())
            } else {
                (0.0, 0.0)
            }
        };
        (self.penalties, self.scales) =
            self.weights[Side::Columns].iter().zip(&self.squares.values).map(entry).unzip();
        (self.estimates, self.shortfall) = Default::default();
    }

    fn solve(&self, vector: &[f64]) -> Vec<f64> {
        self.solve_to(ACCURACY, vector)
    }

    fn fit(&self, targets: &[f64]) -> Vec<f64> {
        let weighted = product(&self.weights[Side::Rows], targets);
        self.solve(&products(self.matrix, Side::Columns, &weighted))
    }

    fn diagonal(&self) -> Vec<f64> {
        self.estimate(Side::Columns)
    }

    fn leverages(&self) -> Vec<f64> {
        self.estimate(Side::Rows)
    }

    fn log_determinant(&self) -> f64 {
        let live: Vec<f64> = self.scales.iter().map(|&scale| f64::from(scale > 0.0)).collect();
        let (count, map) = (squared_norm(&live), &mut self.map());
        if count == 0.0 {
            return 0.0;
        }
        let estimate = |probe: usize| {
            let probe = product(&live, &signs(live.len(), &mut stream(2, probe as u64)));
            Lanczos::new(map, &probe).mean_logarithm(map)
        };
        count * (0..self.probes).map(estimate).sum::<f64>() / self.probes as f64
            - 2.0 * log_product(&self.scales)
    }

    fn set_probes(&mut self, count: usize) {
        (self.probes, self.estimates) = (count, Mutex::default());
    }

    fn shortfall(&self) -> f64 {
        f64::from_bits(self.shortfall.load(Ordering::Relaxed))
    }
}
