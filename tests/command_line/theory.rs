//! `onsager theory` and `onsager thresholds`.

use std::path::Path;

use crate::{assert_refused, json, number};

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
