//! The exact test of a pair whose states seldom coincide, where no Gaussian tail can be trusted.
//!
//! A spin depends on the rest only through its local field. So among samples with one field, the
//! number in which it is up together with a spin that is not its neighbour is hypergeometric.

use super::series::Series;
use crate::numeric::normal;
use crate::numeric::roots::find_root;
use crate::numeric::vector::{add_scaled, scaled};

/// Smaller scores are left as they are, and larger ones mark a spin's neighbours.
const TAIL_SCORE: f64 = 2.5;
const NEIGHBOUR_SCORE: f64 = 3.0;

/// A count of coincidences with more variance than this is near enough to Gaussian.
const GAUSSIAN_VARIANCE: f64 = 30.0;

/// Fields are grouped in steps of this size, up to this many steps from zero.
const FIELD_STEP: f64 = 0.1;
const FIELD_STEPS: usize = 150;

/// Chances below this are dropped, so the test says nothing of scores beyond about 13.
const NEGLIGIBLE: f64 = 1e-40;
const LARGEST_SCORE: f64 = 13.0;

/// The counts of two spins' states: both down, only the second up, only the first, and both.
type Table = [f64; 4];

/// Lowers each of a spin's high `scores` to that of the exact test, where coincidences are few. Its
/// regression gave the `weights`, and the `information` on each. Only the chosen spins are tested.
pub(super) fn cap_scores(
    series: &Series<'_>,
    spin: usize,
    weights: &[f64],
    information: &[f64],
    scores: &mut [f64],
    is_chosen: impl Fn(usize) -> bool,
) {
    let variance = |spin: usize| series.covariance.row(spin)[spin];
    let is_doubtful = |&other: &usize| {
        let information =
            || information[other].min(series.total * variance(spin) * variance(other));
        scores[other].abs() > TAIL_SCORE
            && is_chosen(other)
            && information() < 16.0 * GAUSSIAN_VARIANCE
    };
    let doubtful: Vec<usize> = (0..series.size).filter(is_doubtful).collect();
    if doubtful.is_empty() {
        return;
    }
    let strength =
        |(score, weight): (&f64, &f64)| if score.abs() > NEIGHBOUR_SCORE { *weight } else { 0.0 };
    let couplings: Vec<f64> = scores.iter().zip(weights).map(strength).collect();
    let fields = series.sparse_fields(&couplings);
    for other in doubtful {
        let line = series.line(other);
        let field = |row: usize| fields[row] - couplings[other] * f64::from(line[row]);
        let score = &mut scores[other];
        if let Some(exact) = exact_score(&tables(series, [spin, other], field), score.signum()) {
            *score = exact.min(score.abs()).copysign(*score);
        }
    }
}

/// The size of the score of two spins that always agree, or with a negative `side` never do.
pub(super) fn duplicate_score(series: &Series<'_>, pair: [usize; 2], side: f64) -> f64 {
    let gaussian = series.total.sqrt();
    exact_score(&tables(series, pair, |_| 0.0), side).unwrap_or(gaussian)
}

/// A table for the samples at each field.
fn tables(series: &Series<'_>, pair: [usize; 2], field: impl Fn(usize) -> f64) -> Vec<Table> {
    let mut tables = vec![[0.0; 4]; 2 * FIELD_STEPS + 1];
    let [one, other] = pair.map(|spin| series.line(spin));
    for row in 0..series.rows {
        let place = (field(row) / FIELD_STEP + FIELD_STEPS as f64 + 0.5) as usize;
        let cell = 2 * usize::from(one[row] > 0) + usize::from(other[row] > 0);
        tables[place.min(2 * FIELD_STEPS)][cell] += series.count(row);
    }
    tables.into_iter().map(|table| table.map(f64::round)).collect()
}

/// The Gaussian score with the same tail as the mid-p value of so many coincidences, or with a
/// negative `side` so few. It is `None` if the count or its tail is too large to need that.
fn exact_score(tables: &[Table], side: f64) -> Option<f64> {
    let variance = |&[neither, second, first, both]: &Table| {
        let total = neither + second + first + both;
        (neither + second) * (first + both) * (neither + first) * (second + both)
            / (total * total * (total - 1.0)).max(1.0)
    };
    if tables.iter().map(variance).sum::<f64>() > 2.0 * GAUSSIAN_VARIANCE {
        return None;
    }
    let laws = tables.iter().filter(|table| variance(table) > 0.0).map(|&table| Excess::of(table));
    let law = laws.fold(Excess { least: 0.0, chances: vec![1.0] }, |sum, law| sum.plus(&law));
    let share = |(at, chance): (usize, &f64)| {
        chance * (0.5 + side * (law.least + at as f64)).clamp(0.0, 1.0)
    };
    let tail: f64 = law.chances.iter().enumerate().map(share).sum();
    let excess = |score: f64| (normal::tail(score) / tail).ln();
    if tail >= 0.5 {
        return Some(0.0);
    }
    let far = Some((LARGEST_SCORE, excess(LARGEST_SCORE))).filter(|far| far.1 < 0.0)?;
    find_root((0.0, excess(0.0)), far, 1e-9, |score| Ok(excess(score))).ok()
}

/// The law of the number of coincidences that chance would give, less the number seen.
struct Excess {
    least: f64,
    chances: Vec<f64>,
}

impl Excess {
    fn of([neither, second, first, both]: Table) -> Self {
        let total = neither + second + first + both;
        let mode = ((first + both + 1.0) * (second + both + 1.0) / (total + 2.0)).floor() - both;
        // Each step moves a sample from both shrinking cells to both growing ones.
        let outwards = |shrinking: [f64; 2], growing: [f64; 2]| {
            let chances = (0..).scan(1.0, move |chance: &mut f64, step| {
                let step = f64::from(step);
                *chance *= (shrinking[0] - step) * (shrinking[1] - step)
                    / ((growing[0] + step + 1.0) * (growing[1] + step + 1.0));
                Some(*chance)
            });
            chances.take_while(|&chance| chance > NEGLIGIBLE)
        };
        let (agreeing, differing) = ([neither + mode, both + mode], [first - mode, second - mode]);
        let mut chances: Vec<f64> = outwards(agreeing, differing).collect();
        let least = mode - chances.len() as f64;
        chances.reverse();
        chances.extend(std::iter::once(1.0).chain(outwards(differing, agreeing)));
        Self { least, chances: scaled(&chances, chances.iter().sum::<f64>().recip()) }
    }

    fn plus(&self, other: &Self) -> Self {
        let mut chances = vec![0.0; self.chances.len() + other.chances.len() - 1];
        for (at, &chance) in other.chances.iter().enumerate() {
            add_scaled(&mut chances[at..][..self.chances.len()], chance, &self.chances);
        }
        Self { least: self.least + other.least, chances }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_are_those_of_counting_arrangements() {
        let tail = |tables: &[Table], side| {
            0.5 * libm::erfc(exact_score(tables, side).unwrap() / std::f64::consts::SQRT_2)
        };
        // Fisher's tea taster: of 70 arrangements, 16 have three cups right and one has four.
        let (three, four) = ([3.0, 1.0, 1.0, 3.0], [4.0, 0.0, 0.0, 4.0]);
        for (found, expected) in [
            (tail(&[three], 1.0), 9.0 / 70.0),
            (tail(&[[1.0, 3.0, 3.0, 1.0]], -1.0), 9.0 / 70.0),
            (tail(&[three, four], 1.0), 17.0 / 4900.0),
            (tail(&[[999.0, 0.0, 0.0, 1.0]], 1.0), 0.0005),
        ] {
            assert!((found / expected - 1.0).abs() < 1e-7, "{found} {expected}");
        }
    }
}
