//! Tables of functions from NVIDIA's libraries, looked up once so that no timed span does it.

use std::ffi::{CStr, OsStr};

use libloading::Library;

use crate::measure::protocol::ProbeError;

/// Loads a library for the rest of the process's life.
pub(super) fn open(name: impl AsRef<OsStr>) -> Option<&'static Library> {
    // SAFETY: loading runs the library's initialisers. These are the user's own NVIDIA libraries,
    // and a crash in one ends only this child process.
    let library = unsafe { Library::new(name.as_ref()) }.ok()?;
    Some(Box::leak(Box::new(library)))
}

/// The first of `names` that the library exports.
///
/// # Safety
/// `F` must be a function pointer type that fits each of the names.
pub(super) unsafe fn find<F: Copy>(library: &'static Library, names: &[&str]) -> Option<F> {
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    let get = |name: &&str| unsafe { library.get::<F>(*name) }.ok();
    names.iter().find_map(get).map(|symbol| *symbol)
}

/// Calls a function that writes its result through a pointer.
pub(super) fn receive<T>(
    mut value: T,
    call: impl FnOnce(*mut T) -> Result<(), ProbeError>,
) -> Result<T, ProbeError> {
    call(&raw mut value)?;
    Ok(value)
}

/// The text that a C function wrote into `buffer`.
pub(super) fn text(buffer: &[u8]) -> Option<String> {
    let text = CStr::from_bytes_until_nul(buffer).ok()?.to_string_lossy();
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Declares a table with one unsafe method for each C function. `a | b` falls back on an older
/// name with the same signature. Statuses are read as plain integers, since a newer library can
/// return codes that no enum of ours lists. A missing function fails only when it is called.
macro_rules! functions {
    (struct $table:ident for $what:literal, failing with $error:expr;
        $(fn $name:ident $(| $older:ident)* ($($arg:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct $table {
            $($name: Option<unsafe extern "C" fn($($type),*) -> std::ffi::c_int>,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $table {
            fn find(library: &'static libloading::Library) -> Self {
                Self {
                    // SAFETY: each signature is the one in NVIDIA's header.
                    $($name: unsafe {
                        super::library::find(library, &[stringify!($name) $(, stringify!($older))*])
                    },)*
                }
            }

            $(#[inline(always)]
            unsafe fn $name(&self, $($arg: $type),*) -> Result<(), ProbeError> {
                let Some(function) = self.$name else {
                    return Err(ProbeError::failed(concat!($what, " has no function ", stringify!($name))));
                };
                // SAFETY: the caller keeps the C function's contract.
                match unsafe { function($($arg),*) } {
                    0 => Ok(()),
                    code => Err($error(stringify!($name), code)),
                }
            })*
        }
    };
}
pub(super) use functions;
