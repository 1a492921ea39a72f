//! Which driver library was loaded, and where the right one is.

use std::path::{Path, PathBuf};

use firstcall_report::text::is_release;
use firstcall_report::{Libcuda, LibcudaKind};

use super::libraries::loader_folders;

/// Classifies a libcuda by its folder and file name. The path is not part of the result.
pub(crate) fn classify(file: &Path) -> Libcuda {
    let real = file.canonicalize().unwrap_or_else(|_| file.into());
    let under = |name: &str| {
        [file, &real]
            .iter()
            .any(|path| path.iter().any(|part| part == name))
    };
    let kinds = [
        ("stubs", LibcudaKind::Stub),
        ("compat", LibcudaKind::Compat),
        ("wsl", LibcudaKind::Wsl),
    ];
    let kind = kinds.iter().find(|(folder, _)| under(folder));
    let version = real
        .file_name()
        .and_then(|name| name.to_str()?.strip_prefix("libcuda.so."));
    // WSL's and Jetson's file is libcuda.so.1.1, which is no driver release.
    let version = version.filter(|version| is_release(version) && !version.starts_with("1."));
    Libcuda {
        kind: kind.map_or(LibcudaKind::Driver, |(_, kind)| *kind),
        version: version.map(str::to_owned),
        cuda_version: None,
    }
}

/// The folder of the library that belongs to the installed driver, where that is not the one `loaded`.
pub(crate) fn driver_folder(
    loaded: Option<&Path>,
    release: Option<&str>,
    wsl: bool,
) -> Option<PathBuf> {
    let loaded = loaded.and_then(|file| file.canonicalize().ok());
    let others = [
        "/usr/lib/wsl/lib",
        "/usr/local/nvidia/lib64",
        "/run/opengl-driver/lib",
    ];
    let others = others.map(super::system_path);
    let mut folders = loader_folders().into_iter().chain(others.clone());
    folders.find(|folder| {
        let file = folder.join("libcuda.so.1");
        let found = classify(&file);
        let fits = if wsl {
            found.kind == LibcudaKind::Wsl
        } else {
            // If libcuda.so.1 is a copy and not a link, look for a file with the release's name
            // beside it. If no library was loaded at all, any one in a known driver folder is
            // accepted.

            release.is_some_and(|release| match found.version.as_deref() {
                Some(version) => version == release,
                None => {
                    found.kind == LibcudaKind::Driver
                        && (loaded.is_none() && others.contains(folder)
                            || folder.join(format!("libcuda.so.{release}")).is_file())
                }
            })
        };
        fits && file.canonicalize().is_ok_and(|real| Some(real) != loaded)
    })
}
