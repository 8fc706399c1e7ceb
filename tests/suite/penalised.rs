//! Losses and penalties go through the same solver.

use onsager::ensemble::Iid;
use onsager::experiment::Instance;
use onsager::loss::{Loss, Square};
use onsager::operator::Shape;
use onsager::penalty::ElasticNet;
use onsager::solver::{Problem, Solver};
use onsager::{Derivatives, Model, Points, channel, prior};

/// A loss that gives only its value, derivatives and kinks.
struct Huber(f64);

impl Loss for Huber {
    fn value(&self, y: f64, z: f64) -> f64 {
        let slope = self.derivatives(y, z).slope;
        slope * (z - y - 0.5 * slope)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        Derivatives {
            slope: (z - y).clamp(-self.0, self.0),
            curvature: f64::from((z - y).abs() < self.0),
        }
    }

    fn kinks(&self, y: f64) -> Points {
        [y - self.0, y + self.0].into()
    }
}

#[test]
fn the_estimate_meets_the_optimality_conditions() {
    let (prior, channel) =
        (prior::GaussBernoulli::new(0.1).unwrap(), channel::Gaussian::new(0.01).unwrap());
    let Instance { matrix, observations, .. } =
        Instance::draw(Model::new(&prior, &channel), &Iid::Gaussian, Shape::new(300, 500), 0)
            .unwrap();
    for loss in [&Square as &dyn Loss, &Huber(0.15)] {
        for (l1, l2) in [(0.1, 0.0), (0.02, 0.3), (50.0, 0.0)] {
            let penalty = ElasticNet::new(l1, l2).unwrap();
            let solution = Solver::new()
                .tolerance(1e-10)
                .solve(&Problem::penalised(&*matrix, &observations, loss, &penalty).unwrap())
                .unwrap();
            assert!(solution.converged(), "{l1} {l2}: {}", solution.stop);

            let (mut slopes, mut gradient) = (vec![0.0; 300], vec![0.0; 500]);
            matrix.apply(&solution.estimate, &mut slopes);
            slopes
                .iter_mut()
                .zip(&observations)
                .for_each(|(z, &y)| *z = loss.derivatives(y, *z).slope);
            matrix.apply_transpose(&slopes, &mut gradient);
            for (x, gradient) in solution.estimate.iter().zip(gradient) {
                let violation = if *x == 0.0 {
                    gradient.abs() - l1
                } else {
                    (gradient + l1.copysign(*x) + l2 * x).abs()
                };
                assert!(violation < 1e-8, "{l1} {l2}: {violation}");
            }
        }
    }
}
