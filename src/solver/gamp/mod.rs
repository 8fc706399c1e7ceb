//! Generalised approximate message passing (Rangan, 2011), reading the matrix once an iteration.

mod entrywise;
mod half_step;
mod increments;
mod offset;

use entrywise::Entrywise;
use half_step::{HalfStep, Vectors};
use increments::Increments;
use offset::{Correction, OffsetNode, exert};

use super::driver::{Measures, Step, VARIANCE_FLOOR};
use super::profile::Profile;
use super::{Problem, Solution, Start};
use crate::numeric::mix;
use crate::numeric::vector::product;
use crate::operator::{Block, Side, Split, Sums};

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
    entrywise: Option<Entrywise>,
    totals: Totals,
}

impl Iterate {
    fn copy_from(&mut self, other: &Self) {
        self.sides.iter_mut().zip(&other.sides).for_each(|(ours, theirs)| ours.copy_from(theirs));
        self.nodes.copy_from_slice(&other.nodes);
        self.entrywise.clone_from(&other.entrywise);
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
    /// What the rows exert on each offset.
    exerted: Vec<[f64; 2]>,
    /// How the rows are shared, if this rank keeps only its own up to date.
    split: Option<&'a Split<'a>>,
    backwards: bool,
    increments: Option<Increments>,
    /// The prior's power, weighted by the columns' scales.
    start_power: f64,
}

impl<'a> Gamp<'a> {
    pub fn new(problem: &'a Problem<'a>, profile: &'a Profile, start: Start) -> Self {
        let shape = problem.matrix.shape();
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
            entrywise: profile.has_pattern.then(|| Entrywise::new(problem.matrix)),
        };
        Self {
            problem,
            profile,
            work: Side::BOTH.map(|side| vec![0.0; shape.count(side)]),
            ready: None,
            corrections: vec![Correction::default(); current.nodes.len()],
            exerted: vec![[0.0; 2]; current.nodes.len()],
            split: problem.matrix.split().filter(|_| {
                !profile.has_pattern
                    && problem.output.is_separable()
                    && problem.matrix.fused_side() == Some(Side::Rows)
            }),
            backwards: false,
            increments: Increments::new(problem.matrix, profile),
            start_power: problem.input.start().power() * shape.columns as f64,
            saved: current.clone(),
            current,
        }
    }

    /// Multiplies by the lines of one side and denoises them. Where the operator can, it forms the
    /// other side's products in the same pass.
    fn half_step(&mut self, side: Side, spread: f64, damping: f64) -> Sums {
        let (operator, profile) = (self.problem.matrix, self.profile);
        let denoiser = [&*self.problem.output, &*self.problem.input][side];
        let spread = spread * profile.mean_square;
        let own_spreads = self.current.entrywise.as_ref().map(|own| &own.spreads[side][..]);
        let corrections = &self.corrections;
        let step = HalfStep { side, denoiser, profile, corrections, spread, own_spreads, damping };
        let update = |block: Block<'_>| step.update(block);

        let order = [side as usize, side.other() as usize];
        let [ours, theirs] = self.current.sides.get_disjoint_mut(order).expect("two sides");
        let [work, other_work] = self.work.get_disjoint_mut(order).expect("two sides");
        ours.shared_variance = step.shared_variance();
        if self.ready.take() != Some(side) {
            if denoiser.is_separable() && operator.fused_side() == Some(side) {
                self.ready = Some(side.other());
                self.backwards = !self.backwards;
                let mut block = ours.block(work, self.backwards);
                if let Some(split) = self.split {
                    block = split.own_part(block);
                }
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

    /// The rows' half step, and all the sums over them. Ranks add theirs up in one all-reduce.
    fn row_step(&mut self, variance: f64, damping: f64) -> Sums {
        let mut sums = self.half_step(Side::Rows, variance, damping);
        let [output, input] = &self.current.sides;
        let rows = self.split.map_or(0..output.answer.len(), Split::own_rows);
        for (exerted, offset) in self.exerted.iter_mut().zip(&self.profile.offsets) {
            *exerted = exert(offset, output, rows.clone());
        }
        if let Some(split) = self.split {
            let (pulls, exerted) = (&mut self.work[Side::Columns], self.exerted.as_flattened_mut());
            split.sum(&mut [pulls, &mut sums.0, exerted], &input.answer);
        }
        sums
    }
}

impl Step for Gamp<'_> {
    fn advance(&mut self, damping: f64) -> Measures {
        let old = self.current.totals;
        let is_first = old.damped_variance == 0.0;
        let damping = if is_first { 1.0 } else { damping };
        let (offsets, columns) =
            (&self.profile.offsets, self.problem.matrix.shape().columns as f64);
        let floor = VARIANCE_FLOOR * old.power.max(self.start_power);
        let damped_variance = mix(old.damped_variance, old.variance.max(floor), damping);

        let matrix = (self.problem.matrix, self.profile);
        let Iterate { sides: [_, input], nodes, entrywise, .. } = &mut self.current;
        if let Some(entrywise) = entrywise {
            entrywise.for_rows(matrix, input, floor / columns, damping);
        }
        for ((node, offset), correction) in nodes.iter_mut().zip(offsets).zip(&mut self.corrections)
        {
            *correction =
                node.for_rows(offset, &input.answer, &input.second, floor / columns, damping);
        }
        let Sums([change, size, mut precision, square]) = self.row_step(damped_variance, damping);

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

        let mut noise = square / precision / precision / self.profile.mean_square;
        if let Iterate { sides, entrywise: Some(entrywise), .. } = &mut self.current {
            entrywise.for_columns(matrix, sides, floor / columns, damping);
            noise = entrywise.noise(self.profile, &sides[Side::Rows]);
        }
        let nodes = self.current.nodes.iter_mut().zip(&self.exerted);
        for ((node, &exerted), correction) in nodes.zip(&mut self.corrections) {
            *correction = node.for_columns(exerted, damping);
        }
        let Sums([plain_variance, variance, square_estimate, _]) =
            self.half_step(Side::Columns, precision, damping);
        self.current.totals =
            Totals { variance, power: variance + square_estimate, damped_variance, precision };

        let rows = self.problem.matrix.shape().rows as f64;
        Measures {
            variance: plain_variance / columns,
            change: (change / (size + rows * self.current.sides[Side::Rows].shared_variance))
                .sqrt()
                / damping,
            noise,
        }
    }

    fn learn(&mut self) -> f64 {
        if let Some(split) = self.split.filter(|_| self.problem.output.learner().is_some()) {
            let message = &mut self.current.sides[Side::Rows].message;
            split.gather([&mut message.mean[..], &mut message.variance]);
        }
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
        if let Some(split) = self.split {
            let Vectors { answer, message, .. } = &mut output;
            split.gather([&mut answer[..], &mut message.mean, &mut message.variance]);
        }
        Solution {
            evidence: input.take_message(),
            projections: output.take_message(),
            offset_precisions: nodes.iter().map(|node| node.precision).collect(),
            ..Solution::unreviewed(input.answer, input.second, output.answer)
        }
    }
}
