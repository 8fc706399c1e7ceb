//! `onsager rademacher`.

use crate::{assert_refused, json, number};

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
