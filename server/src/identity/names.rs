//! The key that a report has in each dimension, and how to show it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use firstcall_report::text::capitalised;
use firstcall_report::{DriverModel, Gpu, GpuVirtualization, Host, Report, Timestamp};
use smol_str::SmolStr;

use super::grouping::{self, CardKind, DriverVersion, Grouping, Query, known};
use super::standing::Standing;
use super::{Dimension, Filter, Setup};

/// Machines with this many GPUs or more are one group.
const MANY_GPUS: u32 = 9;

/// An absent fact is a group of its own, and is never taken for "no".
const UNKNOWN: &str = "unknown";

/// How a report writes its card and its system. Every other key has one fixed label.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spelling {
    pub(crate) card_label: SmolStr,
    pub(crate) card_search: SmolStr,
    pub(crate) card_detail: SmolStr,
    pub(crate) os_label: SmolStr,
}

impl Spelling {
    /// The label, search text and detail in one dimension. All are empty where the label is fixed.
    pub(crate) fn of(&self, dimension: Dimension) -> [SmolStr; 3] {
        match dimension {
            Dimension::Card => {
                [&self.card_label, &self.card_search, &self.card_detail].map(SmolStr::clone)
            }
            Dimension::Os => [
                self.os_label.clone(),
                SmolStr::default(),
                SmolStr::default(),
            ],
            _ => Default::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Name {
    pub(crate) dimension: Dimension,
    /// Safe in a URL. It holds no space and no `=`.
    pub(crate) key: String,
    /// May be a contributor's text.
    pub(crate) label: String,
    /// Orders the dimension's keys bytewise. Empty where the label does that.
    pub(crate) sort: String,
    /// What a search matches. Empty where the label is that.
    pub(crate) search: String,
    /// A few words beside the label.
    pub(crate) detail: String,
}

impl Name {
    /// The last argument is what [`Spelling::of`] gives.
    pub(crate) fn spelt(
        dimension: Dimension,
        key: &str,
        [label, search, detail]: &[SmolStr; 3],
    ) -> Self {
        let (label, sort) = match label.as_str() {
            "" => fixed_label(dimension, key).unwrap_or_else(|| (key.to_owned(), String::new())),
            label => (label.to_owned(), String::new()),
        };
        Self {
            dimension,
            key: key.to_owned(),
            label,
            sort,
            search: search.to_string(),
            detail: detail.to_string(),
        }
    }

    /// Whether we know the name without being told by a report.
    pub(crate) fn is_known(&self) -> bool {
        let is_release =
            |text: &str| DriverVersion::parse(text).is_some_and(known::is_known_driver);
        match self.dimension {
            Dimension::Card => known::is_known_card(&self.label),
            Dimension::Os => known::is_known_system(&self.label),
            Dimension::Driver => is_release(&self.key),
            Dimension::Branch => is_release(&format!("{}.00", self.key)),
            Dimension::Generation => !self.key.contains(|c: char| c.is_ascii_digit()),
            _ => true,
        }
    }

    /// The label where the dimension's title is not beside it.
    pub(crate) fn phrase(&self) -> String {
        let label = &self.label;
        match (self.dimension, self.key.as_str()) {
            (
                Dimension::Card
                | Dimension::Os
                | Dimension::Platform
                | Dimension::Generation
                | Dimension::Standing
                | Dimension::Month,
                _,
            ) => label.clone(),
            (Dimension::Held, "yes") => "a GPU that was already held".into(),
            (Dimension::Held, "no") => "a GPU that was not held".into(),
            (Dimension::Held, _) => "a GPU that may have been held".into(),
            (other, "unknown") => format!("an unknown {}", other.noun()),
            (Dimension::GpuCount, "1") => "a machine with 1 GPU".into(),
            (Dimension::GpuCount, _) => format!("a machine with {label} GPUs"),
            (Dimension::Virtualisation, "bare-metal") => "bare metal".into(),
            (Dimension::Virtualisation, "vgpu") => "a vGPU".into(),
            (Dimension::Virtualisation, _) => "a virtual machine".into(),
            (Dimension::Persistence, key) => format!("persistence mode {key}"),
            (
                other @ (Dimension::Driver
                | Dimension::Branch
                | Dimension::DriverModel
                | Dimension::Library),
                _,
            ) => {
                format!("{} {label}", other.noun())
            }
        }
    }

    /// For a card, the generation that its label tells.
    pub(crate) fn generation(&self) -> Option<grouping::Generation> {
        card_named(&self.label)?.generation
    }

    pub(crate) fn order(&self) -> (String, String) {
        (self.sort.clone(), self.label.to_lowercase())
    }

    pub(crate) fn distance(&self, query: &Query) -> Option<u32> {
        query.score(if self.search.is_empty() {
            &self.label
        } else {
            &self.search
        })
    }
}

/// The label of a key that needs no spelling, and the text that orders it.
fn fixed_label(dimension: Dimension, key: &str) -> Option<(String, String)> {
    let unordered = |label: &str| (label.to_owned(), String::new());
    Some(match (dimension, key) {
        (Dimension::Card | Dimension::Os, _) => return None,
        (_, UNKNOWN) => ("Unknown".into(), "~".into()),
        (Dimension::Driver, _) => (key.into(), DriverVersion::parse(key)?.sortable()),
        (Dimension::Branch, _) => (format!("R{key}"), format!("{key:0>4}")),
        (Dimension::Platform, _) => unordered(grouping::platform_label(key.parse().ok()?)),
        (Dimension::Generation, _) => generation_label(key)?,
        (Dimension::Standing, _) => unordered(key.parse::<Standing>().ok()?.label()),
        (Dimension::Month, _) => {
            let first_day: jiff::civil::Date = format!("{key}-01").parse().ok()?;
            (first_day.strftime("%B %Y").to_string(), key.into())
        }
        (Dimension::Library, _) => {
            let (major, minor) = key.split_once('.')?;
            (key.into(), format!("{major:0>3}.{minor:0>3}"))
        }
        (Dimension::GpuCount, "many") => unordered(&format!("{MANY_GPUS} or more")),
        (Dimension::Virtualisation, "vgpu") => unordered("vGPU"),
        (Dimension::DriverModel, "other") | (Dimension::GpuCount, _) => unordered(key),
        (Dimension::DriverModel, _) => unordered(&key.to_uppercase()),
        (Dimension::Persistence | Dimension::Held | Dimension::Virtualisation, _) => {
            unordered(&capitalised(&key.replace('-', " ")))
        }
    })
}

/// Generations are ordered by their first compute capability, and so by age.
fn generation_label(key: &str) -> Option<(String, String)> {
    #[rustfmt::skip]
    const FIRST_CAPABILITIES: [(u32, u32); 11] =
        [(1, 0), (2, 0), (3, 0), (5, 0), (6, 0), (7, 0), (7, 5), (8, 0), (8, 9), (9, 0), (10, 0)];
    // A generation that has no name yet has its capability in its key.
    let mut numbers = key
        .split(|c: char| !c.is_ascii_digit())
        .flat_map(str::parse);
    let mut capabilities = FIRST_CAPABILITIES
        .into_iter()
        .chain(numbers.next().zip(numbers.next()));
    let generation = grouping::Generation::of_capability;
    let (major, minor) = capabilities.find(|&first| generation(first).key() == key)?;
    Some((
        generation((major, minor)).label(),
        format!("{major:04}.{minor:04}"),
    ))
}

/// A name that some votes have.
pub(crate) struct NameInUse {
    pub(crate) name: Name,
    pub(crate) contributors: u64,
    /// It may be shown to visitors who did not ask for it: we know it, or enough independent
    /// contributors have sent it.
    pub(crate) is_listed: bool,
}

impl NameInUse {
    /// Sorts by key, and puts the best spelling of each key first.
    pub(crate) fn preference(&self) -> impl Ord {
        let Name {
            key,
            label,
            search,
            detail,
            ..
        } = &self.name;
        (
            key,
            Reverse((self.is_listed, self.contributors)),
            label,
            Reverse((search, detail)),
        )
    }
}

/// The names that votes have.
#[derive(Default)]
pub(crate) struct Names(BTreeMap<Dimension, BTreeMap<String, NameInUse>>);

impl Names {
    /// For a visitor who asks for this very key, so it need not be listed.
    pub(crate) fn find(&self, dimension: Dimension, key: &str) -> Option<&Name> {
        Some(&self.0.get(&dimension)?.get(key)?.name)
    }

    /// A card or system that no vote has is shown by its key.
    pub(crate) fn get(&self, dimension: Dimension, key: &str) -> Name {
        let found = self.find(dimension, key).cloned();
        found.unwrap_or_else(|| Name::spelt(dimension, key, &Default::default()))
    }

    pub(crate) fn is_listed(&self, dimension: Dimension, key: &str) -> bool {
        let found = self.0.get(&dimension).and_then(|all| all.get(key));
        found.is_some_and(|found| found.is_listed)
    }

    /// Whether every key of a set-up is listed.
    pub(crate) fn lists(&self, setup: &Setup) -> bool {
        setup
            .iter()
            .all(|(dimension, key)| self.is_listed(dimension, key))
    }

    /// Whether a report's own spelling may be shown in a list.
    pub(crate) fn lists_spelling(&self, name: &Name) -> bool {
        let known = self.find(name.dimension, &name.key);
        let is_spelt_so = known.is_some_and(|known| known.label == name.label);
        name.is_known() || (is_spelt_so && self.is_listed(name.dimension, &name.key))
    }

    /// The listed names that fit `text`, the closest first, and whether that one is plainly meant.
    pub(crate) fn matching(&self, text: &str, dimension: Dimension) -> (Vec<&Name>, bool) {
        let query = Query::parse(text);
        let mut found: Vec<_> = self
            .in_order(dimension)
            .into_iter()
            .filter_map(|name| Some((name.distance(&query)?, name)))
            .collect();
        found.sort_by_key(|(score, _)| *score);
        let is_clear = match found[..] {
            [(0, _), (1.., _), ..] => true,
            [(best, _), (next, _), ..] => best < Query::EXACT && next >= Query::EXACT,
            [(only, _)] => only < Query::EXACT,
            [] => false,
        };
        (found.into_iter().map(|(_, name)| name).collect(), is_clear)
    }

    fn clear_match(&self, text: &str, dimension: Dimension) -> Option<&Name> {
        let (found, is_clear) = self.matching(text, dimension);
        is_clear.then(|| found[0])
    }

    /// The card and generation that a card's key, its name or a clear search stands for. No vote need have it.
    pub(crate) fn setup_of_card(&self, text: &str) -> Setup {
        let by_key = |key: &str| self.find(Dimension::Card, key);
        let by_name = || by_key(&card_named(text)?.key.to_string());
        let known = by_key(text)
            .or_else(by_name)
            .or_else(|| self.clear_match(text, Dimension::Card));
        let card = card_named(known.map_or(text, |name| &name.label));
        let key = known
            .map(|name| name.key.clone())
            .or_else(|| Some(card.as_ref()?.key.to_string()));
        let generation = card
            .and_then(|card| card.generation)
            .map(|generation| generation.key());
        let keys = [(Dimension::Card, key.as_deref().unwrap_or(text))].into_iter();
        keys.chain(
            generation
                .as_deref()
                .map(|key| (Dimension::Generation, key)),
        )
        .collect()
    }

    /// What a filter says of a machine, with its card's generation.
    pub(crate) fn machine(&self, filter: &Filter) -> Setup {
        let of_card = filter
            .setup
            .get(Dimension::Card)
            .map(|card| self.setup_of_card(card));
        filter
            .setup
            .iter()
            .chain(of_card.iter().flat_map(Setup::iter))
            .collect()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &NameInUse> {
        self.0.values().flat_map(BTreeMap::values)
    }

    /// The listed names, in the dimension's order.
    pub(crate) fn in_order(&self, dimension: Dimension) -> Vec<&Name> {
        self.commonest(dimension, usize::MAX)
    }

    /// The `most` listed names with the most contributors, in the dimension's order.
    pub(crate) fn commonest(&self, dimension: Dimension, most: usize) -> Vec<&Name> {
        let names = self
            .0
            .get(&dimension)
            .into_iter()
            .flat_map(BTreeMap::values);
        let mut names: Vec<_> = names.filter(|one| one.is_listed).collect();
        names.sort_by_key(|one| Reverse(one.contributors));
        let mut names: Vec<_> = names.iter().take(most).map(|one| &one.name).collect();
        names.sort_by_cached_key(|name| name.order());
        names
    }
}

impl FromIterator<NameInUse> for Names {
    fn from_iter<I: IntoIterator<Item = NameInUse>>(names: I) -> Self {
        let mut all = Self::default();
        for one in names {
            let of_dimension = all.0.entry(one.name.dimension).or_default();
            of_dimension.insert(one.name.key.clone(), one);
        }
        all
    }
}

/// A report's keys, and its spelling of them.
pub(crate) fn of(report: &Report, grouping: Grouping, standing: Standing) -> (Setup, Spelling) {
    let mut setup = conditions(report);
    let mut spelling = Spelling::default();
    if let Some(card) = grouping.card {
        setup = setup.with(Dimension::Card, &card.key.to_string());
        if let Some(generation) = card.generation {
            setup = setup.with(Dimension::Generation, &generation.key());
        }
        spelling.card_detail = card_detail(&card).into();
        spelling.card_label = card.label.into();
        spelling.card_search = card.search.into();
    }
    if let Some(driver) = grouping.driver {
        setup = setup.with(Dimension::Driver, &driver.key.to_string());
        setup = setup.with(Dimension::Branch, &driver.version.branch().to_string());
    }
    if let Some(os) = grouping.os {
        setup = setup.with(Dimension::Os, &os.key.to_string());
        spelling.os_label = os.label.into();
    }
    if let Some(platform) = grouping.platform {
        setup = setup.with(Dimension::Platform, platform.key());
    }
    setup = setup.with(
        Dimension::Month,
        &report.measured_at.strftime("%Y-%m").to_string(),
    );
    setup = setup.with(Dimension::Standing, standing.key());
    debug_assert!(
        setup.iter().all(|(dimension, key)| {
            dimension.keys().is_none_or(|listed| listed.contains(&key))
        })
    );
    (setup, spelling)
}

fn card_named(name: &str) -> Option<grouping::Card> {
    let mut bare = Report::new("", Timestamp::UNIX_EPOCH, Host::default());
    bare.gpu = Some(Gpu {
        name: name.to_owned(),
        ..Gpu::default()
    });
    Grouping::of(&bare).card
}

fn card_detail(card: &grouping::Card) -> String {
    let kind = match card.kind {
        CardKind::Board | CardKind::Unnamed => None,
        CardKind::Laptop => Some("laptop"),
        CardKind::Mig => Some("MIG slice"),
        CardKind::Vgpu => Some("vGPU"),
        CardKind::Jetson => Some("Jetson"),
        CardKind::Emulated => Some("emulated"),
    };
    // From the label alone: everyone sees this, so one report's false facts must not decide it.
    let generation = card_named(&card.label).and_then(|card| card.generation);
    let generation = generation.map(grouping::Generation::label);
    let parts: Vec<_> = generation.as_deref().into_iter().chain(kind).collect();
    parts.join(", ")
}

fn conditions(report: &Report) -> Setup {
    let conditions = &report.conditions;
    let word = |flag: Option<bool>, yes, no| flag.map(|flag| if flag { yes } else { no });
    let model = report.driver.as_ref().and_then(|driver| driver.model);
    let model = model.map(|model| match model {
        DriverModel::Wddm => "wddm",
        DriverModel::Tcc => "tcc",
        DriverModel::Mcdm => "mcdm",
        DriverModel::Other => "other",
    });
    // Start-up pays for the GPUs that CUDA can see.
    let gpus = conditions.visible_gpu_count.or(conditions.gpu_count);
    let gpus = gpus.map(|count| match count {
        MANY_GPUS.. => "many".to_owned(),
        _ => count.to_string(),
    });
    let keys = [
        (
            Dimension::Persistence,
            word(conditions.persistence, "on", "off"),
        ),
        (Dimension::Held, word(conditions.held, "yes", "no")),
        (Dimension::GpuCount, gpus.as_deref()),
        (Dimension::Virtualisation, virtualisation(report)),
        (Dimension::DriverModel, model),
    ];
    let keys = keys.map(|(dimension, key)| (dimension, key.unwrap_or(UNKNOWN)));
    keys.into_iter().collect()
}

fn virtualisation(report: &Report) -> Option<&'static str> {
    let gpu = report.gpu.as_ref().and_then(|gpu| gpu.virtualization);
    match (gpu, report.host.virtual_machine) {
        (Some(GpuVirtualization::Vgpu), _) => Some("vgpu"),
        (Some(GpuVirtualization::Passthrough), _) | (_, Some(true)) => Some("virtual-machine"),
        (_, Some(false)) => Some("bare-metal"),
        _ => None,
    }
}

/// The key of a library: its major and minor version. Its patch releases are one group.
pub(crate) fn library(version: &str) -> String {
    let mut numbers = version.trim().split('.').map(str::parse::<u8>);
    match (numbers.next(), numbers.next().unwrap_or(Ok(0))) {
        (Some(Ok(major)), Ok(minor)) => format!("{major}.{minor}"),
        _ => UNKNOWN.to_owned(),
    }
}
