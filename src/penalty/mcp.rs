use super::Penalty;
use crate::error::{non_negative, positive};
use crate::numeric::convex::{Derivatives, Proximal};
use crate::{Convexity, Result};

/// The minimax concave penalty of Zhang (2010): `lambda |x| - x^2 / (2 gamma)` up to
/// `|x| = gamma lambda`, and `gamma lambda^2 / 2` beyond.
///
/// Its proximal step is firm thresholding, or hard thresholding once the step reaches `gamma`.
///
/// ```
/// use onsager::penalty::{Mcp, Penalty};
///
/// let mcp = Mcp::new(1.0, 2.0)?;
/// assert_eq!([0.5, 1.5, 3.0].map(|centre| mcp.proximal(centre, 1.0).point), [0.0, 1.0, 3.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mcp {
    lambda: f64,
    gamma: f64,
    kinks: [f64; 3],
}

impl Mcp {
    /// The penalty with the slope `lambda` at zero. It nears the lasso's as `gamma` grows.
    pub fn new(lambda: f64, gamma: f64) -> Result<Self> {
        let lambda = non_negative("MCP's lambda", lambda)?;
        let gamma = positive("MCP's gamma", gamma)?;
        Ok(Self { lambda, gamma, kinks: [-gamma * lambda, 0.0, gamma * lambda] })
    }

    /// The size from which the cost is constant.
    #[inline]
    fn plateau(&self) -> f64 {
        self.gamma * self.lambda
    }

    /// The derivatives short of the plateau.
    #[inline]
    fn concave(&self, x: f64) -> Derivatives {
        Derivatives {
            slope: self.lambda.copysign(x) - x / self.gamma,
            curvature: -self.gamma.recip(),
        }
    }
}

impl Penalty for Mcp {
    fn value(&self, x: f64) -> f64 {
        let size = x.abs().min(self.plateau());
        size * (self.lambda - 0.5 * size / self.gamma)
    }

    fn derivatives(&self, x: f64) -> Derivatives {
        if x.abs() < self.plateau() { self.concave(x) } else { Derivatives::default() }
    }

    fn kinks(&self) -> &[f64] {
        if self.lambda > 0.0 { &self.kinks } else { &[] }
    }

    fn convexity(&self) -> Convexity {
        Convexity::NonConvex
    }

    fn widens(&self) -> bool {
        true
    }

    #[inline]
    fn proximal(&self, centre: f64, step: f64) -> Proximal {
        let (size, Self { lambda, gamma, .. }) = (centre.abs(), *self);
        let threshold = lambda * if step < gamma { step } else { (step * gamma).sqrt() };
        if size <= threshold && lambda > 0.0 {
            Proximal::pinned(0.0, centre, step)
        } else if size >= self.plateau() || step >= gamma {
            Proximal::smooth(centre, step, Derivatives::default())
        } else {
            let firm = (size - threshold) * (gamma / (gamma - step));
            let point = firm.min(size).copysign(centre);
            Proximal::smooth(point, step, self.concave(point).at_minimum(step))
        }
    }
}
