use super::{LinearStep, Objective};
use crate::denoiser::{ChannelDenoiser, Denoiser, PenaltyDenoiser, PriorDenoiser};
use crate::error::same_length;
use crate::loss::Loss;
use crate::operator::Operator;
use crate::penalty::Penalty;
use crate::{Model, Result};

/// A matrix with a denoiser on each side, which is all that a solver sees.
pub struct Problem<'a> {
    pub(super) operator: &'a dyn Operator,
    pub(super) input: Box<dyn Denoiser + 'a>,
    pub(super) output: Box<dyn Denoiser + 'a>,
    pub(super) linear: Option<&'a dyn LinearStep>,
    /// What is minimised, if the denoisers are its proximal steps.
    pub(super) objective: Option<Objective<'a>>,
}

impl<'a> Problem<'a> {
    /// The problem in which `input` knows about `x`, and `output` about `A x`.
    pub fn new(
        operator: &'a dyn Operator,
        input: impl Denoiser + 'a,
        output: impl Denoiser + 'a,
    ) -> Result<Self> {
        let shape = operator.shape().non_empty()?;
        if let Some(length) = output.length() {
            same_length("observations", length, shape.rows, "rows in the matrix")?;
        }
        if let Some(length) = input.length() {
            same_length(
                "coefficients in the denoiser",
                length,
                shape.columns,
                "columns in the matrix",
            )?;
        }
        Ok(Self {
            operator,
            input: Box::new(input),
            output: Box::new(output),
            linear: None,
            objective: None,
        })
    }

    /// Gives VAMP its linear step, such as a [`Factorisation`](crate::operator::Factorisation) that
    /// other problems on the same matrix share.
    pub fn with_linear_step(self, linear: &'a dyn LinearStep) -> Result<Self> {
        let (theirs, ours) = (linear.shape(), self.operator.shape());
        same_length("rows in the linear step", theirs.rows, ours.rows, "in the matrix")?;
        same_length("columns in the linear step", theirs.columns, ours.columns, "in the matrix")?;
        Ok(Self { linear: Some(linear), ..self })
    }

    /// Finding the posterior mean of `x` under a model.
    pub fn bayesian(
        operator: &'a dyn Operator,
        observations: &'a [f64],
        model: Model<'a>,
    ) -> Result<Self> {
        Self::new(
            operator,
            PriorDenoiser::new(model.prior),
            ChannelDenoiser::new(model.channel, observations)?,
        )
    }

    /// Minimising `sum loss(y, A x) + sum penalty(x)`.
    pub fn penalised(
        operator: &'a dyn Operator,
        observations: &'a [f64],
        loss: &'a dyn Loss,
        penalty: &'a dyn Penalty,
    ) -> Result<Self> {
        Ok(Self::convex(Objective::new(operator, observations, loss, penalty)?))
    }

    /// Minimising any convex objective.
    pub fn convex(objective: Objective<'a>) -> Self {
        Self {
            operator: objective.matrix,
            input: Box::new(PenaltyDenoiser::new(objective.regulariser.penalty)),
            output: Box::new(objective.costs.clone()),
            linear: None,
            objective: Some(objective),
        }
    }
}
