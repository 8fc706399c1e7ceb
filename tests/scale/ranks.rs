//! Fits under `mpirun`.

use super::*;

/// Open MPI's settings for a small machine, on which the tests may run as root. A hang is a failure.
const LAUNCHER: &str = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
    OMPI_MCA_mpi_yield_when_idle=1 MPIEXEC_TIMEOUT=120 mpirun";

/// Neither two nor three ranks get equal shares, and the matrix is large enough for GAMP on its own.
const SHAPE: Shape = Shape { rows: 701, columns: 900 };

/// Runs groups of ranks, each given as their number and the arguments of `fit`.
#[track_caller]
fn assert_all_end(files: &Files, groups: &[(usize, &str)], words: &str) {
    let group =
        |(count, arguments): &(usize, &str)| format!("-n {count} \"$onsager\" fit {arguments}");
    let groups: Vec<String> = groups.iter().map(group).collect();
    let output = files.run(&format!("{LAUNCHER} {}", groups.join(" : ")));
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(message.matches("error: ").count() == 1 && message.contains(words), "{message}");
    assert!(output.stdout.is_empty());
}

#[test]
fn one_two_and_three_ranks_agree() {
    let files = Files::new(SHAPE, |_| {});
    for model in MODELS {
        let flags = format!("{model} --plot fit.svg");
        let [one, others @ ..] =
            [1, 2, 3].map(|count| files.fit(&format!("{LAUNCHER} -n {count}"), &flags));
        others.iter().for_each(|other| assert_agree(other, &one, 1e-9));
        // Without a launcher, the default model would be sampled.
        let alone = files.fit("", if model.is_empty() { "--solver gamp" } else { model });
        assert_agree(&one[..SHAPE.columns], &alone[..SHAPE.columns], 1e-4);
    }
}

#[test]
fn a_nan_in_the_last_rows_ends_every_rank() {
    let files = Files::new(SHAPE, |entries| entries[700 * SHAPE.columns + 7] = f64::NAN);
    let words = "on rank 2: X.npy: the matrix holds NaN at row 700, column 7";
    assert_all_end(&files, &[(3, "X.npy y.npy")], words);
}

#[test]
fn any_failure_is_reported_once() {
    let files = Files::new(Shape::new(2, 5), |_| {});
    let sound = "X.npy y.npy";
    assert_all_end(&files, &[(3, sound)], "3 ranks but only 2 rows");
    assert_all_end(&files, &[(2, "X.npy --target 1")], "only its own rows");
    assert_all_end(&files, &[(2, "X.npy y.npy --typo")], "--typo");
    assert_all_end(&files, &[(1, sound), (1, "X.npy absent.npy")], "on rank 1: cannot read absent");
}

#[test]
fn ranks_that_drift_apart_stop() {
    let files = Files::new(SHAPE, |_| {});
    let [one, other] = [1, 2]
        .map(|var| format!("X.npy y.npy --prior gaussian:var={var} --channel gaussian:var=1"));
    assert_all_end(&files, &[(1, &one), (1, &other)], "no longer hold the same numbers");
}
