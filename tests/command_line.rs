//! The program, as outside scripts use it.

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Output};

use onsager::ensemble::Iid;
use onsager::experiment::Instance;
use onsager::operator::{Shape, Stored};
use onsager::{Model, channel, prior};
use serde_json::Value;

fn run(folder: &Path, line: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_onsager"))
        .current_dir(folder)
        .args(line.split(' '))
        .output()
        .unwrap()
}

#[track_caller]
fn json(folder: &Path, line: &str, status: i32) -> Value {
    let output = run(folder, &format!("--json {line}"));
    assert_eq!(output.status.code(), Some(status), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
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

#[test]
fn simulate_needs_no_flags_and_reports_a_solver_that_stops_short() {
    let here = Path::new(".");
    let reply = json(here, "simulate", 0);
    assert!((number(&reply["mse"]) / number(&reply["predicted_mse"]) - 1.0).abs() < 0.3);
    assert!(
        reply["converged"] == true
            && reply["mse_standard_error"].is_null()
            && number(&reply["solve_seconds"]) > 0.0
    );
    assert!(
        String::from_utf8(run(here, "simulate --n 200").stdout)
            .unwrap()
            .contains("predicted by theory")
    );

    let short = json(here, "simulate --n 300 --trials 3 --max-iter 2 --threads 1 --seed 4", 3);
    assert!(
        short["converged"] == false
            && number(&short["iterations"]) == 2.0
            && number(&short["mse_standard_error"]) > 0.0
    );
}

#[test]
fn theory_and_thresholds_give_null_for_what_does_not_exist() {
    let here = Path::new(".");
    let reply =
        json(here, "theory --prior gauss-bernoulli:rho=0.4 --channel relu --alpha 0.5 --trace", 0);
    assert!(
        (number(&reply["mse"]) - 0.216223984).abs() < 1e-8 && reply["mutual_information"].is_null()
    );
    assert!(
        (number(reply["trace"].as_array().unwrap().last().unwrap()) - 0.216223984).abs() < 1e-7
    );
    let reply = json(here, "thresholds --prior Rademacher --channel sign", 0);
    assert!(reply["alpha_c"].is_null() && (number(&reply["alpha_it"]) - 1.24468399).abs() < 1e-7);
    let reply = json(
        here,
        "theory --prior laplace:rho=0.2 --channel sign --student-channel logistic --alpha 2",
        0,
    );
    let optimum = json(here, "theory --prior laplace:rho=0.2 --channel sign --alpha 2", 0);
    assert!(reply["mmse"].is_null() && number(&reply["mse"]) > 1.1 * number(&optimum["mmse"]));
}

#[test]
fn other_ensembles_use_vamp_and_say_when_there_is_no_theory() {
    let (here, model) =
        (Path::new("."), "--prior gauss-bernoulli:rho=0.2 --channel gaussian:var=0.01");
    let reply = json(here, &format!("simulate {model} --ensemble hadamard --n 65536"), 0);
    assert!(
        reply["solver"] == "vamp" && (number(&reply["predicted_mse"]) - 0.0152429838).abs() < 1e-9
    );
    assert!((number(&reply["mse"]) / 0.0152429838 - 1.0).abs() < 0.1);
    for (command, key) in [
        ("simulate --n 200", "predicted_mse"),
        ("theory --alpha 0.5", "mse"),
        ("thresholds", "alpha_amp"),
    ] {
        let reply = json(here, &format!("{command} {model} --ensemble toeplitz:c=0.5"), 0);
        assert!(
            reply[key].is_null()
                && reply["no_prediction"].as_str().unwrap().contains("rotationally")
        );
    }

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.csv"), "0.5,0.5,0.5,0.5\n0.5,-0.5,0.5,-0.5\n").unwrap();
    let reply = json(folder.path(), &format!("theory {model} --matrix a.csv"), 0);
    assert!((number(&reply["mse"]) - 0.0152429838).abs() < 1e-9 && reply["assumes"].is_string());
}

#[test]
fn mistakes_in_flags_are_explained() {
    let here = Path::new(".");
    assert_refused(here, "simulate --prior gaus", "choose from gaussian, gauss-bernoulli");
    assert_refused(
        here,
        "simulate --prior gauss-bernoulli:roh=0.1",
        "gauss-bernoulli:rho=..,mean=0,var=1",
    );
    assert_refused(here, "simulate --prior gauss-bernoulli:rho=2", "rho is 2.0");
    assert_refused(here, "simulate --channel probit", "needs a value for var");
    assert_refused(here, "simulate --alpha -1", "alpha is -1.0");
    assert_refused(here, "simulate --n 10000000", "GB");
    assert_refused(here, "simulate --plot data.csv", ".svg");
}

fn npy(kind: &str, is_fortran: bool, shape: &str, data: impl Iterator<Item = u8>) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': ({shape}), }}")
    );
    b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(data).collect()
}

#[test]
fn fit_recovers_the_signal_from_every_kind_of_file() {
    let (rows, columns, folder) = (160, 256, tempfile::tempdir().unwrap());
    let (here, prior) = (folder.path(), prior::GaussBernoulli::new(0.1).unwrap());
    let model = Model::new(&prior, &channel::Gaussian::NOISELESS);
    let data = Instance::draw(model, &Iid::Rademacher, Shape::new(rows, columns), 0).unwrap();
    let Some((Stored::Double(entries), _)) = data.matrix.stored() else { panic!("a dense matrix") };

    let write = |name: &str, contents: &[u8]| std::fs::write(here.join(name), contents).unwrap();
    write(
        "x.npy",
        &npy("<f8", false, "160, 256", entries.iter().flat_map(|entry| entry.to_le_bytes())),
    );
    let by_columns = (0..rows * columns).map(|at| entries[at % rows * columns + at / rows] as f32);
    write("single.npy", &npy("<f4", true, "160, 256", by_columns.flat_map(f32::to_le_bytes)));
    write(
        "y.npy",
        &npy("<f8", false, "160,", data.observations.iter().flat_map(|y| y.to_le_bytes())),
    );
    let mut table =
        (0..columns).fold("y".to_owned(), |header, column| format!("{header};x{column}"));
    for (row, y) in entries.chunks(columns).zip(&data.observations) {
        write!(table, "\r\n{y}").unwrap();
        row.iter().for_each(|entry| write!(table, ";{entry}").unwrap());
    }
    write("table.csv", table.replace('.', ",").as_bytes());

    let flags = "--prior gauss-bernoulli:rho=0.1 --channel gaussian:var=0";
    for files in ["x.npy y.npy", "single.npy y.npy --plot fit.svg", "table.csv --target y"] {
        let reply = json(here, &format!("fit {files} {flags}"), 0);
        let estimate: Vec<f64> =
            reply["coefficients"].as_array().unwrap().iter().map(number).collect();
        assert!(
            data.mse(&estimate) < 1e-16
                && reply["intercept"].is_null()
                && reply["predicted_mse"] == 0.0
        );
        let included = reply["inclusion_probabilities"]
            .as_array()
            .unwrap()
            .iter()
            .map(|chance| number(chance) > 0.5);
        assert!(included.eq(data.signal.iter().map(|&x| x != 0.0)));
    }
    assert!(std::fs::read_to_string(here.join("fit.svg")).unwrap().contains("<svg"));
    assert!(
        json(here, &format!("fit x.npy y.npy {flags} --no-errors"), 0)["standard_errors"].is_null()
    );
    assert!(
        json(here, &format!("fit x.npy y.npy {flags} --max-iter 2"), 3)["standard_errors"]
            .is_null()
    );

    write("short.csv", b"1\n-1\n");
    assert_refused(
        here,
        &format!("fit x.npy short.csv {flags}"),
        "short.csv: found 2 values, but the matrix has 160 rows",
    );
    assert_refused(here, "fit x.npy y.npy --prior gaussian --channel sign", "y.npy: observation 0");
}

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
