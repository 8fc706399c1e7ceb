//! Charts and heat maps as SVG text.
//!
//! A [`Chart`] holds curves, points and thresholds, [`side_by_side`] and [`in_rows`] set several
//! on a page, and a [`HeatMap`] shows a value over two parameters. Nothing here touches a file.
//!
//! ```
//! use onsager::plot::Chart;
//!
//! let theory = (0..20).map(|step| (f64::from(step), 0.5_f64.powi(step)));
//! let svg = Chart::new("Convergence", "iteration", "mean squared error")
//!     .with_log_y()
//!     .line("state evolution", theory)
//!     .same_colour()
//!     .points("GAMP", [(0.0, 1.02), (5.0, 0.033), (10.0, 0.0011)])
//!     .to_svg()?;
//! assert!(svg.starts_with("<svg"));
//! # Ok::<(), onsager::plot::PlotError>(())
//! ```

mod canvas;
mod chart;
mod clip;
mod colour;
mod frame;
mod heat_map;
mod legend;
mod marker;
mod scale;
mod series;
#[cfg(test)]
mod tests;

pub use chart::{Chart, in_rows, side_by_side};
pub use heat_map::HeatMap;

/// Why a figure could not be drawn.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum PlotError {
    /// A range that no axis can show.
    #[error(
        "cannot draw an axis from {from} to {to}: \
         the ends must be finite and increasing, and positive on a log axis"
    )]
    Range {
        /// The end given first.
        from: f64,
        /// The end given second.
        to: f64,
    },
    /// [`side_by_side`] or [`in_rows`] was given no charts.
    #[error("a figure needs at least one chart")]
    NoCharts,
    /// The SVG writer failed.
    #[error("cannot draw the figure: {0}")]
    Drawing(String),
}
