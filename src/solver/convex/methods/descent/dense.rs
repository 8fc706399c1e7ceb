//! The working set as dense copies, with their Gram matrix, so that a sweep never touches the rows.

use super::{Store, has_drifted};
use crate::linalg::gram::Gram;
use crate::operator::{Side, products};
use crate::solver::convex::Design;
use crate::solver::convex::copies::Copies;
use crate::solver::plan::GRAM_COLUMNS;

/// The Gram matrix is kept until its weights are wrong by this share of their sum.
const DRIFT: f64 = 0.15;

pub(super) struct DenseStore<'a> {
    copies: Copies<'a>,
    gram: Gram,
    weights: Vec<f64>,
}

impl<'a> DenseStore<'a> {
    pub fn new(design: &'a Design<'a>) -> Self {
        Self { copies: Copies::new(design), gram: Gram::default(), weights: Vec::new() }
    }
}

impl Store for DenseStore<'_> {
    type Hessian = Gram;

    fn extend(&mut self, chosen: &[usize]) -> bool {
        chosen.len() <= GRAM_COLUMNS && self.copies.extend(chosen)
    }

    fn products(&self, side: Side, input: &[f64]) -> Vec<f64> {
        products(&self.copies.dense(), side, input)
    }

    fn hessian(&mut self, weights: &[f64], exact: bool) -> &Gram {
        if has_drifted(&self.weights, weights, if exact { 0.0 } else { DRIFT }) {
            self.gram.clear();
            self.weights = weights.to_vec();
        }
        self.gram.extend_weighted(self.copies.entries(), &self.weights);
        &self.gram
    }
}
