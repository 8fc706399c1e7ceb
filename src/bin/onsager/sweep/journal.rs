//! The table's file, which holds every finished row at every moment.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::grid::Grid;
use super::table::Table;
use super::{Fields, SweepError};
use crate::save::{resolved, write_atomically};

/// Far more than the largest grid writes. A larger file is someone's data, and is not read.
const MAX_BYTES: u64 = 1 << 30;

/// The file is open only while a row is added, since Windows cannot replace an open file.
pub struct Journal<'a> {
    path: &'a Path,
    table: Table,
    _lock: Lock,
}

impl<'a> Journal<'a> {
    /// Starts the file, or resumes it without its failed and torn rows. The `shards` add theirs.
    pub fn open(path: &'a Path, shards: &[PathBuf], grid: &Grid) -> Result<Self, SweepError> {
        let foreign = |cause| SweepError::ForeignFile { path: path.to_owned(), cause };
        check_kind(path).map_err(foreign)?;
        let lock = Lock::take(path)?;
        let mut table = Table::new(grid)?;
        match fs::read(path) {
            Ok(text) if !text.is_empty() => table.resume(&text).map_err(foreign)?,
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(SweepError::at(path)(error));
            }
            _ => {}
        }
        for shard in shards {
            let foreign = |cause| SweepError::ForeignShard { path: shard.clone(), cause };
            check_kind(shard).map_err(foreign)?;
            table.resume(&fs::read(shard).map_err(SweepError::at(shard))?).map_err(foreign)?;
        }
        rewrite(path, &table).map_err(SweepError::at(path))?;
        Ok(Self { path, table, _lock: lock })
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn record(
        &mut self,
        point: usize,
        outcome: Result<Fields, String>,
    ) -> Result<(), SweepError> {
        let header_changed = self.table.insert(point, outcome);
        let written = if header_changed {
            rewrite(self.path, &self.table)
        } else {
            let append =
                |line: Vec<u8>| File::options().append(true).open(self.path)?.write_all(&line);
            self.table.row_to_csv(point).and_then(append)
        };
        written.map_err(SweepError::at(self.path))
    }

    /// Puts the file in grid order.
    pub fn finish(self) -> Result<Table, SweepError> {
        rewrite(self.path, &self.table).map_err(SweepError::at(self.path))?;
        Ok(self.table)
    }
}

/// Refuses to read a folder, a device or a huge file.
fn check_kind(path: &Path) -> Result<(), String> {
    if fs::metadata(path).is_ok_and(|file| !file.is_file() || file.len() > MAX_BYTES) {
        return Err("it is not the table of a sweep".to_owned());
    }
    Ok(())
}

fn rewrite(path: &Path, table: &Table) -> io::Result<()> {
    write_atomically(path, &table.to_csv()?)
}

/// Keeps a second sweep from the same table. It is a file of its own because the table's file is
/// replaced now and then. A killed sweep leaves that file behind, but no longer locked.
struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    fn take(table: &Path) -> Result<Self, SweepError> {
        let target = resolved(table).map_err(SweepError::at(table))?;
        let name = target.file_name().unwrap_or_default().display();
        let path = target.with_file_name(format!(".{name}.sweep-lock"));
        let file = File::create(&path).map_err(SweepError::at(table))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Err(SweepError::FileInUse(table.to_owned())),
            // Some clusters' file systems have no locks, which is no reason to refuse the work.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(Self { path, _file: file }),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Left behind, it does no harm.
        let _ = fs::remove_file(&self.path);
    }
}
