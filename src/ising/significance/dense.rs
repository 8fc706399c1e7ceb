//! The evidence in an unpenalised regression, whose couplings are inflated and noisier than Fisher's
//! information says.

use super::bias::{self, Cavity};
use crate::Result;
use crate::ising::Learner;
use crate::ising::pair::{Evidence, Pair};
use crate::ising::series::Series;
use crate::numeric::roots::find_root;
use crate::numeric::vector::sum_over;

/// A coupling this many standard errors from zero is taken to be real.
const STRONG_SCORE: f64 = 4.0;

/// One spin's regression, with the field that it gives each sample.
#[derive(Clone, Copy)]
pub(super) struct Fit<'a> {
    pub learner: &'a Learner<'a>,
    pub series: &'a Series<'a>,
    pub spin: usize,
    pub weights: &'a [f64],
    pub fields: &'a [f64],
}

impl Fit<'_> {
    /// The evidence on each coupling, if it takes `span` rows to make an independent sample.
    pub fn weigh(self, precision: &[f64], span: f64) -> Result<Vec<Evidence>> {
        let Self { learner, series, spin, weights, fields } = self;
        let (size, values, cost) = (series.size, series.values(spin), learner.cost);
        let costs: Vec<_> = values
            .iter()
            .zip(fields)
            .map(|(&value, &field)| cost.derivatives(value, field))
            .collect();
        let sum = |term: &dyn Fn(usize) -> f64| {
            sum_over(series.rows, |row| series.count(row) * term(row))
        };
        let response = |variance: f64| {
            sum_over(series.rows, |row| {
                series.count(row) * costs[row].curvature / (1.0 + variance * costs[row].curvature)
            })
        };

        // The variance of a field without its own sample is set by the degrees of freedom, each of
        // which takes up an independent sample.
        let unknowns = (size - usize::from(!learner.has_fields)) as f64;
        let freedom = (unknowns * span).min(unknowns.max(0.4 * series.total));
        let Some(variance) = cavity_variance(response, freedom)? else {
            return Ok(vec![Evidence::default(); size]);
        };
        let (response, noise) = (response(variance), sum(&|row| costs[row].slope.powi(2)));
        let error = noise / (response * response);

        // The fit takes most from the slowest part of the residuals, so they look faster than they
        // are. To first order, with an exponential decay, that hides this much variance.
        let hidden = 1.0 + freedom / series.total * (1.0 - span.powi(-2));
        let own = &precision[spin * size..][..size];
        let plain_score = |other: usize| {
            // The inverse of a sample covariance is too large by this factor.
            let unexplained = (precision[other * (size + 1)] - own[other] * own[other] / own[spin])
                * (1.0 - freedom / series.total);
            if other == spin { 0.0 } else { weights[other] / (hidden * error * unexplained).sqrt() }
        };

        let is_strong = |&other: &usize| plain_score(other).abs() > STRONG_SCORE * span.sqrt();
        let strong: Vec<usize> = (0..size).filter(is_strong).collect();
        let left_out = fields.iter().zip(&costs).map(|(field, cost)| field + variance * cost.slope);
        let noise = error * freedom / unknowns;
        let cavity = Cavity { fields: left_out.collect(), variance, response, unknowns, noise };
        let bias = bias::measure(self, &cavity, &strong)?;
        let of_other = |other: usize| {
            let coupling = if other == spin { 0.0 } else { weights[other] / bias };
            let skew =
                Pair([series.centres[spin], series.centres[other]]).skew_of_coupling(coupling);
            Evidence { coupling, score: skew * plain_score(other) }
        };
        Ok((0..size).map(of_other).collect())
    }
}

/// The root of `variance * response(variance) = freedom`, if there is one.
fn cavity_variance(response: impl Fn(f64) -> f64, freedom: f64) -> Result<Option<f64>> {
    let excess = |variance: f64| variance * response(variance) - freedom;
    let far = (0..60)
        .map(|doublings| freedom / response(0.0) * f64::from(doublings).exp2())
        .map(|far| (far, excess(far)))
        .find(|far| far.1 >= 0.0);
    let Some(far) = far else { return Ok(None) };
    find_root((0.0, -freedom), far, 1e-6 * far.0, |variance| Ok(excess(variance))).map(Some)
}
