//! Sampling from a law that is known only by its log-density.

/// Cells in each panel. The table's distribution function is off by about their inverse square.
const CELLS: usize = 1024;

/// A law as a fine histogram.
#[derive(Clone, Debug)]
pub(crate) struct Tabulated {
    borders: Vec<f64>,
    /// The mass below each border.
    cumulative: Vec<f64>,
    ln_peak: f64,
}

impl Tabulated {
    /// The law between the first and the last of at least two sorted `edges`.
    pub fn new(edges: &[f64], ln_density: impl Fn(f64) -> f64) -> Self {
        let cells = |pair: &[f64]| {
            let (from, step) = (pair[0], (pair[1] - pair[0]) / CELLS as f64);
            (0..CELLS).map(move |cell| from + step * cell as f64)
        };
        let borders: Vec<f64> =
            edges.windows(2).flat_map(cells).chain(edges.last().copied()).collect();
        let heights: Vec<f64> =
            borders.windows(2).map(|cell| ln_density(0.5 * (cell[0] + cell[1]))).collect();
        let ln_peak = heights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let mut cumulative = vec![0.0; borders.len()];
        for (cell, height) in heights.into_iter().enumerate() {
            cumulative[cell + 1] =
                cumulative[cell] + (borders[cell + 1] - borders[cell]) * (height - ln_peak).exp();
        }
        Self { borders, cumulative, ln_peak }
    }

    /// The greatest log-density in the table.
    pub fn ln_peak(&self) -> f64 {
        self.ln_peak
    }

    /// The point below which this `share` of the mass lies.
    pub fn quantile(&self, share: f64) -> f64 {
        let last = self.cumulative.len() - 1;
        let mass = share * self.cumulative[last];
        let above = self.cumulative.partition_point(|&below| below <= mass).clamp(1, last);
        let into_cell = (mass - self.cumulative[above - 1])
            / (self.cumulative[above] - self.cumulative[above - 1]);
        self.borders[above - 1] + into_cell * (self.borders[above] - self.borders[above - 1])
    }
}
