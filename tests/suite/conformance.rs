//! The conformance checker, on every built-in and on deliberate mistakes.

use onsager::channel::{self, Channel, Likelihood, Outputs, Score, activation};
use onsager::conformance::{Property, check_channel, check_operator, check_prior};
use onsager::ensemble::{Ensemble, Iid, Rotational, Subsampled};
use onsager::operator::{Operator, Shape};
use onsager::prior::{self, Component, Density, Mixture, Posterior, Prior, Sparse, Support};
use onsager::rand::Rng;
use onsager::random::stream;
use onsager::{Moments, Points};
use quickcheck::{Gen, QuickCheck, TestResult};

use crate::{assert_close, models};

fn for_random_seeds(property: fn(u64) -> TestResult) {
    QuickCheck::new().rng(Gen::from_size_and_seed(100, 0)).tests(25).quickcheck(property);
}

#[test]
fn every_built_in_prior_conforms() {
    for_random_seeds(|seed| {
        for family in 0..models::PRIOR_FAMILIES {
            let (prior, name) = models::prior(family, &mut stream(seed, family as u64));
            if let Err(faults) = check_prior(&*prior) {
                return TestResult::error(format!("{name}: {faults}"));
            }
        }
        TestResult::passed()
    });
}

#[test]
fn every_built_in_channel_conforms() {
    for_random_seeds(|seed| {
        for family in 0..models::CHANNEL_FAMILIES {
            let mut rng = stream(seed, family as u64);
            let size = models::log_uniform(&mut rng, 0.03, 2.0);
            let (channel, name) = models::channel(family, size, &mut rng);
            if let Err(faults) = check_channel(&*channel, size * size) {
                return TestResult::error(format!("{name}: {faults}"));
            }
        }
        TestResult::passed()
    });
}

fn ln_sigmoid(margin: f64) -> f64 {
    margin.min(0.0) - (-margin.abs()).exp().ln_1p()
}

#[test]
fn the_adapters_conform() {
    let semicircle = Density::new(|x: f64| 2.0 * (1.0 - x * x).ln(), [-1.0, 1.0]).unwrap();
    check_prior(&Sparse::new(0.3, semicircle).unwrap()).unwrap();
    check_channel(&activation(|z: f64| z.max(0.1 * z), 0.05).unwrap().with_kinks([0.0]), 1.0)
        .unwrap();
    check_channel(&Likelihood::discrete(|y, z| ln_sigmoid(y * z), [-1.0, 1.0]).unwrap(), 1.0)
        .unwrap();
}

#[test]
fn a_sparse_mixture_is_its_components_or_zero() {
    let components = [(3.0, -1.0, 0.5), (1.0, 2.0, 0.0)]
        .map(|(weight, mean, variance)| Component { weight, mean, variance });
    let slab = Mixture::new(&components).unwrap();
    assert_eq!(Mixture::sparse(1.0, &components).unwrap(), slab);
    let found = Mixture::sparse(0.3, &components).unwrap().posterior(0.4, 0.7);
    let expected = Sparse::new(0.3, slab).unwrap().posterior(0.4, 0.7);
    assert_close(found.ln_evidence, expected.ln_evidence, 1e-12);
    assert_close(found.mean, expected.mean, 1e-12);

    check_prior(&Mixture::sparse(0.3, &components[1..]).unwrap()).unwrap();
    assert!([0.0, 1.5, f64::NAN].iter().all(|&rho| Mixture::sparse(rho, &components).is_err()));
    assert!(Mixture::sparse(0.3, &[]).is_err());
}

#[test]
fn a_steep_likelihood_needs_its_resolution() {
    const GAIN: f64 = 1e6;
    let steep = || Likelihood::discrete(|y, z| ln_sigmoid(GAIN * y * z), [-1.0, 1.0]).unwrap();
    let slope = |channel: &dyn Channel| channel.score(1.0, 0.3 / GAIN, 2.0 / (GAIN * GAIN)).slope;
    let expected = GAIN * channel::Logistic.score(1.0, 0.3, 2.0).slope;
    assert_close(slope(&steep().with_resolution(1.0 / GAIN).unwrap()), expected, 1e-7);
    assert!(slope(&steep()) < 0.1 * expected);
    assert!(steep().with_resolution(0.0).is_err());
}

/// The adapters, given only the bare functions, are the independent truth for the formulas.
#[test]
fn formulas_match_integrals_of_their_densities() {
    let priors: [(&dyn Prior, &dyn Prior); 3] = [
        (
            &prior::Laplace::new(0.5).unwrap(),
            &Density::new(|x: f64| -2.0 * x.abs(), [-20.0, 0.0, 20.0]).unwrap(),
        ),
        (&prior::Exponential::new(2.0).unwrap(), &Density::new(|x| -0.5 * x, [0.0, 80.0]).unwrap()),
        (&prior::Uniform::new(-1.0, 3.0).unwrap(), &Density::new(|_| 0.0, [-1.0, 3.0]).unwrap()),
    ];
    let poisson =
        |y: f64, z: f64| y * z - z.exp() - (1..=y as u32).map(|k| f64::from(k).ln()).sum::<f64>();
    let channels: [(&dyn Channel, &dyn Channel); 4] = [
        (
            &channel::Absolute::new(1e-3).unwrap(),
            &activation(f64::abs, 1e-3).unwrap().with_kinks([0.0]),
        ),
        (
            &channel::Relu::new(0.1).unwrap(),
            &activation(|z: f64| z.max(0.0), 0.1).unwrap().with_kinks([0.0]),
        ),
        (
            &channel::Logistic,
            &Likelihood::discrete(|y: f64, z: f64| -(-y * z).exp().ln_1p(), [-1.0, 1.0]).unwrap(),
        ),
        (&channel::Poisson::new(1.0).unwrap(), &Likelihood::discrete(poisson, [0.0, 1.0]).unwrap()),
    ];
    for (mean, variance) in [-6.0, -0.3, 0.0, 0.7, 4.0]
        .into_iter()
        .flat_map(|mean| [1e-3, 0.2, 30.0].map(|variance| (mean, variance)))
    {
        for (formula, integral) in priors {
            let (found, expected) =
                (formula.posterior(mean, variance), integral.posterior(mean, variance));
            assert!(
                (found.ln_evidence - expected.ln_evidence).abs() < 1e-8
                    && (found.mean - expected.mean).abs() < 1e-8
            );
            assert_close(found.variance, expected.variance, 1e-7);
        }
        for (formula, integral) in channels {
            let (found, expected) =
                (formula.score(1.0, mean, variance), integral.score(1.0, mean, variance));
            assert!((found.ln_evidence - expected.ln_evidence).abs() < 1e-8, "{mean} {variance}");
            assert!((found.slope - expected.slope).abs() * variance.sqrt() < 1e-8);
            assert!((found.curvature - expected.curvature).abs() * variance < 1e-8);
        }
    }
}

#[test]
fn far_tails_keep_their_digits() {
    // A million deviations on the wrong side, the posterior is exponential at the boundary.
    let score = channel::Probit::SIGN.score(1.0, -1e6 * 1e-15, 1e-30);
    assert_close(score.slope, 1e21, 1e-11);
    assert_close(score.curvature, -1e30, 1e-11);
    assert_close(
        prior::Exponential::new(1.0).unwrap().posterior(-1e6, 1.0).mean,
        1.0 / (1e6 + 1.0),
        1e-11,
    );
    assert_close(prior::Rademacher::FAIR.posterior(1e13, 1e14).mean, 0.1_f64.tanh(), 1e-14);
    let odds = 0.25 * (0.5 * 1e26 / (1e14 * (1e14 + 1.0_f64))).exp();
    assert_close(
        prior::GaussBernoulli::new(0.2).unwrap().posterior(1e13, 1e14).mean,
        0.1 * odds / (1.0 + odds),
        1e-12,
    );
}

/// A correct prior or channel with one mistake.
struct Flawed(Property);

impl Flawed {
    fn by(&self, property: Property, factor: f64) -> f64 {
        if self.0 == property { factor } else { 1.0 }
    }
}

impl Prior for Flawed {
    fn posterior(&self, mean: f64, variance: f64) -> Posterior {
        let right = prior::GaussBernoulli::new(0.3).unwrap().posterior(mean, variance);
        Posterior {
            ln_evidence: right.ln_evidence + self.by(Property::Normalisation, 1.001).ln(),
            mean: right.mean * self.by(Property::FirstDerivative, 1.001),
            variance: right.variance
                * self.by(Property::SecondDerivative, 1.001)
                * self.by(Property::Range, 1e-20_f64.min(variance) / variance - 1e-9),
        }
    }

    fn moments(&self) -> Moments {
        Moments { mean: 0.0, variance: 0.3 * self.by(Property::Moments, 1.001) }
    }

    fn support(&self) -> Support {
        Support {
            atoms: vec![(0.0, 0.7 * self.by(Property::Atoms, 0.99))],
            edges: Points::around(0.0, 1.0),
        }
    }

    fn sample(&self, rng: &mut dyn Rng) -> f64 {
        prior::GaussBernoulli::new(0.3 * self.by(Property::Sampler, 1.2)).unwrap().sample(rng)
    }
}

impl Channel for Flawed {
    fn score(&self, y: f64, mean: f64, variance: f64) -> Score {
        let right = channel::Relu::new(0.1).unwrap().score(y, mean, variance);
        Score {
            ln_evidence: right.ln_evidence + self.by(Property::Normalisation, 1.001).ln(),
            slope: right.slope * self.by(Property::FirstDerivative, 1.001),
            curvature: right.curvature * self.by(Property::SecondDerivative, -1.0),
        }
    }

    fn outputs(&self, mean: f64, variance: f64) -> Outputs {
        channel::Relu::new(0.1).unwrap().outputs(mean, variance)
    }

    fn sample(&self, z: f64, rng: &mut dyn Rng) -> f64 {
        channel::Relu::new(0.1 * self.by(Property::Sampler, 1.5)).unwrap().sample(z, rng)
    }

    fn is_additive(&self) -> bool {
        self.0 == Property::Declarations
    }
}

#[test]
fn each_mistake_is_named() {
    use Property::*;
    assert_eq!((check_prior(&Flawed(Batch)), check_channel(&Flawed(Batch), 1.0)), (Ok(()), Ok(())));
    for property in
        [Normalisation, FirstDerivative, SecondDerivative, Sampler, Moments, Atoms, Range]
    {
        assert!(check_prior(&Flawed(property)).unwrap_err().contains(property), "{property:?}");
    }
    for property in [Normalisation, FirstDerivative, SecondDerivative, Sampler, Declarations] {
        assert!(
            check_channel(&Flawed(property), 1.0).unwrap_err().contains(property),
            "{property:?}"
        );
    }
}

#[test]
fn built_in_operators_conform() {
    let ensembles: [&dyn Ensemble; 5] = [
        &Iid::Gaussian,
        &Rotational::ROW_ORTHOGONAL,
        &Subsampled::Dct,
        &Subsampled::Hadamard,
        &Subsampled::HaarWavelet,
    ];
    for shape in [1, 20, 64, 150].map(|rows| Shape::new(rows, 64)) {
        for ensemble in ensembles {
            check_operator(&*ensemble.draw(shape, 0).unwrap()).unwrap();
        }
        check_operator(&Iid::Gaussian.draw_dense::<f32>(shape, 0).unwrap()).unwrap();
    }
}

/// The identity, but for one mistake.
struct Mistaken(Property);

impl Operator for Mistaken {
    fn shape(&self) -> Shape {
        Shape::new(30, 30)
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        out.iter_mut().zip(x).for_each(|(out, x)| match self.0 {
            Property::Range => *out += x,
            Property::Linearity => *out = x + 0.01,
            Property::Transpose => *out = 1.001 * x,
            _ => *out = *x,
        });
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        out.copy_from_slice(s);
    }

    fn common_singular_value(&self) -> Option<f64> {
        (self.0 == Property::Declarations).then_some(2.0)
    }
}

#[test]
fn each_mistake_in_an_operator_is_named() {
    use Property::{Declarations, Linearity, Range, Transpose};
    for mistake in [Range, Linearity, Transpose, Declarations] {
        assert!(check_operator(&Mistaken(mistake)).unwrap_err().contains(mistake), "{mistake:?}");
    }
}
