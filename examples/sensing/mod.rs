//! The experiments on noiseless compressed sensing, which chapter 2 of the thesis runs twice: with
//! the true prior, and with basis pursuit.

use onsager::channel::Gaussian;
use onsager::ensemble::{Ensemble, Iid, RandomFeatures, Subsampled, Toeplitz};
use onsager::experiment::{Experiment, Minimiser};
use onsager::plot::Chart;
use onsager::prior::GaussBernoulli;
use onsager::solver::Solver;
use onsager::theory::{Bayes, Thresholds};
use onsager::{Model, Result};

use crate::figures::{Quantity, grid, measured, predicted};

/// An error below this counts as exact recovery.
pub const EXACT: f64 = 1e-8;

/// The ensembles that behave like independent entries.
pub const UNIVERSAL: [(&str, &dyn Ensemble); 6] = [
    ("Gaussian", &Iid::Gaussian),
    ("DCT", &Subsampled::Dct),
    ("Hadamard", &Subsampled::Hadamard),
    ("ReLU features", &RandomFeatures::Relu),
    ("sign features", &RandomFeatures::Sign),
    ("tanh features", &RandomFeatures::Tanh),
];

/// One of the Bayesian thresholds, against `rho`.
pub fn bayesian_line(threshold: impl Fn(Thresholds) -> Option<f64>) -> Result<Vec<(f64, f64)>> {
    let at = |rho| {
        let prior = GaussBernoulli::new(rho)?;
        let thresholds = Bayes::new(Model::new(&prior, &Gaussian::NOISELESS))?.thresholds()?;
        Ok((rho, threshold(thresholds).unwrap_or(f64::NAN)))
    };
    grid(0.005, 0.995, 100).into_iter().map(at).collect()
}

/// How the signal is recovered.
pub struct Recovery<'a> {
    pub unknowns: usize,
    pub solver: Solver,
    /// With none, the student knows the prior.
    pub minimiser: Option<Minimiser<'a>>,
}

impl Recovery<'_> {
    pub fn experiment<'a>(
        &'a self,
        prior: &'a GaussBernoulli,
        alpha: f64,
    ) -> Result<Experiment<'a>> {
        let teacher = Model::new(prior, &Gaussian::NOISELESS);
        let experiment =
            Experiment::new(teacher, self.unknowns, alpha)?.with_solver(self.solver.clone());
        Ok(match &self.minimiser {
            Some(minimiser) => experiment.with_minimiser(minimiser.clone()),
            None => experiment,
        })
    }

    /// Six ensembles against the theory of independent entries.
    pub fn universality(&self, rho: f64) -> Result<Chart> {
        let prior = GaussBernoulli::new(rho)?;
        let title = format!("rho = {rho}, N = {}", self.unknowns);
        // Each of these gives a whole number of rows.
        let ratios = (1..self.unknowns).map(|rows| rows as f64 / self.unknowns as f64).collect();
        let theory = predicted(Quantity::Mse, ratios, |alpha| self.experiment(&prior, alpha))?;
        let mut chart = Chart::new(title, "alpha", Quantity::Mse.label()).line("theory", theory);
        for (index, (name, ensemble)) in (0..).zip(UNIVERSAL) {
            // Each ensemble has its own values of alpha, so that its points hide no others.
            let first = 0.04 + 0.027 * f64::from(index);
            let points = measured(Quantity::Mse, grid(first, first + 0.81, 6), |alpha| {
                Ok(self.experiment(&prior, alpha)?.with_ensemble(ensemble).with_trials(12))
            })?;
            chart = chart.points_with_errors(name, points);
        }
        Ok(chart)
    }

    /// The error after each iteration, at an `alpha` that is easy for independent entries, on fast
    /// transforms and on the thesis's correlated matrices with these values of its `c`.
    pub fn convergence(&self, alpha: f64, correlations: [f64; 2]) -> Result<[Chart; 2]> {
        let prior = GaussBernoulli::new(0.3)?;
        let chart = |title: &str, ensembles: [(&str, &dyn Ensemble); 3]| {
            let title = format!("{title}, rho = 0.3, alpha = {alpha}");
            let mut chart = Chart::new(title, "iteration", Quantity::Mse.label()).with_log_y();
            for (name, ensemble) in ensembles {
                let outcome =
                    self.experiment(&prior, alpha)?.with_ensemble(ensemble).with_trace().run()?;
                let trace = outcome.typical_trace();
                println!("{name}: mse {:.1e} at iteration {}", trace[trace.len() - 1], trace.len());
                chart = chart.points(name, (1..).map(f64::from).zip(trace));
            }
            Result::Ok(chart)
        };
        // The thesis builds its matrices another way, which gives neighbouring columns these
        // correlations.
        let [weak, strong] = correlations.map(|c| 2.0 * c.sqrt() / (1.0 + c));
        let name = |correlation: f64| format!("Toeplitz, c = {correlation:.3}");
        Ok([
            chart(
                "Fast transforms",
                [UNIVERSAL[1], UNIVERSAL[2], ("Haar wavelets", &Subsampled::HaarWavelet)],
            )?,
            chart(
                "Gaussian matrices",
                [
                    ("independent", &Iid::Gaussian),
                    (&name(weak), &Toeplitz::new(weak)?),
                    (&name(strong), &Toeplitz::new(strong)?),
                ],
            )?,
        ])
    }
}
