//! Losses and penalties that are not convex, whether or not they say so.

use std::ops::ControlFlow;

use onsager::loss::{self, Loss, Square};
use onsager::operator::{Dense, Order, Shape};
use onsager::penalty::{Bounded, ElasticNet, Mcp, Penalty, Scad};
use onsager::rand::RngExt;
use onsager::solver::{Method, Objective, Problem, Solution, Solver, Stop};
use onsager::{Derivatives, Model, channel, fit, prior};

use crate::assert_close;
use crate::tables::{Data, assert_near, dot, noise, sparse};

/// MCP with a threshold of 1 and this `gamma`, as a user would write it.
struct Firm(f64);

impl Penalty for Firm {
    fn value(&self, x: f64) -> f64 {
        let size = x.abs().min(self.0);
        size - 0.5 * size * size / self.0
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        let share = f64::from(x.abs() < self.0);
        Derivatives { slope: share * (x.signum() - x / self.0), curvature: -share / self.0 }
    }

    fn kinks(&self) -> &[f64] {
        &[0.0]
    }
}

/// Tukey's biweight with a cutoff of 1.
struct Tukey;

impl Loss for Tukey {
    fn value(&self, y: f64, z: f64) -> f64 {
        (1.0 - (1.0 - (z - y).powi(2)).max(0.0).powi(3)) / 6.0
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        let near = (1.0 - (z - y).powi(2)).max(0.0);
        Derivatives { slope: (z - y) * near * near, curvature: near * (5.0 * near - 4.0) }
    }
}

/// A ridge with a ripple between 1003 and 1004, which only a probe of that range meets.
struct Rippled;

impl Penalty for Rippled {
    fn value(&self, x: f64) -> f64 {
        1e-9 * x * x + (1.0 - (x - 1003.5).powi(2) * 4.0).max(0.0).powi(3)
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        let (offset, near) = (x - 1003.5, (1.0 - (x - 1003.5).powi(2) * 4.0).max(0.0));
        let curvature = 2e-9 + near * (384.0 * offset * offset - 24.0 * near);
        Derivatives { slope: 2e-9 * x - 24.0 * offset * near * near, curvature }
    }
}

fn identity(size: usize) -> Dense<'static> {
    let entries: Vec<f64> = (0..size * size).map(|at| f64::from(at % (size + 1) == 0)).collect();
    Dense::new(entries, Shape::new(size, size), Order::RowMajor).unwrap()
}

#[track_caller]
fn stationary(solver: Solver, objective: &Objective<'_>) -> Solution {
    let found = solver.minimise(objective).unwrap();
    assert!(found.converged() && found.gap.is_none() && !found.is_convex, "{found:?}");
    found
}

/// No small move of one coefficient lowers the objective at a rate of more than 1e-4.
#[track_caller]
fn assert_no_way_down(objective: &Objective<'_>, found: &Solution) {
    let value = objective.value(&found.estimate, found.intercept).unwrap();
    for (at, shift) in (0..found.estimate.len()).flat_map(|at| [(at, -1e-3), (at, 1e-3)]) {
        let mut moved = found.estimate.clone();
        moved[at] += shift;
        assert!(objective.value(&moved, found.intercept).unwrap() > value - 1e-7, "{at}");
    }
}

#[test]
fn a_users_mcp_thresholds_exactly_on_an_identity_matrix() {
    let y = [-7.0, -2.5, -1.2, -0.9, 0.0, 0.3, 0.8, 1.5, 2.9, 3.1];
    for gamma in [3.0_f64, 0.5] {
        let expected = y.map(|y: f64| match y.abs() {
            size if gamma < 1.0 => y * f64::from(size > gamma.sqrt()),
            size => {
                (size - 1.0).max(0.0).min(size * (1.0 - 1.0 / gamma)).copysign(y)
                    / (1.0 - 1.0 / gamma)
            }
        });
        let (matrix, own, shipped) =
            (identity(y.len()), Firm(gamma), Mcp::new(1.0, gamma).unwrap());
        for penalty in [&own as &dyn Penalty, &shipped] {
            let objective = <Objective>::new(&matrix, &y, &Square, penalty).unwrap();
            for (found, expected) in
                stationary(Solver::new(), &objective).estimate.iter().zip(expected)
            {
                assert_close(*found, expected, 1e-13);
            }
        }
    }
}

#[test]
fn every_method_ends_at_a_stationary_point() {
    let mut data = Data::draw((120, 40), 0.6, Model::new(&sparse(0.2, 200.0), &noise(0.1)), 0);
    let (matrix, numbers) = (data.matrix(), data.y.clone());
    data.observe(1, |_, z, rng| channel::Channel::sample(&channel::Logistic, 0.3 * z, rng));
    let (scad, positive) =
        (Scad::new(0.8, 3.7).unwrap(), Bounded::non_negative(Firm(3.0)).unwrap());
    let cases: [(&dyn Loss, _); 4] = [
        (&Square, &numbers),
        (&loss::Absolute, &numbers),
        (&Tukey, &numbers),
        (&loss::Logistic, &data.y),
    ];
    for (loss, y) in cases {
        for penalty in [&scad as &dyn Penalty, &positive] {
            let objective = <Objective>::new(&matrix, y, loss, penalty).unwrap().with_intercept();
            for method in [Method::Automatic, Method::Gamp, Method::Newton] {
                assert_no_way_down(
                    &objective,
                    &stationary(Solver::new().with_method(method), &objective),
                );
            }
        }
    }
}

#[test]
fn an_interruption_ends_the_whole_way_down_to_the_strength() {
    let data = Data::draw((120, 40), 0.6, Model::new(&sparse(0.2, 200.0), &noise(0.1)), 0);
    let (matrix, penalty) = (data.matrix(), Mcp::new(0.05, 3.0).unwrap());
    let problem = Problem::penalised(&matrix, &data.y, &Square, &penalty).unwrap();
    for last in 1..12 {
        let mut seen = 0;
        let found = Solver::new().solve_observed(&problem, |_| {
            seen += 1;
            if seen == last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        assert_eq!((found.unwrap().stop, seen), (Stop::Interrupted, last));
    }
}

#[test]
fn tukeys_loss_ignores_outliers_from_a_start_where_it_is_flat() {
    let wide = prior::Gaussian::new(0.0, 1e4).unwrap();
    let mut data = Data::draw((300, 5), 0.0, Model::new(&wide, &noise(0.01)), 0);
    data.observe(0, |_, z, rng| {
        500.0 + z + rng.random_range(-0.1..0.1) + 80.0 * f64::from(rng.random_bool(0.2))
    });
    let (matrix, ridge) = (data.matrix(), ElasticNet::ridge(1e-6).unwrap());
    for penalty in [&ElasticNet::NONE, &ridge] {
        let objective =
            <Objective>::new(&matrix, &data.y, &Tukey, penalty).unwrap().with_intercept();
        let found = stationary(Solver::new(), &objective);
        assert_near(&found.estimate, &data.signal, 0.04);
        assert_no_way_down(&objective, &found);
    }
}

#[test]
fn a_ripple_that_the_solve_meets_is_noticed() {
    let matrix = identity(1);
    let solve =
        |y: f64| Solver::new().minimise(&Objective::new(&matrix, &[y], &Square, &Rippled).unwrap());
    let found = solve(1003.51).unwrap();
    assert!(
        found.converged() && !found.is_convex && (found.estimate[0] - 1003.5).abs() > 0.4,
        "{found:?}"
    );
}

#[test]
fn a_bounded_penalty_does_not_hold_back_separable_labels() {
    let matrix = Dense::new(vec![-2.0, -1.0, 1.0, 2.0], Shape::new(4, 1), Order::RowMajor).unwrap();
    let penalty = Mcp::new(0.1, 3.0).unwrap();
    let objective = Objective::new(&matrix, &[-1.0, -1.0, 1.0, 1.0], &loss::Logistic, &penalty);
    assert_eq!(Solver::new().minimise(&objective.unwrap()).unwrap().stop, Stop::NoMinimiser);
}

#[test]
fn tuned_mcp_leaves_large_effects_unshrunk() {
    let prior = prior::Sparse::new(0.03, prior::Gaussian::new(1.0, 0.01).unwrap()).unwrap();
    let data = Data::draw((150, 300), 0.3, Model::new(&prior, &noise(1e-3)), 0);
    let (matrix, mcp, lasso) =
        (data.matrix(), Mcp::new(1.0, 3.0).unwrap(), ElasticNet::lasso(1.0).unwrap());
    let [firm, soft] = [&mcp as &dyn Penalty, &lasso].map(|penalty| {
        let objective = Objective::new(&matrix, &data.y, &Square, penalty).unwrap().standardised();
        let mut misses = fit::tune(&Solver::new(), &objective, |_| ()).unwrap().solution.estimate;
        misses.iter_mut().zip(&data.signal).for_each(|(miss, truth)| *miss -= truth);
        dot(&misses, &misses)
    });
    assert!(firm < 0.5 * soft, "{firm} {soft}");
}
