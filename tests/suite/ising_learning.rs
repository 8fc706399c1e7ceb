//! Learned networks against their optimality conditions, the truth and the theory.

use onsager::experiment::Average;
use onsager::ising::theory::Learning;
use onsager::ising::{
    Approach, Comparison, Control, Edge, Graph, Learned, Learner, Network, PseudoLikelihood,
    Recovery, Reproduction, Sampler, Samples, Screening, Signs,
};
use onsager::loss::Loss;
use onsager::rand::RngExt;
use onsager::random::stream;

/// Exact samples of a chain of spins with no fields, whose couplings alternate in sign.
fn chain(size: usize, rows: usize, coupling: f64, seed: u64) -> (Network, Samples) {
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
fn independent(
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
                let learner = Learner::new().cost(cost).penalty(penalty[0], penalty[1]);
                let learned = if is_logarithmic { learner.logarithmic() } else { learner }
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
    let unpenalised = Learner::new().penalty(0.0, 0.0).learn(&few).unwrap();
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
        learned.approach == Approach::Selected && learned.converged() && error / 150.0 < 0.15,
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

#[test]
fn a_constant_spin_and_a_twin_leave_the_rest_alone() {
    let mut spins = chain(8, 3000, 0.5, 0).1.spins().to_vec();
    spins.chunks_mut(8).for_each(|state| (state[6], state[7]) = (1, state[0]));
    let samples = Samples::new(8, spins).unwrap();
    assert_eq!(
        Learner::new().penalty(0.0, 0.0).learn(&samples).unwrap().separable_spins(),
        [0, 6, 7]
    );
    let learned = Learner::new().learn(&samples).unwrap();
    let edges = Learner::new()
        .significance(&samples, &learned)
        .unwrap()
        .edges(Control::FamilyWise(0.01))
        .unwrap();
    assert!((2..5).all(|at| {
        edges
            .iter()
            .any(|edge| edge.spins == [at, at + 1] && (edge.coupling.abs() - 0.5).abs() < 0.1)
    }));
    assert!(edges.iter().any(|edge| edge.spins == [0, 7] && edge.coupling > 2.0));
    assert!(learned.fields()[6] > 3.0 && edges.iter().all(|edge| !edge.spins.contains(&6)));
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
        let tests = Learner::new()
            .significance(&samples, &Learner::new().learn(&samples).unwrap())
            .unwrap();
        let share =
            |level: f64| tests.p_values.iter().filter(|&&p| p < level).count() as f64 / 9900.0;
        let shares = [0.5, 0.05, 0.002].map(share);
        assert!(
            (shares[0] - 0.5).abs() < 0.05 && (shares[1] - 0.05).abs() < 0.016 && shares[2] < 0.005,
            "{name}: {shares:?}"
        );
    }
}

#[test]
fn debiased_couplings_have_the_true_size() {
    for (cost, rows) in
        [(&PseudoLikelihood as &dyn Loss, 1000), (&Screening, 1000), (&PseudoLikelihood, 500)]
    {
        let (truth, samples) = chain(200, rows, 0.4, 0);
        let learner = Learner::new().cost(cost);
        let learned = learner.learn(&samples).unwrap();
        let [plain, debiased] =
            [learned.couplings(), learner.significance(&samples, &learned).unwrap().couplings].map(
                |couplings| {
                    let ratio = |edge: &Edge| {
                        couplings[edge.spins[0] * 200 + edge.spins[1]] / edge.coupling
                    };
                    Average::of(&truth.edges().iter().map(ratio).collect::<Vec<_>>()).mean
                },
            );
        assert!(
            (debiased - 1.0).abs() < 0.04 && (plain > 1.25 || rows == 500),
            "{plain} {debiased}"
        );
    }
}

const CUBIC: Graph = Graph::Regular { degree: 3 };

fn cubic(size: usize, alpha: usize, seed: u64) -> (Network, Samples) {
    let truth = CUBIC.draw(size, 0.4, Signs::Random, 0.0, seed).unwrap();
    let samples = Sampler::new(&truth).seed(seed).draw(alpha * size).unwrap();
    (truth, samples)
}

#[test]
fn simulations_follow_the_theory_and_recover_the_graph() {
    let (mut errors, mut exact, mut false_shares) = ([vec![], vec![]], 0, Vec::new());
    for seed in 0..10 {
        let (truth, samples) = cubic(400, 10, seed);
        let learners = [&PseudoLikelihood as &dyn Loss, &Screening]
            .map(|cost| Learner::new().cost(cost).without_fields());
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
        let (found, predicted) = (
            Average::of(errors),
            Learning::new(CUBIC, 0.4, Signs::Random, cost).unwrap().at(10.0).unwrap(),
        );
        assert!(
            (found.mean - predicted.rss).abs() < 3.0 * found.standard_error.unwrap(),
            "{found:?} {}",
            predicted.rss
        );
    }
}

#[test]
fn only_the_right_network_reproduces_the_moments() {
    for size in [12, 40] {
        let (truth, samples) = cubic(size, 100, 0);
        let misfit = |network: &Network| {
            let found = Reproduction::of(network, &samples, 1).unwrap();
            found.covariances / found.chance[1]
        };
        let wrong = CUBIC.draw(size, 0.4, Signs::Random, 0.0, 1).unwrap();
        assert!((0.6..1.4).contains(&misfit(&truth)) && misfit(&wrong) > 4.0);
    }
}
