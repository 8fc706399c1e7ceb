//! The range of strengths over which an estimate changes.

use super::baseline::Baseline;
use super::driver::Driver;
use super::methods::Newton;
use super::path::ignore;
use super::{Objective, Shapes};
use crate::error::{at_least_one, open_fraction, require};
use crate::loss::Loss;
use crate::numeric::vector::mean;
use crate::operator::{Operator, Side, products};
use crate::penalty::Penalty;
use crate::solver::Solver;
use crate::{Error, Result};

/// The most strengths in a grid.
const LONGEST_GRID: usize = 100_000;

impl<A: Operator, L: Loss, R: Penalty> Objective<'_, A, L, R> {
    /// The least strength at which every penalised coefficient is zero, if the penalty can hold
    /// them all there.
    pub fn largest_strength(&self) -> Result<Option<f64>> {
        self.as_dyn().inspect(largest_strength)
    }

    /// `count` strengths that fall geometrically over the range in which the estimate changes: for
    /// a penalty with a corner at zero, from the [largest](Self::largest_strength) to a thousandth of it.
    pub fn strengths(&self, count: usize) -> Result<Vec<f64>> {
        self.as_dyn().grid(count, None)
    }

    /// The same, down to this `share` of the first, which glmnet calls `lambda.min.ratio`.
    pub fn strengths_down_to(&self, count: usize, share: f64) -> Result<Vec<f64>> {
        self.as_dyn().grid(count, Some(open_fraction("the smallest strength's share", share)?))
    }

    /// The size of a typical change in a projection, such as the standard deviation of the
    /// observations under the square loss.
    pub fn typical_projection(&self) -> f64 {
        let rows = Baseline::new(self.costs.as_dyn(), self.has_intercept);
        rows.spread / (self.costs.count() as f64).sqrt()
    }
}

impl Objective<'_> {
    fn grid(self, count: usize, share: Option<f64>) -> Result<Vec<f64>> {
        let name = "the number of strengths";
        require(name, at_least_one(name, count)? as f64, count <= LONGEST_GRID, "at most 100,000")?;
        let reason = "a path needs a penalty whose strength is not zero";
        let (first, usual) = self.inspect(range)?.ok_or(Error::Unsupported { reason })?;
        let (share, steps) = (share.unwrap_or(usual), (count - 1).max(1) as f64);
        Ok((0..count).map(|at| first * share.powf(at as f64 / steps)).collect())
    }

    fn inspect<T: Send>(self, job: fn(&Driver<'_>) -> T) -> Result<T> {
        let unit = self.with_strength(1.0)?;
        Shapes::of(&unit, None).declare(&unit, |unit| {
            Driver::scope(&Solver::new(), unit, None, &mut ignore, |driver| Ok(job(driver)))
        })
    }
}

/// The strengths by which to come down to the driver's own. Under a sparse penalty that is not
/// convex, a path from zero finds a better stationary point, and the one that tuning finds.
pub(super) fn lead_in(driver: &Driver<'_>) -> Vec<f64> {
    let (own, regulariser) = (driver.setting.strength, &driver.setting.columns.regulariser);
    let Some(ratio) = (!regulariser.is_convex()).then(|| largest_strength(driver)).flatten() else {
        return Vec::new();
    };
    let grid = (0..60).map(|at| own * ratio * 10_f64.powf(-0.1 * f64::from(at)));
    grid.take_while(|&strength| strength > 1.01 * own).collect()
}

/// The first strength of a default grid, and the ratio of its last to that.
fn range(driver: &Driver<'_>) -> Option<(f64, f64)> {
    match largest_strength(driver) {
        Some(largest) => Some((if largest > 0.0 { largest } else { 1.0 }, 1e-3)),
        None => balanced_strength(driver).map(|balanced| (1e3 * balanced, 1e-7)),
    }
}

fn largest_strength(Driver { setting, best, .. }: &Driver<'_>) -> Option<f64> {
    let (rows, regulariser) = (setting.rows, &setting.columns.regulariser);
    let slopes = regulariser.holding_slopes()?;
    let free: Vec<usize> = regulariser.free().collect();
    // The baseline is the answer, unless there are other free columns or its slopes are unsettled.
    let mut pulls = best.certificate.pulls.clone();
    if !rows.is_differentiable && !free.is_empty()
        || free.len() > usize::from(setting.design.has_intercept())
    {
        pulls = setting.certify(Newton::solve_on(setting, best, &free)?.0).certificate.pulls;
    } else if !rows.is_differentiable {
        let slopes: Vec<f64> =
            (0..rows.costs.count()).map(|row| -rows.costs.slope(row, 0.0)).collect();
        pulls = products(setting.design, Side::Columns, &slopes);
    }
    Some(regulariser.overshoot(&pulls, slopes))
        .filter(|ratio| ratio.is_finite() && !rows.is_constraint)
}

/// The strength at which a typical coefficient feels the penalty as much as the loss.
fn balanced_strength(Driver { setting, .. }: &Driver<'_>) -> Option<f64> {
    let (rows, columns) = (setting.rows, &setting.columns);
    let ln_ratio = |(at, norm): (usize, &f64)| {
        (norm * rows.spread / rows.step / columns.regulariser.grip(at, rows.spread / norm)).ln()
    };
    let ratios: Vec<f64> =
        columns.norms.iter().enumerate().map(ln_ratio).filter(|ratio| ratio.is_finite()).collect();
    (!ratios.is_empty()).then(|| mean(&ratios).exp())
}
