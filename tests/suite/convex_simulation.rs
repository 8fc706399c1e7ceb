//! Penalised estimates on random instances, against their theory.

use std::ops::ControlFlow;

use onsager::channel::{self, Probit};
use onsager::ensemble::{Ensemble, Iid, RandomFeatures, Rotational, Spectrum, Subsampled};
use onsager::experiment::{Average, Experiment, Instance, Minimiser};
use onsager::loss::{Exact, Hinge, Huber, Logistic, Loss, Square};
use onsager::operator::{Operator, Shape};
use onsager::penalty::{ElasticNet, Penalty};
use onsager::prior::{self, GaussBernoulli, Rademacher};
use onsager::solver::{Damping, Objective, Problem, Solver, Stop};
use onsager::theory::{Contraction, Curvature, Signs, donoho_tanner};
use onsager::{Derivatives, Error, Model, Points, Precisions, Result};

/// Five cases make 13 comparisons at three standard errors. Chance alone would fail one of them
/// for about one seed in twenty, and a longer list would fail more often.
fn assert_on_theory(
    teacher: Model<impl prior::Prior + Copy, impl channel::Channel + Copy>,
    student: Minimiser<'_>,
    ensemble: &dyn Ensemble,
    alpha: f64,
) -> Result<()> {
    let experiment =
        Experiment::new(teacher, 500, alpha)?.with_ensemble(ensemble).with_minimiser(student);
    let (predicted, outcome) = (experiment.predicted()?, experiment.with_trials(40).run()?);
    assert_eq!(outcome.converged(), 40);
    let compare = |name: &str, Average { mean, standard_error }, predicted: f64| {
        let error = standard_error.unwrap();
        assert!(
            (mean - predicted).abs() <= 3.0 * error,
            "{name}: {mean} +- {error}, not {predicted}"
        );
        assert!(error < 0.05 * predicted, "{name}: an error of {error} tests nothing");
    };
    match teacher.channel.gaussian_noise() {
        Some(_) => compare("mse", outcome.mse(), predicted.mse),
        None => compare("angle", outcome.angle(), predicted.angle),
    }
    compare("loss", outcome.training_loss().unwrap(), predicted.training_loss.unwrap());
    if let Some(sparsity) = predicted.sparsity.filter(|&share| share < 0.999) {
        compare("sparsity", outcome.sparsity().unwrap(), sparsity);
    }
    Ok(())
}

#[test]
fn the_lasso_follows_its_theory() -> Result<()> {
    let (prior, noise) = (GaussBernoulli::new(0.2)?, channel::Gaussian::new(0.05)?);
    let lasso = ElasticNet::lasso(1.0)?;
    let student = Minimiser::new(Square, lasso).with_strength(0.1);
    assert_on_theory(Model::new(&prior, &noise), student, &Rotational::geometric(10.0)?, 0.7)
}

#[test]
fn robust_regression_follows_its_theory() -> Result<()> {
    let (prior, noise) = (prior::Laplace::new(1.0)?, channel::Gaussian::new(0.1)?);
    let (loss, penalty) = (Huber::new(0.3)?, ElasticNet::new(0.1, 0.1)?);
    let student = Minimiser::new(loss, penalty);
    assert_on_theory(Model::new(&prior, &noise), student, &Rotational::ROW_ORTHOGONAL, 0.8)
}

#[test]
fn logistic_regression_follows_its_theory() -> Result<()> {
    let (teacher, ridge) =
        (Model::new(&prior::Gaussian::STANDARD, &Probit::SIGN), ElasticNet::ridge(0.1)?);
    assert_on_theory(teacher, Minimiser::new(Logistic, ridge), &Iid::Gaussian, 2.0)
}

#[test]
fn sparse_logistic_regression_follows_its_theory() -> Result<()> {
    let (prior, lasso) = (GaussBernoulli::new(0.2)?, ElasticNet::lasso(1.0)?);
    let (teacher, student) =
        (Model::new(&prior, &channel::Logistic), Minimiser::new(Logistic, lasso));
    assert_on_theory(teacher, student, &Rotational::uniform(2.0, 4.0)?, 1.0)
}

#[test]
fn the_support_vector_machine_follows_its_theory() -> Result<()> {
    let (labels, ridge) = (Probit::new(0.1)?, ElasticNet::ridge(0.5)?);
    let teacher = Model::new(&Rademacher::FAIR, &labels);
    assert_on_theory(teacher, Minimiser::new(Hinge, ridge), &Iid::Rademacher, 1.5)
}

/// The absolute error from `y + 0.2`. Where that kink is near zero, `z - y` rounds more than `z`.
struct Shifted;

impl Loss for Shifted {
    fn value(&self, y: f64, z: f64) -> f64 {
        (z - y - 0.2).abs()
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        Derivatives { slope: (z - y - 0.2).signum(), curvature: 0.0 }
    }

    fn kinks(&self, y: f64) -> Points {
        Points::from([y + 0.2])
    }
}

#[test]
fn a_kink_is_found_although_the_observation_rounds_it() -> Result<()> {
    assert!(
        (1..50).all(|at| Shifted.proximal(1e-4 * f64::from(at) - 0.2, 0.1, 1.0).sensitivity == 0.0)
    );
    let (noise, ridge) = (channel::Gaussian::new(0.2)?, ElasticNet::ridge(0.5)?);
    let experiment = Experiment::new(Model::new(&prior::Gaussian::STANDARD, &noise), 100, 2.0)?;
    experiment.with_minimiser(Minimiser::new(&Shifted, ridge)).predicted().map(drop)
}

#[test]
fn four_ensembles_share_the_donoho_tanner_line() -> Result<()> {
    let (prior, lasso) = (GaussBernoulli::new(0.2)?, ElasticNet::lasso(1.0)?);
    let teacher = Model::new(&prior, &channel::Gaussian::NOISELESS);
    let line = donoho_tanner(0.2, Signs::Unknown)?;
    let ensembles: [&dyn Ensemble; 4] =
        [&Iid::Gaussian, &Subsampled::Dct, &Subsampled::Hadamard, &RandomFeatures::Relu];
    for (index, ensemble) in ensembles.into_iter().enumerate() {
        // At this size an instance's own threshold has a standard deviation of about 0.035.
        for (shift, allowed) in [(-0.09, 0..=1), (0.09, 4..=5)] {
            let experiment = Experiment::new(teacher, 512, line + shift)?.with_ensemble(ensemble);
            let outcome =
                experiment.with_minimiser(Minimiser::new(Exact, lasso)).with_trials(5).run()?;
            let recovered = outcome.trials.iter().filter(|trial| trial.mse < 1e-8).count();
            assert_eq!(outcome.converged(), 5, "ensemble {index}, at {shift}");
            assert!(allowed.contains(&recovered), "ensemble {index}, at {shift}: {recovered}");
        }
    }
    Ok(())
}

#[test]
fn weights_and_groups_are_simulated_but_have_no_theory() -> Result<()> {
    let (noise, lasso) = (channel::Gaussian::new(0.1)?, ElasticNet::lasso(0.01)?);
    let experiment = Experiment::new(Model::new(&prior::Gaussian::STANDARD, &noise), 4, 10.0)?;
    let student = Minimiser::new(Square, lasso);
    let weighted = student.clone().with_penalty_weights(vec![0.0, 1e6, 1e6, 1e6]);
    let grouped =
        student.with_penalty_weights(vec![0.0, 0.0, 1e6, 1e6]).with_groups(vec![0, 0, 1, 1]);
    for (student, sparsity) in [(weighted, 0.25), (grouped, 0.5)] {
        let experiment = experiment.clone().with_minimiser(student);
        assert_eq!(experiment.run()?.trials[0].sparsity, Some(sparsity));
        assert!(matches!(experiment.predicted(), Err(Error::NoTheory { .. })));
    }
    Ok(())
}

#[test]
fn a_trial_with_no_minimiser_measures_nothing() -> Result<()> {
    let noise = channel::Gaussian::new(0.1)?;
    let separable =
        (&Probit::SIGN as &dyn channel::Channel, Minimiser::new(Logistic, ElasticNet::NONE));
    let infeasible = (&noise as &dyn channel::Channel, Minimiser::new(Exact, ElasticNet::NONE));
    for ((channel, student), stop) in
        [(separable, Stop::NoMinimiser), (infeasible, Stop::Contradiction)]
    {
        let experiment = Experiment::new(Model::new(&prior::Gaussian::STANDARD, channel), 30, 2.0)?;
        let outcome = experiment.with_minimiser(student).with_trace().run()?;
        assert_eq!(outcome.trials[0].stop, stop);
        assert!(outcome.mse().mean.is_nan() && outcome.angle().mean.is_nan());
        assert_eq!((outcome.training_loss(), outcome.typical_trace()), (None, Vec::new()));
    }
    Ok(())
}

/// The distance from the default solver's minimiser after each iteration, relative to its norm.
fn distances(
    objective: &Objective<'_, impl Operator, impl Loss, impl Penalty>,
    solver: Solver,
) -> Result<Vec<f64>> {
    let goal = Solver::new().with_tolerance(1e-14).minimise(objective)?.estimate;
    let power: f64 = goal.iter().map(|x| x * x).sum();
    let mut distances = Vec::new();
    solver.with_tolerance(0.0).solve_observed(
        &Problem::convex(objective.as_dyn()),
        |progress| {
            let square: f64 =
                progress.estimate.iter().zip(&goal).map(|(x, y)| (x - y).powi(2)).sum();
            distances.push((square / power).sqrt());
            ControlFlow::Continue(())
        },
    )?;
    Ok(distances)
}

#[test]
fn oracle_vamp_contracts_to_the_minimiser_as_fast_as_its_bound() -> Result<()> {
    let (prior, noise) = (GaussBernoulli::new(0.3)?, channel::Gaussian::new(0.01)?);
    let (penalty, kinked) = (ElasticNet::new(0.1, 2.0)?, Curvature::new(2.0, f64::INFINITY)?);
    let one_layer =
        (&noise as &dyn channel::Channel, Minimiser::new(Square, penalty), Curvature::SQUARE, 0.1);
    let two_layers = (
        &Probit::SIGN as &dyn channel::Channel,
        Minimiser::new(Logistic, penalty),
        Curvature::new(0.0, 0.25)?,
        0.5,
    );
    for (channel, student, curvature, alpha) in [one_layer, two_layers] {
        let (teacher, shape) =
            (Model::new(&prior, channel), Shape::new((500.0 * alpha) as usize, 500));
        let precisions = student.theory(teacher, Spectrum::marchenko_pastur)?.at(alpha)?.precisions;
        let instance = Instance::draw(teacher, &Iid::Gaussian, shape, 0)?;
        let objective = student.objective(&*instance.matrix, &instance.observations)?;
        let spectrum = Spectrum::of(&*instance.matrix)?;
        let bound = Contraction::new(precisions, &spectrum, kinked, curvature)?.rate;

        let oracle = Solver::new().with_oracle(precisions).with_max_iterations(100);
        let distances = distances(&objective, oracle.clone())?;
        let steps = distances.iter().position(|&distance| distance < 1e-6).expect("it gets there");
        let rate = (distances[steps] / distances[0]).powf(1.0 / steps as f64);
        assert!(rate <= bound && bound < 1.0, "the rate is {rate}, and its bound {bound}");
        assert!(oracle.minimise(&objective)?.converged());
    }
    Ok(())
}

#[test]
fn douglas_rachford_converges_where_undamped_oracle_vamp_cycles() -> Result<()> {
    let (prior, noise) = (GaussBernoulli::new(0.2)?, channel::Gaussian::new(0.01)?);
    let (ensemble, lasso) = (Rotational::geometric(1e3)?, ElasticNet::lasso(0.05)?);
    let instance = Instance::draw(Model::new(&prior, &noise), &ensemble, Shape::new(100, 200), 0)?;
    let objective = Objective::new(&*instance.matrix, &instance.observations, &Square, &lasso)?;
    let equal = Precisions { to_input: 0.1, from_input: 0.1, to_output: 1.0, from_output: 1.0 };
    let oracle = |factor| Solver::new().with_damping(Damping::Fixed(factor)).with_oracle(equal);
    assert!(oracle(0.5).minimise(&objective)?.converged());
    assert!(distances(&objective, oracle(0.5))?.last() < Some(&1e-6));
    // Undamped, the messages swing for ever, so the gap stays open even if the estimate settles.
    let undamped = oracle(1.0).minimise(&objective)?;
    assert!(
        undamped.stop == Stop::IterationLimit && undamped.gap > Some(1e-3),
        "{:?}",
        undamped.gap
    );
    Ok(())
}
