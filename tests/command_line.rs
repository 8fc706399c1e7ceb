//! The program, as outside scripts use it.

#[path = "command_line/limits.rs"]
mod limits;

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
fn simulate_takes_a_loss_and_a_penalty() {
    let here = Path::new(".");
    let ridge = "simulate --prior gaussian --channel gaussian:var=0.25 --n 200 --penalty l2";
    let reply = json(here, &format!("{ridge} --alpha 2 --trials 20 --trace"), 0);
    assert!((number(&reply["lambda"]) - 0.25).abs() < 1e-4);
    for key in ["mse", "angle", "sparsity", "training_loss"] {
        let ratio = number(&reply[key]) / number(&reply[format!("predicted_{key}")]);
        assert!((ratio - 1.0).abs() < 0.15, "{key}: {ratio}");
    }
    assert!(reply["trace"][0].is_number() && reply["no_predicted_trace"].is_string());

    let grouped = json(here, "simulate --n 50 --penalty group-l1:size=5,lambda=0.1", 0);
    assert!(grouped["mse"].is_number() && grouped["no_prediction"].is_string());
    assert_refused(here, "simulate --penalty group-l1:size=5", "a value of lambda");

    let separable = json(here, "simulate --n 50 --channel sign --loss logistic --trace", 3);
    assert!(["mse", "angle", "training_loss", "trace"].iter().all(|key| separable[key].is_null()));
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
        "found 2 values, but the matrix has 160 rows",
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

#[test]
fn theory_and_thresholds_take_a_loss_and_a_penalty() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let theory = "theory --prior gaussian --channel gaussian:var=0.25 --alpha 2";
    let tuned = json(folder, &format!("{theory} --penalty l2 --trace --plot trace.svg"), 0);
    assert!((tuned["lambda"].as_f64().unwrap() - 0.25).abs() < 1e-4);
    assert!(tuned["trace"].is_array() && tuned["classification_error"].is_null());
    let plain = json(folder, &format!("{theory} --loss square"), 0);
    assert!((plain["mse"].as_f64().unwrap() - 0.25).abs() < 1e-9 && plain["lambda"].is_null());
    let grouped = json(folder, &format!("{theory} --penalty group-l1:size=2"), 0);
    assert!(grouped["mse"].is_null() && grouped["no_prediction"].is_string());
    assert_refused(folder, &format!("{theory} --loss exact"), "no unique minimiser");
    assert_refused(folder, &format!("{theory} --loss square --student-prior laplace"), "--loss");

    let thresholds = "thresholds --prior gauss-bernoulli:rho=0.2 --channel gaussian:var=0";
    let line = json(folder, &format!("{thresholds} --loss exact --penalty l1 --plot line.svg"), 0);
    assert!((line["alpha_amp"].as_f64().unwrap() - 0.51112961).abs() < 1e-8);
    let signed = json(folder, &format!("{thresholds} --loss exact --penalty l1:lo=0"), 0);
    assert!(signed["alpha_amp"].is_null());
    assert_refused(folder, &format!("{thresholds} --penalty l1"), "only the exact one");
    assert_refused(folder, &format!("{thresholds} --loss exact --penalty l2"), "the l1 penalty");
}

/// Writes `rows` rows of a table whose `y` is `3 a - 2 c + 5` plus a little noise.
fn write_table(folder: &std::path::Path, name: &str, rows: std::ops::Range<u32>) {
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

fn numbers(value: &serde_json::Value) -> Vec<f64> {
    value.as_array().unwrap().iter().map(|entry| entry.as_f64().unwrap()).collect()
}

#[test]
fn a_saved_model_predicts_new_rows_by_their_column_names() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    write_table(here, "train.csv", 0..200);
    std::fs::write(here.join("new.csv"), "c,note,B,a\n1,x,0,0\n0,y,500,-1\n").unwrap();
    for model in [
        "",
        "--prior gaussian:var=9",
        "--penalty l1",
        "--loss huber:delta=1",
        "--loss absolute --penalty l2:lambda=0.01",
    ] {
        let fit = json(
            here,
            format!("fit train.csv --target y --ignore id,kind --out m.json {model}").trim_end(),
            0,
        );
        let (coefficients, intercept) =
            (numbers(&fit["coefficients"]), fit["intercept"].as_f64().unwrap());
        let reply = json(here, "predict m.json new.csv", 0);
        let (mean, variance) = (numbers(&reply["mean"]), numbers(&reply["variance"]));
        assert_eq!(mean[0], coefficients[2] + intercept, "{model}");
        assert!((mean[0] - 3.0).abs() < 0.06 && (mean[1] - 2.0).abs() < 0.06, "{model}: {mean:?}");
        // The noise has variance 0.005.
        for error in [variance[0], fit["test_mse"].as_f64().unwrap()] {
            assert!((0.004..0.0065).contains(&error), "{model}: {error}");
        }
        assert!((0.005..0.02).contains(&numbers(&fit["standard_errors"])[0]), "{model}");
    }
    std::fs::write(here.join("short.csv"), "a,b\n1,2\n").unwrap();
    assert_refused(here, "predict m.json short.csv", "\"c\"");
    assert_refused(here, "predict train.csv new.csv", "not a model");
    assert_refused(
        here,
        "fit train.csv --target y --ignore id,kind --coefficients train.csv",
        "is an input",
    );
}

#[test]
fn classes_keep_their_words() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    write_table(here, "train.csv", 0..200);
    std::fs::write(here.join("new.csv"), "a,b,c\n1,0,0\n-1,0,0\n").unwrap();
    for (model, positive) in [
        ("", "Yes"),
        ("--positive NO", "no"),
        ("--loss hinge", "Yes"),
        ("--penalty l2:lambda=1", "Yes"),
    ] {
        json(
            here,
            format!("fit train.csv --target kind --ignore id,y --out m.json {model}").trim_end(),
            0,
        );
        let reply = json(here, "predict m.json new.csv", 0);
        assert_eq!(
            (&reply["label"], &reply["positive_class"]),
            (&serde_json::json!(["Yes", "no"]), &positive.into())
        );
        assert!(numbers(&reply["probability"])[usize::from(positive == "no")] > 0.85, "{model}");
    }
    assert_refused(here, "fit train.csv --target id --ignore kind", "--positive LABEL");
    assert_refused(here, "fit train.csv --target kind --ignore id --loss square", "needs numbers");

    // These labels are separable, and the earlier model is left as it was.
    let saved = std::fs::read(here.join("m.json")).unwrap();
    std::fs::write(here.join("apart.csv"), "a,y\n1,0\n2,0\n3,1\n4,1\n").unwrap();
    let reply = json(here, "fit apart.csv --target y --penalty none --out m.json", 3);
    assert_eq!(reply["stop"], "found that no minimiser exists");
    assert_eq!(std::fs::read(here.join("m.json")).unwrap(), saved);
}

#[test]
fn a_path_leaves_unpenalised_columns_free() {
    let folder = tempfile::tempdir().unwrap();
    write_table(folder.path(), "train.csv", 0..200);
    let command = "fit train.csv --target y --ignore id,kind,b --penalty l1:lambda=7 --unpenalised c --path=5";
    let reply = json(folder.path(), command, 0);
    let path = reply["path"].as_array().unwrap();
    let (first, last) = (numbers(&path[0]["coefficients"]), numbers(&path[4]["coefficients"]));
    assert!(first[0].abs() < 1e-6 && first[1] < -1.0 && (last[0] - 3.0).abs() < 0.03);
    assert!(reply["lambda"] == 7.0 && reply["gap"].as_f64().unwrap() <= 1e-6);
    let again = json(folder.path(), &command.replace("=7", &format!("={}", path[2]["lambda"])), 0);
    assert!(
        (numbers(&again["coefficients"])[0] - numbers(&path[2]["coefficients"])[0]).abs() < 1e-3
    );
}

#[test]
fn a_model_of_version_one_still_opens() {
    let folder = tempfile::tempdir().unwrap();
    let model = r#"{"format": "onsager-model", "version": 1, "description": "", "columns": null,
        "classes": null, "response": {"channel": "gaussian:var=0.5", "gain": 1.0}, "intercept": 1.0,
        "coefficients": [2.0, 3.0], "centre": [1.0, 0.0], "central_variance": 0.25,
        "covariance": {"full": [2.0, 1.0, 1.0, 4.0]}}"#;
    std::fs::write(folder.path().join("m.json"), model).unwrap();
    std::fs::write(
        folder.path().join("later.json"),
        model.replace("\"version\": 1", "\"version\": 2"),
    )
    .unwrap();
    std::fs::write(folder.path().join("x.csv"), "2,1\n").unwrap();
    let reply = json(folder.path(), "predict m.json x.csv", 0);
    assert_eq!([numbers(&reply["mean"]), numbers(&reply["variance"])], [[8.0], [8.75]]);
    assert_refused(folder.path(), "predict later.json x.csv", "version 2");
}

#[test]
fn ising_sample_reads_back_the_networks_that_it_writes() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let sample = |flags: &str| json(here, &format!("ising sample --samples 40 {flags}"), 0);
    for file in ["net.json", "net.npy", "net.csv", "net.edges"] {
        let drawn = sample(&format!("--graph complete --n 24 --field -0.1 --network {file}"));
        assert!(drawn["exact"] == false && number(&drawn["spin_autocorrelation"]) < 0.1);
        assert_eq!(drawn["samples"], sample(&format!("--model {file}"))["samples"], "{file}");
    }

    let expected = "first,second,coupling\n1,2,0.5\n2,3,-1.0\n";
    let named = "first,second,coupling\na,a,0.0\nb,b,0.0\nc,c,0.0\na,b,0.5\nb,c,-1.0\n";
    for (text, expected) in [
        ("0 1 0.5\n1 0 0.5\n1 2 -1\n2 1 -1\n", expected),
        ("0,0.5,0\n0,0,-1\n0,0,0\n", expected),
        ("source,target,weight\na,b,0.5\nb,c,-1\n", named),
        (",a,b,c\na,0,0.5,0\nb,0.5,0,-1\nc,0,-1,0\n", named),
    ] {
        std::fs::write(here.join("mine.txt"), text).unwrap();
        assert_eq!(sample("--model mine.txt --network out.edges --out rows.csv")["exact"], true);
        assert_eq!(std::fs::read_to_string(here.join("out.edges")).unwrap(), expected);
    }
    assert!(std::fs::read_to_string(here.join("rows.csv")).unwrap().starts_with("a,b,c\n"));

    std::fs::write(here.join("skew.csv"), "0,0.5\n0.4,0\n").unwrap();
    for (flags, words) in [
        ("--model skew.csv", "row 1, column 2 holds 0.5"),
        ("--model net.csv --out net.csv", "is an input"),
        ("--model net.csv --n 5", "cannot be used with"),
        ("--coupling 5 --max-sweeps 500", "did not mix"),
    ] {
        assert_refused(here, &format!("ising sample --alpha 1 {flags}"), words);
    }
}

#[test]
fn ising_fit_recovers_the_network_that_was_sampled() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let drawn = "ising sample --n 12 --coupling 0.4";
    json(here, &format!("{drawn} --samples 3000 --out spins.csv --network true.edges"), 0);
    let fitted = json(here, "ising fit spins.csv --out fitted.json --edges found.edges", 0);
    let pairs = |file: &str| -> Vec<String> {
        let text = std::fs::read_to_string(here.join(file)).unwrap();
        text.lines().map(|line| line.rsplit_once(',').unwrap().0.into()).collect()
    };
    assert_eq!(pairs("found.edges"), pairs("true.edges"));
    assert!(
        fitted["estimator"] == "unpenalised" && fitted["edges"].as_array().unwrap().len() == 18
    );
    json(here, "ising sample --model fitted.json --samples 3000 --out again.csv", 0);
    assert_eq!(json(here, "ising fit again.csv", 0)["edges"], fitted["edges"]);

    // Two spins that agree four times as often as not have exp(2 J) = 4.
    std::fs::write(here.join("counts.csv"), "seen,a,b\n400,0,0\n100,0,1\n100,1,0\n400,1,1\n")
        .unwrap();
    let counted = json(here, "ising fit counts.csv --counts", 0);
    assert!((number(&counted["couplings"][0][1]) - 2_f64.ln()).abs() < 1e-5);
    assert_eq!(counted["names"], serde_json::json!(["a", "b"]));

    std::fs::write(here.join("shares.csv"), "p,a,b\n0.4,0,0\n0.1,0,1\n0.1,1,0\n0.4,1,1\n").unwrap();
    assert_refused(here, "ising fit shares.csv --counts", "--l1 0");
    let exact = json(here, "ising fit shares.csv --counts --l1 0", 0);
    assert!(
        (number(&exact["couplings"][0][1]) - 2_f64.ln()).abs() < 1e-5 && exact["edges"].is_null()
    );

    let rows = "n,a,b,off,not_a\n400,0,0,0,1\n100,0,1,0,1\n100,1,0,0,0\n400,1,1,0,0\n";
    std::fs::write(here.join("redundant.csv"), rows).unwrap();
    let found = json(here, "ising fit redundant.csv --counts", 0);
    assert_eq!(
        serde_json::json!([found["constant_spins"], found["duplicate_spins"], found["edges"]]),
        serde_json::json!([[2], [[0, 3]], [[0, 1], [0, 3]]])
    );
    assert!((number(&found["couplings"][0][1]) - 2_f64.ln()).abs() < 1e-5);

    json(here, &format!("{drawn} --samples 10 --out few.csv"), 0);
    let separable = json(here, "ising fit few.csv --l1 0", 3);
    assert!(separable["couplings"].is_null() && separable["separable_spins"][0].is_number());

    std::fs::write(here.join("three.csv"), "a,b\n0,1\n1,2\n").unwrap();
    assert_refused(here, "ising fit three.csv", "spin \"b\" is 2 in sample 2");
}

#[test]
fn ising_simulate_agrees_with_its_prediction() {
    let reply = json(Path::new("."), "ising simulate --n 100 --alpha 20 --trials 3", 0);
    for (key, tolerance) in [("rss", 0.1), ("bias", 0.02)] {
        let ratio = number(&reply[key]) / number(&reply[format!("predicted_{key}")]);
        assert!((ratio - 1.0).abs() < tolerance, "{key}: {ratio}");
    }
    assert!(number(&reply["missed_edges"]) == 0.0 && number(&reply["false_share"]) < 0.01);
}

#[test]
fn rademacher_names_its_solution_and_labels_what_is_not_exact() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let broken = json(here, "rademacher --alpha 5 --rsb 1 --samples 1000", 0);
    assert!(
        (number(&broken["complexity"]) - 0.783220199).abs() < 1e-7 && broken["solution"] == "1RSB"
    );
    let rising = ["teacher_student_error", "hebb_bound", "complexity", "generalisation_bound"];
    assert!(rising.is_sorted_by(|a, b| number(&broken[a]) < number(&broken[b])));
    assert_eq!(json(here, "rademacher --weights binary --alpha 3", 0)["solution"], "frozen 1RSB");
    let warm = json(here, "rademacher --alpha 3 --temperature 0.5 --loss hinge --rsb 0", 0);
    assert!(warm["complexity"].is_null() && number(&warm["entropy"]) < 0.0);
    let committee = json(here, "rademacher --class committee --units 10 --alpha 100", 0);
    assert!(committee["complexity"].is_null() && committee["complexity_scaling"].is_number());

    std::fs::write(here.join("rows.csv"), "a,b,name\n1,2,x\n3,-1,y\n0,5,z\n2,2,w\n").unwrap();
    let measure =
        |flags: &str| json(here, &format!("rademacher --matrix rows.csv --ignore name {flags}"), 0);
    let [binary, spherical] = ["--weights binary", "--trials 100"].map(measure);
    assert!(binary["solution"] == "exact" && spherical["solution"] == "lower bound");
    assert!(number(&binary["complexity"]) < number(&spherical["complexity"]));

    assert_refused(here, "rademacher --weights binary --alpha 3 --rsb 2", "0 or 1 for binary");
    assert_refused(here, "rademacher --class linear --alpha 3 --rsb 2", "--rsb does not apply");
}

#[test]
fn each_target_gets_the_answer_that_it_gets_alone() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let table = |cell: &dyn Fn(usize) -> String| (0..30).map(cell).collect::<Vec<_>>().join("\n");
    let targets = |row: usize| [(row as f64).sin(), (row as f64).sqrt()];
    std::fs::write(
        here.join("x.csv"),
        table(&|row| format!("{},{},{}", row % 3, row % 7, row * row % 5)),
    )
    .unwrap();
    let both = table(&|row| format!("{},{}", targets(row)[0], targets(row)[1]));
    std::fs::write(here.join("both.csv"), format!("left,right\n{both}")).unwrap();
    std::fs::write(here.join("right.csv"), table(&|row| targets(row)[1].to_string())).unwrap();

    let model = "--prior gaussian --channel gaussian:var=1 --tol 1e-10";
    let each = json(here, &format!("fit x.csv both.csv --each {model} --coefficients x.npy"), 0);
    let alone = json(here, &format!("fit x.csv right.csv {model}"), 0);
    let saved = std::fs::read(here.join("x.npy")).unwrap();
    let last = f64::from_le_bytes(*saved.last_chunk().unwrap());
    assert!((last - number(&alone["coefficients"][2])).abs() < 1e-8);
    assert!(number(&each["coefficients"][1][2]) == last && each["targets"][1] == "right");
    assert_refused(here, "fit x.csv both.csv --each", "--prior and --channel");
    assert_refused(
        here,
        "fit x.csv both.csv --each --prior gaussian --channel sign",
        "column left",
    );
}

#[test]
fn basis_pursuit_recovers_from_messages_that_ran_off() {
    let model = "--prior gauss-bernoulli:rho=0.25 --channel gaussian:var=0 --loss exact --penalty l1:lambda=1";
    let trials = "--ensemble dct --n 256 --alpha 0.067 --trials 12 --seed 4589492279463706100";
    assert!(number(&json(Path::new("."), &format!("simulate {model} {trials}"), 0)["mse"]) < 0.4);
}
