//! The replica calculation of a perceptron that stores random patterns.

mod ascent;
mod cascade;
mod continuation;
mod entropy;
mod functional;
mod hierarchy;
mod pattern;
mod profile;
mod rotation;
mod search;

pub(super) use functional::{Functional, State};
pub(super) use pattern::can_vanish;
pub(super) use rotation::Rotation;
pub(super) use search::STRICT;
