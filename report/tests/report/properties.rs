//! A seeded property test of the reader.

use firstcall_report::{SignedReport, text};
use proptest::prelude::*;

use crate::samples::signed;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_is_the_same_report(at: prop::sample::Index, byte: u8, insert: bool) {
        let mut file = signed().to_json().into_bytes();
        let at = at.index(file.len());
        if insert { file.insert(at, byte) } else { file[at] = byte }
        match SignedReport::read(&file) {
            Ok(read) => prop_assert_eq!(read, signed()),
            Err(error) => prop_assert!(!error.to_string().contains(text::is_control)),
        }
    }
}
