//! Short lists of points on the real line.

use std::ops::Deref;

use smallvec::SmallVec;

use super::normal::REACH;

/// A sorted list of distinct points, such as kinks or panel edges. A short one does not allocate.
///
/// ```
/// let kinks = onsager::Points::from([1.0, -1.0]);
/// assert_eq!(*kinks, [-1.0, 1.0]);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Points(SmallVec<[f64; 8]>);

impl Points {
    /// Panel edges that cover a Gaussian bump: its centre, and where its mass ends on each side.
    pub fn around(centre: f64, deviation: f64) -> Self {
        [centre - REACH * deviation, centre, centre + REACH * deviation].into()
    }

    /// These points and some more.
    pub fn with(&self, more: &[f64]) -> Self {
        self.iter().chain(more).copied().collect()
    }

    /// The edges of the panels that lie from `lower` to `upper`, with both ends.
    pub(crate) fn within(&self, lower: f64, upper: f64) -> Self {
        let inside = self.iter().copied().filter(|&point| lower < point && point < upper);
        inside.chain([lower, upper]).collect()
    }

    /// Without the points closer than `spacing` to the one before. Both ends stay.
    pub(crate) fn thinned(mut self, spacing: f64) -> Self {
        if let [_, .., end] = *self.0 {
            self.0.dedup_by(|next, kept| *next < end && (*next - *kept).min(end - *next) < spacing);
        }
        self
    }
}

impl Deref for Points {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl FromIterator<f64> for Points {
    fn from_iter<I: IntoIterator<Item = f64>>(points: I) -> Self {
        let mut points: SmallVec<_> = points.into_iter().collect();
        points.sort_unstable_by(f64::total_cmp);
        points.dedup();
        Self(points)
    }
}

impl<const N: usize> From<[f64; N]> for Points {
    fn from(points: [f64; N]) -> Self {
        points.into_iter().collect()
    }
}
