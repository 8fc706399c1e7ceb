//! The complexity of a class on one matrix, whose rows are the samples.

mod annealing;
mod descent;
mod enumeration;
mod signs;

use rayon::prelude::*;

use super::Weights;
use crate::Result;
use crate::error::{matrix_entry, non_negative, require};
use crate::numeric::Average;
use crate::numeric::vector::squared_norm;
use crate::operator::{Operator, Side, products};
use crate::random::{self, Generator};
use signs::{Columns, level};

/// A class of functions of a row `x`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// `w . x`.
    Linear {
        /// The greatest Euclidean norm of `w`.
        radius: f64,
    },
    /// `sign(w . x)`, which is +1 at zero.
    Perceptron(Weights),
}

/// The mean, over random labels, of the best correlation with them that a class can reach (5.8).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Empirical {
    class: Class,
    trials: usize,
    seed: u64,
}

/// An empirical Rademacher complexity.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Measurement {
    /// The mean over the draws of labels, with its standard error.
    pub complexity: Average,
    /// Whether the best function was found for every draw. If not, this is a lower bound.
    pub is_exact: bool,
}

impl Empirical {
    /// With 100 draws of labels, from the seed 0.
    pub fn new(class: Class) -> Self {
        Self { class, trials: 100, seed: 0 }
    }

    /// Sets the number of draws, from 2 to a million.
    pub fn with_trials(self, trials: usize) -> Self {
        Self { trials, ..self }
    }

    /// Sets the seed.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Measures a matrix. Binary weights are enumerated if there are at most 24 of them, and
    /// `2^N M` is at most 2^32. Any other perceptron is optimised, on a dense copy of the matrix.
    pub fn of(&self, matrix: &dyn Operator) -> Result<Measurement> {
        let is_allowed = (2..=1_000_000).contains(&self.trials);
        require("the number of trials", self.trials as f64, is_allowed, "from 2 to a million")?;
        let shape = matrix.shape().non_empty()?;
        let (mut scores, is_exact) = match self.class {
            Class::Linear { radius } => (self.linear(matrix, radius)?, true),
            Class::Perceptron(Weights::Binary) if enumeration::is_feasible(shape) => {
                (self.enumerate(&Columns::of(matrix)?.levelled()), true)
            }
            Class::Perceptron(Weights::Binary) => {
                (self.anneal(&Columns::of(matrix)?.levelled()), false)
            }
            Class::Perceptron(Weights::Spherical) => (self.descend(Columns::of(matrix)?), false),
        };
        let is_exact = is_exact || scores.iter().all(|&score| score == 1.0);
        let unit = level(&mut scores);
        let mut complexity = Average::of(&scores);
        complexity.mean *= unit;
        complexity.standard_error = complexity.standard_error.map(|error| unit * error);
        Ok(Measurement { complexity, is_exact })
    }

    /// The labels of one trial, and its generator.
    fn draw(&self, trial: usize, rows: usize) -> (Vec<f64>, Generator) {
        let mut rng = random::stream(self.seed, trial as u64);
        (random::signs(rows, &mut rng), rng)
    }

    fn linear(&self, matrix: &dyn Operator, radius: f64) -> Result<Vec<f64>> {
        let rows = matrix.shape().rows;
        let scale = non_negative("the radius", radius)? / rows as f64;
        let score = |trial| {
            let mut sums = products(matrix, Side::Columns, &self.draw(trial, rows).0);
            scale * level(&mut sums) * squared_norm(&sums).sqrt()
        };
        let scores: Vec<f64> = (0..self.trials).into_par_iter().map(score).collect();
        if !scores.iter().all(|score| score.is_finite()) {
            check_entries(matrix)?;
        }
        Ok(scores)
    }

    fn enumerate(&self, columns: &Columns) -> Vec<f64> {
        let labels = |trial| self.draw(trial, columns.rows).0;
        let scores =
            |trials: Vec<usize>| enumeration::best_scores(columns, trials.into_iter().map(labels));
        (0..self.trials).into_par_iter().chunks(enumeration::BATCH).flat_map_iter(scores).collect()
    }

    fn anneal(&self, columns: &Columns) -> Vec<f64> {
        let score = |trial| {
            let (labels, mut rng) = self.draw(trial, columns.rows);
            annealing::best_score(columns, &labels, &mut rng)
        };
        (0..self.trials).into_par_iter().map(score).collect()
    }

    fn descend(&self, columns: Columns) -> Vec<f64> {
        let (rows, span) = (columns.rows, descent::Span::of(columns));
        let labels = |trial| self.draw(trial, rows).0;
        let scores = |trials: Vec<usize>| {
            span.best_scores(&trials.into_iter().flat_map(labels).collect::<Vec<_>>())
        };
        (0..self.trials).into_par_iter().chunks(descent::BATCH).flat_map_iter(scores).collect()
    }
}

/// Names an entry that is not a usable number.
fn check_entries(matrix: &dyn Operator) -> Result<()> {
    let mut line = vec![0.0; matrix.shape().rows];
    (0..matrix.shape().columns).try_for_each(|column| {
        matrix.copy_lines(Side::Columns, &[column], &mut line);
        line.iter().enumerate().try_for_each(|(row, &entry)| matrix_entry(row, column, entry))
    })
}
