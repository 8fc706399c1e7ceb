//! How far each round of message passing goes before its answer is certified.

/// The residual at which the first round ends on a problem with corners. By then the support is
/// nearly known.
const FIRST_TOLERANCE: f64 = 0.03;

pub(super) struct Pace {
    /// The residual at which the next round ends.
    pub tolerance: f64,
    goal: f64,
    /// The certificate's distance goes as this power of the residual: 1, 2 or between.
    order: f64,
    /// The last round's residual and distance.
    last: Option<(f64, f64)>,
}

impl Pace {
    pub fn new(goal: f64, is_alone: bool, has_corners: bool, is_first_order: bool) -> Self {
        let first = if has_corners { FIRST_TOLERANCE } else { 4.0 * goal.sqrt() };
        let order = if is_first_order { 1.0 } else { 2.0 };
        Self { tolerance: if is_alone { goal } else { first }, goal, order, last: None }
    }

    /// Aims the next round at the goal, and says whether this one brought it no nearer.
    pub fn review(&mut self, residual: f64, distance: f64) -> bool {
        let last = self.last.replace((residual, distance));
        let measured = last.map(|last| (distance / last.1).ln() / (residual / last.0).ln());
        self.order = measured
            .filter(|order| !order.is_nan())
            .map_or(self.order, |order| order.clamp(1.0, 2.0));
        let fall = (0.5 * self.goal / distance).powf(self.order.recip());
        self.tolerance =
            residual.min(self.tolerance) * if fall < 0.5 { fall.max(3e-3) } else { 0.5 };
        last.is_some_and(|last| distance > 0.5 * last.1)
    }
}
