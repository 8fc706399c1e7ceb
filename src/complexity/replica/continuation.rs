//! Ground states of spherical weights under a rotationally invariant matrix, by Newton's method.
//!
//! Under a large margin the overlaps fold over as functions of the fields, and the solution is no
//! longer a maximum in those. Its equations stay regular. So the first step is followed from
//! independent entries as the tie is turned on, and later climbs solve for the level that folds.

use super::functional::{Functional, State};
use super::hierarchy::Hierarchy;
use crate::complexity::Weights;
use crate::numeric::vector::{scaled, squared_norm};
use crate::{Error, Result};

/// The spacing of the differences.
const SPACING: f64 = 1e-6;

/// A solution has come to an end if its stride is below this share of the way that is left.
const SHORTEST: f64 = 1e-2;

/// It has run off to infinity if it cannot finish from this close.
const CLOSEST: f64 = 1e-7;

const MAX_CORRECTIONS: usize = 12;

impl Functional<'_> {
    /// Whether solutions at this temperature are sought by continuation.
    pub(super) fn can_continue(&self, beta: f64) -> bool {
        self.rotation.is_some() && self.weights == Weights::Spherical && beta.is_infinite()
    }

    /// The ground state with this many `steps`, if it continues the one for independent entries.
    pub(super) fn continued(&self, steps: usize) -> Option<State> {
        let rotation = self.rotation?;
        let plain = self.independent_at(rotation.row_power());
        let symmetric = plain.symmetric(f64::INFINITY, None).ok()??;
        self.followed(&(0..steps).try_fold(symmetric, |state, _| plain.refined(&state).ok()?)?)
    }

    /// The state whose quenched level is in balance. The `parameters` are those of a hierarchy,
    /// less that level's share, and the search starts from the state `near` it.
    pub(super) fn balanced_state(&self, parameters: &[f64], near: &State) -> Result<State> {
        let state = |free: &[f64]| {
            let point = [&[free[0], parameters[0], free[1]], &parameters[1..]].concat();
            self.evaluate(fields(&point), None).ok()
        };
        let start = vec![near.fields.total().ln(), near.fields.encode()[1]];
        root(start, true, state, |state| self.residuals(state)[..2].to_vec())
            .map(|(_, state)| state)
            .ok_or(Error::Unsolved { what: "the least overlap", last: near.overlaps.overlap(0) })
    }

    fn followed(&self, independent: &State) -> Option<State> {
        let rotation = self.rotation?;
        let mut point = independent.fields.encode();
        point.insert(0, rotation.row_power().ln());
        let (mut reached, mut stride, mut heading) = (0.0, 0.25_f64, vec![0.0; point.len()]);
        while stride >= SHORTEST * (1.0 - reached) && 1.0 - reached > CLOSEST {
            stride = stride.min(1.0 - reached);
            let rotation = rotation.weakened(reached + stride);
            let at = Functional { rotation: Some(&rotation), ..*self };
            let state = |point: &[f64]| at.evaluate(fields(point), None).ok();
            let is_last = stride == 1.0 - reached;
            let guess = moved(&point, &heading, stride);
            match root(guess, is_last, state, |state| at.residuals(state)) {
                Some((_, state)) if is_last => return Some(state),
                Some((found, _)) => {
                    heading = found.iter().zip(&point).map(|(to, at)| (to - at) / stride).collect();
                    (point, reached, stride) = (found, reached + stride, 2.0 * stride);
                }
                None => stride *= 0.5,
            }
        }
        None
    }
}

/// The hierarchy with these parameters, after the logarithm of its total variance.
fn fields(point: &[f64]) -> Hierarchy {
    Hierarchy::decode(f64::INFINITY, &point[1..]).scaled(point[0].exp())
}

fn moved(point: &[f64], direction: &[f64], length: f64) -> Vec<f64> {
    point.iter().zip(direction).map(|(from, by)| from + length * by).collect()
}

/// The root near `point` and its state, unless Newton's steps are long or many. Without
/// `is_exact` it has two digits.
fn root(
    mut point: Vec<f64>,
    is_exact: bool,
    state: impl Fn(&[f64]) -> Option<State>,
    residuals: impl Fn(&State) -> Vec<f64>,
) -> Option<(Vec<f64>, State)> {
    let (mut slopes, mut last) = (None, 1.0);
    for _ in 0..MAX_CORRECTIONS {
        let here = state(&point)?;
        let misses = residuals(&here);
        let column = |index: usize| {
            let mut near = point.clone();
            near[index] += SPACING;
            let changes = moved(&residuals(&state(&near)?), &misses, -1.0);
            Some(scaled(&changes, SPACING.recip()))
        };
        let columns: Vec<_> = slopes.take().or_else(|| (0..point.len()).map(column).collect())?;
        let step = solve(&columns, &misses);
        let length = squared_norm(&step).sqrt();
        point = (length < 1.0).then(|| moved(&point, &step, -1.0))?;
        // The energy is stationary in everything but the weights' mean square.
        if length < 1e-4 && misses[0].abs() < 1e-11 || length < 0.02 && !is_exact {
            return Some((point, here));
        }
        // The same slopes serve while they converge fast.
        (slopes, last) = ((length < 0.03 * last).then_some(columns), length);
    }
    None
}

/// The combination of the `columns` that gives `target`, by Gauss-Jordan elimination.
fn solve(columns: &[Vec<f64>], target: &[f64]) -> Vec<f64> {
    let size = target.len();
    let row = |row: usize| columns.iter().map(|column| column[row]).chain([target[row]]).collect();
    let mut rows: Vec<Vec<f64>> = (0..size).map(row).collect();
    for column in 0..size {
        rows[column..].sort_by(|a, b| b[column].abs().total_cmp(&a[column].abs()));
        let pivot = rows[column].clone();
        for row in (0..size).filter(|&row| row != column) {
            rows[row] = moved(&rows[row], &pivot, -rows[row][column] / pivot[column]);
        }
    }
    (0..size).map(|row| rows[row][size] / rows[row][row]).collect()
}
