//! Random model parts, as the command line writes them.

use onsager::channel::{self, Channel};
use onsager::prior::{self, Mixture, Prior, Sparse};
use onsager::rand::RngExt;
use onsager::random::Generator;

pub fn one_of<T: Copy>(rng: &mut Generator, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

/// Log-uniform, to three digits so that commands stay readable.
pub fn between(rng: &mut Generator, lower: f64, upper: f64) -> f64 {
    format!("{:.2e}", lower * (upper / lower).powf(rng.random())).parse().unwrap()
}

/// Usually near 1, and sometimes six decades away.
pub fn scale(rng: &mut Generator) -> f64 {
    let reach = one_of(rng, &[1.0, 2.0, 2.0, 10.0, 1e3, 1e6]);
    between(rng, 1.0 / reach, reach)
}

pub struct Teacher {
    pub prior: Box<dyn Prior>,
    pub channel: Box<dyn Channel>,
    pub prior_text: String,
    pub channel_text: String,
    /// The variance of the noise, if both the prior and the channel are Gaussian.
    pub gaussian_noise: Option<f64>,
    pub has_labels: bool,
    pub has_counts: bool,
}

impl Teacher {
    pub fn draw(rng: &mut Generator) -> Self {
        let size = scale(rng);
        let (prior_text, prior) = prior(rng, size);
        let power = prior.moments().power();
        let noise =
            if rng.random_bool(0.2) { 0.0 } else { between(rng, 1e-6 * power, 10.0 * power) };
        let family = rng.random_range(0..12);
        let (channel_text, channel) = channel(rng, family, power.sqrt(), noise);
        let is_gaussian = prior_text.starts_with("gaussian") && !prior_text.contains("rho");
        Self {
            prior,
            channel,
            prior_text,
            channel_text,
            gaussian_noise: (is_gaussian && family >= 8).then_some(noise),
            has_labels: family < 3,
            has_counts: family == 3,
        }
    }

    pub fn flags(&self) -> String {
        format!("--prior {} --channel {}", self.prior_text, self.channel_text)
    }
}

pub fn prior(rng: &mut Generator, size: f64) -> (String, Box<dyn Prior>) {
    fn thinned(
        rng: &mut Generator,
        text: String,
        slab: onsager::Result<impl Prior + 'static>,
    ) -> (String, Box<dyn Prior>) {
        if rng.random_bool(0.5) {
            return (text, Box::new(slab.unwrap()));
        }
        let density = between(rng, 0.01, 0.9);
        (format!("{text},rho={density}"), Box::new(Sparse::new(density, slab.unwrap()).unwrap()))
    }
    let (shift, variance) = (size * one_of(rng, &[0.0, 0.0, 0.5, -4.0]), size * size);
    match rng.random_range(0..8) {
        0 => {
            let plus = one_of(rng, &[0.5, 0.5, 0.8, 0.02]);
            thinned(rng, format!("rademacher:p={plus}"), prior::Rademacher::new(plus))
        }
        1 => {
            let slab = Mixture::discrete(&[-size, shift, 2.0 * size], &[1.0; 3]);
            thinned(rng, format!("discrete:values={}/{shift}/{}", -size, 2.0 * size), slab)
        }
        2 => thinned(rng, format!("laplace:scale={size}"), prior::Laplace::new(size)),
        3 => thinned(rng, format!("exponential:scale={size}"), prior::Exponential::new(size)),
        4 => {
            let (lower, upper) = (shift - size, shift + size);
            thinned(
                rng,
                format!("uniform:lo={lower},hi={upper}"),
                prior::Uniform::new(lower, upper),
            )
        }
        _ => {
            let slab = prior::Gaussian::new(shift, variance);
            thinned(rng, format!("gaussian:mean={shift},var={variance:e}"), slab)
        }
    }
}

fn channel(rng: &mut Generator, family: u32, size: f64, noise: f64) -> (String, Box<dyn Channel>) {
    fn boxed(
        text: String,
        channel: onsager::Result<impl Channel + 'static>,
    ) -> (String, Box<dyn Channel>) {
        (text, Box::new(channel.unwrap()))
    }
    let step = between(rng, 0.2 * size, 2.0 * size);
    match family {
        0 => boxed(format!("probit:var={noise:e}"), channel::Probit::new(noise)),
        1 => boxed("logistic".into(), Ok(channel::Logistic)),
        2 => boxed(format!("door:k={step},var={noise:e}"), channel::Door::new(step, noise)),
        3 => {
            let rate = between(rng, 0.05, 50.0);
            boxed(format!("poisson:rate={rate}"), channel::Poisson::new(rate))
        }
        4 => boxed(format!("abs:var={noise:e}"), channel::Absolute::new(noise)),
        5 => boxed(format!("relu:var={noise:e}"), channel::Relu::new(noise)),
        6 => boxed(
            format!("quantiser:thresholds={}/0/{step},var={noise:e}", -step),
            channel::Quantiser::new(&[-step, 0.0, step], &[0.0, 1.0, 2.0, 3.0], noise),
        ),
        7 => {
            let (share, wide) = (between(rng, 0.01, 0.5), 30.0 * step * step);
            boxed(
                format!("outliers:var={noise:e},fraction={share},outlier-var={wide:e}"),
                channel::Outliers::new(noise, share, wide),
            )
        }
        _ => boxed(format!("gaussian:var={noise:e}"), channel::Gaussian::new(noise)),
    }
}

pub fn ensemble(rng: &mut Generator) -> String {
    match rng.random_range(0..16) {
        0 => format!("geometric:cond={}", between(rng, 1.0, 1e6)),
        1 => format!(
            "uniform-singular:lo={},hi={}",
            one_of(rng, &[0.0, 0.5]),
            between(rng, 1.0, 1e3)
        ),
        2 => format!("random-features:activation={}", one_of(rng, &["relu", "sign", "tanh"])),
        3 => format!("toeplitz:c={}", one_of(rng, &[-0.5, 0.3, 0.9, 0.999])),
        4..9 => {
            one_of(rng, &["rademacher", "row-orthogonal", "dct", "hadamard", "haar-wavelet"]).into()
        }
        9 => format!(
            "coupled:blocks={},ahead={}",
            one_of(rng, &[1, 3, 8]),
            one_of(rng, &[0.0, 0.05, 1.0])
        ),
        _ => "gaussian".into(),
    }
}

/// A loss and a penalty, with their formulas from `docs/models.md`.
pub struct Estimator {
    pub loss: &'static str,
    pub penalty: String,
    /// The strengths of `|x|` and `x^2 / 2`, which a tuned `lambda` multiplies.
    pub strengths: [f64; 2],
    pub bounds: [f64; 2],
}

impl Estimator {
    pub fn draw(rng: &mut Generator, teacher: &Teacher) -> Self {
        let loss = if teacher.has_labels && rng.random_bool(0.8) {
            one_of(rng, &["logistic", "hinge", "squared-hinge", "exponential"])
        } else if teacher.has_counts && rng.random_bool(0.7) {
            "poisson"
        } else {
            let others = ["huber:delta=0.5", "absolute", "quantile:level=0.8", "exact"];
            if rng.random_bool(0.4) { "square" } else { one_of(rng, &others) }
        };
        let (first, second) = (0.3 * scale(rng), 0.3 * scale(rng));
        let (free, positive) = ([f64::NEG_INFINITY, f64::INFINITY], [0.0, f64::INFINITY]);
        let (penalty, strengths, bounds) = match rng.random_range(0..13) {
            0 => ("none".into(), [0.0; 2], free),
            1 => ("l1".into(), [1.0, 0.0], free),
            2 => ("l2".into(), [0.0, 1.0], free),
            3 => ("non-negative".into(), [0.0; 2], positive),
            4 => (format!("box:lo={},hi={second}", -first), [0.0; 2], [-first, second]),
            5 => (format!("l1:lambda={first},lo=0"), [first, 0.0], positive),
            6 => (format!("elastic-net:l1={first},l2={second}"), [first, second], free),
            7..10 => (format!("l1:lambda={first}"), [first, 0.0], free),
            _ => (format!("l2:lambda={second}"), [0.0, second], free),
        };
        Self { loss, penalty, strengths, bounds }
    }

    pub fn flags(&self) -> String {
        format!("--loss {} --penalty {}", self.loss, self.penalty)
    }

    /// The loss, less its least value. The constraint `exact` is measured as a square.
    pub fn excess_loss(&self, y: f64, z: f64) -> f64 {
        let (miss, margin) = ((y - z).abs(), y * z);
        match self.loss {
            "square" | "exact" => 0.5 * miss * miss,
            "huber:delta=0.5" => miss.min(0.5) * (miss - 0.5 * miss.min(0.5)),
            "absolute" => miss,
            "quantile:level=0.8" => miss * if z < y { 0.8 } else { 0.2 },
            "poisson" if y == 0.0 => z.exp(),
            "poisson" => y * ((z - y.ln()).exp_m1() - (z - y.ln())),
            "logistic" => (-margin).max(0.0) + (-margin.abs()).exp().ln_1p(),
            "hinge" => (1.0 - margin).max(0.0),
            "squared-hinge" => (1.0 - margin).max(0.0).powi(2),
            _ => (-margin).exp(),
        }
    }

    pub fn cost(&self, x: f64) -> f64 {
        self.strengths[0] * x.abs() + 0.5 * self.strengths[1] * x * x
    }
}
