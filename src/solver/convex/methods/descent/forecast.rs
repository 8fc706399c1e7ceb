//! A start at the next strength of a path, from the two before it. The lasso's path is straight
//! between the points at which its support changes.

use crate::solver::convex::setting::{Certified, Setting};

/// A line is not followed over more than this factor in the strength.
const FURTHEST: f64 = 2.0;

#[derive(Default)]
pub(super) struct Forecast {
    /// The strength of the latest solve, and that of the one before with its estimate and pulls.
    latest: Option<f64>,
    earlier: Option<(f64, [Vec<f64>; 2])>,
}

impl Forecast {
    /// The estimate and the pulls to expect, given where the `last` solve ended. The pulls err on
    /// the large side, so that few columns are missed.
    pub fn next(&mut self, setting: &Setting<'_>, last: &Certified) -> Option<[Vec<f64>; 2]> {
        let (strength, now) = (setting.strength, [&last.iterate.estimate, &last.certificate.pulls]);
        let latest = self.latest.replace(strength).filter(|&latest| latest != strength)?;
        let (earlier, before) = self.earlier.replace((latest, now.map(Vec::clone)))?;
        let (share, fall) = ((strength - latest) / (latest - earlier), latest / strength);
        let is_near = (0.0..FURTHEST).contains(&share) && (1.0..FURTHEST).contains(&fall);
        if !is_near || !setting.task().is_convex() {
            return None;
        }
        let line =
            |part: usize, at: usize| now[part][at] + share * (now[part][at] - before[part][at]);
        let coefficient =
            |at: usize| Some(line(0, at)).filter(|x| x * now[0][at] > 0.0).unwrap_or(0.0);
        let estimate = (0..now[0].len()).map(coefficient).collect();
        let margin = fall.powf(0.3);
        let pulls = (0..now[1].len()).map(|at| margin * line(1, at)).collect();
        Some([setting.columns.regulariser.nearest_allowed(estimate), pulls])
    }
}
