//! The samplers, against posteriors that are summed by brute force.

use onsager::Model;
use onsager::channel::{Channel, Logistic, Probit};
use onsager::fit::{Estimator, Fit};
use onsager::prior::{GaussBernoulli, Rademacher};
use onsager::rand::RngExt;
use onsager::rand::seq::IndexedRandom;
use onsager::rand_distr::StandardNormal;
use onsager::random::stream;
use onsager::solver::Method;

use crate::on_threads;
use crate::tables::{Data, assert_near, dot, noise, sparse};

/// The logarithm of each part's weight, with its means and its variances.
#[derive(Default)]
struct Mixture(Vec<(f64, Vec<f64>, Vec<f64>)>);

impl Mixture {
    /// A fit is within this share of a deviation, in its estimates and in their errors.
    #[track_caller]
    fn assert_matches(&self, data: &Data, fit: &Fit, share: f64) {
        let most = self.0.iter().map(|part| part.0).fold(f64::MIN, f64::max);
        let weights: Vec<f64> = self.0.iter().map(|part| (part.0 - most).exp()).collect();
        for (at, &error) in data.uncertainty(fit).standard_errors.iter().enumerate() {
            let average = |term: &dyn Fn(f64, f64) -> f64| {
                let terms: Vec<f64> = self.0.iter().map(|own| term(own.1[at], own.2[at])).collect();
                dot(&weights, &terms) / weights.iter().sum::<f64>()
            };
            let mean = average(&|mean, _| mean);
            let deviation = average(&|own, variance| (own - mean).powi(2) + variance).sqrt();
            assert_near(
                &[fit.coefficients[at], error],
                &[mean, deviation],
                share * deviation + 1e-6,
            );
        }
    }
}

/// Midpoints in the logarithm, with masses in proportion to the `density` that add up to 1.
fn grid(least: f64, most: f64, density: impl Fn(f64) -> f64) -> Vec<(f64, f64)> {
    let point = |at: i32| least * (most / least).powf((f64::from(at) + 0.5) / 30.0);
    let total: f64 = (0..30).map(point).map(&density).sum();
    (0..30).map(point).map(|own| (own, density(own) / total)).collect()
}

fn shares(columns: usize) -> Vec<(f64, f64)> {
    grid(0.1 / columns as f64, 0.5, |share| share.sqrt().recip())
}

/// The prior probability of one set of `large` effects among so many `columns`.
fn support_mass(large: u32, columns: usize) -> f64 {
    let mass = |&(share, mass): &(f64, f64)| {
        mass * share.powi(large as i32) * (1.0 - share).powi(columns as i32 - large as i32)
    };
    shares(columns).iter().map(mass).sum()
}

/// Zero, with even odds, or one of the `others`.
fn or_zero(others: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    others.into_iter().chain([(0.0, 1.0)]).collect()
}

fn standardised(mut data: Data) -> Data {
    let count = data.rows.len() as f64;
    for at in 0..data.signal.len() {
        let mean = data.rows.iter().map(|row| row[at]).sum::<f64>() / count;
        let square = data.rows.iter().map(|row| (row[at] - mean).powi(2)).sum::<f64>() / count;
        data.rows.iter_mut().for_each(|row| row[at] = (row[at] - mean) / square.sqrt());
    }
    data
}

#[test]
fn numbers_get_the_posterior_of_the_default_model() {
    for (rows, seed) in [(30, 0), (30, 1), (14, 2)] {
        let model = Model::new(sparse(0.4, 5.0), noise(0.5));
        let mut data = standardised(Data::draw((rows, 5), 0.8, model, seed));
        let (count, total) = (rows as f64, data.y.iter().sum::<f64>());
        data.y.iter_mut().for_each(|y| *y -= total / count);
        let blank = Data { y: vec![0.0; rows], ..data.clone() };
        let masses: Vec<f64> = (0..32_u32).map(|own| support_mass(own.count_ones(), 5)).collect();
        let mut truth = Mixture::default();
        for (background, first) in or_zero(grid(0.002, 1e5, |own| (1.0 + 5.0 * own).powf(-0.5))) {
            for (slab, second) in grid(4.0 / count, 1e5, |own| (1.0 + own).powf(-0.5)) {
                for (support, third) in masses.iter().enumerate() {
                    let variance = |at: u32| background + (support >> at & 1) as f64 * slab;
                    let variances: Vec<f64> = (0..5).map(variance).collect();
                    let (ln_evidence, means, covariance) = data.posterior(&variances, 1.0);
                    // The noise's variance and the intercept integrate out.
                    let ln_volume = blank.posterior(&variances, 1.0).0;
                    let squares = 2.0 * (ln_volume - ln_evidence);
                    let spread = |at: usize| covariance[at][at] * squares / (count - 3.0);
                    let ln_weight = (first * second * third).ln() + ln_volume
                        - 0.5 * (count - 1.0) * squares.ln();
                    truth.0.push((ln_weight, means, (0..5).map(spread).collect()));
                }
            }
        }
        truth.assert_matches(&data, &data.fit(&Estimator::new().with_sweeps(5000)), 0.06);
    }
}

#[test]
fn labels_get_the_posterior_of_the_default_model() {
    for seed in 0..2 {
        let data = Data::draw((40, 3), 0.7, Model::new(sparse(0.7, 4.0), Logistic), seed);
        let (data, mut rng) = (standardised(data), stream(seed, 0));
        let unit = -Logistic.score(1.0, 0.0, 1.0).curvature.recip();
        let precision = 0.25 * (1.0 - (data.y.iter().sum::<f64>() / 40.0).powi(2));
        let backgrounds = or_zero(grid(0.01 / precision / 3.0, 100.0 * unit / 3.0, |_| 1.0));
        let slabs = grid(0.1 / precision, 300.0, |own| (1.0 + own / (0.3 * unit)).powf(-1.5));
        let (laws, mut truth) = ([&backgrounds, &slabs, &shares(3)], Mixture::default());
        // Draws from the prior, weighted by their likelihood. The intercept's prior is all but flat.
        for _ in 0..400_000 {
            let [background, slab, share] =
                laws.map(|law| law.choose_weighted(&mut rng, |own| own.1).unwrap().0);
            let effect = |_| {
                let variance = background + f64::from(rng.random_bool(share)) * slab;
                variance.sqrt() * rng.sample::<f64, _>(StandardNormal)
            };
            let effects: Vec<f64> = (0..3).map(effect).collect();
            let intercept = rng.random_range(-3.0..3.0);
            let odds =
                |(row, y): (&Vec<f64>, &f64)| 1.0 + (-y * (intercept + dot(row, &effects))).exp();
            let against: f64 = data.rows.iter().zip(&data.y).map(odds).product();
            truth.0.push((-against.ln(), effects, vec![0.0; 3]));
        }
        truth.assert_matches(&data, &data.fit(&Estimator::new().with_sweeps(10_000)), 0.1);
    }
}

#[test]
fn ten_times_the_sweeps_change_no_answer() {
    let (prior, channel) = (sparse(0.1, 40.0), noise(1.0));
    let cases: [(_, &dyn Channel); 5] = [
        ((100, 150), &channel),
        ((100, 60), &Logistic),
        ((400, 200), &Logistic),
        ((80, 20), &Probit::SIGN),
        ((2000, 40), &Probit::SIGN),
    ];
    for (shape, channel) in cases {
        let data = Data::draw(shape, 0.7, Model::new(&prior, channel), 0);
        let short = data.fit(&Estimator::new());
        let long = data.fit(&Estimator::new().with_seed(1).with_sweeps(10 * short.iterations));
        let [first, second] = [&short, &long].map(|fit| data.uncertainty(fit));
        let gap = |at: usize| (short.coefficients[at] - long.coefficients[at]).powi(2);
        let gaps: f64 = (0..shape.1).map(gap).sum();
        let share = (gaps / dot(&second.standard_errors, &second.standard_errors)).sqrt();
        assert!(share < 0.5, "{shape:?}: {share}");
        assert_near(&first.inclusion_probabilities, &second.inclusion_probabilities, 0.25);
    }
}

#[test]
fn chains_pass_between_many_large_effects_and_a_strong_background() {
    for seed in 0..30 {
        let mut data = Data::draw((400, 30), 0.0, Model::new(sparse(1.0, 1.0), noise(1.0)), seed);
        data.signal = (0..30).map(|at| f64::from(at >= 10) * (0.2 * f64::from(at) - 0.4)).collect();
        data.observe(seed, |_, z, rng| noise(1.0).sample(z, rng));
        assert!(data.fit(&Estimator::new()).iterations < 10_000);
    }
}

#[test]
fn a_seed_repeats_its_answer_however_the_threads_take_turns() {
    let channels: [&dyn Channel; 2] = [&noise(1.0), &Logistic];
    for (channel, shape) in
        channels.into_iter().flat_map(|own| [(own, (60, 90)), (own, (420, 400))])
    {
        let data = Data::draw(shape, 0.7, Model::new(sparse(0.1, 20.0), channel), 0);
        let [one, again] = [(); 2].map(|()| on_threads(3, || data.fit(&Estimator::new())));
        assert_eq!(one.coefficients, again.coefficients);
        assert_ne!(one.coefficients, data.fit(&Estimator::new().with_seed(1)).coefficients);
    }
}

#[test]
fn a_small_binary_system_is_enumerated() {
    for seed in 0..20 {
        let (prior, channel) = (Rademacher::FAIR, noise(0.1));
        let data = Data::draw((8, 8), 0.0, Model::new(prior, channel), seed);
        let mut truth = Mixture::default();
        for state in 0..256 {
            let signs: Vec<f64> = (0..8).map(|at| f64::from(2 * (state >> at & 1) - 1)).collect();
            let miss = |(row, y): (&Vec<f64>, &f64)| (y - dot(row, &signs)).powi(2);
            let squares: f64 = data.rows.iter().zip(&data.y).map(miss).sum();
            truth.0.push((-5.0 * squares, signs, vec![0.0; 8]));
        }
        let fit = data.fit(&Estimator::new().with_prior(prior).with_channel(channel));
        assert_eq!(fit.method, Method::Enumeration);
        truth.assert_matches(&data, &fit, 1e-3);
    }
}

#[test]
fn a_small_sparse_system_is_sampled() {
    for seed in 0..3 {
        let (prior, channel) = (GaussBernoulli::new(0.25).unwrap(), noise(0.01));
        let data = Data::draw((6, 8), 0.5, Model::new(prior, channel), seed);
        let mut truth = Mixture::default();
        for support in 0..256_u32 {
            let variances: Vec<f64> = (0..8).map(|at| f64::from(support >> at & 1)).collect();
            let (ln_evidence, means, covariance) = data.posterior(&variances, 0.01);
            let ln_mass = -f64::from(support.count_ones()) * 3_f64.ln();
            truth.0.push((
                ln_evidence + ln_mass,
                means,
                (0..8).map(|at| covariance[at][at]).collect(),
            ));
        }
        let estimator = Estimator::new().with_prior(prior).with_channel(channel);
        let fit = data.fit(&estimator.with_sweeps(8000));
        assert_eq!(fit.method, Method::Sampling);
        truth.assert_matches(&data, &fit, 0.2);
    }
}
