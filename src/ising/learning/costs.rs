//! One spin's cost over the samples.

use crate::Batch;
use crate::ising::series::Series;
use crate::loss::Loss;
use crate::numeric::vector::sum_over;

/// Samples whose costs are evaluated at once.
const RUN: usize = 512;

/// Means over the samples of one spin's cost.
#[derive(Default)]
pub(super) struct Means {
    /// The value, where the logarithm needs it.
    pub value: f64,
    pub slope: f64,
    pub curvature: f64,
    pub has_mistakes: bool,
}

/// Turns a `line` of a spin's local fields, less their `offset`, into the slopes of its cost. Its
/// curvatures fill any `bends`.
pub(super) fn evaluate(
    series: &Series<'_>,
    cost: &dyn Loss,
    spin: usize,
    offset: f64,
    line: &mut [f32],
    bends: &mut [f32],
    needs_value: bool,
) -> Means {
    let (mut sums, mut buffers) = (Means::default(), [[0.0; RUN]; 4]);
    for (run, (line, spins)) in line.chunks_mut(RUN).zip(series.line(spin).chunks(RUN)).enumerate()
    {
        let count = line.len();
        let [values, fields, slopes, curvatures] =
            buffers.each_mut().map(|buffer| &mut buffer[..count]);
        values.iter_mut().zip(spins).for_each(|(value, &spin)| *value = spin.into());
        fields.iter_mut().zip(&*line).for_each(|(field, &sum)| *field = f64::from(sum) + offset);
        cost.derivatives_of_each(values, fields, Batch::new(slopes, curvatures));
        if let Some(counts) = series.counts {
            let weighted = slopes.iter_mut().zip(curvatures.iter_mut()).zip(&counts[run * RUN..]);
            weighted.for_each(|((slope, curvature), count)| {
                (*slope, *curvature) = (*slope * count, *curvature * count)
            });
        }
        if needs_value {
            sums.value += sum_over(count, |at| {
                series.count(run * RUN + at) * cost.value(values[at], fields[at])
            });
        }
        sums.has_mistakes = sums.has_mistakes
            || (0..count)
                .any(|at| values[at] * fields[at] <= 1e-4 && series.count(run * RUN + at) > 0.0);
        sums.slope += sum_over(count, |at| slopes[at]);
        sums.curvature += sum_over(count, |at| curvatures[at]);
        line.iter_mut().zip(&*slopes).for_each(|(out, &slope)| *out = slope as f32);
        let bends = bends.iter_mut().skip(run * RUN);
        bends.zip(&*curvatures).for_each(|(out, &curvature)| *out = curvature as f32);
    }
    let [value, slope, curvature] =
        [sums.value, sums.slope, sums.curvature].map(|sum| sum / series.total);
    let has_mistakes = sums.has_mistakes || cost.floor(1.0).point.is_finite();
    Means { value: if needs_value { value } else { 1.0 }, slope, curvature, has_mistakes }
}
