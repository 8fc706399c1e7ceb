//! `onsager thresholds`.

use onsager::Error;
use onsager::plot::Chart;
use onsager::theory::{Bayes, Penalised};

use super::flags::{EnsembleFlag, ModelFlags, PenalisedFlags, PlotFlag};
use crate::failure::Failure;
use crate::report::Report;

const PLOTTED_RATIOS: u32 = 150;

const KEYS: [&str; 3] = ["alpha_c", "alpha_it", "alpha_amp"];

#[derive(clap::Args)]
pub struct Thresholds {
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    penalised: PenalisedFlags,
    #[command(flatten)]
    ensemble: EnsembleFlag,
    #[command(flatten)]
    pub plot: PlotFlag,
}

impl Thresholds {
    pub fn run(&self) -> Result<Report, Failure> {
        let (model, description) = (self.model.build()?, self.model.to_string());
        let ensemble = self.ensemble.ensemble.build()?;
        let mut report = Report::new(format!(
            "Phase transitions, matrix {}: {}",
            self.ensemble.ensemble, description
        ));
        if let Err(reason @ Error::NoTheory { .. }) = ensemble.spectrum(0.5) {
            report.nulls(&KEYS).no_prediction(&reason);
        } else if let Some(estimator) = self.penalised.estimator()? {
            let theory = estimator.theory(model.as_dyn(), |alpha| ensemble.spectrum(alpha))?;
            report.row("estimator", &estimator.description).nulls(&KEYS);
            self.describe_pursuit(&mut report, &description, &theory)?;
        } else {
            let bayes = Bayes::for_ensemble(model.as_dyn(), &*ensemble)?;
            self.describe_bayes(&mut report, &description, &bayes)?;
        }
        Ok(report)
    }

    fn describe_bayes(
        &self,
        report: &mut Report,
        title: &str,
        bayes: &Bayes<'_>,
    ) -> Result<(), Failure> {
        let found = match bayes.thresholds() {
            Err(reason @ Error::NoTheory { .. }) => {
                report.nulls(&KEYS).no_prediction(&reason);
                return Ok(());
            }
            found => found?,
        };
        let thresholds = [
            ("alpha_c", "message passing starts to learn", found.critical),
            ("alpha_it", "the best method's error drops", found.information),
            ("alpha_amp", "message passing's error drops", found.algorithmic),
        ];
        self.describe(report, title, &thresholds, |chart, ratios| {
            let points = ratios
                .iter()
                .map(|&alpha| Ok((alpha, bayes.at(alpha)?)))
                .collect::<onsager::Result<Vec<_>>>()?;
            Ok(chart
                .line(
                    "message passing",
                    points.iter().map(|(alpha, at)| (*alpha, at.algorithm.mse)),
                )
                .dashed("best possible", points.iter().map(|(alpha, at)| (*alpha, at.optimum.mse))))
        })
    }

    fn describe_pursuit(
        &self,
        report: &mut Report,
        title: &str,
        theory: &Penalised<'_>,
    ) -> Result<(), Failure> {
        let line = ("alpha_amp", "basis pursuit finds the signal", theory.recovery_threshold()?);
        self.describe(report, title, &[line], |chart, ratios| {
            // Where no estimate meets the constraints, there is no error to draw.
            let errors = ratios.iter().filter_map(|&alpha| match theory.at(alpha) {
                Err(Error::NoUniqueMinimiser { .. }) => None,
                point => Some(point.map(|point| (alpha, point.errors.mse))),
            });
            Ok(chart.line("basis pursuit", errors.collect::<onsager::Result<Vec<_>>>()?))
        })
    }

    /// Lists some thresholds, and plots them on the `curves` of the error at the given ratios.
    fn describe(
        &self,
        report: &mut Report,
        title: &str,
        thresholds: &[(&str, &str, Option<f64>)],
        curves: impl FnOnce(Chart, &[f64]) -> onsager::Result<Chart>,
    ) -> Result<(), Failure> {
        for &(key, meaning, alpha) in thresholds {
            let value = alpha.map_or("none".into(), crate::report::digits);
            report.field(key, alpha).line(format!("  {key:<12}{value:<14}{meaning}"));
        }
        self.plot.draw(|| {
            let found = || thresholds.iter().filter_map(|&(key, _, alpha)| Some((key, alpha?)));
            let last = found().map(|found| 1.3 * found.1).reduce(f64::max).unwrap_or(3.0);
            let ratios: Vec<f64> = (1..=PLOTTED_RATIOS)
                .map(|step| last * f64::from(step) / f64::from(PLOTTED_RATIOS))
                .collect();
            let chart = curves(Chart::new(title, "alpha", "mean squared error"), &ratios)?;
            Ok(found().fold(chart, |chart, (key, alpha)| chart.vertical(key, alpha)))
        })
    }
}
