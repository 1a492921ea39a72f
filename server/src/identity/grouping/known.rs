//! Whether a name is one that we know. Anyone can put any text in a report, so other names are
//! kept out of the site's lists until several people have sent them.

use super::os::DISTRIBUTIONS;
use super::{DriverVersion, generation};

/// The words of NVIDIA's product names and of our own notes on them, apart from model numbers.
const CARD_WORDS: &str = "ada agx blackwell design desktop edition founders geforce generation gb \
    gpu grid gs gso gt gts gtx gx hbm2 hbm2e hbm3 hbm3e jetson laptop m max mig mobile nano nvl nx \
    on orin pascal pcie pro q quadro rtx se server sff sms super sxm tegra tesla thor ti titan ultra \
    v vgpu with workstation x xavier xp";
/// What may stand before and after the digits of a model number, as in `gh200`, `l40s` and `80gb`.
const MODEL_PREFIXES: &str = "a b c gb gh gp gv h k l m p s sxm t v x";
const MODEL_SUFFIXES: &str = "a b c d g gb m mx q s";
/// The words of the systems' labels, apart from the distributions' names.
const SYSTEM_WORDS: &str = "build gvisor jetson linux older on or server testing unstable \
    windows wsl1 wsl2 r2";
/// The first release with CUDA, and a margin past the latest branch that we have seen.
const DRIVER_MAJORS: std::ops::RangeInclusive<u32> = 169..=619;

fn words<'a>(label: &'a str, separators: &'a [char]) -> impl Iterator<Item = String> {
    let words = label
        .split(separators)
        .map(|word| word.trim_matches(['(', ')', ',']));
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

fn is_number(text: &str, most_digits: usize) -> bool {
    (1..=most_digits).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// Such as `4090`, `gh200` or `80gb`, in lower case.
pub(crate) fn is_model(word: &str) -> bool {
    let parts: Vec<_> = word.split(|c: char| c.is_ascii_digit()).collect();
    let [prefix, digits @ .., suffix] = &parts[..] else {
        return false;
    };
    digits.len() < 4
        && digits.iter().all(|between| between.is_empty())
        && (prefix.is_empty() || is_among(prefix, MODEL_PREFIXES))
        && (suffix.is_empty() || is_among(suffix, MODEL_SUFFIXES))
}

/// Whether a product's name may have this word, which is in lower case.
pub(crate) fn is_card_word(word: &str) -> bool {
    is_model(word) || is_among(word, CARD_WORDS)
}

/// One of NVIDIA's model numbers, with only the words of a product name around it.
pub(crate) fn is_known_card(label: &str) -> bool {
    let is_mig_profile = |word: &str| {
        let sizes = word
            .strip_suffix("gb")
            .and_then(|rest| rest.split_once("g."));
        sizes.is_some_and(|(slices, memory)| is_number(slices, 1) && is_number(memory, 3))
    };
    let product = label.split(" (").next().unwrap_or(label);
    let all: Vec<_> = words(label, &[' ', '-']).collect();
    // More numbers than a product has could spell a telephone number.
    generation::of_name(product).is_some()
        && all.iter().filter(|word| is_model(word)).count() <= 4
        && all.iter().filter(|word| is_number(word, 4)).count() <= 2
        && all
            .iter()
            .all(|word| is_card_word(word) || is_mig_profile(word))
}

/// Windows or a listed distribution, with a short version number.
pub(crate) fn is_known_system(label: &str) -> bool {
    let names = DISTRIBUTIONS.iter().map(|(_, name, _)| *name);
    let mut rests = names
        .chain(["Windows", "Linux"])
        .filter_map(|name| label.strip_prefix(name));
    // Such as 9, 24.04 or 24H2.
    let is_version = |word: &String| match word.split_once(['.', 'h']) {
        Some((major, minor)) => is_number(major, 2) && is_number(minor, 2),
        None => is_number(word, 5),
    };
    rests.any(|rest| {
        let (versions, others): (Vec<_>, Vec<_>) = words(rest, &[' ']).partition(is_version);
        versions.len() <= 2 && others.iter().all(|word| is_among(word, SYSTEM_WORDS))
    })
}

pub(crate) fn is_known_driver(version: DriverVersion) -> bool {
    DRIVER_MAJORS.contains(&version.major())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_products_are_known_and_any_other_text_is_not() {
        for label in [
            "H100 80GB HBM3",
            "A100-SXM4-40GB (MIG 1g.10gb)",
            "L40S",
            "Tesla V100-PCIE-16GB",
            "GH200 480GB",
            "GeForce RTX 4070 Ti SUPER",
            "GeForce RTX 3050 Ti Laptop GPU",
            "GeForce GTX 1060 (3 GB)",
            "GeForce 8800 GT",
            "Quadro RTX 4000 with Max-Q Design",
            "RTX 6000 Ada Generation",
            "Jetson Orin (8 SMs, 8 GB)",
        ] {
            assert!(is_known_card(label), "{label}");
        }
        for label in [
            "Foo 9",
            "H100 at cheap.example",
            "GeForce RTX 9999",
            "H100 555 0100 1234",
            "H100 (buy now)",
            "H100 (1 800 555 0199)",
            "H100 (ultra-gpu.pro)",
        ] {
            assert!(!is_known_card(label), "{label}");
        }
    }

    #[test]
    fn listed_systems_are_known_and_any_other_text_is_not() {
        for label in [
            "Ubuntu 24.04",
            "Arch Linux",
            "Pop!_OS 22.04",
            "Windows 11 24H2",
            "Ubuntu 22.04 on WSL2",
            "Windows Server 2012 R2",
        ] {
            assert!(is_known_system(label), "{label}");
        }
        for label in [
            "SpamOS 1",
            "Ubuntu 1cheap.example",
            "Ubuntu-is-bad",
            "Linux is dead",
            "Linux 1-800-555-0199",
            "Ubuntu.build",
            "",
        ] {
            assert!(!is_known_system(label), "{label}");
        }
    }
}
