//! The likelihood ratio of a strong coupling.
//!
//! A spin that all but follows its neighbours has almost no curvature left at the fit, however far
//! the couplings are from zero. So the fit is made again without the coupling.

use super::descent::Descent;
use super::hessian::eliminate;
use super::{Fit, WIDEST_VARIANCE};
use crate::Batch;
use crate::ising::PseudoLikelihood;
use crate::ising::series::Series;
use crate::loss::Loss;
use crate::numeric::vector::{add_scaled, dot, pick, product, sum_over};

/// So many of a spin's strongest couplings are refitted.
const REFITTED: usize = 6;

/// Over a smaller coupling, the cost is near enough to its quadratic model.
const NONLINEAR: f64 = 0.3;

/// A greater score needs no second opinion.
const CONCLUSIVE: f64 = 8.0;

/// A refit stops at steps of this many standard errors.
const LAST_STEP: f64 = 0.02;
const ITERATIONS: usize = 100;

/// What the refit without one coupling showed.
pub(super) struct Deviance {
    pub other: usize,
    /// The signed root of the deviance.
    pub score: f64,
    /// The precision of the coupling, when only the refitted ones are free.
    pub information: f64,
}

/// A spin's regression on a few others, with the rest of its field held.
struct Refit<'a> {
    series: &'a Series<'a>,
    /// The others about their centres, and ones for its field, if it has one.
    columns: Vec<Vec<f64>>,
    values: Vec<f64>,
    fields: &'a [f64],
    fitted: Vec<f64>,
}

/// The deviances of those of a spin's `strongest` couplings that need them.
pub(super) fn measure(
    fit: &Fit<'_>,
    spin: usize,
    fields: &[f64],
    strongest: &[usize],
) -> Vec<Deviance> {
    let (size, others) = (fit.series.size, &strongest[..REFITTED.min(strongest.len())]);
    let free: Vec<usize> = others.iter().copied().chain(fit.has_fields.then_some(spin)).collect();
    let [fitted, priors] =
        [&fit.weights, &fit.precisions].map(|all| pick(&all[spin * size..], &free));
    let mut doubtful: Vec<usize> =
        (0..others.len()).filter(|&place| fitted[place].abs() > NONLINEAR).collect();
    if doubtful.is_empty() {
        return Vec::new();
    }
    let series = fit.series;
    let column = |&other: &usize| {
        let centred =
            series.line(other).iter().map(|&value| f64::from(value) - series.centres[other]);
        if other == spin { vec![1.0; series.rows] } else { centred.collect() }
    };
    let columns = free.iter().map(column).collect();
    let refit = Refit { series, columns, values: series.values(spin), fields, fitted };
    let (_, information) = refit.curvature(&refit.fitted, &priors);
    doubtful.retain(|&place| {
        refit.fitted[place].powi(2) * information[place] < CONCLUSIVE * CONCLUSIVE
    });
    if doubtful.is_empty() {
        return Vec::new();
    }
    let (best, least) = refit.minimise(refit.fitted.clone(), &priors);
    let without = |place: usize| {
        let (mut start, mut held) = (best.clone(), priors.clone());
        (start[place], held[place]) = (0.0, 1e30);
        // The coupling's own prior is taken out, with what it kept the fit from gaining.
        let (weight, force) = (best[place], priors[place] * best[place]);
        let own = force * weight
            + force * force / (information[place].max(0.0) + WIDEST_VARIANCE.recip());
        let deviance = 2.0 * (refit.minimise(start, &held).1 - least) + own;
        let score = deviance.max(0.0).sqrt().copysign(weight);
        Deviance { other: others[place], score, information: information[place] }
    };
    doubtful.into_iter().map(without).collect()
}

impl Refit<'_> {
    fn fields_at(&self, weights: &[f64]) -> Vec<f64> {
        let mut fields = self.fields.to_vec();
        for ((weight, fitted), column) in weights.iter().zip(&self.fitted).zip(&self.columns) {
            add_scaled(&mut fields, weight - fitted, column);
        }
        fields
    }

    /// The product of a line with each column.
    fn overlaps(&self, line: &[f64]) -> Vec<f64> {
        self.columns.iter().map(|column| dot(line, column)).collect()
    }

    /// The slope and the curvature of each row's cost, times its count.
    fn derivatives(&self, weights: &[f64]) -> [Vec<f64>; 2] {
        let [mut slopes, mut curvatures] = [(); 2].map(|()| vec![0.0; self.values.len()]);
        let out = Batch::new(&mut slopes, &mut curvatures);
        PseudoLikelihood.derivatives_of_each(&self.values, &self.fields_at(weights), out);
        let counts = self.series.counts;
        [slopes, curvatures].map(|line| counts.map(|counts| product(&line, counts)).unwrap_or(line))
    }

    /// The inverse of the Hessian under these `priors`, and the information on each weight.
    fn curvature(&self, weights: &[f64], priors: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let ([_, curvatures], places) =
            (self.derivatives(weights), Vec::from_iter(0..weights.len()));
        let row = |&place: &usize| self.overlaps(&product(&curvatures, &self.columns[place]));
        eliminate(
            &places,
            places.iter().flat_map(row).collect(),
            vec![0.0; places.len()],
            |place| priors[place],
        )
    }

    /// The weights of least cost under these `priors`, and that cost with theirs.
    fn minimise(&self, point: Vec<f64>, priors: &[f64]) -> (Vec<f64>, f64) {
        let gradient_at = |weights: &[f64]| {
            let mut gradient = self.overlaps(&self.derivatives(weights)[0]);
            add_scaled(&mut gradient, 1.0, &product(priors, weights));
            gradient
        };
        let (inverse, count) = (self.curvature(&point, priors).0, point.len());
        let is_near = |step: &[f64]| {
            (0..count)
                .all(|at| step[at].powi(2) <= LAST_STEP * LAST_STEP * inverse[at * (count + 1)])
        };
        let mut descent = Descent { gradient: gradient_at(&point), point };
        let solve =
            |gradient: &[f64]| inverse.chunks(count).map(|row| dot(row, gradient)).collect();
        descent.run(gradient_at, solve, is_near, ITERATIONS);

        let (weights, series) = (descent.point, self.series);
        let fields = self.fields_at(&weights);
        let cost = sum_over(fields.len(), |row| {
            series.count(row) * PseudoLikelihood.value(self.values[row], fields[row])
        });
        let of_priors = 0.5 * dot(&product(priors, &weights), &weights);
        (weights, cost + of_priors)
    }
}
