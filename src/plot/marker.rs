//! The shapes of points, which tell sets of them apart without their colours.

use plotters::style::RGBColor;

use super::PlotError;
use super::canvas::{Canvas, Point};

const RADIUS: f64 = 3.2;

/// The corners, in radii, of each shape after the disc. All have about its area.
const OUTLINES: [&[Point]; 6] = [
    &[(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
    &[(0.0, -1.5), (1.3, 0.8), (-1.3, 0.8)],
    &[(0.0, -1.4), (1.2, 0.0), (0.0, 1.4), (-1.2, 0.0)],
    &[(0.0, 1.5), (1.3, -0.8), (-1.3, -0.8)],
    &[(1.5, 0.0), (-0.8, 1.3), (-0.8, -1.3)],
    &[(-1.5, 0.0), (0.8, 1.3), (0.8, -1.3)],
];

/// The shape for a chart's set of points with this number. The first is a disc.
#[derive(Clone, Copy, Debug)]
pub(super) struct Marker(pub usize);

impl Marker {
    pub fn draw(self, canvas: &Canvas, centre: Point, colour: RGBColor) -> Result<(), PlotError> {
        let Some(outline) = (self.0 % (OUTLINES.len() + 1)).checked_sub(1) else {
            return canvas.dot(centre, colour, RADIUS);
        };
        let place = |&(x, y): &Point| (centre.0 + RADIUS * x, centre.1 + RADIUS * y);
        canvas.polygon(&OUTLINES[outline].iter().map(place).collect::<Vec<_>>(), colour)
    }
}
