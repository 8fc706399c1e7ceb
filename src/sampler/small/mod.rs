//! The posterior of a small system under any given prior and channel.

mod tempering;
mod visits;

pub(crate) use visits::Visits;

use crate::channel::Channel;
use crate::numeric::vector::{add_scaled, squared_norm};
use crate::operator::{Operator, Shape, Side};
use crate::prior::Prior;
use crate::{Batch, Message};

/// A channel needs some doubt about a projection. It gets this share of the projections' power.
const DOUBT: f64 = 1e-14;

pub(crate) struct SmallSystem<'a> {
    columns: Vec<f64>,
    observations: &'a [f64],
    prior: &'a dyn Prior,
    channel: &'a dyn Channel,
    atoms: Vec<(f64, f64)>,
    doubt: f64,
}

/// Some coefficients, and each row's projection and log-likelihood.
#[derive(Clone)]
struct State {
    coefficients: Vec<f64>,
    projections: Vec<f64>,
    ln_likelihoods: Vec<f64>,
    ln_likelihood: f64,
}

impl<'a> SmallSystem<'a> {
    pub fn new(
        matrix: &dyn Operator,
        observations: &'a [f64],
        prior: &'a dyn Prior,
        channel: &'a dyn Channel,
    ) -> Self {
        let Shape { rows, columns: count } = matrix.shape();
        let mut columns = vec![0.0; rows * count];
        matrix.copy_lines(Side::Columns, &Vec::from_iter(0..count), &mut columns);
        let power = prior.moments().power() * squared_norm(&columns) / rows as f64;
        let (atoms, doubt) = (prior.support().atoms, (DOUBT * power).max(1e-200));
        Self { columns, observations, prior, channel, atoms, doubt }
    }

    fn shape(&self) -> Shape {
        Shape::new(self.observations.len(), self.columns.len() / self.observations.len())
    }

    fn column(&self, at: usize) -> &[f64] {
        &self.columns[at * self.observations.len()..][..self.observations.len()]
    }

    fn state(&self, coefficients: Vec<f64>) -> State {
        let mut projections = vec![0.0; self.observations.len()];
        for (at, &coefficient) in coefficients.iter().enumerate() {
            add_scaled(&mut projections, coefficient, self.column(at));
        }
        let ln_likelihoods = projections.clone();
        let mut state = State { coefficients, projections, ln_likelihoods, ln_likelihood: 0.0 };
        self.score(&mut state, &mut vec![0.0; 2 * self.observations.len()]);
        state
    }

    /// Brings the likelihoods up to date. The `spare` room is twice as long as they are.
    fn score(&self, state: &mut State, spare: &mut [f64]) {
        let (first, second) = spare.split_at_mut(self.observations.len());
        let out = Batch { ln_evidence: Some(&mut state.ln_likelihoods), first, second };
        self.channel.scores(
            self.observations,
            Message::shared(&state.projections, self.doubt),
            out,
        );
        // An impossible row must still be one that can be left out.
        state.ln_likelihoods.iter_mut().for_each(|own| *own = own.max(-1e100));
        state.ln_likelihood = state.ln_likelihoods.iter().sum();
    }

    /// Visits every state of a prior that has only atoms.
    pub fn enumerate(&self) -> Visits {
        let (base, count) = (self.atoms.len(), self.shape().columns as u32);
        let mut visits = Visits::new(self.shape());
        for index in 0..base.pow(count) {
            let atoms = (0..count).map(|at| self.atoms[index / base.pow(at) % base]);
            let ln_prior = atoms.clone().map(|(_, mass)| mass).product::<f64>().ln();
            let state = self.state(atoms.map(|(point, _)| point).collect());
            visits.add(&state, ln_prior + state.ln_likelihood);
        }
        visits
    }
}
