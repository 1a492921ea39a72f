//! The errors that people meet and search for: what each means, how it is printed, and its causes.
//! Only the server uses this, so it is kept apart from the tables that the agent reads.
//!
//! The messages are quoted from the programs that print them. `cuda_strings.tsv` is the output of
//! `cudaGetErrorString` in NVIDIA's CUDA runtime 13.5. NVML's are from NVIDIA's `nvidia-ml-py` and
//! DCGM, and most of PyTorch's from its `c10/cuda/CUDAFunctions.cpp`. The others are as public bug
//! reports show them. The meanings are in our own words.

mod cuda;
mod nvml;
mod recognise;
mod uncoded;

use std::sync::LazyLock;

pub use recognise::recognise;

use crate::diagnosis::Cause;

#[derive(Clone, Debug, PartialEq)]
pub struct KnownError {
    /// Stable, and safe in a URL, such as `cuda-802` or `nvidia-smi-failed`.
    pub slug: String,
    /// Such as "CUDA error 802: system not yet initialized".
    pub title: String,
    pub code: Option<Code>,
    pub constants: Vec<&'static str>,
    /// As libraries and frameworks print it. `…` stands for words that vary.
    pub messages: Vec<&'static str>,
    /// One or two sentences. Code in them is between backticks.
    pub meaning: &'static str,
    /// The causes that the rules can name for it, the likeliest first. That order is a judgement,
    /// and not a count. Symptoms are left out.
    pub causes: Vec<&'static Cause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// `CUresult` or `cudaError_t`.
    Cuda(i32),
    /// `nvmlReturn_t`.
    Nvml(i32),
}

/// CUDA's errors by number, then NVML's, and then the messages that have no code.
pub fn all() -> &'static [KnownError] {
    static ALL: LazyLock<Vec<KnownError>> = LazyLock::new(|| {
        let coded = cuda::errors().chain(nvml::errors());
        coded.chain(uncoded::errors()).collect()
    });
    &ALL
}
