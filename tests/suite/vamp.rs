//! VAMP, its linear steps, and the automatic choice of solver.

use onsager::channel::{self, Absolute, Channel, Probit, Relu};
use onsager::denoiser::{ChannelDenoiser, Denoiser, GroupSparse, MonteCarlo, PriorDenoiser};
use onsager::ensemble::{Ensemble, Iid, RandomFeatures, Rotational, Subsampled, Toeplitz};
use onsager::experiment::{Experiment, Instance};
use onsager::operator::{
    Dense, Factorisation, Operator, Product, Selection, Shape, Sparse, Transposed, orthogonalise,
};
use onsager::prior::{self, GaussBernoulli, Prior, Rademacher};
use onsager::rand::RngExt;
use onsager::random::stream;
use onsager::solver::{ConjugateGradients, LinearStep, Method, Orthogonal, Problem, Solver};
use onsager::{DynModel, Message, Model};

use crate::assert_close;
use crate::gamp::{assert_matches_theory, solve};
use crate::matrices::{Opaque, distance, matrix};

fn vamp() -> Solver {
    Solver::new().with_method(Method::Vamp)
}

fn image(matrix: &dyn Operator, x: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; matrix.shape().rows];
    matrix.apply(x, &mut out);
    out
}

#[test]
fn it_follows_state_evolution_in_both_forms() {
    let (prior, ensemble) =
        (GaussBernoulli::new(0.2).unwrap(), Rotational::uniform(0.2, 2.0).unwrap());
    let channels: [(&dyn Channel, f64); 2] =
        [(&channel::Gaussian::new(1e-3).unwrap(), 0.6), (&Probit::new(0.01).unwrap(), 1.5)];
    for (channel, alpha) in channels {
        let experiment = Experiment::new(Model::new(&prior, channel), 600, alpha)
            .unwrap()
            .with_ensemble(&ensemble);
        let experiment =
            experiment.with_solver(vamp().with_max_iterations(8)).with_trials(30).with_trace();
        let outcome = experiment.run().unwrap();
        for (at, predicted) in experiment.predicted_trace(8).unwrap().into_iter().enumerate() {
            let found = outcome.average(|trial| trial.trace[at]);
            assert!(
                (found.mean - predicted).abs() < 3.5 * found.standard_error.unwrap(),
                "{alpha}, {at}: {found:?}, {predicted}"
            );
        }
    }
}

#[test]
fn the_default_solver_reaches_the_predicted_error_on_every_covered_ensemble() {
    let (prior, noise, relu) = (
        GaussBernoulli::new(0.2).unwrap(),
        channel::Gaussian::new(0.01).unwrap(),
        Relu::new(0.05).unwrap(),
    );
    let cases: [(&dyn Ensemble, &dyn Channel, f64); 6] = [
        (&Rotational::geometric(1e4).unwrap(), &noise, 0.7),
        (&Rotational::ROW_ORTHOGONAL, &Probit::SIGN, 1.0),
        (&Subsampled::Hadamard, &relu, 0.8),
        (&Subsampled::Dct, &noise, 1.4),
        (&RandomFeatures::Relu, &noise, 0.9),
        (&RandomFeatures::Tanh, &relu, 1.2),
    ];
    for (ensemble, channel, alpha) in cases {
        assert_matches_theory(
            Experiment::new(Model::new(&prior, channel), 512, alpha)
                .unwrap()
                .with_ensemble(ensemble),
        );
    }
}

#[test]
fn noiseless_recovery_is_exact_at_any_shape_and_condition() {
    let sparse = GaussBernoulli::new(0.15).unwrap();
    let linear = DynModel::new(&sparse, &channel::Gaussian::NOISELESS);
    let cases = [
        (linear, 0.55, 1e6),
        (linear, 1.0, 1e6),
        (linear, 1.6, 1e6),
        (Model::new(&sparse, &Relu::NOISELESS), 1.0, 100.0),
        (Model::new(&Rademacher::FAIR, &Probit::SIGN), 2.6, 10.0),
        (Model::new(&prior::Gaussian::STANDARD, &Absolute::NOISELESS), 2.2, 3.0),
    ];
    for (model, alpha, condition) in cases {
        let ensemble = Rotational::geometric(condition).unwrap();
        let outcome = Experiment::new(model, 400, alpha)
            .unwrap()
            .with_ensemble(&ensemble)
            .with_trials(4)
            .run()
            .unwrap();
        assert!(outcome.converged() == 4 && outcome.mse().mean < 1e-16, "{alpha}: {outcome:?}");
    }
}

#[test]
fn with_a_gaussian_prior_it_is_ridge_regression_by_every_linear_step() {
    let channel = channel::Gaussian::new(0.05).unwrap();
    let model = Model::new(&prior::Gaussian::STANDARD, &channel);
    for shape in [Shape::new(120, 200), Shape::new(200, 120)] {
        let instance = Instance::draw(model, &Toeplitz::new(0.8).unwrap(), shape, 0).unwrap();
        let (matrix, opaque) = (&*instance.matrix, Opaque(&*instance.matrix));
        let steps: [&dyn LinearStep; 3] = [
            &Factorisation::new(matrix).unwrap(),
            &Factorisation::new(&opaque).unwrap(),
            &ConjugateGradients::new(&opaque),
        ];
        for step in steps {
            let problem = Problem::bayesian(matrix, &instance.observations, model)
                .unwrap()
                .with_linear_step(step)
                .unwrap();
            let estimate = Solver::new().with_tolerance(1e-10).solve(&problem).unwrap().estimate;
            let misfit: Vec<f64> = instance
                .observations
                .iter()
                .zip(image(matrix, &estimate))
                .map(|(y, z)| (y - z) / 0.05)
                .collect();
            assert!(distance(&image(&Transposed(matrix), &misfit), &estimate) < 1e-7);
            assert_close(step.leverage(0.01), steps[0].leverage(0.01), 0.03);
        }
    }
}

#[test]
fn the_orthogonal_step_agrees_with_a_factorisation() {
    let shape = Shape::new(20, 32);
    let matrix = Subsampled::Dct.draw(shape, 0).unwrap();
    let residual: Vec<f64> = (0..20).map(f64::from).collect();
    let steps: [&dyn LinearStep; 2] =
        [&Orthogonal::new(&*matrix).unwrap(), &Factorisation::new(&*matrix).unwrap()];
    let [closed, factorised] = steps.map(|step| {
        let mut out = vec![0.0; 32];
        step.solve(&residual, 0.3, &mut out);
        out
    });
    assert!(distance(&closed, &factorised) < 1e-10);
    assert_close(steps[0].leverage(0.3), steps[1].leverage(0.3), 1e-10);
    assert!(Orthogonal::new(&*Iid::Gaussian.draw(shape, 0).unwrap()).is_none());
}

#[test]
fn conjugate_gradients_recover_a_noiseless_signal() {
    let prior = GaussBernoulli::new(0.1).unwrap();
    let model = Model::new(&prior, &channel::Gaussian::NOISELESS);
    let instance =
        Instance::draw(model, &Rotational::geometric(20.0).unwrap(), Shape::new(250, 500), 0)
            .unwrap();
    let step = ConjugateGradients::new(&*instance.matrix);
    let problem = Problem::bayesian(&*instance.matrix, &instance.observations, model)
        .unwrap()
        .with_linear_step(&step)
        .unwrap();
    let solution = Solver::new().solve(&problem).unwrap();
    assert!(solution.converged() && instance.mse(&solution.estimate) < 1e-16);
}

#[test]
fn the_default_solver_copes_with_duplicates_and_hidden_spikes() {
    let prior = GaussBernoulli::new(0.1).unwrap();
    let model = Model::new(&prior, &channel::Gaussian::NOISELESS);
    let gaussian =
        |rows, columns| Iid::Gaussian.draw_dense::<f64>(Shape::new(rows, columns), 1).unwrap();
    let repeating = |count: usize, distinct: usize| {
        Selection::new((0..count).map(|at| at % distinct).collect::<Vec<_>>(), distinct).unwrap()
    };
    let stored = |operator: &dyn Operator| {
        let unit = |row: usize| {
            (0..operator.shape().rows).map(|at| f64::from(at == row)).collect::<Vec<_>>()
        };
        Dense::<f64>::from_rows(operator.shape(), |row, entries| {
            operator.apply_transpose(&unit(row), entries)
        })
        .unwrap()
    };

    let duplicate_rows = stored(&Product::new(repeating(500, 200), gaussian(200, 400)).unwrap());
    let spiked = matrix(Shape::new(200, 400), 0, |row, column, normal| {
        normal + 2.0 * (row - 0.5) * (column - 0.5)
    });
    for matrix in [duplicate_rows, spiked] {
        let instance = Instance::on_matrix(model, Box::new(matrix), 0);
        let solution = solve(&Solver::new(), &instance, model);
        assert!(
            solution.converged()
                && solution.method == Method::Vamp
                && instance.mse(&solution.estimate) < 1e-16
        );
    }
    // Of two equal columns, only the sum of the coefficients can be known.
    for distinct in [395, 300] {
        let sums = Transposed(repeating(400, distinct));
        let instance = Instance::on_matrix(
            model,
            Box::new(stored(&Product::new(gaussian(220, distinct), &sums).unwrap())),
            0,
        );
        let solution = solve(&Solver::new(), &instance, model);
        assert!(
            solution.converged()
                && distance(&image(&sums, &solution.estimate), &image(&sums, &instance.signal))
                    < 1e-7
        );
    }
}

#[test]
fn on_wavelet_and_toeplitz_matrices_a_converged_estimate_fits_the_data() {
    let prior = GaussBernoulli::new(0.2).unwrap();
    let model = Model::new(&prior, &channel::Gaussian::NOISELESS);
    let ensembles: [&dyn Ensemble; 3] =
        [&Subsampled::HaarWavelet, &Toeplitz::new(0.9).unwrap(), &Toeplitz::new(0.999).unwrap()];
    for (ensemble, seed) in
        ensembles.into_iter().flat_map(|ensemble| (0..8).map(move |seed| (ensemble, seed)))
    {
        let instance =
            Instance::draw(model, ensemble, Shape::new(50 + 25 * seed, 256), seed as u64).unwrap();
        let solution = solve(&Solver::new(), &instance, model);
        assert!(instance.mse(&solution.estimate) < 1.0);
        assert!(
            !solution.converged()
                || distance(&image(&*instance.matrix, &solution.estimate), &instance.observations)
                    < 1e-4
        );
    }
}

#[test]
fn a_warm_start_resumes_at_the_fixed_point() {
    let prior = GaussBernoulli::new(0.2).unwrap();
    for channel in
        [&channel::Gaussian::new(0.01).unwrap() as &dyn Channel, &Probit::new(0.01).unwrap()]
    {
        let model = Model::new(&prior, channel);
        let instance =
            Instance::draw(model, &Rotational::geometric(10.0).unwrap(), Shape::new(300, 400), 0)
                .unwrap();
        let cold = solve(&vamp().with_tolerance(1e-10), &instance, model);
        let warm = solve(&vamp().with_start(&cold), &instance, model);
        assert!(
            warm.converged()
                && warm.iterations <= 2
                && distance(&warm.estimate, &cold.estimate) < 1e-6,
            "{}",
            warm.iterations
        );
    }
}

/// Section 2.3.1: GAMP fails on the matrix, and succeeds on its orthogonal rows.
#[test]
fn orthogonal_rows_keep_the_solutions_and_remove_the_spectrum() {
    let prior = GaussBernoulli::new(0.1).unwrap();
    let model = Model::new(&prior, &channel::Gaussian::NOISELESS);
    for shape in [Shape::new(200, 400), Shape::new(120, 80)] {
        let instance =
            Instance::draw(model, &Rotational::geometric(1e4).unwrap(), shape, 0).unwrap();
        let (rows, observations) =
            orthogonalise(&*instance.matrix, &instance.observations).unwrap();
        assert!(distance(&image(&rows, &instance.signal), &observations) < 1e-7);
        assert!(
            distance(&image(&rows, &image(&Transposed(&rows), &observations)), &observations)
                < 1e-12
        );
        let gamp = Solver::new().with_method(Method::Gamp).with_max_iterations(300);
        let reduced = gamp.solve(&Problem::bayesian(&rows, &observations, model).unwrap()).unwrap();
        assert!(
            instance.mse(&reduced.estimate) < 1e-14
                && instance.mse(&solve(&gamp, &instance, model).estimate) > 1e-4
        );
    }
}

#[test]
fn group_sparsity_recovers_where_plain_sparsity_cannot() {
    let (mut rng, plain) = (stream(0, 0), GaussBernoulli::new(0.2).unwrap());
    let mut signal = vec![0.0; 1024];
    for group in signal.chunks_mut(8).filter(|_| rng.random_bool(0.2)).collect::<Vec<_>>() {
        group.fill_with(|| prior::Gaussian::STANDARD.sample(&mut rng));
    }
    let rows = signal.iter().filter(|&&x| x != 0.0).count() * 3 / 2;
    let groups = GroupSparse::new(&[8; 128], 0.2, prior::Gaussian::STANDARD).unwrap();
    for ensemble in [&Iid::Gaussian as &dyn Ensemble, &Rotational::geometric(100.0).unwrap()] {
        let matrix = ensemble.draw(Shape::new(rows, 1024), 0).unwrap();
        let observations = image(&*matrix, &signal);
        let output = || ChannelDenoiser::new(&channel::Gaussian::NOISELESS, &observations).unwrap();
        let error = |problem: Problem<'_>| {
            distance(&Solver::new().solve(&problem).unwrap().estimate, &signal)
        };
        assert!(error(Problem::new(&*matrix, groups.clone(), output()).unwrap()) < 1e-7);
        assert!(error(Problem::new(&*matrix, PriorDenoiser::new(&plain), output()).unwrap()) > 0.1);
    }
}

#[test]
fn a_closure_with_a_monte_carlo_divergence_does_as_well_as_the_formula() {
    let (prior, channel) =
        (GaussBernoulli::new(0.2).unwrap(), channel::Gaussian::new(1e-3).unwrap());
    let model = Model::new(&prior, &channel);
    let instance = Instance::draw(model, &Subsampled::Dct, Shape::new(1000, 2000), 0).unwrap();
    let closure = |noisy: &[f64], variance: f64, out: &mut [f64]| {
        PriorDenoiser::new(&prior).denoise(
            0,
            Message::shared(noisy, variance),
            out,
            &mut vec![0.0; noisy.len()],
        );
    };
    let output = ChannelDenoiser::new(&channel, &instance.observations).unwrap();
    let problem =
        Problem::new(&*instance.matrix, MonteCarlo::new(closure, prior.moments()).unwrap(), output)
            .unwrap();
    let found = Solver::new().solve(&problem).unwrap();
    assert!(found.converged());
    assert_close(
        instance.mse(&found.estimate),
        instance.mse(&solve(&vamp(), &instance, model).estimate),
        0.01,
    );
}

#[test]
fn rounding_to_single_precision_does_not_count_as_rank() {
    let gaussian = |rows, columns| {
        Iid::Gaussian.draw_dense::<f64>(Shape::new(rows, columns), rows as u64).unwrap()
    };
    let (mixing, basis) = (gaussian(400, 150), gaussian(150, 300));
    let rounded = Dense::<f32>::from_rows(Shape::new(400, 300), |row, entries| {
        let exact = image(&Transposed(&basis), &mixing.entries()[150 * row..][..150]);
        entries.iter_mut().zip(exact).for_each(|(entry, exact)| *entry = exact as f32);
    });
    let prior = GaussBernoulli::new(0.1).unwrap();
    let model = Model::new(&prior, &channel::Gaussian::NOISELESS);
    let mut instance = Instance::on_matrix(model, Box::new(rounded.unwrap()), 0);
    instance.observations.iter_mut().for_each(|y| *y = f64::from(*y as f32));
    assert!(instance.mse(&solve(&vamp(), &instance, model).estimate) < 1e-12);
}

#[test]
fn a_negative_first_precision_does_not_throw_a_heavy_tailed_estimate_away() {
    let prior = prior::Sparse::new(0.125, prior::Laplace::new(1.0).unwrap()).unwrap();
    let door = channel::Door::new(0.6, 0.009).unwrap();
    let experiment = Experiment::new(Model::new(&prior, &door), 256, 2.0)
        .unwrap()
        .with_ensemble(Subsampled::Dct);
    let outcome =
        experiment.with_solver(vamp().with_max_iterations(200)).with_trials(20).run().unwrap();
    assert!(
        outcome.trials.iter().all(|trial| trial.mse < 4.0 * prior.moments().power()),
        "{outcome:?}"
    );
}

#[test]
fn both_methods_recover_a_signal_under_a_sparse_mask() {
    let (mut rng, shape) = (stream(0, 0), Shape::new(500, 1000));
    let cells =
        (0..shape.rows).flat_map(|row| (0..shape.columns).map(move |column| (row, column, 1.0)));
    let mask = Sparse::<f64>::from_triplets(
        shape,
        cells.filter(|_| rng.random_bool(0.1)).collect::<Vec<_>>(),
    )
    .unwrap();
    let prior = GaussBernoulli::new(0.15).unwrap();
    let model = Model::new(&prior, &channel::Gaussian::NOISELESS);
    let instance = Instance::on_matrix(model, Box::new(mask), 0);
    for solver in [Solver::new(), vamp()] {
        let solution = solve(&solver, &instance, model);
        assert!(solution.converged() && instance.mse(&solution.estimate) < 1e-16);
    }
}
