//! Figures 5.2 to 5.4 of Abbara's thesis (2020): the Rademacher complexity, which bounds the
//! generalisation gap for any labels, beside the error when a teacher gives them.
//!
//! Run it with `cargo run --release --example thesis_chapter_5 [FOLDER]`.

pub mod figures;

use figures::{Fallible, log_grid, mean_at, save, save_panels};
use onsager::complexity::{Class, Committee, Empirical, Perceptron, Weights, bounds};
use onsager::ensemble::{Ensemble, Iid};
use onsager::operator::Shape;
use onsager::plot::Chart;
use onsager::prior::{Gaussian, Prior, Rademacher};
use onsager::theory::Bayes;
use onsager::{Model, Result, channel};
use rayon::prelude::*;

const HIDDEN_UNITS: usize = 10;

fn main() -> Fallible {
    let spherical = [(0, "replica-symmetric"), (1, "one step"), (2, "two steps")];
    let panels = perceptron(Weights::Spherical, &Gaussian::STANDARD, &spherical, 60)?;
    save_panels("thesis-5.2.svg", &panels)?;
    let panels = perceptron(Weights::Binary, &Rademacher::FAIR, &[(1, "frozen solution")], 17)?;
    save_panels("thesis-5.3.svg", &panels)?;
    save("thesis-5.4.svg", committee()?.to_svg()?)
}

fn curve(ratios: &[f64], value: impl Fn(f64) -> Result<f64> + Sync) -> Result<Vec<(f64, f64)>> {
    ratios.par_iter().map(|&alpha| Ok((alpha, value(alpha)?))).collect()
}

/// The complexity near the capacity, with a simulation of `size` weights, and its decay far above.
fn perceptron(
    weights: Weights,
    teacher: &dyn Prior,
    solutions: &[(usize, &str)],
    size: usize,
) -> Result<[Chart; 2]> {
    let theory = Perceptron::new(weights);
    let bayes = Bayes::new(Model::new(teacher, &channel::Probit::SIGN))?;
    let draw = |title: String, ratios: &[f64]| {
        let mut chart = Chart::new(title, "alpha", "complexity or error");
        for &(steps, name) in solutions {
            let points =
                curve(ratios, |alpha| Ok(theory.ground_state(alpha, steps)?.complexity()))?;
            chart = if steps == 1 { chart.line(name, points) } else { chart.dashed(name, points) };
        }
        let error = |alpha| Ok(bayes.at(alpha)?.optimum.classification_error.unwrap_or(0.0));
        let chart = chart
            .dashed("Hebb's lower bound", curve(ratios, |alpha| bounds::hebb(weights, alpha))?);
        Ok::<_, onsager::Error>(chart.line("error with a teacher", curve(ratios, error)?))
    };
    let simulate = |alpha: usize| {
        let of_matrix = |seed| {
            let matrix = Iid::Gaussian.draw(Shape::new(alpha * size, size), seed)?;
            let empirical =
                Empirical::new(Class::Perceptron(weights)).with_trials(25).with_seed(seed);
            Ok(empirical.of(&*matrix)?.complexity.mean)
        };
        Ok(mean_at(alpha as f64, &(0..4).map(of_matrix).collect::<Result<Vec<_>>>()?))
    };
    let method = if weights == Weights::Binary { "enumeration" } else { "optimisation" };
    let simulated = [1, 2, 3, 5, 7, 9].map(simulate).into_iter().collect::<Result<Vec<_>>>()?;
    let near = draw(format!("{weights:?} weights"), &figures::grid(0.05, 10.0, 200))?;
    let far = draw("The decay".into(), &log_grid(0.3, 1e4, 60))?;
    Ok([
        near.points_with_errors(format!("{method}, N = {size}"), simulated),
        far.with_log_x().with_log_y(),
    ])
}

fn committee() -> Result<Chart> {
    let (theory, units) = (Committee::new()?, HIDDEN_UNITS as f64);
    let ratios = log_grid(3.0, 1e4, 400);
    let law =
        curve(&ratios, |alpha| Committee::complexity_scaling(HIDDEN_UNITS, alpha / units, 1.0))?;
    let error = curve(&ratios, |alpha| Ok(theory.at(alpha / units)?.gibbs_error))?;
    Ok(Chart::new(format!("Committee machine, K = {HIDDEN_UNITS}"), "alpha", "complexity or error")
        .with_log_x()
        .with_log_y()
        .dashed("scaling law of the complexity, constant unknown", law)
        .line("error of a typical student", error))
}
