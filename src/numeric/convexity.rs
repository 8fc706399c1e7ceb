//! Whether a cost of one variable is convex.

/// What a loss or a penalty says of its own shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convexity {
    /// It is taken to be convex, unless a probe finds otherwise.
    #[default]
    Unstated,
    /// It is convex, and needs no probe.
    Convex,
    /// It is not convex. Its proximal step is the global minimum, and a solve ends at a stationary
    /// point, with no duality gap.
    NonConvex,
}

impl Convexity {
    /// Whether the cost is convex, asking the `probe` only if that is not stated.
    pub(crate) fn or_probe(self, probe: impl FnOnce() -> bool) -> bool {
        self == Self::Convex || (self == Self::Unstated && probe())
    }
}
