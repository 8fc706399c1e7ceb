//! One teacher-student trial: sample a known network, learn it, and measure the errors.

use std::time::Instant;

use super::{Approach, Comparison, Control, Learner, Network, Recovery, Sampler};
use crate::Result;

/// How well a network was learned from its own samples.
///
/// ```
/// use onsager::ising::{Control, Graph, Learner, Signs, Trial};
///
/// let truth = Graph::Regular { degree: 3 }.draw(20, 0.4, Signs::Random, 0.0, 0)?;
/// let trial = Trial::run(&truth, 4000, &Learner::new(), Control::FamilyWise(0.01), 1)?;
/// assert!(trial.recovery.missed == 0 && trial.rss.unwrap() < 0.02);
/// # Ok::<(), onsager::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// The mean [squared error](super::SpinComparison::rss) of the spins that have an estimate.
    pub rss: Option<f64>,
    /// The mean [factor on the true couplings](super::SpinComparison::bias) of those that have any.
    pub bias: Option<f64>,
    /// The number of spins that have no estimate.
    pub separable_spins: usize,
    /// The significant edges, beside the true ones.
    pub recovery: Recovery,
    /// The kind of estimate.
    pub approach: Approach,
    /// Whether the learning [finished](super::Learned::is_finished).
    pub is_finished: bool,
    /// Its wall time, without the sampling and the tests of edges.
    pub seconds: f64,
}

impl Trial {
    /// Draws `count` samples of the `truth`, learns from them, and keeps the edges that pass the `control`.
    pub fn run(
        truth: &Network,
        count: usize,
        learner: &Learner<'_>,
        control: Control,
        seed: u64,
    ) -> Result<Self> {
        // Sampling can take long, so what would fail after it is refused first.
        control.rate()?;
        Learner::check_room(truth.size(), count)?;
        let samples = Sampler::new(truth).with_seed(seed).draw(count)?;
        let clock = Instant::now();
        let learned = learner.learn(&samples)?;
        let seconds = clock.elapsed().as_secs_f64();
        let comparison = Comparison::of(truth, &learned)?;
        let edges = learner.significance(&samples, &learned)?.edges(control)?;
        Ok(Self {
            rss: comparison.mean(|spin| Some(spin.rss)),
            bias: comparison.mean(|spin| spin.bias),
            separable_spins: learned.separable_spins().len(),
            recovery: Recovery::of(truth, &edges),
            approach: learned.approach,
            is_finished: learned.is_finished(),
            seconds,
        })
    }
}
