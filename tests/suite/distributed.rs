//! A distributed matrix, with a thread for each rank.

use std::sync::{Barrier, Mutex};

use onsager::ensemble::Iid;
use onsager::experiment::Instance;
use onsager::fit::{Estimator, debias, tune};
use onsager::linear::{Form, System};
use onsager::operator::{Dense, Distributed, Factorisation, Operator, Order, Ranks, Shape, Side};
use onsager::solver::{Method, Objective, Problem, Solution, Solver};
use onsager::{Error, Model, channel, loss, penalty, prior};

use super::on_threads;

/// The number of values in one collective call.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Reduce(usize),
    Gather(usize),
}

struct Thread<'a> {
    rank: usize,
    posts: &'a [Mutex<Vec<f64>>],
    barrier: &'a Barrier,
    calls: Mutex<Vec<Call>>,
}

impl Thread<'_> {
    fn exchange(&self, call: Call, own: &[f64]) -> Vec<Vec<f64>> {
        self.calls.lock().unwrap().push(call);
        *self.posts[self.rank].lock().unwrap() = own.to_vec();
        self.barrier.wait();
        let all = self.posts.iter().map(|post| post.lock().unwrap().clone()).collect();
        self.barrier.wait();
        all
    }

    fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }
}

impl Ranks for Thread<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.posts.len()
    }

    fn all_reduce(&self, own: &[f64], total: &mut [f64]) {
        let all = self.exchange(Call::Reduce(own.len()), own);
        (0..).zip(total).for_each(|(at, total)| *total = all.iter().map(|own| own[at]).sum());
    }

    fn all_gather(&self, own: &[f64], _: &[usize], all: &mut [f64]) {
        all.copy_from_slice(&self.exchange(Call::Gather(all.len()), own).concat());
    }
}

fn on_ranks<T: Send>(
    count: usize,
    job: impl Fn(&Thread<'_>) -> T + Sync,
) -> Vec<std::thread::Result<T>> {
    let posts: Vec<_> = (0..count).map(|_| Mutex::default()).collect();
    let (posts, barrier, job) = (&posts[..], &Barrier::new(count), &job);
    std::thread::scope(|scope| {
        let run =
            |rank| on_threads(2, || job(&Thread { rank, posts, barrier, calls: Mutex::default() }));
        let threads: Vec<_> = (0..count).map(|rank| scope.spawn(move || run(rank))).collect();
        threads.into_iter().map(|thread| thread.join()).collect()
    })
}

/// A sparse regression, whose matrix is row-major.
struct Data {
    entries: Vec<f64>,
    shape: Shape,
    y: Vec<f64>,
    prior: prior::GaussBernoulli,
    channel: channel::Gaussian,
}

impl Data {
    /// With a `shift`, the entries have a mean and the rows have unequal scales.
    fn new(rows: usize, columns: usize, shift: f64) -> Self {
        let (prior, shape) = (prior::GaussBernoulli::new(0.1).unwrap(), Shape::new(rows, columns));
        let channel = channel::Gaussian::new(0.01).unwrap();
        let drawn = Instance::draw(Model::new(&prior, &channel), &Iid::Gaussian, shape, 3).unwrap();
        let mut entries = vec![0.0; rows * columns];
        drawn.matrix.copy_lines(Side::Rows, &(0..rows).collect::<Vec<_>>(), &mut entries);
        let (mut y, total) = (drawn.observations.clone(), drawn.signal.iter().sum::<f64>());
        for (at, (row, y)) in entries.chunks_mut(columns).zip(&mut y).enumerate() {
            let gain = 1.0 + 10.0 * shift * (at % 2) as f64;
            row.iter_mut().for_each(|entry| *entry = gain * (*entry + shift));
            *y = gain * (*y + shift * total);
        }
        Self { entries, shape, y, prior, channel }
    }

    fn rows(&self, rows: std::ops::Range<usize>) -> Dense<'_> {
        let Shape { columns, .. } = self.shape;
        let entries = &self.entries[rows.start * columns..rows.end * columns];
        Dense::new(entries, Shape::new(rows.len(), columns), Order::RowMajor).unwrap()
    }

    fn whole(&self) -> Dense<'_> {
        self.rows(0..self.shape.rows)
    }

    /// The result of a `job` on three ranks, which must all have the same.
    fn split<T: Send + PartialEq>(
        &self,
        job: impl Fn(&dyn Operator, &Thread<'_>) -> T + Sync,
    ) -> T {
        let results = on_ranks(3, |rank| {
            let matrix = Distributed::new(self.rows(rank.share(self.shape.rows)), rank).unwrap();
            rank.take_calls();
            job(&matrix, rank)
        });
        let mut results: Vec<T> = results.into_iter().map(Result::unwrap).collect();
        assert!(results.iter().all(|result| *result == results[0]));
        results.remove(0)
    }

    /// Checks that a `job` gives the same on three ranks as on the whole matrix.
    #[track_caller]
    fn assert_same(&self, tolerance: f64, job: impl Fn(&dyn Operator) -> Vec<f64> + Sync) {
        let (found, expected) = (self.split(|matrix, _| job(matrix)), job(&self.whole()));
        let size = expected.iter().fold(0.0, |most, value| value.abs().max(most));
        assert!(found.len() == expected.len() && size > 0.0);
        for (found, expected) in found.iter().zip(&expected) {
            assert!((found - expected).abs() <= tolerance * size, "{found} is not {expected}");
        }
    }

    fn solve(&self, solver: &Solver, matrix: &dyn Operator) -> Solution {
        let model = Model::new(&self.prior, &self.channel);
        solver.solve(&Problem::bayesian(matrix, &self.y, model).unwrap()).unwrap()
    }
}

fn everything(solution: Solution) -> Vec<f64> {
    assert!(solution.converged());
    let Solution { estimate, scores, projections, .. } = solution;
    [estimate, scores, projections.mean, projections.variance].concat()
}

#[test]
fn lines_and_margins_are_those_of_the_whole() {
    let data = Data::new(11, 5, 0.1);
    for side in Side::BOTH {
        data.assert_same(0.0, |matrix| {
            let mut lines = vec![0.0; 3 * matrix.shape().count(side.other())];
            matrix.copy_lines(side, &[4, 0, 3], &mut lines);
            lines
        });
    }
    data.assert_same(1e-14, |matrix| {
        let [rows, columns] = matrix.margins(Some([&data.y, &data.y[..5]])).unwrap();
        [rows.sums, rows.squares, columns.sums, columns.squares].concat()
    });
}

#[test]
fn bayesian_answers_are_those_of_the_whole() {
    for data in [Data::new(301, 400, 0.0), Data::new(301, 400, 0.1)] {
        data.assert_same(1e-10, |matrix| everything(data.solve(&Solver::new(), matrix)));
        data.assert_same(1e-9, |matrix| {
            let estimator = Estimator::new().with_solver(Solver::new().with_method(Method::Gamp));
            estimator.fit(matrix, &data.y).unwrap().coefficients
        });
    }
    let tall = Data::new(301, 12, 0.1);
    tall.assert_same(0.02, |matrix| Estimator::new().fit(matrix, &tall.y).unwrap().coefficients);
    // Conjugate gradients only estimate the leverage that a factorisation knows.
    let data = Data::new(301, 400, 0.0);
    data.assert_same(0.02, |matrix| {
        data.solve(&Solver::new().with_method(Method::Vamp), matrix).estimate
    });
}

#[test]
fn penalised_answers_are_those_of_the_whole() {
    let (data, penalty) = (Data::new(301, 400, 0.1), penalty::ElasticNet::lasso(0.2).unwrap());
    for method in [
        Method::Automatic,
        Method::Gamp,
        Method::CoordinateDescent,
        Method::QuasiNewton,
        Method::Newton,
    ] {
        data.assert_same(1e-5, |matrix| {
            let objective = Objective::new(matrix, &data.y, &loss::Square, &penalty).unwrap();
            let solver = Solver::new().with_method(method).with_tolerance(1e-12);
            let solution = solver.minimise(&objective.with_intercept()).unwrap();
            assert!(solution.converged());
            [solution.estimate, vec![solution.intercept]].concat()
        });
    }
}

#[test]
fn an_iteration_is_one_all_reduce() {
    let penalty = penalty::ElasticNet::ridge(0.2).unwrap();
    for (shift, is_penalised) in [(0.0, false), (0.1, false), (0.0, true), (0.1, true)] {
        let data = Data::new(301, 400, shift);
        let calls = |iterations| {
            let solver = Solver::new()
                .with_method(Method::Gamp)
                .with_tolerance(0.0)
                .with_max_iterations(iterations);
            data.split(|matrix, rank| {
                let objective = Objective::new(matrix, &data.y, &loss::Square, &penalty).unwrap();
                let solution = match is_penalised {
                    true => solver.minimise(&objective.with_intercept()).unwrap(),
                    false => data.solve(&solver, matrix),
                };
                assert_eq!(solution.iterations, iterations);
                rank.take_calls()
            })
        };
        let (short, mut long) = (calls(2), calls(5));
        let fork = short.iter().zip(&long).take_while(|(short, long)| short == long).count();
        let extra: Vec<Call> = long.drain(fork..fork + 3).collect();
        assert_eq!(long, short);
        assert!(extra.iter().all(|call| matches!(call, Call::Reduce(400..=415))), "{extra:?}");
    }
}

#[test]
fn a_linear_system_iterates_across_ranks() {
    let data = Data::new(61, 40, 0.0);
    let precisions: Vec<f64> = (0..61).map(|row| f64::from(row % 4)).collect();
    let answers = |form, matrix: &dyn Operator| {
        let system = System::in_form(form, matrix, &precisions, &[0.5; 40]).unwrap();
        assert_eq!(system.form(), Form::Iterative);
        [system.fit(&data.y), system.leverages(), system.inverse_diagonal()].concat()
    };
    let split = data.split(|matrix, _| answers(Form::Cholesky, matrix));
    let whole = answers(Form::Iterative, &data.whole());
    assert!(split.iter().zip(whole).all(|(split, whole)| (split - whole).abs() < 1e-4));
}

#[test]
fn no_rank_gathers_the_matrix() {
    let (data, penalty) = (Data::new(301, 400, 0.0), penalty::ElasticNet::lasso(1.0).unwrap());
    let calls = data.split(|matrix, rank| {
        assert!(Factorisation::new(matrix).is_err());
        let fit = Estimator::new().fit(matrix, &data.y).unwrap();
        assert!(fit.assess(matrix, &data.y).unwrap().uncertainty.is_ok());
        let objective = Objective::new(matrix, &data.y, &loss::Square, &penalty).unwrap();
        let tuned = tune(&Solver::new(), &objective, |_| {}).unwrap();
        debias(&objective.with_strength(tuned.strength).unwrap(), &tuned.solution).unwrap();
        rank.take_calls()
    });
    let is_small = |&(Call::Reduce(size) | Call::Gather(size))| size <= 301 * 100;
    assert!(calls.iter().all(is_small));
}

#[test]
fn ranks_that_disagree_all_stop() {
    let data = Data::new(12, 5, 0.0);
    let narrow = on_ranks(2, |rank| {
        let shape = Shape::new(1, 5 - rank.rank());
        let own = Dense::new(&data.entries[..shape.columns], shape, Order::RowMajor).unwrap();
        Distributed::new(own, rank).unwrap_err()
    });
    assert!(narrow.iter().all(|error| matches!(error, Ok(Error::Length { found: 4, .. }))));

    let drifted = on_ranks(2, |rank| {
        let matrix = Distributed::new(data.rows(rank.share(12)), rank).unwrap();
        matrix.apply_transpose(&[1.0 + f64::EPSILON * rank.rank() as f64; 12], &mut [0.0; 5]);
    });
    assert!(drifted.iter().all(Result::is_err));
}
