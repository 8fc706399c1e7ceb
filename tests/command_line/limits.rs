//! Too little memory, too little disk, and a reader that has gone.

use std::fs;
use std::process::{Command, Stdio};

use crate::{PROGRAM, assert_refused, json};

#[test]
fn what_memory_cannot_hold_is_refused_with_its_size() {
    let folder = tempfile::tempdir().unwrap();
    let wide = "%%MatrixMarket matrix coordinate real general\n1000000 1000000 1\n1 1 1\n";
    fs::write(folder.path().join("wide.mtx"), wide).unwrap();
    fs::write(folder.path().join("far.edges"), "0 1 0.5\n1 400000000 0.2\n").unwrap();
    for (line, words) in [
        ("simulate --n 1000000000000 --penalty group-l1:size=2,lambda=1", "needs 120000.0 GB"),
        ("ising simulate --n 10000000", "needs 31000000.0 GB"),
        ("ising sample --n 10000000 --alpha 10 --out s.npy", "100000000 samples of 10000000 spins"),
        ("ising sample --n 1000000 --samples 1 --network n.npy", "needs 8000.0 GB"),
        ("ising sample --model far.edges --samples 1", "imply 400000001 spins"),
        ("ising fit wide.mtx", "needs 301000.0 GB"),
        ("fit wide.mtx wide.mtx --each --prior gaussian --channel sign", "needs 32000.0 GB"),
        ("theory --prior gaussian --channel sign --matrix wide.mtx", "needs 8000.0 GB"),
    ] {
        assert_refused(folder.path(), line, words);
    }
}

#[test]
fn a_point_that_is_too_large_fails_alone() {
    let folder = tempfile::tempdir().unwrap();
    let line = "sweep --vary n=50,10000000,60 --out grid.csv -- simulate";
    let summary = json(folder.path(), line, 0);
    assert_eq!([&summary["points"], &summary["failed"]], [3, 1]);
    let table = fs::read_to_string(folder.path().join("grid.csv")).unwrap();
    assert!(table.lines().nth(2).unwrap().contains("GB, which cannot be allocated"), "{table}");
}

/// Each matrix takes 392 MB, of the 614 MB of addresses that the program may use.
#[cfg(target_os = "linux")]
#[test]
fn points_that_fit_only_one_at_a_time_all_succeed() {
    let folder = tempfile::tempdir().unwrap();
    let point = "simulate --n 7000 --alpha 1 --solver gamp --max-iter 1";
    let script = format!(
        "ulimit -v 600000; exec \"$0\" --json --threads 2 sweep --vary seed=1,2 --out grid.csv -- {point}"
    );
    let mut shell = Command::new("sh");
    // Or the allocator sets 64 MB aside for each thread.
    shell.env("MALLOC_ARENA_MAX", "1");
    let output = shell.current_dir(&folder).args(["-c", &script, PROGRAM]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("\"failed\":0"), "{output:?}");
}

/// A limit on the size of files kills the program in mid-write or, if its signal is ignored, fails
/// the write as a full disk does.
#[cfg(unix)]
#[test]
fn a_kill_or_a_full_disk_leaves_the_earlier_file_whole() {
    let rows = (0..300).map(|row| format!("{},{}\n", row % 7 + row / 9, row % 7));
    let table = format!("y,{}\n{}", "x".repeat(2000), rows.collect::<String>());
    for (line, name) in [
        ("fit table.csv --target y --penalty l2 --out", "model.json"),
        ("fit table.csv --target y --penalty l2 --coefficients", "coefficients.csv"),
        ("simulate --n 20 --plot", "plot.svg"),
        ("ising sample --n 10 --samples 1000 --out", "samples.npy"),
    ] {
        for (trap, status) in [("", None), ("trap '' XFSZ;", Some(2))] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("table.csv"), &table).unwrap();
            fs::write(folder.path().join(name), "earlier").unwrap();
            let script = format!("{trap} ulimit -c 0; ulimit -f 1; exec \"$0\" {line} {name}");
            let mut shell = Command::new("sh");
            let output =
                shell.current_dir(&folder).args(["-c", &script, PROGRAM]).output().unwrap();
            assert_eq!(output.status.code(), status, "{script}: {output:?}");
            assert_eq!(fs::read(folder.path().join(name)).unwrap(), b"earlier", "{script}");
            if status.is_some() {
                assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write"));
                assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "a draft remains");
            }
        }
    }
}

#[test]
fn a_closed_pipe_does_not_change_the_exit_status() {
    for (line, status) in [("simulate --n 20", 0), ("--help", 0), ("simulate --n 0", 2)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut program = Command::new(PROGRAM);
        program.args(line.split(' ')).stdin(Stdio::null());
        program.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(program.status().unwrap().code(), Some(status), "{line}");
    }
}
