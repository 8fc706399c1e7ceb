//! Checks that the methods of a [`Prior`](crate::prior::Prior), a
//! [`Channel`](crate::channel::Channel), a [`Loss`](crate::loss::Loss), a
//! [`Penalty`](crate::penalty::Penalty) or an [`Operator`](crate::operator::Operator) agree with
//! each other. Run them in the tests of your own.
//!
//! ```
//! use onsager::conformance::{check_channel, check_loss, check_penalty, check_prior};
//! use onsager::{channel, loss, penalty, prior};
//!
//! check_prior(&prior::Laplace::new(2.0)?)?;
//! check_channel(&channel::Relu::new(0.1)?, 1.0)?;
//! check_loss(&loss::Hinge, &[-1.0, 1.0])?;
//! check_penalty(&penalty::ElasticNet::lasso(0.5)?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod channel;
mod cost;
mod loss;
mod operator;
mod penalty;
mod prior;
mod proximal;
mod survey;

pub use channel::check_channel;
pub use loss::check_loss;
pub use operator::check_operator;
pub use penalty::check_penalty;
pub use prior::check_prior;

use std::fmt;

/// Draws in each comparison of a sampler with a density.
const DRAWS: usize = 20_000;

/// What was found wrong, with at most one finding for each property.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Faults(pub Vec<Fault>);

/// One way in which the methods disagree.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The property that fails.
    pub property: Property,
    /// Where, and by how much.
    pub detail: String,
}

/// What the checks require.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Property {
    /// Answers are finite, and variances not negative, even at extreme arguments.
    Range,
    /// The evidence integrates to one over the declared support.
    Normalisation,
    /// The declared moments match numerical integration.
    Moments,
    /// The declared atoms have the declared masses.
    Atoms,
    /// A posterior's mean, or a score's slope, matches the derivative of the log-evidence. A
    /// cost's slope matches that of its value.
    FirstDerivative,
    /// A posterior's variance, or a curvature, matches the derivative of the former.
    SecondDerivative,
    /// The sampler draws from the law that the evidence describes.
    Sampler,
    /// The method over a slice matches the scalar one.
    Batch,
    /// The kinks are in order, and the labels, domain, additivity, squareness and common singular
    /// value are as declared.
    Declarations,
    /// A cost lies above its tangents, unless it says that it is not convex.
    Convexity,
    /// A cost's slope and curvature jump only at its declared kinks.
    Kinks,
    /// The proximal step's point and slope meet the condition for a minimum, which is global.
    Proximal,
    /// Its sensitivity matches the derivative of its point.
    Sensitivity,
    /// Its envelope matches the derivatives of the minimum's value.
    Envelope,
    /// A loss is least at its floor, and has that value there.
    Floor,
    /// A penalty's conjugate is the greatest value of `slope * x - cost(x)`.
    Conjugate,
    /// An operator's products are linear.
    Linearity,
    /// Each is the transpose of the other.
    Transpose,
}

impl Faults {
    /// Whether this property fails.
    pub fn contains(&self, property: Property) -> bool {
        self.0.iter().any(|fault| fault.property == property)
    }

    fn require(&mut self, property: Property, holds: bool, detail: impl FnOnce() -> String) {
        if !holds && !self.contains(property) {
            self.0.push(Fault { property, detail: detail() });
        }
    }

    /// Requires that `found` is within `allowed` of `expected`, which is what `source` gives.
    fn compare(
        &mut self,
        property: Property,
        (what, found): (fmt::Arguments<'_>, f64),
        (source, expected): (&str, f64),
        allowed: f64,
    ) {
        let holds = found == expected || (found - expected).abs() <= allowed;
        self.require(property, holds, || {
            format!("{what} is {found:?}, but {source} gives {expected:?}")
        });
    }

    /// Passes on a value, or records the error as a fault.
    fn accept<T>(&mut self, property: Property, result: crate::Result<T>) -> Option<T> {
        result.map_err(|error| self.require(property, false, || error.to_string())).ok()
    }

    /// Requires that some draws from 0 to 1 have the `expected` mean, within five standard errors.
    fn compare_draws(
        &mut self,
        what: fmt::Arguments<'_>,
        draws: impl Iterator<Item = f64>,
        expected: f64,
    ) {
        let found = draws.sum::<f64>() / DRAWS as f64;
        let allowed =
            5.0 * ((expected * (1.0 - expected)).abs() / DRAWS as f64).sqrt() + 8.0 / DRAWS as f64;
        self.compare(Property::Sampler, (what, found), ("the evidence", expected), allowed);
    }

    fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> =
            self.0.iter().map(|fault| format!("{:?}: {}", fault.property, fault.detail)).collect();
        formatter.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Faults {}

/// The derivative of `function` by a five-point rule, with a bound on the rule's own error.
fn derivative(at: f64, step: f64, function: impl Fn(f64) -> f64) -> (f64, f64) {
    let central = |step: f64| (function(at + step) - function(at - step)) / (2.0 * step);
    let (near, far) = (central(step), central(2.0 * step));
    (near + (near - far) / 3.0, (near - far).abs() + 1e-13 * function(at).abs() / step)
}

/// The answers of a method over a slice, as `(ln_evidence, first, second)`.
fn batch_answers(count: usize, method: impl FnOnce(crate::Batch<'_>)) -> Vec<[f64; 3]> {
    let [mut ln_evidence, mut first, mut second] = [(); 3].map(|()| vec![f64::NAN; count]);
    method(crate::Batch {
        ln_evidence: Some(&mut ln_evidence),
        first: &mut first,
        second: &mut second,
    });
    (0..count).map(|at| [ln_evidence[at], first[at], second[at]]).collect()
}

/// Whether the answers over a slice are the scalar ones, whose natural sizes are `units`.
fn answers_agree(batch: [f64; 3], scalar: [f64; 3], units: [f64; 3]) -> bool {
    (0..3).all(|at| (batch[at] - scalar[at]).abs() <= 1e-9 * (scalar[at].abs() + units[at]))
}

/// Fields, in standard deviations, and relative variances at which answers must stay in range.
const FAR_FIELDS: [f64; 5] = [-1e6, -40.0, 0.0, 40.0, 1e6];
const EXTREME_VARIANCES: [f64; 5] = [1e-30, 1e-12, 1.0, 1e6, 1e14];
