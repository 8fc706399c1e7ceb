use rayon::prelude::*;

use super::*;
use crate::linalg::orthonormal::orthonormalise_rows;
use crate::linalg::testing::{assert_close, gaussian, on_threads};
use crate::numeric::vector::{add_scaled, dot, scaled};
use crate::operator::{Dense, Element, Order};

/// An operator that is known only by its products.
struct Unstored<F>(Shape, F);

impl<F: Fn(Side, &[f64], &mut [f64]) + Send + Sync> Operator for Unstored<F> {
    fn shape(&self) -> Shape {
        self.0
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.1(Side::Rows, x, out);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.1(Side::Columns, s, out);
    }
}

fn dense<T: Element>(
    shape: Shape,
    order: Order,
    entry: impl Fn(usize, usize) -> f64,
) -> Dense<'static, T> {
    let Shape { rows, columns } = shape;
    let entries = (0..rows * columns).map(|at| match order {
        Order::RowMajor => entry(at / columns, at % columns),
        Order::ColumnMajor => entry(at % rows, at / rows),
    });
    Dense::new(entries.map(T::from_f64).collect::<Vec<T>>(), shape, order).unwrap()
}

fn solution(factorisation: &Factorisation, residual: &[f64], ridge: f64) -> Vec<f64> {
    let mut out = vec![f64::NAN; factorisation.shape().columns];
    factorisation.solve(residual, ridge, &mut out);
    out
}

/// Checks a matrix with these singular values, in ascending order, against its construction.
fn check_spectrum(shape: Shape, values: &[f64], ridges: &[f64], tolerance: f64) {
    let Shape { rows, columns } = shape;
    let [left, right] = [(rows, 1), (columns, 2)].map(|(length, seed)| {
        let mut basis = gaussian(values.len() * length, seed);
        orthonormalise_rows(values.len(), length, &mut basis);
        basis
    });
    let triples = || values.iter().zip(left.chunks(rows).zip(right.chunks(columns)));
    let matrix = dense::<f64>(shape, Order::RowMajor, |row, column| {
        triples().map(|(value, (left, right))| value * left[row] * right[column]).sum()
    });
    let factorisation = Factorisation::new(&matrix).unwrap();
    let squares: Vec<f64> = values.iter().map(|value| value * value).collect();
    assert_close(factorisation.eigenvalues(), &squares, 1e-14);
    assert!(factorisation.eigenvalues().is_sorted() && factorisation.eigenvalues()[0] >= 0.0);

    let residual = products(&matrix, Side::Rows, &gaussian(columns, 3));
    for &ridge in ridges {
        let (mut truth, mut leverage) = (vec![0.0; columns], 0.0);
        for (value, (left, right)) in triples().filter(|(value, _)| **value > 0.0) {
            let gain = value / (value * value + ridge);
            add_scaled(&mut truth, gain * dot(left, &residual), right);
            leverage += gain * value;
        }
        assert_close(&solution(&factorisation, &residual, ridge), &truth, tolerance);
        assert_close(&[factorisation.leverage(ridge)], &[leverage], tolerance);
    }
}

fn shapes(size: usize) -> [Shape; 3] {
    [Shape::new(size, 2 * size + 1), Shape::new(size, size), Shape::new(size + 3, size)]
}

/// Values that rise geometrically to 1.
fn graded(size: usize, condition: f64) -> Vec<f64> {
    (0..size)
        .rev()
        .map(|index| condition.powf(-(index as f64) / (size - 1).max(1) as f64))
        .collect()
}

#[test]
fn every_size_matches_its_known_spectrum_at_full_and_half_rank() {
    for size in (1..=75).chain([129, 270]) {
        for shape in shapes(size) {
            let mut values = graded(size, 4.0);
            check_spectrum(shape, &values, &[0.0, 0.3, f64::INFINITY], 1e-13);
            values[..size / 2].fill(0.0);
            check_spectrum(shape, &values, &[0.0, 1e-14, 0.3], 1e-13);
            values[size / 2..].fill(1.0);
            check_spectrum(shape, &values, &[0.0], 1e-13);
            check_spectrum(shape, &vec![1.0; size], &[0.0], 1e-13);
        }
    }
}

#[test]
fn the_error_follows_the_condition_number_and_not_its_square() {
    for shape in [2, 9, 100].into_iter().flat_map(shapes) {
        for condition in [1e6, 1e9, 1e12] {
            let values = graded(shape.rows.min(shape.columns), condition);
            check_spectrum(shape, &values, &[0.0, condition.powi(-2)], 1e-15 * condition);
        }
    }
}

#[test]
fn any_scale_will_do() {
    for scale in [1e-100, 1e100] {
        for shape in shapes(40) {
            let mut values = scaled(&graded(40, 4.0), scale);
            check_spectrum(shape, &values, &[0.0, scale * scale], 1e-13);
            values[0] = 0.0;
            check_spectrum(shape, &values, &[0.0, scale * scale], 1e-13);
        }
    }
}

#[test]
fn every_kind_of_storage_solves_the_normal_equations() {
    let shapes = [(1, 9), (9, 1), (37, 37), (45, 530), (530, 45)];
    for shape in shapes.map(|(rows, columns)| Shape::new(rows, columns)) {
        let (entries, residual) =
            (gaussian(shape.rows * shape.columns, 4), gaussian(shape.rows, 5));
        // Lines repeat on both sides, and some are zero.
        let entry = |row: usize, column: usize| match (row % 30, column % 33) {
            (5, _) | (_, 7) => 0.0,
            (row, column) => f64::from(entries[row * shape.columns + column] as f32),
        };
        for order in [Order::RowMajor, Order::ColumnMajor] {
            let (double, single) =
                (dense::<f64>(shape, order, entry), dense::<f32>(shape, order, entry));
            let unstored = Unstored(shape, |side, input: &[f64], out: &mut [f64]| {
                double.multiply(side, input, out)
            });
            for matrix in [&double as &dyn Operator, &single, &unstored] {
                let factorisation = Factorisation::new(matrix).unwrap();
                assert_eq!(
                    factorisation.leverage(0.0),
                    shape.rows.min(shape.columns).min(29) as f64
                );
                for ridge in [0.0, 2.0] {
                    let found = solution(&factorisation, &residual, ridge);
                    let mut image =
                        products(matrix, Side::Columns, &products(matrix, Side::Rows, &found));
                    add_scaled(&mut image, ridge, &found);
                    assert_close(&image, &products(matrix, Side::Columns, &residual), 1e-12);
                }
            }
        }
    }
}

#[test]
fn constant_matrices_have_rank_one_or_none() {
    for shape in [1, 2, 50, 200].into_iter().flat_map(shapes) {
        for entry in [0.0, 1.0] {
            let matrix = dense::<f64>(shape, Order::RowMajor, |_, _| entry);
            let factorisation = Factorisation::new(&matrix).unwrap();
            let found = solution(&factorisation, &vec![1.0; shape.rows], 0.0);
            assert_close(&found, &vec![entry / shape.columns as f64; shape.columns], 1e-12);
            assert_eq!(factorisation.leverage(0.0), entry);
        }
    }
}

#[test]
fn workers_can_all_ask_for_the_decomposition_at_once() {
    let entries = gaussian(500 * 450, 6);
    let matrix = dense::<f64>(Shape::new(500, 520), Order::RowMajor, |row, column| {
        entries[row * 450 + column % 450]
    });
    let trace = dot(matrix.entries(), matrix.entries());
    for threads in [1, 2, 5] {
        on_threads(threads, || {
            let factorisation = Factorisation::new(&matrix).unwrap();
            assert_close(&[factorisation.eigenvalues().iter().sum()], &[trace], 1e-14);
            (0..64).into_par_iter().for_each(|_| assert_eq!(factorisation.leverage(0.0), 450.0));
        });
    }
}

#[test]
fn unusable_operators_are_refused() {
    let refusal = |size| {
        let matrix =
            Unstored(Shape::new(size, size), |_, _: &[f64], out: &mut [f64]| out.fill(f64::NAN));
        Factorisation::new(&matrix).unwrap_err()
    };
    assert!(matches!(refusal(0), Error::EmptyMatrix { .. }));
    assert!(matches!(refusal(3), Error::MatrixScale { .. }));
    assert!(matches!(refusal(1 << 30), Error::TooLarge { .. }));
}
