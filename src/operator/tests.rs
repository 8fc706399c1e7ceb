use std::f64::consts::PI;
use std::fmt::Debug;

use rand::RngExt;

use super::*;
use crate::linalg::testing::{gaussian, on_threads};
use crate::numeric::vector::dot;
use crate::random::stream;
use crate::{Error, Result};

/// The lines on one side, each found by a product with a unit vector.
pub(crate) fn lines(operator: &dyn Operator, side: Side) -> Vec<Vec<f64>> {
    let shape = operator.shape();
    let line = |index| {
        let unit: Vec<f64> = (0..shape.count(side)).map(|at| f64::from(at == index)).collect();
        let mut line = vec![f64::NAN; shape.count(side.other())];
        operator.multiply(side.other(), &unit, &mut line);
        line
    };
    (0..shape.count(side)).map(line).collect()
}

#[track_caller]
pub(crate) fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        let tolerance = 1e-11 * expected.abs().max(1.0);
        assert!((found - expected).abs() < tolerance, "{found} is not {expected}, at {at}");
    }
}

/// Checks that the lines on the shorter side are orthogonal and of the reported length.
#[track_caller]
pub(crate) fn assert_common_singular_value(operator: &dyn Operator, expected: Option<f64>) {
    assert_eq!(operator.common_singular_value(), expected);
    let Some(value) = expected else { return };
    let side = if operator.shape().alpha() <= 1.0 { Side::Rows } else { Side::Columns };
    let lines = lines(operator, side);
    for (i, one) in lines.iter().enumerate() {
        for (j, other) in lines.iter().enumerate() {
            assert_close(&[dot(one, other)], &[value * value * f64::from(i == j)]);
        }
    }
}

#[track_caller]
pub(crate) fn assert_refused(result: Result<impl Debug>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

/// Checks both products against a formula for the entries.
#[track_caller]
fn assert_entries(operator: &dyn Operator, entry: impl Fn(usize, usize) -> f64) {
    for side in Side::BOTH {
        for (index, line) in lines(operator, side).iter().enumerate() {
            let place = |at| [(index, at), (at, index)][side];
            let expected: Vec<f64> = (0..line.len()).map(place).map(|(i, j)| entry(i, j)).collect();
            assert_close(line, &expected);
        }
    }
}

fn hadamard_entry(size: usize, row: usize, column: usize) -> f64 {
    (-1.0_f64).powi((row & column).count_ones() as i32) / (size as f64).sqrt()
}

#[test]
fn dct_follows_its_formula() {
    for size in (1..=20).chain([64, 97, 100]) {
        let (dct, n) = (Dct::new(size).unwrap(), size as f64);
        assert_entries(&dct, |k, j| {
            let weight = if k == 0 { 1.0 } else { 2.0 };
            (weight / n).sqrt() * (PI * (k * (2 * j + 1)) as f64 / (2.0 * n)).cos()
        });
        assert_common_singular_value(&dct, Some(1.0));
    }
}

#[test]
fn hadamard_follows_its_formula() {
    for size in (0..8).map(|power| 1 << power) {
        let hadamard = Hadamard::new(size).unwrap();
        assert_entries(&hadamard, |row, column| hadamard_entry(size, row, column));
        assert_common_singular_value(&hadamard, Some(1.0));
    }
    let size = 1 << 17;
    let x = gaussian(size, 0);
    let found = products(&Hadamard::new(size).unwrap(), Side::Rows, &x);
    for row in [0, 2049, 70_001, size - 1] {
        let entries: Vec<f64> = (0..size).map(|at| hadamard_entry(size, row, at)).collect();
        assert_close(&[found[row]], &[dot(&entries, &x)]);
    }
}

/// The box, or the wavelet, that is `index`th among the sums and then details of `count` spans.
fn haar_entry(size: usize, count: usize, index: usize, at: usize) -> f64 {
    let span = size / count;
    let sign = if index >= count && at % span >= span / 2 { -1.0 } else { 1.0 };
    sign * f64::from(at / span == index % count) / (span as f64).sqrt()
}

#[test]
fn haar_wavelets_follow_their_formula() {
    let count = |index: usize| 1 << index.max(1).ilog2();
    assert_entries(&HaarWavelet::new(32).unwrap(), |row, at| haar_entry(32, count(row), row, at));
    assert_entries(&HaarWavelet::image(8, 8).unwrap(), |row, at| {
        let count = count((row / 8).max(row % 8));
        haar_entry(8, count, row / 8, at / 8) * haar_entry(8, count, row % 8, at % 8)
    });
}

#[test]
fn haar_wavelets_of_any_size_are_orthonormal_and_start_with_the_constant() {
    for (height, width) in [(1, 1), (1, 7), (1, 22), (13, 1), (2, 16), (5, 6), (11, 3)] {
        let (wavelet, size) = (HaarWavelet::image(height, width).unwrap(), height * width);
        let rows = lines(&wavelet, Side::Rows);
        assert_close(&rows[0], &vec![(size as f64).sqrt().recip(); size]);
        assert_entries(&wavelet, |row, column| rows[row][column]);
        assert_common_singular_value(&wavelet, Some(1.0));
    }
}

#[test]
fn selections_know_when_their_singular_values_are_equal() {
    let cases: [(&[usize], _); 5] = [
        (&[2, 0], Some(1.0)),
        (&[1, 1], None),
        (&[0, 1, 2, 1], None),
        (&[0, 0, 1, 1], None),
        (&[0, 1, 2, 2, 1, 0], Some(2.0_f64.sqrt())),
    ];
    for (indices, value) in cases {
        let selection = Selection::new(indices, 3).unwrap();
        assert_entries(&selection, |row, column| f64::from(indices[row] == column));
        assert_common_singular_value(&selection, value);
    }
}

#[test]
fn random_selections_favour_no_index() {
    let mut counts = [[0_i32; 5]; 2];
    for seed in 0..2000 {
        let selection = Selection::random(Shape::new(12, 5), seed).unwrap();
        let (copies, rest) = selection.indices().split_at(10);
        assert!(copies.iter().copied().eq((0..10).map(|row| row % 5)) && rest[0] < rest[1]);
        let permutation = Selection::permutation(5, seed).unwrap();
        assert_eq!(permutation.common_singular_value(), Some(1.0));
        for (counts, indices) in counts.iter_mut().zip([rest, &permutation.indices()[..2]]) {
            indices.iter().for_each(|&index| counts[index] += 1);
        }
    }
    assert!(counts.as_flattened().iter().all(|count| (count - 800).abs() < 90), "{counts:?}");
}

#[test]
fn products_multiply_entries_and_singular_values() {
    let (hadamard, scales) = (Hadamard::new(4).unwrap(), [2.0, -2.0, 2.0, 2.0]);
    let scaled = Product::new(&hadamard, Diagonal::new(scales).unwrap()).unwrap();
    let wide = Product::new(Selection::new([3, 1], 4).unwrap(), scaled).unwrap();
    assert_entries(&wide, |row, column| hadamard_entry(4, [3, 1][row], column) * scales[column]);
    assert_common_singular_value(&wide, Some(2.0));

    let tall: Box<dyn Operator> = Box::new(Transposed(&wide));
    let [signs, uneven] = [Diagonal::random_signs(4, 0), Diagonal::new([1.0, 1.0, 1.0, 2.0])];
    assert_common_singular_value(&Product::new(signs.unwrap(), &tall).unwrap(), Some(2.0));
    assert_common_singular_value(&Product::new(uneven.unwrap(), &tall).unwrap(), None);
    assert_common_singular_value(&Product::new(&tall, &wide).unwrap(), None);
    assert_common_singular_value(&Product::new(&wide, &tall).unwrap(), None);
}

#[test]
fn large_subsampled_transforms_are_adjoint_to_their_transposes() {
    let size = 1 << 16;
    let transforms: [Box<dyn Operator>; 3] = [
        Box::new(Dct::new(size).unwrap()),
        Box::new(Hadamard::new(size).unwrap()),
        Box::new(HaarWavelet::image(128, 512).unwrap()),
    ];
    for transform in transforms {
        let matrix = Product::subsampled(transform, 20_000, 0).unwrap();
        let (x, s) = (gaussian(size, 1), gaussian(20_000, 2));
        let back = products(&matrix, Side::Columns, &s);
        assert_close(&[dot(&products(&matrix, Side::Rows, &x), &s)], &[dot(&x, &back)]);
        assert_close(&products(&matrix, Side::Rows, &back), &s);
    }
}

/// The results of everything that a solver asks of a matrix, end to end.
fn behaviour(operator: &dyn Operator) -> Vec<f64> {
    let vectors = Side::BOTH.map(|side| gaussian(operator.shape().count(side), side as u64));
    let mut results = Vec::new();
    for (side, backwards) in Side::BOTH.into_iter().flat_map(|side| [(side, false), (side, true)]) {
        let weigh = |block: Block<'_>| {
            let (total, weights) = (block.work.iter().sum(), &vectors[side][block.range()]);
            block.work.iter_mut().zip(weights).for_each(|(work, weight)| *work *= weight);
            Sums([total; 4])
        };
        let input = &vectors[side.other()];
        let (mut work, mut output) = (vectors[side].clone(), input.clone());
        let block = Block { backwards, ..Block::new(&mut work) };
        results.extend(operator.round_trip(side, input, block, &weigh, &mut output).0);
        results.extend([work, output, products(operator, side, input)].concat());
    }
    for scales in [None, Some([&vectors[0][..], &vectors[1][..]])] {
        for Margin { sums, squares } in operator.margins(scales).unwrap() {
            results.extend([sums, squares].concat());
        }
    }
    results
}

#[test]
fn sparse_behaves_as_dense_on_any_number_of_threads() {
    for (rows, columns, count) in [(1, 1, 0), (9, 4, 12), (403, 500, 90_000)] {
        let (shape, mut rng) = (Shape::new(rows, columns), stream(0, 0));
        let mut triplet = |value| (rng.random_range(0..rows), rng.random_range(0..columns), value);
        let triplets: Vec<_> = gaussian(count, 3).into_iter().map(&mut triplet).collect();
        let mut entries = vec![0.0; rows * columns];
        triplets.iter().for_each(|(row, column, value)| entries[row * columns + column] += value);
        let dense = Dense::new(&entries, shape, Order::RowMajor).unwrap();
        let flipped = Dense::new(&entries, Shape::new(columns, rows), Order::ColumnMajor).unwrap();
        let sparse = Sparse::from_triplets(shape, triplets).unwrap();
        for threads in [1, 3] {
            on_threads(threads, || {
                assert_close(&behaviour(&sparse), &behaviour(&dense));
                assert_close(&behaviour(&Transposed(&sparse)), &behaviour(&flipped));
                assert_eq!(behaviour(&sparse), behaviour(&sparse));
            });
        }
        assert_eq!(Transposed(&dense).stored(), flipped.stored());
    }
}

#[test]
fn a_few_long_lines_are_fused_across() {
    let shape = Shape::new(13, 140_003);
    let matrix = Dense::from_rows(shape, |row, line| {
        line.iter_mut().enumerate().for_each(|(at, entry)| *entry = ((row + at * at) % 7) as f64);
    })
    .unwrap();
    assert_eq!(matrix.fused_side(), Some(Side::Columns));
    let weigh = |block: Block<'_>| {
        let first = block.first;
        block
            .work
            .iter_mut()
            .enumerate()
            .for_each(|(at, product)| *product *= ((first + at) % 3) as f64);
        Sums([block.work.iter().sum(); 4])
    };
    let input: Vec<f64> = (0..13).map(f64::from).collect();
    let ([mut work, mut plain_work], [mut back, mut plain_back]) =
        ([(); 2].map(|()| vec![9.0; shape.columns]), [[9.0; 13]; 2]);
    let block = Block { backwards: true, ..Block::new(&mut work) };
    let sums = matrix.round_trip(Side::Columns, &input, block, &weigh, &mut back);
    let plain = super::two_passes(
        &matrix,
        Side::Columns,
        &input,
        Block::new(&mut plain_work),
        &weigh,
        &mut plain_back,
    );
    assert!((sums, back, work) == (plain, plain_back, plain_work));
}

#[test]
fn bad_sparse_arrays_are_named() {
    let shape = Shape::new(2, 3);
    let refused = |starts: &[usize], columns: &[usize], last: f32, words| {
        assert_refused(Sparse::new(shape, starts, columns, &[1.0, last][..]), words);
    };
    refused(&[0, 2], &[0, 1], 1.0, "2 row starts, but 3");
    refused(&[0, 1, 2], &[0], 1.0, "1 column indices, but 2 values");
    refused(&[1, 1, 2], &[0, 1], 1.0, "is 1, but it must be 0");
    refused(&[0, 9, 2], &[0, 1], 1.0, "is 2, but it must be at least 9");
    refused(&[0, 1, 3], &[0, 1], 1.0, "is 3, but it must be 2");
    refused(&[0, 1, 2], &[0, 3], 1.0, "is 3, but it must be below 3");
    refused(&[0, 2, 2], &[1, 1], 1.0, "is 1, but it must be above 1");
    refused(&[0, 1, 2], &[0, 2], f32::NAN, "NaN at row 1, column 2");
    assert_refused(Sparse::from_triplets(shape, [(2, 0, 1.0)]), "row of triplet 0");
    assert_refused(Sparse::from_triplets(shape, [(0, 3, 1.0)]), "column of triplet 0");
    assert_refused(Sparse::from_triplets(shape, [(1, 2, f64::NAN)]), "NaN at row 1, column 2");
    assert_refused(Sparse::from_triplets(shape, [(0, 1, 100_i8); 2]), "in one place is 200.0");
    assert!(Sparse::from_triplets(shape, [(0, 1, -64_i8); 2]).is_ok());
    assert!(Sparse::from_triplets(shape, [(0, 1, 0.1_f32), (0, 1, 1e7)]).is_ok());
}

#[test]
fn bad_sizes_and_entries_are_named() {
    assert_refused(Hadamard::new(12), "is 12.0, but it must be a power of two");
    assert_refused(Dct::new(0), "empty");
    assert_refused(HaarWavelet::image(3, 0), "empty");
    assert_refused(Selection::new([], 3), "empty");
    assert_refused(Selection::new([0, 3], 3), "is 3, but it must be below 3");
    assert_refused(Diagonal::new([1.0, f64::INFINITY]), "inf at row 1");
    assert_refused(Product::new(Dct::new(2).unwrap(), Dct::new(3).unwrap()), "2 columns");
    let huge = usize::MAX;
    let errors = [
        HaarWavelet::image(huge, huge).err(),
        Selection::permutation(huge, 0).err(),
        Diagonal::random_signs(huge, 0).err(),
        Sparse::<f64>::from_triplets(Shape::new(huge, 1), []).err(),
    ];
    assert!(errors.iter().all(|error| matches!(error, Some(Error::TooLarge { .. }))));
}
