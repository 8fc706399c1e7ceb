//! GAMP against its theory.

use std::ops::ControlFlow;
use std::sync::Mutex;

use onsager::channel::{self, Absolute, Channel, Door, Probit, Relu};
use onsager::ensemble::{Ensemble, Iid, Spectrum};
use onsager::experiment::{Experiment, Instance, Outcome};
use onsager::fit::Uncertainty;
use onsager::operator::{Operator, Shape};
use onsager::prior::{self, GaussBernoulli, Prior, Rademacher};
use onsager::random::derive_seed;
use onsager::solver::{Method, Problem, Solution, Solver, Start, Stop};
use onsager::theory::Bayes;
use onsager::{DynModel, Model};

use crate::{assert_close, on_threads};

pub fn solve(
    solver: &Solver,
    instance: &Instance,
    model: Model<impl Prior, impl Channel>,
) -> Solution {
    solver
        .solve(&Problem::bayesian(&*instance.matrix, &instance.observations, model).unwrap())
        .unwrap()
}

/// Gaussian matrices stored as `f32`, which are read in half the time.
struct Single;

impl Ensemble for Single {
    fn spectrum(&self, alpha: f64) -> onsager::Result<Spectrum> {
        Iid::Gaussian.spectrum(alpha)
    }

    fn has_independent_entries(&self) -> bool {
        true
    }

    fn draw(&self, shape: Shape, seed: u64) -> onsager::Result<Box<dyn Operator>> {
        Ok(Box::new(Iid::Gaussian.draw_dense::<f32>(shape, seed)?))
    }
}

#[test]
fn the_log_error_follows_state_evolution_iteration_by_iteration() {
    let (sparse, noise) =
        (GaussBernoulli::new(0.2).unwrap(), channel::Gaussian::new(1e-4).unwrap());
    for (model, alpha) in
        [(DynModel::new(&sparse, &noise), 0.5), (Model::new(&Rademacher::FAIR, &Probit::SIGN), 1.2)]
    {
        let solver = Solver::new().with_max_iterations(20).with_tolerance(0.0);
        let experiment = Experiment::new(model, 4000, alpha).unwrap().with_ensemble(&Single);
        let experiment = experiment.with_trials(20).with_solver(solver).with_trace();
        let outcome = experiment.run().unwrap();
        for (at, predicted) in experiment.predicted_trace(20).unwrap().into_iter().enumerate() {
            let found = outcome.average(|trial| trial.trace[at].ln());
            let deviations = (found.mean - predicted.ln()) / found.standard_error.unwrap();
            assert!(
                deviations.abs() < 3.5,
                "alpha {alpha}, iteration {at}: {deviations} standard errors"
            );
        }
    }
}

#[test]
fn noiseless_recovery_is_exact_and_stays_so() {
    let prior = GaussBernoulli::new(0.2).unwrap();
    let models = [
        (DynModel::new(&prior, &channel::Gaussian::NOISELESS), 0.5),
        (Model::new(&Rademacher::FAIR, &Probit::SIGN), 2.0),
    ];
    for (model, alpha) in models {
        let experiment = Experiment::new(model, 1000, alpha).unwrap().with_trials(4);
        assert!(
            experiment
                .run()
                .unwrap()
                .trials
                .iter()
                .all(|trial| trial.stop == Stop::Converged && trial.mse < 1e-16)
        );
        let endless = experiment
            .with_solver(Solver::new().with_tolerance(0.0).with_max_iterations(600))
            .with_trace()
            .run()
            .unwrap();
        assert!(endless.trials.iter().all(|trial| trial.mse < 1e-16 && trial.trace[150..].iter().all(|&mse| mse < 1e-16)));
    }
}

fn check_transition(prior: &dyn Prior, channel: &dyn Channel) {
    let model = Model::new(prior, channel);
    let threshold = Bayes::new(model).unwrap().thresholds().unwrap().algorithmic.unwrap();
    let solver =
        Solver::new().with_method(Method::Gamp).with_tolerance(1e-3).with_max_iterations(200);
    let recovers = |ratio: f64, trial| {
        let shape = Shape::new((4000.0 * ratio * threshold).round() as usize, 4000);
        let data = Instance::draw(model, &Single, shape, derive_seed(0, trial)).unwrap();
        let problem = Problem::bayesian(&*data.matrix, &data.observations, model).unwrap();
        let is_exact = |estimate: &[f64]| data.mse(estimate) < 1e-6;
        let solution = solver.solve_observed(&problem, |progress| {
            if is_exact(progress.estimate) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        is_exact(&solution.unwrap().estimate)
    };
    // Four agreeing trials settle the vote.
    let four_of_five = |ratio, expected| {
        (0..5).filter(|&trial| recovers(ratio, trial) == expected).nth(3).is_some()
    };
    assert!(four_of_five(0.92, false), "two of 5 are recovered below the threshold");
    assert!(four_of_five(1.15, true), "two of 5 are not recovered above the threshold");
}

#[test]
fn recovery_begins_at_the_threshold_for_sparse_signals() {
    check_transition(&GaussBernoulli::new(0.2).unwrap(), &channel::Gaussian::NOISELESS);
    check_transition(&GaussBernoulli::new(0.2).unwrap(), &Relu::NOISELESS);
}

#[test]
fn recovery_begins_at_the_threshold_for_the_perceptron() {
    check_transition(&Rademacher::FAIR, &Probit::SIGN);
}

#[test]
fn recovery_begins_at_the_threshold_for_symmetric_channels() {
    check_transition(&prior::Gaussian::STANDARD, &Absolute::NOISELESS);
    check_transition(&Rademacher::FAIR, &Door::new(0.67449, 0.0).unwrap());
}

#[test]
fn symmetric_channels_also_recover_sparse_and_skewed_signals() {
    let skewed = prior::Mixture::discrete(&[-1.0, 3.0], &[3.0, 1.0]).unwrap();
    for prior in [&GaussBernoulli::new(0.2).unwrap() as &dyn Prior, &skewed] {
        let outcome = Experiment::new(Model::new(prior, &Absolute::NOISELESS), 800, 1.3)
            .unwrap()
            .with_trials(6)
            .run()
            .unwrap();
        assert!(outcome.mse().mean < 1e-16, "{outcome:?}");
    }
}

#[track_caller]
pub fn assert_matches_theory(experiment: Experiment<'_>) {
    let outcome = experiment.clone().with_trials(24).run().unwrap();
    let (found, predicted) = (outcome.mse(), experiment.predicted_mse().unwrap());
    assert_eq!(outcome.converged(), 24);
    assert!(
        (found.mean - predicted).abs() < 3.5 * found.standard_error.unwrap(),
        "{found:?} is not {predicted}"
    );
}

#[test]
fn every_family_reaches_its_predicted_error() {
    let quantiser =
        channel::Quantiser::new(&[-0.5, 0.0, 0.5], &[0.0, 1.0, 2.0, 3.0], 0.01).unwrap();
    let cases: [(&dyn Prior, &dyn Channel, f64); 6] = [
        (&prior::Laplace::new(1.0).unwrap(), &channel::Logistic, 2.0),
        (&prior::Exponential::new(0.5).unwrap(), &channel::Poisson::new(3.0).unwrap(), 1.0),
        (&prior::Uniform::new(-1.0, 1.0).unwrap(), &quantiser, 1.5),
        (
            &prior::Mixture::discrete(&[-1.0, 0.0, 2.0], &[1.0, 2.0, 1.0]).unwrap(),
            &Relu::new(0.3).unwrap(),
            1.0,
        ),
        (
            &GaussBernoulli::new(0.3).unwrap(),
            &channel::Outliers::new(0.01, 0.1, 10.0).unwrap(),
            1.2,
        ),
        (&prior::Gaussian::STANDARD, &Absolute::new(0.05).unwrap(), 2.5),
    ];
    for (prior, channel, alpha) in cases {
        assert_matches_theory(
            Experiment::new(Model::new(prior, channel), 1000, alpha)
                .unwrap()
                .with_ensemble(Iid::Rademacher),
        );
    }
}

#[test]
fn a_mismatched_student_reaches_its_predicted_error() {
    let (sparse, probit) = (GaussBernoulli::new(0.3).unwrap(), Probit::new(0.05).unwrap());
    let (laplace, noise) =
        (prior::Laplace::new(0.4).unwrap(), channel::Gaussian::new(0.5).unwrap());
    for student in [DynModel::new(&laplace, &channel::Logistic), Model::new(&sparse, &noise)] {
        assert_matches_theory(
            Experiment::new(Model::new(&sparse, &probit), 1000, 2.0).unwrap().with_student(student),
        );
    }
}

#[test]
fn error_bars_and_predictions_are_calibrated() {
    let (prior, channel) =
        (GaussBernoulli::new(0.3).unwrap(), channel::Gaussian::new(0.05).unwrap());
    let model = Model::new(&prior, &channel);
    let instance = Instance::draw(model, &Iid::Gaussian, Shape::new(3000, 4000), 0).unwrap();
    let solution = solve(&Solver::new(), &instance, model);
    let uncertainty = Uncertainty::of(&solution, &*instance.matrix, &instance.observations, model)
        .unwrap()
        .unwrap();
    assert_close(uncertainty.expected_mse, instance.mse(&solution.estimate), 0.1);
    assert_close(uncertainty.predicted_mse.unwrap(), uncertainty.expected_mse, 0.1);
    let claims = uncertainty.inclusion_probabilities.iter().zip(&instance.signal);
    let (claimed, actual) = claims
        .filter(|claim| *claim.0 < 0.5)
        .fold((0.0, 0.0), |sums, (chance, &x)| (sums.0 + chance, sums.1 + f64::from(x != 0.0)));
    assert_close(actual, claimed, 0.15);

    let rows = Iid::Gaussian.draw_dense::<f32>(Shape::new(4000, 4000), 1).unwrap();
    let mut truth = vec![0.0; 4000];
    rows.apply(&instance.signal, &mut truth);
    let mut rng = onsager::random::stream(2, 0);
    let predictions = solution.predict(&rows, &channel).unwrap();
    let surprises = predictions
        .iter()
        .zip(truth)
        .map(|(guess, z)| (channel.sample(z, &mut rng) - guess.mean).powi(2) / guess.variance);
    assert_close(surprises.sum::<f64>() / 4000.0, 1.0, 0.1);
}

#[test]
fn warm_starts_and_observers() {
    let (prior, channel) =
        (GaussBernoulli::new(0.2).unwrap(), channel::Gaussian::new(0.01).unwrap());
    let model = Model::new(&prior, &channel);
    let instance = Instance::draw(model, &Iid::Gaussian, Shape::new(300, 500), 0).unwrap();
    let cold = solve(&Solver::new().with_tolerance(1e-9), &instance, model);
    let warm = solve(&Solver::new().with_start(&cold), &instance, model);
    assert!(warm.converged() && warm.iterations <= 2, "{}", warm.iterations);
    let guessed = solve(
        &Solver::new().with_start(Start::guess(instance.signal.clone(), 0.01)),
        &instance,
        model,
    );
    assert_close(instance.mse(&guessed.estimate), instance.mse(&cold.estimate), 1e-4);

    let mut seen = Vec::new();
    let problem = Problem::bayesian(&*instance.matrix, &instance.observations, model).unwrap();
    let observed = Solver::new().solve_observed(&problem, |progress| {
        seen.push(progress.iteration);
        if progress.iteration < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert_eq!((observed.unwrap().stop, seen), (Stop::Interrupted, vec![1, 2, 3]));
    assert_eq!(
        solve(&Solver::new().with_max_iterations(4), &instance, model).stop,
        Stop::IterationLimit
    );
}

#[test]
fn an_observer_sees_every_trial() {
    let model = Model::new(&Rademacher::FAIR, &Probit::SIGN);
    let (experiment, seen) = (Experiment::new(model, 50, 1.0).unwrap(), Mutex::new(Vec::new()));
    let outcome =
        experiment.with_trials(5).run_observed(|trial| seen.lock().unwrap().push(trial.clone()));
    let seen = seen.into_inner().unwrap();
    assert!(seen.len() == 5 && outcome.unwrap().trials.iter().all(|trial| seen.contains(trial)));
}

#[test]
fn a_seed_gives_the_same_instance_on_any_number_of_threads() {
    let (prior, channel) =
        (GaussBernoulli::new(0.2).unwrap(), channel::Gaussian::new(0.01).unwrap());
    let model = Model::new(&prior, &channel);
    for ensemble in [Iid::Gaussian, Iid::Rademacher] {
        let draw = |threads| {
            on_threads(threads, || {
                Instance::draw(model, &ensemble, Shape::new(701, 903), 5).unwrap()
            })
        };
        let (one, three) = (draw(1), draw(3));
        assert_eq!(
            (one.matrix.stored(), one.signal, one.observations),
            (three.matrix.stored(), three.signal, three.observations)
        );
    }
    let run = |threads| {
        on_threads(threads, || {
            Experiment::new(model, 900, 0.8)
                .unwrap()
                .run()
                .map(|outcome: Outcome| outcome.mse().mean)
                .unwrap()
        })
    };
    assert_eq!(run(3), run(3));
    assert_close(run(3), run(1), 1e-9);
}
