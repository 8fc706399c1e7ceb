//! What the other rows say of each row's projection.
//!
//! Given which effects are large, the model is Gaussian, and a row is left out exactly. Weighting
//! each draw by one over that row's predictive density undoes its say in the choice.

use rayon::prelude::*;

use super::tally::Draw;
use super::{Noise, Regression, Target, exponentiate};
use crate::channel::{Channel, Logistic};
use crate::linalg::kernel::Lines;
use crate::linalg::product::multiply;
use crate::numeric::vector::{dot, product, scaled, squared_norm, sum_over};
use crate::solver::Beliefs;
use crate::{Batch, Message, Variance};

/// As many draws are used as so many multiplications allow, within these bounds.
const BUDGET: f64 = 5e8;
const DRAWS: [f64; 2] = [4.0, 256.0];

/// A leverage above this is 1, but for rounding.
pub(crate) const ALONE: f64 = 1.0 - 1e-9;

/// Rows that are multiplied together.
const BATCH: usize = 128;

/// The vectors whose products with a row leave it out of one draw: the targets' coordinates, the
/// weighted residual's, and then the directions in which the large effects fit.
fn vectors(target: &Target, draw: &Draw) -> Vec<f64> {
    let (regression, count) = (&target.regression, draw.active.len());
    let (rank, length) = (regression.rank(), regression.directions);
    let rotated = draw.latent.as_ref().map_or(&regression.rotated, |[_, rotated]| rotated);
    let mut vectors = [&rotated[..], &product(rotated, target.weights(draw.levels[0]))].concat();
    if count > 0 {
        let (mut white, factor) = target.factorise(&draw.active, draw.levels);
        factor.whiten(&mut white, rank);
        let lines = Lines { entries: &white, length: rank };
        lines.add_to(&scaled(&lines.times(rotated, count), -1.0), &mut vectors[length..]);
        for line in white.chunks(rank) {
            vectors.extend(line.iter().chain(std::iter::repeat_n(&0.0, length - rank)));
        }
    }
    vectors
}

/// The row-major matrix whose columns are these `lines`.
fn transposed(lines: &[f64], length: usize) -> Vec<f64> {
    (0..length).flat_map(|at| lines[at..].iter().step_by(length)).copied().collect()
}

pub(super) fn beliefs(target: &Target, draws: &[Draw], is_rough: bool) -> Beliefs {
    let regression @ Regression { targets, directions, .. } = &target.regression;
    let lines = draws.iter().map(|draw| draw.active.len() + 3).sum::<usize>() / draws.len();
    let cost = targets.len() as f64 * (lines * directions + 300) as f64;
    let budget = if is_rough { 0.25 * BUDGET } else { BUDGET };
    let wanted = ((budget / cost).clamp(DRAWS[0], DRAWS[1]) as usize).min(draws.len());
    let draws: Vec<&Draw> = (0..wanted).map(|at| &draws[at * draws.len() / wanted]).collect();
    let all: Vec<Vec<f64>> = draws.par_iter().map(|draw| vectors(target, draw)).collect();
    let vectors = transposed(&all.concat(), *directions);
    let weights = draws.iter().flat_map(|draw| target.weights(draw.levels[0]));
    let weights = transposed(&weights.copied().collect::<Vec<f64>>(), *directions);

    let (width, power) = (vectors.len() / directions, squared_norm(targets) / targets.len() as f64);
    let of_batch = |(batch, rows): (usize, &[f64])| {
        let (count, squares) = (rows.len() / directions, product(rows, rows));
        let (mut images, mut rests) = (vec![0.0; count * width], vec![0.0; count * wanted]);
        multiply(count, *directions, width, rows, &vectors, &mut images);
        multiply(count, *directions, wanted, &squares, &weights, &mut rests);
        let mut row = Row::new(wanted);
        let each = |at: usize| {
            let squares = &squares[at * directions..][..*directions];
            // Only this row knows of some covariate, so the others say nothing of it.
            if target.prior.fixed.is_infinite()
                && squares[regression.rank()..].iter().sum::<f64>() > ALONE
            {
                return ((0.0, power), 1.0);
            }
            let leverage = squares.iter().sum();
            let parts = (&images[at * width..], &rests[at * wanted..]);
            row.leave_out(regression, &draws, batch * BATCH + at, leverage, parts)
        };
        (0..count).map(each).collect::<Vec<_>>()
    };
    let batches = regression.rows().entries.par_chunks(BATCH * directions).enumerate();
    let ((mean, variance), chances): (_, Vec<f64>) = batches.flat_map_iter(of_batch).unzip();
    let beliefs = Beliefs { mean, variance };
    if regression.noise == Noise::Logistic { matched(beliefs, targets, &chances) } else { beliefs }
}

/// The log of the chance of each of the `labels`, under its own belief.
fn ln_chances(labels: &[f64], mean: &[f64], variance: &[f64]) -> Vec<f64> {
    let [mut ln_chances, mut first, mut second] = [(); 3].map(|()| vec![0.0; labels.len()]);
    let out = Batch { ln_evidence: Some(&mut ln_chances), ..Batch::new(&mut first, &mut second) };
    Logistic.scores(labels, Message { mean, variance: Variance::Each(variance) }, out);
    ln_chances
}

/// The Gaussians whose probabilities are nearest to the posterior's own `chances` of the `labels`,
/// and to the labels themselves, in equal parts. Separable labels leave the scale open, which adds
/// to the variances but changes no sign.
fn matched(Beliefs { mean, variance }: Beliefs, labels: &[f64], chances: &[f64]) -> Beliefs {
    let others = scaled(labels, -1.0);
    let chances: Vec<f64> = chances.iter().map(|own| 0.5 * (1.0 + own)).collect();
    let candidate = |step: i32| {
        let variance = scaled(&variance, 0.75f64.powi(step));
        let [own, other] = [labels, &others].map(|labels| ln_chances(labels, &mean, &variance));
        let merit =
            sum_over(labels.len(), |at| chances[at] * own[at] + (1.0 - chances[at]) * other[at]);
        // Where the labels cannot tell, the variances stay.
        (merit - 0.01 * f64::from(step), variance)
    };
    let best = (0..16).map(candidate).max_by(|left, right| left.0.total_cmp(&right.0));
    Beliefs { variance: best.map_or(variance, |best| best.1), mean }
}

/// One row's cavity in each draw, and that draw's weight.
struct Row {
    means: Vec<f64>,
    variances: Vec<f64>,
    weights: Vec<f64>,
}

impl Row {
    fn new(draws: usize) -> Self {
        Self { means: vec![0.0; draws], variances: vec![0.0; draws], weights: vec![0.0; draws] }
    }

    /// The mean and variance of the projection on a `row`, which has this `leverage` in the whole
    /// basis, these `images` under the draws' vectors, and these weighted squared norms.
    /// They come with the chance of its label, if it has one.
    fn leave_out(
        &mut self,
        regression: &Regression,
        draws: &[&Draw],
        row: usize,
        leverage: f64,
        (mut images, rests): (&[f64], &[f64]),
    ) -> ((f64, f64), f64) {
        // Rows that depend on each other have nothing outside the basis, and are left out together.
        let has_outside = f64::from(regression.freedom > regression.rank());
        let part = if has_outside > 0.0 { 1.0 } else { leverage };
        for (at, draw) in draws.iter().enumerate() {
            let own;
            (own, images) = images.split_at(2 + draw.active.len());
            let seen = draw.latent.as_ref().map_or(&regression.targets, |[hidden, _]| hidden)[row];
            let rest = has_outside * (1.0 - leverage).max(0.0) + rests[at];
            let spare = (rest - squared_norm(&own[2..])).clamp((1e-12 * rest).max(1e-30), 1.0);
            let miss = part * (has_outside * (seen - own[0]) + own[1]) / spare;
            let variance = part * part * draw.noise / spare;
            self.means[at] = seen - miss;
            self.variances[at] = (variance - part * draw.noise).max(1e-14 * variance);
            self.weights[at] = 0.5 * (miss * miss / variance + variance.ln());
        }
        let mut chance = 1.0;
        if regression.noise == Noise::Logistic {
            let labels = vec![regression.targets[row]; draws.len()];
            self.weights = scaled(&ln_chances(&labels, &self.means, &self.variances), -1.0);
            chance = draws.len() as f64 / sum_over(draws.len(), |at| self.weights[at].exp());
        }
        exponentiate(&mut self.weights);
        let total: f64 = self.weights.iter().sum();
        let mean = dot(&self.weights, &self.means) / total;
        let spread =
            |at: usize| self.weights[at] * (self.variances[at] + (self.means[at] - mean).powi(2));
        let root = regression.roots[row];
        ((mean / root, sum_over(draws.len(), spread) / total / (root * root)), chance)
    }
}
