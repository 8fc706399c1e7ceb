//! `onsager fit` with a prior and a channel, given or learned.

use std::time::Instant;

use onsager::fit::{self, Assessment, Estimator, LearnedChannel, LearnedPrior};
use onsager::solver::Stop;
use serde_json::json;

use super::findings::{Bars, Findings, Run, describe_test_error, spreads, withhold};
use super::{Data, Fit, wild};
use crate::classes::Wanted;
use crate::failure::Failure;
use crate::model_file::Response;
use crate::parts::Part;
use crate::progress::Progress;
use crate::report::{Report, rounded};

impl Fit {
    pub(super) fn infer(&self) -> Result<(Data, Findings), Failure> {
        let prior = self.prior.as_ref().map(Part::build).transpose()?;
        let channel = self.channel.as_ref().map(Part::build).transpose()?;
        let mut estimator = Estimator::new().with_solver(self.solver.build());
        let mut wanted = Wanted::Either;
        if let Some(prior) = &prior {
            estimator = estimator.with_prior(&**prior);
        }
        if let Some(channel) = &channel {
            estimator = estimator.with_channel(&**channel);
            let has_signs = channel.outputs(0.0, 1.0).labels() == Some(&[-1.0, 1.0]);
            wanted = if has_signs { Wanted::Labels } else { Wanted::Numbers };
        }
        if self.no_intercept {
            estimator = estimator.without_intercept();
        }
        if self.keep_wild_rows {
            estimator = estimator.with_wild_rows();
        }
        let data = self.read(wanted)?;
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
        if let Some(LearnedChannel::Gaussian { variance }) = found.channel {
            details.number("noise_variance", "variance of the noise", variance);
        }
        wild::describe(&mut details, &found, &data.table);
        let (mut predictor, mut bars, clock) = (found.predictor(), None, Instant::now());
        // A saved model needs its variances, whether or not they are shown.
        if !self.no_errors || self.out.is_some() {
            let assessment = found.assess(&*matrix, &data.observations)?;
            if !self.no_errors {
                details.field("error_seconds", clock.elapsed().as_secs_f64());
                bars = describe_assessment(
                    &mut details,
                    &assessment,
                    self.prior.is_some() && self.channel.is_some(),
                );
            }
            predictor = assessment.predictor;
        }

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
        let prior =
            self.prior.as_ref().map_or("spike and Gaussian mixture".into(), Part::to_string);
        Ok(Findings {
            description: format!("prior {prior}, channel {shown}"),
            run,
            intercept: found.intercept,
            coefficients: found.coefficients,
            spreads: spreads(&*matrix),
            bars,
            details,
            chart: None,
            saved: (Response { channel, gain: 1.0 }, predictor),
        })
    }
}

/// A learned channel, as `--channel` would name it.
fn part(channel: LearnedChannel, write: impl Fn(f64) -> String) -> String {
    match channel {
        LearnedChannel::Gaussian { variance } => format!("gaussian:var={}", write(variance)),
        LearnedChannel::Probit { variance } => format!("probit:var={}", write(variance)),
        LearnedChannel::Logistic => "logistic".into(),
    }
}

fn describe_prior(report: &mut Report, prior: &LearnedPrior) {
    let LearnedPrior { density, weights, variances, .. } = prior;
    report
        .field("prior", json!({ "density": density, "weights": weights, "variances": variances }));
    report.row("share of non-zero coefficients", rounded(*density, 3));
}

fn describe_assessment(
    report: &mut Report,
    assessment: &Assessment,
    is_given: bool,
) -> Option<Bars> {
    assessment.test_error.into_iter().for_each(|error| describe_test_error(report, error));
    assessment
        .test_error_without_wild_rows
        .into_iter()
        .for_each(|error| wild::describe_test_error(report, error));
    let uncertainty =
        assessment.uncertainty.as_ref().map_err(|reason| withhold(report, reason)).ok()?;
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
    let (standard_errors, chances) =
        (uncertainty.standard_errors.clone(), uncertainty.inclusion_probabilities.clone());
    Some(Bars { centres: None, standard_errors, chances })
}
