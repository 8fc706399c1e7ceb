//! The parts of a model, written `name` or `name:key=value,key=value`.

mod channels;
mod ensembles;
mod graphs;
mod penalised;
mod priors;

pub use channels::{CHANNELS, open_outliers};
pub use ensembles::ENSEMBLES;
pub use graphs::GRAPHS;
pub use penalised::{ChosenPenalty, Grouping, LOSSES, PENALTIES};
pub use priors::PRIORS;

use std::fmt;

use crate::failure::Failure;

/// The parts that one flag can name.
pub struct Catalogue<T: 'static> {
    noun: &'static str,
    families: &'static [Family<T>],
}

pub struct Family<T> {
    name: &'static str,
    /// `key=default`, or `key=` if it is required, or a bare `key` if it may be left out. A key
    /// that ends in `[]` takes a list, and `key=one|other` takes one of those words, by default the
    /// first. A last choice of `..` stands for any number.
    keys: &'static [&'static str],
    build: fn(&Settings) -> onsager::Result<T>,
}

/// A part whose spelling has been checked.
pub struct Part<T: 'static> {
    text: String,
    family: &'static Family<T>,
    settings: Settings,
}

/// The value of each key that has one.
#[derive(Clone, Default)]
struct Settings(Vec<(&'static str, Value)>);

#[derive(Clone)]
enum Value {
    Numbers(Vec<f64>),
    Word(&'static str),
}

impl Settings {
    fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|setting| setting.0 == key).map(|setting| &setting.1)
    }

    fn word(&self, key: &str) -> &'static str {
        if let Some(Value::Word(word)) = self.get(key) { word } else { "" }
    }

    fn list(&self, key: &str) -> Option<&[f64]> {
        if let Value::Numbers(values) = self.get(key)? { Some(values) } else { None }
    }

    /// The value of a key that may be left out, or be a word.
    fn number(&self, key: &str) -> Option<f64> {
        self.list(key).map(|values| values[0])
    }

    /// The values of a key that is required or has a default.
    fn values(&self, key: &str) -> &[f64] {
        self.list(key).unwrap_or(&[f64::NAN])
    }

    fn value(&self, key: &str) -> f64 {
        self.values(key)[0]
    }

    /// The value of a key that counts something, which errors call by this `name`.
    fn count(&self, key: &str, name: &'static str) -> onsager::Result<usize> {
        let value = self.value(key);
        if value >= 0.0 && value.fract() == 0.0 {
            return Ok(value as usize);
        }
        Err(onsager::Error::Parameter { name, value, requirement: "a whole number, from 0" })
    }
}

/// One entry of [`Family::keys`].
struct Key {
    name: &'static str,
    is_list: bool,
    default: Option<&'static str>,
}

impl Key {
    fn new(entry: &'static str) -> Self {
        let (name, default) =
            entry.split_once('=').map_or((entry, None), |(name, default)| (name, Some(default)));
        Self { name: name.trim_end_matches("[]"), is_list: name.ends_with("[]"), default }
    }

    fn parse(&self, text: &str) -> Result<Value, String> {
        let Some(words) = self.default.filter(|default| default.contains('|')) else {
            return self.parse_numbers(text).map(Value::Numbers);
        };
        let choice = words.split('|').find_map(|word| match word {
            ".." => self.parse_numbers(text).ok().map(Value::Numbers),
            _ => word.eq_ignore_ascii_case(text.trim()).then_some(Value::Word(word)),
        });
        choice.ok_or_else(|| format!("{} cannot be {text:?}", self.name))
    }

    fn parse_numbers(&self, text: &str) -> Result<Vec<f64>, String> {
        let name = self.name;
        if !self.is_list {
            return text
                .trim()
                .parse()
                .map(|value| vec![value])
                .map_err(|_| format!("{name} is {text:?}, which is not a number"));
        }
        let values: Result<_, _> = text.split('/').map(|value| value.trim().parse()).collect();
        values.map_err(|_| {
            format!("{name} is {text:?}, which is not a list of numbers such as -1/0/1")
        })
    }
}

impl<T> Family<T> {
    fn usage(&self) -> String {
        let describe = |key: Key| {
            let blank = if key.is_list { "A/B/.." } else { ".." };
            match key.default {
                Some("") => format!("{}={blank}", key.name),
                Some(default) => format!("{}={default}", key.name),
                None => format!("[{}={blank}]", key.name),
            }
        };
        let keys: Vec<_> = self.keys.iter().map(|entry| describe(Key::new(entry))).collect();
        if keys.is_empty() { self.name.into() } else { format!("{}:{}", self.name, keys.join(",")) }
    }

    fn settings(&self, text: &str) -> Result<Settings, String> {
        let keys: Vec<Key> = self.keys.iter().map(|entry| Key::new(entry)).collect();
        let mut settings = Settings::default();
        for setting in text.split(',').filter(|setting| !setting.trim().is_empty()) {
            let (name, value) =
                setting.split_once('=').ok_or_else(|| format!("{setting:?} is not key=value"))?;
            let key = keys.iter().find(|key| key.name.eq_ignore_ascii_case(name.trim()));
            let key = key.ok_or_else(|| format!("{} has no key {name:?}", self.name))?;
            if settings.get(key.name).is_some() {
                return Err(format!("{} is given twice", key.name));
            }
            settings.0.push((key.name, key.parse(value)?));
        }
        for key in &keys {
            let default = key.default.and_then(|choices| choices.split('|').next());
            match default.filter(|_| settings.get(key.name).is_none()) {
                Some("") => return Err(format!("{} needs a value for {}", self.name, key.name)),
                Some(default) => settings.0.push((key.name, key.parse(default)?)),
                None => {}
            }
        }
        Ok(settings)
    }
}

impl<T> Catalogue<T> {
    pub fn parse(&'static self, text: &str) -> Result<Part<T>, String> {
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        let Some(family) =
            self.families.iter().find(|family| family.name.eq_ignore_ascii_case(name.trim()))
        else {
            let names: Vec<_> = self.families.iter().map(|family| family.name).collect();
            return Err(format!(
                "there is no {} named {name:?}; choose from {}",
                self.noun,
                names.join(", ")
            ));
        };
        let settings = family
            .settings(settings)
            .map_err(|cause| format!("{cause}; write {}", family.usage()))?;
        Ok(Part { text: text.into(), family, settings })
    }

    /// One of the program's own defaults.
    pub fn named(&'static self, name: &'static str) -> Part<T> {
        self.parse(name).expect("a default is in its catalogue, and needs no keys")
    }

    /// The help of a flag that takes one of these parts.
    pub fn help(&self, summary: &str) -> String {
        self.families
            .iter()
            .fold(format!("{summary}:"), |help, family| format!("{help}\n  {}", family.usage()))
    }
}

impl<T> Part<T> {
    /// The same part, with a number for one `key`.
    pub fn with(&self, key: &str, value: f64) -> Result<Self, String> {
        let given = self.text.split_once(':').map_or("", |(_, settings)| settings).split(',');
        let is_kept = |setting: &&str| {
            setting.split_once('=').is_some_and(|(name, _)| !name.trim().eq_ignore_ascii_case(key))
        };
        let new = format!("{key}={value:?}");
        let text = given.filter(is_kept).chain([new.as_str()]).collect::<Vec<_>>().join(",");
        let (family, settings) = (self.family, self.family.settings(&text)?);
        Ok(Self { text: format!("{}:{text}", family.name), family, settings })
    }

    pub fn name(&self) -> &'static str {
        self.family.name
    }

    pub fn build(&self) -> Result<T, Failure> {
        (self.family.build)(&self.settings).map_err(Failure::at(self))
    }
}

impl<T> Clone for Part<T> {
    fn clone(&self) -> Self {
        Self { text: self.text.clone(), family: self.family, settings: self.settings.clone() }
    }
}

impl<T> fmt::Display for Part<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
