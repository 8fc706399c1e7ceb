//! The program, as outside scripts use it.

mod files;
mod fit;
mod ising;
mod limits;
mod predict;
mod rademacher;
mod simulate;
mod sweep;
mod theory;

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_onsager");

fn run(folder: &Path, line: &str) -> Output {
    Command::new(PROGRAM).current_dir(folder).args(line.split(' ')).output().unwrap()
}

#[track_caller]
fn json(folder: &Path, line: &str, status: i32) -> Value {
    let output = run(folder, &format!("--json {line}"));
    assert_eq!(output.status.code(), Some(status), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn text(folder: &Path, line: &str) -> String {
    String::from_utf8(run(folder, line).stdout).unwrap()
}

#[track_caller]
fn assert_refused(folder: &Path, line: &str, words: &str) {
    let output = run(folder, line);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && output.stdout.is_empty() && message.contains(words),
        "{message}"
    );
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().unwrap().iter().map(number).collect()
}

/// Writes `rows` rows of a table whose `y` is `3 a - 2 c + 5` plus a little noise.
fn write_table(folder: &Path, name: &str, rows: std::ops::Range<u32>) {
    let line = |row: u32| {
        let [a, b, c, noise] = [1.1, 2.3, 3.7, 5.9].map(|rate| (rate * f64::from(row * row)).sin());
        let kind = if a + 0.7 * noise > 0.0 { "Yes" } else { "no" };
        format!("r{row},{a},{},{c},{},{kind}\n", 1000.0 * b, 3.0 * a - 2.0 * c + 5.0 + 0.1 * noise)
    };
    std::fs::write(
        folder.join(name),
        "id,a,b,c,y,kind\n".to_owned() + &rows.map(line).collect::<String>(),
    )
    .unwrap();
}
