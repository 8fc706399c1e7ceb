//! Generalised approximate message passing (Rangan, 2011), reading the matrix once an iteration.

mod half_step;
mod increments;
mod offset;

use half_step::{HalfStep, Vectors};
use increments::Increments;
use offset::{Correction, OffsetNode};

use super::driver::{Measures, Step, VARIANCE_FLOOR};
use super::profile::Profile;

use super::{Problem, Solution, Start};

use crate::numeric::mix;
use crate::numeric::vector::product;
use crate::operator::{Block, Side, Sums};

/// The sums over the coefficients and the rows that the next half step needs.
#[derive(Clone, Copy, Debug)]
struct Totals {
    /// The coefficients' variance and power, each weighted by its column's scale.
    variance: f64,
    power: f64,
    /// The damped variance behind the rows' messages, or zero before the first iteration.
    damped_variance: f64,
    /// The precision that the rows supply.
    precision: f64,
}

#[derive(Clone, Debug)]
struct Iterate {
    sides: [Vectors; 2],
    nodes: Vec<OffsetNode>,
    totals: Totals,
}

impl Iterate {
    fn copy_from(&mut self, other: &Self) {
        self.sides.iter_mut().zip(&other.sides).for_each(|(ours, theirs)| ours.copy_from(theirs));
        self.nodes.copy_from_slice(&other.nodes);
        self.totals = other.totals;
    }
}

pub(super) struct Gamp<'a> {
    problem: &'a Problem<'a>,
    profile: &'a Profile,
    current: Iterate,
    saved: Iterate,
    /// The products with the rows and with the columns.
    work: [Vec<f64>; 2],
    /// The side whose products the last half step has already formed.
    ready: Option<Side>,
    corrections: Vec<Correction>,
    backwards: bool,
    increments: Option<Increments>,
    /// The prior's power, weighted by the columns' scales.
    start_power: f64,
}

impl<'a> Gamp<'a> {
    pub fn new(problem: &'a Problem<'a>, profile: &'a Profile, start: Start) -> Self {
        let shape = problem.operator.shape();
        let Start { estimate, variances, mut scores, offset_precisions, .. } = start;
        if scores.len() != shape.rows {
            scores = vec![0.0; shape.rows];
        }
        let resting = |(index, offset)| {
            OffsetNode::resting(
                offset,
                &estimate,
                &scores,
                offset_precisions.get(index).copied().unwrap_or(0.0),
            )
        };
        let nodes: Vec<_> = profile.offsets.iter().enumerate().map(resting).collect();
        let variance = profile.scaled_sum(Side::Columns, &variances);
        let power = variance + profile.scaled_sum(Side::Columns, &product(&estimate, &estimate));
        let current = Iterate {
            sides: [
                Vectors::new(Side::Rows, profile, scores, vec![0.0; shape.rows]),
                Vectors::new(Side::Columns, profile, estimate, variances),
            ],
            totals: Totals { variance, power, damped_variance: 0.0, precision: 0.0 },
            nodes,
        };
        Self {
            problem,
            profile,
            work: Side::BOTH.map(|side| vec![0.0; shape.count(side)]),
            ready: None,
            corrections: vec![Correction::default(); current.nodes.len()],
            backwards: false,
            increments: Increments::new(problem.operator, profile),
            start_power: problem.input.start().power() * shape.columns as f64,
            saved: current.clone(),
            current,
        }
    }

    /// Multiplies by the lines of one side and denoises them. Where the operator can, it forms the
    /// other side's products in the same pass.
    fn half_step(&mut self, side: Side, spread: f64, damping: f64) -> Sums {
        let (operator, profile) = (self.problem.operator, self.profile);
        let denoiser = [&*self.problem.output, &*self.problem.input][side];
        let spread = spread * profile.mean_square;
        let step =
            HalfStep { side, denoiser, profile, corrections: &self.corrections, spread, damping };
        let update = |block: Block<'_>| step.update(block);

        let order = [side as usize, side.other() as usize];
        let [ours, theirs] = self.current.sides.get_disjoint_mut(order).expect("two sides");
        let [work, other_work] = self.work.get_disjoint_mut(order).expect("two sides");
        ours.shared_variance = step.shared_variance();
        if self.ready.take() != Some(side) {
            if denoiser.is_separable() && operator.fused_side() == Some(side) {
                self.ready = Some(side.other());
                self.backwards = !self.backwards;
                let block = ours.block(work, self.backwards);
                return match &mut self.increments {
                    Some(increments) => increments.round_trip(
                        operator,
                        side,
                        &theirs.answer,
                        block,
                        &update,
                        other_work,
                    ),
                    None => operator.round_trip(side, &theirs.answer, block, &update, other_work),
                };
            }
            operator.multiply(side, &theirs.answer, work);
        }
        let block = ours.block(work, false);
        if denoiser.is_separable() { block.update_in_parts(&update) } else { update(block) }
    }
}

impl Step for Gamp<'_> {
    fn advance(&mut self, damping: f64) -> Measures {
        let old = self.current.totals;
        let is_first = old.damped_variance == 0.0;
        let damping = if is_first { 1.0 } else { damping };
        let (offsets, columns) =
            (&self.profile.offsets, self.problem.operator.shape().columns as f64);
        let floor = VARIANCE_FLOOR * old.power.max(self.start_power);
        let damped_variance = mix(old.damped_variance, old.variance.max(floor), damping);

        let Iterate { sides: [_, input], nodes, .. } = &mut self.current;
        for ((node, offset), correction) in nodes.iter_mut().zip(offsets).zip(&mut self.corrections)
        {
            *correction =
                node.for_rows(offset, &input.answer, &input.second, floor / columns, damping);
        }
        let Sums([change, size, mut precision, square]) =
            self.half_step(Side::Rows, damped_variance, damping);

        // Labels go silent once the estimate satisfies them all by a wide margin. The precision
        // that they supplied has not gone away.
        if old.variance <= floor.max(0.1 * old.damped_variance) {
            precision = precision.max(old.precision);
        }
        precision = mix(old.precision, precision, damping);
        // A likelihood that is not log-concave can sum to a negative precision. Under the true
        // model the squared scores have the same mean.
        precision = precision.max(
            0.3 * if is_first { square.min(precision.abs()) } else { square.min(old.precision) },
        );
        if precision == 0.0 {
            precision = columns / (damped_variance * self.profile.mean_square);
        }

        let Iterate { sides: [output, _], nodes, .. } = &mut self.current;
        for ((node, offset), correction) in nodes.iter_mut().zip(offsets).zip(&mut self.corrections)
        {
            *correction = node.for_columns(offset, &output.answer, &output.second, damping);
        }
        let Sums([plain_variance, variance, square_estimate, _]) =
            self.half_step(Side::Columns, precision, damping);
        self.current.totals =
            Totals { variance, power: variance + square_estimate, damped_variance, precision };

        let rows = self.problem.operator.shape().rows as f64;
        Measures {
            variance: plain_variance / columns,
            change: (change / (size + rows * self.current.sides[Side::Rows].shared_variance))
                .sqrt()
                / damping,
            noise: square / precision / precision / self.profile.mean_square,
        }
    }

    fn learn(&mut self) -> f64 {
        let learn = |side| self.problem.learn(side, self.current.sides[side].message());
        Side::BOTH.map(learn).iter().sum()
    }

    fn estimate(&self) -> &[f64] {
        &self.current.sides[Side::Columns].answer
    }

    fn save(&mut self) {
        self.saved.copy_from(&self.current);
    }

    fn restore(&mut self) {
        self.current.copy_from(&self.saved);
        self.ready = None;
        self.increments.iter_mut().for_each(Increments::forget);
    }

    fn into_solution(self) -> Solution {
        let Iterate { sides: [mut output, mut input], nodes, .. } = self.current;
        Solution {
            evidence: input.take_message(),
            projections: output.take_message(),
            offset_precisions: nodes.iter().map(|node| node.precision).collect(),
            ..Solution::unreviewed(input.answer, input.second, output.answer)
        }
    }
}
