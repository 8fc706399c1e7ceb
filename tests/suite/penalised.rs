//! Penalised estimates, against their optimality conditions and closed forms.

use std::ops::ControlFlow;

use onsager::ensemble::{Ensemble, Iid, Subsampled, Toeplitz};
use onsager::experiment::Instance;
use onsager::loss::{self, Loss, Square};
use onsager::operator::{Dense, Operator, Order, Shape, Side, Sparse};
use onsager::penalty::{Bounded, ElasticNet, Penalty};
use onsager::solver::{Method, Objective, Problem, Solution, Solver, Stop};
use onsager::{Derivatives, Model, Points, channel, prior};

use crate::assert_close;

const METHODS: [Method; 6] = [
    Method::Automatic,
    Method::Gamp,
    Method::Vamp,
    Method::CoordinateDescent,
    Method::QuasiNewton,
    Method::Newton,
];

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

fn draw(ensemble: &dyn Ensemble, rows: usize, columns: usize, noise: f64) -> Instance {
    let (prior, channel) =
        (prior::GaussBernoulli::new(0.1).unwrap(), channel::Gaussian::new(noise).unwrap());
    Instance::draw(Model::new(&prior, &channel), ensemble, Shape::new(rows, columns), 0).unwrap()
}

fn signs(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| value.signum()).collect()
}

/// The summed loss's gradient in the coefficients, and in the intercept.
fn gradient(
    matrix: &dyn Operator,
    observations: &[f64],
    loss: &dyn Loss,
    at: &Solution,
) -> (Vec<f64>, f64) {
    let (mut slopes, mut gradient) = (vec![0.0; observations.len()], vec![0.0; at.estimate.len()]);
    matrix.apply(&at.estimate, &mut slopes);
    slopes
        .iter_mut()
        .zip(observations)
        .for_each(|(z, &y)| *z = loss.derivatives(y, *z + at.intercept).slope);
    matrix.apply_transpose(&slopes, &mut gradient);
    (gradient, slopes.iter().sum())
}

fn solve(
    solver: Solver,
    objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
) -> Solution {
    let solution = solver.minimise(objective).unwrap();
    assert!(solution.converged(), "{} {}: {:?}", solution.method, solution.stop, solution.gap);
    solution
}

fn tight() -> Solver {
    Solver::new().with_tolerance(1e-13)
}

/// The entries of any operator, column by column.
fn entries(matrix: &dyn Operator) -> Vec<f64> {
    let Shape { rows, columns } = matrix.shape();
    let mut entries = vec![0.0; rows * columns];
    matrix.copy_lines(Side::Columns, &(0..columns).collect::<Vec<_>>(), &mut entries);
    entries
}

#[test]
fn every_method_meets_the_optimality_conditions() {
    for ensemble in [&Iid::Gaussian as &dyn Ensemble, &Toeplitz::new(0.9).unwrap()] {
        let Instance { matrix, observations, .. } = draw(ensemble, 130, 220, 0.01);
        let labels = signs(&observations);
        for (loss, y) in [
            (&Square as &dyn Loss, &observations),
            (&Huber(0.15), &observations),
            (&loss::Logistic, &labels),
        ] {
            for (l1, l2) in [(0.1, 0.0), (0.02, 0.3), (0.0, 0.1), (50.0, 0.0)] {
                let penalty = ElasticNet::new(l1, l2).unwrap();
                let objective =
                    Objective::new(&*matrix, y, loss, &penalty).unwrap().with_intercept();
                for method in METHODS {
                    let solution = solve(tight().with_method(method), &objective);
                    let (gradient, of_intercept) = gradient(&*matrix, y, loss, &solution);
                    let violations =
                        solution.estimate.iter().zip(gradient).map(|(&x, gradient)| {
                            if x == 0.0 {
                                gradient.abs() - l1
                            } else {
                                (gradient + l1.copysign(x) + l2 * x).abs()
                            }
                        });
                    let worst = violations.fold(of_intercept.abs() / 15.0, f64::max);
                    assert!(worst < 2e-6, "{method} {l1} {l2}: {worst}");
                }
            }
        }
    }
}

#[test]
fn the_gap_bounds_the_distance_from_the_minimum_at_every_stop() {
    let Instance { matrix, observations, .. } = draw(&Iid::Gaussian, 300, 500, 0.01);
    let (lasso, labels) = (ElasticNet::lasso(0.03).unwrap(), signs(&observations));
    for (loss, y) in [(&Square as &dyn Loss, &observations), (&loss::Hinge, &labels)] {
        let objective = Objective::new(&*matrix, y, loss, &lasso).unwrap();
        let least = solve(Solver::new().with_tolerance(1e-10), &objective).objective.unwrap();
        let unit = objective.value(&[0.0; 500], 0.0).unwrap();
        for (method, limit) in
            METHODS.into_iter().flat_map(|method| [1, 3, 20].map(|limit| (method, limit)))
        {
            let found = Solver::new()
                .with_method(method)
                .with_max_iterations(limit)
                .minimise(&objective)
                .unwrap();
            let value = objective.value(&found.estimate, 0.0).unwrap();
            assert_close(found.objective.unwrap(), value, 1e-12);
            assert!(value - least <= (found.gap.unwrap() + 1e-12) * unit, "{method} {limit}");
            assert!(found.iterations <= limit && found.converged() == (found.gap.unwrap() <= 1e-6));
        }
    }
}

#[test]
fn the_gap_of_a_weak_lasso_is_near_that_of_the_exact_conjugate() {
    let Instance { matrix, observations, .. } = draw(&Toeplitz::new(0.8).unwrap(), 900, 30, 0.3);
    let (lasso, labels) = (ElasticNet::lasso(0.01).unwrap(), signs(&observations));
    let square: fn(f64, f64) -> f64 = |y, slope| slope * (y + 0.5 * slope);
    let logistic =
        |y: f64, slope: f64| [-y * slope, 1.0 + y * slope].map(|p| p * p.ln()).iter().sum();
    for (loss, y, conjugate) in
        [(&Square as &dyn Loss, &observations, square), (&loss::Logistic, &labels, logistic)]
    {
        let objective = Objective::new(&*matrix, y, loss, &lasso).unwrap();
        let unit = objective.value(&[0.0; 30], 0.0).unwrap();
        for tolerance in [1e-3, 1e-4, 1e-6] {
            let found = solve(Solver::new().with_tolerance(tolerance), &objective);
            let pulls = gradient(&*matrix, y, loss, &found).0;
            let share = pulls.iter().fold(1.0, |least, pull| (0.01 / pull.abs()).min(least));
            let rows = y.iter().zip(&found.scores);
            let dual: f64 = rows.map(|(&y, score)| -conjugate(y, -share * score)).sum();
            let (exact, gap) = ((found.objective.unwrap() - dual) / unit, found.gap.unwrap());
            assert!((exact - 1e-12..4.5 * exact + 1e-12).contains(&gap), "{gap} is not {exact}");
        }
    }
}

#[test]
fn a_start_with_wild_scores_is_not_taken_for_the_minimum() {
    let Instance { matrix, observations, .. } = draw(&Iid::Gaussian, 100, 20, 1.0);
    let lasso = ElasticNet::lasso(0.1).unwrap();
    let objective = Objective::new(&*matrix, &observations, &Square, &lasso).unwrap();
    let least = solve(Solver::new(), &objective);
    let mut start = least.clone();
    start.estimate.fill(1e-12);
    start.scores.iter_mut().for_each(|score| *score *= 1e10);
    let found = solve(Solver::new().with_start(&start), &objective);
    assert_close(found.objective.unwrap(), least.objective.unwrap(), 1e-5);
}

#[test]
fn independent_entries_are_left_to_gamp() {
    let Instance { matrix, observations, .. } = draw(&Iid::Gaussian, 700, 1400, 0.0025);
    let lasso = ElasticNet::lasso(0.04).unwrap();
    let problem = Problem::penalised(&*matrix, &observations, &Square, &lasso).unwrap();
    let solution = Solver::new().solve(&problem).unwrap();
    assert!(solution.method == Method::Gamp && solution.converged() && solution.iterations < 100);

    let mut seen = 0;
    let interrupted = Solver::new().solve_observed(&problem, |progress| {
        seen += 1;
        assert_eq!((progress.iteration, progress.estimate.len()), (seen, 1400));
        if seen == 15 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert_eq!((interrupted.unwrap().stop, seen), (Stop::Interrupted, 15));
}

#[test]
fn a_group_is_zero_or_balances_its_gradient() {
    let Instance { matrix, observations, .. } = draw(&Toeplitz::new(0.5).unwrap(), 150, 240, 0.01);
    let scaled = |(at, entry): (usize, f64)| entry * [1.0, 30.0, 0.1][at / 150 % 3];
    let entries: Vec<f64> = entries(&*matrix).into_iter().enumerate().map(scaled).collect();
    let matrix = Dense::new(entries, Shape::new(150, 240), Order::ColumnMajor).unwrap();
    let (lasso, labels) =
        (ElasticNet::lasso(2.0).unwrap(), (0..240).map(|at| at / 4).collect::<Vec<_>>());
    let objective = Objective::new(&matrix, &observations, &Square, &lasso)
        .unwrap()
        .with_groups(&labels)
        .unwrap();
    for method in METHODS {
        let solution = solve(tight().with_method(method), &objective);
        let (gradient, _) = gradient(&matrix, &observations, &Square, &solution);
        let norm = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
        for (group, gradient) in solution.estimate.chunks(4).zip(gradient.chunks(4)) {
            let is_balanced =
                |(x, slope): (&f64, &f64)| (slope + 2.0 * x / norm(group)).abs() < 1e-4;
            assert!(if norm(group) == 0.0 {
                norm(gradient) <= 2.0 + 1e-6
            } else {
                group.iter().zip(gradient).all(is_balanced)
            });
        }
        assert!((8..232).contains(&solution.estimate.iter().filter(|&&x| x == 0.0).count()));
    }
}

#[test]
fn bounds_hold_only_coefficients_that_press_on_them() {
    let Instance { matrix, observations, .. } = draw(&Iid::Gaussian, 200, 120, 0.01);
    for (lower, upper) in [(0.0, f64::INFINITY), (-0.1, 0.3)] {
        let bounds = Bounded::new(ElasticNet::NONE, lower, upper).unwrap();
        let solution = solve(
            Solver::new().with_tolerance(1e-10),
            &Objective::new(&*matrix, &observations, &Square, &bounds).unwrap(),
        );
        assert_eq!(solution.gap.is_some(), upper.is_finite());
        for (&x, slope) in
            solution.estimate.iter().zip(gradient(&*matrix, &observations, &Square, &solution).0)
        {
            assert!(
                (x == lower || slope < 1e-7)
                    && (x == upper || slope > -1e-7)
                    && (lower..=upper).contains(&x)
            );
        }
    }
}

#[test]
fn a_weight_counts_a_row_that_many_times() {
    let rows = [[1.0, 0.2], [0.5, -1.0], [-0.3, 0.8], [2.0, 1.0], [0.1, 0.4]];
    let (y, weights, lasso) =
        ([1.0, 4.0, 0.0, 2.0, 9.0], [2.0, 1.0, 3.0, 1.0, 0.0], ElasticNet::lasso(0.5).unwrap());
    let repeats = [0, 0, 1, 2, 2, 2, 3];
    let matrix = Dense::new(rows.concat(), Shape::new(5, 2), Order::RowMajor).unwrap();
    let repeated =
        Dense::new(repeats.map(|row| rows[row]).concat(), Shape::new(7, 2), Order::RowMajor)
            .unwrap();
    for loss in [&Square as &dyn Loss, &loss::Poisson, &loss::Absolute] {
        let weighted = Objective::new(&matrix, &y, loss, &lasso)
            .unwrap()
            .with_sample_weights(&weights)
            .unwrap();
        let observations = repeats.map(|row| y[row]);
        let plain = Objective::new(&repeated, &observations, loss, &lasso).unwrap();
        let [weighted, plain] = [weighted, plain].map(|objective| {
            solve(Solver::new().with_tolerance(1e-10), &objective.with_intercept())
        });
        assert_close(weighted.objective.unwrap(), plain.objective.unwrap(), 1e-8);
    }
}

#[test]
fn a_quantile_loss_with_an_intercept_alone_finds_the_quantile() {
    let y: Vec<f64> = (0..101).map(|at| f64::from(at * 37 % 101).powi(2)).collect();
    let zeros = Dense::new(vec![0.0; 101], Shape::new(101, 1), Order::RowMajor).unwrap();
    let loss = loss::Quantile::new(0.8).unwrap();
    let objective = Objective::new(&zeros, &y, &loss, &ElasticNet::NONE).unwrap().with_intercept();
    assert_close(solve(Solver::new(), &objective).intercept, 6400.0, 1e-6);
}

#[test]
fn separable_labels_have_no_minimiser() {
    let stop = |entries: &[f64], labels: &[f64], weights: &[f64]| {
        let shape = Shape::new(labels.len(), weights.len());
        let (matrix, ridge) = (
            Dense::new(entries, shape, Order::ColumnMajor).unwrap(),
            ElasticNet::ridge(1.0).unwrap(),
        );
        let objective =
            Objective::new(&matrix, labels, &loss::Logistic, &ridge).unwrap().with_intercept();
        Solver::new().minimise(&objective.with_penalty_weights(weights).unwrap()).unwrap().stop
    };
    let (labels, other) = ([-1.0, -1.0, 1.0, 1.0], [0.3, -1.0, 0.2, 0.1]);
    for (column, expected) in [
        ([1.0, 2.0, 3.0, 4.0], Stop::NoMinimiser),
        ([1.0, 2.0, 2.0, 4.0], Stop::NoMinimiser),
        ([1.0, 2.001, 2.0, 4.0], Stop::Converged),
    ] {
        assert_eq!(stop(&column, &labels, &[0.0]), expected);
        assert_eq!(stop(&[column, other].concat(), &labels, &[0.0, 1.0]), expected);
        assert_eq!(stop(&column, &labels, &[1e-6]), Stop::Converged);
    }
    assert_eq!(stop(&other, &[1.0; 4], &[1.0]), Stop::NoMinimiser);

    // Random labels are separable below two rows for each column.
    for (rows, expected) in [(300, Stop::NoMinimiser), (600, Stop::Converged)] {
        let Instance { matrix, observations, .. } = draw(&Iid::Gaussian, rows, 200, 1e6);
        assert_eq!(stop(&entries(&*matrix), &signs(&observations), &[0.0; 200]), expected);
    }
}

#[test]
fn basis_pursuit_finds_a_sparse_signal_or_a_contradiction() {
    let lasso = ElasticNet::lasso(1.0).unwrap();
    for ensemble in
        [&Iid::Gaussian as &dyn Ensemble, &Subsampled::Dct, &Toeplitz::new(0.7).unwrap()]
    {
        let instance = draw(ensemble, 160, 256, 0.0);
        let objective =
            Objective::new(&*instance.matrix, &instance.observations, &loss::Exact, &lasso)
                .unwrap();
        assert!(instance.mse(&solve(Solver::new(), &objective).estimate) < 1e-10);
    }
    let Instance { matrix, observations, .. } = draw(&Iid::Gaussian, 60, 30, 0.01);
    let objective = Objective::new(&*matrix, &observations, &loss::Exact, &lasso).unwrap();
    assert_eq!(Solver::new().minimise(&objective).unwrap().stop, Stop::Contradiction);
}

#[test]
fn every_kind_of_storage_gives_the_same_minimum() {
    let Instance { matrix, observations, .. } = draw(&Iid::Gaussian, 130, 220, 0.01);
    let (shape, ones) = (
        matrix.shape(),
        entries(&*matrix).iter().map(|&entry| f32::from(entry > 0.07)).collect::<Vec<_>>(),
    );
    let triplets = (0..ones.len()).filter(|&at| ones[at] > 0.0).map(|at| (at % 130, at / 130, 1.0));
    let sparse = Sparse::from_triplets(shape, triplets).unwrap();
    let by_columns = Dense::new(&ones[..], shape, Order::ColumnMajor).unwrap();
    let by_rows = Dense::from_rows(shape, |row, out: &mut [f64]| {
        out.iter_mut()
            .enumerate()
            .for_each(|(column, entry)| *entry = ones[column * 130 + row].into());
    });
    let (by_rows, lasso) = (by_rows.unwrap(), ElasticNet::lasso(0.5).unwrap());
    for (loss, method) in [&Square as &dyn Loss, &loss::Absolute]
        .into_iter()
        .flat_map(|loss| METHODS.map(|method| (loss, method)))
    {
        let least = [&sparse as &dyn Operator, &by_columns, &by_rows].map(|matrix| {
            let objective =
                Objective::new(matrix, &observations, loss, &lasso).unwrap().with_intercept();
            solve(Solver::new().with_method(method).with_tolerance(1e-8), &objective)
                .objective
                .unwrap()
        });
        least.iter().for_each(|&value| assert_close(value, least[0], 1e-6));
    }
}

#[test]
fn a_path_starts_at_zero_and_agrees_with_single_solves() {
    let Instance { matrix, observations, .. } = draw(&Toeplitz::new(0.8).unwrap(), 120, 200, 0.01);
    for penalty in [ElasticNet::lasso(1.0).unwrap(), ElasticNet::ridge(1.0).unwrap()] {
        let objective =
            Objective::new(&*matrix, &observations, &Square, &penalty).unwrap().with_intercept();
        let strengths = objective.strengths(12).unwrap();
        let path = Solver::new().with_tolerance(1e-10).path(&objective, &strengths).unwrap();
        for (&strength, solution) in strengths.iter().zip(&path) {
            let alone = solve(
                Solver::new().with_tolerance(1e-10),
                &objective.clone().with_strength(strength).unwrap(),
            );
            assert!(solution.converged());
            assert_close(solution.objective.unwrap(), alone.objective.unwrap(), 1e-5);
        }
        if let Some(largest) = objective.largest_strength().unwrap() {
            let support = |share: f64| {
                let solution =
                    solve(tight(), &objective.clone().with_strength(share * largest).unwrap());
                solution.estimate.iter().filter(|&&x| x != 0.0).count()
            };
            assert_eq!([support(1.0001), support(0.999)], [0, 1]);
        }
    }
}

#[test]
fn a_path_can_be_cut_short_and_refuses_what_a_single_solve_does() {
    let Instance { matrix, observations, .. } = draw(&Iid::Gaussian, 20, 30, 0.01);
    let lasso = ElasticNet::lasso(1.0).unwrap();
    let objective = Objective::new(&*matrix, &observations, &Square, &lasso).unwrap();
    let (strengths, mut seen) = ([1.0, 0.1, 0.01], Vec::new());
    let visit = |strength, _| {
        seen.push(strength);
        if strength < 0.5 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    Solver::new().follow_path(&objective, &strengths, visit).unwrap();
    assert_eq!(seen, strengths[..2]);

    let solver = Solver::new().with_method(Method::Propagation);
    assert_eq!(solver.path(&objective, &strengths), Err(solver.minimise(&objective).unwrap_err()));
}

#[test]
fn the_dual_ascent_and_admm_agree_with_newton() {
    let shape = Shape::new(1100, 700);
    let drawn = Toeplitz::new(0.8).unwrap().draw(shape, 0).unwrap();

    let shifted = |row: usize, out: &mut [f64]| {
        drawn.copy_lines(Side::Rows, &[row], out);
        out.iter_mut().for_each(|entry| *entry = if row == 3 { 0.0 } else { *entry + 0.01 });
    };
    let matrix = Dense::from_rows(shape, shifted).unwrap();
    let labels: Vec<f64> = matrix
        .entries()
        .chunks(shape.columns)
        .map(|row| (row[0] - row[9] + 0.02).signum())
        .collect();
    let weights: Vec<f64> = (0..shape.rows).map(|row| (row % 3) as f64).collect();
    let ridge = ElasticNet::ridge(3.0).unwrap();
    let plain = Objective::new(&matrix, &labels, &loss::Hinge, &ridge).unwrap();
    for objective in [plain.clone(), plain.with_intercept().with_sample_weights(&weights).unwrap()]
    {
        let [dual, admm, newton] = [Method::CoordinateDescent, Method::Admm, Method::Newton]
            .map(|method| Solver::new().with_method(method).minimise(&objective).unwrap());
        assert!(dual.converged() && dual.method == Method::CoordinateDescent);
        assert!(admm.converged() && admm.method == Method::Admm);
        assert_close(admm.objective.unwrap(), newton.objective.unwrap(), 1e-5);
        assert_close(dual.objective.unwrap(), newton.objective.unwrap(), 1e-5);
    }
}

#[test]
fn quasi_newton_finds_newtons_minimum_on_correlated_columns() {
    let (prior, ridge) = (onsager::prior::Gaussian::STANDARD, ElasticNet::ridge(0.5).unwrap());
    let model = onsager::Model::new(&prior, &onsager::channel::Logistic);
    let data = crate::tables::Data::draw((800, 600), 0.9, model, 0);
    let (matrix, counts) =
        (data.matrix(), data.y.iter().map(|y| 3.0 + 3.0 * y).collect::<Vec<_>>());
    let cases: [(&dyn Loss, &[f64]); 2] =
        [(&onsager::loss::Logistic, &data.y), (&onsager::loss::Poisson, &counts)];
    for (loss, y) in cases {
        let objective = Objective::new(&matrix, y, loss, &ridge).unwrap().with_intercept();
        let solve = |solver: Solver| solver.solve(&Problem::convex(objective.clone())).unwrap();
        assert_eq!(solve(Solver::new()).method, Method::QuasiNewton);
        // The last steps to these gaps lower the objective by less than its rounding.
        for tolerance in [1e-12, 1e-13] {
            let [found, expected] = [Method::QuasiNewton, Method::Newton]
                .map(|method| solve(Solver::new().with_method(method).with_tolerance(tolerance)));
            assert!(found.converged() && found.method == Method::QuasiNewton);
            crate::tables::assert_near(&found.estimate, &expected.estimate, 1e-4);
        }
    }
}
