//! `onsager fit --path`.

use std::ops::ControlFlow;

use onsager::fit::{TuningPoint, validate};
use onsager::plot::Chart;
use onsager::solver::{Objective, PathPoint, Solver, Stop};
use serde_json::json;

use super::findings::{EFFECT, by_effect, name};
use crate::input::Table;
use crate::progress::Progress;
use crate::report::{Report, digits, rounded};

const LISTED_POINTS: usize = 12;
const DRAWN_COEFFICIENTS: usize = 8;

pub struct Path {
    points: Vec<PathPoint>,
    /// The penalty's `lambda` at a strength of 1.
    lambda: f64,
    /// The test loss at the first so many points.
    losses: Vec<TuningPoint>,
}

impl Path {
    /// Solves at `count` strengths, down to this `share` of the first if one is given. Unless the
    /// objective `is_convex`, it ends where the coefficients first run away.
    pub fn follow(
        solver: &Solver,
        objective: &Objective<'_>,
        count: usize,
        share: Option<f64>,
        lambda: f64,
        is_convex: bool,
    ) -> onsager::Result<Self> {
        let strengths = match share {
            Some(share) => objective.strengths_down_to(count, share)?,
            None => objective.strengths(count)?,
        };
        let (progress, mut points) = (Progress::new("strengths", Some(count)), Vec::new());
        solver.follow_coefficients(objective, &strengths, |point| {
            let has_run_off = !is_convex && point.stop == Stop::NoMinimiser;
            if !has_run_off || points.is_empty() {
                points.push(point);
            }
            progress.advance(1);
            if has_run_off { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(Self { points, lambda, losses: Vec::new() })
    }

    /// Measures the test loss, as far down as the solves converged.
    pub fn validate(&mut self, solver: &Solver, objective: &Objective<'_>) {
        let solved = self.points.iter().take_while(|point| point.stop == Stop::Converged);
        let strengths: Vec<f64> = solved.map(|point| point.strength).collect();
        self.losses = validate(solver, objective, &strengths).unwrap_or_default();
    }

    pub fn losses(&self) -> Option<&[TuningPoint]> {
        Some(&self.losses[..]).filter(|losses| !losses.is_empty())
    }

    /// Why the first solve that did not converge stopped, if there was one.
    pub fn stop(&self) -> Stop {
        let mut stops = self.points.iter().map(|point| point.stop);
        stops.find(|&stop| stop != Stop::Converged).unwrap_or(Stop::Converged)
    }

    pub fn describe(&self, report: &mut Report) {
        let record = |(at, point): (usize, &PathPoint)| {
            let test = self.losses.get(at);
            json!({
                "lambda": self.lambda * point.strength, "coefficients": point.estimate,
                "intercept": point.intercept, "objective": point.objective, "gap": point.gap,
                "converged": point.stop == Stop::Converged,
                "test_loss": test.map(|test| test.loss),
                "test_loss_standard_error": test.map(|test| test.standard_error),
            })
        };
        report.field("path", self.points.iter().enumerate().map(record).collect::<Vec<_>>());
        let headings = ["non-zero", "objective", "test loss", "its error"].map(String::from);
        let shown = if self.losses.is_empty() { 2 } else { headings.len() };
        report.line("").cells("the path, at lambda", headings.into_iter().take(shown));
        let stride = self.points.len().div_ceil(LISTED_POINTS);
        for (at, point) in self.points.iter().enumerate().step_by(stride) {
            let non_zero = point.estimate.iter().filter(|&&value| value != 0.0).count();
            let test = self
                .losses
                .get(at)
                .map(|test| [digits(test.loss), rounded(test.standard_error, 2)]);
            let cells = [non_zero.to_string(), digits(point.objective)].into_iter();
            report.cells(
                &digits(self.lambda * point.strength),
                cells.chain(test.into_iter().flatten()),
            );
        }
    }

    /// The coefficients that end largest, against the strength.
    pub fn chart(&self, title: &str, table: &Table, spreads: &[f64]) -> Chart {
        let drawn =
            self.points.last().map(|last| by_effect(&last.estimate, spreads)).unwrap_or_default();
        let add = |chart: Chart, column: usize| {
            chart.line(
                name(table, column),
                self.points.iter().map(|point| {
                    (self.lambda * point.strength, point.estimate[column] * spreads[column])
                }),
            )
        };
        drawn
            .into_iter()
            .take(DRAWN_COEFFICIENTS)
            .fold(Chart::new(title, "lambda", EFFECT).with_log_x(), add)
    }
}
