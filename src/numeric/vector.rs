//! Arithmetic on vectors. Sums are in an order that the compiler can vectorise.

/// The sum of `term(index)` for every index below `count`.
#[inline(always)]
pub(crate) fn sum_over(count: usize, term: impl Fn(usize) -> f64) -> f64 {
    const WAYS: usize = 8;
    let mut sums = [0.0; WAYS];
    for group in 0..count / WAYS {
        for (way, sum) in sums.iter_mut().enumerate() {
            *sum += term(group * WAYS + way);
        }
    }
    sums.iter().sum::<f64>() + (count / WAYS * WAYS..count).map(term).sum::<f64>()
}

#[inline(always)]
pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    let right = &right[..left.len()];
    sum_over(left.len(), |index| left[index] * right[index])
}

#[inline(always)]
pub(crate) fn squared_norm(values: &[f64]) -> f64 {
    dot(values, values)
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    sum_over(values.len(), |index| values[index]) / values.len() as f64
}

/// The middle value, or the upper of the two.
pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// `target += factor * source`.
#[inline]
pub(crate) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += factor * source);
}

/// The elementwise product.
pub(crate) fn product(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(left, right)| left * right).collect()
}

/// The values at these `indices`.
pub(crate) fn pick<T: Copy>(values: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&at| values[at]).collect()
}

/// So many zeros, but for the `values` at these `indices`.
pub(crate) fn scatter(values: &[f64], indices: &[usize], count: usize) -> Vec<f64> {
    let mut all = vec![0.0; count];
    indices.iter().zip(values).for_each(|(&at, &value)| all[at] = value);
    all
}

pub(crate) fn scaled(values: &[f64], factor: f64) -> Vec<f64> {
    values.iter().map(|value| value * factor).collect()
}

/// `values *= factor`.
#[inline]
pub(crate) fn rescale(values: &mut [f64], factor: f64) {
    values.iter_mut().for_each(|value| *value *= factor);
}

/// `target = factor * source`.
#[inline]
pub(crate) fn write_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target = factor * source);
}

/// The absolute value of every element, if they share one.
pub(crate) fn common_size(values: &[f64]) -> Option<f64> {
    let size = values.first()?.abs();
    values.iter().all(|value| value.abs() == size).then_some(size)
}
