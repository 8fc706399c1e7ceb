//! What the theory needs to know of a teacher: its kinds of spin, and their correlations.

use super::neighbourhood::{Neighbourhood, STRONGEST, ln_factorial};
use crate::error::require;
use crate::ising::{Graph, Signs};
use crate::{Error, Result};

/// Degrees that fewer than this share of the spins have are not summed over.
const RAREST: f64 = 1e-16;

/// The spins that have one neighbourhood.
pub(super) struct Kind {
    pub share: f64,
    pub neighbourhood: Neighbourhood,
}

pub(super) struct Teacher {
    /// By rising degree.
    pub kinds: Vec<Kind>,
    /// `Tr C^-1 / N`, with `C` the spins' correlations.
    pub precision: f64,
    pub has_loops: bool,
}

impl Teacher {
    pub fn on(graph: Graph, coupling: f64, signs: Signs) -> Result<Self> {
        require("the coupling", coupling, coupling.abs() <= STRONGEST, "at most 10 in size")?;
        let are_equal = signs == Signs::Positive;
        // Negative couplings are frustrated by a random graph's odd loops, but not by the lattice.
        let are_aligned = are_equal && coupling > 0.0;
        match graph {
            Graph::Regular { degree } => Self::regular(degree, coupling, are_aligned),
            Graph::ErdosRenyi { degree } => Self::erdos_renyi(degree, coupling, are_aligned),
            Graph::Square => Ok(Self { has_loops: true, ..Self::regular(4, coupling, are_equal)? }),
            Graph::Complete => Self::dense(coupling),
        }
    }

    pub fn spin(couplings: &[f64], precision: f64) -> Result<Self> {
        require("the precision", precision, (1.0..1e60).contains(&precision), "from 1 to 1e60")?;
        Ok(Self::uniform(Neighbourhood::sparse(couplings)?, precision))
    }

    fn uniform(neighbourhood: Neighbourhood, precision: f64) -> Self {
        Self { kinds: vec![Kind { share: 1.0, neighbourhood }], precision, has_loops: false }
    }

    fn regular(degree: usize, coupling: f64, are_aligned: bool) -> Result<Self> {
        let precision = tree_precision(degree as f64, degree as f64 - 1.0, coupling, are_aligned)?;
        Ok(Self::uniform(neighbours(degree, coupling)?, precision))
    }

    /// The degrees follow Poisson's law (1.152).
    fn erdos_renyi(mean: f64, coupling: f64, are_aligned: bool) -> Result<Self> {
        let precision = tree_precision(mean, mean, coupling, are_aligned)?;
        if coupling == 0.0 || mean == 0.0 {
            return Self::spin(&[], precision);
        }
        let share = |degree: usize| (degree as f64 * mean.ln() - mean - ln_factorial(degree)).exp();
        let kinds = (0..)
            .skip_while(|&degree| share(degree) < RAREST)
            .take_while(|&degree| share(degree) >= RAREST)
            .map(|degree| {
                Ok(Kind { share: share(degree), neighbourhood: neighbours(degree, coupling)? })
            });
        Ok(Self { kinds: kinds.collect::<Result<_>>()?, precision, has_loops: false })
    }

    /// Couplings of variance `K^2 / N`. By the TAP equations, `C^-1` is `(1 + K^2) I - J`.
    fn dense(coupling: f64) -> Result<Self> {
        paramagnetic(coupling, 1.0, "on the complete graph")?;
        let power = coupling * coupling;
        if power == 0.0 {
            return Self::spin(&[], 1.0);
        }
        Ok(Self::uniform(Neighbourhood::dense(power), 1.0 + power))
    }
}

fn neighbours(degree: usize, coupling: f64) -> Result<Neighbourhood> {
    Neighbourhood::sparse(&vec![coupling; if coupling == 0.0 { 0 } else { degree }])
}

/// The precision (1.150, 1.153) of a paramagnet on a tree, in which a spin has `degree` neighbours
/// and each leads on to `branching` more. If the couplings `are_aligned`, with no frustration, the
/// spins order before they would freeze (1.145, 1.146).
fn tree_precision(degree: f64, branching: f64, coupling: f64, are_aligned: bool) -> Result<f64> {
    require(
        "the degree",
        degree,
        (0.0..=1000.0).contains(&degree),
        "from 0 to 1000 for the theory",
    )?;
    if branching > 1.0 {
        let (correlation, setting) = match are_aligned {
            true => (branching.recip(), "on this graph, with couplings of one sign,"),
            false => (branching.recip().sqrt(), "on this graph"),
        };
        paramagnetic(coupling, correlation.atanh(), setting)?;
    }
    Ok(1.0 + degree * coupling.sinh().powi(2))
}

fn paramagnetic(coupling: f64, critical: f64, setting: &'static str) -> Result<()> {
    if coupling.abs() < critical {
        Ok(())
    } else {
        Err(Error::NotParamagnetic { coupling, critical, setting })
    }
}
