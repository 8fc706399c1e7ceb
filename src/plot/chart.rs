//! Curves and points on a pair of axes.

use plotters::style::RGBColor;

use super::PlotError;
use super::canvas::{Canvas, Point, render};
use super::colour::distinct;
use super::frame::{Captions, Frame, PANEL_WIDTH};
use super::legend::Legend;
use super::marker::Marker;
use super::scale::{Scale, Spacing};
use super::series::{Series, Shape};

/// Curves, points and thresholds on a pair of axes, with a legend below.
///
/// The axes fit the data unless a range is set. A point that is not finite, or not positive on a
/// log axis, is left out and breaks its line. A series with an empty label has no legend entry.
/// The [module's page](super) has an example.
#[derive(Clone, Debug)]
#[must_use]
pub struct Chart {
    captions: Captions,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
    names: Vec<(Point, String)>,
    colours_used: usize,
    repeat_colour: bool,
}

#[derive(Clone, Debug, Default)]
struct Axis {
    spacing: Spacing,
    range: Option<(f64, f64)>,
}

impl Axis {
    fn scale(&self, values: impl Iterator<Item = f64>) -> Result<Scale, PlotError> {
        match self.range {
            Some((from, to)) => Scale::between(self.spacing, from, to),
            None => Ok(Scale::covering(self.spacing, values).padded()),
        }
    }
}

impl Chart {
    /// An empty chart with linear axes.
    pub fn new(
        title: impl Into<String>,
        x_label: impl Into<String>,
        y_label: impl Into<String>,
    ) -> Self {
        Self {
            captions: Captions { title: title.into(), x: x_label.into(), y: y_label.into() },
            x: Axis::default(),
            y: Axis::default(),
            series: Vec::new(),
            names: Vec::new(),
            colours_used: 0,
            repeat_colour: false,
        }
    }

    /// Makes the horizontal axis logarithmic.
    pub fn with_log_x(mut self) -> Self {
        self.x.spacing = Spacing::Log;
        self
    }

    /// Makes the vertical axis logarithmic.
    pub fn with_log_y(mut self) -> Self {
        self.y.spacing = Spacing::Log;
        self
    }

    /// Makes the vertical axis logarithmic if the data added so far spans over three decades, and
    /// has no zero or negative value that such an axis would hide.
    pub fn with_log_y_if_wide(self) -> Self {
        let heights: Vec<f64> = self.data().map(|(_, y)| y).collect();
        if Spacing::suiting(&heights) == Spacing::Log && !heights.contains(&0.0) {
            self.with_log_y()
        } else {
            self
        }
    }

    /// Fixes the ends of the horizontal axis. Data beyond them is clipped.
    pub fn with_x_range(mut self, from: f64, to: f64) -> Self {
        self.x.range = Some((from, to));
        self
    }

    /// Fixes the ends of the vertical axis. Data beyond them is clipped.
    pub fn with_y_range(mut self, from: f64, to: f64) -> Self {
        self.y.range = Some((from, to));
        self
    }

    /// Adds a solid line through the points, in the order given.
    pub fn line(
        self,
        label: impl Into<String>,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        self.add(label.into(), Shape::Line(points.into_iter().collect()))
    }

    /// Adds a dashed line through the points, in the order given.
    pub fn dashed(
        self,
        label: impl Into<String>,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        self.add(label.into(), Shape::Dashed(points.into_iter().collect()))
    }

    /// Adds a marker at each point. Each set of points has a shape of its own.
    pub fn points(
        self,
        label: impl Into<String>,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        self.points_with_errors(label, points.into_iter().map(|(x, y)| (x, y, 0.0)))
    }

    /// Adds a marker for each `(x, y, error)`, with a bar from `y - error` to `y + error`. An error
    /// that is not finite and positive gives no bar.
    pub fn points_with_errors(
        self,
        label: impl Into<String>,
        points: impl IntoIterator<Item = (f64, f64, f64)>,
    ) -> Self {
        let points = points.into_iter().map(|(x, y, error)| ((x, y), error));
        let earlier = self.series.iter().filter(|series| matches!(series.shape, Shape::Points(..)));
        let marker = Marker(earlier.count());
        self.add(label.into(), Shape::Points(points.collect(), marker))
    }

    /// Marks a threshold with a thin dashed line at `x`.
    pub fn vertical(self, label: impl Into<String>, x: f64) -> Self {
        self.add(label.into(), Shape::Vertical(x))
    }

    /// Writes a name beside each of some points. One that would cover an earlier name is left out.
    pub fn names(mut self, names: impl IntoIterator<Item = ((f64, f64), String)>) -> Self {
        self.names.extend(names);
        self
    }

    /// Gives the next series the colour of the last one, as for a simulation beside its theory.
    pub fn same_colour(mut self) -> Self {
        self.repeat_colour = true;
        self
    }

    /// The chart as an SVG document.
    ///
    /// # Errors
    ///
    /// [`PlotError::Range`] if a fixed range does not suit its axis.
    pub fn to_svg(&self) -> Result<String, PlotError> {
        side_by_side(std::slice::from_ref(self))
    }

    fn add(mut self, label: String, shape: Shape) -> Self {
        let repeat = std::mem::take(&mut self.repeat_colour);
        if !repeat || self.colours_used == 0 {
            self.colours_used += 1;
        }
        self.series.push(Series { label, shape, colour: self.colours_used - 1 });
        self
    }

    fn data(&self) -> impl Iterator<Item = (f64, f64)> {
        self.series.iter().flat_map(|series| series.shape.points())
    }

    fn coloured_series(&self) -> impl Iterator<Item = (&Series, RGBColor)> {
        (self.series.iter()).map(|series| (series, distinct(series.colour, self.colours_used)))
    }

    fn legend(&self) -> Legend<'_> {
        Legend::new(self.coloured_series())
    }

    fn draw(&self, canvas: &Canvas, panel_left: f64) -> Result<(), PlotError> {
        let bar_ends = self.series.iter().flat_map(|s| s.shape.error_bar_ends());
        let x = self.x.scale(self.data().map(|(x, _)| x))?;
        let y = self.y.scale(self.data().map(|(_, y)| y).chain(bar_ends))?;
        let frame = Frame::new(x, y, panel_left);
        frame.draw_grid(canvas)?;
        frame.draw_axes(canvas, &self.captions)?;
        for (series, colour) in self.coloured_series() {
            series.shape.draw(canvas, &frame, colour)?;
        }
        frame.draw_names(canvas, &self.names)?;
        self.legend().draw(canvas, panel_left)
    }
}

/// One SVG document with the charts in a row, each with its own axes and legend.
///
/// # Errors
///
/// [`PlotError::NoCharts`] if there are none, and otherwise as [`Chart::to_svg`].
pub fn side_by_side(charts: &[Chart]) -> Result<String, PlotError> {
    in_rows(charts, charts.len())
}

/// The same, in rows of up to `columns` charts, which keeps many of them legible on a narrow page.
///
/// # Errors
///
/// As [`side_by_side`]. No columns hold no charts.
pub fn in_rows(charts: &[Chart], columns: usize) -> Result<String, PlotError> {
    let columns = columns.min(charts.len());
    if columns == 0 {
        return Err(PlotError::NoCharts);
    }
    let height =
        |row: &[Chart]| row.iter().map(|chart| chart.legend().bottom()).fold(0.0, f64::max);
    render(PANEL_WIDTH * columns as f64, charts.chunks(columns).map(height).sum(), |page| {
        let mut top = 0.0;
        for row in charts.chunks(columns) {
            for (place, chart) in row.iter().enumerate() {
                chart.draw(&page.below(top), PANEL_WIDTH * place as f64)?;
            }
            top += height(row);
        }
        Ok(())
    })
}
