//! Random tables with the flaws of real ones.

use std::path::Path;

use onsager::rand::RngExt;
use onsager::rand_distr::StandardNormal;
use onsager::random::Generator;

use crate::parts::{Teacher, one_of, scale};

pub struct Data {
    pub columns: Vec<Vec<f64>>,
    pub observations: Vec<f64>,
}

impl Data {
    pub fn draw(rng: &mut Generator, teacher: &Teacher) -> Self {
        let rows = one_of(rng, &[1, 3, 10, 30, 30, 60, 60, 120]);
        let width: usize = one_of(rng, &[1, 2, 5, 5, 12, 30, 60]);
        let correlation: f64 = one_of(rng, &[0.0, 0.0, 0.0, 0.9, 0.9999]);
        let offset = one_of(rng, &[0.0, 0.0, 0.0, 1.0, 100.0]);
        let [is_binary, is_uneven, is_flawed] =
            [0.15, 0.2, 0.25].map(|share| rng.random_bool(share));
        let mut base: Vec<f64> = (0..rows).map(|_| rng.sample(StandardNormal)).collect();
        let mut columns: Vec<Vec<f64>> = Vec::new();
        for index in 0..width {
            let fresh = (1.0 - correlation * correlation).sqrt();
            for entry in &mut base {
                *entry = correlation * *entry + fresh * rng.sample::<f64, _>(StandardNormal);
            }
            let size = if is_uneven { scale(rng) } else { 1.0 } / (width as f64).sqrt();
            let value = |&x: &f64| size * (offset + if is_binary { f64::from(x > 0.5) } else { x });
            columns.push(match if is_flawed { rng.random_range(0..8) } else { 8 } {
                0 => vec![0.0; rows],
                1 => vec![0.7 * size; rows],
                2 if index > 0 => columns[index - 1].clone(),
                _ => base.iter().map(value).collect(),
            });
        }
        let signal: Vec<f64> = (0..width).map(|_| teacher.prior.sample(rng)).collect();
        let mut data = Self { columns, observations: vec![0.0; rows] };
        let projections = data.project(&signal, 0.0);
        // A count can overflow, and a file cannot hold that.
        data.observations =
            projections.iter().map(|&z| teacher.channel.sample(z, rng).min(1e100)).collect();
        data
    }

    pub fn project(&self, coefficients: &[f64], intercept: f64) -> Vec<f64> {
        let mut sums = vec![intercept; self.observations.len()];
        for (column, coefficient) in self.columns.iter().zip(coefficients) {
            sums.iter_mut().zip(column).for_each(|(sum, entry)| *sum += coefficient * entry);
        }
        sums
    }

    /// Writes CSV, with the target as the column `y`.
    pub fn write(&self, path: &Path) {
        let names: String = (0..self.columns.len()).map(|index| format!(",x{index}")).collect();
        let mut text = format!("y{names}");
        for (row, y) in self.observations.iter().enumerate() {
            text += &format!("\n{y:e}");
            text.extend(self.columns.iter().map(|column| format!(",{:e}", column[row])));
        }
        std::fs::write(path, text).unwrap();
    }
}
