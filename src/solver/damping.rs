//! The choice of the damping factor.

use super::motion::Turn;

/// How much of each new iterate is kept. The rest comes from the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damping {
    /// None at first, so that the solver follows its state evolution, and more whenever it
    /// oscillates, stalls or blows up.
    Automatic,
    /// This factor, above 0 and at most 1, which is no damping.
    Fixed(f64),
}

/// Below this residual, moves are rounding errors and say nothing of stability.
const ROUNDING: f64 = 1e-12;

pub(super) enum Verdict {
    CarryOn,
    SlowDown,
    GiveUp,
}

pub(super) struct Controller {
    is_automatic: bool,
    factor: f64,
    /// The factor may creep back up to this, which falls at each failure.
    ceiling: f64,
    least_factor: f64,
    /// Consecutive moves that swung back, and that carried straight on.
    swings: usize,
    glides: usize,
    /// Iterations since the residual or the noise last set a record.
    idle: usize,
    least_residual: f64,
    least_noise: f64,
}

impl Controller {
    pub fn new(damping: Damping, first_factor: f64, least_factor: f64) -> Self {
        let factor = if let Damping::Fixed(factor) = damping { factor } else { first_factor };
        Self {
            is_automatic: damping == Damping::Automatic,
            factor,
            ceiling: factor.max(0.8),
            least_factor,
            swings: 0,
            glides: 0,
            idle: 0,
            least_residual: f64::INFINITY,
            least_noise: f64::INFINITY,
        }
    }

    pub fn factor(&self) -> f64 {
        self.factor
    }

    pub fn review(&mut self, turn: Turn, residual: f64, noise: f64) -> Verdict {
        if !self.is_automatic || residual < ROUNDING {
            return Verdict::CarryOn;
        }
        let streak = |count: usize, holds: bool| if holds { count + 1 } else { 0 };
        self.swings = streak(self.swings, turn.cosine < -0.4 && turn.growth > 0.5);
        self.glides = streak(self.glides, turn.cosine > 0.95);
        // On a plateau only the noise improves, and near the end only the residual.
        self.idle += 1;
        for (least, value, margin) in
            [(&mut self.least_residual, residual, 0.9), (&mut self.least_noise, noise, 0.998)]
        {
            if value < margin * *least {
                (*least, self.idle) = (value, 0);
            }
        }

        if self.swings > 0 && turn.growth > 4.0 && turn.cosine < -0.7 {
            self.slow_down(0.6)
        } else if self.swings >= 2 {
            self.slow_down(0.8)
        } else if self.idle as f64 * self.factor.sqrt() > 25.0 && self.glides < self.idle {
            self.least_residual = residual;
            self.slow_down(0.7)
        } else {
            if self.glides > 0 && self.glides.is_multiple_of(8) {
                self.factor = self.ceiling.min(1.15 * self.factor);
            }
            Verdict::CarryOn
        }
    }

    pub fn blew_up(&mut self) -> Verdict {
        if self.is_automatic { self.slow_down(0.5) } else { Verdict::GiveUp }
    }

    fn slow_down(&mut self, ratio: f64) -> Verdict {
        if self.factor * ratio < self.least_factor {
            return Verdict::GiveUp;
        }
        self.ceiling = 0.9 * self.factor;
        self.factor *= ratio;
        (self.swings, self.glides, self.idle) = (0, 0, 0);
        Verdict::SlowDown
    }
}
