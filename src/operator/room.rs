//! How much of a matrix may be copied. It may be a mapped file that is larger than the memory, or
//! be shared among ranks.

use std::fs::read_to_string;
use std::path::Path;

use super::{Operator, Shape};

/// The system is not asked about fewer bytes than this.
const SMALL_BYTES: f64 = 128e6;

/// Any but a trifling copy must leave this much for everything else.
const TRIFLING_BYTES: f64 = 4e6;
const SPARE_BYTES: f64 = 40e6;

/// So few columns take about as much memory as a solver's own vectors.
const FEW_COLUMNS: usize = 64;

/// Beyond those, each rank may copy this many entries, and this share of the columns.
const DISTRIBUTED_ENTRIES: usize = 1 << 25;
const DISTRIBUTED_SHARE: usize = 4;

/// Whether `count` columns of a matrix can be copied as `T`, with room to work on them.
///
/// For a distributed matrix the answer depends on the shape alone, so that the ranks agree.
pub(crate) fn can_copy_columns<T>(matrix: &dyn Operator, count: usize) -> bool {
    let shape @ Shape { rows, columns } = matrix.shape();
    if matrix.split().is_some() {
        return count
            <= (DISTRIBUTED_ENTRIES / rows).min(columns / DISTRIBUTED_SHARE).max(FEW_COLUMNS);
    }
    // A second copy, and a few squares on the shorter side.
    let side = count.min(rows) as f64;
    let bytes = size_of::<T>() as f64 * (2.0 * rows as f64 * count as f64 + 3.0 * side * side);
    bytes < TRIFLING_BYTES || shape.with_room_for::<u8>(bytes + SPARE_BYTES).is_ok()
}

/// Whether so many `bytes` can be written to. Linux grants more than it has, and kills the process
/// that uses it.
pub(crate) fn has_memory_for(bytes: f64) -> bool {
    bytes < SMALL_BYTES
        || free_bytes(|path| read_to_string(path).ok()).is_none_or(|free| bytes < free)
}

/// The least of what the machine has free, and of what is left to each control group that the
/// process is in, as under a container or a batch scheduler. Cached files count as free.
fn free_bytes(read: impl Fn(&Path) -> Option<String>) -> Option<f64> {
    let number = |path: &Path, key: &str| -> Option<f64> {
        let text = read(path)?;
        text.lines()
            .find_map(|line| line.strip_prefix(key))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    let mut free = 1024.0 * number(Path::new("/proc/meminfo"), "MemAvailable:")?;
    for line in read(Path::new("/proc/self/cgroup")).unwrap_or_default().lines() {
        let (root, group, limit, used) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", group, "memory.max", "anon "),
            [_, "memory", group] => {
                ("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes", "total_rss ")
            }
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let folder = Path::new(root).join(group);
            if let Some(limit) = number(&folder.join(limit), "") {
                free = free.min(limit - number(&folder.join("memory.stat"), used).unwrap_or(0.0));
            }
        }
    }
    Some(free)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free_among(files: &[(&str, &str)]) -> Option<f64> {
        free_bytes(|path| Some(files.iter().find(|file| Path::new(file.0) == path)?.1.to_owned()))
    }

    #[test]
    fn the_tightest_limit_decides() {
        let machine = ("/proc/meminfo", "MemTotal: 90 kB\nMemAvailable:   10 kB\n");
        assert_eq!(free_among(&[]), None);
        assert_eq!(free_among(&[machine]), Some(10240.0));
        let nested = [
            machine,
            ("/proc/self/cgroup", "0::/job/step\n"),
            ("/sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("/sys/fs/cgroup/job/memory.max", "5000\n"),
            ("/sys/fs/cgroup/job/memory.stat", "anon_thp 7\nanon 1000\nfile 3000\n"),
        ];
        assert_eq!(free_among(&nested), Some(4000.0));
        let first_version = [
            machine,
            ("/proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n"),
            ("/sys/fs/cgroup/memory/memory.stat", "total_rss 100\n"),
        ];
        assert_eq!(free_among(&first_version), Some(600.0));
    }
}
