//! The part of each column that the others do not explain, when there are too few rows to regress
//! it on them all.

use rayon::prelude::*;

use crate::linalg::gram::Gram;
use crate::numeric::vector::{add_scaled, rescale};

/// The most columns that may explain another.
const MOST_NEIGHBOURS: usize = 60;

/// What is left of a column after regressing it on its neighbours.
#[derive(Clone, Copy)]
pub(super) struct Remainder {
    /// Its product with the scores.
    pub pull: f64,
    /// The variance of its entries.
    pub variance: f64,
}

/// The remainder of each column, given their Gram matrix and their products with the scores. There
/// is none for a column that the others explain wholly, or only in great numbers.
pub(super) fn remainders(gram: &Gram, pulls: &[f64], rows: usize) -> Vec<Option<Remainder>> {
    let squares: Vec<f64> = (0..pulls.len()).map(|at| gram.row(at)[at]).collect();
    (0..pulls.len())
        .into_par_iter()
        .map(|column| remainder(gram, &squares, pulls, rows, column))
        .collect()
}

/// Forward selection, for as long as a partial correlation stands out from chance.
fn remainder(
    gram: &Gram,
    squares: &[f64],
    pulls: &[f64],
    rows: usize,
    column: usize,
) -> Option<Remainder> {
    let count = pulls.len();
    // The products of each column with the remainder, and with the neighbours made orthonormal.
    let (mut overlaps, mut basis) = (gram.row(column).to_vec(), Vec::<(Vec<f64>, f64)>::new());
    let (mut unexplained, mut pull) = (squares.to_vec(), pulls[column]);
    let chance = 2.0 * (count as f64).ln() + 3.0;
    while basis.len() < MOST_NEIGHBOURS.min(rows / 3) && overlaps[column] > 1e-9 * squares[column] {
        let is_candidate = |&at: &usize| at != column && unexplained[at] > 1e-9 * squares[at];
        let gains =
            (0..count).filter(is_candidate).map(|at| (at, overlaps[at].powi(2) / unexplained[at]));
        let freedom = (rows - basis.len()) as f64;
        let best = gains.max_by(|one, other| one.1.total_cmp(&other.1));
        let Some((next, _)) =
            best.filter(|best| best.1 > -(-chance / freedom).exp_m1() * overlaps[column])
        else {
            return Some(Remainder { pull, variance: overlaps[column] / rows as f64 });
        };
        let (mut line, mut line_pull) = (gram.row(next).to_vec(), pulls[next]);
        for (earlier, earlier_pull) in &basis {
            add_scaled(&mut line, -earlier[next], earlier);
            line_pull -= earlier[next] * earlier_pull;
        }
        let gain = unexplained[next].sqrt().recip();
        rescale(&mut line, gain);
        let share = line[column];
        add_scaled(&mut overlaps, -share, &line);
        pull -= share * gain * line_pull;
        unexplained.iter_mut().zip(&line).for_each(|(square, entry)| *square -= entry * entry);
        basis.push((line, gain * line_pull));
    }
    None
}
