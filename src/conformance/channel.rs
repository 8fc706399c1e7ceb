use rand::RngExt;
use rand_distr::StandardNormal;

use super::{
    DRAWS, EXTREME_VARIANCES, FAR_FIELDS, Faults, Property, answers_agree, batch_answers,
    derivative,
};
use crate::channel::{Channel, Score, average_over_outputs};
use crate::error::positive;
use crate::numeric::quadrature::Tolerance;
use crate::random::stream;
use crate::{Message, Variance};

/// Checks a channel's evidence and predictions against numerical integration, its score against
/// the derivatives of its evidence, its sampler against its density, and its tails.
///
/// `power` is the mean square of `z` in your problems, which sets the scale of the tests.
pub fn check_channel(channel: &dyn Channel, power: f64) -> Result<(), Faults> {
    let mut faults = Faults::default();
    let kinks = channel.kinks();
    faults.require(Property::Declarations, kinks.is_sorted(), || {
        format!("the kinks {kinks:?} are not in order")
    });
    if faults.accept(Property::Range, positive("the power", power)).is_some() {
        let mut rng = stream(0, 0);
        for (field, share) in [(0.0, 1.0), (0.6, 0.2), (-0.9, 1e-3)] {
            let (mean, variance) = (field * power.sqrt(), share * power);
            let mut draw = |_| {
                channel
                    .sample(mean + variance.sqrt() * rng.sample::<f64, _>(StandardNormal), &mut rng)
            };
            let draws: Vec<f64> = (0..DRAWS).map(&mut draw).collect();
            check_integrals(channel, mean, variance, &mut faults);
            check_derivatives(channel, &draws[..11], mean, variance, &mut faults);
            check_sampler(channel, &draws, mean, variance, &mut faults);
            check_tails(channel, &draws[..3], power, &mut faults);
        }
    }
    faults.into_result()
}

fn check_integrals(channel: &dyn Channel, mean: f64, variance: f64, faults: &mut Faults) {
    let Some(declared) = faults.accept(Property::Moments, channel.predict(mean, variance)) else {
        return;
    };
    let moments = |y: f64, _| [1.0, y - declared.mean, (y - declared.mean).powi(2)];
    let integrals =
        average_over_outputs(channel, mean, variance, Tolerance::new([0.0; 3]), moments);
    let Some([mass, shift, scatter]) = faults.accept(Property::Normalisation, integrals) else {
        return;
    };
    let total = format_args!("the integral of the evidence over outputs({mean:?}, {variance:?})");
    faults.compare(Property::Normalisation, (total, mass), ("a probability", 1.0), 1e-7);
    // Heavy tails put some of the variance beyond the outputs' edges.
    let integrated = [
        (
            "mean",
            declared.mean,
            declared.mean + shift,
            1e-6 * (declared.variance.sqrt() + declared.mean.abs()),
        ),
        (
            "variance",
            declared.variance,
            scatter - shift * shift,
            1e-4 * declared.variance + 1e-12 * declared.power(),
        ),
    ];
    for (name, found, expected, allowed) in integrated {
        let what = format_args!("the {name} of predict({mean:?}, {variance:?})");
        faults.compare(Property::Moments, (what, found), ("integration", expected), allowed);
    }
}

fn check_derivatives(
    channel: &dyn Channel,
    draws: &[f64],
    at: f64,
    variance: f64,
    faults: &mut Faults,
) {
    let (means, variances) = (vec![at; draws.len()], vec![variance; draws.len()]);
    let deviation = variance.sqrt();
    let step = 1e-3 * deviation;
    let batches = [Variance::Shared(variance), Variance::Each(&variances)].map(|variance| {
        batch_answers(draws.len(), |out| {
            channel.scores(draws, Message { mean: &means, variance }, out)
        })
    });
    for (index, &y) in draws.iter().enumerate() {
        let Score { ln_evidence, slope, curvature } = channel.score(y, at, variance);
        let (expected, doubt) =
            derivative(at, step, |at| channel.score(y, at, variance).ln_evidence);
        let what = format_args!("the slope of score({y:?}, {at:?}, {variance:?})");
        faults.compare(
            Property::FirstDerivative,
            (what, slope),
            ("its ln_evidence", expected),
            doubt + 1e-6 / deviation,
        );

        let (expected, doubt) = derivative(at, step, |at| channel.score(y, at, variance).slope);
        let what = format_args!("the curvature of score({y:?}, {at:?}, {variance:?})");
        faults.compare(
            Property::SecondDerivative,
            (what, curvature),
            ("its slope", expected),
            doubt + 1e-6 / variance,
        );

        let units = [1.0, deviation.recip(), variance.recip()];
        let agree = batches
            .iter()
            .all(|batch| answers_agree(batch[index], [ln_evidence, slope, curvature], units));
        faults.require(Property::Batch, agree, || {
            format!("scores differs from score({y:?}, {at:?}, {variance:?})")
        });

        let moved = || channel.score(y + deviation, at + deviation, variance).ln_evidence;
        let is_as_declared = !channel.is_additive() || (moved() - ln_evidence).abs() < 1e-6;
        faults.require(Property::Declarations, is_as_declared, || {
            "the channel says that it is additive, but is not".into()
        });
    }
}

/// Compares smooth steps in `y`, which a sum over counts handles as well as an integral does.
fn check_sampler(
    channel: &dyn Channel,
    draws: &[f64],
    mean: f64,
    variance: f64,
    faults: &mut Faults,
) {
    let refused = draws.iter().take(200).find(|&&y| !y.is_finite() || channel.validate(y).is_err());
    faults.require(Property::Declarations, refused.is_none(), || {
        format!("validate refuses the sample {refused:?}")
    });
    let mut sorted = draws.to_vec();
    sorted.sort_by(f64::total_cmp);
    let [low, middle, high] = [1, 5, 9].map(|tenths| sorted[tenths * DRAWS / 10]);
    let width = if high > low { 0.1 * (high - low) } else { variance.sqrt() };
    for cut in [low, middle, high] {
        let step = |y: f64| 0.5 + 0.5 * ((cut - y) / width).tanh();
        let integrals =
            average_over_outputs(channel, mean, variance, Tolerance::new([1e-7; 2]), |y, _| {
                [1.0, step(y)]
            });
        if let Ok([mass, below]) = integrals {
            let what = format_args!(
                "the share of samples below about {cut:?}, when z is N({mean:?}, {variance:?}),"
            );
            faults.compare_draws(what, draws.iter().map(|&y| step(y)), below / mass);
        }
    }
}

fn check_tails(channel: &dyn Channel, draws: &[f64], power: f64, faults: &mut Faults) {
    for variance in EXTREME_VARIANCES.map(|share| share * power) {
        for (&y, field) in draws.iter().flat_map(|y| FAR_FIELDS.map(|field| (y, field))) {
            let mean = field * variance.sqrt();
            let score = channel.score(y, mean, variance);
            // The posterior variance of z is `variance * (1 + variance * curvature)`.
            let is_sound = (score.ln_evidence + score.slope + score.curvature).is_finite()
                && variance * score.curvature >= -1.0 - 1e-6;
            faults.require(Property::Range, is_sound, || {
                format!("score({y:?}, {mean:?}, {variance:?}) is {score:?}")
            });
        }
    }
}
