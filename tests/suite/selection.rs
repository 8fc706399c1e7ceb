//! What the default fit says of which columns matter, over many simulated tables.

use onsager::Model;
use onsager::channel::{Channel, Logistic};
use onsager::fit::{Assessment, Estimator};
use onsager::solver::Method;

use crate::assert_close;
use crate::tables::{Data, assert_near, noise, sparse, using};

/// How often a statement was made, and how often it was true.
#[derive(Debug, Default)]
struct Record {
    made: usize,
    held: usize,
}

impl Record {
    fn add(&mut self, holds: bool) {
        (self.made, self.held) = (self.made + 1, self.held + usize::from(holds));
    }

    fn holds(&self, share: f64) -> bool {
        self.made >= 20 && self.held as f64 >= share * self.made as f64
    }
}

fn assert_calibrated(estimator: &Estimator<'_>, tables: u64, draw: impl Fn(u64) -> Data) {
    let [mut calls, mut sets, mut credible, mut confident] = [(); 4].map(|()| Record::default());
    for data in (0..tables).map(draw) {
        let fit = data.fit(estimator);
        let found = data.uncertainty(&fit);
        for (at, [lower, upper]) in found.confidence_intervals().into_iter().enumerate() {
            let (truth, estimate) = (data.signal[at], fit.coefficients[at]);
            if found.inclusion_probabilities[at] > 0.9 {
                calls.add(truth * estimate > 0.0);
            }
            if truth != 0.0 {
                confident.add((lower..upper).contains(&truth));
            }
            let [lower, upper] = found.credible_intervals[at];
            credible.add((lower..=upper).contains(&truth));
        }
        for set in found.credible_sets.unwrap() {
            sets.add(set.iter().any(|&at| data.signal[at] != 0.0));
        }
    }
    assert!(
        calls.holds(0.9) && sets.holds(0.9) && credible.holds(0.91) && confident.holds(0.91),
        "{calls:?}, {sets:?}, {credible:?}, {confident:?}"
    );
}

#[test]
fn calls_sets_and_intervals_are_calibrated_on_numbers() {
    for (shape, correlation, density) in [
        ((200, 50), 0.0, 1.0),
        ((200, 50), 0.8, 1.0),
        ((120, 200), 0.0, 0.05),
        ((120, 200), 0.9, 0.05),
    ] {
        let model = Model::new(sparse(density, 2.0 / density), noise(1.0));
        assert_calibrated(&Estimator::new(), 36, |seed| {
            Data::draw(shape, correlation, model, seed)
        });
    }
}

#[test]
fn calls_sets_and_intervals_are_calibrated_on_labels() {
    // The first two are sampled exactly, and the others through Gaussian sites.
    for (shape, correlation, density) in [
        ((300, 20), 0.5, 1.0),
        ((300, 50), 0.8, 0.25),
        ((1000, 70), 0.5, 1.0),
        ((500, 150), 0.8, 0.1),
    ] {
        let model = Model::new(sparse(density, 3.0 / density), Logistic);
        assert_calibrated(&Estimator::new(), 24, |seed| {
            Data::draw(shape, correlation, model, seed)
        });
    }
}

#[test]
fn calls_sets_and_intervals_are_calibrated_under_message_passing() {
    let model = Model::new(sparse(0.05, 40.0), noise(1.0));
    for (method, correlation) in [(Method::Gamp, 0.0), (Method::Vamp, 0.8)] {
        assert_calibrated(&using(method), 25, |seed| {
            Data::draw((300, 400), correlation, model, seed)
        });
    }
}

#[test]
fn noise_has_no_effects() {
    let (channels, mut sets): ([&dyn Channel; 2], _) = ([&noise(1.0), &Logistic], 0);
    for (shape, channel) in
        channels.into_iter().flat_map(|own| [((300, 10), own), ((40, 120), own)])
    {
        let mut chances = Vec::new();
        for seed in 0..8 {
            let data = Data::draw(shape, 0.5, Model::new(sparse(1.0, 1e-30), channel), seed);
            let found = data.uncertainty(&data.fit(&Estimator::new()));
            sets += found.credible_sets.unwrap().len();
            chances.extend(found.inclusion_probabilities);
        }
        assert!(chances.iter().sum::<f64>() < 0.2 * chances.len() as f64, "{shape:?}");
    }
    assert!(sets <= 2, "{sets}");
}

#[test]
fn one_carrier_of_a_skewed_trait_is_no_finding() {
    let mut data = Data::draw((300, 40), 0.0, Model::new(sparse(1.0, 1e-30), noise(1.0)), 0);
    data.y[13] = 9.0;
    data.rows.iter_mut().enumerate().for_each(|(at, row)| row[5] = f64::from(at == 13));
    let found = data.uncertainty(&data.fit(&Estimator::new()));
    assert!(found.inclusion_probabilities[5] < 0.9 && found.credible_sets.unwrap().is_empty());
}

#[test]
fn twin_columns_share_an_effect_in_one_set() {
    let mut data = Data::draw((200, 400), 0.0, Model::new(sparse(1.0, 1e-30), noise(1.0)), 0);
    data.signal[7] = 20.0;
    data.observe(0, |_, z, rng| noise(1.0).sample(z, rng));
    data.rows.iter_mut().for_each(|row| row[300] = row[7]);
    for method in [Method::Automatic, Method::Vamp] {
        let found = data.uncertainty(&data.fit(&using(method)));
        let chances = [7, 300].map(|at| found.inclusion_probabilities[at]);
        assert_near(&chances, &[0.5; 2], 0.2);
        let ([lower, upper], mut sets) =
            (found.credible_intervals[7], found.credible_sets.unwrap());
        assert!(lower.abs() < 2.0 && (17.0..27.0).contains(&upper), "{lower} to {upper}");
        sets.iter_mut().for_each(|set| set.sort_unstable());
        assert_eq!(sets, [[7, 300]]);
    }
}

#[test]
fn copied_rows_change_nothing() {
    let channels: [&dyn Channel; 2] = [&noise(1.0), &Logistic];
    for (channel, method) in channels.into_iter().zip([Method::Vamp, Method::Automatic]) {
        let data = Data::draw((40, 90), 0.0, Model::new(sparse(1.0, 1e-30), channel), 0);
        let mut copied = data.clone();
        copied.rows.extend_from_within(5..);
        copied.y.extend_from_within(5..);
        let [plain, found] = [data, copied]
            .map(|own| own.fit(&using(method)).assess(&own.matrix(), &own.y).unwrap());
        assert_close(found.test_error.unwrap().mse, plain.test_error.unwrap().mse, 0.15);
        let left_out = found.leave_one_out.unwrap().mean;
        assert_eq!(left_out[5..40], left_out[40..]);
    }
}

#[test]
fn rows_that_depend_on_each_other_do_not_look_noiseless() {
    let mut data = Data::draw((40, 90), 0.0, Model::new(sparse(1.0, 1e-30), noise(1.0)), 0);
    for at in 0..20 {
        data.rows.push(
            (0..90).map(|own| 0.5 * (data.rows[at][own] + data.rows[at + 20][own])).collect(),
        );
        data.y.push(0.5 * (data.y[at] + data.y[at + 20]));
    }
    let assessment = data.fit(&Estimator::new()).assess(&data.matrix(), &data.y).unwrap();
    let Assessment { test_error, uncertainty, .. } = assessment;
    assert!((0.3..2.0).contains(&test_error.unwrap().mse), "{test_error:?}");
    assert!(uncertainty.unwrap().inclusion_probabilities.iter().sum::<f64>() < 0.25 * 90.0);
}
