//! The complexity on a given matrix.

use onsager::Error;
use onsager::complexity::{Class, Empirical, Measurement, Perceptron, Weights, bounds};
use onsager::ensemble::{Ensemble, Iid};
use onsager::experiment::Average;
use onsager::operator::{Dense, Operator, Order, Shape, Side};

use crate::assert_close;

const BINARY: Class = Class::Perceptron(Weights::Binary);
const SPHERICAL: Class = Class::Perceptron(Weights::Spherical);

fn gaussian(rows: usize, columns: usize, seed: u64) -> Box<dyn Operator> {
    Iid::Gaussian.draw(Shape::new(rows, columns), seed).unwrap()
}

fn entries(matrix: &dyn Operator) -> Vec<f64> {
    let Shape { rows, columns } = matrix.shape();
    let mut entries = vec![0.0; rows * columns];
    matrix.copy_lines(Side::Rows, &(0..rows).collect::<Vec<_>>(), &mut entries);
    entries
}

fn measure(
    class: Class,
    trials: usize,
    columns: usize,
    entries: &[f64],
) -> onsager::Result<Measurement> {
    let matrix =
        Dense::new(entries, Shape::new(entries.len() / columns, columns), Order::RowMajor)?;
    Empirical::new(class).with_trials(trials).of(&matrix)
}

#[track_caller]
fn assert_within_error(found: Average, expected: f64) {
    assert!(
        (found.mean - expected).abs() < 4.0 * found.standard_error.unwrap(),
        "{found:?}, {expected}"
    );
}

#[test]
fn the_linear_class_follows_its_law() {
    // The entries have variance 1/N, so the radius is sqrt(N) times that of the law.
    let found =
        Empirical::new(Class::Linear { radius: 40.0 }).of(&*gaussian(1600, 400, 0)).unwrap();
    assert!(found.is_exact);
    assert_within_error(found.complexity, bounds::linear(2.0, 4.0).unwrap());
}

#[test]
fn the_linear_class_scales_with_a_tiny_matrix() {
    let [plain, tiny] = [1.0, 1e-200].map(|unit| {
        let entries = [1.0, 2.0, -3.0, 1.0, 1.0, 1.0].map(|entry| unit * entry);
        measure(Class::Linear { radius: 1.0 }, 20, 2, &entries).unwrap().complexity
    });
    assert_close(1e200 * tiny.mean, plain.mean, 1e-12);
    assert_close(1e200 * tiny.standard_error.unwrap(), plain.standard_error.unwrap(), 1e-12);
}

#[test]
fn enumeration_agrees_with_every_label_and_weight_written_out() {
    // Small whole numbers make ties, which count as +1. Tenths of them must too.
    let (rows, columns) = (9, 10);
    let whole: Vec<f64> =
        entries(&*gaussian(rows, columns, 1)).iter().map(|x| (2.0 * x).round()).collect();
    let sign = |bits: usize, at: usize| if bits >> at & 1 == 1 { 1.0 } else { -1.0 };
    let labelling = |weights: usize| {
        let is_positive =
            |row: &[f64]| (0..columns).map(|at| row[at] * sign(weights, at)).sum::<f64>() >= 0.0;
        whole.chunks(columns).fold(0_u32, |bits, row| bits << 1 | u32::from(is_positive(row)))
    };
    let labellings: Vec<u32> = (0..1 << columns).map(labelling).collect();
    let fewest =
        |labels: u32| labellings.iter().map(|signs| (signs ^ labels).count_ones()).min().unwrap();
    let mean_errors = f64::from((0..1 << rows).map(fewest).sum::<u32>()) / f64::from(1 << rows);

    let found = measure(BINARY, 20_000, columns, &whole).unwrap();
    assert!(found.is_exact);
    assert_within_error(found.complexity, 1.0 - 2.0 * mean_errors / rows as f64);
    let tenths: Vec<f64> = whole.iter().map(|x| 0.1 * x).collect();
    assert_eq!(measure(BINARY, 20_000, columns, &tenths).unwrap(), found);
}

#[test]
fn enumeration_approaches_the_frozen_solution() {
    let limit = Perceptron::new(Weights::Binary).ground_state(3.0, 1).unwrap().complexity();
    let gaps = [(3, 100), (9, 20), (21, 2)].map(|(columns, matrices)| {
        let of_matrix = |seed| {
            let empirical = Empirical::new(BINARY).with_trials(200).with_seed(seed);
            empirical.of(&*gaussian(3 * columns, columns, seed)).unwrap().complexity.mean
        };
        limit - Average::of(&(0..matrices).map(of_matrix).collect::<Vec<_>>()).mean
    });
    assert!(gaps.is_sorted_by(|a, b| *a > 1.5 * b) && (0.0..0.04).contains(&gaps[2]), "{gaps:?}");
}

#[test]
fn optimisation_comes_close_to_the_theory_from_below() {
    for (weights, alpha) in
        [(Weights::Spherical, 4), (Weights::Binary, 2), (Weights::Spherical, 15)]
    {
        let limit = Perceptron::new(weights).ground_state(alpha as f64, 1).unwrap().complexity();
        let empirical = Empirical::new(Class::Perceptron(weights)).with_trials(25);
        let found = empirical.of(&*gaussian(50 * alpha, 50, 2)).unwrap();
        assert!(
            !found.is_exact && (0.85 * limit..limit).contains(&found.complexity.mean),
            "{found:?}"
        );
    }
}

#[test]
fn spherical_weights_see_only_the_span_of_the_columns() {
    let shattered = Empirical::new(SPHERICAL).with_trials(10).of(&*gaussian(30, 300, 3)).unwrap();
    assert!(shattered.is_exact && shattered.complexity.mean == 1.0);

    let plain = entries(&*gaussian(40, 3, 4));
    let awkward = plain
        .chunks(3)
        .flat_map(|row| [1e100 * row[0], row[0] + row[1], 0.0, 1e-200 * row[2], row[1]]);
    let expected = measure(SPHERICAL, 400, 3, &plain).unwrap().complexity.mean;
    assert_within_error(
        measure(SPHERICAL, 400, 5, &awkward.collect::<Vec<_>>()).unwrap().complexity,
        expected,
    );

    // One column gives the best of two opposite labellings, and a blank matrix only one.
    assert_within_error(measure(SPHERICAL, 2000, 1, &[1.0, -2.0, 3.0]).unwrap().complexity, 0.5);
    assert_within_error(measure(SPHERICAL, 2000, 2, &[0.0; 6]).unwrap().complexity, 0.0);
    for class in [SPHERICAL, BINARY, Class::Linear { radius: 1.0 }] {
        let found = measure(class, 5, 2, &[1.0, 2.0, f64::NAN, 4.0]);
        assert!(matches!(found, Err(Error::MatrixEntry { row: 1, column: 0, .. })), "{found:?}");
    }
}
