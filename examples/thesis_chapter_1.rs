//! Figures 1.6 to 1.12 of Abbara's thesis (2020): the error of learning a sparse Ising network.
//!
//! Run it with `cargo run --release --example thesis_chapter_1 [FOLDER]`.

pub mod figures;

use std::f64::consts::TAU;

use figures::{Fallible, add_pair, grid, log_grid, mean_at, save_panels};
use onsager::Result;
use onsager::experiment::Average;
use onsager::ising::theory::{Learning, SpinError};
use onsager::ising::{
    Comparison, Graph, Learned, Learner, Network, PseudoLikelihood, Sampler, Samples, Screening,
    Signs, SpinComparison,
};
use onsager::loss::Loss;
use onsager::plot::Chart;
use onsager::random::derive_seed;
use rayon::prelude::*;

/// Every spin gives an estimate, so a point needs only a few networks of this many spins in all.
const SPINS_FOR_EACH_POINT: usize = 1000;
const LEAST_NETWORKS: usize = 4;
/// The states on which `Q` is measured.
const UNSEEN_STATES: usize = 200;

const REGULAR: Setting = Setting {
    graph: Graph::Regular { degree: 3 },
    coupling: 0.4,
    signs: Signs::Random,
    cost: &PseudoLikelihood,
    size: 200,
    alpha: 5.0,
};
const LATTICE: Setting =
    Setting { graph: Graph::Square, coupling: 0.2, signs: Signs::Positive, size: 400, ..REGULAR };

const ERRORS: [Quantity; 3] = [Quantity::Rss, Quantity::Noise, Quantity::Bias];

fn main() -> Fallible {
    let draw =
        |figure: &str, panels: Vec<Chart>| save_panels(&format!("thesis-{figure}.svg"), &panels);
    let title = "Degree 3, N = 200";
    let couplings = [("K = 0.2", Setting { coupling: 0.2, ..REGULAR }), ("K = 0.4", REGULAR)];
    draw("1.6", by_alpha(title, &ERRORS, &couplings)?)?;
    draw("1.7", distributions()?)?;
    draw("1.8", [by_size(5.0, 4)?, by_size(50.0, 3)?].concat())?;
    draw("1.9", by_degree()?)?;
    let quantities = [Quantity::Rss, Quantity::Bias];
    draw("1.10", by_alpha("Square lattice, 20 x 20", &quantities, &[("K = 0.2", LATTICE)])?)?;
    let tree_like = Setting { graph: Graph::Regular { degree: 4 }, ..LATTICE };
    let panels =
        [next_nearest("Square lattice", LATTICE, 2)?, next_nearest("Degree 4", tree_like, 1)?];
    draw("1.11", panels.concat())?;
    let costs =
        [("pseudo-likelihood", REGULAR), ("screening", Setting { cost: &Screening, ..REGULAR })];
    draw("1.12", by_alpha(&format!("{title}, K = 0.4"), &ERRORS, &costs)?)
}

fn by_alpha(title: &str, shown: &[Quantity], settings: &[(&str, Setting)]) -> Result<Vec<Chart>> {
    let chart = |quantity: &Quantity| {
        let chart = Chart::new(title, "alpha", quantity.label()).with_log_x();
        if matches!(quantity, Quantity::Bias) { chart } else { chart.with_log_y() }
    };
    let mut charts: Vec<Chart> = shown.iter().map(chart).collect();
    for &(name, setting) in settings {
        let theory = setting.theory()?;
        let line = at_each(log_grid(1.2 * theory.least_alpha(), 35.0, 50), |alpha| {
            Ok(theory.at(alpha)?.spins.remove(0))
        })?;
        let runs = at_each(log_grid(4.0, 30.0, 5), |alpha| Setting { alpha, ..setting }.run())?;
        for (chart, quantity) in charts.iter_mut().zip(shown) {
            let line = line.iter().map(|(alpha, spin)| (*alpha, quantity.predicted(spin, setting)));
            let points = averages(&runs, |trial| quantity.measured(trial, None));
            *chart = add_pair(chart.clone(), name, line, points);
        }
    }
    Ok(charts)
}

fn distributions() -> Result<Vec<Chart>> {
    let (spin, trials) = (REGULAR.predict()?, REGULAR.run()?);
    let (bias, variance) = (spin.biases[0], REGULAR.variance(&spin));
    let peak = bias * REGULAR.coupling;
    let panel = |label, peaks: &[f64], value: &dyn Fn(f64, f64) -> Option<f64>| {
        let values = |trial: &Trial| {
            trial.pairs(|[spin, other], found| {
                value(trial.couplings[spin * REGULAR.size + other], found)
            })
        };
        let chart = Chart::new("Degree 3, N = 200, K = 0.4, alpha = 5", label, "density");
        histogram(chart, peaks, variance, trials.iter().map(values).collect())
    };
    Ok(vec![
        panel("estimate on an edge", &[-peak, peak], &|truth, found| {
            (truth != 0.0).then_some(found)
        }),
        panel("estimate off the edges", &[0.0], &|truth, found| (truth == 0.0).then_some(found)),
        panel("noise on an edge", &[0.0], &|truth, found| {
            (truth != 0.0).then_some(found - bias * truth)
        }),
    ])
}

/// The errors at `count` sizes, which double from 50.
fn by_size(alpha: f64, count: i32) -> Result<Vec<Chart>> {
    let setting = Setting { alpha, ..REGULAR };
    let sizes = (0..count).map(|doublings| 50.0 * 2_f64.powi(doublings)).collect();
    let runs = at_each(sizes, |size| Setting { size: size as usize, ..setting }.run())?;
    let spin = setting.predict()?;
    let panel = |quantity: Quantity| {
        let chart = Chart::new(format!("Degree 3, alpha = {alpha}"), "N", quantity.label());
        let limit = quantity.predicted(&spin, setting);
        let line = runs.iter().map(|run| (run.0, limit));
        add_pair(chart, "K = 0.4", line, averages(&runs, |trial| quantity.measured(trial, None)))
    };
    Ok([Quantity::Rss, Quantity::Variance].map(panel).into())
}

fn by_degree() -> Result<Vec<Chart>> {
    const HIGHEST_DEGREE: usize = 9;
    let title = "Erdős-Rényi, mean degree 4, N = 400, alpha = 10";
    let mut charts = ERRORS.map(|quantity| Chart::new(title, "degree", quantity.label()));
    for coupling in [0.2, 0.4] {
        let graph = Graph::ErdosRenyi { degree: 4.0 };
        let setting = Setting { graph, coupling, size: 400, alpha: 10.0, ..REGULAR };
        let (spins, trials) = (setting.theory()?.at(setting.alpha)?.spins, setting.run()?);
        for (chart, quantity) in charts.iter_mut().zip(ERRORS) {
            let line = (0..=HIGHEST_DEGREE)
                .map(|degree| (degree as f64, quantity.predicted(&spins[degree], setting)));
            let points = (0..=HIGHEST_DEGREE).map(|degree| {
                let means = trials.iter().map(|trial| quantity.measured(trial, Some(degree)));
                point(degree as f64, means)
            });
            *chart = add_pair(chart.clone(), &format!("K = {coupling}"), line, points);
        }
    }
    Ok(charts.into())
}

/// The estimates between spins that have `shared` neighbours in common, and no coupling.
fn next_nearest(name: &str, setting: Setting, shared: usize) -> Result<Vec<Chart>> {
    let estimates = |trial: &Trial| {
        let neighbours = trial.truth.neighbours();
        let are_joined = |spin: usize, other| neighbours[spin].iter().any(|next| next.0 == other);
        trial.pairs(|[spin, other], found| {
            let common = neighbours[spin].iter().filter(|next| are_joined(next.0, other));
            (common.count() == shared && !are_joined(spin, other)).then_some(found)
        })
    };
    let sizes = vec![100.0, 225.0, setting.size as f64];
    let runs = at_each(sizes, |size| Setting { size: size as usize, ..setting }.run())?;
    let (title, label) = (format!("{name}, K = 0.2, alpha = 5"), "next-nearest estimate");
    let spread = Chart::new(format!("{title}, N = {}", setting.size), label, "density");
    let (variance, largest) = (setting.variance(&setting.predict()?), &runs[runs.len() - 1].1);
    let means = averages(&runs, |trial| Average::of(&estimates(trial)).mean);
    let zero = runs.iter().map(|run| (run.0, 0.0));
    Ok(vec![
        histogram(spread, &[0.0], variance, largest.iter().map(estimates).collect()),
        add_pair(Chart::new(title, "N", format!("mean {label}")), "mean", zero, means),
    ])
}

/// Adds the density of each network's values, beside equal Gaussians at the `peaks`, in order.
fn histogram(chart: Chart, peaks: &[f64], variance: f64, networks: Vec<Vec<f64>>) -> Chart {
    let reach = peaks[peaks.len() - 1] + 4.0 * variance.sqrt();
    let density = |place: f64| {
        let bells = peaks.iter().map(|peak| (-(place - peak).powi(2) / (2.0 * variance)).exp());
        (place, bells.sum::<f64>() / (TAU * variance).sqrt() / peaks.len() as f64)
    };
    let ends = grid(-reach, reach, 25 * peaks.len() as u32);
    let bins = ends.windows(2).map(|ends| {
        let share = |values: &Vec<f64>| {
            let inside = values.iter().filter(|value| (ends[0]..ends[1]).contains(value));
            inside.count() as f64 / values.len() as f64 / (ends[1] - ends[0])
        };
        point(ends[0].midpoint(ends[1]), networks.iter().map(share))
    });
    add_pair(chart, "density", grid(-reach, reach, 200).into_iter().map(density), bins)
}

fn at_each<T>(places: Vec<f64>, find: impl Fn(f64) -> Result<T>) -> Result<Vec<(f64, T)>> {
    places.into_iter().map(|place| Ok((place, find(place)?))).collect()
}

fn averages(
    runs: &[(f64, Vec<Trial>)],
    value: impl Fn(&Trial) -> f64,
) -> impl Iterator<Item = (f64, f64, f64)> {
    runs.iter().map(move |(place, trials)| point(*place, trials.iter().map(&value)))
}

/// The mean and standard error over the networks that have a value. Spins are not independent.
fn point(place: f64, networks: impl Iterator<Item = f64>) -> (f64, f64, f64) {
    mean_at(place, &networks.filter(|value| !value.is_nan()).collect::<Vec<_>>())
}

#[derive(Clone, Copy)]
struct Setting {
    graph: Graph,
    coupling: f64,
    signs: Signs,
    cost: &'static dyn Loss,
    size: usize,
    alpha: f64,
}

impl Setting {
    fn theory(self) -> Result<Learning<'static>> {
        Learning::new(self.graph, self.coupling, self.signs, self.cost)
    }

    /// The error of any spin, if all have one degree.
    fn predict(self) -> Result<SpinError> {
        Ok(self.theory()?.at(self.alpha)?.spins.remove(0))
    }

    /// The variance of the noise on one coupling.
    fn variance(self, spin: &SpinError) -> f64 {
        Quantity::Variance.predicted(spin, self) / self.size as f64
    }

    fn run(self) -> Result<Vec<Trial>> {
        let count = (self.alpha * self.size as f64).round() as usize;
        let learner = Learner::new().with_cost(self.cost).without_fields().with_penalty(0.0, 0.0);
        let trial = |index| {
            let seed = derive_seed(count as u64, index as u64);
            let truth = self.graph.draw(self.size, self.coupling, self.signs, 0.0, seed)?;
            let states = Sampler::new(&truth).with_seed(seed).draw(count + UNSEEN_STATES)?;
            let (seen, unseen) = states.spins().split_at(count * self.size);
            let learned = learner.learn(&Samples::new(self.size, seen.to_vec())?)?;
            Trial::new(truth, learned, unseen)
        };
        let networks = (SPINS_FOR_EACH_POINT / self.size).max(LEAST_NETWORKS);
        (0..networks).into_par_iter().map(trial).collect()
    }
}

/// One network, and what was learned of it.
struct Trial {
    truth: Network,
    couplings: Vec<f64>,
    learned: Learned,
    /// The spins that have an estimate, each with its errors and its `Q`.
    spins: Vec<(usize, SpinComparison, f64)>,
}

impl Trial {
    fn new(truth: Network, learned: Learned, unseen: &[i8]) -> Result<Self> {
        let size = truth.size();
        let couplings = truth.matrix();
        let separable = learned.separable_spins();
        // `Q` is the mean square of the field that the noise makes.
        let measure = |(spin, errors): (usize, SpinComparison)| {
            let mean = |other: usize| errors.bias.unwrap_or(0.0) * couplings[spin * size + other];
            let noise: Vec<f64> =
                (0..size).map(|other| learned.one_sided(spin, other) - mean(other)).collect();
            let fields = unseen.chunks(size).map(|state| {
                state
                    .iter()
                    .zip(&noise)
                    .map(|(&value, noise)| f64::from(value) * noise)
                    .sum::<f64>()
            });
            (spin, errors, fields.map(|field| field * field).sum::<f64>() / UNSEEN_STATES as f64)
        };
        let estimated = (0..size).filter(|spin| !separable.contains(spin));
        let spins = estimated.zip(Comparison::of(&truth, &learned)?.spins).map(measure).collect();
        Ok(Self { truth, couplings, learned, spins })
    }

    /// What `pick` keeps of each spin's estimate of its coupling to each other.
    fn pairs(&self, pick: impl Fn([usize; 2], f64) -> Option<f64>) -> Vec<f64> {
        let pairs = self.spins.iter().flat_map(|&(spin, ..)| {
            (0..self.truth.size())
                .filter(move |&other| other != spin)
                .map(move |other| [spin, other])
        });
        pairs.filter_map(|pair| pick(pair, self.learned.one_sided(pair[0], pair[1]))).collect()
    }
}

#[derive(Clone, Copy)]
enum Quantity {
    Rss,
    Noise,
    Bias,
    Variance,
}

impl Quantity {
    fn label(self) -> &'static str {
        match self {
            Self::Rss => "squared error for each spin",
            Self::Noise => "Q, the variance of the field's noise",
            Self::Bias => "factor on the true couplings",
            Self::Variance => "N times the variance of an estimate",
        }
    }

    /// A free spin's bias is NaN, which a chart leaves out.
    fn predicted(self, spin: &SpinError, setting: Setting) -> f64 {
        let offset = |bias: &f64| ((bias - 1.0) * setting.coupling).powi(2);
        match self {
            Self::Rss => spin.rss,
            Self::Noise => spin.noise,
            Self::Bias => spin.biases.first().copied().unwrap_or(f64::NAN),
            Self::Variance => spin.rss - spin.biases.iter().map(offset).sum::<f64>(),
        }
    }

    /// The mean over a network's spins, or those of one degree. It is NaN if none has a value.
    fn measured(self, trial: &Trial, degree: Option<usize>) -> f64 {
        let spins = trial.spins.iter().filter(|spin| degree.is_none_or(|one| spin.1.degree == one));
        let values = spins.filter_map(|&(_, errors, noise)| match self {
            Self::Rss => Some(errors.rss),
            Self::Noise => Some(noise),
            Self::Bias => errors.bias,
            Self::Variance => Some(errors.noise),
        });
        Average::of(&values.collect::<Vec<_>>()).mean
    }
}
