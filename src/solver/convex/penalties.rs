//! How an objective applies its penalty: to which coefficients, in which groups and in which units.

use std::collections::BTreeMap;

use super::regulariser::{Regulariser, is_open};
use crate::numeric::convex::WHOLE_LINE;
use crate::penalty::{self, Penalty};
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Penalties<R> {
    pub penalty: R,
    pub layout: Layout,
}

#[derive(Clone)]
pub(crate) struct Layout {
    /// What multiplies the penalty on each coefficient. At zero it is free.
    pub weights: Vec<f64>,
    /// The penalised coefficients in their groups, or nothing if each stands alone.
    pub groups: Vec<Vec<usize>>,
    /// What multiplies each coefficient before the penalty sees it, and the squared norm that this
    /// gives a column. Both are 1 unless the objective is standardised.
    pub scales: Vec<f64>,
    pub rows: f64,
    pub is_standardised: bool,
}

impl<R: Penalty> Penalties<R> {
    pub fn new(penalty: R, count: usize) -> Self {
        let is_flat = [-1.0, 1.0].iter().all(|&side| is_open(&penalty, side))
            && penalty::looks_convex(&penalty, (0.0, 0.0));
        let (weights, scales) = (vec![f64::from(!is_flat); count], vec![1.0; count]);
        let layout =
            Layout { weights, groups: Vec::new(), scales, rows: 1.0, is_standardised: false };
        Self { penalty, layout }
    }

    pub fn with_weights(mut self, weights: &[f64]) -> Result<Self> {
        self.layout.weights.iter_mut().zip(weights).for_each(|(own, weight)| *own *= weight);
        self.with_checked_groups()
    }

    pub fn with_groups(mut self, labels: &[usize]) -> Result<Self> {
        let penalty = &self.penalty;
        let is_radial = penalty.domain() == WHOLE_LINE
            && penalty.kinks().iter().all(|&kink| kink == 0.0)
            && [0.3, 7.0].iter().all(|&size| penalty.value(size) == penalty.value(-size));
        if !is_radial {
            let reason = "a penalty on groups must be even, with no bounds and no kink but at zero";
            return Err(Error::Unsupported { reason });
        }
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        labels
            .iter()
            .enumerate()
            .for_each(|(at, &label)| groups.entry(label).or_default().push(at));
        self.layout.groups = groups.into_values().collect();
        self.with_checked_groups()
    }

    fn with_checked_groups(mut self) -> Result<Self> {
        let Layout { weights, groups, .. } = &mut self.layout;
        groups.iter_mut().for_each(|group| group.retain(|&at| weights[at] > 0.0));
        groups.retain(|group| !group.is_empty());
        for group in groups {
            if let Some(&index) = group.iter().find(|&&at| weights[at] != weights[group[0]]) {
                let requirement =
                    format!("zero or {:?}, as in the rest of its group", weights[group[0]]);
                let value = weights[index];
                return Err(Error::Element { what: "penalty weight", index, value, requirement });
            }
        }
        Ok(self)
    }

    /// The penalty at a `strength`, on `count` unknowns of which any beyond the coefficients are free.
    pub fn at(&self, strength: f64, count: usize) -> Regulariser<'_> {
        self.layout.apply(&self.penalty, strength, count)
    }
}

impl Layout {
    /// [`Penalties::at`], for a penalty that outlives this.
    pub fn apply<'a>(
        &self,
        penalty: &'a dyn Penalty,
        strength: f64,
        count: usize,
    ) -> Regulariser<'a> {
        let (mut regulariser, widens) = (Regulariser::new(penalty, count), penalty.widens());
        for (at, (weight, scale)) in self.weights.iter().zip(&self.scales).enumerate() {
            let factor = strength * weight;
            let width = if widens && factor > 0.0 { factor / self.rows } else { 1.0 };
            (regulariser.factors[at], regulariser.scales[at]) = (factor * width, scale / width);
        }
        regulariser.groups.clone_from(&self.groups);
        regulariser
    }
}
