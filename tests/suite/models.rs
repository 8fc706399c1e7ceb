//! Random built-in priors and channels.

use onsager::channel::{self, Channel};
use onsager::prior::{self, Component, Mixture, Prior, Sparse};
use onsager::rand::RngExt;
use onsager::random::Generator;

pub const PRIOR_FAMILIES: usize = 8;
pub const CHANNEL_FAMILIES: usize = 9;

pub fn log_uniform(rng: &mut Generator, lower: f64, upper: f64) -> f64 {
    lower * (upper / lower).powf(rng.random())
}

/// A prior of one family, with sparsity from 1e-3 to 1, and its description.
pub fn prior(family: usize, rng: &mut Generator) -> (Box<dyn Prior>, String) {
    fn sparse(
        density: f64,
        slab: impl Prior + std::fmt::Debug + 'static,
    ) -> (Box<dyn Prior>, String) {
        let name = format!("rho {density}, {slab:?}");
        (
            if density == 1.0 {
                Box::new(slab)
            } else {
                Box::new(Sparse::new(density, slab).unwrap())
            },
            name,
        )
    }
    let density = if rng.random_bool(0.25) { 1.0 } else { log_uniform(rng, 1e-3, 1.0) };
    let (scale, shift) = (log_uniform(rng, 0.3, 2.0), rng.random_range(-1.0..1.0));
    match family {
        0 => sparse(1.0, prior::GaussBernoulli::new(density).unwrap()),
        1 => sparse(density, prior::Gaussian::new(shift, scale * scale).unwrap()),
        2 => sparse(
            density,
            prior::Rademacher::new(if shift > 0.0 { 0.5 } else { 0.5 + 0.45 * shift }).unwrap(),
        ),
        3 => sparse(density, Mixture::discrete(&[-scale, shift, 2.5], &[1.0, 3.0, scale]).unwrap()),
        4 => {
            let parts =
                [(1.0, 0.0, 0.0), (density, shift, scale), (0.5 * density, -1.0, 0.01 * scale)];
            sparse(
                1.0,
                Mixture::new(&parts.map(|(weight, mean, variance)| Component {
                    weight,
                    mean,
                    variance,
                }))
                .unwrap(),
            )
        }
        5 => sparse(density, prior::Laplace::new(0.5 * scale).unwrap()),
        6 => sparse(density, prior::Exponential::new(0.5 * scale).unwrap()),
        _ => sparse(density, prior::Uniform::new(shift - scale, shift + scale).unwrap()),
    }
}

/// No noise, or a variance from 1e-10 to 1e3.
pub fn noise(rng: &mut Generator) -> f64 {
    if rng.random_bool(0.25) { 0.0 } else { log_uniform(rng, 1e-10, 1e3) }
}

/// A channel of one family, for projections of about this `size`, and its description.
pub fn channel(family: usize, size: f64, rng: &mut Generator) -> (Box<dyn Channel>, String) {
    fn named(
        channel: onsager::Result<impl Channel + std::fmt::Debug + 'static>,
    ) -> (Box<dyn Channel>, String) {
        let name = format!("{channel:?}");
        (Box::new(channel.unwrap()), name)
    }
    let (noise, step) = (noise(rng), size * log_uniform(rng, 0.2, 2.0));
    match family {
        0 => named(channel::Gaussian::new(noise)),
        1 => named(channel::Probit::new(noise)),
        2 => named(channel::Door::new(step, noise)),
        3 => named(channel::Outliers::new(noise, log_uniform(rng, 1e-3, 0.5), noise + 10.0 * step)),
        4 => named(Ok(channel::Logistic)),
        5 => {
            named(channel::Quantiser::new(&[-step, 0.0, 0.5 * step], &[-1.0, 0.0, 0.5, 2.0], noise))
        }
        6 => named(channel::Absolute::new(noise)),
        7 => named(channel::Relu::new(noise)),
        _ => named(channel::Poisson::new(log_uniform(rng, 0.05, 50.0))),
    }
}
