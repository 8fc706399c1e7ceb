//! Laws of discrete variables that are products of factors.

use super::Network;
use crate::error::{at_least_one, each_non_negative, index_below, same_length};
use crate::operator::Shape;
use crate::{Error, Result};

/// Discrete variables, whose joint weight is a product of tables over a few of them each.
///
/// ```
/// use onsager::ising::{BeliefPropagation, FactorGraph};
///
/// // Two variables of three values must differ, and the first is never 0.
/// let mut graph = FactorGraph::new(vec![3, 3])?;
/// graph.add_factor(&[0, 1], &[0.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0])?;
/// graph.add_factor(&[0], &[0.0, 1.0, 1.0])?;
/// let beliefs = BeliefPropagation::new().run(&graph)?;
/// assert!((beliefs.marginals[1][0] - 0.5).abs() < 1e-12);
/// assert!((beliefs.free_energy + 4.0_f64.ln()).abs() < 1e-12);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct FactorGraph {
    pub(super) sizes: Vec<usize>,
    pub(super) factors: Vec<Factor>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Factor {
    pub variables: Vec<usize>,
    pub log_weights: Vec<f64>,
}

impl FactorGraph {
    /// Variables with these numbers of values, and no factors yet.
    pub fn new(sizes: Vec<usize>) -> Result<Self> {
        at_least_one("the number of variables", sizes.len())?;
        if let Some(position) = sizes.iter().position(|&size| size == 0) {
            let (what, requirement) = ("the size of variable", "at least 1".into());
            return Err(Error::Index { what, position, value: 0, requirement });
        }
        // Belief propagation keeps a few numbers for each value.
        let values: f64 = sizes.iter().map(|&size| size as f64).sum();
        Shape::new(values as usize, 4).fitting::<f64>()?;
        Ok(Self { sizes, factors: Vec::new() })
    }

    /// Adds a table of weights over distinct `variables`, the last of which changes fastest. A
    /// weight of zero forbids its values.
    pub fn add_factor(&mut self, variables: &[usize], weights: &[f64]) -> Result<()> {
        const WHAT: &str = "the factor's variable";
        at_least_one("the number of a factor's variables", variables.len())?;
        let mut entries = 1_usize;
        for (position, &value) in variables.iter().enumerate() {
            index_below(WHAT, position, value, self.sizes.len())?;
            if variables[..position].contains(&value) {
                let requirement = "different from those before it".into();
                return Err(Error::Index { what: WHAT, position, value, requirement });
            }
            entries = entries.saturating_mul(self.sizes[value]);
        }
        same_length("weights", weights.len(), entries, "combinations of the variables' values")?;
        each_non_negative("weight", weights)?;
        let log_weights = weights.iter().map(|weight| weight.ln()).collect();
        self.factors.push(Factor { variables: variables.into(), log_weights });
        Ok(())
    }

    /// The factors in the order in which a breadth-first search meets them.
    pub(super) fn outward_order(&self) -> Vec<usize> {
        let mut around = vec![Vec::new(); self.sizes.len()];
        for (index, factor) in self.factors.iter().enumerate() {
            factor.variables.iter().for_each(|&variable| around[variable].push(index));
        }
        let (mut order, mut seen, mut done) = (Vec::new(), vec![false; self.factors.len()], 0);
        for root in 0..self.factors.len() {
            let mut is_new = |&factor: &usize| !std::mem::replace(&mut seen[factor], true);
            order.extend(Some(root).filter(&mut is_new));
            while let Some(&factor) = order.get(done) {
                for &variable in &self.factors[factor].variables {
                    order.extend(around[variable].drain(..).filter(&mut is_new));
                }
                done += 1;
            }
        }
        order
    }
}

impl Network {
    /// A variable for each spin, whose value 0 is -1 and whose value 1 is +1. There is a factor for
    /// each edge, in order, and then one for each field.
    pub fn factor_graph(&self) -> Result<FactorGraph> {
        self.check_strengths()?;
        let edges = self.edges().iter().map(|edge| Factor {
            variables: edge.spins.into(),
            log_weights: [1.0, -1.0, -1.0, 1.0].map(|product| product * edge.coupling).into(),
        });
        let fields = (self.fields().iter().enumerate()).map(|(spin, &field)| Factor {
            variables: vec![spin],
            log_weights: vec![-field, field],
        });
        Ok(FactorGraph { sizes: vec![2; self.size()], factors: edges.chain(fields).collect() })
    }
}
