//! Figures 2.6, 2.9, 2.10 and 2.13 of Abbara's thesis (2020), on noiseless compressed sensing.
//!
//! Run it with `cargo run --release --example thesis_chapter_2 [FOLDER]`.

mod figures;

use figures::{Fallible, grid, save};
use onsager::channel::Gaussian;
use onsager::ensemble::{Ensemble, Iid, RandomFeatures, Subsampled, Toeplitz};
use onsager::experiment::Experiment;
use onsager::plot::{Chart, HeatMap, side_by_side};
use onsager::prior::GaussBernoulli;
use onsager::solver::{Method, Solver};
use onsager::theory::Bayes;
use onsager::{Model, Result};
use rayon::prelude::*;

const UNKNOWNS: usize = 1024;
const MSE: &str = "mean squared error";
/// An error below this counts as exact recovery.
const EXACT: f64 = 1e-8;

fn main() -> Fallible {
    let cells = dct_errors()?;
    save("thesis-2.6.svg", phase_diagram(&cells)?.to_svg()?)?;

    let map = HeatMap::new(format!("VAMP on DCT matrices, N = {UNKNOWNS}"), "rho", "alpha", MSE);
    // Errors that span under three decades get a linear colour scale.
    let floored = cells.iter().map(|&(rho, alpha, mse)| (rho, alpha, mse.max(0.002)));
    save("thesis-2.9.svg", map.cells(floored).to_svg()?)?;

    let panels = [universality(0.25)?, universality(0.5)?, universality(0.75)?];
    save("thesis-2.10.svg", side_by_side(&panels)?)?;

    let transforms = convergence(
        "Fast transforms",
        &[
            ("DCT", &Subsampled::Dct),
            ("Hadamard", &Subsampled::Hadamard),
            ("Haar wavelets", &Subsampled::HaarWavelet),
        ],
    )?;
    // Here c is the correlation of neighbouring columns. The thesis builds its matrices another
    // way, in which its 0.15 and 0.8 give neighbours these two correlations.
    let correlated = convergence(
        "Gaussian matrices",
        &[
            ("independent", &Iid::Gaussian),
            ("Toeplitz, c = 0.67", &Toeplitz::new(0.67)?),
            ("Toeplitz, c = 0.994", &Toeplitz::new(0.994)?),
        ],
    )?;
    save("thesis-2.13.svg", side_by_side(&[transforms, correlated])?)
}

fn vamp(iterations: usize) -> Solver {
    Solver::new().method(Method::Vamp).max_iterations(iterations)
}

/// VAMP's error on DCT matrices, as `(rho, alpha, mse)` in order of `rho` and then of `alpha`.
fn dct_errors() -> Result<Vec<(f64, f64, f64)>> {
    let cell = |(rho, alpha)| {
        let prior = GaussBernoulli::new(rho)?;
        let model = Model::new(&prior, &Gaussian::NOISELESS);
        let experiment = Experiment::new(model, UNKNOWNS, alpha)?;
        let outcome = experiment.ensemble(&Subsampled::Dct).solver(vamp(200)).trials(20).run()?;
        // The geometric mean, so that one failure does not hide many recoveries.
        Ok((rho, alpha, outcome.average(|trial| trial.mse.ln()).mean.exp()))
    };
    let axis = grid(0.01, 0.99, 50);
    let places = axis.par_iter().flat_map_iter(|&rho| axis.iter().map(move |&alpha| (rho, alpha)));
    places.map(cell).collect()
}

/// The theory's two lines, and the least `alpha` that gave recovery for each `rho` of the `cells`.
fn phase_diagram(cells: &[(f64, f64, f64)]) -> Result<Chart> {
    let (mut counting, mut hard) = (Vec::new(), Vec::new());
    for rho in grid(0.005, 0.995, 100) {
        let prior = GaussBernoulli::new(rho)?;
        let thresholds = Bayes::new(Model::new(&prior, &Gaussian::NOISELESS))?.thresholds()?;
        counting.extend(thresholds.information.map(|alpha| (rho, alpha)));
        hard.extend(thresholds.algorithmic.map(|alpha| (rho, alpha)));
    }
    let measured = cells
        .chunk_by(|a, b| a.0 == b.0)
        .filter_map(|column| column.iter().find(|(_, _, mse)| *mse < EXACT))
        .map(|&(rho, alpha, _)| (rho, alpha));
    Ok(Chart::new("Noiseless compressed sensing", "rho", "alpha")
        .dashed("counting: impossible below", counting)
        .line("Bayesian hard phase: easy above", hard)
        .points(format!("VAMP on DCT matrices, N = {UNKNOWNS}"), measured))
}

/// Six ensembles against the theory of independent entries.
fn universality(rho: f64) -> Result<Chart> {
    let ensembles: [(&str, &dyn Ensemble); 6] = [
        ("Gaussian", &Iid::Gaussian),
        ("DCT", &Subsampled::Dct),
        ("Hadamard", &Subsampled::Hadamard),
        ("ReLU features", &RandomFeatures::Relu),
        ("sign features", &RandomFeatures::Sign),
        ("tanh features", &RandomFeatures::Tanh),
    ];
    let prior = GaussBernoulli::new(rho)?;
    let model = Model::new(&prior, &Gaussian::NOISELESS);
    let theory = Bayes::new(model)?;
    let predict = |alpha| Ok((alpha, theory.algorithm_mse(alpha)?));
    let predicted = grid(0.01, 0.99, 400).into_iter().map(predict).collect::<Result<Vec<_>>>()?;

    let mut chart =
        Chart::new(format!("rho = {rho}, N = {UNKNOWNS}"), "alpha", MSE).line("theory", predicted);
    for (index, (name, ensemble)) in (0..).zip(ensembles) {
        let measure = |alpha| {
            let experiment = Experiment::new(model, UNKNOWNS, alpha)?.ensemble(ensemble);
            let mse = experiment.solver(vamp(200)).trials(12).seed(index).run()?.mse();
            Ok((alpha, mse.mean, mse.standard_error.unwrap_or(0.0)))
        };
        // Each ensemble has its own values of alpha, so that its points hide no others.
        let first = 0.04 + 0.027 * index as f64;
        let points = grid(first, first + 0.81, 6).into_par_iter().map(measure);
        chart = chart.points_with_errors(name, points.collect::<Result<Vec<_>>>()?);
    }
    Ok(chart)
}

/// The error after each iteration, at a point that is easy for independent entries.
fn convergence(title: &str, ensembles: &[(&str, &dyn Ensemble)]) -> Result<Chart> {
    let prior = GaussBernoulli::new(0.3)?;
    let experiment = Experiment::new(Model::new(&prior, &Gaussian::NOISELESS), 2048, 0.7)?;
    let mut chart = Chart::new(format!("{title}, rho = 0.3, alpha = 0.7"), "iteration", MSE);
    for &(name, ensemble) in ensembles {
        let outcome = experiment.clone().ensemble(ensemble).solver(vamp(60)).traced().run()?;
        let trial = &outcome.trials[0];
        println!("{name}: {} at iteration {}, mse {:.1e}", trial.stop, trial.iterations, trial.mse);
        chart = chart.line(name, (1..).map(f64::from).zip(outcome.typical_trace()));
    }
    Ok(chart.log_y())
}
