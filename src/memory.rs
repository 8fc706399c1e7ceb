//! Refusing work that memory cannot hold, before it starts.

use std::fs::read_to_string;
use std::path::Path;

use crate::{Error, Result};

/// The system is not asked about fewer bytes than this.
const SMALL_BYTES: f64 = 128e6;

/// Whether the system would grant this many bytes. None of them is touched.
pub(crate) fn has_room(bytes: f64) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_granted = has_memory_for(bytes) && probe.try_reserve_exact(bytes as usize).is_ok();
    // Or the optimiser drops the request, and assumes that it succeeded.
    std::hint::black_box(probe);
    is_granted
}

/// Refuses a `task` for which the system would not grant `count` values of `T`.
///
/// ```
/// let refusal = onsager::require_room::<f64>(1e17, || "keeping every sample".into());
/// assert!(refusal.unwrap_err().to_string().starts_with("keeping every sample needs 800000000.0 GB"));
/// ```
pub fn require_room<T>(count: f64, task: impl FnOnce() -> String) -> Result<()> {
    let bytes = count * size_of::<T>() as f64;
    if has_room(bytes) {
        Ok(())
    } else {
        Err(Error::NoRoom { task: task(), gigabytes: bytes / 1e9 })
    }
}

/// Whether so many `bytes` can be written to. Linux grants more than it has, and kills the process
/// that uses it.
fn has_memory_for(bytes: f64) -> bool {
    bytes < SMALL_BYTES
        || free_bytes(|path| read_to_string(path).ok()).is_none_or(|free| bytes < free)
}

/// The least of what the machine has free, and of what is left to each control group that the
/// process is in, as under a container or a batch scheduler. Cached files count as free, but shared
/// memory does not.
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
        let (root, group, limits, uses) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            // Past `memory.high` a process is not killed, but slowed almost to a halt.
            [_, "", group] => {
                ("/sys/fs/cgroup", group, &["memory.max", "memory.high"][..], ["anon ", "shmem "])
            }
            [_, "memory", group] => (
                "/sys/fs/cgroup/memory",
                group,
                &["memory.limit_in_bytes"][..],
                ["total_rss ", "total_shmem "],
            ),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let folder = Path::new(root).join(group);
            for limit in limits.iter().filter_map(|limit| number(&folder.join(limit), "")) {
                let used = uses.iter().filter_map(|key| number(&folder.join("memory.stat"), key));
                free = free.min(limit - used.sum::<f64>());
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
        let slowed = [
            ("/sys/fs/cgroup/job/step/memory.high", "3000\n"),
            ("/sys/fs/cgroup/job/step/memory.stat", "anon 500\nshmem_thp 9\nshmem 700\n"),
        ];
        assert_eq!(free_among(&[&nested[..], &slowed].concat()), Some(1800.0));
        let first_version = [
            machine,
            ("/proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n"),
            ("/sys/fs/cgroup/memory/memory.stat", "total_rss 100\ntotal_shmem 50\n"),
        ];
        assert_eq!(free_among(&first_version), Some(550.0));
    }
}
