//! Learned networks against their optimality conditions, the truth and the theory.

use onsager::experiment::Average;
use onsager::ising::theory::Learning;
use onsager::ising::{
    Approach, Comparison, Control, Edge, Graph, Learned, Learner, Network, PseudoLikelihood,
    Recovery, Reproduction, Sampler, Samples, Screening, Significance, Signs, Trial,
};
use onsager::loss::Loss;
use onsager::rand::RngExt;
use onsager::random::stream;

/// Exact samples of a chain of spins with no fields, whose couplings alternate in sign.
pub fn chain(size: usize, rows: usize, coupling: f64, seed: u64) -> (Network, Samples) {
    let coupling = |at: usize| if at.is_multiple_of(2) { coupling } else { -coupling };
    let (mut rng, mut spins) = (stream(seed, 0), Vec::new());
    for at in (0..size).cycle().take(size * rows) {
        let field = if at == 0 { 0.0 } else { coupling(at) * f64::from(spins[spins.len() - 1]) };
        spins.push(if rng.random_bool(0.5 + 0.5 * field.tanh()) { 1_i8 } else { -1 });
    }
    let edges = (1..size).map(|at| Edge { spins: [at - 1, at], coupling: coupling(at) });
    (Network::new(vec![0.0; size], edges).unwrap(), Samples::new(size, spins).unwrap())
}

/// Independent spins, each up with the chance `rate(spin)`, and redrawn with the chance `renewal(spin)`.
pub fn independent(
    size: usize,
    rows: usize,
    rate: impl Fn(usize) -> f64,
    renewal: impl Fn(usize) -> f64,
    seed: u64,
) -> Samples {
    let (mut rng, mut spins) = (stream(seed, 1), Vec::new());
    for at in 0..size * rows {
        let is_new = at < size || rng.random_bool(renewal(at % size));
        spins.push(if is_new {
            i8::from(rng.random_bool(rate(at % size)))
        } else {
            spins[at - size]
        });
    }
    Samples::new(size, spins).unwrap()
}

/// The worst violation of a spin's optimality conditions.
fn violation(
    samples: &Samples,
    learned: &Learned,
    spin: usize,
    cost: &dyn Loss,
    [l1, l2]: [f64; 2],
    is_logarithmic: bool,
) -> f64 {
    let (size, field) = (samples.size(), learned.fields()[spin]);
    let (mut gradient, mut total) = (vec![0.0; size], 0.0);
    for (row, state) in samples.spins().chunks(size).enumerate() {
        let count = samples.counts().map_or(1.0, |counts| counts[row]);
        let z = field
            + (0..size)
                .map(|other| learned.one_sided(spin, other) * f64::from(state[other]))
                .sum::<f64>();
        let slope = count * cost.derivatives(state[spin].into(), z).slope;
        (0..size).for_each(|other| {
            gradient[other] += slope * if other == spin { 1.0 } else { state[other].into() }
        });
        total += count * if is_logarithmic { cost.value(state[spin].into(), z) } else { 1.0 };
    }
    let of_weight = |other: usize| match (gradient[other] / total, learned.one_sided(spin, other)) {
        (slope, _) if other == spin => slope.abs(),
        (slope, 0.0) => slope.abs() - l1,
        (slope, weight) => (slope + l1.copysign(weight) + l2 * weight).abs(),
    };
    (0..size).map(of_weight).fold(0.0, f64::max)
}

#[test]
fn each_spin_meets_its_optimality_conditions() {
    for (size, rows) in [(6, 300), (60, 1200)] {
        let plain = chain(size, rows, 0.4, 0).1;
        let counted =
            plain.clone().with_counts((0..rows).map(|row| (row % 4) as f64).collect()).unwrap();
        for (cost, is_logarithmic) in
            [(&PseudoLikelihood as &dyn Loss, false), (&Screening, false), (&Screening, true)]
        {
            for (samples, penalty) in [
                (&plain, [0.0, 0.0]),
                (&counted, [0.02, 0.0]),
                (&counted, [0.0, 0.1]),
                (&plain, [0.05, 0.1]),
            ] {
                let learner = Learner::new().with_cost(cost).with_penalty(penalty[0], penalty[1]);
                let learned = if is_logarithmic { learner.with_logarithm() } else { learner }
                    .learn(samples)
                    .unwrap();
                let worst = (0..size)
                    .step_by(5)
                    .map(|spin| violation(samples, &learned, spin, cost, penalty, is_logarithmic));
                let worst = worst.fold(0.0, f64::max);
                assert!(
                    learned.converged() && worst < 3e-6,
                    "{size} {is_logarithmic} {penalty:?}: {worst}"
                );
            }
        }
    }
}

#[test]
fn separable_spins_are_named_and_the_default_stays_finite() {
    let (truth, few) = chain(150, 220, 0.8, 0);
    let unpenalised = Learner::new().with_penalty(0.0, 0.0).learn(&few).unwrap();
    assert_eq!(unpenalised.separable_spins().len(), 150);
    assert!(
        !unpenalised.converged() && unpenalised.couplings().iter().all(|&coupling| coupling == 0.0)
    );

    let learned = Learner::new().learn(&few).unwrap();
    let error: f64 = learned
        .couplings()
        .iter()
        .zip(truth.matrix())
        .map(|(found, truth)| (found - truth).powi(2))
        .sum();
    assert!(
        learned.approach == Approach::Adaptive && learned.converged() && error / 150.0 < 0.15,
        "{error}"
    );
    for rows in [1, 2, 5] {
        let samples = chain(8, rows, 0.4, 0).1;
        let learned = Learner::new().learn(&samples).unwrap();
        let tests = Learner::new().significance(&samples, &learned).unwrap();
        assert!(
            learned.network().is_ok() && tests.edges(Control::FamilyWise(0.01)).unwrap().is_empty()
        );
    }
}

pub fn fit(samples: &Samples) -> (Learned, Significance) {
    let learned = Learner::new().learn(samples).unwrap();
    let tests = Learner::new().significance(samples, &learned).unwrap();
    (learned, tests)
}

#[test]
fn constant_and_duplicate_spins_are_named_and_change_nothing_else() {
    let (truth, plain) = chain(20, 3000, 0.5, 0);
    let extend = |state: &[i8]| [&[-1], state, &[state[3], -state[8]]].concat();
    let samples = Samples::new(23, plain.spins().chunks(20).flat_map(extend).collect()).unwrap();
    let insisting = Learner::new().with_penalty(0.0, 0.0).learn(&samples).unwrap();
    assert_eq!(insisting.separable_spins(), [0, 4, 9, 21, 22]);

    let (learned, tests) = fit(&samples);
    let duplicates = learned.duplicate_spins().iter();
    let named: Vec<_> =
        duplicates.map(|found| (found.spin, found.original, found.is_opposite)).collect();
    assert_eq!(named, [(21, 4, false), (22, 9, true)]);
    let edges = tests.edges(Control::FamilyWise(0.01)).unwrap();
    let mut expected: Vec<_> =
        truth.edges().iter().map(|edge| edge.spins.map(|spin| spin + 1)).collect();
    expected.extend([[4, 21], [9, 22]]);
    expected.sort_unstable();
    assert_eq!(edges.iter().map(|edge| edge.spins).collect::<Vec<_>>(), expected);
    assert!(
        learned.fields()[0] < -4.0
            && learned.one_sided(21, 4) > 4.0
            && learned.one_sided(9, 22) < -4.0
    );
    let misfit = Reproduction::of_learned(&learned, &samples, 0).unwrap();
    assert!(misfit.covariances < misfit.covariances_by_chance);

    let alone = Learner::new().learn(&plain).unwrap();
    for at in 0..400 {
        let (spin, other) = (at / 20, at % 20);
        assert!(
            (learned.one_sided(spin + 1, other + 1) - alone.one_sided(spin, other)).abs() < 1e-6
        );
    }
    assert!(Learner::new().with_penalty(0.01, 0.0).learn(&samples).unwrap().converged());
}

#[test]
fn frequencies_are_fitted_only_with_a_set_penalty() {
    for total in [1.0, 100.0] {
        let counts = [0.375, 0.375, 0.125, 0.125].map(|share| share * total).into();
        let samples =
            Samples::new(2, vec![1, 1, 0, 0, 1, 0, 0, 1]).unwrap().with_counts(counts).unwrap();
        let refusal = Learner::new().learn(&samples).unwrap_err().to_string();
        assert!(refusal.contains("frequencies"), "{refusal}");
        let learned = Learner::new().with_penalty(0.0, 0.0).learn(&samples).unwrap();
        assert!((learned.couplings()[1].tanh() - 0.5).abs() < 1e-7);
        assert!(Learner::new().significance(&samples, &learned).is_err());
    }
}

#[test]
fn rare_spikes_meet_the_optimality_conditions_of_a_faint_penalty() {
    let samples = independent(40, 4000, |spin| [0.005, 0.02][spin % 2], |_| 1.0, 0);
    for penalty in [[0.0, 1e-4], [1e-4, 0.0], [1e-4, 1e-4]] {
        let learned = Learner::new().with_penalty(penalty[0], penalty[1]).learn(&samples).unwrap();
        for spin in [0, 7, 39] {
            let worst = violation(&samples, &learned, spin, &PseudoLikelihood, penalty, false);
            assert!(learned.converged() && worst < 1e-7, "{penalty:?}: {worst}");
        }
    }
}

#[test]
fn log_screening_has_no_minimum_when_the_margin_beats_the_penalty() {
    // For two equal spins the objective is `(l1 - 1) J`.
    let twins = Samples::new(2, vec![1, 1, -1, -1]).unwrap();
    let learn = |l1, samples| {
        Learner::new()
            .with_cost(&Screening)
            .with_logarithm()
            .with_penalty(l1, 0.0)
            .learn(samples)
            .unwrap()
    };
    assert_eq!(learn(0.999, &twins).separable_spins(), [0, 1]);
    assert!(learn(1.001, &twins).converged());

    let few = chain(30, 45, 0.4, 0).1;
    let learned = learn(0.08, &few);
    let separable = learned.separable_spins();
    assert!(learned.is_finished() && (1..30).contains(&separable.len()));
    for spin in (0..30).filter(|spin| !separable.contains(spin)) {
        assert!(violation(&few, &learned, spin, &Screening, [0.08, 0.0], true) < 1e-4);
    }
}

#[test]
fn rare_spikes_give_false_edges_no_more_often_than_promised() {
    let has_edges = |&seed: &u64| {
        let tests = fit(&independent(30, 600, |_| 0.005, |_| 1.0, seed)).1;
        !tests.edges(Control::FamilyWise(0.05)).unwrap().is_empty()
    };
    // A rate of 0.05 gives more than 6 of 40 once in 300.
    assert!((0..40).filter(has_edges).count() <= 6);
}

#[test]
fn a_neuron_that_drives_two_others_does_not_link_them() {
    let edges = [1, 2].map(|driven| Edge { spins: [0, driven], coupling: 1.1 });
    let fields = [vec![-0.8, -1.55, -1.55], vec![-2.65; 9]].concat();
    let truth = Network::new(fields, edges).unwrap();
    let tests = fit(&Sampler::new(&truth).draw(8000).unwrap()).1;
    assert!(Recovery::of(&truth, &tests.edges(Control::FamilyWise(0.01)).unwrap()).is_exact());
}

#[test]
fn p_values_are_uniform_on_a_few_slow_spins() {
    for (rows, renewal) in [(300, 0.3), (1000, 0.1), (100, 0.3)] {
        let small = |seed| {
            let tests = fit(&independent(15, rows, |_| 0.5, |_| renewal, seed)).1;
            tests.p_values.iter().filter(|&&p| p < 0.05).count()
        };
        let share = (0..40).map(small).sum::<usize>() as f64 / (40.0 * 210.0);
        assert!((0.03..0.065).contains(&share), "{rows}: {share}");
    }
}

#[test]
fn p_values_are_uniform_on_independent_spins() {
    let cases = [
        ("plain", independent(100, 1000, |_| 0.5, |_| 1.0, 0)),
        ("few", independent(100, 150, |_| 0.5, |_| 1.0, 0)),
        ("slow", independent(100, 3000, |_| 0.4, |_| 0.2, 0)),
        ("slow and few", independent(100, 1000, |_| 0.5, |_| 0.1, 0)),
        ("mixed", independent(100, 4000, |_| 0.5, |spin| [1.0, 0.3, 0.05][spin % 3], 0)),
        ("rare", independent(100, 5000, |spin| [0.02, 0.05][spin % 2], |_| 1.0, 0)),
    ];
    for (name, samples) in cases {
        let tests = fit(&samples).1;
        let share =
            |level: f64| tests.p_values.iter().filter(|&&p| p < level).count() as f64 / 9900.0;
        let shares = [0.5, 0.05, 0.002].map(share);
        assert!(
            (shares[0] - 0.5).abs() < 0.05 && (shares[1] - 0.05).abs() < 0.016 && shares[2] < 0.005,
            "{name}: {shares:?}"
        );
    }
}

/// The mean ratio of the unpenalised and of the debiased couplings to the true ones.
fn inflations(truth: &Network, samples: &Samples) -> [f64; 2] {
    let learner = Learner::new().with_penalty(0.0, 0.0);
    let learned = learner.learn(samples).unwrap();
    [learned.couplings(), learner.significance(samples, &learned).unwrap().couplings].map(|found| {
        let ratio =
            |edge: &Edge| found[edge.spins[0] * truth.size() + edge.spins[1]] / edge.coupling;
        Average::of(&truth.edges().iter().map(ratio).collect::<Vec<_>>()).mean
    })
}

#[test]
fn debiased_couplings_have_the_true_size() {
    for (size, rows) in [(200, 1000), (100, 250)] {
        let (truth, samples) = chain(size, rows, 0.4, 0);
        let [plain, debiased] = inflations(&truth, &samples);
        assert!(
            (debiased - 1.0).abs() < 0.04 && (plain > 1.25 || rows == 250),
            "{plain} {debiased}"
        );
    }
}

#[test]
fn debiasing_holds_at_low_temperature() {
    let (truth, samples) = chain(40, 3000, 1.2, 0);
    let [_, debiased] = inflations(&truth, &samples);
    assert!((debiased - 1.0).abs() < 0.03, "{debiased}");
}

#[test]
fn debiasing_counts_a_repeated_sample_once() {
    let (truth, samples) = chain(120, 700, 0.4, 0);
    let repeated = samples.spins().chunks(120).flat_map(|state| state.repeat(4)).collect();
    let [plain, debiased] = inflations(&truth, &Samples::new(120, repeated).unwrap());
    assert!(plain > 1.2 && (debiased - 1.0).abs() < 0.04, "{plain} {debiased}");
}

const CUBIC: Graph = Graph::Regular { degree: 3 };

fn cubic(size: usize, alpha: usize, seed: u64) -> (Network, Samples) {
    let truth = CUBIC.draw(size, 0.4, Signs::Random, 0.0, seed).unwrap();
    let samples = Sampler::new(&truth).with_seed(seed).draw(alpha * size).unwrap();
    (truth, samples)
}

#[test]
fn simulations_follow_the_theory_and_recover_the_graph() {
    let (mut errors, mut exact, mut false_shares) = ([vec![], vec![]], 0, Vec::new());
    for seed in 0..10 {
        let (truth, samples) = cubic(300, 10, seed);
        let learners = [&PseudoLikelihood as &dyn Loss, &Screening]
            .map(|cost| Learner::new().with_cost(cost).without_fields().with_penalty(0.0, 0.0));
        let learned = learners.map(|learner| learner.learn(&samples).unwrap());
        for (errors, learned) in errors.iter_mut().zip(&learned) {
            errors.extend(Comparison::of(&truth, learned).unwrap().mean(|spin| Some(spin.rss)));
        }
        let tests = learners[0].significance(&samples, &learned[0]).unwrap();
        let recovery = |control| Recovery::of(&truth, &tests.edges(control).unwrap());
        exact += usize::from(recovery(Control::FamilyWise(0.01)).is_exact());
        false_shares.push(recovery(Control::FalseDiscovery(0.05)).false_share());
    }
    assert!(exact >= 9 && Average::of(&false_shares).mean <= 0.06, "{exact} {false_shares:?}");
    for (errors, cost) in errors.iter().zip([&PseudoLikelihood as &dyn Loss, &Screening]) {
        let found = Average::of(errors);
        let predicted = Learning::new(CUBIC, 0.4, Signs::Random, cost).unwrap().at(10.0).unwrap();
        assert!(
            (found.mean - predicted.rss).abs() < 3.0 * found.standard_error.unwrap(),
            "{found:?} {}",
            predicted.rss
        );
    }
}

#[test]
fn a_trial_measures_the_estimate_or_counts_the_spins_with_none() {
    let ((truth, samples), control) = (cubic(30, 100, 3), Control::FamilyWise(0.01));
    let learner = Learner::new().with_penalty(0.0, 0.0);
    let trial = Trial::run(&truth, 3000, &learner, control, 3).unwrap();
    let comparison = Comparison::of(&truth, &learner.learn(&samples).unwrap()).unwrap();
    assert_eq!(trial.rss, comparison.mean(|spin| Some(spin.rss)));
    assert!((trial.bias.unwrap() - 1.0).abs() < 0.1 && trial.recovery.is_exact(), "{trial:?}");
    assert!(trial.is_finished && trial.approach == Approach::Unpenalised);

    let starved = Trial::run(&truth, 20, &learner, control, 3).unwrap();
    assert_eq!((starved.rss, starved.bias, starved.separable_spins), (None, None, 30));
    assert!(Trial::run(&truth, 20, &learner, Control::FamilyWise(2.0), 3).is_err());
    assert!(Trial::run(&truth, 0, &learner, control, 3).is_err());
}

#[test]
fn only_the_right_network_reproduces_the_moments() {
    for size in [12, 40] {
        let (truth, samples) = cubic(size, 100, 0);
        let misfit = |network: &Network| {
            let found = Reproduction::of(network, &samples, 1).unwrap();
            found.covariances / found.covariances_by_chance
        };
        let wrong = CUBIC.draw(size, 0.4, Signs::Random, 0.0, 1).unwrap();
        assert!((0.6..1.4).contains(&misfit(&truth)) && misfit(&wrong) > 4.0);
    }
}

#[test]
fn a_found_edge_counts_in_either_direction() {
    let edge = |spins| Edge { spins, coupling: 0.5 };
    let truth = Network::new(vec![0.0; 3], [[1, 0], [1, 2]].map(edge)).unwrap();
    let found = Recovery::of(&truth, &[[1, 0], [2, 0]].map(edge));
    assert_eq!((found.right, found.wrong, found.missed), (1, 1, 1));
}

#[test]
fn counts_whose_sum_overflows_are_refused() {
    let counted = Samples::new(1, vec![1, 1]).unwrap().with_counts(vec![f64::MAX; 2]);
    assert!(counted.unwrap_err().to_string().contains("the sum of the counts"));
}
