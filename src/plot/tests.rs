use super::*;

const BLUE: &str = "#0072B2";
const VERMILION: &str = "#D55E00";
const LOWEST: &str = "#440154";

const AWKWARD: [f64; 14] = [
    f64::NAN,
    f64::INFINITY,
    f64::MIN,
    -1.0,
    -0.0,
    0.0,
    5e-324,
    1e-320,
    1e-300,
    1.0,
    1.0 + f64::EPSILON,
    1.000001,
    1e308,
    f64::MAX,
];

fn chart() -> Chart {
    Chart::new("title", "x", "y")
}

fn heat_map() -> HeatMap {
    HeatMap::new("title", "x", "y", "value")
}

fn count(svg: &str, tag: &str, colour: &str) -> usize {
    (svg.lines().filter(|line| line.starts_with(tag) && line.contains(colour))).count()
}

#[test]
fn a_point_that_cannot_be_shown_breaks_the_line() {
    let heights = [1.0, 2.0, f64::NAN, 3.0, 4.0, 0.0, 5.0, 6.0];
    let linear = chart().line("", (0..).map(f64::from).zip(heights));
    assert_eq!(count(&linear.to_svg().unwrap(), "<polyline", BLUE), 2);
    assert_eq!(count(&linear.with_log_y().to_svg().unwrap(), "<polyline", BLUE), 3);
}

#[test]
fn points_beyond_a_fixed_range_are_left_out() {
    let points = [(0.0, 0.0), (1.0, 1.0), (2.0, 0.5), (0.5, 2.0)];
    let fixed = chart().with_x_range(0.0, 1.0).with_y_range(0.0, 1.0);
    let svg = fixed.points("", points).to_svg().unwrap();
    assert_eq!(count(&svg, "<circle", BLUE), 2);
}

#[test]
fn only_the_next_series_shares_a_colour() {
    let dot = [(1.0, 1.0)];
    let pair = chart().points("", dot).same_colour().points("", dot);
    let svg = pair.points("", dot).to_svg().unwrap();
    assert_eq!(count(&svg, "<", BLUE), 2);
    assert_eq!(count(&svg, "<", VERMILION), 1);
}

#[test]
fn each_set_of_points_has_its_own_shape() {
    let seven = (0..7).fold(chart(), |chart, _| chart.points("", [(1.0, 1.0)]));
    let svg = seven.to_svg().unwrap();
    let outlines: std::collections::HashSet<_> = svg
        .lines()
        .filter_map(|line| line.strip_prefix("<polygon")?.split("points=").nth(1))
        .collect();
    assert_eq!((count(&svg, "<circle", ""), outlines.len()), (1, 6));
}

#[test]
fn charts_wrap_into_rows() {
    let charts = [chart(), chart(), chart()];
    assert!(in_rows(&charts, 2).unwrap().starts_with(r#"<svg width="1200" height="840""#));
    assert_eq!(in_rows(&charts, 5), side_by_side(&charts));
    assert_eq!(in_rows(&charts, 0), Err(PlotError::NoCharts));
}

#[test]
fn an_automatic_log_axis_hides_no_zero() {
    let wide = chart().points("", [(0.0, 1.0), (1.0, 1e-6)]);
    let svg = wide.clone().with_log_y_if_wide().to_svg();
    assert_eq!(svg, wide.clone().with_log_y().to_svg());
    let with_zero = wide.points("", [(2.0, 0.0)]);
    assert_eq!(with_zero.to_svg(), with_zero.with_log_y_if_wide().to_svg());
}

#[test]
fn text_stays_text() {
    let svg = chart().vertical("<b>&\u{1b}", 1.0).to_svg().unwrap();
    assert!(svg.contains("&lt;b&gt;&amp; \n"));
}

#[test]
fn impossible_figures_are_errors() {
    let range = |from, to| Err(PlotError::Range { from, to });
    assert_eq!(chart().with_x_range(1.0, 0.0).to_svg(), range(1.0, 0.0));
    assert_eq!(chart().with_log_y().with_y_range(0.0, 1.0).to_svg(), range(0.0, 1.0));
    assert_eq!(side_by_side(&[]), Err(PlotError::NoCharts));
}

#[test]
fn any_data_draws_a_small_figure() {
    let mut figures = vec![chart().to_svg(), heat_map().to_svg()];
    for (a, b) in AWKWARD.iter().flat_map(|&a| AWKWARD.map(|b| (a, b))) {
        let triples = [(a, a, b), (b, b, a)];
        let curves = (chart().dashed("a", [(a, a), (b, b)]).vertical("b", a))
            .points_with_errors("c", triples);
        let fixed = curves.clone().with_x_range(0.0, 1e-9).with_y_range(-1.0, 1.0);
        let log = curves.clone().with_log_x().with_log_y();
        figures.extend([curves, fixed, log].map(|chart| chart.to_svg()));
        let map = heat_map().cells(triples);
        figures.extend([map.to_svg(), map.with_log_x().with_log_y().to_svg()]);
    }
    assert!(figures.into_iter().all(|svg| svg.unwrap().len() < 40_000));
}

#[test]
fn zeros_take_the_lowest_colour_and_missing_cells_none() {
    let shaded = |value| {
        let cells = [(0.0, 0.0, 1e-9), (1.0, 0.0, 1.0), (2.0, 0.0, value)];
        count(&heat_map().cells(cells).to_svg().unwrap(), "<rect", LOWEST)
    };
    assert_eq!(shaded(0.0), shaded(f64::NAN) + 1);
    // On a linear scale this too would take the lowest colour.
    assert_eq!(shaded(1e-4), shaded(f64::NAN));
}

#[test]
fn cells_of_one_shade_share_a_rectangle() {
    let cells = (0..10_000).map(|i| (f64::from(i % 100), f64::from(i / 100), 1.0));
    let svg = heat_map().cells(cells).to_svg().unwrap();
    assert!(count(&svg, "<rect", "") < 200);
}
