//! Where the mass of a density on an unbounded range lies.

use super::Points;
use super::roots::{Sample, find_maximum};
use crate::{Error, Result};

/// The search covers distances from `2^NEAREST` to `2^FARTHEST`.
const NEAREST: i32 = -100;
const FARTHEST: i32 = 330;

/// The logarithms of the shares of the mass, and of the variance, that a tail may leave out.
const NEGLIGIBLE: [f64; 2] = [-37.0, -25.0];

/// The sorted `edges` that are finite, with the density's peak if it is not among them.
pub(crate) fn landmarks(edges: &[f64], ln_density: impl Fn(f64) -> f64) -> Points {
    let finite: Points = edges.iter().copied().filter(|edge| edge.is_finite()).collect();
    if finite.len() == edges.len() {
        return finite;
    }
    let ladder =
        (NEAREST..=FARTHEST).flat_map(|rung| [-1.0, 1.0].map(|side| side * 2_f64.powi(rung)));
    let points = ladder.chain([0.0]).collect::<Points>().within(edges[0], edges[edges.len() - 1]);
    let samples: Vec<Sample> = (points[1..points.len() - 1].iter())
        .map(|&x| (x, ln_density(x).max(f64::NEG_INFINITY)))
        .collect();
    let is_higher = |one: Sample, other: Sample| (one.1, other.0.abs()) > (other.1, one.0.abs());
    let brackets = samples.windows(3).map(|three| [three[0], three[1], three[2]]);
    let highest =
        brackets.reduce(|best, next| if is_higher(next[1], best[1]) { next } else { best });
    let is_new = |[left, top, right]: &[Sample; 3]| {
        finite.is_empty()
            || top.1 > left.1.max(right.1)
                && finite.iter().all(|edge| !(left.0..=right.0).contains(edge))
    };
    let peak = highest.filter(is_new).map(|bracket| {
        find_maximum(bracket, 0.01, |x| Ok(ln_density(x))).map_or(bracket[1].0, |top| top.0)
    });
    finite.with(peak.as_slice())
}

/// Panel edges from the last landmark, `start`, towards an infinite `end`, as far as the tail matters.
pub(crate) fn tail(start: f64, end: f64, ln_density: impl Fn(f64) -> f64) -> Result<Vec<f64>> {
    let point = |rung: i32| start + 2_f64.powi(rung).copysign(end);
    // The rungs whose part in a moment of this order is within a `share` of the greatest.
    let mattering = |order: i32, ln_share: f64| {
        let part = |rung: i32| ln_density(point(rung)) + f64::from((order + 1) * rung) * 2_f64.ln();
        let rungs = (NEAREST..=FARTHEST).filter(|&rung| point(rung) != start);
        let least = rungs.clone().map(part).fold(f64::NEG_INFINITY, f64::max) + ln_share;
        rungs.filter(|&rung| part(rung) > least || part(rung) == f64::INFINITY).collect::<Vec<_>>()
    };
    let (Some(&first), Some(&of_mass), Some(&of_variance)) = (
        mattering(0, -1.0).first(),
        mattering(0, NEGLIGIBLE[0]).last(),
        mattering(2, NEGLIGIBLE[1]).last(),
    ) else {
        return Ok(Vec::new());
    };
    if of_variance == FARTHEST {
        let reason = "this density falls too slowly towards an infinite edge to have a variance, \
                      which message passing and its theory need; give it finite edges";
        return Err(Error::Unsupported { reason });
    }
    let last = of_mass.max(of_variance) + 1;
    // The panels widen ever faster, as they matter ever less.
    let rungs = (2..).map(|step| first + step * (step + 1) / 2 - 1).take_while(|&rung| rung < last);
    Ok(rungs.chain([last]).map(point).collect())
}
