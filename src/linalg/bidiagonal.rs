//! The singular values of a bidiagonal matrix, by QR sweeps whose rotations are recorded.

use std::ops::Range;

/// A plane rotation of two neighbouring coordinates.
#[derive(Clone, Copy)]
struct Rotation {
    cosine: f64,
    sine: f64,
}

impl Rotation {
    /// The rotation that takes a point to the first axis, and where it lands.
    fn onto_axis(first: f64, second: f64) -> (Self, f64) {
        let square = first * first + second * second;
        let length = if square > 1e-200 { square.sqrt() } else { first.hypot(second) };
        if length < f64::MIN_POSITIVE {
            return (Self { cosine: 1.0, sine: 0.0 }, first);
        }
        (Self { cosine: first / length, sine: second / length }, length)
    }

    fn apply(self, first: f64, second: f64) -> (f64, f64) {
        (self.cosine * first + self.sine * second, self.cosine * second - self.sine * first)
    }
}

/// An orthogonal map, as sweeps of rotations. Replaying them on a vector takes quadratic time,
/// where multiplying them out would take cubic.
#[derive(Default)]
pub(super) struct Sweeps(Vec<(usize, Vec<Rotation>)>);

impl Sweeps {
    pub fn apply(&self, target: &mut [f64]) {
        for (first, rotations) in &self.0 {
            let target = &mut target[*first..=first + rotations.len()];
            let mut carried = target[0];
            for (at, rotation) in rotations.iter().enumerate() {
                (target[at], carried) = rotation.apply(carried, target[at + 1]);
            }
            target[rotations.len()] = carried;
        }
    }

    pub fn undo(&self, target: &mut [f64]) {
        for (first, rotations) in self.0.iter().rev() {
            let target = &mut target[*first..=first + rotations.len()];
            let mut carried = target[rotations.len()];
            // Swapping its two coordinates inverts a rotation.
            for (at, rotation) in rotations.iter().enumerate().rev() {
                (target[at + 1], carried) = rotation.apply(carried, target[at]);
            }
            target[0] = carried;
        }
    }
}

/// Turns the `diagonal` of a normalised upper bidiagonal matrix into its singular values, with any
/// signs and in any order. Returns what it applied to the row index and to the column index.
pub(super) fn diagonalise(diagonal: &mut [f64], above: &mut [f64]) -> [Sweeps; 2] {
    let largest =
        diagonal.iter().chain(&*above).fold(0.0, |largest, entry| entry.abs().max(largest));
    let is_significant = |entry: &f64| entry.abs() > f64::EPSILON / 8.0 * largest;
    let mut sides = [Sweeps::default(), Sweeps::default()];
    while let Some(Range { start, end }) = last_run(above, is_significant) {
        let (diagonal, above) = (&mut diagonal[start..=end], &mut above[start..end]);
        let rotations =
            if let Some(zero) = diagonal.iter_mut().rfind(|entry| !is_significant(entry)) {
                *zero = 0.0;
                unshifted_sweep(diagonal, above)
            } else {
                shifted_sweep(diagonal, above)
            };
        for (side, sweeps) in sides.iter_mut().enumerate() {
            sweeps.0.push((start, rotations.iter().map(|pair| pair[side]).collect()));
        }
    }
    sides
}

/// The last run of entries for which `holds` is true.
fn last_run(entries: &[f64], holds: impl Fn(&f64) -> bool) -> Option<Range<usize>> {
    let end = entries.iter().rposition(&holds)? + 1;
    Some(entries[..end].iter().rposition(|entry| !holds(entry)).map_or(0, |gap| gap + 1)..end)
}

/// Golub and Kahan's step, which chases a bulge down the matrix.
fn shifted_sweep(diagonal: &mut [f64], above: &mut [f64]) -> Vec<[Rotation; 2]> {
    let mut kept = diagonal[0] * diagonal[0] - wilkinson_shift(diagonal, above);
    let mut bulge = diagonal[0] * above[0];
    let mut rotations = Vec::with_capacity(above.len());
    for at in 0..above.len() {
        let (right, length) = Rotation::onto_axis(kept, bulge);
        if at > 0 {
            above[at - 1] = length;
        }
        (kept, above[at]) = right.apply(diagonal[at], above[at]);
        (bulge, diagonal[at + 1]) = right.apply(0.0, diagonal[at + 1]);
        let (left, length) = Rotation::onto_axis(kept, bulge);
        diagonal[at] = length;
        (kept, diagonal[at + 1]) = left.apply(above[at], diagonal[at + 1]);
        match above.get_mut(at + 1) {
            Some(next) => (bulge, *next) = left.apply(0.0, *next),
            None => above[at] = kept,
        }
        rotations.push([left, right]);
    }
    rotations
}

/// The eigenvalue of the last 2 x 2 block of `B B^T` that is nearer to its last entry.
fn wilkinson_shift(diagonal: &[f64], above: &[f64]) -> f64 {
    let end = above.len();
    let (previous, corner, last) = (diagonal[end - 1], above[end - 1], diagonal[end]);
    let half_gap = (previous * previous + corner * corner - last * last) / 2.0;
    let coupling = corner * last;
    last * last - coupling * coupling / (half_gap + half_gap.hypot(coupling).copysign(half_gap))
}

/// Demmel and Kahan's step, which splits off a zero on the diagonal, where a bulge would die.
fn unshifted_sweep(diagonal: &mut [f64], above: &mut [f64]) -> Vec<[Rotation; 2]> {
    let [mut left, mut right] = [Rotation { cosine: 1.0, sine: 0.0 }; 2];
    let end = above.len();
    let mut rotations = Vec::with_capacity(end);
    for at in 0..end {
        let length;
        (right, length) = Rotation::onto_axis(diagonal[at] * right.cosine, above[at]);
        if at > 0 {
            above[at - 1] = left.sine * length;
        }
        (left, diagonal[at]) =
            Rotation::onto_axis(left.cosine * length, diagonal[at + 1] * right.sine);
        rotations.push([left, right]);
    }
    (above[end - 1], diagonal[end]) = left.apply(0.0, diagonal[end] * right.cosine);
    rotations
}
