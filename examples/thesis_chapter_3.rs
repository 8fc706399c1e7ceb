//! Figures 3.3, 3.4 and 3.5 of Abbara's thesis (2020), on penalised linear regression.
//!
//! Run it with `cargo run --release --example thesis_chapter_3 [FOLDER]`.

pub mod figures;
mod peaked;

use std::ops::ControlFlow;

use figures::{Fallible, Quantity, beside, grid, log_grid, save};
use onsager::channel::Gaussian;
use onsager::ensemble::{Ensemble, Iid, Rotational};
use onsager::experiment::{Experiment, Instance, Minimiser};
use onsager::loss::Square;
use onsager::operator::Shape;
use onsager::penalty::ElasticNet;
use onsager::plot::Chart;
use onsager::prior::GaussBernoulli;
use onsager::solver::{Problem, Solver};
use onsager::theory::Penalised;
use onsager::{DynModel, Model, Result};
use peaked::Peaked;

fn main() -> Fallible {
    let (prior, lasso) = (GaussBernoulli::new(0.3)?, ElasticNet::lasso(1.0)?);
    let (quiet, noisy) = (Gaussian::new(0.01)?, Gaussian::new(0.05)?);
    let student = Minimiser::new(Square, lasso);
    save("thesis-3.3.svg", oracle(Model::new(&prior, &quiet))?.to_svg()?)?;
    save("thesis-3.4.svg", strengths(Model::new(&prior, &quiet), &student)?.to_svg()?)?;
    save("thesis-3.5.svg", double_descent(Model::new(&prior, &noisy), &student)?.to_svg()?)
}

/// How a ridge makes Oracle VAMP converge. The thesis follows the steps of a message, and this
/// those of the estimate.
fn oracle(teacher: DynModel<'_>) -> Result<Chart> {
    let shape = Shape::new(100, 1000);
    let data = Instance::draw(teacher, &Iid::Gaussian, shape, 0)?;
    let title = "Oracle VAMP on the elastic net, 100 x 1000, l1 = 0.1";
    let mut chart = Chart::new(title, "iteration", "root mean square step of the estimate");
    for ridge in [0.0, 0.1, 0.2, 0.3, 1.0] {
        let penalty = ElasticNet::new(0.1, ridge)?;
        let precisions = Penalised::new(teacher, Square, penalty)?.at(shape.alpha())?.precisions;
        let problem = Problem::penalised(&*data.matrix, &data.observations, &Square, &penalty)?;
        let (mut last, mut steps) = (vec![0.0; shape.columns], Vec::new());
        let solver =
            Solver::new().with_oracle(precisions).with_tolerance(0.0).with_max_iterations(60);
        solver.solve_observed(&problem, |progress| {
            let step: f64 = progress.estimate.iter().zip(&last).map(|(x, y)| (x - y).powi(2)).sum();
            steps.push((progress.iteration as f64, (step / shape.columns as f64).sqrt()));
            last.copy_from_slice(progress.estimate);
            ControlFlow::Continue(())
        })?;
        chart = chart.points(format!("l2 = {ridge}"), steps);
    }
    Ok(chart.with_log_y())
}

/// The lasso's error against its strength.
fn strengths(teacher: DynModel<'_>, student: &Minimiser<'_>) -> Result<Chart> {
    let ensembles: [(&str, &dyn Ensemble); 2] =
        [("Gaussian", &Iid::Gaussian), ("row-orthogonal", &Rotational::ROW_ORTHOGONAL)];
    let mut chart =
        Chart::new("The lasso, 200 x 100", "lambda", Quantity::Mse.label()).with_log_x();
    for (name, ensemble) in ensembles {
        let places = [100, 12].map(|count| log_grid(1e-3, 0.3, count));
        chart = beside(chart, name, Quantity::Mse, places, |strength| {
            let experiment = Experiment::new(teacher, 100, 2.0)?.with_ensemble(ensemble);
            Ok(experiment.with_minimiser(student.clone().with_strength(strength)).with_trials(300))
        })?;
    }
    Ok(chart)
}

/// The peak in the error at `alpha = 1`, which a stronger penalty removes.
fn double_descent(teacher: DynModel<'_>, student: &Minimiser<'_>) -> Result<Chart> {
    let mut chart =
        Chart::new("Double descent of the lasso, N = 250", "alpha", Quantity::Mse.label());
    for strength in [1e-4, 0.1] {
        let places = [grid(0.04, 2.0, 246), grid(0.1, 2.0, 20)];
        chart = beside(chart, &format!("lambda = {strength}"), Quantity::Mse, places, |alpha| {
            let experiment = Experiment::new(teacher, 250, alpha)?.with_ensemble(&Peaked);
            Ok(experiment.with_minimiser(student.clone().with_strength(strength)).with_trials(30))
        })?;
    }
    Ok(chart)
}
