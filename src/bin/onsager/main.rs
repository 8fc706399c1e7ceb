//! The command line: flags, files, reports and plots around the library.

mod classes;
mod cluster;
mod commands;
mod failure;
mod files;
mod input;
mod model_file;
mod output;
mod parts;
mod progress;
mod report;
mod save;
mod sweep;

use std::io::{BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

use commands::Command;
use failure::Failure;
use report::Report;

const BAD_INPUT: u8 = 2;
const STOPPED_SHORT: u8 = 3;

/// High-dimensional inference by approximate message passing, with its replica theory.
#[derive(Parser)]
#[command(name = "onsager", version, args_override_self = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Print one JSON object instead of a report
    #[arg(long, global = true)]
    json: bool,

    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// The seed of all random draws [default: 0]
    #[arg(long, global = true, value_name = "S")]
    seed: Option<u64>,
}

fn main() -> ExitCode {
    match cluster::together(run).map_err(Failure::announce) {
        Ok(report) if report.stopped_short() => ExitCode::from(STOPPED_SHORT),
        Ok(_) => ExitCode::SUCCESS,
        Err(_) => ExitCode::from(BAD_INPUT),
    }
}

fn run(default_threads: Option<usize>) -> Result<Report, Failure> {
    let arguments = Arguments::try_parse().map_err(|error| {
        if cluster::ranks().is_none() || !error.use_stderr() {
            error.exit();
        }
        Failure::Usage(error.to_string().trim_start_matches("error: ").trim_end().to_owned())
    })?;
    if let Some(threads) = arguments.threads.map(usize::from).or(default_threads) {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
        pool.map_err(|error| Failure::Usage(format!("cannot start {threads} threads: {error}")))?;
    }
    let files = arguments.command.files()?;
    files.keep_apart()?;
    match arguments.command {
        Command::Fit(_) => cluster::refuse_copies(true)?,
        // Its shards have tables of their own, and a lock keeps any others apart.
        Command::Sweep(_) => {}
        _ if files.output_flags().next().is_some() => cluster::refuse_copies(false)?,
        _ => {}
    }
    let report = arguments.command.run(arguments.seed)?;
    if !cluster::is_leader() {
        return Ok(report);
    }
    let mut out = BufWriter::new(std::io::stdout().lock());
    let written = if arguments.json {
        report.write_json(&mut out)
    } else {
        write!(out, "{}", report.to_text())
    };
    match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(source) if source.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Write { path: "standard output".into(), source })
        }
        _ => Ok(report),
    }
}

/// Writes a line to standard error, if that is still open.
fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
