//! `onsager sweep`, which runs the other commands in this process.

use std::sync::atomic::{AtomicBool, Ordering};

use clap::Parser;
use serde_json::{Map, Value};

use super::Command;
use crate::Arguments;
use crate::failure::Failure;
use crate::report::Report;
use crate::sweep::{Runner, SweepArgs};

static IS_SWEEPING: AtomicBool = AtomicBool::new(false);

pub fn is_sweeping() -> bool {
    IS_SWEEPING.load(Ordering::Relaxed)
}

struct InProcess;

fn parse(arguments: &[String]) -> Result<Arguments, String> {
    let parsed = Arguments::try_parse_from(
        std::iter::once("onsager").chain(arguments.iter().map(String::as_str)),
    );
    let parsed = parsed.map_err(|error| {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        cause.split_whitespace().collect::<Vec<_>>().join(" ")
    })?;
    const ONE_FILE: &str = "every point would write the same file; leave it out of the command";
    let plot = match &parsed.command {
        Command::Simulate(command) => &command.plot,
        Command::Rademacher(command) => &command.plot,
        Command::Theory(command) => &command.plot,
        Command::Thresholds(command) => &command.plot,
        Command::Fit(command) if command.out.is_some() || command.coefficients.is_some() => {
            return Err(ONE_FILE.into());
        }
        Command::Predict(command) if command.out.is_some() => return Err(ONE_FILE.into()),
        Command::Fit(command) => &command.plot,
        Command::Predict(command) => &command.plot,
        Command::Ising(command) if command.writes_file() => return Err(ONE_FILE.into()),
        Command::Ising(command) => command.plot(),
        Command::Sweep(_) => {
            return Err("a sweep cannot run another sweep; add a --vary instead".into());
        }
    };
    if plot.plot.is_some() || parsed.threads.is_some() {
        return Err("--plot and --threads belong to the sweep, before the --".into());
    }
    Ok(parsed)
}

impl Runner for InProcess {
    fn check(&self, arguments: &[String]) -> Result<(), String> {
        parse(arguments).map(drop)
    }

    fn run(&self, arguments: &[String]) -> Result<Map<String, Value>, String> {
        let Arguments { command, seed, .. } = parse(arguments)?;
        command.run(seed).map(Report::into_fields).map_err(|failure| failure.to_string())
    }
}

pub fn run(arguments: &SweepArgs, seed: Option<u64>) -> Result<Report, Failure> {
    let mut arguments = arguments.clone();
    // Each row records its command, so a sweep with another seed is not resumed by mistake.
    if let Some(seed) = seed {
        arguments.command.splice(1..1, ["--seed".into(), seed.to_string()]);
    }
    IS_SWEEPING.store(true, Ordering::Relaxed);
    let summary = crate::sweep::run(&arguments, &InProcess)?;
    if let Some(error) = summary.first_error.as_ref().filter(|_| summary.failed == summary.points) {
        return Err(Failure::Usage(format!("every point failed; the first because {error}")));
    }

    let mut report = Report::new(format!("Wrote {}", arguments.out.display()));
    let counts = [
        ("points", "points", summary.points),
        ("computed", "computed now", summary.computed),
        ("resumed", "kept from an earlier run", summary.resumed),
        ("failed", "failed", summary.failed),
        ("unconverged", "stopped short", summary.unconverged),
    ];
    for (key, label, count) in counts {
        report.field(key, count).row(label, count.to_string());
    }
    if let Some(error) = &summary.first_error {
        report.row("first failure", error);
    }
    report.field("first_error", summary.first_error);
    Ok(report)
}
