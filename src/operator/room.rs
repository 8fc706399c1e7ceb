//! How much of a matrix may be copied. It may be a mapped file that is larger than the memory, or
//! be shared among ranks.

use super::{Operator, Shape};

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
