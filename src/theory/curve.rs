//! The curve of all fixed points: the ratio `alpha`, against the precision `r`.
//!
//! Where it rises the fixed points are stable, and where it falls they are not. Both axes are
//! logarithmic.

use super::scalar::{Point, Scalar};
use crate::numeric::roots::{Sample, find_maximum, find_root};
use crate::{Error, Result};

/// A rise or fall smaller than this may be quadrature error.
const PROMINENCE: f64 = 1e-7;

/// The curve is followed to an error of this share of the prior's variance, and further on demand.
const TRACED_ERROR: f64 = 1e-9;

const MAX_POINTS: usize = 2000;

#[derive(Clone)]
pub(super) struct Curve<'a> {
    pub scalar: Scalar<'a>,
    /// In order of precision. They include every turning point.
    pub points: Vec<Point>,
    /// The local maxima, each with the precision at which the curve next turns up, if it does.
    pub peaks: Vec<Peak>,
    /// The ratio that the curve tends to as the error vanishes.
    pub final_alpha: f64,
    /// The point of exact recovery.
    pub exact: Point,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Peak {
    pub precision: f64,
    pub alpha: f64,
    pub trough: Option<f64>,
}

fn sample(point: &Point) -> Sample {
    (point.precision.ln(), point.ln_alpha)
}

/// The ratio at which the exact observations, and the rank of the matrix, come to outnumber the
/// coefficients that are not on atoms.
fn final_alpha(scalar: &Scalar<'_>) -> Result<f64> {
    let (unknowns, share) = (scalar.input.support.continuous_mass(), scalar.output.exact_share()?);
    let of_observations = if scalar.output.is_noiseless && unknowns == 0.0 {
        0.0
    } else if share > 0.0 {
        unknowns / share
    } else {
        f64::INFINITY
    };
    Ok(match scalar.coupling.spectrum() {
        Some(spectrum) if spectrum.rank() < spectrum.alpha().min(1.0) => {
            of_observations.max(unknowns * spectrum.alpha() / spectrum.rank())
        }
        _ => of_observations,
    })
}

impl<'a> Curve<'a> {
    pub fn trace(scalar: Scalar<'a>) -> Result<Self> {
        let final_alpha = final_alpha(&scalar)?;
        let exact = scalar.point(f64::INFINITY)?;
        let mut curve = Self { scalar, points: Vec::new(), peaks: Vec::new(), final_alpha, exact };
        curve.scan()?;
        curve.resolve_shoulders()?;
        curve.find_turns()?;
        Ok(curve)
    }

    /// Computes the point at `exp(ln_precision)`, and keeps it.
    pub fn visit(&mut self, ln_precision: f64) -> Result<Point> {
        if self.points.len() > MAX_POINTS || !ln_precision.is_finite() {
            return Err(Error::Unsolved {
                what: "the end of the curve of fixed points",
                last: ln_precision.exp(),
            });
        }
        let precision = ln_precision.exp();
        let place = self.points.partition_point(|point| point.precision < precision);
        if self.points.get(place).is_none_or(|point| point.precision != precision) {
            self.points.insert(place, self.scalar.point(precision)?);
        }
        Ok(self.points[place])
    }

    fn slope(&self, interval: usize) -> f64 {
        let (left, right) = (sample(&self.points[interval]), sample(&self.points[interval + 1]));
        (right.1 - left.1) / (right.0 - left.0)
    }

    /// Walks from where the prior responds linearly to where the curve can no longer turn.
    fn scan(&mut self) -> Result<()> {
        let mut position = self.scalar.input.faint_precision()?.ln();
        self.visit(position - 3.0)?;
        loop {
            let point = self.visit(position)?;
            let error = point.look.mmse / self.scalar.input.moments.variance;
            let is_saturated = point.gain.fisher >= 0.999 * self.exact.gain.fisher;
            let has_ended =
                if self.scalar.output.is_noiseless { error < TRACED_ERROR } else { is_saturated };
            if has_ended {
                break;
            }
            let last = self.points.len() - 2;
            let is_straight = last > 0 && (self.slope(last) - self.slope(last - 1)).abs() < 0.03;
            position += if is_straight && !(1e-3..0.9995).contains(&error) { 2.0 } else { 1.0 };
        }
        // A slightly broken symmetry puts a peak at a very low precision.
        while self.scalar.critical_alpha.is_none()
            && self.slope(0) < 0.5
            && self.points[0].precision * self.scalar.power() > 1e-30
        {
            self.visit(self.points[0].precision.ln() - 2.0)?;
        }
        Ok(())
    }

    /// Looks closer wherever the slope dips so far that it may be negative between two points.
    fn resolve_shoulders(&mut self) -> Result<()> {
        let mut interval = 1;
        while interval + 2 < self.points.len() {
            let [before, here, after] =
                [interval - 1, interval, interval + 1].map(|interval| self.slope(interval));
            let borders = [0, 1, 2, 3].map(|step| self.points[interval - 1 + step].precision.ln());
            let is_dip = here > 0.0
                && here + 1e-5 < before.min(after)
                && here < 0.5 * (before + after - 2.0 * here);
            if is_dip && borders[2] - borders[1] > 0.02 {
                for pair in borders.windows(2) {
                    self.visit(0.5 * (pair[0] + pair[1]))?;
                }
                interval = (interval - 1).max(1);
            } else {
                interval += 1;
            }
        }
        Ok(())
    }

    /// Locates each local maximum and minimum.
    fn find_turns(&mut self) -> Result<()> {
        let mut samples: Vec<Sample> = self.points.iter().map(sample).collect();
        if let Some(alpha) = self.scalar.critical_alpha {
            samples.insert(0, (f64::NEG_INFINITY, alpha.ln()));
        }
        let (mut direction, mut extreme) = (1.0, 0);
        for index in 1..samples.len() {
            let advance = direction * (samples[index].1 - samples[extreme].1);
            if advance > 0.0 {
                extreme = index;
            } else if advance < -PROMINENCE {
                let (position, height) = self.locate_turn(&samples, extreme, direction)?;
                match self.peaks.last_mut().filter(|_| direction < 0.0) {
                    Some(peak) => peak.trough = Some(position.exp()),
                    None => self.peaks.push(Peak {
                        precision: position.exp(),
                        alpha: height.exp(),
                        trough: None,
                    }),
                }
                (direction, extreme) = (-direction, index);
            }
        }
        // A channel that says almost nothing stays high until the prior alone has settled the matter.
        if direction > 0.0 && samples[extreme].1 > self.final_alpha.ln() + 1.0 {
            let (position, height) = samples[extreme];
            self.peaks.push(Peak { precision: position.exp(), alpha: height.exp(), trough: None });
        }
        // A noisy channel's curve always ends by rising.
        if let Some(peak) =
            self.peaks.last_mut().filter(|_| direction < 0.0 && self.final_alpha == f64::INFINITY)
        {
            peak.trough = Some(samples[extreme].0.exp());
        }
        Ok(())
    }

    fn locate_turn(&mut self, samples: &[Sample], at: usize, direction: f64) -> Result<Sample> {
        if at == 0 {
            return Ok(samples[0]);
        }
        let mut bracket =
            [samples[at - 1], samples[at], samples[at + 1]].map(|(x, y)| (x, direction * y));
        bracket[0].0 = bracket[0].0.max(bracket[1].0 - 20.0);
        // A peak is a threshold. A trough only tells where a pair of fixed points begins.
        let flatness = if direction > 0.0 { 1e-8 } else { 1e-6 };
        let (position, height) =
            find_maximum(bracket, flatness, |x| Ok(direction * self.visit(x)?.ln_alpha))?;
        Ok((position, direction * height))
    }

    /// The fixed points of finite, positive precision at this ratio, each with its stability.
    pub fn crossings(&mut self, alpha: f64) -> Result<Vec<(Point, bool)>> {
        let target = alpha.ln();
        self.extend_to(alpha)?;
        let gaps: Vec<Sample> =
            self.points.iter().map(sample).map(|(x, y)| (x, y - target)).collect();
        let brackets = gaps.windows(2).filter(|pair| (pair[0].1 < 0.0) != (pair[1].1 < 0.0));
        let solve = |pair: &[Sample]| {
            let root =
                find_root(pair[0], pair[1], 1e-11, |x| Ok(self.visit(x)?.ln_alpha - target))?;
            Ok((self.visit(root)?, pair[0].1 < 0.0))
        };
        brackets.map(solve).collect()
    }

    /// Follows each end of the curve until it has passed `alpha`, if it ever will.
    pub fn extend_to(&mut self, alpha: f64) -> Result<()> {
        let (target, ln_power) = (alpha.ln(), self.scalar.power().ln());
        let first_alpha = self.scalar.critical_alpha.unwrap_or(0.0);
        for (direction, limit) in [(-1.0, first_alpha), (1.0, self.final_alpha)] {
            // Towards a finite limit, the curve is soon too flat to tell from it.
            let range = if limit.is_normal() { 30.0 } else { 250.0 };
            loop {
                let (position, height) =
                    sample(&self.points[if direction < 0.0 { 0 } else { self.points.len() - 1 }]);
                let is_between =
                    (height < target && alpha < limit) || (limit < alpha && target <= height);
                if !is_between || direction * (position + ln_power) > range {
                    break;
                }
                self.visit(position + direction * ((height - target).abs() + 1.0).min(30.0))?;
            }
        }
        Ok(())
    }
}
