//! The two classes of a target, which the library knows as -1 and +1.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::failure::Failure;
use crate::input::Target;

/// The labels as the user wrote them: numbers or words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Classes {
    pub negative: Value,
    pub positive: Value,
}

/// What a model makes of its target.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Labels,
    Numbers,
    /// Labels if there are two values, and otherwise numbers.
    Either,
}

/// The target as the library takes it, with its classes if it has them.
pub fn encode(
    target: Target,
    wanted: Wanted,
    positive: Option<&str>,
) -> Result<(Vec<f64>, Option<Classes>), Failure> {
    let (labels, indices): (Vec<Value>, Vec<usize>) = match target {
        Target::Words { classes, .. } if wanted == Wanted::Numbers => {
            return usage(format!(
                "the target holds words, such as {:?}, but this model needs numbers; try --loss logistic, or no model at all",
                classes[0]
            ));
        }
        Target::Numbers(_) if wanted == Wanted::Numbers && positive.is_some() => {
            return usage(
                "--positive needs a model for two classes, such as --loss logistic".into(),
            );
        }
        Target::Words { classes, indices } => {
            (classes.into_iter().map(Value::from).collect(), indices)
        }
        Target::Numbers(values) => match levels(&values, wanted, positive.is_some()) {
            Some(levels) => {
                let place = |value: &f64| levels.partition_point(|level| level < value);
                (
                    levels.iter().map(|&level| number(level)).collect(),
                    values.iter().map(place).collect(),
                )
            }
            None => return Ok((values, None)),
        },
    };
    let listed = labels.iter().take(12).map(|label| text(label).escape_debug().to_string());
    let listed = listed.collect::<Vec<_>>().join(", ");
    let chosen = match positive {
        Some(name) => labels.iter().position(|label| is_named(label, name.trim())),
        None if labels.len() == 2 => Some(1),
        None if labels.len() < 2 => {
            return usage(format!(
                "the target has only the class {listed}, so there is nothing to tell apart"
            ));
        }
        None => {
            return usage(format!(
                "the target has {} classes ({listed}); pass --positive LABEL to set one against the rest",
                labels.len()
            ));
        }
    };
    let Some(chosen) = chosen else {
        return usage(format!(
            "--positive is {:?}, but the target's classes are {listed}",
            positive.unwrap_or_default()
        ));
    };
    let negative = if labels.len() == 2 {
        labels[1 - chosen].clone()
    } else {
        format!("not {}", text(&labels[chosen])).into()
    };
    let signs = indices.iter().map(|&index| if index == chosen { 1.0 } else { -1.0 }).collect();
    Ok((signs, Some(Classes { negative, positive: labels[chosen].clone() })))
}

/// The sorted values of a numeric target that is to be read as classes.
fn levels(values: &[f64], wanted: Wanted, has_positive: bool) -> Option<Vec<f64>> {
    const MOST_CLASSES: usize = 1000;
    let mut levels = Vec::new();
    for value in values {
        if !levels.contains(value) {
            levels.push(*value);
        }
        if wanted == Wanted::Numbers || levels.len() > if has_positive { MOST_CLASSES } else { 2 } {
            return None;
        }
    }
    levels.sort_by(f64::total_cmp);
    match levels[..] {
        // A model for labels can be fitted to one class.
        [only @ (-1.0 | 0.0)] if wanted == Wanted::Labels => Some(vec![only, 1.0]),
        [1.0] if wanted == Wanted::Labels => Some(vec![-1.0, 1.0]),
        [_] => None,
        _ => Some(levels),
    }
}

/// A whole number is written with no decimal point.
fn number(value: f64) -> Value {
    if value == value as i32 as f64 { (value as i32).into() } else { value.into() }
}

fn is_named(label: &Value, name: &str) -> bool {
    match label.as_f64() {
        Some(value) => name.parse() == Ok(value),
        None => text(label).trim().to_lowercase() == name.to_lowercase(),
    }
}

pub fn text(label: &Value) -> String {
    label.as_str().map_or_else(|| label.to_string(), str::to_owned)
}

fn usage<T>(message: String) -> Result<T, Failure> {
    Err(Failure::Usage(message))
}
