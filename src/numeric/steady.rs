//! The stable fixed point of a map of a few variables, by pseudo-transient continuation.
//!
//! Each step is one of implicit Euler along the damped iteration `dv/dt = map(v) - v`. Short steps
//! follow that iteration from anywhere, and long ones are Newton's. They lengthen for as long as
//! the linearised map predicts where they land.

use std::array::from_fn;

use crate::Result;

const MAX_STEPS: usize = 400;

/// The steps in a sink after which the flow counts as caught.
const LONG_STAY: usize = 25;

/// The spacing of the central differences.
const SPACING: f64 = 3e-5;

/// At this inverse time step, a step is a heavily damped iteration, which is always taken.
const MOST_DRAG: f64 = 8.0;

/// A point, with what the map makes of it. Each has coordinates of its own, in which 1 is far.
pub(crate) trait Flow<const K: usize>: Sized {
    /// The point at this offset.
    fn moved(&self, offset: [f64; K]) -> Result<Self>;

    /// The offset from `other` to its image, in the coordinates of this point.
    fn velocity(&self, other: &Self) -> [f64; K];

    /// How much the answers at two points differ, relatively.
    fn discrepancy(&self, other: &Self) -> f64;

    /// Whether this lies in a region that has one answer, so that staying there is enough.
    fn is_in_sink(&self) -> bool;
}

type Matrix<const K: usize> = [[f64; K]; K];

/// The fixed point that `point` flows to, or else the last point tried. `drag` is the inverse of
/// the first time step.
pub(crate) fn settle<const K: usize, P: Flow<K>>(mut point: P, mut drag: f64) -> Result<P, P> {
    let (mut known, mut stay) = (None, 0);
    for _ in 0..MAX_STEPS {
        let velocity = point.velocity(&point);
        let is_fresh = known.is_none();
        let Ok(slopes) = known.take().map_or_else(|| jacobian(&point), Ok) else { break };
        let is_near = implicit_step(&slopes, 0.0, velocity).is_some_and(|step| size(step) < 1e-3);
        let used = if is_near && drag < MOST_DRAG { 0.0 } else { drag };
        let trial = implicit_step(&slopes, used, velocity)
            .filter(|&step| size(step) < 30.0)
            .and_then(|step| Some((step, point.moved(step).ok()?)));
        let Some((step, next)) = trial else {
            (known, drag) = (Some(slopes), 4.0 * drag);
            continue;
        };
        // Rounding may keep a variable moving on which no answer depends.
        if used == 0.0 && size(step) < 1e-4 && point.discrepancy(&next) < 1e-8 {
            return Ok(next);
        }

        let landed = point.velocity(&next);
        let surprise = from_fn(|k| landed[k] - used * step[k]);
        let correction = implicit_step(&slopes, used, surprise).map_or(f64::INFINITY, size);
        let error = correction / size(step).min(3.0);
        if error < 0.6 || drag >= MOST_DRAG {
            // Near the end, the same slopes serve again.
            known = (used < 0.01 && error < 0.03).then_some(slopes);
            drag = (drag * (3.0 * error).clamp(0.1, 1.0)).clamp(1e-14, 0.5 * MOST_DRAG);
            point = next;
            stay = if point.is_in_sink() { stay + 1 } else { 0 };
            if stay == LONG_STAY {
                return Ok(point);
            }
        } else if is_fresh {
            (known, drag) = (Some(slopes), 4.0 * drag);
        }
    }
    Err(point)
}

fn size<const K: usize>(offset: [f64; K]) -> f64 {
    offset.iter().map(|part| part * part).sum::<f64>().sqrt()
}

fn jacobian<const K: usize, P: Flow<K>>(point: &P) -> Result<Matrix<K>> {
    let mut slopes = [[0.0; K]; K];
    for column in 0..K {
        for shift in [SPACING, -SPACING] {
            let near = point.moved(from_fn(|k| if k == column { shift } else { 0.0 }))?;
            for (row, speed) in slopes.iter_mut().zip(point.velocity(&near)) {
                row[column] += 0.5 * speed / shift;
            }
        }
    }
    Ok(slopes)
}

/// Solves `(drag I - slopes) step = velocity`, unless the determinant shows that the flow grows
/// faster than `drag`, when the step would run against it.
fn implicit_step<const K: usize>(
    slopes: &Matrix<K>,
    drag: f64,
    mut step: [f64; K],
) -> Option<[f64; K]> {
    let mut rows: Matrix<K> =
        from_fn(|i| from_fn(|j| if i == j { drag } else { 0.0 } - slopes[i][j]));
    let mut sign = 1.0;
    for column in 0..K {
        let height = |row: usize| rows[row][column].abs();
        let tallest = (column..K).max_by(|&a, &b| height(a).total_cmp(&height(b)))?;
        rows.swap(column, tallest);
        step.swap(column, tallest);
        let pivot = rows[column];
        sign *= pivot[column].signum() * if tallest == column { 1.0 } else { -1.0 };
        for row in (0..K).filter(|&row| row != column) {
            let factor = rows[row][column] / pivot[column];
            rows[row] = from_fn(|k| rows[row][k] - factor * pivot[k]);
            step[row] -= factor * step[column];
        }
    }
    let step = from_fn(|k| step[k] / rows[k][k]);
    (sign > 0.0 && size(step).is_finite()).then_some(step)
}
