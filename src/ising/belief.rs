//! Belief propagation. Equations are numbered as in Abbara's thesis (2020).
//!
//! Messages are kept as logarithms, so that strong factors and high degrees cannot underflow.

use smallvec::SmallVec;

use super::factor_graph::{Factor, FactorGraph};
use crate::error::{at_least_one, fraction, non_negative};
use crate::numeric::mix;
use crate::{Error, Result};

const FORBIDDEN: f64 = f64::NEG_INFINITY;

/// Round a loop of constraints a logarithm can fall without end, and swamp the sums that hold it.
const LOWEST: f64 = -1e6;

/// The sum-product algorithm, (2.9) and (2.10), from uniform messages.
///
/// An iteration visits the factors from the outside in and back, so without damping one solves a
/// tree, and a second confirms it. With loops, the result is the Bethe approximation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct BeliefPropagation {
    tolerance: f64,
    max_iterations: usize,
    damping: f64,
}

/// Where belief propagation stopped.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Beliefs {
    /// The probability of each value of each variable.
    pub marginals: Vec<Vec<f64>>,
    /// The joint law of each factor's variables, laid out as its weights are.
    pub factor_marginals: Vec<Vec<f64>>,
    /// The Bethe free energy (2.27), which on a tree is `-ln Z`.
    pub free_energy: f64,
    /// Whether the residual fell to the tolerance.
    pub converged: bool,
    /// The iterations made.
    pub iterations: usize,
    /// The largest change of a message's probability in the last, before damping.
    pub residual: f64,
}

impl Default for BeliefPropagation {
    fn default() -> Self {
        Self { tolerance: 1e-10, max_iterations: 1000, damping: 1.0 }
    }
}

impl BeliefPropagation {
    /// A tolerance of 1e-10, at most 1000 iterations, and no damping.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops when no message's probability changes by more than this.
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Gives up after this many iterations.
    pub fn with_max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Keeps this share of each new message's logarithm.
    pub fn with_damping(self, damping: f64) -> Self {
        Self { damping, ..self }
    }

    /// Passes messages until they settle. If they do not, the last beliefs say so.
    pub fn run(&self, graph: &FactorGraph) -> Result<Beliefs> {
        non_negative("the tolerance", self.tolerance)?;
        at_least_one("the limit on iterations", self.max_iterations)?;
        fraction("the damping", self.damping)?;
        let (order, mut messages) = (graph.outward_order(), Messages::new(graph));
        let (mut iterations, mut residual) = (0, f64::INFINITY);
        while iterations < self.max_iterations && residual > self.tolerance {
            (iterations, residual) = (iterations + 1, 0.0);
            for &factor in order.iter().rev().chain(&order) {
                residual = residual.max(messages.update(factor, self.damping)?);
            }
        }
        let (marginals, factor_marginals, free_energy) = messages.conclude()?;
        let converged = residual <= self.tolerance;
        Ok(Beliefs { marginals, factor_marginals, free_energy, converged, iterations, residual })
    }
}

/// A product of probabilities. Zeros are counted apart, so that any term can be taken out again.
#[derive(Clone, Copy, Default)]
struct Product {
    log: f64,
    zeros: isize,
}

impl Product {
    fn times(self, log: f64, power: isize) -> Self {
        match log {
            FORBIDDEN => Self { zeros: self.zeros + power, ..self },
            _ => Self { log: self.log + power as f64 * log, ..self },
        }
    }

    fn log(self) -> f64 {
        if self.zeros > 0 { FORBIDDEN } else { self.log }
    }
}

type Laws = Vec<Vec<f64>>;

struct Messages<'a> {
    graph: &'a FactorGraph,
    /// From each factor to each of its variables.
    sent: Vec<Vec<Vec<f64>>>,
    /// The product of all those that reach each variable.
    received: Vec<Vec<Product>>,
    /// From each of its variables to the factor that was visited last, up to a constant.
    cavities: Vec<Vec<f64>>,
    /// That factor's weights, times some of those.
    terms: Vec<f64>,
}

impl<'a> Messages<'a> {
    fn new(graph: &'a FactorGraph) -> Self {
        let uniform = |factor: &Factor| {
            factor.variables.iter().map(|&at| vec![0.0; graph.sizes[at]]).collect()
        };
        let arity = graph.factors.iter().map(|factor| factor.variables.len()).max();
        Self {
            graph,
            sent: graph.factors.iter().map(uniform).collect(),
            received: graph.sizes.iter().map(|&size| vec![Product::default(); size]).collect(),
            cavities: vec![Vec::new(); arity.unwrap_or(0)],
            terms: Vec::new(),
        }
    }

    /// Finds what each variable tells `factor`: the product of what the others told it.
    fn gather(&mut self, factor: usize) {
        let links = self.graph.factors[factor].variables.iter().zip(&self.sent[factor]);
        for ((&variable, own), cavity) in links.zip(&mut self.cavities) {
            cavity.clear();
            cavity.extend(
                self.received[variable].iter().zip(own).map(|(all, &own)| all.times(own, -1).log()),
            );
        }
    }

    /// Multiplies the weights of `factor` by what it is told, save from the place `left_out`.
    fn weigh(&mut self, factor: usize, left_out: Option<usize>) {
        let Factor { variables, log_weights } = &self.graph.factors[factor];
        self.terms.clone_from(log_weights);
        let mut run = log_weights.len();
        for (place, cavity) in self.cavities[..variables.len()].iter().enumerate() {
            run /= cavity.len();
            if Some(place) != left_out {
                for (terms, log) in self.terms.chunks_mut(run).zip(cavity.iter().cycle()) {
                    terms.iter_mut().for_each(|term| *term += log);
                }
            }
        }
    }

    /// Renews the messages from `factor`, and gives their largest change.
    fn update(&mut self, factor: usize, damping: f64) -> Result<f64> {
        self.gather(factor);
        let Factor { variables, log_weights } = &self.graph.factors[factor];
        let (mut run, mut change) = (log_weights.len(), 0.0_f64);
        for (place, &variable) in variables.iter().enumerate() {
            self.weigh(factor, Some(place));
            let size = self.graph.sizes[variable];
            run /= size;
            let with = |value| self.terms.chunks(run).skip(value).step_by(size).flatten().copied();
            let mut message: SmallVec<[f64; 8]> =
                (0..size).map(|value| log_sum(with(value))).collect();
            normalise(&mut message, variable)?;
            let olds = self.sent[factor][place].iter_mut().zip(&mut self.received[variable]);
            for ((old, product), new) in olds.zip(message) {
                change = change.max((new.exp() - old.exp()).abs());
                // A value that is once forbidden stays so.
                let new = if new == FORBIDDEN { new } else { mix(*old, new.max(LOWEST), damping) };
                *product = product.times(std::mem::replace(old, new), -1).times(new, 1);
            }
        }
        Ok(change)
    }

    /// The marginals of the variables and of the factors, and the free energy from its terms (2.28)
    /// to (2.30).
    fn conclude(mut self) -> Result<(Laws, Laws, f64)> {
        let (mut of_variables, mut of_factors) = (Laws::new(), Laws::new());
        let mut free_energy = 0.0;
        for (variable, products) in self.received.iter().enumerate() {
            let mut logs: Vec<f64> = products.iter().map(|product| product.log()).collect();
            free_energy -= normalise(&mut logs, variable)?;
            of_variables.push(logs.into_iter().map(f64::exp).collect());
        }
        for (index, factor) in self.graph.factors.iter().enumerate() {
            self.gather(index);
            self.weigh(index, None);
            free_energy -= normalise(&mut self.terms, factor.variables[0])?;
            of_factors.push(self.terms.iter().map(|term| term.exp()).collect());
            for (sent, cavity) in self.sent[index].iter().zip(&self.cavities) {
                free_energy += log_sum(sent.iter().zip(cavity).map(|(out, back)| out + back));
            }
        }
        Ok((of_variables, of_factors, free_energy))
    }
}

/// The logarithm of a sum, from those of its terms.
fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    match logs.clone().fold(FORBIDDEN, f64::max) {
        FORBIDDEN => FORBIDDEN,
        largest => largest + logs.map(|log| (log - largest).exp()).sum::<f64>().ln(),
    }
}

/// Divides some weights of `variable` by their sum, and gives its logarithm.
fn normalise(logs: &mut [f64], variable: usize) -> Result<f64> {
    let total = log_sum(logs.iter().copied());
    if total == FORBIDDEN {
        return Err(Error::Contradiction { variable });
    }
    logs.iter_mut().for_each(|log| *log -= total);
    Ok(total)
}
