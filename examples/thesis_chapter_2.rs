//! Figures 2.6, 2.9, 2.10 and 2.13 of Abbara's thesis (2020), on noiseless compressed sensing.
//!
//! Run it with `cargo run --release --example thesis_chapter_2 [FOLDER]`.

mod figures;
mod sensing;

use figures::{Fallible, Quantity, grid, save};
use onsager::Result;
use onsager::ensemble::Subsampled;
use onsager::plot::{Chart, HeatMap, side_by_side};
use onsager::prior::GaussBernoulli;
use onsager::solver::{Method, Solver};
use rayon::prelude::*;
use sensing::{EXACT, Recovery, bayesian_line};

const UNKNOWNS: usize = 1024;

fn main() -> Fallible {
    let cells = dct_errors()?;
    save("thesis-2.6.svg", phase_diagram(&cells)?.to_svg()?)?;

    let title = format!("VAMP on DCT matrices, N = {UNKNOWNS}");
    let map = HeatMap::new(title, "rho", "alpha", Quantity::Mse.label());
    // Errors that span under three decades get a linear colour scale.
    let floored = cells.iter().map(|&(rho, alpha, mse)| (rho, alpha, mse.max(0.002)));
    save("thesis-2.9.svg", map.cells(floored).to_svg()?)?;

    let panels = [0.25, 0.5, 0.75].into_iter().map(|rho| vamp(UNKNOWNS, 200).universality(rho));
    save("thesis-2.10.svg", side_by_side(&panels.collect::<Result<Vec<_>>>()?)?)?;
    save("thesis-2.13.svg", side_by_side(&vamp(2048, 60).convergence(0.7, [0.15, 0.8])?)?)
}

fn vamp(unknowns: usize, iterations: usize) -> Recovery<'static> {
    let solver = Solver::new().method(Method::Vamp).max_iterations(iterations);
    Recovery { unknowns, solver, minimiser: None }
}

/// VAMP's error on DCT matrices, as `(rho, alpha, mse)` in order of `rho` and then of `alpha`.
fn dct_errors() -> Result<Vec<(f64, f64, f64)>> {
    let recovery = vamp(UNKNOWNS, 200);
    let cell = |(rho, alpha)| {
        let prior = GaussBernoulli::new(rho)?;
        let outcome =
            recovery.experiment(&prior, alpha)?.ensemble(&Subsampled::Dct).trials(20).run()?;
        // The geometric mean, so that one failure does not hide many recoveries.
        Ok((rho, alpha, outcome.average(|trial| trial.mse.ln()).mean.exp()))
    };
    let axis = grid(0.01, 0.99, 50);
    let places = axis.par_iter().flat_map_iter(|&rho| axis.iter().map(move |&alpha| (rho, alpha)));
    places.map(cell).collect()
}

/// The theory's two lines, and the least `alpha` that gave recovery for each `rho` of the `cells`.
fn phase_diagram(cells: &[(f64, f64, f64)]) -> Result<Chart> {
    let measured = cells
        .chunk_by(|a, b| a.0 == b.0)
        .filter_map(|column| column.iter().find(|(_, _, mse)| *mse < EXACT))
        .map(|&(rho, alpha, _)| (rho, alpha));
    Ok(Chart::new("Noiseless compressed sensing", "rho", "alpha")
        .dashed("counting: impossible below", bayesian_line(|found| found.information)?)
        .line("Bayesian hard phase: easy above", bayesian_line(|found| found.algorithmic)?)
        .points(format!("VAMP on DCT matrices, N = {UNKNOWNS}"), measured))
}
