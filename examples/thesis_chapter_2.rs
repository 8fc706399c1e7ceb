//! Figures 2.6, 2.9, 2.10 and 2.13 of Abbara's thesis (2020), on noiseless compressed sensing.
//!
//! Run it with `cargo run --release --example thesis_chapter_2 [FOLDER]`.

pub mod figures;
mod sensing;

use figures::{Fallible, Quantity, grid, mean_at, save, save_panels};
use onsager::Result;
use onsager::ensemble::Subsampled;
use onsager::experiment::Average;
use onsager::plot::{Chart, HeatMap};
use onsager::prior::GaussBernoulli;
use onsager::solver::{Method, Solver};
use rayon::prelude::*;
use sensing::{EXACT, Recovery, bayesian_line};

const UNKNOWNS: usize = 1024;
const TRIALS: usize = 10;
/// The cells along each side of the phase diagram.
const SIDE: u32 = 40;

fn main() -> Fallible {
    let cells = dct_errors()?;
    save("thesis-2.6.svg", phase_diagram(&cells)?.to_svg()?)?;

    let title = format!("VAMP on DCT matrices, N = {UNKNOWNS}");
    let map = HeatMap::new(title, "rho", "alpha", Quantity::Mse.label());
    // Errors that span under three decades get a linear colour scale.
    let floored = (cells.iter())
        .map(|cell| (cell.rho, cell.alpha, Average::of(&cell.errors).mean.max(0.002)));
    save("thesis-2.9.svg", map.cells(floored).to_svg()?)?;

    let panels = [0.25, 0.5, 0.75].into_iter().map(|rho| vamp(UNKNOWNS, 200).universality(rho));
    save_panels("thesis-2.10.svg", &panels.collect::<Result<Vec<_>>>()?)?;
    save_panels("thesis-2.13.svg", &vamp(2048, 60).convergence(0.7, [0.15, 0.8])?)
}

fn vamp(unknowns: usize, iterations: usize) -> Recovery<'static> {
    let solver = Solver::new().with_method(Method::Vamp).with_max_iterations(iterations);
    Recovery { unknowns, solver, minimiser: None }
}

/// VAMP's error in each trial on DCT matrices, at one point of the phase diagram.
struct Cell {
    rho: f64,
    alpha: f64,
    errors: Vec<f64>,
}

/// The cells in order of `rho`, and then of `alpha`.
fn dct_errors() -> Result<Vec<Cell>> {
    let recovery = vamp(UNKNOWNS, 200);
    let cell = |(rho, alpha): (f64, f64)| {
        let prior = GaussBernoulli::new(rho)?;
        let experiment = recovery.experiment(&prior, alpha)?.with_ensemble(Subsampled::Dct);
        let outcome = experiment.with_trials(TRIALS).with_seed(rho.to_bits()).run()?;
        Ok(Cell { rho, alpha, errors: outcome.trials.iter().map(|trial| trial.mse).collect() })
    };
    let axis = grid(0.5 / f64::from(SIDE), 1.0 - 0.5 / f64::from(SIDE), SIDE);
    let places = axis.par_iter().flat_map_iter(|&rho| axis.iter().map(move |&alpha| (rho, alpha)));
    places.map(cell).collect()
}

/// The theory's two lines, and the `alpha` at which recovery begins: a column's share of failures.
fn phase_diagram(cells: &[Cell]) -> Result<Chart> {
    let measured = cells.chunk_by(|a, b| a.rho == b.rho).map(|column| {
        let failures =
            |trial: usize| column.iter().filter(|cell| cell.errors[trial] > EXACT).count();
        let shares = (0..TRIALS).map(|trial| failures(trial) as f64 / f64::from(SIDE));
        mean_at(column[0].rho, &shares.collect::<Vec<_>>())
    });
    Ok(Chart::new("Noiseless compressed sensing", "rho", "alpha")
        .dashed("counting: impossible below", bayesian_line(|found| found.information)?)
        .line("Bayesian hard phase: easy above", bayesian_line(|found| found.algorithmic)?)
        .same_colour()
        .points_with_errors(format!("VAMP on DCT matrices, N = {UNKNOWNS}"), measured))
}
