//! The half of an iteration that a Gaussian channel does without.

use super::{Isotropic, Vamp};
use crate::denoiser::Denoiser;
use crate::numeric::vector::{add_scaled, mean, squared_norm, sum_over};
use crate::operator::{Side, products};
use crate::precisions::LEAST_RIDGE;
use crate::solver::query::ask;

impl Vamp<'_> {
    /// Passes a message to the output denoiser and takes its answer, given the `projections` of the
    /// input message. Returns how far the two disagreed about `A x`, relatively.
    pub(super) fn consult_output(&mut self, projections: &[f64], damping: f64) -> f64 {
        let rows = projections.len();
        let unit = self.row_power * self.current.sent[Side::Columns].variance;
        let (message, leverage) = if self.current.is_fresh {
            (self.first_message(unit), 0.0)
        } else {
            self.next_message(projections, unit)
        };
        let (mut scores, mut curvatures) = (vec![0.0; rows], vec![0.0; rows]);
        ask(
            &*self.problem.output,
            Denoiser::score,
            message.message(),
            &mut scores,
            &mut curvatures,
        );

        // As in GAMP, the squared scores stand in for a precision that sums to less than nothing,
        // and labels that have gone silent keep the precision that they supplied.
        let sent = &mut self.current.sent[Side::Rows];
        let last_precision =
            1.0 / (message.variance + if self.current.is_fresh { 0.0 } else { sent.variance });
        let least = if self.current.has_collapsed {
            last_precision
        } else {
            0.3 * last_precision.min(squared_norm(&scores) / rows as f64)
        };
        let faintest = LEAST_RIDGE / unit.max(self.row_power * self.start_power);
        let precision = (-mean(&curvatures))
            .max(least)
            .max(faintest)
            .min(1.0 / (message.variance + LEAST_RIDGE * unit));
        let precision =
            self.oracle.map_or(precision, |fixed| fixed.to_output * fixed.output_share());

        let gap = |at: usize| {
            message.variance * scores[at] - leverage * (sent.mean[at] - message.mean[at])
        };
        let disagreement = sum_over(rows, |at| gap(at).powi(2))
            / (squared_norm(&message.mean) + rows as f64 * message.variance);
        let answer = |at: usize| message.mean[at] + scores[at] / precision;
        let variance = (precision.recip() - message.variance).max(LEAST_RIDGE * unit);
        if self.current.is_fresh {
            sent.set(answer, variance);
            return 0.0;
        }
        sent.damp(answer, variance, damping);
        disagreement.sqrt()
    }

    /// What the start says of each row, less that row's own pull on it.
    fn first_message(&self, unit: f64) -> Isotropic {
        let variance = self.start.message_variances.map_or(unit, |variances| variances[Side::Rows]);
        let variance = self.oracle.map_or(variance, |fixed| fixed.to_output.recip());
        let mut mean = products(self.problem.matrix, Side::Rows, &self.start.estimate);
        add_scaled(&mut mean, -variance, &self.start.scores);
        Isotropic { mean, variance }
    }

    /// What the linear step says of each row, and the mean leverage of a row.
    fn next_message(&mut self, projections: &[f64], unit: f64) -> (Isotropic, f64) {
        let noise = self.current.sent[Side::Rows].variance.max(LEAST_RIDGE * unit);
        self.current.sent[Side::Rows].variance = noise;
        let measured = self.regress(projections).leverage / projections.len() as f64;
        let leverage = self.oracle.map_or(measured, |fixed| fixed.output_share());
        (self.cavity(projections, leverage), leverage)
    }

    /// The last regression's fit to each row, less the pull of a row of this `leverage`.
    pub(super) fn cavity(&self, projections: &[f64], leverage: f64) -> Isotropic {
        let noise = self.current.sent[Side::Rows].variance;
        let mut mean = products(self.problem.matrix, Side::Rows, &self.correction);
        for ((explained, projection), residual) in
            mean.iter_mut().zip(projections).zip(&self.residual)
        {
            *explained = projection + (*explained - leverage * residual) / (1.0 - leverage);
        }
        Isotropic { mean, variance: noise * leverage / (1.0 - leverage) }
    }

    /// The rows' messages and scores as GAMP has them, for which `A x = message + variance * score`.
    pub(super) fn rows_at_rest(&self) -> (Isotropic, Vec<f64>) {
        let [output, input] = &self.current.sent;
        let ridge = (output.variance / input.variance)
            .clamp(LEAST_RIDGE * self.row_power, 1e60 * self.row_power);
        let (noise, leverage) =
            (ridge * input.variance, self.linear.leverage(ridge) / output.mean.len() as f64);
        let mut mean = products(self.problem.matrix, Side::Rows, &self.estimate);
        // With no noise the misfit is rounding error, and says nothing of the scores.
        let weight = if self.current.is_fresh || output.variance < 0.5 * noise {
            0.0
        } else {
            noise.recip()
        };
        let scores: Vec<f64> = output
            .mean
            .iter()
            .zip(&mean)
            .map(|(wanted, found)| weight * (wanted - found))
            .collect();
        let variance = noise * leverage / (1.0 - leverage);
        add_scaled(&mut mean, -variance, &scores);
        (Isotropic { mean, variance }, scores)
    }
}
