//! State evolution (4.27) at one ratio, as a map on the laws of the messages to the two sides.

use super::columns::Columns;
use super::law::Law;
use super::linear::linear_step;
use super::rows::Rows;
use super::side::{Response, Side};
use crate::ensemble::Spectrum;
use crate::numeric::steady::{Flow, settle};
use crate::{Error, Result};

/// The places in a pair of the columns' side, which has the penalty, and of the rows'.
pub(super) const INPUT: usize = 0;
pub(super) const OUTPUT: usize = 1;

/// Both costs gain a ridge, and are smoothed, by this share of their stiffness. Every problem then
/// has one fixed point, and one that leans on these additions has no minimiser of its own.
const REGULARITY: f64 = 1e-30;

/// An error below this share of the power is exact recovery.
const EXACT: f64 = 1e-13;

/// An estimate with a smaller share of non-zero coefficients is zero.
const EMPTY: f64 = 1e-14;

/// A ridge below this share of the mean eigenvalue is lost on a spectrum that reaches zero.
const UNRESOLVED: f64 = 1e-24;

/// Under a bounded cost the estimate can grow until rounding stops it. One with this many times the
/// signal's power has done so.
const RUNAWAY: f64 = 1e8;

/// A cost that is not convex need not have a replica-symmetric solution at all.
pub(super) const NO_FIXED_POINT: Error = Error::NoTheory {
    reason: "a cost is not convex, and no replica-symmetric fixed point was found; try a stronger \
             penalty, or a less concave cost",
};

pub(super) struct System<'a> {
    pub columns: Columns<'a>,
    pub rows: Rows<'a>,
    pub spectrum: Spectrum,
    /// The added ridge and the added smoothing, for the columns and for the rows.
    tether: [f64; 2],
    softness: [f64; 2],
    /// A step of the natural size for the columns.
    first_step: f64,
}

/// The messages to the columns and to the rows, and what comes of them.
#[derive(Clone, Copy)]
pub(super) struct State<'s> {
    pub system: &'s System<'s>,
    pub to: [Law; 2],
    pub from: [Law; 2],
    next: [Law; 2],
    pub estimate: Response,
}

impl<'a> System<'a> {
    pub fn new(columns: Columns<'a>, rows: Rows<'a>, spectrum: Spectrum) -> Self {
        let stiffnesses =
            [columns.strength * columns.stiffness(), spectrum.mean() * rows.stiffness];
        let known = stiffnesses.into_iter().filter(|&stiffness| stiffness > 0.0);
        let [least, most] =
            [f64::min, f64::max].map(|pick| known.clone().reduce(pick).unwrap_or(1.0));
        let units = [1.0, spectrum.mean()];
        Self {
            tether: units.map(|unit| REGULARITY * least / unit),
            softness: units.map(|unit| REGULARITY * unit / most),
            first_step: most.recip(),
            columns,
            rows,
            spectrum,
        }
    }

    pub fn is_convex(&self) -> bool {
        self.columns.is_convex() && self.rows.is_convex
    }

    /// What a side's own cost sees of a message, after the smoothing and the ridge.
    pub fn felt(&self, side: usize, law: Law) -> Law {
        let step = law.step + self.softness[side];
        let kept = (1.0 + step * self.tether[side]).recip();
        Law { gain: kept * law.gain, noise: kept * kept * law.noise, step: kept * step }
    }

    fn softened(&self, side: usize, law: Law) -> Result<Law> {
        // A cost that is concave on average replies with a negative precision.
        if law.step < 0.0 && !self.is_convex() {
            return Err(NO_FIXED_POINT);
        }
        Ok(Law { step: law.step + self.softness[side], ..law })
    }

    fn ask_columns(&self, law: Law) -> Result<(Response, Law)> {
        let law = self.felt(INPUT, law);
        let estimate = self.columns.integrate_response(law)?;
        Ok((estimate, self.softened(INPUT, estimate.reply(law, self.tether[INPUT]))?))
    }

    fn ask_rows(&self, law: Law) -> Result<Law> {
        self.softened(OUTPUT, self.rows.reply(self.felt(OUTPUT, law), self.tether[OUTPUT])?)
    }

    /// The state with these messages. A side whose message is that of `known` is not asked again.
    fn state(&self, to: [Law; 2], known: Option<&State<'_>>) -> Result<State<'_>> {
        let same = |side: usize| known.filter(|known| known.to[side] == to[side]);
        let (estimate, from_input) = match same(INPUT) {
            Some(known) => (known.estimate, known.from[INPUT]),
            None => self.ask_columns(to[INPUT])?,
        };
        let from_output = same(OUTPUT)
            .map_or_else(|| self.ask_rows(to[OUTPUT]), |known| Ok(known.from[OUTPUT]))?;
        let from = [from_input, from_output];
        Ok(State { system: self, to, from, next: linear_step(&self.spectrum, from)?, estimate })
    }

    /// One iteration in the order of (4.27), from the messages that the two sides last sent.
    fn sweep(&self, from: [Law; 2]) -> Result<State<'_>> {
        let to_output = linear_step(&self.spectrum, from)?[OUTPUT];
        let from_output = self.ask_rows(to_output)?;
        let to_input = linear_step(&self.spectrum, [from[INPUT], from_output])?[INPUT];
        let (estimate, from_input) = self.ask_columns(to_input)?;
        let from = [from_input, from_output];
        let next = linear_step(&self.spectrum, from)?;
        Ok(State { system: self, to: [to_input, to_output], from, next, estimate })
    }

    /// Messages that say nothing about the rows, and that the estimate is zero to within `step`.
    fn start(&self, step: f64) -> [Law; 2] {
        [step, self.tether[OUTPUT].recip()].map(Law::silent)
    }

    /// The mean squared error after each iteration.
    pub fn evolution(self) -> impl Iterator<Item = Result<f64>> {
        let mut from = self.start(self.first_step);
        std::iter::repeat_with(move || {
            self.rows.effort.restart();
            let state = self.sweep(from)?;
            from = state.from;
            Ok(state.mse())
        })
    }

    /// Plain iteration, for when Newton's method stopped at `last`. If all the rows get the same
    /// message, it can put them all on a kink, where the map jumps but the estimate does not.
    fn iterate(&self, from: [Law; 2], last: &State<'_>) -> Result<State<'_>> {
        // A search that ran out of effort says nothing about the minimiser.
        self.rows.effort.check()?;
        last.check_minimiser()?;
        let mut state = self.sweep(from)?;
        for _ in 0..20 {
            let Ok(next) = self.sweep(state.from) else { break };
            if state.change(&next) < 1e-12 {
                return Ok(next);
            }
            state = next;
        }
        Err(Error::Unsolved { what: "the fixed point of state evolution", last: last.mse() })
    }

    /// The fixed point, searching first from the messages of a `nearby` one, which it replaces.
    pub fn solve(&self, nearby: &mut Option<[Law; 2]>) -> Result<State<'_>> {
        self.search(nearby).map_err(|error| match error {
            Error::TooCostly { .. } => error,
            _ if self.is_convex() => error,
            _ => NO_FIXED_POINT,
        })
    }

    fn search(&self, nearby: &mut Option<[Law; 2]>) -> Result<State<'_>> {
        if self.columns.is_sparse() {
            match self.sweep(self.start(self.softness[INPUT])) {
                Ok(from_zero) if from_zero.is_empty()? => return Ok(from_zero),
                Err(error) if self.is_convex() => return Err(error),
                _ => {}
            }
        }
        let steps = [self.first_step, self.first_step * self.spectrum.mean()];
        let vague = steps.map(|step| Law { gain: 0.5, noise: 0.25, step });
        let state = match nearby.and_then(|to| settle(self.state(to, None).ok()?, 1e-3).ok()) {
            Some(state) => state,
            None => settle(self.sweep(vague)?, 0.3).or_else(|last| self.iterate(vague, &last))?,
        };
        if !self.is_convex() && state.estimate.point.square > RUNAWAY {
            return Err(NO_FIXED_POINT);
        } else if !state.is_exact() && !state.is_empty()? {
            state.check_minimiser()?;
        }
        *nearby = Some(state.to);
        Ok(state)
    }
}

impl State<'_> {
    pub fn is_exact(&self) -> bool {
        self.estimate.error.square < EXACT
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.system.columns.sparsity(self.system.felt(INPUT, self.to[INPUT]))? < EMPTY)
    }

    pub fn mse(&self) -> f64 {
        if self.is_exact() { 0.0 } else { self.estimate.error.square * self.system.columns.power() }
    }

    /// How much the estimate and the rows' precision differ at another state, relatively.
    fn change(&self, other: &Self) -> f64 {
        let [ours, theirs] = [self, other].map(|State { estimate, to, .. }| {
            [estimate.error.square + EXACT, estimate.point.square, to[OUTPUT].step]
        });
        (0..3).map(|k| (ours[k] - theirs[k]).abs() / (ours[k] + 1e-250)).sum()
    }

    fn check_minimiser(&self) -> Result<()> {
        let System { tether, softness, spectrum, rows, .. } = self.system;
        let is_noisy = rows.teacher.channel.gaussian_noise() != Some(0.0);
        let [input, output] = self.from;
        let inverts_noise = is_noisy && output.step < UNRESOLVED * spectrum.mean() * input.step;
        let steps = [INPUT, OUTPUT].map(|side| (self.to[side].step, self.from[side].step));
        let leans = |share: &dyn Fn(usize, (f64, f64)) -> f64| {
            (0..2).any(|side| share(side, steps[side]) > 1e-9)
        };
        let reason = if leans(&|side, (to, from)| softness[side] / (to + from)) {
            "no estimate meets all the constraints"
        } else if leans(&|side, (to, from)| tether[side] / (to.recip() + from.recip())) {
            "the data are separable, or too few to determine the estimate; add a penalty"
        } else if inverts_noise && spectrum.range().0 == 0.0 {
            "singular values near zero make the estimate grow without bound; add a penalty"
        } else {
            return Ok(());
        };
        Err(Error::NoUniqueMinimiser { reason })
    }
}

impl Flow<6> for State<'_> {
    fn moved(&self, offset: [f64; 6]) -> Result<Self> {
        let to = [self.to[INPUT].moved(&offset[..3]), self.to[OUTPUT].moved(&offset[3..])];
        self.system.state(to, Some(self))
    }

    fn velocity(&self, other: &Self) -> [f64; 6] {
        let [here, there] = [other.to, other.next]
            .map(|laws| [INPUT, OUTPUT].map(|side| laws[side].coordinates(self.to[side].anchor())));
        std::array::from_fn(|k| there[k / 3][k % 3] - here[k / 3][k % 3])
    }

    fn discrepancy(&self, other: &Self) -> f64 {
        self.change(other) + (other.to[INPUT].step / self.to[INPUT].step - 1.0).abs()
    }

    fn is_in_sink(&self) -> bool {
        self.is_exact()
    }
}
