//! Residuals and cells that lie far beyond their fellows.

use rayon::prelude::*;

use crate::fit::standardised::Units;
use crate::numeric::vector::{squared_norm, sum_over};
use crate::operator::{Operator, Shape, Side};

/// Four fifths of Gaussian values lie within this many standard deviations.
const FOUR_FIFTHS: f64 = 1.2816;

/// A wild value is this many robust standard deviations out, and more in a short list.
const REACH: f64 = 5.0;
const SHORT: f64 = 10.0;

/// At most one value in this many is wild, rounded up.
const RARITY: usize = 10;

/// Wild values stand apart if this share of them are twice as far out as they need be.
const APART: f64 = 0.75;

/// Beside large residuals that the columns explain, a wild one is this many times larger.
const GROSS: f64 = 10.0;

/// Among values that are mostly the same, so many others are needed to say what is wild.
const FEWEST_OTHERS: usize = 10;

/// Wild values matter if they hold these shares of the variance. The error bars allow for cells that
/// hold less without a refit.
const RESIDUALS_SHARE: f64 = 1.0 / 3.0;
const CELLS_SHARE: f64 = 0.75;

/// Residuals this much smaller than the observations are only where the solver stopped.
const RESOLUTION: f64 = 1e-4;

/// A column is read whole if these rows leave it in doubt, with as many others as make these entries.
const SAMPLED_ROWS: usize = 32;
const BATCH_ENTRIES: usize = 1 << 20;

const COLUMNS_FOR_A_THREAD: usize = 512;

/// A column whose variance seems to rest on fewer cells than this is in doubt.
const FEW_CELLS: f64 = 4.0;

/// The positions of some wild values.
pub(super) struct Suspects {
    pub positions: Vec<usize>,
    /// Whether a gap parts them from the rest, or else they are the end of a heavy tail.
    pub are_apart: bool,
}

impl Suspects {
    /// The half that are farthest out. A wild row drags its neighbours after it, but less far.
    pub fn worse_half(&self, residuals: &[f64]) -> Vec<usize> {
        let mut positions = farthest_first(&distances(residuals), self.positions.clone());
        positions.truncate(positions.len().div_ceil(2));
        positions.sort_unstable();
        positions
    }
}

/// The wild `residuals` of a regression, but for any that `are_explained`.
pub(super) fn in_residuals(
    residuals: &[f64],
    observations: &[f64],
    are_explained: &dyn Fn(&[usize]) -> bool,
) -> Option<Suspects> {
    let spread = distances(observations);
    // Where most observations are one value, as with rare claims, the others set the scale.
    let floor = if quantile(&spread, 0.5) == 0.0 {
        deviation_of_the_rest(&spread, FEWEST_OTHERS)?
    } else {
        RESOLUTION * deviation(&spread)
    };
    suspects(&distances(residuals), floor, RESIDUALS_SHARE, are_explained)
}

/// The row and column of each wild cell of a stored matrix, whose fit had these `units`.
pub(super) fn in_cells(matrix: &dyn Operator, units: &Units) -> Vec<(usize, usize)> {
    if matrix.stored().is_none() {
        return Vec::new();
    }
    let length = matrix.shape().rows;
    let mut cells = Vec::new();
    for batch in doubtful_columns(matrix, units).chunks(BATCH_ENTRIES.div_ceil(length)) {
        let mut entries = vec![0.0; batch.len() * length];
        matrix.copy_lines(Side::Columns, batch, &mut entries);
        cells.par_extend(entries.par_chunks(length).zip(batch).flat_map_iter(|(entries, &at)| {
            let distances = distances(entries);
            let found = deviation_of_column(&distances, FEWEST_OTHERS)
                .and_then(|floor| suspects(&distances, floor, CELLS_SHARE, &|_| false));
            let rows = found.filter(|found| found.are_apart).map(|found| found.positions);
            rows.into_iter().flatten().map(move |row| (row, at))
        }));
    }
    cells
}

/// Whether so many values of a `count` are few enough to be called wild.
pub(super) fn are_rare(wild: usize, count: usize) -> bool {
    wild <= count.div_ceil(RARITY)
}

/// The columns in which a sample of rows varies far less than the whole.
fn doubtful_columns(matrix: &dyn Operator, units: &Units) -> Vec<usize> {
    let Shape { rows, columns } = matrix.shape();
    let sample: Vec<usize> = (0..rows).step_by(rows.div_ceil(SAMPLED_ROWS)).collect();
    let mut entries = vec![0.0; sample.len() * columns];
    matrix.copy_lines(Side::Rows, &sample, &mut entries);
    let is_doubtful = |at: &usize| {
        let column: Vec<f64> =
            entries[units.kept[*at]..].iter().step_by(columns).copied().collect();
        // The allowance of 2 is for the luck of the sample.
        let allowed = (2.0 * (1.0 - CELLS_SHARE) * units.squares[*at]).sqrt() / units.gains[*at];
        let Some(typical) = deviation_of_column(&distances(&column), 1) else {
            // The sample saw one value. The moments say in effect how many cells differ from it.
            let shift = (units.mean(units.kept[*at]) - column[0]) * units.gains[*at];
            return rows as f64 * shift * shift < FEW_CELLS * units.squares[*at];
        };
        typical < allowed
    };
    let places = (0..units.kept.len()).into_par_iter().with_min_len(COLUMNS_FOR_A_THREAD);
    places.filter(is_doubtful).map(|at| units.kept[at]).collect()
}

/// The most `distances` that stand apart, or failing that all of those beyond reach, provided that
/// they hold this `share` of the squares. The rest are taken to vary by at least the `floor`.
fn suspects(
    distances: &[f64],
    floor: f64,
    share: f64,
    are_explained: &dyn Fn(&[usize]) -> bool,
) -> Option<Suspects> {
    let (count, total) = (distances.len(), squared_norm(distances));
    let mut bound = REACH * (1.0 + SHORT / count as f64) * deviation(distances).max(floor);
    let (mut beyond, mut tail): (Vec<usize>, _) = ((0..count).collect(), None);
    while bound > 0.0 {
        beyond.retain(|&at| distances[at] > bound);
        if sum_over(beyond.len(), |at| distances[beyond[at]].powi(2)) <= share * total {
            break;
        }
        if are_rare(beyond.len(), count) {
            if are_explained(&beyond) {
                return tail.or_else(|| gross(distances, beyond));
            }
            let far = beyond.iter().filter(|&&at| distances[at] > 2.0 * bound).count();
            if far as f64 >= APART * beyond.len() as f64 {
                return Some(Suspects { positions: beyond, are_apart: true });
            }
            tail.get_or_insert_with(|| Suspects { positions: beyond.clone(), are_apart: false });
        }
        bound *= 2.0;
    }
    tail
}

/// The farthest of some `positions`, if they dwarf all the others.
fn gross(distances: &[f64], positions: Vec<usize>) -> Option<Suspects> {
    let mut positions = farthest_first(distances, positions);
    let gap =
        positions.windows(2).position(|pair| distances[pair[0]] > GROSS * distances[pair[1]])?;
    positions.truncate(gap + 1);
    positions.sort_unstable();
    Some(Suspects { positions, are_apart: true })
}

fn farthest_first(distances: &[f64], mut positions: Vec<usize>) -> Vec<usize> {
    positions.sort_by(|&left, &right| distances[right].total_cmp(&distances[left]));
    positions
}

/// How far each value is from their median.
fn distances(values: &[f64]) -> Vec<f64> {
    let median = quantile(values, 0.5);
    values.iter().map(|value| (value - median).abs()).collect()
}

/// The standard deviation of Gaussian values with these `distances`, whatever the last fifth are.
fn deviation(distances: &[f64]) -> f64 {
    quantile(distances, 0.8) / FOUR_FIFTHS
}

/// The same for the distances that are not zero, if there are at least the `fewest`.
fn deviation_of_the_rest(distances: &[f64], fewest: usize) -> Option<f64> {
    let rest: Vec<f64> = distances.iter().copied().filter(|&distance| distance > 0.0).collect();
    (rest.len() >= fewest).then(|| deviation(&rest))
}

/// A column may be nearly all one value, as a dummy is.
fn deviation_of_column(distances: &[f64], fewest: usize) -> Option<f64> {
    Some(deviation(distances))
        .filter(|&typical| typical > 0.0)
        .or_else(|| deviation_of_the_rest(distances, fewest))
}

pub(super) fn quantile(values: &[f64], share: f64) -> f64 {
    let rank = (share * (values.len() - 1) as f64).round() as usize;
    *values.to_vec().select_nth_unstable_by(rank, f64::total_cmp).1
}
