//! A loss defined outside the crate gets the solvers and their theory.
//!
//! Run it with `cargo run --release --example custom_loss [FOLDER]`.

pub mod figures;

use figures::{Fallible, Quantity, beside, grid, save};
use onsager::conformance::check_loss;
use onsager::experiment::{Experiment, Minimiser};
use onsager::loss::Loss;
use onsager::penalty::ElasticNet;
use onsager::plot::Chart;
use onsager::{Derivatives, Model, Points, channel, prior};

/// The loss of support vector regression: the absolute error, beyond a tube of this half-width.
struct Tube(f64);

impl Loss for Tube {
    fn value(&self, y: f64, z: f64) -> f64 {
        ((z - y).abs() - self.0).max(0.0)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        let slope = if (z - y).abs() > self.0 { (z - y).signum() } else { 0.0 };
        Derivatives { slope, curvature: 0.0 }
    }

    fn kinks(&self, y: f64) -> Points {
        Points::from([y - self.0, y + self.0])
    }
}

fn main() -> Fallible {
    let (noise, ridge) = (channel::Gaussian::new(0.2)?, ElasticNet::ridge(0.5)?);
    let teacher = Model::new(&prior::Gaussian::STANDARD, &noise);
    let mut chart =
        Chart::new("Support vector regression, N = 300", "alpha", Quantity::Mse.label());
    for width in [0.2, 1.5] {
        let loss = Tube(width);
        check_loss(&loss, &[-1.3, 0.0, 2.0])?;
        let places = [grid(0.1, 4.0, 40), grid(0.25, 4.0, 11)];
        chart = beside(chart, &format!("half-width {width}"), Quantity::Mse, places, |alpha| {
            let student = Minimiser::new(&loss, ridge);
            Ok(Experiment::new(teacher, 300, alpha)?.with_minimiser(student).with_trials(20))
        })?;
    }
    save("custom-loss.svg", chart.to_svg()?)
}
