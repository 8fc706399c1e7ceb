//! No command writes over what it reads, or writes one file twice.

use std::fs;
use std::process::Command;

use crate::{PROGRAM, assert_refused, json, write_table};

#[test]
fn no_output_may_be_an_input_by_any_name() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    write_table(here, "t.csv", 0..30);
    let data = fs::read(here.join("t.csv")).unwrap();
    for name in ["t.svg", "t.json", "t.npy"] {
        fs::hard_link(here.join("t.csv"), here.join(name)).unwrap();
    }
    let fit = "fit t.csv --target y --ignore id,kind";
    let theory = "theory --prior gaussian --channel gaussian:var=1";
    for line in [
        format!("{fit} --plot t.svg"),
        format!("{fit} --out t.json"),
        format!("{fit} --coefficients ./t.csv"),
        format!("{theory} --matrix t.csv --plot t.svg"),
        format!("sweep --vary seed=1,2 --out grid.csv --plot t.svg -- {fit}"),
        format!("sweep --vary seed=1,2 --out t.csv -- {fit}"),
        format!("sweep --vary matrix=other.csv,t.csv --out grid.csv --plot t.svg -- {theory}"),
        format!("sweep --vary alpha=1,2 --merge t.csv --out grid.csv --plot t.svg -- {theory}"),
        "predict model.json t.csv --plot t.svg".into(),
        "predict t.json new.csv --out t.npy".into(),
        "ising fit t.csv --plot t.svg".into(),
        "ising sample --model t.csv --samples 5 --out t.npy".into(),
    ] {
        assert_refused(here, &line, "is an input");
    }
    assert_refused(
        here,
        &format!("sweep --vary seed=1,2 --out grid.csv --plot t.csv -- {fit}"),
        ".svg",
    );

    let appended = fs::File::options().append(true).open(here.join("t.csv")).unwrap();
    let run =
        Command::new(PROGRAM).current_dir(here).args(fit.split(' ')).stdout(appended).output();
    assert_eq!(run.unwrap().status.code(), Some(2));
    assert!(fs::read(here.join("t.csv")).unwrap() == data && !here.join("grid.csv").exists());
}

#[test]
fn two_outputs_may_not_share_a_file() {
    let folder = tempfile::tempdir().unwrap();
    for line in [
        "ising fit spins.csv --out a.json --edges a.json",
        "ising sample --samples 5 --out a.csv --network ./a.csv",
        "sweep --vary alpha=1,2 --out a.svg --plot a.svg -- ising theory",
    ] {
        assert_refused(folder.path(), line, "name the same file");
    }
}

#[cfg(unix)]
#[test]
fn a_link_names_its_file_before_that_exists() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    write_table(here, "t.csv", 0..30);
    std::os::unix::fs::symlink("table.csv", here.join("model.json")).unwrap();
    let fit = "fit t.csv --target y --ignore id,kind --out model.json";
    assert_refused(here, &format!("{fit} --coefficients table.csv"), "name the same file");
    json(here, fit, 0);
    assert!(here.join("model.json").is_symlink() && here.join("table.csv").is_file());
}

#[test]
fn tasks_that_mpi_does_not_join_do_not_all_fit() {
    let folder = tempfile::tempdir().unwrap();
    write_table(folder.path(), "t.csv", 0..30);
    for (variables, is_refused) in [
        (&[("SLURM_STEP_NUM_TASKS", "4"), ("SLURM_PROCID", "0")][..], true),
        (&[("SLURM_PROCID", "3")], true),
        (&[("SLURM_NTASKS", "4"), ("SLURM_PROCID", "0")], false),
        (&[("SLURM_STEP_NUM_TASKS", "1"), ("SLURM_PROCID", "3")], false),
    ] {
        let words = "fit t.csv --target y --ignore id,kind --out model.json".split(' ');
        let mut command = Command::new(PROGRAM);
        let run =
            command.current_dir(&folder).args(words).envs(variables.to_vec()).output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&run.stderr).contains("one of several tasks"),
            is_refused
        );
        assert_eq!(
            [run.status.success(), folder.path().join("model.json").exists()],
            [!is_refused; 2]
        );
        let words = "ising sample --n 6 --samples 5 --out spins.csv".split(' ');
        let run = Command::new(PROGRAM)
            .current_dir(&folder)
            .args(words)
            .envs(variables.to_vec())
            .output();
        assert_eq!(run.unwrap().status.success(), !is_refused);
    }
}
