//! The architecture that a report's GPU belongs to.

use firstcall_report::Generation::{
    self, Ada, Ampere, Blackwell, Fermi, Hopper, Kepler, Maxwell, Pascal, Tesla, Turing, Volta,
};

use super::name::ProductName;

/// Goes by the most reliable fact that the report has.
pub(super) fn of(
    capability: Option<(u32, u32)>,
    device: Option<u16>,
    name: &ProductName,
) -> Option<Generation> {
    capability
        .map(Generation::of_capability)
        .or_else(|| Generation::of_device(device?))
        .or_else(|| from_name(name))
}

/// For a product of which only the name is known.
pub(crate) fn of_name(name: &str) -> Option<Generation> {
    from_name(&ProductName::parse(name))
}

/// Says nothing where one name was used for chips of two generations, as the GT 730's was.
fn from_name(name: &ProductName) -> Option<Generation> {
    let words: Vec<&str> = name.words().collect();
    if let Some(said) = words.iter().find_map(|word| from_word(word)) {
        return Some(said);
    }
    match words[..] {
        ["quadro", "rtx", ..] | ["titan", "rtx", ..] => Some(Turing),
        ["titan", "v", ..] => Some(Volta),
        ["titan", "xp", ..] | ["tegra", "x2"] => Some(Pascal),
        ["gtx", "titan", "x"] | ["tegra", "x1"] => Some(Maxwell),
        ["gtx", "titan", ..] => Some(Kepler),
        ["rtx" | "gtx" | "gts" | "gt", model, ..] if !model.starts_with('a') => {
            from_geforce_number(model.trim_end_matches('m').parse().ok()?)
        }
        ["geforce", model, ..] => {
            let number: u16 = model.parse().ok()?;
            (8000..10_000).contains(&number).then_some(Tesla)
        }
        ["tesla" | "quadro" | "grid" | "rtx", model, ..] | [model, ..] => from_model_letter(model),
        [] => None,
    }
}

fn from_word(word: &str) -> Option<Generation> {
    match word {
        "pascal" => Some(Pascal),
        "xavier" => Some(Volta),
        "orin" => Some(Ampere),
        "ada" => Some(Ada),
        "blackwell" | "thor" => Some(Blackwell),
        _ => None,
    }
}

fn from_geforce_number(model: u16) -> Option<Generation> {
    match model {
        100..=399 => Some(Tesla),
        410..=599 => Some(Fermi),
        745 | 750 | 950..=999 => Some(Maxwell),
        650..=699 | 760..=799 => Some(Kepler),
        1000..=1099 => Some(Pascal),
        2050 | 3050..=3099 => Some(Ampere),
        1600..=1699 | 2060..=2099 => Some(Turing),
        4050..=4099 => Some(Ada),
        5050..=5099 => Some(Blackwell),
        _ => None,
    }
}

/// Professional models start with their architecture's initial: K80, P100, A6000, H200.
fn from_model_letter(model: &str) -> Option<Generation> {
    let (letters, number) = model.split_at(model.find(|c: char| c.is_ascii_digit())?);
    match (letters, number) {
        ("c" | "m" | "s", "870" | "1060" | "1070") => Some(Tesla),
        ("c" | "m" | "s", "2050" | "2070" | "2075" | "2090") => Some(Fermi),
        ("k", _) => Some(Kepler),
        ("m", _) => Some(Maxwell),
        ("p" | "gp", _) => Some(Pascal),
        ("v" | "gv", _) => Some(Volta),
        ("t", _) => Some(Turing),
        ("a", _) => Some(Ampere),
        ("l", _) => Some(Ada),
        ("h" | "gh", _) => Some(Hopper),
        ("b" | "gb", _) => Some(Blackwell),
        _ => None,
    }
}
