//! An objective on some columns, with the natural units of its rows and columns.

use std::sync::OnceLock;

use super::baseline::Baseline;
use super::design::Design;
use super::regulariser::Regulariser;
use crate::Proximal;
use crate::numeric::vector::{pick, rescale, squared_norm, sum_over};
use crate::operator::{Block, Operator, Side, Sums};

/// The relative rounding error that a product with the matrix is allowed.
pub(super) const ROUNDING: f64 = 2e-14;

#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub matrix: &'a dyn Operator,
    pub rows: &'a Baseline<'a>,
    pub columns: &'a Columns<'a>,
}

/// What the solvers know of each column.
#[derive(Clone)]
pub(super) struct Columns<'a> {
    pub regulariser: Regulariser<'a>,
    pub norms: Vec<f64>,
    pub raw_norms: Vec<f64>,
    /// The proximal step over which the loss or the penalty, whichever is gentler, moves the
    /// coefficient by its typical size.
    pub steps: Vec<f64>,
    /// The penalty's own step, or zero where it has none.
    penalty_steps: Vec<f64>,
    /// The typical step, as a step of the rows.
    gentle_step: OnceLock<f64>,
}

impl<'a> Columns<'a> {
    pub fn new(design: &Design<'_>, regulariser: Regulariser<'a>, rows: &Baseline<'_>) -> Self {
        let steps = rows.penalty_steps(design, &regulariser).into_iter();
        let mut columns = Self {
            regulariser: regulariser.restricted(&[]),
            norms: design.norms.clone(),
            raw_norms: design.raw_norms.clone(),
            steps: Vec::new(),
            penalty_steps: steps.map(|step| step.unwrap_or(0.0)).collect(),
            gentle_step: OnceLock::new(),
        };
        columns.weaken(regulariser, 1.0, rows);
        columns
    }

    /// Takes on a `regulariser` whose strength is the last one's divided by `fall`.
    pub fn weaken(&mut self, regulariser: Regulariser<'a>, fall: f64, rows: &Baseline<'_>) {
        rescale(&mut self.penalty_steps, fall);
        let gentler = |(step, norm): (&f64, &f64)| step.max(rows.step / (norm * norm));
        self.steps = self.penalty_steps.iter().zip(&self.norms).map(gentler).collect();
        (self.regulariser, self.gentle_step) = (regulariser, OnceLock::new());
    }

    pub fn gentle_step(&self) -> f64 {
        let ln_step = |at: usize| (self.steps[at] * self.norms[at] * self.norms[at]).ln();
        *self
            .gentle_step
            .get_or_init(|| (sum_over(self.count(), ln_step) / self.count() as f64).exp())
    }

    pub fn restricted(&self, chosen: &[usize]) -> Self {
        Self {
            regulariser: self.regulariser.restricted(chosen),
            norms: pick(&self.norms, chosen),
            raw_norms: pick(&self.raw_norms, chosen),
            steps: pick(&self.steps, chosen),
            penalty_steps: Vec::new(),
            gentle_step: OnceLock::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.norms.len()
    }
}

/// An estimate, with a dual variable: for each row, a slope that its loss has at some point.
#[derive(Clone)]
pub(super) struct Iterate {
    pub estimate: Vec<f64>,
    pub points: Vec<f64>,
    pub slopes: Vec<f64>,
}

impl Iterate {
    pub fn new(estimate: Vec<f64>, rows: &[Proximal]) -> Self {
        let (points, slopes) = rows.iter().map(|row| (row.point, row.envelope.slope)).unzip();
        Self { estimate, points, slopes }
    }

    /// The same dual variable, with the chosen coefficients.
    pub fn restricted(&self, chosen: &[usize]) -> Self {
        Self { estimate: pick(&self.estimate, chosen), ..self.clone() }
    }
}

impl Task<'_> {
    pub fn is_smooth(&self) -> bool {
        self.rows.is_smooth && self.columns.regulariser.is_smooth()
    }

    pub fn is_convex(&self) -> bool {
        self.rows.is_convex && self.columns.regulariser.is_convex()
    }

    /// `A x` and `A^T s`, reading the matrix once if it can.
    pub fn both_products(&self, x: &[f64], s: &[f64]) -> [Vec<f64>; 2] {
        let side = self.matrix.fused_side().unwrap_or(Side::Rows);
        let mut products = [vec![0.0; s.len()], vec![0.0; x.len()]];
        let order = [side as usize, side.other() as usize];
        let [ours, theirs] = products.get_disjoint_mut(order).expect("two sides");
        let mut work = vec![0.0; ours.len()];
        let mut block = Block::new(&mut work);
        block.state[0] = ours;
        let swap = |block: Block<'_>| {
            let lines = block.range();
            block.state[0].copy_from_slice(block.work);
            block.work.copy_from_slice(&[s, x][side][lines]);
            Sums::default()
        };
        self.matrix.round_trip(side, [x, s][side], block, &swap, theirs);
        products
    }

    /// The rounding error in the product of each column with the slopes at these points.
    pub fn rounding(&self, points: &[f64], slopes: &[f64]) -> Vec<f64> {
        let Baseline { spread, intercept, step, ref escapes, ref bends, .. } = *self.rows;
        // A slope inherits its point's error, but an iterate that has run off earns no more.
        let bend = |row: usize| {
            if escapes[row] == 0.0 { bends[row].max(step.recip()) } else { slopes[row] }
        };
        let inherited = sum_over(points.len(), |row| (points[row] * bend(row)).powi(2)).sqrt();
        let reach = (1e3 * spread + intercept.abs() * (points.len() as f64).sqrt())
            * bends.iter().fold(step.recip(), |most, bend| bend.max(most));
        let [own, inherited] = [squared_norm(slopes).sqrt(), inherited.min(reach)];
        let error = |(norm, raw): (&f64, &f64)| ROUNDING * (raw * own + norm * inherited);
        let errors = self.columns.norms.iter().zip(&self.columns.raw_norms).map(error);
        errors.map(|error| if error.is_finite() { error } else { 0.0 }).collect()
    }
}

/// What is left of a value beyond its rounding error.
pub(super) fn beyond(value: f64, rounding: f64) -> f64 {
    value - value.clamp(-rounding, rounding)
}
