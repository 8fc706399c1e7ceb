//! `onsager fit --each`: one model, and a target in each column of a matrix.

use std::time::Instant;

use onsager::Model;
use onsager::operator::Side;
use onsager::solver::{Problem, Solution};
use serde_json::Value;

use super::Fit;
use crate::failure::Failure;
use crate::input;
use crate::output::{Column, text_cell, write_matrix};
use crate::report::{Report, rounded};

impl Fit {
    pub(super) fn solve_each(&self) -> Result<Report, Failure> {
        let (Some(path), Some(prior), Some(channel)) =
            (&self.observations, &self.prior, &self.channel)
        else {
            return Err(Failure::Usage(
                "--each needs a file of targets, --prior and --channel".into(),
            ));
        };
        let description = format!("prior {prior}, channel {channel}");
        let (prior, channel) = (prior.build()?, channel.build()?);
        let table = input::read_matrix(&self.matrix, &self.ignore)?;
        let targets = input::read_matrix(path, &[])?;
        // Each target has a value and a score for each row, and an estimate with its variances.
        let numbers = 2.0 * (targets.rows + table.columns) as f64 * targets.columns as f64;
        onsager::require_room::<f64>(numbers, || format!("fitting {} targets", targets.columns))
            .map_err(Failure::at(path.display()))?;
        let mut observations = vec![0.0; targets.rows * targets.columns];
        let all: Vec<usize> = (0..targets.columns).collect();
        targets.operator().map_err(Failure::at(path.display()))?.copy_lines(
            Side::Columns,
            &all,
            &mut observations,
        );
        let numbers = || all.iter().map(|column| (column + 1).to_string()).collect();
        let names: Vec<String> = targets.names.clone().unwrap_or_else(numbers);

        let clock = Instant::now();
        let matrix = table.operator().map_err(|error| self.blame(error))?;
        let problem = |(observations, name)| {
            Problem::bayesian(&*matrix, observations, Model::new(&*prior, &*channel))
                .map_err(Failure::at(format!("{}, column {name}", path.display())))
        };
        let problems =
            observations.chunks(targets.rows).zip(&names).map(problem).collect::<Result<_, _>>()?;
        let solutions =
            self.solver.build().solve_together(problems).map_err(|error| self.blame(error))?;
        let seconds = clock.elapsed().as_secs_f64();

        if let Some(file) = &self.coefficients {
            let estimates = solutions.iter().map(|solution| Column::Numbers(&solution.estimate));
            let columns: Vec<_> = names.iter().map(String::as_str).zip(estimates).collect();
            write_matrix(file, table.names.as_deref(), &columns)?;
        }
        let each =
            |value: &dyn Fn(&Solution) -> Value| solutions.iter().map(value).collect::<Value>();
        let mut report = Report::new(format!(
            "{} targets on {} x {}: {description}",
            names.len(),
            table.rows,
            table.columns
        ));
        report
            .field("targets", &*names)
            .field("coefficients", each(&|solution| solution.estimate.as_slice().into()))
            .field("iterations", each(&|solution| solution.iterations.into()))
            .field("each_converged", each(&|solution| solution.converged().into()))
            .converged(solutions.iter().all(Solution::converged))
            .field("solve_seconds", seconds);
        for (name, Solution { method, stop, iterations, .. }) in names.iter().zip(&solutions) {
            report.row(&text_cell(name), format!("{method}: {stop} after {iterations} iterations"));
        }
        report.row("time", format!("{} s", rounded(seconds, 3)));
        Ok(report)
    }
}
