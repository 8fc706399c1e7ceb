//! Colours that colour-blind readers can tell apart.

use plotters::style::RGBColor;

pub(super) const INK: RGBColor = RGBColor(60, 60, 60);
pub(super) const GRID: RGBColor = RGBColor(230, 230, 230);
pub(super) const MISSING: RGBColor = RGBColor(200, 200, 200);

/// Okabe and Ito's palette, without the yellow that is faint on white.
const OKABE_ITO: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

/// Evenly spaced samples of van der Walt and Smith's viridis.
const VIRIDIS: [[u8; 3]; 9] = [
    [68, 1, 84],
    [71, 45, 123],
    [59, 82, 139],
    [44, 114, 142],
    [33, 145, 140],
    [40, 174, 128],
    [94, 201, 98],
    [173, 220, 48],
    [253, 231, 37],
];

/// The colour numbered `index` out of `count`. Too many for the palette are spread over viridis.
pub(super) fn distinct(index: usize, count: usize) -> RGBColor {
    match OKABE_ITO.get(index) {
        Some(&colour) if count <= OKABE_ITO.len() => colour,
        _ => viridis(index as f64 / count as f64),
    }
}

/// Dark purple at 0, yellow at 1.
pub(super) fn viridis(fraction: f64) -> RGBColor {
    let position = fraction.clamp(0.0, 1.0) * (VIRIDIS.len() - 1) as f64;
    let below = VIRIDIS[position.floor() as usize].map(f64::from);
    let above = VIRIDIS[position.ceil() as usize].map(f64::from);
    let blend = |i: usize| (below[i] + position.fract() * (above[i] - below[i])).round() as u8;
    RGBColor(blend(0), blend(1), blend(2))
}
