//! `onsager fit --path`.

use std::ops::ControlFlow;

use onsager::plot::Chart;
use onsager::solver::{Objective, Solver, Stop};
use serde_json::json;

use super::findings::{EFFECT, by_effect, name};
use crate::input::Table;
use crate::progress::Progress;
use crate::report::{Report, digits};

const LISTED_POINTS: usize = 12;
const DRAWN_COEFFICIENTS: usize = 8;

pub struct Path(Vec<Point>);

struct Point {
    lambda: f64,
    coefficients: Vec<f64>,
    intercept: f64,
    objective: Option<f64>,
    gap: Option<f64>,
    stop: Stop,
}

/// Solves at `count` strengths. At a strength of 1, the penalty has this `lambda`.
pub fn follow(
    solver: &Solver,
    objective: &Objective<'_>,
    count: usize,
    lambda: f64,
) -> onsager::Result<Path> {
    let (strengths, mut points) = (objective.strengths(count)?, Vec::new());
    let progress = Progress::new("strengths", Some(count));
    solver.follow_path(objective, &strengths, |strength, solution| {
        let onsager::solver::Solution {
            estimate: coefficients,
            intercept,
            objective,
            gap,
            stop,
            ..
        } = solution;
        points.push(Point {
            lambda: lambda * strength,
            coefficients,
            intercept,
            objective,
            gap,
            stop,
        });
        progress.advance(1);
        ControlFlow::Continue(())
    })?;
    Ok(Path(points))
}

impl Path {
    /// Why the first solve that did not converge stopped, if there was one.
    pub fn stop(&self) -> Stop {
        self.0
            .iter()
            .map(|point| point.stop)
            .find(|&stop| stop != Stop::Converged)
            .unwrap_or(Stop::Converged)
    }

    pub fn describe(&self, report: &mut Report) {
        let record = |Point { lambda, coefficients, intercept, objective, gap, stop }: &Point| {
            json!({
                "lambda": lambda, "coefficients": coefficients, "intercept": intercept,
                "objective": objective, "gap": gap, "converged": *stop == Stop::Converged,
            })
        };
        report.field("path", self.0.iter().map(record).collect::<Vec<_>>());
        report.line("").cells("the path, at lambda", ["non-zero".into(), "objective".into()]);
        for point in self.0.iter().step_by(self.0.len().div_ceil(LISTED_POINTS)) {
            let non_zero = point.coefficients.iter().filter(|&&value| value != 0.0).count();
            report.cells(
                &digits(point.lambda),
                [non_zero.to_string(), point.objective.map(digits).unwrap_or_default()],
            );
        }
        report.line("");
    }

    /// The coefficients that end largest, against the strength.
    pub fn chart(&self, title: &str, table: &Table, spreads: &[f64]) -> Chart {
        let drawn =
            self.0.last().map(|last| by_effect(&last.coefficients, spreads)).unwrap_or_default();
        let add = |chart: Chart, column: usize| {
            chart.line(
                name(table, column),
                self.0
                    .iter()
                    .map(|point| (point.lambda, point.coefficients[column] * spreads[column])),
            )
        };
        drawn
            .into_iter()
            .take(DRAWN_COEFFICIENTS)
            .fold(Chart::new(title, "lambda", EFFECT).with_log_x(), add)
    }
}
