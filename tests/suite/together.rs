//! Many right-hand sides on one matrix, and matrices stored in bytes.

use onsager::ensemble::{Ensemble, Iid, Toeplitz};
use onsager::operator::{Dense, Operator, Order, Shape};
use onsager::prior::Prior;
use onsager::solver::{Method, Problem, Solution, Solver};
use onsager::{Error, Model, channel, loss::Square, penalty::ElasticNet, prior, random};
use rand::RngExt;

/// The projections of a sparse signal, with noise of variance 0.01.
fn observe(matrix: &dyn Operator, seed: u64) -> Vec<f64> {
    let (prior, mut rng) = (prior::GaussBernoulli::new(0.1).unwrap(), random::stream(seed, 0));
    let signal: Vec<f64> = (0..matrix.shape().columns).map(|_| prior.sample(&mut rng)).collect();
    let mut observations = vec![0.0; matrix.shape().rows];
    matrix.apply(&signal, &mut observations);
    observations.iter().map(|z| z + 0.1 * prior::Gaussian::STANDARD.sample(&mut rng)).collect()
}

#[track_caller]
fn assert_same(found: &Solution, expected: &Solution) {
    let gaps = found.estimate.iter().zip(&expected.estimate).map(|(a, b)| (a - b).abs());
    let gap = gaps.fold(0.0, f64::max);
    assert!(found.converged() && found.method == expected.method && gap < 1e-7, "{gap}");
}

#[test]
fn problems_solved_together_get_their_own_answers() {
    let (prior, noise) =
        (prior::GaussBernoulli::new(0.1).unwrap(), channel::Gaussian::new(0.01).unwrap());
    let (large, solver) = (Shape::new(801, 1403), Solver::new().with_tolerance(1e-9));
    let entries = Iid::Gaussian.draw_dense::<f32>(large, 0).unwrap();
    let cases: [(Box<dyn Operator>, u64, Method); 4] = [
        (Iid::Gaussian.draw(large, 0).unwrap(), 35, Method::Gamp),
        (
            Box::new(Dense::new(entries.entries(), large, Order::ColumnMajor).unwrap()),
            7,
            Method::Gamp,
        ),
        (Toeplitz::new(0.7).unwrap().draw(large, 0).unwrap(), 4, Method::Vamp),
        (Iid::Gaussian.draw(Shape::new(300, 500), 0).unwrap(), 5, Method::Gamp),
    ];
    for (matrix, count, method) in &cases {
        let targets: Vec<_> = (0..*count).map(|seed| observe(matrix, seed)).collect();
        let problem = |y| Problem::bayesian(matrix, y, Model::new(&prior, &noise)).unwrap();
        let together = solver.solve_together(targets.iter().map(|y| problem(y)).collect()).unwrap();
        assert_eq!((together.len(), together[0].method), (targets.len(), *method));
        for index in [0, targets.len() - 1] {
            assert_same(&together[index], &solver.solve(&problem(&targets[index])).unwrap());
        }
    }

    let y = observe(&cases[0].0, 0);
    let apart = cases[..2]
        .iter()
        .map(|case| Problem::bayesian(&case.0, &y, Model::new(&prior, &noise)).unwrap());
    assert!(matches!(solver.solve_together(apart.collect()), Err(Error::Unsupported { .. })));
}

#[test]
fn genotypes_in_bytes_give_the_results_of_doubles() {
    let (shape, mut rng) = (Shape::new(500, 701), random::stream(0, 0));
    let mut genotype = |at: usize| {
        let frequency = 0.05 + 0.05 * (at % shape.columns % 9) as f64;
        i8::from(rng.random_bool(frequency)) + i8::from(rng.random_bool(frequency))
    };
    let bytes: Vec<i8> = (0..shape.rows * shape.columns).map(&mut genotype).collect();
    let doubles: Vec<f64> = bytes.iter().copied().map(f64::from).collect();
    let (prior, noise) =
        (prior::GaussBernoulli::new(0.1).unwrap(), channel::Gaussian::new(0.01).unwrap());
    let lasso = ElasticNet::lasso(20.0).unwrap();
    for order in [Order::RowMajor, Order::ColumnMajor] {
        let (narrow, wide) = (
            Dense::new(&bytes[..], shape, order).unwrap(),
            Dense::new(&doubles[..], shape, order).unwrap(),
        );
        let y = observe(&wide, 1);
        let solve = |matrix: &dyn Operator| {
            let bayesian = Problem::bayesian(matrix, &y, Model::new(&prior, &noise)).unwrap();
            let penalised = Problem::penalised(matrix, &y, &Square, &lasso).unwrap();
            let solver = Solver::new().with_tolerance(1e-10);
            [
                solver.solve(&bayesian),
                solver.clone().with_method(Method::Vamp).solve(&bayesian),
                solver.solve(&penalised),
            ]
            .map(Result::unwrap)
        };
        solve(&narrow)
            .iter()
            .zip(&solve(&wide))
            .for_each(|(narrow, wide)| assert_same(narrow, wide));
    }
}
