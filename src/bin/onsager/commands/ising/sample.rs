//! `onsager ising sample`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use onsager::ising::{Mixing, Sampler, Samples};

use super::flags::{TeacherFlags, sample_count};
use super::network_file::{self, network_path};
use crate::failure::Failure;
use crate::files::Files;
use crate::output::{npy_header, to_csv};
use crate::report::Report;
use crate::save::{checked_path, has_extension, write_file};

/// Each value of the JSON takes tens of bytes until it is printed.
const MOST_VALUES_IN_JSON: f64 = 1e7;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("amount").required(true).args(["samples", "alpha"]))]
pub struct Sample {
    #[command(flatten)]
    teacher: TeacherFlags,

    /// Sample a saved network, a matrix or an edge list, instead of a random graph
    #[arg(long, value_name = "FILE", conflicts_with_all = TeacherFlags::NAMES)]
    model: Option<PathBuf>,

    /// States to draw
    #[arg(long, value_name = "M", allow_negative_numbers = true)]
    samples: Option<usize>,

    /// States to draw for each spin
    #[arg(long, allow_negative_numbers = true)]
    alpha: Option<f64>,

    /// Give up if the chains have not mixed in this many sweeps [default: some seconds' worth]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    max_sweeps: Option<usize>,

    /// Write the states, a row for each, to a .csv or .npy file [default: into the JSON]
    #[arg(long, value_name = "FILE", value_parser = samples_path)]
    out: Option<PathBuf>,

    /// Write the network: .json, a matrix in .csv or .npy, or a list in .edges
    #[arg(long, value_name = "FILE", value_parser = network_path)]
    network: Option<PathBuf>,
}

fn samples_path(text: &str) -> Result<PathBuf, String> {
    checked_path(text, &["csv", "npy"], "samples are written as CSV or as a NumPy matrix")
}

impl Sample {
    pub fn run(&self, seed: u64) -> Result<Report, Failure> {
        let saved = self.model.as_deref().map(network_file::read).transpose()?;
        let size = saved.as_ref().map_or(self.teacher.n, |(network, _)| network.size());
        let count = self.count(size)?;
        let (network, names) = match saved {
            Some(named) => named,
            None => (self.teacher.draw(seed)?, None),
        };
        let description = (self.model.as_ref())
            .map_or_else(|| self.teacher.description(), |path| path.display().to_string());
        let edges = network.edges().len();

        let sampler = Sampler::new(&network).with_seed(seed);
        let sampler = self.max_sweeps.map_or(sampler, |limit| sampler.with_max_sweeps(limit));
        let start = Instant::now();
        let (samples, mixing) = sampler.draw_with_mixing(count)?;
        let seconds = start.elapsed().as_secs_f64();

        let mut report = Report::new(format!("Samples of an Ising network: {description}"));
        for (key, count) in [("spins", size), ("edges", edges), ("rows", count)] {
            report.field(key, count).row(key, count.to_string());
        }
        describe(&mut report, mixing);
        report.number("sample_seconds", "seconds", seconds).field("names", names.clone());
        if let Some(path) = &self.network {
            network_file::write(path, &network, names.as_deref())?;
            report.row("network written to", path.display().to_string());
        }
        match &self.out {
            Some(path) => {
                write(path, &samples, names.as_deref())?;
                report.row("samples written to", path.display().to_string())
            }
            None => report
                .field("samples", samples.spins().chunks(size).collect::<Vec<_>>())
                .row("samples", "not kept; add --out FILE or --json"),
        };
        Ok(report)
    }

    /// The memory for the samples of a random network, and for their values in the report.
    pub fn bytes(&self) -> f64 {
        let size = self.teacher.n;
        let count = self.count(size).unwrap_or(0);
        Sampler::bytes(size, count)
            + size as f64 * count as f64 * size_of::<serde_json::Value>() as f64
    }

    /// The number of samples, if they and the network can be kept.
    fn count(&self, size: usize) -> Result<usize, Failure> {
        let count =
            self.alpha.map_or(Ok(self.samples.unwrap_or(0)), |alpha| sample_count(alpha, size))?;
        if self.out.is_none() && count as f64 * size as f64 > MOST_VALUES_IN_JSON {
            return Err(Failure::Usage(format!(
                "{count} samples of {size} spins are too many to print; write them with --out"
            )));
        }
        self.network.iter().try_for_each(|path| network_file::check_room(path, size))?;
        Sampler::check_room(size, count)?;
        Ok(count)
    }

    pub fn files(&self) -> Files {
        let files = Files::default().reading(&self.model);
        files.writing("--out", &self.out).writing("--network", &self.network)
    }
}

fn describe(report: &mut Report, mixing: Option<Mixing>) {
    let method =
        if mixing.is_some() { "heat-bath chains" } else { "exact, from a list of all states" };
    report.field("exact", mixing.is_none()).row("method", method);
    let counts = [
        ("chains", "chains", mixing.map(|found| found.chains as u64)),
        ("burn_in", "sweeps before the first row", mixing.map(|found| found.burn_in as u64)),
        ("spacing", "sweeps between a chain's rows", mixing.map(|found| found.spacing as u64)),
        ("updates", "spin updates", mixing.map(|found| found.updates)),
    ];
    for (key, label, count) in counts {
        report.field(key, count);
        if let Some(count) = count {
            report.row(label, count.to_string());
        }
    }
    let keys = ["energy_autocorrelation", "magnetisation_autocorrelation", "spin_autocorrelation"];
    let Some(Mixing { autocorrelations: found, .. }) = mixing else {
        report.nulls(&keys);
        return;
    };
    report
        .line("  autocorrelation at half the spacing")
        .number(keys[0], "  of the energy", found.energy)
        .number(keys[1], "  of the magnetisation", found.magnetisation)
        .number(keys[2], "  of the slowest spin", found.spin);
}

fn write(path: &Path, samples: &Samples, names: Option<&[String]>) -> Result<(), Failure> {
    write_file(path, || {
        let is_npy = has_extension(path, "npy");
        let mut bytes = match names {
            _ if is_npy => npy_header("|i1", &[samples.rows(), samples.size()]),
            Some(names) => to_csv([names])?,
            None => Vec::new(),
        };
        bytes.try_reserve_exact(samples.spins().len() * if is_npy { 1 } else { "-1,".len() })?;
        if is_npy {
            bytes.extend_from_slice(bytemuck::cast_slice(samples.spins()));
            return Ok(bytes);
        }
        for row in samples.spins().chunks(samples.size()) {
            row.iter().for_each(|&spin| bytes.extend(if spin > 0 { "1," } else { "-1," }.bytes()));
            bytes.pop();
            bytes.push(b'\n');
        }
        Ok(bytes)
    })
}
