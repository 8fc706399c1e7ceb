//! `onsager simulate`.

use std::path::Path;

use crate::{assert_refused, json, number, run};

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
    assert!(reply["stable"] == true && number(&reply["stability"]) < 1.0);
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
fn other_ensembles_use_vamp_and_say_when_there_is_no_theory() {
    let here = Path::new(".");
    let model = "--prior gauss-bernoulli:rho=0.2 --channel gaussian:var=0.01";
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

#[test]
fn basis_pursuit_recovers_from_messages_that_ran_off() {
    let model = "--prior gauss-bernoulli:rho=0.25 --channel gaussian:var=0 --loss exact --penalty l1:lambda=1";
    let trials = "--ensemble dct --n 256 --alpha 0.067 --trials 12 --seed 4589492279463706100";
    assert!(number(&json(Path::new("."), &format!("simulate {model} {trials}"), 0)["mse"]) < 0.4);
}
