use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::{
    DRAWS, EXTREME_VARIANCES, FAR_FIELDS, Faults, Property, answers_agree, batch_answers,
    derivative,
};
use crate::numeric::normal;
use crate::prior::{Posterior, Prior};
use crate::random::stream;
use crate::theory::input::Input;
use crate::{Message, Variance};

/// Checks a prior's moments against numerical integration, its posterior against the derivatives
/// of its evidence, its sampler against its density, and its tails.
pub fn check_prior(prior: &dyn Prior) -> Result<(), Faults> {
    let mut faults = Faults::default();
    if let Some(input) = faults.accept(Property::Moments, Input::new(Arc::new(prior))) {
        let mut rng = stream(0, 0);
        let draws: Vec<f64> = (0..DRAWS).map(|_| prior.sample(&mut rng)).collect();
        for noise in [1e-3, 0.1, 10.0].map(|share| share * input.moments.variance) {
            let seen: Vec<f64> = draws
                .iter()
                .map(|x| x + noise.sqrt() * rng.sample::<f64, _>(StandardNormal))
                .collect();
            check_integrals(&input, noise, &mut faults);
            check_derivatives(prior, &seen[..23], noise, &mut faults);
            check_sampler(&input, &seen, noise, &mut faults);
        }
        check_atoms(&input, &mut faults);
        check_tails(&input, &mut faults);
    }
    faults.into_result()
}

fn check_integrals(input: &Input<'_>, noise: f64, faults: &mut Faults) {
    let declared = input.moments;
    let integrals = input.average(noise, &[], [0.0; 3], |seen, _| {
        [1.0, seen - declared.mean, (seen - declared.mean).powi(2)]
    });
    let Some([mass, shift, scatter]) = faults.accept(Property::Normalisation, integrals) else {
        return;
    };
    let total =
        format_args!("the integral of the evidence over the support, at variance {noise:?},");
    faults.compare(Property::Normalisation, (total, mass), ("a probability", 1.0), 1e-7);
    let (shift, spread) = (shift / mass, declared.variance + noise);
    let integrated = [
        ("mean", declared.mean, declared.mean + shift, spread.sqrt()),
        ("variance", declared.variance, scatter / mass - shift * shift - noise, spread),
    ];
    for (name, found, expected, unit) in integrated {
        faults.compare(
            Property::Moments,
            (format_args!("the {name}"), found),
            ("integration", expected),
            1e-7 * unit,
        );
    }
}

/// Tweedie's formulas give the posterior's mean and variance from the evidence.
fn check_derivatives(prior: &dyn Prior, seen: &[f64], noise: f64, faults: &mut Faults) {
    let variances = vec![noise; seen.len()];
    let batches = [Variance::Shared(noise), Variance::Each(&variances)].map(|variance| {
        batch_answers(seen.len(), |out| prior.posteriors(Message { mean: seen, variance }, out))
    });
    let step = 1e-3 * noise.sqrt();
    for (index, &at) in seen.iter().enumerate() {
        let Posterior { ln_evidence, mean, variance } = prior.posterior(at, noise);
        let (slope, doubt) = derivative(at, step, |at| prior.posterior(at, noise).ln_evidence);
        let what = format_args!("the mean of posterior({at:?}, {noise:?})");
        let expected = ("the slope of its ln_evidence", at + noise * slope);
        faults.compare(
            Property::FirstDerivative,
            (what, mean),
            expected,
            noise * doubt + 1e-6 * noise.sqrt(),
        );

        let (slope, doubt) = derivative(at, step, |at| prior.posterior(at, noise).mean);
        let what = format_args!("the variance of posterior({at:?}, {noise:?})");
        faults.compare(
            Property::SecondDerivative,
            (what, variance),
            ("the slope of its mean", noise * slope),
            noise * (doubt + 1e-6),
        );

        let agree = batches.iter().all(|batch| {
            answers_agree(batch[index], [ln_evidence, mean, variance], [1.0, noise.sqrt(), noise])
        });
        faults.require(Property::Batch, agree, || {
            format!("posteriors differs from posterior({at:?}, {noise:?})")
        });
    }
}

fn check_sampler(input: &Input<'_>, seen: &[f64], noise: f64, faults: &mut Faults) {
    for step in [-2.0, -1.0, -0.5, -0.1, 0.1, 0.5, 1.0, 2.0] {
        let cut = input.moments.mean + step * (input.moments.variance + noise).sqrt();
        let integrals =
            input.average(noise, &[cut], [1e-9; 2], |seen, _| [1.0, f64::from(seen < cut)]);
        if let Ok([mass, below]) = integrals {
            let what = format_args!(
                "the share of samples below {cut:?}, after noise of variance {noise:?},"
            );
            faults.compare_draws(
                what,
                seen.iter().map(|&seen| f64::from(seen < cut)),
                below / mass,
            );
        }
    }
}

/// Under vanishing noise, the evidence on an atom is its mass times the noise's peak density.
fn check_atoms(input: &Input<'_>, faults: &mut Faults) {
    let noise = 1e-22 * input.moments.variance;
    let mass_on = |point: f64| {
        input.prior.posterior(point, noise).ln_evidence.exp() * noise.sqrt() / normal::PEAK
    };
    let declared = |point: f64| {
        input.support.atoms.iter().filter(|atom| atom.0 == point).map(|atom| atom.1).sum::<f64>()
    };
    for &point in input.support.landmarks().with(&[0.0]).iter() {
        let what = format_args!("the declared mass on {point:?}");
        faults.compare(
            Property::Atoms,
            (what, declared(point).abs()),
            ("the evidence", mass_on(point)),
            1e-6,
        );
    }
}

fn check_tails(input: &Input<'_>, faults: &mut Faults) {
    for noise in EXTREME_VARIANCES.map(|share| share * input.moments.variance) {
        for at in FAR_FIELDS.map(|field| input.moments.mean + field * noise.sqrt()) {
            let posterior = input.prior.posterior(at, noise);
            let Posterior { ln_evidence, mean, variance } = posterior;
            let is_sound = (ln_evidence + mean + variance).is_finite() && variance >= 0.0;
            faults.require(Property::Range, is_sound, || {
                format!("posterior({at:?}, {noise:?}) is {posterior:?}")
            });
        }
    }
}
