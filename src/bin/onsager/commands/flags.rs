//! Flags that several commands share.

use std::fmt;
use std::path::PathBuf;

use onsager::Model;
use onsager::channel::Channel;
use onsager::ensemble::Ensemble;
use onsager::loss::Loss;
use onsager::plot::{Chart, side_by_side};
use onsager::prior::Prior;
use onsager::solver::{Damping, Method, Solver};

use crate::failure::Failure;
use crate::files::Files;
use crate::parts::{CHANNELS, ChosenPenalty, ENSEMBLES, LOSSES, PENALTIES, PRIORS, Part};
use crate::save::{svg_path, write_file};

#[derive(clap::Args)]
pub struct ModelFlags {
    #[arg(long, value_name = "PART", value_parser = |text: &str| PRIORS.parse(text), help = PRIORS.help("The law of each coefficient"))]
    prior: Part<Box<dyn Prior>>,

    #[arg(long, value_name = "PART", value_parser = |text: &str| CHANNELS.parse(text), help = CHANNELS.help("The law of each observation"))]
    channel: Part<Box<dyn Channel>>,
}

#[derive(clap::Args)]
pub struct StudentFlags {
    /// The prior that the solver assumes [default: the teacher's]
    #[arg(long, value_name = "PART", value_parser = |text: &str| PRIORS.parse(text))]
    student_prior: Option<Part<Box<dyn Prior>>>,

    /// The channel that the solver assumes [default: the teacher's]
    #[arg(long, value_name = "PART", value_parser = |text: &str| CHANNELS.parse(text))]
    student_channel: Option<Part<Box<dyn Channel>>>,
}

#[derive(clap::Args)]
pub struct PenalisedFlags {
    #[arg(long, value_name = "PART", value_parser = |text: &str| LOSSES.parse(text), help = LOSSES.help("The cost of each prediction"))]
    pub loss: Option<Part<Box<dyn Loss>>>,

    #[arg(long, value_name = "PART", value_parser = |text: &str| PENALTIES.parse(text), help = PENALTIES.help("The cost of each coefficient"))]
    pub penalty: Option<Part<ChosenPenalty>>,
}

type BoxedModel = Model<Box<dyn Prior>, Box<dyn Channel>>;

impl ModelFlags {
    pub fn build(&self) -> Result<BoxedModel, Failure> {
        Ok(Model::new(self.prior.build()?, self.channel.build()?))
    }
}

impl fmt::Display for ModelFlags {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "prior {}, channel {}", self.prior, self.channel)
    }
}

impl StudentFlags {
    /// The student's model and its description, unless it is the teacher's.
    pub fn build(&self, teacher: &ModelFlags) -> Result<Option<(BoxedModel, String)>, Failure> {
        let prior = self.student_prior.as_ref().unwrap_or(&teacher.prior).clone();
        let channel = self.student_channel.as_ref().unwrap_or(&teacher.channel).clone();
        let is_given = self.student_prior.is_some() || self.student_channel.is_some();
        let flags = ModelFlags { prior, channel };
        is_given.then(|| Ok((flags.build()?, flags.to_string()))).transpose()
    }
}

#[derive(clap::Args)]
pub struct EnsembleFlag {
    #[arg(long, value_name = "PART", default_value = "gaussian", value_parser = |text: &str| ENSEMBLES.parse(text), help = ENSEMBLES.help("The law of the matrix"))]
    pub ensemble: Part<Box<dyn Ensemble>>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MethodName {
    Auto,
    Gamp,
    Vamp,
    Sampling,
    CoordinateDescent,
    QuasiNewton,
    Admm,
    Newton,
}

#[derive(clap::Args)]
pub struct SolverFlags {
    /// The algorithm
    #[arg(long, default_value = "auto", ignore_case = true)]
    solver: MethodName,

    /// Stop when an iteration changes the estimate by less than this, relatively; with a loss,
    /// when the duality gap is below it [default: 1e-6]
    #[arg(long, allow_negative_numbers = true)]
    tol: Option<f64>,

    /// Give up after this many iterations [default: 2000]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    max_iter: Option<usize>,

    /// Keep this share of each new iterate, from 0 to 1 [default: automatic]
    #[arg(long, value_name = "FACTOR", allow_negative_numbers = true)]
    damping: Option<f64>,
}

impl SolverFlags {
    pub fn build(&self) -> Solver {
        let mut solver = Solver::new().with_method(match self.solver {
            MethodName::Auto => Method::Automatic,
            MethodName::Gamp => Method::Gamp,
            MethodName::Vamp => Method::Vamp,
            MethodName::Sampling => Method::Sampling,
            MethodName::CoordinateDescent => Method::CoordinateDescent,
            MethodName::QuasiNewton => Method::QuasiNewton,
            MethodName::Admm => Method::Admm,
            MethodName::Newton => Method::Newton,
        });
        if let Some(tolerance) = self.tol {
            solver = solver.with_tolerance(tolerance);
        }
        if let Some(limit) = self.max_iter {
            solver = solver.with_max_iterations(limit);
        }
        solver.with_damping(self.damping.map_or(Damping::Automatic, Damping::Fixed))
    }
}

#[derive(clap::Args)]
pub struct PlotFlag {
    /// Draw the result
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path)]
    pub plot: Option<PathBuf>,
}

impl PlotFlag {
    pub fn files(&self) -> Files {
        Files::default().writing("--plot", &self.plot)
    }

    /// Draws the chart, if one was asked for.
    pub fn draw(&self, chart: impl FnOnce() -> Result<Chart, Failure>) -> Result<(), Failure> {
        self.draw_all(|| Ok(vec![chart()?]))
    }

    /// The same for several charts, side by side.
    pub fn draw_all(
        &self,
        charts: impl FnOnce() -> Result<Vec<Chart>, Failure>,
    ) -> Result<(), Failure> {
        let Some(path) = &self.plot else { return Ok(()) };
        let svg = side_by_side(&charts()?)?;
        write_file(path, || Ok(svg.into_bytes()))
    }
}

/// Values as points of a chart, against their place counting from 1.
pub fn by_iteration(errors: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    (1..).map(f64::from).zip(errors.iter().copied())
}
