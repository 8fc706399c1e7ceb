use super::Denoiser;
use crate::error::{finite, positive};
use crate::numeric::vector::{add_scaled, squared_norm, sum_over};
use crate::random::{signs, stream};
use crate::{Message, Moments, Result};

/// Random directions are added until their coordinates number about this many.
const PROBED_COORDINATES: usize = 4000;

/// Any function of the whole vector as a denoiser, such as an image filter.
///
/// The function takes a noisy vector and the noise's variance, and writes its estimate. Its mean
/// derivative comes from differences along fixed random directions (Ramani, Blu and Unser, 2008),
/// so each use calls it twice, or more often for a short vector.
///
/// ```
/// use onsager::denoiser::{Denoiser, MonteCarlo};
/// use onsager::{Message, Moments};
///
/// let halve = |noisy: &[f64], _: f64, out: &mut [f64]| {
///     out.iter_mut().zip(noisy).for_each(|(out, noisy)| *out = 0.5 * noisy);
/// };
/// let denoiser = MonteCarlo::new(halve, Moments { mean: 0.0, variance: 1.0 })?;
/// let (mut mean, mut variance) = ([0.0; 2], [0.0; 2]);
/// denoiser.denoise(0, Message::shared(&[2.0, 4.0], 3.0), &mut mean, &mut variance);
/// assert!(mean == [1.0, 2.0] && (variance[0] - 1.5).abs() < 1e-9);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MonteCarlo<F> {
    function: F,
    start: Moments,
}

impl<F: Fn(&[f64], f64, &mut [f64]) + Sync> MonteCarlo<F> {
    /// The denoiser for a vector whose coordinates have about these `moments`.
    pub fn new(function: F, moments: Moments) -> Result<Self> {
        finite("the signal's mean", moments.mean)?;
        positive("the signal's variance", moments.variance)?;
        Ok(Self { function, start: moments })
    }
}

impl<F: Fn(&[f64], f64, &mut [f64]) + Sync> Denoiser for MonteCarlo<F> {
    fn denoise(&self, _first: usize, message: Message<'_>, mean: &mut [f64], variance: &mut [f64]) {
        let count = mean.len();
        let noise = sum_over(count, |at| message.variance.at(at)) / count as f64;
        (self.function)(message.mean, noise, mean);

        let size = (squared_norm(message.mean) / count as f64).sqrt();
        let step = (1e-2 * noise.sqrt()).max(1e-14 * size);
        let probes = PROBED_COORDINATES.div_ceil(count).min(32);
        let mut slope = 0.0;
        for probe in 0..probes {
            let direction = signs(count, &mut stream(0, probe as u64));
            let mut nudged = message.mean.to_vec();
            add_scaled(&mut nudged, step, &direction);
            (self.function)(&nudged, noise, variance);
            slope += sum_over(count, |at| direction[at] * (variance[at] - mean[at]))
                / (step * (count * probes) as f64);
        }
        for (at, variance) in variance.iter_mut().enumerate() {
            *variance = slope.max(0.0) * message.variance.at(at);
        }
    }

    fn start(&self) -> Moments {
        self.start
    }

    fn is_separable(&self) -> bool {
        false
    }
}
