//! Small convex problems of every awkward kind always end certified.

use onsager::loss::{self, Loss};
use onsager::operator::{Dense, Order, Shape};
use onsager::penalty::{Bounded, ElasticNet, Penalty};
use onsager::rand::{Rng, RngExt};
use onsager::rand_distr::StandardNormal;
use onsager::random::stream;
use onsager::solver::{Method, Objective, Solution, Solver, Stop};

struct Case {
    shape: Shape,
    /// Column by column.
    entries: Vec<f64>,
    observations: Vec<f64>,
    loss: (&'static str, Box<dyn Loss>),
    penalty: (&'static str, Box<dyn Penalty>),
    /// The strength, as a share of the first on a default path.
    share: f64,
    has_intercept: bool,
    sample_weights: Option<Vec<f64>>,
    penalty_weights: Option<Vec<f64>>,
    method: Method,
}

fn one_of<T: Copy>(rng: &mut impl Rng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

fn normal(rng: &mut impl Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// The entries, and a combination of the columns from before they were scaled and shifted.
fn draw_matrix(rng: &mut impl Rng, Shape { rows, columns }: Shape) -> (Vec<f64>, Vec<f64>) {
    let correlation: f64 = one_of(rng, &[0.0, 0.0, 0.9, 0.9999]);
    let (is_binary, has_odd_columns) = (rng.random_bool(0.2), rng.random_bool(0.4));
    let (decades, offset) =
        (one_of(rng, &[0.0, 0.0, 1.0, 6.0]), one_of(rng, &[0.0, 0.0, 3.0, 1e3]));
    let (mut entries, mut signal) = (Vec::new(), vec![0.0; rows]);
    let mut base: Vec<f64> = (0..rows).map(|_| normal(rng)).collect();
    for index in 0..columns {
        let fresh = (1.0 - correlation * correlation).sqrt();
        base.iter_mut().for_each(|entry| *entry = correlation * *entry + fresh * normal(rng));
        let scale = 10_f64.powf(decades * rng.random_range(-1.0..1.0));
        let coefficient = if index == 0 || rng.random_bool(0.3) { normal(rng) } else { 0.0 };
        let value = |entry: f64| if is_binary { f64::from(entry > 0.5) } else { entry };
        signal.iter_mut().zip(&base).for_each(|(sum, &entry)| *sum += coefficient * value(entry));
        match if has_odd_columns { rng.random_range(0..8) } else { 8 } {
            0 => entries.extend(vec![0.0; rows]),
            1 => entries.extend(vec![0.7 * scale; rows]),
            2 if index > 0 => entries.extend_from_within((index - 1) * rows..),
            _ => entries.extend(base.iter().map(|&entry| scale * (value(entry) + offset))),
        }
    }
    (entries, signal)
}

fn draw_loss(rng: &mut impl Rng, signal: &[f64]) -> ((&'static str, Box<dyn Loss>), Vec<f64>) {
    let loss: (_, Box<dyn Loss>) = match rng.random_range(0..12) {
        0..3 => ("square", Box::new(loss::Square)),
        3 => ("logistic", Box::new(loss::Logistic)),
        4 => ("hinge", Box::new(loss::Hinge)),
        5 => ("squared hinge", Box::new(loss::SquaredHinge)),
        6 => ("exponential", Box::new(loss::Exponential)),
        7 => ("huber", Box::new(loss::Huber::new(0.5).unwrap())),
        8 => ("absolute", Box::new(loss::Absolute)),
        9 => ("quantile", Box::new(loss::Quantile::new(0.9).unwrap())),
        10 => ("poisson", Box::new(loss::Poisson)),
        _ => ("exact", Box::new(loss::Exact)),
    };
    let (noise, kind) = (one_of(rng, &[0.0, 0.1, 2.0]), rng.random_range(0..12));
    let (scale, offset) = (one_of(rng, &[1.0, 1.0, 1e-4, 1e4]), one_of(rng, &[0.0, 0.0, 100.0]));
    let label = |is_positive: bool| if is_positive { 1.0 } else { -1.0 };
    let observe = |(row, z): (usize, &f64)| {
        let z = if kind == 0 { 1.0 } else { z + noise * normal(rng) };
        match (loss.1.validate(0.5).is_err(), loss.0) {
            (true, _) if kind == 1 => label(row % 100 == 0),
            (true, _) => label(z > 0.0),
            (false, "poisson") => z.min(8.0).exp().round(),
            (false, _) => scale * (z + offset),
        }
    };
    let observations = signal.iter().enumerate().map(observe).collect();
    (loss, observations)
}

fn draw(seed: u64) -> Case {
    let rng = &mut stream(seed, 5);
    let rows = one_of(rng, &[1, 2, 3, 8, 20, 50, 100, 130]);
    let columns = one_of(rng, &[1, 2, 5, 12, 30, 70, rows, rows]);
    let shape = Shape::new(rows, columns);
    let (entries, signal) = draw_matrix(rng, shape);
    let (loss, observations) = draw_loss(rng, &signal);
    let lasso = ElasticNet::lasso(1.0).unwrap();
    let penalty: (_, Box<dyn Penalty>) = match rng.random_range(0..11) {
        0 => ("none", Box::new(ElasticNet::NONE)),
        1..4 => ("l1", Box::new(lasso)),
        4..6 => ("l2", Box::new(ElasticNet::ridge(1.0).unwrap())),
        6 => ("elastic net", Box::new(ElasticNet::new(1.0, 0.3).unwrap())),
        7 => ("non-negative", Box::new(Bounded::non_negative(ElasticNet::NONE).unwrap())),
        8 => (
            "box",
            Box::new(Bounded::new(ElasticNet::NONE, one_of(rng, &[-1.0, 0.25]), 2.0).unwrap()),
        ),
        9 => ("non-negative l1", Box::new(Bounded::non_negative(lasso).unwrap())),
        _ => ("group", Box::new(lasso)),
    };
    let mut weights = |count: usize, choices: &[f64]| {
        let weights: Vec<f64> = (0..count).map(|_| one_of(rng, choices)).collect();
        (rng.random_bool(0.2) && weights.iter().any(|&weight| weight > 0.0)).then_some(weights)
    };
    let sample_weights = weights(rows, &[0.0, 0.01, 1.0, 1.0, 30.0]);
    let penalty_weights = weights(
        columns,
        if penalty.0 == "group" { &[0.0, 2.0, 2.0, 2.0] } else { &[0.0, 0.1, 1.0, 5.0] },
    );
    Case {
        share: one_of(rng, &[2.0, 1.0, 0.5, 0.1, 1e-2, 1e-4, 1e-7]),
        has_intercept: rng.random_bool(0.5),
        method: one_of(
            rng,
            &[Method::Automatic, Method::Automatic, Method::Gamp, Method::Vamp, Method::Newton],
        ),
        shape,
        entries,
        observations,
        loss,
        penalty,
        sample_weights,
        penalty_weights,
    }
}

impl Case {
    fn objective<'a>(&'a self, matrix: &'a Dense<'a>) -> onsager::Result<Objective<'a>> {
        let mut objective =
            <Objective>::new(matrix, &self.observations, &*self.loss.1, &*self.penalty.1)?;
        if self.has_intercept {
            objective = objective.with_intercept();
        }
        if let Some(weights) = &self.sample_weights {
            objective = objective.with_sample_weights(weights)?;
        }
        if let Some(weights) = &self.penalty_weights {
            objective = objective.with_penalty_weights(weights)?;
        }
        if self.penalty.0 == "group" {
            objective = objective
                .with_groups(&(0..self.shape.columns).map(|at| at / 3).collect::<Vec<_>>())?;
        }
        let first = objective.strengths(1).map_or(1.0, |strengths| strengths[0]);
        objective.with_strength((self.share * first).clamp(1e-50, 1e50))
    }

    /// An upper bound on the unit of the gap, from the loss with no intercept at all.
    fn unit(&self) -> f64 {
        let weight = |row: usize| self.sample_weights.as_ref().map_or(1.0, |weights| weights[row]);
        let (loss, observations) = (&self.loss.1, self.observations.iter().enumerate());
        observations.map(|(row, &y)| weight(row) * (loss.value(y, 0.0) - loss.floor(y).value)).sum()
    }

    /// Looks for a lower objective along the axes, and towards another solution.
    fn best_rival(&self, objective: &Objective<'_>, found: &Solution, other: &Solution) -> f64 {
        let mut least = objective.value(&other.estimate, other.intercept).unwrap();
        for (at, column) in self.entries.chunks(self.shape.rows).enumerate().take(4) {
            let size = column.iter().fold(1e-9, |size, entry| entry.abs().max(size));
            for shift in [-1.0, -1e-2, -1e-4, 1e-4, 1e-2, 1.0] {
                let mut estimate = found.estimate.clone();
                estimate[at] += shift / size;
                least = least.min(objective.value(&estimate, found.intercept).unwrap());
            }
        }
        least
    }

    fn check(&self) -> Result<Solution, String> {
        let matrix = Dense::new(&self.entries[..], self.shape, Order::ColumnMajor).unwrap();
        let objective = self.objective(&matrix).map_err(|error| error.to_string())?;
        let solve = |solver: Solver| solver.minimise(&objective).map_err(|error| error.to_string());
        let found = solve(Solver::new().with_method(self.method))?;
        let Solution { stop, gap, residual, iterations, method, .. } = found;
        let fault = |what: &str| {
            Err(format!(
                "{what}: {method} {stop} after {iterations}, gap {gap:?}, residual {residual:e}"
            ))
        };
        if !found
            .estimate
            .iter()
            .chain(&found.objective)
            .chain(&found.variances)
            .all(|x| x.is_finite())
        {
            return fault("not finite");
        }
        let can_escape =
            self.observations.iter().any(|&y| self.loss.1.floor(y).point.is_infinite());
        match stop {
            Stop::NoMinimiser if can_escape => return Ok(found),
            Stop::Contradiction if self.loss.0 == "exact" => return Ok(found),
            Stop::Converged if gap.unwrap_or(residual) <= 1e-6 => {}
            _ => return fault("not certified"),
        }
        if self.loss.0 != "exact" {
            let value = objective.value(&found.estimate, found.intercept).unwrap();
            let other = solve(
                Solver::new()
                    .with_method(Method::Newton)
                    .with_tolerance(1e-9)
                    .with_max_iterations(300),
            )?;
            // With no gap, the residual is relative to the objective where the bounds begin.
            let nearest = vec![0.0_f64.max(self.penalty.1.domain().0); self.shape.columns];
            let unit =
                self.unit() + gap.map_or(objective.value(&nearest, 0.0).unwrap().abs(), |_| 0.0);
            let allowed = gap.unwrap_or(1e-5) * unit + 1e-8 * (value.abs() + unit);
            let lead = value - self.best_rival(&objective, &found, &other);
            if lead > allowed || (value - found.objective.unwrap()).abs() > allowed {
                return fault(&format!("beaten by {lead:e}, where {allowed:e} is allowed"));
            }
        }
        Ok(found)
    }
}

#[test]
fn a_thousand_awkward_problems_end_certified() {
    let (mut faults, mut converged) = (Vec::new(), 0);
    for seed in 0..1000 {
        let case = draw(seed);
        match case.check() {
            Ok(found) => converged += usize::from(found.converged()),
            // Bounds far from zero can make an exponential overflow wherever they allow.
            Err(fault) if case.penalty.0 == "box" && fault.contains("overflow") => {}
            Err(fault) => faults.push(format!(
                "{seed}: {} x {}, {}, {} at {:e}, intercept {}: {fault}",
                case.shape.rows,
                case.shape.columns,
                case.loss.0,
                case.penalty.0,
                case.share,
                case.has_intercept
            )),
        }
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    assert!(converged > 850, "only {converged} problems have a minimiser");
}
