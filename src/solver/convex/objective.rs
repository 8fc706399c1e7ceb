//! What a penalised estimate minimises.

use std::borrow::Cow;

use super::design::Design;
use super::penalties::Penalties;
use crate::debug::debug_fields;
use crate::denoiser::LossDenoiser;
use crate::error::{each_non_negative, positive, same_length};
use crate::loss::Loss;
use crate::operator::{Operator, Side, products};
use crate::penalty::Penalty;
use crate::{Lent, Result};

/// The function `sum_m w_m loss(y_m, (A x)_m + b) + strength * sum_i f_i penalty(x_i)`.
///
/// Unless they are set, the weights `w` and `f` and the strength are 1, and there is no intercept `b`.
///
/// It owns whatever it is given. From values and a `Vec` of observations it is `'static`, and from
/// references it copies no data. With no types named, `Objective<'a>` borrows parts of any types,
/// and is what [`as_dyn`](Self::as_dyn) lends.
///
/// ```
/// use onsager::operator::{Dense, Order, Shape};
/// use onsager::solver::{Objective, Solver};
/// use onsager::{loss::Square, penalty::ElasticNet};
///
/// let matrix = Dense::new(vec![-1.0, 0.0, 1.0], Shape::new(3, 1), Order::RowMajor)?;
/// let lasso = ElasticNet::lasso(1.0)?;
/// let objective = Objective::new(&matrix, &[3.0, 5.0, 7.0], &Square, &lasso)?.with_intercept();
///
/// let solution = Solver::new().minimise(&objective)?;
/// assert!(solution.gap.unwrap() <= 1e-6);
/// assert!((solution.estimate[0] - 1.5).hypot(solution.intercept - 5.0) < 1e-6);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Objective<'a, A = &'a dyn Operator, L = &'a dyn Loss, R = &'a dyn Penalty> {
    pub(crate) matrix: A,
    pub(crate) costs: LossDenoiser<'a, L>,
    /// At a strength of 1.
    pub(crate) regulariser: Penalties<R>,
    pub(crate) strength: f64,
    pub(crate) has_intercept: bool,
}

debug_fields!(Objective<'_, A, L, R> { strength, has_intercept });

impl<'a, A: Operator, L: Loss, R: Penalty> Objective<'a, A, L, R> {
    /// The objective for these data, for each observation of which the loss must be defined.
    pub fn new(
        matrix: A,
        observations: impl Into<Cow<'a, [f64]>>,
        loss: L,
        penalty: R,
    ) -> Result<Self> {
        let (shape, observations) = (matrix.shape().non_empty()?, observations.into());
        same_length("observations", observations.len(), shape.rows, "rows in the matrix")?;
        Ok(Self {
            matrix,
            costs: LossDenoiser::new(loss, observations)?,
            regulariser: Penalties::new(penalty, shape.columns),
            strength: 1.0,
            has_intercept: false,
        })
    }

    /// Adds an intercept, which is not penalised.
    pub fn with_intercept(self) -> Self {
        Self { has_intercept: true, ..self }
    }

    /// Multiplies the loss of each row by its weight. A row of weight zero is left out.
    pub fn with_sample_weights(self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        Ok(Self { costs: self.costs.with_weights(weights)?, ..self })
    }

    /// Multiplies the penalty on each coefficient by its weight. A coefficient of weight zero is
    /// free of the penalty and of its bounds.
    pub fn with_penalty_weights(self, weights: &[f64]) -> Result<Self> {
        self.check_columns("penalty weights", weights.len())?;
        each_non_negative("penalty weight", weights)?;
        Ok(Self { regulariser: self.regulariser.with_weights(weights)?, ..self })
    }

    /// Puts the penalty on the Euclidean norm of each group of coefficients that share a label.
    /// With the lasso's penalty this is the group lasso.
    ///
    /// The penalty must be even and smooth except at zero. The weights in a group must be equal or zero.
    pub fn with_groups(self, labels: &[usize]) -> Result<Self> {
        self.check_columns("group labels", labels.len())?;
        Ok(Self { regulariser: self.regulariser.with_groups(labels)?, ..self })
    }

    /// Puts the penalty on the coefficients that the columns would have, were each divided by its
    /// standard deviation. Estimates, and the ends of a [`Bounded`](crate::penalty::Bounded)
    /// penalty, stay in the columns' own units.
    ///
    /// The deviations are taken under the sample weights that are set by now. A penalty that
    /// [widens](Penalty::widens) is shaped for the mean loss, as in the statistical literature.
    #[doc(alias = "standardized")]
    pub fn standardised(mut self) -> Self {
        let (layout, costs) = (&mut self.regulariser.layout, &self.costs);
        layout.scales = Design::new(&self.matrix, true).deviations(costs.weights());
        layout.rows = (0..costs.count()).map(|row| costs.weight(row)).sum();
        layout.is_standardised = true;
        self
    }

    /// Multiplies the whole penalty by a positive `strength`, in place of any earlier one.
    pub fn with_strength(self, strength: f64) -> Result<Self> {
        Ok(Self { strength: positive("the penalty's strength", strength)?, ..self })
    }

    /// Lends the objective, without the types of its parts. The matrix and the rows are not copied.
    pub fn as_dyn(&self) -> Objective<'_> {
        Objective {
            matrix: &self.matrix,
            costs: self.costs.as_dyn(),
            regulariser: Penalties {
                penalty: &self.regulariser.penalty,
                layout: self.regulariser.layout.clone(),
            },
            strength: self.strength,
            has_intercept: self.has_intercept,
        }
    }

    /// The same for parts that are references, which outlives `self`.
    pub(crate) fn into_dyn(self) -> Objective<'a>
    where
        A: Lent<'a, dyn Operator + 'a>,
        L: Lent<'a, dyn Loss + 'a>,
        R: Lent<'a, dyn Penalty + 'a>,
    {
        Objective {
            matrix: self.matrix.into_dyn(),
            costs: self.costs.into_dyn(),
            regulariser: Penalties {
                penalty: self.regulariser.penalty.into_dyn(),
                layout: self.regulariser.layout,
            },
            strength: self.strength,
            has_intercept: self.has_intercept,
        }
    }

    /// The value at some coefficients and an intercept, which is infinite outside the constraints.
    pub fn value(&self, coefficients: &[f64], intercept: f64) -> Result<f64> {
        self.check_columns("coefficients", coefficients.len())?;
        let Objective { matrix, costs, regulariser, .. } = self.as_dyn();
        let projections = products(matrix, Side::Rows, coefficients);
        let loss = projections.iter().enumerate().map(|(row, z)| costs.value(row, z + intercept));
        Ok(loss.sum::<f64>()
            + regulariser.at(self.strength, coefficients.len()).value(coefficients))
    }

    /// The least mean loss that any projections could have.
    pub(crate) fn least_mean_loss(&self) -> f64 {
        let rows = (0..self.costs.count())
            .map(|row| (self.costs.floor(row).value, self.costs.weight(row)));
        let (total, weight) = rows.fold((0.0, 0.0), |sums, row| (sums.0 + row.0, sums.1 + row.1));
        total / weight
    }

    fn check_columns(&self, what: &'static str, count: usize) -> Result<()> {
        same_length(what, count, self.matrix.shape().columns, "columns in the matrix")
    }
}
