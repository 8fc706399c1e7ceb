//! The test of one pair, corrected for spins that are rarely in one of their states.
//!
//! A count of rare coincidences is far from Gaussian. The root of the likelihood ratio is much
//! nearer, so each Gaussian score is scaled as it would be in the pair's own two-by-two table.

/// What one spin's regression says of its coupling to another.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Evidence {
    /// An estimate with no bias.
    pub coupling: f64,
    /// It is standard Gaussian if there is no coupling and the samples are independent.
    pub score: f64,
}

/// The means of two spins.
pub(super) struct Pair(pub [f64; 2]);

impl Pair {
    fn variance(&self) -> f64 {
        self.0.iter().map(|mean| 1.0 - mean * mean).product()
    }

    /// The root of the likelihood ratio for a sample of this covariance.
    fn deviance(&self, covariance: f64) -> f64 {
        let cell = |[one, other]: [f64; 2]| {
            let expected = (1.0 + one * self.0[0]) * (1.0 + other * self.0[1]);
            let excess = (one * other * covariance / expected).max(-1.0 + 1e-15);
            0.5 * expected * ((1.0 + excess) * excess.ln_1p() - excess)
        };
        [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]
            .map(cell)
            .iter()
            .sum::<f64>()
            .max(0.0)
            .sqrt()
    }

    fn skew(&self, covariance: f64, coupling: f64) -> f64 {
        let skew = self.deviance(covariance) / (coupling.abs() * self.variance().sqrt());
        if coupling.abs() < 1e-5 || !skew.is_finite() { 1.0 } else { skew }
    }

    /// The factor on the score of one Newton step from zero.
    pub fn skew_of_step(&self, step: f64) -> f64 {
        self.skew(step * self.variance(), step)
    }

    /// The factor on the score of a fitted coupling.
    pub fn skew_of_coupling(&self, coupling: f64) -> f64 {
        // The covariance at which the table has the odds ratio `exp(4 J)` solves a quadratic.
        let ([one, other], slope) = (self.0, (2.0 * coupling).tanh());
        let (half, constant) = (1.0 - slope * one * other, slope * self.variance());
        self.skew(constant / (half + (half * half - slope * constant).max(0.0).sqrt()), coupling)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_corrected_score_is_the_root_of_the_likelihood_ratio() {
        let [both, first, second, neither] = [0.002, 0.018, 0.028, 0.952_f64];
        let (up, other_up) = (both + first, both + second);
        let cells = [
            (both, up * other_up),
            (first, up * (1.0 - other_up)),
            (second, (1.0 - up) * other_up),
            (neither, (1.0 - up) * (1.0 - other_up)),
        ];
        let ratio: f64 =
            cells.iter().map(|(found, expected)| 2.0 * found * (found / expected).ln()).sum();
        let pair = Pair([2.0 * up - 1.0, 2.0 * other_up - 1.0]);
        let coupling = 0.25 * (both * neither / (first * second)).ln();
        let step = 4.0 * (both - up * other_up) / pair.variance();
        for score in [coupling * pair.skew_of_coupling(coupling), step * pair.skew_of_step(step)] {
            assert!((score * score * pair.variance() / ratio - 1.0).abs() < 1e-10);
        }
    }
}
