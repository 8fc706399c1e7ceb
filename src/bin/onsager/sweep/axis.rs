//! One `--vary NAME=VALUES`.

use std::collections::HashSet;
use std::str::FromStr;

use super::grid::MAX_POINTS;

/// Enough for any grid, and few enough to hide rounding error.
const DIGITS: i32 = 12;

#[derive(Clone, Debug)]
pub struct Axis {
    /// A flag, such as `alpha`, or a flag and a key of its part, such as `prior.rho`.
    pub name: String,
    /// As they are written on the command line and in the table. None repeats.
    pub values: Vec<String>,
    pub log: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AxisError {
    #[error("an axis is NAME=VALUES, such as alpha=0.1:1:10 or prior.rho=0.1,0.2")]
    Form,
    #[error("`{0}` is neither a flag without its dashes (alpha) nor a key of a part (prior.rho)")]
    Name(String),
    #[error("`{0}` is not from:to:count, from:to:count:log or a,b,c")]
    Range(String),
    #[error("the end `{0}` is not a finite number")]
    End(String),
    #[error("the end {0} is not positive, as a log axis needs")]
    LogEnd(f64),
    #[error("the count `{0}` is not a whole number from 2 to {MAX_POINTS}")]
    Count(String),
    #[error("the list has an empty value")]
    EmptyValue,
    #[error("the value `{0}` comes twice")]
    RepeatedValue(String),
}

impl Axis {
    /// The values, unless any is a word.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        self.values.iter().map(|value| number(value)).collect()
    }
}

impl FromStr for Axis {
    type Err = AxisError;

    fn from_str(text: &str) -> Result<Self, AxisError> {
        let (name, values) = text.split_once('=').ok_or(AxisError::Form)?;
        if !name.splitn(2, '.').all(is_word) {
            return Err(AxisError::Name(name.to_owned()));
        }
        // A colon in a list belongs to a part, which then has a `key=value` too.
        let (values, log) = match values.split(':').collect::<Vec<_>>()[..] {
            _ if values.contains('=') || !values.contains(':') => (list(values)?, false),
            [from, to, count] => (range(from, to, count, false)?, false),
            [from, to, count, "log"] => (range(from, to, count, true)?, true),
            _ => return Err(AxisError::Range(values.to_owned())),
        };
        let mut seen = HashSet::new();
        if let Some(repeated) = values.iter().find(|&value| !seen.insert(value)) {
            return Err(AxisError::RepeatedValue(repeated.clone()));
        }
        let name = name.to_owned();
        Ok(Self { name, values, log })
    }
}

/// The text as a finite number.
pub fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

fn list(text: &str) -> Result<Vec<String>, AxisError> {
    let mut values: Vec<String> = Vec::new();
    for item in text.split(',').map(str::trim) {
        let is_further_key = item.contains('=') && !item.contains(':');
        match values.last_mut() {
            _ if item.is_empty() => return Err(AxisError::EmptyValue),
            Some(part) if is_further_key && part.contains(':') => part.extend([",", item]),
            _ => values.push(item.to_owned()),
        }
    }
    Ok(values)
}

fn range(from: &str, to: &str, count: &str, log: bool) -> Result<Vec<String>, AxisError> {
    let end = |text: &str| match number(text) {
        None => Err(AxisError::End(text.to_owned())),
        Some(end) if log && end <= 0.0 => Err(AxisError::LogEnd(end)),
        Some(end) => Ok(end),
    };
    let (from, to) = (end(from)?, end(to)?);
    let steps = match count.parse() {
        Ok(1) if from == to => 0,
        Ok(count @ 2..=MAX_POINTS) => count - 1,
        _ => return Err(AxisError::Count(count.to_owned())),
    };
    let value = |step: usize| {
        let [behind, ahead] = [step, steps - step].map(|part| part as f64 / steps as f64);
        match step {
            0 => from,
            _ if step == steps => to,
            _ if log => rounded(from.powf(ahead) * to.powf(behind), DIGITS),
            _ => clean_sum(from * ahead, to * behind),
        }
    };
    Ok((0..=steps).map(value).map(decimal).collect())
}

/// The sum, without the digits that cancellation has filled with rounding error.
fn clean_sum(a: f64, b: f64) -> f64 {
    let lost = (a.abs().max(b.abs()) / (a + b).abs()).log10() as i32;
    if lost >= DIGITS { 0.0 } else { rounded(a + b, DIGITS - lost) }
}

fn rounded(value: f64, digits: i32) -> f64 {
    let decimals = (digits - 1) as usize;
    format!("{value:.decimals$e}").parse().unwrap_or(value)
}

/// Whole numbers have no point, so that they suit flags that count.
fn decimal(value: f64) -> String {
    if value == 0.0 || (1e-4..1e16).contains(&value.abs()) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> String {
        text.parse::<Axis>().unwrap().values.join(" ")
    }

    #[test]
    fn ranges_give_clean_decimals() {
        assert_eq!(values("alpha=0.1:0.5:5"), "0.1 0.2 0.3 0.4 0.5");
        assert_eq!(values("x=-0.3:0.1:5"), "-0.3 -0.2 -0.1 0 0.1");
        assert_eq!(values("x=1:0:4"), "1 0.666666666667 0.333333333333 0");
        assert_eq!(values("x=2:2:1"), "2");
        assert_eq!(values("n=100:400:4"), "100 200 300 400");
        assert_eq!(values("n=100:10000:3:log"), "100 1000 10000");
        assert_eq!(values("channel.var=1e-8:1:5:log"), "1e-8 1e-6 0.0001 0.01 1");
        assert_eq!(values("x=-1e308:1e308:3"), "-1e308 0 1e308");
        let fine = values("x=-0.7:0.3:10001");
        assert!(fine.split(' ').all(|value| value.len() <= "-0.0001".len()));
    }

    #[test]
    fn lists_hold_words_and_whole_parts() {
        assert_eq!(values("solver=gamp, vamp"), "gamp vamp");
        assert_eq!(
            values("prior=gaussian:mean=1,var=2,rademacher,rademacher:p=0.1"),
            "gaussian:mean=1,var=2 rademacher rademacher:p=0.1"
        );
    }

    #[test]
    fn a_bad_axis_is_refused_with_its_cause() {
        use AxisError::*;
        for (text, error) in [
            ("alpha", Form),
            ("--alpha=1", Name("--alpha".into())),
            ("prior.=1", Name("prior.".into())),
            ("x=0:1", Range("0:1".into())),
            ("x=1:2:3:lin", Range("1:2:3:lin".into())),
            ("x=0:nan:3", End("nan".into())),
            ("x=0:1:3:log", LogEnd(0.0)),
            ("x=0:1:0", Count("0".into())),
            ("x=0:1:1", Count("1".into())),
            ("x=0:1:99999999999", Count("99999999999".into())),
            ("x=1,,2", EmptyValue),
            ("x=1:1:2", RepeatedValue("1".into())),
        ] {
            assert_eq!(text.parse::<Axis>().unwrap_err(), error);
        }
    }
}
