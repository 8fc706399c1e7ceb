//! A model of each spin's Hessian, at a small share of the cost of the true one.
//!
//! The diagonal is exact, and so are the rows of the spin's strongest couplings. Once those are
//! eliminated, the other couplings are taken to be correlated as the spins themselves are. One
//! eigendecomposition of the spins' covariance then serves every spin, under any prior.

use rayon::prelude::*;

use super::{Fit, passes};
use crate::ising::learning::costs;
use crate::ising::series::Series;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::eigen::Eigen;
use crate::linalg::product::multiply;
use crate::linalg::symmetric::Symmetric;
use crate::loss::Loss;
use crate::numeric::vector::{add_scaled, dot, median, pick, product, scaled};

/// Every spin has so many exact rows, or more if `N^2 M` times their number is within `FREE_WORK`.
const EXACT_ROWS: [usize; 2] = [4, 32];
const FREE_WORK: f64 = 1e8;

/// So have up to this many couplings whose priors are this many times as wide as the usual one.
const MOST_OUTSTANDING: usize = 12;
const OUTSTANDING: f64 = 4.0;

/// Products in single precision leave this share of a curvature in doubt.
const ROUNDING: f64 = 1e-6;

/// The eigenvalues of the spins' covariance, and its eigenvectors as columns and as rows.
pub(super) struct Basis {
    values: Vec<f64>,
    columns: Vec<f64>,
    rows: Vec<f64>,
}

impl Basis {
    pub fn of(series: &Series<'_>) -> Self {
        let size = series.size;
        let fill = |spin: usize, row: &mut [f64]| row.copy_from_slice(series.covariance.row(spin));
        let eigen = Eigen::new(Symmetric::from_rows(size, fill));
        let columns = eigen.vectors(size);
        let rows = (0..size * size).map(|at| columns[at % size * size + at / size]).collect();
        Self { values: eigen.values.iter().map(|value| value.max(0.0)).collect(), columns, rows }
    }

    fn times(&self, lines: &[f64], matrix: &[f64]) -> Vec<f64> {
        let (size, mut out) = (self.values.len(), vec![0.0; lines.len()]);
        multiply(lines.len() / size, size, size, lines, matrix, &mut out);
        out
    }

    /// Divides each line, which is in this basis, by the eigenvalues plus its spin's ridge.
    fn divided(&self, mut lines: Vec<f64>, spins: &[Hessian]) -> Vec<f64> {
        for (line, own) in lines.chunks_mut(self.values.len()).zip(spins) {
            line.iter_mut()
                .zip(&self.values)
                .for_each(|(entry, value)| *entry /= value + own.ridge);
        }
        lines
    }
}

/// One spin's Hessian, with its field eliminated.
#[derive(Default)]
pub(super) struct Hessian {
    /// The curvature in the field, and the means of the centred spins under the samples' curvatures.
    field: f64,
    means: Vec<f64>,
    diagonal: Vec<f64>,
    /// The strongest couplings, in order, and their rows.
    pub strongest: Vec<usize>,
    rows: Vec<f64>,

    // The rest depends on the priors.
    /// The inverse of the strongest couplings' block.
    block_inverse: Vec<f64>,
    /// What the other priors add to the covariance's diagonal.
    ridge: f64,
    /// The spin's own column of the inverse of that sum.
    own_column: Vec<f64>,
    /// What scales that inverse to the Hessian's.
    scales: Vec<f64>,
    /// The precision that the samples give each coupling, when the others are free under their priors.
    pub information: Vec<f64>,
    /// The same with the coupling's own prior.
    posterior: Vec<f64>,
}

pub(super) struct Hessians(pub Vec<Hessian>);

impl Hessians {
    /// Those of the pseudo-likelihood with no couplings, where every sample has the same curvature.
    pub fn of_independent_spins(fit: &Fit<'_>) -> Self {
        let (series, size) = (fit.series, fit.series.size);
        let variances: Vec<f64> = (0..size).map(|spin| series.covariance.row(spin)[spin]).collect();
        let of_spin = |variance: &f64| {
            let field = series.total * variance;
            Hessian {
                field,
                means: vec![0.0; size],
                diagonal: scaled(&variances, field),
                ..Hessian::default()
            }
        };
        let mut hessians = Self(variances.iter().map(of_spin).collect());
        hessians.factorise(fit);
        hessians
    }

    /// Measures them at the fit's weights. `beside` is given each spin, its field in each sample,
    /// and its Hessian's strongest couplings.
    pub fn measure<T: Send>(
        fit: &Fit<'_>,
        cost: &dyn Loss,
        beside: impl Fn(usize, &[f64], &[usize]) -> T + Sync,
    ) -> (Self, Vec<T>) {
        let (series, size) = (fit.series, fit.series.size);
        let measured = series.in_blocks(|block| {
            let (mut lines, offsets) = passes::fields(series, block.clone(), &fit.weights);
            let (mut curvatures, mut found) = (vec![0.0; lines.len()], Vec::new());
            let pairs = lines.chunks_mut(series.rows).zip(curvatures.chunks_mut(series.rows));
            for ((spin, offset), (line, curvatures)) in block.zip(offsets).zip(pairs) {
                let fields: Vec<f64> = line.iter().map(|&sum| f64::from(sum) + offset).collect();
                let means = costs::evaluate(series, cost, spin, offset, line, curvatures, false);
                let (field, strongest) =
                    (series.total * means.curvature.max(1e-100), strongest(fit, spin));
                let extra = beside(spin, &fields, &strongest);
                found.push((Hessian { field, strongest, ..Hessian::default() }, extra));
            }
            let jobs: Vec<_> = (found.iter().zip(curvatures.chunks(series.rows)))
                .flat_map(|(own, line)| own.0.strongest.iter().map(move |&other| (line, other)))
                .collect();
            let (sums, products) =
                (series.correlate(&curvatures), passes::weighted_products(series, &jobs));
            let mut products = &products[..];
            for ((own, _), sums) in found.iter_mut().zip(sums.chunks(size)) {
                let rows;
                (rows, products) = products.split_at(own.strongest.len() * size);
                own.centre(fit, sums, rows);
            }
            found
        });
        let (hessians, extras) = measured.into_iter().unzip();
        let mut hessians = Self(hessians);
        hessians.factorise(fit);
        (hessians, extras)
    }

    /// Brings them up to date with the fit's priors.
    pub fn factorise(&mut self, fit: &Fit<'_>) {
        let (size, basis) = (fit.series.size, &fit.basis);
        let priors = |spin: usize| &fit.precisions[spin * size..][..size];
        self.0
            .iter_mut()
            .enumerate()
            .for_each(|(spin, own)| own.ridge = own.equivalent_ridge(spin, priors(spin)));
        let ones = vec![1.0; size * size];
        let diagonals =
            basis.times(&basis.divided(ones, &self.0), &product(&basis.rows, &basis.rows));
        let own_columns = basis.times(&basis.divided(basis.columns.clone(), &self.0), &basis.rows);
        self.0.par_iter_mut().enumerate().with_min_len(16).for_each(|(spin, own)| {
            own.own_column = own_columns[spin * size..][..size].to_vec();
            own.factorise(fit.series, spin, priors(spin), &diagonals[spin * size..][..size]);
        });
    }

    /// The precision of each weight, when the others are free under their priors.
    pub fn posterior_precisions(&self) -> impl Iterator<Item = &f64> {
        self.0.iter().flat_map(|own| &own.posterior)
    }

    /// Each spin's row of the `gradient`, times the inverse of its Hessian and its priors.
    pub fn solve(&self, fit: &Fit<'_>, gradient: &[f64]) -> Vec<f64> {
        let (size, basis) = (fit.series.size, &fit.basis);
        let (mut reduced, mut leading) = (gradient.to_vec(), Vec::new());
        for (spin, (own, row)) in self.0.iter().zip(reduced.chunks_mut(size)).enumerate() {
            add_scaled(row, -gradient[spin * (size + 1)], &own.means);
            let steps = own.solve_block(&pick(row, &own.strongest));
            own.rows
                .chunks(size)
                .zip(&steps)
                .for_each(|(exact, step)| add_scaled(row, -step, exact));
            row.iter_mut().zip(&own.scales).for_each(|(entry, scale)| *entry *= scale);
            leading.push(steps);
        }
        let mut steps = basis
            .times(&basis.divided(basis.times(&reduced, &basis.columns), &self.0), &basis.rows);
        for (spin, (own, row)) in self.0.iter().zip(steps.chunks_mut(size)).enumerate() {
            // A spin is not regressed on itself.
            add_scaled(row, -row[spin] / own.own_column[spin], &own.own_column);
            row.iter_mut().zip(&own.scales).for_each(|(entry, scale)| *entry *= scale);
            let reactions: Vec<f64> = own.rows.chunks(size).map(|exact| dot(exact, row)).collect();
            for (place, reaction) in own.solve_block(&reactions).into_iter().enumerate() {
                row[own.strongest[place]] = leading[spin][place] - reaction;
            }
            row[spin] = gradient[spin * (size + 1)] / own.field - dot(&own.means, row);
        }
        steps
    }
}

/// The couplings of a spin that get exact rows, from the strongest.
fn strongest(fit: &Fit<'_>, spin: usize) -> Vec<usize> {
    let size = fit.series.size;
    let [weights, priors] = [&fit.weights, &fit.precisions].map(|all| &all[spin * size..][..size]);
    let free = (FREE_WORK / (size * size) as f64 / fit.series.rows as f64) as usize;
    let (least, usual) = (free.clamp(EXACT_ROWS[0], EXACT_ROWS[1]), median(priors.to_vec()));
    let power = |other: usize| weights[other].powi(2) + priors[other].recip();
    let mut others: Vec<usize> = (0..size).filter(|&other| other != spin).collect();
    let by_power = |&one: &usize, &other: &usize| power(other).total_cmp(&power(one));
    if others.len() > EXACT_ROWS[1] {
        others.select_nth_unstable_by(EXACT_ROWS[1], by_power);
        others.truncate(EXACT_ROWS[1]);
    }
    others.sort_by(by_power);
    // Under a prior that outweighs the samples, a coupling has no say in the others.
    let is_outstanding = |other: usize| OUTSTANDING * priors[other] < usual.min(fit.series.total);
    let count =
        others.iter().take(MOST_OUTSTANDING).filter(|&&other| is_outstanding(other)).count();
    others.truncate(count.max(least));
    others
}

impl Hessian {
    /// Takes the `sums` of the curvatures times each spin, and their `products` with the strongest too.
    fn centre(&mut self, fit: &Fit<'_>, sums: &[f64], products: &[f64]) {
        let series = fit.series;
        let leans = scaled(sums, if fit.has_fields { self.field.recip() } else { 0.0 });
        let variance = |other: usize| (1.0 - (series.base(other) + leans[other]).powi(2)).max(0.0);
        self.diagonal = (0..series.size).map(|other| self.field * variance(other)).collect();
        self.means = (0..series.size).map(|other| leans[other] - series.lean(other)).collect();
        self.rows = products.to_vec();
        for (row, &other) in self.rows.chunks_mut(series.size).zip(&self.strongest) {
            add_scaled(row, -self.field * leans[other], &leans);
        }
    }

    /// The ridge on the covariance that shrinks the weaker couplings as much as their priors do.
    fn equivalent_ridge(&self, spin: usize, priors: &[f64]) -> f64 {
        let mut kept: Vec<f64> =
            self.diagonal.iter().zip(priors).map(|(own, prior)| own / (own + prior)).collect();
        self.strongest.iter().chain([&spin]).for_each(|&other| kept[other] = 0.0);
        let ridge = dot(&kept, priors) / kept.iter().sum::<f64>() / self.field;
        if ridge.is_nan() {
            ROUNDING.recip()
        } else {
            ridge.clamp(ROUNDING * ROUNDING, ROUNDING.recip())
        }
    }

    fn solve_block(&self, vector: &[f64]) -> Vec<f64> {
        self.block_inverse.chunks(vector.len().max(1)).map(|row| dot(row, vector)).collect()
    }

    /// Takes the `diagonal` of the inverse of the covariance plus the ridge.
    fn factorise(&mut self, series: &Series<'_>, spin: usize, priors: &[f64], diagonal: &[f64]) {
        let (strongest, ridge) = (&self.strongest, self.ridge);
        let margin = |other: usize| priors[other] + ROUNDING * self.field;
        let (block_inverse, exact) =
            eliminate(strongest, self.rows.clone(), self.diagonal.clone(), margin);
        let rows =
            strongest.iter().flat_map(|&other| series.covariance.row(other)).copied().collect();
        let variances = (0..series.size).map(|other| series.covariance.row(other)[other]).collect();
        let (_, given_strongest) =
            eliminate(strongest, rows, variances, |_| ridge + ROUNDING * ROUNDING);

        (self.information, self.posterior, self.scales) = (0..series.size)
            .map(|other| {
                let inverse =
                    diagonal[other] - self.own_column[other].powi(2) / self.own_column[spin];
                // The weaker couplings take this share of the information, as they would of the variance.
                let left = ((inverse.recip() - ridge)
                    / given_strongest[other].max(f64::MIN_POSITIVE))
                .clamp(ROUNDING, 1.0);
                let information = left * exact[other].max(0.0);
                let posterior = information + priors[other];
                (
                    information,
                    posterior,
                    (posterior * inverse.max(f64::MIN_POSITIVE)).sqrt().recip(),
                )
            })
            .collect();
        self.strongest.iter().chain([&spin]).for_each(|&other| self.scales[other] = 0.0);
        (self.block_inverse, self.posterior[spin], self.information[spin]) =
            (block_inverse, self.field, 0.0);
    }
}

/// Eliminates the `chosen` lines of a symmetric matrix, given their `rows` and a `ridge` on each.
/// Gives the inverse of their block, and what is left of each entry of the `diagonal` without its own ridge.
pub(super) fn eliminate(
    chosen: &[usize],
    mut rows: Vec<f64>,
    mut diagonal: Vec<f64>,
    ridge: impl Fn(usize) -> f64 + Sync,
) -> (Vec<f64>, Vec<f64>) {
    let size = diagonal.len();
    if chosen.is_empty() {
        return (Vec::new(), diagonal);
    }
    let factor = Cholesky::new(chosen.len(), |place, row| {
        row.iter_mut().zip(chosen).for_each(|(entry, &other)| *entry = rows[place * size + other]);
        row[place] += ridge(chosen[place]);
    });
    factor.whiten(&mut rows, size);
    for row in rows.chunks(size) {
        diagonal.iter_mut().zip(row).for_each(|(left, entry)| *left -= entry * entry);
    }
    let inverse = factor.inverse();
    for (place, &other) in chosen.iter().enumerate() {
        // A line that depends on the others has no inverse, and nothing left.
        let own = inverse[place * (chosen.len() + 1)];
        diagonal[other] = if own > 0.0 { own.recip() - ridge(other) } else { 0.0 };
    }
    (inverse, diagonal)
}
