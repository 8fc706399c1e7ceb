//! `onsager theory`.

use std::path::{Path, PathBuf};

use onsager::ensemble::{Ensemble, Spectrum};
use onsager::plot::Chart;
use onsager::theory::{Asymptotics, Bayes, Errors, Mismatched, PenalisedPoint, SpatialCoupling};
use onsager::{DynModel, Error};
use serde_json::json;

use super::estimator::{Estimator, penalised_or_bayesian};
use super::flags::{
    EnsembleFlag, ModelFlags, PenalisedFlags, PlotFlag, StudentFlags, by_iteration,
};
use crate::failure::Failure;
use crate::report::{Report, digits};

const MAX_TRACE: usize = 1000;

const OPTIMAL_KEYS: [&str; 3] = ["mmse", "free_entropy", "mutual_information"];

const PENALISED_KEYS: [&str; 10] = [
    "lambda",
    "classification_error",
    "overlap",
    "square_norm",
    "sparsity",
    "training_loss",
    "objective",
    "precisions",
    "stable",
    "stability",
];

#[derive(clap::Args)]
#[command(group = penalised_or_bayesian())]
pub struct Theory {
    #[command(flatten)]
    teacher: ModelFlags,

    /// Observations for each unknown
    #[arg(long, allow_negative_numbers = true, required_unless_present = "matrix")]
    alpha: Option<f64>,

    /// Take alpha and the spectrum from this matrix, as if it were rotationally invariant
    #[arg(long, value_name = "FILE", conflicts_with_all = ["ensemble", "student_prior", "student_channel"])]
    pub matrix: Option<PathBuf>,

    /// Also give the error after each iteration
    #[arg(long)]
    trace: bool,

    #[command(flatten)]
    student: StudentFlags,
    #[command(flatten)]
    penalised: PenalisedFlags,
    #[command(flatten)]
    ensemble: EnsembleFlag,
    #[command(flatten)]
    pub plot: PlotFlag,
}

impl Theory {
    pub fn run(&self) -> Result<Report, Failure> {
        let (teacher, ensemble) = (self.teacher.build()?, self.ensemble.ensemble.build()?);
        let measured = self.matrix.as_deref().map(|path| measure(path, self.alpha)).transpose()?;
        let alpha = measured.as_ref().map(Spectrum::alpha).or(self.alpha).unwrap_or_default();
        let matrices = self
            .matrix
            .as_ref()
            .map_or(self.ensemble.ensemble.to_string(), |path| path.display().to_string());
        let mut report = Report::new(format!(
            "Theory at alpha = {}, matrix {matrices}: {}",
            digits(alpha),
            self.teacher
        ));
        if measured.is_some() {
            let caveat = "the matrix is rotationally invariant; only its spectrum is used";
            report
                .field("assumes", caveat)
                .field("alpha", alpha)
                .line(format!("This assumes that {caveat}."))
                .line("");
        }

        let student = self.student.build(&self.teacher)?;
        let setting = Setting {
            teacher: teacher.as_dyn(),
            ensemble: &*ensemble,
            measured,
            alpha,
            is_traced: self.trace || self.plot.plot.is_some(),
        };
        let described = match (self.penalised.estimator()?, student) {
            (Some(estimator), _) => setting.penalised(&mut report, &estimator),
            (None, Some((student, description))) => {
                setting.mismatched(report.row("student", &description), student.as_dyn())
            }
            (None, None) => setting.optimal(&mut report),
        };
        let trace = match described {
            Err(reason @ Error::NoTheory { .. }) => {
                report
                    .nulls(&["mse", "angle", "test_mse", "fixed_points"])
                    .nulls(&OPTIMAL_KEYS)
                    .no_prediction(&reason);
                return Ok(report);
            }
            trace => trace?,
        };

        self.plot.draw(|| {
            let chart = Chart::new(
                format!("{}, alpha {alpha}", self.teacher),
                "iteration",
                "mean squared error",
            );
            Ok(chart.line("state evolution", by_iteration(&trace)).with_log_y_if_wide())
        })?;
        if self.trace {
            report.line("").row("iteration", "error");
            for (iteration, error) in by_iteration(&trace) {
                report.row(&iteration.to_string(), digits(error));
            }
            report.field("trace", trace);
        }
        Ok(report)
    }
}

/// What is asked of the theory. The method for each student reports its errors, and gives its trace.
struct Setting<'a> {
    teacher: DynModel<'a>,
    ensemble: &'a dyn Ensemble,
    /// The spectrum of `--matrix`, which replaces the ensemble's.
    measured: Option<Spectrum>,
    alpha: f64,
    /// If not, the trace is empty.
    is_traced: bool,
}

impl Setting<'_> {
    fn optimal(&self, report: &mut Report) -> onsager::Result<Vec<f64>> {
        if let Some(coupled) = self.ensemble.coupling() {
            let chain = SpatialCoupling::new(self.teacher, coupled)?;
            let errors = chain.at(self.alpha)?;
            describe_algorithm(report.nulls(&OPTIMAL_KEYS).nulls(&["fixed_points"]), errors);
            return self.trace_to(errors.mse, || chain.evolution(self.alpha));
        }
        let bayes = match &self.measured {
            Some(spectrum) => Bayes::rotational(self.teacher, |_| Ok(spectrum.clone())),
            None => Bayes::for_ensemble(self.teacher, self.ensemble)?,
        };
        let asymptotics = bayes.at(self.alpha)?;
        describe_algorithm(report, asymptotics.algorithm);
        describe_optimum(report, &asymptotics);
        self.trace_to(asymptotics.algorithm.mse, || bayes.evolution(self.alpha))
    }

    fn mismatched(&self, report: &mut Report, student: DynModel<'_>) -> onsager::Result<Vec<f64>> {
        let theory = Mismatched::for_ensemble(self.teacher, student, self.ensemble)?;
        let point = theory.at(self.alpha)?;
        describe_algorithm(report, point.errors);
        report
            .number("variance", "its own estimate of its error", point.variance)
            .row("its iterates settle", if point.is_stable { "yes" } else { "no" })
            .field("fixed_points", json!([{ "mse": point.errors.mse, "stable": point.is_stable }]))
            .nulls(&OPTIMAL_KEYS);
        self.trace_to(point.errors.mse, || theory.evolution(self.alpha))
    }

    fn penalised(&self, report: &mut Report, estimator: &Estimator) -> onsager::Result<Vec<f64>> {
        report.row("estimator", &estimator.description).nulls(&PENALISED_KEYS);
        let theory = estimator.theory(self.teacher, |alpha| {
            self.measured.clone().map_or_else(|| self.ensemble.spectrum(alpha), Ok)
        })?;
        let (theory, lambda) = estimator.tune(theory, self.alpha)?;
        if lambda.is_some() {
            report.number("lambda", "best strength", lambda);
        }
        let point = theory.at(self.alpha)?;
        describe_estimate(report, &point);
        self.trace_to(point.errors.mse, || theory.evolution(self.alpha))
    }

    /// The errors of an `evolution`, up to the first that has all but reached `limit`.
    fn trace_to<I: Iterator<Item = onsager::Result<f64>>>(
        &self,
        limit: f64,
        evolution: impl FnOnce() -> onsager::Result<I>,
    ) -> onsager::Result<Vec<f64>> {
        let mut trace = Vec::new();
        if !self.is_traced {
            return Ok(trace);
        }
        for error in evolution()?.take(MAX_TRACE) {
            let error = error?;
            trace.push(error);
            if (error - limit).abs() <= 1e-7 * limit + 1e-16 * trace[0] {
                break;
            }
        }
        Ok(trace)
    }
}

/// The spectrum of the matrix in a file, whose ratio must be `alpha` if that is given.
fn measure(path: &Path, alpha: Option<f64>) -> Result<Spectrum, Failure> {
    let table = crate::input::read_matrix(path, &[])?;
    let spectrum = table
        .operator()
        .and_then(|matrix| Spectrum::of(&*matrix))
        .map_err(Failure::at(path.display()))?;
    match alpha.filter(|alpha| (alpha * table.columns as f64).round() != table.rows as f64) {
        Some(alpha) => Err(Failure::Usage(format!(
            "--alpha is {alpha}, but {} has {} rows and {} columns",
            path.display(),
            table.rows,
            table.columns
        ))),
        None => Ok(spectrum),
    }
}

fn describe_algorithm(report: &mut Report, errors: Errors) {
    describe_errors(report.line("Message passing"), errors);
}

fn describe_estimate(report: &mut Report, point: &PenalisedPoint) {
    describe_errors(report.line("").line("The penalised estimate"), point.errors);
    let precisions = json!({
        "to_input": point.precisions.to_input,
        "to_output": point.precisions.to_output,
        "from_input": point.precisions.from_input,
        "from_output": point.precisions.from_output,
    });
    report
        .number("overlap", "overlap with the signal", point.overlap)
        .number("square_norm", "mean square", point.square_norm)
        .number("sparsity", "share of non-zero coefficients", point.sparsity)
        .number("training_loss", "mean loss on the training rows", point.training_loss)
        .number("objective", "objective for each unknown", point.objective)
        .field("precisions", precisions)
        .field("fixed_points", json!([{ "mse": point.errors.mse }]))
        .nulls(&OPTIMAL_KEYS);
    describe_stability(report, Some((point.stability, point.is_stable())));
}

/// Gives the de Almeida-Thouless parameter and its verdict, which the text needs only if it is bad.
pub(super) fn describe_stability(report: &mut Report, verdict: Option<(f64, bool)>) {
    let (stability, is_stable) = verdict.unzip();
    report.field("stable", is_stable).field("stability", stability);
    if let Some((stability, false)) = verdict {
        report.line(format!(
            "  The theory is only approximate: its replica-symmetric solution is unstable \
             (the stability parameter is {}, above 1).",
            digits(stability)
        ));
    }
}

fn describe_errors(report: &mut Report, errors: Errors) {
    report.number("mse", "mean squared error", errors.mse);
    report.number("angle", "angle to the signal, in radians", errors.angle);
    describe_predictions(report, "", errors);
}

fn describe_predictions(report: &mut Report, prefix: &str, errors: Errors) {
    report.number(&format!("{prefix}test_mse"), "squared error on a new row", errors.test_mse);
    let key = format!("{prefix}classification_error");
    match errors.classification_error {
        Some(error) => report.number(&key, "chance of a wrong label", error),
        None => report.field(&key, ()),
    };
}

fn describe_optimum(report: &mut Report, asymptotics: &Asymptotics) {
    report.line("").line("The best possible method").number(
        "mmse",
        "mean squared error",
        asymptotics.optimum.mse,
    );
    report.number("matrix_mmse", "error in x x^T", asymptotics.matrix_mmse);
    describe_predictions(report, "optimal_", asymptotics.optimum);
    report.number("free_entropy", "free entropy", asymptotics.free_entropy);
    report.number(
        "mutual_information",
        "mutual information, in nats",
        asymptotics.mutual_information,
    );
    report
        .field("phase", asymptotics.phase.to_string())
        .row("phase", asymptotics.phase.to_string());

    report.line("").line("Fixed points");
    let mut points = Vec::new();
    for point in &asymptotics.fixed_points {
        let stability = if point.is_stable { "stable" } else { "unstable" };
        report.row(
            &format!("error {}", digits(point.mse)),
            format!("{stability}, free entropy {}", digits(point.free_entropy)),
        );
        points.push(json!({
            "mse": point.mse,
            "overlap": point.overlap,
            "precision": point.precision,
            "free_entropy": point.free_entropy,
            "stable": point.is_stable,
        }));
    }
    report.field("fixed_points", points);
}
