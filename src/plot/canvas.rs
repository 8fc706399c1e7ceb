//! Shapes and text at pixel positions, measured from the top left.

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::PlotError;

pub(super) type Point = (f64, f64);

/// Plotters rounds to whole units, which makes curves wobble, so a pixel is several units.
const UNITS_PER_PIXEL: f64 = 5.0;
/// Plotters divides every font size by this.
const FONT_SHRINKAGE: f64 = 1.24;
/// A generous mean width of a character, as a share of the font size.
const CHARACTER_WIDTH: f64 = 0.58;
/// What plotters writes on every element, and SVG's defaults or our header already say. Quotes in
/// text are escaped, so these match only attributes.
const INHERITED: [&str; 5] = [
    r#" opacity="1""#,
    r#" stroke="none""#,
    r#" stroke-width="1""#,
    r#" font-family="sans-serif""#,
    r##" fill="#000000""##,
];

/// How a piece of text is set. It is always centred vertically on its position.
#[derive(Clone, Copy)]
pub(super) struct Lettering {
    size: f64,
    anchor: HPos,
    upward: bool,
}

impl Lettering {
    pub const LEFT: Self = Self::small(HPos::Left);
    pub const CENTRE: Self = Self::small(HPos::Center);
    pub const RIGHT: Self = Self::small(HPos::Right);
    pub const UPWARD: Self = Self { upward: true, ..Self::CENTRE };

    const fn small(anchor: HPos) -> Self {
        Self { size: 13.0, anchor, upward: false }
    }

    pub fn sized(self, size: f64) -> Self {
        Self { size, ..self }
    }

    /// An estimate, since the viewer chooses the font.
    pub fn width(self, text: &str) -> f64 {
        text.chars().count() as f64 * CHARACTER_WIDTH * self.size
    }

    /// The text, cut short with an ellipsis if it is wider than `room`.
    pub fn shorten(self, text: &str, room: f64) -> String {
        if self.width(text) <= room {
            return text.to_owned();
        }
        let kept = (room / self.width("…") - 1.0) as usize;
        text.chars().take(kept).chain(['…']).collect()
    }
}

pub(super) struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

/// The SVG text of whatever `draw` puts on a white page.
pub(super) fn render(
    width: f64,
    height: f64,
    draw: impl FnOnce(&Canvas) -> Result<(), PlotError>,
) -> Result<String, PlotError> {
    let mut svg = String::new();
    let size = (units(width) as u32, units(height) as u32);
    {
        let canvas = Canvas(SVGBackend::with_string(&mut svg, size).into_drawing_area());
        canvas.rectangle((0.0, 0.0), (width, height), WHITE)?;
        draw(&canvas)?;
        canvas.0.present().map_err(failure)?;
    }
    // Plotters' own header would show a unit as a pixel. Crisp edges leave no seams between cells.
    let body = svg.split_once('\n').map_or("", |(_header, body)| body);
    let body =
        INHERITED.iter().fold(body.to_owned(), |body, attribute| body.replace(attribute, ""));
    Ok(format!(
        "<svg width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {} {}\" \
         font-family=\"sans-serif\" stroke-linejoin=\"round\" xmlns=\"http://www.w3.org/2000/svg\">\n\
         <style>rect{{shape-rendering:crispEdges}}</style>\n{body}",
        size.0, size.1
    ))
}

impl Canvas<'_> {
    /// The page from `top` down, with positions measured from there.
    pub fn below(&self, top: f64) -> Self {
        Self(self.0.margin(units(top), 0, 0, 0))
    }

    pub fn line(&self, path: &[Point], colour: RGBColor, width: f64) -> Result<(), PlotError> {
        let line = PathElement::new(vertices(path), stroke(colour, width));
        self.0.draw(&line).map_err(failure)
    }

    pub fn dashes(&self, path: &[Point], colour: RGBColor, width: f64) -> Result<(), PlotError> {
        let (dash, gap) = (units(4.0 * width), units(2.5 * width));
        let line = DashedPathElement::new(vertices(path), dash, gap, stroke(colour, width));
        self.0.draw(&line).map_err(failure)
    }

    pub fn dot(&self, centre: Point, colour: RGBColor, radius: f64) -> Result<(), PlotError> {
        let dot = Circle::new(vertex(centre), units(radius), colour.filled());
        self.0.draw(&dot).map_err(failure)
    }

    pub fn polygon(&self, corners: &[Point], colour: RGBColor) -> Result<(), PlotError> {
        self.0.draw(&Polygon::new(vertices(corners), colour.filled())).map_err(failure)
    }

    pub fn rectangle(&self, from: Point, to: Point, colour: RGBColor) -> Result<(), PlotError> {
        let rectangle = Rectangle::new([vertex(from), vertex(to)], colour.filled());
        self.0.draw(&rectangle).map_err(failure)
    }

    pub fn text(&self, text: &str, at: Point, lettering: Lettering) -> Result<(), PlotError> {
        let size = lettering.size * UNITS_PER_PIXEL * FONT_SHRINKAGE;
        let mut style = TextStyle::from(("sans-serif", size).into_font())
            .pos(Pos::new(lettering.anchor, VPos::Center));
        if lettering.upward {
            style = style.transform(FontTransform::Rotate270);
        }
        // Plotters escapes markup, but lets through characters that XML forbids.
        let text = text.replace(|c: char| c.is_control() || "\u{fffe}\u{ffff}".contains(c), " ");
        self.0.draw_text(&text, &style, vertex(at)).map_err(failure)
    }
}

fn units(pixels: f64) -> i32 {
    (pixels * UNITS_PER_PIXEL).round() as i32
}

fn vertex((x, y): Point) -> (i32, i32) {
    (units(x), units(y))
}

fn vertices(path: &[Point]) -> Vec<(i32, i32)> {
    let mut vertices: Vec<_> = path.iter().copied().map(vertex).collect();
    vertices.dedup();
    vertices
}

fn stroke(colour: RGBColor, width: f64) -> ShapeStyle {
    colour.stroke_width(units(width) as u32)
}

fn failure(error: impl ToString) -> PlotError {
    PlotError::Drawing(error.to_string())
}
