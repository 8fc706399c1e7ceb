use std::sync::{Mutex, PoisonError};

use super::LinearStep;
use crate::debug::debug_fields;
use crate::linear::form::shorter_side;
use crate::linear::krylov::{Lanczos, descend};
use crate::numeric::vector::{add_scaled, dot, rescale, squared_norm};
use crate::operator::{Block, Operator, Shape, Side, Sums, products};
use crate::random::{signs, stream};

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
        let probes = probes(matrix);
        let mean = probes.iter().map(Lanczos::mean_eigenvalue).sum::<f64>() / probes.len() as f64;
        Self { matrix, least_ridge: LEAST_RIDGE * mean, probes: Mutex::new(probes) }
    }
}

/// The product with the Gram matrix of the lines on `side`.
fn gram(matrix: &dyn Operator, side: Side) -> impl FnMut(&[f64], &mut [f64]) {
    let mut work = vec![0.0; matrix.shape().count(side.other())];
    move |input, out| {
        matrix.round_trip(side.other(), input, Block::new(&mut work), &|_| Sums::default(), out);
    }
}

/// The smaller Gram matrix as some random vectors see it, which serves every ridge.
fn probes(matrix: &dyn Operator) -> Vec<Lanczos> {
    let side = shorter_side(matrix.shape());
    let (length, map) = (matrix.shape().count(side), &mut gram(matrix, side));
    let start = |index| Lanczos::new(map, &signs(length, &mut stream(0, index as u64)));
    (0..(10_000 / length).clamp(1, 32)).map(start).collect()
}

impl LinearStep for ConjugateGradients<'_> {
    fn shape(&self) -> Shape {
        self.matrix.shape()
    }

    fn solve(&self, residual: &[f64], ridge: f64, out: &mut [f64]) -> f64 {
        let ridge = ridge.max(self.least_ridge);
        let (mut gram, mut image) = (gram(self.matrix, Side::Columns), vec![0.0; out.len()]);
        let mut map = |vector: &[f64], image: &mut [f64]| {
            gram(vector, image);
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

        let size = squared_norm(&gradient);
        let goal =
            (ACCURACY * ACCURACY * target).min(PROGRESS * PROGRESS * size).max(1e-28 * target);
        let left = descend(&mut map, out, gradient, goal);
        if left == 0.0 { 0.0 } else { (left / target).sqrt() }
    }

    fn leverage(&self, ridge: f64) -> f64 {
        // No lock is held during products, which may run other jobs while they wait.
        let kept = || self.probes.lock().unwrap_or_else(PoisonError::into_inner);
        let mut probes = std::mem::take(&mut *kept());
        if probes.is_empty() {
            probes = self::probes(self.matrix);
        }
        let ridge = ridge.max(self.least_ridge);
        let side = shorter_side(self.shape());
        let map = &mut gram(self.matrix, side);
        let total: f64 = probes.iter_mut().map(|probe| probe.mean_leverage(map, ridge)).sum();
        let lines = self.shape().count(side) as f64;
        let leverage = lines * total / probes.len() as f64;
        *kept() = probes;
        leverage
    }
}
