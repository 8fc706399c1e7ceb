//! A loss that is not convex, defined outside the crate, ignores gross outliers altogether.
//!
//! Run it with `cargo run --release --example robust_regression`.

use onsager::conformance::check_loss;
use onsager::loss::{Huber, Loss, Square};
use onsager::operator::{Dense, Order, Shape};
use onsager::penalty::ElasticNet;
use onsager::rand::RngExt;
use onsager::rand_distr::StandardNormal;
use onsager::solver::{Objective, Solver};
use onsager::{Convexity, Derivatives, Points, random};

/// Tukey's biweight: like the square for small residuals, and constant beyond this cutoff.
struct Tukey(f64);

impl Tukey {
    /// `1 - (residual / cutoff)^2`, or zero beyond the cutoff.
    fn closeness(&self, residual: f64) -> f64 {
        (1.0 - (residual / self.0).powi(2)).max(0.0)
    }
}

impl Loss for Tukey {
    fn value(&self, y: f64, z: f64) -> f64 {
        self.0 * self.0 / 6.0 * (1.0 - self.closeness(z - y).powi(3))
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        let closeness = self.closeness(z - y);
        Derivatives {
            slope: (z - y) * closeness * closeness,
            curvature: closeness * (5.0 * closeness - 4.0),
        }
    }

    fn kinks(&self, y: f64) -> Points {
        Points::from([y - self.0, y + self.0])
    }

    fn convexity(&self) -> Convexity {
        Convexity::NonConvex
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (shape, rng) = (Shape::new(400, 10), &mut random::stream(0, 0));
    let mut normals = |count| (0..count).map(|_| rng.sample(StandardNormal)).collect::<Vec<f64>>();
    let (truth, entries) = (normals(shape.columns), normals(shape.rows * shape.columns));

    // The noise has a deviation of 1, and every fifth observation is too high by 50.
    let mut y = normals(shape.rows);
    for (at, row) in entries.chunks(shape.columns).enumerate() {
        y[at] += row.iter().zip(&truth).map(|(entry, x)| entry * x).sum::<f64>();
        y[at] += if at % 5 == 0 { 50.0 } else { 0.0 };
    }
    let matrix = Dense::new(entries, shape, Order::RowMajor)?;

    let (huber, tukey, ridge) = (Huber::new(1.345)?, Tukey(4.685), ElasticNet::ridge(0.1)?);
    check_loss(&tukey, &[-1.3, 0.0, 50.0])?;
    let losses: [(&str, &dyn Loss); 3] =
        [("square", &Square), ("Huber", &huber), ("Tukey", &tukey)];
    println!("{:<8}{:<20}duality gap", "loss", "mean squared error");
    for (name, loss) in losses {
        let solution = Solver::new().minimise(&Objective::new(&matrix, &y, loss, &ridge)?)?;
        let squares = solution.estimate.iter().zip(&truth).map(|(found, x)| (found - x).powi(2));
        let error = squares.sum::<f64>() / shape.columns as f64;
        let gap = solution.gap.map_or("none".into(), |gap| format!("{gap:.1e}"));
        println!("{name:<8}{error:<20.5}{gap}");
    }
    Ok(())
}
