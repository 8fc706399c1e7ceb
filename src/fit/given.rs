//! A prior of the user's: the posterior of a small system, and the error bars of message passing.

use super::job::{ChannelPart, Job};
use super::posterior::{Errors, Posterior};
use super::scaled::predicted_mse;
use super::sites::Sites;
use super::{Covariance, Withheld, checks};
use crate::denoiser::{ChannelDenoiser, PriorDenoiser};
use crate::linear;
use crate::numeric::normal;
use crate::numeric::vector::mean;
use crate::operator::{Operator, Side, products};
use crate::prior::Prior;
use crate::sampler::{SmallSystem, Visits};
use crate::solver::profile::Profile;
use crate::solver::propagation::linearise;
use crate::solver::{Beliefs, Method, Problem, Solution, Solver, Start, Stop, plan};
use crate::{DynModel, Error, Result};

/// Expectation propagation aims at the first residual, and is trusted within the second. In
/// standard errors, they are at most a hundred times these.
const AIM: f64 = 5e-4;
const TRUSTED: f64 = 1e-2;

impl Job<'_> {
    /// The posterior under a prior and a channel that are both given.
    pub fn given(&mut self, prior: &dyn Prior) -> Result<Posterior> {
        let ChannelPart::Given(channel) = self.channel else { unreachable!("the model is given") };
        let (matrix, y, model) =
            (self.matrix.raw(), self.observations, DynModel::new(prior, channel));
        let solver = &self.settings.solver;
        let method = plan::for_model(solver.method, matrix, y, model)?;
        if let Method::Enumeration | Method::Sampling = method {
            let system = SmallSystem::new(matrix, y, prior, channel);
            let (visits, stop, residual);
            (visits, stop, self.done, residual) = match method {
                Method::Enumeration => (system.enumerate(), Stop::Converged, 1, 0.0),
                _ => system.temper(self.budget(), self.observer),
            };
            return self.summarise_visits(visits, prior, (method, stop, residual));
        }
        let problem = Problem::bayesian(matrix, y, model)?;
        let solution =
            solver.clone().with_method(method).solve_observed(&problem, &mut *self.observer)?;
        self.done = solution.iterations;
        self.assess_given(&solution, prior)
    }

    pub fn assess_given(&self, solution: &Solution, prior: &dyn Prior) -> Result<Posterior> {
        let matrix = self.matrix.raw();
        if !solution.converged() || self.settings.omits_errors {
            return Ok(self.estimate_of(solution));
        }
        let (profile, model) = (Profile::of(matrix)?, DynModel::new(prior, self.channel.get()));
        let is_shared = checks::can_share_variances(solution, matrix, model, &profile);
        let predicted_mse = if is_shared {
            predicted_mse(model, matrix.shape(), &profile)
        } else {
            Err(Error::NoTheory {
                reason: "it needs independent entries, and many coefficients that matter",
            })
        };
        Ok(Posterior { predicted_mse, ..self.with_errors(solution, prior, is_shared)? })
    }

    /// The posterior that a `solution` on this `matrix` stands for.
    pub fn assess_solution(
        &self,
        solution: &Solution,
        matrix: &dyn Operator,
        profile: &Profile,
        prior: &dyn Prior,
    ) -> Result<Posterior> {
        if !solution.converged() || self.settings.omits_errors {
            return Ok(self.estimate_of(solution));
        }
        let model = DynModel::new(prior, self.channel.get());
        self.with_errors(
            solution,
            prior,
            checks::can_share_variances(solution, matrix, model, profile),
        )
    }

    /// The solver's variances serve if they can be shared and the matrix is large. Otherwise
    /// expectation propagation gives each coefficient and each row its own.
    fn with_errors(
        &self,
        solution: &Solution,
        prior: &dyn Prior,
        is_shared: bool,
    ) -> Result<Posterior> {
        let (units, channel, y) = (&self.matrix.units, self.channel.get(), self.observations);
        let mut posterior = self.estimate_of(solution);
        let errors = |found: &Solution| {
            let mut errors =
                Errors::of_solution(found, units, inclusions(&found.evidence, prior, units.free));
            let biases =
                found.estimate.iter().zip(&solution.estimate).map(|(own, given)| own - given);
            errors.squares.iter_mut().zip(biases).for_each(|(own, bias)| *own += bias * bias);
            errors
        };
        let (raw, is_refined) = (self.matrix.raw(), solution.method == Method::Propagation);
        posterior.left_out = is_shared.then(|| solution.projections.clone());
        posterior.errors = if is_shared
            && !is_refined
            && (!plan::can_propagate(raw) || checks::is_exact_recovery(solution))
        {
            Ok(errors(solution))
        } else if is_refined || plan::can_factorise(raw) {
            let (table, input) =
                (self.matrix.copy()?, self.with_fixed(Box::new(PriorDenoiser::new(prior))));
            let mut problem = Problem::unchecked(
                table.matrix(),
                input,
                Box::new(ChannelDenoiser::new(channel, y)?),
            );
            (problem.table, problem.has_intercept) = (Some(&table), units.has_intercept());
            let solver = Solver::new()
                .with_method(Method::Propagation)
                .with_tolerance(AIM)
                .with_start(Start::resuming(solution));
            let solver = solver.with_max_iterations(plan::refinements(raw.shape()));
            let refined = if is_refined { solution.clone() } else { solver.solve(&problem)? };
            if refined.residual <= TRUSTED {
                let regression = linearise(&problem, &table, &refined);
                let [rows, _] = regression.cavities(true);
                let spread = units.full_spread(table.matrix(), &regression);
                posterior.spread =
                    spread.unwrap_or_else(|| self.diagonal_spread(&refined.variances, Some(&rows)));
                posterior.left_out = Some(rows);
                Ok(Errors { at_origin: units.variance_at_origin(&regression), ..errors(&refined) })
            } else {
                Err(Withheld::Unsettled)
            }
        } else {
            Err(Withheld::TooLarge)
        };
        if let Some(reason) = Withheld::for_misfit(channel, y, &solution.projections) {
            posterior.errors = Err(reason);
        }
        Ok(posterior)
    }

    fn summarise_visits(
        &self,
        visits: Visits,
        prior: &dyn Prior,
        (method, stop, residual): (Method, Stop, f64),
    ) -> Result<Posterior> {
        let (matrix, channel, y) = (self.matrix.raw(), self.channel.get(), self.observations);
        let squares = visits.variances();
        let Visits { mean: unknowns, covariance, inclusions, mut left_out, .. } = visits;
        let spread = self.matrix.units.spread(Covariance::Full(covariance), 0.0);
        let mut posterior = Posterior::new(unknowns, method, stop, residual, spread);
        posterior.predicted_mse = Err(Error::NoTheory { reason: "it needs a large matrix" });
        if stop != Stop::Converged {
            return Ok(posterior);
        }
        // Without its own prior, a coefficient is estimated with the others as random effects.
        let (table, moments) = (self.matrix.copy()?, prior.moments());
        let doubt = 1e-12 * table.row_power * moments.power();
        left_out.variance.iter_mut().for_each(|own| *own += doubt);
        let Sites { targets, precisions } = Sites::new(channel, y, &left_out);
        let precisions = precisions.iter().map(|own| own.min(doubt.recip())).collect();
        let power = |(own, square): (&f64, &f64)| {
            ((own - moments.mean).powi(2) + square)
                .max(1e-6 * mean(&squares) + 1e-14 * moments.variance)
        };
        let powers = posterior.unknowns.iter().zip(&squares).map(power).collect();
        let sites = linear::Sites {
            means: [targets, vec![moments.mean; squares.len()]],
            weights: [precisions, powers],
        };
        let [_, evidence] = linear::Regression::new(&table, sites).cavities(false);

        let fitted = Beliefs {
            mean: products(matrix, Side::Rows, &posterior.unknowns),
            variance: vec![doubt; y.len()],
        };
        let errors = Errors {
            squares,
            at_origin: 0.0,
            inclusions,
            sets: Vec::new(),
            reaches: Vec::new(),
            evidence,
        };
        posterior.errors = Withheld::for_misfit(channel, y, &fitted).map_or(Ok(errors), Err);
        // A chain never visits the states that only one row rules out, and with few rows they matter.
        let is_reliable = method == Method::Enumeration || y.len() >= 2 * posterior.unknowns.len();
        Ok(Posterior { left_out: is_reliable.then_some(left_out), ..posterior })
    }
}

/// The chance that each of the first `count` unknowns is not zero.
fn inclusions(evidence: &Beliefs, prior: &dyn Prior, count: usize) -> Vec<f64> {
    let ln_mass = prior.support().mass_at_zero().ln();
    let included = |(&mean, &variance): (&f64, &f64)| {
        let ln_spike = ln_mass + normal::density(mean, variance).weight.ln();
        (ln_spike - prior.posterior(mean, variance).ln_evidence).min(0.0).exp_m1().abs()
    };
    evidence.mean.iter().zip(&evidence.variance).take(count).map(included).collect()
}
