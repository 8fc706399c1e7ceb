//! A free energy as a function of a field, in polynomial panels, and its tilted Gaussian averages.

use std::array::from_fn;

use smallvec::SmallVec;

use crate::numeric::exp_in_place;
use crate::numeric::legendre::{ENDS, NODES, Nodal, RULE};
use crate::numeric::normal::{PEAK, REACH};
use crate::numeric::vector::{dot, rescale, sum_over};
use crate::{Error, Result};

/// The error allowed in a panel, for each unit of its size.
const TOLERANCE: f64 = 1e-11;

const MAX_PANELS: usize = 2000;

/// A free energy, its slope, and then any quantities that are only averaged along with it.
pub(super) type Readings = SmallVec<[f64; 16]>;

struct Panel {
    centre: f64,
    half_width: f64,
    /// Each of the readings at the nodes.
    rows: Vec<Nodal>,
    /// The slope of the free energy's chord, and the chord's height at the centre.
    chord: (f64, f64),
    /// How far the free energy strays from that.
    bend: f64,
    /// Where its halves are stored, once they have been needed.
    halves: [Option<usize>; 2],
}

impl Panel {
    fn new(centre: f64, half_width: f64, rows: Vec<Nodal>) -> Self {
        let ([first, .., last], nodes) = (rows[0], &RULE.nodes);
        let (rise, height) = (0.5 * (last - first) / nodes[NODES - 1], 0.5 * (first + last));
        let strays = rows[0].iter().zip(nodes).map(|(value, x)| (value - height - rise * x).abs());
        let (bend, chord) = (strays.fold(0.0, f64::max), (rise / half_width, height));
        Self { centre, half_width, rows, chord, bend, halves: [None; 2] }
    }
}

/// The measure `exp(-exponent f(h)) N(h; mean, deviation^2)` on the field `h`.
#[derive(Clone, Copy)]
pub(super) struct Tilt {
    pub mean: f64,
    pub deviation: f64,
    pub exponent: f64,
}

/// Averages under a [`Tilt`], where `z` is the field in deviations from the mean.
#[derive(Default)]
pub(super) struct Averages {
    /// Minus the logarithm of the measure's mass.
    pub action: f64,
    pub z: f64,
    pub z_squared: f64,
    pub z_slope: f64,
    pub slope_squared: f64,
    pub readings: Readings,
}

/// A sum over nodes, in which a weight is `exp(least - action)`.
struct Tally {
    least: f64,
    /// The mass, the four scalars of [`Averages`], and then the readings.
    sums: SmallVec<[f64; 24]>,
}

pub(super) struct Profile {
    /// Those that cover the domain, in order, and then their parts.
    panels: Vec<Panel>,
    covering: usize,
}

impl Profile {
    /// Tabulates a function between the first and the last of the `edges`, which must include any
    /// kink or narrow bump. `noise` gives the absolute error of its values.
    pub fn new(
        edges: &[f64],
        noise: impl Fn(f64) -> f64,
        mut function: impl FnMut(f64) -> Readings,
    ) -> Result<Self> {
        let mut pending: Vec<_> = edges.windows(2).rev().map(|pair| (pair[0], pair[1])).collect();
        if pending.is_empty() {
            return Err(Error::Unsolved {
                what: "a field that rounding can resolve",
                last: edges[0],
            });
        }
        let mut panels = Vec::new();
        while let Some((from, to)) = pending.pop() {
            let (centre, half_width) = (0.5 * (from + to), 0.5 * (to - from));
            let mut rows = Vec::new();
            for (node, x) in RULE.nodes.iter().enumerate() {
                let readings = function(centre + half_width * x);
                rows.resize(readings.len(), [0.0; NODES]);
                rows.iter_mut().zip(readings).for_each(|(row, reading)| row[node] = reading);
            }
            let error = RULE.error(&rows[0], ENDS.map(|x| function(centre + half_width * x)[0]));
            let size = rows[0].iter().fold(0.0, |size, value| value.abs().max(size));
            if !error.is_finite() || panels.len() > MAX_PANELS {
                return Err(Error::Integral { from, to, value: size, error });
            } else if error <= TOLERANCE * size + noise(centre)
                || half_width < 1e-8 * centre.abs() + 1e-14
            {
                panels.push(Panel::new(centre, half_width, rows));
            } else {
                pending.extend([(centre, to), (from, centre)]);
            }
        }
        Ok(Self { covering: panels.len(), panels })
    }

    /// Finds the mass by branch and bound, however far the tilt has moved it or however narrow it is.
    pub fn average(&mut self, tilt: Tilt) -> Averages {
        let sums = SmallVec::from_elem(0.0, 5 + self.panels[0].rows.len());
        let mut tally = Tally { least: f64::INFINITY, sums };
        let mut bounds: SmallVec<[_; 32]> =
            (0..self.covering).map(|index| (self.bound(index, tilt), index)).collect();
        let likeliest = (0..bounds.len()).min_by(|&a, &b| bounds[a].0.0.total_cmp(&bounds[b].0.0));
        bounds.swap(0, likeliest.unwrap_or(0));
        for (bound, index) in bounds {
            self.gather(index, bound, tilt, &mut tally);
        }
        let Tally { least, sums } = tally;
        let mean = |index: usize| sums[index] / sums[0];
        Averages {
            action: least - (PEAK * sums[0] / tilt.deviation).ln(),
            z: mean(1),
            z_squared: mean(2),
            z_slope: mean(3),
            slope_squared: mean(4),
            readings: (5..sums.len()).map(mean).collect(),
        }
    }

    /// A lower bound on the action in a panel, and the least rate at which it climbs there.
    fn bound(&self, index: usize, Tilt { mean, deviation, exponent }: Tilt) -> (f64, f64) {
        let Panel { centre, half_width, chord: (slope, height), bend, .. } = self.panels[index];
        let variance = deviation * deviation;
        let peak = mean - centre - exponent * variance * slope;
        let nearest = peak.clamp(-half_width, half_width);
        let distance = centre + nearest - mean;
        let action =
            0.5 * distance * distance / variance + exponent * (height + slope * nearest - bend);
        (action, (peak - nearest).abs() / variance)
    }

    fn gather(&mut self, index: usize, (bound, climb): (f64, f64), tilt: Tilt, tally: &mut Tally) {
        let faintness = (bound - tally.least).max(0.0);
        if faintness > 0.5 * REACH * REACH {
            return;
        }
        let Panel { centre, half_width, chord: (slope, height), bend, .. } = self.panels[index];
        // What the rule integrates to 1e-13: a Gaussian, an exponential, and a ripple on them.
        let is_resolved = half_width <= 5.3 * tilt.deviation
            && half_width * climb <= 25.0 + faintness
            && tilt.exponent * bend <= 3.0 + 0.2 * faintness;
        if is_resolved || half_width < 1e-13 * (centre.abs() + tilt.deviation) {
            return tally.add(&self.panels[index], tilt);
        }
        // A half that lies far from the mass is never interpolated.
        let least = height - bend - slope.abs() * half_width;
        let first =
            usize::from(tilt.mean - tilt.exponent * tilt.deviation.powi(2) * slope > centre);
        for side in [first, 1 - first] {
            let middle = centre + (side as f64 - 0.5) * half_width;
            let gap = ((tilt.mean - middle).abs() - 0.5 * half_width).max(0.0) / tilt.deviation;
            if 0.5 * (gap * gap - REACH * REACH) + tilt.exponent * least <= tally.least {
                let half = self.half(index, side, middle);
                self.gather(half, self.bound(half, tilt), tilt, tally);
            }
        }
    }

    fn half(&mut self, index: usize, side: usize, centre: f64) -> usize {
        let whole = &self.panels[index];
        if let Some(half) = whole.halves[side] {
            return half;
        }
        let rows = whole.rows.iter().map(|row| RULE.half(side, row)).collect();
        self.panels.push(Panel::new(centre, 0.5 * whole.half_width, rows));
        let half = self.panels.len() - 1;
        self.panels[index].halves[side] = Some(half);
        half
    }
}

impl Tally {
    fn add(&mut self, panel: &Panel, tilt: Tilt) {
        let (rule, rate) = (&*RULE, tilt.deviation.recip());
        let offset = panel.centre - tilt.mean;
        let z = rule.nodes.map(|x| (offset + panel.half_width * x) * rate);
        let actions: Nodal =
            from_fn(|node| 0.5 * z[node] * z[node] + tilt.exponent * panel.rows[0][node]);
        let least = actions.into_iter().fold(self.least, f64::min);
        if least < self.least {
            let factor = (least - self.least).exp();
            rescale(&mut self.sums, factor);
            self.least = least;
        }
        let mut weights = actions.map(|action| least - action);
        exp_in_place(&mut weights);
        let weights: Nodal = from_fn(|node| weights[node] * rule.weights[node] * panel.half_width);
        let slopes = &panel.rows[1];
        let moment = |left: &Nodal, right: &Nodal| {
            sum_over(NODES, |node| weights[node] * left[node] * right[node])
        };
        let scalars = [
            sum_over(NODES, |node| weights[node]),
            dot(&weights, &z),
            moment(&z, &z),
            moment(&z, slopes),
            moment(slopes, slopes),
        ];
        let terms = scalars.into_iter().chain(panel.rows.iter().map(|row| dot(&weights, row)));
        self.sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
}
