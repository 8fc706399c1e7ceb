//! The files that a command reads and writes, which must be kept apart.

use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::failure::Failure;
use crate::save::resolved;

#[derive(Default)]
pub struct Files {
    inputs: Vec<PathBuf>,
    /// Each with its flag.
    outputs: Vec<(&'static str, PathBuf)>,
}

/// What two names of one file have in common.
#[derive(PartialEq)]
enum Identity {
    Existing(Handle),
    New(PathBuf),
}

impl Identity {
    /// A pipe or a device has none, since it keeps nothing. Opening it could also block.
    fn of(path: &Path) -> Option<Self> {
        match path.metadata() {
            Ok(file) if file.is_file() => Handle::from_path(path).ok().map(Self::Existing),
            Ok(_) => None,
            Err(_) => resolved(path).ok().map(Self::New),
        }
    }
}

impl Files {
    pub fn reading(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.inputs.extend(paths.into_iter().map(Into::into));
        self
    }

    pub fn writing(
        mut self,
        flag: &'static str,
        path: impl IntoIterator<Item = impl Into<PathBuf>>,
    ) -> Self {
        self.outputs.extend(path.into_iter().map(|path| (flag, path.into())));
        self
    }

    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    pub fn output_flags(&self) -> impl Iterator<Item = &'static str> {
        self.outputs.iter().map(|output| output.0)
    }

    /// Refuses an output that is an input or another output, by any path or link. The report is an
    /// output too, since the shell may have sent it to a file.
    pub fn keep_apart(&self) -> Result<(), Failure> {
        let report = Handle::stdout().ok().map(|out| ("standard output", Identity::Existing(out)));
        let named =
            self.outputs.iter().filter_map(|(flag, path)| Some((*flag, Identity::of(path)?)));
        let outputs: Vec<_> = named.chain(report).collect();
        let writer = |file: &Identity| outputs.iter().position(|output| output.1 == *file);
        for input in &self.inputs {
            if let Some(at) = Identity::of(input).and_then(|file| writer(&file)) {
                let (input, flag) = (input.display(), outputs[at].0);
                let cause = format!("{input} is an input, so {flag} cannot be written to it");
                return Err(Failure::Usage(cause));
            }
        }
        for (at, (flag, file)) in outputs.iter().enumerate() {
            if let Some(first) = writer(file).filter(|&first| first < at) {
                let cause = format!("{} and {flag} name the same file", outputs[first].0);
                return Err(Failure::Usage(cause));
            }
        }
        Ok(())
    }
}
