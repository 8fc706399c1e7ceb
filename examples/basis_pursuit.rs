//! Figures 2.7, 2.11, 2.12 and 2.14 of Abbara's thesis (2020), on recovery by the least l1 norm.
//!
//! Run it with `cargo run --release --example basis_pursuit [FOLDER]`.

mod figures;
mod sensing;

use figures::{Fallible, grid, save};
use onsager::Result;
use onsager::ensemble::Ensemble;
use onsager::experiment::Minimiser;
use onsager::loss::Exact;
use onsager::penalty::ElasticNet;
use onsager::plot::{Chart, side_by_side};
use onsager::prior::GaussBernoulli;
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
    let minimiser = Some(Minimiser::new(&Exact, &lasso));
    let pursuit = Recovery { unknowns: 256, solver: Solver::new(), minimiser };
    let mut chart =
        diagram(format!("Where basis pursuit begins to recover, N = {}", pursuit.unknowns));
    for (index, (name, ensemble)) in (0..).zip(UNIVERSAL) {
        let first = 0.05 + 0.05 * f64::from(index);
        let at = |rho| Ok((rho, transition(&pursuit, ensemble, rho)?));
        let points = grid(first, first + 0.6, 3).into_iter().map(at);
        chart = chart.points(name, points.collect::<Result<Vec<_>>>()?);
    }
    save("thesis-2.11.svg", chart.to_svg()?)?;

    let panels = [0.25, 0.5, 0.75].into_iter().map(|rho| pursuit.universality(rho));
    save("thesis-2.12.svg", side_by_side(&panels.collect::<Result<Vec<_>>>()?)?)?;

    // With no tolerance, VAMP is not handed over to Newton's method.
    let solver = Solver::new().method(Method::Vamp).tolerance(0.0).max_iterations(100);
    let vamp = Recovery { unknowns: 2048, solver, ..pursuit };
    save("thesis-2.14.svg", side_by_side(&vamp.convergence(0.8, [0.001, 0.8])?)?)
}

/// The mean `alpha` at which recovery begins: the share of failures among ratios spread from 0 to 1.
fn transition(pursuit: &Recovery<'_>, ensemble: &dyn Ensemble, rho: f64) -> Result<f64> {
    const RATIOS: u32 = 48;
    let prior = GaussBernoulli::new(rho)?;
    let failure = |step: u32| {
        let alpha = (f64::from(step) + 0.5) / f64::from(RATIOS);
        let seed = rho.to_bits() + u64::from(step);
        let outcome = pursuit.experiment(&prior, alpha)?.ensemble(ensemble).seed(seed).run()?;
        Ok(f64::from(outcome.mse().mean > EXACT))
    };
    Ok((0..RATIOS).into_par_iter().map(failure).sum::<Result<f64>>()? / f64::from(RATIOS))
}
