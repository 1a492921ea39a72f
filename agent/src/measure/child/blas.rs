//! The cuBLAS calls of an unblocked LU factorisation. Signatures are from `cublas_api.h`.

use std::ffi::{c_int, c_void};
use std::path::Path;

use firstcall_report::Outcome;

use super::Child;
use super::cuda::Buffer;
use super::library::{self, functions, receive};
use crate::measure::protocol::ProbeError;

type CublasHandle = *mut c_void;
/// A device address. The host never dereferences it.
type Address = u64;

functions! {
    struct CublasApi for "cuBLAS", failing with status;
    fn cublasGetProperty(which: c_int, value: *mut c_int);
    fn cublasCreate_v2(handle: *mut CublasHandle);
    fn cublasIdamax_v2(handle: CublasHandle, n: c_int, x: Address, step: c_int, index: *mut c_int);
    fn cublasDswap_v2(handle: CublasHandle, n: c_int, x: Address, x_step: c_int, y: Address, y_step: c_int);
    fn cublasGetVector(n: c_int, size: c_int, x: Address, x_step: c_int, y: *mut f64, y_step: c_int);
    fn cublasDscal_v2(handle: CublasHandle, n: c_int, alpha: *const f64, x: Address, step: c_int);
    fn cublasDger_v2(handle: CublasHandle, m: c_int, n: c_int, alpha: *const f64, x: Address,
        x_step: c_int, y: Address, y_step: c_int, a: Address, rows: c_int);
}

fn status(function: &str, code: i32) -> ProbeError {
    ProbeError::failed(format!("{function} gave cuBLAS status {code}"))
}

pub(crate) struct Cublas(CublasApi);

pub(crate) struct Blas<'a> {
    api: &'a CublasApi,
    handle: CublasHandle,
}

/// A square matrix of doubles on the device, stored by columns.
#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    start: Address,
    n: c_int,
}

impl Matrix {
    /// `None` where the buffer is too small.
    pub(crate) fn new(buffer: Buffer, n: usize) -> Option<Self> {
        if n * n * size_of::<f64>() > buffer.bytes {
            return None;
        }
        Some(Self {
            start: buffer.address,
            n: c_int::try_from(n).ok()?,
        })
    }

    fn at(self, row: usize, column: usize) -> Address {
        self.start + ((column * self.n as usize + row) * size_of::<f64>()) as u64
    }

    /// How many rows lie at or below `row`.
    fn from(self, row: usize) -> c_int {
        self.n - row as c_int
    }
}

// Safety of all calls below: host pointers are to live locals, and cuBLAS reads scalars before it
// returns. Device addresses are only ever followed on the device.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Cublas {
    pub(crate) fn load(_: &Child, file: &Path) -> Result<Self, ProbeError> {
        // cuBLAS depends on cuBLASLt, and the loader does not always look for it in the same
        // folder.
        if let Some(name) = file.file_name().and_then(|name| name.to_str()) {
            library::open(file.with_file_name(name.replacen("cublas", "cublasLt", 1)));
        }
        let unusable =
            || ProbeError::new(Outcome::Unsupported, "the cuBLAS found could not be loaded");
        Ok(Self(CublasApi::find(
            library::open(file).ok_or_else(unusable)?,
        )))
    }

    pub(crate) fn version(&self) -> Option<String> {
        let (major, minor) = self.release()?;
        Some(format!("{major}.{minor}.{}", self.property(2)?))
    }

    /// The major and minor version. From 12 on it equals the CUDA version, and before that it is at
    /// least the CUDA version.
    pub(crate) fn release(&self) -> Option<(u32, u32)> {
        self.property(0).zip(self.property(1))
    }

    fn property(&self, which: c_int) -> Option<u32> {
        let value = receive(0, |to| unsafe { self.0.cublasGetProperty(which, to) });
        value.ok().map(c_int::unsigned_abs)
    }

    pub(crate) fn create(&self) -> Result<Blas<'_>, ProbeError> {
        let api = &self.0;
        let handle = receive(std::ptr::null_mut(), |to| unsafe {
            api.cublasCreate_v2(to)
        })?;
        Ok(Blas { api, handle })
    }
}

#[allow(clippy::undocumented_unsafe_blocks)]
impl Blas<'_> {
    /// The row, from `k` down, of column `k`'s largest magnitude. Waits for the device.
    pub(crate) fn pivot_row(&self, a: Matrix, k: usize) -> Result<usize, ProbeError> {
        let search = |to| unsafe {
            self.api
                .cublasIdamax_v2(self.handle, a.from(k), a.at(k, k), 1, to)
        };
        match receive(0, search)? {
            index if (1..=a.from(k)).contains(&index) => Ok(k + index as usize - 1),
            _ => Err(ProbeError::failed(
                "cublasIdamax gave an index outside the column",
            )),
        }
    }

    pub(crate) fn swap_rows(
        &self,
        a: Matrix,
        first: usize,
        second: usize,
    ) -> Result<(), ProbeError> {
        let x = a.at(first, 0);
        let y = a.at(second, 0);
        unsafe { self.api.cublasDswap_v2(self.handle, a.n, x, a.n, y, a.n) }
    }

    /// Downloads one element.
    pub(crate) fn element(&self, a: Matrix, row: usize, column: usize) -> Result<f64, ProbeError> {
        receive(0.0, |to| unsafe {
            self.api.cublasGetVector(1, 8, a.at(row, column), 1, to, 1)
        })
    }

    /// Divides column `k` below the diagonal by `pivot`, and updates the rest of the matrix.
    pub(crate) fn eliminate(&self, a: Matrix, k: usize, pivot: f64) -> Result<(), ProbeError> {
        let size = a.from(k + 1);
        let column = a.at(k + 1, k);
        let row = a.at(k, k + 1);
        let api = self.api;
        let rest = a.at(k + 1, k + 1);
        unsafe {
            api.cublasDscal_v2(self.handle, size, &pivot.recip(), column, 1)?;
            api.cublasDger_v2(
                self.handle,
                size,
                size,
                &-1.0,
                column,
                1,
                row,
                a.n,
                rest,
                a.n,
            )
        }
    }
}
