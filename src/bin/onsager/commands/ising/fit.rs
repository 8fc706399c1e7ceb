//! `onsager ising fit`.

use std::path::PathBuf;
use std::time::Instant;

use onsager::ising::{
    Approach, Duplicate, Edge, Learned, Network, Reproduction, RowOrder, Samples, Significance,
};
use onsager::plot::Chart;
use serde_json::{Value, json};

use super::learner::LearnerFlags;
use super::network_file::{self, network_path};
use super::spins::Spins;
use crate::commands::flags::PlotFlag;
use crate::failure::Failure;
use crate::files::Files;
use crate::progress::Progress;
use crate::report::{Report, digits, rounded};
use crate::save::write_if_converged;

const LISTED_EDGES: usize = 10;

const OPTIONAL_KEYS: [&str; 8] = [
    "couplings",
    "fields",
    "debiased_couplings",
    "p_values",
    "edges",
    "effective_samples",
    "reproduction",
    "error_seconds",
];

#[derive(Clone, Copy, clap::ValueEnum)]
enum Rows {
    /// A series if nearby rows are alike, unless they have been sorted
    Auto,
    /// Nothing, as in a survey
    Independent,
    /// Time, as in a recording
    Series,
}

#[derive(clap::Args)]
pub struct Fit {
    /// The samples, a row for each, with values -1 and +1 or 0 and 1
    #[arg(value_name = "SAMPLES")]
    samples: PathBuf,

    /// The first column says how often each row was seen
    #[arg(long)]
    counts: bool,

    /// What the order of the rows means
    #[arg(long, default_value = "auto", ignore_case = true, conflicts_with = "counts")]
    rows: Rows,

    /// Columns to leave out, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    ignore: Vec<String>,

    /// Hold every field at zero
    #[arg(long)]
    no_fields: bool,

    /// Skip the tests of the edges, and of the fitted moments
    #[arg(long, conflicts_with = "edges")]
    no_errors: bool,

    /// Save the fitted network, with every coupling
    #[arg(long, value_name = "FILE.json|npy|csv|edges", value_parser = network_path)]
    out: Option<PathBuf>,

    /// Save the significant edges alone, with their debiased couplings and no fields
    #[arg(long, value_name = "FILE.json|npy|csv|edges", value_parser = network_path)]
    edges: Option<PathBuf>,

    #[command(flatten)]
    learner: LearnerFlags,
    #[command(flatten)]
    plot: PlotFlag,
}

impl Fit {
    pub fn files(&self) -> Files {
        let files = self.plot.files().reading([&self.samples]);
        files.writing("--out", &self.out).writing("--edges", &self.edges)
    }

    pub fn run(&self, seed: u64) -> Result<Report, Failure> {
        // A matrix takes nine times the room in a report, so it goes in once the rest is freed.
        let mut matrices = Vec::new();
        let mut report = self.analyse(seed, &mut matrices)?;
        for (key, entries) in matrices {
            report.field(key, entries.chunks(entries.len().isqrt()).collect::<Value>());
        }
        Ok(report)
    }

    fn title(&self, samples: &Samples) -> String {
        let source = if samples.are_frequencies() {
            "frequencies".into()
        } else {
            format!("{} samples", digits(samples.total()))
        };
        format!("Network of {} spins from {source}, by {}", samples.size(), self.learner.cost)
    }

    fn analyse(&self, seed: u64, matrices: &mut Vec<(&str, Vec<f64>)>) -> Result<Report, Failure> {
        let (control, rate) = self.learner.control()?;
        let mut spins = Spins::read(&self.samples, &self.ignore, self.counts)?;
        spins.samples = match self.rows {
            Rows::Auto => spins.samples,
            Rows::Independent => spins.samples.with_order(RowOrder::Independent),
            Rows::Series => spins.samples.with_order(RowOrder::Series),
        };
        let (samples, size) = (&spins.samples, spins.samples.size());
        let mut learner = self.learner.build();
        if self.no_fields {
            learner = learner.without_fields();
        }

        let (clock, progress) = (Instant::now(), Progress::new("spins", Some(size)));
        let learned = learner.learn_observed(samples, |done| progress.advance(done as u64))?;
        let seconds = clock.elapsed().as_secs_f64();
        drop(progress);
        let mut report = Report::new(self.title(samples));
        report
            .nulls(&OPTIONAL_KEYS)
            .field("names", spins.names.clone())
            .converged(learned.converged())
            .solve_seconds(seconds);
        if !describe_estimate(&mut report, &spins, &learned) {
            return Ok(report);
        }

        let network = learned.network()?;
        matrices.push(("couplings", learned.couplings()));
        let mut shown = network.edges().to_vec();
        // Frequencies cannot be tested, which matters only if the edges were asked for.
        let has_tests = !self.no_errors && (self.edges.is_some() || !samples.are_frequencies());
        if has_tests {
            let clock = Instant::now();
            let tests = learner.significance(samples, &learned)?;
            shown = tests.edges(control)?;
            match Reproduction::of_learned(&learned, samples, seed) {
                Ok(found) => describe_reproduction(&mut report, &found),
                Err(reason) => {
                    _ = report.reason("no_reproduction", "moments not checked, because", reason)
                }
            }
            describe_edges(&mut report, &spins, &tests, &shown, &rate);
            matrices
                .extend([("debiased_couplings", tests.couplings), ("p_values", tests.p_values)]);
            report.field("error_seconds", clock.elapsed().as_secs_f64());
        } else if !self.no_errors {
            report.row("edges not tested, because", "the counts are frequencies");
        }
        let title = if has_tests { format!("Edges {rate}") } else { "Couplings".into() };
        self.plot.draw(|| Ok(chart(size, &shown, title)))?;
        let names = spins.names.as_deref();
        if let Some(path) = &self.edges {
            network_file::write(path, &Network::new(vec![0.0; size], shown)?, names)?;
        }
        write_if_converged(&self.out, learned.converged(), |path| {
            network_file::write(path, &network, names)
        })?;
        Ok(report)
    }
}

/// Reports the estimate, and says whether there is one.
fn describe_estimate(report: &mut Report, spins: &Spins, learned: &Learned) -> bool {
    let (name, meaning) = match learned.approach {
        Approach::Unpenalised => ("unpenalised", ""),
        Approach::Adaptive => ("adaptive", ", under priors that are learned from the samples"),
        _ => ("penalised", ""),
    };
    report.field("estimator", name).row("the estimator", format!("{name}{meaning}"));
    let (name, meaning) = match learned.order {
        RowOrder::Series => ("series", "a series in time (if not, pass --rows independent)"),
        RowOrder::Sorted => ("independent", "independent, and sorted (if not, pass --rows series)"),
        _ => ("independent", "independent"),
    };
    report.field("rows_assumed", name).row("rows are taken to be", meaning);
    let means = spins.samples.means();
    let constant: Vec<usize> = (0..means.len()).filter(|&spin| means[spin].abs() == 1.0).collect();
    if !constant.is_empty() {
        report.row("never changing", spins.list(&constant));
    }
    describe_duplicates(report, spins, learned.duplicate_spins());
    let separable = learned.separable_spins();
    report.field("constant_spins", constant).field("separable_spins", separable.clone());
    if separable.is_empty() {
        report.field("fields", learned.fields());
        return true;
    }
    let cause = format!(
        "the samples of {} are separable, so no estimate exists; leave out --l1 and --l2 for a finite one",
        spins.list(&separable)
    );
    crate::tell(&cause);
    report.reason("no_estimate", "no network, because", cause);
    false
}

fn describe_duplicates(report: &mut Report, spins: &Spins, duplicates: &[Duplicate]) {
    for duplicate in duplicates.iter().take(LISTED_EDGES) {
        let relation = if duplicate.is_opposite { "opposes" } else { "equals" };
        let [spin, original] = [duplicate.spin, duplicate.original].map(|spin| spins.name(spin));
        report.row("duplicate", format!("{spin} always {relation} {original}"));
    }
    if duplicates.len() > LISTED_EDGES {
        report.row("more duplicates", (duplicates.len() - LISTED_EDGES).to_string());
    }
    let pairs = duplicates.iter().map(|duplicate| vec![duplicate.original, duplicate.spin]);
    report.field("duplicate_spins", pairs.collect::<Value>());
}

fn describe_reproduction(report: &mut Report, found: &Reproduction) {
    let Reproduction { means, covariances, means_by_chance, covariances_by_chance, .. } = *found;
    let beside = |error: f64, chance: f64| {
        format!("{} (chance alone gives {})", rounded(error, 3), rounded(chance, 3))
    };
    let fields = json!({
        "means": means,
        "covariances": covariances,
        "means_by_chance": means_by_chance,
        "covariances_by_chance": covariances_by_chance,
    });
    report
        .field("reproduction", fields)
        .row("rms misfit of the means", beside(means, means_by_chance))
        .row("rms misfit of the covariances", beside(covariances, covariances_by_chance));
}

fn describe_edges(
    report: &mut Report,
    spins: &Spins,
    tests: &Significance,
    edges: &[Edge],
    rate: &str,
) {
    report.field("edges", edges.iter().map(|edge| &edge.spins[..]).collect::<Value>());
    report
        .field("effective_samples", tests.effective_samples)
        .row("worth in independent samples", rounded(tests.effective_samples, 3));
    report.row("edges", format!("{} {rate}", edges.len()));
    let mut strongest = edges.to_vec();
    strongest.sort_by(|one, other| other.coupling.abs().total_cmp(&one.coupling.abs()));
    if !edges.is_empty() {
        report.line("").cells("strongest edges", ["coupling".into(), "p-value".into()]);
    }
    for Edge { spins: pair @ [first, second], coupling } in strongest.into_iter().take(LISTED_EDGES)
    {
        let p_value = tests.p_values[first * spins.samples.size() + second];
        report.cells(&spins.list(&pair), [rounded(coupling, 4), rounded(p_value, 2)]);
    }
}

/// The places in the matrix of the edges of each sign.
fn chart(size: usize, edges: &[Edge], title: String) -> Chart {
    let places = |sign: f64| {
        let pairs = edges
            .iter()
            .filter(move |edge| edge.coupling * sign > 0.0)
            .map(|edge| edge.spins.map(|spin| (spin + 1) as f64));
        pairs.flat_map(|[first, second]| [(first, second), (second, first)])
    };
    let chart = Chart::new(title, "spin", "spin")
        .with_x_range(0.0, (size + 1) as f64)
        .with_y_range(0.0, (size + 1) as f64);
    let own = (1..=size).map(|spin| (spin as f64, spin as f64));
    chart
        .points("positive coupling", places(1.0))
        .points("negative coupling", places(-1.0))
        .dashed("each spin with itself", own)
}
