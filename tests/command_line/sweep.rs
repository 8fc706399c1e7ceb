//! `onsager sweep`, on the real commands.

use crate::{assert_refused, json};

#[test]
fn a_sweep_records_failures_resumes_and_plots() {
    let folder = tempfile::tempdir().unwrap();
    let line = "sweep --vary alpha=0.3:0.5:3 --vary prior.rho=0.2,7 --out grid.csv --plot grid.svg \
                -- theory --prior gauss-bernoulli --channel gaussian:var=0.0001";
    let first = json(folder.path(), line, 0);
    assert_eq!([&first["points"], &first["failed"]], [6, 3]);
    assert_eq!(json(folder.path(), line, 0)["resumed"], 3);
    let table = std::fs::read_to_string(folder.path().join("grid.csv")).unwrap();
    let row = table.lines().find(|row| row.starts_with("0.5,0.2,")).unwrap();
    assert!(
        (row.split(',').nth(2).unwrap().parse::<f64>().unwrap() / 9.05157587e-5 - 1.0).abs() < 1e-7
    );
    assert!(table.contains("rho is 7.0") && folder.path().join("grid.svg").exists());
    assert_refused(folder.path(), "sweep --vary alfa=1,2 --out other.csv -- simulate", "alfa");
}
