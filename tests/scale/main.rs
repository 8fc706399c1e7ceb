//! `onsager fit` on a matrix that is too large for one process.

#[cfg(target_os = "linux")]
mod mapping;
#[cfg(feature = "mpi")]
mod ranks;

use std::process::Output;

use onsager::ensemble::Iid;
use onsager::experiment::Instance;
use onsager::operator::{Shape, Side};
use onsager::{Model, channel, prior};
use serde_json::Value;
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_onsager");

/// A given model, a learned one and a penalised fit.
const MODELS: [&str; 3] =
    ["--prior gauss-bernoulli:rho=0.1 --channel gaussian:var=0.01", "", "--penalty l1:lambda=0.2"];

/// A sparse regression, saved in a folder as `X.npy` and `y.npy`.
struct Files(TempDir);

impl Files {
    /// The row-major entries go through `edit` first.
    fn new(shape: Shape, edit: impl FnOnce(&mut [f64])) -> Self {
        let (prior, noise) = (prior::GaussBernoulli::new(0.1), channel::Gaussian::new(0.01));
        let (prior, noise) = (prior.unwrap(), noise.unwrap());
        let data = Instance::draw(Model::new(&prior, &noise), &Iid::Gaussian, shape, 0).unwrap();
        let mut entries = vec![0.0; shape.rows * shape.columns];
        data.matrix.copy_lines(Side::Rows, &(0..shape.rows).collect::<Vec<_>>(), &mut entries);
        edit(&mut entries);
        let files = Self(tempfile::tempdir().unwrap());
        files.save("X.npy", &entries, shape.columns);
        files.save("y.npy", &data.observations, 1);
        files
    }

    fn save(&self, name: &str, entries: &[f64], columns: usize) {
        let shape = (entries.len() / columns, columns);
        let header = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': {shape:?}}}");
        let mut bytes =
            [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
        bytes.extend(entries.iter().flat_map(|entry| entry.to_le_bytes()));
        std::fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// Runs a shell command in the folder, with the program as `$onsager`.
    fn run(&self, line: &str) -> Output {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", line]).env("onsager", PROGRAM).current_dir(&self.0).output().unwrap()
    }

    /// The coefficients and the standard errors of a fit, which must succeed and be reported once.
    #[track_caller]
    fn fit(&self, launcher: &str, flags: &str) -> Vec<f64> {
        let output = self.run(&format!("{launcher} \"$onsager\" --json fit X.npy y.npy {flags}"));
        assert!(output.status.success(), "{flags}: {}", String::from_utf8_lossy(&output.stderr));
        let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
        let values = ["coefficients", "standard_errors"].map(|key| reply[key].as_array().unwrap());
        values.into_iter().flatten().map(|value| value.as_f64().unwrap()).collect()
    }
}

#[track_caller]
fn assert_agree(found: &[f64], expected: &[f64], tolerance: f64) {
    assert!(found.len() == expected.len() && expected.iter().any(|value| value.abs() > 1.0));
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
    }
}
