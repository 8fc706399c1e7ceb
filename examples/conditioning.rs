//! VAMP against its state evolution as the matrix grows ill-conditioned.
//!
//! Run it with `cargo run --release --example conditioning`. It takes a few minutes.

use onsager::channel::{Channel, Gaussian};
use onsager::ensemble::{Ensemble, Rotational};
use onsager::experiment::Average;
use onsager::operator::Shape;
use onsager::prior::{self, GaussBernoulli, Prior};
use onsager::random::stream;
use onsager::solver::{Problem, Solver};
use onsager::theory::Bayes;
use onsager::{Model, Result};

const SHAPE: Shape = Shape { rows: 1024, columns: 2048 };
const NON_ZEROS: usize = 205;
const TRIALS: u64 = 100;

fn main() -> Result<()> {
    let prior = GaussBernoulli::new(NON_ZEROS as f64 / SHAPE.columns as f64)?;
    let channel = Gaussian::new(1e-10)?;
    let model = Model::new(&prior, &channel);
    println!("condition  mse        standard error  theory");
    for condition in [1.0, 1e2, 1e4, 1e6] {
        let ensemble = Rotational::geometric(condition)?;
        let errors = (0..TRIALS).map(|seed| error(model, &ensemble, seed));
        let Average { mean, standard_error } = Average::of(&errors.collect::<Result<Vec<_>>>()?);
        let theory = Bayes::for_ensemble(model, &ensemble)?.algorithm_mse(SHAPE.alpha())?;
        println!(
            "{condition:<11e}{mean:<11.3e}{:<16.1e}{theory:.3e}",
            standard_error.unwrap_or(0.0)
        );
    }
    Ok(())
}

/// The error on a signal with exactly `NON_ZEROS` entries. A random rotation does not care which.
fn error(
    model: Model<impl Prior, impl Channel>,
    ensemble: &dyn Ensemble,
    seed: u64,
) -> Result<f64> {
    let (matrix, mut rng) = (ensemble.draw(SHAPE, seed)?, stream(seed, u64::MAX));
    let mut signal = vec![0.0; SHAPE.columns];
    signal[..NON_ZEROS].fill_with(|| prior::Gaussian::STANDARD.sample(&mut rng));
    let mut observations = vec![0.0; SHAPE.rows];
    matrix.apply(&signal, &mut observations);
    observations.iter_mut().for_each(|z| *z = model.channel.sample(*z, &mut rng));

    let solution = Solver::new().solve(&Problem::bayesian(&*matrix, &observations, model)?)?;
    let errors = solution.estimate.iter().zip(signal).map(|(found, truth)| (found - truth).powi(2));
    Ok(errors.sum::<f64>() / SHAPE.columns as f64)
}
