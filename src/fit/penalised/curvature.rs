//! The objective's Hessian at a solution, and one Newton step from it for each row.

use super::live_rows;
use crate::error::same_length;
use crate::linear::{Form, Spike, System};
use crate::numeric::vector::{scatter, sum_over};
use crate::operator::{Dense, Operator, Order, Shape, Side};
use crate::solver::convex::Design;
use crate::solver::{Beliefs, Objective, Solution, plan};
use crate::{Error, Proximal, Result};

/// The probes that estimate the sum of the leverages, where each is too costly.
const PROBES: usize = 4;

/// The objective's Hessian at a solution, on the coefficients that are off their corners.
pub(super) struct Curvature<'a> {
    design: Design<'a>,
    /// Whether it is the same everywhere.
    pub is_quadratic: bool,
    /// The rows whose weight is not zero.
    pub live: Vec<usize>,
    /// The loss's curvature on each row, which is all but infinite on a corner.
    pub rows: Vec<f64>,
    /// Whether each row is on a corner.
    pub held: Vec<bool>,
    /// The rows' mean curvature, without the infinities of their corners.
    typical: f64,
    /// The coefficients that are off their corners.
    loose: Vec<usize>,
    /// The penalty's curvature on each of them.
    columns: Vec<f64>,
    spikes: Vec<Spike>,
}

impl<'a> Curvature<'a> {
    /// Accepts a converged solution of the objective's shape.
    pub fn check(objective: &Objective<'_>, solution: &Solution) -> Result<()> {
        let shape = objective.matrix.shape();
        same_length(
            "coefficients",
            solution.estimate.len(),
            shape.columns,
            "columns in the matrix",
        )?;
        same_length("rows in the solution", solution.scores.len(), shape.rows, "in the matrix")?;
        if !solution.converged() {
            return Err(Error::Unsupported { reason: "the solver did not converge" });
        }
        Ok(())
    }

    pub fn of(objective: &Objective<'a>, solution: &Solution) -> Result<Self> {
        Self::check(objective, solution)?;
        let shape = objective.matrix.shape();
        let Beliefs { mean: centres, variance: steps } = &solution.projections;
        let mut found = vec![Proximal::default(); shape.rows];
        // A long step could leave a stationary point.
        let query = |row: usize| match solution.is_convex {
            true => (centres[row], steps[row]),
            false => (centres[row] + 0.999 * steps[row] * solution.scores[row], 0.001 * steps[row]),
        };
        objective.costs.each_proximal(query, &mut found);
        let rows = found
            .iter()
            .map(|row| row.envelope.curvature.max(0.0) / row.sensitivity.max(1e-7))
            .collect();
        let held = found.iter().map(|row| row.sensitivity == 0.0).collect();
        let finite = |row: &Proximal| {
            row.envelope.curvature / if row.sensitivity == 0.0 { 1.0 } else { row.sensitivity }
        };
        let typical = sum_over(found.len(), |row| finite(&found[row])) / found.len() as f64;

        let design = Design::new(objective.matrix, objective.has_intercept);
        let regulariser = objective.regulariser.at(objective.strength, design.shape().columns);
        let estimate = design.unknowns(solution.estimate.clone(), solution.intercept);
        let loose = regulariser.loose(&estimate);
        let mut found = vec![Proximal::default(); loose.len()];
        let spikes = regulariser.restricted(&loose).proximal(
            |at| estimate[loose[at]],
            &vec![0.0; loose.len()],
            &mut found,
        );
        let columns = found.iter().map(|column| column.envelope.curvature).collect();
        let (live, is_quadratic) =
            (live_rows(objective), objective.costs.is_square() && regulariser.ridges().is_some());
        Ok(Self { is_quadratic, design, live, rows, held, typical, loose, columns, spikes })
    }

    pub fn loose_count(&self) -> usize {
        self.loose.len()
    }

    /// Roughly the degrees of freedom, were this `total` curvature spread evenly over the rows.
    pub fn freedom(&self, total: f64) -> f64 {
        sum_over(self.loose.len(), |at| {
            let own = total * self.design.norms[self.loose[at]].powi(2) / self.rows.len() as f64;
            own / (own + self.columns[at].max(0.0))
        })
    }

    /// How fast each row's score falls as its projection rises, once it is left out and has these `variances`.
    pub fn responses(&self, variances: &[f64]) -> Vec<f64> {
        self.rows
            .iter()
            .zip(variances)
            .map(|(bend, variance)| bend / (1.0 + bend * variance))
            .collect()
    }

    /// Whether each row's own leverage is worth its cost.
    pub fn is_cheap(&self) -> bool {
        plan::are_leverages_cheap(self.design.matrix, self.loose.len())
    }

    /// For each row `a`, `a^T H^-1 a` under the Hessian of the other rows. Where that is not
    /// [cheap](Self::is_cheap), all the rows share one value, as they do in GAMP.
    pub fn cavity_variances(&self) -> Result<Vec<f64>> {
        let (rows, count) = (self.rows.len(), self.loose.len());
        if count == 0 {
            return Ok(vec![0.0; rows]);
        }
        // A row with no curvature has no leverage from which to read its variance.
        let mut precisions = vec![0.0; rows];
        let least = 1e-8 * self.typical.max(1e-100);
        self.live.iter().for_each(|&row| precisions[row] = self.rows[row].max(least));
        let mut curvatures = Vec::from_iter(
            (0..count).map(|at| self.columns[at].max(0.0) + self.least_curvature(at)),
        );
        let inverses = |values: &[f64]| Vec::from_iter(values.iter().map(|value| value.recip()));

        if !self.is_cheap() && self.spikes.is_empty() {
            let variances =
                scatter(&inverses(&curvatures), &self.loose, self.design.shape().columns);
            let system = System::in_form(Form::Iterative, &self.design, &precisions, &variances)?;
            let leverages = system.with_probes(PROBES)?.leverages();
            let response = sum_over(rows, |row| precisions[row] * (1.0 - leverages[row]));
            return Ok(vec![leverages.iter().sum::<f64>() / response; rows]);
        }
        let mut entries = self.entries()?;
        self.spikes.iter().for_each(|spike| spike.diagonalise(&mut entries, &mut curvatures));
        let matrix = Dense::unmeasured(entries, Shape::new(rows, count), Order::ColumnMajor);
        let leverages = System::new(&matrix, &precisions, &inverses(&curvatures))?.leverages();
        let variance = |(leverage, precision): (&f64, &f64)| {
            leverage / (precision * (1.0 - leverage).max(1e-13)).max(f64::MIN_POSITIVE)
        };
        Ok(leverages.iter().zip(&precisions).map(variance).collect())
    }

    /// The loose columns, one after another.
    pub fn entries(&self) -> Result<Vec<f64>> {
        let count = self.loose.len();
        if plan::copied_columns::<f64>(self.design.matrix, count) < count {
            return Err(Error::Unsupported { reason: "the columns in use are too many to copy" });
        }
        let mut entries = vec![0.0; self.rows.len() * count];
        self.design.copy_lines(Side::Columns, &self.loose, &mut entries);
        Ok(entries)
    }

    /// The least curvature of a column, which keeps a singular Hessian finite.
    pub fn least_curvature(&self, place: usize) -> f64 {
        1e-12 * self.typical.max(1e-100) * self.design.norms[self.loose[place]].powi(2)
    }
}
