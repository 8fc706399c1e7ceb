use super::*;
use crate::Error;
use crate::linalg::testing::on_threads;
use crate::numeric::vector::{dot, mean, squared_norm};
use crate::operator::Side;
use crate::operator::tests::{assert_close, assert_common_singular_value, assert_refused, lines};

fn rows(ensemble: &dyn Ensemble, shape: Shape, seed: u64) -> Vec<Vec<f64>> {
    let matrix = ensemble.draw(shape, seed).unwrap();
    assert_eq!(matrix.shape(), shape);
    lines(&matrix, Side::Rows)
}

fn ensembles() -> [Box<dyn Ensemble>; 8] {
    [
        Box::new(Rotational::ROW_ORTHOGONAL),
        Box::new(Rotational::uniform(0.0, 2.0).unwrap()),
        Box::new(Rotational::geometric(10.0).unwrap()),
        Box::new(Subsampled::Dct),
        Box::new(Subsampled::Hadamard),
        Box::new(Subsampled::HaarWavelet),
        Box::new(RandomFeatures::Relu),
        Box::new(Toeplitz::new(0.5).unwrap()),
    ]
}

#[test]
fn only_stored_matrices_count_as_memory() {
    let shape = Shape::new(4, 16);
    for ensemble in ensembles() {
        let is_stored = ensemble.draw(shape, 0).unwrap().stored().is_some();
        assert_eq!(ensemble.bytes(shape) > 0.0, is_stored);
    }
    assert_eq!([Iid::Gaussian.bytes(shape), RandomFeatures::Sign.bytes(shape)], [512.0, 2560.0]);
}

#[test]
fn a_draw_depends_on_the_seed_and_not_on_the_threads() {
    for ensemble in ensembles() {
        for shape in [Shape::new(200, 512), Shape::new(300, 256)] {
            let draw = |threads, seed| on_threads(threads, || rows(&*ensemble, shape, seed));
            assert!(draw(1, 0) == draw(3, 0) && draw(1, 0) != draw(1, 1));
        }
    }
}

#[test]
fn extreme_shapes_are_drawn_or_refused() {
    for ensemble in ensembles() {
        let draw = |rows, columns| ensemble.draw(Shape::new(rows, columns), 0).err();
        assert_eq!([draw(1, 1), draw(1, 4), draw(4, 1)], [None, None, None]);
        for error in [draw(0, 4), draw(4, 0)] {
            assert!(matches!(error, Some(Error::EmptyMatrix { .. })));
        }
        for error in [draw(usize::MAX, 4), draw(4, 1 << (usize::BITS - 2))] {
            assert!(matches!(error, Some(Error::TooLarge { .. })));
        }
    }
}

#[test]
fn orthogonal_ensembles_report_their_singular_value() {
    let check = |ensemble: &dyn Ensemble, rows, value| {
        assert_common_singular_value(&ensemble.draw(Shape::new(rows, 16), 0).unwrap(), value);
    };
    for (rows, value) in [(5, Some(1.0)), (16, Some(1.0)), (21, None), (64, Some(2.0))] {
        check(&Rotational::ROW_ORTHOGONAL, rows, Some(1.0));
        check(&Rotational::uniform(3.0, 3.0).unwrap(), rows, Some(3.0));
        for ensemble in [Subsampled::Dct, Subsampled::Hadamard, Subsampled::HaarWavelet] {
            check(&ensemble, rows, value);
        }
    }
}

/// The means of the second, fourth and sixth powers of the singular values, by traces.
fn spectral_moments(ensemble: &dyn Ensemble, shape: Shape) -> [f64; 3] {
    let gram = |rows: &[Vec<f64>]| -> Vec<Vec<f64>> {
        rows.iter().map(|one| rows.iter().map(|other| dot(one, other)).collect()).collect()
    };
    let rows = rows(ensemble, shape, 0);
    let once = gram(&rows);
    let [rows, twice, once] = [rows, gram(&once), once].map(|matrix| matrix.concat());
    [squared_norm(&rows), squared_norm(&once), dot(&once, &twice)]
        .map(|trace| trace / shape.rows.min(shape.columns) as f64)
}

#[test]
fn rotational_matrices_have_the_singular_values_of_their_law() {
    let even = Rotational::from_quantiles(|level| 6.0 * level, Quantiles::Even);
    let geometric = Rotational::geometric(4.0).unwrap();
    for shape in [Shape::new(3, 8), Shape::new(3, 3), Shape::new(8, 3)] {
        let laws = [(&even, [1.0, 9.0, 25.0]), (&geometric, [1.0 / 7.0, 4.0 / 7.0, 16.0 / 7.0])];
        for (ensemble, squares) in laws {
            let moment = |power| mean(&squares.map(|square: f64| square.powi(power)));
            assert_close(&spectral_moments(ensemble, shape), &[1, 2, 3].map(moment));
        }
    }
    let found = spectral_moments(&Rotational::uniform(1.0, 2.0).unwrap(), Shape::new(400, 400));
    for (found, expected) in found.iter().zip([7.0 / 3.0, 31.0 / 5.0, 127.0 / 7.0]) {
        assert!((found / expected - 1.0).abs() < 0.15, "{found} is not {expected}");
    }
}

#[test]
fn rotational_matrices_favour_no_entry_and_no_sign() {
    let ensemble = Rotational::geometric(100.0).unwrap();
    let draws: Vec<_> = (0..2000).map(|seed| rows(&ensemble, Shape::new(2, 3), seed)).collect();
    for place in 0..6 {
        let entries: Vec<_> = draws.iter().map(|rows| rows[place / 3][place % 3]).collect();
        assert!(mean(&entries).abs() < 0.05);
        assert!((squared_norm(&entries) / 2000.0 - 1.0 / 3.0).abs() < 0.04);
    }
}

#[test]
fn toeplitz_columns_have_geometric_correlations() {
    for correlation in [0.8, -0.5] {
        let matrix = Toeplitz::new(correlation).unwrap().draw(Shape::new(20_000, 5), 0).unwrap();
        let columns = lines(&matrix, Side::Columns);
        for (i, j) in (0..25).map(|pair| (pair / 5, pair % 5)) {
            let found = dot(&columns[i], &columns[j]) * 5.0 / 20_000.0;
            assert!((found - correlation.powi(i.abs_diff(j) as i32)).abs() < 0.04);
        }
    }
}

#[test]
fn random_features_are_activations_of_a_standard_normal() {
    // E|f(z)| / sqrt(E f(z)^2), the last by quadrature.
    let relu = std::f64::consts::PI.sqrt().recip();
    let cases =
        [(RandomFeatures::Relu, relu), (RandomFeatures::Sign, 1.0), (RandomFeatures::Tanh, 0.885)];
    for (ensemble, expected) in cases {
        let entries = rows(&ensemble, Shape::new(300, 200), 0).concat();
        assert_close(&[squared_norm(&entries)], &[300.0]);
        let sizes: Vec<_> = entries.iter().map(|entry| entry.abs() * 200.0_f64.sqrt()).collect();
        assert!((mean(&sizes) - expected).abs() < 0.01, "{}", mean(&sizes));
    }
}

#[test]
fn bad_parameters_are_named() {
    assert_refused(Rotational::uniform(-1.0, 1.0), "least singular value is -1.0");
    assert_refused(Rotational::uniform(2.0, 1.0), "greatest singular value is 1.0");
    assert_refused(Rotational::geometric(0.5), "condition number is 0.5");
    assert_refused(Spectrum::uniform(0.5, 2.0, 1.0), "greatest singular value is 1.0");
    assert_refused(Spectrum::geometric(0.5, 0.5), "condition number is 0.5");
    assert_refused(Subsampled::Dct.spectrum(f64::NAN), "alpha is NaN");
    assert_refused(Toeplitz::new(f64::NAN), "correlation is NaN");
    let negative = Rotational::from_quantiles(|_| -2.0, Quantiles::Random);
    assert_refused(negative.draw(Shape::new(2, 2), 0).map(drop), "singular value is -2.0");
}

#[test]
fn sampling_a_white_covariance_gives_marchenko_pasturs_dispersion() {
    for (alpha, ridge) in [0.4, 2.5].into_iter().flat_map(|at| [1e-9, 0.7, 1e9].map(|c| (at, c))) {
        let [sampled, plain] =
            [Spectrum::sampled(alpha, 0.0, 1.0), Spectrum::marchenko_pastur(alpha)]
                .map(|spectrum| spectrum.unwrap().dispersion(ridge).unwrap())
                .map(|found| [&found.squares[..], &found.weighted].concat());
        for (sampled, plain) in sampled.iter().zip(plain) {
            assert!((sampled / plain - 1.0).abs() < 1e-10, "{sampled} is not {plain}");
        }
    }
}
