//! What a solve gives back.

use super::setting::{Certified, Setting};
use super::task::Iterate;
use crate::Proximal;
use crate::numeric::vector::{mean, scaled};
use crate::solver::{Beliefs, Solution};

impl Setting<'_> {
    /// An iterate, with the messages that GAMP would have there. The rows' have this `step` as
    /// their variance, or else the natural one.
    pub fn solution(&self, best: &Certified, step: Option<f64>) -> Solution {
        let Certified { iterate: Iterate { estimate, points, slopes }, certificate } = best;
        let Setting { design, rows, ref columns, .. } = *self;
        let (step, count) = (step.unwrap_or(rows.step), design.matrix.shape().columns);
        let centres: Vec<f64> =
            points.iter().zip(slopes).map(|(point, slope)| point + step * slope).collect();
        let mut found = vec![Proximal::default(); centres.len()];
        rows.costs.each_proximal(|row| (centres[row], step), &mut found);
        let precision = mean(&found.iter().map(|row| row.envelope.curvature).collect::<Vec<_>>());
        let precision = if precision > 1e-12 / step { precision } else { step.recip() };

        let mut steps: Vec<f64> =
            columns.norms.iter().map(|norm| 1.0 / (precision * norm * norm)).collect();
        let evidence = |at: usize| estimate[at] + steps[at] * certificate.pulls[at];
        let mut found = vec![Proximal::default(); steps.len()];
        columns.regulariser.proximal(evidence, &steps, &mut found);
        let variances = (0..count).map(|at| steps[at] * found[at].sensitivity).collect();
        let mean = (0..count).map(evidence).collect();
        steps.truncate(count);
        Solution {
            intercept: design.intercept(estimate),
            objective: Some(certificate.objective),
            gap: certificate.gap,
            is_convex: self.task().is_convex(),
            residual: certificate.residual,
            evidence: Beliefs { mean, variance: steps },
            projections: Beliefs { variance: vec![step; centres.len()], mean: centres },
            ..Solution::unreviewed(estimate[..count].to_vec(), variances, scaled(slopes, -1.0))
        }
    }
}
