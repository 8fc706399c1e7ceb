//! Figures 2.7, 2.11, 2.12 and 2.14 of Abbara's thesis (2020), on recovery by the least l1 norm.
//!
//! Run it with `cargo run --release --example basis_pursuit [FOLDER]`.

pub mod figures;
mod sensing;

use figures::{Fallible, grid, mean_at, save, save_panels};
use onsager::Result;
use onsager::ensemble::Ensemble;
use onsager::experiment::Minimiser;
use onsager::loss::Exact;
use onsager::penalty::ElasticNet;
use onsager::plot::Chart;
use onsager::prior::GaussBernoulli;
use onsager::rand::RngExt;
use onsager::random::stream;
use onsager::solver::{Method, Solver};
use onsager::theory::{Signs, donoho_tanner};
use rayon::prelude::*;
use sensing::{EXACT, Recovery, UNIVERSAL, bayesian_line};

fn main() -> Fallible {
    let at = |rho| Ok((rho, donoho_tanner(rho, Signs::Unknown)?));
    let line = grid(0.001, 1.0, 200).into_iter().map(at).collect::<Result<Vec<_>>>()?;
    let diagram = |title| Chart::new(title, "rho", "alpha").line("Donoho-Tanner", line.clone());
    let hard = bayesian_line(|found| found.algorithmic)?;
    let lines =
        diagram("Recovery is exact above each line".into()).line("Bayesian hard phase", hard);
    save("thesis-2.7.svg", lines.to_svg()?)?;

    let lasso = ElasticNet::lasso(1.0)?;
    let minimiser = Some(Minimiser::new(Exact, lasso));
    // With only a few rows, VAMP can use up the iterations before Newton's method takes over.
    let solver = Solver::new().with_method(Method::Newton);
    let pursuit = Recovery { unknowns: 256, solver, minimiser };
    let mut chart =
        diagram(format!("Where basis pursuit begins to recover, N = {}", pursuit.unknowns));
    for (index, (name, ensemble)) in (0..).zip(UNIVERSAL) {
        let first = 0.05 + 0.05 * f64::from(index);
        let at = |rho| transition(&pursuit, ensemble, rho);
        let points = grid(first, first + 0.6, 3).into_iter().map(at);
        chart = chart.points_with_errors(name, points.collect::<Result<Vec<_>>>()?);
    }
    save("thesis-2.11.svg", chart.to_svg()?)?;

    let panels = [0.25, 0.5, 0.75].into_iter().map(|rho| pursuit.universality(rho));
    save_panels("thesis-2.12.svg", &panels.collect::<Result<Vec<_>>>()?)?;

    // With no tolerance, VAMP is not handed over to Newton's method.
    let solver =
        Solver::new().with_method(Method::Vamp).with_tolerance(0.0).with_max_iterations(100);
    let vamp = Recovery { unknowns: 2048, solver, ..pursuit };
    save_panels("thesis-2.14.svg", &vamp.convergence(0.8, [0.001, 0.8])?)
}

/// The mean `alpha` at which recovery begins, with its standard error. Each scan estimates it by the
/// share of failures among ratios that are evenly spread over a window around the theory.
fn transition(
    pursuit: &Recovery<'_>,
    ensemble: &dyn Ensemble,
    rho: f64,
) -> Result<(f64, f64, f64)> {
    const SCANS: u64 = 5;
    const RATIOS: u32 = 10;
    let (prior, theory) = (GaussBernoulli::new(rho)?, donoho_tanner(rho, Signs::Unknown)?);
    let (from, to) = ((theory - 0.15).max(0.02), (theory + 0.15).min(1.0));
    let spacing = (to - from) / f64::from(RATIOS);
    let scan = |index| {
        let mut rng = stream(rho.to_bits(), index);
        let (offset, mut failures) = (rng.random::<f64>(), 0.0);
        for step in 0..RATIOS {
            let experiment =
                pursuit.experiment(&prior, from + spacing * (f64::from(step) + offset))?;
            let outcome = experiment.with_ensemble(ensemble).with_seed(rng.random()).run()?;
            failures += f64::from(outcome.mse().mean > EXACT);
        }
        Ok(from + spacing * failures)
    };
    Ok(mean_at(rho, &(0..SCANS).into_par_iter().map(scan).collect::<Result<Vec<_>>>()?))
}
