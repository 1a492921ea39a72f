//! `CUresult` and `cudaError_t`, which use the same numbers for the same errors.

use super::CodeTable;

pub const TABLE: CodeTable = CodeTable(include_str!("cuda.tsv"));

pub const OUT_OF_MEMORY: i32 = 2;
pub const NOT_INITIALIZED: i32 = 3;
pub const STUB_LIBRARY: i32 = 34;
pub const INSUFFICIENT_DRIVER: i32 = 35;
pub const DEVICE_UNAVAILABLE: i32 = 46;
pub const NO_DEVICE: i32 = 100;
pub const INVALID_DEVICE: i32 = 101;
pub const NOT_LICENSED: i32 = 102;
pub const NO_BINARY_FOR_GPU: i32 = 209;
pub const ECC_UNCORRECTABLE: i32 = 214;
pub const NVLINK_UNCORRECTABLE: i32 = 220;
pub const JIT_COMPILER_NOT_FOUND: i32 = 221;
pub const UNSUPPORTED_PTX_VERSION: i32 = 222;
pub const JIT_COMPILATION_DISABLED: i32 = 223;
pub const OPERATING_SYSTEM: i32 = 304;
pub const NOT_FOUND: i32 = 500;
pub const NOT_PERMITTED: i32 = 800;
pub const NOT_SUPPORTED: i32 = 801;
pub const SYSTEM_NOT_READY: i32 = 802;
pub const SYSTEM_DRIVER_MISMATCH: i32 = 803;
pub const COMPAT_NOT_SUPPORTED: i32 = 804;
pub const MPS: std::ops::RangeInclusive<i32> = 805..=810;
pub const UNKNOWN: i32 = 999;

/// Such as "error 100 (no CUDA device was found)". Works for codes newer than the table.
pub fn describe(code: i32) -> String {
    TABLE.describe(code)
}

/// [`describe`], with the constant that people search for.
pub fn describe_in_full(code: i32) -> String {
    TABLE.describe_in_full(code)
}
