//! Criterion benchmarks of the kernel, the denoisers, the solvers, the theory and the Ising code.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use onsager::channel::{self, Channel};
use onsager::complexity::{Perceptron, Weights};
use onsager::ensemble::Iid;
use onsager::experiment::Instance;
use onsager::ising::{Graph, Learner, Sampler, Signs};
use onsager::operator::{Block, Dense, Operator, Order, Shape, Side, Sums};
use onsager::prior::{self, Posterior, Prior, Support};
use onsager::solver::{Method, Problem, Solver};
use onsager::theory::Bayes;
use onsager::{Batch, Message, Model, Moments, Result, loss, penalty};

fn kernel(criterion: &mut Criterion) -> Result<()> {
    for shape in [Shape::new(100, 200), Shape::new(1024, 2048), Shape::new(5000, 10_000)] {
        let mut group =
            criterion.benchmark_group(format!("kernel/{}x{}", shape.rows, shape.columns));
        group.throughput(Throughput::Elements((shape.rows * shape.columns) as u64));
        let (double, single) = (
            Iid::Gaussian.draw_dense::<f64>(shape, 0)?,
            Iid::Gaussian.draw_dense::<f32>(shape, 0)?,
        );
        let (x, mut z, mut back) =
            (vec![1.0; shape.columns], vec![1.0; shape.rows], vec![0.0; shape.columns]);
        let signs = double.entries().iter().map(|entry| entry.signum() as i8);
        let bytes = Dense::new(signs.collect::<Vec<_>>(), shape, Order::RowMajor)?;
        for (name, matrix) in [("f64", &double as &dyn Operator), ("f32", &single), ("i8", &bytes)]
        {
            group.bench_function(format!("{name}/apply"), |bencher| {
                bencher.iter(|| matrix.apply(&x, &mut z))
            });
            group.bench_function(format!("{name}/transpose"), |bencher| {
                bencher.iter(|| matrix.apply_transpose(&z, &mut back))
            });
            group.bench_function(format!("{name}/fused"), |bencher| {
                bencher.iter(|| {
                    matrix.round_trip(
                        Side::Rows,
                        &x,
                        Block::new(&mut z),
                        &|_| Sums::default(),
                        &mut back,
                    )
                });
            });
        }
    }
    Ok(())
}

fn denoisers(criterion: &mut Criterion) -> Result<()> {
    const COUNT: usize = 1024;
    let means: Vec<f64> = (0..COUNT).map(|at| (at as f64).sin()).collect();
    let (message, mut first, mut second) =
        (Message::shared(&means, 0.1), vec![0.0; COUNT], vec![0.0; COUNT]);
    let mut group = criterion.benchmark_group("denoiser");
    group.throughput(Throughput::Elements(COUNT as u64));
    let priors: [(&str, &dyn Prior); 3] = [
        ("gauss-bernoulli", &prior::GaussBernoulli::new(0.2)?),
        ("rademacher", &prior::Rademacher::FAIR),
        ("laplace", &prior::Laplace::new(1.0)?),
    ];
    for (name, prior) in priors {
        group.bench_function(name, |bencher| {
            bencher.iter(|| prior.posteriors(message, Batch::new(&mut first, &mut second)))
        });
    }
    let channels: [(&str, &dyn Channel); 3] = [
        ("sign", &channel::Probit::SIGN),
        ("logistic", &channel::Logistic),
        ("poisson", &channel::Poisson::new(1.0)?),
    ];
    for (name, channel) in channels {
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                channel.scores(&[1.0; COUNT], message, Batch::new(&mut first, &mut second))
            })
        });
    }
    Ok(())
}

fn solvers(criterion: &mut Criterion) -> Result<()> {
    let (prior, channel) = (prior::GaussBernoulli::new(0.1)?, channel::Gaussian::new(0.0025)?);
    let model = Model::new(&prior, &channel);
    for shape in [Shape::new(100, 200), Shape::new(2000, 4000)] {
        let instance = Instance::draw(model, &Iid::Gaussian, shape, 0)?;
        let problem = Problem::bayesian(&*instance.matrix, &instance.observations, model)?;
        for method in [Method::Gamp, Method::Vamp] {
            let (name, solver) = (
                format!("solve/{method}/{}x{}", shape.rows, shape.columns),
                Solver::new().with_method(method),
            );
            criterion.bench_function(&name, |bencher| {
                bencher.iter(|| solver.solve(black_box(&problem)))
            });
        }
    }
    Ok(())
}

/// A built-in prior without its SIMD lanes, as a user's would be.
struct Scalar(prior::GaussBernoulli);

impl Prior for Scalar {
    fn posterior(&self, mean: f64, variance: f64) -> Posterior {
        self.0.posterior(mean, variance)
    }

    fn moments(&self) -> Moments {
        self.0.moments()
    }

    fn support(&self) -> Support {
        self.0.support()
    }

    fn sample(&self, rng: &mut dyn onsager::rand::Rng) -> f64 {
        self.0.sample(rng)
    }
}

fn variations(criterion: &mut Criterion) -> Result<()> {
    let (prior, channel) = (prior::GaussBernoulli::new(0.1)?, channel::Gaussian::new(0.0025)?);
    let (scalar, lasso, solver) = (
        Scalar(prior::GaussBernoulli::new(0.1)?),
        penalty::ElasticNet::lasso(0.05)?,
        Solver::new(),
    );
    let model = Model::new(&prior, &channel);
    let Instance { matrix, observations, .. } =
        Instance::draw(model, &Iid::Gaussian, Shape::new(2000, 4000), 0)?;
    let mut group = criterion.benchmark_group("2000x4000");
    for (name, problem) in [
        ("built-in-prior", Problem::bayesian(&*matrix, &observations, model)?),
        (
            "scalar-prior",
            Problem::bayesian(&*matrix, &observations, Model::new(&scalar, &channel))?,
        ),
        ("lasso", Problem::penalised(&*matrix, &observations, &loss::Square, &lasso)?),
    ] {
        group.bench_function(name, |bencher| bencher.iter(|| solver.solve(black_box(&problem))));
    }
    let many = || {
        (0..32).map(|_| Problem::bayesian(&*matrix, &observations, model)).collect::<Result<_>>()
    };
    group.bench_function("32-together", |bencher| bencher.iter(|| solver.solve_together(many()?)));
    Ok(())
}

fn theory(criterion: &mut Criterion) -> Result<()> {
    let (sparse, binary) = (prior::GaussBernoulli::new(0.2)?, prior::Rademacher::FAIR);
    let density =
        prior::Sparse::new(0.2, prior::Density::new(|x: f64| -0.5 * x * x, [-8.5, 0.0, 8.5])?)?;
    let models: [(&str, &dyn Prior, &dyn Channel); 8] = [
        ("compressed-sensing", &sparse, &channel::Gaussian::new(1e-6)?),
        ("perceptron", &binary, &channel::Probit::SIGN),
        ("door", &binary, &channel::Door::new(0.67449, 0.0)?),
        ("logistic", &sparse, &channel::Logistic),
        ("absolute", &sparse, &channel::Absolute::NOISELESS),
        ("noisy-relu", &sparse, &channel::Relu::new(1e-4)?),
        ("poisson", &binary, &channel::Poisson::new(100.0)?),
        ("densities", &density, &channel::activation(f64::tanh, 1e-4)?),
    ];
    for (name, prior, channel) in models {
        let thresholds = || Bayes::new(black_box(Model::new(prior, channel)))?.thresholds();
        thresholds()?;
        criterion.bench_function(&format!("thresholds/{name}"), |bencher| bencher.iter(thresholds));
    }
    Ok(())
}

/// Whole draws with their mixing check, as spin updates a second.
fn sampler(criterion: &mut Criterion) -> Result<()> {
    let mut group = criterion.benchmark_group("sampler");
    let graphs = [
        ("regular", Graph::Regular { degree: 3 }),
        ("square", Graph::Square),
        ("complete", Graph::Complete),
    ];
    for (name, graph) in graphs {
        let network = graph.draw(400, 0.4, Signs::Random, 0.1, 0)?;
        let draw = || Sampler::new(black_box(&network)).draw_with_mixing(4000);
        group.throughput(Throughput::Elements(draw()?.1.map_or(0, |mixing| mixing.updates)));
        group.bench_function(name, |bencher| bencher.iter(draw));
    }
    Ok(())
}

fn learning(criterion: &mut Criterion) -> Result<()> {
    let network = Graph::Regular { degree: 3 }.draw(400, 0.4, Signs::Random, 0.1, 0)?;
    let (samples, learner) = (Sampler::new(&network).draw(4000)?, Learner::new());
    let learned = learner.learn(&samples)?;
    criterion.bench_function("ising/learn", |bencher| bencher.iter(|| learner.learn(&samples)));
    criterion.bench_function("ising/significance", |bencher| {
        bencher.iter(|| learner.significance(&samples, &learned))
    });
    Ok(())
}

fn complexity(criterion: &mut Criterion) -> Result<()> {
    let spherical = (1..=3).map(|steps| (Weights::Spherical, steps));
    for (weights, steps) in spherical.chain([(Weights::Binary, 1)]) {
        let solve = || Perceptron::new(weights).ground_state(black_box(7.0), steps);
        solve()?;
        criterion.bench_function(&format!("ground-state/{weights:?}/{steps}"), |bencher| {
            bencher.iter(solve)
        });
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    [kernel, denoisers, solvers, variations, theory, sampler, learning, complexity]
        .into_iter()
        .try_for_each(|suite| suite(&mut criterion))?;
    criterion.final_summary();
    Ok(())
}
