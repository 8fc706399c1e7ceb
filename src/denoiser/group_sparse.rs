use std::ops::Range;

use super::Denoiser;
use crate::error::{at_least_one, fraction};
use crate::numeric::normal;
use crate::prior::{Gaussian, Prior};
use crate::{Message, Moments, Result};

/// The posterior when consecutive groups of coefficients are zero together.
///
/// Each group is active with probability `density`, and then its coefficients come from `slab`.
///
/// ```
/// use onsager::denoiser::{Denoiser, GroupSparse};
/// use onsager::{Message, prior::Gaussian};
///
/// // A small value is kept for the company of a large one.
/// let denoiser = GroupSparse::new(&[2, 2], 0.1, Gaussian::STANDARD)?;
/// let (mut mean, mut variance) = ([0.0; 4], [0.0; 4]);
/// denoiser.denoise(0, Message::shared(&[0.1, 2.0, 0.1, 0.0], 0.01), &mut mean, &mut variance);
/// assert!(mean[0] > 0.09 && mean[2] < 0.001);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct GroupSparse<P = Gaussian> {
    groups: Vec<Range<usize>>,
    density: f64,
    slab: P,
}

impl<P: Prior> GroupSparse<P> {
    /// The denoiser for consecutive groups of these `sizes`.
    pub fn new(sizes: &[usize], density: f64, slab: P) -> Result<Self> {
        at_least_one("the number of groups", sizes.len())?;
        let mut end: usize = 0;
        let group = |&size| {
            let start = end;
            end = end.saturating_add(at_least_one("the size of a group", size)?);
            Ok(start..end)
        };
        let groups = sizes.iter().map(group).collect::<Result<_>>()?;
        Ok(Self { groups, density: fraction("the fraction of active groups", density)?, slab })
    }
}

impl<P: Prior> Denoiser for GroupSparse<P> {
    fn denoise(&self, _first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        for group in &self.groups {
            let mut ln_odds = (self.density / (1.0 - self.density)).ln();
            for at in group.clone() {
                let (seen, noise) = (message.mean[at], message.variance.at(at));
                let active = self.slab.posterior(seen, noise);
                ln_odds += active.ln_evidence - normal::density(seen, noise).weight.ln();
                (mean[at], variance[at]) = (active.mean, active.variance);
            }
            let [active, inactive] = [-ln_odds, ln_odds].map(|ln_odds| 1.0 / (1.0 + ln_odds.exp()));
            for at in group.clone() {
                variance[at] = active * (variance[at] + inactive * mean[at] * mean[at]);
                mean[at] *= active;
            }
        }
    }

    fn start(&self) -> Moments {
        self.slab.moments().diluted(self.density)
    }

    fn length(&self) -> Option<usize> {
        self.groups.last().map(|group| group.end)
    }

    fn is_separable(&self) -> bool {
        false
    }
}
