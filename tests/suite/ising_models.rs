//! Ising networks: their graphs, the sampler, belief propagation and the SK model.

use onsager::Error;
use onsager::ising::{
    BeliefPropagation, Edge, FactorGraph, Graph, Learner, Network, Sampler, Samples, Signs,
    SpinGlass,
};
use onsager::rand::RngExt;
use onsager::random::stream;

use crate::{assert_close, on_threads};

const CUBIC: Graph = Graph::Regular { degree: 3 };

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "at {at}, {found} is not {expected}");
    }
}

/// The mean product of one spin and another, `lag` rows later.
fn correlation(samples: &Samples, [one, other]: [usize; 2], lag: usize) -> f64 {
    let rows = || samples.spins().chunks(samples.size());
    let sum: i32 =
        rows().zip(rows().skip(lag)).map(|(now, later)| i32::from(now[one] * later[other])).sum();
    f64::from(sum) / (samples.rows() - lag) as f64
}

fn random_tree(size: usize, field: f64, seed: u64) -> Network {
    let rng = &mut stream(seed, 0);
    let fields = (0..size).map(|_| field * rng.random_range(-1.0..1.0)).collect();
    let edge = |spin| Edge {
        spins: [spin, rng.random_range(0..spin)],
        coupling: rng.random_range(-1.0..1.0),
    };
    Network::new(fields, (1..size).map(edge)).unwrap()
}

#[test]
fn graphs_have_their_degrees() {
    let degrees = |graph: Graph, size| -> Vec<usize> {
        graph
            .draw(size, 0.4, Signs::Random, 0.0, 1)
            .unwrap()
            .neighbours()
            .iter()
            .map(Vec::len)
            .collect()
    };
    for (size, degree) in [(1, 0), (2, 1), (400, 3), (11, 4), (30, 27), (10, 9)] {
        assert_eq!(degrees(Graph::Regular { degree }, size), vec![degree; size]);
    }
    assert_eq!(degrees(Graph::Square, 9), [4; 9]);
    assert_eq!(degrees(Graph::ErdosRenyi { degree: 0.0 }, 1), [0]);
    let poisson = degrees(Graph::ErdosRenyi { degree: 2.0 }, 10_000);
    assert_close(poisson.iter().sum::<usize>() as f64, 2e4, 0.04);
    assert_close(poisson.iter().filter(|&&degree| degree == 0).count() as f64, 1353.0, 0.1);

    let glass = Graph::Complete.draw(200, 2.0, Signs::Positive, 0.0, 1).unwrap();
    assert_eq!(glass.edges().len(), 19_900);
    assert_close(glass.edges().iter().map(|edge| edge.coupling.powi(2)).sum(), 398.0, 0.04);
}

#[test]
fn impossible_networks_and_draws_are_refused() {
    let refusal = |graph: Graph, size| graph.draw(size, 0.4, Signs::Random, 0.0, 0).unwrap_err();
    for (graph, size) in
        [(CUBIC, 0), (CUBIC, 2), (CUBIC, 7), (Graph::Square, 4), (Graph::Square, 10)]
    {
        assert!(matches!(refusal(graph, size), Error::Parameter { .. }));
    }
    assert!(matches!(refusal(Graph::Complete, 1 << 30), Error::TooLarge { .. }));
    let tree = random_tree(26, 0.0, 0);
    assert!(tree.enumerate().is_err() && Sampler::new(&tree).draw(0).is_err());
    assert!(matches!(Sampler::new(&tree).draw(usize::MAX), Err(Error::NoRoom { .. })));
}

#[test]
fn a_network_comes_back_from_its_matrix() {
    let tree = random_tree(6, 1.0, 0);
    assert_eq!(Network::from_matrix(tree.fields().into(), &tree.matrix()), Ok(tree));
    let skew = Network::from_matrix(vec![0.0; 2], &[0.0, 0.5, 0.4, 0.0]);
    assert!(skew.unwrap_err().to_string().contains("symmetric"));
}

#[test]
fn a_refusal_names_the_bytes_that_were_asked_for() {
    let (size, count) = (1 << 30, 1 << 30);
    for (refusal, bytes) in [
        (Sampler::check_room(size, count), Sampler::bytes(size, count)),
        (Learner::check_room(size, count), Learner::bytes(size, count)),
    ] {
        assert!(
            matches!(refusal, Err(Error::NoRoom { gigabytes, .. }) if gigabytes == bytes / 1e9)
        );
    }
}

#[test]
fn samples_have_the_exact_moments() {
    const COUNT: usize = 40_000;
    let networks = [
        random_tree(12, 1.0, 0),
        Graph::Complete.draw(12, 0.9, Signs::Random, 0.2, 0).unwrap(),
        Graph::ErdosRenyi { degree: 1.5 }.draw(12, 0.9, Signs::Random, 0.0, 0).unwrap(),
        // Single flips would never cross between this magnet's two states.
        Graph::Square.draw(9, 2.0, Signs::Positive, 0.05, 0).unwrap(),
    ];
    for network in &networks {
        let (exact, size) = (network.enumerate().unwrap(), network.size());
        for sampler in [Sampler::new(network), Sampler::new(network).with_monte_carlo()] {
            let (samples, tolerance) = (sampler.draw(COUNT).unwrap(), 4.0 / (COUNT as f64).sqrt());
            let pairs = (0..size * size).map(|at| correlation(&samples, [at / size, at % size], 0));
            assert_near(&samples.means(), &exact.means, tolerance);
            assert_near(&pairs.collect::<Vec<_>>(), &exact.correlations, tolerance);
        }
    }
}

#[test]
fn rows_are_independent_and_the_same_on_any_threads() {
    let network = CUBIC.draw(100, 0.6, Signs::Random, 0.05, 2).unwrap();
    let draw = || Sampler::new(&network).with_seed(3).draw(10_001).unwrap();
    let samples = on_threads(1, draw);
    assert_eq!(samples, on_threads(3, draw));
    // Rows that are 16 apart follow each other in one chain.
    for lag in [1, 16] {
        let excess =
            |(spin, mean): (usize, &f64)| correlation(&samples, [spin; 2], lag) - mean * mean;
        assert!(samples.means().iter().enumerate().map(excess).sum::<f64>().abs() / 100.0 < 0.01);
    }
}

#[test]
fn frozen_networks_are_refused() {
    let glass = Graph::Complete.draw(60, 5.0, Signs::Random, 0.0, 0).unwrap();
    // Two rigid pairs far apart on a chain, which show in neither the energy nor any one spin.
    let link =
        |spin| Edge { spins: [spin, spin + 1], coupling: if spin % 30 == 0 { -20.0 } else { 0.3 } };
    let chain = Network::new(vec![0.0; 40], (0..39).map(link)).unwrap();
    for network in [glass, chain] {
        let refusal = Sampler::new(&network).with_max_sweeps(2000).draw(10);
        assert!(matches!(refusal, Err(Error::Unmixed { sweeps: ..=2000, .. })), "{refusal:?}");
    }
}

#[test]
fn belief_propagation_is_exact_on_random_trees() {
    for seed in 0..40 {
        let rng = &mut stream(seed, 0);
        let sizes: Vec<usize> = (0..8).map(|_| rng.random_range(1..=4)).collect();
        // Each factor joins one old variable to some new ones. The last may stay alone.
        let (mut factors, mut joined) = (Vec::new(), 1);
        while joined < 7 {
            let new = rng.random_range(0..=3).min(8 - joined);
            let mut variables: Vec<usize> = (joined..joined + new).collect();
            variables.insert(rng.random_range(0..=new), rng.random_range(0..joined));
            let entries = variables.iter().map(|&variable| sizes[variable]).product();
            let weight = |at| rng.random_range(if at == 0 { 0.1 } else { -0.5 }..3.0_f64).max(0.0);
            let weights: Vec<f64> = (0..entries).map(weight).collect();
            factors.insert(rng.random_range(0..=factors.len()), (variables, weights));
            joined += new;
        }
        let mut graph = FactorGraph::new(sizes.clone()).unwrap();
        factors
            .iter()
            .for_each(|(variables, weights)| graph.add_factor(variables, weights).unwrap());

        let mut sums: Vec<_> = sizes.iter().map(|&size| vec![0.0; size]).collect();
        for state in 0..sizes.iter().product() {
            let value = |variable: usize| {
                state / sizes[..variable].iter().product::<usize>() % sizes[variable]
            };
            let entry = |variables: &[usize]| {
                variables.iter().fold(0, |at, &next| at * sizes[next] + value(next))
            };
            let weight: f64 =
                factors.iter().map(|(variables, weights)| weights[entry(variables)]).product();
            (0..8).for_each(|variable| sums[variable][value(variable)] += weight);
        }
        let total: f64 = sums[0].iter().sum();
        let exact: Vec<f64> = sums.concat().iter().map(|sum| sum / total).collect();
        for (damping, most_iterations) in [(1.0, 2), (0.5, 100)] {
            let beliefs = BeliefPropagation::new().with_damping(damping).run(&graph).unwrap();
            assert!(beliefs.converged && beliefs.iterations <= most_iterations);
            assert_near(&beliefs.marginals.concat(), &exact, 1e-9);
            assert_near(&[beliefs.free_energy], &[-total.ln()], 1e-11);
        }
    }
}

#[test]
fn belief_propagation_agrees_with_enumeration_on_a_tree_of_spins() {
    let tree = random_tree(12, 1.0, 4);
    let exact = tree.enumerate().unwrap();
    let beliefs = BeliefPropagation::new().run(&tree.factor_graph().unwrap()).unwrap();
    let means: Vec<f64> = beliefs.marginals.iter().map(|law| law[1] - law[0]).collect();
    assert_near(&means, &exact.means, 1e-12);
    assert_close(beliefs.free_energy, -exact.log_partition, 1e-12);
    for (Edge { spins: [one, other], .. }, law) in
        tree.edges().iter().zip(&beliefs.factor_marginals)
    {
        assert_near(
            &[law[0] - law[1] - law[2] + law[3]],
            &[exact.correlations[12 * one + other]],
            1e-12,
        );
    }
}

#[test]
fn belief_propagation_reports_what_it_cannot_solve() {
    let glass =
        Graph::Complete.draw(30, 5.0, Signs::Random, 0.1, 0).unwrap().factor_graph().unwrap();
    let beliefs = BeliefPropagation::new().with_max_iterations(20).run(&glass).unwrap();
    assert!(!beliefs.converged && beliefs.iterations == 20 && beliefs.free_energy.is_finite());
    assert_eq!(BeliefPropagation::new().with_tolerance(1.0).run(&glass).unwrap().iterations, 1);

    let mut graph = FactorGraph::new(vec![2, 2]).unwrap();
    for variables in [&[][..], &[0], &[0, 0], &[0, 2]] {
        assert!(graph.add_factor(variables, &[1.0; 4]).is_err());
    }
    graph.add_factor(&[1], &[1.0, 0.0]).unwrap();
    graph.add_factor(&[1], &[0.0, 1.0]).unwrap();
    assert_eq!(BeliefPropagation::new().run(&graph), Err(Error::Contradiction { variable: 1 }));
}

#[test]
fn the_bethe_inverse_is_exact_on_a_tree() {
    let tree = random_tree(10, 0.0, 5);
    let (inverse, exact) = (tree.bethe_inverse_correlations().unwrap(), tree.enumerate().unwrap());
    for (row, column) in (0..100).map(|at| (at / 10, at % 10)) {
        let terms = (0..10).map(|at| inverse[10 * row + at] * exact.correlations[10 * at + column]);
        assert_near(&[terms.sum()], &[f64::from(row == column)], 1e-12);
    }
    assert!(random_tree(10, 0.1, 5).bethe_inverse_correlations().is_err());
}

#[test]
fn the_spin_glass_has_its_known_values() {
    let paramagnet = [0.0, -0.125 - 2.0 * 2.0_f64.ln()];
    for (beta, field, expected, is_stable) in [
        (2.0, 0.0, [0.5303684, -0.7923929], false),
        (1.0, 0.5, [0.3025130, -1.0469779], true),
        (0.5, 0.0, paramagnet, true),
    ] {
        let state = SpinGlass::solve(beta, field).unwrap();
        assert_near(&[state.overlap, state.free_energy], &expected, 1e-7);
        assert_eq!(state.is_stable(), is_stable);
    }
    let ground = -(2.0 / std::f64::consts::PI).sqrt();
    assert_close(SpinGlass::solve(1e4, 0.0).unwrap().free_energy, ground, 1e-4);
    for beta in [1e-60, 1e-3, 1.0, 1.0 + 1e-12, 30.0, 1e4] {
        for field in [0.0, 1e-300, 1e-100, -1e-8, 1.0, 1e4] {
            assert!((0.0..=1.0).contains(&SpinGlass::solve(beta, field).unwrap().overlap));
        }
    }
}

#[test]
fn the_stability_line_has_its_two_limits() {
    let line = |beta| SpinGlass::critical_field(beta).unwrap();
    assert_eq!([line(0.5), line(1.0)], [0.0; 2]);
    // h^2 = 4 (1 - T)^3 / 3 near T = 1, and T = 4 exp(-h^2 / 2) / (3 sqrt(2 pi)) near T = 0.
    assert_close(line(1.0 / 0.995).powi(2), 4.0 / 3.0 * 0.005_f64.powi(3), 0.02);
    assert_close((-0.5 * line(1e3).powi(2)).exp(), 0.75e-3 * std::f64::consts::TAU.sqrt(), 1e-3);
}
