use super::profile::Profile;
use super::{LinearStep, Objective};
use crate::channel::Channel;
use crate::debug::debug_fields;
use crate::denoiser::{
    ChannelDenoiser, ChannelLearner, Denoiser, PenaltyDenoiser, PriorDenoiser, PriorLearner,
};
use crate::error::same_length;
use crate::linear::Table;
use crate::loss::Loss;
use crate::operator::{Operator, Side};
use crate::penalty::Penalty;
use crate::prior::Prior;
use crate::{Lent, Message, Model, Result, channel, prior};

/// A matrix with a denoiser on each side, which is all that a solver sees.
pub struct Problem<'a> {
    pub(super) matrix: &'a dyn Operator,
    pub(super) input: Box<dyn Denoiser + 'a>,
    pub(super) output: Box<dyn Denoiser + 'a>,
    pub(crate) linear: Option<&'a dyn LinearStep>,
    /// What is minimised, if the denoisers are its proximal steps.
    pub(super) objective: Option<Objective<'a>>,
    /// What GAMP and expectation propagation would otherwise work out from the matrix.
    pub(crate) profile: Option<&'a Profile>,
    pub(crate) table: Option<&'a Table>,
    /// Whether the last unknown has a far wider prior than the others.
    pub(crate) has_intercept: bool,
}

debug_fields!(Problem<'_> { objective });

impl<'a> Problem<'a> {
    /// The problem in which `input` knows about `x`, and `output` about `A x`.
    pub fn new(
        matrix: &'a dyn Operator,
        input: impl Denoiser + 'a,
        output: impl Denoiser + 'a,
    ) -> Result<Self> {
        let shape = matrix.shape().non_empty()?;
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
        Ok(Self::unchecked(matrix, Box::new(input), Box::new(output)))
    }

    pub(crate) fn unchecked(
        matrix: &'a dyn Operator,
        input: Box<dyn Denoiser + 'a>,
        output: Box<dyn Denoiser + 'a>,
    ) -> Self {
        Self {
            matrix,
            input,
            output,
            linear: None,
            objective: None,
            profile: None,
            table: None,
            has_intercept: false,
        }
    }

    /// Gives VAMP its linear step, such as a [`Factorisation`](crate::linear::Factorisation) that
    /// other problems on the same matrix share.
    pub fn with_linear_step(self, linear: &'a dyn LinearStep) -> Result<Self> {
        let (theirs, ours) = (linear.shape(), self.matrix.shape());
        same_length("rows in the linear step", theirs.rows, ours.rows, "in the matrix")?;
        same_length("columns in the linear step", theirs.columns, ours.columns, "in the matrix")?;
        Ok(Self { linear: Some(linear), ..self })
    }

    /// Finding the posterior mean of `x` under a model.
    pub fn bayesian(
        matrix: &'a dyn Operator,
        observations: &'a [f64],
        model: Model<impl Prior + 'a, impl Channel + 'a>,
    ) -> Result<Self> {
        Self::new(
            matrix,
            PriorDenoiser::new(model.prior),
            ChannelDenoiser::new(model.channel, observations)?,
        )
    }

    /// The same, while learning the parameters of the `prior` and the `channel` by
    /// expectation-maximisation. They start from their present values, and are left at the last.
    ///
    /// To learn one of the two, pass a [`PriorLearner`] or a [`ChannelLearner`] to [`new`](Self::new).
    pub fn learning(
        matrix: &'a dyn Operator,
        observations: &'a [f64],
        prior: &'a mut dyn prior::Learn,
        channel: &'a mut dyn channel::Learn,
    ) -> Result<Self> {
        Self::new(matrix, PriorLearner::new(prior), ChannelLearner::new(channel, observations)?)
    }

    /// Minimising `sum loss(y, A x) + sum penalty(x)`.
    pub fn penalised(
        matrix: &'a dyn Operator,
        observations: &'a [f64],
        loss: &'a dyn Loss,
        penalty: &'a dyn Penalty,
    ) -> Result<Self> {
        Ok(Self::convex(Objective::new(matrix, observations, loss, penalty)?))
    }

    /// Minimising any convex objective whose parts are references. One that owns them is lent with
    /// [`Objective::as_dyn`].
    pub fn convex(
        objective: Objective<
            'a,
            impl Operator + Lent<'a, dyn Operator + 'a>,
            impl Loss + Lent<'a, dyn Loss + 'a>,
            impl Penalty + Lent<'a, dyn Penalty + 'a>,
        >,
    ) -> Self {
        Self::of_objective(objective.into_dyn())
    }

    fn of_objective(objective: Objective<'a>) -> Self {
        let input = Box::new(PenaltyDenoiser::new(objective.regulariser.penalty));
        let plain = Self::unchecked(objective.matrix, input, Box::new(objective.costs.clone()));
        Self { objective: Some(objective), ..plain }
    }

    /// Lets one side's denoiser learn from its message. Returns the size of the change in its evidence.
    pub(super) fn learn(&self, side: Side, message: Message<'_>) -> f64 {
        let learner = [&self.output, &self.input][side].learner();
        learner.map_or(0.0, |learner| learner.learn(message).abs())
    }
}
