//! The replica-symmetric solution of the Sherrington-Kirkpatrick model.

use std::f64::consts::TAU;

use crate::Result;
use crate::error::require;
use crate::numeric::quadrature::{Tolerance, integrate_pointwise};
use crate::numeric::roots::find_root;

/// The standard deviations over which Gaussian averages are taken.
const REACH: f64 = 12.0;

/// The replica-symmetric state of infinitely many spins, with Gaussian couplings of variance `1 / N`.
///
/// It solves (1.34) and (1.35) of Abbara's thesis (2020), where the last term of the free energy
/// lacks its factor `1 / beta`. [`Graph::Complete`](super::Graph::Complete) draws this model with
/// the coupling `beta` and the field `beta h`.
///
/// ```
/// let state = onsager::ising::SpinGlass::solve(2.0, 0.0)?;
/// assert!((state.overlap - 0.5303684).abs() < 1e-7 && !state.is_stable());
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SpinGlass {
    /// `q = E tanh^2(beta (sqrt(q) Z + h))`, the overlap of two independent states.
    pub overlap: f64,
    /// The mean spin.
    pub magnetisation: f64,
    /// `-ln Z / (beta N)`.
    pub free_energy: f64,
    /// `1 - beta^2 E sech^4(beta (sqrt(q) Z + h))`, which is negative where replica symmetry breaks.
    pub stability: f64,
}

impl SpinGlass {
    /// The state at inverse temperature `beta`, in the `field` `h`.
    pub fn solve(beta: f64, field: f64) -> Result<Self> {
        require("beta", beta, (1e-60..=1e4).contains(&beta), "positive (from 1e-60 to 10000)")?;
        require("the field", field, field.abs() <= 1e4, "at most 10000 in size")?;
        let overlap = overlap(beta, field)?;
        let [magnetisation, log_cosh, sech_fourth] = average(beta, field, overlap, |local| {
            let log_cosh = local.abs() + (-2.0 * local.abs()).exp().ln_1p();
            [local.tanh(), log_cosh, local.cosh().powi(-4)]
        })?;
        Ok(Self {
            overlap,
            magnetisation: if field == 0.0 { 0.0 } else { magnetisation },
            free_energy: -0.25 * beta * (1.0 - overlap).powi(2) - log_cosh / beta,
            stability: 1.0 - beta * beta * sech_fourth,
        })
    }

    /// Whether this is the model's true state. If not, it is only an approximation.
    pub fn is_stable(&self) -> bool {
        self.stability >= 0.0
    }

    /// The de Almeida-Thouless line: the least field in which the state is stable. It is zero up
    /// to `beta = 1`.
    pub fn critical_field(beta: f64) -> Result<f64> {
        let stability = |field| Ok(Self::solve(beta, field)?.stability);
        let at_zero = stability(0.0)?;
        if at_zero >= 0.0 {
            return Ok(0.0);
        }
        find_root((0.0, at_zero), (REACH, stability(REACH)?), 1e-11, stability)
    }
}

fn overlap(beta: f64, field: f64) -> Result<f64> {
    // Dividing by the overlap removes the root at zero, which a weak field leaves nearly there.
    let floor = (beta * field).tanh().powi(2);
    let excess = |overlap: f64| {
        let [image] = average(beta, field, overlap, |local| [local.tanh().powi(2)])?;
        Ok((image - overlap) / (overlap + floor))
    };
    let at_zero = if floor == 0.0 { beta * beta - 1.0 } else { 1.0 };
    match excess(1.0)? {
        _ if at_zero <= 0.0 => Ok(0.0),
        0.0.. => Ok(1.0),
        at_one => find_root((0.0, at_zero), (1.0, at_one), 1e-14, excess),
    }
}

/// Averages functions of the local field `beta (sqrt(q) Z + h)`.
fn average<const K: usize>(
    beta: f64,
    field: f64,
    overlap: f64,
    terms: impl Fn(f64) -> [f64; K],
) -> Result<[f64; K]> {
    let (mean, deviation) = (beta * field, beta * overlap.sqrt());
    if deviation == 0.0 {
        return Ok(terms(mean));
    }
    // In the cold, the terms change sharply where the local field is of order 1.
    let turns = [-16.0, -4.0, -1.0, 0.0, 1.0, 4.0, 16.0].map(|local| (local - mean) / deviation);
    let mut edges = vec![-REACH, -6.0, -3.0, 0.0, 3.0, 6.0, REACH];
    edges.extend(turns.into_iter().filter(|turn| turn.abs() < REACH));
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    integrate_pointwise(&edges, Tolerance::new([1e-30; K]), |z| {
        let density = (-0.5 * z * z).exp() / TAU.sqrt();
        Ok(terms(mean + deviation * z).map(|term| density * term))
    })
}
