//! What the theory predicts at one `alpha`.

/// The estimate of the couplings around one spin: the teacher's times a bias, plus Gaussian noise
/// on every coupling.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SpinError {
    /// The share of the teacher's spins that are like this one.
    pub share: f64,
    /// The residual sum of squares, `sum_j (estimate_j - J_j)^2`.
    pub rss: f64,
    /// `Q`, the variance that the estimate's noise adds to the local field.
    pub noise: f64,
    /// `chi`, how far a sample moves its own local field for each unit of the cost's slope.
    pub susceptibility: f64,
    /// The mean estimate over the true coupling, for each neighbour in turn, so that their number
    /// is the degree. A dense teacher has one for them all.
    pub biases: Vec<f64>,
}

/// The spins whose degree is too high for them to have an estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Truncation {
    /// The lowest degree that is left out.
    pub degree: usize,
    /// The share of the spins that have that degree or more.
    pub weight: f64,
}

/// Means over the spins that have an estimate, each learned on its own.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The mean of [`SpinError::rss`].
    pub rss: f64,
    /// The mean of [`SpinError::noise`], `Q`.
    pub noise: f64,
    /// The mean of [`SpinError::susceptibility`], `chi`.
    pub susceptibility: f64,
    /// The mean bias of the teacher's couplings, if there are any.
    pub bias: Option<f64>,
    /// Each kind of spin. An Erdős-Rényi graph has one for each degree, in order.
    pub spins: Vec<SpinError>,
    /// What the means leave out, if anything.
    pub truncation: Option<Truncation>,
}

impl Prediction {
    pub(super) fn new(spins: Vec<SpinError>, truncation: Option<Truncation>) -> Self {
        let total = |of: fn(&SpinError) -> f64| spins.iter().map(|s| s.share * of(s)).sum::<f64>();
        let (kept, couplings) = (total(|_| 1.0), total(|spin| spin.biases.len() as f64));
        Self {
            rss: total(|spin| spin.rss) / kept,
            noise: total(|spin| spin.noise) / kept,
            susceptibility: total(|spin| spin.susceptibility) / kept,
            bias: (couplings > 0.0).then(|| total(|spin| spin.biases.iter().sum()) / couplings),
            spins,
            truncation,
        }
    }
}
