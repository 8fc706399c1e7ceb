//! `onsager fit`.

use std::fmt::Write;

use onsager::ensemble::Iid;
use onsager::experiment::Instance;
use onsager::operator::{Shape, Stored};
use onsager::{Model, channel, prior};

use crate::{assert_refused, json, number, numbers, text, write_table};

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
fn the_file_of_weights_is_not_written_over() {
    let folder = tempfile::tempdir().unwrap();
    write_table(folder.path(), "train.csv", 0..20);
    std::fs::write(folder.path().join("w.csv"), "2\n".repeat(20)).unwrap();
    let fit = "fit train.csv --target y --ignore id,kind --weights w.csv --coefficients";
    assert_refused(folder.path(), &format!("{fit} w.csv"), "w.csv is an input");
    json(folder.path(), &format!("{fit} other.csv"), 0);
}

#[test]
fn an_outlying_row_is_fitted_and_named() {
    let folder = tempfile::tempdir().unwrap();
    let line = |row: i32| {
        let x = f64::from(row * row % 23);
        format!("{x},{}\n", if row == 12 { 1e4 } else { 2.0 * x + 0.1 * f64::from(row).sin() })
    };
    let table = format!("x,y\n{}", (1..=60).map(line).collect::<String>());
    std::fs::write(folder.path().join("table.csv"), table).unwrap();

    let reply = json(folder.path(), "fit table.csv --target y", 0);
    assert!(numbers(&reply["outlying_rows"]) == [11.0] && number(&reply["noise_variance"]) > 1e6);
    let report = text(folder.path(), "fit table.csv --target y");
    assert!(report.contains("--channel outliers") && report.contains("Nothing stands out"));
    let reply = json(folder.path(), "fit table.csv --target y --channel outliers --out m.json", 0);
    assert!((number(&reply["coefficients"][0]) - 2.0).abs() < 0.01);
    json(folder.path(), "predict m.json table.csv", 0);
}

#[test]
fn sets_are_listed_and_plotted_by_name() {
    let folder = tempfile::tempdir().unwrap();
    write_table(folder.path(), "train.csv", 0..200);
    let command = "fit train.csv --target y --ignore id,kind";
    let reply = json(folder.path(), command, 0);
    assert_eq!(reply["credible_sets"], serde_json::json!([[0], [2]]));
    let ends = numbers(&reply["confidence_intervals"][0]);
    assert!(ends[0] < 3.01 && 2.99 < ends[1] && ends[1] - ends[0] < 0.05, "{ends:?}");
    let report = text(folder.path(), &format!("{command} --plot fit.svg"));
    let is_set = |line: &str| line.split_whitespace().eq(["set", "2", "c"]);
    assert!(report.contains("95% credible") && report.lines().any(is_set), "{report}");
    let plot = std::fs::read_to_string(folder.path().join("fit.svg")).unwrap();
    assert!(plot.lines().any(|line| line == "c"));
}

#[test]
fn covariates_come_from_the_table_or_from_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    write_table(here, "train.csv", 0..200);
    let table = std::fs::read_to_string(here.join("train.csv")).unwrap();
    let mut column: Vec<&str> = table.lines().map(|line| line.split(',').nth(2).unwrap()).collect();
    column[0] = "dose";
    std::fs::write(here.join("b.csv"), column.join("\n")).unwrap();

    let named = json(here, "fit train.csv --target y --ignore id,kind --covariates b", 0);
    let command = "fit train.csv --target y --ignore id,kind,b --covariates b.csv";
    let apart = json(here, &format!("{command} --out m.json"), 0);
    assert!(named["inclusion_probabilities"][1] == 1.0 && apart["names"][2] == "dose");
    let [own, other] = [&named["coefficients"][1], &apart["coefficients"][2]].map(number);
    assert!((own - other).abs() < 0.1 * number(&named["standard_errors"][1]));
    let predicted = json(here, "predict m.json train.csv --covariates b.csv", 0);
    std::fs::write(here.join("whole.csv"), table.replacen(",b,", ",dose,", 1)).unwrap();
    assert_eq!(predicted["mean"], json(here, "predict m.json whole.csv", 0)["mean"]);
    let with_ids = table
        .lines()
        .zip(&column)
        .map(|(line, cell)| format!("{},{cell}\n", line.split(',').next().unwrap()));
    std::fs::write(here.join("ids.csv"), with_ids.collect::<String>().replacen("id", "donor", 1))
        .unwrap();
    let again =
        json(here, "fit train.csv --target y --ignore id,kind,b,donor --covariates ids.csv", 0);
    assert_eq!(again["coefficients"], apart["coefficients"]);
    assert_refused(
        here,
        "fit train.csv --target y --ignore id,kind,b,none --covariates b.csv",
        "none",
    );
    assert_refused(
        here,
        "fit train.csv --target y --ignore id,kind --covariates lost.csv",
        "not a file",
    );
    assert_refused(
        here,
        "fit train.csv --target y --ignore id,kind --channel logistic",
        "observation 0",
    );
    let penalised = json(here, &format!("{command} --penalty l1:lambda=1e9"), 0);
    assert!(penalised["coefficients"][0] == 0.0 && penalised["coefficients"][2] != 0.0);
}

#[test]
fn a_tuned_fit_prints_the_flags_that_repeat_it() {
    let folder = tempfile::tempdir().unwrap();
    let (here, table) =
        (folder.path(), concat!(env!("CARGO_MANIFEST_DIR"), "/data/breast_cancer.csv"));
    let lines: Vec<String> =
        std::fs::read_to_string(table).unwrap().lines().step_by(5).map(String::from).collect();
    std::fs::write(here.join("t.csv"), lines.join("\n")).unwrap();
    let command = "fit t.csv --target mean_texture --ignore diagnosis";
    for penalty in ["elastic-net", "mcp", "l2:lo=0"] {
        let tuned = json(here, &format!("{command} --penalty {penalty}"), 0);
        assert!(tuned["standardised"] == true && tuned["convex"] == (penalty != "mcp"));
        assert!(number(&tuned["tuning"][0]["test_loss_standard_error"]) > 0.0);
        let again = json(here, &format!("{command} {}", tuned["repeat_with"].as_str().unwrap()), 0);
        assert!((number(&again["objective"]) / number(&tuned["objective"]) - 1.0).abs() < 1e-3);
    }
    let given =
        json(here, &format!("{command} --penalty l1:lambda=1 --path=3 --path-ratio 0.25"), 0);
    let [first, last] = [0, 2].map(|at| &given["path"][at]);
    assert!(
        given["standardised"] == false && number(&last["test_loss"]) < number(&first["test_loss"])
    );
    assert!((number(&last["lambda"]) / number(&first["lambda"]) - 0.25).abs() < 1e-12);
}
