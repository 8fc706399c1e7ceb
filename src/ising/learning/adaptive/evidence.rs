//! What the samples say of each coupling once its own prior is taken out: its cavity.

use rayon::prelude::*;

use super::deviance::{self, Deviance};
use super::hessian::Hessians;
use super::{Fit, WIDEST_VARIANCE, passes};
use crate::ising::autocorrelation::Inflations;
use crate::ising::exact_test::cap_scores;
use crate::ising::series::{RARE_MEAN, Series};
use crate::ising::{PseudoLikelihood, RowOrder, pairs};

/// A coupling with this score is clear, and one with a score less by 1 is partly so.
const CLEAR_SCORE: f64 = 3.0;

/// The evidence on one pair.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::ising) struct Pair {
    /// An estimate that no prior has shrunk, and its variance by the curvature.
    pub coupling: f64,
    pub variance: f64,
    /// It is standard Gaussian if there is no coupling, or a little narrower.
    pub score: f64,
    /// The factor by which correlation in time has raised that variance.
    pub inflation: f64,
}

/// The evidence on every pair, in order.
#[derive(Clone, Debug, Default)]
pub(in crate::ising) struct Evidence(pub Vec<Pair>);

/// What one spin's regression says of each of its couplings.
struct Side {
    weights: Vec<f64>,
    information: Vec<f64>,
    /// The information times the estimate.
    forces: Vec<f64>,
    scores: Vec<f64>,
}

/// The regressions of one round.
pub(super) struct Sides {
    each: Vec<Side>,
    inflations: Inflations,
}

impl Sides {
    /// Takes the `last` round's evidence too, which is empty at first.
    pub fn measure(fit: &Fit<'_>, last: &Evidence) -> (Hessians, Self) {
        let (series, size) = (fit.series, fit.series.size);
        let (hessians, deviances) =
            Hessians::measure(fit, &PseudoLikelihood, |spin, fields, strongest| {
                deviance::measure(fit, spin, fields, strongest)
            });
        let steps = hessians.solve(fit, &fit.with_priors(fit.gradient.clone(), &fit.weights));
        let side = |spin: usize| {
            let own = spin * size..(spin + 1) * size;
            let weights = own.clone().map(|at| fit.weights[at] - steps[at]).collect();
            let mut side = Side::new(
                weights,
                &hessians.0[spin].information,
                &fit.precisions[own],
                &deviances[spin],
            );
            side.cap(series, spin, |other| is_rare(series, [spin, other]));
            side
        };
        let each = (0..size).into_par_iter().with_min_len(8).map(side).collect();
        (hessians, Self { each, inflations: Inflations::new(&last.residuals(fit)) })
    }

    /// With the exact test's caution on the pairs that are not rare too. Their priors do without it,
    /// since its whole counts would make strong couplings open and close in turn.
    pub fn capped(mut self, series: &Series<'_>) -> Self {
        self.each.par_iter_mut().enumerate().for_each(|(spin, side)| {
            side.cap(series, spin, |other| !is_rare(series, [spin, other]))
        });
        self
    }

    /// Joins each pair's two regressions. They see nearly the same noise, so their errors add up in full.
    pub fn evidence(&self, series: &Series<'_>) -> Evidence {
        let bounds: Vec<f64> = (0..series.size).map(|spin| greatest_score(series, spin)).collect();
        let pair = |first: usize, second: usize| {
            let ends = [(&self.each[first], second), (&self.each[second], first)];
            let [information, force, noise, score] =
                ends.into_iter().fold([0.0; 4], |sums, (side, at)| {
                    let root = side.information[at].sqrt();
                    [
                        sums[0] + side.information[at],
                        sums[1] + side.forces[at],
                        sums[2] + root,
                        sums[3] + root * side.scores[at],
                    ]
                });
            let inflation = self.inflations.at(first, second);
            let fitted = 0.5 * (ends[0].0.weights[second] + ends[1].0.weights[first]);
            let skewness = series.centres[first] * series.centres[second];
            let bound = bounds[first].min(bounds[second]);
            Pair {
                coupling: fitted + bent(force / information - fitted, skewness),
                variance: inflation * (noise / information).powi(2),
                score: self
                    .inflations
                    .discount(score / noise, [first, second], series.total)
                    .clamp(-bound, bound),
                inflation,
            }
        };
        let later = |first: usize| (first + 1..series.size).map(move |second| pair(first, second));
        Evidence((0..series.size).into_par_iter().with_min_len(8).flat_map_iter(later).collect())
    }
}

/// A series shows what a spin depends on only when it changes, and each change is worth at most a
/// score of 2. Two spins that change once, and at nearly one time, leave no slow residual to tell that.
fn greatest_score(series: &Series<'_>, spin: usize) -> f64 {
    let changes = || series.line(spin).windows(2).filter(|pair| pair[0] != pair[1]).count();
    if series.order == RowOrder::Series { 2.0 * (changes() as f64).sqrt() } else { f64::INFINITY }
}

/// Where Newton's `step` in a coupling really leads, if the spins' means have this product. The
/// coincidences of two rare states grow as `exp(4 J)`, and the curvature grows with them.
fn bent(step: f64, skewness: f64) -> f64 {
    let growth = 4.0 * skewness * step;
    if growth > 0.0 { step * growth.ln_1p() / growth } else { step }
}

fn is_rare(series: &Series<'_>, pair: [usize; 2]) -> bool {
    pair.iter().any(|&spin| series.centres[spin].abs() > RARE_MEAN)
}

impl Evidence {
    /// What the clear couplings leave of each spin of a series. The rest would fit its slow noise,
    /// and so hide how slow that is.
    fn residuals(&self, fit: &Fit<'_>) -> Vec<Vec<f32>> {
        let (series, size) = (fit.series, fit.series.size);
        if series.order != RowOrder::Series {
            return Vec::new();
        }
        let mut weights = fit.weights.clone();
        for ([first, second], own) in pairs(size).zip(&self.0) {
            let share = (own.score.abs() + 1.0 - CLEAR_SCORE).clamp(0.0, 1.0);
            for at in [first * size + second, second * size + first] {
                weights[at] *= share;
            }
        }
        series.in_blocks(|block| {
            let (lines, _) = passes::slopes(series, &PseudoLikelihood, block, &weights);
            lines.chunks(series.rows).map(Vec::from).collect()
        })
    }
}

impl Side {
    fn new(weights: Vec<f64>, information: &[f64], priors: &[f64], deviances: &[Deviance]) -> Self {
        let forces: Vec<f64> =
            (0..weights.len()).map(|at| weights[at] * (information[at] + priors[at])).collect();
        // The widest prior stays, or a coupling that the samples leave free would have no estimate.
        let information: Vec<f64> =
            information.iter().map(|own| own + WIDEST_VARIANCE.recip()).collect();
        let mut scores: Vec<f64> =
            forces.iter().zip(&information).map(|(force, own)| force / own.sqrt()).collect();
        for found in deviances {
            let left =
                information[found.other] / (found.information.max(0.0) + WIDEST_VARIANCE.recip());
            scores[found.other] = found.score * left.min(1.0).sqrt();
        }
        Self { weights, information, forces, scores }
    }

    /// Holds the scores for the chosen spins to the exact test, where coincidences are few.
    fn cap(&mut self, series: &Series<'_>, spin: usize, is_chosen: impl Fn(usize) -> bool) {
        cap_scores(series, spin, &self.weights, &self.information, &mut self.scores, is_chosen);
    }
}
