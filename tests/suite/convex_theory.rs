//! The theory of penalised estimation, against equations written out here.

use std::f64::consts::{FRAC_PI_2, PI, SQRT_2, TAU};

use onsager::channel::{self, Channel, Probit};
use onsager::ensemble::{Ensemble, Iid, RandomFeatures, Rotational, Spectrum};
use onsager::loss::{self, Loss};
use onsager::operator::Shape;
use onsager::penalty::{Bounded, ElasticNet, Mcp, Penalty, Scad};
use onsager::prior::{self, GaussBernoulli, Prior};
use onsager::rand::RngExt;
use onsager::theory::{
    Contraction, Curvature, Penalised, PenalisedPoint, Signs, contracting_ridge, donoho_tanner,
};
use onsager::{Derivatives, DynModel, Error, Model, Points, Precisions, Result, random};

use crate::assert_close;
use crate::losses::Bare;

const GAUSSIAN: prior::Gaussian = prior::Gaussian::STANDARD;
const NOISELESS: channel::Gaussian = channel::Gaussian::NOISELESS;

/// The sparse linear teacher of most tests.
const SHARE: f64 = 0.3;
const NOISE: f64 = 0.01;

fn sparse_teacher() -> (GaussBernoulli, channel::Gaussian) {
    (GaussBernoulli::new(SHARE).unwrap(), channel::Gaussian::new(NOISE).unwrap())
}

fn net(l1: f64, l2: f64) -> ElasticNet {
    ElasticNet::new(l1, l2).unwrap()
}

fn solve(
    teacher: Model<impl Prior + Copy, impl Channel + Copy>,
    loss: &dyn Loss,
    penalty: &dyn Penalty,
    alpha: f64,
) -> Result<PenalisedPoint> {
    Penalised::new(teacher, loss, penalty)?.at(alpha)
}

fn tail(t: f64) -> f64 {
    0.5 * libm::erfc(t / SQRT_2)
}

fn density(t: f64) -> f64 {
    (-0.5 * t * t).exp() / TAU.sqrt()
}

/// The mean slope and the error of the elastic net's proximal step, on the sparse teacher's
/// coefficients plus noise of this variance.
fn shrink((l1, l2): (f64, f64), variance: f64, step: f64) -> (f64, f64) {
    let (mut slope, mut error, kept) = (0.0, SHARE, 1.0 / (1.0 + step * l2));
    for (mass, signal) in [(1.0 - SHARE, 0.0), (SHARE, 1.0)] {
        let t = step * l1 / (signal + variance).sqrt();
        let square = 2.0 * (signal + variance) * ((1.0 + t * t) * tail(t) - t * density(t));
        slope += mass * kept * 2.0 * tail(t);
        error += mass * kept * (kept * square - 4.0 * signal * tail(t));
    }
    (slope, error)
}

/// Six eigenvalues, of which two are zero.
const EIGENVALUES: [f64; 6] = [0.2, 0.9, 1.5, 4.0, 0.0, 0.0];

fn few_eigenvalues(_alpha: f64) -> Result<Spectrum> {
    Spectrum::from_eigenvalues(Shape { rows: 4, columns: 6 }, &EIGENVALUES[..4])
}

#[test]
fn ridge_has_its_closed_form() {
    let (prior, channel) = sparse_teacher();
    let teacher = Model::new(&prior, &channel);
    for alpha in [0.01_f64, 0.5, 0.9999, 1.0, 1.0001, 3.0, 1e4] {
        for ridge in [1e-10, 1e-3, 1.0, 1e8] {
            // The mean of 1 / (eigenvalue + ridge), and from it the two means in the error.
            let offset = ridge + alpha - 1.0;
            let root = (offset * offset + 4.0 * ridge).sqrt();
            let mean =
                if offset > 0.0 { 2.0 / (root + offset) } else { (root - offset) / (2.0 * ridge) };
            let bias = ridge * ridge * mean * (1.0 + mean) / root;
            let variance = alpha * mean / (1.0 + mean) / root;
            let point = solve(teacher, &loss::Square, &net(0.0, ridge), alpha).unwrap();
            assert_close(point.errors.mse, SHARE * bias + NOISE * variance, 1e-7);
            assert_close(point.errors.test_mse, point.errors.mse + NOISE, 1e-8);
        }
    }
}

#[test]
fn the_square_loss_follows_equation_3_20() {
    let ((prior, channel), strengths) = (sparse_teacher(), (0.1, 0.2));
    let mean = |f: &dyn Fn(f64) -> f64| EIGENVALUES.map(f).iter().sum::<f64>() / 6.0;
    let (mut precision, mut variance, mut errors) = (1.0, 1.0, Vec::new());
    for _ in 0..300 {
        let (slope, error) = shrink(strengths, variance, 1.0 / precision);
        errors.push(error);
        let back = precision / slope - precision;
        let noise = (error - slope * slope * variance) / (1.0 - slope).powi(2);
        let slope = mean(&|l| back / (l + back));
        let error = mean(&|l| (NOISE * l + noise * back * back) / (l + back).powi(2));
        precision = back / slope - back;
        variance = (error - slope * slope * noise) / (1.0 - slope).powi(2);
    }
    let (teacher, penalty) = (Model::new(&prior, &channel), net(strengths.0, strengths.1));
    let theory = Penalised::rotational(teacher, loss::Square, penalty, few_eigenvalues).unwrap();
    let point = theory.at(4.0 / 6.0).unwrap();
    assert_close(point.errors.mse, errors[299], 1e-8);
    assert_close(point.precisions.to_input, precision, 1e-8);
    assert_close(point.precisions.from_output, 1.0, 1e-12);
    let traced = theory.evolution(4.0 / 6.0).unwrap().nth(200).unwrap().unwrap();
    assert_close(traced, errors[299], 1e-8);
}

#[test]
fn the_square_loss_solves_the_replica_equations() {
    let ((prior, channel), penalty) = (sparse_teacher(), net(0.1, 0.0));
    let teacher = Model::new(&prior, &channel);
    let ensembles: [&dyn Ensemble; 3] =
        [&Iid::Gaussian, &Rotational::uniform(0.5, 2.0).unwrap(), &RandomFeatures::Tanh];
    for (ensemble, alpha) in ensembles.into_iter().flat_map(|each| [(each, 0.5), (each, 2.0)]) {
        let theory = Penalised::for_ensemble(teacher, loss::Square, penalty, ensemble).unwrap();
        let PenalisedPoint { errors, precisions, sparsity, .. } = theory.at(alpha).unwrap();
        let variance = 1.0 / (precisions.to_input + precisions.from_input);
        let spectrum = ensemble.spectrum(alpha).unwrap();
        let [below, r, above] =
            [1.0001, 1.0, 0.9999].map(|near| spectrum.r_transform(-near * variance).unwrap());
        let r_slope = (above - below) / (2e-4 * variance);
        let noise = ((errors.mse - NOISE * variance) * r_slope + NOISE * r) / (r * r);
        let (slope, error) = shrink((0.1, 0.0), noise, 1.0 / r);
        assert_close(variance, slope / r, 1e-7);
        assert_close(errors.mse, error, 1e-7);
        assert_close(sparsity, slope, 1e-7);
    }
}

/// Huber's loss at `delta = 0.1`, with no more than a user must write.
struct PlainHuber;

impl Loss for PlainHuber {
    fn value(&self, y: f64, z: f64) -> f64 {
        let slope = self.derivatives(y, z).slope;
        slope * (z - y - 0.5 * slope)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        Derivatives { slope: (z - y).clamp(-0.1, 0.1), curvature: f64::from((z - y).abs() < 0.1) }
    }

    fn kinks(&self, y: f64) -> Points {
        [y - 0.1, y + 0.1].into()
    }
}

#[test]
fn a_users_loss_on_marchenko_pastur_follows_gamp() {
    let ((prior, channel), alpha) = (sparse_teacher(), 1.5);
    let (mut mse, mut step, mut slope) = (SHARE, 1.0, 0.0);
    for _ in 0..500 {
        let deviation = (mse + NOISE).sqrt() / (1.0 + step);
        let t = 0.1 / deviation;
        let square = 1.0 - 2.0 * t * density(t) + 2.0 * (t * t - 1.0) * tail(t);
        let precision = alpha * (1.0 - 2.0 * tail(t)) / (1.0 + step);
        let noise = alpha * square * (deviation / precision).powi(2);
        (slope, mse) = shrink((0.05, 0.0), noise, 1.0 / precision);
        step = slope / precision;
    }
    let point = solve(Model::new(&prior, &channel), &PlainHuber, &net(0.05, 0.0), alpha).unwrap();
    assert_close(point.errors.mse, mse, 1e-7);
    assert_close(point.sparsity, slope, 1e-7);
    assert_close(point.precisions.to_output, 1.0 / step, 1e-7);
}

#[test]
fn classifiers_match_their_reference_values() {
    let (prior, channel) = (sparse_teacher().0, Probit::new(NOISE).unwrap());
    let (orthogonal, uniform) =
        (Rotational::ROW_ORTHOGONAL, Rotational::uniform(0.5, 2.0).unwrap());
    let check = |loss: &dyn Loss,
                 penalty: ElasticNet,
                 ensemble: &dyn Ensemble,
                 alpha,
                 [mse, angle]: [f64; 2]| {
        let teacher = Model::new(&prior, &channel);
        let theory = Penalised::for_ensemble(teacher, loss, penalty, ensemble).unwrap();
        let errors = theory.at(alpha).unwrap().errors;
        assert_close(errors.mse, mse, 1e-7);
        assert_close(errors.angle, angle, 1e-7);
    };
    check(&loss::Logistic, net(0.0, 0.1), &Iid::Gaussian, 0.5, [0.907386981, 1.02407416]);
    check(&loss::Square, net(0.0, 0.1), &orthogonal, 2.0, [0.53167067, 0.526458496]);
    check(&loss::Hinge, net(0.0, 0.1), &orthogonal, 2.0, [3.155464, 0.545304433]);
    check(&loss::Hinge, net(0.2, 0.01), &uniform, 2.0, [3.55074331, 0.507160784]);
    check(&loss::Logistic, net(0.2, 0.01), &uniform, 2.0, [5.67016633, 0.424471492]);
}

#[test]
fn ridge_on_orthogonal_rows_is_hebbs_rule() {
    let teacher = Model::new(&GAUSSIAN, &Probit::SIGN);
    let losses: [&dyn Loss; 3] = [&loss::Square, &loss::Logistic, &loss::Hinge];
    // At a ridge of 1, every row lands exactly on the hinge.
    for (loss, ridge) in losses.into_iter().flat_map(|loss| [0.3, 1.0, 4.0].map(|at| (loss, at))) {
        let penalty = net(0.0, ridge);
        let theory = Penalised::rotational(teacher, loss, penalty, Spectrum::row_orthogonal);
        let point = theory.unwrap().at(0.5).unwrap();
        let (angle, margin) =
            ((1.0 / PI).sqrt().acos(), loss.proximal(1.0, 0.0, 1.0 / ridge).point);
        assert_close(point.errors.angle, angle, 1e-8);
        // The estimate is a sum of the rows, to all of which a further one is orthogonal.
        assert_close(point.errors.classification_error.unwrap(), 0.5, 1e-6);
        assert_close(point.square_norm, 0.5 * margin * margin, 1e-8);
    }
}

#[test]
fn the_objectives_slope_in_the_strength_is_the_mean_penalty() {
    let ((prior, noise), ensemble) = (sparse_teacher(), Rotational::geometric(10.0).unwrap());
    let penalty = Bounded::new(net(0.3, 0.1), -0.5, 2.0).unwrap();
    let cases: [(&dyn Channel, &dyn Loss); 6] = [
        (&noise, &loss::Square),
        (&noise, &loss::Quantile::new(0.3).unwrap()),
        (&channel::Relu::new(0.1).unwrap(), &loss::Square),
        (&channel::Logistic, &loss::Logistic),
        (&Probit::SIGN, &loss::Hinge),
        (&Probit::SIGN, &loss::Exponential),
    ];
    for (channel, loss) in cases {
        let theory = Penalised::for_ensemble(Model::new(&prior, channel), loss, penalty, &ensemble);
        let [below, at, above] = [0.9999, 1.0, 1.0001]
            .map(|strength| theory.clone().unwrap().with_strength(strength).at(1.3).unwrap());
        assert_close((above.objective - below.objective) / 2e-4, at.penalty, 1e-6);
    }
}

#[test]
fn basis_pursuit_recovers_the_signal_above_the_donoho_tanner_line() {
    for (share, line) in [(0.1, 0.328793505), (0.5, 0.831299906), (1.0, 1.0)] {
        assert_close(donoho_tanner(share, Signs::Unknown).unwrap(), line, 1e-8);
    }
    let prior = prior::Sparse::new(0.2, prior::Exponential::new(1.0).unwrap()).unwrap();
    let (lasso, teacher) = (net(1.0, 0.0), Model::new(&prior, &NOISELESS));
    let penalties: [&dyn Penalty; 2] = [&lasso, &Bounded::non_negative(lasso).unwrap()];
    let ensembles: [&dyn Ensemble; 2] = [&Iid::Gaussian, &Rotational::geometric(30.0).unwrap()];
    for (penalty, ensemble) in penalties.into_iter().flat_map(|one| ensembles.map(|all| (one, all)))
    {
        let theory = Penalised::for_ensemble(teacher, loss::Exact, penalty, ensemble).unwrap();
        let line = theory.recovery_threshold().unwrap().unwrap();
        let [below, above] = [0.999, 1.001].map(|near| theory.at(near * line).unwrap());
        assert!(below.errors.mse > 1e-9 && above.errors.mse == 0.0);
        assert_close(below.sparsity, 0.999 * line, 1e-7);
        assert_close(above.objective, 0.2, 1e-6);
    }
}

#[test]
fn a_strong_lasso_gives_zero() {
    let (prior, channel) = sparse_teacher();
    let point = solve(Model::new(&prior, &channel), &loss::Square, &net(1e3, 0.0), 2.0).unwrap();
    assert_eq!((point.sparsity, point.errors.mse, point.errors.angle), (0.0, SHARE, FRAC_PI_2));
    assert_close(point.objective, SHARE + NOISE, 1e-9);
}

#[test]
fn a_problem_with_no_unique_minimiser_is_refused() {
    let (noise, none) = (sparse_teacher().1, ElasticNet::NONE);
    let (linear, labels) = (Model::new(&GAUSSIAN, &noise), Model::new(&GAUSSIAN, &Probit::SIGN));
    // By Cover's theorem, labels that say nothing are separable up to alpha = 2.
    let coin = Probit::new(1e12).unwrap();
    let random = Model::new(&GAUSSIAN, &coin);
    assert!(solve(random, &loss::Logistic, &none, 2.01).is_ok());
    for found in [
        solve(random, &loss::Logistic, &none, 1.99),
        solve(labels, &loss::Hinge, &none, 5.0),
        solve(linear, &loss::Square, &none, 0.9),
        solve(linear, &loss::Square, &none, 1.0),
        solve(linear, &loss::Exact, &net(1.0, 0.0), 1.1),
    ] {
        assert!(matches!(found, Err(Error::NoUniqueMinimiser { .. })), "{found:?}");
    }
    let unlabelled = solve(linear, &loss::Hinge, &none, 5.0);
    assert!(matches!(unlabelled, Err(Error::Unexplained { .. })));
}

#[test]
fn the_best_ridge_is_known() {
    let ((prior, noise), ridge) = (sparse_teacher(), net(0.0, 1.0));
    let best =
        |teacher: DynModel<'_>| Penalised::new(teacher, loss::Square, ridge)?.optimal_strength(0.7);
    assert_close(best(Model::new(&prior, &noise)).unwrap(), NOISE / SHARE, 1e-4);
    // A sign is a linear observation, with this ratio of noise to signal.
    assert_close(best(Model::new(&GAUSSIAN, &Probit::SIGN)).unwrap(), FRAC_PI_2 - 1.0, 1e-4);
}

#[test]
fn a_curve_agrees_with_its_points() {
    let (teacher, ridge) = (Model::new(&GAUSSIAN, &Probit::SIGN), net(0.0, 1e-3));
    let theory = Penalised::new(teacher, loss::Logistic, ridge).unwrap();
    let alphas = [0.1, 0.2, 0.9, 1.0, 1.1, 30.0, 0.5];
    for (point, alpha) in theory.curve(&alphas).unwrap().iter().zip(alphas) {
        assert_close(point.errors.mse, theory.at(alpha).unwrap().errors.mse, 1e-7);
    }
}

#[test]
fn random_problems_all_solve() {
    let (sparse, noise) = sparse_teacher();
    let (probit, huber) = (Probit::new(0.1).unwrap(), loss::Huber::new(0.5).unwrap());
    let priors: [&dyn Prior; 3] = [&GAUSSIAN, &sparse, &prior::Rademacher::FAIR];
    let rows: [(&dyn Channel, &dyn Loss); 9] = [
        (&noise, &loss::Square),
        (&NOISELESS, &loss::Square),
        (&noise, &huber),
        (&noise, &loss::Absolute),
        (&Probit::SIGN, &loss::Logistic),
        (&Probit::SIGN, &loss::Hinge),
        (&probit, &loss::SquaredHinge),
        (&probit, &loss::Exponential),
        (&channel::Logistic, &loss::Square),
    ];
    let positive = Bounded::non_negative(net(1.0, 0.0)).unwrap();
    let penalties: [&dyn Penalty; 4] = [&net(1.0, 0.0), &net(0.0, 1.0), &net(1.0, 0.1), &positive];
    let geometric = Rotational::geometric(100.0).unwrap();
    let ensembles: [&dyn Ensemble; 4] =
        [&Iid::Gaussian, &Rotational::ROW_ORTHOGONAL, &geometric, &RandomFeatures::Tanh];
    let mut rng = random::stream(5, 0);
    for _ in 0..80 {
        let case = [3, 9, 4, 4].map(|count| rng.random_range(0..count));
        let [strength, alpha] =
            [-7.0..4.0, -1.5..1.5].map(|span| 10f64.powf(rng.random_range(span)));
        let (teacher, loss) = (Model::new(priors[case[0]], rows[case[1]].0), rows[case[1]].1);
        let point = Penalised::for_ensemble(teacher, loss, penalties[case[2]], ensembles[case[3]])
            .and_then(|theory| theory.with_strength(strength).at(alpha))
            .unwrap_or_else(|error| panic!("{case:?} at {strength} and {alpha}: {error}"));
        let power = teacher.prior.moments().power();
        let excess = power - 2.0 * point.overlap + point.square_norm - point.errors.mse;
        assert!(excess.abs() < 1e-7 * (power + point.square_norm), "{case:?}: {point:?}");
        assert!(point.objective >= 0.0 && (0.0..=1.0).contains(&point.sparsity), "{point:?}");
    }
}

/// Oracle two-layer VAMP (4.28) on a 4 x 6 matrix that has `EIGENVALUES`, with a reflection for
/// the singular vectors on each side.
struct Oracle<'a> {
    precisions: Precisions,
    loss: &'a dyn Loss,
    penalty: &'a dyn Penalty,
}

fn reflect<const K: usize>(vector: [f64; K]) -> [f64; K] {
    vector.map(|entry| entry - 2.0 * vector.iter().sum::<f64>() / K as f64)
}

fn distance<const K: usize>(left: [f64; K], right: [f64; K]) -> f64 {
    left.iter().zip(right).map(|(left, right)| (left - right).powi(2)).sum::<f64>().sqrt()
}

/// What follows from an estimate, once the message that led to it is taken out.
fn extrinsic<const K: usize>(estimate: [f64; K], centre: [f64; K], ratio: f64) -> [f64; K] {
    std::array::from_fn(|k| estimate[k] + ratio * (estimate[k] - centre[k]))
}

impl Oracle<'_> {
    fn penalty_step(&self, centre: [f64; 6]) -> [f64; 6] {
        let Precisions { to_input, from_input, .. } = self.precisions;
        let estimate = centre.map(|centre| self.penalty.proximal(centre, 1.0 / to_input).point);
        extrinsic(estimate, centre, to_input / from_input)
    }

    fn loss_step(&self, centre: [f64; 4]) -> [f64; 4] {
        let Precisions { to_output, from_output, .. } = self.precisions;
        let at =
            |k: usize| self.loss.proximal([1.0, -1.0][k % 2], centre[k], 1.0 / to_output).point;
        extrinsic(std::array::from_fn(at), centre, to_output / from_output)
    }

    fn linear_step(&self, x: [f64; 6], z: [f64; 4]) -> ([f64; 6], [f64; 4]) {
        let Precisions { to_input, to_output, from_input, from_output } = self.precisions;
        let (columns, rows) = (reflect(x), reflect(z));
        let estimate: [f64; 6] = std::array::from_fn(|k| {
            let seen = EIGENVALUES[k].sqrt() * rows.get(k).unwrap_or(&0.0);
            (from_input * columns[k] + from_output * seen)
                / (from_input + from_output * EIGENVALUES[k])
        });
        let fitted = reflect(std::array::from_fn(|k| EIGENVALUES[k].sqrt() * estimate[k]));
        (
            extrinsic(reflect(estimate), x, from_input / to_input),
            extrinsic(fitted, z, from_output / to_output),
        )
    }

    fn step(&self, (x, z): ([f64; 6], [f64; 4])) -> ([f64; 6], [f64; 4]) {
        let x = self.penalty_step(x);
        let z = self.loss_step(self.linear_step(x, z).1);
        (self.linear_step(x, z).0, z)
    }
}

#[test]
fn the_lipschitz_bounds_hold_and_are_nearly_reached() {
    let (spectrum, mut rng) = (few_eigenvalues(0.0).unwrap(), random::stream(7, 0));
    let curvatures = [Curvature::new(0.5, f64::INFINITY), Curvature::new(0.0, 0.25)];
    let [of_penalty, of_loss] = curvatures.map(Result::unwrap);
    for _ in 0..30 {
        let [to_input, to_output, from_input, from_output] =
            [(); 4].map(|()| 10f64.powf(rng.random_range(-1.0..1.0)));
        let precisions = Precisions { to_input, to_output, from_input, from_output };
        let bounds = Contraction::new(precisions, &spectrum, of_penalty, of_loss).unwrap();
        let oracle = Oracle { precisions, loss: &loss::Logistic, penalty: &net(0.3, 0.5) };

        // The linear parts stretch a singular vector most, and the denoisers a short interval.
        let mut stretches = [0.0_f64; 6];
        for k in 0..6 {
            let x = reflect(std::array::from_fn(|index| f64::from(index == k)));
            let z = reflect(std::array::from_fn(|index| f64::from(index == k)));
            let (of_x, of_z) = (oracle.linear_step(x, [0.0; 4]), oracle.linear_step([0.0; 6], z));
            let [first, second] = [of_x.0, of_z.0].map(|image| distance(image, [0.0; 6]));
            let [third, fourth] = [of_z.1, of_x.1].map(|image| distance(image, [0.0; 4]));
            for (most, stretch) in stretches.iter_mut().zip([first, second, third, fourth]) {
                *most = most.max(stretch);
            }
        }
        for centre in (-400..400).map(|place| 0.05 * f64::from(place)) {
            let [x, near] = [centre, centre + 1e-3].map(|at| oracle.penalty_step([at; 6])[0]);
            stretches[4] = stretches[4].max(1e3 * (x - near).abs());
            let [z, near] = [centre, centre + 1e-3].map(|at| oracle.loss_step([at; 4])[0]);
            stretches[5] = stretches[5].max(1e3 * (z - near).abs());
        }
        for (stretch, bound) in stretches.iter().zip(bounds.norms.iter().chain(&bounds.denoisers)) {
            assert!((0.9 * bound..=1.000001 * bound).contains(stretch), "{stretches:?} {bounds:?}");
        }
    }
}

#[test]
fn oracle_vamp_converges_at_least_at_its_rate() {
    let ((prior, noise), spectrum) = (sparse_teacher(), few_eigenvalues(0.0).unwrap());
    let enough = contracting_ridge(&spectrum, Curvature::ANY);
    assert_eq!(enough, 4.0);
    let cases: [(&dyn Channel, &dyn Loss, Curvature, f64); 2] = [
        (&noise, &loss::Square, Curvature::SQUARE, 1.001 * enough),
        (&Probit::SIGN, &loss::Logistic, Curvature::new(0.0, 0.25).unwrap(), 20.0),
    ];
    for (channel, loss, of_loss, ridge) in cases {
        let (teacher, penalty) = (Model::new(&prior, channel), net(0.1, ridge));
        let theory = Penalised::rotational(teacher, loss, penalty, few_eigenvalues).unwrap();
        let precisions = theory.at(4.0 / 6.0).unwrap().precisions;
        let of_penalty = Curvature::new(ridge, f64::INFINITY).unwrap();
        let bounds = Contraction::new(precisions, &spectrum, of_penalty, of_loss).unwrap();
        assert!(bounds.rate < 1.0, "{bounds:?}");
        if loss.is_square() {
            assert_close(bounds.rate, bounds.penalty_step * bounds.linear_step, 1e-9);
        }

        let oracle = Oracle { precisions, loss, penalty: &penalty };
        let mut runs = [([0.0; 6], [0.0; 4]), ([3.0, -1.0, 0.1, 0.0, 2.0, -5.0], [9.0; 4])];
        for iteration in 0..10 {
            let apart = distance(runs[0].0, runs[1].0);
            assert!(apart <= 30.0 * bounds.rate.powi(iteration) + 1e-13, "{apart} {bounds:?}");
            runs = runs.map(|run| oracle.step(run));
        }
    }
}

#[test]
fn stability_on_independent_entries_is_a_product_over_the_two_sides() {
    let (prior, channel) = sparse_teacher();
    let (teacher, huber) = (Model::new(&prior, &channel), loss::Huber::new(0.1).unwrap());
    for (alpha, l1, l2) in [(0.5, 0.0, 0.3), (0.5, 0.05, 0.0), (2.0, 0.1, 0.2), (3.0, 0.0, 0.0)] {
        for loss in [&loss::Square as &dyn Loss, &huber] {
            let point = solve(teacher, loss, &net(l1, l2), alpha).unwrap();
            let Precisions { to_input, to_output, .. } = point.precisions;
            // Each step has one slope where it is not flat, which this share of the rows see.
            let slope = 1.0 / (1.0 + l2 / to_input);
            let share = point.sparsity * slope * (1.0 + to_output) / alpha;
            assert!(!loss.is_square() || (share - 1.0).abs() < 1e-7);
            assert_close(point.stability, point.sparsity * slope * slope / (alpha * share), 1e-7);
        }
    }
}

#[test]
fn stability_follows_the_spectrum() {
    let (prior, channel) = sparse_teacher();
    let teacher = Model::new(&prior, &channel);
    let theory = Penalised::rotational(teacher, loss::Square, net(0.1, 0.0), few_eigenvalues);
    let point = theory.unwrap().at(4.0 / 6.0).unwrap();
    // At the limit, the relative variances of the step's slope and the resolvent multiply to 1.
    let resolvent = EIGENVALUES.map(|l| 1.0 / (l + point.precisions.from_input));
    let [mean, square] = [1, 2].map(|k| resolvent.iter().map(|g| g.powi(k)).sum::<f64>() / 6.0);
    let critical = point.sparsity.powi(2) * square / (square - mean * mean);
    assert_close(point.stability, point.sparsity / critical, 1e-7);
}

#[test]
fn convex_costs_that_interpolate_are_marginally_stable() {
    let (prior, channel) = sparse_teacher();
    let teacher = Model::new(&prior, &channel);
    // So wide an MCP is the lasso, but nothing holds its parameter down to 1.
    let (lasso, wide) = (net(1.0, 0.0), Mcp::new(1.0, 1e30).unwrap());
    let problems: [(&dyn Loss, &dyn Penalty, f64); 4] = [
        (&loss::Exact, &lasso, 0.5),
        (&loss::Exact, &wide, 0.5),
        (&loss::Absolute, &ElasticNet::NONE, 3.0),
        (&loss::Absolute, &wide, 3.0),
    ];
    for (loss, penalty, alpha) in problems {
        let point = solve(teacher, loss, penalty, alpha).unwrap();
        assert!(point.is_stable());
        assert_close(point.stability, 1.0, 1e-7);
    }
    // A linear programme is marginal on any spectrum.
    let theory = Penalised::rotational(teacher, loss::Absolute, wide, few_eigenvalues).unwrap();
    assert_close(theory.with_strength(0.5).at(4.0 / 6.0).unwrap().stability, 1.0, 1e-7);
}

/// AMP's state evolution for the square loss and the sparse teacher, giving the error and the mean
/// square of the step's slope over `alpha`. For positive centres, `pieces(step)` gives where each
/// straight piece of the step starts, with its slope and the centre at which it would be zero.
fn thresholded(alpha: f64, pieces: impl Fn(f64) -> Vec<[f64; 3]>) -> (f64, f64) {
    let (mut mse, mut step, mut stability) = (SHARE, 1.0 / alpha, 0.0);
    for _ in 0..2000 {
        let (pieces, noise) = (pieces(step), (NOISE + mse) / alpha);
        let mut response = 0.0;
        (mse, stability) = (SHARE, 0.0);
        for (mass, signal) in [(1.0 - SHARE, 0.0), (SHARE, 1.0)] {
            let (variance, deviation) = (signal + noise, (signal + noise).sqrt());
            for (at, &[from, slope, root]) in pieces.iter().enumerate() {
                let to = pieces.get(at + 1).map_or(1e3, |next| next[0]);
                let over =
                    |f: fn(f64) -> f64| 2.0 * mass * (f(from / deviation) - f(to / deviation));
                let (chance, first) = (over(tail), deviation * over(density));
                let second = variance * over(|t| tail(t) + t * density(t));
                // Stein's lemma, which counts the jumps too.
                let mean_slope = slope * (second - root * first) / variance;
                response += mean_slope;
                mse += slope * slope * (second - 2.0 * root * first + root * root * chance);
                mse -= 2.0 * signal * mean_slope;
                stability += slope * slope * chance / alpha;
            }
        }
        step = (1.0 + step * response) / alpha;
    }
    (mse, stability)
}

#[test]
fn mcp_and_scad_follow_the_state_evolution_of_their_thresholds() {
    let (prior, channel) = sparse_teacher();
    let teacher = Model::new(&prior, &channel);
    let mut verdicts = Vec::new();
    for (alpha, lambda, gamma) in
        [(0.8, 0.2, 3.7), (2.0, 0.3, 3.0), (0.6, 0.45, 3.0), (1.0, 0.3, 1.1)]
    {
        let mcp = |step: f64| match step < gamma {
            true => vec![
                [step * lambda, gamma / (gamma - step), step * lambda],
                [gamma * lambda, 1.0, 0.0],
            ],
            false => vec![[lambda * (step * gamma).sqrt(), 1.0, 0.0]],
        };
        // SCAD is as concave as MCP if its gamma is greater by 1.
        let scad = |step: f64| {
            let (soft, top) = ([step * lambda, 1.0, step * lambda], (gamma + 1.0) * lambda);
            let firm = [(1.0 + step) * lambda, gamma / (gamma - step), step * top / gamma];
            match step < gamma {
                true => vec![soft, firm, [top, 1.0, 0.0]],
                false => vec![soft, [0.5 * lambda * (step + gamma + 2.0), 1.0, 0.0]],
            }
        };
        let penalties: [(&dyn Penalty, _); 2] = [
            (&Mcp::new(1.0, gamma).unwrap(), thresholded(alpha, mcp)),
            (&Scad::new(1.0, gamma + 1.0).unwrap(), thresholded(alpha, scad)),
        ];
        for (penalty, (mse, stability)) in penalties {
            let theory = Penalised::new(teacher, loss::Square, penalty).unwrap();
            let point = theory.with_strength(lambda).at(alpha).unwrap();
            assert_close(point.errors.mse, mse, 1e-7);
            if point.precisions.to_input * gamma > 1.0 {
                assert_close(point.stability, stability, 1e-7);
            } else {
                assert_eq!(point.stability, f64::INFINITY);
            }
            verdicts.push((point.is_stable(), point.stability.is_finite()));
        }
    }
    for verdict in [(true, true), (false, true), (false, false)] {
        assert!(verdicts.contains(&verdict), "{verdicts:?}");
    }
}

#[test]
fn a_penalty_that_does_not_say_so_is_found_not_to_be_convex() {
    let (prior, channel) = sparse_teacher();
    let (teacher, mcp) = (Model::new(&prior, &channel), Mcp::new(0.3, 1.1).unwrap());
    let silent = Bare(&mcp as &dyn Penalty);
    let [said, found] = [&mcp as &dyn Penalty, &silent]
        .map(|each| solve(teacher, &loss::Square, each, 1.0).unwrap());
    assert_close(found.errors.mse, said.errors.mse, 1e-7);
    assert!(!found.is_stable());
}

#[test]
fn a_strength_widens_a_penalty_but_not_its_bounds() {
    let (prior, channel) = sparse_teacher();
    let [given, widened] = [(0.2, 1.0), (1.0, 0.2)].map(|(lambda, strength)| {
        let penalty = Bounded::new(Mcp::new(lambda, 3.0).unwrap(), -1.0, 2.0).unwrap();
        let theory = Penalised::new(Model::new(&prior, &channel), loss::Square, penalty).unwrap();
        theory.with_strength(strength).at(2.0).unwrap()
    });
    assert_close(widened.errors.mse, given.errors.mse, 1e-7);
    assert_close(widened.objective, given.objective, 1e-7);
}

#[test]
fn the_best_strength_is_the_best_of_the_stable_ones() {
    let (prior, channel) = sparse_teacher();
    let (teacher, mcp) = (Model::new(&prior, &channel), Mcp::new(1.0, 3.0).unwrap());
    let theory = Penalised::new(teacher, loss::Square, mcp).unwrap();
    for alpha in [0.5, 2.0] {
        let best = theory.optimal_strength(alpha).unwrap();
        let at = |factor: f64| theory.clone().with_strength(factor * best).at(alpha);
        let point = at(1.0).unwrap();
        assert!(point.is_stable());
        for other in [0.3, 0.99, 1.01, 3.0].into_iter().filter_map(|factor| at(factor).ok()) {
            assert!(!other.is_stable() || other.errors.mse > point.errors.mse);
        }
    }
}

#[test]
fn a_cost_that_is_concave_on_average_has_no_theory() {
    // Every centre lies where the step's slope is above 1.
    let (noise, mcp) = (channel::Gaussian::new(NOISE).unwrap(), Mcp::new(1.0, 3.0).unwrap());
    let found = solve(Model::new(&prior::Rademacher::FAIR, &noise), &loss::Square, &mcp, 5.0);
    assert!(matches!(found, Err(Error::NoTheory { reason }) if reason.contains("not convex")));
}

/// The square of the residual, capped at 1.
struct Capped;

impl Loss for Capped {
    fn value(&self, y: f64, z: f64) -> f64 {
        0.5 * (z - y).powi(2).min(1.0)
    }

    fn derivatives(&self, y: f64, z: f64) -> Derivatives {
        let curvature = f64::from((z - y).abs() < 1.0);
        Derivatives { slope: curvature * (z - y), curvature }
    }

    fn kinks(&self, y: f64) -> Points {
        [y - 1.0, y + 1.0].into()
    }
}

#[test]
fn a_loss_whose_step_jumps_solves_the_equations_of_robust_regression() {
    let (alpha, noise) = (4.0, 0.15);
    let channel = channel::Gaussian::new(noise).unwrap();
    let point = solve(Model::new(&GAUSSIAN, &channel), &Capped, &ElasticNet::NONE, alpha).unwrap();
    // The step takes this share off a Gaussian residual that is below `sqrt(1 + step)`.
    let (step, variance) = (point.precisions.to_output.recip(), point.errors.mse + noise);
    let (share, t) = (step / (1.0 + step), ((1.0 + step) / variance).sqrt());
    let inside = 1.0 - 2.0 * (tail(t) + t * density(t));
    assert_close(alpha * share * inside, 1.0, 1e-7);
    assert_close(alpha * share * share * variance * inside, point.errors.mse, 1e-7);
    assert_eq!(point.stability, f64::INFINITY);
}
