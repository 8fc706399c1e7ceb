//! Too little memory, too little disk, and a reader that has gone.

use std::fs;
use std::process::{Command, Stdio};

use crate::{PROGRAM, assert_refused};

#[test]
fn what_memory_cannot_hold_is_refused_with_its_size() {
    let folder = tempfile::tempdir().unwrap();
    let wide = "%%MatrixMarket matrix coordinate real general\n1000000 1000000 1\n1 1 1\n";
    fs::write(folder.path().join("wide.mtx"), wide).unwrap();
    fs::write(folder.path().join("far.edges"), "0 1 0.5\n1 400000000 0.2\n").unwrap();
    for (line, words) in [
        ("simulate --n 1000000000000 --penalty group-l1:size=2,lambda=1", "needs 120000.0 GB"),
        ("ising simulate --n 10000000", "needs 7400000.0 GB"),
        ("ising sample --n 10000000 --alpha 10 --out s.npy", "100000000 samples of 10000000 spins"),
        ("ising sample --n 1000000 --samples 1 --network n.npy", "needs 8000.0 GB"),
        ("ising sample --model far.edges --samples 1", "imply 400000001 spins"),
        ("ising fit wide.mtx", "needs 65000.0 GB"),
        ("fit wide.mtx wide.mtx --each --prior gaussian --channel sign", "needs 32000.0 GB"),
        ("theory --prior gaussian --channel sign --matrix wide.mtx", "needs 8000.0 GB"),
    ] {
        assert_refused(folder.path(), line, words);
    }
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
