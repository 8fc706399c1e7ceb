//! The instruction set on which the kernels run.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The environment variable that caps it, so that one machine can test and time the narrower paths.
const CAP: &str = "ONSAGER_MAX_SIMD";

static LEVEL: LazyLock<Level> =
    LazyLock::new(|| capped(Level::new(), &std::env::var(CAP).unwrap_or_default()));

/// The widest instruction set that the processor has and the cap allows.
#[inline]
pub(crate) fn simd_level() -> Level {
    *LEVEL
}

/// A cap never raises the level, and an unknown name is no cap.
fn capped(best: Level, cap: &str) -> Level {
    match cap.to_ascii_lowercase().as_str() {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        "avx2" => best.as_avx2().map_or(best, Level::Avx2),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        "sse4.2" => best.as_sse4_2().map_or(best, Level::Sse4_2),
        "baseline" => Level::baseline(),
        _ => best,
    }
}

/// The level under each cap, from none to the narrowest.
#[cfg(test)]
pub(super) fn every_level() -> [Level; 4] {
    ["", "avx2", "sse4.2", "baseline"].map(|cap| capped(Level::new(), cap))
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::mem::discriminant;

    use super::*;

    #[test]
    fn a_cap_only_lowers_the_level() {
        let [best, avx2, sse, baseline] = every_level();
        assert!(avx2.as_avx512().is_none() && sse.as_avx2().is_none());
        assert_eq!(avx2.as_avx2().is_some(), best.as_avx2().is_some());
        for (level, cap) in [(sse, "avx2"), (best, "unknown")] {
            assert_eq!(discriminant(&capped(level, cap)), discriminant(&level));
        }
        assert_eq!(discriminant(&capped(best, "Baseline")), discriminant(&baseline));
    }
}
