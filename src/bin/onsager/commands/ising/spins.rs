//! Reads spin samples from any table.

use std::path::Path;

use onsager::ising::{Learner, Samples};
use onsager::operator::Side;

use crate::failure::Failure;
use crate::input;

/// Entries that are converted at once.
const BATCH_ENTRIES: usize = 1 << 20;

/// The samples, with the names of their spins if they have any.
pub struct Spins {
    pub samples: Samples,
    pub names: Option<Vec<String>>,
}

impl Spins {
    pub fn read(path: &Path, ignore: &[String], has_counts: bool) -> Result<Self, Failure> {
        let table = input::read_matrix(path, ignore)?;
        let matrix = table.operator().map_err(Failure::at(path.display()))?;
        let skipped = usize::from(has_counts);
        let names = table.names.as_ref().map(|names| names[skipped.min(names.len())..].to_vec());
        let size = table.columns.saturating_sub(skipped);
        Learner::check_room(size, table.rows).map_err(Failure::at(path.display()))?;
        let mut spins = Vec::with_capacity(table.rows * size);
        let mut counts = Vec::new();
        let mut down = None;
        let (rows, mut entries): (Vec<usize>, _) = ((0..table.rows).collect(), Vec::new());
        for batch in rows.chunks(BATCH_ENTRIES.div_ceil(table.columns)) {
            entries.resize(batch.len() * table.columns, 0.0);
            matrix.copy_lines(Side::Rows, batch, &mut entries);
            for (row, line) in batch.iter().zip(entries.chunks(table.columns)) {
                counts.extend(&line[..skipped]);
                for (spin, &value) in line[skipped..].iter().enumerate() {
                    // A table with both -1 and 0 has three states.
                    let is_spin = value == 1.0
                        || (value == 0.0 || value == -1.0) && *down.get_or_insert(value) == value;
                    if !is_spin {
                        let hint = if spin == 0 && !has_counts {
                            " (if the first column is a count, pass --counts)"
                        } else {
                            ""
                        };
                        let (path, spin, row) = (path.display(), name(&names, spin), row + 1);
                        let cause = format!(
                            "{path}: {spin} is {value} in sample {row}, but spins must be all -1 and +1, or all 0 and 1{hint}"
                        );
                        return Err(Failure::Usage(cause));
                    }
                    spins.push(value as i8);
                }
            }
        }
        let samples = Samples::new(size, spins)
            .and_then(|samples| if has_counts { samples.with_counts(counts) } else { Ok(samples) });
        Ok(Self { samples: samples.map_err(Failure::at(path.display()))?, names })
    }

    pub fn name(&self, spin: usize) -> String {
        name(&self.names, spin)
    }

    /// The first few of some spins.
    pub fn list(&self, spins: &[usize]) -> String {
        const LISTED: usize = 6;
        let names: Vec<_> = spins.iter().take(LISTED).map(|&spin| self.name(spin)).collect();
        names.join(", ")
            + &if spins.len() > LISTED {
                format!(" and {} more", spins.len() - LISTED)
            } else {
                String::new()
            }
    }
}

fn name(names: &Option<Vec<String>>, spin: usize) -> String {
    names
        .as_ref()
        .map_or_else(|| format!("spin {}", spin + 1), |names| format!("spin {:?}", names[spin]))
}
