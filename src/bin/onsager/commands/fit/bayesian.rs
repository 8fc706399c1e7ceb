//! `onsager fit` with a prior and a channel, given or learned.

use std::time::Instant;

use onsager::fit::{self, Assessment, Estimator, LearnedChannel, LearnedPrior, Withheld};
use onsager::solver::Stop;
use serde_json::json;

use super::findings::{Bars, Findings, Run, describe_test_error, listed, spreads, withhold};
use super::{Data, Fit};
use crate::classes::Wanted;
use crate::failure::Failure;
use crate::model_file::Response;
use crate::parts::{Part, open_outliers};
use crate::progress::Progress;
use crate::report::{Report, rounded};

impl Fit {
    pub(super) fn infer(&self, seed: u64) -> Result<(Data, Findings), Failure> {
        let mut estimator = Estimator::new().with_solver(self.solver.build()).with_seed(seed);
        let (mut wanted, mut given) = (Wanted::Either, None);
        if let Some(prior) = &self.prior {
            estimator = estimator.with_prior(prior.build()?);
        }
        if let Some(noise) = self.channel.as_ref().and_then(open_outliers) {
            (estimator, wanted) = (estimator.with_outliers(noise), Wanted::Numbers);
        } else if let Some(part) = &self.channel {
            let channel = part.build()?;
            let has_signs = channel.outputs(0.0, 1.0).labels() == Some(&[-1.0, 1.0]);
            wanted = if has_signs { Wanted::Labels } else { Wanted::Numbers };
            given = Some((channel, part.name() == "logistic" && self.prior.is_none()));
        }
        if self.no_intercept {
            estimator = estimator.without_intercept();
        }
        // A saved model needs its variances, whether or not they are shown.
        if self.no_errors && self.out.is_none() {
            estimator = estimator.without_errors();
        }
        if let Some(sweeps) = self.sweeps {
            estimator = estimator.with_sweeps(sweeps);
        }
        let data = self.read(wanted)?;
        // Labels get the logistic channel anyway under the default prior, and can then be sampled exactly.
        if let Some((channel, _)) =
            given.filter(|&(_, is_default)| !is_default || data.classes.is_none())
        {
            estimator = estimator.with_channel(channel);
        }
        let estimator = estimator.with_covariates(&data.covariates);
        let findings = self.infer_from(&estimator, &data).map_err(|error| self.blame(error))?;
        Ok((data, findings))
    }

    fn infer_from(&self, estimator: &Estimator<'_>, data: &Data) -> onsager::Result<Findings> {
        let (clock, progress) = (Instant::now(), Progress::new("iterations", None));
        let matrix = crate::cluster::operator(&data.table)?;
        let found = estimator.fit_observed(&*matrix, &data.observations, progress.of_solver())?;
        let fit::Fit { method, stop, iterations, residual, .. } = found;
        let run =
            Run { method, stop, iterations, residual, seconds: clock.elapsed().as_secs_f64() };
        drop(progress);

        let mut details = Report::default();
        if stop == Stop::Contradiction {
            details.row("", "choose a channel with noise, such as probit or logistic");
        }
        found.prior.iter().for_each(|learned| describe_prior(&mut details, learned));
        if let Some(
            LearnedChannel::Gaussian { variance } | LearnedChannel::Outliers { variance, .. },
        ) = found.channel
        {
            details.number("noise_variance", "variance of the noise", variance);
        }
        let mut bars = None;
        if !self.no_errors {
            let clock = Instant::now();
            let assessment = found.assess(&*matrix, &data.observations)?;
            details.field("error_seconds", clock.elapsed().as_secs_f64());
            bars = describe_assessment(
                &mut details,
                &assessment,
                &data.observations,
                self.prior.is_some() && found.channel.is_none(),
            );
            describe_rows(
                &mut details,
                &assessment,
                matches!(found.channel, Some(LearnedChannel::Gaussian { .. })),
            );
        }
        let predictor = found.predictor();

        let (channel, shown) = match found.channel {
            Some(learned) => (
                Some(part(learned, |value| format!("{value:?}"))),
                part(learned, |value| rounded(value, 3)),
            ),
            None => (
                self.channel.as_ref().map(Part::to_string),
                self.channel.iter().map(Part::to_string).collect(),
            ),
        };
        let prior = self.prior.as_ref().map_or("large and small effects".into(), Part::to_string);
        Ok(Findings {
            description: format!("prior {prior}, channel {shown}"),
            run,
            intercept: found.intercept,
            coefficients: found.coefficients,
            spreads: spreads(&*matrix),
            bars,
            details,
            chart: None,
            curve: None,
            saved: (Response { channel, gain: 1.0 }, predictor),
        })
    }
}

/// A learned channel, as `--channel` would name it.
fn part(channel: LearnedChannel, write: impl Fn(f64) -> String) -> String {
    match channel {
        LearnedChannel::Gaussian { variance } => format!("gaussian:var={}", write(variance)),
        LearnedChannel::Probit { variance } => format!("probit:var={}", write(variance)),
        LearnedChannel::Outliers { variance, fraction, outlier_variance } => {
            let [variance, fraction, outlying] = [variance, fraction, outlier_variance].map(write);
            format!("outliers:var={variance},fraction={fraction},outlier-var={outlying}")
        }
        LearnedChannel::Logistic => "logistic".into(),
    }
}

fn describe_prior(report: &mut Report, prior: &LearnedPrior) {
    let LearnedPrior { density, slab_variance, background_variance, .. } = prior;
    let fields = json!({
        "density": density,
        "slab_variance": slab_variance,
        "background_variance": background_variance,
    });
    report.field("prior", fields);
    report.row("share of large effects", rounded(*density, 3));
}

/// Rows count from 0 in the JSON, and from 1 below any header in the text.
fn describe_rows(report: &mut Report, assessment: &Assessment, is_gaussian: bool) {
    let Assessment { outlying_rows, high_leverage_rows, leave_one_out: Some(_), .. } = assessment
    else {
        return;
    };
    report
        .field("outlying_rows", &outlying_rows[..])
        .field("high_leverage_rows", &high_leverage_rows[..]);
    let numbers =
        |rows: &[usize]| format!("row {}", listed(rows.iter().map(|row| (row + 1).to_string())));
    if !outlying_rows.is_empty() {
        report.row("outlying", numbers(outlying_rows));
        if is_gaussian {
            report.row("", "they were fitted; if they are errors, add --channel outliers");
        }
    }
    if !high_leverage_rows.is_empty() {
        report.row("of high leverage", numbers(high_leverage_rows));
        report.row("", "the fit leans on them, so check their values");
    }
}

fn describe_assessment(
    report: &mut Report,
    assessment: &Assessment,
    observations: &[f64],
    is_given: bool,
) -> Option<Bars> {
    assessment.test_error.into_iter().for_each(|error| describe_test_error(report, error));
    let uncertainty = assessment
        .uncertainty
        .as_ref()
        .map_err(|reason| {
            withhold(report, reason);
            if let Withheld::Misfit { .. } = reason {
                report.row("", "allow more noise; for overdispersed counts, leave --channel out");
            }
        })
        .ok()?;
    report.field("intercept_standard_error", uncertainty.intercept_standard_error);
    report.field("expected_mse", uncertainty.expected_mse);
    if is_given {
        report.number("expected_mse", "error expected on these data", uncertainty.expected_mse);
        report.number(
            "predicted_mse",
            "error predicted by theory",
            uncertainty.predicted_mse.as_ref().ok().copied(),
        );
        if let Err(reason) = &uncertainty.predicted_mse {
            report.no_prediction(reason);
        }
    }
    let mean = observations.iter().sum::<f64>() / observations.len() as f64;
    let variance =
        observations.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / observations.len() as f64;
    Some(Bars {
        explained: assessment.test_error.map(|error| 1.0 - error.mse / variance),
        centres: None,
        standard_errors: uncertainty.standard_errors.clone(),
        chances: uncertainty.inclusion_probabilities.clone(),
        confidence_intervals: uncertainty.confidence_intervals(),
        credible_intervals: Some(uncertainty.credible_intervals.clone()),
        credible_sets: uncertainty.credible_sets.clone(),
    })
}
