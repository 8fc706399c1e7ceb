//! Random models, sizes and scales through `simulate`, `theory` and `fit`.
//!
//! Each must end in a right answer, an honest "did not converge" or a clear error. The tests run
//! a sample. `ONSAGER_CASES=0..5000 cargo test --test random_commands -- --nocapture` runs them all,
//! and prints each command with its outcome.

mod asymptotic;
mod data;
mod fit;
mod parts;
mod program;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use onsager::random::stream;

const SAMPLE: Range<u64> = 0..60;

/// A fault, if there is one.
type Verdict = Result<(), String>;

/// A command, and a judge of its reply.
struct Case {
    line: String,
    judge: Box<dyn Fn(&serde_json::Value) -> Verdict>,
}

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("ONSAGER_CASES") else { return SAMPLE };
    let (first, end) = text.split_once("..").expect("ONSAGER_CASES is a range, such as 0..5000");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn every_command_ends_in_an_answer_an_admission_or_a_clear_error() {
    let (mut counts, mut faults) = (BTreeMap::new(), Vec::new());
    for seed in seeds() {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("case-{seed}"));
        std::fs::create_dir_all(&folder).unwrap();
        let rng = &mut stream(seed, 10);
        let case = match seed % 3 {
            0 => asymptotic::simulate(rng, seed),
            1 => asymptotic::theory(rng),
            _ => fit::case(rng, &folder),
        };
        let clock = std::time::Instant::now();
        let (outcome, detail) = program::run(&case, &folder);
        let seconds = clock.elapsed().as_secs_f64();
        let entry = format!("{seed}\t{outcome:?}\t{seconds:.2} s\t{}\t{detail}", case.line);
        println!("{entry}");
        *counts.entry(outcome).or_insert(0) += 1;
        if outcome == program::Outcome::Fault {
            faults.push(format!("{entry}\tin {}", folder.display()));
        } else {
            std::fs::remove_dir_all(&folder).unwrap();
        }
    }
    println!("{counts:?}");
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    let (answers, total) = (counts.get(&program::Outcome::Answer), seeds().count());
    assert!(total < 50 || 2 * answers.unwrap_or(&0) > total, "too few answers: {counts:?}");
}
