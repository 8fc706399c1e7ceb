//! The plotting area of a panel, with its ticks and captions.

use super::PlotError;
use super::canvas::{Canvas, Lettering, Point};
use super::colour::{GRID, INK};
use super::scale::{Scale, Tick};

pub(super) const PANEL_WIDTH: f64 = 600.0;
pub(super) const PANEL_HEIGHT: f64 = 420.0;
const TOP: f64 = 42.0;
const BOTTOM: f64 = PANEL_HEIGHT - 54.0;
const TICK_LENGTH: f64 = 4.0;
const TICK_GAP: f64 = 8.0;

#[derive(Clone, Debug)]
pub(super) struct Captions {
    pub title: String,
    pub x: String,
    pub y: String,
}

pub(super) struct Frame {
    pub x: Scale,
    pub y: Scale,
    left: f64,
    right: f64,
    panel_left: f64,
}

impl Frame {
    pub fn new(x: Scale, y: Scale, panel_left: f64) -> Self {
        Self {
            x,
            y,
            left: panel_left + ruler_width(&y),
            right: panel_left + PANEL_WIDTH - 28.0,
            panel_left,
        }
    }

    /// Where data falls in the unit square, if the axes can show it.
    pub fn fractions(&self, (x, y): Point) -> Option<Point> {
        Some((self.x.fraction(x)?, self.y.fraction(y)?))
    }

    /// Where a point of the unit square falls on the page.
    pub fn pixel(&self, (x, y): Point) -> Point {
        (self.left + x * (self.right - self.left), height_at(y))
    }

    pub fn draw_grid(&self, canvas: &Canvas) -> Result<(), PlotError> {
        let upright = (self.x.ticks().into_iter()).map(|t| [(t.fraction, 0.0), (t.fraction, 1.0)]);
        let level = (self.y.ticks().into_iter()).map(|t| [(0.0, t.fraction), (1.0, t.fraction)]);
        (upright.chain(level))
            .try_for_each(|ends| canvas.line(&ends.map(|end| self.pixel(end)), GRID, 1.0))
    }

    pub fn draw_axes(&self, canvas: &Canvas, captions: &Captions) -> Result<(), PlotError> {
        let outline = [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.0, 0.0)];
        canvas.line(&outline.map(|corner| self.pixel(corner)), INK, 1.0)?;
        self.draw_x_axis(canvas, &captions.x)?;
        draw_ruler(canvas, &self.y, &captions.y, self.left, Side::Left)?;
        self.draw_title(canvas, &captions.title)
    }

    /// Each name goes to the right of its point, or else to the left.
    pub fn draw_names(&self, canvas: &Canvas, names: &[(Point, String)]) -> Result<(), PlotError> {
        const SIZE: f64 = 11.0;
        let lettering = Lettering::LEFT.sized(SIZE);
        // The two ends and the height of each name so far.
        let mut taken: Vec<[f64; 3]> = Vec::new();
        for (point, name) in names {
            let Some((x, y)) = self.fractions(*point).map(|at| self.pixel(at)) else { continue };
            let name = lettering.shorten(name, PANEL_WIDTH / 4.0);
            let width = lettering.width(&name);
            let is_free = |&(from, _): &(f64, Lettering)| {
                let is_clear = |own: &[f64; 3]| {
                    from > own[1] || from + width < own[0] || (y - own[2]).abs() > SIZE
                };
                from > self.left && from + width < self.right && taken.iter().all(is_clear)
            };
            let places =
                [(x + TICK_GAP, lettering), (x - TICK_GAP - width, Lettering::RIGHT.sized(SIZE))];
            if let Some((from, lettering)) = places.into_iter().find(is_free) {
                canvas.text(&name, (if from > x { from } else { from + width }, y), lettering)?;
                taken.push([from, from + width, y]);
            }
        }
        Ok(())
    }

    fn draw_x_axis(&self, canvas: &Canvas, caption: &str) -> Result<(), PlotError> {
        let mut free_from = f64::NEG_INFINITY;
        for Tick { fraction, label } in self.x.ticks() {
            let (x, _) = self.pixel((fraction, 0.0));
            canvas.line(&[(x, BOTTOM), (x, BOTTOM + TICK_LENGTH)], INK, 1.0)?;
            let half_width = Lettering::CENTRE.width(&label) / 2.0;
            if x - half_width >= free_from {
                canvas.text(&label, (x, BOTTOM + 15.0), Lettering::CENTRE)?;
                free_from = x + half_width + TICK_GAP;
            }
        }
        let lettering = Lettering::CENTRE.sized(14.0);
        let caption = lettering.shorten(caption, self.right - self.left);
        let at = ((self.left + self.right) / 2.0, BOTTOM + 37.0);
        canvas.text(&caption, at, lettering)
    }

    /// A long title is set smaller before it is cut short.
    fn draw_title(&self, canvas: &Canvas, title: &str) -> Result<(), PlotError> {
        let room = PANEL_WIDTH - 20.0;
        let fitting_size = (room / Lettering::CENTRE.sized(1.0).width(title)).floor();
        let lettering = Lettering::CENTRE.sized(fitting_size.clamp(10.0, 16.0));
        let rightmost = self.panel_left + PANEL_WIDTH - 10.0;
        let title = lettering.shorten(title, room);
        let x = ((self.left + self.right) / 2.0).min(rightmost - lettering.width(&title) / 2.0);
        canvas.text(&title, (x, TOP / 2.0), lettering)
    }
}

pub(super) enum Side {
    Left,
    Right,
}

/// The position down the page of a fraction of the way up the frame.
pub(super) fn height_at(fraction: f64) -> f64 {
    BOTTOM + fraction * (TOP - BOTTOM)
}

/// The room that [`draw_ruler`] needs.
pub(super) fn ruler_width(scale: &Scale) -> f64 {
    let widths = (scale.ticks().into_iter()).map(|tick| Lettering::LEFT.width(&tick.label));
    (widths.fold(0.0, f64::max) + 42.0).ceil()
}

/// The ticks and caption of a vertical axis that stands at `x`.
pub(super) fn draw_ruler(
    canvas: &Canvas,
    scale: &Scale,
    caption: &str,
    x: f64,
    side: Side,
) -> Result<(), PlotError> {
    let (outward, lettering) = match side {
        Side::Left => (-1.0, Lettering::RIGHT),
        Side::Right => (1.0, Lettering::LEFT),
    };
    for Tick { fraction, label } in scale.ticks() {
        let y = height_at(fraction);
        canvas.line(&[(x, y), (x + outward * TICK_LENGTH, y)], INK, 1.0)?;
        canvas.text(&label, (x + outward * TICK_GAP, y), lettering)?;
    }
    let lettering = Lettering::UPWARD.sized(14.0);
    let at = (x + outward * (ruler_width(scale) - 18.0), height_at(0.5));
    canvas.text(&lettering.shorten(caption, BOTTOM), at, lettering)
}
