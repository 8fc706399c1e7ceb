//! `onsager ising simulate`.

use onsager::Error;
use onsager::experiment::Average;
use onsager::ising::theory::{Learning, Prediction};
use onsager::ising::{Approach, Learner, Sampler, Trial};
use onsager::plot::Chart;
use onsager::random::derive_seed;

use super::flags::{TeacherFlags, sample_count};
use super::learner::LearnerFlags;
use crate::commands::flags::{PlotFlag, by_iteration};
use crate::failure::Failure;
use crate::progress::Progress;
use crate::report::Report;

#[derive(clap::Args)]
pub struct Simulate {
    #[command(flatten)]
    teacher: TeacherFlags,

    /// Samples for each spin
    #[arg(long, default_value_t = 10.0, allow_negative_numbers = true)]
    alpha: f64,

    /// Independent networks to average over
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    trials: u32,

    #[command(flatten)]
    learner: LearnerFlags,
    #[command(flatten)]
    pub plot: PlotFlag,
}

impl Simulate {
    pub fn run(&self, seed: u64) -> Result<Report, Failure> {
        let count = sample_count(self.alpha, self.teacher.n)?;
        let (control, rate) = self.learner.control()?;
        Learner::check_room(self.teacher.n, count)?;
        let learner = self.build_learner();
        let progress = Progress::new("trials", Some(self.trials as usize));
        let trial = |index| -> Result<Trial, Failure> {
            let seed = derive_seed(seed, u64::from(index));
            let truth = self.teacher.draw(derive_seed(seed, 0))?;
            let trial = Trial::run(&truth, count, &learner, control, derive_seed(seed, 1))?;
            progress.advance(1);
            Ok(trial)
        };
        let trials: Vec<Trial> = (0..self.trials).map(trial).collect::<Result<_, _>>()?;
        drop(progress);

        let description = self.teacher.description();
        let mut report = Report::new(format!(
            "Learning {} spins from {count} samples by {}: {description}",
            self.teacher.n, self.learner.cost
        ));
        let predicted = self.predict(count, trials[0].approach == Approach::Penalised)?;
        let theory = predicted.as_ref().ok();
        let rss: Vec<f64> = trials.iter().filter_map(|trial| trial.rss).collect();
        let biases: Vec<f64> = trials.iter().filter_map(|trial| trial.bias).collect();
        let average = |values: &[f64]| (!values.is_empty()).then(|| Average::of(values));
        let predicted_rss = theory.map(|theory| theory.rss);
        let predicted_bias = theory.and_then(|theory| theory.bias);
        report
            .beside_theory("rss", "squared error for each spin", average(&rss), predicted_rss)
            .beside_theory(
                "bias",
                "factor on the true couplings",
                average(&biases),
                predicted_bias,
            );
        if let Err(reason) = &predicted {
            report.no_prediction(reason);
        }
        describe_trials(&mut report, &trials, &rate);
        self.plot.draw(|| {
            let level = theory
                .into_iter()
                .flat_map(|theory| [(0.5, theory.rss), (rss.len() as f64 + 0.5, theory.rss)]);
            Ok(Chart::new(description, "trial", "squared error for each spin")
                .line("theory", level)
                .points("simulation", by_iteration(&rss)))
        })?;
        Ok(report)
    }

    /// The theory is of the unpenalised estimate with no fields, so that is the default.
    fn build_learner(&self) -> Learner<'static> {
        let mut learner = self.learner.build();
        if !self.learner.has_penalty() {
            learner = learner.with_penalty(0.0, 0.0);
        }
        if self.teacher.field == 0.0 { learner.without_fields() } else { learner }
    }

    /// The memory for the samples of one trial, and for learning from them.
    pub fn bytes(&self) -> f64 {
        let size = self.teacher.n;
        let count = sample_count(self.alpha, size).unwrap_or(0);
        Sampler::bytes(size, count) + Learner::bytes(size, count)
    }

    fn predict(
        &self,
        count: usize,
        is_penalised: bool,
    ) -> Result<onsager::Result<Prediction>, Failure> {
        if is_penalised || self.teacher.field != 0.0 {
            return Ok(Err(Error::NoTheory {
                reason: "it is of learning with no penalty and no fields",
            }));
        }
        let law = &self.teacher.law;
        let theory =
            Learning::new(law.graph.build()?, law.coupling, law.signs(), self.learner.cost.loss());
        Ok(theory.and_then(|theory| theory.at(count as f64 / self.teacher.n as f64)))
    }
}

/// How well the graph was recovered at this `rate` of errors, and how the solver fared.
fn describe_trials(report: &mut Report, trials: &[Trial], rate: &str) {
    let mean = |quantity: fn(&Trial) -> f64| {
        Average::of(&trials.iter().map(quantity).collect::<Vec<_>>()).mean
    };
    let separable = mean(|trial| trial.separable_spins as f64);
    let exact = mean(|trial| f64::from(trial.recovery.is_exact()));
    let false_share = mean(|trial| trial.recovery.false_share());
    let missed = mean(|trial| trial.recovery.missed as f64);
    report
        .number("separable_spins", "spins with no estimate", separable)
        .line("")
        .line(format!("The graph, {rate}"))
        .number("exact_recovery", "share of trials exactly right", exact)
        .number("false_share", "share of edges that are false", false_share)
        .number("missed_edges", "true edges missed", missed)
        .converged(trials.iter().all(|trial| trial.is_finished && trial.rss.is_some()))
        .field("trials", trials.len())
        .solve_seconds(trials.iter().map(|trial| trial.seconds).sum());
}
