//! Random tables for the estimator, with their exact Gaussian posteriors.

use onsager::Model;
use onsager::channel;
use onsager::fit::{Estimator, Fit, Uncertainty};
use onsager::operator::{Dense, Order, Shape};
use onsager::prior::{self, GaussBernoulli};
use onsager::rand::RngExt;
use onsager::rand_distr::StandardNormal;
use onsager::random::{Generator, stream};
use onsager::solver::{Method, Solver};

/// Rows whose columns `i` and `j` have the correlation `c^|i - j|`, and observations of them.
#[derive(Clone)]
pub struct Data {
    pub rows: Vec<Vec<f64>>,
    pub signal: Vec<f64>,
    pub y: Vec<f64>,
}

impl Data {
    pub fn draw(
        (count, columns): (usize, usize),
        c: f64,
        model: Model<impl prior::Prior, impl channel::Channel>,
        seed: u64,
    ) -> Self {
        let mut rng = stream(seed, 6);
        let signal: Vec<f64> = (0..columns).map(|_| model.prior.sample(&mut rng)).collect();
        let row = |_| {
            let mut last: f64 = rng.sample(StandardNormal);
            let entry = |_| {
                last = c * last + (1.0 - c * c).sqrt() * rng.sample::<f64, _>(StandardNormal);
                last / (columns as f64).sqrt()
            };
            (0..columns).map(entry).collect::<Vec<_>>()
        };
        let rows: Vec<_> = (0..count).map(row).collect();
        let y = rows.iter().map(|row| model.channel.sample(dot(row, &signal), &mut rng)).collect();
        Self { rows, signal, y }
    }

    /// Draws the observations again, each from its row and its projection.
    pub fn observe(&mut self, seed: u64, draw: impl Fn(&[f64], f64, &mut Generator) -> f64) {
        let mut rng = stream(seed, 7);
        self.y = self.rows.iter().map(|row| draw(row, dot(row, &self.signal), &mut rng)).collect();
    }

    /// Takes away the rows after the first `count`, as new ones.
    pub fn split_off(&mut self, count: usize) -> Self {
        Self {
            rows: self.rows.split_off(count),
            signal: self.signal.clone(),
            y: self.y.split_off(count),
        }
    }

    /// The mean squared error with which a regression predicts these rows.
    pub fn mse(&self, fit: &Fit) -> f64 {
        let miss =
            |(row, y): (&Vec<f64>, &f64)| y - dot(row, &fit.coefficients) - fit.intercept.unwrap();
        self.rows.iter().zip(&self.y).map(|pair| miss(pair).powi(2)).sum::<f64>()
            / self.y.len() as f64
    }

    pub fn matrix(&self) -> Dense<'static, f64> {
        let shape = Shape::new(self.rows.len(), self.rows[0].len());
        Dense::new(self.rows.concat(), shape, Order::RowMajor).unwrap()
    }

    pub fn fit(&self, estimator: &Estimator<'_>) -> Fit {
        let fit = estimator.fit(&self.matrix(), &self.y).unwrap();
        assert!(fit.converged(), "{fit:?}");
        fit
    }

    pub fn uncertainty(&self, fit: &Fit) -> Uncertainty {
        fit.assess(&self.matrix(), &self.y).unwrap().uncertainty.unwrap()
    }

    /// The log-evidence, mean and covariance under independent Gaussian priors of these `variances`,
    /// by conditioning on one row at a time.
    pub fn posterior(&self, variances: &[f64], noise: f64) -> (f64, Vec<f64>, Vec<Vec<f64>>) {
        let count = variances.len();
        let line = |at| (0..count).map(|other| f64::from(at == other) * variances[at]).collect();
        let mut covariance: Vec<Vec<f64>> = (0..count).map(line).collect();
        let (mut ln_evidence, mut mean) = (0.0, vec![0.0; count]);
        for (row, y) in self.rows.iter().zip(&self.y) {
            let gains: Vec<f64> = covariance.iter().map(|line| dot(line, row)).collect();
            let (spread, surprise) = (noise + dot(&gains, row), y - dot(row, &mean));
            ln_evidence -= 0.5 * (spread.ln() + surprise * surprise / spread);
            for ((mean, line), gain) in mean.iter_mut().zip(&mut covariance).zip(&gains) {
                *mean += gain * surprise / spread;
                line.iter_mut().zip(&gains).for_each(|(own, other)| *own -= gain * other / spread);
            }
        }
        (ln_evidence, mean, covariance)
    }
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

pub fn noise(variance: f64) -> channel::Gaussian {
    channel::Gaussian::new(variance).unwrap()
}

pub fn sparse(density: f64, variance: f64) -> GaussBernoulli {
    GaussBernoulli::with_slab(density, prior::Gaussian::new(0.0, variance).unwrap()).unwrap()
}

pub fn using(method: Method) -> Estimator<'static> {
    Estimator::new().with_solver(Solver::new().with_method(method))
}

#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "at {at}, {found} is not {expected}");
    }
}

/// The share of the coefficients whose 95% interval holds the truth, in the mean over some tables.
pub fn coverage(tables: u64, draw: impl Fn(u64) -> Data) -> f64 {
    let share = |data: Data| {
        let fit = data.fit(&Estimator::new());
        let errors = data.uncertainty(&fit).standard_errors;
        let covers =
            |&at: &usize| (fit.coefficients[at] - data.signal[at]).abs() < 1.96 * errors[at];
        (0..errors.len()).filter(covers).count() as f64 / errors.len() as f64
    };
    (0..tables).map(draw).map(share).sum::<f64>() / tables as f64
}
