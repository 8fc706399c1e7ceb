//! Why a command could not run.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Usage(String),

    #[error(transparent)]
    Library(#[from] onsager::Error),

    /// A library error, with the flag or file that caused it.
    #[error("{place}: {source}")]
    In { place: String, source: onsager::Error },

    #[error(transparent)]
    Input(#[from] crate::input::InputError),

    #[error(transparent)]
    Plot(#[from] onsager::plot::PlotError),

    #[error(transparent)]
    Sweep(#[from] crate::sweep::SweepError),

    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: std::io::Error },

    #[cfg(feature = "mpi")]
    #[error("on rank {rank}: {message}")]
    OnRank { rank: i32, message: String },

    /// A failure that has been announced.
    #[error("see above")]
    Announced,
}

impl Failure {
    /// Tells the user, unless that has been done or is left to another rank.
    pub fn announce(self) -> Self {
        if !matches!(self, Self::Announced) && crate::cluster::is_leader() {
            crate::tell(&format!("error: {self}"));
        }
        Self::Announced
    }

    pub fn at(place: impl ToString) -> impl FnOnce(onsager::Error) -> Self {
        move |source| Self::In { place: place.to_string(), source }
    }
}
