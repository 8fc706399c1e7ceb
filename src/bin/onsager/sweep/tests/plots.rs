//! What `--plot` draws.

use super::*;

fn simulation(alpha: f64) -> Result<Value, String> {
    let mse = 10_f64.powf(-alpha);
    Ok(json!({ "mse": mse, "mse_standard_error": mse / 5.0, "predicted_mse": mse, "steps": 7 }))
}

fn plot(options: &str) -> String {
    let bench = Bench::new();
    let line = format!("{options} --plot @plot.svg -- simulate");
    bench.sweep(&line, simulation).unwrap();
    fs::read_to_string(bench.path("plot.svg")).unwrap()
}

fn shows(svg: &str, text: &str) -> bool {
    svg.lines().any(|line| line == text)
}

#[test]
fn one_axis_gives_points_beside_their_prediction() {
    let svg = plot("--vary alpha=1:6:6");
    assert!(shows(&svg, "mse") && shows(&svg, "predicted_mse") && shows(&svg, "1e-5"));
    // Six points, and their sample in the legend.
    assert_eq!(svg.matches("<circle").count(), 7);
}

#[test]
fn two_axes_give_a_heat_map_of_one_key() {
    let svg = plot("--vary alpha=1:6:6 --vary n=10:1000:3:log");
    assert!(shows(&svg, "mse") && shows(&svg, "100") && !svg.contains("predicted_mse"));
    assert!(svg.matches("<rect").count() > 18);
}

#[test]
fn an_axis_of_words_gives_a_curve_for_each() {
    let svg = plot("--vary solver=gamp,vamp --vary alpha=1:3:3 --y steps");
    assert!(shows(&svg, "gamp") && shows(&svg, "vamp") && shows(&svg, "steps"));
}

#[test]
fn an_unknown_key_lists_the_known_ones_and_keeps_the_table() {
    let bench = Bench::new();
    let line = "--vary alpha=1,2 --plot @plot.svg --y msee -- theory";
    let error = bench.sweep(line, theory).unwrap_err().to_string();
    assert!(error.contains("`msee`") && error.ends_with("mse, converged"));
    assert_eq!(bench.table().lines().count(), 3);
}
