//! The `sweep` command: another command run over a grid, with a CSV row for each point.

mod axis;
mod command;
mod error;
mod figure;
mod grid;
mod journal;
mod table;
#[cfg(test)]
mod tests;
mod workers;

use std::path::PathBuf;

use axis::Axis;
pub use error::SweepError;
use figure::Figure;
use grid::{Grid, Shard};
use journal::Journal;

/// The JSON object that a command prints.
pub type Fields = serde_json::Map<String, serde_json::Value>;

/// Runs a command over a grid, with a CSV row for each point. Run it again to resume.
#[derive(Clone, Debug, clap::Args)]
pub struct SweepArgs {
    /// A flag (alpha) or a key of a part (prior.rho), and its values: from:to:count,
    /// from:to:count:log or a,b,c. Repeat it for more axes
    #[arg(long, value_name = "NAME=VALUES", required = true)]
    vary: Vec<Axis>,

    /// The table to write, or to resume
    #[arg(long, value_name = "FILE.csv")]
    pub out: PathBuf,

    /// Take every N-th point, starting from point I (counted from 0)
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,

    /// Take the finished rows of these tables, such as the shards', and run only the other points
    #[arg(long, value_name = "FILE.csv", num_args = 1.., conflicts_with = "shard")]
    merge: Vec<PathBuf>,

    /// Draw curves for one axis, or a heat map for two
    #[arg(long, value_name = "FILE.svg", value_parser = crate::save::svg_path)]
    pub plot: Option<PathBuf>,

    /// The columns to plot, separated by commas [default: the errors or the thresholds]
    #[arg(long, value_name = "KEYS", value_delimiter = ',', requires = "plot")]
    y: Vec<String>,

    /// The command to run at each point, such as: theory --prior rademacher
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

/// Turns command lines, given without the program's name, into jobs for this process.
pub trait Runner: Sync {
    /// Checks the spelling of flags, parts and keys, but not the ranges of values.
    fn prepare(&self, arguments: &[String]) -> Result<Job<'_>, String>;
}

/// The work of one point.
pub struct Job<'a> {
    /// A generous estimate of its memory.
    pub bytes: f64,
    /// The files that it reads.
    pub inputs: Vec<PathBuf>,
    /// Gives the command's JSON object. A solver that stopped short gives `"converged": false`.
    pub run: Box<dyn FnOnce() -> Result<Fields, String> + 'a>,
}

/// How a sweep went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// The points of this shard: `computed + resumed`.
    pub points: usize,
    /// Points run this time, whether or not they failed.
    pub computed: usize,
    /// Points taken from an earlier run.
    pub resumed: usize,
    /// Rows that hold an error.
    pub failed: usize,
    /// Rows, computed or resumed, whose solver stopped short.
    pub unconverged: usize,
    /// The first error in grid order.
    pub first_error: Option<String>,
}

/// The files that any point reads, and the tables to merge.
pub fn inputs(args: &SweepArgs, runner: &dyn Runner) -> Result<Vec<PathBuf>, SweepError> {
    let mut inputs = Grid::new(&args.vary, &args.command, args.shard)?.check(runner)?;
    inputs.extend(args.merge.iter().cloned());
    Ok(inputs.into_iter().collect())
}

/// Completes the table, then draws the plot if one was asked for and any point succeeded.
pub fn run(args: &SweepArgs, runner: &dyn Runner) -> Result<Summary, SweepError> {
    let grid = Grid::new(&args.vary, &args.command, args.shard)?;
    grid.check(runner)?;
    let figure = Figure::plan(args)?;

    let journal = Journal::open(&args.out, &args.merge, &grid)?;
    let pending = journal.table().missing();
    let table = workers::compute(&grid, pending.clone(), runner, journal)?.finish()?;

    let points = grid.points().count();
    let summary = Summary {
        points,
        computed: pending.len(),
        resumed: points - pending.len(),
        failed: table.errors().count(),
        unconverged: (table.column("converged")).filter(|&(_, cell)| cell == "false").count(),
        first_error: table.errors().next().map(str::to_owned),
    };
    if let Some(figure) = figure.filter(|_| summary.failed < points) {
        figure.save(&grid, &table)?;
    }
    Ok(summary)
}
