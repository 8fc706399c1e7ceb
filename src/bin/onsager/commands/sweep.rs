//! `onsager sweep`, which runs the other commands in this process.

use std::path::PathBuf;

use clap::Parser;

use super::Command;
use crate::Arguments;
use crate::failure::Failure;
use crate::files::Files;
use crate::report::Report;
use crate::sweep::{Job, Runner, SweepArgs};

/// An entry of one byte in a file can become one of eight in memory.
const BYTES_FOR_A_FILE_BYTE: f64 = 8.0;

struct InProcess;

/// A point's command, and the files that it reads.
fn parse(arguments: &[String]) -> Result<(Arguments, Vec<PathBuf>), String> {
    let parsed = Arguments::try_parse_from(
        std::iter::once("onsager").chain(arguments.iter().map(String::as_str)),
    );
    let parsed = parsed.map_err(|error| {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        cause.split_whitespace().collect::<Vec<_>>().join(" ")
    })?;
    if matches!(parsed.command, Command::Sweep(_)) {
        return Err("a sweep cannot run another sweep; add a --vary instead".into());
    }
    let files = parsed.command.files().map_err(|failure| failure.to_string())?;
    let refusal = if files.output_flags().any(|flag| flag != "--plot") {
        "every point would write the same file; leave it out of the command"
    } else if files.output_flags().next().is_some() || parsed.threads.is_some() {
        "--plot and --threads belong to the sweep, before the --"
    } else {
        return Ok((parsed, files.inputs().into()));
    };
    Err(refusal.into())
}

impl Runner for InProcess {
    fn prepare(&self, arguments: &[String]) -> Result<Job<'_>, String> {
        let (Arguments { command, seed, .. }, inputs) = parse(arguments)?;
        let stored: u64 = inputs.iter().flat_map(std::fs::metadata).map(|file| file.len()).sum();
        let bytes = command.drawn_bytes() + BYTES_FOR_A_FILE_BYTE * stored as f64;
        let run = move || {
            command.run(seed).map(Report::into_fields).map_err(|failure| failure.to_string())
        };
        Ok(Job { bytes, inputs, run: Box::new(run) })
    }
}

pub fn files(arguments: &SweepArgs) -> Result<Files, Failure> {
    let files = Files::default().reading(crate::sweep::inputs(arguments, &InProcess)?);
    Ok(files.writing("--out", [&arguments.out]).writing("--plot", &arguments.plot))
}

pub fn run(arguments: &SweepArgs, seed: Option<u64>) -> Result<Report, Failure> {
    let mut arguments = arguments.clone();
    // Each row records its command, so a sweep with another seed is not resumed by mistake.
    if let Some(seed) = seed {
        arguments.command.splice(1..1, ["--seed".into(), seed.to_string()]);
    }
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
