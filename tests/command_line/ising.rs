//! `onsager ising`.

use std::path::Path;

use crate::{assert_refused, json, number};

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
    assert!(fitted["estimator"] == "adaptive" && fitted["edges"].as_array().unwrap().len() == 18);
    json(here, "ising sample --model fitted.json --samples 3000 --out again.csv", 0);
    assert_eq!(json(here, "ising fit again.csv", 0)["edges"], fitted["edges"]);

    // Two spins that agree four times as often as not have exp(2 J) = 4.
    std::fs::write(here.join("counts.csv"), "seen,a,b\n400,0,0\n100,0,1\n100,1,0\n400,1,1\n")
        .unwrap();
    let counted = json(here, "ising fit counts.csv --counts --l1 0", 0);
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
    let alone = json(here, "ising fit counts.csv --counts", 0);
    assert!((number(&found["couplings"][0][1]) - number(&alone["couplings"][0][1])).abs() < 1e-5);
    assert!((number(&alone["couplings"][0][1]) / 2_f64.ln() - 1.0).abs() < 0.01);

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
fn ising_fit_says_what_it_took_the_rows_to_be() {
    let folder = tempfile::tempdir().unwrap();
    let rows = [("0,0\n", 400), ("0,1\n", 100), ("1,0\n", 100), ("1,1\n", 400)];
    std::fs::write(
        folder.path().join("s.csv"),
        rows.map(|(row, count)| row.repeat(count)).concat(),
    )
    .unwrap();
    for (flags, assumed, edges) in [("", "independent", 1), (" --rows series", "series", 0)] {
        let reply = json(folder.path(), &format!("ising fit s.csv{flags}"), 0);
        assert!(
            reply["rows_assumed"] == assumed && reply["edges"].as_array().unwrap().len() == edges
        );
    }
}
