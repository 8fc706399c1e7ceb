//! The rows of a sweep, and their form as CSV: the axes, the results, `error` and `command`.
//!
//! Each row carries the command line that made it. So the file says what it holds without a comment
//! line or a second file, and a row is resumed only where this sweep would run that very line.

use std::collections::{BTreeMap, HashMap};
use std::io;

use serde_json::Value;

use super::grid::Grid;
use super::{Fields, SweepError, command};
use crate::output::{self, text_cell};

const LAST_COLUMNS: [&str; 2] = ["error", "command"];

pub struct Table {
    axes: Vec<String>,
    keys: Vec<String>,
    /// Every point of the shard, finished or not, by its number in the grid.
    rows: BTreeMap<usize, Row>,
}

struct Row {
    coordinates: Vec<String>,
    command: String,
    /// A cell for each key, or a message. `None` until the point has run.
    outcome: Option<Result<Vec<String>, String>>,
}

impl Table {
    pub fn new(grid: &Grid) -> Result<Self, SweepError> {
        let row = |point| {
            let row = Row {
                coordinates: grid.values(point).map(text_cell).collect(),
                command: text_cell(&command::line(&grid.arguments(point)?)),
                outcome: None,
            };
            Ok((point, row))
        };
        Ok(Self {
            axes: grid.axes.iter().map(|axis| axis.name.clone()).collect(),
            keys: Vec::new(),
            rows: grid.points().map(row).collect::<Result<_, SweepError>>()?,
        })
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// The points that have yet to run.
    pub fn missing(&self) -> Vec<usize> {
        let missing = self.rows.iter().filter(|(_, row)| row.outcome.is_none());
        missing.map(|(&point, _)| point).collect()
    }

    pub fn errors(&self) -> impl Iterator<Item = &str> {
        self.rows.values().filter_map(Row::error)
    }

    /// Each point with its cell under `key`, which is empty if it has none.
    pub fn column(&self, key: &str) -> impl Iterator<Item = (usize, &str)> {
        let column = self.keys.iter().position(|other| other == key);
        (self.rows.iter()).map(move |(&point, row)| (point, column.map_or("", |at| row.cell(at))))
    }

    /// Records a point, and says whether that changed the header.
    pub fn insert(&mut self, point: usize, outcome: Result<Fields, String>) -> bool {
        let earlier_keys = self.keys.clone();
        let outcome = match outcome {
            Ok(report) => {
                let (keys, cells): (Vec<_>, Vec<_>) = (report.iter())
                    .filter(|(key, _)| !self.axes.contains(key))
                    .filter(|(key, _)| !LAST_COLUMNS.contains(&key.as_str()))
                    .filter_map(|(key, value)| Some((text_cell(key), scalar_cell(value)?)))
                    .unzip();
                self.admit(&keys);
                Ok(rearranged(&cells, &keys, &self.keys))
            }
            // An empty cell would be read back as a success.
            Err(message) if message.is_empty() => Err("failed".to_owned()),
            Err(message) => Err(text_cell(&message)),
        };
        self.settle(point, outcome);
        self.keys != earlier_keys
    }

    fn settle(&mut self, point: usize, outcome: Result<Vec<String>, String>) {
        if let Some(row) = self.rows.get_mut(&point) {
            row.outcome = Some(outcome);
        }
    }

    /// Makes sure of a column for each key.
    ///
    /// Columns keep the command's order while all points agree on it, and are sorted otherwise.
    /// Either way, they do not depend on which point finished first.
    fn admit(&mut self, keys: &[String]) {
        if self.keys.is_empty() {
            self.keys = keys.to_vec();
        }
        if self.keys == keys || keys.is_empty() {
            return;
        }
        let mut merged = [&self.keys, keys].concat();
        merged.sort();
        merged.dedup();
        if merged != self.keys {
            for row in self.rows.values_mut() {
                if let Some(Ok(cells)) = &mut row.outcome {
                    *cells = rearranged(cells, &self.keys, &merged);
                }
            }
            self.keys = merged;
        }
    }

    /// Takes the successful rows of an earlier run, or says why the text is not from this sweep.
    pub fn resume(&mut self, text: &[u8]) -> Result<(), String> {
        // No cell holds a line break, so whatever follows the last one is a torn row.
        let whole_lines = (text.iter().rposition(|&byte| byte == b'\n')).map_or(0, |at| at + 1);
        let mut reader = csv::Reader::from_reader(&text[..whole_lines]);
        let header = reader.headers().map_err(|error| error.to_string())?;
        let header: Vec<String> = header.iter().map(String::from).collect();
        let columns = (header.strip_suffix(&LAST_COLUMNS.map(String::from)))
            .ok_or("it is not the table of a sweep")?;
        let keys = (columns.strip_prefix(&self.axes[..]))
            .ok_or_else(|| format!("its axes are not {}", self.axes.join(", ")))?;

        let points: HashMap<String, usize> =
            (self.rows.iter()).map(|(&point, row)| (row.command.clone(), point)).collect();
        for record in reader.records() {
            let record = record.map_err(|error| error.to_string())?;
            let cells: Vec<String> = record.iter().map(String::from).collect();
            // The reader has checked that every record is as long as the header.
            let (coordinates, results) = cells[..columns.len()].split_at(self.axes.len());
            let (error, command) = (&cells[columns.len()], &cells[columns.len() + 1]);
            let point = match points.get(command) {
                Some(&point) if self.rows[&point].coordinates == coordinates => point,
                _ => return Err(format!("it holds `{command}`, which is not in this sweep")),
            };
            if error.is_empty() {
                self.admit(keys);
                self.settle(point, Ok(rearranged(results, keys, &self.keys)));
            }
        }
        Ok(())
    }

    /// The header and the finished rows, in grid order.
    pub fn to_csv(&self) -> io::Result<Vec<u8>> {
        let names = self.axes.iter().chain(&self.keys).map(String::as_str);
        let header = names.chain(LAST_COLUMNS).collect();
        let rows = self.rows.values().filter_map(|row| self.record(row));
        output::to_csv([header].into_iter().chain(rows))
    }

    /// The line of one finished point.
    pub fn row_to_csv(&self, point: usize) -> io::Result<Vec<u8>> {
        output::to_csv(self.rows.get(&point).and_then(|row| self.record(row)))
    }

    fn record<'a>(&self, row: &'a Row) -> Option<Vec<&'a str>> {
        row.outcome.as_ref()?;
        let error = row.error().unwrap_or("");
        let coordinates = row.coordinates.iter().map(String::as_str);
        let results = (0..self.keys.len()).map(|column| row.cell(column));
        Some((coordinates.chain(results).chain([error, &row.command])).collect())
    }
}

impl Row {
    fn error(&self) -> Option<&str> {
        match &self.outcome {
            Some(Err(message)) => Some(message),
            _ => None,
        }
    }

    fn cell(&self, column: usize) -> &str {
        match &self.outcome {
            Some(Ok(cells)) => cells.get(column).map_or("", |cell| cell),
            _ => "",
        }
    }
}

/// Cells under the columns `from`, moved to the columns `to`.
fn rearranged(cells: &[String], from: &[String], to: &[String]) -> Vec<String> {
    let cell = |key| cells.get(from.iter().position(|other| other == key)?);
    (to.iter().map(|key| cell(key).cloned().unwrap_or_default())).collect()
}

fn scalar_cell(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::String(text) => Some(text_cell(text)),
        Value::Array(_) | Value::Object(_) => None,
    }
}
