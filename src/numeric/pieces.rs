//! Cuts a function of one variable into pieces that are smooth and monotonic.

use super::Points;
use super::roots::{Sample, find_maximum};

/// The search starts from cells a tenth as wide as their distance from zero, from 1e-3 to 1e12.
const UNIT: f64 = 1e-3;
const RUNGS: i32 = 350;

/// The rounding error allowed in a value, as a share of the size of its terms.
const ROUNDING: f64 = 1e-13;

/// A cell that is still rough after so many halvings holds a corner or a jump.
const BREAK_DEPTH: u32 = 14;
const MOST_DEPTH: u32 = 56;

/// The search gives up on a function that needs more than this, as a periodic one does.
const MOST_CELLS: usize = 60_000;
const MOST_PIECES: usize = 512;

/// The weights of an eighth difference, which is zero on a polynomial of degree seven.
const DIFFERENCE: [f64; 9] = [1.0, -8.0, 28.0, -56.0, 70.0, -56.0, 28.0, -8.0, 1.0];

#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub from: f64,
    pub to: f64,
    pub form: Form,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    /// A plateau has a slope of exactly zero.
    Line { slope: f64, intercept: f64 },
    /// Samples in order, from one end to the other.
    Curve(Vec<Sample>),
}

struct Cell {
    samples: [Sample; 10],
    depth: u32,
}

struct Search<'a> {
    function: &'a dyn Fn(f64) -> f64,
    /// The size of ordinary values, whose rounding is all that cancellation leaves of small ones.
    size: f64,
    cells: Vec<Cell>,
}

/// The pieces in order, unless there are too many. The `known` points are always among their ends.
pub(crate) fn cut(function: &dyn Fn(f64) -> f64, known: &[f64]) -> Option<Vec<Piece>> {
    let size = [-0.9, 0.9].map(|z| function(z).abs()).into_iter().filter(|size| size.is_finite());
    let mut search = Search { function, size: size.fold(0.0, f64::max), cells: Vec::new() };
    // The offset keeps round numbers off the ends of cells, where a corner would not show.
    let rungs = (-RUNGS..=RUNGS).map(|rung| UNIT * (0.1 * f64::from(rung) + 0.037).sinh());
    for ends in rungs.collect::<Points>().with(known).windows(2) {
        search.refine(ends[0], ends[1], 0)?;
    }
    let mut breaks = Points::from_iter(known.iter().copied());
    for point in search.plateau_ends().into_iter().chain(search.rough_points()) {
        let point = snapped(point);
        if breaks.iter().all(|other| (other - point).abs() > blur(point)) {
            breaks = breaks.with(&[point]);
        }
    }
    let ends = breaks.with(&[f64::NEG_INFINITY, f64::INFINITY]);
    let ends = (ends.len() <= MOST_PIECES + 1).then_some(ends)?;
    let pieces: Vec<_> = ends.windows(2).flat_map(|ends| search.pieces(ends[0], ends[1])).collect();
    (1..=MOST_PIECES).contains(&pieces.len()).then_some(pieces)
}

/// How far a corner may be from where it is found.
fn blur(point: f64) -> f64 {
    1e-9 * (point.abs() + 0.1)
}

/// Zero, for a point that cannot be told from it, so that an even function keeps its symmetry.
fn snapped(point: f64) -> f64 {
    if point.abs() < blur(0.0) { 0.0 } else { point }
}

impl Search<'_> {
    fn sample(&self, point: f64) -> Sample {
        (point, (self.function)(point))
    }

    fn noise(&self, (point, value): Sample, slope: f64) -> f64 {
        ROUNDING * (self.size + value.abs() + (point * slope).abs())
    }

    /// Halves a cell until a polynomial fits each part.
    fn refine(&mut self, from: f64, to: f64, depth: u32) -> Option<()> {
        let samples: [Sample; 10] =
            std::array::from_fn(|at| self.sample(from + (to - from) * (at as f64 / 9.0)));
        let slopes =
            samples.windows(2).map(|pair| (pair[1].1 - pair[0].1).abs() * 9.0 / (to - from));
        let noise = self.noise(samples[5], slopes.fold(f64::INFINITY, f64::min));
        let is_rough = samples.windows(DIFFERENCE.len()).any(|window| {
            let terms = window.iter().zip(DIFFERENCE).map(|(sample, weight)| weight * sample.1);
            let difference = terms.sum::<f64>().abs();
            difference.is_finite() && difference > 16.0 * noise
        });
        let middle = 0.5 * (from + to);
        if is_rough && depth < MOST_DEPTH && from < middle && middle < to {
            self.refine(from, middle, depth + 1)?;
            return self.refine(middle, to, depth + 1);
        }
        self.cells.push(Cell { samples, depth });
        (self.cells.len() < MOST_CELLS).then_some(())
    }

    /// The narrowest cell of each cluster of narrow ones.
    fn rough_points(&self) -> Vec<f64> {
        let levels: Vec<_> = self.cells.chunk_by(|one, next| one.depth == next.depth).collect();
        let peaks = levels.windows(3).filter(|levels| {
            let [before, depth, after] = [0, 1, 2].map(|at| levels[at][0].depth);
            depth >= BREAK_DEPTH && depth > before.max(after)
        });
        peaks.map(|levels| levels[1][levels[1].len() / 2].samples[0].0).collect()
    }

    /// The ends of each stretch on which the function is exactly constant, to the last digit.
    fn plateau_ends(&self) -> Vec<f64> {
        let samples: Vec<(Sample, u32)> = (self.cells.iter())
            .flat_map(|cell| cell.samples[..9].iter().map(|&sample| (sample, cell.depth)))
            .collect();
        let runs: Vec<_> = samples.chunk_by(|one, next| one.0.1 == next.0.1).collect();
        let is_plateau = |run: &[(Sample, u32)]| {
            run[0].0.1.is_finite() && run.iter().filter(|at| at.1 < BREAK_DEPTH).count() > 9
        };
        let border = |(mut inside, level): Sample, mut outside: f64| {
            for _ in 0..MOST_DEPTH {
                let middle = 0.5 * (inside + outside);
                *(if (self.function)(middle) == level { &mut inside } else { &mut outside }) =
                    middle;
            }
            inside
        };
        let ends = runs.windows(2).flat_map(|pair| {
            let (left, right) = (pair[0][pair[0].len() - 1].0, pair[1][0].0);
            let left_end = is_plateau(pair[0]).then(|| border(left, right.0));
            left_end.into_iter().chain(is_plateau(pair[1]).then(|| border(right, left.0)))
        });
        ends.collect()
    }

    /// A smooth stretch as one line, or as curves that meet at its extremes.
    fn pieces(&self, from: f64, to: f64) -> Vec<Piece> {
        let (lower, upper) = (from + blur(from).min(f64::MAX), to - blur(to).min(f64::MAX));
        let first = self.cells.partition_point(|cell| cell.samples[9].0 <= lower);
        let cells = self.cells[first..].iter().take_while(|cell| cell.samples[0].0 < upper);
        let inside =
            cells.flat_map(|cell| &cell.samples[..9]).filter(|at| lower < at.0 && at.0 < upper);
        let samples: Vec<Sample> = (std::iter::once(self.sample(lower)))
            .chain(inside.copied())
            .chain([self.sample(upper)])
            .filter(|(point, value)| point.is_finite() && value.is_finite())
            .collect();
        let [start, .., end] = samples[..] else { return Vec::new() };
        let slope = (end.1 - start.1) / (end.0 - start.0);
        let central = samples
            .iter()
            .fold(start, |best, &at| if at.0.abs() < best.0.abs() { at } else { best });
        let intercept = central.1 - slope * central.0;
        let is_on_line =
            |&at: &Sample| (at.1 - intercept - slope * at.0).abs() <= self.noise(at, slope);
        if samples.iter().all(is_on_line) {
            return vec![Piece { from, to, form: Form::Line { slope, intercept } }];
        }
        self.curves(from, to, &samples)
    }

    fn curves(&self, mut from: f64, to: f64, samples: &[Sample]) -> Vec<Piece> {
        let (mut pieces, mut curve) = (Vec::new(), vec![samples[0]]);
        // The last point of the curve is the farthest so far in its direction.
        let mut direction = 0.0;
        for &next in &samples[1..] {
            let last = curve[curve.len() - 1];
            let rise = next.1 - last.1;
            if direction * rise < -self.noise(last, 0.0) {
                let height = |point: f64| (point, direction * (self.function)(point));
                let bracket = [curve[curve.len() - 2].0, last.0, next.0].map(height);
                let top = find_maximum(bracket, 0.0, |point| Ok(height(point).1));
                let turn = top.map_or(last, |top| self.sample(snapped(top.0)));
                curve.pop();
                curve.push(turn);
                let form = Form::Curve(std::mem::replace(&mut curve, vec![turn, next]));
                pieces.push(Piece { from, to: turn.0, form });
                (from, direction) = (turn.0, -direction);
            } else if direction * rise > 0.0
                || direction == 0.0 && rise.abs() > self.noise(last, 0.0)
            {
                curve.push(next);
                direction = rise.signum();
            }
        }
        pieces.push(Piece { from, to, form: Form::Curve(curve) });
        pieces
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn corners_jumps_and_extremes_are_found() {
        type Case = (fn(f64) -> f64, &'static [f64], usize);
        let cases: [Case; 8] = [
            (|z| 3.0 * z - 2.0, &[], 1),
            (|z| z.clamp(-0.3, 4095.0), &[-0.3, 4095.0], 3),
            (|z| z.clamp(-1e-6, 1e-6), &[-1e-6, 1e-6], 3),
            (|z| z.max(0.1 * z + 0.45), &[0.5], 2),
            (|z| z.round().clamp(-1.0, 1.0), &[-0.5, 0.5], 3),
            (|z| if z.abs() > 0.7 { z } else { 0.0 }, &[-0.7, 0.7], 3),
            (|z| z * z * z - 3.0 * z, &[-1.0, 1.0], 0),
            (|z| (z - 0.25).max(0.0).powi(2), &[0.25], 1),
        ];
        for (function, ends, lines) in cases {
            let pieces = cut(&function, &[]).unwrap();
            let found: Vec<f64> = pieces[1..].iter().map(|piece| piece.from).collect();
            assert_eq!(found.len(), ends.len(), "{found:?} for {ends:?}");
            assert!(found.iter().zip(ends).all(|(found, end)| (found / end - 1.0).abs() < 1e-7));
            let is_line = |piece: &&Piece| matches!(piece.form, Form::Line { .. });
            assert_eq!(pieces.iter().filter(is_line).count(), lines, "{ends:?}");
        }
        assert!(cut(&f64::sin, &[]).is_none() && cut(&|_| f64::NAN, &[]).is_none());
    }
}
