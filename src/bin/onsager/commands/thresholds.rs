//! `onsager thresholds`.

use onsager::plot::Chart;
use onsager::theory::Bayes;

use super::flags::{EnsembleFlag, ModelFlags, PlotFlag};
use crate::failure::Failure;
use crate::report::Report;

const PLOTTED_RATIOS: u32 = 150;

#[derive(clap::Args)]
pub struct Thresholds {
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    ensemble: EnsembleFlag,
    #[command(flatten)]
    pub plot: PlotFlag,
}

impl Thresholds {
    pub fn run(&self) -> Result<Report, Failure> {
        let model = self.model.build()?;
        let ensemble = self.ensemble.ensemble.build()?;
        let mut report = Report::new(format!(
            "Phase transitions, matrix {}: {}",
            self.ensemble.ensemble, model.description
        ));
        let bayes = Bayes::for_ensemble(model.model(), &*ensemble)?;
        let found = match bayes.thresholds() {
            Err(reason @ onsager::Error::NoTheory { .. }) => {
                report.nulls(&["alpha_c", "alpha_it", "alpha_amp"]).no_prediction(&reason);
                return Ok(report);
            }
            found => found?,
        };
        let thresholds = [
            ("alpha_c", "message passing starts to learn", found.critical),
            ("alpha_it", "the best method's error drops", found.information),
            ("alpha_amp", "message passing's error drops", found.algorithmic),
        ];

        for (key, meaning, alpha) in thresholds {
            let value = alpha.map_or("none".into(), crate::report::digits);
            report.field(key, alpha).line(format!("  {key:<12}{value:<14}{meaning}"));
        }

        self.plot.draw(|| {
            let last = thresholds
                .iter()
                .filter_map(|threshold| threshold.2)
                .reduce(f64::max)
                .map_or(3.0, |alpha| 1.3 * alpha);
            let ratios =
                (1..=PLOTTED_RATIOS).map(|step| last * f64::from(step) / f64::from(PLOTTED_RATIOS));
            let points = ratios
                .map(|alpha| Ok((alpha, bayes.at(alpha)?)))
                .collect::<onsager::Result<Vec<_>>>()?;
            let chart = Chart::new(&model.description, "alpha", "mean squared error")
                .line(
                    "message passing",
                    points.iter().map(|(alpha, at)| (*alpha, at.algorithm.mse)),
                )
                .dashed("best possible", points.iter().map(|(alpha, at)| (*alpha, at.optimum.mse)));
            Ok(thresholds
                .iter()
                .filter_map(|&(key, _, alpha)| Some((key, alpha?)))
                .fold(chart, |chart, (key, alpha)| chart.vertical(key, alpha)))
        })?;
        Ok(report)
    }
}
