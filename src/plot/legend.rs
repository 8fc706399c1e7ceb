//! The key to a chart, set in rows below it so that it hides nothing.

use plotters::style::RGBColor;

use super::PlotError;
use super::canvas::{Canvas, Lettering, Point};
use super::frame::{PANEL_HEIGHT, PANEL_WIDTH};
use super::series::{Series, Shape};

const MARGIN: f64 = 50.0;
const ROW_HEIGHT: f64 = 20.0;
const SAMPLE_WIDTH: f64 = 21.0;
const LABEL_INDENT: f64 = SAMPLE_WIDTH + 7.0;
const ENTRY_GAP: f64 = 16.0;

pub(super) struct Legend<'a>(Vec<Entry<'a>>);

struct Entry<'a> {
    shape: &'a Shape,
    colour: RGBColor,
    label: String,
    at: Point,
}

impl<'a> Legend<'a> {
    pub fn new(series: impl Iterator<Item = (&'a Series, RGBColor)>) -> Self {
        let room = PANEL_WIDTH - MARGIN - LABEL_INDENT - ENTRY_GAP;
        let mut at = (MARGIN, PANEL_HEIGHT + ROW_HEIGHT / 2.0);
        let mut entries = Vec::new();
        for (series, colour) in series.filter(|(series, _)| !series.label.is_empty()) {
            let label = Lettering::LEFT.shorten(&series.label, room);
            let width = LABEL_INDENT + Lettering::LEFT.width(&label) + ENTRY_GAP;
            if at.0 + width > PANEL_WIDTH {
                at = (MARGIN, at.1 + ROW_HEIGHT);
            }
            entries.push(Entry { shape: &series.shape, colour, label, at });
            at.0 += width;
        }
        Self(entries)
    }

    /// The height of the panel with this legend below it.
    pub fn bottom(&self) -> f64 {
        (self.0.last()).map_or(PANEL_HEIGHT, |entry| entry.at.1 + ROW_HEIGHT)
    }

    pub fn draw(&self, canvas: &Canvas, panel_left: f64) -> Result<(), PlotError> {
        self.0.iter().try_for_each(|entry| {
            let (x, y) = (panel_left + entry.at.0, entry.at.1);
            let sample = [(x, y), (x + SAMPLE_WIDTH, y)];
            entry.shape.stroke(canvas, &sample, entry.colour)?;
            canvas.text(&entry.label, (x + LABEL_INDENT, y), Lettering::LEFT)
        })
    }
}
