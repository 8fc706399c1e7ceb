//! Figure 4.2 of Abbara's thesis (2020): three classifiers with a weak ridge, on labels that are signs.
//!
//! Run it with `cargo run --release --example thesis_chapter_4 [FOLDER]`.

pub mod figures;
mod peaked;

use figures::{Fallible, Quantity, beside, grid, save_panels};
use onsager::ensemble::{Ensemble, Iid};
use onsager::experiment::{Experiment, Minimiser};
use onsager::loss::{Hinge, Logistic, Loss, Square};
use onsager::penalty::ElasticNet;
use onsager::plot::Chart;
use onsager::{Model, Result, channel, prior};
use peaked::Peaked;

const UNKNOWNS: usize = 200;

fn main() -> Fallible {
    let panels =
        [angles("Gaussian matrices", &Iid::Gaussian)?, angles("Uniform singular values", &Peaked)?];
    save_panels("thesis-4.2.svg", &panels)
}

fn angles(title: &str, ensemble: &dyn Ensemble) -> Result<Chart> {
    let teacher = Model::new(&prior::Gaussian::STANDARD, &channel::Probit::SIGN);
    let ridge = ElasticNet::ridge(1e-3)?;
    let losses: [(&str, &dyn Loss); 3] =
        [("square", &Square), ("hinge", &Hinge), ("logistic", &Logistic)];
    let mut chart =
        Chart::new(format!("{title}, N = {UNKNOWNS}"), "alpha", Quantity::Angle.label());
    for (index, (name, loss)) in (0..).zip(losses) {
        // Each loss has its own values of alpha, so that its points hide no others.
        let first = 0.1 + 0.1 * f64::from(index);
        let places = [grid(0.05, 3.0, 119), grid(first, first + 2.7, 10)];
        chart = beside(chart, name, Quantity::Angle, places, |alpha| {
            let experiment = Experiment::new(teacher, UNKNOWNS, alpha)?.with_ensemble(ensemble);
            Ok(experiment.with_minimiser(Minimiser::new(loss, ridge)).with_trials(20))
        })?;
    }
    Ok(chart)
}
