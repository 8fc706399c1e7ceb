use std::sync::{Mutex, PoisonError};

use super::LinearStep;
use crate::debug::debug_fields;
use crate::numeric::vector::{add_scaled, dot, rescale, scaled, squared_norm};
use crate::operator::{Block, Operator, Shape, Side, Sums, products};
use crate::random::{signs, stream};

const MAX_STEPS: usize = 1000;

/// The relative size of the gradient at which a solve stops. A warm start must also improve by
/// `PROGRESS`, so that the answers converge as the solver does.
const ACCURACY: f64 = 1e-6;
const PROGRESS: f64 = 1e-2;

/// The least ridge, relative to the mean eigenvalue. Smaller eigenvalues are out of reach.
const LEAST_RIDGE: f64 = 1e-9;

/// The linear step for any operator: warm-started conjugate gradients, with a stochastic Lanczos
/// estimate of the leverage that is good to about one percent.
///
/// Its cost grows with the condition number, up to 1000 steps for a solve.
pub struct ConjugateGradients<'a> {
    matrix: &'a dyn Operator,
    least_ridge: f64,
    /// Run only as far as the ridges so far have needed.
    probes: Mutex<Vec<Lanczos>>,
}

debug_fields!(ConjugateGradients<'_> { least_ridge });

impl<'a> ConjugateGradients<'a> {
    /// The step for this matrix.
    pub fn new(matrix: &'a dyn Operator) -> Self {
        let probes = Lanczos::probes(matrix);
        let mean = probes.iter().map(|probe| probe.diagonal[0]).sum::<f64>() / probes.len() as f64;
        Self { matrix, least_ridge: LEAST_RIDGE * mean, probes: Mutex::new(probes) }
    }
}

/// Writes the Gram matrix of the lines on `side` times `input`.
fn gram(matrix: &dyn Operator, side: Side, input: &[f64], work: &mut [f64], out: &mut [f64]) {
    matrix.round_trip(side.other(), input, Block::new(work), &|_| Sums::default(), out);
}

impl LinearStep for ConjugateGradients<'_> {
    fn shape(&self) -> Shape {
        self.matrix.shape()
    }

    fn solve(&self, residual: &[f64], ridge: f64, out: &mut [f64]) -> f64 {
        let ridge = ridge.max(self.least_ridge);
        let (mut work, mut image) = (vec![0.0; residual.len()], vec![0.0; out.len()]);
        let mut map = |vector: &[f64], image: &mut [f64]| {
            gram(self.matrix, Side::Columns, vector, &mut work, image);
            add_scaled(image, ridge, vector);
        };
        let mut gradient = products(self.matrix, Side::Columns, residual);
        let target = squared_norm(&gradient);

        // The earlier answer may be on another scale, so take its best multiple.
        map(out, &mut image);
        let multiple = Some(dot(out, &gradient) / dot(out, &image))
            .filter(|multiple| multiple.is_finite())
            .unwrap_or(0.0);
        rescale(out, multiple);
        add_scaled(&mut gradient, -multiple, &image);

        let (mut direction, mut size) = (gradient.clone(), squared_norm(&gradient));
        let goal =
            (ACCURACY * ACCURACY * target).min(PROGRESS * PROGRESS * size).max(1e-28 * target);
        for _ in 0..MAX_STEPS {
            if size <= goal {
                return 0.0;
            }
            map(&direction, &mut image);
            let step = size / dot(&direction, &image);
            add_scaled(out, step, &direction);
            add_scaled(&mut gradient, -step, &image);
            let last_size = std::mem::replace(&mut size, squared_norm(&gradient));
            direction
                .iter_mut()
                .zip(&gradient)
                .for_each(|(entry, gradient)| *entry = gradient + size / last_size * *entry);
        }
        (size / target).sqrt()
    }

    fn leverage(&self, ridge: f64) -> f64 {
        // No lock is held during products, which may run other jobs while they wait.
        let kept = || self.probes.lock().unwrap_or_else(PoisonError::into_inner);
        let mut probes = std::mem::take(&mut *kept());
        if probes.is_empty() {
            probes = Lanczos::probes(self.matrix);
        }
        let ridge = ridge.max(self.least_ridge);
        let total: f64 = probes.iter_mut().map(|probe| probe.leverage(self.matrix, ridge)).sum();
        let lines = self.shape().count(probes[0].side) as f64;
        let leverage = lines * total / probes.len() as f64;
        *kept() = probes;
        leverage
    }
}

/// The smaller Gram matrix as one random vector sees it: a tridiagonal matrix that serves every ridge.
struct Lanczos {
    side: Side,
    vectors: [Vec<f64>; 2],
    diagonal: Vec<f64>,
    couplings: Vec<f64>,
}

impl Lanczos {
    fn probes(matrix: &dyn Operator) -> Vec<Self> {
        let shape = matrix.shape();
        let side = if shape.rows <= shape.columns { Side::Rows } else { Side::Columns };
        let length = shape.count(side);
        let start = |index| {
            let vector = scaled(
                &signs(length, &mut stream(0, index as u64)),
                (length as f64).sqrt().recip(),
            );
            let mut probe = Self {
                side,
                vectors: [vec![0.0; length], vector],
                diagonal: Vec::new(),
                couplings: Vec::new(),
            };
            probe.advance(matrix);
            probe
        };
        (0..(10_000 / length).clamp(1, 32)).map(start).collect()
    }

    fn advance(&mut self, matrix: &dyn Operator) {
        let [previous, current] = &mut self.vectors;
        let mut next = vec![0.0; current.len()];
        gram(
            matrix,
            self.side,
            current,
            &mut vec![0.0; matrix.shape().count(self.side.other())],
            &mut next,
        );
        let diagonal = dot(&next, current);
        add_scaled(&mut next, -diagonal, current);
        add_scaled(&mut next, -self.couplings.last().unwrap_or(&0.0), previous);
        let coupling = squared_norm(&next).sqrt();
        *previous = std::mem::replace(current, scaled(&next, coupling.recip()));
        self.diagonal.push(diagonal);
        self.couplings.push(coupling);
    }

    /// The Gauss rule of this many `steps` for the mean of `eigenvalue / (eigenvalue + ridge)`, as
    /// a continued fraction.
    fn estimate(&self, steps: usize, ridge: f64) -> f64 {
        let level = |below: f64, at: usize| {
            self.couplings[at - 1].powi(2) / (self.diagonal[at] + ridge - below)
        };
        let effective = (self.diagonal[0] - (1..steps).rev().fold(0.0, level)).max(0.0);
        effective / (effective + ridge)
    }

    /// Doubles the steps until the estimate settles, or the vector has seen every eigenvalue.
    fn leverage(&mut self, matrix: &dyn Operator, ridge: f64) -> f64 {
        let mut steps = 16;
        loop {
            while self.diagonal.len() < steps {
                if self.couplings[self.diagonal.len() - 1] <= 1e-10 * self.diagonal[0] {
                    return self.estimate(self.diagonal.len(), ridge);
                }
                self.advance(matrix);
            }
            let (rough, fine) = (self.estimate(steps / 2, ridge), self.estimate(steps, ridge));
            if (rough - fine).abs() <= 1e-3 * fine.min(1.0 - fine) || steps >= MAX_STEPS {
                return fine;
            }
            steps *= 2;
        }
    }
}
