//! The theory's errors on a new row, against rows that were held out.

use onsager::channel::{self, Channel, Probit};
use onsager::ensemble::{Ensemble, Iid, RandomFeatures, Spectrum};
use onsager::loss::{Logistic, Square};
use onsager::operator::{Dense, Operator, Order, Shape, Side};
use onsager::penalty::ElasticNet;
use onsager::prior::{self, Prior};
use onsager::random::stream;
use onsager::solver::{Objective, Problem, Solver};
use onsager::theory::{Bayes, Penalised};
use onsager::{Model, Result};

use crate::assert_close;

const GAUSSIAN: prior::Gaussian = prior::Gaussian::STANDARD;
const SIGNALS: u64 = 24;

/// The first rows of a matrix, and the rest.
fn split(
    whole: &dyn Operator,
    rows: usize,
    gain: impl Fn(usize) -> f64,
) -> [Dense<'static, f64>; 2] {
    let shape = whole.shape();
    [0..rows, rows..shape.rows].map(|rows| {
        let mut entries = vec![0.0; rows.len() * shape.columns];
        whole.copy_lines(Side::Rows, &Vec::from_iter(rows.clone()), &mut entries);
        entries.iter_mut().enumerate().for_each(|(at, entry)| *entry *= gain(at % shape.columns));
        Dense::new(entries, Shape::new(rows.len(), shape.columns), Order::RowMajor).unwrap()
    })
}

/// The mean `error` of each observation and its prediction, over the held-out rows of many signals.
fn held_out(
    [seen, unseen]: &[Dense<'static, f64>; 2],
    channel: &dyn Channel,
    estimate: impl Fn(&[f64]) -> Result<Vec<f64>>,
    error: fn(f64, f64) -> f64,
) -> f64 {
    let project = |matrix: &Dense<'_, f64>, x: &[f64]| {
        let mut out = vec![0.0; matrix.shape().rows];
        matrix.apply(x, &mut out);
        out
    };
    let trial = |seed: u64| {
        let mut rng = stream(seed, 0);
        let signal: Vec<f64> =
            (0..seen.shape().columns).map(|_| GAUSSIAN.sample(&mut rng)).collect();
        let [y, new] = [seen, unseen].map(|rows| {
            Vec::from_iter(project(rows, &signal).iter().map(|&z| channel.sample(z, &mut rng)))
        });
        let predictions = project(unseen, &estimate(&y).unwrap());
        new.iter().zip(predictions).map(|(&y, z)| error(y, z)).sum::<f64>() / new.len() as f64
    };
    (0..SIGNALS).map(trial).sum::<f64>() / SIGNALS as f64
}

#[test]
fn squared_errors_are_those_of_rows_with_the_same_uneven_columns() {
    let whole = Iid::Gaussian.draw(Shape::new(1420, 700), 0).unwrap();
    let parts = split(&*whole, 420, |column| if column < 100 { 6_f64 } else { 0.15 }.sqrt());
    let (spectrum, noise) =
        (Spectrum::of(&parts[0]).unwrap(), channel::Gaussian::new(0.25).unwrap());
    let (teacher, measured) = (Model::new(GAUSSIAN, noise), |_| Ok(spectrum.clone()));
    for strength in [0.01, 0.25] {
        let ridge = ElasticNet::ridge(strength).unwrap();
        let fit = |y: &[f64]| {
            Ok(Solver::new().minimise(&Objective::new(&parts[0], y, &Square, &ridge)?)?.estimate)
        };
        let found = held_out(&parts, &noise, fit, |y, z| (y - z).powi(2));
        let predicted = Penalised::rotational(teacher, Square, ridge, measured)
            .unwrap()
            .at(0.6)
            .unwrap()
            .errors;
        // An isotropic row would have more than twice that error.
        assert!(predicted.mse + 0.25 > 2.0 * found);
        assert_close(predicted.test_mse, found, 0.06);
        if strength == 0.25 {
            let optimum = Bayes::rotational(teacher, measured).at(0.6).unwrap().optimum;
            assert_close(optimum.test_mse, predicted.test_mse, 1e-6);
        }
    }
}

#[test]
fn labels_are_wrong_as_often_as_on_new_random_features() {
    let (ensemble, teacher) = (RandomFeatures::Tanh, Model::new(GAUSSIAN, Probit::SIGN));
    let parts = split(&*ensemble.draw(Shape::new(1400, 400), 0).unwrap(), 400, |_| 1.0);
    let is_wrong = |y: f64, z: f64| f64::from(y * z <= 0.0);
    let ridge = ElasticNet::ridge(0.1).unwrap();
    let minimiser = |y: &[f64]| {
        Ok(Solver::new().minimise(&Objective::new(&parts[0], y, &Logistic, &ridge)?)?.estimate)
    };
    let posterior =
        |y: &[f64]| Ok(Solver::new().solve(&Problem::bayesian(&parts[0], y, teacher)?)?.estimate);
    let penalised =
        Penalised::for_ensemble(teacher, Logistic, ridge, ensemble).unwrap().at(1.0).unwrap();
    let optimal = Bayes::for_ensemble(teacher, ensemble).unwrap().at(1.0).unwrap();
    for (predicted, found) in [
        (penalised.errors, held_out(&parts, &Probit::SIGN, minimiser, is_wrong)),
        (optimal.algorithm, held_out(&parts, &Probit::SIGN, posterior, is_wrong)),
    ] {
        assert!(predicted.angle / std::f64::consts::PI > 1.3 * found);
        assert_close(predicted.classification_error.unwrap(), found, 0.06);
    }
}
