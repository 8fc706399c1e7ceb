//! Every form against Gauss-Jordan elimination.

use super::*;
use crate::linalg::testing::{assert_close, gaussian};
use crate::numeric::vector::{dot, product, scaled};
use crate::operator::{Dense, Operator, Order, Shape, Side, products};

const FORMS: [Form; 3] = [Form::Cholesky, Form::Spectral, Form::Iterative];

/// An operator that is known only by its products.
struct Opaque<'a>(&'a dyn Operator);

impl Operator for Opaque<'_> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        self.0.apply(x, out);
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.0.apply_transpose(s, out);
    }
}

fn matrix(rows: usize, columns: usize, order: Order) -> Dense<'static> {
    let entries = scaled(&gaussian(rows * columns, 1), (columns as f64).sqrt().recip());
    Dense::new(entries, Shape::new(rows, columns), order).unwrap()
}

fn matrices() -> impl Iterator<Item = Dense<'static>> {
    let shapes = [(60, 14), (14, 40), (20, 20), (55, 70)].into_iter();
    shapes.flat_map(|(m, n)| [Order::RowMajor, Order::ColumnMajor].map(|order| matrix(m, n, order)))
}

/// Equal weights, unequal ones, and ones with every extreme.
fn weights(Shape { rows, columns }: Shape) -> [[Vec<f64>; 2]; 3] {
    let uneven = [rows, columns]
        .map(|count| gaussian(count, 2).iter().map(|z| (0.5 * z).exp()).collect::<Vec<_>>());
    let mut extreme = uneven.clone();
    extreme[0][1..4].copy_from_slice(&[0.0, 1e-20, 0.0]);
    extreme[1][2..7].copy_from_slice(&[f64::INFINITY, 0.0, 1e14, 1e-20, 1e8]);
    [[vec![2.0; rows], vec![0.7; columns]], uneven, extreme]
}

fn unit(length: usize, at: usize) -> Vec<f64> {
    (0..length).map(|index| f64::from(index == at)).collect()
}

struct Truth {
    rows: Vec<Vec<f64>>,
    inverse: Vec<Vec<f64>>,
    log_determinant: f64,
}

impl Truth {
    fn new(matrix: &dyn Operator, [precisions, variances]: &[Vec<f64>; 2]) -> Self {
        let Shape { rows: m, columns: n } = matrix.shape();
        let rows: Vec<_> = (0..m).map(|at| products(matrix, Side::Columns, &unit(m, at))).collect();
        let entry =
            |j: usize, k: usize| (0..m).map(|i| rows[i][j] * precisions[i] * rows[i][k]).sum();
        let mut inverse: Vec<Vec<f64>> =
            (0..n).map(|j| (0..n).map(|k| entry(j, k)).collect()).collect();
        let mut log_determinant = 0.0;
        for j in 0..n {
            let pivot = inverse[j][j] + variances[j].recip();
            log_determinant += if pivot.is_finite() { pivot.ln() } else { 0.0 };
            inverse[j][j] = 1.0;
            let row = scaled(&inverse[j], pivot.recip());
            for other in &mut inverse {
                let factor = std::mem::take(&mut other[j]);
                other.iter_mut().zip(&row).for_each(|(out, entry)| *out -= factor * entry);
            }
            inverse[j] = row;
        }
        Self { rows, inverse, log_determinant }
    }

    fn solve(&self, vector: &[f64]) -> Vec<f64> {
        self.inverse.iter().map(|row| dot(row, vector)).collect()
    }

    fn diagonal(&self) -> Vec<f64> {
        self.inverse.iter().enumerate().map(|(at, row)| row[at]).collect()
    }

    fn projection_variances(&self) -> Vec<f64> {
        self.rows.iter().map(|row| dot(row, &self.solve(row))).collect()
    }
}

#[track_caller]
fn assert_each_close(found: &[f64], truth: &[f64], tolerance: f64) {
    assert_eq!(found.len(), truth.len());
    for (found, truth) in found.iter().zip(truth) {
        assert!((found - truth).abs() <= tolerance * truth.abs() + 1e-15, "{found:e} {truth:e}");
    }
}

fn check(form: Form, matrix: &dyn Operator, [precisions, variances]: &[Vec<f64>; 2]) {
    const PROBES: usize = 600;
    let system = System::in_form(form, matrix, precisions, variances).unwrap();
    let mut system = system.with_probes(PROBES).unwrap();
    assert_eq!(system.form(), form);
    for ridge in [1.0, 0.1, 4.0] {
        if ridge != 1.0 {
            system.set_ridge(ridge).unwrap();
        }
        let truth = Truth::new(matrix, &[precisions.clone(), scaled(variances, ridge.recip())]);
        let (targets, vector) = (gaussian(precisions.len(), 3), gaussian(variances.len(), 4));
        let source = products(matrix, Side::Columns, &product(precisions, &targets));
        assert_close(&system.solve(&vector), &truth.solve(&vector), 1e-8);
        assert_close(&system.fit(&targets), &truth.solve(&source), 1e-8);
        // The estimates get five standard errors.
        let tolerance =
            if form == Form::Iterative { 5.0 * (2.0 / PROBES as f64).sqrt() } else { 1e-8 };
        assert_each_close(&system.inverse_diagonal(), &truth.diagonal(), tolerance);
        let leverages = product(precisions, &truth.projection_variances());
        assert_each_close(&system.leverages(), &leverages, tolerance);
        let error = system.log_determinant() - truth.log_determinant;
        assert!(error.abs() <= tolerance * 2.0 * (variances.len() as f64).sqrt(), "{error}");
        assert_eq!(system.shortfall(), 0.0);
    }
}

#[test]
fn the_exact_forms_agree_with_elimination() {
    for matrix in matrices() {
        for weights in weights(matrix.shape()) {
            check(Form::Cholesky, &matrix, &weights);
            check(Form::Spectral, &matrix, &weights);
        }
    }
}

#[test]
fn every_form_agrees_with_elimination_with_or_without_stored_entries() {
    for matrix in [matrix(60, 14, Order::RowMajor), matrix(14, 30, Order::ColumnMajor)] {
        let [_, _, extreme] = weights(matrix.shape());
        check(Form::Iterative, &matrix, &extreme);
        FORMS.into_iter().for_each(|form| check(form, &Opaque(&matrix), &extreme));
    }
}

#[test]
fn every_form_takes_weights_that_are_all_zero_or_all_flat() {
    let (tall, wide) = (matrix(30, 4, Order::RowMajor), matrix(4, 9, Order::RowMajor));
    for form in FORMS {
        check(form, &tall, &[vec![1.0; 30], vec![f64::INFINITY; 4]]);
        for matrix in [&tall, &wide] {
            let Shape { rows, columns } = matrix.shape();
            check(form, matrix, &[vec![0.0; rows], vec![2.0; columns]]);
            check(form, matrix, &[vec![1.0; rows], vec![0.0; columns]]);
        }
    }
}

#[test]
fn cavities_are_the_posteriors_without_each_site() {
    for matrix in matrices() {
        let Shape { rows, columns } = matrix.shape();
        let table = Table::from_dense(self::matrix(rows, columns, matrix.order())).unwrap();
        for weights in weights(matrix.shape()) {
            let means = [gaussian(rows, 5), gaussian(columns, 6)];
            let posterior = |weights: &[Vec<f64>; 2]| {
                let truth = Truth::new(&matrix, weights);
                let misfit =
                    |at: usize| weights[0][at] * (means[0][at] - dot(&truth.rows[at], &means[1]));
                let misfits: Vec<f64> = (0..rows).map(misfit).collect();
                let shift = truth.solve(&products(&matrix, Side::Columns, &misfits));
                let mean: Vec<f64> = shift.iter().zip(&means[1]).map(|(a, b)| a + b).collect();
                (truth, mean)
            };
            let sites = Sites { means: means.clone(), weights: weights.clone() };
            let regression = Regression::new(&table, sites);
            let image = posterior(&weights).0.solve(&means[1]);
            assert_close(&regression.covariance_times(&means[1]), &image, 1e-9);
            let cavities = regression.cavities(true);
            for (side, at) in
                Side::BOTH.into_iter().flat_map(|side| (0..9).map(move |at| (side, at)))
            {
                let mut without = weights.clone();
                without[side][at] = [0.0, f64::INFINITY][side];
                let (truth, mean) = posterior(&without);
                let line = [truth.rows[at].clone(), unit(columns, at)][side].clone();
                let found = [cavities[side].mean[at], cavities[side].variance[at]];
                assert_close(&found, &[dot(&line, &mean), dot(&line, &truth.solve(&line))], 1e-8);
            }
        }
    }
}

#[test]
fn the_form_follows_the_ridges_and_no_size_is_refused() {
    let small = matrix(50, 80, Order::RowMajor);
    assert_eq!([1, 100].map(|ridges| Form::choose(&small, ridges)), FORMS[..2]);

    let ones = vec![1.0; 1 << 20];
    let large = crate::operator::Diagonal::new(ones.clone()).unwrap();
    let system = System::in_form(Form::Cholesky, &large, &ones, &ones).unwrap();
    assert_eq!(system.form(), Form::Iterative);
    assert_close(&system.solve(&ones), &scaled(&ones, 0.5), 1e-10);
}

#[test]
fn bad_weights_are_refused() {
    let matrix = matrix(2, 1, Order::RowMajor);
    let refusal = |precisions: &[f64], variances: &[f64]| {
        System::new(&matrix, precisions, variances).unwrap_err().to_string()
    };
    assert!(refusal(&[1.0], &[1.0]).contains("1 precisions"));
    assert!(refusal(&[1.0, f64::INFINITY], &[1.0]).starts_with("precision 1"));
    assert!(refusal(&[1.0, 1.0], &[f64::NAN]).starts_with("variance 0"));
    let mut system = System::new(&matrix, &[1.0, 1.0], &[1.0]).unwrap();
    assert!(system.set_ridge(0.0).is_err() && system.with_probes(0).is_err());
}
