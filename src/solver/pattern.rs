//! Matrices whose entries' variances are not a row's scale times a column's, as in a band.

use super::profile::Profile;
use crate::numeric::vector::{mean, product, squared_norm, sum_over};
use crate::operator::{Operator, Side};
use crate::random::{signs, stream};

/// The round trips in which a pattern must outgrow the noise of the squared entries.
const ROUND_TRIPS: usize = 3;

/// A pattern matters if this share of it survives a round trip, and its odds of that are so many
/// times the noise's.
const LASTING: f64 = 0.4;
const CLEAR: f64 = 4.0;

/// A random start holds a pattern at about `1 / sqrt(N)`. With less than this share of that left, there is none.
const FADED: f64 = 0.003;

/// Entries that are Gaussian have a kurtosis of 3, and a mixture of variances raises it.
const MIXED_KURTOSIS: f64 = 3.5;

/// Whether some rows see some columns more strongly than their scales say.
///
/// Values on the columns are averaged onto the rows and back, weighted by the squared entries.
/// Without a pattern their differences fade at a known rate. In a band, the slow ones last.
pub(super) fn has_pattern(operator: &dyn Operator, profile: &Profile) -> bool {
    let shape = operator.shape();
    let is_even = profile.scales.iter().all(Option::is_none);
    if operator.margins(None).is_none() || is_even && !has_mixed_line(operator) {
        return false;
    }
    let gains = Side::BOTH.map(|side| profile.gains(side, shape.count(side)));
    let totals = profile.margins_under(operator, &gains).map(|margin| margin.squares);
    // Turns `values` into their averages on a side, from 0 to 1, and gives the share of their spread that lasts.
    let average = |side: Side, values: &mut Vec<f64>| {
        let (before, theirs) = (spread(values), &gains[side.other()]);
        let sums =
            profile.weighted_squares(operator, side, &product(values, &product(theirs, theirs)));
        let average = |(at, sum): (usize, &f64)| sum * gains[side][at].powi(2) / totals[side][at];
        *values = sums.iter().enumerate().map(average).collect();
        let lasting = spread(values) / before;
        let [least, most] =
            [f64::min, f64::max].map(|pick| values.iter().copied().fold(f64::NAN, pick));
        values.iter_mut().for_each(|value| *value = (*value - least) / (most - least));
        lasting
    };
    let mut values: Vec<f64> =
        signs(shape.columns, &mut stream(1, 0)).iter().map(|sign| sign.max(0.0)).collect();
    let (mut noise, mut left) = (None, (shape.columns as f64).sqrt());
    for _ in 0..ROUND_TRIPS {
        let [out, back] = Side::BOTH.map(|side| average(side, &mut values));
        // The edge of Marchenko and Pastur's law, at the level that a random start shows.
        let edge = *noise.get_or_insert((out * (1.0 + shape.alpha().sqrt().recip())).powi(2));
        let lasting = out * back;
        if lasting > LASTING && lasting > CLEAR * edge * (1.0 - lasting) {
            return true;
        }
        left *= lasting;
        if left < FADED {
            break;
        }
    }
    false
}

/// The standard deviation of the values. An empty line has none, which NaN marks.
fn spread(values: &[f64]) -> f64 {
    let known: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let centre = mean(&known);
    (sum_over(known.len(), |at| (known[at] - centre).powi(2)) / known.len() as f64).sqrt()
}

/// Whether a line's entries seem to differ in variance, which spares most matrices the search.
fn has_mixed_line(operator: &dyn Operator) -> bool {
    let (side, shape) = (operator.fused_side().unwrap_or(Side::Rows), operator.shape());
    let mut line = vec![0.0; shape.count(side.other())];
    operator.copy_lines(side, &[shape.count(side) / 2], &mut line);
    let (squares, size) = (product(&line, &line), squared_norm(&line));
    let shares = squares.iter().map(|square| (square / size).powi(2));
    shares.sum::<f64>() * line.len() as f64 > MIXED_KURTOSIS
}
