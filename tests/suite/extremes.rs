//! Models at the edge of floating point, and integrals that cancel.

use onsager::channel::{Absolute, Channel, Poisson, Relu};
use onsager::fit::Estimator;
use onsager::operator::{Dense, Order, Shape};
use onsager::penalty::ElasticNet;
use onsager::theory::{Asymptotics, Bayes, Mismatched, Penalised};
use onsager::{Model, Result, loss, prior};

use crate::assert_close;

fn counts(variance: f64, rate: f64, alpha: f64) -> Result<Asymptotics> {
    let (prior, channel) = (prior::Gaussian::new(0.0, variance)?, Poisson::new(rate)?);
    Bayes::new(Model::new(&prior, &channel))?.at(alpha)
}

/// A large count measures `z` with a variance of one over its mean.
#[test]
fn the_information_in_large_counts_grows_as_the_logarithm_of_their_rate() {
    let [fewer, more] = [1e6, 1e14].map(|rate| counts(0.1, rate, 0.5).unwrap().mutual_information);
    assert_close(more - fewer, 0.25 * 1e8_f64.ln(), 1e-5);
}

#[test]
fn counts_may_span_many_decades_until_they_overflow() {
    let errors =
        [20.0, 50.0, 100.0].map(|variance| counts(variance, 1.0, 2.0).unwrap().optimum.mse);
    assert!(errors.is_sorted() && errors[2] < 1.0, "{errors:?}");
    let refusal = counts(1e6, 1.0, 2.0).unwrap_err().to_string();
    assert!(refusal.starts_with("the mean square of z is 1000000.0"), "{refusal}");
    let rng = &mut onsager::random::stream(0, 0);
    assert!((0..20).all(|_| Poisson::new(1.0).unwrap().sample(1e3, rng) == f64::INFINITY));
}

#[test]
fn a_belief_narrower_than_rounding_has_a_prediction() {
    for (channel, mean) in [(&Relu::NOISELESS as &dyn Channel, 3.0), (&Absolute::NOISELESS, -3.0)] {
        let found = channel.predict(mean, 1e-40).unwrap();
        assert_eq!((found.mean, found.variance), (3.0, 1e-40));
        assert!(channel.outputs(mean, 1e-40).labels().is_none());
    }
}

#[test]
fn an_even_channel_teaches_a_linear_student_nothing() {
    let (ridge, signal) = (ElasticNet::ridge(1.0).unwrap(), prior::Gaussian::STANDARD);
    for noise in [1e-4, 1e-2, 0.3, 7.0] {
        let channel = Absolute::new(noise).unwrap();
        let theory = Penalised::new(Model::new(&signal, &channel), loss::Square, ridge).unwrap();
        let point = theory.at(2.0).unwrap();
        // Ridge regression on pure noise of variance 1 + noise, from the Marchenko-Pastur law.
        assert_close(point.errors.mse, 1.0 + (1.0 + noise) * (0.5_f64.sqrt() - 0.5), 1e-7);
    }
}

#[test]
fn a_mismatched_student_under_an_even_channel_has_a_theory() {
    let teacher = prior::Sparse::new(0.0517, prior::Rademacher::new(0.5).unwrap()).unwrap();
    let student = prior::Uniform::new(-0.22169193151759042, 0.6650757945527712).unwrap();
    let channel = Absolute::new(0.0102).unwrap();
    let (teacher, student) = (Model::new(&teacher, &channel), Model::new(&student, &channel));
    assert!(Mismatched::new(teacher, student).unwrap().at(0.552).unwrap().errors.mse > 0.0517);
}

#[test]
fn a_constant_column_is_not_known_exactly() {
    let entries: Vec<f64> = (0..40).flat_map(|row| [f64::from(row % 7), 5.0]).collect();
    let observations: Vec<f64> = (0..40).map(|row| f64::from(row % 7 + row % 3)).collect();
    let matrix = Dense::new(entries, Shape::new(40, 2), Order::RowMajor).unwrap();
    let fit = Estimator::new().fit(&matrix, &observations).unwrap();
    let found = fit.assess(&matrix, &observations).unwrap().uncertainty.unwrap();
    assert!(found.standard_errors[0] < 1.0 && found.expected_mse < 1.0);
    assert_eq!([found.standard_errors[1], found.debiased.variance[1]], [f64::INFINITY; 2]);
}
