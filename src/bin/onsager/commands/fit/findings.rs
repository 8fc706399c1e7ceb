//! What either kind of fit found, as a report, a table and a plot.

use std::path::Path;

use onsager::fit::Predictor;
use onsager::operator::Operator;
use onsager::plot::Chart;
use onsager::solver::{Method, Stop};

use super::Data;
use crate::classes;
use crate::commands::flags::by_iteration;
use crate::failure::Failure;
use crate::input::Table;
use crate::model_file::Response;
use crate::output::{Column, write_table};
use crate::report::{Report, digits, rounded};

/// The most coefficients, sets or rows that a report lists, and the most that a plot names.
const LISTED: usize = 10;
const NAMED: usize = 15;

pub const EFFECT: &str = "effect of one standard deviation";

/// Standard errors on each side of a 95% interval.
pub const REACH: f64 = 1.959_963_984_540_054;

/// The keys that only one kind of fit has, or that may not exist.
const OPTIONAL_KEYS: [&str; 19] = [
    "standard_errors",
    "inclusion_probabilities",
    "credible_sets",
    "credible_intervals",
    "confidence_intervals",
    "debiased_coefficients",
    "p_values",
    "objective",
    "gap",
    "lambda",
    "standardised",
    "test_mse",
    "test_log_loss",
    "test_error_rate",
    "outlying_rows",
    "high_leverage_rows",
    "expected_mse",
    "predicted_mse",
    "error_seconds",
];

pub struct Findings {
    pub description: String,
    pub run: Run,
    pub coefficients: Vec<f64>,
    /// The [`spreads`] of their columns.
    pub spreads: Vec<f64>,
    pub intercept: Option<f64>,
    pub bars: Option<Bars>,
    /// The lines and keys that are particular to the kind of fit.
    pub details: Report,
    /// A plot to draw in place of the coefficients.
    pub chart: Option<Chart>,
    /// A plot to draw beside them.
    pub curve: Option<Chart>,
    pub saved: (Response, Predictor),
}

pub struct Run {
    pub method: Method,
    pub stop: Stop,
    pub iterations: usize,
    pub residual: f64,
    pub seconds: f64,
}

/// Error bars. A coefficient that has none holds NaN or infinity, which is never shown.
pub struct Bars {
    /// The debiased estimates, if the bars belong to those.
    pub centres: Option<Vec<f64>>,
    pub standard_errors: Vec<f64>,
    /// P-values with debiased estimates, and otherwise inclusion probabilities.
    pub chances: Vec<f64>,
    pub confidence_intervals: Vec<[f64; 2]>,
    pub credible_intervals: Option<Vec<[f64; 2]>>,
    pub credible_sets: Option<Vec<Vec<usize>>>,
    /// The share of the target's variance that the fit explains on rows that were left out.
    pub explained: Option<f64>,
}

pub fn name(table: &Table, column: usize) -> String {
    table
        .names
        .as_ref()
        .map_or_else(|| format!("coefficient {}", column + 1), |names| names[column].clone())
}

/// The standard deviation of each column, or the size of one that is constant.
pub fn spreads(matrix: &dyn Operator) -> Vec<f64> {
    let rows = matrix.shape().rows as f64;
    let spread = |(sum, square): (&f64, &f64)| {
        let variance = square / rows - (sum / rows).powi(2);
        if variance > 1e-14 * square / rows { variance } else { square / rows }.sqrt()
    };
    match matrix.margins(None) {
        Some([_, columns]) => columns.sums.iter().zip(&columns.squares).map(spread).collect(),
        None => vec![1.0; matrix.shape().columns],
    }
}

/// The columns with a coefficient, from the largest effect on the predictions to the smallest.
pub fn by_effect(coefficients: &[f64], spreads: &[f64]) -> Vec<usize> {
    let effect = |at: usize| coefficients[at].abs() * spreads[at];
    let mut order: Vec<usize> = (0..spreads.len()).filter(|&at| coefficients[at] != 0.0).collect();
    order.sort_by(|&left, &right| effect(right).total_cmp(&effect(left)));
    order
}

impl Findings {
    pub fn report(&self, Data { table, classes, covariates, .. }: &Data) -> Report {
        let mut report = Report::new(format!(
            "Fit to {} rows and {} columns: {}",
            table.rows, table.columns, self.description
        ));
        report.field("coefficients", &self.coefficients[..]).field("intercept", self.intercept);
        report
            .field("names", table.names.clone())
            .field("model", &*self.description)
            .nulls(&OPTIONAL_KEYS);
        report.field("positive_class", classes.as_ref().map(|classes| classes.positive.clone()));
        if let Some(classes) = classes {
            let [positive, negative] = [&classes.positive, &classes.negative].map(classes::text);
            report.row(
                "classes",
                format!(
                    "{} (positive) against {}",
                    positive.escape_debug(),
                    negative.escape_debug()
                ),
            );
        }
        let Run { method, stop, iterations, residual, seconds } = self.run;
        report.converged(stop == Stop::Converged).field("stop", stop.to_string());
        report
            .field("solver", method.to_string().to_lowercase())
            .field("iterations", iterations)
            .field("residual", residual);
        report.row("the solver", format!("{method} {stop} after {iterations} iterations"));
        report.solve_seconds(seconds);
        report.append(&self.details);
        if let Some(bars @ Bars { centres, standard_errors, chances, .. }) = &self.bars {
            let interval = |ends: &[f64; 2]| (ends[1] - ends[0]).is_finite().then(|| ends.to_vec());
            let each = |ends: &[[f64; 2]]| ends.iter().map(interval).collect::<Vec<_>>();
            report
                .field("confidence_intervals", each(&bars.confidence_intervals))
                .field("credible_intervals", bars.credible_intervals.as_deref().map(each))
                .field("credible_sets", bars.credible_sets.clone())
                .field("standard_errors", &standard_errors[..])
                .field("debiased_coefficients", centres.clone());
            report.field(
                if centres.is_some() { "p_values" } else { "inclusion_probabilities" },
                &chances[..],
            );
        }
        if !matches!(stop, Stop::NoMinimiser | Stop::Contradiction) {
            self.list(report.line(""), table, covariates);
        }
        report
    }

    /// The estimate to which a coefficient's standard error belongs, and 1.96 of those.
    fn interval(&self, column: usize) -> Option<(f64, f64)> {
        let bars = self.bars.as_ref()?;
        let centre = bars.centres.as_ref().unwrap_or(&self.coefficients)[column];
        Some((centre, REACH * bars.standard_errors[column])).filter(|(_, reach)| reach.is_finite())
    }

    fn list(&self, report: &mut Report, table: &Table, covariates: &[usize]) {
        let headings: &[&str] = match &self.bars {
            Some(Bars { centres: Some(_), .. }) => {
                &["estimate", "debiased", "95% from", "to", "p-value"]
            }
            Some(_) => &["estimate", "95% credible", "to", "inclusion"],
            None => &["estimate"],
        };
        report.cells("largest effects", headings.iter().map(|&heading| heading.to_owned()));
        let (fixed, free): (Vec<usize>, Vec<usize>) = by_effect(&self.coefficients, &self.spreads)
            .iter()
            .partition(|at| covariates.contains(at));
        for &column in free.iter().take(LISTED).chain(fixed.iter().take(LISTED)) {
            let bar = self.interval(column).zip(self.bars.as_ref()).map(|((centre, _), bars)| {
                let debiased = bars.centres.is_some().then_some(centre);
                let ends = bars.credible_intervals.as_ref().unwrap_or(&bars.confidence_intervals);
                let values = debiased.into_iter().chain(ends[column]);
                let chance = bars.chances[column];
                let chance = match debiased {
                    Some(_) => rounded(chance, 3),
                    None if fixed.contains(&column) => "covariate".into(),
                    None => format!("{chance:.3}"),
                };
                values.map(|value| rounded(value, 4)).chain([chance])
            });
            let cells =
                [digits(self.coefficients[column])].into_iter().chain(bar.into_iter().flatten());
            report.cells(&name(table, column).escape_debug().to_string(), cells);
        }
        if let Some(intercept) = self.intercept {
            report.row("intercept", digits(intercept));
        }
        if let Some(sets) = self.bars.as_ref().and_then(|bars| bars.credible_sets.as_ref()) {
            self.list_sets(report.line(""), table, sets, !covariates.is_empty());
        }
        if table.columns > LISTED {
            report.line("").line(format!(
                "Add --coefficients FILE.csv or --json for all {} coefficients.",
                table.columns
            ));
        }
    }

    /// From the largest effect to the smallest.
    fn by_size<'s>(&self, sets: &'s [Vec<usize>]) -> Vec<&'s [usize]> {
        let effect = |set: &[usize]| {
            set.iter().map(|&at| (self.coefficients[at] * self.spreads[at]).abs()).sum::<f64>()
        };
        let mut sets: Vec<&[usize]> = sets.iter().map(Vec::as_slice).collect();
        sets.sort_by(|left, right| effect(right).total_cmp(&effect(left)));
        sets
    }

    fn list_sets(
        &self,
        report: &mut Report,
        table: &Table,
        sets: &[Vec<usize>],
        has_covariates: bool,
    ) {
        if sets.is_empty() {
            let doubt = "column, and no set of correlated columns, is 95% sure to have an effect";
            // On a few rows, noise alone can seem to explain much.
            let least = f64::max(0.1, 20.0 / table.rows as f64);
            match self.bars.as_ref().and_then(|bars| bars.explained).filter(|&own| own > least) {
                _ if has_covariates => report.line(format!(
                    "Beside the covariates, nothing stands out from noise: no {doubt}."
                )),
                Some(share) => report
                    .line(format!(
                        "Together the columns explain {:.0}% of the variance on new rows.",
                        100.0 * share
                    ))
                    .line(format!("But no one {doubt}.")),
                None => report.line(format!("Nothing stands out from noise: no {doubt}.")),
            };
            return;
        }
        let sets = self.by_size(sets);
        report.line("  Each credible set holds an effect with probability 95%:");
        for (place, set) in sets.iter().take(LISTED).enumerate() {
            let names = set.iter().map(|&column| name(table, column).escape_debug().to_string());
            report.row(&format!("set {}", place + 1), listed(names));
        }
        if sets.len() > LISTED {
            report.row("", format!("and {} more sets", sets.len() - LISTED));
        }
    }

    pub fn write_table(&self, path: &Path, table: &Table) -> Result<(), Failure> {
        let mut columns = vec![("coefficient", Column::Numbers(&self.coefficients))];
        let ends = |intervals: &[[f64; 2]]| {
            [0, 1].map(|end| intervals.iter().map(|own| own[end]).collect::<Vec<f64>>())
        };
        let bars = self.bars.as_ref();
        let confidence = bars.map(|own| ends(&own.confidence_intervals));
        let credible = bars.and_then(|own| own.credible_intervals.as_deref().map(ends));
        let sets = bars.and_then(|own| own.credible_sets.as_deref()).map(|sets| {
            let mut places = vec![String::new(); self.coefficients.len()];
            for (place, set) in self.by_size(sets).iter().enumerate() {
                set.iter().for_each(|&at| places[at] = (place + 1).to_string());
            }
            places
        });
        if let Some(Bars { centres, standard_errors, chances, .. }) = &self.bars {
            columns
                .extend(centres.as_deref().map(|centres| ("debiased", Column::Numbers(centres))));
            columns.push(("standard_error", Column::Numbers(standard_errors)));
            columns.push((
                if centres.is_some() { "p_value" } else { "inclusion_probability" },
                Column::Numbers(chances),
            ));
        }
        let names =
            [["confidence_lower", "confidence_upper"], ["credible_lower", "credible_upper"]];
        for (names, ends) in names.into_iter().zip([&confidence, &credible]) {
            columns.extend(
                names.into_iter().zip(ends.iter().flatten().map(|own| Column::Numbers(own))),
            );
        }
        columns.extend(sets.as_deref().map(|sets| ("credible_set", Column::Words(sets))));
        write_table(path, table.names.as_deref(), &columns)
    }

    pub fn charts(&self, table: &Table) -> Vec<Chart> {
        [self.chart(table)].into_iter().chain(self.curve.clone()).collect()
    }

    fn chart(&self, table: &Table) -> Chart {
        let (chart, spreads) = (Chart::new(&self.description, "column", EFFECT), &self.spreads);
        let bar = |at: usize| {
            self.interval(at)
                .map(|(centre, reach)| ((at + 1) as f64, centre * spreads[at], reach * spreads[at]))
        };
        let effects: Vec<f64> =
            self.coefficients.iter().zip(spreads).map(|(value, spread)| value * spread).collect();
        let (bars, points) = ((0..effects.len()).filter_map(bar), by_iteration(&effects));
        let named =
            |at: usize| Some((((at + 1) as f64, effects[at]), table.names.as_ref()?[at].clone()));
        let chart = chart.names(
            by_effect(&self.coefficients, spreads).into_iter().take(NAMED).filter_map(named),
        );
        match (&self.chart, &self.bars) {
            (Some(own), _) => own.clone(),
            (_, Some(Bars { centres: Some(_), .. })) => chart
                .points_with_errors("debiased, with 95% interval", bars)
                .points("estimate", points),
            (_, Some(_)) => {
                chart.points_with_errors("posterior mean, with 1.96 standard errors", bars)
            }
            (_, None) => chart.points("estimate", points),
        }
    }
}

/// The first few, and the number of the rest.
pub fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let (rest, first) =
        (items.len().saturating_sub(LISTED), items.take(LISTED).collect::<Vec<_>>().join(", "));
    if rest == 0 { first } else { format!("{first} and {rest} more") }
}

/// Reports the errors to expect on new rows.
pub fn describe_test_error(report: &mut Report, error: onsager::fit::TestError) {
    match error.log_loss.zip(error.error_rate) {
        Some((log_loss, rate)) => report
            .number("test_error_rate", "share wrong on new rows", rate)
            .number("test_log_loss", "log-loss on new rows", log_loss),
        None => report.number("test_mse", "mean squared error on new rows", error.mse),
    };
}

pub fn withhold(report: &mut Report, reason: impl ToString) {
    report.reason("no_errors", "no error bars, because", reason);
}
