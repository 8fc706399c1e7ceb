//! The default estimator of a network, on strong couplings, surveys and series.

use onsager::ising::{
    Control, Edge, Learner, Network, Recovery, Reproduction, RowOrder, Sampler, Samples, Screening,
};
use onsager::loss::Hinge;
use onsager::rand::RngExt;
use onsager::random::stream;

use crate::ising_learning::{chain, fit, independent};

const CONTROL: Control = Control::FamilyWise(0.01);

fn ring(coupling: f64, rows: usize, seed: u64) -> (Network, Samples) {
    let edges = (0..12).map(|at| Edge { spins: [at, (at + 1) % 12], coupling });
    let truth = Network::new(vec![0.0; 12], edges).unwrap();
    let samples = Sampler::new(&truth).with_seed(seed).draw(rows).unwrap();
    (truth, samples)
}

/// Answers that all follow one hidden trait, each with this `strength` in its log-odds.
fn survey(size: usize, rows: usize, strength: f64, seed: u64) -> Samples {
    let mut rng = stream(seed, 0);
    let respondent = |_| {
        let own = strength * (0..3).map(|_| rng.random_range(-1.0..1.0)).sum::<f64>() - 1.0;
        Vec::from_iter((0..size).map(|_| i8::from(rng.random_bool(1.0 / (1.0 + (-own).exp())))))
    };
    Samples::new(size, (0..rows).flat_map(respondent).collect()).unwrap()
}

fn rearranged(samples: &Samples, change: impl FnOnce(&mut Vec<Vec<i8>>)) -> Samples {
    let mut rows: Vec<_> = samples.spins().chunks(samples.size()).map(Vec::from).collect();
    change(&mut rows);
    Samples::new(rows[0].len(), rows.concat()).unwrap()
}

/// The distance between two lists of couplings, as a share of the second's length.
fn distance(found: &[f64], expected: &[f64]) -> f64 {
    let squares = found.iter().zip(expected).map(|(found, expected)| (found - expected).powi(2));
    (squares.sum::<f64>() / expected.iter().map(|own| own * own).sum::<f64>()).sqrt()
}

#[test]
fn strong_couplings_are_found_with_their_size() {
    for (truth, samples) in [ring(2.0, 50_000, 0), ring(2.0, 10_000, 1), chain(40, 3000, 2.0, 0)] {
        let (learned, tests) = fit(&samples);
        assert!(
            learned.converged() && Recovery::of(&truth, &tests.edges(CONTROL).unwrap()).is_exact()
        );
        assert!(distance(&learned.couplings(), &truth.matrix()) < 0.2);
    }
}

#[test]
fn a_warm_ring_always_converges() {
    for seed in 0..100 {
        let (truth, samples) = ring(0.4, 2000, seed);
        let learned = Learner::new().learn(&samples).unwrap();
        assert!(
            learned.converged() && distance(&learned.couplings(), &truth.matrix()) < 0.25,
            "{seed}"
        );
    }
}

#[test]
fn any_cost_gives_the_network() {
    let (truth, samples) = ring(0.6, 4000, 0);
    let screened = Learner::new().with_cost(&Screening).learn(&samples).unwrap();
    assert!(screened.converged() && distance(&screened.couplings(), &truth.matrix()) < 0.12);
    // The hinge is least wherever a spin's two neighbours have couplings that sum to 1.
    let hinged = Learner::new().with_cost(&Hinge).learn(&samples).unwrap();
    let sum = hinged.one_sided(1, 0) + hinged.one_sided(1, 2);
    assert!(hinged.converged() && (sum - 1.0).abs() < 0.05, "{sum}");
}

#[test]
fn sorted_rows_give_the_network_of_shuffled_ones() {
    let total = |row: &Vec<i8>| row.iter().map(|&own| i32::from(own)).sum::<i32>();
    type Sort<'a> = &'a dyn Fn(&mut Vec<Vec<i8>>);
    let sorts: [Sort; 5] = [
        &|rows| rows.sort(),
        &|rows| rows.sort_by_key(|row| Vec::from_iter(row.iter().rev().map(|own| -own))),
        &|rows| rows.sort_by_key(|row| row[1]),
        &|rows| rows.sort_by_key(|row| -total(row)),
        &|rows| rows.sort_by_key(|row| (total(row), row.clone())),
    ];
    for samples in [ring(0.4, 2000, 0).1, survey(5, 1000, 1.5, 0), survey(2, 500, 2.0, 0)] {
        let (learned, tests) = fit(&samples);
        assert!(
            learned.order == RowOrder::Independent && !tests.edges(CONTROL).unwrap().is_empty()
        );
        for sort in sorts {
            let (found, found_tests) = fit(&rearranged(&samples, sort));
            assert_eq!(found.order, RowOrder::Sorted);
            assert!(distance(&found.couplings(), &learned.couplings()) < 1e-3);
            assert!(distance(&found_tests.p_values, &tests.p_values) < 1e-3);
        }
    }
}

#[test]
fn a_series_has_no_false_edges_unless_it_is_declared_independent() {
    let has_edges = |samples: &Samples| !fit(samples).1.edges(CONTROL).unwrap().is_empty();
    // The slowest spins change once or twice, as the keys of a sort do.
    for (rows, renewal) in [(1000, 0.1), (400, 0.005)] {
        let series = |seed| independent(12, rows, |_| 0.5, |_| renewal, seed);
        assert!((0..30).all(|seed| fit(&series(seed)).0.order == RowOrder::Series));
        // A rate of 0.01 gives more than 2 of 30 once in 300.
        assert!((0..30).filter(|&seed| has_edges(&series(seed))).count() <= 2);
        assert!(has_edges(&series(0).with_order(RowOrder::Independent)));
    }
    let declared = ring(0.4, 500, 0).1.with_order(RowOrder::Series);
    assert_eq!(fit(&declared).0.order, RowOrder::Series);
}

#[test]
fn the_network_changes_smoothly_with_the_samples() {
    let samples = survey(15, 300, 1.5, 0);
    let plain = fit(&samples).0.couplings();
    let with_rare_item = rearranged(&samples, |rows| {
        rows.iter_mut().enumerate().for_each(|(at, row)| row.push(i8::from(at == 3)));
    });
    let others = Vec::from_iter(
        fit(&with_rare_item).0.couplings().chunks(16).take(15).flat_map(|row| row[..15].to_vec()),
    );
    assert!(distance(&others, &plain) < 0.05);

    // From two samples for each spin to six, one at a time.
    let samples = chain(20, 120, 0.7, 0).1;
    let networks: Vec<_> = (40..=120)
        .map(|count| fit(&rearranged(&samples, |rows| rows.truncate(count))).0.couplings())
        .collect();
    let steps: Vec<f64> = networks.windows(2).map(|pair| distance(&pair[1], &pair[0])).collect();
    assert!(steps.iter().all(|&step| step < 0.3), "{steps:.2?}");
}

#[test]
fn the_network_of_a_survey_reproduces_its_moments() {
    for (seed, strength) in [(0, 1.0), (1, 1.5), (2, 2.0)] {
        let samples = survey(16, 300, strength, seed);
        let misfit = Reproduction::of_learned(&fit(&samples).0, &samples, 0).unwrap();
        assert!(
            misfit.means < 2.0 * misfit.means_by_chance
                && misfit.covariances < misfit.covariances_by_chance,
            "{misfit:?}"
        );
    }
}

#[test]
fn one_spin_that_changes_once_does_not_make_a_series_sorted() {
    // Flicker leaves the slow spins a weak correlation, which lasts for hundreds of rows.
    let (slow, flicker) =
        (independent(10, 5000, |_| 0.5, |_| 0.005, 0), independent(10, 5000, |_| 0.7, |_| 1.0, 1));
    let spins = slow.spins().iter().zip(flicker.spins()).map(|(slow, flicker)| slow * flicker);
    let samples = Samples::new(10, spins.collect()).unwrap();
    for change in [1, 2500] {
        let stepped = rearranged(&samples, |rows| {
            rows.iter_mut().enumerate().for_each(|(at, row)| row.push(i8::from(at < change)));
        });
        assert_eq!(fit(&stepped).0.order, RowOrder::Series);
    }
}

#[test]
fn rare_items_have_the_coupling_of_their_own_table() {
    for shared in [1, 2, 3] {
        let samples = rearranged(&independent(28, 2000, |_| 0.003, |_| 1.0, 0), |rows| {
            let ticks = |at: usize| [at < 6, (6 - shared..12 - shared).contains(&at)].map(i8::from);
            rows.iter_mut().enumerate().for_each(|(at, row)| row.extend(ticks(at)));
        });
        let tests = fit(&samples.with_order(RowOrder::Independent)).1;
        let (both, one) = (shared as f64, (6 - shared) as f64);
        let expected = 0.25 * (both * (1988.0 + both) / (one * one)).ln();
        assert!((tests.couplings[28 * 30 + 29] / expected - 1.0).abs() < 0.3, "{shared}");
    }
}
