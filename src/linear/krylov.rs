//! Conjugate gradients and Lanczos quadrature, for any positive semi-definite map.

use crate::numeric::vector::{add_scaled, dot, scaled, squared_norm};

/// Writes the product of a symmetric matrix with a vector.
pub(crate) type Map<'a> = &'a mut dyn FnMut(&[f64], &mut [f64]);

const MAX_STEPS: usize = 1000;

/// Improves a `solution` that has this `residual`, until the residual's squared norm is down to
/// `goal`. Returns that squared norm if the steps ran out first, and otherwise zero.
pub(super) fn descend(map: Map, solution: &mut [f64], residual: Vec<f64>, goal: f64) -> f64 {
    let mut size = 0.0;
    let is_done = &mut |residual: &[f64], _: &[f64]| {
        size = squared_norm(residual);
        size <= goal
    };
    let plain = &mut |input: &[f64], out: &mut [f64]| out.copy_from_slice(input);
    let is_solved = conjugate_gradients([map, plain], solution, residual, is_done, MAX_STEPS);
    if is_solved { 0.0 } else { size }
}

/// Improves a `solution` that has this `residual`, until `is_done(residual, solution)`. Says whether
/// it got there within `limit` steps, and with no direction in which the map fails to be positive.
pub(crate) fn conjugate_gradients(
    [map, preconditioner]: [Map; 2],
    solution: &mut [f64],
    mut residual: Vec<f64>,
    is_done: &mut dyn FnMut(&[f64], &[f64]) -> bool,
    limit: usize,
) -> bool {
    let [mut direction, mut image] = [(); 2].map(|()| vec![0.0; solution.len()]);
    let mut overlap = f64::INFINITY;
    for _ in 0..limit {
        if is_done(&residual, solution) {
            return true;
        }
        preconditioner(&residual, &mut image);
        let before = std::mem::replace(&mut overlap, dot(&image, &residual));
        let kept = overlap / before;
        direction.iter_mut().zip(&image).for_each(|(entry, new)| *entry = new + kept * *entry);
        map(&direction, &mut image);
        let step = overlap / dot(&direction, &image);
        if !(overlap > 0.0 && step > 0.0 && step.is_finite()) {
            return false;
        }
        add_scaled(solution, step, &direction);
        add_scaled(&mut residual, -step, &image);
    }
    is_done(&residual, solution)
}

/// A map as one vector sees it: a tridiagonal matrix, which gives means over the eigenvalues.
pub(super) struct Lanczos {
    vectors: [Vec<f64>; 2],
    diagonal: Vec<f64>,
    couplings: Vec<f64>,
}

impl Lanczos {
    pub fn new(map: Map, probe: &[f64]) -> Self {
        let vectors = [vec![0.0; probe.len()], scaled(probe, squared_norm(probe).sqrt().recip())];
        let mut lanczos = Self { vectors, diagonal: Vec::new(), couplings: Vec::new() };
        lanczos.advance(map);
        lanczos
    }

    pub fn mean_eigenvalue(&self) -> f64 {
        self.diagonal[0]
    }

    /// The mean of `eigenvalue / (eigenvalue + ridge)`.
    pub fn mean_leverage(&mut self, map: Map, ridge: f64) -> f64 {
        let estimate = |lanczos: &Self, steps| lanczos.leverage(steps, ridge);
        self.settle(map, estimate, |leverage| 1e-3 * leverage.min(1.0 - leverage))
    }

    /// The mean logarithm of eigenvalues that are within a factor of 1e16 of one.
    pub fn mean_logarithm(&mut self, map: Map) -> f64 {
        // `ln x` is the integral of `x / (x + s) - 1 / (1 + s)` over `ln s`. That is analytic in a
        // strip, so the trapezoid rule with unit steps is good to 1e-8.
        let estimate = |lanczos: &Self, steps| {
            let ridges = (-55..=55).map(|power| f64::from(power).exp());
            ridges.map(|ridge| lanczos.leverage(steps, ridge) - (1.0 + ridge).recip()).sum()
        };
        self.settle(map, estimate, |_| 1e-4)
    }

    fn advance(&mut self, map: Map) {
        let [previous, current] = &mut self.vectors;
        let mut next = vec![0.0; current.len()];
        map(current, &mut next);
        let diagonal = dot(&next, current);
        add_scaled(&mut next, -diagonal, current);
        add_scaled(&mut next, -self.couplings.last().unwrap_or(&0.0), previous);
        let coupling = squared_norm(&next).sqrt();
        *previous = std::mem::replace(current, scaled(&next, coupling.recip()));
        self.diagonal.push(diagonal);
        self.couplings.push(coupling);
    }

    /// The Gauss rule of this many `steps` for the mean leverage, as a continued fraction.
    fn leverage(&self, steps: usize, ridge: f64) -> f64 {
        let level = |below: f64, at: usize| {
            self.couplings[at - 1].powi(2) / (self.diagonal[at] + ridge - below)
        };
        let effective = (self.diagonal[0] - (1..steps).rev().fold(0.0, level)).max(0.0);
        effective / (effective + ridge)
    }

    /// Doubles the steps until the estimate settles, or the vector has seen every eigenvalue.
    fn settle(
        &mut self,
        map: Map,
        estimate: impl Fn(&Self, usize) -> f64,
        tolerance: impl Fn(f64) -> f64,
    ) -> f64 {
        let mut steps = 16;
        loop {
            while self.diagonal.len() < steps {
                if self.couplings[self.diagonal.len() - 1] <= 1e-10 * self.diagonal[0] {
                    return estimate(self, self.diagonal.len());
                }
                self.advance(map);
            }
            let (rough, fine) = (estimate(self, steps / 2), estimate(self, steps));
            if (rough - fine).abs() <= tolerance(fine) || steps >= MAX_STEPS {
                return fine;
            }
            steps *= 2;
        }
    }
}
