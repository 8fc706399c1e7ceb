//! Figures 1 and 2 of Barbier, Krzakala, Macris, Miolane and Zdeborova (PNAS, 2019).
//!
//! Run it with `cargo run --release --example barbier [FOLDER]`.

pub mod figures;

use std::time::Instant;

use figures::{Fallible, grid, log_grid, mean_at, save_panels};
use onsager::channel::{Absolute, Channel, Door, Gaussian, Probit, Relu};
use onsager::ensemble::{Iid, Spectrum};
use onsager::experiment::{Instance, Minimiser};
use onsager::loss::Logistic;
use onsager::operator::{Operator, Shape};
use onsager::penalty::ElasticNet;
use onsager::plot::Chart;
use onsager::prior::{GaussBernoulli, Rademacher};
use onsager::random::{derive_seed, stream};
use onsager::solver::{Problem, Solver};
use onsager::theory::{Bayes, PenalisedPoint, Thresholds};
use onsager::{DynModel, Model, Result};
use rayon::prelude::*;

const UNKNOWNS: usize = 2000;
const TRIALS: u64 = 4;

fn main() -> Fallible {
    let clock = Instant::now();
    let diagrams = phase_diagrams()?;
    println!("computed the phase diagrams in {:.2?}", clock.elapsed());
    save_panels("barbier-1.svg", &diagrams)?;

    let (sparse, door) = (GaussBernoulli::new(0.2)?, Door::new(0.67449, 0.0)?);
    let (ridge, lasso) = (ElasticNet::ridge(1.0)?, ElasticNet::lasso(1.0)?);
    let curves = [
        learning_curve(
            "Binary perceptron",
            Model::new(&Rademacher::FAIR, &Probit::SIGN),
            Some(("l2", &ridge)),
        )?,
        learning_curve(
            "Sparse perceptron, rho = 0.2",
            Model::new(&sparse, &Probit::SIGN),
            Some(("l1", &lasso)),
        )?,
        learning_curve("Door, k = 0.67449", Model::new(&Rademacher::FAIR, &door), None)?,
    ];
    save_panels("barbier-2.svg", &curves)
}

/// The thresholds along a line of 100 models.
fn scan(
    from: f64,
    to: f64,
    thresholds: impl Fn(f64) -> Result<Thresholds> + Sync,
) -> Result<Vec<(f64, Thresholds)>> {
    grid(from, to, 100)
        .into_par_iter()
        .map(|parameter| Ok((parameter, thresholds(parameter)?)))
        .collect()
}

fn line(
    scan: &[(f64, Thresholds)],
    threshold: impl Fn(&Thresholds) -> Option<f64>,
) -> Vec<(f64, f64)> {
    scan.iter()
        .map(|(parameter, thresholds)| (*parameter, threshold(thresholds).unwrap_or(f64::NAN)))
        .collect()
}

fn diagram(title: &str, parameter: &str, scan: &[(f64, Thresholds)]) -> Chart {
    let chart = Chart::new(title, parameter, "alpha")
        .line("information-theoretic", line(scan, |found| found.information))
        .line("GAMP", line(scan, |found| found.algorithmic));
    if scan[0].1.critical.is_some() {
        chart.dashed("learning begins", line(scan, |found| found.critical))
    } else {
        chart
    }
}

fn phase_diagrams() -> Result<[Chart; 3]> {
    let sparse = |channel: &dyn Channel| {
        scan(0.01, 1.0, |density| {
            Bayes::new(Model::new(&GaussBernoulli::new(density)?, channel))?.thresholds()
        })
    };
    let linear = sparse(&Gaussian::NOISELESS)?;
    let door = scan(0.3, 2.0, |k| {
        Bayes::new(Model::new(&Rademacher::FAIR, &Door::new(k, 0.0)?))?.thresholds()
    })?;
    Ok([
        diagram("Absolute value", "rho", &sparse(&Absolute::NOISELESS)?)
            .dashed("GAMP, with the signs", line(&linear, |found| found.algorithmic)),
        diagram("ReLU", "rho", &sparse(&Relu::NOISELESS)?).dashed(
            "GAMP, on positive outputs only",
            line(&linear, |found| Some(2.0 * found.algorithmic?)),
        ),
        diagram("Door, with binary weights", "k", &door).with_y_range(0.0, 4.0),
    ])
}

/// GAMP's error on new rows and, given a named penalty, that of logistic regression.
fn learning_curve(
    title: &str,
    model: DynModel<'_>,
    penalty: Option<(&str, &ElasticNet)>,
) -> Result<Chart> {
    let theory = Bayes::new(model)?;
    let at = |alpha| Ok((alpha, theory.at(alpha)?));
    let predicted = grid(0.01, 2.0, 400).into_par_iter().map(at).collect::<Result<Vec<_>>>()?;
    let (mut passing, mut regression, mut limit) = (Vec::new(), Vec::new(), Vec::new());
    for alpha in grid(0.2, 2.0, 10) {
        let tuned = penalty.map(|(_, penalty)| tune(model, penalty, alpha)).transpose()?;
        let student = tuned.as_ref().map(|(student, _)| student);
        let seeds = (0..TRIALS).map(|trial| derive_seed(alpha.to_bits(), trial));
        let trials = seeds.map(|seed| test_errors(model, student, alpha, seed));
        let (bayesian, penalised): (Vec<_>, Vec<_>) = trials.collect::<Result<_>>()?;
        let point = |errors: Vec<f64>| mean_at(alpha, &errors);
        passing.push(point(bayesian));
        regression.extend(penalised.into_iter().collect::<Option<_>>().map(point));
        limit.extend(tuned.map(|(_, error)| (alpha, error)));
    }
    let chart =
        Chart::new(format!("{title}, N = {UNKNOWNS}"), "alpha", "squared error on a new row")
            .dashed(
                "best possible",
                predicted.iter().map(|(alpha, at)| (*alpha, at.optimum.test_mse)),
            )
            .line(
                "state evolution",
                predicted.iter().map(|(alpha, at)| (*alpha, at.algorithm.test_mse)),
            )
            .same_colour()
            .points_with_errors("GAMP", passing);
    let Some((name, _)) = penalty else { return Ok(chart) };
    Ok(chart
        .line(format!("{name} logistic, theory"), limit)
        .same_colour()
        .points_with_errors(format!("{name} logistic"), regression))
}

/// The mean label that logistic regression expects at a projection.
fn mean_label(projection: f64) -> f64 {
    (0.5 * projection).tanh()
}

/// Logistic regression at the strength whose error on a new row is least by theory, and that error.
fn tune<'a>(
    model: DynModel<'a>,
    penalty: &'a ElasticNet,
    alpha: f64,
) -> Result<(Minimiser<'a>, f64)> {
    let candidate = |strength| {
        let student = Minimiser::new(Logistic, penalty).with_strength(strength);
        let point = student.theory(model, Spectrum::marchenko_pastur)?.at(alpha)?;
        Ok((student, logistic_error(model, &point)?))
    };
    let candidates = log_grid(0.01, 0.5, 12).into_par_iter().map(candidate);
    let best =
        candidates.try_reduce_with(|one, other| Ok(if other.1 < one.1 { other } else { one }));
    best.expect("the grid is not empty")
}

/// The squared error of the [`mean_label`], averaged over a new row's Gaussian projection.
fn logistic_error(model: DynModel<'_>, point: &PenalisedPoint) -> Result<f64> {
    let (across, along) = point.errors.angle.sin_cos();
    let power = model.prior.moments().power();
    let (mut total, mut mass) = (0.0, 0.0);
    for normal in grid(-6.0, 6.0, 201) {
        let truth =
            model.channel.predict(along * power.sqrt() * normal, across * across * power)?;
        let guess = mean_label(point.square_norm.sqrt() * normal);
        let weight = (-0.5 * normal * normal).exp();
        total += weight * (truth.variance + (truth.mean - guess).powi(2));
        mass += weight;
    }
    Ok(total / mass)
}

/// The squared errors of GAMP's predictions for fresh rows, and of logistic regression's.
fn test_errors(
    model: DynModel<'_>,
    regression: Option<&Minimiser<'_>>,
    alpha: f64,
    seed: u64,
) -> Result<(f64, Option<f64>)> {
    let shape = Shape::new((alpha * UNKNOWNS as f64).round() as usize, UNKNOWNS);
    let Instance { matrix, signal, observations, .. } =
        Instance::draw(model, &Iid::Gaussian, shape, seed)?;
    let rows = Iid::Gaussian.draw_dense::<f32>(Shape::new(2000, UNKNOWNS), derive_seed(seed, 2))?;
    let (mut labels, mut rng) = (vec![0.0; 2000], stream(seed, 3));
    rows.apply(&signal, &mut labels);
    labels.iter_mut().for_each(|z| *z = model.channel.sample(*z, &mut rng));
    let error = |guesses: Vec<f64>| {
        guesses.iter().zip(&labels).map(|(guess, y)| (guess - y).powi(2)).sum::<f64>()
            / labels.len() as f64
    };

    let solution = Solver::new().with_max_iterations(300).solve(&Problem::bayesian(
        &*matrix,
        &observations,
        model,
    )?)?;
    let bayesian =
        error(solution.predict(&rows, model.channel)?.iter().map(|guess| guess.mean).collect());
    let Some(student) = regression else { return Ok((bayesian, None)) };
    let solution = Solver::new()
        .with_tolerance(1e-4)
        .minimise(&student.objective(&*matrix, &observations)?)?;
    Ok((bayesian, Some(error(solution.project(&rows)?.mean.into_iter().map(mean_label).collect()))))
}
