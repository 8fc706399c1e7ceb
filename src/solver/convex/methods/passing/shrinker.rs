//! The regulariser as a denoiser.

use crate::denoiser::Denoiser;
use crate::solver::convex::Regulariser;
use crate::{Message, Moments, Proximal};

/// The regulariser's proximal step, for coefficients of about this mean square.
pub(super) struct Shrinker<'a> {
    pub regulariser: &'a Regulariser<'a>,
    pub power: f64,
}

impl Denoiser for Shrinker<'_> {
    fn denoise(&self, first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        let count = message.mean.len();
        let mut write = |at: usize, found: Proximal| {
            (mean[at], variance[at]) = (found.point, message.variance.at(at) * found.sensitivity);
        };
        if self.is_separable() {
            for at in 0..count {
                let (centre, step) = (message.mean[at], message.variance.at(at));
                write(at, self.regulariser.proximal_alone(first + at, centre, step));
            }
            return;
        }
        let steps: Vec<f64> = (0..count).map(|at| message.variance.at(at)).collect();
        let mut found = vec![Proximal::default(); count];
        let spikes = self.regulariser.proximal(|at| message.mean[at], &steps, &mut found);
        for (at, entry) in spikes.into_iter().flat_map(|spike| spike.0) {
            found[at].sensitivity += steps[at] * entry * entry;
        }
        found.into_iter().enumerate().for_each(|(at, found)| write(at, found));
    }

    fn start(&self) -> Moments {
        Moments { mean: 0.0, variance: self.power }
    }

    fn is_separable(&self) -> bool {
        self.regulariser.groups.is_empty()
    }
}
