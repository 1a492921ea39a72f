//! Limits on a report's size. Each is well above what `firstcall run --full` produces.

/// Size of a signed file, in whatever encoding it was saved.
pub const FILE_BYTES: usize = 1024 * 1024;
/// Levels of arrays and objects in the payload.
pub const NESTING: usize = 12;
/// Length of any string or member name in the payload.
pub const STRING_BYTES: usize = 1024;
/// Entries in `measurements`, and likewise in `experiments`.
pub const SERIES: usize = 256;
/// Samples in one series, and entries in any other array.
pub const SAMPLES: usize = 10_000;
/// Members of one `params` map.
pub(crate) const PARAMS: usize = 8;
/// Entries in the timeline of a command's wait.
pub const STRETCHES: usize = 256;
/// Different values that a reader leaves out because it does not know them.
pub(crate) const UNKNOWN_VALUES: usize = 16;
/// Largest sample: the last integer that every JSON reader holds exactly (104 days).
pub const SAMPLE_NS: u64 = (1 << 53) - 1;
/// Range of `measured_at` in Unix seconds, 1970 to 2199. A machine with an unset clock passes.
pub const MEASURED_AT: std::ops::Range<i64> = 0..7_258_118_400;
