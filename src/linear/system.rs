//! The system `A^T W A + D`, in any form.

use std::mem::take;

use super::cholesky::Factored;
use super::flat::{Flat, set_apart};
use super::inverse::{Inverse, Weights};
use super::iterative::Iterative;
use super::spectral::Spectral;
use super::{Form, Table};
use crate::debug::debug_fields;
use crate::error::{at_least_one, each_non_negative, positive, same_length};
use crate::numeric::vector::{product, scaled};
use crate::operator::{Operator, Side};
use crate::{Error, Result};

/// The matrix `H = A^T W A + ridge D`, where the ridge starts at 1.
///
/// It is the posterior precision of a linear regression in which `W` holds the rows' precisions and
/// `D^-1` the coefficients' prior variances, and the Hessian of a penalised loss.
///
/// A precision of zero leaves a row out. A variance of zero holds a coefficient at zero, and takes
/// it out of `H`. An infinite variance leaves a coefficient unpenalised, and the rows must then
/// determine it. For a `W = R^T R` that is not diagonal, pass the
/// [`Product`](crate::operator::Product) `R A` with precisions of 1.
///
/// The Cholesky and spectral forms go through a Gram matrix, so their relative error is up to 1e-14
/// times the condition number of `D^-1/2 H D^-1/2`. Infinite variances, and up to 64 that dwarf the
/// rest, are handled apart and do not count towards that. The iterative form solves to a relative
/// residual of 1e-11, and estimates the rest from [probes](Self::with_probes) that are the same on
/// every run.
///
/// ```
/// use onsager::linear::System;
/// use onsager::operator::{Dense, Order, Shape};
///
/// // The mean of two observations, of which the second is three times as precise.
/// let matrix = Dense::new(vec![1.0, 1.0], Shape::new(2, 1), Order::RowMajor)?;
/// let system = System::new(&matrix, &[1.0, 3.0], &[f64::INFINITY])?;
/// assert!((system.fit(&[2.0, 6.0])[0] - 5.0).abs() < 1e-12);
/// assert!((system.inverse_diagonal()[0] - 0.25).abs() < 1e-12);
/// assert!((system.leverages()[1] - 0.75).abs() < 1e-12);
/// # Ok::<(), onsager::Error>(())
/// ```
#[doc(alias = "LMMSE", alias = "ridge")]
pub struct System<'a> {
    matrix: &'a dyn Operator,
    weights: Weights,
    form: Form,
    ridge: f64,
    inverse: Box<dyn Inverse + 'a>,
    flat: Flat,
}

debug_fields!(System<'_> { form, ridge });

impl<'a> System<'a> {
    /// The system in the form that [suits](Form::choose) one ridge.
    ///
    /// # Errors
    ///
    /// If the matrix is empty or not finite, if a length does not match it, if a weight is negative
    /// or NaN, or if a precision is infinite. No size is refused.
    pub fn new(matrix: &'a dyn Operator, precisions: &[f64], variances: &[f64]) -> Result<Self> {
        Self::in_form(Form::choose(matrix, 1), matrix, precisions, variances)
    }

    /// The system in this form, or in the iterative one if this is not
    /// [affordable](Form::is_affordable). The errors are those of [`new`](Self::new).
    pub fn in_form(
        form: Form,
        matrix: &'a dyn Operator,
        precisions: &[f64],
        variances: &[f64],
    ) -> Result<Self> {
        let shape = matrix.shape().non_empty()?;
        same_length("precisions", precisions.len(), shape.rows, "rows in the matrix")?;
        same_length("variances", variances.len(), shape.columns, "columns in the matrix")?;
        each_non_negative("precision", precisions)?;
        if let Some(index) = variances.iter().position(|value| value.is_nan() || *value < 0.0) {
            let (value, requirement) = (variances[index], "zero, positive or infinite".into());
            return Err(Error::Element { what: "variance", index, value, requirement });
        }
        // The reciprocal of a negative zero would have the wrong sign.
        let weights = [precisions, variances].map(|side| side.iter().map(|w| w.abs()).collect());
        let form = if form.is_affordable(matrix) { form } else { Form::Iterative };
        // Memory can run out after all, and a matrix of zeros has no table.
        let (form, (columns, inverse)) = match invert(form, matrix, &weights) {
            Ok(parts) => (form, parts),
            Err(_) => (Form::Iterative, invert(Form::Iterative, matrix, &weights)?),
        };
        let flat = Flat::new(columns, &*inverse, matrix, [precisions, variances]);
        Ok(Self { matrix, weights, form, ridge: 1.0, inverse, flat })
    }

    /// Sets the number of the iterative form's probes, by default 64. Each costs one solve. A
    /// leverage or an entry of the diagonal has a relative error of up to `sqrt(2 / count)`, and a
    /// sum of many has far less.
    pub fn with_probes(mut self, count: usize) -> Result<Self> {
        at_least_one("the number of probes", count)?;
        self.inverse.set_probes(count);
        Ok(self)
    }

    /// Replaces the ridge, which must be positive. Only the Cholesky form factorises again.
    pub fn set_ridge(&mut self, ridge: f64) -> Result<()> {
        self.ridge = positive("the ridge", ridge)?;
        self.inverse.set_ridge(ridge);
        let [precisions, variances] = &self.weights;
        let (columns, variances) = (take(&mut self.flat.columns), scaled(variances, ridge.recip()));
        self.flat = Flat::new(columns, &*self.inverse, self.matrix, [precisions, &variances]);
        Ok(())
    }

    /// The form in use.
    pub fn form(&self) -> Form {
        self.form
    }

    /// `H^-1 vector`.
    ///
    /// # Panics
    ///
    /// If `vector` does not have an entry for each column.
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        assert_eq!(vector.len(), self.matrix.shape().columns, "the vector does not match");
        self.flat.complete(Side::Columns, vector, self.inverse.solve(vector))
    }

    /// `H^-1 A^T W targets`: the coefficients of the regression on these targets.
    ///
    /// # Panics
    ///
    /// If there is not a target for each row.
    pub fn fit(&self, targets: &[f64]) -> Vec<f64> {
        assert_eq!(targets.len(), self.matrix.shape().rows, "the targets do not match");
        let weighted = product(&self.weights[Side::Rows], targets);
        self.flat.complete(Side::Rows, &weighted, self.inverse.fit(targets))
    }

    /// The diagonal of `H^-1`: the posterior variance of each coefficient.
    pub fn inverse_diagonal(&self) -> Vec<f64> {
        let entries = self.inverse.diagonal().into_iter().enumerate();
        entries.map(|(at, entry)| entry + self.flat.variance(Side::Columns, at)).collect()
    }

    /// The diagonal of `W A H^-1 A^T`: the slope of each row's fitted value in its own target.
    pub fn leverages(&self) -> Vec<f64> {
        let gain = |at: usize| self.weights[Side::Rows][at] * self.flat.variance(Side::Rows, at);
        let entries = self.inverse.leverages().into_iter().enumerate();
        entries.map(|(at, entry)| (entry + gain(at)).min(1.0)).collect()
    }

    /// The natural logarithm of the determinant of `H`.
    pub fn log_determinant(&self) -> f64 {
        self.inverse.log_determinant() + self.flat.log_determinant
    }

    /// The greatest relative residual of an iterative solve at this ridge that ran out of its 1000
    /// steps, or zero if none did.
    pub fn shortfall(&self) -> f64 {
        self.inverse.shortfall()
    }
}

/// The columns that a form leaves to [`Flat`], and its inverse without them.
fn invert<'a>(
    form: Form,
    matrix: &'a dyn Operator,
    weights: &Weights,
) -> Result<(Vec<usize>, Box<dyn Inverse + 'a>)> {
    Ok(match form {
        Form::Cholesky => {
            let table = Table::new(matrix)?;
            let (columns, held) = match table.short {
                Side::Rows => set_apart(table.matrix(), weights),
                Side::Columns => (Vec::new(), weights.clone()),
            };
            (columns, Box::new(Factored::new(table, held)))
        }
        Form::Spectral => {
            let (columns, held) = set_apart(matrix, weights);
            (columns, Box::new(Spectral::new(matrix, held)?))
        }
        Form::Iterative => (Vec::new(), Box::new(Iterative::new(matrix, weights.clone())?)),
    })
}
