//! The replica theory of a perceptron, beside the bounds and the teacher-student error.

use onsager::complexity::{Equilibrium, Perceptron, Shortfall, Weights, bounds};
use onsager::ensemble::Ensemble;
use onsager::plot::Chart;
use onsager::theory::Bayes;
use onsager::{Model, channel, prior};
use rayon::prelude::*;

use super::Rademacher;
use crate::failure::Failure;
use crate::report::{Report, digits};

const PLOTTED_RATIOS: u32 = 48;

/// These exist only for a count of errors, with no margin.
const CLASSICAL_KEYS: [&str; 5] =
    ["hebb_bound", "massart_bound", "vc_bound", "generalisation_bound", "teacher_student_error"];

impl Rademacher {
    pub(super) fn of_perceptron(&self, alpha: f64) -> Result<Report, Failure> {
        let ((weights, name), ensemble) = (self.weights(), self.ensemble.ensemble.build()?);
        let (margin, temperature) = (self.margin.unwrap_or(0.0), self.temperature.unwrap_or(0.0));
        let loss = self.loss.as_ref().map(|loss| loss.build()).transpose()?;
        let cost = loss.as_deref().map(Shortfall);
        let mut perceptron =
            Perceptron::new(weights).with_margin(margin)?.with_ensemble(&*ensemble);
        if let Some(cost) = &cost {
            perceptron = perceptron.with_cost(cost);
        }
        let is_count = loss.is_none() && temperature == 0.0;
        let is_classical = is_count && margin == 0.0;
        if self.samples.is_some() && !is_classical {
            let reason = "--samples does not apply with a --margin, a --loss or a --temperature";
            return Err(Failure::Usage(reason.into()));
        }
        let solve = |alpha, steps| perceptron.at_temperature(alpha, temperature, steps);
        let best = || self.most_steps(&*ensemble, |steps| solve(alpha, steps));
        let (best, capacity) = rayon::join(best, || perceptron.capacity());
        let (state, obstacle) = best?;

        let cost_name = self.loss.as_ref().map_or("step".into(), ToString::to_string);
        let title = format!("Perceptron with {name} weights, {cost_name} cost, margin {margin}");
        let mut report = Report::new(format!(
            "{title}, matrix {}, at alpha = {}",
            self.ensemble.ensemble,
            digits(alpha)
        ));
        let complexity = is_count.then(|| state.complexity());
        describe_state(&mut report, &state, temperature, complexity);
        if let Some(reason) = obstacle {
            report.reason("no_further_step", "no further step, because", reason);
        }
        report.number("capacity", "capacity", capacity.clone().ok());
        if let Err(reason) = &capacity {
            report.reason("no_capacity", "because", reason);
        }
        describe_order(&mut report, &state);

        let bayes = teacher_student(weights, &*ensemble)?;
        report.nulls(&CLASSICAL_KEYS);
        if is_classical {
            self.describe_bounds(&mut report, &*ensemble, &state)?;
            let error = bayes.at(alpha)?.optimum.classification_error;
            report.number("teacher_student_error", "least error with a teacher", error);
        }

        self.plot.draw(|| {
            let ratios = plotted_ratios(alpha, capacity.ok());
            let height = |state: &Equilibrium| {
                if is_count { state.complexity() } else { state.energy / state.alpha }
            };
            let label = if is_count { "Rademacher complexity" } else { "mean cost of a pattern" };
            let mut chart = Chart::new(&title, "alpha", label).with_log_x();
            chart = chart
                .dashed("replica-symmetric", curve(&ratios, |alpha| Ok(height(&solve(alpha, 0)?))));
            if self.rsb != Some(0) {
                chart =
                    chart.line("one step", curve(&ratios, |alpha| Ok(height(&solve(alpha, 1)?))));
            }
            if is_classical {
                let error =
                    |alpha| Ok(bayes.at(alpha)?.optimum.classification_error.unwrap_or(0.0));
                chart = chart.dashed("error with a teacher", curve(&ratios, error));
            }
            Ok(chart.points(solution_name(&state), [(alpha, height(&state))]))
        })?;
        Ok(report)
    }

    /// The bounds on the complexity, and the one that it gives on the generalisation gap.
    fn describe_bounds(
        &self,
        report: &mut Report,
        ensemble: &dyn Ensemble,
        state: &Equilibrium,
    ) -> onsager::Result<()> {
        let (weights, alpha) = (self.weights().0, state.alpha);
        let hebb = ensemble.has_independent_entries().then(|| bounds::hebb(weights, alpha));
        let gap = match self.samples {
            Some(samples) => {
                bounds::generalisation_gap(state.complexity(), samples, self.risk.unwrap_or(0.05))?
            }
            None => state.complexity(),
        };
        report
            .line("")
            .number("hebb_bound", "lower bound (Hebb)", hebb.transpose()?)
            .number("massart_bound", "upper bound (Massart)", bounds::massart(weights, alpha)?)
            .number("vc_bound", "upper bound (VC)", bounds::vapnik_chervonenkis(alpha)?)
            .number("generalisation_bound", "bound on the generalisation gap", gap);
        Ok(())
    }

    /// The solution with the steps of `--rsb`. By default it has as many as can be found quickly,
    /// and comes with any error that ruled out one more.
    fn most_steps(
        &self,
        ensemble: &dyn Ensemble,
        solve: impl Fn(usize) -> onsager::Result<Equilibrium>,
    ) -> onsager::Result<(Equilibrium, Option<onsager::Error>)> {
        let mut steps = self.rsb.unwrap_or(match self.weights().0 {
            Weights::Binary => 1,
            Weights::Spherical if ensemble.has_independent_entries() => 5,
            Weights::Spherical => 3,
        });
        let mut obstacle = None;
        loop {
            match solve(steps) {
                Err(error) if self.rsb.is_none() && steps > 1 => obstacle = Some(error),
                state => return Ok((state?, obstacle)),
            }
            steps -= 1;
        }
    }
}

/// From below the capacity to far above it, with `alpha` between.
fn plotted_ratios(alpha: f64, capacity: Option<f64>) -> Vec<f64> {
    let capacity = capacity.filter(|capacity| capacity.is_finite()).unwrap_or(alpha);
    let first = 0.5 * capacity.max(0.01).min(alpha);
    let last = (10.0 * capacity).max(2.0 * alpha);
    let ratio = |at: u32| first * (last / first).powf(f64::from(at) / f64::from(PLOTTED_RATIOS));
    (0..=PLOTTED_RATIOS).map(|at| ratio(at).clamp(1e-4, 1e6)).collect()
}

/// A ratio with no solution leaves a gap.
fn curve(ratios: &[f64], value: impl Fn(f64) -> onsager::Result<f64> + Sync) -> Vec<(f64, f64)> {
    ratios.par_iter().map(|&alpha| (alpha, value(alpha).unwrap_or(f64::NAN))).collect()
}

fn teacher_student(weights: Weights, ensemble: &dyn Ensemble) -> onsager::Result<Bayes<'_>> {
    let prior: &dyn prior::Prior = match weights {
        Weights::Spherical => &prior::Gaussian::STANDARD,
        Weights::Binary => &prior::Rademacher::FAIR,
    };
    Bayes::for_ensemble(Model::new(prior, &channel::Probit::SIGN), ensemble)
}

fn solution_name(state: &Equilibrium) -> String {
    match state.steps() {
        0 => "replica-symmetric".into(),
        _ if state.freezing_temperature.is_some() => "frozen 1RSB".into(),
        steps => format!("{steps}RSB"),
    }
}

fn describe_state(
    report: &mut Report,
    state: &Equilibrium,
    temperature: f64,
    complexity: Option<f64>,
) {
    let name = solution_name(state);
    report.field("solution", &*name).row("solution", name).field("steps", state.steps());
    report.nulls(&["ground_state_energy", "complexity"]).field("energy", state.energy);
    report.field("free_energy", state.free_energy).field("entropy", state.entropy);
    if temperature > 0.0 {
        report
            .row("temperature", digits(temperature))
            .row("free energy", digits(state.free_energy));
        report.row("energy", digits(state.energy));
    } else {
        report.number("ground_state_energy", "ground-state energy", state.energy);
    }
    if state.entropy.is_finite() {
        report.row("entropy", digits(state.entropy));
    }
    if complexity.is_some() {
        report.number("complexity", "Rademacher complexity", complexity);
    }
}

fn describe_order(report: &mut Report, state: &Equilibrium) {
    let is_stable = state.is_symmetric_stable();
    report.field("replicon", state.replicon).field("symmetric_is_stable", is_stable);
    let verdict = if is_stable { "stable" } else { "unstable" };
    report.field("freezing_temperature", state.freezing_temperature);
    match state.freezing_temperature {
        Some(at) => {
            report.row("freezing temperature", digits(at)).row("symmetric solution there", verdict)
        }
        None => report.row("symmetric solution", verdict),
    };
    report.field("susceptibility", state.susceptibility).field("exponents", &*state.exponents);
    report
        .field("overlaps", &*state.overlaps)
        .cells("overlaps", state.overlaps.iter().copied().map(digits));
}
