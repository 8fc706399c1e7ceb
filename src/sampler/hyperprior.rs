//! The prior on the background's variance, the large effects' variance and their share.

/// The spacing of the grids, in the logarithm of a variance and of a share.
pub(super) const STEP: f64 = 0.25;
const SHARE_STEP: f64 = 0.1;

/// Values, and the logarithm of each one's prior mass.
pub(super) struct Grid {
    pub values: Vec<f64>,
    pub ln_masses: Vec<f64>,
}

impl Grid {
    /// Even steps in the logarithm from `most` down to `least`, with masses that add up to 1.
    fn new([least, most]: [f64; 2], step: f64, density: impl Fn(f64) -> f64) -> Self {
        let steps = ((most / least).ln() / step).max(0.0) as usize;
        let values: Vec<f64> =
            (0..=steps).rev().map(|at| most / (step * at as f64).exp()).collect();
        let total: f64 = values.iter().map(|&value| density(value)).sum();
        Self { ln_masses: values.iter().map(|&own| (density(own) / total).ln()).collect(), values }
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }
}

/// Variances are those of one coefficient, and are relative to the noise's if that is unknown.
pub(crate) struct Hyperprior {
    /// The first is zero, with even odds. The others are evenly spaced.
    pub(super) backgrounds: Grid,
    pub(super) slabs: Grid,
    pub(super) shares: Grid,
    /// The columns among which the large effects may lie.
    pub(super) columns: usize,
    /// The variance of a fixed column's coefficient, which is infinite unless it is given.
    pub(super) fixed: f64,
}

/// A law that is flat in the logarithm of a variance up to its `knee`, and then falls by the power
/// `tail`, until the `most`.
struct Law {
    knee: f64,
    tail: f64,
    most: f64,
}

impl Law {
    /// Its grid from the `least` on, for a variance that is shared among so many `parts`.
    fn grid(&self, least: f64, parts: f64) -> Grid {
        Grid::new([least, self.most / parts], STEP, |own| {
            (1.0 + own * parts / self.knee).powf(-self.tail)
        })
    }
}

impl Hyperprior {
    /// For numbers, which so many `rows` measure with this mean `precision`. Beyond the noise's, a
    /// deviation has the tail of a Cauchy law.
    pub fn for_numbers(rows: usize, columns: usize, precision: f64) -> Self {
        let law = Law { knee: precision.recip(), tail: 0.5, most: 1e16 / precision };
        Self::new(rows, columns, precision, [&law, &law])
    }

    /// For labels, whose own noise has about the variance `unit`. Separable ones put no bound on
    /// the effects, so the prior must.
    pub fn for_labels(rows: usize, columns: usize, precision: f64, unit: f64) -> Self {
        let background = Law { knee: unit, tail: 0.0, most: 100.0 * unit };
        let slab = Law { knee: 0.3 * unit, tail: 1.5, most: 3e4 * unit };
        Self::new(rows, columns, precision, [&background, &slab])
    }

    fn new(rows: usize, columns: usize, precision: f64, [background, slab]: [&Law; 2]) -> Self {
        let (count, resolved) = (columns.max(1) as f64, (rows as f64 * precision).recip());
        let mut backgrounds = background.grid(resolved.min(0.01 / precision / count), count);
        backgrounds.values.insert(0, 0.0);
        backgrounds.ln_masses.insert(0, 0.0);
        Self {
            backgrounds,
            slabs: slab.grid(4.0 * resolved, 1.0),
            shares: Grid::new([0.1 / count, 0.5], SHARE_STEP, |share| share.sqrt().recip()),
            columns,
            fixed: f64::INFINITY,
        }
    }

    /// The slab and the share under which a chain looks for its first effects: about one is expected,
    /// and it stands about nine deviations out.
    pub(super) fn search(&self) -> (usize, usize) {
        let level = |grid: &Grid, times: f64| {
            let is_below = |&own: &f64| own < times * grid.values[0];
            grid.values.partition_point(is_below).min(grid.count() - 1)
        };
        (level(&self.slabs, 20.0), level(&self.shares, 10.0))
    }

    pub fn with_fixed(self, fixed: f64) -> Self {
        Self { fixed, ..self }
    }

    /// The same, but sure of the `background`'s variance if that is known.
    pub fn with_background(self, background: Option<f64>) -> Self {
        let known = background.map(|own| Grid { values: vec![own], ln_masses: vec![0.0] });
        Self { backgrounds: known.unwrap_or(self.backgrounds), ..self }
    }
}
