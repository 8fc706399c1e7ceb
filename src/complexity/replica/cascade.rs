//! Parisi's recursion, `f_j(h) = -ln E exp(-w_j f_(j+1)(h + sqrt(v_j) Z)) / w_j`, and its derivatives.
//!
//! Each level is tabulated for the next, so the work grows with the number of steps and not as a
//! power of it.

use super::hierarchy::Hierarchy;
use super::profile::{Averages, Profile, Readings, Tilt};
use crate::numeric::normal::REACH;
use crate::{Points, Result};

/// The free energy of one pattern or one weight in a field, from which the recursion starts.
pub(super) trait Innermost {
    /// Its table on an interval. After the slope come two readings to average.
    fn profile(&self, domain: (f64, f64)) -> Result<Profile>;

    /// Where it has kinks or minima, towards which a tilt pulls the field.
    fn landmarks(&self) -> &Points;

    /// The variance by which those are already blurred.
    fn blur(&self) -> f64;

    /// The greatest rate at which it falls away from them.
    fn outward_slope(&self) -> f64 {
        0.0
    }
}

/// One term of the free energy, with its derivatives in a [`Hierarchy`].
#[derive(Clone, Debug, Default)]
pub(super) struct Term {
    pub value: f64,
    /// At each level, the mean squared slope. The derivative in that level's overlap is this times
    /// half the rise in the exponent there.
    pub slopes_squared: Vec<f64>,
    /// The derivative in each step's exponent.
    pub by_exponent: Vec<f64>,
    /// The mean curvature outside the first step.
    pub curvature: f64,
}

impl Term {
    /// The mean curvatures outside each step and inside the last, which go with the eigenvalues.
    pub fn curvatures(&self, hierarchy: &Hierarchy) -> Vec<f64> {
        let mut curvatures = vec![self.curvature];
        for (step, pair) in self.slopes_squared.windows(2).enumerate() {
            curvatures.push(curvatures[step] + hierarchy.exponents[step] * (pair[1] - pair[0]));
        }
        curvatures
    }

    /// What holding a step's variance, and not the eigenvalues, adds to the derivative in its exponent.
    pub fn exponent_shifts(&self, hierarchy: &Hierarchy) -> Vec<f64> {
        let curvatures = self.curvatures(hierarchy);
        let shift = |(step, exponent): (usize, &f64)| {
            let by_variance = 0.5 * (curvatures[step] - exponent * self.slopes_squared[step]);
            hierarchy.variances[step + 1] / exponent * by_variance
        };
        hierarchy.exponents.iter().enumerate().map(shift).collect()
    }

    /// The term with these parts, whose derivatives in the exponents were taken at fixed eigenvalues.
    pub fn at_fixed_variances(mut self, hierarchy: &Hierarchy) -> Self {
        let shifts = self.exponent_shifts(hierarchy);
        self.by_exponent.iter_mut().zip(shifts).for_each(|(slope, shift)| *slope += shift);
        self
    }
}

/// The interval of fields that a level draws on, to serve the interval outside it.
pub(super) fn widened(domain: (f64, f64), landmarks: &[f64], reach: f64) -> (f64, f64) {
    let (from, to) =
        landmarks.iter().fold(domain, |(from, to), &point| (from.min(point), to.max(point)));
    (from - reach, to + reach)
}

/// Tabulates one level from the one inside it, whose landmarks it blurs to the variance `blur`.
pub(super) fn smoothed(
    mut inner: Profile,
    (variance, exponent): (f64, f64),
    (landmarks, blur): (&Points, f64),
    (from, to): (f64, f64),
    read: impl Fn(f64, Averages) -> Readings,
) -> Result<Profile> {
    let around = |&point: &f64| [-REACH, 0.0, REACH].map(|reach| point + reach * blur.sqrt());
    let edges: Points = landmarks.iter().flat_map(around).collect();
    let deviation = variance.sqrt();
    let edges = edges.within(from, to).thinned(2.0 * deviation);
    // The rule has its own error, and a narrow Gaussian far from zero feels the rounding of its nodes.
    let noise = |field: f64| (3e-12 + 4e-15 * field.abs() / deviation) / exponent;
    Profile::new(&edges, noise, |mean| {
        let averages = inner.average(Tilt { mean, deviation, exponent });
        read(averages.action / exponent, averages)
    })
}

/// The recursion's mean over a quenched field around `centre`, and the innermost readings' means.
pub(super) fn cascade(
    innermost: &dyn Innermost,
    hierarchy: &Hierarchy,
    centre: f64,
) -> Result<(Term, [f64; 2])> {
    let Hierarchy { variances, exponents, .. } = hierarchy;
    let (landmarks, deviation) = (innermost.landmarks(), variances[0].sqrt());
    let levels: Vec<(f64, f64)> = variances[1..].iter().copied().zip(exponents.clone()).collect();
    let mut domains = vec![(centre - REACH * deviation, centre + REACH * deviation)];
    for (step, &(variance, exponent)) in levels.iter().enumerate() {
        let reach = REACH * variance.sqrt() + innermost.outward_slope() * exponent * variance;
        domains.push(widened(domains[step], landmarks, reach));
    }

    let (mut profile, mut blur) = (innermost.profile(domains[levels.len()])?, innermost.blur());
    for (&level, &domain) in levels.iter().zip(&domains).rev() {
        blur += level.0;
        profile = smoothed(profile, level, (landmarks, blur), domain, |value, averages| {
            let Averages { slope_squared, mut readings, .. } = averages;
            let by_exponent = (std::mem::replace(&mut readings[0], value) - value) / level.1;
            readings.extend([slope_squared, by_exponent]);
            readings
        })?;
    }

    let Averages { z_slope, slope_squared, readings, .. } =
        profile.average(Tilt { mean: centre, deviation, exponent: 0.0 });
    let of_steps = || readings[4..].chunks(2).rev();
    let term = Term {
        value: readings[0],
        slopes_squared: [slope_squared].into_iter().chain(of_steps().map(|pair| pair[0])).collect(),
        by_exponent: of_steps().map(|pair| pair[1]).collect(),
        // Stein's lemma counts the kinks too.
        curvature: z_slope / deviation,
    };
    Ok((term, [readings[2], readings[3]]))
}
