//! `onsager ising theory`.

use onsager::ising::theory::{Learning, Prediction};
use onsager::plot::Chart;
use serde_json::json;

use super::cost::CostFlag;
use super::flags::GraphFlags;
use crate::commands::flags::PlotFlag;
use crate::failure::Failure;
use crate::report::{Report, digits};

const PLOTTED_RATIOS: u32 = 60;

#[derive(clap::Args)]
pub struct Theory {
    #[command(flatten)]
    law: GraphFlags,

    /// Samples for each spin
    #[arg(long, allow_negative_numbers = true)]
    alpha: f64,

    #[command(flatten)]
    cost: CostFlag,
    #[command(flatten)]
    pub plot: PlotFlag,
}

impl Theory {
    pub fn run(&self) -> Result<Report, Failure> {
        let Self { law, alpha, cost, .. } = self;
        let theory = Learning::new(law.graph.build()?, law.coupling, law.signs(), cost.loss())?;
        let prediction = theory.at(*alpha)?;

        let title = format!("graph {}, coupling {}, cost {cost}", law.graph, law.coupling);
        let mut report = Report::new(format!("Theory at alpha = {}: {title}", digits(*alpha)));
        if theory.is_approximate() {
            report.line("This is an approximation: it ignores the graph's short loops.").line("");
        }
        if cost.is_logarithmic() {
            report.line("With no penalty, this cost has the minimiser of screening.").line("");
        }
        report
            .number("rss", "squared error around a spin", prediction.rss)
            .number("q", "noise in the local field, Q", prediction.noise)
            .number("chi", "susceptibility, chi", prediction.susceptibility)
            .number("bias", "mean estimate / true coupling", prediction.bias)
            .number("least_alpha", "an estimate needs alpha above", theory.least_alpha())
            .field("approximate", theory.is_approximate());
        describe_degrees(&mut report, &prediction);
        self.plot.draw(|| self.chart(title, &theory, prediction.rss))?;
        Ok(report)
    }

    /// The error from just above the least alpha to well beyond the one asked for.
    fn chart(&self, title: String, theory: &Learning<'_>, rss: f64) -> Result<Chart, Failure> {
        let least = theory.least_alpha();
        let first = self.alpha.min(1.1 * least);
        let last = (3.0 * self.alpha).max(30.0 * least).min(Learning::MOST_ALPHA);
        let curve = (0..=PLOTTED_RATIOS).map(|step| {
            let alpha = first * (last / first).powf(f64::from(step) / f64::from(PLOTTED_RATIOS));
            Ok((alpha, theory.at(alpha.min(last))?.rss))
        });
        Ok(Chart::new(title, "alpha", "residual sum of squares")
            .line("theory", curve.collect::<onsager::Result<Vec<_>>>()?)
            .points(format!("alpha {}", digits(self.alpha)), [(self.alpha, rss)])
            .with_log_x()
            .with_log_y())
    }
}

/// What was left out, and the errors at each degree if there are several.
fn describe_degrees(report: &mut Report, Prediction { spins, truncation, .. }: &Prediction) {
    report.field("cut_degree", truncation.map(|cut| cut.degree));
    report.field("weight_left_out", truncation.map_or(0.0, |cut| cut.weight));
    if let Some(cut) = truncation {
        report
            .row("left out, as separable", format!("degrees from {}", cut.degree))
            .row("their share of the spins", digits(cut.weight));
    }
    if spins.len() == 1 && truncation.is_none() {
        report.nulls(&["degrees"]);
        return;
    }
    report.line("").cells("degree", ["share", "rss", "Q", "bias"].map(String::from));
    let mut degrees = Vec::new();
    for spin in spins {
        let (degree, bias) = (spin.biases.len(), spin.biases.first().copied());
        let numbers = [spin.share, spin.rss, spin.noise].into_iter().chain(bias);
        report.cells(&degree.to_string(), numbers.map(digits));
        degrees.push(json!({
            "degree": degree,
            "share": spin.share,
            "rss": spin.rss,
            "q": spin.noise,
            "chi": spin.susceptibility,
            "bias": bias,
        }));
    }
    report.field("degrees", degrees);
}
