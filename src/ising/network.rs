use crate::error::{at_least_one, each_element, ensure, finite, index_below, require, same_length};
use crate::{Error, Result};

/// A coupling between two spins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// The spins, counting from 0.
    pub spins: [usize; 2],
    /// Their `J`.
    pub coupling: f64,
}

/// An Ising model: a field on each spin, and couplings between some.
///
/// ```
/// use onsager::ising::{Edge, Network};
///
/// let pair = Network::new(vec![0.0, 0.1], [Edge { spins: [1, 0], coupling: 0.5 }])?;
/// assert_eq!(pair.matrix(), [0.0, 0.5, 0.5, 0.0]);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    fields: Vec<f64>,
    edges: Vec<Edge>,
}

impl Network {
    /// The network with a spin for each field. A pair may have only one edge.
    pub fn new(fields: Vec<f64>, edges: impl IntoIterator<Item = Edge>) -> Result<Self> {
        at_least_one("the number of spins", fields.len())?;
        each_element("field", &fields, |_| Ok(()))?;
        let mut edges: Vec<(usize, Edge)> = edges.into_iter().enumerate().collect();
        for (position, edge) in &mut edges {
            edge.spins.sort_unstable();
            index_below("a spin of edge", *position, edge.spins[1], fields.len())?;
            finite("a coupling", edge.coupling)?;
        }
        edges.sort_by_key(|(_, edge)| edge.spins);
        let mut last = None;
        for &(position, Edge { spins, .. }) in &edges {
            if spins[0] == spins[1] || last.replace(spins) == Some(spins) {
                let requirement =
                    format!("joined to spin {} at most once, and never to itself", spins[0]);
                return Err(Error::Index {
                    what: "a spin of edge",
                    position,
                    value: spins[1],
                    requirement,
                });
            }
        }
        let edges = edges.into_iter().map(|(_, edge)| edge).filter(|edge| edge.coupling != 0.0);
        Ok(Self { fields, edges: edges.collect() })
    }

    /// The network with this symmetric matrix of couplings, whose diagonal is not read.
    pub fn from_matrix(fields: Vec<f64>, couplings: &[f64]) -> Result<Self> {
        let size = fields.len();
        same_length("couplings", couplings.len(), size * size, "ordered pairs of spins")?;
        each_element("coupling", couplings, |_| Ok(()))?;
        let pairs =
            (0..size).flat_map(|first| (first + 1..size).map(move |second| [first, second]));
        let edge = |spins @ [first, second]: [usize; 2]| {
            let (index, mirror) = (second * size + first, couplings[first * size + second]);
            let value = couplings[index];
            let requirement = || format!("{mirror:?}, for the matrix to be symmetric");
            if (value - mirror).abs() > 1e-9 * mirror.abs() {
                return Err(Error::Element {
                    what: "coupling",
                    index,
                    value,
                    requirement: requirement(),
                });
            }
            Ok(Edge { spins, coupling: value })
        };
        let edges =
            pairs.map(edge).filter(|edge| !edge.as_ref().is_ok_and(|edge| edge.coupling == 0.0));
        Self::new(fields, edges.collect::<Result<Vec<_>>>()?)
    }

    /// The number of spins.
    pub fn size(&self) -> usize {
        self.fields.len()
    }

    /// The field on each spin.
    pub fn fields(&self) -> &[f64] {
        &self.fields
    }

    /// The couplings that are not zero, in order, each with its lower spin first.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// Each spin's neighbours, in order, with their couplings to it.
    pub fn neighbours(&self) -> Vec<Vec<(usize, f64)>> {
        let mut neighbours = vec![Vec::new(); self.size()];
        for &Edge { spins: [first, second], coupling } in &self.edges {
            neighbours[first].push((second, coupling));
            neighbours[second].push((first, coupling));
        }
        neighbours
    }

    /// Refuses terms so strong that the others would be lost in rounding beside them.
    pub(super) fn check_strengths(&self) -> Result<()> {
        const LIMIT: &str = "at most 10000 in size";
        let holds = |value: f64| value.abs() <= 1e4;
        each_element("field", &self.fields, |field| ensure(holds(field), LIMIT))?;
        let check = |edge: &Edge| require("a coupling", edge.coupling, holds(edge.coupling), LIMIT);
        self.edges.iter().try_for_each(|edge| check(edge).map(drop))
    }

    /// The couplings as a symmetric matrix.
    pub fn matrix(&self) -> Vec<f64> {
        let (size, mut matrix) = (self.size(), vec![0.0; self.size().pow(2)]);
        for &Edge { spins: [first, second], coupling } in &self.edges {
            (matrix[first * size + second], matrix[second * size + first]) = (coupling, coupling);
        }
        matrix
    }
}
