//! Models, objectives and their kin own their parts or borrow them, with the same answers.

use std::sync::Arc;
use std::thread;

use onsager::channel::{self, Channel};
use onsager::denoiser::{ChannelDenoiser, Denoiser, PriorDenoiser, PriorLearner};
use onsager::ensemble::{Ensemble, Iid};
use onsager::experiment::{Experiment, Instance, Minimiser};
use onsager::fit::{LeaveOneOut, tune};
use onsager::loss::{self, Loss};
use onsager::operator::Shape;
use onsager::penalty::{ElasticNet, Penalty};
use onsager::prior::{self, GaussBernoulli, Posterior, Prior, Support};
use onsager::rand::Rng;
use onsager::solver::{Objective, Problem, Solver};
use onsager::theory::{Bayes, Mismatched, Penalised};
use onsager::{Batch, DynModel, Message, Model, Moments};

use crate::assert_close;
use crate::tables::assert_near;

fn sparse_model() -> Model<GaussBernoulli, channel::Gaussian> {
    Model::new(GaussBernoulli::new(0.2).unwrap(), channel::Gaussian::new(0.01).unwrap())
}

fn boxed_model() -> Model<Box<dyn Prior>, Box<dyn Channel>> {
    let Model { prior, channel } = sparse_model();
    Model::new(Box::new(prior), Box::new(channel))
}

fn instance() -> Instance {
    Instance::draw(sparse_model(), &Iid::Gaussian, Shape::new(120, 100), 0).unwrap()
}

/// Runs a job on a `value` in a thread that outlives any borrow.
fn elsewhere<T: Send + 'static, U: Send + 'static>(value: T, job: fn(T) -> U) -> U {
    thread::spawn(move || job(value)).join().unwrap()
}

fn posterior_mean(model: Model<impl Prior, impl Channel>) -> Vec<f64> {
    let Instance { matrix, observations, .. } = instance();
    let problem = Problem::bayesian(&matrix, &observations, model).unwrap();
    Solver::new().solve(&problem).unwrap().estimate
}

#[test]
fn an_owned_model_solves_as_a_borrowed_one() {
    let (Model { prior, channel }, boxed) = (sparse_model(), boxed_model());
    let borrowed = Model::new(&prior, &channel);
    let expected = posterior_mean(borrowed);
    for found in [
        posterior_mean(borrowed),
        posterior_mean(DynModel::new(&prior, &channel)),
        posterior_mean(Model::new(&*boxed.prior, &boxed.channel)),
        posterior_mean(boxed.as_dyn()),
        elsewhere(boxed, posterior_mean),
        elsewhere(sparse_model(), posterior_mean),
    ] {
        assert_near(&found, &expected, 1e-9);
    }
}

#[test]
fn an_owned_objective_solves_as_a_borrowed_one() {
    let Instance { matrix, observations, .. } = instance();
    let lasso = ElasticNet::lasso(0.1).unwrap();
    let weights: Vec<f64> = (0..120).map(|row| f64::from(1 + row % 3)).collect();
    let borrowed = Objective::new(&*matrix, &observations, &loss::Square, &lasso).unwrap();
    let borrowed = borrowed.with_intercept().with_sample_weights(&weights).unwrap();
    let best = tune(&Solver::new(), &borrowed, |_| ()).unwrap().strength;
    let expected = Solver::new().solve(&Problem::convex(borrowed)).unwrap();

    let owned = Objective::new(matrix, observations, loss::Square, lasso).unwrap();
    let owned = owned.with_intercept().with_sample_weights(weights).unwrap();
    let (found, strength) = elsewhere(owned, |owned| {
        let found = Solver::new().minimise(&owned).unwrap();
        assert!(LeaveOneOut::of(&owned, &found).is_ok());
        (found, tune(&Solver::new(), &owned, |_| ()).unwrap().strength)
    });
    assert_near(&found.estimate, &expected.estimate, 1e-9);
    assert_close(strength, best, 1e-9);
}

#[test]
#[expect(clippy::needless_borrows_for_generic_args, reason = "references are under test")]
fn theories_and_experiments_can_own_their_parts() {
    let (model, ridge) = (sparse_model(), ElasticNet::ridge(0.1).unwrap());
    let lent = model.as_dyn();

    let bayes = Bayes::for_ensemble(boxed_model(), Iid::Gaussian).unwrap();
    let optimal = Bayes::new(lent).unwrap().algorithm_mse(2.0).unwrap();
    assert_close(elsewhere(bayes, |it| it.algorithm_mse(2.0).unwrap()), optimal, 1e-9);

    let mismatched = Mismatched::new(sparse_model(), boxed_model()).unwrap();
    let expected = Mismatched::new(lent, lent).unwrap().at(2.0).unwrap().errors.mse;
    assert_close(elsewhere(mismatched, |it| it.at(2.0).unwrap().errors.mse), expected, 1e-9);

    let penalised = Penalised::new(sparse_model(), loss::Square, ridge).unwrap();
    let expected = Penalised::new(lent, &loss::Square, &ridge).unwrap().at(2.0).unwrap().errors.mse;
    assert_close(elsewhere(penalised, |it| it.at(2.0).unwrap().errors.mse), expected, 1e-9);

    let owned = Experiment::new(sparse_model(), 50, 2.0).unwrap().with_ensemble(Iid::Gaussian);
    let owned = owned.with_minimiser(Minimiser::new(loss::Square, ridge));
    let borrowed = Experiment::new(lent, 50, 2.0).unwrap();
    let borrowed = borrowed.with_minimiser(Minimiser::new(&loss::Square, &ridge));
    let expected = borrowed.run().unwrap().mse().mean;
    assert_close(elsewhere(owned, |it| it.run().unwrap().mse().mean), expected, 1e-9);
}

/// A prior whose batch is nothing like its single answers, so that the default would show.
struct Marked(f64);

impl Prior for Marked {
    fn posterior(&self, mean: f64, variance: f64) -> Posterior {
        prior::Gaussian::STANDARD.posterior(mean, variance)
    }

    fn moments(&self) -> Moments {
        prior::Gaussian::STANDARD.moments()
    }

    fn support(&self) -> Support {
        prior::Gaussian::STANDARD.support()
    }

    fn sample(&self, _rng: &mut dyn Rng) -> f64 {
        0.0
    }

    fn posteriors(&self, _message: Message<'_>, out: Batch<'_>) {
        out.first.fill(self.0);
    }
}

impl prior::Learn for Marked {
    fn learn(&mut self, _evidence: Message<'_>) {
        self.0 += 1.0;
    }
}

/// Calls a generic `check` on each kind of pointer to a part.
macro_rules! through_pointers {
    ($check:ident, $part:expr, $kind:ty) => {
        $check(&$part);
        $check(&mut $part);
        $check(&$part as &$kind);
        $check(Box::new($part) as Box<$kind>);
    };
}

#[test]
fn pointers_keep_the_methods_that_a_part_overrides() {
    fn marked(prior: impl Prior) {
        let (message, mut mean) = (Message::shared(&[0.0], 1.0), [0.0]);
        prior.posteriors(message, Batch::new(&mut mean, &mut [0.0]));
        assert_eq!(mean, [7.0]);
    }
    fn noisy(channel: impl Channel) {
        assert_eq!(channel.gaussian_noise(), Some(0.01));
    }
    fn square(loss: impl Loss) {
        assert!(loss.is_square());
    }
    fn cornered(penalty: impl Penalty) {
        assert!(penalty.kinks() == [0.0] && penalty.conjugate().is_some());
    }
    fn independent(ensemble: impl Ensemble) {
        assert!(ensemble.has_independent_entries());
    }
    fn observed(denoiser: impl Denoiser) {
        assert_eq!((denoiser.length(), denoiser.gaussian()), (Some(1), Some((&[2.0][..], 0.01))));
    }
    let noise = || sparse_model().channel;
    marked(Arc::new(Marked(7.0)));
    through_pointers!(marked, Marked(7.0), dyn Prior);
    through_pointers!(noisy, noise(), dyn Channel);
    through_pointers!(square, loss::Square, dyn Loss);
    through_pointers!(cornered, ElasticNet::lasso(1.0).unwrap(), dyn Penalty);
    through_pointers!(independent, Iid::Gaussian, dyn Ensemble);
    through_pointers!(observed, ChannelDenoiser::new(noise(), &[2.0]).unwrap(), dyn Denoiser);
}

#[test]
fn a_part_learns_through_a_pointer() {
    let (mut prior, message) = (Marked(0.0), Message::shared(&[0.0], 1.0));
    let mut boxed: Box<dyn prior::Learn> = Box::new(&mut prior);
    PriorLearner::new(&mut boxed).learner().unwrap().learn(message);
    let mut mean = [0.0];
    PriorDenoiser::new(boxed).denoise(0, message, &mut mean, &mut [0.0]);
    assert_eq!((mean, prior.0), ([1.0], 1.0));
}
