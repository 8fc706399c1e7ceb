use std::sync::OnceLock;
use std::{fmt, panic, thread};

use crate::linalg::singular::Singular;
use crate::linalg::symmetric::Symmetric;
use crate::linalg::tridiagonal::Tridiagonal;
use crate::linalg::wide::Wide;
use crate::linear::form::shorter_side;
use crate::operator::{Operator, Shape, Side, Stored, products};
use crate::{Error, Result};

/// The Gram matrix serves while its least eigenvalue, plus the ridge, is this share of its greatest.
const GRAM_LIMIT: f64 = 1e-11;

/// Ridge regression on one matrix, for any number of right-hand sides and ridges.
///
/// It holds the tridiagonal form of `G`, the smaller of `A A^T` and `A^T A`. A solve then costs one
/// product with `A^T` and `O(min(M, N)^2)`, and has a relative error of about 1e-16 times the
/// condition number of `G + ridge I`.
///
/// Where that number passes 1e11, a singular value decomposition of a copy of `A` takes over. It is
/// built on first use, and its error grows only with the condition number of `A`. Singular values
/// below `min(2e-13, 2e-16 max(M, N))` of the greatest count as zero. If there is no memory for the
/// copy, the ridge is instead raised until `G` serves.
///
/// Results are the same on every run with the same number of threads.
///
/// ```
/// use onsager::operator::{Dense, Factorisation, Order, Shape};
///
/// let matrix = Dense::new(vec![3.0, 4.0], Shape::new(1, 2), Order::RowMajor)?;
/// let factorisation = Factorisation::new(&matrix)?;
/// assert!((factorisation.eigenvalues()[0] - 25.0).abs() < 1e-12);
///
/// // The shortest solution of 3 x + 4 y = 25.
/// let mut solution = [0.0; 2];
/// factorisation.solve(&[25.0], 0.0, &mut solution);
/// assert!((solution[0] - 3.0).hypot(solution[1] - 4.0) < 1e-12);
/// assert!((factorisation.leverage(25.0) - 0.5).abs() < 1e-12);
/// # Ok::<(), onsager::Error>(())
/// ```
pub struct Factorisation<'a> {
    lines: ShortSide<'a>,
    gram: Tridiagonal,
    eigenvalues: Vec<f64>,
    singular: OnceLock<Option<Singular>>,
}

/// How to deal with one ridge.
enum Route<'a> {
    Gram { ridge: f64 },
    Singular(&'a Singular),
}

impl<'a> Factorisation<'a> {
    /// Factorises a matrix, in the memory of about one `min(M, N)` square of `f64`.
    ///
    /// A [stored](Operator::stored) matrix is read in place. Any other costs `2 min(M, N)` products.
    ///
    /// # Errors
    ///
    /// If the matrix is empty, if `G` does not fit in memory, or if it is not finite.
    pub fn new(matrix: &'a dyn Operator) -> Result<Self> {
        let lines = ShortSide::new(matrix)?;
        Shape::new(lines.count, lines.count).fitting::<f64>()?;
        // Inside the pool, the thousands of joins wake no sleeping thread.
        rayon::scope(|_| {
            let gram = lines.gram();
            let mean_square =
                gram.diagonal().sum::<f64>() / lines.count as f64 / lines.length as f64;
            if !mean_square.is_finite() {
                return Err(Error::MatrixScale { mean_square });
            }
            let gram = Tridiagonal::new(gram);
            Ok(Self { lines, eigenvalues: gram.eigenvalues(), gram, singular: OnceLock::new() })
        })
    }

    /// The `min(M, N)` eigenvalues of `G`, in ascending order. None is negative, and each is good to
    /// about 1e-14 of the greatest.
    pub fn eigenvalues(&self) -> &[f64] {
        &self.eigenvalues
    }

    /// The eigenvalues in any order, with the small ones accurate too, at the cost of the slower
    /// route if the matrix is ill-conditioned.
    pub(crate) fn resolved_eigenvalues(&self) -> Vec<f64> {
        let Route::Singular(singular) = self.route(0.0) else { return self.eigenvalues.clone() };
        let mut eigenvalues = singular.eigenvalues();
        eigenvalues.resize(self.eigenvalues.len(), 0.0);
        eigenvalues
    }

    /// The size of the matrix.
    pub fn shape(&self) -> Shape {
        self.lines.matrix.shape()
    }

    /// Writes `(A^T A + ridge I)^-1 A^T residual`. With no ridge, that is the least-squares solution
    /// of least norm.
    ///
    /// # Panics
    ///
    /// If `residual` does not have M entries, if `out` does not have N, or if `ridge` is negative
    /// or NaN.
    pub fn solve(&self, residual: &[f64], ridge: f64, out: &mut [f64]) {
        let ShortSide { matrix, side, .. } = self.lines;
        self.shape().assert_matches(Side::Columns, residual, out);
        match (self.route(ridge), side) {
            (Route::Singular(singular), _) => singular.solve(residual, ridge, out),
            (Route::Gram { ridge }, Side::Rows) => {
                let mut weights = residual.to_vec();
                self.gram.solve(ridge, &mut weights);
                matrix.apply_transpose(&weights, out);
            }
            (Route::Gram { ridge }, Side::Columns) => {
                matrix.apply_transpose(residual, out);
                self.gram.solve(ridge, out);
            }
        }
    }

    /// The sum of `lambda / (lambda + ridge)` over the eigenvalues, which is the trace of the map
    /// from `residual` to `A out` in [`solve`](Self::solve). With no ridge it is the numerical rank.
    ///
    /// # Panics
    ///
    /// If `ridge` is negative or NaN.
    pub fn leverage(&self, ridge: f64) -> f64 {
        match self.route(ridge) {
            Route::Singular(singular) => singular.leverage(ridge),
            Route::Gram { ridge } => {
                self.eigenvalues.iter().map(|value| value / (value + ridge)).sum()
            }
        }
    }

    fn route(&self, ridge: f64) -> Route<'_> {
        assert!(ridge >= 0.0, "the ridge is {ridge:?}, but it must be zero or positive");
        let floor = (GRAM_LIMIT * self.eigenvalues[self.lines.count - 1]).max(f64::MIN_POSITIVE);
        let least_ridge = floor - self.eigenvalues[0];
        if ridge >= least_ridge {
            return Route::Gram { ridge };
        }
        let singular = self.singular.get_or_init(|| self.lines.singular());
        singular.as_ref().map_or(Route::Gram { ridge: least_ridge }, Route::Singular)
    }
}

impl fmt::Debug for Factorisation<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Factorisation")
            .field("shape", &self.shape())
            .finish_non_exhaustive()
    }
}

/// The lines on the side of a matrix that has fewer, or its rows if it is square.
#[derive(Clone, Copy)]
struct ShortSide<'a> {
    matrix: &'a dyn Operator,
    side: Side,
    count: usize,
    length: usize,
}

impl<'a> ShortSide<'a> {
    fn new(matrix: &'a dyn Operator) -> Result<Self> {
        if matrix.split().is_some() {
            return Err(Error::Unsupported { reason: "a distributed matrix cannot be factorised" });
        }
        let shape = matrix.shape().non_empty()?;
        let side = shorter_side(shape);
        Ok(Self { matrix, side, count: shape.count(side), length: shape.count(side.other()) })
    }

    fn stored(self) -> Option<Wide<'a>> {
        let (entries, order) = self.matrix.stored()?;
        let is_row_major = order.major() == self.side;
        Some(Wide { entries, rows: self.count, columns: self.length, is_row_major })
    }

    /// One line, found by a product.
    fn probe(self, index: usize) -> Vec<f64> {
        let mut unit = vec![0.0; self.count];
        unit[index] = 1.0;
        products(self.matrix, self.side.other(), &unit)
    }

    fn gram(self) -> Symmetric {
        let fill =
            |index, row: &mut [f64]| self.matrix.multiply(self.side, &self.probe(index), row);
        self.stored().map_or_else(|| Symmetric::from_rows(self.count, fill), Wide::gram)
    }

    /// The decomposition, unless memory or threads have run out.
    fn singular(self) -> Option<Singular> {
        // Beside the copy go two squares of reflections, and about four of rotations.
        Shape::new(self.count, self.length + 6 * self.count).fitting::<f64>().ok()?;
        let fill = |index, row: &mut [f64]| match self.stored() {
            Some(wide) => wide.copy_row(index, row),
            None => row.copy_from_slice(&self.probe(index)),
        };
        // Rounding to single precision gives any matrix full rank.
        let is_single = matches!(self.matrix.stored(), Some((Stored::Single(_), _)));
        let resolution = if is_single { 4.0 * f64::from(f32::EPSILON) } else { 0.0 };
        in_own_pool(|| Singular::new(self.count, self.length, resolution, fill))
    }
}

/// Runs a parallel job for which the current pool's workers may be waiting.
///
/// A worker that waits for a rayon job takes up other tasks meanwhile, and one of those could ask
/// for the very value that it is building. Waiting for a plain thread takes up nothing.
fn in_own_pool<T: Send>(job: impl FnOnce() -> T + Send) -> Option<T> {
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build().ok()?;
    thread::scope(|scope| {
        let builder = thread::Builder::new().spawn_scoped(scope, || pool.install(job)).ok()?;
        Some(builder.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}

#[cfg(test)]
mod tests;
