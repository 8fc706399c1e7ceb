//! The plot of a finished sweep.

use std::path::Path;

use onsager::plot::{Chart, HeatMap, PlotError};

use super::axis::{Axis, number};
use super::grid::Grid;
use super::table::Table;
use super::{SweepArgs, SweepError, command};
use crate::save::write_atomically;

const DEFAULT_KEYS: [&str; 7] =
    ["mse", "predicted_mse", "mmse", "alpha_c", "alpha_it", "alpha_amp", "complexity"];

pub struct Figure<'a> {
    args: &'a SweepArgs,
    path: &'a Path,
    /// The first axis of numbers.
    x: Dimension,
    layout: Layout,
}

enum Layout {
    Curves,
    /// Curves for each value of this axis.
    CurvesByWord(usize),
    HeatMap(Dimension),
}

/// An axis of numbers.
struct Dimension {
    axis: usize,
    numbers: Vec<f64>,
}

impl Dimension {
    fn at(&self, grid: &Grid, point: usize) -> f64 {
        self.numbers[grid.place(point, self.axis)]
    }
}

impl<'a> Figure<'a> {
    /// Decides what to draw, so that an impossible plot is refused before the work.
    pub fn plan(args: &'a SweepArgs) -> Result<Option<Self>, SweepError> {
        let Some(path) = args.plot.as_deref() else {
            return Ok(None);
        };
        let dimension = |(axis, values): (usize, &Axis)| {
            let numbers = values.numbers()?;
            Some(Dimension { axis, numbers })
        };
        let mut numeric = args.vary.iter().enumerate().filter_map(dimension);
        let (layout, x) = match (args.vary.len(), numeric.next(), numeric.next()) {
            (1, Some(x), _) => (Layout::Curves, x),
            (2, Some(x), None) => (Layout::CurvesByWord(1 - x.axis), x),
            (2, Some(x), Some(y)) => (Layout::HeatMap(y), x),
            _ => {
                let names: Vec<_> = args.vary.iter().map(|axis| axis.name.as_str()).collect();
                return Err(SweepError::UnplottableAxes(names.join(", ")));
            }
        };
        Ok(Some(Self { args, path, x, layout }))
    }

    pub fn save(&self, grid: &Grid, table: &Table) -> Result<(), SweepError> {
        let keys = self.keys(table)?;
        let svg = match &self.layout {
            Layout::Curves => self.curves(grid, table, &keys, None),
            Layout::CurvesByWord(axis) => self.curves(grid, table, &keys, Some(*axis)),
            Layout::HeatMap(y) => self.heat_map(grid, table, keys[0], y),
        }?;
        write_atomically(self.path, svg.as_bytes()).map_err(SweepError::at(self.path))
    }

    /// The columns to draw. There is at least one.
    fn keys(&self, table: &Table) -> Result<Vec<&'a str>, SweepError> {
        let has_numbers = |key: &&str| numbers(table, key).any(|(_, value)| value.is_finite());
        let refusal = |wanted: String| {
            let keys = table.keys().iter().map(String::as_str);
            let found = keys.filter(has_numbers).collect::<Vec<_>>().join(", ");
            SweepError::NothingToPlot { wanted, found }
        };
        let chosen: Vec<&str> = self.args.y.iter().map(String::as_str).collect();
        if let Some(absent) = chosen.iter().find(|key| !has_numbers(key)) {
            return Err(refusal(format!("`{absent}`")));
        }
        if !chosen.is_empty() {
            return Ok(chosen);
        }
        let mut defaults: Vec<&str> = DEFAULT_KEYS.into_iter().filter(has_numbers).collect();
        if defaults.is_empty() {
            return Err(refusal(DEFAULT_KEYS.join(", ")));
        }
        if !matches!(self.layout, Layout::Curves) {
            defaults.truncate(1);
        }
        Ok(defaults)
    }

    fn curves(
        &self,
        grid: &Grid,
        table: &Table,
        keys: &[&str],
        words: Option<usize>,
    ) -> Result<String, PlotError> {
        let x = &grid.axes[self.x.axis];
        let mut chart = Chart::new(self.title(), &x.name, keys.join(", "));
        for group in 0..words.map_or(1, |axis| grid.axes[axis].values.len()) {
            for (place, &key) in keys.iter().enumerate() {
                let label = match words.map(|axis| &grid.axes[axis].values[group]) {
                    None => key.to_owned(),
                    Some(word) if keys.len() == 1 => word.clone(),
                    Some(word) => format!("{word}: {key}"),
                };
                let error_key = error_key(key);
                let mut data: Vec<_> = (numbers(table, key).zip(numbers(table, &error_key)))
                    .filter(|&((point, _), _)| words.is_none_or(|w| grid.place(point, w) == group))
                    .map(|((point, y), (_, error))| (self.x.at(grid, point), y, error))
                    .collect();
                data.sort_by(|a, b| a.0.total_cmp(&b.0));
                let path = data.iter().map(|&(x, y, _)| (x, y));

                let previous = keys[..place].last().copied();
                if previous.is_some() && previous == key.strip_prefix("predicted_") {
                    chart = chart.same_colour();
                }
                // Curves often coincide, and dashes let the one beneath show through.
                chart = match previous {
                    _ if has_errors(table, key) => chart.points_with_errors(label, data),
                    Some(previous) if !has_errors(table, previous) => chart.dashed(label, path),
                    _ => chart.line(label, path),
                };
            }
        }
        if x.log {
            chart = chart.with_log_x();
        }
        chart.with_log_y_if_wide().to_svg()
    }

    fn heat_map(
        &self,
        grid: &Grid,
        table: &Table,
        key: &str,
        y: &Dimension,
    ) -> Result<String, PlotError> {
        let (across, up) = (&grid.axes[self.x.axis], &grid.axes[y.axis]);
        let cell = |(point, value)| (self.x.at(grid, point), y.at(grid, point), value);
        let mut map = HeatMap::new(self.title(), &across.name, &up.name, key)
            .cells(numbers(table, key).map(cell));
        if across.log {
            map = map.with_log_x();
        }
        if up.log {
            map = map.with_log_y();
        }
        map.to_svg()
    }

    fn title(&self) -> String {
        command::line(&self.args.command)
    }
}

fn has_errors(table: &Table, key: &str) -> bool {
    table.keys().contains(&error_key(key))
}

fn error_key(key: &str) -> String {
    format!("{key}_standard_error")
}

/// Each point with its number under `key`, or NaN. A yes or no counts as 1 or 0.
fn numbers(table: &Table, key: &str) -> impl Iterator<Item = (usize, f64)> {
    table.column(key).map(|(point, cell)| {
        let truth = cell.parse::<bool>().ok().map(f64::from);
        (point, number(cell).or(truth).unwrap_or(f64::NAN))
    })
}
