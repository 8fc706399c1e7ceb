//! Runs the program on a case, and says how it ended.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Case;

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Answer,
    StoppedShort,
    Refused,
    Fault,
}

/// The outcome, with the fault or the program's message.
pub fn run(case: &Case, folder: &Path) -> (Outcome, String) {
    let Some(status) = finish(&case.line, folder) else {
        return (Outcome::Fault, format!("still running after {PATIENCE:?}"));
    };
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let message = read("stderr").trim().replace('\n', " ");
    let reply: Value = serde_json::from_str(&read("stdout")).unwrap_or_default();
    let stopped_short = reply["converged"] == false;
    let outcome = match status.code() {
        Some(0) if reply.is_object() && !stopped_short => Outcome::Answer,
        Some(3) if stopped_short => Outcome::StoppedShort,
        Some(2) if message.starts_with("error: ") && !message.contains("NaN") => {
            return (Outcome::Refused, message);
        }
        _ => return (Outcome::Fault, format!("{status}: {message}")),
    };
    let remark = ["no_prediction", "stop"].iter().find_map(|key| reply[key].as_str());
    match (case.judge)(&reply) {
        Ok(()) => (outcome, remark.unwrap_or_default().into()),
        Err(fault) => (Outcome::Fault, fault),
    }
}

fn finish(line: &str, folder: &Path) -> Option<ExitStatus> {
    let file = |name| File::create(folder.join(name)).unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_onsager"))
        .current_dir(folder)
        .args(line.split(' ').chain(["--json", "--threads", "1"]))
        .stdout(file("stdout"))
        .stderr(file("stderr"))
        .spawn()
        .unwrap();
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if start.elapsed() > PATIENCE {
            child.kill().and_then(|()| child.wait()).unwrap();
            return None;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    child.wait().ok()
}

pub fn number(reply: &Value, key: &str) -> Result<f64, String> {
    reply[key].as_f64().ok_or_else(|| format!("{key} is {}", reply[key]))
}

pub fn numbers(reply: &Value, key: &str) -> Result<Vec<f64>, String> {
    let list = reply[key].as_array().and_then(|list| list.iter().map(Value::as_f64).collect());
    list.ok_or_else(|| format!("{key} is not a list of numbers"))
}
