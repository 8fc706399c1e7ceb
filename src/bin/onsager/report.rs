//! A command's results, as a JSON object and as text for people.

use onsager::experiment::Average;
use serde_json::{Map, Value};

#[derive(Debug, Default)]
pub struct Report {
    fields: Map<String, Value>,
    lines: Vec<String>,
    stopped_short: bool,
}

impl Report {
    pub fn new(title: impl Into<String>) -> Self {
        Self { lines: vec![title.into(), String::new()], ..Self::default() }
    }

    /// Adds a value to the JSON alone. A number that is not finite becomes `null`.
    pub fn field(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.fields.insert(key.into(), value.into());
        self
    }

    /// Adds values that do not exist to the JSON.
    pub fn nulls(&mut self, keys: &[&str]) -> &mut Self {
        keys.iter().fold(self, |report, key| report.field(key, ()))
    }

    /// Adds a labelled line to the text alone.
    pub fn row(&mut self, label: &str, text: impl AsRef<str>) -> &mut Self {
        self.line(format!("  {label:<33} {}", text.as_ref()))
    }

    /// Adds a labelled row of a table to the text alone.
    pub fn cells(&mut self, label: &str, cells: impl IntoIterator<Item = String>) -> &mut Self {
        let text: String = cells.into_iter().map(|cell| format!("{cell:<13} ")).collect();
        self.row(label, text.trim_end())
    }

    /// Adds the lines and the values of another report.
    pub fn append(&mut self, other: &Self) {
        self.lines.extend_from_slice(&other.lines);
        self.fields.extend(other.fields.clone());
    }

    pub fn line(&mut self, line: impl Into<String>) -> &mut Self {
        self.lines.push(line.into());
        self
    }

    /// Adds a number, which may not exist, to both.
    pub fn number(&mut self, key: &str, label: &str, value: impl Into<Option<f64>>) -> &mut Self {
        let value = value.into();
        self.field(key, value).row(label, value.map_or("none".into(), digits))
    }

    /// Adds a mean over trials with its standard error, and the prediction of it.
    pub fn beside_theory(
        &mut self,
        key: &str,
        label: &str,
        measured: Option<Average>,
        predicted: Option<f64>,
    ) -> &mut Self {
        let measured = measured.filter(|average| !average.mean.is_nan());
        let mean = measured.map(|average| average.mean);
        let error = measured.and_then(|average| average.standard_error);
        let doubt = error.map_or(String::new(), |error| format!(" +- {}", rounded(error, 2)));
        self.field(key, mean)
            .field(&format!("{key}_standard_error"), error)
            .row(label, mean.map_or("none".into(), digits) + &doubt)
            .number(&format!("predicted_{key}"), "  predicted by theory", predicted)
    }

    pub fn solve_seconds(&mut self, seconds: f64) -> &mut Self {
        self.field("solve_seconds", seconds).row("seconds in the solver", rounded(seconds, 3))
    }

    /// Says in both why something is absent.
    pub fn reason(&mut self, key: &str, label: &str, reason: impl ToString) -> &mut Self {
        let reason = reason.to_string();
        self.row(label, &reason).field(key, reason)
    }

    /// Says why the theory's values are `null`.
    pub fn no_prediction(&mut self, reason: &onsager::Error) -> &mut Self {
        self.reason("no_prediction", "no prediction, because", reason)
    }

    /// Records whether the solver converged, which sets the exit status.
    pub fn converged(&mut self, converged: bool) -> &mut Self {
        self.stopped_short = !converged;
        self.field("converged", converged)
    }

    pub fn stopped_short(&self) -> bool {
        self.stopped_short
    }

    pub fn to_text(&self) -> String {
        self.lines.join("\n")
    }

    pub fn write_json(&self, out: impl std::io::Write) -> std::io::Result<()> {
        Ok(serde_json::to_writer(out, &self.fields)?)
    }

    pub fn into_fields(self) -> Map<String, Value> {
        self.fields
    }
}

/// Six significant digits, without trailing zeros.
pub fn digits(value: f64) -> String {
    rounded(value, 6)
}

pub fn rounded(value: f64, significant: usize) -> String {
    let value: f64 = format!("{value:.*e}", significant - 1).parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".into(),
        f64::INFINITY => if value > 0.0 { "infinite" } else { "-infinite" }.into(),
        1e-3..1e6 => format!("{value}"),
        _ => format!("{value:e}"),
    }
}
