//! A prior defined outside the crate gets GAMP, its state evolution and its thresholds.
//!
//! Run it with `cargo run --release --example custom_prior`.

use std::f64::consts::TAU;

use onsager::conformance::check_prior;
use onsager::experiment::Experiment;
use onsager::prior::{Posterior, Prior, Support};
use onsager::rand::{Rng, RngExt};
use onsager::theory::Bayes;
use onsager::{Model, Moments, channel};

/// Each coefficient is 1 with this probability, and otherwise 0.
struct Bernoulli(f64);

impl Prior for Bernoulli {
    fn posterior(&self, mean: f64, variance: f64) -> Posterior {
        let ln_one = self.0.ln() - (mean - 1.0).powi(2) / (2.0 * variance);
        let ln_zero = (1.0 - self.0).ln() - mean.powi(2) / (2.0 * variance);
        // The odds of the less likely value, which cannot overflow.
        let odds = (-(ln_one - ln_zero).abs()).exp();
        Posterior {
            ln_evidence: ln_one.max(ln_zero) + odds.ln_1p() - 0.5 * (TAU * variance).ln(),
            mean: if ln_one > ln_zero { 1.0 } else { odds } / (1.0 + odds),
            variance: odds / (1.0 + odds).powi(2),
        }
    }

    fn moments(&self) -> Moments {
        Moments { mean: self.0, variance: self.0 * (1.0 - self.0) }
    }

    fn support(&self) -> Support {
        Support { atoms: vec![(0.0, 1.0 - self.0), (1.0, self.0)], ..Support::default() }
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        f64::from(rng.random_bool(self.0))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (prior, channel) = (Bernoulli(0.2), channel::Gaussian::new(0.02)?);
    check_prior(&prior)?;
    let model = Model::new(&prior, &channel);

    let experiment = Experiment::new(model, 4000, 0.5)?.with_trials(10).with_trace();
    let measured = experiment.run()?.typical_trace();
    println!("iteration  GAMP       state evolution");
    for (at, (measured, predicted)) in
        measured.iter().zip(experiment.predicted_trace(12)?).enumerate()
    {
        println!("{:<11}{measured:<11.6}{predicted:.6}", at + 1);
    }

    let noiseless = Bayes::new(Model::new(&prior, &channel::Gaussian::NOISELESS))?.thresholds()?;
    if let Some(alpha) = noiseless.algorithmic {
        println!("\nWith no noise, GAMP recovers the signal exactly above alpha = {alpha:.6}.");
    }
    Ok(())
}
