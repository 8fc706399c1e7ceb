//! Coordinate ascent on the dual of a ridge penalty, a row at a time.
//!
//! The estimate is a sum of the rows, each weighted by its slope. Under a loss with a corner most
//! slopes soon stop changing, and the later sweeps read only the other rows.

use rand::seq::SliceRandom;

use super::{Known, Minimise, Step};
use crate::Result;
use crate::denoiser::LossDenoiser;
use crate::linalg::kernel::{self, Lines};
use crate::linalg::{simd_level, with_entries};
use crate::loss::Loss;
use crate::numeric::vector::{add_scaled, common_size, dot, mean, squared_norm};
use crate::operator::{Order, Side, Stored, products};
use crate::random::stream;
use crate::solver::convex::Design;
use crate::solver::convex::baseline::Baseline;
use crate::solver::convex::setting::{Certified, Setting};
use crate::solver::convex::tally::Tally;
use crate::solver::convex::task::Iterate;
use crate::solver::{Progress, plan};

struct Ascent<'a> {
    design: &'a Design<'a>,
    entries: Stored<'a>,
    costs: &'a LossDenoiser<'a, &'a dyn Loss>,
    /// The inverse of the ridge.
    softness: f64,
    /// For each row: its proximal step, and its product with the columns' means.
    steps: Vec<f64>,
    overlaps: Vec<f64>,
    points: Vec<f64>,
    slopes: Vec<f64>,
    /// The weighted sum of the rows before centring, the sum of the weights, and the first's
    /// product with the means.
    sum: Vec<f64>,
    weight: f64,
    overlap: f64,
    /// An intercept is tied by a ridge to an anchor, which follows it after each sweep. `give` is
    /// that ridge's softness beside the coefficients'.
    anchor: f64,
    give: f64,
    /// The squared norm of the means.
    centre: f64,
}

impl<'a> Ascent<'a> {
    fn new(
        design: &'a Design<'a>,
        costs: &'a LossDenoiser<'a, &'a dyn Loss>,
        ridge: f64,
        intercept: f64,
    ) -> Option<Self> {
        let (matrix, shape) = (design.matrix, design.matrix.shape());
        let (entries, _) = matrix.stored().filter(|stored| stored.1 == Order::RowMajor)?;
        let [rows, _] = matrix.margins(None)?;
        let (mut norms, centre) = (rows.squares, squared_norm(&design.means));
        let (mut overlaps, mut give) = (vec![0.0; shape.rows], 0.0);
        if design.has_intercept() {
            overlaps = products(matrix, Side::Rows, &design.means);
            norms
                .iter_mut()
                .zip(&overlaps)
                .for_each(|(norm, overlap)| *norm += centre - 2.0 * overlap);
            give = 0.02 * mean(&norms);
        }
        let zeros = vec![0.0; shape.rows];
        Some(Self {
            steps: norms
                .iter()
                .map(|norm| (norm + give).max(1e-12 * centre + 1e-200) / ridge)
                .collect(),
            softness: ridge.recip(),
            points: zeros.clone(),
            slopes: zeros,
            sum: vec![0.0; shape.columns],
            weight: 0.0,
            overlap: 0.0,
            anchor: intercept,
            design,
            entries,
            costs,
            overlaps,
            give,
            centre,
        })
    }

    /// Maximises over each of the `rows` in turn, and keeps those that moved. Returns the squared
    /// size of the moves.
    fn sweep(&mut self, rows: &mut Vec<usize>) -> f64 {
        let (level, length, mut moved) = (simd_level(), self.sum.len(), 0.0);
        with_entries!(self.entries, |entries| rows.retain(|&row| {
            let (line, mut product) = (Lines { entries, length }.range(row, 1), [0.0]);
            kernel::multiply(level, line, &self.sum, &mut product);
            let centring =
                self.weight * (self.centre + self.give - self.overlaps[row]) - self.overlap;
            let (step, old) = (self.steps[row], self.slopes[row]);
            let found =
                self.costs.proximal(row, product[0] + centring + self.anchor + step * old, step);
            (self.points[row], self.slopes[row]) = (found.point, found.envelope.slope);
            let change = old - found.envelope.slope;
            if change != 0.0 {
                let weight = self.softness * change;
                kernel::accumulate(level, line, &[weight], &mut self.sum, &[]);
                self.weight += weight;
                self.overlap += weight * self.overlaps[row];
                moved += step * change * change;
            }
            change != 0.0
        }));
        self.anchor += self.give * self.weight;
        moved
    }

    fn iterate(&self) -> Iterate {
        let mut estimate = self.sum.clone();
        add_scaled(&mut estimate, -self.weight, &self.design.means);
        let intercept = self.anchor - dot(&self.design.means, &estimate);
        let estimate = self.design.unknowns(estimate, intercept);
        Iterate { estimate, points: self.points.clone(), slopes: self.slopes.clone() }
    }
}

pub(in crate::solver::convex) struct DualAscent<'a> {
    design: &'a Design<'a>,
    rows: &'a Baseline<'a>,
    ascent: Option<Ascent<'a>>,
    reads: f64,
}

impl<'a> DualAscent<'a> {
    pub fn new(design: &'a Design<'a>, rows: &'a Baseline<'a>) -> Self {
        Self { design, rows, ascent: None, reads: 0.0 }
    }
}

impl Minimise for DualAscent<'_> {
    fn step(
        &mut self,
        setting: &Setting<'_>,
        last: &Certified,
        round: usize,
        tally: &mut Tally<'_>,
    ) -> Result<Option<Step>> {
        let (design, rows, shape) = (self.design, self.rows, self.design.matrix.shape());
        if round == 0 {
            let ridges = setting.columns.regulariser.ridges();
            let ridge = ridges.and_then(|ridges| common_size(&ridges[..shape.columns]));
            self.ascent =
                ridge.and_then(|ridge| Ascent::new(design, &rows.costs, ridge, rows.intercept));
            self.reads = 0.0;
        }
        let progress = last.certificate.distance().ln() / setting.tolerance.ln();
        let is_hopeful = round == 0 || progress >= self.reads / plan::dual_reads(shape);
        let Some(ascent) = self.ascent.as_mut().filter(|_| is_hopeful) else { return Ok(None) };
        let (mut moving, mut goal) = (Vec::from_iter(0..shape.rows), None);
        let (rng, limit) = (&mut stream(0, round as u64), self.reads + 4.0);
        while self.reads < limit && !moving.is_empty() {
            moving.shuffle(rng);
            self.reads += moving.len() as f64 / shape.rows as f64;
            let moved = ascent.sweep(&mut moving);
            if moved < *goal.get_or_insert(1e-6 * moved) {
                break;
            }
        }
        let iterate = ascent.iterate();
        let stop = tally.count(Progress::of_descent(&iterate.estimate, last.certificate.residual));
        Ok(Some(Step { iterate, known: Known::Nothing, is_settled: false, stop }))
    }
}
