//! The default estimator, whose prior on each coupling is learned from the samples.
//!
//! It goes in rounds. Each spin is regressed on the others under Gaussian priors. Taking a
//! coupling's own prior out again leaves the evidence on it, and that of all the pairs sets the next
//! priors. Once they settle, the evidence is what tests the edges, and one symmetric network is
//! fitted to all the spins' costs together.
//!
//! A square matrix here has a row for each spin: its couplings, with its field in its own place.
//! That is the field which it feels when the others are at their centres.

mod descent;
mod deviance;
mod evidence;
mod hessian;
mod passes;
mod prior;

use super::learned::symmetric;
use super::{Ending, Learner, Regression, alone};
use crate::Result;
use crate::ising::PseudoLikelihood;
use crate::ising::cost::has_corners;
use crate::ising::series::Series;
use crate::loss::Loss;
use crate::numeric::vector::{add_scaled, product};
use descent::Descent;
pub(in crate::ising) use evidence::Evidence;
use evidence::Sides;
use hessian::{Basis, Hessians};

/// The priors have settled when none changes the share of its evidence that it keeps by more than this.
const SETTLED: f64 = 0.05;
const MOST_ROUNDS: usize = 15;

/// So many rounds are always made, and are not damped.
const FREE_ROUNDS: usize = 2;

/// A round's regressions stop at steps of this many standard errors, or after so many.
const ROUND_STEP: f64 = 0.5;
const ROUND_ITERATIONS: usize = 5;

/// The last fit stops at steps of the tolerance, or of this many times that in standard errors.
const ERRORS_FOR_TOLERANCE: f64 = 100.0;
const LAST_ITERATIONS: usize = 2000;

/// Single precision resolves no finer tolerance.
const RESOLUTION: f64 = 1e-6;

/// No prior is wider than this, so the network is finite for any samples.
const WIDEST_VARIANCE: f64 = 4.0;

struct Fit<'a> {
    series: &'a Series<'a>,
    has_fields: bool,
    basis: Basis,
    weights: Vec<f64>,
    /// That of the summed costs, without the priors.
    gradient: Vec<f64>,
    /// Those of the priors. The fields have none.
    precisions: Vec<f64>,
}

/// The network, and the evidence on each pair. The `observer` is told of progress, as a number of spins.
pub(super) fn estimate(
    learner: &Learner<'_>,
    series: &Series<'_>,
    observer: &dyn Fn(usize),
) -> Result<(Vec<Regression>, Evidence)> {
    let mut fit = Fit::new(series, learner.has_fields);
    let mut untold = series.size;
    let evidence = fit.learn_priors(|| {
        observer(untold / 5);
        untold -= untold / 5;
    });

    let size = series.size;
    // No gradient finds a minimum that lies in a corner.
    let regressions = if has_corners(learner.cost) {
        let regress = |(spin, priors)| alone::under_priors(learner, series, spin, priors);
        fit.precisions.chunks(size).enumerate().map(regress).collect::<Result<_>>()?
    } else {
        fit.into_network(learner.cost, learner.tolerance.max(RESOLUTION))
    };
    observer(untold);
    Ok((regressions, evidence))
}

/// The evidence alone, which depends on no cost.
pub(in crate::ising) fn weigh(series: &Series<'_>, has_fields: bool) -> Evidence {
    if series.size == 0 {
        Evidence::default()
    } else {
        Fit::new(series, has_fields).learn_priors(|| ())
    }
}

fn tied(size: usize, matrix: &[f64]) -> Vec<f64> {
    symmetric(size, |spin, other| matrix[spin * size + other])
}

impl<'a> Fit<'a> {
    /// Starts from independent spins, and priors under which the others give a field of about 1.
    fn new(series: &'a Series<'a>, has_fields: bool) -> Self {
        let size = series.size;
        let (mut weights, mut precisions) =
            (vec![0.0; size * size], vec![size as f64; size * size]);
        for (spin, centre) in series.centres.iter().enumerate() {
            (weights[spin * (size + 1)], precisions[spin * (size + 1)]) = (centre.atanh(), 0.0);
        }
        let entry = |at: usize| {
            let (spin, other) = (at / size, at % size);
            if spin == other { 0.0 } else { -series.total * series.covariance.row(spin)[other] }
        };
        let gradient = (0..size * size).map(entry).collect();
        Self { series, has_fields, basis: Basis::of(series), weights, gradient, precisions }
    }

    fn learn_priors(&mut self, mut after_round: impl FnMut()) -> Evidence {
        let (mut hessians, mut evidence) =
            (Hessians::of_independent_spins(self), Evidence::default());
        let (series, mut rounds) = (self.series, 0);
        loop {
            let is_fitted = self.descend(
                &PseudoLikelihood,
                &hessians,
                false,
                [0.0, ROUND_STEP],
                ROUND_ITERATIONS,
            );
            drop(hessians);
            let sides;
            (hessians, sides) = Sides::measure(self, &evidence);
            evidence = sides.evidence(series);
            let change =
                prior::learn(&evidence, series.size, &mut self.precisions, rounds >= FREE_ROUNDS);
            rounds += 1;
            after_round();
            if is_fitted && change < SETTLED && rounds >= FREE_ROUNDS || rounds == MOST_ROUNDS {
                return sides.capped(series).evidence(series);
            }
            hessians.factorise(self);
        }
    }

    /// The symmetric network of least total cost under the priors.
    fn into_network(mut self, cost: &dyn Loss, tolerance: f64) -> Vec<Regression> {
        let (series, size) = (self.series, self.series.size);
        self.weights = tied(size, &self.weights);
        self.gradient = passes::gradient(&self, cost, &self.weights);
        let hessians = Hessians::measure(&self, cost, |_, _, _| ()).0;
        let goal = [tolerance, ERRORS_FOR_TOLERANCE * tolerance];
        let has_converged = self.descend(cost, &hessians, true, goal, LAST_ITERATIONS);
        let ending = if has_converged { Ending::Converged } else { Ending::Unfinished };
        let finish = |(spin, own): (usize, &[f64])| {
            let mut weights = own.to_vec();
            weights[spin] -= series.shift(spin, own, |at| series.centres[at]);
            Regression { weights, ending }
        };
        self.weights.chunks(size).enumerate().map(finish).collect()
    }

    /// The gradient of the costs and the priors together, given that of the costs.
    fn with_priors(&self, mut gradient: Vec<f64>, weights: &[f64]) -> Vec<f64> {
        add_scaled(&mut gradient, 1.0, &product(&self.precisions, weights));
        gradient
    }

    /// Minimises each spin's cost, or their sum over symmetric networks if it `is_tied`. Says whether the
    /// steps came within the `goal`: a length, or a number of standard errors.
    fn descend(
        &mut self,
        cost: &dyn Loss,
        hessians: &Hessians,
        is_tied: bool,
        goal: [f64; 2],
        iterations: usize,
    ) -> bool {
        let size = self.series.size;
        let tie = |matrix: Vec<f64>| if is_tied { tied(size, &matrix) } else { matrix };
        let (point, of_costs) =
            (std::mem::take(&mut self.weights), std::mem::take(&mut self.gradient));
        let mut descent = Descent { gradient: tie(self.with_priors(of_costs, &point)), point };
        let is_near = |step: &[f64]| {
            let precisions = hessians.posterior_precisions();
            step.iter()
                .zip(precisions)
                .all(|(step, own)| step.abs() <= goal[0] || step * step * own <= goal[1] * goal[1])
        };
        let has_converged = descent.run(
            |weights| tie(self.with_priors(passes::gradient(self, cost, weights), weights)),
            |gradient| tie(hessians.solve(self, gradient)),
            is_near,
            iterations,
        );
        add_scaled(&mut descent.gradient, -1.0, &product(&self.precisions, &descent.point));
        (self.weights, self.gradient) = (descent.point, descent.gradient);
        has_converged
    }
}
