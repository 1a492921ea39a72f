//! Every error code of CUDA and NVML.
//!
//! The numbers and constants are from NVIDIA's `cuda.h`, `driver_types.h` and `nvml.h` of CUDA 13.5.
//! A row of a table holds a number, its constants (the driver's before the runtime's), and for the
//! errors that a start can meet, their meaning in our words.

pub mod cuda;
pub mod nvml;

const NOT_KNOWN: &str = "not known to this version of firstcall";

#[derive(Clone, Copy)]
pub struct CodeTable(&'static str);

impl CodeTable {
    /// Each code, with its constants.
    pub fn rows(self) -> impl Iterator<Item = (i32, Vec<&'static str>)> {
        self.0.lines().filter_map(|row| {
            let mut columns = row.split('\t');
            let code = columns.next()?.parse().ok()?;
            Some((code, columns.next()?.split(' ').collect()))
        })
    }

    /// The first constant of `code`, and its meaning.
    fn find(self, code: i32) -> Option<(&'static str, Option<&'static str>)> {
        self.0.lines().find_map(|row| {
            let mut columns = row.split('\t');
            columns.next().filter(|number| number.parse() == Ok(code))?;
            Some((columns.next()?.split(' ').next()?, columns.next()))
        })
    }

    fn describe(self, code: i32) -> String {
        let words = self
            .find(code)
            .map(|(name, meaning)| meaning.unwrap_or(name));
        format!("error {code} ({})", words.unwrap_or(NOT_KNOWN))
    }

    fn describe_in_full(self, code: i32) -> String {
        match self.find(code) {
            Some((name, Some(meaning))) => format!("error {code} ({name}: {meaning})"),
            _ => self.describe(code),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{cuda, nvml};

    #[test]
    fn errors_of_the_driver_the_runtime_and_nvml_have_their_names() {
        assert_eq!(cuda::describe(100), "error 100 (no CUDA device was found)");
        assert_eq!(
            [802, 35, 715, 98, 4242].map(cuda::describe_in_full),
            [
                "error 802 (CUDA_ERROR_SYSTEM_NOT_READY: the system is not ready)",
                "error 35 (cudaErrorInsufficientDriver: the driver is too old for this runtime)",
                "error 715 (CUDA_ERROR_ILLEGAL_INSTRUCTION)",
                "error 98 (cudaErrorInvalidDeviceFunction)",
                "error 4242 (not known to this version of firstcall)",
            ]
        );
        assert_eq!(
            nvml::describe_in_full(15),
            "error 15 (NVML_ERROR_GPU_IS_LOST: the GPU has fallen off the bus)"
        );
        assert!((1..=30).all(|code| nvml::describe_in_full(code).contains("NVML_ERROR_")));
    }
}
