use super::Penalty;
use crate::{Convexity, Derivatives, Points, Proximal};

/// The cost `width^2 value(x / width)`, which is what a strength makes of a penalty that
/// [widens](Penalty::widens).
pub(crate) struct Widened<P> {
    penalty: P,
    width: f64,
    kinks: Points,
}

impl<P: Penalty> Widened<P> {
    pub fn new(penalty: P, width: f64) -> Self {
        let kinks = penalty.kinks().iter().map(|kink| width * kink).collect();
        Self { penalty, width, kinks }
    }
}

impl<P: Penalty> Penalty for Widened<P> {
    fn value(&self, x: f64) -> f64 {
        self.width * self.width * self.penalty.value(x / self.width)
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        let narrow = self.penalty.derivatives(x / self.width);
        Derivatives { slope: self.width * narrow.slope, ..narrow }
    }

    fn kinks(&self) -> &[f64] {
        &self.kinks
    }

    fn domain(&self) -> (f64, f64) {
        let (lower, upper) = self.penalty.domain();
        (self.width * lower, self.width * upper)
    }

    fn convexity(&self) -> Convexity {
        self.penalty.convexity()
    }

    fn proximal(&self, centre: f64, step: f64) -> Proximal {
        let mut minimum = self.penalty.proximal(centre / self.width, step);
        minimum.point *= self.width;
        minimum.envelope.slope *= self.width;
        minimum
    }
}
