//! The correlations of a network in the Bethe approximation.

use super::{Edge, Network};
use crate::Result;
use crate::error::{each_element, ensure, require};
use crate::operator::Shape;

impl Network {
    /// The inverse of the matrix `E[s_i s_j]`, row by row, by (1.132) of Abbara's thesis (2020).
    ///
    /// The network must have no fields. The result is exact on a tree, and holds on a large sparse
    /// random graph in its paramagnetic phase.
    pub fn bethe_inverse_correlations(&self) -> Result<Vec<f64>> {
        let size = self.size();
        each_element("field", self.fields(), |field| {
            ensure(field == 0.0, "zero for the Bethe inverse")
        })?;
        let mut inverse = vec![0.0; Shape::new(size, size).fitting::<f64>()?];
        inverse.iter_mut().step_by(size + 1).for_each(|diagonal| *diagonal = 1.0);
        for &Edge { spins: [first, second], coupling } in self.edges() {
            require("a coupling", coupling, coupling.abs() <= 300.0, "at most 300 in size")?;
            for (row, column) in [(first, second), (second, first)] {
                inverse[row * size + row] += coupling.sinh().powi(2);
                inverse[row * size + column] = -coupling.sinh() * coupling.cosh();
            }
        }
        Ok(inverse)
    }
}
