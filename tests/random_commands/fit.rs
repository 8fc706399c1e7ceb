//! Cases for `fit`. A convex problem is judged by searching for a better answer.

use std::path::Path;

use onsager::rand::RngExt;
use onsager::random::Generator;
use serde_json::Value;

use crate::data::Data;
use crate::parts::{Estimator, Teacher, one_of};
use crate::program::{number, numbers};
use crate::{Case, Verdict, ensure};

pub fn case(rng: &mut Generator, folder: &Path) -> Case {
    let teacher = Teacher::draw(rng);
    let data = Data::draw(rng, &teacher);
    data.write(&folder.join("table.csv"));
    let solver = one_of(rng, &["auto", "auto", "auto", "auto", "gamp", "vamp"]);
    let has_intercept = rng.random_bool(0.6);
    let kind = rng.random_range(0..10);
    let estimator = (kind >= 5).then(|| Estimator::draw(rng, &teacher));
    let model = match (&estimator, kind) {
        (Some(estimator), _) => format!(" {}", estimator.flags()),
        (_, 0) => String::new(),
        (_, 1) => format!(" --prior {}", teacher.prior_text),
        (_, 2) => format!(" --channel {}", teacher.channel_text),
        _ => format!(" {}", teacher.flags()),
    };
    let intercept = if has_intercept { "" } else { " --no-intercept" };
    let line = format!("fit table.csv --target y --solver {solver}{model}{intercept}");
    let judge = move |reply: &Value| {
        let estimate = numbers(reply, "coefficients")?;
        ensure(estimate.len() == data.columns.len(), || "coefficients are missing".into())?;
        if reply["converged"] == false {
            return Ok(());
        }
        judge_errors(reply, &data, estimator.is_some())?;
        match (&estimator, teacher.gaussian_noise) {
            (Some(estimator), _) => judge_minimum(reply, &data, estimator, has_intercept),
            (None, Some(noise)) if kind >= 3 && noise > 0.0 => {
                let prior = teacher.prior.moments();
                let cost = |_, x: f64| 0.5 * noise * (x - prior.mean).powi(2) / prior.variance;
                let loss = |y: f64, z: f64| 0.5 * (y - z).powi(2);
                let bounds = [f64::NEG_INFINITY, f64::INFINITY];
                Convex { data: &data, loss: &loss, cost: &cost, bounds }.judge(estimate, None)
            }
            _ => Ok(()),
        }
    };
    Case { line, judge: Box::new(judge) }
}

fn judge_errors(reply: &Value, data: &Data, is_penalised: bool) -> Verdict {
    let Some(errors) = reply["standard_errors"].as_array() else {
        return ensure(reply["no_errors"].is_string(), || "no errors, and no reason".into());
    };
    errors.iter().zip(&data.columns).enumerate().try_for_each(|(index, (error, column))| {
        // The data say nothing of a column of zeros, so it cannot be known exactly.
        let is_blank = column.iter().all(|&entry| entry == 0.0);
        let is_constant = column.iter().all(|&entry| entry == column[0]);
        let is_sound = match error.as_f64() {
            Some(error) => error > 0.0 || (error == 0.0 && !is_blank),
            None => is_penalised || is_constant,
        };
        ensure(is_sound, || format!("standard error {index} is {error}"))
    })
}

fn judge_minimum(
    reply: &Value,
    data: &Data,
    estimator: &Estimator,
    has_intercept: bool,
) -> Verdict {
    let estimate = numbers(reply, "coefficients")?;
    let intercept = has_intercept.then(|| number(reply, "intercept")).transpose()?;
    let strength =
        if ["l1", "l2"].contains(&&*estimator.penalty) { number(reply, "lambda")? } else { 1.0 };
    number(reply, "objective")?;
    let scale = |column: &Vec<f64>| {
        let average = |term: &dyn Fn(f64) -> f64| {
            column.iter().map(|&x| term(x)).sum::<f64>() / column.len() as f64
        };
        let mean = column[0] + average(&|x| x - column[0]);
        let sizes = [average(&|x| (x - mean).powi(2)).sqrt(), mean.abs()];
        sizes.into_iter().find(|&size| size > 0.0 && reply["standardised"] == true).unwrap_or(1.0)
    };
    let scales: Vec<f64> = data.columns.iter().map(scale).collect();
    let convex = Convex {
        data,
        loss: &|y, z| estimator.excess_loss(y, z),
        cost: &|column, x| strength * estimator.cost(scales[column] * x),
        bounds: estimator.bounds,
    };
    if estimator.loss != "exact" {
        return convex.judge(estimate, intercept);
    }
    let miss = convex.loss(&data.project(&estimate, intercept.unwrap_or(0.0)));
    let unit = convex.loss(&data.project(&[], 0.0));
    ensure(miss <= 1e-9 * unit + 1e-24, || {
        format!("the constraint is missed by {miss:e} of {unit:e}")
    })
}

struct Convex<'a> {
    data: &'a Data,
    loss: &'a dyn Fn(f64, f64) -> f64,
    cost: &'a dyn Fn(usize, f64) -> f64,
    bounds: [f64; 2],
}

impl Convex<'_> {
    fn loss(&self, projections: &[f64]) -> f64 {
        self.data.observations.iter().zip(projections).map(|(&y, &z)| (self.loss)(y, z)).sum()
    }

    /// Descends along each axis from the answer, which must gain next to nothing.
    fn judge(&self, mut estimate: Vec<f64>, intercept: Option<f64>) -> Verdict {
        let [lower, upper] = self.bounds;
        ensure(estimate.iter().all(|x| (lower..=upper).contains(x)), || "out of bounds".into())?;
        let mut projections = self.data.project(&estimate, intercept.unwrap_or(0.0));
        let value = self.loss(&projections)
            + (0..).zip(&estimate).map(|(at, &x)| (self.cost)(at, x)).sum::<f64>();
        let (mut gain, ones) = (0.0, vec![1.0; projections.len()]);
        let size = projections.iter().fold(1.0, |size, z| z.abs().max(size));
        for _ in 0..2 {
            for (at, (x, column)) in estimate.iter_mut().zip(&self.data.columns).enumerate() {
                let reach = size / column.iter().fold(1e-9, |size, entry| entry.abs().max(size));
                let (step, fall) = self.descend(&mut projections, column, reach, |step| {
                    let is_allowed = (lower..=upper).contains(&(*x + step));
                    if is_allowed { (self.cost)(at, *x + step) } else { f64::INFINITY }
                });
                (*x, gain) = (*x + step, gain + fall);
            }
            if intercept.is_some() {
                gain += self.descend(&mut projections, &ones, size, |_| 0.0).1;
            }
        }
        let unit = self.loss(&self.data.project(&[], 0.0)) + value;
        ensure(gain <= 1e-6 * unit + 1e-20, || format!("{value:e} falls by {gain:e}, of {unit:e}"))
    }

    /// Takes the best of a ladder of steps along a column, and gives it with the objective's fall.
    fn descend(
        &self,
        projections: &mut Vec<f64>,
        column: &[f64],
        reach: f64,
        cost: impl Fn(f64) -> f64,
    ) -> (f64, f64) {
        let moved = |step: f64| -> Vec<f64> {
            projections.iter().zip(column).map(|(z, entry)| z + step * entry).collect()
        };
        let value = |step| self.loss(&moved(step)) + cost(step);
        let start = value(0.0);
        let steps =
            (0..16).flat_map(|rung| [-1.0, 1.0].map(|sign| sign * reach * 0.25_f64.powi(rung)));
        let falls = steps.map(|step| (step, start - value(step)));
        let best = falls.fold((0.0, 0.0), |best, next| if next.1 > best.1 { next } else { best });
        *projections = moved(best.0);
        best
    }
}
