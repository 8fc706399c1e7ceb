//! One set of data on a chart, and how it is drawn.

use plotters::style::RGBColor;

use super::PlotError;
use super::canvas::{Canvas, Point};
use super::clip::{is_inside, visible_stretches};
use super::frame::Frame;
use super::marker::Marker;

const LINE_WIDTH: f64 = 2.0;
const THIN_WIDTH: f64 = 1.2;

#[derive(Clone, Debug)]
pub(super) struct Series {
    pub label: String,
    pub shape: Shape,
    /// A place in the palette.
    pub colour: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Line(Vec<Point>),
    Dashed(Vec<Point>),
    /// Each with the half-length of its error bar.
    Points(Vec<(Point, f64)>, Marker),
    Vertical(f64),
}

impl Shape {
    /// The data, without its error bars. A vertical line has no height, so that is NaN.
    pub fn points(&self) -> Vec<Point> {
        match self {
            Self::Line(path) | Self::Dashed(path) => path.clone(),
            Self::Points(points, _) => points.iter().map(|&(point, _)| point).collect(),
            Self::Vertical(x) => vec![(*x, f64::NAN)],
        }
    }

    pub fn error_bar_ends(&self) -> Vec<f64> {
        let Self::Points(points, _) = self else {
            return Vec::new();
        };
        let ends = |&((_, y), error): &(Point, f64)| [y - error, y + error];
        points.iter().flat_map(ends).collect()
    }

    pub fn draw(&self, canvas: &Canvas, frame: &Frame, colour: RGBColor) -> Result<(), PlotError> {
        let trace = |path: &mut dyn Iterator<Item = Option<Point>>| {
            visible_stretches(path).into_iter().try_for_each(|stretch| {
                let pixels: Vec<_> = stretch.into_iter().map(|p| frame.pixel(p)).collect();
                self.stroke(canvas, &pixels, colour)
            })
        };
        match self {
            Self::Line(path) | Self::Dashed(path) => {
                trace(&mut path.iter().map(|&point| frame.fractions(point)))
            }
            Self::Vertical(x) => {
                let ends = [0.0, 1.0].map(|height| Some((frame.x.fraction(*x)?, height)));
                trace(&mut ends.into_iter())
            }
            Self::Points(points, marker) => (points.iter()).try_for_each(|&(point, error)| {
                draw_point(canvas, frame, point, error, *marker, colour)
            }),
        }
    }

    /// Draws a path of pixels in this shape's style. Points get one marker, half way along.
    pub fn stroke(
        &self,
        canvas: &Canvas,
        path: &[Point],
        colour: RGBColor,
    ) -> Result<(), PlotError> {
        match (self, path) {
            (_, &[alone]) => canvas.dot(alone, colour, LINE_WIDTH),
            (Self::Points(_, marker), &[from, to]) => {
                let middle = (from.0.midpoint(to.0), from.1.midpoint(to.1));
                marker.draw(canvas, middle, colour)
            }
            (Self::Dashed(_), _) => canvas.dashes(path, colour, LINE_WIDTH),
            (Self::Vertical(_), _) => canvas.dashes(path, colour, THIN_WIDTH),
            _ => canvas.line(path, colour, LINE_WIDTH),
        }
    }
}

fn draw_point(
    canvas: &Canvas,
    frame: &Frame,
    point: Point,
    error: f64,
    marker: Marker,
    colour: RGBColor,
) -> Result<(), PlotError> {
    let Some(centre) = frame.fractions(point).filter(|&centre| is_inside(centre)) else {
        return Ok(());
    };
    if error.is_finite() && error > 0.0 {
        // A bar that reaches zero on a log axis runs off the bottom.
        let low = frame.y.fraction(point.1 - error).unwrap_or(0.0).max(0.0);
        let high = frame.y.fraction(point.1 + error).unwrap_or(1.0).min(1.0);
        let bar = [low, high].map(|end| frame.pixel((centre.0, end)));
        canvas.line(&bar, colour, THIN_WIDTH)?;
    }
    marker.draw(canvas, frame.pixel(centre), colour)
}
