//! What the examples that draw figures share. Each declares it `pub`, since none uses all of it.

use std::path::PathBuf;

use onsager::Result;
use onsager::experiment::{Average, Experiment};
#[cfg(feature = "plot")]
use onsager::plot::{Chart, in_rows};
use rayon::prelude::*;

/// The result of a step that may also draw, or write a file.
pub type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Evenly spaced values, with both ends.
pub fn grid(from: f64, to: f64, count: u32) -> Vec<f64> {
    (0..count).map(|step| from + (to - from) * f64::from(step) / f64::from(count - 1)).collect()
}

/// Values in geometric progression, with both ends.
pub fn log_grid(from: f64, to: f64, count: u32) -> Vec<f64> {
    grid(from.ln(), to.ln(), count).into_iter().map(f64::exp).collect()
}

/// What a chart shows of an experiment.
#[derive(Clone, Copy, Debug)]
pub enum Quantity {
    /// The mean squared error.
    Mse,
    /// The angle to the signal.
    Angle,
}

impl Quantity {
    /// The caption of its axis.
    pub fn label(self) -> &'static str {
        self.pick("mean squared error", "angle to the signal, in radians")
    }

    fn pick<T>(self, mse: T, angle: T) -> T {
        match self {
            Self::Mse => mse,
            Self::Angle => angle,
        }
    }
}

/// The theory of the experiment at each place.
pub fn predicted<'a>(
    quantity: Quantity,
    places: Vec<f64>,
    experiment: impl Fn(f64) -> Result<Experiment<'a>> + Sync,
) -> Result<Vec<(f64, f64)>> {
    let predict = |place| {
        let limit = experiment(place)?.predicted()?;
        Ok((place, quantity.pick(limit.mse, limit.angle)))
    };
    places.into_par_iter().map(predict).collect()
}

/// The mean and standard error of the experiment at each place, on instances of its own.
pub fn measured<'a>(
    quantity: Quantity,
    places: Vec<f64>,
    experiment: impl Fn(f64) -> Result<Experiment<'a>> + Sync,
) -> Result<Vec<(f64, f64, f64)>> {
    let measure = |place: f64| {
        let outcome = experiment(place)?.with_seed(place.to_bits()).run()?;
        let average = quantity.pick(outcome.mse(), outcome.angle());
        Ok((place, average.mean, average.standard_error.unwrap_or(0.0)))
    };
    places.into_par_iter().map(measure).collect()
}

/// Adds an experiment's theory as a line through the first places, and its simulation at the second.
#[cfg(feature = "plot")]
pub fn beside<'a>(
    chart: Chart,
    name: &str,
    quantity: Quantity,
    [line, points]: [Vec<f64>; 2],
    experiment: impl Fn(f64) -> Result<Experiment<'a>> + Sync,
) -> Result<Chart> {
    let line = predicted(quantity, line, &experiment)?;
    Ok(add_pair(chart, name, line, measured(quantity, points, &experiment)?))
}

/// Adds a theory's line and a simulation's points, in one colour.
#[cfg(feature = "plot")]
pub fn add_pair(
    chart: Chart,
    name: &str,
    line: impl IntoIterator<Item = (f64, f64)>,
    points: impl IntoIterator<Item = (f64, f64, f64)>,
) -> Chart {
    chart
        .line(format!("{name}, theory"), line)
        .same_colour()
        .points_with_errors(format!("{name}, simulation"), points)
}

/// Saves the charts as one figure, two to a row.
#[cfg(feature = "plot")]
pub fn save_panels(name: &str, charts: &[Chart]) -> Fallible {
    save(name, in_rows(charts, 2)?)
}

/// A point at the mean of the values, with their standard error.
pub fn mean_at(place: f64, values: &[f64]) -> (f64, f64, f64) {
    let average = Average::of(values);
    (place, average.mean, average.standard_error.unwrap_or(0.0))
}

/// Writes a file into the folder named on the command line, or else into `target/figures`.
pub fn save(name: &str, contents: impl AsRef<[u8]>) -> Fallible {
    let folder = PathBuf::from(std::env::args_os().nth(1).unwrap_or("target/figures".into()));
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join(name), contents)?;
    println!("wrote {}", folder.join(name).display());
    Ok(())
}
