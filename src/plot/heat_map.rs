//! A value over a grid of two parameters.

use super::PlotError;
use super::canvas::{Canvas, Point, render};
use super::colour::{MISSING, viridis};
use super::frame::{Captions, Frame, PANEL_HEIGHT, PANEL_WIDTH, Side};
use super::frame::{draw_ruler, height_at, ruler_width};
use super::scale::{Scale, Spacing};

/// Few enough that neighbouring cells often share a shade, and so a rectangle.
const SHADES: usize = 64;
const BAR_WIDTH: f64 = 16.0;
/// Values below this share of the largest are rounding error, and do not stretch a log scale.
const LOG_FLOOR: f64 = 1e-16;

/// A value over a grid of two parameters, as coloured cells beside a colour bar.
///
/// The grid is made of the distinct `x` and `y` of the cells, which need not be evenly spaced. A
/// cell that is absent or not finite is grey. If no value is negative and the positive ones span
/// over three decades, the colour scale is logarithmic, and zeros take the lowest colour.
///
/// ```
/// use onsager::plot::HeatMap;
///
/// let svg = HeatMap::new("Phase diagram", "alpha", "rho", "mean squared error")
///     .cells([(0.3, 0.1, 0.02), (0.6, 0.1, 0.0), (0.3, 0.2, 0.11), (0.6, 0.2, 1e-9)])
///     .to_svg()?;
/// assert!(svg.contains("Phase diagram"));
/// # Ok::<(), onsager::plot::PlotError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct HeatMap {
    captions: Captions,
    value_label: String,
    x_spacing: Spacing,
    y_spacing: Spacing,
    cells: Vec<(f64, f64, f64)>,
}

impl HeatMap {
    /// An empty map with linear axes. `value_label` names the colour bar.
    pub fn new(
        title: impl Into<String>,
        x_label: impl Into<String>,
        y_label: impl Into<String>,
        value_label: impl Into<String>,
    ) -> Self {
        Self {
            captions: Captions { title: title.into(), x: x_label.into(), y: y_label.into() },
            value_label: value_label.into(),
            x_spacing: Spacing::Linear,
            y_spacing: Spacing::Linear,
            cells: Vec::new(),
        }
    }

    /// Makes the horizontal axis logarithmic.
    pub fn with_log_x(mut self) -> Self {
        self.x_spacing = Spacing::Log;
        self
    }

    /// Makes the vertical axis logarithmic.
    pub fn with_log_y(mut self) -> Self {
        self.y_spacing = Spacing::Log;
        self
    }

    /// Adds a cell for each `(x, y, value)`, in any order.
    pub fn cells(mut self, cells: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        self.cells.extend(cells);
        self
    }

    /// The map as an SVG document.
    ///
    /// # Errors
    ///
    /// [`PlotError::Drawing`] if the SVG writer fails. No data causes that.
    pub fn to_svg(&self) -> Result<String, PlotError> {
        let columns = Bands::new(self.x_spacing, self.cells.iter().map(|cell| cell.0));
        let rows = Bands::new(self.y_spacing, self.cells.iter().map(|cell| cell.1));
        let frame = Frame::new(columns.scale, rows.scale, 0.0);
        let colours = self.colour_scale();
        let mut runs: Vec<Run> = (self.cells.iter())
            .filter(|(_, _, value)| value.is_finite())
            .filter_map(|&(x, y, value)| {
                let (row, start) = (rows.index(y)?, columns.index(x)?);
                let fraction = colours.fraction(value).unwrap_or(0.0);
                Some(Run {
                    row,
                    start,
                    end: start + 1,
                    shade: ((fraction * SHADES as f64) as usize).min(SHADES - 1),
                })
            })
            .collect();
        runs.sort_by_key(|run| (run.row, run.start));
        runs.dedup_by(|next, run| run.absorb(next));

        let width = PANEL_WIDTH + BAR_WIDTH + ruler_width(&colours);
        render(width, PANEL_HEIGHT, |canvas| {
            canvas.rectangle(frame.pixel((0.0, 1.0)), frame.pixel((1.0, 0.0)), MISSING)?;
            let corner = |column, row| frame.pixel((columns.edge(column), rows.edge(row)));
            for run in &runs {
                let (from, to) = (corner(run.start, run.row + 1), corner(run.end, run.row));
                fill(canvas, from, to, run.shade)?;
            }
            frame.draw_axes(canvas, &self.captions)?;
            draw_colour_bar(canvas, &colours, &self.value_label)
        })
    }

    fn colour_scale(&self) -> Scale {
        let values = self.cells.iter().map(|cell| cell.2);
        let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
        let spacing = Spacing::suiting(&values);
        if spacing == Spacing::Log {
            let floor = LOG_FLOOR * values.iter().copied().fold(0.0, f64::max);
            for value in values.iter_mut().filter(|value| **value > 0.0) {
                *value = value.max(floor);
            }
        }
        Scale::covering(spacing, values)
    }
}

/// Neighbouring cells of one row and one shade.
struct Run {
    row: usize,
    start: usize,
    end: usize,
    shade: usize,
}

impl Run {
    /// Takes in `next` if it carries this run on, and says whether it did.
    fn absorb(&mut self, next: &Self) -> bool {
        let continues = (self.row, self.end, self.shade) == (next.row, next.start, next.shade);
        if continues {
            self.end = next.end;
        }
        continues
    }
}

/// The rows or the columns. Each reaches half way to its neighbours.
struct Bands {
    spacing: Spacing,
    centres: Vec<f64>,
    scale: Scale,
}

impl Bands {
    fn new(spacing: Spacing, values: impl Iterator<Item = f64>) -> Self {
        let mut centres: Vec<f64> = values.filter_map(|v| spacing.coordinate(v)).collect();
        centres.sort_by(f64::total_cmp);
        centres.dedup();
        let (low, high) = match centres[..] {
            [] => (0.0, 1.0),
            [only] => (only, only),
            [first, second, ..] => {
                let (before_last, last) = (centres[centres.len() - 2], centres[centres.len() - 1]);
                let (below, above) = (second - first, last - before_last);
                (first - below / 2.0, last + above / 2.0)
            }
        };
        Self { spacing, centres, scale: Scale::new(spacing, low, high) }
    }

    fn index(&self, value: f64) -> Option<usize> {
        let coordinate = self.spacing.coordinate(value)?;
        Some(self.centres.partition_point(|&centre| centre < coordinate))
    }

    /// How far along the axis band `index` starts.
    fn edge(&self, index: usize) -> f64 {
        match (self.centres[..index].last(), self.centres.get(index)) {
            (None, _) => 0.0,
            (_, None) => 1.0,
            (Some(&before), Some(&after)) => self.scale.fraction_at(before.midpoint(after)),
        }
    }
}

/// Fills whole pixels, so that a grid finer than the page costs no more than the page.
fn fill(canvas: &Canvas, from: Point, to: Point, shade: usize) -> Result<(), PlotError> {
    let [from, to] = [from, to].map(|(x, y)| (x.round(), y.round()));
    if from.0 == to.0 || from.1 == to.1 {
        return Ok(());
    }
    canvas.rectangle(from, to, viridis(shade as f64 / (SHADES - 1) as f64))
}

fn draw_colour_bar(canvas: &Canvas, scale: &Scale, caption: &str) -> Result<(), PlotError> {
    let (left, right) = (PANEL_WIDTH - 6.0, PANEL_WIDTH - 6.0 + BAR_WIDTH);
    let edge = |shade: usize| height_at(shade as f64 / SHADES as f64);
    for shade in 0..SHADES {
        fill(canvas, (left, edge(shade + 1)), (right, edge(shade)), shade)?;
    }
    draw_ruler(canvas, scale, caption, right, Side::Right)
}
