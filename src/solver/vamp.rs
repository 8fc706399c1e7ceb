//! Vector approximate message passing, in its two-layer form (Abbara, 2020, equation 4.11).
//!
//! The linear step and the two denoisers pass each other Gaussian messages, each with what it was
//! just told taken out. A Gaussian channel's message never changes, which leaves equation 3.6.

use super::driver::{Measures, Step, VARIANCE_FLOOR};
use super::linear::LinearStep;
use super::{Beliefs, Method, Problem, Solution, Start};
use crate::denoiser::Denoiser;
use crate::numeric::vector::{mean, scaled, squared_norm, sum_over};
use crate::operator::{Block, Side, Sums, products};
use crate::random::{signs, stream};
use crate::{Error, Message, Result};

/// The least ratio of the output message's variance to the input message's, relative to the matrix's
/// scale. At zero, the message to the rows would be 0 / 0.
pub(crate) const LEAST_RIDGE: f64 = 1e-10;

/// The input denoiser's message is at most this much vaguer than the signal is large. One that is
/// not log-concave can otherwise send a negative variance.
const VAGUEST: f64 = 10.0;

/// A Gaussian belief with one variance.
#[derive(Clone, Debug)]
struct Isotropic {
    mean: Vec<f64>,
    variance: f64,
}

impl Isotropic {
    fn copy_from(&mut self, other: &Self) {
        self.mean.copy_from_slice(&other.mean);
        self.variance = other.variance;
    }

    /// Moves towards the belief with these means and this variance.
    fn damp(&mut self, mean: impl Fn(usize) -> f64, variance: f64, damping: f64) {
        self.mean
            .iter_mut()
            .enumerate()
            .for_each(|(at, old)| *old = damping * mean(at) + (1.0 - damping) * *old);
        // Successive errors are alike, so it is their sizes that mix.
        self.variance =
            (damping * variance.sqrt() + (1.0 - damping) * self.variance.sqrt()).powi(2);
    }

    fn into_beliefs(self) -> Beliefs {
        Beliefs { variance: vec![self.variance; self.mean.len()], mean: self.mean }
    }
}

#[derive(Clone, Debug)]
struct Iterate {
    /// The messages into the linear step, from the output denoiser and from the input one.
    sent: [Isotropic; 2],
    /// The message to the input denoiser.
    evidence: Isotropic,
    /// Whether no half step has been taken yet.
    is_fresh: bool,
    /// Whether the input message's variance has just plunged, or is at its floor.
    has_collapsed: bool,
}

pub(super) struct Vamp<'a> {
    problem: &'a Problem<'a>,
    linear: &'a dyn LinearStep,
    current: Iterate,
    saved: Iterate,
    /// The input denoiser's answer to the evidence.
    estimate: Vec<f64>,
    variances: Vec<f64>,
    /// The linear step's change to the input message's mean, and the residual that it explains.
    correction: Vec<f64>,
    residual: Vec<f64>,
    /// Whether the output denoiser's message is fixed.
    is_gaussian: bool,
    /// The mean squared norm of a row.
    row_power: f64,
    start: Start,
}

/// The mean squared norm of a row, which the leverage gives at a ridge far above every eigenvalue.
pub(super) fn row_power(problem: &Problem<'_>, linear: &dyn LinearStep) -> Result<f64> {
    let shape = problem.operator.shape();
    let probe = |index| {
        squared_norm(&products(
            problem.operator,
            Side::Rows,
            &scaled(&signs(shape.columns, &mut stream(1, index)), 1.0 + index as f64),
        ))
    };
    let ridge = 1e12 * (0..8).map(probe).find(|&size| size != 0.0).unwrap_or(1.0);
    let power =
        if ridge.is_finite() { ridge * linear.leverage(ridge) / shape.rows as f64 } else { ridge };
    if power.is_normal() {
        Ok(power)
    } else {
        Err(Error::MatrixScale { mean_square: power / shape.columns as f64 })
    }
}

impl<'a> Vamp<'a> {
    pub fn new(
        problem: &'a Problem<'a>,
        linear: &'a dyn LinearStep,
        row_power: f64,
        start: Start,
    ) -> Self {
        let (shape, gaussian) = (problem.operator.shape(), problem.output.gaussian());
        let floor = VARIANCE_FLOOR * problem.input.start().power();
        let from_input =
            Isotropic { mean: start.estimate.clone(), variance: mean(&start.variances).max(floor) };
        let from_output = match gaussian {
            Some((observations, variance)) => Isotropic { mean: observations.to_vec(), variance },
            None => Isotropic { mean: vec![0.0; shape.rows], variance: f64::INFINITY },
        };
        let current = Iterate {
            evidence: from_input.clone(),
            sent: [from_output, from_input],
            is_fresh: true,
            has_collapsed: false,
        };
        let mut vamp = Self {
            problem,
            linear,
            saved: current.clone(),
            current,
            estimate: start.estimate.clone(),
            variances: start.variances.clone(),
            correction: vec![0.0; shape.columns],
            residual: vec![0.0; shape.rows],
            is_gaussian: gaussian.is_some(),
            row_power,
            start,
        };
        vamp.resume();
        vamp
    }

    /// Sets the messages that hold a start in place, if it has the scores of a fixed point.
    fn resume(&mut self) {
        let Start { scores, evidence_variance: Some(incoming), .. } = &self.start else { return };
        if scores.len() == self.residual.len() {
            // There `A^T s` is the pull of the data, which the input message balances.
            let pull = products(self.problem.operator, Side::Columns, scores);
            let variance =
                self.outgoing_variance(self.current.sent[Side::Columns].variance, *incoming).1;
            self.current.sent[Side::Columns].damp(
                |at| self.estimate[at] - variance * pull[at],
                variance,
                1.0,
            );
        }
    }

    /// For the input denoiser's mean `variance` under a message of variance `incoming`: its mean
    /// slope, and the variance of its own message.
    fn outgoing_variance(&self, variance: f64, incoming: f64) -> (f64, f64) {
        let power = self
            .problem
            .input
            .start()
            .power()
            .max(squared_norm(&self.estimate) / self.estimate.len() as f64);
        let vaguest = (VAGUEST * power).min(1e8 * incoming);
        let slope = (variance / incoming).clamp(0.0, vaguest / (vaguest + incoming));
        (slope, (incoming * slope / (1.0 - slope)).max(VARIANCE_FLOOR * power))
    }

    /// Runs the linear step on the output message less `projections`, and returns its leverage and
    /// its shortfall.
    fn regress(&mut self) -> (f64, f64) {
        let [output, input] = &self.current.sent;
        let ridge = output.variance / input.variance;
        if ridge.is_nan() {
            return (f64::NAN, f64::NAN);
        }
        (
            self.linear.leverage(ridge),
            self.linear.solve(&self.residual, ridge, &mut self.correction),
        )
    }

    /// Passes a message to the output denoiser and takes its answer, given the `projections` of the
    /// input message. Returns the relative disagreement about `A x`, and the message that was passed.
    fn consult_output(&mut self, projections: &[f64], damping: f64) -> (f64, Isotropic) {
        let (operator, rows) = (self.problem.operator, projections.len());
        let input_variance = self.current.sent[Side::Columns].variance;
        let unit = self.row_power * input_variance;
        let mut message = Isotropic { mean: projections.to_vec(), variance: unit };
        let mut leverage = 0.0;
        if self.current.is_fresh {
            message
                .mean
                .iter_mut()
                .zip(&self.start.scores)
                .for_each(|(mean, score)| *mean -= unit * score);
        } else {
            let sent = &mut self.current.sent[Side::Rows];
            sent.variance = sent.variance.max(LEAST_RIDGE * unit);
            self.set_residual(projections);
            leverage = self.regress().0 / rows as f64;
            let explained = products(operator, Side::Rows, &self.correction);
            for ((mean, explained), residual) in
                message.mean.iter_mut().zip(explained).zip(&self.residual)
            {
                *mean += (explained - leverage * residual) / (1.0 - leverage);
            }
            message.variance = self.current.sent[Side::Rows].variance * leverage / (1.0 - leverage);
        }

        let (mut scores, mut curvatures) = (vec![0.0; rows], vec![0.0; rows]);
        answer(&*self.problem.output, Denoiser::score, &message, &mut scores, &mut curvatures);
        // As in GAMP, the squared scores stand in for a precision that sums to less than nothing.
        let last_precision = 1.0 / (message.variance + self.current.sent[Side::Rows].variance);
        let mut precision =
            (-mean(&curvatures)).max(0.3 * last_precision.min(squared_norm(&scores) / rows as f64));
        // And labels that have gone silent keep the precision that they supplied.
        if self.current.has_collapsed {
            precision = precision.max(last_precision);
        }
        let faintest = LEAST_RIDGE / unit.max(self.row_power * self.problem.input.start().power());
        let precision = precision.max(faintest).min(1.0 / (message.variance + LEAST_RIDGE * unit));

        let sent = &mut self.current.sent[Side::Rows];
        let gap = |at: usize| {
            message.variance * scores[at] - leverage * (sent.mean[at] - message.mean[at])
        };
        let disagreement = sum_over(rows, |at| gap(at).powi(2))
            / (squared_norm(&message.mean) + rows as f64 * message.variance);
        let variance = (precision.recip() - message.variance).max(LEAST_RIDGE * unit);
        if self.current.is_fresh {
            sent.variance = variance;
        }
        sent.damp(|at| message.mean[at] + scores[at] / precision, variance, damping);
        (disagreement.sqrt(), message)
    }

    fn set_residual(&mut self, projections: &[f64]) {
        let wanted = self.current.sent[Side::Rows].mean.iter().zip(projections);
        self.residual
            .iter_mut()
            .zip(wanted)
            .for_each(|(residual, (wanted, projection))| *residual = wanted - projection);
    }

    fn denoise_evidence(&mut self) {
        answer(
            &*self.problem.input,
            Denoiser::denoise,
            &self.current.evidence,
            &mut self.estimate,
            &mut self.variances,
        );
    }
}

/// Calls a method of a denoiser on a whole message, in parallel parts if it is separable.
fn answer<'a>(
    denoiser: &(dyn Denoiser + 'a),
    method: fn(&(dyn Denoiser + 'a), usize, Message<'_>, &mut [f64], &mut [f64]),
    message: &Isotropic,
    first: &mut [f64],
    second: &mut [f64],
) {
    let mut block = Block::new(first);
    block.state[0] = second;
    let update = |block: Block<'_>| {
        let message = Message::shared(&message.mean[block.range()], message.variance);
        method(denoiser, block.first, message, block.work, block.state[0]);
        Sums::default()
    };
    if denoiser.is_separable() {
        block.update_in_parts(&update)
    } else {
        update(block)
    };
}

impl Step for Vamp<'_> {
    fn advance(&mut self, damping: f64) -> Measures {
        let damping =
            if self.current.is_fresh && !self.is_gaussian { [1.0, damping] } else { [damping; 2] };
        let projections =
            products(self.problem.operator, Side::Rows, &self.current.sent[Side::Columns].mean);
        let output_change = if self.is_gaussian {
            0.0
        } else {
            self.consult_output(&projections, damping[Side::Rows]).0
        };
        self.set_residual(&projections);
        self.current.is_fresh = false;

        let (leverage, shortfall) = self.regress();
        let (columns, floor) =
            (self.estimate.len(), VARIANCE_FLOOR * self.problem.input.start().power());
        let leverage = (leverage / columns as f64).clamp(f64::MIN_POSITIVE, 1.0);
        let Iterate { sent: [_, sent], evidence, .. } = &mut self.current;
        let variance = (sent.variance * (1.0 - leverage) / leverage).max(floor);
        evidence.damp(|at| sent.mean[at] + self.correction[at] / leverage, variance, 1.0);
        self.denoise_evidence();

        let variance = mean(&self.variances);
        let (slope, outgoing) = self.outgoing_variance(variance, self.current.evidence.variance);
        self.current.has_collapsed =
            outgoing <= (0.1 * self.current.sent[Side::Columns].variance).max(10.0 * floor);
        let (Iterate { sent: [_, sent], evidence, .. }, estimate) =
            (&mut self.current, &self.estimate);
        // At a fixed point the denoiser and the linear step agree.
        let disagreement =
            sum_over(columns, |at| (estimate[at] - sent.mean[at] - self.correction[at]).powi(2));
        let size = squared_norm(estimate)
            + columns as f64 * variance.min(self.problem.input.start().power()).max(floor);
        let gain = slope / (1.0 - slope);
        sent.damp(
            |at| estimate[at] + gain * (estimate[at] - evidence.mean[at]),
            outgoing,
            damping[Side::Columns],
        );
        Measures {
            variance,
            // The driver divides by the damping factor, which these do not depend on.
            change: damping[Side::Columns]
                * ((disagreement / size).sqrt() + output_change + shortfall),
            noise: squared_norm(&self.correction) / leverage / leverage / columns as f64,
        }
    }

    fn estimate(&self) -> &[f64] {
        &self.estimate
    }

    fn save(&mut self) {
        copy(&mut self.saved, &self.current);
    }

    fn restore(&mut self) {
        copy(&mut self.current, &self.saved);
        self.correction.fill(0.0);
        if self.current.is_fresh {
            self.estimate.copy_from_slice(&self.start.estimate);
            self.variances.copy_from_slice(&self.start.variances);
        } else {
            self.denoise_evidence();
        }
    }

    fn into_solution(self) -> Solution {
        // The rows' messages as they would be in GAMP, for which `z = p + v s`.
        let Self {
            problem,
            current: Iterate { sent: [output, input], evidence, is_fresh, .. },
            estimate,
            variances,
            ..
        } = self;
        let rows = output.mean.len();
        let ridge = (output.variance / input.variance)
            .clamp(LEAST_RIDGE * self.row_power, 1e60 * self.row_power);
        let leverage = self.linear.leverage(ridge) / rows as f64;
        let noise = ridge * input.variance;
        let mut projections = Isotropic {
            mean: products(problem.operator, Side::Rows, &estimate),
            variance: noise * leverage / (1.0 - leverage),
        };
        let is_resolved = !is_fresh && output.variance > 0.5 * noise;
        let scores: Vec<f64> =
            (0..rows)
                .map(|at| {
                    if is_resolved { (output.mean[at] - projections.mean[at]) / noise } else { 0.0 }
                })
                .collect();
        projections
            .mean
            .iter_mut()
            .zip(&scores)
            .for_each(|(mean, score)| *mean -= projections.variance * score);
        drop((self.saved, self.start, input));
        Solution {
            method: Method::Vamp,
            evidence: evidence.into_beliefs(),
            projections: projections.into_beliefs(),
            ..Solution::unreviewed(estimate, variances, scores)
        }
    }
}

fn copy(to: &mut Iterate, from: &Iterate) {
    to.sent.iter_mut().zip(&from.sent).for_each(|(to, from)| to.copy_from(from));
    to.evidence.copy_from(&from.evidence);
    (to.is_fresh, to.has_collapsed) = (from.is_fresh, from.has_collapsed);
}
