//! The GPU libraries that a command asked the loader for.

use serde::{Deserialize, Serialize};

use crate::Nanos;

/// A library that was loaded, or that the loader was asked for and did not find.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TracedLibrary {
    /// Such as `libcudnn.so.9`.
    pub file: String,
    /// Where it was loaded from. The start of a long path is cut off.
    pub folder: Option<String>,
    /// When the program first asked for it.
    #[serde(rename = "at_ns")]
    pub at: Nanos,
}

/// The libraries of NVIDIA's toolkit and of its add-ons, which Python's wheels bring too.
const TOOLKIT: [&str; 14] = [
    "libcudart",
    "libcublas",
    "libcublasLt",
    "libcudnn",
    "libcufft",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcusparseLt",
    "libcutensor",
    "libnccl",
    "libnvJitLink",
    "libnvinfer",
    "libnvrtc",
];

/// The other libraries that a rule asks about.
const TELLING: [&str; 4] = ["libtorch_cpu", "libtorch_cuda", "libtorch_hip", "libasan"];

impl TracedLibrary {
    pub fn loaded(path: &str, at: Nanos) -> Self {
        let (folder, file) = path.rsplit_once('/').unwrap_or((".", path));
        Self {
            file: file.to_owned(),
            folder: Some(folder.to_owned()),
            at,
        }
    }

    pub fn not_found(name: &str, at: Nanos) -> Self {
        Self {
            folder: None,
            ..Self::loaded(name, at)
        }
    }

    /// Such as `libcudnn`.
    pub fn name(&self) -> &str {
        self.file.split(".so").next().unwrap_or_default()
    }

    /// cuDNN's parts, such as `libcudnn_ops`, count too.
    pub fn is_toolkit(&self) -> bool {
        TOOLKIT.contains(&self.name().split('_').next().unwrap_or_default())
    }

    pub fn is_from_wheel(&self) -> bool {
        let folder = self.folder.as_deref().unwrap_or_default();
        folder.contains("-packages/")
    }

    /// A known library's name and major version, and whether it came from a wheel.
    pub(super) fn public(&self) -> Option<Self> {
        let mut known = TOOLKIT.into_iter().chain(TELLING);
        let name = known.find(|name| *name == self.name())?;
        let version = self
            .file
            .split('.')
            .nth(2)
            .and_then(|n| n.parse::<u8>().ok());
        let folder = if self.is_from_wheel() {
            "site-packages/"
        } else {
            "elsewhere"
        };
        Some(Self {
            file: version.map_or(format!("{name}.so"), |version| {
                format!("{name}.so.{version}")
            }),
            folder: self.folder.as_ref().map(|_| folder.to_owned()),
            at: self.at,
        })
    }

    /// Its major CUDA version, for the libraries whose file name has it.
    pub fn cuda_major(&self) -> Option<u32> {
        if !["libcudart", "libcublas", "libcublasLt"].contains(&self.name()) {
            return None;
        }
        let (_, version) = self.file.split_once(".so.")?;
        version.split('.').next()?.parse().ok()
    }
}
