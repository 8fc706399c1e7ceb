//! Sweeps that must not start.

use super::*;

#[test]
fn a_bad_sweep_is_refused_before_any_file_is_made() {
    for (line, cause) in [
        ("--vary n=1 --vary n=2", "`n` is varied twice"),
        ("--vary n=1:2:999 --vary m=1:2:999", "999 x 999 points"),
        ("--vary prior.rho=1", "no `--prior PART`"),
        ("--vary typo=1", "unknown --typo"),
        ("--vary n=1,2 --vary loss=square,typo", "unknown typo"),
        ("--vary loss=a,b --plot @plot.svg", "must be numbers"),
        ("--vary a=1 --vary b=1 --vary c=1 --plot @p.svg", "a, b, c"),
    ] {
        let bench = Bench::new();
        let error = bench.sweep(&format!("{line} -- theory"), theory).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(bench.files(), 0);
    }
}

#[test]
fn a_shard_must_exist() {
    for text in ["3/3", "0/0", "-1/2", "1", "a/b"] {
        assert!(text.parse::<Shard>().is_err());
    }
}

fn assert_refused_and_untouched(bench: &Bench, line: &str) {
    let before = bench.table();
    let error = bench.sweep(line, theory).unwrap_err();
    assert!(matches!(error, SweepError::ForeignFile { .. }), "{error}");
    assert_eq!((bench.table(), bench.files()), (before, 1));
}

#[test]
fn the_table_of_another_sweep_is_left_alone() {
    let bench = Bench::new();
    bench.sweep("--vary alpha=1,2 -- theory --n 5", theory).unwrap();
    for line in [
        "--vary alpha=1,2 -- theory --n 6",
        "--vary alpha=1,3 -- theory --n 5",
        "--vary alpha=1,2 --shard 0/2 -- theory --n 5",
        "--vary alpha=1,2 --vary n=5 -- theory",
    ] {
        assert_refused_and_untouched(&bench, line);
    }
}

#[test]
fn any_other_file_is_left_alone() {
    let bench = Bench::new();
    for text in ["notes", "alpha,mse\n1,2\n", "alpha,error,command\n1\n"] {
        bench.set_table(text);
        assert_refused_and_untouched(&bench, "--vary alpha=1 -- theory");
    }
}

#[test]
fn a_table_in_use_is_left_alone() {
    let (bench, line) = (Bench::new(), "--vary alpha=1 -- theory");
    let intrude = |_| Err(bench.sweep(line, theory).unwrap_err().to_string());
    let error = bench.sweep(line, intrude).unwrap().first_error.unwrap();
    assert!(error.starts_with("another sweep"), "{error}");
}
