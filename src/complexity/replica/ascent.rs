//! A local maximum in a few variables, by Newton's method in a trust region.
//!
//! The search moves free parameters, but the gradient may be in any other coordinates. The
//! differences that give the Hessian also give the change of variables, so no caller needs a
//! chain rule.

use rayon::prelude::*;

use crate::linalg::cholesky::Cholesky;
use crate::numeric::vector::{dot, squared_norm};
use crate::{Error, Result};

const MAX_STEPS: usize = 150;

/// A climb has stalled when this many steps together gain too little to matter.
const PATIENCE: usize = 8;

/// The spacing of the differences.
const SPACING: f64 = 1e-4;

/// The longest step, for parameters in which 1 is far.
const WIDEST: f64 = 2.0;

/// What is known at one point.
pub(super) struct Site<S> {
    pub value: f64,
    /// A gain that is too small to matter, and is above the value's rounding error.
    pub flatness: f64,
    pub coordinates: Vec<f64>,
    /// The value's derivatives in those.
    pub gradient: Vec<f64>,
    pub state: S,
}

/// The quadratic model around a site, in the parameters.
struct Quadratic {
    /// The derivatives of the coordinates in each parameter.
    tangents: Vec<Vec<f64>>,
    /// Minus the Hessian, row by row.
    bends: Vec<Vec<f64>>,
}

impl Quadratic {
    fn new<S>(site: &Site<S>, neighbours: &[Site<S>]) -> Self {
        let rates = |part: fn(&Site<S>) -> &Vec<f64>| -> Vec<Vec<f64>> {
            let rate = |near| part(near).iter().zip(part(site)).map(|(a, b)| (a - b) / SPACING);
            neighbours.iter().map(|near| rate(near).collect()).collect()
        };
        let (tangents, turns) = (rates(|site| &site.coordinates), rates(|site| &site.gradient));
        let bend = |i: usize, j: usize| {
            -0.5 * (dot(&tangents[i], &turns[j]) + dot(&tangents[j], &turns[i]))
        };
        let size = neighbours.len();
        let bends = (0..size).map(|i| (0..size).map(|j| bend(i, j)).collect()).collect();
        Self { tangents, bends }
    }

    /// A step no longer than `radius`, and the gain that it should bring.
    fn step(&self, gradient: &[f64], radius: f64) -> (Vec<f64>, f64) {
        let slopes: Vec<f64> = self.tangents.iter().map(|tangent| dot(tangent, gradient)).collect();
        let least = 1e-4 * squared_norm(&slopes).sqrt() / radius;
        let ridges = std::iter::successors(Some(least), |ridge| Some(2.0 * ridge)).take(200);
        let damped = |ridge: f64| {
            let factor = Cholesky::new(slopes.len(), |index, row| {
                row.copy_from_slice(&self.bends[index]);
                row[index] += ridge;
            });
            let mut step = slopes.clone();
            factor.solve(&mut step);
            (factor.is_definite() && squared_norm(&step) <= radius * radius).then_some(step)
        };
        let step = [0.0].into_iter().chain(ridges).find_map(damped);
        let step = step.unwrap_or_else(|| vec![0.0; slopes.len()]);
        let loss: f64 = self.bends.iter().zip(&step).map(|(row, s)| s * dot(row, &step)).sum();
        let gain = dot(&slopes, &step) - 0.5 * loss;
        (step, gain)
    }
}

/// Climbs from `site`, which is at `point`, to `what`. `visit` also gets the state of a nearby site.
pub(super) fn ascend<S: Send + Sync>(
    what: &'static str,
    mut point: Vec<f64>,
    mut site: Site<S>,
    visit: impl Fn(&[f64], &S) -> Result<Site<S>> + Sync,
) -> Result<Site<S>> {
    let moved = |point: &[f64], step: &[f64]| -> Vec<f64> {
        point.iter().zip(step).map(|(from, by)| from + by).collect()
    };
    let mut radius = 0.5 * WIDEST;
    let mut heights = Vec::new();
    for _ in 0..MAX_STEPS {
        heights.push(site.value);
        let earlier = heights.iter().nth_back(PATIENCE);
        if earlier.is_some_and(|earlier| site.value - earlier <= site.flatness) {
            return Ok(site);
        }
        let neighbour = |index: usize| {
            let mut near = point.clone();
            near[index] += SPACING;
            visit(&near, &site.state)
        };
        let neighbours: Result<Vec<_>> = (0..point.len()).into_par_iter().map(neighbour).collect();
        let model = Quadratic::new(&site, &neighbours?);
        if model.step(&site.gradient, WIDEST).1 <= site.flatness {
            // The gradient still places the maximum where values no longer can.
            for _ in 0..2 {
                let next = moved(&point, &model.step(&site.gradient, 0.1).0);
                match visit(&next, &site.state) {
                    Ok(top) if top.value >= site.value - site.flatness => {
                        (point, site) = (next, top)
                    }
                    _ => break,
                }
            }
            return Ok(site);
        }
        loop {
            let (step, expected) = model.step(&site.gradient, radius);
            let (next, length) = (moved(&point, &step), squared_norm(&step).sqrt());
            let landed = visit(&next, &site.state);
            let gain = landed.as_ref().map_or(f64::NEG_INFINITY, |new| new.value - site.value);
            let merit = (gain + 0.1 * site.flatness) / expected;
            radius =
                if merit > 0.6 { (2.0 * length).max(radius).min(WIDEST) } else { 0.5 * length };
            if merit > 0.05 {
                (point, site) = (next, landed?);
                break;
            } else if radius < 1e-6 {
                return Err(Error::Unsolved { what, last: landed?.value });
            }
        }
    }
    Err(Error::Unsolved { what, last: site.value })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Climbs a function of `x` and `y` by moving their logarithms.
    fn climb(function: fn(f64, f64) -> [f64; 3]) -> Result<Vec<f64>> {
        let visit = |point: &[f64], (): &()| {
            let (x, y) = (point[0].exp(), point[1].exp());
            let [value, by_x, by_y] = function(x, y);
            let (coordinates, gradient) = (vec![x, y], vec![by_x, by_y]);
            Ok(Site { value, flatness: 1e-12, coordinates, gradient, state: () })
        };
        let start = vec![-1.0, 1.0];
        Ok(ascend("the top", start.clone(), visit(&start, &())?, visit)?.coordinates)
    }

    #[test]
    fn a_curved_ridge_is_followed_and_an_endless_slope_is_an_error() {
        let top = climb(|x, y| {
            let (along, across) = (2.0 - x, y - x * x);
            let value = -along * along - 10.0 * across * across;
            [value, 2.0 * along + 40.0 * x * across, -20.0 * across]
        });
        let top = top.unwrap();
        assert!((top[0] - 2.0).abs() < 1e-9 && (top[1] - 4.0).abs() < 1e-9, "{top:?}");
        assert!(matches!(climb(|x, y| [x + y, 1.0, 1.0]), Err(Error::Unsolved { .. })));
    }
}
