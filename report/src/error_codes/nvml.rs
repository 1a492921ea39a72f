//! `nvmlReturn_t`.

use super::CodeTable;

pub const TABLE: CodeTable = CodeTable(include_str!("nvml.tsv"));

pub const NO_PERMISSION: i32 = 4;
pub const INSUFFICIENT_SIZE: i32 = 7;
pub const INSUFFICIENT_POWER: i32 = 8;
pub const DRIVER_NOT_LOADED: i32 = 9;
pub const GPU_IS_LOST: i32 = 15;
pub const RESET_REQUIRED: i32 = 16;
pub const OPERATING_SYSTEM: i32 = 17;
pub const VERSION_MISMATCH: i32 = 18;
pub const UNKNOWN: i32 = 999;

/// Such as "error 9 (NVML_ERROR_DRIVER_NOT_LOADED: the driver is not loaded)".
pub fn describe_in_full(code: i32) -> String {
    TABLE.describe_in_full(code)
}
