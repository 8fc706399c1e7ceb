//! `onsager rademacher`.

mod committee;
mod empirical;
mod perceptron;

use std::path::PathBuf;

use onsager::complexity::{Class, Weights, bounds};

use super::flags::{EnsembleFlag, PlotFlag};
use crate::failure::Failure;
use crate::parts::{LOSSES, Part};
use crate::report::{Report, digits};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum WeightsName {
    Spherical,
    Binary,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ClassName {
    Perceptron,
    Linear,
    Committee,
}

const THEORY_FLAGS: [&str; 9] =
    ["alpha", "rsb", "margin", "loss", "temperature", "ensemble", "samples", "risk", "plot"];

#[derive(clap::Args)]
pub struct Rademacher {
    /// The class of functions
    #[arg(long, default_value = "perceptron", ignore_case = true)]
    class: ClassName,

    /// The values that a perceptron's weights may take [default: spherical]
    #[arg(long, ignore_case = true)]
    weights: Option<WeightsName>,

    /// Samples for each dimension
    #[arg(long, allow_negative_numbers = true, required_unless_present = "matrix")]
    alpha: Option<f64>,

    /// The most steps of replica symmetry breaking [default: 5, or 3 with an ensemble, or 1 for binary weights]
    #[arg(long, value_name = "STEPS", allow_negative_numbers = true)]
    rsb: Option<usize>,

    /// The stability that a pattern needs, Gardner's kappa [default: 0]
    #[arg(long, visible_alias = "kappa", allow_negative_numbers = true)]
    margin: Option<f64>,

    #[arg(long, value_name = "PART", value_parser = |text: &str| LOSSES.parse(text), help = LOSSES.help("The cost of falling short of the margin, in place of a count of the errors"))]
    loss: Option<Part<Box<dyn onsager::loss::Loss>>>,

    /// Give the equilibrium at this temperature, in place of the ground state
    #[arg(long, allow_negative_numbers = true)]
    temperature: Option<f64>,

    #[command(flatten)]
    ensemble: EnsembleFlag,

    /// The greatest norm of the linear class's weights [default: 1]
    #[arg(long, allow_negative_numbers = true)]
    radius: Option<f64>,

    /// The committee machine's hidden units
    #[arg(
        long,
        value_name = "K",
        required_if_eq("class", "committee"),
        allow_negative_numbers = true
    )]
    units: Option<usize>,

    /// Measure the complexity on the rows of this matrix, in place of the theory
    #[arg(long, value_name = "FILE", conflicts_with_all = THEORY_FLAGS)]
    pub matrix: Option<PathBuf>,

    /// Columns of the matrix to leave out, by name or number
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', conflicts_with = "alpha")]
    ignore: Vec<String>,

    /// The draws of random labels on the matrix [default: 100]
    #[arg(long, value_name = "T", conflicts_with = "alpha", allow_negative_numbers = true)]
    trials: Option<usize>,

    /// Bound the generalisation gap for this many samples [default: infinitely many]
    #[arg(long, value_name = "M", allow_negative_numbers = true)]
    samples: Option<usize>,

    /// The chance that the bound on the generalisation gap fails [default: 0.05]
    #[arg(long, requires = "samples", allow_negative_numbers = true)]
    risk: Option<f64>,

    #[command(flatten)]
    pub plot: PlotFlag,
}

impl Rademacher {
    pub fn run(&self, seed: u64) -> Result<Report, Failure> {
        self.check_flags()?;
        let (alpha, radius) = (self.alpha.unwrap_or_default(), self.radius.unwrap_or(1.0));
        match (self.class, &self.matrix) {
            (ClassName::Perceptron, None) => self.of_perceptron(alpha),
            (ClassName::Committee, _) => self.of_committee(alpha),
            (ClassName::Linear, None) => {
                let mut report = Report::new(format!(
                    "Linear functions of norm {} at alpha = {}",
                    digits(radius),
                    digits(alpha)
                ));
                report.number(
                    "complexity",
                    "Rademacher complexity",
                    bounds::linear(radius, alpha)?,
                );
                Ok(report)
            }
            (ClassName::Linear, Some(path)) => self.of_matrix(path, Class::Linear { radius }, seed),
            (_, Some(path)) => self.of_matrix(path, Class::Perceptron(self.weights().0), seed),
        }
    }

    /// Refuses a flag that the class would ignore.
    fn check_flags(&self) -> Result<(), Failure> {
        use ClassName::{Committee, Linear, Perceptron};
        let flags: [(&str, bool, &[ClassName]); 11] = [
            ("weights", self.weights.is_some(), &[Perceptron]),
            ("rsb", self.rsb.is_some(), &[Perceptron]),
            ("margin", self.margin.is_some(), &[Perceptron]),
            ("loss", self.loss.is_some(), &[Perceptron]),
            ("temperature", self.temperature.is_some(), &[Perceptron]),
            ("ensemble", !self.ensemble.ensemble.build()?.has_independent_entries(), &[Perceptron]),
            ("samples", self.samples.is_some(), &[Perceptron]),
            ("radius", self.radius.is_some(), &[Linear]),
            ("units", self.units.is_some(), &[Committee]),
            ("matrix", self.matrix.is_some(), &[Perceptron, Linear]),
            ("plot", self.plot.plot.is_some(), &[Perceptron, Committee]),
        ];
        let unused =
            flags.iter().find(|(_, is_given, users)| *is_given && !users.contains(&self.class));
        let class = clap::ValueEnum::to_possible_value(&self.class);
        match unused.zip(class) {
            Some(((flag, ..), class)) => Err(Failure::Usage(format!(
                "--{flag} does not apply to --class {}",
                class.get_name()
            ))),
            None => Ok(()),
        }
    }

    fn weights(&self) -> (Weights, &'static str) {
        match self.weights {
            Some(WeightsName::Binary) => (Weights::Binary, "binary"),
            _ => (Weights::Spherical, "spherical"),
        }
    }
}
