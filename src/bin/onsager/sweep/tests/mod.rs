//! Whole sweeps, run on a stand-in for the real commands.

mod plots;
mod refusals;
mod rows;

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

#[derive(Parser)]
struct CommandLine {
    #[command(flatten)]
    sweep: SweepArgs,
}

/// Answers with a function of `--alpha`, needs the memory of `--bytes`, and knows no word that holds
/// `typo`.
struct Fake<F>(F);

impl<F: Fn(f64) -> Result<Value, String> + Sync> Runner for Fake<F> {
    fn prepare(&self, arguments: &[String]) -> Result<Job<'_>, String> {
        if let Some(word) = arguments.iter().find(|word| word.contains("typo")) {
            return Err(format!("unknown {word}"));
        }
        let number = |flag: &str| {
            let mut from_flag = arguments.iter().skip_while(|word| *word != flag);
            from_flag.nth(1).map_or(0.0, |word| word.parse().unwrap())
        };
        let alpha = number("--alpha");
        let run = move || self.0(alpha).map(|report| report.as_object().unwrap().clone());
        Ok(Job { bytes: number("--bytes"), inputs: Vec::new(), run: Box::new(run) })
    }
}

fn theory(alpha: f64) -> Result<Value, String> {
    Ok(json!({ "mse": 1.0 / alpha, "converged": alpha != 2.0 }))
}

/// A directory with a table `grid.csv`. In a command line, `@name` is a file in it.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn sweep(
        &self,
        line: &str,
        answer: impl Fn(f64) -> Result<Value, String> + Sync,
    ) -> Result<Summary, SweepError> {
        let line = format!("sweep --out @grid.csv {line}");
        let word = |word: &str| word.strip_prefix('@').map_or(word.into(), |n| self.path(n));
        let parsed = CommandLine::try_parse_from(line.split(' ').map(word)).unwrap();
        run(&parsed.sweep, &Fake(answer))
    }

    fn table(&self) -> String {
        fs::read_to_string(self.path("grid.csv")).unwrap()
    }

    fn set_table(&self, text: &str) {
        fs::write(self.path("grid.csv"), text).unwrap();
    }

    fn files(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.unwrap().install(work)
}
