//! The points of a sweep, numbered with the last axis changing fastest.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::str::FromStr;

use super::axis::Axis;
use super::{Runner, SweepError, command};

/// The table is held in memory, and a count this large is more often a slip than a wish.
pub const MAX_POINTS: usize = 100_000;

/// Every `count`-th point, starting from point `index`.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("a shard is I/N, with I from 0 to N - 1, such as 0/8")]
pub struct ShardError;

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let (index, count) = text.split_once('/').ok_or(ShardError)?;
        match (index.parse(), count.parse()) {
            (Ok(index), Ok(count)) if index < count => Ok(Self { index, count }),
            _ => Err(ShardError),
        }
    }
}

pub struct Grid<'a> {
    pub axes: &'a [Axis],
    size: usize,
    shard: Shard,
    command: &'a [String],
}

impl<'a> Grid<'a> {
    pub fn new(axes: &'a [Axis], command: &'a [String], shard: Shard) -> Result<Self, SweepError> {
        for (place, axis) in axes.iter().enumerate() {
            if axes[..place].iter().any(|other| other.name == axis.name) {
                return Err(SweepError::RepeatedAxis(axis.name.clone()));
            }
        }
        let lengths = axes.iter().map(|axis| axis.values.len());
        let size = lengths.clone().fold(1, usize::saturating_mul);
        if size > MAX_POINTS {
            let lengths: Vec<_> = lengths.map(|length| length.to_string()).collect();
            return Err(SweepError::TooManyPoints(lengths.join(" x ")));
        }
        Ok(Self { axes, size, shard, command })
    }

    /// The points of this shard.
    pub fn points(&self) -> impl Iterator<Item = usize> {
        (self.shard.index..self.size).step_by(self.shard.count)
    }

    /// Which of an axis's values the point has.
    pub fn place(&self, point: usize, axis: usize) -> usize {
        point / self.stride(axis) % self.axes[axis].values.len()
    }

    /// The point's value on each axis.
    pub fn values(&self, point: usize) -> impl Iterator<Item = &str> {
        let axes = self.axes.iter().enumerate();
        axes.map(move |(index, axis)| axis.values[self.place(point, index)].as_str())
    }

    /// The command line of a point.
    pub fn arguments(&self, point: usize) -> Result<Vec<String>, SweepError> {
        let mut settings: Vec<_> = self.axes.iter().zip(self.values(point)).collect();
        // A whole part must be in place before a key is set inside it.
        settings.sort_by_key(|(axis, _)| axis.name.contains('.'));
        let mut arguments = self.command.to_vec();
        for (axis, value) in settings {
            command::set(&mut arguments, &axis.name, value)?;
        }
        Ok(arguments)
    }

    /// Checks each value of each axis once, which finds a misspelling without visiting every point.
    /// Gives the files that the points read.
    pub fn check(&self, runner: &dyn Runner) -> Result<BTreeSet<PathBuf>, SweepError> {
        let mut inputs = BTreeSet::new();
        for (index, axis) in self.axes.iter().enumerate() {
            for place in 0..axis.values.len() {
                let arguments = self.arguments(place * self.stride(index))?;
                let job = runner.prepare(&arguments).map_err(|cause| {
                    let command = command::line(&arguments);
                    SweepError::BadCommand { command, cause }
                })?;
                inputs.extend(job.inputs);
            }
        }
        Ok(inputs)
    }

    fn stride(&self, axis: usize) -> usize {
        let faster = &self.axes[axis + 1..];
        faster.iter().map(|axis| axis.values.len()).product()
    }
}
