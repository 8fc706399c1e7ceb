//! Vector approximate message passing, in its two-layer form (Abbara, 2020, equation 4.11).
//!
//! The linear step and the two denoisers pass each other Gaussian messages, each with what it was
//! just told taken out. A Gaussian channel's message never changes, which leaves equation 3.6.

mod isotropic;
mod rows;

use isotropic::Isotropic;

use super::driver::{Measures, Step, VARIANCE_FLOOR};
use super::query::ask;
use super::{Method, Problem, Solution, Start};
use crate::denoiser::Denoiser;
use crate::linear::LinearStep;
use crate::numeric::vector::{mean, squared_norm, sum_over};
use crate::operator::{Side, products};
use crate::random::{signs, stream};
use crate::{Error, Precisions, Result};

/// The input denoiser's message is at most this much vaguer than the signal is large. One that is
/// not log-concave can otherwise send a negative variance.
const VAGUEST: f64 = 10.0;

#[derive(Clone, Debug)]
struct Iterate {
    /// The messages into the linear step, from the output denoiser and from the input one.
    sent: [Isotropic; 2],
    /// The message to the input denoiser.
    evidence: Isotropic,
    /// The message to the output denoiser, which is empty unless that learns.
    projections: Isotropic,
    /// Whether no step has been taken yet.
    is_fresh: bool,
    /// Whether the input message's variance has just plunged, or is at its floor.
    has_collapsed: bool,
}

impl Iterate {
    fn copy_from(&mut self, other: &Self) {
        self.sent.iter_mut().zip(&other.sent).for_each(|(ours, theirs)| ours.copy_from(theirs));
        self.evidence.copy_from(&other.evidence);
        self.projections.clone_from(&other.projections);
        (self.is_fresh, self.has_collapsed) = (other.is_fresh, other.has_collapsed);
    }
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
    /// The mean squared norm of a row.
    row_power: f64,
    /// The mean square of a coefficient, before any data.
    start_power: f64,
    start: Start,
    oracle: Option<Precisions>,
}

struct Regression {
    leverage: f64,
    /// The relative error of an iterative step that fell short.
    shortfall: f64,
}

/// The mean squared norm of a row, which the leverage gives at a ridge far above every eigenvalue.
pub(super) fn row_power(problem: &Problem<'_>, linear: &dyn LinearStep) -> Result<f64> {
    let shape = problem.matrix.shape();
    let probe = |index| {
        squared_norm(&products(
            problem.matrix,
            Side::Rows,
            &signs(shape.columns, &mut stream(1, index)),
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
        mut start: Start,
        oracle: Option<Precisions>,
    ) -> Self {
        let (shape, start_power) = (problem.matrix.shape(), problem.input.start().power());
        if start.scores.len() != shape.rows {
            (start.scores, start.message_variances) = (Vec::new(), None);
        }
        let variance = mean(&start.variances).max(VARIANCE_FLOOR * start_power);
        let sent_variance = oracle.map_or(variance, |fixed| fixed.from_input.recip());
        let from_input = Isotropic { mean: start.estimate.clone(), variance: sent_variance };
        let from_output = match problem.output.gaussian() {
            Some((observations, variance)) => Isotropic { mean: observations.to_vec(), variance },
            None => Isotropic { mean: vec![0.0; shape.rows], variance: f64::INFINITY },
        };
        let current = Iterate {
            evidence: from_input.clone(),
            projections: Isotropic { mean: Vec::new(), variance: 1.0 },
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
            row_power,
            start_power,
            start,
            oracle,
        };
        if let Some([_, incoming]) = vamp.start.message_variances {
            // At a fixed point the input message balances the data's pull, `A^T s`.
            let pull = products(problem.matrix, Side::Columns, &vamp.start.scores);
            let (_, outgoing) = vamp.reply(variance, incoming);
            vamp.current.sent[Side::Columns]
                .set(|at| vamp.estimate[at] - outgoing * pull[at], outgoing);
        }
        vamp
    }

    /// For the input denoiser's mean `variance` under a message of variance `incoming`: its mean
    /// slope, and the variance of its own message.
    fn reply(&self, variance: f64, incoming: f64) -> (f64, f64) {
        if let Some(fixed) = self.oracle {
            return (fixed.input_share(), fixed.from_input.recip());
        }
        let power = self.start_power.max(squared_norm(&self.estimate) / self.estimate.len() as f64);
        let vaguest = (VAGUEST * power).min(1e8 * incoming);
        let slope = (variance / incoming).min(vaguest / (vaguest + incoming));
        (slope, (incoming * slope / (1.0 - slope)).max(VARIANCE_FLOOR * power))
    }

    /// Runs the linear step, given the `projections` of the input message.
    fn regress(&mut self, projections: &[f64]) -> Regression {
        let [output, input] = &self.current.sent;
        let pairs = output.mean.iter().zip(projections);
        self.residual
            .iter_mut()
            .zip(pairs)
            .for_each(|(residual, (wanted, found))| *residual = wanted - found);
        let ridge = output.variance / input.variance;
        if ridge.is_nan() {
            return Regression { leverage: f64::NAN, shortfall: f64::NAN };
        }
        Regression {
            leverage: self.linear.leverage(ridge),
            shortfall: self.linear.solve(&self.residual, ridge, &mut self.correction),
        }
    }

    fn denoise_evidence(&mut self) {
        ask(
            &*self.problem.input,
            Denoiser::denoise,
            self.current.evidence.message(),
            &mut self.estimate,
            &mut self.variances,
        );
    }
}

impl Step for Vamp<'_> {
    fn advance(&mut self, damping: f64) -> Measures {
        let projections =
            products(self.problem.matrix, Side::Rows, &self.current.sent[Side::Columns].mean);
        let is_gaussian = self.problem.output.gaussian().is_some();
        let row_disagreement =
            if is_gaussian { 0.0 } else { self.consult_output(&projections, damping) };
        self.current.is_fresh = false;

        let Regression { leverage, shortfall } = self.regress(&projections);
        if self.problem.output.learner().is_some() {
            let share = leverage / projections.len() as f64;
            self.current.projections = self.cavity(&projections, share);
        }
        let (columns, floor) = (self.estimate.len(), VARIANCE_FLOOR * self.start_power);
        let measured = (leverage / columns as f64).clamp(f64::MIN_POSITIVE, 1.0);
        let leverage = self.oracle.map_or(measured, |fixed| fixed.input_share());
        let Iterate { sent: [_, sent], evidence, .. } = &mut self.current;
        let incoming = (sent.variance * (1.0 - leverage) / leverage).max(floor);
        evidence.set(|at| sent.mean[at] + self.correction[at] / leverage, incoming);
        self.denoise_evidence();

        let variance = mean(&self.variances);
        let (slope, outgoing) = self.reply(variance, incoming);
        let (Iterate { sent: [_, sent], evidence, has_collapsed, .. }, estimate) =
            (&mut self.current, &self.estimate);
        *has_collapsed = outgoing <= (0.1 * sent.variance).max(10.0 * floor);
        // At a fixed point the denoiser and the linear step agree.
        let disagreement =
            sum_over(columns, |at| (estimate[at] - sent.mean[at] - self.correction[at]).powi(2));
        let size =
            squared_norm(estimate) + columns as f64 * variance.min(self.start_power).max(floor);
        let gain = slope / (1.0 - slope);
        sent.damp(|at| estimate[at] + gain * (estimate[at] - evidence.mean[at]), outgoing, damping);
        Measures {
            variance,
            change: (disagreement / size).sqrt() + row_disagreement + shortfall,
            noise: squared_norm(&self.correction) / leverage / leverage / columns as f64,
        }
    }

    fn learn(&mut self) -> f64 {
        let problem = self.problem;
        let mut change = problem.learn(Side::Columns, self.current.evidence.message());
        if problem.output.learner().is_some() {
            change += problem.learn(Side::Rows, self.current.projections.message());
            if let Some((_, variance)) = problem.output.gaussian() {
                self.current.sent[Side::Rows].variance = variance;
            }
        }
        change
    }

    fn estimate(&self) -> &[f64] {
        &self.estimate
    }

    fn save(&mut self) {
        self.saved.copy_from(&self.current);
    }

    fn restore(&mut self) {
        self.current.copy_from(&self.saved);
        self.correction.fill(0.0);
        if self.current.is_fresh {
            self.estimate.copy_from_slice(&self.start.estimate);
            self.variances.copy_from_slice(&self.start.variances);
        } else {
            self.denoise_evidence();
        }
    }

    fn into_solution(self) -> Solution {
        let (projections, scores) = self.rows_at_rest();
        drop((self.saved, self.start, self.current.sent));
        Solution {
            method: Method::Vamp,
            evidence: self.current.evidence.into_beliefs(),
            projections: projections.into_beliefs(),
            ..Solution::unreviewed(self.estimate, self.variances, scores)
        }
    }
}
