//! `onsager predict`, on the models that `fit` saves.

use crate::{assert_refused, json, numbers, write_table};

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
        let coefficients = numbers(&fit["coefficients"]);
        let intercept = fit["intercept"].as_f64().unwrap();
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
