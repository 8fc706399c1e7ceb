//! When Oracle VAMP, whose precisions are fixed, is sure to converge (sections 3.4, 3.5 and 4.4,
//! and appendix D.3, of the thesis).

use crate::ensemble::Spectrum;
use crate::error::{non_negative, require};
use crate::{Precisions, Result};

/// Bounds on the second derivative of a cost: its strong convexity and its smoothness.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Curvature {
    least: f64,
    greatest: f64,
}

impl Curvature {
    /// The bounds that hold for any convex cost.
    pub const ANY: Self = Self { least: 0.0, greatest: f64::INFINITY };

    /// Those of the square loss.
    pub const SQUARE: Self = Self { least: 1.0, greatest: 1.0 };

    /// These bounds. `greatest` is infinite for a cost with a corner.
    pub fn new(least: f64, greatest: f64) -> Result<Self> {
        non_negative("the least curvature", least)?;
        if greatest != f64::INFINITY {
            require("the greatest curvature", greatest, greatest >= least, "at least the least")?;
        }
        Ok(Self { least, greatest })
    }

    /// The Lipschitz constant of a denoiser's step from one message's field, which is its
    /// precision times its centre, to the next one's.
    fn reflection(self, incoming: f64, outgoing: f64) -> f64 {
        let gain = |curvature: f64| match curvature {
            f64::INFINITY => 1.0,
            _ => (outgoing - curvature).abs() / (incoming + curvature),
        };
        gain(self.least).max(gain(self.greatest))
    }
}

/// Bounds on how much each part of Oracle VAMP stretches the distance between two runs.
///
/// ```
/// use onsager::ensemble::Spectrum;
/// use onsager::theory::{Contraction, Curvature, Penalised};
/// use onsager::{Model, channel, loss, penalty::ElasticNet, prior};
///
/// let (prior, noise) = (prior::GaussBernoulli::new(0.3)?, channel::Gaussian::new(0.01)?);
/// let penalty = ElasticNet::new(0.1, 2.0)?;
/// let point = Penalised::new(Model::new(&prior, &noise), &loss::Square, &penalty)?.at(0.1)?;
/// let (spectrum, kinked) = (Spectrum::marchenko_pastur(0.1)?, Curvature::new(2.0, f64::INFINITY)?);
/// assert!(Contraction::new(point.precisions, &spectrum, kinked, Curvature::SQUARE)?.rate < 1.0);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Contraction {
    /// The Lipschitz constant (3.30) of the penalty's step, on precisions times centres.
    pub penalty_step: f64,
    /// That of the linear step (3.31), with the loss's message held fixed.
    pub linear_step: f64,
    /// The Lipschitz constants of the penalty's and the loss's steps on centres, which (4.42)
    /// calls omega.
    pub denoisers: [f64; 2],
    /// The operator norms of `W_1` to `W_4` in (4.31).
    pub norms: [f64; 4],
    /// Two runs approach each other at least as fast as the powers of this. Below 1, convergence
    /// is certain. For the square loss it is `penalty_step * linear_step`.
    pub rate: f64,
}

impl Contraction {
    /// The bounds for any positive precisions, on a matrix whose eigenvalues are in this
    /// spectrum's range.
    pub fn new(
        precisions: Precisions,
        spectrum: &Spectrum,
        penalty: Curvature,
        loss: Curvature,
    ) -> Result<Self> {
        let Precisions { to_input, to_output, from_input, from_output } = precisions;
        for precision in [to_input, to_output, from_input, from_output] {
            require("a precision", precision, precision > 0.0, "positive")?;
        }
        let [of_columns, of_rows] = [1.0, spectrum.alpha()].map(|lines| range(spectrum, lines));
        let total = |eigenvalue: f64| from_input + from_output * eigenvalue;
        let largest = |(least, greatest): (f64, f64), gain: &dyn Fn(f64) -> f64| {
            (gain(least) / total(least)).abs().max((gain(greatest) / total(greatest)).abs())
        };
        let linear_step = largest(of_columns, &|eigenvalue| to_input - from_output * eigenvalue);
        let row_step = largest(of_rows, &|eigenvalue| to_output * eigenvalue - from_input);
        // The passage between the two sides is widest where the eigenvalue equals the ridge.
        let (least, greatest) = spectrum.range();
        let widest = (from_input / from_output).clamp(least, greatest);
        let passage = widest.sqrt() / total(widest);
        let norms = [
            from_input / to_input * linear_step,
            from_output * (1.0 + from_input / to_input) * passage,
            from_output / to_output * row_step,
            from_input * (1.0 + from_output / to_output) * passage,
        ];
        let penalty_step = penalty.reflection(to_input, from_input);
        let denoisers = [
            to_input / from_input * penalty_step,
            to_output / from_output * loss.reflection(to_output, from_output),
        ];

        // By (4.29) and (4.30), a 2 x 2 matrix bounds how the two messages' distances evolve.
        let (columns, rows) = (denoisers[0] * norms[0], denoisers[1] * norms[2]);
        let across = denoisers[0] * norms[1] * denoisers[1] * norms[3];
        let discriminant = (columns - rows).powi(2) + across * (across + 2.0 * (columns + rows));
        let rate = 0.5 * (columns + rows + across + discriminant.sqrt());
        Ok(Self { penalty_step, linear_step, denoisers, norms, rate })
    }
}

/// With the square loss, adding any stronger ridge than this to a penalty makes Oracle VAMP a
/// contraction (section 3.5.4).
pub fn contracting_ridge(spectrum: &Spectrum, penalty: Curvature) -> f64 {
    let (least, greatest) = range(spectrum, 1.0);
    (greatest - 2.0 * least - penalty.least).max(0.0)
}

/// Bounds on the eigenvalues of the Gram matrix with this many `lines` for each unknown.
fn range(spectrum: &Spectrum, lines: f64) -> (f64, f64) {
    let (least, greatest) = spectrum.range();
    (if spectrum.rank() < lines { 0.0 } else { least }, greatest)
}
