//! Whether the order of the rows is that of time.

use rayon::prelude::*;

use super::autocorrelation::Autocorrelation;
use super::series::Series;
use crate::numeric::vector::{mean, sum_over};

/// Rows this far apart are compared.
const LAGS: usize = 5;

/// The chance, at most, that one spin makes independent rows look like a series.
const FALSE_ALARM: f64 = 1e-3;

/// The score at which all the spins together do.
const POOLED_SCORE: f64 = 4.0;

/// Rows that tie on a sort's keys may be so nearly independent that this many are worth one sample.
const SLIGHT_INFLATION: f64 = 1.5;

/// What the order of the rows means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RowOrder {
    /// Nothing: the samples are independent.
    Independent,
    /// The samples are independent, and were then sorted by their values or by their total.
    Sorted,
    /// Time: a sample may resemble those before it, and is worth less for that.
    Series,
}

/// The order that the rows show. Sorting makes neighbours alike, as time does, but it leaves keys
/// that only ever rise or fall, and rows that tie on them are in no order.
pub(super) fn detect(series: &Series<'_>) -> RowOrder {
    let whole = [0, series.rows];
    match Sort::find(series) {
        Some(sort) if sort.has_total || !sort.leaves_slow_spins(series) => RowOrder::Sorted,
        _ if is_persistent(series, &whole) => RowOrder::Series,
        _ => RowOrder::Independent,
    }
}

struct Sort {
    /// Where each group of rows that tie on every key starts, and where the last ends.
    borders: Vec<usize>,
    has_total: bool,
}

impl Sort {
    /// The keys, if the rows are in more order than a choice among the keys could find by chance.
    fn find(series: &Series<'_>) -> Option<Self> {
        let mut totals = vec![0_i32; series.rows];
        for spin in 0..series.size {
            totals
                .iter_mut()
                .zip(series.line(spin))
                .for_each(|(total, &own)| *total += i32::from(own));
        }
        let (mut sort, mut keys) =
            (Self { borders: vec![0, series.rows], has_total: false }, Vec::new());
        loop {
            let known = sort.borders.len();
            sort.has_total |= sort.refine(&totals);
            keys.extend((0..series.size).filter(|&spin| sort.refine(series.line(spin))));
            if sort.borders.len() == known {
                break;
            }
        }
        // Spins that each change once are slow. A sort makes its later keys go back.
        let goes_back = |spin: usize| series.line(spin).chunk_by(i8::eq).nth(2).is_some();
        let is_nested = match keys[..] {
            _ if sort.has_total => (0..series.size).any(goes_back),
            [_] => true,
            _ => keys.iter().copied().any(goes_back),
        };
        let choices = sum_over(keys.len(), |used| (2.0 * (series.size - used) as f64).ln());
        (is_nested && sort.ln_arrangements(series) > choices).then_some(sort)
    }

    /// Splits the groups by a key, if it runs one way in them all. Says whether it split any.
    fn refine<T: Ord>(&mut self, key: &[T]) -> bool {
        let rows = self.borders.windows(2).flat_map(|group| group[0] + 1..group[1]);
        let (mut direction, mut splits) = (None, Vec::new());
        for row in rows.filter(|&row| key[row] != key[row - 1]) {
            let rises = key[row] > key[row - 1];
            if *direction.get_or_insert(rises) != rises {
                return false;
            }
            splits.push(row);
        }
        if direction.is_some() {
            self.borders.extend(splits);
            self.borders.sort_unstable();
        }
        direction.is_some()
    }

    /// Whether two spins are slow within the groups, so that chance could make an edge between them.
    fn leaves_slow_spins(&self, series: &Series<'_>) -> bool {
        let is_slow = |&spin: &usize| {
            let mut values = series.values(spin);
            for group in self.borders.windows(2) {
                let centre = mean(&values[group[0]..group[1]]);
                values[group[0]..group[1]].iter_mut().for_each(|value| *value -= centre);
            }
            Autocorrelation::of(values).own_inflation() > SLIGHT_INFLATION
        };
        is_persistent(series, &self.borders) && (0..series.size).filter(is_slow).nth(1).is_some()
    }

    /// The logarithm of the number of orders of the rows for each that is sorted. Equal neighbours
    /// count as one row, since a series may repeat its states.
    fn ln_arrangements(&self, series: &Series<'_>) -> f64 {
        let is_new = |row: usize| {
            (0..series.size).any(|spin| series.line(spin)[row] != series.line(spin)[row - 1])
        };
        let runs =
            |group: &[usize]| 1 + (group[0] + 1..group[1]).filter(|&row| is_new(row)).count();
        let runs: Vec<usize> = self.borders.windows(2).map(runs).collect();
        let ln_factorial = |count: usize| libm::lgamma(count as f64 + 1.0);
        ln_factorial(runs.iter().sum()) - runs.into_iter().map(ln_factorial).sum::<f64>()
    }
}

/// Whether nearby rows agree more than they would if each group were shuffled.
fn is_persistent(series: &Series<'_>, borders: &[usize]) -> bool {
    let of_spin = |spin: usize| -> [f64; LAGS] {
        std::array::from_fn(|lag| agreement(series.line(spin), borders, lag + 1))
    };
    let scores: Vec<_> = (0..series.size).into_par_iter().with_min_len(64).map(of_spin).collect();
    let variances: Vec<f64> =
        (0..series.size).map(|spin| series.covariance.row(spin)[spin].max(1e-100)).collect();
    // Two spins' scores have the square of their correlation.
    let spread = sum_over(series.size, |spin| {
        let row = series.covariance.row(spin);
        sum_over(series.size, |other| row[other].powi(2) / variances[other]) / variances[spin]
    });
    let alone = (2.0 * ((LAGS * series.size) as f64 / FALSE_ALARM).ln()).sqrt();
    (0..LAGS).any(|lag| {
        let scores = || scores.iter().map(|scores| scores[lag]);
        scores().any(|score| score > alone) || scores().sum::<f64>() > POOLED_SCORE * spread.sqrt()
    })
}

/// How often a spin is up in two rows a `lag` apart, beside chance. It is the root of Poisson's
/// deviance, whose tail is no heavier than a Gaussian's even for a rare state.
fn agreement(line: &[i8], borders: &[usize], lag: usize) -> f64 {
    let (mut excess, mut variance) = (0.0, 0.0);
    for group in
        borders.windows(2).map(|group| &line[group[0]..group[1]]).filter(|group| group.len() > lag)
    {
        let sum = group.iter().map(|&value| i64::from(value)).sum::<i64>() as f64;
        let products = group
            .iter()
            .zip(&group[lag..])
            .map(|(&one, &other)| i64::from(one.wrapping_mul(other)));
        let (count, pairs) = (group.len() as f64, (group.len() - lag) as f64);
        excess += (products.sum::<i64>() as f64
            - pairs * (sum * sum - count) / (count * (count - 1.0)))
            / 4.0;
        variance += pairs * ((1.0 - (sum / count).powi(2)) / 4.0).powi(2);
    }
    if variance == 0.0 {
        return 0.0;
    }
    let deviance =
        2.0 * ((variance + excess.abs()) * (excess.abs() / variance).ln_1p() - excess.abs());
    deviance.max(0.0).sqrt().copysign(excess)
}
