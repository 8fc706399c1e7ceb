//! The singular values of a bidiagonal matrix, by QR sweeps whose rotations are recorded.

use std::ops::Range;

/// A plane rotation of two neighbouring coordinates.
#[derive(Clone, Copy)]
pub(super) struct Rotation {
    pub cosine: f64,
    pub sine: f64,
}

impl Rotation {
    /// The rotation that takes a point to the first axis, and where it lands.
    pub fn onto_axis(first: f64, second: f64) -> (Self, f64) {
        let square = first * first + second * second;
        let length = if square > 1e-200 { square.sqrt() } else { first.hypot(second) };
        if length < f64::MIN_POSITIVE {
            return (Self { cosine: 1.0, sine: 0.0 }, first);
        }
        (Self { cosine: first / length, sine: second / length }, length)
    }

    pub fn apply(self, first: f64, second: f64) -> (f64, f64) {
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
    let mut noise = f64::EPSILON / 8.0;
    let mut sides = [Sweeps::default(), Sweeps::default()];
    while let Some(Range { start, end }) = last_block(diagonal, above, noise) {
        // A value takes about two sweeps. Should they ever stall, this still ends the loop.
        if (sides[0].0.len() + 1).is_multiple_of(16 * diagonal.len()) {
            noise *= 2.0;
        }
        let (diagonal, above) = (&mut diagonal[start..=end], &mut above[start..end]);
        let rotations = if let Some(zero) = diagonal.iter_mut().rfind(|entry| entry.abs() <= noise)
        {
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

/// The last run of entries above the diagonal that are not negligible.
pub(super) fn last_block(diagonal: &[f64], above: &[f64], noise: f64) -> Option<Range<usize>> {
    // Between equal values, a shift cannot resolve a coupling that is below their rounding.
    let couples = |at: usize| {
        above[at].abs() > noise.max(f64::EPSILON * (diagonal[at].abs() + diagonal[at + 1].abs()))
    };
    let end = (0..above.len()).rfind(|&at| couples(at))? + 1;
    Some((0..end).rfind(|&at| !couples(at)).map_or(0, |gap| gap + 1)..end)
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

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;

    use super::*;

    #[test]
    fn ties_zeros_and_tiny_couplings_are_diagonalised_in_a_few_sweeps() {
        let choices = [0.0, 1.0, 1.0, -1.0, 0.5, 1e-8, 1e-15, 5e-16, 2e-16, 5e-17, 1e-170];
        let mut rng = crate::random::stream(1, 0);
        for size in (1..=12).cycle().take(20_000) {
            let [diagonal, above] = [size, size - 1].map(|count| -> Vec<f64> {
                (0..count).map(|_| *choices.choose(&mut rng).unwrap()).collect()
            });
            let mut values = diagonal.clone();
            let [left, right] = diagonalise(&mut values, &mut above.clone());
            assert!(left.0.len() < 8 * size);
            for column in 0..size {
                let mut found: Vec<f64> = (0..size).map(|at| f64::from(at == column)).collect();
                right.apply(&mut found);
                found.iter_mut().zip(&values).for_each(|(entry, value)| *entry *= value);
                left.undo(&mut found);
                found[column] -= diagonal[column];
                if column > 0 {
                    found[column - 1] -= above[column - 1];
                }
                assert!(found.iter().all(|error| error.abs() < 1e-14));
            }
        }
    }
}
