//! Debiasing by one step from the penalised estimate, where the rows are few.

use super::neighbours::{Remainder, remainders};
use super::noise::Noise;
use super::{Debiased, can_factorise};
use crate::fit::penalised::curvature::Curvature;
use crate::fit::penalised::live_rows;
use crate::linalg::gram::Gram;
use crate::numeric::vector::sum_over;
use crate::operator::{Operator, Shape, Side, products};
use crate::solver::convex::Design;
use crate::solver::{Objective, Solution, plan};
use crate::{Error, Result};

/// Moves each coefficient by the scores' pull on what is its own in its column.
pub(super) fn corrected(
    objective: &Objective<'_>,
    solution: &Solution,
) -> Result<Vec<Option<Debiased>>> {
    Curvature::check(objective, solution)?;
    let (matrix, Shape { rows, columns }) = (objective.matrix, objective.matrix.shape());
    let design = Design::new(matrix, objective.has_intercept);
    let pulls = &products(&design, Side::Columns, &solution.scores)[..columns];
    let fits = can_factorise(matrix) && Shape::new(2 * columns, columns).fitting::<f64>().is_ok();
    let remainders = if fits {
        let live = live_rows(objective);
        remainders(&live_gram(&design, &live), pulls, live.len())
    } else if plan::has_independent_columns(&design, 0.1) {
        let whole = |(&pull, norm): (&f64, &f64)| {
            Some(Remainder { pull, variance: norm * norm / rows as f64 })
        };
        pulls.iter().zip(&design.norms).map(whole).collect()
    } else {
        return Err(Error::Unsupported {
            reason: "the columns are correlated, and more than 8000 or too large to copy",
        });
    };
    let is_live = |at: usize| design.is_live(at);
    if 2 * remainders.iter().flatten().count() < (0..columns).filter(|&at| is_live(at)).count() {
        return Err(Error::Unsupported {
            reason: "most columns depend on too many others, for so few rows",
        });
    }

    let (noise, mut whitened_pull) = (Noise::of(objective, solution)?, 0.0);
    let coefficient = |(at, remainder): (usize, Option<Remainder>)| {
        let Remainder { pull, variance } = remainder.filter(|_| is_live(at))?;
        whitened_pull += pulls[at] * pull / variance;
        let estimate = solution.estimate[at] + pull / (variance * noise.response);
        Some(Debiased { estimate, standard_error: (noise.variance / variance).sqrt() })
    };
    let found = remainders.into_iter().enumerate().map(coefficient).collect();
    noise.finish(found, whitened_pull)
}

/// The Gram matrix of the columns on the `live` rows alone, centred there if there is an intercept.
fn live_gram(design: &Design<'_>, live: &[usize]) -> Gram {
    let Shape { rows, columns } = design.matrix.shape();
    let mut entries = vec![0.0; rows * columns];
    design.copy_lines(Side::Columns, &(0..columns).collect::<Vec<_>>(), &mut entries);
    if design.has_intercept() && live.len() < rows {
        for column in entries.chunks_mut(rows) {
            // A column that is constant on these rows must become exactly zero.
            let first = column[live[0]];
            let shift = sum_over(live.len(), |at| column[live[at]] - first) / live.len() as f64;
            column.iter_mut().for_each(|entry| *entry = (*entry - first) - shift);
        }
    }
    let (mut weights, mut gram) = (vec![0.0; rows], Gram::default());
    live.iter().for_each(|&row| weights[row] = 1.0);
    gram.extend_weighted(&entries, &weights);
    gram
}
