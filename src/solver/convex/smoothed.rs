//! The augmented Lagrangian, and Newton's steps on it.
//!
//! Each cost `f` with a corner is replaced by its Moreau envelope, centred at `t + step * slope` for
//! the last estimate of its `slope`. If the costs are convex, so is the sum, and it has a continuous
//! gradient.

use super::task::{Iterate, Task, beyond};
use crate::Proximal;
use crate::linear::{Hessian, Sequence, Spike};
use crate::numeric::roots::find_root;
use crate::numeric::vector::{add_scaled, dot, product, scaled, squared_norm, sum_over};
use crate::operator::{Side, products};

/// Levenberg and Marquardt's damping, relative to the gradient. More makes the steps zigzag.
const DAMPING: f64 = 1e-9;

/// The tethers' first precision, relative to the envelopes'.
const TETHER: f64 = 1e-3;

/// The envelopes on one side of the matrix.
struct Envelopes {
    /// Each centre is an anchor plus an offset. An anchor on a corner leaves the slope there, which
    /// is the offset over a tiny step, with all its digits.
    anchors: Vec<f64>,
    offsets: Vec<f64>,
    steps: Vec<f64>,
    /// The slopes on which they were centred.
    multipliers: Vec<f64>,
    found: Vec<Proximal>,
}

impl Envelopes {
    fn new(anchors: &[f64], slopes: &[f64], position: &[f64], steps: Vec<f64>) -> Self {
        let offset = |at: usize| position[at] - anchors[at] + steps[at] * slopes[at];
        Self {
            offsets: (0..anchors.len()).map(offset).collect(),
            anchors: anchors.to_vec(),
            multipliers: slopes.to_vec(),
            found: vec![Proximal::default(); anchors.len()],
            steps,
        }
    }

    fn slopes(&self) -> Vec<f64> {
        self.found.iter().map(|found| found.envelope.slope).collect()
    }

    fn points(&self) -> Vec<f64> {
        self.found.iter().map(|found| found.point).collect()
    }

    /// A cost that is concave is taken to be straight, so that Newton's step leads downhill.
    fn curvatures(&self) -> Vec<f64> {
        self.found.iter().map(|found| found.envelope.curvature.max(0.0)).collect()
    }

    /// What the envelopes add to the costs at their points.
    fn stretch(&self) -> f64 {
        0.5 * sum_over(self.steps.len(), |at| {
            self.steps[at] * self.found[at].envelope.slope.powi(2)
        })
    }
}

/// A change in the projections, and in the coefficients.
pub(super) type Move = [Vec<f64>; 2];

pub(super) struct Smoothed<'a> {
    task: Task<'a>,
    sides: [Envelopes; 2],
    spikes: Vec<Spike>,
    /// The coefficients, before the penalty's proximal step.
    position: Vec<f64>,
    gradient: Vec<f64>,
    /// The move since the envelopes were centred, and the precision with which each coefficient is
    /// tethered there.
    travel: Vec<f64>,
    tethers: Vec<f64>,
    /// The rounding error of the gradient, for each column.
    rounding: Vec<f64>,
    /// The fall that the last step promised, in the unit of the gradient. It is infinite if the step was cut short.
    pub promise: f64,
    systems: Sequence,
}

impl<'a> Smoothed<'a> {
    /// The function around an iterate, on which the rows exert these `pulls`.
    pub fn new(
        task: Task<'a>,
        iterate: &Iterate,
        pulls: &[f64],
        stiffness: f64,
        is_exact: bool,
    ) -> Self {
        let (columns, position) = (task.columns, &iterate.estimate);
        let mut found = vec![Proximal::default(); position.len()];
        let centre = |at: usize| position[at] + columns.steps[at] * pulls[at];
        columns.regulariser.proximal(centre, &columns.steps, &mut found);
        let slopes: Vec<f64> = found.iter().map(|found| found.envelope.slope).collect();
        // Slopes too steep for a soft envelope would throw its centre far away.
        let throw = squared_norm(&iterate.slopes).sqrt() * columns.gentle_step() / stiffness;
        let share = (task.rows.spread / throw).min(1.0);
        let graphs = [
            (&iterate.points[..], &scaled(&iterate.slopes, share)[..]),
            (position, &scaled(&slopes, share)),
        ];
        let sides = centred(task, position, graphs, stiffness);
        Self::of(task, sides, position.clone(), tethers(task, stiffness), is_exact)
    }

    /// The function of a shift along free columns, whose gradient is their product with the
    /// shifted dual variable.
    pub fn around_dual(free: Task<'a>, iterate: &Iterate) -> Self {
        let (Iterate { points, slopes, .. }, zeros) = (iterate, vec![0.0; free.columns.count()]);
        let steps = vec![if free.rows.is_smooth { 0.0 } else { free.rows.step }; points.len()];
        let rows = Envelopes::new(points, slopes, points, steps);
        Self::of(
            free,
            [rows, Envelopes::new(&zeros, &zeros, &zeros, zeros.clone())],
            zeros.clone(),
            zeros,
            true,
        )
    }

    fn of(
        task: Task<'a>,
        sides: [Envelopes; 2],
        position: Vec<f64>,
        tethers: Vec<f64>,
        is_exact: bool,
    ) -> Self {
        let (spikes, gradient, systems) =
            (Vec::new(), Vec::new(), Sequence::new(is_exact, !task.is_smooth()));
        let mut smoothed = Self {
            task,
            sides,
            spikes,
            travel: vec![0.0; position.len()],
            tethers,
            position,
            gradient,
            rounding: Vec::new(),
            promise: 0.0,
            systems,
        };
        smoothed.evaluate(None);
        smoothed.update_gradient();
        smoothed
    }

    /// Centres the envelopes on their current slopes: the proximal point method, on the dual.
    pub fn recentre(&mut self, stiffness: f64) {
        let [rows, columns] = self.sides.each_ref().map(|side| (side.points(), side.slopes()));
        let graphs = [(&rows.0[..], &rows.1[..]), (&columns.0[..], &columns.1[..])];
        self.sides = centred(self.task, &self.position, graphs, stiffness);
        self.tethers = tethers(self.task, stiffness);
        self.travel.fill(0.0);
        self.evaluate(None);
        self.update_gradient();
    }

    pub fn iterate(&self) -> Iterate {
        Iterate::new(self.sides[Side::Columns].points(), &self.sides[Side::Rows].found)
    }

    /// The gradient beyond its rounding error, as a change in the projections.
    pub fn unrest(&self) -> f64 {
        let steps = &self.task.columns.steps;
        let term =
            |at: usize| beyond(self.gradient[at], 0.25 * self.rounding[at]).powi(2) * steps[at];
        (self.task.rows.step * sum_over(steps.len(), term)).sqrt()
    }

    /// How one side's slopes have changed since they were centred.
    pub fn growth(&self, side: Side) -> Vec<f64> {
        let mut growth = self.sides[side].slopes();
        add_scaled(&mut growth, -1.0, &self.sides[side].multipliers);
        growth
    }

    /// How far the slopes and the position have moved since they were centred, in the same unit.
    pub fn drift(&self) -> f64 {
        let [rows, columns] = Side::BOTH.map(|side| {
            let growth = self.growth(side);
            dot(&product(&growth, &self.sides[side].steps), &growth)
        });
        (self.task.rows.step * (rows + columns + self.strain(&self.travel))).sqrt()
    }

    /// The function's value, less the tethers' energy.
    fn value(&self) -> f64 {
        let [rows, columns] = &self.sides;
        let costs = self.task.rows.total(&rows.points())
            + self.task.columns.regulariser.value(&columns.points());
        costs + rows.stretch() + columns.stretch()
    }

    /// Twice the tethers' energy after a move.
    fn strain(&self, change: &[f64]) -> f64 {
        sum_over(change.len(), |at| self.tethers[at] * change[at] * change[at])
    }

    /// Takes a Newton step to near the minimum on its line. Returns the move, if there was one.
    pub fn advance(&mut self) -> Option<Move> {
        let (task, [rows, columns]) = (self.task, &self.sides);
        let damping = (DAMPING * (self.unrest() / task.rows.spread).min(1.0)).max(1e-15);
        let mut diagonal = columns.curvatures();
        diagonal
            .iter_mut()
            .zip(&task.columns.steps)
            .for_each(|(entry, step)| *entry += damping / step);
        add_scaled(&mut diagonal, 1.0, &self.tethers);
        let hessian = Hessian {
            matrix: task.matrix,
            norms: &task.columns.norms,
            steps: &task.columns.steps,
            weights: rows.curvatures(),
            diagonal,
            spikes: &self.spikes,
        };
        let change = self.systems.solve(hessian, &scaled(&self.gradient, -1.0));
        let mut direction = [products(task.matrix, Side::Rows, &change), change];

        let length = self.search(&direction)?;
        let fall = -dot(&self.gradient, &direction[Side::Columns]);
        self.promise =
            if length < 0.3 { f64::INFINITY } else { (task.rows.step * length * fall).sqrt() };
        direction.iter_mut().flatten().for_each(|entry| *entry *= length);
        for (side, change) in self.sides.iter_mut().zip(&direction) {
            add_scaled(&mut side.offsets, 1.0, change);
        }
        add_scaled(&mut self.position, 1.0, &direction[Side::Columns]);
        add_scaled(&mut self.travel, 1.0, &direction[Side::Columns]);
        self.update_gradient();
        Some(direction)
    }

    /// The length at which the slope along `direction` has nearly vanished, where it leaves the
    /// envelopes evaluated.
    fn search(&mut self, direction: &Move) -> Option<f64> {
        let descent = -dot(&self.gradient, &direction[Side::Columns]);
        if !(descent > 0.0 && descent.is_finite()) {
            return None;
        }
        let (mut evaluated, before) = (0.0, self.sides.each_ref().map(Envelopes::slopes));
        let strain = self.strain(&direction[Side::Columns]);
        // A full step down an exponential tail keeps 37% of the slope. Taking no more lets the other
        // rows settle at Newton's rate, which bares a direction of escape.
        let gentle =
            if self.systems.is_exact && self.task.rows.can_escape() { -0.45 } else { -0.1 };
        // Unless it is convex, a gentle slope may lie beyond a ridge.
        let ceiling = (!self.task.is_convex()).then(|| self.value());
        let slack = dot(&product(&self.tethers, &self.travel), &direction[Side::Columns]);
        let mut slope = |length: f64| {
            evaluated = length;
            self.evaluate(Some((direction, length)));
            let tension = length * (slack + 0.5 * length * strain);
            if ceiling
                .is_some_and(|ceiling| self.value() + tension > ceiling + 1e-12 * ceiling.abs())
            {
                return 1.0;
            }
            // The changes in the slopes keep digits that their sum would lose.
            let rise = |side: Side| {
                let found = &self.sides[side].found;
                sum_over(found.len(), |at| {
                    (found[at].envelope.slope - before[side][at]) * direction[side][at]
                })
            };
            let slope = (rise(Side::Rows) + rise(Side::Columns) + length * strain) / descent - 1.0;
            // An overflow is a wall, and a gentle slope is as good as none.
            if slope.is_nan() {
                f64::INFINITY
            } else if (if length == 1.0 { gentle } else { -0.1 }..0.002).contains(&slope) {
                0.0
            } else {
                slope
            }
        };
        let (mut near, mut far) = ((0.0, -1.0), (1.0, slope(1.0)));
        while far.1 < 0.0 && far.0 < 1e6 {
            (near, far) = (far, (4.0 * far.0, slope(4.0 * far.0)));
        }
        let length = if far.1 <= 0.0 {
            far.0
        } else {
            find_root(near, far, 0.0, |length| Ok(slope(length))).unwrap_or(near.0)
        };
        if length != evaluated {
            self.evaluate(Some((direction, length)));
        }
        (length > 0.0).then_some(length)
    }

    /// Evaluates the envelopes, some length along a direction if given.
    fn evaluate(&mut self, along: Option<(&Move, f64)>) {
        for (side, envelopes) in Side::BOTH.into_iter().zip(&mut self.sides) {
            let Envelopes { anchors, offsets, steps, found, .. } = envelopes;
            let offset = |at: usize| {
                along.map_or(offsets[at], |(direction, length)| {
                    offsets[at] + direction[side][at] * length
                })
            };
            let centre = |at: usize| anchors[at] + offset(at);
            match side {
                Side::Rows => {
                    self.task.rows.costs.each_proximal(|at| (centre(at), steps[at]), found)
                }
                Side::Columns => {
                    self.spikes = self.task.columns.regulariser.proximal(centre, steps, found)
                }
            }
            for (at, found) in found.iter_mut().enumerate() {
                if found.sensitivity == 0.0 && found.point == anchors[at] {
                    found.envelope.slope = offset(at) / steps[at];
                }
            }
        }
    }

    fn update_gradient(&mut self) {
        let [rows, columns] = &self.sides;
        let slopes = rows.slopes();
        self.gradient = products(self.task.matrix, Side::Columns, &slopes);
        add_scaled(&mut self.gradient, 1.0, &columns.slopes());
        add_scaled(&mut self.gradient, 1.0, &product(&self.tethers, &self.travel));
        self.rounding = self.task.rounding(&rows.points(), &slopes);
    }
}

/// The tethers' precision relative to the loss's. They keep the early, soft rounds from running off.
pub(super) fn tether(task: Task<'_>, stiffness: f64) -> f64 {
    if task.is_smooth() {
        0.0
    } else {
        TETHER * task.rows.step / task.columns.gentle_step() / stiffness.powi(2)
    }
}

fn tethers(task: Task<'_>, stiffness: f64) -> Vec<f64> {
    let precision = tether(task, stiffness) / task.rows.step;
    task.columns.norms.iter().map(|norm| precision * norm * norm).collect()
}

/// The envelopes for a position, given the points and slopes of each side.
fn centred(
    task: Task<'_>,
    position: &[f64],
    graphs: [(&[f64], &[f64]); 2],
    stiffness: f64,
) -> [Envelopes; 2] {
    let softness = if task.columns.regulariser.is_smooth() { 0.0 } else { stiffness.recip() };
    let projections = products(task.matrix, Side::Rows, position);
    // A loss far steeper than the penalty starts as gentle, even if it is smooth.
    let row_step = task.columns.gentle_step() / stiffness;
    let is_plain = task.rows.is_smooth
        && (row_step < 10.0 * task.rows.step || task.columns.regulariser.is_smooth());
    let row_steps = vec![if is_plain { 0.0 } else { row_step }; projections.len()];
    let column_steps = scaled(&task.columns.steps, softness);
    let [rows, columns] = graphs;
    [
        Envelopes::new(rows.0, rows.1, &projections, row_steps),
        Envelopes::new(columns.0, columns.1, position, column_steps),
    ]
}
